"""How fast and how long a trial may be, by the options, the workload and the gate."""

from __future__ import annotations

import math
import re
from typing import Final

from replaykit.analysis.capacity.rates import Rates
from replaykit.analysis.figures import number
from replaykit.analysis.gates.limits import scopes_of
from replaykit.analysis.gates.policy import Policy, covers
from replaykit.errors import InputError
from replaykit.results.model import Result
from replaykit.workload.model import Bound, Workload
from replaykit.workload.options import bound_of

TRIAL_S: Final = 10.0
_MOST_LENGTHENING: Final = 10  # How many times longer a trial may be made, to have enough requests.
_LEAST_RATE: Final = 1.0


def allowed_rates(workload: Workload, max_rate: float | None, at_least: float | None) -> Rates:
    """The rates within both the options and the workload's `overridable` bounds."""
    for option, value in (("--max-rate", max_rate), ("--at-least", at_least)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{option} must be a number above 0", fix="correct the option")
    if (bound := bound_of(workload, "rate")) is None:
        what = "the workload does not let a run set rate"
        raise InputError(what, str(workload.path), "list rate under overridable:")
    choices = tuple(map(float, bound.choices or ()))
    most = min(max_rate or math.inf, bound.max or max(choices, default=math.inf))
    least = bound.min or min(choices or (_LEAST_RATE, most, at_least or most))
    if least > most:
        what = f"--max-rate is under the workload's least rate, {number(least)}"
        raise InputError(what, workload.where(bound.line), "raise it")
    if at_least and at_least > most:
        what = f"--at-least is over the highest rate that may be tried, {number(most)}"
        raise InputError(what, fix="lower it, or raise --max-rate and the workload's bounds")
    return Rates(least, most, choices)


def captured_peak(workload: Workload) -> float:
    """The requests in the capture's busiest second; 0 for a workload that was written by hand."""
    stated = re.match(r"\d+(\.\d+)?", (workload.timeline and workload.timeline.peak) or "")
    if stated or "formats" not in workload.source:
        return float(stated[0]) if stated else 0.0
    # Imported chains hold the capture's starts and pauses, but not how long its replies took.
    seconds: dict[int, int] = {}
    for chain in workload.chains:
        at = chain.start
        for item in chain.items:
            at += (item.think.low + item.think.high) / 2
            count = len(getattr(item, "steps", [item])) * chain.weight
            seconds[int(at)] = seconds.get(int(at), 0) + count
    return float(max(seconds.values()))


def trial_lengths(workload: Workload, policy: Policy, asked: float | None) -> tuple[float, float]:
    """The usual length of a trial, and the longest; both within the workload's bounds."""
    bound = bound_of(workload, "duration")
    if asked is None:
        asked = max(TRIAL_S, policy.min_duration_s)
        if bound is None:
            asked = workload.load.duration or asked
        elif bound.choices:
            asked = min(map(float, bound.choices))
        else:
            asked = min(max(asked, bound.min or 0), bound.max or math.inf)
    if asked < policy.min_duration_s:
        what = f"the gate needs trials of {number(policy.min_duration_s)} s"
        raise InputError(what, policy.file, "raise --duration")
    if bound is None or bound.choices:
        bound = Bound(max=asked)
    return asked, min(asked * _MOST_LENGTHENING, bound.max or math.inf)


def requests_needed(result: Result, policy: Policy) -> float:
    """How many requests in this mix give every hard rule its samples, with a tenth to spare."""
    window = result.measured
    needs = [
        limit.min_samples * window.total.sent / max(scopes_of(window)[scope].sent, 1)
        for limit in policy.limits
        for scope in [_busiest_scope(result, limit.scope)]
        if limit.level == "hard" and scope
    ]
    return 1.1 * max([policy.min_requests, *needs])


def _busiest_scope(result: Result, pattern: str) -> str:
    scopes = scopes_of(result.measured)
    matched = (scope for scope in scopes if covers(pattern, scope))
    return max(matched, key=lambda scope: scopes[scope].sent, default="")
