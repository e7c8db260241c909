"""Whether a run is evidence about the target at all."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Final

from replaykit.analysis.figures import counted, milliseconds, number
from replaykit.analysis.policy import Policy
from replaykit.results.model import Invalid, Phase, Reason, Result

# Even failed requests say nothing about the target when the run could not reach or enter it.
FATAL: Final = (Invalid.TARGET_UNREACHABLE, Invalid.CREDENTIALS_REFUSED)
INTERRUPTED: Final = Reason("interrupted", "the comparison was interrupted")
# Reasons that a gate gave. They are dropped when the run is judged again.
_GATE_CODES: Final = (
    "no_data", "too_few_requests", "too_short", "lag_over_limit", "rule_without_data",
    "not_comparable", "unusable_baseline",
)  # fmt: skip


def own_faults(result: Result) -> list[Reason]:
    """Why the run is invalid under any policy."""
    reasons = [reason for reason in result.invalid if reason.code not in _GATE_CODES]
    if not reasons and not result.measured.total.sent:
        return [Reason("no_data", "no request was measured")]
    return reasons


def excuse_lag(result: Result, policy: Policy) -> Result:
    """A policy's own limit on the generator's lag takes the place of the default one."""
    if policy.max_lag_ms is None or _lag_ms(result) > policy.max_lag_ms:
        return result
    kept = [reason for reason in result.invalid if reason.code != Invalid.GENERATOR_LATE]
    return replace(result, invalid=kept)


def _lag_ms(result: Result) -> float:
    return result.measured.total.phase(Phase.LAG).percentile(99)


def shortfalls(result: Result, policy: Policy) -> Iterator[Reason]:
    """Each of the policy's `invalid_if` conditions that holds."""
    window = result.measured
    if window.total.sent < policy.min_requests:
        sent = counted(window.total.sent, "request")
        yield Reason("too_few_requests", f"{sent} measured; the gate needs {policy.min_requests:,}")
    if window.duration_s < policy.min_duration_s - 1e-3:
        lengths = f"{number(window.duration_s)} s; the gate needs {number(policy.min_duration_s)} s"
        yield Reason("too_short", f"the measured window is {lengths}")
    lag = _lag_ms(result)
    already_said = any(reason.code == Invalid.GENERATOR_LATE for reason in result.invalid)
    if policy.max_lag_ms is not None and lag > policy.max_lag_ms and not already_said:
        lags = f"{milliseconds(lag)}; the gate allows {milliseconds(policy.max_lag_ms)}"
        yield Reason("lag_over_limit", f"the generator's p99 lag is {lags}")
