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


# Each status, in the order of its code, with the HTTP status that means the same.
HTTP_STATUSES = {
    "OK": 200, "CANCELLED": 499, "UNKNOWN": 500, "INVALID_ARGUMENT": 400, "DEADLINE_EXCEEDED": 504,
    "NOT_FOUND": 404, "ALREADY_EXISTS": 409, "PERMISSION_DENIED": 403, "RESOURCE_EXHAUSTED": 429,
    "FAILED_PRECONDITION": 400, "ABORTED": 409, "OUT_OF_RANGE": 400, "UNIMPLEMENTED": 501,
    "INTERNAL": 500, "UNAVAILABLE": 503, "DATA_LOSS": 500, "UNAUTHENTICATED": 401,
}  # fmt: skip
_NAMES = {str(code): name for code, name in enumerate(HTTP_STATUSES)}


def status_name(code: str) -> str:
    """The name for a value of `grpc-status`."""
    return _NAMES.get(code, "UNKNOWN")
