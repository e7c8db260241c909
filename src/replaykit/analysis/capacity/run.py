"""The trials of a search for capacity: each is run, judged and followed by time to recover."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Final

from replaykit.analysis.capacity.bounds import (
    allowed_rates,
    captured_peak,
    requests_needed,
    trial_lengths,
)
from replaykit.analysis.capacity.conclusion import per_s, reasons_for, verdict_of
from replaykit.analysis.capacity.model import KEEPS_UP, Capacity, RateTrial
from replaykit.analysis.capacity.rates import Bracket, RateOutcome
from replaykit.analysis.figures import milliseconds, number
from replaykit.analysis.gates.decision import Check, Decision, PolicyId, Unfit
from replaykit.analysis.gates.gate import gate
from replaykit.analysis.gates.limits import throughput
from replaykit.analysis.gates.policy import OVERALL, Policy
from replaykit.analysis.gates.validity import spoils_timing
from replaykit.analysis.search.bench import Bench, Stopped, fatal_reason, without_pace
from replaykit.analysis.search.rules import scope_of, worst_step
from replaykit.analysis.statistics.climb import Climb
from replaykit.replay.plan import Plan
from replaykit.results.model import TICK_S, Result
from replaykit.workload.model import Load, Workload
from replaykit.workload.options import resolve_load

MOST_TRIALS: Final = 50
_START_RATE: Final = 10.0
_PROBE_S: Final = 1.0
_PATIENCE_S: Final = 60.0
_QUEUE_GROWTH: Final = 0.05  # Seconds of latency that each second of the trial adds.
_LEAST_GROWTH_MS: Final = 50.0
_TOO_FEW: Final = (Unfit.RULE_WITHOUT_DATA, Unfit.TOO_FEW_REQUESTS, Unfit.NO_DATA)


def search_capacity(
    workload: Workload,
    plan: Plan,
    policy: Policy | None,
    *,
    max_rate: float | None = None,
    at_least: float | None = None,
    duration: float | None = None,
    concurrency: int | None = None,
    on_trial: Callable[[int, RateTrial], None] | None = None,
) -> Capacity:
    """Run trials until the answer is known. Ctrl-C gives what is known so far, as `interrupted`."""
    rates = allowed_rates(workload, max_rate, at_least)
    unpaced = replace(workload, load=without_pace(workload, plan.load))
    capped = replace(plan, load=resolve_load(unpaced, None, Load(concurrency=concurrency)))
    search = _Search(workload, capped, policy or Policy(), duration)
    found = search.found
    found.required_rate, found.captured_peak = at_least or 0.0, captured_peak(workload)
    start = plan.load.rate or found.captured_peak / 2 or _START_RATE
    bracket = Bracket(rates, min(start, at_least or start), found.required_rate)
    stopped = None
    try:
        while rate := bracket.next_rate():
            if len(found.trials) >= MOST_TRIALS:
                raise Stopped("inconclusive", f"{MOST_TRIALS} trials did not agree on an answer")
            # While the rate is still doubling, the next trial will have more requests anyway.
            is_climbing = rate not in bracket.seen and bracket.ends()[1] == math.inf
            trial = search.trial(rate, may_lengthen=not is_climbing)
            bracket.add(rate, RateOutcome(trial.outcome))
            if on_trial:
                on_trial(len(found.trials), trial)
    except Stopped as error:
        stopped = error
    except KeyboardInterrupt:
        stopped = Stopped("interrupted", "the search was interrupted; this is what it had found")
    search.conclude(bracket, stopped, "max_rate" if rates.most == max_rate else "workload_bounds")
    return found


class _Search:
    """Runs and judges the trials, and gathers them in `found`."""

    def __init__(
        self, workload: Workload, plan: Plan, policy: Policy, duration: float | None
    ) -> None:
        self.found = Capacity(policy=PolicyId(policy.name, policy.version, policy.digest))
        limits = tuple(limit for limit in policy.limits if limit.kind != "throughput")
        if limits != policy.limits or policy.regression:
            self.found.warnings.append(
                "throughput and regression rules hold at one rate only, so they were left out"
            )
        self._policy = replace(policy, limits=limits, regression=None)
        self._workload = replace(workload, load=plan.load)
        self._duration, self._longest = trial_lengths(self._workload, policy, duration)
        self._bench = Bench(workload, replace(plan, load=self._load(None, self._duration)))
        self._requests_needed = 0.0
        # The lowest rate at which nothing broke, and its run: what a recovered target looks like.
        self._healthy: tuple[float, Result] | None = None
        self._overloaded_at = 0.0
        self._broken: dict[float, tuple[Check, str]] = {}
        self._warnings_at: dict[float, list[str]] = {}

    def _load(self, rate: float | None, duration: float) -> Load:
        return resolve_load(self._workload, None, Load(rate=rate, duration=duration))

    def trial(self, rate: float, may_lengthen: bool) -> RateTrial:
        self._let_recover()
        wanted = math.ceil(self._requests_needed / rate) if may_lengthen else 0
        duration = min(max(self._duration, wanted), self._longest)
        result = self._bench.run(self._load(rate, duration))
        if reason := fatal_reason(result):
            raise Stopped("invalid", reason)
        decision = gate(result, self._policy)
        trial = self._judge(rate, result, decision)
        self._requests_needed = max(self._requests_needed, requests_needed(result, self._policy))
        if trial.outcome in (RateOutcome.FAILED, RateOutcome.INVALID):
            self._overloaded_at = rate
        elif result.measured.total.sent and (self._healthy is None or rate < self._healthy[0]):
            self._healthy = rate, result
        self._warnings_at[rate] = [*result.warnings, *decision.warnings]
        self.found.context = result.context
        self.found.trials.append(trial)
        return trial

    def _judge(self, rate: float, result: Result, decision: Decision) -> RateTrial:
        window = result.measured
        total = window.total
        trial = RateTrial(rate, RateOutcome.PASSED, window.duration_s, total.sent, total.failed)
        trial.throughput = throughput(total, window)
        trial.p50_ms, trial.p95_ms, trial.p99_ms = total.latency.percentiles(50, 95, 99)
        trial.observed = {check.rule: check.observed for check in decision.checks if check.samples}
        faults = [reason for reason in decision.invalid if reason.code not in _TOO_FEW]
        broken = [check for check in decision.checks if check.outcome == "failed"]
        if not broken and not spoils_timing(faults):
            broken = [*_growing_queue(result)]
        if broken:
            check = max(broken, key=lambda each: each.observed / (each.limit or 1e-9))
            scope = scope_of(check.rule)
            trial.step = worst_step(window, check) if scope == OVERALL else scope
            trial.outcome, trial.rule, trial.reason = RateOutcome.FAILED, check.rule, check.message
            self._broken[rate] = check, trial.step
        elif decision.invalid:
            trial.outcome = RateOutcome.INVALID if faults else RateOutcome.NO_DATA
            trial.reason = (faults or decision.invalid)[0].message
        return trial

    def _let_recover(self) -> None:
        """After an overload, send a rate that held until the target answers as it did then."""
        overloaded_at, self._overloaded_at = self._overloaded_at, 0.0
        if not overloaded_at or self._healthy is None:
            return
        rate, healthy = self._healthy[0], self._healthy[1].measured.total
        probe = replace(self._load(rate, self._duration), warmup=None)
        probe = replace(probe, duration=min(max(_PROBE_S, 5 / rate), self._duration))
        deadline = time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline:
            now = self._bench.run(probe).measured.total
            is_quick = now.latency.percentile(50) <= 2 * healthy.latency.percentile(95) + 20
            if now.sent and is_quick and now.error_rate <= healthy.error_rate + 0.05:
                return
        what = f"the target had not recovered {number(_PATIENCE_S)} s after {per_s(overloaded_at)}"
        raise Stopped("failed" if overloaded_at in self._broken else "invalid", what)

    def conclude(self, bracket: Bracket, stopped: Stopped | None, limited_by: str) -> None:
        found = self.found
        held = found.sustainable_rate = bracket.highest(RateOutcome.PASSED)
        found.confirmed = bool(held) and bracket.is_confirmed(held)
        found.times_peak = held / found.captured_peak if found.captured_peak else 0.0
        if (broke := bracket.lowest(RateOutcome.FAILED)) < math.inf:
            found.breaks_at = broke
            found.first_broken, found.first_step = self._broken[broke]
        low, high = bracket.ends()
        # The end of the bracket that no valid trial measured, if there is one.
        unjudged = low if low != held else high if high != broke else 0.0
        if not stopped:
            found.limited_by = (
                "invalid_trials" if unjudged else "target" if found.breaks_at else limited_by
            )
        if held:
            found.finding = "capacity" if found.limited_by == "target" else "at_least"
        found.verdict = stopped.verdict if stopped else verdict_of(found, bracket)
        found.reasons = [*reasons_for(found, unjudged), *([stopped.reason] if stopped else [])]
        found.warnings += [*self._warnings_at.get(held, []), *self._search_warnings(bracket)]

    def _search_warnings(self, bracket: Bracket) -> Iterator[str]:
        for rate, seen in sorted(bracket.seen.items()):
            if seen[RateOutcome.PASSED] and seen[RateOutcome.FAILED]:
                yield f"{per_s(rate)} both passed and failed; the majority of its trials counted"
        if any(trial.duration_s > 1.5 * self._duration for trial in self.found.trials):
            yield "some trials ran longer, so that every rule had enough requests"


def _growing_queue(result: Result) -> Iterator[Check]:
    """A rate is not sustainable if latency climbs all through a trial, whatever limit it is under.

    A short trial would otherwise pass any rate whose queue has not yet reached the limit.
    """
    start_s = result.warmup.duration_s
    quarter_s = result.measured.duration_s / 4
    quarters: list[list[float]] = [[], [], [], []]
    for tick in result.series:
        place = (tick.at_s + TICK_S / 2 - start_s) / quarter_s if quarter_s else -1
        if tick.requests and 0 <= place < len(quarters):
            quarters[int(place)].append(tick.mean_ms)
    if not all(quarters):
        return
    climb = Climb(quarters)
    growth = climb.change / 1000 / (3 * quarter_s)
    is_large = growth > _QUEUE_GROWTH and climb.change > _LEAST_GROWTH_MS
    if is_large and climb.is_steady(least_share=1 / 8):
        message = (
            "the target fell behind: latency climbed all through the trial, from "
            f"{milliseconds(climb.levels[0])} to {milliseconds(climb.levels[-1])}"
        )
        sent = result.measured.total.sent
        yield Check(KEEPS_UP, "failed", "hard", growth, _QUEUE_GROWTH, "fraction", sent, message)
