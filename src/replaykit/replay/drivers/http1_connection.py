"""One HTTP/1.1 connection: bytes out, one framed reply in. It never retries."""

from __future__ import annotations

import asyncio
import re
import ssl
from dataclasses import dataclass, field
from typing import Final, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from replaykit.replay.clock import now
from replaykit.replay.http.head import HeadFacts, HeadShape, mended
from replaykit.replay.network import describe_error
from replaykit.replay.session.probe import MAX_SAMPLED_BYTES, Probe, StepFailed

MAX_HEAD_BYTES: Final = 256 << 10
MAX_BODY_BYTES: Final = 64 << 20  # Of a body that a step looks into; others are only counted.
MAX_HELD_BYTES: Final = 256 << 20  # Of all such bodies that are still arriving.
# RFC 9110, 9.2.2. Only these may go again when a reused connection closes with no reply.
IDEMPOTENT: Final = frozenset(("GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"))

_LONGEST_HOLD_S: Final = 0.001  # Of a request that waits to be written with others.
_SHORTEST_IDLE_TIMEOUT_S: Final = 0.2  # A close that comes sooner has another reason.
_KEEP_ALIVE: Final = re.compile(rb"\nkeep-alive *:[^\n]*\btimeout *= *([0-9]{1,6})", re.I)
_END_OF_HEAD: Final = re.compile(rb"\n\r?\n")
_INTERIM: Final = re.compile(rb"\s*HTTP/\S+ +1(?!01)")
_FRAMED: Final = re.compile(rb"\ncontent-length *:|\ntransfer-encoding *:[^\n]*chunked", re.I)


def out_of_memory() -> StepFailed:
    """The replies are sound; it is the generator that has no room for them all."""
    had = f"only {MAX_HELD_BYTES >> 20} MiB for each worker (add --workers, or lower the load)"
    return StepFailed("generator_error", "download", "room for the replies in flight", had)


class Pool:
    """What the connections of one driver share.

    The requests that one turn of the event loop makes are written together at its end. A write
    runs the kernel's whole TCP path, and may wake the server. Between two stretches of Python that
    costs far more than it does in a row of writes.
    """

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.open: set[Connection] = set()
        self.held_bytes = 0
        self.idle_limit = 0.0  # A connection that was idle for longer is not used; 0 if unknown.
        self._unwritten: list[Connection] = []
        self._write_by = 0.0

    def write_soon(self, connection: Connection, moment: float) -> None:
        if not self._unwritten:
            self._write_by = moment + _LONGEST_HOLD_S
            asyncio.get_running_loop().call_soon(self._write_all)
        self._unwritten.append(connection)
        if moment > self._write_by:
            self._write_all()

    def _write_all(self) -> None:
        connections, self._unwritten = self._unwritten, []
        for connection in connections:
            connection.write()

    def note_idle_timeout(self, seconds: float) -> None:
        """Stay clear of the moment at which the server closes, since a write cannot go twice."""
        if seconds >= _SHORTEST_IDLE_TIMEOUT_S:
            self.idle_limit = max(self.idle_limit, seconds - min(seconds / 4, 1.0))


@dataclass(slots=True)
class Reading:
    """How the replies to one step are read."""

    keeps_body: bool = False  # Otherwise it is only counted.
    head_only: bool = False  # The request is a HEAD.
    read_for: float | None = None  # The reply is a stream, and leaving it then is a success.
    may_be_silent: bool = False  # So is leaving it before anything has come.
    shape: HeadShape = field(default_factory=HeadShape)


_NO_STEP: Final = Reading()


class Connection(asyncio.Protocol):
    """Headers stay one block of bytes, since most steps never look at them."""

    __slots__ = (
        "_complete", "_create_future", "_cut_at", "_held", "_idle_since", "_loop", "_parser",
        "_partial_head", "_pool", "_probe", "_reading", "_timer", "_transport", "_unwritten",
        "_waiter", "chunks", "facts", "head", "on_body", "reusable", "was_stale",
    )  # fmt: skip

    def __init__(self, pool: Pool) -> None:
        self.head = b""  # Of the final reply, from its status line to its last line end.
        self.facts: HeadFacts | None = None  # Of that head, if it had its step's usual shape.
        self.chunks: list[bytes] = []
        self.on_body = self.chunks.append
        self.reusable = True
        self._idle_since = 0.0  # When its last reply ended; 0 until it has served a request.
        self.was_stale = False  # It was reused, and closed before any byte of the reply.
        self._pool = pool
        self._loop = asyncio.get_running_loop()
        self._create_future = self._loop.create_future
        self._waiter: asyncio.Future[StepFailed | None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._probe, self._reading = Probe(), _NO_STEP
        self._unwritten = self._partial_head = b""
        self._complete = False
        self._cut_at = 0.0
        self._held = 0
        self._reset_parser()

    def take(self) -> bool:
        """Whether an idle connection can carry a request. One near its timeout is closed."""
        limit = self._pool.idle_limit
        if limit and self.reusable and now() - self._idle_since >= limit:
            self.close()
        return self.reusable

    def send(
        self, request: bytes, probe: Probe, reading: Reading
    ) -> asyncio.Future[StepFailed | None]:
        """The future gives None once `head` and `chunks` hold the request's reply."""
        self._unwritten = request
        self._probe = probe
        self._reading = reading
        self.head = b""
        self._waiter = waiter = self._create_future()
        probe.sent = moment = now()
        if reading.read_for:
            self._cut_at = moment + reading.read_for
            self._ring_in(min(reading.read_for, self._pool.timeout))
        elif self._timer is None:
            # One timer serves many requests: when it rings, it moves on to the current one.
            self._timer = self._loop.call_later(self._pool.timeout, self._check_time)
        if self._idle_since:
            self._pool.write_soon(self, moment)
        else:
            self.write()
        return waiter

    def write(self) -> None:
        """If the connection has closed meanwhile, the request fails with no byte sent."""
        request, probe = self._unwritten, self._probe
        self._unwritten = b""
        if not self._transport.is_closing():
            moment = now()
            probe.held = moment - probe.sent
            probe.sent = moment
            probe.bytes_sent = len(request)
            self._transport.write(request)
        elif self._waiter is not None and self not in self._pool.open:
            self._fail("protocol_error", "a complete reply", describe_error(None))

    def close(self) -> None:
        self.reusable = False
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._pool.open.add(self)

    def data_received(self, data: bytes) -> None:
        if self._waiter is None or self._unwritten:
            # Bytes that nobody asked for would be taken for the next reply.
            return self.close()
        probe, moment, size = self._probe, now(), len(data)
        if probe.bytes_received:
            probe.bytes_received += size
            return self._parse(data, moment)
        probe.first_byte = moment
        probe.bytes_received = size
        reading = self._reading
        shape = reading.shape
        found = shape.match(data)
        self.facts = shape.facts if found else None
        if found and size - (end := found.end()) == int(found[1] or 0):
            self.head = data[: end - 2]
            if reading.keeps_body or probe.stands_for:
                self.chunks.append(data[end:])
            probe.status = shape.status
            probe.done = moment
            return self._finish(None)
        self._complete = False
        end = data.find(b"\r\n\r\n")
        if end > 0 and data[9:10] > b"1":  # It begins with the whole of the final head.
            self.head = data[: end + 2]
        return self._parse(data, moment, is_first=True)

    def _parse(self, data: bytes, moment: float, is_first: bool = False) -> None:
        probe, size = self._probe, len(data)
        had_head, may_teach = bool(self.head) and not is_first, is_first and bool(self.head)
        if not self.head and not (data := self._from_final_head(data)):
            return self._read_on(size)
        try:
            try:
                self._parser.feed_data(data)
            except HttpParserError:
                if had_head or self._complete or not self.head:
                    raise
                may_teach, self.facts = False, None
                self._parse_mended(data)
        except HttpParserUpgrade:
            self.reusable, self._complete = False, True
            probe.status = self._parser.get_status_code()
        except HttpParserError as error:
            self.reusable = False
            if not self._complete:
                return self._fail("protocol_error", "a valid HTTP reply", str(error).lower())
        if self._complete:
            probe.done = moment
            if not self._idle_since and (hint := _KEEP_ALIVE.search(self.head)):
                self._pool.note_idle_timeout(int(hint[1]))
            if may_teach and self.reusable and not self.facts:
                self._reading.shape.note_miss(self.head, probe.status)
            return self._finish(None)
        return self._read_on(size)

    def on_message_complete(self) -> None:
        status = self._parser.get_status_code()
        if self._complete:
            self.reusable = False
        elif status >= 200:
            self._complete = True
            self._probe.status = status
            if not self._parser.should_keep_alive():
                self.reusable = False

    def eof_received(self) -> None:
        if self._waiter is None and self.reusable and self._idle_since:
            self._pool.note_idle_timeout(now() - self._idle_since)
        self.reusable = False

    def connection_lost(self, error: Exception | None) -> None:
        self.reusable = False
        self._pool.open.discard(self)
        if self._timer:
            self._timer.cancel()
        if self._waiter is not None and self._idle_since:
            self.was_stale = not self._probe.bytes_received
        if self._waiter is None:
            pass
        elif self.head and error is None and not _FRAMED.search(self.head):
            self._accept()
        elif isinstance(error, ssl.SSLError) and not self._probe.bytes_received:
            # TLS 1.3 refuses a client certificate only after the client's handshake is over.
            self._finish(StepFailed("tls_error", "tls", "a TLS handshake", describe_error(error)))
        else:
            self._fail("protocol_error", "a complete reply", describe_error(error))
        # The parser refers back to us, and the collector runs rarely during a load.
        del self._parser

    def _reset_parser(self) -> None:
        self._parser = HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(
            lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )

    def _parse_mended(self, data: bytes) -> None:
        body = data[len(self.head) :].partition(b"\n")[2]
        self.head, framing = mended(self.head)
        self.chunks.clear()
        self._reset_parser()
        self._parser.feed_data(framing + b"\r\n" + body)

    def _from_final_head(self, data: bytes) -> bytes:
        """Nothing until the final head is whole, unless what has come is no HTTP at all."""
        pending = self._partial_head + data
        start = 0
        while end := _END_OF_HEAD.search(pending, start):
            if not _INTERIM.match(pending, start):
                self.head, self._partial_head = pending[start : end.start() + 1], b""
                return pending[start:]
            start = end.end()
        self._partial_head = pending = pending[start:]
        return b"" if b"HTTP/".startswith(pending.lstrip(b"\r\n")[:5]) else pending

    def _read_on(self, size: int) -> None:
        """Keep an unfinished reply within bounds."""
        if not self.head:
            if self._probe.bytes_received > MAX_HEAD_BYTES:
                self._fail("protocol_error", "a reply", f"over {MAX_HEAD_BYTES >> 10} KiB of head")
        elif self._reading.head_only:
            self.reusable = not self.chunks and self._parser.should_keep_alive()
            self._accept()
            self._reset_parser()
        elif self._cut_at and now() >= self._cut_at:
            self.close()
            self._accept()
        elif not self._reading.keeps_body:
            if not self._probe.stands_for or self._probe.bytes_received > MAX_SAMPLED_BYTES:
                self.chunks.clear()
        else:
            self._hold(size)

    def _hold(self, size: int) -> None:
        self._held += size
        self._pool.held_bytes += size
        if len(self.chunks) > 1024:  # Tiny chunks cost many times their size.
            self.chunks[-1024:] = [b"".join(self.chunks[-1024:])]
        crowded = self._pool.held_bytes > MAX_HELD_BYTES
        if self._held > MAX_BODY_BYTES:
            self._fail("protocol_error", "a body that fits in memory", "one that is too large")
        elif crowded and self._held * len(self._pool.open) > MAX_HELD_BYTES:
            self.chunks.clear()
            self._finish(out_of_memory())
            self.close()

    def _check_time(self) -> None:
        self._timer = None
        if self._waiter is None:
            return
        streaming = self._cut_at and (self.head or self._reading.may_be_silent)
        deadline = self._cut_at if streaming else self._probe.sent + self._pool.timeout
        if (moment := now()) < deadline:
            self._ring_in((self._cut_at if moment < self._cut_at < deadline else deadline) - moment)
        elif streaming:
            self.close()
            self._accept()
        else:
            got = "one that did not end" if self.head else "none"
            self._fail("timeout", f"a reply in {self._pool.timeout:g}s", got)

    def _ring_in(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_later(seconds + 0.001, self._check_time)

    def _accept(self) -> None:
        self._probe.status = self._parser.get_status_code() if self.head else 0
        self._probe.unanswered = not self.head
        self._probe.done = now()
        self._finish(None)

    def _fail(self, kind: str, expected: str, got: str) -> None:
        if self.head:
            self._probe.status = self._parser.get_status_code()
        self.chunks.clear()
        self._finish(StepFailed(kind, "download" if self.head else "first_byte", expected, got))
        self.close()

    def _finish(self, failure: StepFailed | None) -> None:
        waiter, self._waiter = self._waiter, None
        self._idle_since = self._probe.done
        if self._held:
            self._pool.held_bytes -= self._held
            self._held = 0
        if self._cut_at:
            self._cut_at = 0.0
            self._ring_in(0)
            if failure is None:
                self._probe.done = self._probe.first_byte or self._probe.sent
        if waiter is not None and not waiter.cancelled():
            waiter.set_result(failure)
