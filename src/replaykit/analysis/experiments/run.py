"""Running an experiment: interleaved trials of equal work, then the conclusion."""

from __future__ import annotations

import contextlib
import math
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from replaykit.analysis.experiments.conclusion import conclude, difference_found, is_settled
from replaykit.analysis.experiments.design import Design, Designer, Question
from replaykit.analysis.experiments.model import Arm, Experiment, Finding, Kind
from replaykit.analysis.experiments.supply import Unmeasurable
from replaykit.analysis.experiments.trial import ArmSetup, Work, run_trial
from replaykit.analysis.figures import milliseconds, number
from replaykit.analysis.gates.fidelity import LEAST_AS_MEANT
from replaykit.errors import ExitCode
from replaykit.replay.clock import run_loop
from replaykit.replay.plan import Plan
from replaykit.replay.run import prepare
from replaykit.replay.trials import Releaser
from replaykit.workload.model import Workload
from replaykit.workload.units import counted

_BUSIEST = 0.8  # The highest utilisation allowed, so that the arm with no overlap really has none.
_MOST_EXTRA_REPEATS = 4
_MOST_KINDS_OF_FAILURE = 10


def run_experiment(
    workload: Workload, plan: Plan, question: Question, say: Callable[[str], None] = print
) -> tuple[Experiment, ExitCode]:
    """`say` is given a line of progress now and then."""
    experiment = Experiment(question.kind, workload=workload.name, rate=question.rate)
    designer = Designer(workload, question, experiment)
    trials = _Trials(experiment, question, random.Random(plan.random_seed), say)

    async def measure(plan: Plan) -> None:
        with contextlib.closing(Releaser(workload, plan)) as releaser:
            await trials.run(await designer.design(releaser))
        _judge_fidelity(experiment, releaser)
        experiment.notes += (
            f"{step} failed {counted(count, 'time')} while sessions were prepared."
            for step, count in releaser.failed_on_the_way.most_common(_MOST_KINDS_OF_FAILURE)
        )

    exit_code = None
    try:
        plan = prepare(workload, replace(plan, is_open_ended=True))
        experiment.notes += plan.prepared.warnings if plan.prepared else ()
        if plan.prepared and plan.prepared.failure:
            experiment.invalid = f"Nothing could be measured: {plan.prepared.failure.message}."
            exit_code = ExitCode.INVALID_RUN
        else:
            run_loop(measure(plan))
    except KeyboardInterrupt:
        experiment.interrupted, exit_code = True, ExitCode.INTERRUPTED
    except Unmeasurable as error:
        experiment.invalid = f"Nothing could be measured: {error}."
        exit_code = _whose_fault(error)
    if experiment.invalid and not exit_code:
        exit_code = ExitCode.INVALID_RUN
    experiment.failures = dict(trials.failures.most_common(_MOST_KINDS_OF_FAILURE))
    experiment.arms.sort(key=lambda arm: (arm.shared, arm.overlap))
    conclude(experiment)
    if experiment.failures:
        return experiment, exit_code or ExitCode.TARGET_FAILED
    decided = experiment.finding is not Finding.INCONCLUSIVE
    return experiment, exit_code or (ExitCode.PASSED if decided else ExitCode.INCONCLUSIVE)


def _judge_fidelity(experiment: Experiment, releaser: Releaser) -> None:
    """Arms that lost many requests did not do equal work, so they show nothing."""
    if not (missed := releaser.not_as_meant.total()):
        return
    lack = releaser.not_as_meant.most_common(1)[0][0]
    what = f"{missed:,} of {counted(releaser.released, 'request')} were not as meant ({lack})."
    if missed > releaser.released * (1 - LEAST_AS_MEANT):
        experiment.invalid = f"{what} Replay the workload once; its report says what to supply."
        experiment.arms.clear()
    else:
        experiment.notes.append(what)


def _whose_fault(error: Unmeasurable) -> ExitCode:
    """An invalid run if the target was never reached or entered, and else its failure."""
    failure = error.sent.failure
    assert failure is not None
    status = error.sent.probe.status
    refused = status in (401, 403) or (error.at_login and 0 < status < 500)
    never_in = refused or failure.phase in ("dns", "connect", "tls", "login")
    ours = failure.kind == "generator_error" or error.sent.lacked
    return ExitCode.INVALID_RUN if never_in or ours else ExitCode.TARGET_FAILED


class _Trials:
    def __init__(
        self,
        experiment: Experiment,
        question: Question,
        order: random.Random,
        say: Callable[[str], None],
    ) -> None:
        self._experiment, self._question, self._order, self._say = experiment, question, order, say
        self.failures: Counter[str] = Counter()

    async def run(self, design: Design) -> None:
        experiment, repeats = self._experiment, self._question.repeats
        work = self._work(design)
        self._say(
            f"{experiment.step}: {counted(len(design.arms), 'arm')}, each {repeats} times "
            f"{experiment.duration_s:.1f} s at {number(work.rate)} requests a second"
        )
        # Opens the connections, so that no trial pays for them.
        await run_trial(design.arms[-1][1], replace(work, requests=work.widest), Counter())
        experiment.arms += [arm for arm, _ in design.arms]
        await self._repeat(design.arms, work, repeats)
        extra = 0
        while extra < _MOST_EXTRA_REPEATS and self._needs_more():
            await self._repeat(design.arms, work, 1)
            extra += 1
        if extra:
            experiment.notes.append(
                f"It was a close call, so each arm ran {counted(extra, 'time')} more."
            )
        if design.confirming and difference_found(experiment) is Finding.CONTENTION:
            self._say("confirming at lower overlaps")
            experiment.arms += [arm for arm, _ in design.confirming]
            await self._repeat(design.confirming, work, repeats)

    def _work(self, design: Design) -> Work:
        experiment, question = self._experiment, self._question
        rate = min(question.rate, _BUSIEST * 1000 / max(design.alone_ms, 0.01))
        if rate < question.rate:
            experiment.notes.append(
                f"A request takes {milliseconds(design.alone_ms)}, so at {number(question.rate)} "
                f"a second they would overlap in every arm. All arms ran at {number(rate)}."
            )
        widest = design.arms[-1][1].overlap
        steps = 2 if question.kind is Kind.MIX else 1
        requests = math.ceil(rate * question.duration_s / steps / widest) * widest
        experiment.rate, experiment.duration_s = rate, requests * steps / rate
        return Work(requests, rate, widest)

    def _needs_more(self) -> bool:
        measured = all(arm.latencies for arm in self._experiment.arms)
        return measured and not is_settled(self._experiment)

    async def _repeat(self, arms: Sequence[tuple[Arm, ArmSetup]], work: Work, times: int) -> None:
        for _ in range(times):
            for arm, setup in self._order.sample(arms, len(arms)):
                arm.trials.append(await run_trial(setup, work, self.failures))
            if not all(arm.latencies for arm, _ in arms):
                return
