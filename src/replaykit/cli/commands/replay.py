"""replaykit replay"""

from __future__ import annotations

import atexit
import gc
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from replaykit.cli.load_options import RunOptions, Targets, new_results_folder, with_run_options


@with_run_options()
def command(
    path: Annotated[Path, typer.Argument(metavar="WORKLOAD", help="A workload's YAML file.")],
    target: Targets,
    options: RunOptions,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For results (default: new, under replaykit-results)."),
    ] = None,
    policy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A gate to apply, if not the workload's.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A stored run, or a folder of runs.")
    ] = None,
    samples: Annotated[
        bool, typer.Option("--samples", help="Also log each request's times, for JTL.")
    ] = False,
    rate_ceiling: Annotated[
        float | None,
        typer.Option(min=0.001, metavar="R", help="Hold requests back past this many a second."),
    ] = None,
    concurrency_ceiling: Annotated[
        int | None, typer.Option(min=1, metavar="C", help="Never have more sessions in flight.")
    ] = None,
    debug: Annotated[
        bool, typer.Option("--debug", help="Show each request of two iterations, secrets masked.")
    ] = False,
) -> None:
    """Send a workload to a target, measure it, and give a verdict.

    Exits 0 if it passed, 3 if the target failed, 4 if the run is invalid, 5 if the comparison with
    a baseline is inconclusive, and 130 if it was interrupted.

    \b
    Example:
      replaykit replay checkout.yaml --target https://staging.example --rate 200 --duration 2m
    """
    # numpy would start a spinning thread on each core, for algebra that replay never does.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Start-up makes many objects and no garbage, and the exit need not look for any.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    from replaykit.cli.conclude import check_gate, conclude
    from replaykit.replay.measure.advice import before_run
    from replaykit.replay.measure.progress import live_progress
    from replaykit.replay.run import run
    from replaykit.workload.load import load_workload

    workload = load_workload(path)
    baseline_runs = check_gate(workload, policy, baseline)
    folder = out or new_results_folder(workload.name)
    plan = replace(options.plan(workload, target), out=folder, samples=samples)
    plan = replace(plan, rate_ceiling=rate_ceiling, concurrency_ceiling=concurrency_ceiling)
    warnings = [] if debug else list(before_run(workload, plan))
    if debug:
        from replaykit.replay.debug.transcript import run_debug

        result = run_debug(workload, plan, sys.stdout, options.speed or 0.0)
    else:
        for warning in warnings:
            print(f"warning: {warning}", file=sys.stderr)
        with live_progress(plan.load, sys.stderr) as show:
            result = run(workload, plan, show)
    exit_code = conclude(result, workload, folder, policy, baseline_runs, warnings)
    print(f"results: {folder}", file=sys.stderr)
    raise typer.Exit(exit_code)
