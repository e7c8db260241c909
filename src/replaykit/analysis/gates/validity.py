"""Whether a run is evidence about the target at all."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Final

from replaykit.analysis.figures import milliseconds, number
from replaykit.analysis.gates.decision import Unfit
from replaykit.analysis.gates.fidelity import is_faithful, judge_fidelity
from replaykit.analysis.gates.limits import Trust, check_limits, scopes_of
from replaykit.analysis.gates.policy import PERCENTILES, Policy
from replaykit.results.model import Invalid, Phase, Reason, Result, Window
from replaykit.workload.units import counted

# Even failed requests say nothing about the target when the run could not reach or enter it.
FATAL: Final = (Invalid.TARGET_UNREACHABLE, Invalid.CREDENTIALS_REFUSED, Invalid.TARGET_UNSUITABLE)
INTERRUPTED: Final = Reason("interrupted", "the comparison was interrupted")
_LEAST_LAG_MS: Final = 1.0  # Less is how any timer works, and no fault.
_GATE_CODES: Final = frozenset(Unfit)


def own_faults(result: Result) -> list[Reason]:
    """Why the run is invalid under any policy."""
    reasons = [reason for reason in result.invalid if reason.code not in _GATE_CODES]
    if not reasons and not result.measured.total.sent:
        return [Reason(Unfit.NO_DATA, "no request was measured")]
    return reasons


def under_policy(result: Result, policy: Policy) -> Result:
    """The run, with its lag and its fidelity judged by this policy's limits."""
    return judge_fidelity(_excuse_lag(result, policy), policy)


def spoils_timing(invalid: Iterable[Reason]) -> bool:
    """Whether these faults make latencies unusable. Sending too little does not."""
    return any(reason.code != Invalid.LOAD_NOT_SENT for reason in invalid)


def trust_in(runs: Iterable[Result], invalid: Sequence[Reason] | None = None) -> Trust:
    """How far the runs can be trusted. With `invalid` None, their timing is not."""
    if not all(map(is_faithful, runs)):
        return Trust.UNFAITHFUL
    if invalid is None or spoils_timing(invalid):
        return Trust.INVALID
    return Trust.UNDERLOADED if invalid else Trust.VALID


def _excuse_lag(result: Result, policy: Policy) -> Result:
    """A policy's own limit on the generator's lag takes the place of the default one."""
    if policy.max_lag_ms is None or _lag_ms(result) > policy.max_lag_ms:
        return result
    kept = [reason for reason in result.invalid if reason.code != Invalid.GENERATOR_LATE]
    return replace(result, invalid=kept)


def _lag_ms(result: Result) -> float:
    return result.measured.total.phase(Phase.LAG).percentile(99)


def shortfalls(result: Result, policy: Policy) -> Iterator[Reason]:
    """Each reason why this policy cannot judge the run."""
    window = result.measured
    if window.total.sent < policy.min_requests:
        sent = counted(window.total.sent, "request")
        yield Reason(
            Unfit.TOO_FEW_REQUESTS, f"{sent} measured; the gate needs {policy.min_requests:,}"
        )
    if window.duration_s < policy.min_duration_s - 1e-3:
        lengths = f"{number(window.duration_s)} s; the gate needs {number(policy.min_duration_s)} s"
        yield Reason(Unfit.TOO_SHORT, f"the measured window is {lengths}")
    lag = _lag_ms(result)
    already_said = any(reason.code == Invalid.GENERATOR_LATE for reason in result.invalid)
    if policy.max_lag_ms is not None and lag > policy.max_lag_ms and not already_said:
        lags = f"{milliseconds(lag)}; the gate allows {milliseconds(policy.max_lag_ms)}"
        yield Reason(Unfit.LAG_OVER_LIMIT, f"the generator's p99 lag is {lags}")
    if policy.max_lag_ms is None and not already_said:
        yield from _failed_by_lag(window, policy)


def _failed_by_lag(window: Window, policy: Policy) -> Iterator[Reason]:
    """Latency counts from the due time, so our own lateness can break a rule that the target kept.

    It is a reason only if it explains every hard rule that broke.
    """
    limits = [limit for limit in policy.limits if limit.kind == "latency" and limit.level == "hard"]
    broken = [
        check for check in check_limits(window, limits, Trust.VALID) if check.outcome == "failed"
    ]
    sources = {
        f"latency.{scope}.{metric}": (stats, rank)
        for scope, stats in (scopes_of(window).items() if broken else ())
        for metric, rank in PERCENTILES.items()
    }
    for check in broken:
        stats, rank = sources[check.rule]
        lag, response = (stats.phase(p).percentile(rank) for p in (Phase.LAG, Phase.RESPONSE))
        if lag < _LEAST_LAG_MS or max(response, check.observed - lag) > check.limit:
            return
    if broken:
        why = "only because the generator was late; use a quieter machine, or add --workers"
        yield Reason(Unfit.FAILED_BY_LAG, f"{broken[0].message}, but {why}")
