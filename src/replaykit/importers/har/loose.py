"""Values from a HAR, in which any member may be absent, null or of another type."""

from __future__ import annotations

from typing import Any

from replaykit.importers.request_parts import encodable

Json = dict[str, Any]


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: object) -> str:
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else ""


def number(value: object) -> float:
    """A finite number, or -1: the HAR's own way to say unknown."""
    try:
        result = float(text(value))
    except ValueError:
        return -1
    return result if 0 <= result < 1e18 else -1
