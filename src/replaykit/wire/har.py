"""The parts of a HAR entry that all of our writers spell alike."""

from __future__ import annotations

import base64
from collections.abc import Iterable
from typing import Any

Pairs = Iterable[tuple[str, str]]


def name_values(pairs: Pairs) -> list[dict[str, str]]:
    """Headers, cookies or query parameters."""
    return [{"name": name, "value": value} for name, value in pairs]


def message(headers: Pairs, body_size: int, cookies: Pairs = ()) -> dict[str, Any]:
    """The members that a request and a response have in common."""
    return {
        "httpVersion": "HTTP/1.1",
        "headers": name_values(headers),
        "cookies": name_values(cookies),
        "headersSize": -1,
        "bodySize": body_size,
    }


def request_text(body: bytes) -> dict[str, str]:
    """A body for `postData`. HAR gives it no `encoding`, so that member is our own extension."""
    return _text(body, "_encoding")


def response_text(body: bytes) -> dict[str, str]:
    """A body for a response's `content`."""
    return _text(body, "encoding")


def _text(body: bytes, encoding_key: str) -> dict[str, str]:
    try:
        return {"text": body.decode()}
    except UnicodeDecodeError:
        return {"text": base64.b64encode(body).decode(), encoding_key: "base64"}
