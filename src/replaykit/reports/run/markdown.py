"""The report as a pull request comment or a job summary."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Final

from replaykit.analysis.gates.decision import Decision
from replaykit.reports.run import fidelity, summary
from replaykit.reports.text import Table, printable
from replaykit.results.model import Result

_MARKS: Final = {"passed": "✅", "failed": "❌"}
# GitHub refuses a comment of more than 65,536 characters.
_MOST_ROWS: Final = 50
_MARKUP: Final = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+#]")
# A word joiner keeps GitHub from making a mention, an issue link or a web link of the text.
_LINK_START: Final = re.compile(r"@|#(?=\d)|:(?=//)|www(?=\.)", re.IGNORECASE)


def render(result: Result, decision: Decision) -> str:
    facts = summary.facts(result, decision)
    mark = _MARKS.get(decision.verdict, "⚠️")
    blocks = [
        f"## {mark} {decision.verdict.capitalize()}: {_escape(summary.title(result))}",
        _bullets(decision.reasons),
        _table(Table([fact.label for fact in facts], [[str(fact) for fact in facts]])),
    ]
    if notes := summary.notes(result, decision):
        blocks += ["### Notes", _bullets(notes)]
    if (comparison := decision.comparison) and comparison.changes:
        ranked = summary.worst_first(comparison)
        footnote = _escape(" ".join(summary.comparison_footnotes(comparison)))
        blocks += ["### Against the baseline", _table(summary.change_table(ranked)), footnote]
    if failures := result.measured.failures:
        rows = [
            [summary.with_changes(summary.failure_heading(f), f), f.expected, f.got]
            for f in failures
        ]
        blocks += ["### Failures", _table(Table(["step", "expected", "got"], rows))]
    blocks += _fidelity(result)
    context = (f"{fact.label}: {fact.value}" for fact in summary.context_facts(result, decision))
    blocks += [
        _folded("Steps", _table(summary.step_table(result))),
        _folded("Context", _bullets(list(context))),
    ]
    return "\n\n".join(blocks) + "\n"


def _fidelity(result: Result) -> list[str]:
    overview, setup = fidelity.overview(result), list(fidelity.setup_lines(result))
    blocks = [*([_table(overview)] if overview.rows else []), *([_bullets(setup)] if setup else [])]
    for heading, table in (
        ("Requests that were not as meant", fidelity.shortfall_table(result)),
        ("Each step, capture → replay", fidelity.step_table(result)),
    ):
        if table.rows:
            blocks.append(_folded(heading, _table(table)))
    return ["### Beside the capture", *blocks] if blocks else []


def _escape(text: str) -> str:
    text = _LINK_START.sub("\\g<0>\u2060", printable(text))
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _MARKUP.sub(r"\\\g<0>", text)


def _folded(heading: str, body: str) -> str:
    return f"<details><summary>{heading}</summary>\n\n{body}\n\n</details>"


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {_escape(line)}" for line in lines[:_MOST_ROWS]) + _rest(len(lines))


def _table(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = line("--:" if n in table.numeric else "---" for n in range(len(table.header)))
    rows = (line(map(_escape, row)) for row in table.rows[:_MOST_ROWS])
    return "\n".join([line(table.header), rule, *rows]) + _rest(len(table.rows))


def _rest(count: int) -> str:
    return f"\n\n{count - _MOST_ROWS:,} more are in the HTML report." if count > _MOST_ROWS else ""
