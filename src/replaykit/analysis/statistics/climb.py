"""Whether latency rises or falls all through one run, and not in one step or by chance."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from statistics import median


class Climb:
    """The median latency in each of a few consecutive parts of a run. No part may be empty."""

    def __init__(self, parts: Sequence[Sequence[float]]) -> None:
        self._parts = parts
        self.levels = [median(part) for part in parts]
        self.change = self.levels[-1] - self.levels[0]  # Negative if latency falls.

    def is_steady(self, least_share: float, most_share: float = 1.0) -> bool:
        """Whether each step from one part to the next makes up such a share of the change."""
        steps = (after - before for before, after in pairwise(self.levels))
        return bool(self.change) and all(
            least_share <= step / self.change <= most_share for step in steps
        )

    @property
    def scatter(self) -> float:
        """How far a typical value lies from the median of its own part."""
        pairs = zip(self._parts, self.levels, strict=True)
        return median(abs(value - level) for part, level in pairs for value in part)
