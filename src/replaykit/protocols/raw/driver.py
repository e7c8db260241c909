"""TCP and UDP in any protocol: send a message, and wait for replies by their framing."""

from __future__ import annotations

import asyncio
import itertools
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Final, cast

from replaykit.protocols.raw import dns
from replaykit.protocols.raw.step import DnsAction, Part, RawAction, TcpService
from replaykit.replay.drivers.base import Driver, Perform
from replaykit.replay.drivers.channel import Channel, ChannelDriver
from replaykit.replay.drivers.replies import Extractions
from replaykit.replay.session.pieces import Piece, as_render, concat, transform
from replaykit.replay.session.probe import Probe, StepFailed, bad_value, mismatch
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import to_bytes
from replaykit.traffic.exchange import to_text
from replaykit.wire.framing import INTEGERS, Framing
from replaykit.workload.model import Action, Chain, Step

_MAX_DATAGRAM: Final = 65507
_DATAGRAMS_KEPT: Final = 256
_DNS_OVER_TCP: Final = Framing(length_prefix="u16be")


class _Stream(Channel):
    def __init__(self) -> None:
        super().__init__()
        self.has_leftovers = False

    def forget(self) -> None:
        """Drop what is left of earlier replies."""
        self._unframed.clear()
        self.take_unread()


class _Datagrams(_Stream, asyncio.DatagramProtocol):
    def __init__(self) -> None:
        super().__init__()
        self._datagrams: deque[bytes] = deque(maxlen=_DATAGRAMS_KEPT)
        self._refused: Exception | None = None

    def datagram_received(self, data: bytes, addr: Any) -> None:
        self._datagrams.append(data)
        self.data_received(b"")

    def error_received(self, exc: Exception) -> None:
        self._refused = exc
        self.data_received(b"")

    def write(self, wire: bytes, probe: Probe) -> None:
        self._require_listener()
        if wire:
            probe.bytes_sent += len(wire)
            cast(asyncio.DatagramTransport, self.transport).sendto(wire)

    def forget(self) -> None:
        self._datagrams.clear()
        self.take_unread()

    async def receive(self, framing: Framing, probe: Probe) -> bytes:
        while not self._datagrams:
            self._require_listener()
            await self.read(probe)
        probe.bytes_received += len(self._datagrams[0])
        return self._datagrams.popleft()

    def _require_listener(self) -> None:
        if self._refused:
            raise StepFailed("connect_error", "connect", "a listening port", "connection refused")


class _SocketDriver(ChannelDriver[_Stream]):
    async def connect(self, session: Session, probe: Probe) -> _Stream:
        if isinstance(self.service, TcpService):
            return await self.dialer.open(_Stream, probe)
        return await self.dialer.open_datagram(_Datagrams, probe)

    def framed(self, payload: Piece, framing: Framing) -> Piece:
        limit = framing.max_bytes if isinstance(self.service, TcpService) else _MAX_DATAGRAM

        def wrap(data: bytes) -> bytes:
            try:
                if len(data) <= limit:
                    return framing.wrap(data)
            except OverflowError:
                pass
            raise bad_value("a message that fits its framing", f"{len(data)} bytes")

        return transform(payload, wrap)

    def talking(
        self, receive: Callable[[_Stream, bytes, Probe], Awaitable[bytes]], timeout: float
    ) -> Callable[[_Stream, bytes, Probe], Awaitable[bytes | StepFailed]]:
        """Make `in_turn`'s `talk`. Over UDP it returns a timeout, so that the socket stays open."""

        async def talk(stream: _Stream, wire: bytes, probe: Probe) -> bytes | StepFailed:
            stream.begin(wire, probe, timeout)
            reply: bytes | StepFailed
            try:
                reply = await receive(stream, wire, probe)
            except TimeoutError:
                reply = StepFailed("timeout", "first_byte", f"a reply in {timeout:g}s", "none")
                if isinstance(self.service, TcpService):
                    raise reply from None
                stream.forget()
            if self.plan.debug:
                probe.dialogue = (wire, reply if isinstance(reply, bytes) else b"")
            return reply

        return talk


class RawDriver(_SocketDriver):
    def prepare(self, chain: Chain, step: Step) -> Perform:
        action = step.action
        assert isinstance(action, RawAction)
        expect, extractions = action.expect, Extractions(self.values, step, action.capture)
        framing = action.framing or getattr(self.service, "framing", Framing())
        reply_framing = expect.framing or framing
        # Without framing nothing says where a reply ends, so its tail may still be there.
        leaves_some = expect.more or reply_framing == Framing()
        opening = as_render(self.values.piece(expect.starts_with) if expect.starts_with else b"")
        needles = [as_render(self.values.piece(needle)) for needle in expect.contains]
        first_bytes = bytes.fromhex(expect.starts_with_hex)
        separator = reply_framing.delimiter.encode("latin-1")

        async def receive(stream: _Stream, _: bytes, probe: Probe) -> bytes:
            if action.parts and stream.has_leftovers:
                stream.forget()
            stream.has_leftovers = leaves_some and expect.replies > 0
            replies = [await stream.receive(reply_framing, probe) for _ in range(expect.replies)]
            return separator.join(replies)

        def judge(reply: bytes | StepFailed, session: Session, probe: Probe) -> None:
            if isinstance(reply, StepFailed):
                raise reply
            if not (reply.startswith(first_bytes) and reply.startswith(opening(session))):
                raise mismatch("a reply that starts as the step states", "another start")
            if not all(needle(session) in reply for needle in needles):
                raise mismatch("a reply that contains the stated text", "one without it")
            extractions.take(session, lambda: reply)

        talk = self.talking(receive, expect.timeout or self.timeout)
        return self.in_turn(as_render(self._wire(action, framing)), talk, judge)

    def _wire(self, action: RawAction, framing: Framing) -> Piece:
        pieces = [self._part(part, framing) for part in action.parts]
        if not pieces or action.parts[0].kind == "message":
            return concat(self.framed(piece, framing) for piece in pieces)
        return self.framed(concat(pieces), framing)

    def _part(self, part: Part, framing: Framing) -> Piece:
        delimiter = framing.delimiter.encode("latin-1")

        def within_message(value: object) -> bytes:
            if delimiter and delimiter in to_bytes(value):
                raise bad_value("a value that fits in one message", "one that holds the delimiter")
            return to_bytes(value)

        if part.kind == "hex":
            return transform(self.values.piece(part.value), _from_hex)
        if part.kind in INTEGERS:
            return transform(self.values.piece(part.value), lambda text: _packed(text, part.kind))
        return self.values.piece(part.value, to_bytes if part.kind == "bytes" else within_message)


class DnsDriver(_SocketDriver):
    def prepare(self, chain: Chain, step: Step) -> Perform:
        action = step.action
        assert isinstance(action, DnsAction)
        name, accepted = as_render(self.values.piece(action.name)), action.expect.rcode
        framing = _DNS_OVER_TCP if isinstance(self.service, TcpService) else Framing()
        id_at = len(framing.wrap(b""))

        def query(session: Session) -> bytes:
            question = dns.Query(to_text(name(session)), action.type, action.recurse, action.edns)
            try:
                return question.encode(next(_query_ids))
            except ValueError:
                raise bad_value("a DNS name", "an empty or overlong label") from None

        async def receive(stream: _Stream, wire: bytes, probe: Probe) -> bytes:
            while accepted != ("none",):
                if (answer := await stream.receive(framing, probe))[:2] == wire[id_at : id_at + 2]:
                    return answer
            return b""

        def judge(answer: bytes | StepFailed, session: Session, probe: Probe) -> None:
            if isinstance(answer, StepFailed):
                raise answer
            if answer and (code := dns.rcode(answer)) not in accepted and "any" not in accepted:
                raise mismatch(" or ".join(accepted), code)

        talk = self.talking(receive, self.timeout)
        return self.in_turn(as_render(self.framed(query, framing)), talk, judge)


_query_ids = itertools.cycle(range(1, 0x10000))


def _from_hex(text: bytes) -> bytes:
    try:
        return bytes.fromhex(text.decode())
    except ValueError:
        raise bad_value("pairs of hex digits", "other text") from None


def _packed(text: bytes, layout: str) -> bytes:
    try:
        return int(text).to_bytes(*INTEGERS[layout])
    except (ValueError, OverflowError):
        raise bad_value(f"a number that fits in {layout}", "another value") from None


def driver_for(action: Action, http_version: str) -> type[Driver]:
    return DnsDriver if isinstance(action, DnsAction) else RawDriver
