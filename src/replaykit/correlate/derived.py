"""Values that follow from the clock or from other values."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from functools import lru_cache

from replaykit.correlate.entities import slug
from replaykit.correlate.sources import Clock
from replaykit.detect.names import Role
from replaykit.detect.times import parse_time
from replaykit.detect.values import Kind
from replaykit.fields.node import Node, is_identifier
from replaykit.traffic.exchange import to_bytes
from replaykit.workload.filters import FILTERS

_SECOND, _DAY = 1_000_000, 86_400_000_000
_READ_FROM_CLOCK = 5 * _SECOND  # This close to its request, a time is when it was sent.
_RECENT = 400 * _DAY
_DIGEST_LENGTHS = frozenset({22, 24, 27, 28, 32, 40, 43, 44, 64})


def clock_for(
    node: Node, kind: Kind, role: Role, sent_us: int | None, origin_us: int, now_us: int
) -> Clock | None:
    """A recent time keeps its distance from the clock. `origin_us` is when the capture began."""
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
        return Clock(name, moment.format, moment.offset_us // 1000, "use", ordinal)
    base_us = origin_us - origin_us % (_SECOND if has_hours else _DAY)
    return Clock(name, moment.format, (shown_us - base_us) // 1000, "pass", 0)


@lru_cache(maxsize=512)
def _digests(original: str) -> dict[object, tuple[str, ...]]:
    found: dict[object, tuple[str, ...]] = {}
    for algorithm in ("sha256", "sha1", "md5"):
        raw = hashlib.new(algorithm, to_bytes(original), usedforsecurity=False).digest()
        text = raw.decode("utf-8", "surrogateescape")
        found[raw.hex().upper()] = algorithm, "hex", "upper"
        found.update({FILTERS[name](text): (algorithm, name) for name in _ENCODINGS})
    return found


_ENCODINGS = ("hex", "base64", "base64url")


def derivation(text: str, originals: Iterable[str]) -> tuple[str, tuple[str, ...]] | None:
    """The original that `text` was computed from, and the filters that do it again."""
    may_be_digest = len(text) in _DIGEST_LENGTHS and " " not in text
    for original in originals:
        if len(original) < 4 or original == text:
            continue
        if len(original) == len(text):
            for case in ("lower", "upper"):
                if getattr(original, case)() == text:
                    return original, (case,)
        if len(text) == 2 * len(original) and to_bytes(original).hex() == text:
            return original, ("hex",)
        if may_be_digest and (filters := _digests(original).get(text)):
            return original, filters
    return None
