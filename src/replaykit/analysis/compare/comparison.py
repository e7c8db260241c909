"""A candidate's runs against a baseline's: which of them count, and what they show."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Final

from replaykit.analysis.compare.changes import check_changes, compare_windows
from replaykit.analysis.compare.comparability import mismatches
from replaykit.analysis.figures import percent
from replaykit.analysis.gates.decision import Check, Comparison, Trial, Unfit
from replaykit.analysis.gates.fidelity import is_faithful
from replaykit.analysis.gates.limits import target_failures, throughput
from replaykit.analysis.gates.policy import Regression
from replaykit.analysis.gates.validity import own_faults, spoils_timing, trust_in
from replaykit.results.model import Reason, Result
from replaykit.workload.units import counted

_MOST: Final = 0.5


@dataclass
class ComparisonEvidence:
    comparison: Comparison
    checks: list[Check] = field(default_factory=list)
    invalid: list[Reason] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def weigh(
    baseline: Sequence[Result],
    candidate: Sequence[Result],
    rule: Regression,
    paired: bool,
    allow_mismatch: bool,
) -> ComparisonEvidence:
    trials = [*_trials("baseline", baseline), *_trials("candidate", candidate)]
    differences = mismatches([*baseline, *candidate], rule.match_labels)
    comparison = Comparison(paired=paired, mismatches=differences, trials=trials)
    evidence = ComparisonEvidence(comparison)
    if differences and not allow_mismatch:
        advice = "run both alike, or insist with --allow-mismatch"
        message = f"the runs were not compared: {'; '.join(differences)}; {advice}"
        evidence.invalid.append(Reason(Unfit.NOT_COMPARABLE, message))
        return evidence
    if differences:
        evidence.warnings.append(f"unlike runs were compared on request: {'; '.join(differences)}")
    before, after = _usable(baseline, candidate, paired)
    noun = "pair" if paired else "run"
    if left_out := next((trial for trial in trials if trial.left_out), None):
        total = max(len(baseline), len(candidate)) if paired else len(trials)
        lost = total - len(before) - (0 if paired else len(after))
        message = (
            f"{lost} of {counted(total, noun)} left out as invalid "
            f"({left_out.side} {left_out.number}: {left_out.left_out})"
        )
        if lost * 2 > total or not before or not after:
            evidence.invalid.append(Reason(Unfit.UNUSABLE_BASELINE, message))
            return evidence
        evidence.warnings.append(message)
    if not before or not after:
        evidence.invalid.append(Reason(Unfit.NO_DATA, f"no {noun} was completed"))
        return evidence
    if (share := _error_rate(before)) > _MOST:
        message = f"the baseline failed {percent(share)} of its requests, so it sets no standard"
        evidence.invalid.append(Reason(Unfit.UNUSABLE_BASELINE, message))
        return evidence
    comparison.baseline_runs, comparison.candidate_runs = len(before), len(after)
    for run in before:
        comparison.baseline_latency.merge(run.measured.total.latency)
    comparison.changes, comparison.comparisons = compare_windows(
        [run.measured for run in before], [run.measured for run in after], rule, paired
    )
    comparison.more_trials = max(each.more_trials for each in comparison.changes if each.decides)
    latencies = (each for each in comparison.changes if each.decides and each.unit == "ms")
    if any(0 < each.baseline * rule.tolerance < rule.ignore_under_ms for each in latencies):
        comparison.ignore_under_ms = rule.ignore_under_ms
    evidence.checks = check_changes(comparison.changes, rule, noun)
    return evidence


def check_breakage(baseline: Sequence[Result], candidate: Sequence[Result]) -> Iterator[Check]:
    """Errors that need no statistics: most requests fail, or they fail only on the candidate."""
    if _error_rate(baseline) > _MOST:
        return  # Then the data or the environment is at fault, and neither build.
    failures = [target_failures(run.measured, trust=trust_in([run])) for run in candidate]
    sent = sum(run.measured.total.sent + run.measured.total.not_as_meant for run in candidate)
    share = sum(failures) / (sent or 1)
    # A baseline that lacked the data never met the requests that could have failed.
    is_clean = not _error_rate(baseline) and all(map(is_faithful, baseline))
    is_new = is_clean and sum(map(bool, failures)) * 2 >= len(candidate)
    if share > _MOST or (share and is_new):
        message = (
            f"the candidate failed {sum(failures):,} of {counted(sent, 'request')} "
            f"({percent(share)}), and the baseline {percent(_error_rate(baseline))}"
        )
        yield Check(
            "errors.overall",
            "failed",
            observed=share,
            unit="fraction",
            samples=sent,
            message=message,
        )


def _fault(run: Result, side: str) -> str:
    """A candidate that could not take the load is evidence, where the baseline took it."""
    if run.interrupted:
        return "it was interrupted"
    faults = own_faults(run)
    if side == "candidate" and not spoils_timing(faults):
        return ""
    return next((reason.message or reason.code for reason in faults), "")


def _usable(
    baseline: Sequence[Result], candidate: Sequence[Result], paired: bool
) -> tuple[list[Result], list[Result]]:
    if not paired:
        return (
            [run for run in baseline if not _fault(run, "baseline")],
            [run for run in candidate if not _fault(run, "candidate")],
        )
    pairs = [
        (before, after)
        for before, after in zip(baseline, candidate, strict=False)
        if not (_fault(before, "baseline") or _fault(after, "candidate"))
    ]
    return [before for before, _ in pairs], [after for _, after in pairs]


def _error_rate(runs: Sequence[Result]) -> float:
    totals = [run.measured.total for run in runs]
    return sum(total.failed for total in totals) / (sum(total.sent for total in totals) or 1)


def _trials(side: str, runs: Sequence[Result]) -> Iterator[Trial]:
    for number, run in enumerate(runs, 1):
        total = run.measured.total
        p50, p95, p99 = total.latency.percentiles(50, 95, 99)
        yield Trial(
            side=side,
            number=number,
            run_id=run.context.run_id,
            started_at=run.context.started_at,
            requests=total.sent,
            failed=total.failed,
            rate=throughput(total, run.measured),
            p50_ms=p50,
            p95_ms=p95,
            p99_ms=p99,
            left_out=_fault(run, side),
        )
