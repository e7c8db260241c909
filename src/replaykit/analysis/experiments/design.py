"""From what the user asked for to the arms of an experiment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from replaykit.analysis.experiments.keys import find_key
from replaykit.analysis.experiments.model import Arm, Experiment, Kind
from replaykit.analysis.experiments.operations import (
    Operation,
    find_operations,
    is_login,
    operation_named,
)
from replaykit.analysis.experiments.records import distinct_records, one_record
from replaykit.analysis.experiments.supply import Supply
from replaykit.analysis.experiments.survey import Survey, candidates, head_start_s
from replaykit.analysis.experiments.trial import ArmSetup
from replaykit.errors import InputError
from replaykit.replay.trials import Releaser
from replaykit.workload.model import Workload

_TRIES_ALONE = 4  # Requests that measure a step's latency with no overlap.


@dataclass(frozen=True, kw_only=True)
class Question:
    kind: Kind
    rate: float
    duration_s: float
    repeats: int
    overlap: int
    step: str | None = None
    other_step: str | None = None
    key: str | None = None
    records: Sequence[object] = ()


@dataclass(frozen=True)
class Design:
    arms: list[tuple[Arm, ArmSetup]]
    # Run only after contention is found, to see whether it rises with overlap.
    confirming: list[tuple[Arm, ArmSetup]]
    alone_ms: float  # What one request takes with nothing beside it, on average.


class Designer:
    """Chooses the step and builds the arms. The constructor refuses an impossible question."""

    def __init__(self, workload: Workload, question: Question, experiment: Experiment) -> None:
        self._question, self._experiment = question, experiment
        operations = find_operations(workload)
        self._logins = [op for op in operations if is_login(op.call.step)]
        least = 2 if question.kind is Kind.MIX else 1
        if len(operations) < least:
            raise InputError(
                f"this experiment needs {('one operation', 'two operations')[least - 1]}, "
                f"and the workload has {len(operations)}",
                str(workload.path),
                "import a capture with more steps that succeeded",
            )
        self._subjects = self._partners = candidates(operations, least)
        if question.step:
            self._subjects = [operation_named(operations, question.step, "--step")]
        if question.other_step:
            self._partners = [operation_named(operations, question.other_step, "--with")]
        if question.step and question.other_step and self._subjects == self._partners:
            fix = "name another step, or run the overlap experiment"
            raise InputError("--step and --with name the same operation", fix=fix)
        if question.kind is Kind.HOT_KEY:
            self._find_keys(self._subjects if question.step else operations)

    def _find_keys(self, operations: Sequence[Operation]) -> None:
        found = {op: key for op in operations if (key := find_key(op, self._question.key))}
        if not found:
            raise InputError(
                "no step sends that key" if self._question.key else "no record id was found",
                "--key" if self._question.key else "",
                "give --key a field's name, a reference such as row.id, or the id itself",
            )
        self._keys = {op: found[op] for op in candidates(list(found))}

    async def design(self, releaser: Releaser) -> Design:
        if self._logins and not self._question.step:
            # With a wrong password, a survey would quietly settle for a public page.
            await Supply(releaser, self._logins[0].scripts).alone_ms(1)
        if self._question.kind is Kind.HOT_KEY:
            return await self._hot_key(releaser)
        if self._question.kind is Kind.MIX:
            return await self._mix(releaser)
        return await self._ladder(releaser)

    def _chose(self, subject: Operation, among: int, reason: str) -> None:
        self._experiment.step = subject.name
        notes = self._experiment.notes
        if among > 1:
            notes.append(f"{subject.name} was chosen from {among} steps: {reason}. See --step.")
        if alike := len({script.call.name for script in subject.scripts}) - 1:
            notes.append(f"{alike} more steps differ from it only in their ids, and count as it.")

    async def _ladder(self, releaser: Releaser) -> Design:
        top, subject, reason = self._question.overlap, self._subjects[0], ""
        notes = self._experiment.notes
        if len(self._subjects) > 1:
            subject, reason = await Survey(releaser, top, notes).slowest_under_overlap(
                self._subjects
            )
        self._chose(subject, len(self._subjects), reason)
        supply = Supply(releaser, subject.scripts)
        rungs = [1 << power for power in range(top.bit_length())]
        rungs = rungs if self._question.kind is Kind.LADDER else [1, top]
        arms = [(Arm(f"{k} at once", k, shared=True), ArmSetup(supply, k)) for k in rungs]
        return Design(arms, [], await supply.alone_ms(_TRIES_ALONE))

    async def _hot_key(self, releaser: Releaser) -> Design:
        question, subject, reason = self._question, next(iter(self._keys)), ""
        notes = self._experiment.notes
        if len(self._keys) > 1:
            subject, reason = await Survey(releaser, question.overlap, notes).hottest(self._keys)
        self._chose(subject, len(self._keys), reason)
        key = self._keys[subject]
        self._experiment.key = key.label
        notes.append(f"The record is {key.label}. See --key.")
        shared = await one_record(releaser, key, question.records)
        if shared.one_session:
            notes.append("Other sessions may not use the record, so one session asks for it.")
        distinct, top = await distinct_records(
            releaser, key, question.overlap, question.records, notes
        )

        def arm(overlap: int, is_shared: bool) -> tuple[Arm, ArmSetup]:
            name = f"{'one record' if is_shared else 'distinct records'}, {overlap} at once"
            return Arm(name, overlap, is_shared), ArmSetup(
                shared if is_shared else distinct, overlap
            )

        arms = [arm(*each) for each in _two_sides(top)]
        return Design(arms[:2], arms[2:], await distinct.alone_ms(_TRIES_ALONE))

    async def _mix(self, releaser: Releaser) -> Design:
        question = self._question
        subject, partner, reason = self._subjects[0], self._partners[0], ""
        if not (question.step and question.other_step):
            survey = Survey(releaser, question.overlap, self._experiment.notes)
            subject, partner, reason = await survey.worst_pair(self._subjects, self._partners)
        self._chose(subject, len(self._subjects), reason)
        self._experiment.other_step = partner.name
        if not question.other_step:
            self._experiment.notes.append(f"It runs beside {partner.name}. See --with.")
        own, other = Supply(releaser, subject.scripts), Supply(releaser, partner.scripts)
        own_ms, other_ms = await own.alone_ms(_TRIES_ALONE), await other.alone_ms(_TRIES_ALONE)

        def arm(overlap: int, beside: bool) -> tuple[Arm, ArmSetup]:
            name = f"{'both steps' if beside else 'this step alone'}, {overlap} at once"
            lead_s = head_start_s(other_ms) if beside else None
            return Arm(name, overlap, beside), ArmSetup(own, overlap, other, lead_s)

        arms = [arm(*each) for each in _two_sides(question.overlap)]
        return Design(arms[:2], arms[2:], (own_ms + other_ms) / 2)


def _two_sides(top: int) -> list[tuple[int, bool]]:
    """(Overlap, shared) for the two arms that are compared, then for those that confirm."""
    return [(top, False), (top, True), (1, False), (1, True), (min(4, top // 2), True)]
