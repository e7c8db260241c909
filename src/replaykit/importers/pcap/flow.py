"""What the readers of one connection share: its ends, its conversation and where results go."""

from __future__ import annotations

import functools
import ipaddress
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from replaykit.importers.pcap.keylog import KeyLog
from replaykit.importers.pcap.losses import Losses
from replaykit.protocols.registry import protocols
from replaykit.traffic.exchange import UNKNOWN_DURATION, Exchange, Flag, LaterReplies
from replaykit.wire.header_lines import HeaderLines
from replaykit.wire.message import Moment

MAX_BODY: Final = 32 << 20
MAX_REPLY_BODY: Final = 4 << 20
MAX_UNANSWERED: Final = 10_000  # On one connection.


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Conversation:
    """Reads the ordered bytes of both directions. This base ignores them."""

    def feed(self, from_client: bool, data: bytes, now: Moment) -> None:
        """Take the next bytes of one direction."""

    def skip(self, from_client: bool, size: int | None, now: Moment) -> None:
        """Pass over bytes that the capture lacks; None when their number is unknown."""

    def close(self, ended: bool) -> None:
        """No more bytes will come. `ended` tells a closed connection from one still open."""


class ProtocolReader(Conversation):
    """What a protocol's `reader.py` gives as READER. By default it recognises nothing."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow

    @staticmethod
    def opens(sent: bytes, answered: bytes, roles_known: bool) -> bool:
        """Whether a connection that begins so speaks this protocol. It is asked as bytes come.

        Unless `roles_known`, it is asked for each end, and must tell a request from a reply.
        """
        return False

    @staticmethod
    def resumes(data: bytes, recent: bytes) -> bool:
        """Whether a client sent this segment, in a connection whose start the capture lacks.

        `recent` is the segment with the few kilobytes before it.
        """
        return False

    @staticmethod
    def needs_its_start(data: bytes) -> bool:
        """Whether this segment is of this protocol, and useless without the connection's start."""
        return False


@functools.cache
def protocol_readers() -> dict[str, type[ProtocolReader]]:
    with_readers = (each for each in protocols() if each.has("reader"))
    return {each.names[0]: each.load("reader").READER for each in with_readers}


@dataclass
class CaptureState:
    """What all the connections of one capture share."""

    losses: Losses
    keys: KeyLog
    recognise: Callable[[Flow], Conversation]
    exchanges: list[Exchange] = field(default_factory=list)
    header_lines: HeaderLines = field(default_factory=HeaderLines)
    numbers: Iterator[int] = field(default_factory=itertools.count)


class Flow:
    """One connection, as its readers see it. `conversation` is the reader that has it now."""

    def __init__(
        self, capture: CaptureState, client: Address, server: Address, midway: bool
    ) -> None:
        self.capture, self.losses = capture, capture.losses
        self.client, self.server = client, server
        self.midway = midway  # The capture lacks the connection's first bytes.
        self.roles_known = not midway
        self.name = str(next(capture.numbers))
        self.end_user = ""  # From a PROXY header.
        self.server_name = ""  # From TLS.
        self.tls_layers = 0
        self.scheme = "http"
        self.upgraded_at = ("", "")  # The origin and target of the request that changed protocol.
        self.conversation = Conversation()

    def restart(self) -> None:
        """Work out from the next bytes which protocol is spoken."""
        self.conversation = self.capture.recognise(self)

    def swap_roles(self) -> None:
        self.client, self.server = self.server, self.client

    def abandon(self, reason: str) -> None:
        """Count the connection as left out, and ignore the rest of it."""
        self.losses.leave_out(reason)
        self.conversation = Conversation()

    @property
    def authority(self) -> str:
        return str(Address(self.server_name or self.server.host, self.server.port))

    def emit(self, protocol: str, turn: Turn) -> None:
        """Record a message that is not HTTP."""
        origin, target = self.upgraded_at
        self.capture.exchanges.append(
            Exchange(
                *turn.began,
                duration_us=turn.duration_us,
                client=self.end_user or self.client.host,
                origin=origin or f"{protocol}://{self.authority}",
                method=turn.method,
                target=target,
                headers=(),
                status=turn.replies,
                flags=turn.flags,
                version="",
                protocol=protocol,
                connection=self.name,
                body=bytes(turn.body),
                later_replies=turn.later,
                reply_body=bytes(turn.reply),
            )
        )


@dataclass(slots=True, eq=False)
class Turn:
    """A client's message that is not HTTP, and what has answered it so far."""

    began: Moment
    method: str
    body: bytearray = field(default_factory=bytearray)
    reply: bytearray = field(default_factory=bytearray)
    replies: int = 0
    later: LaterReplies = ()
    flags: int = 0
    duration_us: int = UNKNOWN_DURATION

    def answer(self, data: bytes, now: Moment) -> None:
        self.replies = 1
        self.duration_us = max(0, now[0] - self.began[0])
        if self.flags & Flag.REPLY_BODY_MISSING or len(self.reply) + len(data) > MAX_REPLY_BODY:
            self.flags |= Flag.REPLY_BODY_MISSING
        else:
            self.reply += data


def addresses(key: bytes) -> tuple[Address, Address]:
    """The source and destination in a flow's key."""
    size = len(key) // 2 - 2
    return (
        Address(_host(key[:size]), int.from_bytes(key[-4:-2])),
        Address(_host(key[size:-4]), int.from_bytes(key[-2:])),
    )


def reverse(key: bytes) -> bytes:
    size = len(key) // 2 - 2
    return key[size:-4] + key[:size] + key[-2:] + key[-4:-2]


@functools.lru_cache(maxsize=4096)
def _host(packed: bytes) -> str:
    return str(ipaddress.ip_address(packed))
