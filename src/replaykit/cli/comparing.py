"""The two ways in which `replaykit compare` gets its runs."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from replaykit.analysis.compare.pairs import run_pairs
from replaykit.analysis.figures import percent
from replaykit.analysis.gates.decision import Decision
from replaykit.analysis.gates.gate import compare
from replaykit.analysis.gates.policy import Policy, Regression
from replaykit.analysis.gates.policy_file import load_policy, policy_for
from replaykit.analysis.gates.runs import folder_of, load_runs, runs_in
from replaykit.cli.conclude import announce
from replaykit.cli.load_options import RunOptions, new_results_folder
from replaykit.errors import ExitCode, InputError
from replaykit.reports.run import formats, summary
from replaykit.results.model import Result
from replaykit.signals import treat_stop_signals_as_ctrl_c
from replaykit.workload.load import load_workload
from replaykit.workload.units import counted, parse_percent


def compare_live(
    path: Path,
    targets: Mapping[str, Sequence[str]],
    options: RunOptions,
    count: int,
    reset: str | None,
    baseline_commit: str,
    policy_file: Path | None,
    tolerance: str | None,
    out: Path | None,
) -> ExitCode:
    workload = load_workload(path)
    policy = _with_tolerance(policy_for(workload, policy_file), tolerance)
    plans = {
        "baseline": replace(options, commit=baseline_commit, deployment=None).plan(
            workload, targets["baseline"]
        ),
        "candidate": options.plan(workload, targets["candidate"]),
    }
    folder = out or new_results_folder(workload.name)

    def show(pair: int, side: str, trial: Result) -> None:
        total = trial.measured.total
        p50, p95 = summary.latencies(total, 50, 95)
        figures = f"{counted(total.sent, 'request')}, {total.failed:,} failed, p50 {p50}, p95 {p95}"
        print(f"pair {pair}/{count} {side:9}  {figures}", file=sys.stderr)

    treat_stop_signals_as_ctrl_c()  # Between runs too.
    pairs = run_pairs(workload, plans, count, folder, reset, show)
    judged = compare(
        pairs.baseline, pairs.candidate, policy, paired=True, cut_short=pairs.cut_short
    )
    return _finish(*judged, folder)


def compare_stored(
    baseline: Sequence[str],
    candidate: Sequence[str],
    paired: bool,
    allow_mismatch: bool,
    policy_file: Path | None,
    tolerance: str | None,
    out: Path | None,
) -> ExitCode:
    policy = _with_tolerance(load_policy(policy_file) if policy_file else None, tolerance)
    before, after = load_runs(map(Path, baseline)), load_runs(map(Path, candidate))
    old, new = (
        {folder_of(run).resolve() for place in side for run in runs_in(Path(place))}
        for side in (baseline, candidate)
    )
    if shared := old & new:
        raise InputError("a run is on both sides", str(min(shared)), "name it on one side only")
    if out and out.resolve() in old | new:
        raise InputError("--out is one of the runs to compare", str(out), "name another folder")
    if paired and len(before) != len(after):
        what = f"--paired needs as many runs on each side; there are {len(before)} and {len(after)}"
        raise InputError(what, fix="drop --paired, or the runs that have no partner")
    judged = compare(before, after, policy, paired=paired, allow_mismatch=allow_mismatch)
    return _finish(*judged, out or new_results_folder(after[0].context.workload or "comparison"))


def _finish(pooled: Result, decision: Decision, folder: Path) -> ExitCode:
    exit_code = announce(pooled, decision, folder)
    report = formats.write_all(pooled, decision, folder)[0]
    print(f"report: {report}", file=sys.stderr)
    return exit_code


def _with_tolerance(policy: Policy | None, text: str | None) -> Policy | None:
    if text is None:
        return policy
    try:
        tolerance = parse_percent(text)
    except ValueError as error:
        raise InputError("--tolerance is not a percentage", fix=str(error)) from None
    policy = policy or Policy()
    rule = policy.regression or Regression()
    if policy.regression and tolerance > rule.tolerance:
        widened = f"widened from {percent(rule.tolerance)} by --tolerance, with no cause named"
        rule = replace(rule, widened=widened)
    return replace(policy, regression=replace(rule, tolerance=tolerance))
