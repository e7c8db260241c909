"""replaykit capacity"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from replaykit.cli.load_options import (
    RunOptions,
    Targets,
    new_results_folder,
    seconds,
    with_run_options,
)
from replaykit.signals import treat_stop_signals_as_ctrl_c


@with_run_options(without=("iterations", "stage", "burst", "telemetry"))
def command(
    path: Annotated[Path, typer.Argument(metavar="WORKLOAD", help="A workload's YAML file.")],
    target: Targets,
    options: RunOptions,
    policy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The gate to hold, if not the workload's.")
    ] = None,
    max_rate: Annotated[
        float | None, typer.Option(metavar="R", help="Never try more requests a second.")
    ] = None,
    at_least: Annotated[
        float | None, typer.Option(metavar="R", help="Fail unless this rate is sustained.")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="R", help="The rate of the first trial.")
    ] = None,
    duration: Annotated[
        str | None, typer.Option(metavar="TIME", help="Of one trial (default 10s).")
    ] = None,
    concurrency: Annotated[
        int | None, typer.Option(metavar="C", help="Sessions in flight at most.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For capacity.json and capacity.html.")
    ] = None,
) -> None:
    """Find the highest rate at which the gate holds, in the workload's own mix.

    Exits 0 with an answer, 3 if no rate held or --at-least is not met, 4 if invalid trials hid the
    limit, 5 if the trials never agreed, and 130 if it was interrupted.

    \b
    Example:
      replaykit capacity checkout.yaml --target https://staging.example --max-rate 2000
    """
    from dataclasses import replace

    from replaykit.analysis.capacity.run import search_capacity
    from replaykit.analysis.documents import clear_outputs
    from replaykit.analysis.gates.policy_file import policy_for
    from replaykit.reports import capacity as report
    from replaykit.reports import terminal
    from replaykit.workload.load import load_workload

    workload = load_workload(path)
    gate = policy_for(workload, policy)
    plan = replace(options, rate=rate).plan(workload, target)
    folder = out or new_results_folder(f"{workload.name}-capacity")
    clear_outputs(folder, report.FILES)
    treat_stop_signals_as_ctrl_c()  # Between trials too.
    found = search_capacity(
        workload,
        plan,
        gate,
        max_rate=max_rate,
        at_least=at_least,
        duration=None if duration is None else seconds(duration, "--duration"),
        concurrency=concurrency,
        on_trial=lambda *trial: print(report.progress_line(*trial), file=sys.stderr),
    )
    report.save(found, folder)
    terminal.show(report.render(found, terminal.wants_colour()))
    print(f"results: {folder}", file=sys.stderr)
    raise typer.Exit(found.exit_code)
