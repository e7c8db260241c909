"""Moments in which the target stalled, and `periodic_pause` when they come at a fixed period."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median, median_low

from replaykit.analysis.diagnosis.model import Cause
from replaykit.analysis.diagnosis.run import DiagnosedRun
from replaykit.analysis.figures import milliseconds as ms
from replaykit.results.model import TICK_S, Tick

_LEAST_STALL_MS = 25.0
_SHORTEST_PERIOD_S = 0.4
_LEAST_PAUSES = 3


@dataclass(frozen=True)
class Stall:
    start_s: float
    end_s: float
    length_ms: float  # Beyond the usual worst latency of a tick.
    caught: float  # About how many requests it held up.
    cost_ms: float  # Summed over those requests.


def find_stalls(run: DiagnosedRun) -> list[Stall]:
    """Short moments with a latency far above the usual, for which the generator is not to blame."""
    return _stalls_in(run, [tick for tick in run.ticks if tick.requests])


def _stalls_under_slow_steps(run: DiagnosedRun) -> list[Stall]:
    """Where a slow step sets every tick's worst latency, a stall still lifts the median."""
    if len(run.result.measured.steps) < 2:
        return []
    busy = [replace(tick, max_ms=tick.p50_ms) for tick in run.ticks if tick.requests >= 4]
    # The median request that a stall catches has waited for about half of it.
    return [replace(stall, length_ms=2 * stall.length_ms) for stall in _stalls_in(run, busy)]


def _stalls_in(run: DiagnosedRun, busy: list[Tick]) -> list[Stall]:
    """Group the ticks whose worst latency stands out, unless the generator was late then."""
    if len(busy) < 10:
        return []
    usual = median(tick.max_ms for tick in busy)
    scatter = median(abs(tick.max_ms - usual) for tick in busy)
    threshold = usual + max(_LEAST_STALL_MS, 0.5 * usual, 5 * scatter)
    slow_steps = _slow_step_bands(run, threshold)
    groups: list[list[Tick]] = []
    for tick in busy:
        if tick.max_ms < threshold or any(low <= tick.max_ms <= high for low, high in slow_steps):
            continue
        if groups and tick.at_s - tick.max_ms / 1000 <= groups[-1][-1].at_s + TICK_S / 2:
            groups[-1].append(tick)
        else:
            groups.append([tick])
    usual_mean = median(tick.mean_ms for tick in busy)
    stalls = (_stall(group, usual, usual_mean) for group in groups)
    return [stall for stall in stalls if _worst_lag(run, stall) < 0.6 * stall.length_ms]


def _slow_step_bands(run: DiagnosedRun, threshold: float) -> list[tuple[float, float]]:
    """The usual latencies of steps that are always slow: at an even rate they look periodic."""
    quartiles = (s.latency.percentiles(25, 75) for s in run.result.measured.steps.values())
    return [(0.8 * low, 1.25 * high) for low, high in quartiles if 1.25 * high >= threshold]


def _stall(ticks: list[Tick], usual_max: float, usual_mean: float) -> Stall:
    worst = max(ticks, key=lambda tick: tick.max_ms)
    start_s = worst.at_s + TICK_S / 2 - worst.max_ms / 1000
    cost = sum(max(0.0, tick.mean_ms - usual_mean) * tick.requests for tick in ticks)
    length = worst.max_ms - usual_max
    return Stall(max(0.0, start_s), ticks[-1].at_s + TICK_S, length, cost / length, cost)


def _worst_lag(run: DiagnosedRun, stall: Stall) -> float:
    first, last = (
        bisect_left(run.ticks, moment, key=lambda tick: tick.at_s)
        for moment in (stall.start_s - TICK_S, stall.end_s + TICK_S / 2)
    )
    return max((tick.lag_max_ms for tick in run.ticks[first:last]), default=0.0)


def periodic_pause(run: DiagnosedRun) -> Cause | None:
    if run.result.context.load.get("burst"):
        return None
    return _periodic(run, find_stalls(run)) or _periodic(run, _stalls_under_slow_steps(run))


def _periodic(run: DiagnosedRun, stalls: list[Stall]) -> Cause | None:
    # Short stalls may be noise, and the longest may be a one-off. So several cut-offs are tried.
    lengths = sorted((stall.length_ms for stall in stalls), reverse=True)
    for rank in (2, len(lengths) // 4, len(lengths) // 2):
        if 2 <= rank < len(lengths):
            alike = [stall for stall in stalls if stall.length_ms >= lengths[rank] * 0.55]
            if found := _best_period(alike, run.result.measured.duration_s):
                return _pause_cause(run, *found)
    return None


def _best_period(stalls: list[Stall], duration_s: float) -> tuple[float, list[Stall]] | None:
    """The period that fits most stalls through most of the run, with the stalls that fit."""
    starts = [stall.start_s for stall in stalls]
    gaps = sorted(after - before for before, after in pairwise(starts))
    periods = [*gaps[:: max(1, len(gaps) // 12)], median(gaps)]
    candidates = [
        (period, _follow(starts, first, period))
        for period in periods
        if period >= _SHORTEST_PERIOD_S
        for first in range(min(3, len(starts)))
    ]
    for period, hits in sorted(candidates, key=lambda found: -len(found[1])):
        if len(hits) < max(_LEAST_PAUSES, 0.7 * len(stalls), 0.8 * (duration_s // period)):
            continue
        kept = [stalls[hit] for hit in hits]
        lengths = sorted(stall.length_ms for stall in kept)
        # Three stalls are evenly spaced by chance now and then, but seldom equally long as well.
        if len(kept) > _LEAST_PAUSES or lengths[0] >= max(50.0, 0.6 * lengths[-1]):
            period_count = sum(round((b.start_s - a.start_s) / period) for a, b in pairwise(kept))
            return (kept[-1].start_s - kept[0].start_s) / period_count, kept
    return None


def _follow(starts: Sequence[float], first: int, period: float) -> list[int]:
    """Walk from stall to stall a period at a time, allowing for one that was missed."""
    slack = max(1.2 * TICK_S, 0.07 * period)
    hits = [first]
    while True:
        for periods in (1, 2):
            expected = starts[hits[-1]] + periods * period
            index = bisect_left(starts, expected - slack)
            if index < len(starts) and starts[index] <= expected + slack:
                hits.append(index)
                break
        else:
            return hits


def _pause_cause(run: DiagnosedRun, period_s: float, stalls: list[Stall]) -> Cause:
    length = median_low(stall.length_ms for stall in stalls)
    moments = ", ".join(f"{stall.start_s:.1f}" for stall in stalls[:6])
    return Cause(
        "periodic_pause",
        f"The target pauses for about {ms(length)} every {period_s:.1f} s.",
        (
            f"{len(stalls)} pauses, at {moments}{' ...' if len(stalls) > 6 else ''} s",
            f"the generator was on time; p50 is {ms(run.percentile(50))} "
            f"and p99 {ms(run.percentile(99))}",
        ),
        f"Look for work that the target does every {period_s:.1f} s: garbage collection, a "
        "checkpoint, a cache refresh. --target-log FILE lines its warnings up with the pauses.",
        {
            "period_s": round(period_s, 2),
            "length_ms": round(length),
            "requests_per_pause": round(median(stall.caught for stall in stalls), 1),
        },
        weight=sum(stall.cost_ms for stall in stalls) / run.result.measured.total.sent,
    )
