"""Many incident fixtures in one table and one JUnit file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from replaykit.analysis.gates.decision import worst_verdict
from replaykit.analysis.gates.incidents import IncidentOutcome
from replaykit.files import write_file
from replaykit.reports import terminal
from replaykit.reports.run import fidelity, formats, junit, summary
from replaykit.reports.text import NOTHING, Fact, Table, aligned, printable
from replaykit.results.model import Result
from replaykit.workload.units import counted


def render_table(outcomes: Sequence[IncidentOutcome], colour: bool) -> str:
    verdicts = Counter(decision.verdict for *_, decision in outcomes)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    label = terminal.verdict_label(worst_verdict(verdicts), colour)
    has_fidelity = any(_as_meant(result) != NOTHING for _, result, _ in outcomes)
    rows = [
        [
            incident.name,
            decision.verdict,
            f"{result.measured.total.sent:,}",
            f"{result.measured.total.failed:,}",
            *([_as_meant(result)] if has_fidelity else []),
            *summary.latencies(result.measured.total, 95, 99),
            incident.owner,
            incident.link,
        ]
        for incident, result, decision in outcomes
    ]
    header = ["incident", "verdict", "requests", "failed", "p95", "p99", "owner", "link"]
    if has_fidelity:
        header.insert(4, "as meant")
    lines = list(aligned(Table(header, rows, range(2, len(header) - 2))))
    for incident, result, decision in outcomes:
        said = [*(() if decision.passed else decision.reasons), *summary.notes(result, decision)]
        said += (
            f"{name}: {now} (capture: {then})" for name, then, now in fidelity.overview(result).rows
        )
        said += fidelity.setup_lines(result)
        if said:
            lines += ["", f"{incident.name}: {incident.title}", *(f"  {line}" for line in said)]
    body = "\n".join(map(printable, lines))
    return f"{label}  {counted(len(outcomes), 'incident')}: {tally}\n\n{body}\n"


def _as_meant(result: Result) -> str:
    return next((fact.value for fact in summary.as_meant(result)), NOTHING)


def write_reports(outcomes: Sequence[IncidentOutcome], folder: Path) -> None:
    """One junit.xml for them all, and each one's HTML report in its own folder."""
    write_file(folder / formats.FILE_NAMES["junit"], _render_junit(outcomes))
    for incident, result, decision in outcomes:
        own = folder / incident.name
        page = formats.render("html", result, decision, own)
        formats.write_report(page, own / formats.FILE_NAMES["html"])


def _render_junit(outcomes: Sequence[IncidentOutcome]) -> str:
    return junit.document(
        junit.suite(
            incident.name,
            result,
            decision,
            [
                Fact("Incident", incident.title),
                Fact("Link", incident.link),
                Fact("Owner", incident.owner),
            ],
        )
        for incident, result, decision in outcomes
    )
