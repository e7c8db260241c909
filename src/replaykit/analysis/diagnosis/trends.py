"""Latency whose level changes during a run: `cold_start` and `drift`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import fmean, median

from replaykit.analysis.diagnosis.model import Cause, Span
from replaykit.analysis.diagnosis.run import DiagnosedRun
from replaykit.analysis.figures import milliseconds as ms
from replaykit.analysis.statistics.climb import Climb
from replaykit.analysis.statistics.noise import delay_from_worst_lag_ms
from replaykit.results.model import TICK_S, Point

_LEAST_POINTS = 5
_LONGEST_COLD_SHARE = 0.65  # Of the run. A longer slow start is not a cold start.
_PARTS = 5  # A drift must show from each fifth of the run to the next.


@dataclass(frozen=True)
class _Track:
    """The median latency over time of one step, or of the whole run."""

    name: str
    points: Sequence[Point]
    interval_s: float
    usual_ms: float = 0.0  # A level that the mix of steps alone can explain.


def _step_tracks(run: DiagnosedRun) -> Iterator[_Track]:
    series = run.result.step_series
    for name, points in series.steps.items():
        yield _Track(name, [point for point in points if point.requests], series.interval_s)


def _whole_track(run: DiagnosedRun) -> _Track:
    steps = run.result.measured.steps.values()
    slowest = max((step.latency.percentile(50) for step in steps), default=0.0)
    points = [tick for tick in run.result.series if tick.requests]
    return _Track("all steps", points, TICK_S, slowest if len(steps) > 1 else 0.0)


def _heaviest(causes: Iterator[Cause | None]) -> Cause | None:
    return max(filter(None, causes), key=lambda cause: cause.weight, default=None)


def _machine_noise(run: DiagnosedRun, span: Span) -> float:
    """The delay that a busy machine may explain, going by how late the generator was."""
    lags = [tick.lag_max_ms for tick in run.result.series if span[0] <= tick.at_s < span[1]]
    return delay_from_worst_lag_ms(fmean(lags or [0.0]))


def cold_start(run: DiagnosedRun) -> Cause | None:
    return _heaviest(_cold_start(run, track) for track in (_whole_track(run), *_step_tracks(run)))


def _cold_start(run: DiagnosedRun, track: _Track) -> Cause | None:
    if len(track.points) < _LEAST_POINTS:
        return None
    levels = [point.p50_ms for point in track.points]
    steady = median(levels[-max(3, len(levels) // 3) :])
    threshold = max(1.3 * steady, steady + 3, track.usual_ms)
    # The cold part is the prefix in which slow points most outnumber ordinary ones.
    balance = list(accumulate(1 if level > threshold else -1 for level in levels))
    count = balance.index(max(balance)) + 1
    if balance[count - 1] < 1 or count > _LONGEST_COLD_SHARE * len(levels):
        return None
    cold = track.points[:count]
    end_s, width = cold[-1].at_s + track.interval_s, max(1, count // 2)
    level, requests = median(levels[:width]), sum(point.requests for point in cold)
    later = (median(levels[at : at + width]) for at in range(count, len(levels), (width + 1) // 2))
    noise = _machine_noise(run, (0.0, cold[width - 1].at_s + track.interval_s))
    if (
        end_s <= run.warmup_s
        or level - noise < _least_cold(max(steady, track.usual_ms), end_s - cold[0].at_s, requests)
        or max(later) - steady > 0.6 * (level - steady)
    ):
        return None
    warmup_s = math.ceil(end_s * 1.25)
    extra = sum(point.requests * (point.p50_ms - steady) for point in cold)
    return Cause(
        "cold_start",
        f"The target is slow for the first {end_s:.1f} s, then settles.",
        (
            f"{track.name}: median {ms(level)} at the start, {ms(steady)} once settled",
            f"{requests:,} requests ended in that time; nothing later was as slow for as long",
        ),
        f"Replay with --warmup {warmup_s}s. If start-up time matters, gate it in a run of its own.",
        {"cold_s": round(end_s, 1), "warmup_s": warmup_s},
        weight=extra / run.result.measured.total.sent,
    )


def _least_cold(steady: float, length_s: float, requests: int) -> float:
    """The latency that a start must reach to count as cold. A briefer one must be slower."""
    if requests < 5:
        return 5 * steady + 150
    if length_s < 0.75:
        return 2.5 * steady + 25
    return 1.5 * steady + 5


def drift(run: DiagnosedRun) -> Cause | None:
    # Ticks are finer than a step's own series, but in a mix their median jumps between steps.
    tracks = _step_tracks(run) if len(run.result.measured.steps) > 1 else [_whole_track(run)]
    return _heaviest(_drift(run, track) for track in tracks)


def _parts(values: Sequence[float]) -> list[Sequence[float]]:
    edges = (len(values) * part // _PARTS for part in range(_PARTS + 1))
    return [values[start:end] for start, end in pairwise(edges)]


def _drift(run: DiagnosedRun, track: _Track) -> Cause | None:
    points = [point for point in track.points if run.warmup_s <= point.at_s < run.end_s]
    if len(points) < _LEAST_POINTS or points[-1].at_s - points[0].at_s < 1.5:
        return None
    climb = Climb(_parts([point.p50_ms for point in points]))
    levels, change = climb.levels, climb.change
    third = (run.end_s - run.warmup_s) / 3
    ends = [(run.warmup_s, run.warmup_s + third), (run.end_s - third, run.end_s)]
    early, late = (_machine_noise(run, span) for span in ends)
    noise = max(0.0, late - early if change > 0 else early - late)
    if abs(change) - noise < max(4.0, 0.3 * min(levels[0], levels[-1])):
        return None
    # One step up, or a stretch of noise, is no drift.
    if not climb.is_steady(least_share=0.02, most_share=0.7) or abs(change) < 5 * climb.scatter:
        return None
    if _follows_load(run, change):
        return None
    per_minute = change / ((points[-1].at_s - points[0].at_s) * (1 - 1 / _PARTS)) * 60
    next_step = (
        "Replay for longer, then at half the rate. If it still climbs, something grows with use "
        "(memory, a table, a list); if not, this rate builds a backlog."
        if change > 0
        else "The target is still warming up: replay with a --warmup at least as long as this run."
    )
    requests = sum(point.requests for point in points)
    return Cause(
        "drift",
        f"Latency {'climbs' if change > 0 else 'falls'} steadily through the run.",
        (
            f"{track.name}: median in each fifth of the run: {', '.join(map(ms, levels))}",
            f"that is {per_minute:+,.0f} ms a minute",
        ),
        next_step,
        {"ms_per_minute": round(per_minute, 1)},
        weight=abs(change) / 2 * requests / run.result.measured.total.sent,
    )


def _follows_load(run: DiagnosedRun, change: float) -> bool:
    """Whether the load itself was turned up, or down, with the latency."""
    if run.result.context.load.get("stages"):
        return True
    if len(run.ticks) < _PARTS:
        return False
    rates = [fmean(part) for part in _parts([tick.requests for tick in run.ticks])]
    calm, busy = (rates[1], rates[-2]) if change > 0 else (rates[-2], rates[1])
    return busy > 1.4 * calm
