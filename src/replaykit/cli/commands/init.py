"""replaykit init"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from replaykit.cli.load_options import RunOptions, Targets, with_run_options

# init sets its own load, and stores no result.
_NOT_FOR_INIT = (
    "profile", "iterations", "concurrency", "warmup", "arrivals", "stage", "burst", "connections",
    "workers", "cluster", "abort_on_errors", "dataset", "random_seed", "traceparent", "telemetry",
    "region", "commit", "environment", "deployment", "label",
)  # fmt: skip
# The job has to reach the target as these runs did.
_FOR_THE_JOB = (
    "host", "sni", "http_version", "ca", "cert", "key", "insecure", "allow_captured_host",
    "no_setup", "bindings",
)  # fmt: skip


@with_run_options(without=_NOT_FOR_INIT)
def command(
    path: Annotated[Path, typer.Argument(metavar="WORKLOAD", help="A workload's YAML file.")],
    target: Targets,
    options: RunOptions,
    ci: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="github, gitlab or jenkins. Default: the project's."),
    ] = None,
    runs: Annotated[int, typer.Option(metavar="N", help="How many runs to measure.")] = 3,
) -> None:
    """Measure a healthy target, add a gate, profiles and bounds, and write a CI job.

    Whatever exists already stays as it is. Exits 3 or 4, and writes nothing, if a run fails or is
    invalid.

    \b
    Example:
      replaykit init workloads/checkout.yaml --target https://staging.example --ci github
    """
    from replaykit.ci.initialize import advice_on_failure, initialize, job_options
    from replaykit.cli.conclude import announce
    from replaykit.workload.load import load_workload

    workload = load_workload(path)
    for_the_job = job_options(workload, {name: getattr(options, name) for name in _FOR_THE_JOB})
    done = initialize(
        workload, options.plan(workload, target), options.overrides(), ci, runs,
        for_the_job, lambda line: print(line, file=sys.stderr),
    )  # fmt: skip
    if done.failure:
        exit_code = announce(done.runs[-1], done.failure, None)
        print(f"Nothing was written: a gate needs healthy runs. {advice_on_failure(workload)}")
        raise typer.Exit(exit_code)
    if done.added:
        print(f"Added: {', '.join(done.added)}")
    if done.kept:
        print(f"Left as it was: {', '.join(done.kept)}")
    if done.runs:
        print(f"The reasons are comments in {path}. Review them before you commit.")
    if done.to_do:
        print("To finish:", *(f"  - {each}" for each in done.to_do), sep="\n")
