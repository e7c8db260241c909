"""Redis replies as JSON values, so that the usual extractors read them."""

from __future__ import annotations

import re
from typing import Final

from replaykit.protocols.redis import wire as resp
from replaykit.traffic.exchange import to_text

_CODE: Final = re.compile(rb"[A-Z]{1,30}(?= |\Z)")


def redis_value(value: resp.Value) -> object:
    """An error becomes null: its text can quote data."""
    if isinstance(value, bytes):
        return to_text(value)
    if isinstance(value, list):
        return [redis_value(item) for item in value]
    return None if isinstance(value, resp.Error) else value


def redis_errors(value: resp.Value) -> list[str]:
    """The first word of a reply that is an error, or of each error among its items."""
    items = value if isinstance(value, list) else [value]
    codes = (_CODE.match(item.message) for item in items if isinstance(item, resp.Error))
    return [code[0].decode() if code else "ERR" for code in codes]
