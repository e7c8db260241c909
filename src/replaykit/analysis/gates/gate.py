"""From measurements and a policy to a verdict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from fnmatch import fnmatchcase

from replaykit.analysis.compare.comparison import ComparisonEvidence, check_breakage, weigh
from replaykit.analysis.gates import limits
from replaykit.analysis.gates.decision import (
    BaselineId,
    Check,
    Decision,
    OverrideRecord,
    PolicyId,
    Unfit,
)
from replaykit.analysis.gates.fidelity import is_faithful, judge_fidelity
from replaykit.analysis.gates.policy import Override, Policy, Regression
from replaykit.analysis.gates.validity import (
    FATAL,
    INTERRUPTED,
    own_faults,
    shortfalls,
    spoils_timing,
    trust_in,
    under_policy,
)
from replaykit.results.fidelity import share_as_meant
from replaykit.results.merge import merge_results, merge_windows
from replaykit.results.model import Reason, Result, Window
from replaykit.workload.units import counted

COMPARISON_PREFIX = "comparison-"
_BLOCKING = ("failed", "inconclusive", "no_data")


def gate(
    result: Result,
    policy: Policy | None = None,
    baseline: Sequence[Result] = (),
    *,
    allow_mismatch: bool = False,
) -> Decision:
    """Judge one run. With no policy, any failed request fails it."""
    policy = policy or Policy()
    result, *baseline = (under_policy(run, policy) for run in (result, *baseline))
    invalid = [*own_faults(result), *shortfalls(result, policy)]
    trust = trust_in([result], invalid)
    checks = [
        *limits.check_unbudgeted(result.measured, policy.limits, trust),
        *limits.check_limits(result.measured, policy.limits, trust),
    ]
    evidence = None
    if baseline and not spoils_timing(invalid):
        rule = policy.regression or Regression()
        evidence = weigh(baseline, [result], rule, False, allow_mismatch)
        if rule.level == "warn":
            evidence.warnings += [reason.message for reason in evidence.invalid]
            evidence.invalid = []
    elif policy.regression and not baseline:
        checks.append(_without_baseline(policy.regression))
    return _decide(result, policy, checks, invalid, baseline, evidence)


def compare(
    baseline: Sequence[Result],
    candidate: Sequence[Result],
    policy: Policy | None = None,
    *,
    paired: bool = False,
    allow_mismatch: bool = False,
    cut_short: Reason | None = None,
) -> tuple[Result, Decision]:
    """The candidate's runs pooled into one result, and the decision on them.

    With `paired`, the nth run of each side were made back to back. `cut_short` says why not all
    of the planned trials were made.
    """
    policy = policy or Policy()
    baseline, candidate = (
        [under_policy(run, policy) for run in side] for side in (baseline, candidate)
    )
    evidence = weigh(baseline, candidate, policy.regression or Regression(), paired, allow_mismatch)
    # Absolute limits are judged on the sound trials, when there are any.
    sound = [run for run in candidate if not (spoils_timing(own_faults(run)) or run.interrupted)]
    pooled = judge_fidelity(merge_results(sound or candidate or [Result()]), policy)
    pooled.context.run_id = COMPARISON_PREFIX + pooled.context.run_id
    if cut_short == INTERRUPTED:
        pooled.stopped = "interrupted"
    invalid = [cut_short] if cut_short else [*own_faults(pooled), *shortfalls(pooled, policy)]
    checks = limits.check_limits(pooled.measured, policy.limits, trust_in([pooled], invalid))
    if sound and len(sound) < len(candidate):
        # Error replies count even in a trial whose timing does not.
        everything = merge_windows([run.measured for run in candidate], 0)
        broken = limits.check_limits(everything, policy.limits, trust_in(candidate))
        failed = {check.rule: check for check in broken if check.outcome == "failed"}
        checks = [failed.get(check.rule, check) for check in checks]
    if not limits.has_overall_budget(policy.limits):
        checks += check_breakage(baseline, candidate)
    return pooled, _decide(pooled, policy, checks, invalid, baseline, evidence)


def _decide(
    result: Result,
    policy: Policy,
    checks: list[Check],
    invalid: list[Reason],
    baseline: Sequence[Result],
    evidence: ComparisonEvidence | None,
) -> Decision:
    now = datetime.now(UTC)
    if evidence and not spoils_timing(invalid):
        checks, invalid = checks + evidence.checks, invalid + evidence.invalid
    if result.stopped == "aborted" and _target_caused_abort(result):
        message = "the run was stopped early, since too many requests failed"
        checks = [*checks, Check("aborted", "failed", message=message)]
    if result.interrupted or any(reason.code in FATAL for reason in invalid):
        checks = [replace(check, outcome="unjudged") for check in checks]
    checks = [_soften(check) for check in checks]
    overrides = [_apply(override, checks, now.date()) for override in policy.overrides]
    outcomes = {check.outcome for check in checks}
    if not invalid and "failed" not in outcomes:
        invalid = [
            Reason(Unfit.RULE_WITHOUT_DATA, c.message) for c in checks if c.outcome == "no_data"
        ]
    verdict, reasons = _verdict(result, checks, invalid)
    if evidence:
        evidence.comparison.verdict = verdict
    return Decision(
        verdict=verdict,
        reasons=reasons,
        decided_at=now.isoformat(timespec="seconds"),
        run_id=result.context.run_id,
        policy=PolicyId(policy.name, policy.version, policy.digest),
        baseline=_identify(baseline),
        valid=not invalid,
        invalid=invalid,
        warnings=[*(evidence.warnings if evidence else ()), *_warnings(checks, overrides)],
        observed=_observed(result.measured),
        error_budget=limits.error_budget(result.measured, policy.limits),
        checks=checks,
        overrides=overrides,
        comparison=evidence.comparison if evidence else None,
    )


def _target_caused_abort(result: Result) -> bool:
    window = result.measured
    sure = limits.target_failures(window, trust=limits.Trust.UNFAITHFUL)
    return is_faithful(result) or sure * 2 > window.total.failed


def _verdict(result: Result, checks: list[Check], invalid: list[Reason]) -> tuple[str, list[str]]:
    def messages(outcome: str) -> list[str]:
        return [check.message for check in checks if check.outcome == outcome]

    if result.interrupted:
        return "interrupted", ["the run was interrupted; these are its results so far"]
    if failed := messages("failed"):
        return "failed", failed
    if invalid:
        return "invalid", [reason.message or reason.code for reason in invalid]
    if undecided := messages("inconclusive"):
        return "inconclusive", undecided
    held = messages("passed")
    excused = len(messages("warned") + messages("overridden"))
    if len(held) == 1 and not excused:
        return "passed", held
    rest = f"; {excused} did not, and only warned or had an override" if excused else ""
    return "passed", [f"{counted(len(held), 'check')} held{rest}"]


def _without_baseline(rule: Regression) -> Check:
    message = "the regression rule has no baseline"
    if rule.needs_baseline:
        message += "; give --baseline, or write `baseline: optional` in the rule"
    outcome = "no_data" if rule.needs_baseline else "unjudged"
    return Check("regression", outcome, rule.level, message=message, widened=rule.widened)


def _soften(check: Check) -> Check:
    """Turn a blocking outcome into a warning, if its rule has `level: warn`."""
    warns = check.level == "warn" and check.outcome in _BLOCKING
    return replace(check, outcome="warned") if warns else check


def _apply(override: Override, checks: list[Check], today: date) -> OverrideRecord:
    """Excuse the checks that the override names. Missing data is never excused."""
    state = "expired" if today > override.expires else "unused"
    for check in checks if state == "unused" else ():
        named = fnmatchcase(check.rule, override.rule) or check.rule.startswith(f"{override.rule}.")
        if named and check.outcome in ("failed", "inconclusive") and check.rule != "aborted":
            check.outcome, state = "overridden", "applied"
    return OverrideRecord(
        rule=override.rule,
        state=state,
        owner=override.owner,
        approved_by=override.approved_by,
        reason=override.reason,
        expires=override.expires.isoformat(),
        link=override.link,
    )


def _warnings(checks: list[Check], overrides: list[OverrideRecord]) -> Iterator[str]:
    for check in checks:
        if check.outcome == "warned":
            yield f"{check.message} (warn only)"
        elif check.outcome == "overridden":
            yield f"{check.message} (overridden)"
        elif (check.rule, check.outcome) == ("regression", "unjudged"):
            yield check.message
    for override in overrides:
        approval = f", approved by {override.approved_by}" if override.approved_by else ""
        subject = f"the override of {override.rule} ({override.owner}{approval})"
        if override.state == "expired":
            yield f"{subject} expired on {override.expires} and no longer applies"
        elif override.state == "applied":
            yield f"{subject} applies until {override.expires}: {override.reason} ({override.link})"
    yield from dict.fromkeys(
        f"{'regression' if check.rule.startswith('regression') else check.rule} was {check.widened}"
        for check in checks
        if check.widened
    )


def _identify(baseline: Sequence[Result]) -> BaselineId:
    contexts = [run.context for run in baseline]
    return BaselineId(
        run_ids=[context.run_id for context in contexts],
        commits=sorted({context.commit for context in contexts} - {""}),
        targets=sorted({target for context in contexts for target in context.targets.values()}),
    )


def _observed(window: Window) -> dict[str, float]:
    total = window.total
    observed = {"requests": total.sent, "failed": total.failed, "duration_s": window.duration_s}
    if total.not_as_meant:
        observed["as_meant"] = share_as_meant(window)
    if total.sent:
        p50, p95, p99 = total.latency.percentiles(50, 95, 99)
        observed |= {"p50_ms": p50, "p95_ms": p95, "p99_ms": p99, "error_rate": total.error_rate}
        observed["throughput"] = limits.throughput(total, window)
    return observed
