"""Playing inline chains."""

from __future__ import annotations

import asyncio
import itertools
import math
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Final

from replaykit.replay.clock import now
from replaykit.replay.measure.meter import Meter
from replaykit.replay.plan import Shard
from replaykit.replay.schedule.admission import Admission
from replaykit.replay.schedule.pacing import Pacer
from replaykit.replay.schedule.player import Player
from replaykit.replay.session.executor import (
    FAILED,
    UNFINISHED,
    Executor,
    Outcome,
    PreparedStep,
    StepGroup,
)
from replaykit.replay.session.state import Session
from replaykit.workload.model import Chain, Parallel, Step, Workload

Arrival = tuple[float, int]  # When it is due, and the session's index.

_LONGEST_WIND_DOWN_S: Final = 60.0


def one_iteration(workload: Workload) -> list[Chain]:
    """The chain of each session of an iteration. Weighted chains are spread evenly."""
    turns = [
        ((turn + 0.5) / chain.weight, chain.start, position)
        for position, chain in enumerate(workload.chains)
        for turn in range(chain.weight)
    ]
    return [workload.chains[position] for *_, position in sorted(turns)]


def _longest_pauses(chain: Chain) -> float:
    def members(item: Step | Parallel) -> float:
        return max(step.think.high for step in item.steps) if isinstance(item, Parallel) else 0.0

    return sum(item.think.high + members(item) for item in chain.items)


def _lone_step(groups: Sequence[StepGroup]) -> PreparedStep | None:
    """The step of a chain that has no other and no pause, and so needs no sequencing."""
    match groups:
        case [StepGroup(None, (step,))]:
            return step
    return None


def _first_steps(groups: Sequence[StepGroup], count: int) -> Iterator[StepGroup]:
    for think, steps in groups:
        if count > 0:
            yield StepGroup(think, steps[:count])
        count -= len(steps)


class ChainPlayer(Player):
    def __init__(self, executor: Executor, meter: Meter, shard: Shard) -> None:
        self._chains = one_iteration(executor.values.workload)
        super().__init__(executor, meter, shard, len(self._chains))
        scripts = ((chain.user, executor.chains[chain.name]) for chain in self._chains)
        self._scripts = [(user, groups, _lone_step(groups)) for user, groups in scripts]
        lengths = {chain.name: len(chain.steps) for chain in self.workload.chains}
        self._lengths = [lengths[chain.name] for chain in self._chains]
        self._any_logs_in = any(chain.login or chain.own_login for chain in self._chains)
        self._finishing_before = 0.0  # Sessions that are due before this may outlast the run.
        self._steps_left: dict[int, int] = {}  # For the session that reaches the planned count.

    def play_session(self, session: Session) -> Awaitable[Outcome]:
        session.user, groups, lone = self._scripts[session.index % self.size]
        if self._any_logs_in:
            return self._logged_in(session, lambda _: self.executor.run_groups(groups, session))
        if lone:
            return self.executor.perform(lone, session)
        return self.executor.run_groups(groups, session)

    def _play_arrival(self, session: Session, due: float, ready: float) -> Awaitable[Outcome]:
        """One whole session of an open loop."""
        if not self._any_logs_in:
            return self._arrive(session, due, ready)
        # The time of a session's own login is neither lag nor latency.
        return self._logged_in(
            session,
            lambda spent: self._arrive(session, due and due + spent, ready and ready + spent),
        )

    async def _logged_in(
        self, session: Session, play: Callable[[float], Awaitable[Outcome]]
    ) -> Outcome:
        chain, began = self._chains[session.index % self.size], now()
        session.user = chain.user
        if await self.executor.begin(session, chain.login, chain.own_login):
            return await play(now() - began)
        for group in self.executor.chains[chain.name]:
            for step in group.steps:
                self.meter.skipped(step, session)
        return FAILED

    def _arrive(self, session: Session, due: float, ready: float) -> Awaitable[Outcome]:
        session.user, groups, lone = self._scripts[session.index % self.size]
        if lone:
            return self.executor.perform(lone, session, due, ready)
        finish_by = ready + self.end - self.origin if due < self._finishing_before else 0.0
        if session.index in self._steps_left:
            groups = [*_first_steps(groups, self._steps_left[session.index])]
            return _unfinished(self.executor.run_groups(groups, session, due, ready, finish_by))
        return self.executor.run_groups(groups, session, due, ready, finish_by)

    def _requests_of(self, index: int) -> int:
        return self._steps_left.get(index) or self._lengths[index % self.size]

    async def play_at_rate(self, tasks: asyncio.TaskGroup, iterations: range, pacer: Pacer) -> None:
        before = [*itertools.accumulate(self._lengths, initial=0)]
        owed = pacer.owed_by(self.end - self.origin)
        self._allow_overtime()

        def arrivals() -> Iterator[Arrival]:
            for index in self.indexes(iterations):
                number, position = divmod(index, self.size)
                requests = (number - iterations.start) * before[-1] + before[position]
                if 0 < owed - requests < before[position + 1] - before[position]:
                    self._steps_left[index] = int(owed - requests)
                yield self.origin + pacer.due(requests), index

        await self._start_each(tasks, arrivals())

    async def play_as_captured(self, tasks: asyncio.TaskGroup, number: int, origin: float) -> float:
        speed = self.executor.speed
        offsets = [chain.start / speed if speed else 0.0 for chain in self._chains]
        indexes = self.indexes(range(number, number + 1))
        arrivals = sorted((origin + offsets[index % self.size], index) for index in indexes)
        await self._start_each(tasks, iter(arrivals))
        return max(offsets)

    async def _start_each(self, tasks: asyncio.TaskGroup, arrivals: Iterator[Arrival]) -> None:
        cap = self.cap()
        admission = Admission(self, cap)

        async def play(index: int, due: float, times: tuple[float, float]) -> None:
            session, outcome = self.open_session(index), UNFINISHED
            try:
                outcome = await self._play_arrival(session, *times)
            finally:
                self.close_session(session, due, outcome)
                admission.release()

        for due, index in arrivals if cap else ():
            if not await admission.admit(due):
                rest = itertools.chain([(due, index)], arrivals)
                self.give_up((at, self._requests_of(each)) for at, each in rest)
                return
            tasks.create_task(play(index, due, admission.times(due)))

    def _allow_overtime(self) -> None:
        """A step that follows long pauses begins to flow late, so it must flow as much longer.

        Sessions that start within one duration of the origin all finish. That gives each step its
        full count in the measured window, and never more than its share of the rate.
        """
        executor, measured_from = self.executor, self.meter.measured_from
        if not measured_from < self.end < math.inf:
            return
        duration, warmup = self.end - measured_from, measured_from - self.origin
        longest = max(map(_longest_pauses, self.workload.chains))
        pauses = longest / executor.speed if executor.speed else 0.0
        overtime = min(max(pauses - warmup, 0.0), duration)
        self._finishing_before = self.origin + duration
        # Replies take time too, and a session that has begun is given that.
        wind_down = self.end + min(duration, _LONGEST_WIND_DOWN_S)
        executor.last_send = max(executor.last_send, wind_down) + overtime
        # With a later flow than this, the whole rate is held too briefly to be claimed.
        self.shifted_s = overtime if overtime <= duration / 2 else 0.0


async def _unfinished(playing: Awaitable[Outcome]) -> Outcome:
    return max(await playing, UNFINISHED)
