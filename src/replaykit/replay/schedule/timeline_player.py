"""Playing a timeline: rows are streamed, and order within a session wins over timing."""

from __future__ import annotations

import asyncio
import collections
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Final

from replaykit.replay.clock import now
from replaykit.replay.measure.meter import Meter
from replaykit.replay.plan import Shard
from replaykit.replay.schedule.admission import Admission
from replaykit.replay.schedule.pacing import Pacer, has_rate, is_closed_loop
from replaykit.replay.schedule.player import DEFAULT_CONCURRENCY, Player
from replaykit.replay.schedule.session_store import SessionStore
from replaykit.replay.schedule.sharing import SharedValues
from replaykit.replay.session.executor import FAILED, PASSED, SKIPPED, UNFINISHED, Executor, Outcome
from replaykit.replay.session.state import Session, logins_named
from replaykit.workload.model import Workload
from replaykit.workload.timeline.file import read_rows
from replaykit.workload.timeline.rows import Row

_ROWS_KEPT_IN_MEMORY: Final = 20_000
_ROWS_PER_TURN: Final = 64  # Passing over other shards' rows still lets replies be read.
_ROWS_AHEAD_IN_A_SESSION: Final = 64
# With no delays every row is due at once, and nobody wants a connection for each.
_REQUESTS_WITHOUT_SCHEDULE: Final = 64
_ROWS_AHEAD_WITHOUT_SCHEDULE: Final = 512
_READS: Final = {("methods", method) for method in ("GET", "HEAD", "OPTIONS")}

_DueOf = Callable[[int, Row], float]  # From a row's position in its iteration, and the row.


@dataclass(slots=True)
class _Visit:
    """A session in progress."""

    session: Session
    started: float
    shared: SharedValues
    outcome: Outcome = PASSED
    running: dict[int, asyncio.Task[None]] = field(default_factory=dict)  # By line.
    has_ended: bool = False  # No more rows will be started.
    login: asyncio.Task[None] | None = None  # Every row waits for it.
    is_locked_out: bool = False

    def awaited_by(self, row: Row) -> list[asyncio.Task[None]]:
        return [self.running[line] for line in _after(row) if line in self.running]


def _after(row: Row) -> Iterable[int]:
    after: int | Iterable[int] = row.get("after", ())
    return (after,) if isinstance(after, int) else after


def _only_reads(workload: Workload) -> bool:
    """Whether no row can need what an earlier one wrote or returned."""
    return all(
        step.action.counts_as() in _READS and not step.action.capture
        for _, step in workload.steps()
    )


class TimelinePlayer(Player):
    def __init__(self, executor: Executor, meter: Meter, shard: Shard) -> None:
        workload = executor.values.workload
        assert workload.timeline
        super().__init__(executor, meter, shard, workload.timeline.sessions)
        self._length, self._row_count = workload.timeline.length, workload.timeline.rows
        self._steps = {step.model.id: step for step in executor.steps.values()}
        self._kept, self._store = None, None
        if is_closed_loop(self.load):
            if self.plan.checked_timeline != workload.timeline.sha256:
                collections.deque(read_rows(workload), 0)  # This checks them.
            self._store = SessionStore(workload)
        elif self._row_count <= _ROWS_KEPT_IN_MEMORY:
            self._kept = list(read_rows(workload))
        # A rate must hold however slow the target is, wherever nothing depends on the order.
        self._keeps_order = not (has_rate(self.load) and _only_reads(workload))
        unpaced = not (executor.speed or has_rate(self.load))
        # Rows that are due and not yet done.
        window = _ROWS_AHEAD_WITHOUT_SCHEDULE if unpaced else DEFAULT_CONCURRENCY
        self._admission = Admission(self, window)
        cap = min(self.cap(), shard.share(_REQUESTS_WITHOUT_SCHEDULE)) if unpaced else self.cap()
        self._requests = asyncio.Semaphore(max(cap, 1))
        self._latest_iteration = (-1, SharedValues())

    def indexes(self, iterations: range) -> Iterator[int]:
        if not self.plan.leaders:
            return super().indexes(iterations)
        own, shards = self.shard
        leaders, size = self.plan.leaders, self.size
        return (
            number * size + session
            for number in iterations
            for session in range(size)
            if (number * size + leaders.get(session, session)) % shards == own
        )

    def _visit(self, session: Session, started: float) -> _Visit:
        # An iteration's shared values go when its last session does.
        if self._latest_iteration[0] != session.iteration:
            self._latest_iteration = (session.iteration, SharedValues())
        return _Visit(session, started, self._latest_iteration[1])

    def _begin(self, tasks: asyncio.TaskGroup, visit: _Visit, row: Row) -> None:
        """Take note of what a session's first row says about it."""
        visit.session.user = row.get("user")
        if not (logins := self.executor.logins):
            return
        names, view = logins_named(row), visit.session.at_row(row)

        async def log_in() -> None:
            if not await self.executor.begin(view, names, True):
                visit.is_locked_out, visit.outcome = True, FAILED
            visit.login = None

        if row.get("own_login"):
            visit.login = tasks.create_task(log_in())
        elif names:
            logins.give_cookies(view, self.executor.values.records.account_of(view), names)

    async def play_session(self, session: Session) -> Outcome:
        assert self._store
        visit, speed = self._visit(session, now()), self.executor.speed
        rows = itertools.chain(self._store.rows(session.index % self.size), [None])
        first_us = None
        view = session  # For the rows that run alone.
        perform, steps, borrowed = self.executor.perform, self._steps, self.plan.borrowed
        async with asyncio.TaskGroup() as tasks:
            for row, following in itertools.pairwise(rows):
                assert row is not None
                if first_us is None:
                    first_us = row["at_us"]
                    self._begin(tasks, visit, row)
                    view = session.at_row(row)
                due = visit.started + (row["at_us"] - first_us) / 1e6 / speed if speed else 0.0
                must_wait = due and due > now() and not self._is_stopped(visit)
                if visit.outcome is UNFINISHED or (
                    must_wait and not await self.executor.wait_until(due)
                ):
                    return max(visit.outcome, UNFINISHED)
                if len(visit.running) >= _ROWS_AHEAD_IN_A_SESSION:
                    await next(iter(visit.running.values()))
                line = row["line"]
                may_overlap = (
                    following
                    and following.get("after") != line
                    and line not in _after(following)
                    and self.load.concurrency != 1
                )
                if may_overlap:
                    playing = self._play_row(visit, row, visit.awaited_by(row), 0.0, 0.0)
                    visit.running[line] = tasks.create_task(playing)
                elif (
                    visit.running
                    or visit.login
                    or visit.outcome
                    or "share" in row
                    or line in borrowed
                ):
                    await self._play_row(visit, row, visit.awaited_by(row), 0.0, 0.0)
                else:  # It has nothing to wait for, and nothing to pass on.
                    view.row = row
                    visit.outcome = await perform(steps[row["step"]], view)
        return visit.outcome

    async def play_at_rate(self, tasks: asyncio.TaskGroup, iterations: range, pacer: Pacer) -> None:
        """Rows keep their captured order, and so their mix, and take their times from the rate."""

        def due_in(number: int) -> _DueOf:
            before = (number - iterations.start) * self._row_count
            return lambda position, _: self.origin + pacer.due(before + position)

        def after(number: int) -> Iterator[tuple[float, int]]:
            for each in range(number + 1, iterations.stop):
                yield from self._dues(each, enumerate(self._rows()), due_in(each))

        for number in iterations:
            if not await self._stream(tasks, number, due_in(number), after(number)):
                return
            if now() >= self.executor.last_send:
                self.give_up(after(number))
                return

    async def play_as_captured(self, tasks: asyncio.TaskGroup, number: int, origin: float) -> float:
        scale = 1 / self.executor.speed if self.executor.speed else 0.0
        await self._stream(tasks, number, lambda _, row: origin + row["at_us"] / 1e6 * scale)
        return self._length * scale

    def _rows(self) -> Iterable[Row]:
        return read_rows(self.workload) if self._kept is None else self._kept

    async def _stream(
        self,
        tasks: asyncio.TaskGroup,
        number: int,
        due_of: _DueOf,
        later: Iterable[tuple[float, int]] = (),
    ) -> bool:
        """Start each of this shard's rows when it is due. False if the run ended first.

        The rows of `later` iterations are then counted as given up too.
        """
        visits: dict[int, _Visit] = {}
        first_index, (own, shards) = number * self.size, self.shard
        whole, leaders, rows = False, self.plan.leaders, enumerate(self._rows())
        try:
            for position, row in rows:
                index = first_index + row["session"]
                if position % _ROWS_PER_TURN == 0:
                    await asyncio.sleep(0)
                leader = leaders.get(row["session"]) if leaders else None
                if (index if leader is None else first_index + leader) % shards != own:
                    continue
                due = due_of(position, row)
                if not await self._admission.admit(due):
                    rest = itertools.chain(self._dues(number, rows, due_of), later)
                    self.give_up(itertools.chain([(due, 1)], rest))
                    return False
                if (visit := visits.get(index)) is None:
                    visit = visits[index] = self._visit(self.open_session(index), due)
                    self._begin(tasks, visit, row)
                earlier = visit.awaited_by(row) if self._keeps_order else []
                playing = self._play_streamed(visit, row, earlier, *self._admission.times(due))
                visit.running[row["line"]] = tasks.create_task(playing)
                if row.get("last"):
                    visits.pop(index).has_ended = True
            whole = True
        finally:
            for visit in visits.values():
                visit.has_ended = True
                visit.outcome = max(visit.outcome, PASSED if whole else UNFINISHED)
                self._close_if_done(visit)
        return True

    def _dues(
        self, number: int, rows: Iterable[tuple[int, Row]], due_of: _DueOf
    ) -> Iterator[tuple[float, int]]:
        """When each row of an iteration is due, with 1 if it is this shard's."""
        own, shards = self.shard
        for position, row in rows:
            leader = self.plan.leaders.get(row["session"], row["session"])
            yield due_of(position, row), (number * self.size + leader) % shards == own

    async def _play_streamed(
        self, visit: _Visit, row: Row, earlier: list[asyncio.Task[None]], due: float, ready: float
    ) -> None:
        try:
            await self._play_row(visit, row, earlier, due, ready)
        finally:
            self._admission.release()
            self._close_if_done(visit)

    async def _play_row(
        self, visit: _Visit, row: Row, earlier: list[asyncio.Task[None]], due: float, ready: float
    ) -> None:
        step, outcome = self._steps[row["step"]], UNFINISHED
        borrowed = self.plan.borrowed.get(row["line"]) if self.plan.borrowed else None
        if "share" in row:
            visit.shared.expect(row["line"])
        try:
            awaited: Sequence[asyncio.Future[None]] = earlier
            if borrowed or visit.login:
                login = [visit.login] if visit.login else []
                awaited = [*earlier, *login, *visit.shared.in_flight(borrowed or ())]
            if awaited:
                began = now()
                for task in awaited:
                    await task
                if ready:
                    # Nobody could have sent it sooner, so the wait is neither lag nor latency.
                    self.meter.waited_for_order(step, due, now() - began)
                    due = ready = now()
            if borrowed:
                visit.shared.lend(visit.session, borrowed)
            if self._is_stopped(visit):
                self.meter.skipped(step, visit.session)
                outcome = SKIPPED
            elif self._store:
                outcome = await self.executor.perform(step, visit.session.at_row(row))
            else:
                crowded = self._requests.locked()
                async with self._requests:
                    if ready and crowded:
                        self.note_behind(ready := now())
                    outcome = await self.executor.perform(
                        step, visit.session.at_row(row), due, ready
                    )
        finally:
            visit.outcome = max(visit.outcome, outcome)
            visit.running.pop(row["line"], None)
            if "share" in row:
                visit.shared.publish(visit.session, row, visit.outcome is FAILED)

    def _is_stopped(self, visit: _Visit) -> bool:
        return visit.outcome is FAILED and (self.executor.stops_on_failure or visit.is_locked_out)

    def _close_if_done(self, visit: _Visit) -> None:
        if visit.has_ended and not visit.running:
            self.close_session(visit.session, visit.started, visit.outcome)
