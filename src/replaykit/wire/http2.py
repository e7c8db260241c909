"""One direction of a captured HTTP/2 connection, read passively."""

from __future__ import annotations

import base64
import re
import struct
from collections.abc import Iterator
from typing import Final, NamedTuple

import hpack

from replaykit.traffic.exchange import Headers, to_text
from replaykit.wire.errors import ProtocolError
from replaykit.wire.message import Moment

PREFACE: Final = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
MAX_HEADER_BYTES: Final = 1 << 20

_DATA, _HEADERS, _RESET, _PUSH_PROMISE, _CONTINUATION = 0, 1, 3, 5, 9
_END_STREAM, _END_HEADERS, _PADDED, _PRIORITY = 0x01, 0x04, 0x08, 0x20
_FRAME_HEADER = struct.Struct("!IBI")
# DATA or HEADERS on a client's stream; or a PING, WINDOW_UPDATE or SETTINGS acknowledgement.
_LIKELY_FRAME = re.compile(
    rb"\0..(?:\0[\0\x01\x08\x09]|\x01[\x04\x05\x0c\x0d\x24\x25\x2c\x2d])[\0-\x0f]..(.)"
    rb"|\0\0\x08\x06[\0\x01]\0{4}|\0\0\x04\x08\0[\0-\x0f]...|\0\0\0\x04\x01\0{4}",
    re.S,
)


class HeaderBlock(NamedTuple):
    stream: int
    headers: Headers
    ends: bool
    began: Moment


class Data(NamedTuple):
    stream: int
    data: bytes | None  # None when the capture lacks some of it.
    ends: bool


class Reset(NamedTuple):
    stream: int


Event = HeaderBlock | Data | Reset


class Reader:
    """Header blocks are decoded in wire order, since each one changes the HPACK table."""

    def __init__(self, from_client: bool) -> None:
        self._preface = PREFACE if from_client else b""
        self._buffer = bytearray()
        self._began = (0, 0)
        self._has_gap = False
        self._decoder = hpack.Decoder(MAX_HEADER_BYTES)
        self._decoder.max_allowed_table_size = MAX_HEADER_BYTES
        self._block = bytearray()
        self._opening: HeaderBlock | None = None

    @property
    def is_inside_headers(self) -> bool:
        return self._opening is not None or self._buffer[3:4] == bytes([_HEADERS])

    def feed(self, data: bytes, now: Moment) -> Iterator[Event]:
        if self._preface:
            shared = min(len(data), len(self._preface))
            if data[:shared] != self._preface[:shared]:
                raise ProtocolError("the HTTP/2 preface is missing")
            data, self._preface = data[shared:], self._preface[shared:]
        buffer = self._buffer
        if not buffer:
            self._began = now
        buffer += data
        while len(buffer) >= _FRAME_HEADER.size:
            first, flags, stream = _FRAME_HEADER.unpack_from(buffer)
            end = _FRAME_HEADER.size + (first >> 8)
            if len(buffer) < end:
                return
            payload = bytes(buffer[_FRAME_HEADER.size : end])
            del buffer[:end]
            event = self._frame(first & 0xFF, flags, stream & 0x7FFFFFFF, payload)
            self._began, self._has_gap = now, False
            if event:
                yield event

    def skip(self, size: int | None, now: Moment) -> Iterator[Event]:
        """Pass over lost bytes, which can be done only inside one DATA frame."""
        buffer = self._buffer
        room = _FRAME_HEADER.size + int.from_bytes(buffer[:3]) - len(buffer)
        if size is None or len(buffer) < _FRAME_HEADER.size or buffer[3] != _DATA or size > room:
            raise ProtocolError("HTTP/2 frames were lost")
        self._has_gap = True
        return self.feed(bytes(size), now)

    def _frame(self, kind: int, flags: int, stream: int, payload: bytes) -> Event | None:
        ends = bool(flags & _END_STREAM)
        if (kind == _CONTINUATION) != (self._opening is not None):
            raise ProtocolError("an HTTP/2 header block is interrupted")
        if kind == _DATA:
            return Data(stream, None if self._has_gap else unpadded(payload, flags), ends)
        if kind == _RESET:
            return Reset(stream)
        if kind == _HEADERS:
            self._opening = HeaderBlock(stream, (), ends, self._began)
            payload = unpadded(payload, flags)[5 if flags & _PRIORITY else 0 :]
        elif kind == _PUSH_PROMISE:
            payload = unpadded(payload, flags)
            self._opening = HeaderBlock(int.from_bytes(payload[:4]), (), False, self._began)
            payload = payload[4:]
        if self._opening is None:
            return None
        self._block += payload
        if len(self._block) > MAX_HEADER_BYTES:
            raise ProtocolError(f"an HTTP/2 header block is over {MAX_HEADER_BYTES} bytes")
        return self._decode(self._opening) if flags & _END_HEADERS else None

    def _decode(self, opening: HeaderBlock) -> HeaderBlock:
        try:
            pairs = self._decoder.decode(bytes(self._block), raw=True)
        except hpack.HPACKError:
            raise ProtocolError("an HTTP/2 header block is damaged") from None
        self._opening = None
        self._block.clear()
        raw = ((bytes(name), bytes(value)) for name, value in pairs)
        headers = tuple((to_text(name), to_text(_header_value(name, value))) for name, value in raw)
        return opening._replace(headers=headers)


def looks_like_frames(data: bytes) -> bool:
    """Whether bytes from the middle of a connection are a run of whole HTTP/2 frames."""
    position = 0
    while frame := _LIKELY_FRAME.match(data, position):
        if frame[1] and not frame[1][0] & 1:
            return False
        position += _FRAME_HEADER.size + int.from_bytes(data[position : position + 3])
    return position == len(data) > 0


def unpadded(payload: bytes, flags: int) -> bytes:
    if not flags & _PADDED:
        return payload
    if not payload or payload[0] >= len(payload):
        raise ProtocolError("an HTTP/2 frame has too much padding")
    return payload[1 : len(payload) - payload[0]]


def _header_value(name: bytes, value: bytes) -> bytes:
    """Peers on gRPC's C core send a `-bin` value as NUL and its raw bytes, in place of base64."""
    is_raw = name.endswith(b"-bin") and value.startswith(b"\0")
    return base64.b64encode(value[1:]).rstrip(b"=") if is_raw else value
