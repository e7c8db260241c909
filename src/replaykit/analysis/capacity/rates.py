"""Which rate to try next: double, bisect, and repeat both ends of the bracket. No I/O."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from enum import StrEnum
from typing import Final

PRECISION: Final = 0.05
_AGREEING: Final = 2  # Trials that confirm an outcome.
_MOST_INVALID: Final = 3


class RateOutcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    INVALID = "invalid"
    NO_DATA = "no_data"  # Nothing broke, but a rule had too few requests to be judged.


@dataclass(frozen=True)
class Rates:
    """The rates that may be tried: a range, or the workload's list of choices."""

    least: float
    most: float = math.inf
    choices: tuple[float, ...] = ()

    def near(self, wanted: float, above: float = 0.0, below: float = math.inf) -> float | None:
        """The allowed rate nearest to `wanted`, strictly between `above` and `below`."""
        rounded = min(max(float(f"{wanted:.3g}"), self.least), self.most)
        allowed = (
            rate
            for rate in self.choices or (rounded,)
            if above < rate < below and self.least <= rate <= self.most
        )
        return min(allowed, key=lambda rate: abs(math.log(rate / wanted)), default=None)


class Bracket:
    """The highest rate that held and the lowest that did not, by the votes of their trials.

    Invalid trials can stop the search from going higher, but they are never a vote.
    """

    def __init__(self, rates: Rates, start: float, goal: float = 0.0) -> None:
        """`goal` is the required rate, which is tried itself if it falls inside the bracket."""
        self._rates, self._start, self._goal = rates, start, goal
        self.seen: defaultdict[float, Counter[RateOutcome]] = defaultdict(Counter)

    def add(self, rate: float, outcome: RateOutcome) -> None:
        self.seen[rate][outcome] += 1

    def standing(self, rate: float) -> RateOutcome | None:
        """What most trials at a rate say. None while they are tied, or after one invalid trial."""
        seen = self.seen[rate]
        if lead := seen[RateOutcome.PASSED] - seen[RateOutcome.FAILED]:
            return RateOutcome.PASSED if lead > 0 else RateOutcome.FAILED
        if seen[RateOutcome.PASSED]:
            return RateOutcome.INVALID if self._is_given_up(rate) else None
        if seen[RateOutcome.INVALID] >= _AGREEING:
            return RateOutcome.INVALID
        return RateOutcome.NO_DATA if seen[RateOutcome.NO_DATA] else None

    def lowest(self, *outcomes: RateOutcome) -> float:
        return min((r for r in self.seen if self.standing(r) in outcomes), default=math.inf)

    def highest(self, *outcomes: RateOutcome) -> float:
        """The highest such rate under the lowest that failed; 0 if there is none."""
        failed = self.lowest(RateOutcome.FAILED)
        return max((r for r in self.seen if r < failed and self.standing(r) in outcomes), default=0)

    def ends(self) -> tuple[float, float]:
        """The low and high end. Invalid trials under a rate that passed are ignored as bad luck."""
        low = self.highest(RateOutcome.PASSED, RateOutcome.NO_DATA)
        stops = (RateOutcome.FAILED, RateOutcome.INVALID)
        above = (r for r in self.seen if r > low and self.standing(r) in stops)
        return low, min(above, default=math.inf)

    def is_confirmed(self, rate: float) -> bool:
        standing = self.standing(rate)
        needed = _MOST_INVALID if standing is RateOutcome.INVALID else _AGREEING
        return standing is not None and self.seen[rate][standing] >= needed

    def next_rate(self) -> float | None:
        """None when the search is over."""
        if not self.seen:
            return self._rates.near(self._start)
        if unsettled := [rate for rate in self.seen if self.standing(rate) is None]:
            return unsettled[0]
        low, high = self.ends()
        if further := self._inside(low, high):
            return further
        ends = (rate for rate in (high, low) if rate in self.seen and not self._is_given_up(rate))
        return next((rate for rate in ends if not self.is_confirmed(rate)), None)

    def _inside(self, low: float, high: float) -> float | None:
        if high == math.inf:
            return self._rates.near(low * 2, above=low)
        if not low:
            return self._rates.near(high / 2, below=high)
        if low < self._goal < high and not self._rates.choices:
            return self._goal
        # Where the generator gave out, a finer answer would be about the generator.
        precision = PRECISION * (4 if self.standing(high) is RateOutcome.INVALID else 1)
        if high <= low * (1 + precision):
            return None
        return self._rates.near(math.sqrt(low * high), low, high)

    def _is_given_up(self, rate: float) -> bool:
        seen = self.seen[rate]
        return seen[RateOutcome.INVALID] >= _MOST_INVALID or seen[RateOutcome.NO_DATA] >= _AGREEING
