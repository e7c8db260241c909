"""replaykit report"""

from __future__ import annotations

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from replaykit.errors import InputError


class ReportFormat(StrEnum):
    TERMINAL = "terminal"
    JSON = "json"
    CSV = "csv"
    JTL = "jtl"
    JUNIT = "junit"
    MARKDOWN = "markdown"
    HTML = "html"


_BY_SUFFIX = {f".{name}": name for name in ReportFormat} | {
    ".htm": ReportFormat.HTML,
    ".md": ReportFormat.MARKDOWN,
    ".xml": ReportFormat.JUNIT,
}


def command(
    run: Annotated[
        Path, typer.Argument(metavar="RUN_DIR", help="A folder that replay or compare wrote.")
    ],
    format_: Annotated[
        ReportFormat | None,
        typer.Option(
            "--format", case_sensitive=False, help="By default, from FILE's ending, or terminal."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="Write here, not to standard output."),
    ] = None,
    all_: Annotated[
        bool,
        typer.Option(
            "--all",
            help="Write report.html, report.md, report.csv, junit.xml and, from a sample log, "
            "samples.jtl into RUN_DIR.",
        ),
    ] = False,
) -> None:
    """Report on a stored run or comparison. Exits 0 whatever its verdict.

    \b
    Example:
      replaykit report runs/today --format html -o report.html
    """
    from replaykit.analysis.gates.runs import folder_of, load_judged, stored_files
    from replaykit.reports import terminal
    from replaykit.reports.run import formats

    if all_ and (format_ or output):
        raise InputError("--all chooses its own formats and files", fix="drop --format and -o")
    result, decision = load_judged(run)
    folder = folder_of(run)
    if output and output.resolve() in stored_files(folder):
        raise InputError(
            "the report would replace the run's data", str(output), "name another file"
        )
    name = format_ or _BY_SUFFIX.get(output.suffix.lower() if output else "", ReportFormat.TERMINAL)
    if all_:
        for path in formats.write_all(result, decision, folder):
            terminal.show(f"wrote {path}\n")
    elif output:
        formats.write_report(formats.render(name, result, decision, folder), output)
        terminal.show(f"wrote {output}\n")
    elif name == ReportFormat.TERMINAL:
        terminal.show(terminal.render(result, decision, terminal.wants_colour()))
    else:
        pieces = formats.render(name, result, decision, folder)
        sys.stdout.buffer.writelines(piece.encode() for piece in pieces)
