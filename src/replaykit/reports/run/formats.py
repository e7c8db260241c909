"""A stored run's reports, by the name of their format."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Final

import orjson

from replaykit.analysis.gates.decision import Decision, to_document
from replaykit.files import replacing
from replaykit.reports import terminal
from replaykit.reports.run import fidelity, junit, markdown, spreadsheets, summary
from replaykit.results import store
from replaykit.results.lines import SAMPLES_FILE, read_samples
from replaykit.results.model import Result

FILE_NAMES: Final = {
    "html": "report.html",
    "markdown": "report.md",
    "csv": "report.csv",
    "junit": "junit.xml",
    "jtl": "samples.jtl",
}
_FIGURES: Final = ("requests", "latency_ms", "phases_ms", "errors", "steps", "warnings", "context")


def render(name: str, result: Result, decision: Decision, folder: Path) -> Iterable[str]:
    """A report in pieces, so that a sample log is never held whole."""
    if name == "jtl":
        return spreadsheets.jtl_lines(result, read_samples(folder))
    if name == "html":
        from replaykit.reports.run import html

        return [html.render(result, decision)]
    renderers = {
        "terminal": terminal.render,
        "json": _render_json,
        "csv": spreadsheets.render_csv,
        "junit": junit.render,
        "markdown": markdown.render,
    }
    return [renderers[name](result, decision)]


def write_report(pieces: Iterable[str], path: Path) -> None:
    with replacing(path) as file:
        file.writelines(piece.encode() for piece in pieces)


def write_all(result: Result, decision: Decision, folder: Path) -> list[Path]:
    """Every report that the run can give, into its folder."""
    names = [name for name in FILE_NAMES if _can_give(name, folder)]
    for name in names:
        write_report(render(name, result, decision, folder), folder / FILE_NAMES[name])
    return [folder / FILE_NAMES[name] for name in names]


def refresh(result: Result, decision: Decision, folder: Path) -> None:
    """Rewrite the reports that the folder already has, so that none shows an earlier verdict."""
    for name, file_name in FILE_NAMES.items():
        if not (path := folder / file_name).is_file():
            continue
        if _can_give(name, folder):
            write_report(render(name, result, decision, folder), path)
        else:
            path.unlink()


def _can_give(name: str, folder: Path) -> bool:
    return name != "jtl" or (folder / SAMPLES_FILE).is_file()


def _render_json(result: Result, decision: Decision) -> str:
    stored = store.to_document(result)
    document = {
        "verdict": decision.verdict,
        "valid": decision.valid,
        "summary": {
            fact.label.lower().replace(" ", "_"): str(fact)
            for fact in summary.facts(result, decision)
        },
        **{name: stored[name] for name in _FIGURES},
        "fidelity": {
            "as_meant": stored["as_meant"],
            "shortfalls": stored["measured"]["shortfalls"],
            "skew": {"capture": stored["capture"]["skew"], "replay": stored["measured"]["skew"]},
            "setup": stored["setup"],
            "steps": {
                name: {figure: pair._asdict() for figure, pair in step._asdict().items()}
                for name, step in fidelity.by_step(result).items()
            },
        },
        "decision": to_document(decision),
        "comparison": to_document(decision.comparison) if decision.comparison else None,
    }
    return orjson.dumps(document, option=orjson.OPT_INDENT_2).decode() + "\n"
