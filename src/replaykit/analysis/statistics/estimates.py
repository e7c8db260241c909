"""Estimates of a change between two builds, and the rule that turns one into a finding.

The unit of evidence is a trial, never a request: requests within a trial share its luck.
Values are on a scale where larger is worse, such as the logarithm of a latency.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev, variance
from typing import Literal

from replaykit.analysis.statistics.student import critical_t

FALSE_ALARM = 0.01  # of a whole comparison, however many metrics it judges
MISS = 0.05  # of passing a change that is over the tolerance
MOST_TRIALS = 1000
# By the number of pairs: a ratio between the two sides that chance hardly ever gives.
_PLAIN_GAPS = {2: 4.0, 3: 1.5, 4: 1.25}

Finding = Literal["passed", "failed", "inconclusive"]


@dataclass(frozen=True)
class Estimate:
    change: float
    error: float  # the standard error; infinite when the noise is unknown
    freedom: float
    trials: int  # on the side that has fewer

    def margin(self, tail: float) -> float:
        """How far the truth may lie to one side, but for a chance of `tail`."""
        if math.isinf(self.error):
            return math.inf
        return critical_t(tail, self.freedom) * self.error

    def corrected_margin(self, comparisons: int) -> float:
        return self.margin(FALSE_ALARM / max(comparisons, 1))


def paired(baseline: Sequence[float], candidate: Sequence[float], floor: float = 0) -> Estimate:
    """The paired t estimate. `floor` is the least spread that the instrument can claim."""
    changes = [after - before for before, after in zip(baseline, candidate, strict=True)]
    count = len(changes)
    if count < 2:
        return Estimate(fmean(changes), math.inf, 0, count)
    spread = max(stdev(changes), floor)
    return Estimate(fmean(changes), spread / math.sqrt(count), count - 1, count)


def unpaired(
    baseline: Sequence[float],
    candidate: Sequence[float],
    floor: float = 0,
    known_spread: float | None = None,
) -> Estimate:
    """Welch's estimate. A side with one run is taken to be as noisy as the other.

    `known_spread` stands in for the measured one when the runs are too few to give it.
    """
    change = fmean(candidate) - fmean(baseline)
    few, many = sorted((baseline, candidate), key=len)
    scale = math.sqrt(1 / len(few) + 1 / len(many))
    if known_spread is not None and len(many) < 5:
        measured = stdev(many) if len(many) > 1 else 0
        return Estimate(change, max(known_spread, measured) * scale, math.inf, len(few))
    if len(many) < 2:
        return Estimate(change, math.inf, 0, 1)
    if len(few) < 2:
        return Estimate(change, max(stdev(many), floor) * scale, len(many) - 1, 1)
    parts = [(max(variance(side), floor**2) / len(side), len(side) - 1) for side in (few, many)]
    total = sum(part for part, _ in parts)
    weight = sum(part**2 / freedom for part, freedom in parts)
    return Estimate(change, math.sqrt(total), total**2 / weight if weight else math.inf, len(few))


def judge(estimate: Estimate, tolerance: float, comparisons: int) -> Finding:
    """Fail a change that is clear of noise and over the tolerance; pass one that is ruled out.

    Any one metric can fail a gate, so the test against noise is corrected for their number.
    A pass needs every metric to pass, which makes a correction there needless.
    """
    margin = estimate.margin(MISS)
    if estimate.change + margin <= tolerance:
        return "passed"
    clear = estimate.change > estimate.corrected_margin(comparisons)
    return "failed" if clear and estimate.change - margin > tolerance else "inconclusive"


def stand_apart(baseline: Sequence[float], candidate: Sequence[float], least: float) -> bool:
    """Whether the best candidate is worse than the worst baseline by a gap, and by `least`.

    Two or three pairs say so little about noise that no t interval is clear of it, even for a
    tenfold change. Values are logarithms.
    """
    gap = _PLAIN_GAPS.get(min(len(candidate), max(_PLAIN_GAPS)), math.inf)
    return min(candidate) - max(baseline) > max(math.log(gap), least)


def trials_needed(estimate: Estimate, tolerance: float, comparisons: int) -> int | None:
    """The trials a side at which this change and noise would be decided; None past MOST_TRIALS."""
    if math.isinf(estimate.error):
        return 5
    is_noise = estimate.change <= estimate.corrected_margin(comparisons)
    if is_noise and abs(estimate.change - tolerance) < tolerance / 2:
        # It is probably near the tolerance by chance, and would move away with more trials.
        estimate = replace(estimate, change=tolerance / 2)
    trials = estimate.trials
    while trials < MOST_TRIALS:
        trials += max(1, trials // 10)
        projected = replace(
            estimate,
            error=estimate.error * math.sqrt(estimate.trials / trials),
            freedom=estimate.freedom + trials - estimate.trials,
        )
        if judge(projected, tolerance, comparisons) != "inconclusive":
            return trials
    return None
