"""gRPC-Web: gRPC's messages in an ordinary HTTP body, with the trailers as a last frame.

In the text form the body is base64, and may be padded wherever the sender flushed it.
"""

from __future__ import annotations

import base64
import re
from typing import Final

from replaykit.wire.errors import ProtocolError

CONTENT_TYPES: Final = {"binary": "application/grpc-web+proto", "text": "application/grpc-web-text"}
_MEDIA_TYPE: Final = re.compile(r"application/grpc-web(-text)?(?:\+proto)? *(?:;|$)", re.IGNORECASE)
_CHUNK: Final = re.compile(rb"[^=]+=*")
_TRAILER: Final = re.compile(rb"([\w.-]+): *([^\r\n]*)")
_TRAILERS_FLAG: Final = 0x80
_PREFIX_SIZE: Final = 5


def form_of(content_type: str) -> str:
    """`text` or `binary`; "" for any other media type."""
    found = _MEDIA_TYPE.match(content_type)
    return ("text" if found[1] else "binary") if found else ""


def wrap(frames: bytes, form: str) -> bytes:
    return base64.b64encode(frames) if form == "text" else frames


def unwrap(body: bytes, form: str, is_cut: bool = False) -> tuple[bytes, list[tuple[bytes, bytes]]]:
    """The messages as gRPC frames them, and the trailers with their names in lower case."""
    if form == "text":
        text = b"".join(body.split())
        text = text[: len(text) - len(text) % 4] if is_cut else text
        try:
            body = b"".join(base64.b64decode(c, validate=True) for c in _CHUNK.findall(text))
        except ValueError:
            raise ProtocolError("a gRPC-Web body is not base64") from None
    at = 0
    while at + _PREFIX_SIZE <= len(body):
        if body[at] == _TRAILERS_FLAG:
            pairs = _TRAILER.findall(body, at + _PREFIX_SIZE)
            return body[:at], [(name.lower(), value) for name, value in pairs]
        at += _PREFIX_SIZE + int.from_bytes(body[at + 1 : at + _PREFIX_SIZE])
    return body, []
