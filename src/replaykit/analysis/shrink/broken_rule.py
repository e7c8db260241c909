"""The rule that a shrink follows: choosing it, writing it into a cut, and reading a trial by it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final

from replaykit.analysis.figures import milliseconds
from replaykit.analysis.gates.decision import Check, Decision, Unfit
from replaykit.analysis.gates.fidelity import explain
from replaykit.analysis.gates.limits import scopes_of
from replaykit.analysis.gates.policy import OVERALL, PERCENTILES, Limit, Policy, covers
from replaykit.analysis.search.rules import metric_of, offending, scope_of
from replaykit.analysis.shrink.model import CutOutcome
from replaykit.analysis.shrink.votes import TrialReading
from replaykit.analysis.statistics.noise import delay_from_lag_ms
from replaykit.errors import InputError
from replaykit.results.model import Cause, Phase, Result, Window
from replaykit.workload.syntax.mistakes import suggest
from replaykit.workload.units import format_duration

_REFUSAL_KINDS: Final = ("expect_mismatch", "capture_missing", "bad_value")
_SHRINKABLE: Final = ("errors", "failed_sessions", "latency")
_LASTING_FAULTS: Final = frozenset({*Cause, Unfit.RULE_WITHOUT_DATA, Unfit.NO_DATA})


def choose_rule(decision: Decision, name: str | None) -> Check | None:
    """The named rule if it broke. Otherwise errors before latency, and one step before all."""
    if name and name not in (rules := [check.rule for check in decision.checks]):
        raise InputError("the gate has no such rule", "--rule", suggest(name, rules))
    broken = (
        check
        for check in decision.checks
        if check.outcome == "failed" and check.rule.startswith(_SHRINKABLE)
        if name in (None, check.rule)
    )

    def rank(check: Check) -> tuple[bool, bool, float]:
        is_overall = scope_of(check.rule) == OVERALL
        return bool(metric_of(check.rule)), is_overall, -check.observed / (check.limit or 1e-9)

    return min(broken, key=rank, default=None)


class BrokenRule:
    """The rule that the whole workload broke, and how its requests failed then."""

    def __init__(self, check: Check, policy: Policy, whole: Result) -> None:
        self.check, self._policy = check, policy
        self.scope, self.metric = scope_of(check.rule), metric_of(check.rule)
        self._refusals = _refusals(whole.measured)
        own = (
            limit
            for limit in policy.limits
            if self.metric and (limit.kind, limit.metric) == ("latency", self.metric)
            if covers(limit.scope, self.scope) and limit.value == check.limit
        )
        self.min_samples = next((limit.min_samples for limit in own), 1)

    def gate(self, steps: Sequence[str]) -> dict[str, Any]:
        """The `gate` of a cut's workload: this rule, and the error budgets of the steps left."""
        gate: dict[str, Any] = {}
        for limit in self._policy.limits:
            if limit.kind == "failed_sessions":
                gate[limit.kind] = _budget(limit)
            elif limit.kind == "errors" and any(covers(limit.scope, s) for s in (OVERALL, *steps)):
                gate.setdefault(limit.kind, {})[limit.scope] = _budget(limit)
        if self.metric:
            within = format_duration(self.check.limit / 1000)
            gate["latency"] = {self.scope: {self.metric: within, "min_samples": self.min_samples}}
        elif self.check.rule.startswith("errors") and not self.check.limit:
            gate.setdefault("errors", {})[self.scope] = {"max": 0}
        lag, as_meant = self._policy.max_lag_ms, self._policy.min_as_meant
        if lag is not None:
            gate["invalid_if"] = {"generator_lag": {"p99_over": format_duration(lag / 1000)}}
        if as_meant is not None:
            gate.setdefault("invalid_if", {})["as_meant_under"] = _percent(as_meant)
        return gate

    def read(self, result: Result, decision: Decision, share: float = 1.0) -> TrialReading:
        """What a trial says about the rule.

        `share` is the part of the rule's requests that the cut kept. The rest count as good, or
        any rule about all requests could be broken by keeping only the steps that are always slow.
        """
        window = result.measured
        check = next((each for each in decision.checks if each.rule == self.check.rule), Check())
        if refused := self._newly_refused(window):
            return TrialReading(CutOutcome.REFUSED, check.observed, reason=refused, is_final=True)
        if check.outcome != "failed" and (decision.invalid or check.outcome != "passed"):
            why = next(iter(decision.invalid), None) or next(explain(window), None)
            is_final = why is None or why.code in _LASTING_FAULTS
            reason = why.message if why else check.message
            return TrialReading(
                CutOutcome.INVALID, check.observed, reason=reason, is_final=is_final
            )
        if self.metric:
            bad = float(offending(scopes_of(window)[self.scope], check))
            allowed = check.samples * (1 - PERCENTILES[self.metric] / 100)
        else:
            times = check.samples if check.unit == "fraction" else 1
            bad, allowed = check.observed * times, check.limit * times
        widened = allowed if check.unit == "count" else allowed / share
        reason = check.message
        if check.outcome == "failed" and allowed < bad <= widened:
            reason += ", but only because quicker steps were left out"
        elif check.outcome == "failed":
            if (lag := self._suspect_lag_ms(window, check)) > check.limit:
                reason += f", but the generator was {milliseconds(lag)} late; use a quieter machine"
                return TrialReading(CutOutcome.INVALID, check.observed, reason=reason)
            # A stall can break the rule with few slow requests, so count at least one too many.
            # If the generator lagged, a busy machine may have slowed many, so count no more.
            bad = widened + 1 if lag else max(bad, widened + 1)
            return TrialReading(CutOutcome.BREAKS, check.observed, bad, widened, reason)
        return TrialReading(CutOutcome.HOLDS, check.observed, min(bad, widened), widened, reason)

    def _suspect_lag_ms(self, window: Window, check: Check) -> float:
        """The generator's lag, if a machine that busy could have slowed the target enough too."""
        if not self.metric:
            return 0.0
        lag = scopes_of(window)[self.scope].phase(Phase.LAG).percentile(PERCENTILES[self.metric])
        return lag if check.observed - delay_from_lag_ms(lag) <= check.limit else 0.0

    def _newly_refused(self, window: Window) -> str:
        for (step, status), share in _refusals(window).items():
            before = self._refusals.get((step, status), 0.0)
            is_the_symptom = before and not self.metric
            if share > 2 * before and not is_the_symptom:
                return f"{step} now fails" + (f" with status {status}" if status else "")
        return ""


def _refusals(window: Window) -> dict[tuple[str, int], float]:
    """The share of each step that the target turned down, as it does when something is missing."""
    shares: dict[tuple[str, int], float] = {}
    for failure in window.failures:
        if failure.kind in _REFUSAL_KINDS and failure.status < 500 and failure.step in window.steps:
            key, sent = (failure.step, failure.status), window.steps[failure.step].sent
            shares[key] = shares.get(key, 0.0) + failure.count / max(sent, 1)
    return shares


def _percent(fraction: float) -> str:
    return f"{fraction * 100:.8f}".rstrip("0").rstrip(".") + "%"


def _budget(limit: Limit) -> dict[str, Any]:
    most = _percent(limit.value) if limit.unit == "fraction" else int(limit.value)
    return {"max": most} if limit.level == "hard" else {"max": most, "level": limit.level}
