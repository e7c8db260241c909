"""A capacity search, for the terminal and as a page."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Final

from markupsafe import Markup

from replaykit.analysis.capacity.model import KEEPS_UP, Capacity, RateTrial
from replaykit.analysis.capacity.rates import RateOutcome
from replaykit.analysis.documents import to_json
from replaykit.analysis.figures import milliseconds, number, percent, quantity
from replaykit.files import write_file
from replaykit.reports.page import render_page
from replaykit.reports.plots import Axis, Series, chart
from replaykit.reports.terminal import verdict_label
from replaykit.reports.text import Table, aligned, paragraphs, printable, wrapped
from replaykit.workload.units import counted

FILES: Final = ("capacity.json", "capacity.html")
_RATE: Final = Axis(lambda rate: quantity(rate, "per_s"))
_SIZE: Final = (520, 240)


def progress_line(position: int, trial: RateTrial) -> str:
    figures = f"{counted(trial.requests, 'request')}, p95 {milliseconds(trial.p95_ms)}"
    head = f"trial {position:<2} {_RATE.label(trial.rate):>8}  {trial.outcome.replace('_', ' '):7}"
    return printable(f"{head}  {trial.reason or figures}")


def render(capacity: Capacity, colour: bool = False) -> str:
    head = f"{verdict_label(capacity.verdict, colour)}  {printable(_title(capacity))}"
    blocks = [
        [head, *(wrapped(reason, "  ") for reason in capacity.reasons)],
        [*aligned(_table(capacity))] if capacity.trials else [],
        [wrapped(warning, "note: ") for warning in capacity.warnings],
    ]
    return paragraphs(blocks)


def save(capacity: Capacity, folder: Path) -> None:
    context = capacity.context
    page = render_page(
        "capacity.html.j2",
        capacity=capacity,
        title=_title(capacity),
        subtitle=" · ".join(
            filter(None, [*context.targets.values(), context.commit, context.started_at[:10]])
        ),
        charts=[*_charts(capacity)],
        trials=_table(capacity),
    )
    for name, content in zip(FILES, (to_json(capacity), page), strict=True):
        write_file(folder / name, content)


def _title(capacity: Capacity) -> str:
    rate = _RATE.label(capacity.sustainable_rate)
    answer = {"capacity": rate, "at_least": f"at least {rate}", "none": "no rate found"}
    return f"{capacity.context.workload or 'capacity'}: {answer[capacity.finding]}"


def _table(capacity: Capacity) -> Table:
    rows = [
        [
            _RATE.label(trial.rate),
            number(trial.requests),
            number(trial.failed),
            *map(milliseconds, (trial.p50_ms, trial.p95_ms, trial.p99_ms)),
            trial.outcome,
            trial.rule,
        ]
        for trial in sorted(capacity.trials, key=lambda trial: trial.rate)
    ]
    header = ["rate", "requests", "failed", "p50", "p95", "p99", "outcome", "broken rule"]
    return Table(header, rows, range(6))


def _charts(capacity: Capacity) -> Iterator[Markup]:
    """Invalid trials say nothing about the target, and are not drawn."""
    trials = [trial for trial in capacity.trials if trial.outcome != RateOutcome.INVALID]
    if not trials:
        return

    def series(name: str, figure: Callable[[RateTrial], float]) -> Series:
        rates = sorted({trial.rate for trial in trials})
        points = [(at, median(figure(t) for t in trials if t.rate == at)) for at in rates]
        return Series(name, points, style="dots")

    latencies = [
        series("p50", lambda trial: trial.p50_ms),
        series("p95", lambda trial: trial.p95_ms),
        series("p99", lambda trial: trial.p99_ms),
    ]
    time = Axis(milliseconds, log=True)
    yield chart("Latency against rate", latencies, _RATE, time, size=_SIZE)
    check = capacity.first_broken
    if check.unit == "ms" or (check.samples and check.rule != KEEPS_UP):
        observed = series("", lambda trial: trial.observed.get(check.rule, 0))
        up = {"ms": time, "fraction": Axis(percent)}.get(check.unit, Axis())
        limits = [(f"limit {quantity(check.limit, check.unit)}", check.limit)]
        yield chart(check.rule, [observed], _RATE, up, limits=limits, size=_SIZE)
