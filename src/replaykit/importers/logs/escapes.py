"""Each server's way of writing awkward bytes into a line."""

from __future__ import annotations

import json
import re

from replaykit.importers.request_parts import encodable
from replaykit.traffic.exchange import to_bytes, to_text

_BACKSLASH = re.compile(rb'\\(?:x([0-9A-Fa-f]{2})|([\\"nrtbv]))')
_HASH = re.compile(rb"#([0-9A-F]{2})")
_LETTERS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"v": b"\v"}


def _byte(match: re.Match[bytes]) -> bytes:
    return bytes([int(match[1], 16)]) if match[1] else _LETTERS.get(match[2], match[2])


def unescape_backslashes(text: str) -> str:
    """nginx's and Apache's escapes. They do not clash: nginx never writes a bare backslash."""
    return to_text(_BACKSLASH.sub(_byte, to_bytes(text))) if "\\" in text else text


def unescape_hashes(text: str) -> str:
    return to_text(_HASH.sub(_byte, to_bytes(text))) if "#" in text else text


def unescape_json(text: str) -> str:
    if "\\" not in text:
        return text
    try:
        return encodable(json.loads(f'"{text}"', strict=False))
    except ValueError:
        return unescape_backslashes(text)
