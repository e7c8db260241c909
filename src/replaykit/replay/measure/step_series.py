"""Each step's latency over time, in a bounded number of slices that widen as the run goes on."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final

from replaykit.replay.measure.tally import Floats, Ints, Tally, buckets_of
from replaykit.results.histogram import BUCKETS, Histogram, middle_of
from replaykit.results.model import TICK_S, Point, StepSeries

MAX_SLICES: Final = 64


@dataclass
class _Slice:
    latencies: Tally = field(default_factory=Tally)  # By step and bucket.
    failed: Counter[int] = field(default_factory=Counter)

    def absorb(self, other: _Slice) -> None:
        self.latencies.absorb(other.latencies)
        self.failed += other.failed

    def histograms(self) -> dict[int, Histogram]:
        return {
            step: Histogram(
                buckets,
                sum(middle_of(bucket) * count for bucket, count in buckets.items()),
                middle_of(min(buckets)),
                middle_of(max(buckets)),
            )
            for step, buckets in self.latencies.grouped(BUCKETS)
        }


class StepSlices:
    def __init__(self) -> None:
        self._ticks = 1  # In one slice.
        self._slices: defaultdict[int, _Slice] = defaultdict(_Slice)
        self._current = 0

    def advance(self, tick: int) -> None:
        """From now on, requests end in this tick of the run."""
        while tick >= self._ticks * MAX_SLICES:
            self._widen()
        if (index := tick // self._ticks) != self._current:
            self._slices[self._current].latencies.compact()
            self._current = index

    def add(self, steps: Ints, latency_ms: Floats) -> None:
        self._slices[self._current].latencies.add(steps * BUCKETS + buckets_of(latency_ms))

    def add_failure(self, step: int) -> None:
        self._slices[self._current].failed[step] += 1

    def absorb(self, other: StepSlices) -> None:
        while self._ticks < other._ticks:
            self._widen()
        for index, part in other._slices.items():
            self._slices[index * other._ticks // self._ticks].absorb(part)

    def series(self, names: Sequence[str]) -> StepSeries:
        series = StepSeries(round(self._ticks * TICK_S, 1))
        for index, part in sorted(self._slices.items()):
            for step, latency in part.histograms().items():
                figures = latency_figures(latency)
                at_s = round(index * series.interval_s, 1)
                point = Point(at_s, latency.count, part.failed[step], *figures)
                series.steps.setdefault(names[step], []).append(point)
        return series

    def _widen(self) -> None:
        narrow, self._slices = self._slices, defaultdict(_Slice)
        for index, part in narrow.items():
            self._slices[index // 2].absorb(part)
        self._ticks *= 2
        self._current //= 2


def latency_figures(latency: Histogram) -> tuple[float, float, float, float, float]:
    """Mean, p50, p95, p99 and maximum, as a `Point` holds them."""
    p50, p95, p99 = (round(ms, 3) for ms in latency.percentiles(50, 95, 99))
    return round(latency.mean, 3), p50, p95, p99, round(latency.max, 3)
