"""The reader for a protocol whose server answers messages in the order in which they came."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, Protocol, TypeVar

from replaykit.importers.pcap import losses
from replaykit.importers.pcap.flow import MAX_UNANSWERED, Flow, ProtocolReader, Turn
from replaykit.traffic.exchange import Flag
from replaykit.wire.errors import ProtocolError
from replaykit.wire.message import Moment

_Message = TypeVar("_Message")
_Split = TypeVar("_Split", covariant=True)


class Splitter(Protocol[_Split]):
    @property
    def is_idle(self) -> bool: ...

    def feed(self, data: bytes) -> Iterator[_Split]: ...


class RequestReplyReader(ProtocolReader, ABC, Generic[_Message]):
    """A subclass writes `opens`, `sent` and `received`.

    `splitter` makes a `Splitter` for one direction. Its argument is true for the client's.
    After lost bytes, the reader waits for the client's next message and starts afresh from there.
    """

    def __init__(
        self, flow: Flow, protocol: str, splitter: Callable[[bool], Splitter[_Message]]
    ) -> None:
        super().__init__(flow)
        self._protocol, self._splitter = protocol, splitter
        self._client = None if flow.midway else splitter(True)
        self._server = None if flow.midway else splitter(False)
        self.waiting: deque[Turn] = deque()
        self.began = (0, 0)

    def find_start(self, data: bytes) -> int | None:
        """Where a client's message begins in a segment that follows lost bytes."""
        return 0

    @abstractmethod
    def sent(self, message: _Message) -> None:
        """Take a client's message: pass a `Turn` to `ask`, or raise ProtocolError."""

    @abstractmethod
    def received(self, message: _Message, now: Moment) -> None:
        """Take a server's message. Usually this passes it to `answer`."""

    def feed(self, from_client: bool, data: bytes, now: Moment) -> None:
        try:
            if from_client:
                self._feed_client(data, now)
            elif self._server:
                for message in self._server.feed(data):
                    self.received(message, now)
        except ProtocolError:
            self.lose(from_client, losses.MALFORMED)

    def skip(self, from_client: bool, size: int | None, now: Moment) -> None:
        self.lose(from_client, losses.INCOMPLETE)

    def close(self, ended: bool) -> None:
        self.lose(self._is_mid_message(), losses.INCOMPLETE)

    def _is_mid_message(self) -> bool:
        return self._client is not None and not self._client.is_idle

    def _feed_client(self, data: bytes, now: Moment) -> None:
        if self._client is None:
            start = self.find_start(data)
            if start is None:
                return
            self._client, data = self._splitter(True), data[start:]
        if self._server is None:
            self._server = self._splitter(False)
        if self._client.is_idle:
            self.began = now
        for message in self._client.feed(data):
            self.sent(message)
            self.began = now

    def lose(self, from_client: bool, reason: str) -> None:
        """After lost or damaged bytes: count the loss, and stop waiting for any reply."""
        if from_client and self._client:
            self._client = None
            self.flow.losses.leave_out(reason)
        self._server = None
        while self.waiting:
            self.give_up()

    def ask(self, turn: Turn) -> None:
        """Queue a client's message to wait for its reply."""
        replying = self._server is not None and not self._server.is_idle
        if len(self.waiting) > 1 or (self.waiting and not (self.waiting[0].replies or replying)):
            turn.flags |= Flag.PIPELINED
        self.waiting.append(turn)
        if len(self.waiting) > MAX_UNANSWERED * 10:
            self.give_up()

    def answer(self, reply: bytes, now: Moment) -> None:
        """End the oldest waiting message with this reply."""
        if self.waiting:
            self.waiting[0].answer(reply, now)
            self.finish()
        else:
            self.flow.losses.leave_out(losses.UNSEEN_REQUEST)

    def give_up(self) -> None:
        """Record the oldest waiting message without its reply."""
        self.waiting[0].flags |= Flag.REPLY_BODY_MISSING
        self.flow.losses.caveat(losses.REPLY_CUT if self.waiting[0].replies else losses.NO_REPLY)
        self.finish()

    def finish(self) -> None:
        self.flow.emit(self._protocol, self.waiting.popleft())
