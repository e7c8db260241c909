from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class DiffFormat(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"


def command(
    old: Annotated[Path, typer.Argument(help="The earlier workload.")],
    new: Annotated[Path, typer.Argument(help="The later workload.")],
    form: Annotated[
        DiffFormat,
        typer.Option("--format", case_sensitive=False, help="Markdown suits a pull request."),
    ] = DiffFormat.TEXT,
    show_all: Annotated[
        bool, typer.Option("--all", help="Also list likely stand-ins and small drift.")
    ] = False,
) -> None:
    """Say what changed in meaning between two workloads.

    Compares services, endpoints, mix, order, delays, fields, expectations, uniqueness, bounds and
    gates. Exits 0 whether or not they differ.

    \b
    Example:
      replaykit diff old/checkout.yaml workloads/checkout.yaml --format markdown
    """
    from replaykit.workload.load import load_workload
    from replaykit.workload.review.diff import diff_workloads
    from replaykit.workload.review.diff_text import markdown_lines, text_lines

    changes = diff_workloads(load_workload(old), load_workload(new))
    shown = [change for change in changes if show_all or not change.minor]
    render = markdown_lines if form is DiffFormat.MARKDOWN else text_lines
    print(*render(shown, len(changes) - len(shown)), sep="\n")
