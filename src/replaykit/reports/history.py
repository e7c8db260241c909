"""A history, for the terminal and as one page."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Final, NamedTuple

from markupsafe import Markup

from replaykit.analysis.documents import to_json
from replaykit.analysis.figures import milliseconds, percent, signed
from replaykit.analysis.history.model import GateRecord, Group, History, LastingChange, Moved, Trend
from replaykit.analysis.history.trends import LEAST_RUNS
from replaykit.files import write_file
from replaykit.reports.page import render_page
from replaykit.reports.plots import Axis, Series, chart
from replaykit.reports.text import NOTHING, Fact, Table, aligned, paragraphs, printable, wrapped
from replaykit.workload.units import counted, format_duration

FILES: Final = ("history.json", "history.html")
_BARS: Final = "▁▂▃▄▅▆▇█"
_SPARK_WIDTH: Final = 30
# A sparkline spans at least this share of its median, so that noise does not fill its height.
_SPARK_SPAN: Final = 0.4
_MOST_CHARTS: Final = 6
_MOST_ENTRIES: Final = 5
_MOST_MOVED: Final = 3


class _Section(NamedTuple):
    name: str
    span: str
    charts: list[Markup]
    other_charts: list[Markup]


def render(history: History) -> str:
    sentences = [wrapped(_sentence(change), "  ") for change in history.changes]
    blocks = [[_headline(history), *sentences]]
    for group in history.groups:
        blocks.append(
            [printable(f"{group.name}: {_span(group)}"), *aligned(_table(group, history))]
        )
    if facts := _gate_facts(history.gate):
        blocks.append([*aligned(Table([], [[fact.label, str(fact)] for fact in facts]))])
        entries = _entries(history.gate)
        blocks.append([*aligned(entries)] if entries.rows else [])
    blocks.append([wrapped(note, "note: ") for note in _notes(history)])
    return paragraphs(blocks)


def save(history: History, folder: Path) -> None:
    is_worse = any(change.direction == "worse" for change in history.changes)
    page = render_page(
        "history.html.j2",
        tone="failed" if is_worse else "passed" if _is_searched(history) else "inconclusive",
        headline=_headline(history),
        subtitle=", ".join(dict.fromkeys(group.name.split(", ")[0] for group in history.groups)),
        sentences=[_sentence(change) for change in reversed(history.changes)],
        facts=_gate_facts(history.gate),
        entries=_entries(history.gate),
        sections=[_section(group, history) for group in history.groups],
        notes=[*_notes(history)],
    )
    for name, content in zip(FILES, (to_json(history), page), strict=True):
        write_file(folder / name, content)


def _is_searched(history: History) -> bool:
    return any(len(group.runs) >= LEAST_RUNS for group in history.groups)


def _headline(history: History) -> str:
    runs = counted(history.runs, "run")
    if history.changes:
        return f"{counted(len(history.changes), 'lasting change')} in {runs}"
    return f"No lasting change in {runs}" if _is_searched(history) else f"Too few like runs: {runs}"


def _short(commit: str) -> str:
    return commit[:10] if len(commit) >= 32 else commit


def _figure(value: float, metric: str) -> str:
    return percent(value) if metric == "errors" else milliseconds(value)


def _moved(moved: Moved) -> str:
    ends = " to ".join(_figure(value, moved.metric) for value in (moved.before, moved.after))
    return f"{moved.step} {moved.metric} {signed(moved.change, moved.metric)} ({ends})"


def _sentence(change: LastingChange) -> str:
    place = _short(change.commit) or f"run {change.run_id}"
    since = f"gradually {change.direction} since about" if change.kind == "creep" else ""
    rest = len(change.moved) - _MOST_MOVED
    moved = [*map(_moved, change.moved[:_MOST_MOVED]), *([f"{rest} more"] if rest > 0 else [])]
    when = change.started_at[:10]
    if change.kind == "shift" and change.previous_commit:
        when += f", after {_short(change.previous_commit)}"
    lead = since or f"{change.direction} since"
    return f"{change.group}: {lead} {place} ({when}): {', '.join(moved)}"


def _span(group: Group) -> str:
    days = dict.fromkeys(run.started_at[:10] for run in (group.runs[0], group.runs[-1]))
    return f"{counted(len(group.runs), 'run')}, {' to '.join(days)}"


def _notes(history: History) -> Iterator[str]:
    if history.left_out:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in history.left_out.items())
        yield f"runs that are in no trend: {reasons}"
    if few := sum(len(group.runs) < LEAST_RUNS for group in history.groups):
        yield f"{counted(few, 'group')} had under {LEAST_RUNS} like runs, too few to find a change"
    if any(not change.commit for change in history.changes):
        yield "some runs name no commit; replay takes it from CI's variables, or from --commit"


def _by_step(group: Group, history: History) -> dict[str, list[tuple[LastingChange, Moved]]]:
    """Every step with its changes, the steps that changed first."""
    steps: dict[str, list[tuple[LastingChange, Moved]]] = {t.step: [] for t in group.trends}
    for change in history.changes:
        for moved in change.moved if change.group == group.name else ():
            steps[moved.step].append((change, moved))
    return dict(sorted(steps.items(), key=lambda pair: not pair[1]))


def _table(group: Group, history: History) -> Table:
    rows = []
    for step, changes in _by_step(group, history).items():
        metrics = {moved.metric for _, moved in changes} or {"p50"}
        for trend in group.trends:
            if trend.step == step and trend.metric in metrics:
                ends = (_figure(trend.values[end], trend.metric) for end in (0, -1))
                found = ", ".join(
                    f"{signed(moved.change, moved.metric)} "
                    f"{'from about' if change.kind == 'creep' else 'at'} "
                    f"{_short(change.commit) or f'run {change.run + 1}'}"
                    for change, moved in changes
                    if moved.metric == trend.metric
                )
                rows.append([step, trend.metric, *ends, _spark(trend.values), found])
    return Table(["step", "", "first", "last", "trend", "changes"], rows, range(2, 4))


def _spark(values: Sequence[float]) -> str:
    width = math.ceil(len(values) / _SPARK_WIDTH)
    points = [fmean(values[start : start + width]) for start in range(0, len(values), width)]
    low = min(points)
    span = max(max(points) - low, _SPARK_SPAN * median(points)) or 1
    return "".join(_BARS[round((point - low) / span * (len(_BARS) - 1))] for point in points)


def _section(group: Group, history: History) -> _Section:
    charts, changed = [], 0
    for step, changes in _by_step(group, history).items() if len(group.runs) > 1 else ():
        trends = [trend for trend in group.trends if trend.step == step]
        errors = [trend for trend in trends if trend.metric == "errors"]
        charts.append(_chart(step, [t for t in trends if t not in errors], group, changes))
        if any(moved.metric == "errors" for _, moved in changes):
            charts.append(_chart(f"{step} errors", errors, group, changes))
        changed = len(charts) if changes else changed
    shown = min(max(changed + changed % 2, 2), _MOST_CHARTS)
    return _Section(group.name, _span(group), charts[:shown], charts[shown:])


def _chart(
    title: str, trends: list[Trend], group: Group, changes: list[tuple[LastingChange, Moved]]
) -> Markup:
    def name(place: float) -> str:
        run = group.runs[int(place)]
        return run.commit[:7] or run.started_at[5:10]

    count, metrics = len(group.runs), {trend.metric for trend in trends}
    style = "dots" if count <= 60 else "line"
    series = [Series(t.metric, [*zip(t.runs, t.values, strict=True)], "", style) for t in trends]
    marks = {
        change.run: f"{'about ' * (change.kind == 'creep')}{name(change.run)}"
        for change, moved in changes
        if moved.metric in metrics
    }
    across = Axis(name, ticks=range(0, count, math.ceil(count / 6)))
    up = Axis(percent if "errors" in metrics else milliseconds)
    return chart(title, series, across, up, marks=[(text, at) for at, text in marks.items()])


def _gate_facts(record: GateRecord) -> list[Fact]:
    if not (record.deployments or record.incidents):
        return []
    deployments = f"of {counted(record.deployments, 'deployment')}"
    incidents = f"of {counted(record.incidents, 'incident')}"
    times = [max(round(seconds / 60), 1) * 60 for seconds in record.recoveries_s]
    recovery = Fact("Time to recover", NOTHING)
    if times:
        detail = f"median of {len(times)} ended, longest {format_duration(max(times))}"
        recovery = Fact(recovery.label, format_duration(round(median(times) / 60) * 60), detail)
    return [
        Fact("Blocked changes", str(len(record.blocked)), "failed, and never deployed"),
        Fact("Overrides", str(len(record.overrides))),
        Fact("Past a failed gate", str(len(record.past_failed_gate)), deployments),
        Fact("Past a missing gate", str(len(record.past_missing_gate)), deployments),
        Fact("Incidents after a pass", str(len(record.incidents_after_pass)), incidents),
        Fact("Retried until green", str(len(record.retried_until_green))),
        recovery,
    ]


def _entries(record: GateRecord) -> Table:
    """The latest few events of each kind, the most serious kind first."""
    kinds = {
        "incident after a pass": record.incidents_after_pass,
        "past a failed gate": record.past_failed_gate,
        "past a missing gate": record.past_missing_gate,
        "retried until green": record.retried_until_green,
        "override": record.overrides,
        "blocked": record.blocked,
    }
    rows = []
    for kind, entries in kinds.items():
        for each in sorted(entries, key=lambda entry: entry.time)[-_MOST_ENTRIES:]:
            when = each.time[:16].replace("T", " ")
            rows.append([kind, when, _short(each.commit), f"{each.detail} {each.link}".strip()])
        if (rest := len(entries) - _MOST_ENTRIES) > 0:
            rows.append([kind, "", "", f"and {rest:,} earlier, in {FILES[0]}"])
    return Table(["what", "when (UTC)", "commit", ""], rows)
