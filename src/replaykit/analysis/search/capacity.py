"""The highest rate at which a gate holds."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Final

from replaykit.analysis.figures import milliseconds, number, quantity
from replaykit.analysis.gates.decision import EXIT_CODES, Check, Decision, PolicyId, Unfit
from replaykit.analysis.gates.gate import gate
from replaykit.analysis.gates.limits import scopes_of, throughput
from replaykit.analysis.gates.policy import OVERALL, Policy, covers
from replaykit.analysis.gates.validity import spoils_timing
from replaykit.analysis.search.bench import Bench, Stopped, fatal_reason, without_pace
from replaykit.analysis.search.rates import Bracket, RateOutcome, Rates
from replaykit.analysis.search.rules import scope_of, worst_step
from replaykit.analysis.statistics.climb import Climb
from replaykit.errors import ExitCode, InputError
from replaykit.replay.plan import Plan
from replaykit.results.model import TICK_S, Context, Result
from replaykit.workload.model import Bound, Load, Workload
from replaykit.workload.options import bound_of, resolve_load

TRIAL_S: Final = 10.0
MOST_TRIALS: Final = 50
MOST_STRETCH: Final = 10  # How many times longer a trial may be made, to have enough requests.
KEEPS_UP: Final = "keeps_up"
_START_RATE: Final = 10.0
_LEAST_RATE: Final = 1.0
_PROBE_S: Final = 1.0
_PATIENCE_S: Final = 60.0
_QUEUE_GROWTH: Final = 0.05  # Seconds of latency that each second of the trial adds.
_LEAST_GROWTH_MS: Final = 50.0
_TOO_FEW: Final = (Unfit.RULE_WITHOUT_DATA, Unfit.TOO_FEW_REQUESTS, Unfit.NO_DATA)


@dataclass
class RateTrial:
    rate: float = 0.0
    outcome: str = ""  # An `RateOutcome`.
    duration_s: float = 0.0
    requests: int = 0
    failed: int = 0
    throughput: float = 0.0
    p50_ms: float = 0.0
    p95_ms: float = 0.0
    p99_ms: float = 0.0
    rule: str = ""  # These three are of the rule that it broke by most.
    step: str = ""
    reason: str = ""  # Or why it is invalid.
    observed: dict[str, float] = field(default_factory=dict)  # By rule.


@dataclass
class Capacity:
    verdict: str = "invalid"  # A key of EXIT_CODES.
    # capacity: a rate just above it failed. at_least: no such rate was measured. none: none held.
    finding: str = "none"
    sustainable_rate: float = 0.0  # The highest that held; 0 if none did.
    breaks_at: float = 0.0  # The lowest that failed; 0 if none did.
    confirmed: bool = False  # Whether the sustainable rate held in a repeat.
    # target, max_rate, workload_bounds, invalid_trials, or nothing if the search was cut short.
    limited_by: str = ""
    captured_peak: float = 0.0  # 0 if the workload does not say.
    times_peak: float = 0.0
    required_rate: float = 0.0
    first_broken: Check = field(default_factory=Check)
    first_step: str = ""
    reasons: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    policy: PolicyId = field(default_factory=PolicyId)
    context: Context = field(default_factory=Context)
    trials: list[RateTrial] = field(default_factory=list)

    @property
    def exit_code(self) -> ExitCode:
        return EXIT_CODES[self.verdict]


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
    """Ctrl-C gives what is known so far, as `interrupted`."""
    rates = _allowed_rates(workload, max_rate, at_least)
    unpaced = replace(workload, load=without_pace(workload, plan.load))
    capped = replace(plan, load=resolve_load(unpaced, None, Load(concurrency=concurrency)))
    search = _Search(workload, capped, policy or Policy(), duration)
    found = search.found
    found.required_rate, found.captured_peak = at_least or 0.0, _captured_peak(workload)
    start = plan.load.rate or found.captured_peak / 2 or _START_RATE
    bracket = Bracket(rates, min(start, at_least or start), found.required_rate)
    stopped = None
    try:
        while rate := bracket.next_rate():
            if len(found.trials) >= MOST_TRIALS:
                raise Stopped("inconclusive", f"{MOST_TRIALS} trials did not agree on an answer")
            # On the way up, a higher rate is the quickest way to have enough requests.
            is_climbing = rate not in bracket.seen and bracket.ends()[1] == math.inf
            trial = search.trial(rate, may_stretch=not is_climbing)
            bracket.add(rate, RateOutcome(trial.outcome))
            if on_trial:
                on_trial(len(found.trials), trial)
    except Stopped as error:
        stopped = error
    except KeyboardInterrupt:
        stopped = Stopped("interrupted", "the search was interrupted; this is what it had found")
    search.conclude(bracket, stopped, "max_rate" if rates.most == max_rate else "workload_bounds")
    return found


def _allowed_rates(workload: Workload, max_rate: float | None, at_least: float | None) -> Rates:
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


def _captured_peak(workload: Workload) -> float:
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


class _Search:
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
        self._duration, self._longest = _trial_lengths(self._workload, policy, duration)
        self._bench = Bench(workload, replace(plan, load=self._load(None, self._duration)))
        self._requests_needed = 0.0
        self._calm: tuple[float, Result] | None = None  # The lowest rate that nothing broke at.
        self._strained_at = 0.0
        self._broken: dict[float, tuple[Check, str]] = {}
        self._advice: dict[float, list[str]] = {}

    def _load(self, rate: float | None, duration: float) -> Load:
        return resolve_load(self._workload, None, Load(rate=rate, duration=duration))

    def trial(self, rate: float, may_stretch: bool) -> RateTrial:
        self._let_recover()
        wanted = math.ceil(self._requests_needed / rate) if may_stretch else 0
        duration = min(max(self._duration, wanted), self._longest)
        result = self._bench.run(self._load(rate, duration))
        if reason := fatal_reason(result):
            raise Stopped("invalid", reason)
        decision = gate(result, self._policy)
        trial = self._judge(rate, result, decision)
        self._requests_needed = max(self._requests_needed, _needed(result, self._policy))
        if trial.outcome in (RateOutcome.FAILED, RateOutcome.INVALID):
            self._strained_at = rate
        elif result.measured.total.sent and (self._calm is None or rate < self._calm[0]):
            self._calm = rate, result
        self._advice[rate] = [*result.warnings, *decision.warnings]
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
        """After a strain, send a rate that held until the target answers as it did then."""
        strained_at, self._strained_at = self._strained_at, 0.0
        if not strained_at or self._calm is None:
            return
        rate, calm = self._calm[0], self._calm[1].measured.total
        probe = replace(self._load(rate, self._duration), warmup=None)
        probe = replace(probe, duration=min(max(_PROBE_S, 5 / rate), self._duration))
        deadline = time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline:
            now = self._bench.run(probe).measured.total
            is_quick = now.latency.percentile(50) <= 2 * calm.latency.percentile(95) + 20
            if now.sent and is_quick and now.error_rate <= calm.error_rate + 0.05:
                return
        what = f"the target had not recovered {number(_PATIENCE_S)} s after {_per_s(strained_at)}"
        raise Stopped("failed" if strained_at in self._broken else "invalid", what)

    def conclude(self, bracket: Bracket, stopped: Stopped | None, ceiling: str) -> None:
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
                "invalid_trials" if unjudged else "target" if found.breaks_at else ceiling
            )
        if held:
            found.finding = "capacity" if found.limited_by == "target" else "at_least"
        found.verdict = stopped.verdict if stopped else _verdict(found, bracket)
        found.reasons = [*_reasons(found, unjudged), *([stopped.reason] if stopped else [])]
        found.warnings += [*self._advice.get(held, []), *self._remarks(bracket)]

    def _remarks(self, bracket: Bracket) -> Iterator[str]:
        for rate, seen in sorted(bracket.seen.items()):
            if seen[RateOutcome.PASSED] and seen[RateOutcome.FAILED]:
                yield f"{_per_s(rate)} both passed and failed; the majority of its trials counted"
        if any(trial.duration_s > 1.5 * self._duration for trial in self.found.trials):
            yield "some trials ran longer, so that every rule had enough requests"


def _trial_lengths(workload: Workload, policy: Policy, asked: float | None) -> tuple[float, float]:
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
    return asked, min(asked * MOST_STRETCH, bound.max or math.inf)


def _needed(result: Result, policy: Policy) -> float:
    """How many requests in this mix give every hard rule its samples, with a tenth to spare."""
    window = result.measured
    needs = [
        limit.min_samples * window.total.sent / max(scopes_of(window)[scope].sent, 1)
        for limit in policy.limits
        for scope in [_busiest(result, limit.scope)]
        if limit.level == "hard" and scope
    ]
    return 1.1 * max([policy.min_requests, *needs])


def _busiest(result: Result, pattern: str) -> str:
    scopes = scopes_of(result.measured)
    matched = (scope for scope in scopes if covers(pattern, scope))
    return max(matched, key=lambda scope: scopes[scope].sent, default="")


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


def _verdict(found: Capacity, bracket: Bracket) -> str:
    if found.confirmed and 0 < found.required_rate <= found.sustainable_rate:
        return "passed"
    if found.breaks_at and bracket.is_confirmed(found.breaks_at):
        if found.breaks_at <= found.required_rate:
            return "failed"
    elif found.limited_by == "target":
        return "invalid"  # Its repeats were.
    if found.limited_by == "invalid_trials":
        return "invalid"
    if not found.sustainable_rate or found.sustainable_rate < found.required_rate:
        return "failed"
    return "passed" if found.confirmed else "invalid"


def _per_s(rate: float) -> str:
    return quantity(rate, "per_s")


def _reasons(found: Capacity, unjudged: float) -> Iterator[str]:
    held = _per_s(found.sustainable_rate)
    if found.sustainable_rate:
        lead = f"the target sustains {'' if found.finding == 'capacity' else 'at least '}{held}"
        if found.captured_peak:
            peak = _per_s(found.captured_peak)
            lead += f", {number(found.times_peak)} times the capture's peak of {peak}"
        yield lead + (
            ", and a repeat confirmed it" if found.confirmed else "; no repeat confirmed it"
        )
    elif found.trials:
        yield "the gate held at no rate that was tried"
    if found.breaks_at:
        check = found.first_broken
        is_named = not found.first_step or scope_of(check.rule) != OVERALL
        step = "" if is_named else f", worst in {found.first_step}"
        yield f"at {_per_s(found.breaks_at)}, {check.rule} breaks{step}: {check.message}"
    if found.limited_by == "invalid_trials":
        tried = [each for each in found.trials if each.rate == unjudged and not each.rule]
        why = next(each.reason for each in reversed(tried) if each.reason)
        yield f"{_per_s(unjudged)} could not be judged, so the limit is not known: {why}"
    elif found.limited_by in ("max_rate", "workload_bounds"):
        by = "--max-rate" if found.limited_by == "max_rate" else "the workload's bounds"
        yield f"no higher rate was tried, because of {by}"
    if found.required_rate and found.limited_by:
        is_met = found.sustainable_rate >= found.required_rate
        how = "met" if is_met else "not met" if found.verdict == "failed" else "not shown"
        yield f"the required {_per_s(found.required_rate)} is {how}"
