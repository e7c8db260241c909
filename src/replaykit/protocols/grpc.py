"""gRPC's length-prefixed messages, as they lie in an HTTP/2 body."""

from __future__ import annotations

import struct
from collections.abc import Iterable

from replaykit.protocols.compression import compress, decompress
from replaykit.protocols.errors import ProtocolError

MAX_MESSAGE = 64 << 20
_PREFIX = struct.Struct("!BI")


def take_message(buffer: bytearray, encoding: str = "", limit: int = MAX_MESSAGE) -> bytes | None:
    """Remove one message and undo its `grpc-encoding`; None means more bytes are needed."""
    if len(buffer) < _PREFIX.size:
        return None
    compressed, size = _PREFIX.unpack_from(buffer)
    if compressed > 1 or (compressed and encoding in ("", "identity")):
        raise ProtocolError("a gRPC message has an unexpected compression flag")
    if size > limit:
        raise ProtocolError(f"a gRPC message announces {size} bytes; the limit is {limit}")
    end = _PREFIX.size + size
    if len(buffer) < end:
        return None
    message = bytes(buffer[_PREFIX.size : end])
    del buffer[:end]
    return decompress(message, encoding, limit) if compressed else message


def decode(body: bytes, encoding: str = "", limit: int = MAX_MESSAGE) -> list[bytes]:
    """Every message of a whole body. `limit` is for all of them together."""
    buffer, messages = bytearray(body), []
    while buffer:
        message = take_message(buffer, encoding, limit)
        if message is None:
            raise ProtocolError("a gRPC message is cut short")
        messages.append(message)
        limit -= len(message)
    return messages


def encode(messages: Iterable[bytes], encoding: str = "") -> bytes:
    compressed = encoding not in ("", "identity")
    payloads = (compress(message, encoding) for message in messages)
    return b"".join(_PREFIX.pack(compressed, len(payload)) + payload for payload in payloads)
