from __future__ import annotations

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from replaykit.analysis.experiments.model import Kind
from replaykit.cli.load_options import RunOptions, Targets, new_results_folder, with_run_options
from replaykit.errors import InputError
from replaykit.signals import treat_stop_signals_as_ctrl_c

if TYPE_CHECKING:
    from replaykit.workload.model import Workload

_DEFAULTS = {"rate": 60.0, "duration": 2.0}
_OVERLAPS = (4, 8, 16, 32, 64, 128, 256)
# An experiment sets its own pace, in one process, and stores no run.
_NOT_OFFERED = (
    "profile", "iterations", "speed", "concurrency", "warmup", "arrivals", "stage", "burst",
    "connections", "workers", "cluster", "abort_on_errors", "traceparent", "telemetry", "region",
    "commit", "environment", "deployment", "label",
)  # fmt: skip


def _default(workload: Workload, option: str) -> float:
    """The default rate or duration, moved within the workload's bounds if need be."""
    from replaykit.workload.options import bound_of

    bound, usual = bound_of(workload, option), _DEFAULTS[option]
    if bound is None:
        return getattr(workload.load, option) or usual
    if bound.choices:
        return float(min(bound.choices))
    return max(bound.min or 0, min(usual, bound.max or usual))


def _overlap(workload: Workload, kind: Kind, given: int | None) -> int:
    """How many requests to release at once. A mix releases that many of each of its two steps."""
    from replaykit.workload.options import bound_of

    steps, bound = 2 if kind is Kind.MIX else 1, bound_of(workload, "concurrency")
    if given not in (None, *_OVERLAPS):
        raise InputError(f"--overlap is one of {', '.join(map(str, _OVERLAPS))}")
    overlap = given or 16 // steps
    if bound and bound.max is not None and overlap * steps > bound.max:
        raise InputError(
            f"{overlap * steps} requests at once is over the workload's bound on concurrency",
            workload.where(bound.line),
            "lower --overlap, or change overridable: and have that reviewed",
        )
    return overlap


@with_run_options(without=_NOT_OFFERED)
def command(
    kind: Annotated[Kind, typer.Argument(metavar="KIND", case_sensitive=False, help="See above.")],
    path: Annotated[Path, typer.Argument(metavar="WORKLOAD", help="A workload's YAML file.")],
    target: Targets,
    options: RunOptions,
    step: Annotated[
        str | None, typer.Option(metavar="NAME", help="The subject (default: found by a survey).")
    ] = None,
    other_step: Annotated[
        str | None, typer.Option("--with", metavar="NAME", help="mix: the other step.")
    ] = None,
    key: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="hot-key: the record id's field or reference."),
    ] = None,
    records: Annotated[
        str | None, typer.Option(metavar="IDS", help="hot-key: ids that exist: 1..50 or a,b,c,d.")
    ] = None,
    overlap: Annotated[
        int | None, typer.Option(metavar="K", help="Most requests at once (default 16; mix 8).")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="R", help="Requests a second in each arm (default 60).")
    ] = None,
    duration: Annotated[
        str | None, typer.Option(metavar="TIME", help="Of one trial (default 2s).")
    ] = None,
    repeats: Annotated[int, typer.Option(metavar="N", min=2, help="Trials of each arm.")] = 3,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For results (default: new, under replaykit-results)."),
    ] = None,
    cert_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The key of --cert, if in its own file.")
    ] = None,
) -> None:
    """Find out whether requests slow each other down, and why.

    \b
    overlap  one request at a time against many at once, at the same rate
    ladder   1, 2, 4, 8 and 16 at once: is it flat, a queue, a cliff or superlinear?
    hot-key  distinct records against one shared record
    mix      an operation alone against the same operation beside another

    Exits 0 with a finding, 5 if it is inconclusive, 3 if requests failed, and 4 if the target
    could not be reached or refused the credentials.

    \b
    Example:
      replaykit experiment ladder checkout.yaml --target https://staging.example --step place_order
    """
    from replaykit.analysis.documents import clear_outputs
    from replaykit.analysis.experiments.design import Question
    from replaykit.analysis.experiments.keys import parse_records
    from replaykit.analysis.experiments.run import run_experiment
    from replaykit.reports.experiment import FILES, experiment_text, save_experiment
    from replaykit.reports.terminal import show
    from replaykit.workload.load import load_workload

    if other_step and kind is not Kind.MIX:
        raise InputError("--with is for the mix experiment", fix="drop it")
    if (key or records) and kind is not Kind.HOT_KEY:
        fix = "drop it; a client certificate's key is --cert-key here"
        raise InputError("--key and --records are for the hot-key experiment", fix=fix)
    workload = load_workload(path)
    plan = dataclasses.replace(
        options,
        rate=_default(workload, "rate") if rate is None else rate,
        duration=f"{_default(workload, 'duration'):f}s" if duration is None else duration,
        key=cert_key,
    ).plan(workload, target)
    assert plan.load.rate and plan.load.duration
    question = Question(
        kind=kind,
        rate=plan.load.rate,
        duration_s=plan.load.duration,
        repeats=repeats,
        overlap=_overlap(workload, kind, overlap),
        step=step,
        other_step=other_step,
        key=key,
        records=parse_records(records) if records else (),
    )
    folder = out or new_results_folder(f"{workload.name}-{kind}")
    clear_outputs(folder, FILES)
    treat_stop_signals_as_ctrl_c()
    experiment, exit_code = run_experiment(
        workload, plan, question, lambda line: print(line, file=sys.stderr)
    )
    show(experiment_text(experiment))
    print(f"report: {save_experiment(experiment, folder)}", file=sys.stderr)
    raise typer.Exit(exit_code)
