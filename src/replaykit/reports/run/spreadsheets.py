"""CSV of a run's steps, and JMeter's JTL of its sample log."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Final

from replaykit.analysis.gates.decision import Change, Decision
from replaykit.analysis.gates.limits import scopes_of, throughput
from replaykit.reports.run import fidelity, summary
from replaykit.reports.text import printable
from replaykit.results.lines import Sample
from replaykit.results.model import Result

_LATENCIES: Final = ("p50", "p95", "p99", "p90", "min", "mean", "max")
_COMPARED: Final = ("p50", "p95", "p99", "throughput", "errors")
_CHANGE_COLUMNS: Final = ("baseline", "change", "change_low", "change_high", "outcome")
_BESIDE_COLUMNS: Final = tuple(
    f"{side}_{figure}" for figure in fidelity.StepFidelity._fields for side in fidelity.Pair._fields
)
_JTL_COLUMNS: Final = (
    "timeStamp", "elapsed", "label", "responseCode", "responseMessage", "threadName", "dataType",
    "success", "failureMessage", "bytes", "sentBytes", "grpThreads", "allThreads", "URL", "Latency",
    "IdleTime", "Connect",
)  # fmt: skip


def render_csv(result: Result, decision: Decision) -> str:
    """One row overall, then one for each step."""
    window = result.measured
    facts = {fact.label: str(fact) for fact in summary.facts(result, decision)}
    compared = _COMPARED if decision.comparison else ()
    changes = decision.comparison.changes if decision.comparison else []
    by_subject = {(change.scope, change.metric): change for change in changes}
    beside = fidelity.by_step(result)
    has_fidelity = bool(beside or window.total.not_as_meant)
    rows: list[list[object]] = [
        [
            *("step", "verdict", "valid", *(f"{name}_ms" for name in _LATENCIES)),
            *(
                "throughput",
                "requests",
                "failed",
                "skipped",
                "error_rate",
                "saturation",
                "baseline",
            ),
            *(f"{metric}_{column}" for metric in compared for column in _CHANGE_COLUMNS),
            "notes",
            *(("not_as_meant", *_BESIDE_COLUMNS) if has_fidelity else ()),
        ]
    ]
    notes = "; ".join([*decision.reasons, *summary.notes(result, decision)])
    for scope, stats in scopes_of(window).items():
        figures = stats.latency.summary()
        rows.append(
            [
                *(scope, decision.verdict, decision.valid, *(figures[name] for name in _LATENCIES)),
                *(throughput(stats, window), stats.sent, stats.failed, stats.skipped),
                *(stats.error_rate if stats.sent else None, facts["Saturation"], facts["Baseline"]),
                *(cell for m in compared for cell in _change_cells(by_subject.get((scope, m)))),
                notes if stats is window.total else "",
                *((stats.not_as_meant, *_beside_cells(beside.get(scope))) if has_fidelity else ()),
            ]
        )
    return "".join(_lines(rows))


def jtl_lines(result: Result, samples: Iterable[Sample]) -> Iterator[str]:
    """The measured requests. `timeStamp` is when each was due, and `elapsed` counts from then."""
    try:
        origin_s = datetime.fromisoformat(result.context.started_at).timestamp()
    except ValueError:
        origin_s = 0
    sessions = result.generator.peak_sessions
    yield from _lines([_JTL_COLUMNS])
    yield from _lines(_jtl_row(each, origin_s, sessions) for each in samples if not each.warmup)


def _jtl_row(sample: Sample, origin_s: float, sessions: int) -> list[object]:
    waited_ms = sample.latency_ms - sample.response_ms
    return [
        round((origin_s + sample.at_s) * 1000),
        round(sample.latency_ms),
        sample.step,
        sample.status or sample.error or "OK",
        sample.error or "OK",
        f"replaykit 1-{sample.session + 1}",
        "text",
        not sample.error,
        sample.error,
        sample.bytes_received,
        sample.bytes_sent,
        sessions,
        sessions,
        "",
        round(min(waited_ms + sample.first_byte_ms, sample.latency_ms)),
        0,
        round(sample.connect_ms),
    ]


def _beside_cells(step: fidelity.StepFidelity | None) -> list[float | None]:
    return [figure for pair in step for figure in pair] if step else [None] * len(_BESIDE_COLUMNS)


def _change_cells(change: Change | None) -> list[object]:
    if change is None:
        return [None] * len(_CHANGE_COLUMNS)
    amounts = [change.change, *change.interval] if change.interval else [None] * 3
    return [change.baseline, *amounts, change.outcome]


def _lines(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    for row in rows:
        line = io.StringIO()
        csv.writer(line, lineterminator="\n").writerow(map(_cell, row))
        yield line.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return round(value, 6)
    if isinstance(value, str):
        # A spreadsheet would run these as formulas.
        text = printable(value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return value
