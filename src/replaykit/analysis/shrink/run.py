"""A shrink from start to end: its checks, its first trial, and the files that it leaves."""

from __future__ import annotations

import contextlib
import math
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from replaykit.analysis.documents import clear_outputs
from replaykit.analysis.figures import number
from replaykit.analysis.gates.decision import Decision
from replaykit.analysis.gates.gate import gate
from replaykit.analysis.gates.policy import OVERALL, Policy
from replaykit.analysis.search.bench import Bench, Stopped, fatal_reason, without_pace
from replaykit.analysis.shrink.broken_rule import BrokenRule, choose_rule
from replaykit.analysis.shrink.explanation import explain
from replaykit.analysis.shrink.model import CutOutcome, KeptStep, Shrink, ShrinkTrial, StepRole
from replaykit.analysis.shrink.outline import Outline
from replaykit.analysis.shrink.search import Search
from replaykit.analysis.shrink.trials import OutOfBudget, Trials
from replaykit.analysis.shrink.writer import (
    SOURCE_KEY,
    Writer,
    copy_data,
    data_to_copy,
    timeline_beside,
)
from replaykit.errors import InputError
from replaykit.files import write_file
from replaykit.replay.plan import Plan
from replaykit.replay.schedule.pacing import has_rate, is_closed_loop
from replaykit.replay.setup.state import Bindings
from replaykit.results.model import Result, Window
from replaykit.workload.load import load_workload
from replaykit.workload.model import Load, Workload
from replaykit.workload.options import resolve_load
from replaykit.workload.syntax.dump import dump_document
from replaykit.workload.units import counted

BUDGET_S: Final = 480.0
_FIRST_TRIES: Final = 3
_NEAR: Final = 0.8  # A first trial that passes, but is over this share of a limit, is repeated.


@dataclass(frozen=True)
class Fixture:
    """What an incident fixture says besides its workload."""

    owner: str
    link: str
    title: str = ""


def shrink(
    workload: Workload,
    plan: Plan,
    policy: Policy | None,
    output: Path,
    *,
    baseline: Plan | None = None,
    rule: str | None = None,
    budget_s: float = BUDGET_S,
    fixture: Fixture | None = None,
    force: bool = False,
    on_trial: Callable[[int, ShrinkTrial], None] | None = None,
) -> Shrink:
    """Search, and write the result. Ctrl-C writes the smallest so far, as `interrupted`."""
    if not 0 < budget_s < math.inf:
        raise InputError("--budget must be a time above 0", fix="write it like 10m")
    _check_output(workload, output, fixture, force)
    began = time.monotonic()
    benches = Bench(workload, plan), Bench(workload, baseline) if baseline else None
    job = _Job(workload, benches, began + budget_s, on_trial)
    with tempfile.TemporaryDirectory(prefix="replaykit-shrink-") as scratch:
        try:
            job.run(replace(policy or Policy(), regression=None), rule, Path(scratch))
        except Stopped as stopped:
            job.found.verdict, job.found.reasons = stopped.verdict, [stopped.reason]
        except KeyboardInterrupt:
            job.found.verdict, job.found.reasons = "interrupted", ["the search was interrupted"]
        job.write(output, fixture)
    job.found.seconds = time.monotonic() - began
    return job.found


def _fixture_beside(output: Path) -> Path:
    return output.with_name(f"{output.stem}.incident.yaml")


def _check_output(workload: Workload, output: Path, fixture: Fixture | None, force: bool) -> None:
    """Only an earlier shrink's files are replaced unasked, and never the workload's own."""
    if output.is_dir() or output.suffix.lower() not in (".yaml", ".yml"):
        raise InputError("the output must be a YAML file", str(output), "name it like small.yaml")
    own = {workload.path.resolve()}
    if workload.timeline:
        own.add((workload.path.parent / workload.timeline.file).resolve())
    if own & {output.resolve(), timeline_beside(output).resolve()}:
        raise InputError("the output would replace the workload", str(output), "name another file")
    with contextlib.suppress(InputError):
        force = force or SOURCE_KEY in load_workload(output).source
    for path in (output, timeline_beside(output), *([_fixture_beside(output)] if fixture else [])):
        if path.exists() and not force:
            raise InputError("the file exists", str(path), "name another, or add --force")
    clear_outputs(output.parent, ())
    data_to_copy(workload, output.parent)


def _held_at_measured_rate(workload: Workload, load: Load, result: Result) -> Load | None:
    """A closed loop would send the other steps faster as some are cut, so it is given a rate.

    None if the load needs no change. The load itself if the workload allows no such rate.
    """
    repeats = load.duration or (load.iterations or 1) > 1
    keeps_times = load.speed != 0 and (workload.timeline or not repeats)
    if has_rate(load) or (keeps_times and not is_closed_loop(load)):
        return None
    window = result.measured
    opened = replace(workload, load=without_pace(workload, load))
    rate = float(f"{window.rate:.3g}")
    try:
        duration = round(window.duration_s, 1) if load.stages else None
        return resolve_load(opened, None, Load(rate=rate, duration=duration))
    except InputError:
        return load


class _Job:
    def __init__(
        self,
        workload: Workload,
        benches: tuple[Bench, Bench | None],
        deadline: float,
        on_trial: Callable[[int, ShrinkTrial], None] | None,
    ) -> None:
        self._workload, self._benches = workload, benches
        self._deadline, self._on_trial = deadline, on_trial
        self._outline = Outline(workload)
        self._writer = Writer(workload, self._outline)
        self._under_way: tuple[Search, Trials] | None = None  # Once there is something to write.
        before = self._outline.size(self._outline.whole)
        self.found = Shrink(workload=workload.name, workload_digest=workload.digest, before=before)

    def _report(self, trial: ShrinkTrial) -> None:
        self.found.trials.append(trial)
        if self._on_trial:
            self._on_trial(len(self.found.trials), trial)

    def run(self, policy: Policy, rule: str | None, scratch: Path) -> None:
        found, (bench, _) = self.found, self._benches
        result, decision = self._first_trial(policy, rule)
        broken = BrokenRule(found.rule, policy, result)
        trials = Trials(
            self._outline,
            self._writer,
            broken,
            self._benches,
            scratch,
            self._deadline,
            self._report,
        )
        trials.start_from(bench.plan.load, result, broken.read(result, decision))
        try:
            self._check_the_whole(trials, result, broken, decision)
        except OutOfBudget:
            raise Stopped("inconclusive", "the budget ran out first; raise --budget") from None
        search = Search(self._workload, self._outline, broken, trials)
        self._under_way = search, trials
        try:
            search.run(bench.plan.bindings or Bindings())
            found.complete = True
        except OutOfBudget:
            found.warnings.append(
                f"the budget ran out among the {trials.phase} trials, so a smaller workload may "
                "break the rule too; raise --budget, or shrink the result"
            )
        self._confirm(search, trials)
        found.verdict = "passed"
        if search.unjudged:
            cuts = counted(len(search.unjudged), "smaller workload")
            found.warnings.append(f"{cuts} could not be judged, since the trials were invalid")
        if broken.scope == OVERALL and broken.metric and self._benches[1] is None:
            found.warnings.append(
                "the rule is about all requests and the mix has changed, so a fixed build may "
                "break it too; --baseline rules that out"
            )

    def _first_trial(self, policy: Policy, rule: str | None) -> tuple[Result, Decision]:
        bench, found = self._benches[0], self.found
        held: Decision | None = None
        for _ in range(_FIRST_TRIES):
            began = time.monotonic()
            result = bench.run(bench.plan.load)
            if reason := fatal_reason(result):
                raise Stopped("invalid", reason)
            decision = gate(result, policy)
            check = choose_rule(decision, rule)
            outcome = CutOutcome.INVALID if decision.invalid else CutOutcome.HOLDS
            trial = ShrinkTrial("whole", False, found.before, outcome, reason=decision.reasons[0])
            trial.seconds = time.monotonic() - began
            if check:
                reading = BrokenRule(check, policy, result).read(result, decision)
                trial.outcome, trial.reason = reading.outcome, reading.reason
                trial.observed, found.rule = check.observed, check
            self._report(trial)
            if trial.outcome == CutOutcome.BREAKS:
                return result, decision
            is_sure = bool(held) or not _is_near_a_limit(decision)
            if trial.outcome == CutOutcome.HOLDS:
                held = decision
            if (held and is_sure) or time.monotonic() + trial.seconds > self._deadline:
                break
        if held:
            found.finding = "nothing_to_shrink"
            raise Stopped("inconclusive", f"there is nothing to shrink: {_why(held, rule)}")
        raise Stopped("invalid", f"the whole workload could not be judged: {trial.reason}")

    def _check_the_whole(
        self, trials: Trials, result: Result, broken: BrokenRule, decision: Decision
    ) -> None:
        """Settle the load, and check that the failure is real and the baseline is free of it."""
        whole, load = self._outline.whole, self._benches[0].plan.load
        if steady := _held_at_measured_rate(self._workload, load, result):
            if steady != load:
                trials.start_from(steady, result, None)
            if steady != load and trials.on_target(whole) is CutOutcome.BREAKS:
                note = f"the load was held at its measured rate, {number(steady.rate or 0)}/s"
            else:
                trials.start_from(load, result, broken.read(result, decision))
                note = "the load sets no rate, so the steps that are left may be sent faster"
            self.found.warnings.append(note)
        outcome = trials.judge(whole)
        last = trials.last(whole, on_baseline=True) or trials.last(whole)
        why = last.reason if last else ""
        if outcome is CutOutcome.BREAKS_BASELINE:
            raise Stopped("invalid", f"the baseline does not pass the whole workload: {why}")
        if outcome is CutOutcome.INVALID:
            raise Stopped("invalid", f"the whole workload could not be judged: {why}")
        if outcome is not CutOutcome.BREAKS:
            what = f"{broken.check.rule} broke once, and not in its repeats"
            raise Stopped("inconclusive", f"{what}; raise the load, or lengthen the run")

    def _confirm(self, search: Search, trials: Trials) -> None:
        """Among many trials one may break by chance, so go back until a cut breaks again."""
        trials.phase = "confirm"
        with contextlib.suppress(OutOfBudget):
            while (outcome := trials.breaks_again(search.best)) is not CutOutcome.INVALID:
                if outcome is CutOutcome.BREAKS:
                    self.found.confirmed = True
                    return
                if len(search.accepted) == 1:
                    self._under_way = None
                    raise Stopped("inconclusive", "the workload no longer breaks the rule")
                dropped = search.accepted.pop()
                self.found.complete = False
                self.found.warnings.append("a smaller workload broke the rule once, but not again")
                if self._outline.size(dropped).steps < self._outline.size(search.best).steps:
                    search.facts.roles = {}
        self.found.warnings.append("no last trial confirmed the result")

    def write(self, output: Path, fixture: Fixture | None) -> None:
        if self._under_way is None:
            return
        (search, trials), found, outline = self._under_way, self.found, self._outline
        best, facts = search.best, search.facts
        copied = copy_data(self._workload, output.parent)
        files = [*trials.write(best, output).files, *copied]
        found.finding, found.after = "shrunk", outline.size(best)
        found.observed = trials.observed(best, CutOutcome.BREAKS)
        found.explanation, found.shared_record = explain(facts), facts.shared_record
        before, after = (trials.results[cut].measured for cut in (outline.whole, best))
        steps: dict[str, KeptStep] = {}
        left = {outline.endpoints[step] for step in outline.counts(best) if step != OVERALL}
        for step, name in outline.endpoints.items():
            if name in left:
                kept = steps.setdefault(
                    name, KeptStep(name, facts.roles.get(name, StepRole.UNTESTED))
                )
                kept.rate_before += _rate(before, step)
                kept.rate += _rate(after, step)
        found.steps = sorted(
            steps.values(), key=lambda kept: [*StepRole].index(StepRole(kept.role))
        )
        if fixture:
            files.append(_fixture_beside(output))
            write_file(files[-1], _fixture_text(fixture, found, output))
        found.files = [*map(str, files)]


def _rate(window: Window, step: str) -> float:
    return window.steps[step].sent / (window.duration_s or 1) if step in window.steps else 0.0


def _is_near_a_limit(decision: Decision) -> bool:
    ceilings = (check for check in decision.checks if not check.rule.startswith("throughput"))
    return any(check.observed > _NEAR * check.limit > 0 for check in ceilings)


def _why(decision: Decision, rule: str | None) -> str:
    if decision.passed:
        return f"the workload passes on this target ({decision.reasons[0]})"
    if rule:
        return f"{rule} does not break as a latency or error rule"
    return f"no latency or error rule breaks, and less load cannot show that {decision.reasons[0]}"


def _fixture_text(fixture: Fixture, found: Shrink, output: Path) -> str:
    document = {
        "replaykit_incident": 1,
        "title": fixture.title or found.explanation.partition(": ")[0] or found.rule.message,
        "link": fixture.link,
        "owner": fixture.owner,
        "workload": output.name,
    }
    return dump_document(document).partition("\n")[2]  # The first line names a workload's schema.
