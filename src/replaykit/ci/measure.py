"""A few short runs at a load that a healthy target carries with ease."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Final

from replaykit.analysis.figures import milliseconds
from replaykit.analysis.gates.decision import Decision
from replaykit.analysis.gates.gate import gate
from replaykit.analysis.gates.policy import Limit, Policy
from replaykit.replay.plan import Plan
from replaykit.replay.run import run
from replaykit.results.model import Result
from replaykit.workload.model import Load, Workload
from replaykit.workload.options import bound_of, describe_load, resolve_load

MAX_RATE: Final = 50
SMOKE_S: Final = 30
_BUSY_SHARE: Final = 0.5  # Of the time of one connection, so that no queue forms.
_PROBE_S: Final = 3.0
_RUN_S, _LONGEST_RUN_S, _REQUESTS_IN_A_RUN = 10, 120, 150
_HEALTHY: Final = Policy(limits=(Limit(kind="errors", value=0.01, unit="fraction"),))


@dataclass(frozen=True)
class Measured:
    runs: list[Result]
    rate: float
    speed: float
    why_this_rate: str


class Unhealthy(Exception):
    """A run failed, was invalid or was interrupted, so no limit can come from it."""

    def __init__(self, result: Result, decision: Decision) -> None:
        self.result, self.decision = result, decision


def measure(
    workload: Workload, plan: Plan, asked: Load, runs: int, say: Callable[[str], None]
) -> Measured:
    """`asked` may set `rate`, `duration` and `speed`. The workload's own bounds apply."""

    def healthy(name: str, load: Load) -> Result:
        resolved = resolve_load(workload, None, load)
        say(f"{name}: {describe_load(load)}")
        result = run(workload, replace(plan, load=resolved))
        if not (decision := gate(result, _HEALTHY)).passed:
            raise Unhealthy(result, decision)
        return result

    speed, steady = asked.speed or 0, workload.profiles.get("steady", Load())
    if asked.rate:
        rate, why = asked.rate, "The rate is the one that init was given."
    elif own := steady.rate or workload.load.rate:
        rate, why = own, "The rate is the workload's own."
    else:
        length = Load(duration=_PROBE_S) if workload.timeline else Load(iterations=1)
        alone = healthy("one session at a time", replace(length, concurrency=1, speed=speed))
        mean_ms, bound = alone.measured.total.latency.mean, bound_of(workload, "rate")
        easy = max(1, math.floor(_BUSY_SHARE * 1000 / max(mean_ms, 1)))
        rate = min(easy, MAX_RATE, (bound and bound.max) or MAX_RATE)
        why = (
            f"Alone, a request took {milliseconds(mean_ms)}, so no queue forms at this rate. "
            "It is not the target's capacity."
        )
    # A timeline's mix changes as it goes, so the runs have to get as far into it as smoke will.
    shortest = SMOKE_S if workload.timeline else _RUN_S
    duration = asked.duration or min(
        max(shortest, round(_REQUESTS_IN_A_RUN / rate)), _LONGEST_RUN_S
    )
    load = Load(rate=rate, duration=duration, warmup=round(duration / 5, 3), speed=speed)
    results = [healthy(f"run {number} of {runs}", load) for number in range(1, runs + 1)]
    return Measured(results, rate, speed, why)
