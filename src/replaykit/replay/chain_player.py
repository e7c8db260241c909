"""Playing inline chains: one task for each session."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Awaitable

from replaykit.replay.executor import UNFINISHED, Executor, Outcome
from replaykit.replay.pacing import Pacer
from replaykit.replay.plan import Shard
from replaykit.replay.player import Player, Slots
from replaykit.replay.recorder import Recorder
from replaykit.replay.session import Session
from replaykit.workload.model import Chain, Workload


def one_pass(workload: Workload) -> list[Chain]:
    """A chain for each session of a pass, with weighted chains spread evenly among the others."""
    turns = [
        ((turn + 0.5) / chain.weight, chain.start, position)
        for position, chain in enumerate(workload.chains)
        for turn in range(chain.weight)
    ]
    return [workload.chains[position] for *_, position in sorted(turns)]


class ChainPlayer(Player):
    def __init__(self, executor: Executor, recorder: Recorder, shard: Shard) -> None:
        self._chains = one_pass(executor.values.workload)
        super().__init__(executor, recorder, shard, len(self._chains))
        self._scripts = [(chain.user, executor.chains[chain.name]) for chain in self._chains]
        self._slots = Slots(self.cap())

    def play_session(
        self, session: Session, due: float = 0.0, ready: float = 0.0
    ) -> Awaitable[Outcome]:
        session.user, groups = self._scripts[session.index % self.size]
        return self.executor.run_groups(groups, session, due, ready)

    async def play_at_rate(self, tasks: asyncio.TaskGroup, passes: range, pacer: Pacer) -> None:
        lengths = {chain.name: len(chain.steps) for chain in self.workload.chains}
        before = [*itertools.accumulate((lengths[c.name] for c in self._chains), initial=0)]
        for index in self.indexes(passes):
            number, position = divmod(index, self.size)
            due = self.origin + pacer.due((number - passes.start) * before[-1] + before[position])
            if not await self.admit(due, self._slots):
                return
            tasks.create_task(self._arrive(index, due, max(due, self._slots.unblocked_at)))

    async def play_as_captured(self, tasks: asyncio.TaskGroup, number: int, origin: float) -> float:
        def offset(index: int) -> float:
            speed = self.executor.speed
            return self._chains[index % self.size].start / speed if speed else 0.0

        for index in sorted(self.indexes(range(number, number + 1)), key=offset):
            due = origin + offset(index)
            if not await self.admit(due, self._slots):
                break
            tasks.create_task(self._arrive(index, due, max(due, self._slots.unblocked_at)))
        return max(map(offset, range(self.size)))

    async def _arrive(self, index: int, due: float, ready: float) -> None:
        session, outcome = self.open_session(index), UNFINISHED
        try:
            times = (due, ready) if self.executor.scheduled else ()
            outcome = await self.play_session(session, *times)
        finally:
            self.close_session(session, due, outcome)
            self._slots.release()
