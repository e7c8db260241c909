"""An experiment as text, as experiment.json and as one HTML page."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from markupsafe import Markup

from replaykit.analysis.experiments.model import Arm, Experiment, Kind
from replaykit.analysis.figures import milliseconds, number
from replaykit.files import write_file
from replaykit.reports.page import render_page
from replaykit.reports.plots import Axis, Series, chart
from replaykit.reports.text import NOTHING, Table, aligned, paragraphs, printable, wrapped
from replaykit.results.codec import encode

VERSION = 1
FILES = ("experiment.json", "experiment.html")
_BAR_WIDTH = 24
_TIMINGS = {"acquire": "acquire_ms", "hold": "hold_ms"}
_TONES = {"contention": "failed", "none": "passed", "inconclusive": "inconclusive"}
_SIDES = {
    Kind.HOT_KEY: ("distinct records", "one record"),
    Kind.MIX: ("alone", "beside the other step"),
}


def save_experiment(experiment: Experiment, folder: Path) -> Path:
    """Write experiment.json and experiment.html; gives the page's path."""
    write_file(folder / "experiment.json", json.dumps(_document(experiment), indent=2) + "\n")
    page = folder / "experiment.html"
    write_file(page, _page(experiment))
    return page


def _document(experiment: Experiment) -> dict[str, object]:
    document = {"replaykit_experiment": VERSION, **encode(experiment)}
    document["arms"] = [
        {"name": arm.name, "latency_ms": encode(arm.typical("latency_ms")), **encode(arm)}
        for arm in experiment.arms
    ]
    return document


def _label(experiment: Experiment) -> str:
    details = [experiment.shape, experiment.confirmed and "confirmed"]
    return experiment.finding + "".join(f" ({detail})" for detail in details if detail)


def _title(experiment: Experiment) -> str:
    return f"{experiment.kind} experiment on {experiment.step or experiment.workload}"


def _measured(experiment: Experiment) -> list[Arm]:
    return [arm for arm in experiment.arms if arm.trials]


def _figure(arm: Arm, name: str) -> str:
    value = arm.typical(name)
    return NOTHING if value is None else number(round(value, 1))


def _timings(arms: list[Arm]) -> dict[str, str]:
    """Those of acquire and hold that the target reported."""
    return {
        name: figure
        for name, figure in _TIMINGS.items()
        if any(arm.typical(figure) is not None for arm in arms)
    }


def _table(arms: list[Arm]) -> Table:
    figures = {"in flight": "overlap", "rate/s": "rate", **_timings(arms), "mean ms": "latency_ms"}
    header = ["arm", *figures, "repeats"]
    rows = [
        [
            arm.name,
            *(_figure(arm, figure) for figure in figures.values()),
            "-".join(number(round(end, 1)) for end in arm.latencies[:1] + arm.latencies[-1:]),
        ]
        for arm in arms
    ]
    if any(arm.failed for arm in arms):
        header.append("failed")
        rows = [[*row, str(arm.failed)] for row, arm in zip(rows, arms, strict=True)]
    return Table(header, rows, range(1, len(header)))


def _plotted(arms: list[Arm]) -> Iterator[str]:
    header, *lines = aligned(_table(arms))
    longest = max(arm.latency_ms for arm in arms) or 1
    yield header
    for line, arm in zip(lines, arms, strict=True):
        yield f"{line}  {'#' * max(1, round(arm.latency_ms / longest * _BAR_WIDTH))}"


def _remarks(experiment: Experiment) -> list[str]:
    failures = (f"{count:,} failed: {what}" for what, count in experiment.failures.items())
    stopped = ["Interrupted: these are the trials so far."] if experiment.interrupted else []
    return [*stopped, *failures, *experiment.notes]


def experiment_text(experiment: Experiment) -> str:
    arms = _measured(experiment)
    blocks = [
        [
            printable(f"{_label(experiment).upper()}  {_title(experiment)}"),
            wrapped(experiment.conclusion, "  "),
        ],
        list(_plotted(arms)) if arms else [],
        [wrapped(fact, "- ") for fact in experiment.evidence],
        [wrapped(note, "note: ") for note in _remarks(experiment)],
        [wrapped(experiment.next_step, "Next: ")] if experiment.next_step else [],
    ]
    return paragraphs(blocks)


def _charts(experiment: Experiment) -> Iterator[Markup]:
    arms = sorted((arm for arm in experiment.arms if arm.latencies), key=lambda arm: arm.overlap)
    if not arms:
        return
    across = Axis(ticks=sorted({0, *(arm.overlap for arm in arms)}))
    up, names = Axis(milliseconds), _SIDES.get(experiment.kind, ("", ""))
    sides = [[arm for arm in arms if arm.shared == shared] for shared in (False, True)]
    latencies = [
        Series(
            name,
            [(arm.overlap, arm.latency_ms) for arm in side],
            style="dots",
            spreads=[(arm.overlap, arm.latencies[0], arm.latencies[-1]) for arm in side],
        )
        for name, side in zip(names, sides, strict=True)
        if side
    ]
    yield chart("Latency by requests released at once", latencies, across, up, size=(520, 260))
    timings = [
        Series(name, [(arm.overlap, arm.typical(figure)) for arm in sides[1]], style="dots")
        for name, figure in _timings(sides[1]).items()
    ]
    if timings:
        yield chart(f"Server-Timing {names[1]}".strip(), timings, across, up, size=(520, 260))


def _page(experiment: Experiment) -> str:
    return render_page(
        "experiment.html.j2",
        experiment=experiment,
        tone=_TONES[experiment.finding],
        label=_label(experiment).capitalize(),
        title=_title(experiment),
        subtitle=f"{experiment.workload}, at {number(experiment.rate)} requests a second",
        arms=_table(_measured(experiment)),
        charts=list(_charts(experiment)),
        remarks=_remarks(experiment),
    )
