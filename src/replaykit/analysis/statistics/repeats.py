"""Whether one arm of an experiment is slower than another, beyond the spread between repeats.

With three repeats, one disturbed trial would wreck an interval built on a variance, so the rule
uses only the order of the trials.
"""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median
from typing import Final, TypeAlias

# An arm's latency in each round, in milliseconds; None where no request succeeded.
Rounds: TypeAlias = Sequence[float | None]

# Even a healthy server takes requests off its sockets one at a time.
QUEUEING_MS: Final = 0.75
_TIMER_MS: Final = 1.0
_MATERIAL_SHARE: Final = 0.2
_MANY_REPEATS: Final = 5


def material_ms(base_ms: float, ahead: float) -> float:
    """The least slowdown that counts, for a request with `ahead` more requests before it."""
    return max(_MATERIAL_SHARE * base_ms, _TIMER_MS + QUEUEING_MS * ahead)


def ahead_of(overlap: int) -> float:
    """How many of the requests released with it come before the average request."""
    return (overlap - 1) / 2


def usual_range(ascending: Sequence[float]) -> tuple[float, float]:
    """The lowest and highest repeat. From four repeats on, outliers at each end are left out."""
    outliers = (len(ascending) - 1) // 3
    return ascending[outliers], ascending[-1 - outliers]


def is_slower(control: Rounds, suspect: Rounds, by_ms: float) -> bool:
    """The suspect must be slower in four ways, so that no single trial can decide."""
    low, high = _ascending(control), _ascending(suspect)
    if min(len(low), len(high)) < 2:
        return False
    rounds = zip(control, suspect, strict=False)
    changes = sorted((after or 0) - (before or 0) for before, after in rounds)
    in_the_median = median(high) - median(low) > by_ms
    beyond_the_spread = usual_range(high)[0] - usual_range(low)[1] > 0.75 * by_ms
    at_its_fastest = high[0] - low[0] > 0.5 * by_ms
    in_nearly_every_round = changes[len(changes) // _MANY_REPEATS] > 0.5 * by_ms
    return in_the_median and beyond_the_spread and at_its_fastest and in_nearly_every_round


def is_ruled_out(control: Rounds, suspect: Rounds, by_ms: float) -> bool:
    """Whether the repeats show that the suspect is not slower by that much."""
    low, high = _ascending(control), _ascending(suspect)
    repeats = min(len(low), len(high))
    if repeats < 2:
        return False
    # Contention is in every trial and noise in some, so of many repeats two fast ones are enough.
    has_fast_repeats = repeats >= _MANY_REPEATS and high[1] - low[0] <= by_ms
    return has_fast_repeats or usual_range(high)[1] - usual_range(low)[0] <= by_ms


def _ascending(rounds: Rounds) -> list[float]:
    return sorted(latency for latency in rounds if latency is not None)
