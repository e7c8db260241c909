"""One target, set up once, on which a search runs its trials."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Final

from replaykit.analysis.gates.validity import FATAL
from replaykit.replay.plan import Plan
from replaykit.replay.run import prepare, run
from replaykit.replay.schedule.pacing import is_closed_loop
from replaykit.results.model import Result
from replaykit.workload.model import Load, Workload
from replaykit.workload.options import bound_of

_REST_S: Final = 1.0
_LONGEST_REST_S: Final = 30.0


class Stopped(Exception):
    """The search cannot go on. `verdict` is a key of EXIT_CODES."""

    def __init__(self, verdict: str, reason: str) -> None:
        super().__init__(reason)
        self.verdict, self.reason = verdict, reason


class Bench:
    """Keeps the logins and bindings from trial to trial, and rests the target in between."""

    def __init__(self, workload: Workload, plan: Plan) -> None:
        self.plan = replace(plan, is_open_ended=True, out=None)
        self._workload = workload
        self._rest_s = 0.0

    def run(
        self,
        load: Load,
        variant: Workload | None = None,
        adapt: Callable[[Plan], Plan] = lambda plan: plan,
    ) -> Result:
        """One trial of the workload, or of a `variant` that needs no other logins or records."""
        time.sleep(self._rest_s)
        # After the first time, this only renews the logins that are due.
        self.plan = prepare(self._workload, self.plan)
        result = run(variant or self._workload, adapt(replace(self.plan, load=load)))
        if result.interrupted:
            raise KeyboardInterrupt
        self.plan = replace(self.plan, is_repeat=True)
        self._rest_s = _rest_after(result)
        return result


def _rest_after(result: Result) -> float:
    """A run waits for its replies, but the target may still be at work on those that it gave up."""
    window = result.measured
    slowest_s = window.total.latency.max / 1000
    if any(failure.kind == "timeout" for failure in window.failures):
        return min(max(slowest_s, _REST_S), _LONGEST_REST_S)
    return _REST_S if window.total.failed else min(slowest_s, _REST_S)


def fatal_reason(result: Result) -> str:
    """Why the run could not reach or enter the target, or ""."""
    failed_setup = not result.measured.duration_s and not result.measured.total.sent
    reasons = (each for each in result.invalid if failed_setup or each.code in FATAL)
    return next((reason.message for reason in reasons), "")


def without_pace(workload: Workload, load: Load) -> Load:
    """The load without its stages and bursts, ready to be given one rate.

    The concurrency of a closed loop would cap that rate, so it is raised as far as the workload
    allows.
    """
    bound, cap = bound_of(workload, "concurrency"), load.concurrency
    if is_closed_loop(load) and bound is not None:
        most = max(map(float, bound.choices)) if bound.choices else bound.max
        cap = None if most is None else int(most)
    return replace(load, stages=None, burst=None, concurrency=cap)
