"""The report that ends a run: aligned plain text, with colour only on a terminal."""

from __future__ import annotations

import os
import sys
from collections.abc import Container, Iterator, Sequence
from typing import Final

from replaykit.analysis.gates.decision import Decision
from replaykit.reports.run import fidelity, summary
from replaykit.reports.text import Table, aligned, printable
from replaykit.results.model import Failure, Result

_COLOURS: Final = {"passed": "32", "failed": "31"}
_AMBER: Final = "33"
_MOST_LINES: Final = 10


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.getenv("TERM") != "dumb"


def show(text: str) -> None:
    """Print, even where the terminal's encoding lacks a character."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), end="")


def verdict_label(verdict: str, colour: bool) -> str:
    label = verdict.upper()
    return f"\x1b[1;{_COLOURS.get(verdict, _AMBER)}m{label}\x1b[0m" if colour else label


def render(
    result: Result, decision: Decision, colour: bool = False, said: Container[str] = ()
) -> str:
    """`said` are the warnings that the reader has already seen."""
    facts = [[fact.label, str(fact)] for fact in summary.facts(result, decision)]
    blocks = [
        [f"  {reason}" for reason in _capped(decision.reasons)],
        list(aligned(Table([], facts))),
        list(aligned(summary.step_table(result))),
        [*_with_rows(fidelity.overview(result)), *fidelity.setup_lines(result)],
        list(_failures(result.measured.failures)),
        list(_comparison(decision)),
        [f"note: {note}" for note in summary.notes(result, decision) if note not in said],
    ]
    body = "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)
    return (
        f"{verdict_label(decision.verdict, colour)}  {printable(summary.title(result))}\n{body}\n"
    )


def _with_rows(table: Table) -> Iterator[str]:
    return aligned(table) if table.rows else iter(())


def _capped(lines: Sequence[str]) -> list[str]:
    rest = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], *([f"and {rest:,} more in decision.json"] if rest > 0 else [])]


def _failures(failures: Sequence[Failure]) -> Iterator[str]:
    """Each step's first failure, and further ones while there is room."""
    steps: set[str] = set()
    hidden = 0
    for position, failure in enumerate(failures):
        if position >= _MOST_LINES and failure.step in steps:
            hidden += failure.count
            continue
        steps.add(failure.step)
        yield summary.failure_heading(failure)
        if failure.changed:
            yield f"  import changed: {failure.changed}"
        if failure.expected:
            yield f"  expected: {failure.expected}"
        if failure.got:
            yield f"  got:      {failure.got}"
    if hidden:
        yield f"and {hidden:,} more in result.json"


def _comparison(decision: Decision) -> Iterator[str]:
    if decision.comparison and decision.comparison.changes:
        yield from aligned(summary.change_table(summary.worst_first(decision.comparison)))
        yield from summary.comparison_footnotes(decision.comparison)
