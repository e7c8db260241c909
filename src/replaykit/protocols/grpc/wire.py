"""gRPC's length-prefixed messages, as they lie in an HTTP/2 body."""

from __future__ import annotations

import base64
import re
import struct
from collections.abc import Iterable

from replaykit.wire.compression import compress, decompress
from replaykit.wire.errors import ProtocolError

MAX_MESSAGE = 64 << 20
_PREFIX = struct.Struct("!BI")
_NOT_BASE64 = re.compile(rb"[^\w+/-]")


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
# For a reply with no `grpc-status`, as from a gateway, and for the code of a stream's reset.
_OF_HTTP_STATUS = {
    400: "INTERNAL", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "UNIMPLEMENTED",
    429: "UNAVAILABLE", 502: "UNAVAILABLE", 503: "UNAVAILABLE", 504: "UNAVAILABLE",
}  # fmt: skip
_OF_RESET = {7: "UNAVAILABLE", 8: "CANCELLED", 11: "RESOURCE_EXHAUSTED", 12: "PERMISSION_DENIED"}


def status_name(code: str) -> str:
    """The name for a value of `grpc-status`."""
    return _NAMES.get(code, "UNKNOWN")


def status_of_reply(code: str, http_status: int) -> str:
    """A reply's status. A call with no code and no HTTP error was abandoned, and counts as OK."""
    if code or http_status in (0, 200):
        return status_name(code or "0")
    return _OF_HTTP_STATUS.get(http_status, "UNKNOWN")


def status_of_reset(code: int, is_past_deadline: bool) -> str:
    status = _OF_RESET.get(code, "INTERNAL")
    return "DEADLINE_EXCEEDED" if status == "CANCELLED" and is_past_deadline else status


def write_metadata(name: bytes, value: bytes) -> bytes:
    """Servers refuse a `-bin` value that is not exact base64, which a stand-in seldom is."""
    if not name.lower().endswith(b"-bin"):
        return value
    return b",".join(map(_exact_base64, value.split(b",")))


def _exact_base64(text: bytes) -> bytes:
    digits = _NOT_BASE64.sub(b"", text)
    data = base64.urlsafe_b64decode(digits + b"A" * (len(digits) % 4 == 1) + b"==")
    exact = base64.b64encode(data)
    return exact if text.endswith(b"=") else exact.rstrip(b"=")
