"""The charts of a run's report: over time, the distribution, and telemetry."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Final

from markupsafe import Markup

from replaykit.analysis.figures import milliseconds, number, percent
from replaykit.analysis.gates.decision import Check, Comparison
from replaykit.reports.plots import COLOURS, Axis, Series, chart, round_step
from replaykit.results.histogram import Histogram
from replaykit.results.model import TICK_S, Metric, Result, Tick

_MOST_POINTS: Final = 150  # In one series.
_MOST_METRICS: Final = 6
_SMALL: Final = (520, 130)
_SECONDS: Final = Axis(lambda at: f"{number(at)} s")
_MILLISECONDS: Final = Axis(milliseconds)
_PER_SECOND: Final = Axis(lambda rate: f"{number(rate)}/s")

Points = list[tuple[float, float | None]]


class TimeSlices:
    """A run's ticks, in slices wide enough to draw."""

    def __init__(self, result: Result, mark_warmup: bool) -> None:
        ticks = list(result.series)
        self.result = result
        self.warmup = result.warmup.duration_s if mark_warmup else 0
        # A slice should hold about ten requests, or the chart shows single arrivals and not the
        # rate.
        for_requests = len(ticks) * 10 / max(sum(tick.requests for tick in ticks), 1)
        width = round(
            round_step(max(1, len(ticks) / _MOST_POINTS, min(for_requests, len(ticks) / 20)))
        )
        self._slices = [ticks[start : start + width] for start in range(0, len(ticks), width)]

    def over_time(self, checks: Sequence[Check]) -> Iterator[Markup]:
        if not self._slices:
            return
        latency = [
            Series("mean", self._points(_mean_ms), "blue", "area"),
            Series("slowest", self._points(_slowest_ms), "grey"),
        ]
        yield self._chart("Latency", latency, _MILLISECONDS)
        yield self._by_step(checks)
        rate = Series("", self._per_second(lambda tick: tick.requests), "teal", "area")
        yield self._chart("Requests completed", [rate], _PER_SECOND, _SMALL)
        errors = Series("", self._per_second(lambda tick: tick.failed), "red", "area")
        any_failed = any(value for _, value in errors.points)
        axis = _PER_SECOND if any_failed else Axis(_PER_SECOND.label, ticks=(0, 1))
        yield self._chart("Errors" if any_failed else "Errors: none", [errors], axis, _SMALL)

    def generator(self) -> Iterator[Markup]:
        samples = self.result.generator.samples
        if not samples:
            return
        cpu = Series("", _thinned([(s.at_s, s.cpu) for s in samples]), "purple", "area")
        yield self._chart(
            "CPU of the busiest worker", [cpu], Axis(percent, ticks=(0, 0.5, 1)), _SMALL
        )
        lag = self._points(lambda ticks: max(tick.lag_max_ms for tick in ticks))
        yield self._chart("Worst schedule lag", [Series("", lag, "purple")], _MILLISECONDS, _SMALL)
        memory = Series("", _thinned([(s.at_s, s.memory_mb) for s in samples]), "purple")
        yield self._chart("Memory, MB", [memory], Axis(), _SMALL)
        network = [
            Series(
                "received", _thinned([(s.at_s, s.received_bytes_per_s) for s in samples]), "purple"
            ),
            Series("sent", _thinned([(s.at_s, s.sent_bytes_per_s) for s in samples]), "grey"),
        ]
        yield self._chart("Network, bytes a second", network, Axis(_compact), _SMALL)

    def target(self) -> Iterator[Markup]:
        """The target's series that moved the most."""
        drawn = [(metric, _levels(metric)) for metric in self.result.target_metrics]
        drawn.sort(key=lambda pair: -_movement([value for _, value in pair[1]]))
        for metric, points in [pair for pair in drawn if pair[1]][:_MOST_METRICS]:
            title = metric.name + (", a second" if metric.kind == "counter" else "")
            yield self._chart(
                title, [Series("", _thinned(points), "orange")], Axis(_compact), _SMALL
            )

    def _by_step(self, checks: Sequence[Check]) -> Markup:
        steps, slices = self.result.measured.steps, self.result.step_series.steps
        if not slices:
            in_flight = self._points(lambda ticks: max(tick.in_flight for tick in ticks))
            return self._chart("Requests in flight", [Series("", in_flight, "purple")], Axis())
        p95 = {name: steps[name].latency.percentile(95) for name in slices if name in steps}
        failed = " ".join(f"{check.rule}." for check in checks if check.outcome == "failed")
        slowest = sorted(p95, key=lambda name: (f".{name}." not in failed, -p95[name]))[:3]
        one_chain = len({name.partition(".")[0] for name in slices}) == 1
        series = [
            Series(
                name.partition(".")[2] if one_chain else name,
                [(point.at_s, point.p95_ms) for point in slices[name]],
                colour,
            )
            for name, colour in zip(slowest, COLOURS[1:], strict=False)
        ]
        rules = {f"latency.{name}.p95": f"limit for {name}" for name in slowest}
        limits = [
            (rules[c.rule], c.limit) for c in checks if c.rule in rules and c.observed > c.limit / 3
        ]
        title = "p95 of the worst steps" if len(slices) > 1 else "p95"
        return chart(title, series, _SECONDS, _MILLISECONDS, warmup=self.warmup, limits=limits[:1])

    def _chart(
        self, title: str, series: list[Series], y: Axis, size: tuple[int, int] = (520, 190)
    ) -> Markup:
        # The empty series gives every chart the same span of time.
        span = Series("", [(0, None), (self._slices[-1][0].at_s if self._slices else 0, None)])
        return chart(title, [*series, span], _SECONDS, y, warmup=self.warmup, size=size)

    def _points(self, value: Callable[[list[Tick]], float | None]) -> Points:
        points = [(ticks[0].at_s, value(ticks)) for ticks in self._slices]
        return [point for point in points if point[1] is not None]

    def _per_second(self, count: Callable[[Tick], int]) -> Points:
        return self._points(lambda ticks: sum(map(count, ticks)) / (len(ticks) * TICK_S))


def distribution(latency: Histogram, baseline: Histogram) -> Iterator[Markup]:
    if not latency.buckets:
        return
    sides = [("", "blue", latency)]
    if baseline.buckets:
        sides = [("baseline", "grey", baseline), ("candidate", "blue", latency)]
    low = max(min(side.min for *_, side in sides), 1e-3)
    # A whole number of the histogram's 1% buckets in each bin, so that no bin is favoured.
    span = math.log(max(low, *(side.max for *_, side in sides)) / low, 1.01)
    growth = 1.01 ** max(math.ceil(span / 50), 1)
    shares = [
        Series(name, _bins(side, low, growth), colour, "area") for name, colour, side in sides
    ]
    yield chart("Share of requests by latency", shares, Axis(milliseconds, log=True), Axis(percent))
    tails = [Series(name, _tail(side), colour) for name, colour, side in sides]
    deepest = max(at for tail in tails for at, _ in tail.points)
    ticks = [at for at in (2, 10, 100, 1000, 10_000) if at <= deepest]
    ranks = Axis(lambda at: f"p{100 - 100 / at:g}", log=True, ticks=ticks)
    yield chart("Latency by percentile", tails, ranks, _MILLISECONDS)


def trials(comparison: Comparison) -> Iterator[Markup]:
    """Each trial's figures: the spread that the intervals come from."""
    count = max((trial.number for trial in comparison.trials), default=0)
    numbers = Axis(ticks=range(1, count + 1, math.ceil(count / 12) or 1))
    for metric in ("p50", "p95") if count > 1 else ():
        series = [
            Series(
                side,
                [
                    (trial.number, None if trial.left_out else getattr(trial, f"{metric}_ms"))
                    for trial in comparison.trials
                    if trial.side == side
                ],
                colour,
                "dots",
            )
            for side, colour in (("baseline", "grey"), ("candidate", "blue"))
        ]
        title = f"Overall {metric} in each {'pair' if comparison.paired else 'run'}"
        yield chart(title, series, numbers, _MILLISECONDS, size=(520, 150))


def _mean_ms(ticks: list[Tick]) -> float | None:
    requests = sum(tick.requests for tick in ticks)
    return sum(tick.mean_ms * tick.requests for tick in ticks) / requests if requests else None


def _slowest_ms(ticks: list[Tick]) -> float | None:
    return max((tick.max_ms for tick in ticks if tick.requests), default=None)


def _thinned(points: Sequence[tuple[float, float]]) -> Points:
    """At most _MOST_POINTS, keeping the peaks."""
    width = math.ceil(len(points) / _MOST_POINTS) or 1
    groups = (points[start : start + width] for start in range(0, len(points), width))
    return [max(group, key=lambda point: point[1]) for group in groups]


def _levels(metric: Metric) -> list[tuple[float, float]]:
    """A gauge's values, or a counter's rate."""
    if metric.kind != "counter":
        return metric.points
    return [
        (at, max(value - earlier, 0) / (at - before))
        for (before, earlier), (at, value) in itertools.pairwise(metric.points)
        if at > before
    ]


def _movement(values: Sequence[float]) -> float:
    """How much a series varies, as a share of its largest value."""
    return (max(values) - min(values)) / max(map(abs, values)) if any(values) else -1


def _compact(value: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return number(value / size) + suffix
    return number(value)


def _bins(latency: Histogram, low: float, growth: float) -> Points:
    counts: Counter[int] = Counter()
    for value, count in latency.points():
        counts[int(math.log(max(value, low) / low, growth))] += count
    total = latency.count or 1
    span = range(min(counts) - 1, max(counts) + 2)
    return [(low * growth ** (n + 0.5), counts[n] / total) for n in span]


def _tail(latency: Histogram) -> Points:
    """Points (N, latency) such that one request in N is slower, as far as the samples go."""
    depth = min(max(latency.count, 2), 10_000)
    rarities = [depth ** (n / 80) for n in range(81)]
    values = latency.percentiles(*(100 - 100 / rarity for rarity in rarities))
    return list(zip(rarities, values, strict=True))
