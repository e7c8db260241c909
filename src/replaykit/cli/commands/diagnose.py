from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer


def _run_paths(paths: list[Path]) -> list[Path]:
    """Each run once; a folder that is not a run stands for the runs inside it."""
    found = {}
    for path in paths:
        inside = [] if (path / "result.json").is_file() else sorted(path.glob("*/result.json"))
        for run in inside or [path]:
            run = run.parent if run.name == "result.json" and run.is_file() else run
            found[run.resolve()] = run
    return list(found.values())


def command(
    runs: Annotated[
        list[Path],
        typer.Argument(metavar="RUN...", help="Folders that replay --out wrote, or their parent."),
    ],
    target_log: Annotated[
        Path | None, typer.Option(help="The target's log, to line up with the slow moments.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Name the causes of slow or flaky results, with evidence and the next thing to try.

    One run shows cold starts, pauses, drift and the like. Several runs also show causes that
    follow the runner, the clock or the order of the runs. Exits 0 whatever it finds.

    \b
    Example:
      replaykit diagnose results/monday results/tuesday --target-log app.log
    """
    from replaykit.analysis.diagnosis import diagnose
    from replaykit.reports.diagnosis import diagnosis_json, diagnosis_text
    from replaykit.results.store import load_result

    paths = _run_paths(runs)
    diagnosis = diagnose([load_result(path) for path in paths], target_log, list(map(str, paths)))
    print(diagnosis_json(diagnosis) if as_json else diagnosis_text(diagnosis))
