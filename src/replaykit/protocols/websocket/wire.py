"""WebSocket messages, with permessage-deflate. wsproto parses the frames.

Its own deflate extension sets no limit on what a message inflates to, and must be told what the
two ends agreed, so the inflating is done here.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import NamedTuple

from wsproto.extensions import Extension
from wsproto.frame_protocol import Frame, FrameDecoder, Opcode, ParseFailed, RsvBits

from replaykit.wire.errors import ProtocolError

__all__ = ["Decoder", "Message", "Opcode", "encode", "looks_like_frames"]

MAX_MESSAGE = 32 << 20
_FINAL, _COMPRESSED, _MASKED = 0x80, 0x40, 0x80
_DEFLATE_TAIL = b"\0\0\xff\xff"
_WINDOW = 1 << zlib.MAX_WBITS
_MAX_FINAL_BLOCKS = 256  # In one message.


class Message(NamedTuple):
    opcode: Opcode
    data: bytes


class _CompressionBit(Extension):
    """Lets a message be marked as compressed, and notes whether the latest one is."""

    is_set = False

    def offer(self) -> bool:
        return False

    def frame_inbound_header(
        self, proto: object, opcode: Opcode, rsv: RsvBits, payload_length: int
    ) -> RsvBits:
        if opcode in (Opcode.TEXT, Opcode.BINARY):
            self.is_set = rsv.rsv1
        return RsvBits(True, False, False)


class Decoder:
    """One direction of a connection. Control frames come out as messages too."""

    def __init__(self, from_client: bool, limit: int = MAX_MESSAGE) -> None:
        self._limit = limit
        self._compression = _CompressionBit()
        self._frames = FrameDecoder(not from_client, [self._compression])
        self._opcode: Opcode | None = None
        self._payload = bytearray()
        # Keeping the largest window is right whichever parameters were agreed.
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        self._window = bytearray()  # The latest output, which later messages may refer to.
        self.has_inflated = False

    @property
    def is_idle(self) -> bool:
        return self._opcode is None and _is_between_frames(self._frames)

    def feed(self, data: bytes) -> Iterator[Message]:
        self._frames.receive_bytes(data)
        while frame := _next_frame(self._frames):
            assert isinstance(frame.payload, bytes)
            if frame.opcode.iscontrol():
                yield Message(frame.opcode, frame.payload)
                continue
            if (frame.opcode == Opcode.CONTINUATION) == (self._opcode is None):
                raise ProtocolError("WebSocket fragments are out of order")
            opcode = self._opcode = self._opcode or frame.opcode
            self._payload += frame.payload
            if len(self._payload) > self._limit:
                raise ProtocolError(f"a WebSocket message is over {self._limit} bytes")
            if frame.frame_finished and frame.message_finished:
                payload, self._opcode = bytes(self._payload), None
                self._payload.clear()
                yield Message(
                    opcode, self._inflate(payload) if self._compression.is_set else payload
                )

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
    frames = FrameDecoder(not from_client, [_CompressionBit()])
    frames.receive_bytes(data)
    try:
        while frame := _next_frame(frames):
            if frame.opcode == Opcode.CONTINUATION or not frame.message_finished:
                return False
    except ProtocolError:
        return False
    return bool(data) and _is_between_frames(frames)


def _next_frame(frames: FrameDecoder) -> Frame | None:
    """As much of a frame as has come; the rest follows as continuations."""
    try:
        return frames.process_buffer()
    except ParseFailed as error:
        raise ProtocolError(f"a WebSocket frame is not valid ({error})") from None


def _is_between_frames(frames: FrameDecoder) -> bool:
    return frames.header is None and not len(frames.buffer)


def _masked(data: bytes, mask: bytes) -> bytes:
    key = (mask * (len(data) // 4 + 1))[: len(data)]
    return (int.from_bytes(data) ^ int.from_bytes(key)).to_bytes(len(data))
