"""Whether runs fall into a fast and a slow group, when nothing says which run is in which."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import Final, NamedTuple

_LEAST_MS: Final = 0.01  # Added to each latency, so that a zero has a ratio too.


class _Material(NamedTuple):
    """The least difference between two groups that is worth explaining."""

    ratio: float
    ms: float


# By percentile. The further into the tail, the more two runs differ by chance.
_MATERIAL: Final = {50: _Material(1.2, 2.0), 95: _Material(1.4, 8.0), 99: _Material(2.0, 30.0)}
PERCENTS: Final = tuple(_MATERIAL)


def count_fast(ascending_ms: Sequence[float], percent: int) -> int:
    """How many runs lie below the widest gap in that percentile; 0 if the gap is not material."""
    gaps = [(high + _LEAST_MS) / (low + _LEAST_MS) for low, high in pairwise(ascending_ms)]
    if not gaps:
        return 0
    count, least = gaps.index(max(gaps)) + 1, _MATERIAL[percent]
    fast, slow = median(ascending_ms[:count]), median(ascending_ms[count:])
    are_far_apart = slow >= max(least.ratio * fast, fast + least.ms)
    # Runs that are evenly spread over a wide range are one group.
    has_gap = max(gaps) >= math.sqrt(least.ratio)
    return count if are_far_apart and has_gap else 0
