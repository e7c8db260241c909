"""WebSocket frames and messages, with permessage-deflate."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from replaykit.wire.errors import ProtocolError

MAX_MESSAGE = 32 << 20
_FINAL, _COMPRESSED, _RESERVED, _MASKED = 0x80, 0x40, 0x30, 0x80
_DEFLATE_TAIL = b"\0\0\xff\xff"
_WINDOW = 1 << zlib.MAX_WBITS
_MAX_FINAL_BLOCKS = 256  # In one message.


class Opcode(IntEnum):
    CONTINUATION = 0
    TEXT = 1
    BINARY = 2
    CLOSE = 8
    PING = 9
    PONG = 10


_OPCODES = {opcode.value: opcode for opcode in Opcode}


class Message(NamedTuple):
    opcode: Opcode
    data: bytes


class Decoder:
    """One direction of a connection. Control frames come out as messages too."""

    def __init__(self, limit: int = MAX_MESSAGE) -> None:
        self._limit = limit
        self._buffer = bytearray()
        self._opcode: Opcode | None = None
        self._compressed = False
        self._payload = bytearray()
        # Keeping the largest window is right whichever parameters were agreed.
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        self._window = bytearray()  # The latest output, which later messages may refer to.
        self.has_inflated = False

    @property
    def is_idle(self) -> bool:
        return not self._buffer and self._opcode is None

    def feed(self, data: bytes) -> Iterator[Message]:
        self._buffer += data
        while frame := self._take_frame():
            first, payload = frame
            opcode = _OPCODES[first & 0x0F]
            if opcode >= Opcode.CLOSE:
                yield Message(opcode, payload)
                continue
            if (opcode == Opcode.CONTINUATION) == (self._opcode is None):
                raise ProtocolError("WebSocket fragments are out of order")
            if self._opcode is None:
                self._opcode, self._compressed = opcode, bool(first & _COMPRESSED)
            self._payload += payload
            if first & _FINAL:
                opcode, payload = self._opcode, bytes(self._payload)
                self._opcode = None
                self._payload.clear()
                yield Message(opcode, self._inflate(payload) if self._compressed else payload)

    def _take_frame(self) -> tuple[int, bytes] | None:
        buffer = self._buffer
        if len(buffer) < 2:
            return None
        first, masked = buffer[0], buffer[1] & _MASKED
        if first & _RESERVED or first & 0x0F not in _OPCODES:
            raise ProtocolError("a WebSocket frame is of an unknown kind")
        start, size = _extent(buffer, 0)
        if len(buffer) >= start and len(self._payload) + size > self._limit:
            raise ProtocolError(f"a WebSocket message is over {self._limit} bytes")
        if len(buffer) < start + size:
            return None
        payload = bytes(buffer[start : start + size])
        if masked:
            payload = _masked(payload, bytes(buffer[start - 4 : start]))
        del buffer[: start + size]
        return first, payload

    def _inflate(self, payload: bytes) -> bytes:
        """zlib stops at a final block, but the message and the window go on (RFC 7692, 7.2)."""
        self.has_inflated = True
        data, rest = b"", payload + _DEFLATE_TAIL
        for _ in range(_MAX_FINAL_BLOCKS):
            try:
                piece = self._inflater.decompress(rest, self._limit + 1 - len(data))
            except zlib.error:
                break
            data += piece
            if len(data) > self._limit:
                raise ProtocolError(f"a WebSocket message is over {self._limit} bytes")
            self._window += piece[-_WINDOW:]
            del self._window[:-_WINDOW]
            rest = self._inflater.unused_data
            if self._inflater.eof:
                self._inflater = zlib.decompressobj(-zlib.MAX_WBITS, bytes(self._window))
            if len(rest) <= len(_DEFLATE_TAIL):
                return data
        raise ProtocolError("a compressed WebSocket message is damaged")


def encode(opcode: Opcode, data: bytes, mask: bytes = b"", deflate_bits: int = 0) -> bytes:
    """One whole message. A client gives a `mask` of four random bytes.

    `deflate_bits` is the agreed window size (9 to 15), or 0 to send the message uncompressed.
    """
    first = _FINAL | opcode
    if deflate_bits and opcode < Opcode.CLOSE:
        deflater = zlib.compressobj(wbits=-deflate_bits)
        data = (deflater.compress(data) + deflater.flush(zlib.Z_SYNC_FLUSH))[: -len(_DEFLATE_TAIL)]
        first |= _COMPRESSED
    size = len(data)
    short, width = (size, 0) if size < 126 else (126, 2) if size < 1 << 16 else (127, 8)
    header = bytes([first, short | (_MASKED if mask else 0)]) + size.to_bytes(8)[8 - width :]
    return header + mask + (_masked(data, mask) if mask else data)


def looks_like_frames(data: bytes, from_client: bool) -> bool:
    """Whether bytes from the middle of a connection are a run of whole, unfragmented messages."""
    position = 0
    while position + 2 <= len(data):
        if data[position] not in b"\x81\x82\xc1\xc2\x88\x89\x8a":
            return False
        if bool(data[position + 1] & _MASKED) != from_client:
            return False
        position = sum(_extent(data, position))
    return position == len(data) > 0


def _extent(data: bytes | bytearray, position: int) -> tuple[int, int]:
    """Where the payload of the frame at `position` starts, and its size."""
    second = data[position + 1]
    width = {126: 2, 127: 8}.get(second & 0x7F, 0)
    start = position + 2 + width
    size = int.from_bytes(data[position + 2 : start]) if width else second & 0x7F
    return start + (4 if second & _MASKED else 0), size


def _masked(data: bytes, mask: bytes) -> bytes:
    key = (mask * (len(data) // 4 + 1))[: len(data)]
    return (int.from_bytes(data) ^ int.from_bytes(key)).to_bytes(len(data))
