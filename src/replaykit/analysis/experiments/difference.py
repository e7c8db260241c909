"""Whether one arm is materially slower than another, beyond the spread between repeats.

With three repeats, one disturbed trial would wreck an interval built on a variance, so the rule
uses only the order of the trials.
"""

from __future__ import annotations

from replaykit.analysis.experiments.model import Arm, Finding

# Even a healthy server takes requests off its sockets one at a time.
QUEUEING_MS = 0.75
_TIMER_MS = 1.0
_SHARE = 0.2


def material_ms(base_ms: float, ahead: float) -> float:
    """The least slowdown that counts, for a request with `ahead` more requests before it."""
    return max(_SHARE * base_ms, _TIMER_MS + QUEUEING_MS * ahead)


def ahead_of(overlap: int) -> float:
    """How many of the requests released with it come before the average request."""
    return (overlap - 1) / 2


def judge(less: Arm, more: Arm, material: float) -> Finding:
    if min(len(less.latencies), len(more.latencies)) < 2:
        return Finding.INCONCLUSIVE
    (less_low, less_high), (more_low, more_high) = less.spread_ms, more.spread_ms
    if more.latency_ms - less.latency_ms > material and more_low - less_high > material * 0.75:
        return Finding.CONTENTION
    return Finding.NONE if more_high - less_low <= material else Finding.INCONCLUSIVE
