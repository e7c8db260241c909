"""Values that follow from the clock or from other values."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import lru_cache

from replaykit.correlate.entities import slug
from replaykit.correlate.memory import Memory
from replaykit.correlate.sources import ClockRef
from replaykit.detect.names import Role
from replaykit.detect.times import parse_time
from replaykit.detect.values import Kind
from replaykit.fields.node import Node, Placeholder, Value, is_identifier
from replaykit.traffic.exchange import to_bytes
from replaykit.workload.filters import FILTERS

_SECOND, _DAY = 1_000_000, 86_400_000_000
_READ_FROM_CLOCK = 5 * _SECOND  # A time this close to its request's own is the client's "now".
_RECENT = 400 * _DAY  # A date further from the capture than this is data, and is not moved.
# Of MD5, SHA-1 and SHA-256, in hex and in base64 with or without padding.
_DIGEST_LENGTHS = frozenset({22, 24, 27, 28, 32, 40, 43, 44, 64})


def clock_for(
    node: Node, kind: Kind, role: Role, sent_us: int | None, origin_us: int, now_us: int
) -> ClockRef | None:
    """Replace a recent time with one that keeps its distance from the clock.

    `origin_us` is when the capture began, and `now_us` when the request did. `sent_us` is the same,
    or None for a logged request. A bare number counts as a time only within a day of `now_us`.
    """
    if role in (Role.PERSONAL, Role.SENSITIVE) or not (moment := parse_time(node.text)):
        return None
    says_time = kind is Kind.DATE or role is Role.TIME
    if abs(moment.epoch_us - now_us) > (_RECENT if says_time else _DAY):
        return None
    name = slug(node.name if is_identifier(node.name) else "time").removeprefix("x_")
    has_hours = moment.format.startswith("epoch") or "%M" in moment.format
    shown_us = moment.epoch_us + moment.offset_us
    if has_hours and sent_us and abs(moment.epoch_us - sent_us) <= _READ_FROM_CLOCK:
        ordinal = (moment.epoch_us - origin_us + _READ_FROM_CLOCK) // 1000
        return ClockRef(name, moment.format, moment.offset_us // 1000, "use", ordinal)
    base_us = origin_us - origin_us % (_SECOND if has_hours else _DAY)
    return ClockRef(name, moment.format, (shown_us - base_us) // 1000, "pass", 0)


@lru_cache(maxsize=512)
def _digests(original: str) -> dict[object, tuple[str, ...]]:
    """Every digest of a text in every spelling, each with the filters that make it."""
    found: dict[object, tuple[str, ...]] = {}
    for algorithm in ("sha256", "sha1", "md5"):
        raw = hashlib.new(algorithm, to_bytes(original), usedforsecurity=False).digest()
        text = raw.decode("utf-8", "surrogateescape")
        found[raw.hex().upper()] = algorithm, "hex", "upper"
        found.update({FILTERS[name](text): (algorithm, name) for name in _ENCODINGS})
    return found


_ENCODINGS = ("hex", "base64", "base64url")


def _filters(text: str, original: str) -> tuple[str, ...]:
    """The filters that make `text` of `original`, if any do."""
    if len(original) < 4 or original == text:
        return ()
    if len(original) == len(text):
        for case in ("lower", "upper"):
            if getattr(original, case)() == text:
                return (case,)
    if len(text) == 2 * len(original) and to_bytes(original).hex() == text:
        return ("hex",)
    may_be_digest = len(text) in _DIGEST_LENGTHS and " " not in text
    return _digests(original).get(text, ()) if may_be_digest else ()


def derived_value(
    text: str, memory: Memory, upcoming: Callable[[str], Value | None]
) -> Placeholder | None:
    """The placeholder for a text that was computed from a known value, with its filters.

    `upcoming` gives the placeholder for a generated value that the session has yet to send.
    """
    links = ((original, (Placeholder(link),)) for original, link in memory.recent_links())
    for original, value in (*memory.recent(), *memory.passwords.items(), *links):
        if (filters := _filters(text, original)) and (placeholder := _only_placeholder(value)):
            return Placeholder(placeholder.source, filters)
    # A PKCE challenge is the hash of a verifier that only a later request shows.
    for original in memory.upcoming if len(text) in _DIGEST_LENGTHS else ():
        if len(filters := _filters(text, original)) > 1 and (
            placeholder := _only_placeholder(upcoming(original))
        ):
            return Placeholder(placeholder.source, filters)
    return None


def _only_placeholder(value: Value | None) -> Placeholder | None:
    return value[0] if value and len(value) == 1 and isinstance(value[0], Placeholder) else None
