"""A diagnosis as text and as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator

from replaykit.analysis.diagnosis.model import Cause, Contrast, Diagnosis, LogMatch
from replaykit.analysis.figures import milliseconds, number
from replaykit.reports.text import printable, wrapped
from replaykit.results.codec import encode
from replaykit.workload.units import counted

VERSION = 1
_RUNS_NAMED = 5


def diagnosis_json(diagnosis: Diagnosis) -> str:
    return json.dumps({"replaykit_diagnosis": VERSION, **encode(diagnosis)}, indent=2) + "\n"


def diagnosis_text(diagnosis: Diagnosis) -> str:
    return "".join(
        f"{printable(line)}\n" for text in _lines(diagnosis) for line in text.split("\n")
    )


def _lines(diagnosis: Diagnosis) -> Iterator[str]:
    runs = counted(len(diagnosis.runs), "run")
    if diagnosis.causes:
        yield f"{counted(len(diagnosis.causes), 'cause')} found in {runs}."
    else:
        yield f"No cause found in {runs}."
    for rank, cause in enumerate(diagnosis.causes, 1):
        yield from _cause(rank, cause, len(diagnosis.runs) > 1)
    if variance := diagnosis.variance:
        yield from ("", wrapped(variance.summary))
        yield from (f"  {line}" for line in variance.proposed_gate.splitlines())
    if diagnosis.contrast:
        yield from _contrast(diagnosis.contrast)
    if diagnosis.traces:
        yield from ("", f"Slowest requests of {diagnosis.traces[0].run}:")
    for trace in diagnosis.traces:
        took = milliseconds(trace.latency_ms)
        yield f"  {trace.trace_id}  {trace.step}  {took} at {trace.at_s:.1f} s"
    if diagnosis.target_log:
        yield from _log(diagnosis.target_log)
    if diagnosis.notes:
        yield ""
    for note in diagnosis.notes:
        yield wrapped(note, "note: ")


def _cause(rank: int, cause: Cause, name_runs: bool) -> Iterator[str]:
    yield from ("", wrapped(f"{cause.cause}: {cause.summary}", f"{rank}. "))
    for fact in cause.evidence:
        yield wrapped(fact, "   - ")
    if name_runs:
        more = len(cause.runs) - _RUNS_NAMED
        names = ", ".join(cause.runs[:_RUNS_NAMED]) + (f" and {more} more" if more > 0 else "")
        yield wrapped(names, "   - seen in ")
    yield wrapped(cause.next_step, "   Next: ")


def _contrast(contrast: Contrast) -> Iterator[str]:
    yield from ("", f"Fastest run ({contrast.fast_run}) beside slowest ({contrast.slow_run}):")
    tables = {
        "step, p95 ms": contrast.steps_p95_ms,
        "phase, p95 ms": contrast.phases_p95_ms,
        "target telemetry": contrast.telemetry,
    }
    width = max([16, *(len(row.name) + 2 for rows in tables.values() for row in rows)])
    for title, rows in tables.items():
        if rows:
            yield f"  {title:{width}} {'fast':>10} {'slow':>10}"
        for row in rows:
            yield f"    {row.name:{width - 2}} {number(row.fast):>10} {number(row.slow):>10}"


def _log(log: LogMatch) -> Iterator[str]:
    yield ""
    if log.messages:
        yield f"Target warnings in slow moments, which cover {log.slow_share:.0%} of the time:"
    else:
        yield "The target's log has no warning from the time of the runs."
    for each in log.messages:
        yield f"  {each.in_slow_moments} of {each.count}  {each.message} (line {each.first_line})"
    yield from (f"  ({note})" for note in log.notes)
