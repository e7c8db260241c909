"""Performing steps and sessions. It knows no protocol and no schedule, and works by itself."""

from __future__ import annotations

import asyncio
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple, Protocol

from replaykit.errors import InputError
from replaykit.replay.clock import Clock, now
from replaykit.replay.drivers import driver_class
from replaykit.replay.drivers.base import Driver, Perform
from replaykit.replay.http_versions import settle_versions
from replaykit.replay.measure.replies import sample_weights
from replaykit.replay.network import describe_error
from replaykit.replay.plan import WHOLE, Plan, Shard
from replaykit.replay.session.ceiling import RateCeiling
from replaykit.replay.session.polling import polling
from replaykit.replay.session.probe import NOT_AS_MEANT, Probe, StepFailed, StepSkipped, bad_value
from replaykit.replay.session.shortfall import Shortfalls
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values
from replaykit.results.capture import names_profile
from replaykit.wire.errors import ProtocolError
from replaykit.workload.filters import FilterError
from replaykit.workload.model import FAILURE_KINDS, Chain, Parallel, Step, Think, Workload
from replaykit.workload.steps.http import HttpAction

if TYPE_CHECKING:
    from replaykit.replay.setup.logins import Logins


class Outcome(IntEnum):
    """Of a step or a session; the worst of several is their maximum."""

    PASSED = 0
    SKIPPED = 1
    UNFINISHED = 2  # The run ended first.
    FAILED = 3


PASSED, SKIPPED, UNFINISHED, FAILED = Outcome


@dataclass(frozen=True, slots=True)
class PreparedStep:
    number: int  # Its position in `workload.steps()`.
    name: str  # chain.step
    model: Step
    perform: Perform
    sample: Iterator[int] | None = None  # For each request, its `Probe.stands_for`.


class StepGroup(NamedTuple):
    """An item of a chain: one step, or steps that start together."""

    think: Think | None  # None when there is no pause at this run's speed.
    steps: tuple[PreparedStep, ...]


class Observer(Protocol):
    def finished(
        self,
        step: PreparedStep,
        session: Session,
        due: float,
        ready: float,
        probe: Probe,
        failure: StepFailed | None,
    ) -> None:
        """Latency counts from `due`. `ready` is when a scheduled step was free to go, else 0."""

    def skipped(self, step: PreparedStep, session: Session) -> None: ...


def step_names(workload: Workload) -> list[str]:
    return [f"{chain.name}.{step.id}" for chain, step in workload.steps()]


class Executor:
    """Make it inside the running loop (see `clock.run_loop`), and close it."""

    def __init__(
        self, workload: Workload, plan: Plan, run_id: str, observer: Observer, shard: Shard = WHOLE
    ) -> None:
        self.values = Values(workload, settle_versions(workload, plan), run_id, shard)
        self.observer = observer
        self.speed = 1.0 if plan.load.speed is None else plan.load.speed
        self.stops_on_failure = workload.failure.then == "stop_session"
        self.scheduled = False  # Whether the end of a pause is a due time that can be missed.
        self.last_wake = math.inf  # No session waits for a moment after this one.
        self.last_send = math.inf  # No step starts after this moment.
        self.owes_steps = False  # Whether a step that the end cuts off was asked for.
        self.not_sent = 0
        self.ceiling = RateCeiling(plan.rate_ceiling / shard.of) if plan.rate_ceiling else None
        self.in_flight = self.peak_in_flight = 0
        self.tolerated = 0  # Failures of a kind that the workload's `failure.when` leaves out.
        self.drivers: dict[tuple[type[Driver], str], Driver] = {}
        self._tolerated_kinds = set(FAILURE_KINDS) - set(workload.failure.when)
        self._timeout = workload.failure.timeout
        self._random = random.Random(f"think/{plan.random_seed}/{shard.number}")
        self._shortfalls = Shortfalls(workload)
        named = zip(step_names(workload), workload.steps(), strict=True)
        self.steps = {
            name: PreparedStep(
                number, name, step, self._prepare(chain, step), self._sample(name, step)
            )
            for number, (name, (chain, step)) in enumerate(named)
        }
        self.chains = {chain.name: self._groups(chain) for chain in workload.chains}
        self.clock = Clock()
        self.logins: Logins | None = None
        self._chain_of = {id(step): chain for chain, step in workload.steps()}
        if plan.logins and plan.prepared:
            from replaykit.replay.setup.logins import logins_for_the_load

            self.logins = logins_for_the_load(workload, self.values.plan)

    def close(self) -> None:
        if self.logins:
            self.logins.close()
        for driver in self.drivers.values():
            driver.close()
        self.clock.close()

    async def begin(self, session: Session, names: Sequence[str], is_own: bool) -> bool:
        """Start a session logged in. False if it has a login of its own, and that failed."""
        if not self.logins:
            return True
        account = self.values.records.account_of(session)
        if is_own:
            return await self.logins.log_in_alone(session, account, names)
        self.logins.give_cookies(session, account, names)
        return True

    async def perform(
        self, step: PreparedStep, session: Session, due: float = 0.0, ready: float = 0.0
    ) -> Outcome:
        """One step, now, with no pause. Without `due`, its latency counts from now."""
        began = now()
        if self.ceiling and (turn := self.ceiling.turn(began, bool(due))) > began:
            if turn < self.last_send:
                await self.clock.sleep_until(turn)
            # The wait is neither the target's latency nor the generator's lag.
            due, ready, began = due and due + turn - began, ready and ready + turn - began, turn
        if began >= self.last_send:
            self.give_up(self.owes_steps)
            return UNFINISHED
        probe = Probe()
        if step.sample is not None:
            probe.stands_for = next(step.sample)
        failure = None
        self.in_flight += 1
        if self.in_flight > self.peak_in_flight:
            self.peak_in_flight = self.in_flight
        try:
            await step.perform(session, probe)
        except StepSkipped as skip:
            failure = self._shortfalls.judge_unsent(step.model, session, probe, skip.kind)
            if failure is None:
                self.observer.skipped(step, session)
                return SKIPPED
        except (StepFailed, FilterError, ProtocolError, OSError) as error:
            probe.unbound = session.unbound
            if probe.status == 401 and self.logins and id(step.model) in self._chain_of:
                chain, account = self._chain_of[id(step.model)], self.values.records.account_of
                self.logins.refused(chain, step.model, session, account(session))
            if failure := self._as_failure(error, probe):
                failure = self._shortfalls.judge(step.model, session, probe, failure)
        finally:
            self.in_flight -= 1
            if session.unbound:
                probe.unbound, session.unbound = session.unbound, ""
        if not probe.done:
            probe.done = now()
        # With no schedule to miss, the wait to be written with others is not lateness.
        self.observer.finished(step, session, due or began + probe.held, ready, probe, failure)
        if failure is None:
            return UNFINISHED if probe.polls and probe.polls.is_cut_short else PASSED
        return SKIPPED if failure.kind == NOT_AS_MEANT else FAILED

    async def run_groups(
        self,
        groups: Sequence[StepGroup],
        session: Session,
        due: float = 0.0,
        ready: float = 0.0,
        finish_by: float = 0.0,
    ) -> Outcome:
        """A chain, or a slice of one, with its pauses. The session stays open.

        A start that waited, from `due` to `ready`, makes every step late by that much. With
        `finish_by`, the session outlasts the run, and no pause goes past that moment.
        """
        worst, waited = PASSED, ready - due
        rest = iter(groups)
        for think, steps in rest:
            if worst is FAILED and self.stops_on_failure:
                for step in steps:
                    self.observer.skipped(step, session)
                continue
            if think is not None:
                wake = self._after(think, ready or now(), finish_by)
                if wake >= (self.last_send if finish_by else self.last_wake):
                    self.give_up(len(steps) if finish_by else 0)
                    worst = max(worst, UNFINISHED)
                    break
                await self.clock.sleep_until(wake)
                if self.scheduled:
                    due, ready = wake - waited, wake
            if len(steps) == 1:
                outcome = await self.perform(steps[0], session, due, ready)
            else:
                members = (self._member(step, session, due, ready, finish_by) for step in steps)
                outcome = max(await asyncio.gather(*members))
            if outcome:
                worst = max(worst, outcome)
                if outcome is UNFINISHED:
                    break
            ready = now() if waited else 0.0
            due = ready - waited
        if finish_by:
            self.give_up(sum(len(group.steps) for group in rest))
        return worst

    def give_up(self, requests: int) -> None:
        """Count requests that were asked for and will not go, unless the run was told to stop."""
        if self.last_send:
            self.not_sent += requests

    async def wait_until(self, moment: float) -> bool:
        """False, at once, if the run ends before then."""
        if moment >= self.last_wake:
            return False
        await self.clock.sleep_until(moment)
        return True

    async def _between_polls(self, moment: float) -> bool:
        if self.ceiling:
            moment = max(moment, self.ceiling.turn(now(), False))
        if moment >= self.last_send:
            return False
        self.in_flight -= 1
        try:
            await self.clock.sleep_until(moment)
        finally:
            self.in_flight += 1
        return True

    async def _member(
        self, step: PreparedStep, session: Session, due: float, ready: float, finish_by: float
    ) -> Outcome:
        own = StepGroup(self._pause(step.model.think), (step,))
        # Steps that run together each have a view, which says what that one step lacked.
        return await self.run_groups([own], session.at_row(session.row), due, ready, finish_by)

    def _after(self, think: Think, start: float, finish_by: float) -> float:
        wake = start + self._random.uniform(*think) / self.speed
        return min(wake, max(start, finish_by)) if finish_by else wake

    def _pause(self, think: Think) -> Think | None:
        return think if think.high and self.speed else None

    def _groups(self, chain: Chain) -> list[StepGroup]:
        groups = []
        for item in chain.items:
            members = item.steps if isinstance(item, Parallel) else (item,)
            think = item.think
            if isinstance(item, Parallel) and len(members) == 1:
                think = Think(*map(sum, zip(think, members[0].think, strict=True)))
            steps = tuple(self.steps[f"{chain.name}.{step.id}"] for step in members)
            groups.append(StepGroup(self._pause(think), steps))
        return groups

    def _sample(self, name: str, step: Step) -> Iterator[int] | None:
        """Replies are looked at only if there is a capture to compare them with."""
        has_content = isinstance(step.action, HttpAction) and step.action.method != "HEAD"
        return sample_weights(name) if has_content and names_profile(self.values.workload) else None

    def _prepare(self, chain: Chain, step: Step) -> Perform:
        workload = self.values.workload
        kind = driver_class(step, self.values.plan.http_versions.get(step.service, ""))
        if (kind, step.service) not in self.drivers:
            self.drivers[kind, step.service] = kind(self.values, step.service)
        try:
            perform = self.drivers[kind, step.service].prepare(chain, step)
            return polling(perform, step.until, self._between_polls) if step.until else perform
        except (StepFailed, FilterError) as error:
            failure = error if isinstance(error, StepFailed) else _unusable(error)
            raise InputError(
                f"step {step.id} needs {failure.expected}, and has {failure.got}",
                workload.where(step.line),
                "check the inputs that it uses",
            ) from None

    def _as_failure(self, error: Exception, probe: Probe) -> StepFailed | None:
        phase = "download" if probe.first_byte else "first_byte"
        if isinstance(error, StepFailed):
            failure = error.with_traceback(None)
        elif isinstance(error, FilterError):
            failure = _unusable(error)
        elif isinstance(error, TimeoutError):
            failure = StepFailed("timeout", phase, f"a reply in {self._timeout:g}s", "none")
        else:
            got = str(error) if isinstance(error, ProtocolError) else describe_error(error)
            failure = StepFailed("protocol_error", phase, "a valid reply", got)
        if failure.kind in self._tolerated_kinds:
            self.tolerated += 1
            return None
        return failure


def _unusable(error: FilterError) -> StepFailed:
    return bad_value("a usable value", f"one that is not: {error}")
