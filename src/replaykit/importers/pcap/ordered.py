"""What Redis and PostgreSQL share: a server that answers messages in the order they came."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, Protocol, TypeVar

from replaykit.importers.pcap import losses
from replaykit.importers.pcap.flow import MAX_UNANSWERED, Conversation, Flow, Turn
from replaykit.traffic.exchange import Flag
from replaykit.wire.errors import ProtocolError
from replaykit.wire.message import Moment

_Message = TypeVar("_Message")
_Split = TypeVar("_Split", covariant=True)


class Splitter(Protocol[_Split]):
    @property
    def is_idle(self) -> bool: ...

    def feed(self, data: bytes) -> Iterator[_Split]: ...


class OrderedDialogue(Conversation, ABC, Generic[_Message]):
    """After lost bytes it waits for the client's next message and starts afresh from there."""

    def __init__(
        self, flow: Flow, protocol: str, splitter: Callable[[bool], Splitter[_Message]]
    ) -> None:
        self._flow, self._protocol, self._splitter = flow, protocol, splitter
        self._client = None if flow.midway else splitter(True)
        self._server = None if flow.midway else splitter(False)
        self._waiting: deque[Turn] = deque()
        self._began = (0, 0)

    @abstractmethod
    def _find_start(self, data: bytes) -> int | None:
        """Where a client's message begins in these bytes."""

    @abstractmethod
    def _sent(self, message: _Message) -> None: ...

    @abstractmethod
    def _received(self, message: _Message, now: Moment) -> None: ...

    def feed(self, from_client: bool, data: bytes, now: Moment) -> None:
        try:
            if from_client:
                self._feed_client(data, now)
            elif self._server:
                for message in self._server.feed(data):
                    self._received(message, now)
        except ProtocolError:
            self._lose(from_client, losses.MALFORMED)

    def skip(self, from_client: bool, size: int | None, now: Moment) -> None:
        self._lose(from_client, losses.INCOMPLETE)

    def close(self, ended: bool) -> None:
        self._lose(self._is_mid_message(), losses.INCOMPLETE)

    def _is_mid_message(self) -> bool:
        return self._client is not None and not self._client.is_idle

    def _feed_client(self, data: bytes, now: Moment) -> None:
        if self._client is None:
            start = self._find_start(data)
            if start is None:
                return
            self._client, data = self._splitter(True), data[start:]
        if self._server is None:
            self._server = self._splitter(False)
        if self._client.is_idle:
            self._began = now
        for message in self._client.feed(data):
            self._sent(message)
            self._began = now

    def _lose(self, from_client: bool, reason: str) -> None:
        if from_client and self._client:
            self._client = None
            self._flow.losses.leave_out(reason)
        self._server = None
        while self._waiting:
            self._give_up()

    def _ask(self, turn: Turn) -> None:
        replying = self._server is not None and not self._server.is_idle
        if len(self._waiting) > 1 or (self._waiting and not (self._waiting[0].replies or replying)):
            turn.flags |= Flag.PIPELINED
        self._waiting.append(turn)
        if len(self._waiting) > MAX_UNANSWERED * 10:
            self._give_up()

    def _give_up(self) -> None:
        self._waiting[0].flags |= Flag.REPLY_BODY_MISSING
        self._flow.losses.caveat(losses.REPLY_CUT if self._waiting[0].replies else losses.NO_REPLY)
        self._finish()

    def _finish(self) -> None:
        self._flow.emit(self._protocol, self._waiting.popleft())
