"""One HTTP/2 connection and the streams on it."""

from __future__ import annotations

import asyncio
import ssl
from typing import cast

from replaykit.replay.clock import now
from replaykit.replay.drivers.http1_connection import MAX_BODY_BYTES, MAX_HELD_BYTES, out_of_memory
from replaykit.replay.network import describe_error
from replaykit.replay.session.probe import MAX_SAMPLED_BYTES, Probe, StepFailed
from replaykit.wire.errors import ProtocolError
from replaykit.wire.http2_client import REFUSED_STREAM, Client, Head


class Shared:
    """What the connections of one driver share."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.open: set[Connection] = set()
        self.held_bytes = 0


class Stream:
    """One request and its reply. `done` resolves when nothing more will come."""

    __slots__ = (
        "body", "deadline", "done", "failure", "head", "keep_body", "left", "may_be_silent",
        "probe", "read_for", "reset", "trailers", "unprocessed",
    )  # fmt: skip

    def __init__(
        self, probe: Probe, keep_body: bool, read_for: float | None, may_be_silent: bool
    ) -> None:
        self.may_be_silent = may_be_silent  # No reply at all within `read_for` is a success.
        self.probe, self.keep_body, self.read_for = probe, keep_body, read_for
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.deadline = 0.0
        self.head = self.trailers = b""  # Laid out as in HTTP/1.
        self.body = bytearray()
        self.failure: StepFailed | None = None
        self.unprocessed = False  # The server says that it did not act on the request.
        self.reset: int | None = None  # The code with which the server reset it.
        self.left = False  # We stopped reading after `read_for`.


class Connection(asyncio.Protocol):
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._client = Client(self)
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._rings_at = float("inf")
        self._flush_is_due = False
        self.has_served = self.is_lost = False
        self.streams: dict[int, Stream] = {}
        # Gives None once the server has sent its settings.
        self.ready: asyncio.Future[StepFailed | None] = self._loop.create_future()

    @property
    def reusable(self) -> bool:
        return self._client.accepts_requests

    @property
    def has_room(self) -> bool:
        return self._client.accepts_requests and len(self.streams) < self._client.max_streams

    def send(self, block: bytes, body: bytes, stream: Stream) -> None:
        probe = stream.probe
        probe.bytes_sent = len(block) + len(body)
        probe.sent = now()
        patience = stream.read_for if stream.may_be_silent else None
        stream.deadline = probe.sent + (patience or self._shared.timeout)
        self.streams[self._client.request(block, body)] = stream
        self._ring_by(stream.deadline)
        if len(self.streams) == 1:
            self._flush()
        elif not self._flush_is_due:  # Requests that start together share one write.
            self._flush_is_due = True
            self._loop.call_soon(self._flush)

    def close(self) -> None:
        self._client.accepts_requests = False
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._shared.open.add(self)
        self._flush()

    def data_received(self, data: bytes) -> None:
        try:
            self._client.feed(data)
        except ProtocolError as error:
            self._fail_all(str(error))
            self.close()
        else:
            self._flush()

    def eof_received(self) -> None:
        self._client.accepts_requests = False

    def connection_lost(self, error: Exception | None) -> None:
        self._client.accepts_requests = False
        self.is_lost = True
        self._shared.open.discard(self)
        if self._timer:
            self._timer.cancel()
        got = describe_error(error)
        if isinstance(error, ssl.SSLError) and not self.ready.done():
            self.ready.set_result(StepFailed("tls_error", "tls", "a TLS handshake", got))
        self._fail_all(got)

    def on_settings(self) -> None:
        if not self.ready.done():
            self.ready.set_result(None)

    def on_head(self, stream: int, head: Head, size: int, ends: bool) -> None:
        if not (own := self.streams.get(stream)):
            return
        probe = own.probe
        probe.bytes_received += size
        probe.first_byte = probe.first_byte or now()
        if own.head:
            own.trailers += head.lines
        elif head.status >= 200:
            probe.status = head.status
            own.head = b"HTTP/2 %d\r\n%b" % (head.status, head.lines)
            if own.read_for:
                own.deadline = probe.sent + own.read_for
                self._ring_by(own.deadline)
        elif ends or not head.status:
            raise ProtocolError("an HTTP/2 reply has no status")
        if ends:
            self._finish(stream, ended=True)

    def on_data(self, stream: int, data: bytes, ends: bool) -> None:
        if not (own := self.streams.get(stream)):
            return
        if not own.head:
            raise ProtocolError("an HTTP/2 reply has no status")
        own.probe.bytes_received += len(data)
        if own.keep_body or (
            own.probe.stands_for and own.probe.bytes_received <= MAX_SAMPLED_BYTES
        ):
            own.body += data
            self._shared.held_bytes += len(data)
            crowded = self._shared.held_bytes > MAX_HELD_BYTES and len(own.body) > 1 << 20
            if len(own.body) > MAX_BODY_BYTES:
                self._fail(stream, "a body that fits in memory", "one that is too large")
                return
            if crowded:
                own.failure = out_of_memory()
                self._finish(stream, ended=False)
                return
        if ends:
            self._finish(stream, ended=True)

    def on_reset(self, stream: int, code: int) -> None:
        if own := self.streams.get(stream):
            own.reset = code
            own.unprocessed = code == REFUSED_STREAM and not own.head
            self._fail(stream, "a complete reply", f"a stream reset with code {code}", ended=True)

    def on_goaway(self, last_stream: int) -> None:
        for number in [number for number in self.streams if number > last_stream]:
            self.streams[number].unprocessed = True
            self._fail(number, "a reply", "a refusal (GOAWAY)", ended=True)

    def _flush(self) -> None:
        self._flush_is_due = False
        output = self._client.take_output()
        if not (self.streams or self.reusable):
            self.close()
        elif output and not self._transport.is_closing():
            self._transport.write(output)

    def _ring_by(self, moment: float) -> None:
        """One timer serves every stream: when it rings, it moves on to the next deadline."""
        if moment < self._rings_at:
            if self._timer:
                self._timer.cancel()
            self._rings_at = moment
            self._timer = self._loop.call_later(moment - now() + 0.001, self._check_time)

    def _check_time(self) -> None:
        self._rings_at, moment = float("inf"), now()
        for number, stream in [*self.streams.items()]:
            if moment < stream.deadline:
                self._ring_by(stream.deadline)
            elif stream.read_for and (stream.head or stream.may_be_silent):
                stream.left, stream.probe.unanswered = True, not stream.head
                self._finish(number, ended=False)
            else:
                # The connection itself may be dead, so later requests take another.
                self._client.accepts_requests = False
                got = "one that did not end" if stream.head else "none"
                self._fail(number, f"a reply in {self._shared.timeout:g}s", got, kind="timeout")
        self._flush()

    def _fail_all(self, got: str) -> None:
        if not self.ready.done():
            self.ready.set_result(StepFailed("protocol_error", "connect", "HTTP/2", got))
        for number in [*self.streams]:
            self._fail(number, "a complete reply", got)

    def _fail(
        self,
        number: int,
        expected: str,
        got: str,
        kind: str = "protocol_error",
        ended: bool = False,
    ) -> None:
        stream = self.streams[number]
        stream.failure = StepFailed(
            kind, "download" if stream.head else "first_byte", expected, got
        )
        self._finish(number, ended)

    def _finish(self, number: int, ended: bool) -> None:
        stream = self.streams.pop(number)
        self.has_served |= ended
        self._client.release(number, ended)
        self._shared.held_bytes -= len(stream.body)
        probe, streamed = stream.probe, stream.read_for and not stream.failure
        probe.done = (probe.first_byte or probe.sent) if streamed else now()
        if not stream.done.done():
            stream.done.set_result(None)
