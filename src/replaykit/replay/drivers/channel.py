"""For protocols in which a session has one connection and takes turns on it."""

from __future__ import annotations

import asyncio
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from typing import Any, Final, Generic, TypeVar, cast

from replaykit.replay.clock import now
from replaykit.replay.drivers.base import Driver, Perform
from replaykit.replay.session.probe import Probe, StepSkipped
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values
from replaykit.wire.framing import Framing
from replaykit.workload.filters import as_text
from replaykit.workload.steps.messages import LoginService
from replaykit.workload.template import Template

_MAX_UNREAD: Final = 1 << 20


class Channel(asyncio.Protocol):
    """A connection that is written to, then read until the protocol has its answer."""

    def __init__(self) -> None:
        self.transport: asyncio.Transport
        self.is_open = False
        self.is_clean = False  # Nothing that a session did could affect the next one.
        self._unread: list[bytes] = []
        self._unread_size = 0
        self._unframed = bytearray()  # Read already, and not yet a whole message.
        self._arrived = self._deadline = 0.0
        self._error: Exception | None = None
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport, self.is_open = cast(asyncio.Transport, transport), True

    def data_received(self, data: bytes) -> None:
        if not self._unread:
            self._arrived = now()
        self._unread.append(data)
        self._unread_size += len(data)
        if self._unread_size > _MAX_UNREAD:
            self.transport.pause_reading()
        self._wake()

    def connection_lost(self, error: Exception | None) -> None:
        self.is_open, self._error = False, error
        self._wake()

    def begin(self, wire: bytes, probe: Probe, timeout: float) -> None:
        """Send a step's bytes, and start its clock."""
        probe.sent = now()
        self._deadline = probe.sent + timeout
        self.write(wire, probe)

    def write(self, wire: bytes, probe: Probe) -> None:
        if wire and not self.is_open:
            raise self._error or ConnectionError()
        if wire:
            probe.bytes_sent += len(wire)
            self.transport.write(wire)

    async def read(self, probe: Probe) -> bytes:
        """The bytes that have come. Raises TimeoutError, or OSError if the connection ends."""
        while not self._unread:
            if not self.is_open:
                raise self._error or ConnectionError()
            if (left := self._deadline - now()) <= 0:
                raise TimeoutError
            self._watch(left)
            self._waiter = self._loop.create_future()
            await self._waiter
        data = self.take_unread()
        probe.first_byte = probe.first_byte or max(self._arrived, probe.sent)
        probe.bytes_received += len(data)
        return data

    async def receive(self, framing: Framing, probe: Probe) -> bytes:
        """The next whole message, without its framing."""
        while (message := framing.take(self._unframed)) is None:
            self._unframed += await self.read(probe)
        return message

    def take_unread(self) -> bytes:
        data = b"".join(self._unread)
        if self._unread_size > _MAX_UNREAD and self.is_open:
            self.transport.resume_reading()
        self._unread.clear()
        self._unread_size = 0
        return data

    @property
    def is_reusable(self) -> bool:
        return self.is_open and self.is_clean and not (self._unread or self._unframed)

    def close(self) -> None:
        """End in good order, after what has been written."""
        if self.is_open:
            self.transport.close()
        self._stop()

    def abort(self) -> None:
        if self.is_open:
            self.transport.abort()
        self._stop()

    def _stop(self) -> None:
        self.is_open = False
        if self._timer:
            self._timer.cancel()

    def _watch(self, seconds: float) -> None:
        """One timer serves many steps: when it rings early, `read` sets it again."""
        if self._timer and self._rings_at <= self._deadline:
            return
        if self._timer:
            self._timer.cancel()
        self._rings_at: float = self._deadline
        self._timer = self._loop.call_later(seconds + 0.001, self._ring)

    def _ring(self) -> None:
        self._timer = None
        self._wake()

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)


C = TypeVar("C", bound=Channel)
M = TypeVar("M")
R = TypeVar("R")


class _Line(Generic[C]):
    """A session's hold on its connection."""

    def __init__(self, release: Callable[[C, Any], None], login: object) -> None:
        self.turn = asyncio.Lock()
        self.channel: C | None = None
        self.login = login
        self.is_lost = False
        self._release = release

    def close(self) -> None:
        if self.channel:
            self._release(self.channel, self.login)


class ChannelDriver(Driver, Generic[C]):
    """Gives each session a connection of its own, and its steps one turn each."""

    def __init__(self, values: Values, service: str) -> None:
        super().__init__(values, service)
        self._open: set[C] = set()
        self._idle: dict[object, list[C]] = {}

    @abstractmethod
    async def connect(self, session: Session, probe: Probe) -> C:
        """A connection that is ready for the session's first step."""

    def identity(self, session: Session) -> object:
        """Sessions may use each other's warm connections only if this is equal."""
        return None

    def in_turn(
        self,
        render: Callable[[Session], M],
        talk: Callable[[C, M, Probe], Awaitable[R]],
        judge: Callable[[R, Session, Probe], None],
    ) -> Perform:
        """A step in three parts: make the message, exchange it, then check the reply."""

        async def perform(session: Session, probe: Probe) -> None:
            line: _Line[C] | None = session.resources.get(self)
            if line is None:
                line = session.resources[self] = _Line(self._release, self.identity(session))
            async with line.turn:
                if line.is_lost:  # A new connection would be outside its transaction.
                    raise StepSkipped
                message = render(session)
                if line.channel is None:
                    line.channel = self._reuse(line.login) or await self.connect(session, probe)
                    self._open.add(line.channel)
                try:
                    reply = await talk(line.channel, message, probe)
                except BaseException:
                    line.is_lost = True
                    line.channel.abort()
                    raise
                probe.done = now()
                judge(reply, session, probe)

        return perform

    def login_value(self, from_url: str, template: Template | None) -> Callable[[Session], str]:
        if from_url or template is None:
            return lambda _: from_url
        get = self.values.value(template)
        return lambda session: as_text(get(session))

    def credentials(self) -> Callable[[Session], tuple[str, str]]:
        assert isinstance(self.service, LoginService)
        user = self.login_value(self.target.username, self.service.username)
        password = self.login_value(self.target.password, self.service.password)
        return lambda session: (user(session), password(session))

    def close(self) -> None:
        while self._open:
            self._open.pop().close()

    def _reuse(self, login: object) -> C | None:
        idle = self._idle.get(login)
        while idle:
            if (channel := idle.pop()).is_reusable:
                return channel
            self._release(channel, login)
        return None

    def _release(self, channel: C, login: object) -> None:
        if self.warm and channel.is_reusable:
            self._idle.setdefault(login, []).append(channel)
        else:
            self._open.discard(channel)
            channel.close()
