"""Absolute rules: latency, throughput and the error budget of one run."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum

from replaykit.analysis.figures import milliseconds, number, percent, quantity
from replaykit.analysis.gates.decision import Check, ErrorBudget
from replaykit.analysis.gates.policy import OVERALL, PERCENTILES, Limit, covers
from replaykit.results.histogram import Histogram
from replaykit.results.model import Cause, Failure, Phase, Stats, Window
from replaykit.workload.units import counted


class Trust(Enum):
    """On a run that is not valid, only failures that are surely the target's can fail a rule."""

    VALID = "valid"
    UNDERLOADED = "underloaded"  # Less was sent than asked for; the replies' own times hold.
    INVALID = "invalid"
    UNFAITHFUL = "unfaithful"  # Invalid, and too few of its requests were as meant.


_NO_FAILURES = Limit(kind="errors", value=0, unit="count")


def scopes_of(window: Window) -> dict[str, Stats]:
    return {OVERALL: window.total, **window.steps}


def throughput(stats: Stats, window: Window) -> float:
    """Successful requests a second."""
    return (stats.sent - stats.failed) / window.duration_s if window.duration_s else 0.0


def has_overall_budget(limits: Sequence[Limit]) -> bool:
    return any(
        limit.kind in ("errors", "failed_sessions") and limit.scope == OVERALL for limit in limits
    )


def check_limits(window: Window, limits: Sequence[Limit], trust: Trust) -> list[Check]:
    scopes = scopes_of(window)
    named = {(limit.kind, limit.scope, limit.metric) for limit in limits}
    checks = []
    for limit in limits:
        if "*" not in limit.scope:
            checks.append(_check(limit, scopes.get(limit.scope, Stats()), window, trust))
            continue
        matched = [
            _check(replace(limit, scope=scope), stats, window, trust)
            for scope, stats in scopes.items()
            if covers(limit.scope, scope) and (limit.kind, scope, limit.metric) not in named
        ]
        if any(check.outcome != "no_data" for check in matched):
            # A pattern also matches rare steps, which the policy did not ask for by name.
            matched = [
                replace(c, outcome="unjudged") if c.outcome == "no_data" else c for c in matched
            ]
        elif not any(covers(limit.scope, scope) for scope in scopes):
            matched = [_check(limit, Stats(), window, trust)]
        checks += matched
    return checks


def check_unbudgeted(window: Window, limits: Sequence[Limit], trust: Trust) -> Iterator[Check]:
    """Allow no failure where no rule gives a budget, so that fast errors cannot pass a gate."""
    if has_overall_budget(limits):
        return
    patterns = [limit.scope for limit in limits if limit.kind == "errors"]
    if not patterns:
        yield _check(_NO_FAILURES, window.total, window, trust)
        return
    for step, stats in window.steps.items():
        if stats.failed and not any(covers(pattern, step) for pattern in patterns):
            yield _check(replace(_NO_FAILURES, scope=step), stats, window, trust)


def error_budget(window: Window, limits: Sequence[Limit]) -> ErrorBudget:
    overall = (limit for limit in limits if (limit.kind, limit.scope) == ("errors", OVERALL))
    allowed = _allowed(next(overall, _NO_FAILURES), window.total.sent)
    return ErrorBudget(allowed, window.total.failed, max(0, allowed - window.total.failed))


def _check(limit: Limit, stats: Stats, window: Window, trust: Trust) -> Check:
    parts = [limit.kind] if limit.kind == "failed_sessions" else [limit.kind, limit.scope]
    check = Check(
        rule=".".join([*parts, limit.metric]).rstrip("."),
        level=limit.level,
        limit=limit.value,
        unit=limit.unit,
        samples=stats.sent,
        widened=limit.widened,
    )
    if not stats.sent:
        return replace(check, outcome="no_data", message=f"{limit.scope}: no request was measured")
    if limit.kind in ("errors", "failed_sessions"):
        return _check_budget(check, limit, stats, window, trust)
    if limit.kind == "latency":
        check = _check_latency(check, limit, stats.latency)
        if trust is Trust.UNDERLOADED:
            # The latency includes waiting to be sent, which the concurrency cap may have caused.
            alone = _check_latency(check, limit, stats.phase(Phase.RESPONSE))
            if alone.outcome == "failed":
                return alone
        if trust is Trust.UNDERLOADED or (trust is Trust.VALID and check.outcome != "failed"):
            stalled = _check_stalls(check, limit, stats, window)
            if stalled:
                return stalled
    else:
        check = _check_throughput(check, limit, throughput(stats, window))
        if check.outcome == "failed" and (why := _excuse_for_throughput(limit, stats, window)):
            check = replace(check, outcome="no_data", message=f"{check.message}, but {why}")
    if trust is Trust.VALID:
        return check
    return replace(check, outcome="unjudged", message=f"{check.message} (on an invalid run)")


def _excuse_for_throughput(limit: Limit, stats: Stats, window: Window) -> str:
    """Why the run, and not the target, kept the throughput too low; or ""."""
    passed, asked_s = stats.sent - stats.failed, window.duration_s - window.overrun_s
    if passed + stats.not_as_meant >= limit.value * window.duration_s:
        return "only by the requests that were not as meant"
    if window.overrun_s and passed >= limit.value * asked_s:
        return (
            f"only because the sessions took {number(window.overrun_s)} s more to send their "
            "requests; add a --warmup as long as a session, or lengthen --duration"
        )
    return "the rate ceiling held requests back" if window.held_by_ceiling else ""


def _check_stalls(check: Check, limit: Limit, stats: Stats, window: Window) -> Check | None:
    """Correct for coordinated omission.

    A stalled target gets few requests, so the percentile may miss the stall. The rule still fails
    if requests at an even pace would have broken it.
    """
    if limit.scope != OVERALL and stats.latency.max <= limit.value:
        return None  # This step was not one of those that waited.
    over = [stall for stall in window.stalls if stall.length_s * 1000 > limit.value]
    # A request that comes near the end of a stall is still answered in time.
    late_s = sum(stall.lost_s * (1 - limit.value / 1000 / stall.length_s) for stall in over)
    if late_s <= window.duration_s * (1 - PERCENTILES[limit.metric] / 100):
        return None
    message = (
        f"{limit.scope} {limit.metric} is over the limit of {milliseconds(limit.value)}: "
        + _silence(sum(stall.lost_s for stall in over), window)
    )
    longest_ms = max(stall.length_s for stall in over) * 1000
    return replace(check, outcome="failed", observed=longest_ms, message=message)


def _silence(lost_s: float, window: Window) -> str:
    return f"the target answered nothing for {number(lost_s)} s of {number(window.duration_s)} s"


def _check_latency(check: Check, limit: Limit, latency: Histogram) -> Check:
    rank, count = PERCENTILES[limit.metric], latency.count
    observed = latency.percentile(rank)
    over = observed > limit.value
    subject = f"{limit.scope} {limit.metric}"
    if count < limit.min_samples:
        # A slow target yields few samples. The rule is judged anyway if the slow ones would break
        # it even with the full count.
        slow = sum(times for value, times in latency.points() if value > limit.value)
        if slow <= limit.min_samples * (100 - rank) / 100 + 1e-6:
            message = f"{subject} needs {limit.min_samples:,} samples and has {count:,}"
            return replace(check, outcome="no_data", observed=observed, message=message)
    message = (
        f"{subject} is {milliseconds(observed)}, "
        f"{'over' if over else 'within'} the limit of {milliseconds(limit.value)}"
    )
    return replace(check, outcome=_outcome(over), observed=observed, message=message)


def _check_throughput(check: Check, limit: Limit, observed: float) -> Check:
    under = observed < limit.value
    message = (
        f"{limit.scope} throughput is {number(observed)}/s, "
        f"{'under' if under else 'not under'} the minimum of {number(limit.value)}/s"
    )
    return replace(check, outcome=_outcome(under), observed=observed, message=message)


def _check_budget(check: Check, limit: Limit, stats: Stats, window: Window, trust: Trust) -> Check:
    if limit.kind == "failed_sessions":
        failed, total, noun = window.sessions.failed, window.sessions.started, "session"
    else:
        failed, total, noun = stats.failed, stats.sent, "request"
    allowed, share = _allowed(limit, total), failed / (total or 1)
    outcome = _outcome(failed > allowed)
    if outcome == "failed" and trust is not Trust.VALID:
        # The rule must be broken even if all that were not as meant would have succeeded.
        at_best = _allowed(limit, total + (stats.not_as_meant if noun == "request" else 0))
        if target_failures(window, limit.scope, trust) <= at_best:
            outcome = "unjudged"
    message = (
        ("" if limit.scope == OVERALL else f"{limit.scope}: ")
        + f"{failed:,} of {counted(total, noun)} failed"
        + (f" ({percent(share)})" if failed else "")
        + (f"; the budget is {quantity(limit.value, limit.unit)}" if limit.value else "")
    )
    # Requests that time out hold back those behind them, and so are few. The share of time lost to
    # them is therefore checked against the budget too.
    lost_s = sum(stall.lost_s for stall in window.stalls if stall.timed_out)
    waited = limit.scope == OVERALL or any(
        (failure.step, failure.kind) == (limit.scope, "timeout") for failure in window.failures
    )
    is_timed = trust in (Trust.VALID, Trust.UNDERLOADED) and window.duration_s
    if outcome == "passed" and lost_s and waited and is_timed:
        lost = min(lost_s / window.duration_s, 1.0)
        if lost > limit.value if limit.unit == "fraction" else int(lost * total) > allowed:
            outcome, share, failed = "failed", lost, int(lost * total)
            message += f", but {_silence(lost_s, window)} ({percent(lost)})"
    observed = share if limit.unit == "fraction" else failed
    return replace(check, outcome=outcome, observed=float(observed), samples=total, message=message)


def target_failures(window: Window, scope: str = OVERALL, trust: Trust = Trust.INVALID) -> int:
    """Failed requests that neither a struggling generator nor an unfaithful run can explain."""
    doubtful = sum(
        failure.count
        for failure in window.failures
        if scope in (OVERALL, failure.step) and _is_doubtful(failure, window, trust)
    )
    return scopes_of(window)[scope].failed - doubtful


def _is_doubtful(failure: Failure, window: Window, trust: Trust) -> bool:
    if failure.kind == "generator_error":
        return True
    if failure.kind == "timeout":
        return trust is not Trust.UNDERLOADED
    if trust is not Trust.UNFAITHFUL:
        return False
    if failure.lacked == Cause.NO_CREDENTIALS:
        stats = window.steps.get(failure.step, Stats())
        if stats.sent == stats.failed:  # Nothing shows that the step works without them.
            return True
    elif failure.lacked:
        return True
    # A target without the data may well refuse a request, or answer with an empty list.
    is_answer = failure.kind in ("expect_mismatch", "capture_missing", "bad_value")
    return is_answer and failure.status < 500


def _allowed(limit: Limit, total: int) -> int:
    return math.floor(limit.value * (total if limit.unit == "fraction" else 1) + 1e-9)


def _outcome(broken: bool) -> str:
    return "failed" if broken else "passed"
