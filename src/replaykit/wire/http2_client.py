"""The client's side of an HTTP/2 connection, with no I/O: bytes and requests in, events out.

The h2 package refuses every frame after a GOAWAY, so it would fail the requests that a server
promises to finish when it retires a connection.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable
from functools import lru_cache
from typing import Final, NamedTuple, Protocol

import hpack
from hpack.hpack import encode_integer

from replaykit.wire.errors import ProtocolError
from replaykit.wire.http2 import MAX_HEADER_BYTES, PREFACE, unpadded

DATA, HEADERS, RESET, SETTINGS, PUSH_PROMISE, PING, GOAWAY, WINDOW, CONTINUATION = (
    0,
    1,
    *range(3, 10),
)
REFUSED_STREAM: Final = 7
CANCEL: Final = 8

_END_STREAM = _ACK = 0x01
_END_HEADERS, _PRIORITY = 0x04, 0x20
_TABLE_SIZE, _PUSH, _MAX_STREAMS, _INITIAL_WINDOW, _MAX_FRAME = range(1, 6)
_DEFAULT_WINDOW: Final = 65_535
_DEFAULT_FRAME: Final = 16_384
_OUR_WINDOW: Final = 16 << 20
_LAST_STREAM: Final = (1 << 31) - 1
_FRAME: Final = struct.Struct("!IBI")
_SETTING: Final = struct.Struct("!HI")
_FIXED_SIZES: Final = {RESET: 4, PING: 8, WINDOW: 4}
_CACHED_BLOCK_BYTES: Final = 1024
_EMPTY_TABLE: Final = b"\x20"  # A dynamic table size update, to 0.


class Head(NamedTuple):
    """A header block. `lines` are as in HTTP/1, each ending in CRLF."""

    status: int  # 0 for trailers.
    lines: bytes


class Listener(Protocol):
    def on_settings(self) -> None: ...

    def on_head(self, stream: int, head: Head, size: int, ends: bool) -> None: ...

    def on_data(self, stream: int, data: bytes, ends: bool) -> None: ...

    def on_reset(self, stream: int, code: int) -> None: ...

    def on_goaway(self, last_stream: int) -> None: ...


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return _FRAME.pack(len(payload) << 8 | kind, flags, stream) + payload


def _window_update(stream: int, size: int) -> bytes:
    return _frame(WINDOW, 0, stream, size.to_bytes(4))


# With no dynamic table, equal header blocks mean equal headers, and are decoded once.
_OUR_SETTINGS: Final = ((_TABLE_SIZE, 0), (_PUSH, 0), (_INITIAL_WINDOW, _OUR_WINDOW))
OPENING: Final = (
    PREFACE
    + _frame(SETTINGS, 0, 0, b"".join(_SETTING.pack(*setting) for setting in _OUR_SETTINGS))
    + _window_update(0, _OUR_WINDOW - _DEFAULT_WINDOW)
)


def is_settings(data: bytes) -> bool:
    """Whether a server's first bytes are those of HTTP/2."""
    return data[3:9] == bytes([SETTINGS, 0, 0, 0, 0, 0])


def encode_header(name: bytes, value: bytes) -> bytes:
    """A literal that changes no table, so it is the same on every connection."""
    return b"\0%b%b%b%b" % (_length(len(name)), name, _length(len(value)), value)


@lru_cache(maxsize=1024)
def _length(size: int) -> bytes:
    return bytes(encode_integer(size, 7))


def _head(pairs: Iterable[tuple[bytes, bytes]]) -> Head:
    status, lines = 0, []
    for name, value in pairs:
        if name == b":status" and len(value) == 3 and value.isdigit():
            status = int(value)
        elif not name.startswith(b":") and b"\n" not in name + value:
            lines.append(b"%b: %b\r\n" % (name, value))
        else:
            raise ProtocolError("an HTTP/2 reply has an invalid header")
    return Head(status, b"".join(lines))


def _decode(decoder: hpack.Decoder, block: bytes) -> Head:
    try:
        return _head((bytes(name), bytes(value)) for name, value in decoder.decode(block, raw=True))
    except hpack.HPACKError:
        raise ProtocolError("an HTTP/2 header block is damaged") from None


@lru_cache(maxsize=512)
def _decode_without_table(block: bytes) -> Head:
    decoder = hpack.Decoder(MAX_HEADER_BYTES)
    decoder.header_table_size = 0
    return _decode(decoder, block)


class _Upload:
    __slots__ = ("rest", "window")

    def __init__(self, body: bytes, window: int) -> None:
        self.rest, self.window = memoryview(body), window


class Client:
    """After each call, write what `take_output` gives."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._output = [OPENING]
        self._buffer = b""
        self._decoder = hpack.Decoder(MAX_HEADER_BYTES)
        self._block = b""
        self._opening: tuple[int, bool] | None = None  # Of a header block that is not whole yet.
        self._next_stream = 1
        self._uploads: dict[int, _Upload] = {}
        self._window = self._stream_window = _DEFAULT_WINDOW
        self._frame_size = _DEFAULT_FRAME
        self._unacknowledged = 0
        self._unacknowledged_of: dict[int, int] = {}
        self._has_settings = self._must_resize_table = False
        self.max_streams = _LAST_STREAM
        self.accepts_requests = True

    def take_output(self) -> bytes:
        output, self._output = self._output, []
        return b"".join(output)

    def request(self, block: bytes, body: bytes) -> int:
        """Open a stream. The body follows as flow control allows."""
        stream = self._next_stream
        self._next_stream += 2
        if self._next_stream > _LAST_STREAM:
            self.accepts_requests = False
        if self._must_resize_table:
            block, self._must_resize_table = _EMPTY_TABLE + block, False
        kind, flags, size = HEADERS, 0 if body else _END_STREAM, self._frame_size
        while len(block) > size:
            self._output.append(_frame(kind, flags, stream, block[:size]))
            kind, flags, block = CONTINUATION, 0, block[size:]
        self._output.append(_frame(kind, flags | _END_HEADERS, stream, block))
        if body:
            self._uploads[stream] = _Upload(body, self._stream_window)
            self._upload()
        return stream

    def release(self, stream: int, ended: bool) -> None:
        """Forget a stream, and cancel it unless both sides have ended it."""
        self._unacknowledged_of.pop(stream, None)
        if self._uploads.pop(stream, None) or not ended:
            self._output.append(_frame(RESET, 0, stream, CANCEL.to_bytes(4)))

    def feed(self, data: bytes) -> None:
        data, at = self._buffer + data, 0
        while len(data) - at >= _FRAME.size:
            if not self._has_settings and not is_settings(data):
                raise ProtocolError("the target does not speak HTTP/2")
            first, flags, stream = _FRAME.unpack_from(data, at)
            if first >> 8 > _DEFAULT_FRAME:
                raise ProtocolError("an HTTP/2 frame is larger than was allowed")
            end = at + _FRAME.size + (first >> 8)
            if end > len(data):
                break
            self._take(first & 0xFF, flags, stream & _LAST_STREAM, data[at + _FRAME.size : end])
            at = end
        self._buffer = data[at:]

    def _take(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        if (kind == CONTINUATION) != (self._opening is not None):
            raise ProtocolError("an HTTP/2 header block is interrupted")
        if kind == DATA:
            ends = bool(flags & _END_STREAM)
            self._acknowledge(stream, len(payload), ends)
            self._listener.on_data(stream, unpadded(payload, flags), ends)
        elif kind == HEADERS:
            self._opening = stream, bool(flags & _END_STREAM)
            self._add_to_block(flags, unpadded(payload, flags)[5 if flags & _PRIORITY else 0 :])
        elif kind == CONTINUATION:
            self._add_to_block(flags, payload)
        else:
            self._control(kind, flags, stream, payload)

    def _control(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        if kind == PUSH_PROMISE or len(payload) != _FIXED_SIZES.get(kind, len(payload)):
            raise ProtocolError("an HTTP/2 frame is not valid")
        number = int.from_bytes(payload[:4]) & _LAST_STREAM
        if kind == WINDOW:
            if not stream:
                self._window += number
            elif upload := self._uploads.get(stream):
                upload.window += number
            self._upload()
        elif kind == RESET:
            self._uploads.pop(stream, None)
            self._listener.on_reset(stream, number)
        elif kind == GOAWAY:
            self.accepts_requests = False
            self._listener.on_goaway(number)
        elif kind == PING and not flags & _ACK:
            self._output.append(_frame(PING, _ACK, 0, payload))
        elif kind == SETTINGS and not flags & _ACK:
            self._apply_settings(payload)

    def _apply_settings(self, payload: bytes) -> None:
        if len(payload) % _SETTING.size:
            raise ProtocolError("an HTTP/2 frame is not valid")
        for name, value in _SETTING.iter_unpack(payload):
            if name == _MAX_STREAMS:
                self.max_streams = value
            elif name == _TABLE_SIZE:  # RFC 7541, 4.2: even a table that is never used.
                self._must_resize_table = True
            elif name == _MAX_FRAME:
                self._frame_size = min(max(value, _DEFAULT_FRAME), (1 << 24) - 1)
            elif name == _INITIAL_WINDOW:
                for upload in self._uploads.values():
                    upload.window += value - self._stream_window
                self._stream_window = value
        self._has_settings = True
        self._output.append(_frame(SETTINGS, _ACK, 0))
        self._upload()
        self._listener.on_settings()

    def _add_to_block(self, flags: int, fragment: bytes) -> None:
        self._block = block = self._block + fragment
        if len(block) > MAX_HEADER_BYTES:
            raise ProtocolError(f"an HTTP/2 header block is over {MAX_HEADER_BYTES} bytes")
        if flags & _END_HEADERS and self._opening:
            (stream, ends), self._opening, self._block = self._opening, None, b""
            if self._decoder.header_table_size or len(block) > _CACHED_BLOCK_BYTES:
                head = _decode(self._decoder, block)
            else:
                head = _decode_without_table(block)
            self._listener.on_head(stream, head, len(block), ends)

    def _acknowledge(self, stream: int, size: int, ends: bool) -> None:
        """Give the server room again once it has used half of a window."""
        self._unacknowledged += size
        if self._unacknowledged > _OUR_WINDOW // 2:
            self._output.append(_window_update(0, self._unacknowledged))
            self._unacknowledged = 0
        used = self._unacknowledged_of.pop(stream, 0) + size
        if ends:
            return
        if used > _OUR_WINDOW // 2:
            self._output.append(_window_update(stream, used))
        else:
            self._unacknowledged_of[stream] = used

    def _upload(self) -> None:
        for stream, upload in [*self._uploads.items()]:
            while (
                size := min(len(upload.rest), upload.window, self._window, self._frame_size)
            ) > 0:
                piece, upload.rest = bytes(upload.rest[:size]), upload.rest[size:]
                upload.window -= size
                self._window -= size
                self._output.append(_frame(DATA, 0 if upload.rest else _END_STREAM, stream, piece))
            if not upload.rest:
                del self._uploads[stream]
