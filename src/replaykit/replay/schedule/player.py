"""What chains and timelines share: the three ways to pace sessions, and the bookkeeping."""

from __future__ import annotations

import asyncio
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Final

from replaykit.replay.clock import now
from replaykit.replay.measure.meter import Meter
from replaykit.replay.plan import Shard
from replaykit.replay.schedule.pacing import Pacer, has_rate, is_closed_loop, next_above, segments
from replaykit.replay.session.executor import FAILED, UNFINISHED, Executor, Outcome
from replaykit.replay.session.state import Session

DEFAULT_CONCURRENCY: Final = 10_000
# A closed loop must not spin on a target that refuses connections.
_SHORTEST_FAILED_SESSION_S: Final = 0.005
_ITERATIONS_REMEMBERED: Final = 1024
_MOST_COUNTED: Final = 200_000  # Of the arrivals that are given up; the rest go by their pace.


class Player(ABC):
    """Plays one shard's share of some iterations."""

    def __init__(self, executor: Executor, meter: Meter, shard: Shard, size: int) -> None:
        """`size` is the number of sessions in one iteration."""
        self.executor, self.meter, self.shard, self.size = executor, meter, shard, size
        self.workload, self.plan = executor.values.workload, executor.values.plan
        self.load = self.plan.load
        self.open_sessions = self.peak_sessions = 0
        self.behind_s = 0.0  # How long after the end an arrival that was due before it started.
        self.shifted_s = 0.0  # How much later than the first steps the last ones are meant to flow.
        self.origin = 0.0
        self.end = self.last_start = math.inf
        self._iteration_began: dict[int, float] = {}
        self._tells_time = bool(self.workload.nows or self.workload.timeline)

    async def play(self, iterations: range, origin: float, end: float) -> None:
        """Start sessions from `origin` until the iterations or the time run out. Wait for them."""
        self.origin, self.end = origin, end
        executor, closed = self.executor, is_closed_loop(self.load)
        executor.scheduled = has_rate(self.load) or (not closed and executor.speed > 0)
        # An open loop owes the requests that were due; a backlog gets a while to clear.
        grace = min(self.workload.failure.timeout, max(5.0, (end - origin) / 10))
        executor.last_wake = end
        executor.last_send = self.last_start = end + grace if executor.scheduled else end
        executor.owes_steps = executor.scheduled and bool(
            has_rate(self.load) or self.workload.timeline
        )
        executor.not_sent, self.behind_s = 0, 0.0  # A warm-up's backlog is not the run's.
        async with asyncio.TaskGroup() as tasks:
            if closed:
                self._start_users(tasks, iterations)
            elif has_rate(self.load):
                seed = f"arrivals/{self.plan.random_seed}/{self.shard.number}"
                await self.play_at_rate(tasks, iterations, Pacer(self.load, seed))
            else:
                await self._play_in_turn(iterations)

    @abstractmethod
    def play_session(self, session: Session) -> Awaitable[Outcome]:
        """One whole session of a closed loop."""

    @abstractmethod
    async def play_at_rate(
        self, tasks: asyncio.TaskGroup, iterations: range, pacer: Pacer
    ) -> None: ...

    @abstractmethod
    async def play_as_captured(self, tasks: asyncio.TaskGroup, number: int, origin: float) -> float:
        """Start this shard's part of one iteration. Returns the offset of its last start."""

    def cap(self) -> int:
        """This shard's share of the sessions that may be in flight."""
        seeds = self.workload.seeds.items()
        rows = (len(self.plan.seeds[name]) for name, seed in seeds if seed.use == "exclusive")
        cap = self.load.concurrency or DEFAULT_CONCURRENCY
        return self.shard.share(min([cap, self.plan.concurrency_ceiling or cap, *rows]))

    def indexes(self, iterations: range) -> Iterator[int]:
        first, (number, of) = iterations.start * self.size, self.shard
        return iter(range(first + (number - first) % of, iterations.stop * self.size, of))

    def open_session(self, index: int) -> Session:
        self.open_sessions += 1
        if self.open_sessions > self.peak_sessions:
            self.peak_sessions = self.open_sessions
        number = index // self.size
        if not self._tells_time:
            return Session(index, number)
        began = self._iteration_began.get(number)
        if began is None:
            if len(self._iteration_began) > _ITERATIONS_REMEMBERED:
                self._iteration_began.clear()
            began = self._iteration_began[number] = time.time()
        return Session(index, number, began)

    def close_session(self, session: Session, started: float, outcome: Outcome) -> None:
        self.open_sessions -= 1
        if session.resources:
            session.close()
        counts = self.meter.windows[started < self.meter.measured_from].sessions
        counts.started += 1
        if outcome:
            counts.failed += outcome is FAILED
            counts.unfinished += outcome is UNFINISHED

    def is_over(self) -> bool:
        """Whether it is too late to start an arrival, which the caller must then give up."""
        moment = now()
        if moment > self.end:
            self.note_behind(moment)
        return moment >= self.last_start or moment >= self.executor.last_send

    def note_behind(self, moment: float) -> None:
        if self.executor.scheduled and self.executor.last_send:
            self.behind_s = max(self.behind_s, moment - self.end)

    def give_up(self, arrivals: Iterable[tuple[float, int]]) -> None:
        """Count the rest of the schedule: when each arrival is due, and its number of requests."""
        if not (self.executor.scheduled and self.executor.last_send):
            return
        counted = seen = 0
        first, start = 0.0, min(self.meter.measured_from, self.end)
        for number, (due, requests) in enumerate(arrivals):
            first = first or due
            if due >= self.end:
                break
            if number >= _MOST_COUNTED and due > first:
                counted += round(seen / (due - first) * (self.end - max(due, start)))
                break
            seen += requests
            counted += requests if due >= start else 0
        self.executor.give_up(counted)

    async def _play_in_turn(self, iterations: range) -> None:
        origin, executor = self.origin, self.executor
        for number in iterations:
            async with asyncio.TaskGroup() as tasks:
                length = await self.play_as_captured(tasks, number, origin)
            if number == iterations[-1]:
                break
            origin = max(origin + length, now())
            if now() >= executor.last_send or not await executor.wait_until(origin):
                break

    def _start_users(self, tasks: asyncio.TaskGroup, iterations: range) -> None:
        levels, indexes = segments(self.load), self.indexes(iterations)
        most = int(max(segment.last for segment in levels))
        if iterations.stop * self.size < most:
            most = max(iterations.stop * self.size, self.shard.of)

        def schedule(user: int) -> Callable[[], float]:
            return lambda: self.origin + next_above(levels, user, now() - self.origin)

        for user in range(self.shard.number, most, self.shard.of):
            tasks.create_task(self._user(indexes, schedule(user) if self.load.stages else None))

    async def _user(self, indexes: Iterator[int], next_turn: Callable[[], float] | None) -> None:
        """One place in a closed loop: sessions back to back."""
        executor = self.executor
        for index in indexes:
            if next_turn and not await executor.wait_until(next_turn()):
                return
            started = now()
            if started >= executor.last_send:
                return
            session, outcome = self.open_session(index), UNFINISHED
            try:
                outcome = await self.play_session(session)
            finally:
                self.close_session(session, started, outcome)
            if outcome is UNFINISHED:
                return
            if outcome:
                await executor.clock.sleep_until(started + _SHORTEST_FAILED_SESSION_S)
