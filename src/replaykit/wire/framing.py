"""Where one message ends in a stream of bytes: a delimiter, a length prefix or a fixed size."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final, Literal

from replaykit.wire.errors import ProtocolError

Order = Literal["big", "little"]

INTEGERS: Final[dict[str, tuple[int, Order]]] = {
    "u8": (1, "big"),
    "u16be": (2, "big"),
    "u16le": (2, "little"),
    "u32be": (4, "big"),
    "u32le": (4, "little"),
    "u64be": (8, "big"),
    "u64le": (8, "little"),
}


@dataclass(frozen=True)
class Framing:
    """With nothing set, a message is whatever has arrived.

    A protocol whose messages end in another way, such as a line that announces a block of data,
    overrides `take`. It raises ProtocolError for bytes that it cannot cut, or past `max_bytes`.
    """

    delimiter: str = ""  # One character for each byte.
    length_prefix: str = ""  # A key of INTEGERS. It counts the bytes after itself.
    size: int = 0
    max_bytes: int = 16 << 20

    def wrap(self, payload: bytes) -> bytes:
        """Raises OverflowError for a payload that its prefix cannot count."""
        if self.length_prefix:
            return len(payload).to_bytes(*INTEGERS[self.length_prefix]) + payload
        return payload + self.delimiter.encode("latin-1")

    def take(self, buffer: bytearray) -> bytes | None:
        """Remove one message and return it without its framing; None if more bytes are needed."""
        start, trailer = 0, len(self.delimiter)
        if self.length_prefix:
            start, order = INTEGERS[self.length_prefix]
            if len(buffer) < start:
                return None
            size = int.from_bytes(buffer[:start], order)
        elif self.delimiter:
            found = buffer.find(self.delimiter.encode("latin-1"))
            size = len(buffer) if found < 0 else found
        else:
            size = self.size or len(buffer)
        if size > self.max_bytes:
            raise ProtocolError(f"a message is over the limit of {self.max_bytes} bytes")
        if not buffer or len(buffer) < start + size + trailer:
            return None
        message = bytes(buffer[start : start + size])
        del buffer[: start + size + trailer]
        return message


class FramedStream:
    """One direction of a connection, cut into messages as its bytes come."""

    def __init__(self, framing: Framing) -> None:
        self._framing, self._buffer = framing, bytearray()

    @property
    def is_idle(self) -> bool:
        return not self._buffer

    def feed(self, data: bytes) -> Iterator[bytes]:
        self._buffer += data
        while (message := self._framing.take(self._buffer)) is not None:
            yield message
