"""Causes that show only when several runs are set side by side."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from operator import methodcaller
from statistics import median

from replaykit.analysis.compare.comparability import mismatches
from replaykit.analysis.diagnosis.model import Cause
from replaykit.analysis.diagnosis.pauses import find_stalls
from replaykit.analysis.diagnosis.run import DiagnosedRun
from replaykit.analysis.figures import milliseconds as ms
from replaykit.analysis.statistics.groups import PERCENTS, count_fast

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_SIGNIFICANCE = 0.05  # A pattern counts if chance would give it at most this often.


@dataclass(frozen=True)
class _Split:
    """Runs that fall into a fast and a slow group."""

    percent: int
    fast: list[DiagnosedRun]
    slow: list[DiagnosedRun]

    def level(self, runs: Sequence[DiagnosedRun]) -> float:
        return median(run.percentile(self.percent) for run in runs)

    def cause(
        self, name: str, summary: str, fact: str, next_step: str, trust: float = 1.0
    ) -> Cause:
        slow, fast = self.level(self.slow), self.level(self.fast)
        levels = (
            f"p{self.percent} is {ms(slow)} in {len(self.slow)} of "
            f"{len(self.slow) + len(self.fast)} runs, and {ms(fast)} in the rest"
        )
        names = tuple(run.name for run in self.slow)
        return Cause(name, summary, (levels, fact), next_step, {}, names, trust * (slow - fast))


def _split(runs: Sequence[DiagnosedRun]) -> _Split | None:
    """Cut at the widest gap between runs, at the lowest percentile that has a material one."""
    for percent in PERCENTS:
        ordered = sorted(runs, key=methodcaller("percentile", percent))
        if fast := count_fast([run.percentile(percent) for run in ordered], percent):
            return _Split(percent, ordered[:fast], ordered[fast:])
    return None


def _grouped(
    runs: Sequence[DiagnosedRun], key: Callable[[DiagnosedRun], object]
) -> list[list[DiagnosedRun]]:
    groups: defaultdict[object, list[DiagnosedRun]] = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return list(groups.values())


def _by_conditions(runs: Sequence[DiagnosedRun]) -> list[list[DiagnosedRun]]:
    """Groups of runs that may be compared with each other."""
    groups: list[list[DiagnosedRun]] = []
    for run in runs:
        alike = (group for group in groups if not mismatches([group[0].result, run.result], ()))
        if home := next(alike, None):
            home.append(run)
        else:
            groups.append([run])
    return groups


def causes_across(runs: Sequence[DiagnosedRun]) -> Iterator[Cause]:
    groups = _by_conditions(runs)
    if len(groups) > 1:
        yield _environment_mismatch(runs, groups)
    for alike in chain(*(_grouped(group, lambda r: r.result.context.commit) for group in groups)):
        dated = sorted((run for run in alike if run.started is not None), key=_started)
        found = list(_stalls_on_the_clock(dated))
        if split := _split(alike):
            found += _follows_runner(split)
            if len(dated) == len(alike):
                found += _follows_clock(split)
        # Later runs being faster is reported only if no runner or clock explains it.
        yield from found or _later_runs_faster(dated)


def _started(run: DiagnosedRun) -> float:
    return run.started or 0.0


def _environment_mismatch(runs: Sequence[DiagnosedRun], groups: list[list[DiagnosedRun]]) -> Cause:
    split = _split(runs)
    slow = set(split.slow if split else ())
    follows = bool(slow) and all(slow >= set(g) or slow.isdisjoint(g) for g in groups)
    levels = (ms(median(run.percentile(95) for run in group)) for group in groups)
    return Cause(
        "environment_mismatch",
        "The runs were not made under the same conditions"
        + (", and their results follow the difference." if follows else "."),
        (*mismatches([run.result for run in runs], ()), f"p95 is {' against '.join(levels)}"),
        "Repeat them with the same workload, load and environment before comparing them.",
        runs=tuple(run.name for run in runs if run in slow or not follows),
        weight=math.inf if follows else 0.0,
    )


def _follows_runner(split: _Split) -> Iterator[Cause]:
    """A cause, if the slow runs are nearly all those of certain runners."""
    runs = split.fast + split.slow
    runners = _grouped(runs, lambda run: run.result.context.runner)
    blamed = [group for group in runners if 2 * sum(r in split.slow for r in group) > len(group)]
    on_blamed = {run for group in blamed for run in group}
    misfits = len(on_blamed ^ set(split.slow))
    # With a new runner for every run, any result would follow the runner.
    if not 0 < len(blamed) < len(runners) < len(runs) or misfits > len(runs) / 8:
        return
    if max(map(len, blamed)) > 1:
        names = ", ".join(group[0].result.context.runner or "(unnamed)" for group in blamed)
        yield split.cause(
            "noisy_neighbour",
            "The same commit is slow on some runners and fast on others.",
            f"{len(on_blamed & set(split.slow))} of the {len(on_blamed)} runs on {names} were slow",
            "Use a dedicated runner, or `replaykit compare`, whose pairs share a runner's noise.",
        )


def _shortest_window(moments: Sequence[float], cycle: int) -> tuple[float, float]:
    """The start and length of the shortest stretch of a cycle that holds every moment."""
    places = sorted(moment % cycle for moment in moments)
    gap, start = max((b - a, b) for a, b in pairwise([*places, places[0] + cycle]))
    return start % cycle, cycle - gap


def _slow_window(split: _Split, cycle: int) -> tuple[float, float] | None:
    """The part of a day or an hour in which the slow runs, and hardly any fast ones, began.

    None unless the slow runs were on different days, or in different hours.
    """
    moments = list(map(_started, split.slow))
    start, length = _shortest_window(moments, cycle)
    intruders = sum((_started(run) - start) % cycle <= length for run in split.fast)
    again = max(moments) - min(moments) > length + cycle / 2
    return (start, length) if again and intruders <= len(split.slow) // 5 else None


def _follows_clock(split: _Split) -> Iterator[Cause]:
    slow, count = len(split.slow), len(split.slow) + len(split.fast)
    daily, hourly = _slow_window(split, _DAY), _slow_window(split, _HOUR)
    if daily and daily[1] <= _HOUR and slow <= len(split.fast):
        yield _scheduled_job(split, f"between {_times(*daily)} UTC, on different days")
    elif hourly and hourly[1] <= 10 * _MINUTE and _chance(slow, hourly[1] / _HOUR) <= _SIGNIFICANCE:
        first, last = (int(moment // _MINUTE % 60) for moment in (hourly[0], sum(hourly)))
        yield _scheduled_job(split, f"between :{first:02} and :{last:02}, in different hours")
    elif daily and count / math.comb(count, slow) <= 6 * _SIGNIFICANCE:
        yield split.cause(
            "noisy_neighbour",
            "The same commit is slow at some times of day and fast at others.",
            f"the slow runs started between {_times(*daily)} UTC, on different days",
            "Find what shares the runner or the target in those hours, or use "
            "`replaykit compare`, whose pairs share that noise.",
        )


def _chance(count: int, share: float) -> float:
    """The probability that `count` random moments all fall within this share of a cycle."""
    return count * share ** (count - 1)


def _times(start: float, length: float) -> str:
    ends = (int(moment // _MINUTE) for moment in (start, start + length))
    return " and ".join(f"{minute // 60 % 24:02}:{minute % 60:02}" for minute in ends)


_FIND_THE_JOB = (
    "Look in the target's and the runner's schedules for a job at that time (a backup, "
    "a report, log rotation), and move either it or the test."
)


def _scheduled_job(split: _Split, when: str) -> Cause:
    summary = "Runs are slow at one time on the clock."
    return split.cause("scheduled_job", summary, f"the slow runs started {when}", _FIND_THE_JOB)


def _stalls_on_the_clock(runs: Sequence[DiagnosedRun]) -> Iterator[Cause]:
    """A cause, if several runs had their worst stall at the same second of a minute."""
    worst = {
        run: max(stalls, key=lambda stall: stall.length_ms)
        for run in runs
        if (stalls := [stall for stall in find_stalls(run) if stall.length_ms >= 100])
    }
    if len(worst) < 3:
        return
    second, width = _shortest_window(
        [_started(run) + stall.start_s for run, stall in worst.items()], _MINUTE
    )
    offsets = [stall.start_s for stall in worst.values()]
    if width <= 2 and max(offsets) - min(offsets) > 5:
        length = median(stall.length_ms for stall in worst.values())
        yield Cause(
            "scheduled_job",
            "The target stalls at one time on the clock, wherever in a run that falls.",
            (f"{len(worst)} runs stall for about {ms(length)} at second {second:.0f} of a minute",),
            _FIND_THE_JOB,
            runs=tuple(run.name for run in worst),
            weight=length,
        )


def _later_runs_faster(runs: Sequence[DiagnosedRun]) -> Iterator[Cause]:
    split = _split(runs)
    if split is None or split.percent > 95:
        return
    levels = [run.percentile(split.percent) for run in runs]
    first_slow = set(split.slow) == set(runs[: len(split.slow)])
    # The fewer the runs and the further into the tail, the likelier an order by chance.
    ratio = 1.3 if len(runs) > 3 else 1.5 if len(runs) > 2 else 2.0
    if first_slow and levels[0] >= levels[-1] * ratio * (1 if split.percent == 50 else 2):
        yield split.cause(
            "cache_contamination",
            "Later runs are faster than earlier ones, as if they found a cache already filled.",
            f"p{split.percent} in order of time: {', '.join(map(ms, levels[:10]))}",
            "Reset caches and data before each run (`replaykit compare --reset COMMAND`), "
            "or warm them on purpose with --warmup.",
        )
