"""How a run ends on the command line: the gate, the stored decision and the terminal report."""

from __future__ import annotations

from collections.abc import Container, Sequence
from pathlib import Path

from replaykit.analysis.gates.decision import Decision
from replaykit.analysis.gates.gate import gate
from replaykit.analysis.gates.policy_file import policy_for
from replaykit.analysis.gates.runs import load_runs, save_judged
from replaykit.errors import ExitCode, InputError
from replaykit.reports import terminal
from replaykit.reports.run import formats
from replaykit.results.model import Result
from replaykit.workload.model import Workload


def check_gate(workload: Workload, policy: Path | None, baseline: Path | None) -> list[Result]:
    """Refuse a gate that cannot be applied, before any traffic is sent. Returns the baseline."""
    policy_for(workload, policy)
    runs = load_runs([baseline] if baseline else [])
    if any(run.context.workload_digest != workload.digest for run in runs):
        raise InputError(
            "the baseline was made with another workload",
            str(baseline),
            "make a new baseline; or replay without it, then run replaykit gate --allow-mismatch",
        )
    return runs


def conclude(
    result: Result,
    workload: Workload,
    out_dir: Path | None,
    policy: Path | None,
    baseline: Sequence[Result],
    said: Container[str] = (),
) -> ExitCode:
    """Judge the run, write result.json and decision.json in `out_dir`, and print the report."""
    return announce(result, gate(result, policy_for(workload, policy), baseline), out_dir, said)


def announce(
    result: Result, decision: Decision, out_dir: Path | None, said: Container[str] = ()
) -> ExitCode:
    """`said` are the warnings that were printed before the run."""
    if out_dir:
        save_judged(result, decision, out_dir)
        formats.refresh(result, decision, out_dir)
    terminal.show(terminal.render(result, decision, terminal.wants_colour(), said))
    return decision.exit_code
