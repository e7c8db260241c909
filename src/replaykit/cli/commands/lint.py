from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from replaykit.errors import ExitCode, InputError

if TYPE_CHECKING:
    from replaykit.workload.model import Workload


def _load(path: Path) -> Workload | None:
    """None for another kind of YAML file, which a pre-commit hook is also handed."""
    from replaykit.files import read_text
    from replaykit.workload.load import MAX_WORKLOAD_BYTES, looks_like_workload, parse_workload

    text = read_text(path, "workload", MAX_WORKLOAD_BYTES)
    if path.suffix.lower() in (".yaml", ".yml") and not looks_like_workload(text):
        return None
    return parse_workload(text, path)


def _problems(workload: Workload) -> Iterator[tuple[str, InputError]]:
    from replaykit.analysis.gates.policy_file import policy_for
    from replaykit.files import read_text
    from replaykit.merge.outcome import conflict_lines
    from replaykit.sanitize.lint.audit import audit_workload
    from replaykit.workload.review.lint import lint_workload

    try:
        policy_for(workload)
    except InputError as error:
        yield "error", error
    for line in conflict_lines(read_text(workload.path, "workload")):
        what, fix = "an update left a conflict here", "settle it, and delete the comment"
        yield "warning", InputError(what, workload.where(line), fix)
    seen = set()  # Two checks that read one broken file report the same thing.
    for check in (lint_workload, audit_workload):
        try:
            for level, where, what, fix in check(workload):
                seen.add((what, where))
                yield level, InputError(what, where, fix)
        except InputError as error:
            if (error.what, error.where) not in seen:
                yield "error", error


def command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Workload files.")],
) -> None:
    """Check workloads for mistakes, stale data files, secrets and personal data.

    Exits 2 on any error, and 0 on warnings alone. YAML files that are not workloads are skipped,
    so it can run as a pre-commit hook.

    \b
    Example:
      replaykit lint workloads/*.yaml
    """
    from replaykit.workload.units import counted

    tally = Counter[str]()
    for path in files:
        try:
            if (workload := _load(path)) is None:
                print(f"skipped {path}: not a workload")
                continue
            problems = list(_problems(workload))
        except InputError as error:
            problems = [("error", error)]
        tally["workload"] += 1
        for level, problem in problems:
            tally[level] += 1
            print(f"{level}: {problem}")
    workloads, errors, warnings = (counted(tally[k], k) for k in ("workload", "error", "warning"))
    print(f"{workloads} checked: {errors}, {warnings}")
    if tally["error"]:
        raise typer.Exit(ExitCode.BAD_INPUT)
