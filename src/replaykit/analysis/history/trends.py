"""Grouping comparable runs, and finding where their figures changed for good."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Final

from replaykit.analysis.history.model import Group, LastingChange, Moved, Trend
from replaykit.analysis.history.runs import PastRun
from replaykit.analysis.statistics.shifts import LASTING_RUNS, Shift, find_shifts

LEAST_RUNS: Final = 2 * LASTING_RUNS
# Added before the logarithm, so that a few errors, or a few microseconds, are no large change.
_OFFSETS: Final = {"errors": 0.02, "p50": 0.1, "p95": 0.1}


def group_runs(runs: Sequence[PastRun]) -> list[Group]:
    alike: defaultdict[object, list[PastRun]] = defaultdict(list)
    for run in runs:
        if run.figures:
            alike[run.workload, frozenset(run.conditions.items())].append(run)
    ordered = sorted(alike.values(), key=lambda members: members[-1].at, reverse=True)
    firsts = [members[0] for members in ordered]
    return [
        Group(_name(first, firsts), first.conditions, [run.id for run in members], _trends(members))
        for first, members in zip(firsts, ordered, strict=True)
    ]


def _name(run: PastRun, others: Sequence[PastRun]) -> str:
    """The workload, with whatever tells this group from the workload's others."""
    rivals = [other.conditions for other in others if other.workload == run.workload]
    telling = [
        f"{name} {value}"
        for name, value in run.conditions.items()
        if any(rival.get(name) != value for rival in rivals)
    ]
    return ", ".join([run.workload or "run", *telling])


def _trends(runs: Sequence[PastRun]) -> list[Trend]:
    trends: dict[tuple[str, str], Trend] = {}
    for place, run in enumerate(runs):
        for key, value in run.figures.items():
            trend = trends.setdefault(key, Trend(*key))
            trend.runs.append(place)
            trend.values.append(value)
    return [trend for trend in trends.values() if any(trend.values)]


def find_changes(groups: Sequence[Group]) -> list[LastingChange]:
    series = sum(len(trend.runs) >= LEAST_RUNS for group in groups for trend in group.trends)
    changes = [change for group in groups for change in _changes(group, series)]
    return sorted(changes, key=lambda change: change.started_at)


def _changes(group: Group, series: int) -> list[LastingChange]:
    """Join the shifts that one commit caused. The strongest decides at which run it was."""
    changes: list[LastingChange] = []
    for shift, moved in sorted(_shifts(group, series), key=lambda found: -found[0].strength):
        direction = "worse" if shift.after > shift.before else "better"
        kind = "creep" if shift.is_gradual else "shift"
        # How many runs away a change may be, and still be joined. A strong shift is placed exactly.
        reach = math.inf if shift.is_gradual else 1 if shift.strength > 10 else LASTING_RUNS
        alike = (
            change
            for change in changes
            if change.direction == direction
            and all((each.step, each.metric) != (moved.step, moved.metric) for each in change.moved)
            and abs(change.run - shift.at) <= (reach if change.kind == kind else 1)
        )
        if (change := next(alike, None)) is None:
            run, previous = group.runs[shift.at], group.runs[shift.at - 1]
            change = LastingChange(
                run.commit, previous.commit, run.run_id, run.started_at, group.name, shift.at
            )
            change.direction, change.kind = direction, kind
            changes.append(change)
        change.moved.append(moved)
    return changes


def _shifts(group: Group, series: int) -> Iterator[tuple[Shift, Moved]]:
    for trend in group.trends:
        offset = _OFFSETS[trend.metric]
        for shift in find_shifts([math.log(value + offset) for value in trend.values], series):
            before, after = (max(math.exp(end) - offset, 0) for end in (shift.before, shift.after))
            change = after - before if trend.metric == "errors" else after / max(before, 1e-3) - 1
            moved = Moved(trend.step, trend.metric, before, after, change)
            yield shift._replace(at=trend.runs[shift.at]), moved
