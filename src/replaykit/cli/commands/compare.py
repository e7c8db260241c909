"""replaykit compare"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from replaykit.cli.load_options import RunOptions, with_run_options
from replaykit.errors import InputError


@with_run_options(without=("telemetry",))
def command(
    baseline: Annotated[
        list[str],
        typer.Option(
            metavar="URL|DIR",
            help="The build to compare with: [SERVICE=]URL, or with no WORKLOAD a stored run "
            "or a folder of runs. Repeatable.",
        ),
    ],
    candidate: Annotated[
        list[str], typer.Option(metavar="URL|DIR", help="The build under test, in the same way.")
    ],
    options: RunOptions,
    path: Annotated[
        Path | None, typer.Argument(metavar="[WORKLOAD]", help="The workload to run on both.")
    ] = None,
    pairs: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, metavar="N", help="Pairs of trials (default 12)."),
    ] = None,
    tolerance: Annotated[
        str | None,
        typer.Option(metavar="PERCENT", help="How much worse is allowed (default 10%)."),
    ] = None,
    policy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A gate to apply, if not the workload's.")
    ] = None,
    reset: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="A shell command to run before each trial."),
    ] = None,
    baseline_commit: Annotated[
        str, typer.Option(metavar="SHA", help="The baseline's commit, for the reports.")
    ] = "",
    paired: Annotated[
        bool, typer.Option("--paired", help="The nth stored runs were made back to back.")
    ] = False,
    allow_mismatch: Annotated[
        bool, typer.Option("--allow-mismatch", help="Compare runs made under other conditions.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For results (default: new, under replaykit-results)."),
    ] = None,
) -> None:
    """Tell whether a candidate is slower than a baseline, from interleaved pairs or stored runs.

    The load options describe one trial, which is one side of one pair. Exits 0 if a change over
    the tolerance is ruled out, 3 if it is shown, 4 if the trials are invalid and 5 otherwise.

    \b
    Example:
      replaykit compare checkout.yaml --baseline https://main.staging.example \\
        --candidate https://pr-7.staging.example --rate 200 --duration 10s
    """
    from replaykit.cli.comparing import compare_live, compare_stored

    if any(("://" in side) != bool(path) for side in (*baseline, *candidate)):
        raise InputError(
            "a workload goes with URLs, and stored runs with no workload",
            fix="write compare WORKLOAD --baseline URL --candidate URL, "
            "or compare --baseline DIR --candidate DIR",
        )
    if path:
        sides = {"baseline": baseline, "candidate": candidate}
        raise typer.Exit(
            compare_live(
                path, sides, options, pairs or 12, reset, baseline_commit, policy, tolerance, out
            )
        )
    if pairs or reset or baseline_commit or options != RunOptions():
        raise InputError("stored runs take no load options, --pairs or --reset", fix="drop them")
    raise typer.Exit(
        compare_stored(baseline, candidate, paired, allow_mismatch, policy, tolerance, out)
    )
