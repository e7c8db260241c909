"""Running cuts. Each gets its share of the load, and is repeated until its outcome is clear."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Final

from replaykit.analysis.gates.gate import gate
from replaykit.analysis.gates.limits import scopes_of
from replaykit.analysis.gates.policy import OVERALL
from replaykit.analysis.gates.policy_file import policy_for
from replaykit.analysis.search.bench import Bench, Stopped, fatal_reason
from replaykit.analysis.shrink.broken_rule import BrokenRule
from replaykit.analysis.shrink.model import CutOutcome, ShrinkTrial
from replaykit.analysis.shrink.outline import Cut, Outline
from replaykit.analysis.shrink.votes import TrialReading, decide
from replaykit.analysis.shrink.writer import Writer, Written
from replaykit.replay.plan import Plan
from replaykit.replay.schedule.pacing import measured_duration
from replaykit.replay.setup.demand import Demand
from replaykit.replay.setup.state import Bindings, nameless_person
from replaykit.results.model import Result
from replaykit.workload.model import Load, Stage

_SPARE_SAMPLES: Final = 1.1
_MOST_STRETCH: Final = 10


class OutOfBudget(Exception):
    """The next trial would run past the deadline."""


class Trials:
    def __init__(
        self,
        outline: Outline,
        writer: Writer,
        broken: BrokenRule,
        benches: tuple[Bench, Bench | None],
        scratch: Path,
        deadline: float,
        report: Callable[[ShrinkTrial], None],
    ) -> None:
        """`benches` are the target and any baseline. Call `start_from` before any trial."""
        self.phase = "whole"
        self.results: dict[Cut, Result] = {}  # Each cut's last valid trial on the target.
        self._outline, self._writer, self._rule = outline, writer, broken
        self._benches, self._scratch = benches, scratch
        self._deadline, self._report = deadline, report
        self._readings: defaultdict[tuple[Cut, bool], list[TrialReading]] = defaultdict(list)
        self._counts = outline.counts(outline.whole)
        self._load, self._samples = Load(), 0
        self._iteration_s = 0.0  # How long the last trial took, divided by its stretch.

    def start_from(self, load: Load, result: Result, reading: TrialReading | None) -> None:
        """Set the whole workload's load, and a run at it. With no `reading`, it is run again."""
        whole = self._outline.whole
        self._load, self.results[whole] = load, result
        self._samples = scopes_of(result.measured)[self._rule.scope].sent
        self._readings[whole, False] = [reading] if reading else []
        self._iteration_s = result.measured.duration_s + result.warmup.duration_s

    def judge(self, cut: Cut, *, robust: bool = False) -> CutOutcome:
        outcome = self.on_target(cut, robust=robust)
        if outcome is not CutOutcome.BREAKS or self._benches[1] is None:
            return outcome
        there = self._settle(cut, True, False)
        if there is CutOutcome.HOLDS:
            return outcome
        return there if there is CutOutcome.INVALID else CutOutcome.BREAKS_BASELINE

    def on_target(self, cut: Cut, *, robust: bool = False) -> CutOutcome:
        return self._settle(cut, False, robust)

    def breaks_again(self, cut: Cut) -> CutOutcome:
        """Fresh trials. If they do not break the rule, they replace the cut's earlier ones."""
        readings: list[TrialReading] = []
        while not (outcome := decide(readings)):
            readings.append(self._run(cut, False, reserve=int(self.phase != "confirm")))
            is_first = all(each.outcome is CutOutcome.INVALID for each in readings[:-1])
            if readings[-1].outcome is CutOutcome.BREAKS and is_first:
                return CutOutcome.BREAKS
        if outcome not in (CutOutcome.BREAKS, CutOutcome.INVALID):
            self._readings[cut, False] = readings
        return outcome

    def last(self, cut: Cut, on_baseline: bool = False) -> TrialReading | None:
        return next(reversed(self._readings[cut, on_baseline]), None)

    def observed(self, cut: Cut, outcome: CutOutcome) -> float:
        """The rule's figure in the cut's last trial with this outcome."""
        readings = reversed(self._readings[cut, False])
        return next((each.observed for each in readings if each.outcome is outcome), 0.0)

    def measure(self, cut: Cut) -> Result | None:
        """A run of a cut that lacks the rule's step; None if it was invalid or anything failed."""
        began = self._begin(1, reserve=1)
        result, _ = self._play(cut, False, {})
        decision = gate(result)
        outcome = CutOutcome.HOLDS if decision.passed else CutOutcome.INVALID
        size, seconds = self._outline.size(cut), time.monotonic() - began
        self._report(ShrinkTrial(self.phase, False, size, outcome, 0, seconds, decision.reasons[0]))
        return result if decision.passed else None

    def stretch(self, cut: Cut) -> float:
        """How many times as long the load must run for the rule to have its samples."""
        scope = self._rule.scope
        span = self._outline.until(cut.until_s) if measured_duration(self._load) else None
        among = self._outline.counts(span)[scope] if span else self._counts[scope]
        expected = self._samples * self._outline.counts(cut)[scope] / (among or 1)
        if not expected:
            return math.inf
        # A cut is never asked for more samples than the whole workload had.
        needed = min(self._rule.min_samples * _SPARE_SAMPLES, self._samples)
        return math.ceil(needed / expected - 1e-9) if self._rule.min_samples > 1 else 1

    def write(self, cut: Cut, path: Path) -> Written:
        steps = [step for step in self._outline.counts(cut) if step != OVERALL]
        return self._writer.write(cut, self._load_of(cut), self._rule.gate(steps), path)

    def _load_of(self, cut: Cut) -> Load:
        """The rate is lowered by the share of requests that were cut, so the rest keep theirs."""
        load, counts = self._load, self._outline.counts
        share = min(counts(cut)[OVERALL] / counts(self._outline.until(cut.until_s))[OVERALL], 1)
        times = (
            1 if (stretch := self.stretch(cut)) == math.inf else int(min(stretch, _MOST_STRETCH))
        )

        def scaled(rate: float | None) -> float | None:
            return rate and max(float(f"{rate * share:.4g}"), 0.001)

        def staged(stage: Stage) -> Stage:
            return replace(stage, rate=scaled(stage.rate), duration=stage.duration * times)

        is_counted = not measured_duration(load) and times > 1
        return replace(
            load,
            rate=scaled(load.rate),
            stages=load.stages and tuple(map(staged, load.stages)),
            burst=load.burst and replace(load.burst, size=max(round(load.burst.size * share), 1)),
            duration=load.duration and load.duration * times,
            iterations=(load.iterations or 1) * times if is_counted else load.iterations,
        )

    def _settle(self, cut: Cut, on_baseline: bool, robust: bool) -> CutOutcome:
        readings = self._readings[cut, on_baseline]
        while not (outcome := decide(readings, robust=robust)):
            readings.append(self._run(cut, on_baseline, reserve=int(self.phase != "whole")))
        return outcome

    def _begin(self, trials: float, reserve: int) -> float:
        """The time now, if the budget has room for this trial and `reserve` more like it."""
        now = time.monotonic()
        if now + self._iteration_s * trials * (1 + reserve) > self._deadline:
            raise OutOfBudget
        return now

    def _run(self, cut: Cut, on_baseline: bool, reserve: int) -> TrialReading:
        times = min(self.stretch(cut), _MOST_STRETCH)
        began = self._begin(times, reserve)
        result, written = self._play(cut, on_baseline, None)
        share = 1.0
        if self._rule.scope == OVERALL and self.phase in ("steps", "explain") and not on_baseline:
            share = self._outline.counts(cut)[OVERALL] / self._counts[OVERALL]
        reading = self._rule.read(result, gate(result, policy_for(written.workload)), share)
        seconds, size = time.monotonic() - began, self._outline.size(cut)
        self._iteration_s = seconds / times
        if reading.outcome is not CutOutcome.INVALID and not on_baseline:
            self.results[cut] = result
        outcome, observed, reason = reading.outcome, reading.observed, reading.reason
        self._report(ShrinkTrial(self.phase, on_baseline, size, outcome, observed, seconds, reason))
        return reading

    def _play(
        self, cut: Cut, on_baseline: bool, rules: dict[str, object] | None
    ) -> tuple[Result, Written]:
        path, bench = self._scratch / "trial.yaml", self._benches[on_baseline]
        assert bench
        if rules is None:
            written = self.write(cut, path)
        else:
            written = self._writer.write(cut, self._load_of(cut), rules, path)
        variant = written.workload
        result = bench.run(
            variant.load, variant, lambda plan: _with_renumbered_sessions(plan, written)
        )
        reason = fatal_reason(result)
        # Credentials that worked are refused only because the cut lacks a step of the login.
        if reason and (cut == self._outline.whole or not result.measured.total.statuses):
            raise Stopped("invalid", f"the baseline: {reason}" if on_baseline else reason)
        return result, written


def _with_renumbered_sessions(plan: Plan, written: Written) -> Plan:
    """The whole workload's logins and records, for a timeline whose sessions have new numbers."""
    if not written.workload.timeline:
        return plan
    demand, bindings = Demand(written.workload), plan.bindings or Bindings()
    people, accounts = dict(bindings.people), max(len(plan.accounts), 1)
    for new, old in enumerate(written.old_sessions):
        people[nameless_person(new)] = bindings.people.get(nameless_person(old), old % accounts)
    bound = plan.bindings and replace(bindings, people=people)
    return replace(plan, leaders=demand.leaders, borrowed=demand.borrowed, bindings=bound)
