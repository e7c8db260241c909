"""Plots the height of a table row: a change's intervals, a step's spread and its trend."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Final

from markupsafe import Markup

from replaykit.analysis.figures import milliseconds, signed
from replaykit.analysis.gates.decision import Change
from replaykit.reports.plots import Axis, Scale, svg, tag
from replaykit.results.histogram import Histogram
from replaykit.results.model import Point

_HEIGHT: Final = 24
_MIDDLE: Final = 12
_WIDTH: Final = 220


def interval_strips(changes: Sequence[Change]) -> list[Markup]:
    """Worse is always to the right, and one tolerance is the same length in each row."""
    reach = [_worsening(c, end) for c in changes if c.interval for end in (c.change, *c.likely)]
    ends = [max(min([-1.5, *reach]) * 1.2, -8), min(max([2, *reach]) * 1.2, 32)]
    across = Scale(Axis(), ends, (4, _WIDTH - 4), snug=True)
    return [_interval(change, across) if change.interval else Markup() for change in changes]


def spread_strips(latencies: Sequence[Histogram]) -> list[Markup]:
    """From p50 (the dot) through p95 (the bar) to p99, on one linear scale."""
    marks = [latency.percentiles(50, 95, 99) for latency in latencies]
    across = Scale(Axis(), [0, *(p99 for *_, p99 in marks)], (4, _WIDTH - 4), snug=True)
    strips = []
    for latency, (p50, p95, p99) in zip(latencies, marks, strict=True):
        parts = [_upright(across(0), "zero"), *_span(across, p50, (p50, p95), (p50, p99))]
        description = f"from {milliseconds(p50)} to {milliseconds(p99)}"
        strips.append(svg(description, (_WIDTH, _HEIGHT), parts if latency.buckets else [], "blue"))
    return strips


def trend_strip(points: Sequence[Point]) -> Markup:
    if len(points) < 2:
        return Markup()
    across = Scale(Axis(), [point.at_s for point in points], (0, 110), snug=True)
    up = Scale(Axis(), [0, *(point.p95_ms for point in points)], (_HEIGHT - 3, 3), snug=True)
    line = "M" + "L".join(f"{across(point.at_s)} {up(point.p95_ms)}" for point in points)
    return svg("p95 over time", (110, _HEIGHT), [tag("path", "line", d=line)], "grey")


def _interval(change: Change, across: Scale) -> Markup:
    likely, interval = (
        [_worsening(change, end) for end in e] for e in (change.likely, change.interval)
    )
    parts = [
        _upright(across(0), "zero"),
        _upright(across(_worsening(change, change.tolerance)), "limit"),
        *_span(across, _worsening(change, change.change), likely, interval),
    ]
    description = " to ".join(signed(end, change.metric) for end in change.interval)
    return svg(
        description,
        (_WIDTH, _HEIGHT),
        parts,
        f"interval {change.outcome if change.decides else ''}",
    )


def _worsening(change: Change, amount: float) -> float:
    """How much worse an amount is, in multiples of the tolerance. Ratios are on a log scale."""
    if change.metric == "errors":
        return amount / max(change.tolerance, 1e-4)
    logarithm, allowed = (math.log1p(max(value, -0.999)) for value in (amount, change.tolerance))
    return (-logarithm if change.metric == "throughput" else logarithm) / max(abs(allowed), 0.01)


def _upright(x: float, classes: str) -> Markup:
    return tag("path", classes, d=f"M{x} 0V{_HEIGHT}")


def _span(
    across: Scale, centre: float, bar: Sequence[float], line: Sequence[float]
) -> list[Markup]:
    return [
        tag("path", "line", d=f"M{across(line[0])} {_MIDDLE}H{across(line[-1])}"),
        tag("path", "bar", d=f"M{across(bar[0])} {_MIDDLE}H{across(bar[-1])}"),
        tag("circle", "dot", cx=across(centre), cy=_MIDDLE, r=3.5),
    ]
