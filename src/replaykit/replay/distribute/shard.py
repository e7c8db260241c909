"""One process's share of a run: the load, and a heartbeat that reports on it."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import math
import time
from collections.abc import Iterator
from typing import Final

from replaykit.bulk.memory import keep_freed_memory
from replaykit.replay.clock import now, run_loop
from replaykit.replay.distribute.messages import Report, ShardChannel, ShardJob, ShardUpdate
from replaykit.replay.measure.health import Health, raise_file_limit
from replaykit.replay.measure.meter import Meter
from replaykit.replay.schedule.chain_player import ChainPlayer
from replaykit.replay.schedule.pacing import measured_duration
from replaykit.replay.schedule.player import Player
from replaykit.replay.session.executor import Executor, Observer, step_names
from replaykit.results.model import TICK_S

_ENDLESS: Final = 1 << 48
_TICKS_PER_UPDATE: Final = 5
_STOP_GRACE_S: Final = 1.0  # For requests in flight when the run is told to stop.
_GIVE_UP_AFTER_S: Final = 2.0  # On a target that has never accepted a connection.


def run_shard(job: ShardJob, channel: ShardChannel, observer: Observer | None = None) -> None:
    """`observer` is told of every step too."""
    raise_file_limit()
    keep_freed_memory()
    try:
        run_loop(_run(job, channel, observer))
    except ExceptionGroup as group:
        error: Exception = group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from None


async def _run(job: ShardJob, channel: ShardChannel, observer: Observer | None) -> None:
    services = (step.service for _, step in job.workload.steps())
    steps = list(zip(step_names(job.workload), services, strict=True))
    meter = Meter(steps, job.plan.samples, observer)
    meter.counts_records = bool(job.workload.records and job.workload.timeline)
    executor = Executor(job.workload, job.plan, job.run_id, meter, job.shard)
    with contextlib.closing(executor):
        if job.workload.timeline:
            from replaykit.replay.schedule.timeline_player import TimelinePlayer

            player: Player = TimelinePlayer(executor, meter, job.shard)
        else:
            player = ChainPlayer(executor, meter, job.shard)
        with _quiet_collector():
            await _ShardRun(player, channel).run()
    await asyncio.sleep(0)  # Lets closed transports say so before the loop goes.


@contextlib.contextmanager
def _quiet_collector() -> Iterator[None]:
    """Garbage collection would show up as latency, so it skips old objects and runs rarely."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()


class _ShardRun:
    def __init__(self, player: Player, channel: ShardChannel) -> None:
        self._player, self._channel = player, channel
        self._executor, self._meter, self._load = player.executor, player.meter, player.load
        self._health = Health()
        self._stopped = ""
        self._stopped_at = math.inf

    async def run(self) -> None:
        meter = self._meter
        start = self._channel.await_start()
        meter.origin = now() + start - time.time()
        meter.measured_from = meter.origin + (self._load.warmup or 0.0)
        self._health.start(meter.origin)
        async with asyncio.TaskGroup() as tasks:
            load = tasks.create_task(self._play())
            heartbeat = tasks.create_task(self._beat(load))
            await asyncio.wait([load])
            heartbeat.cancel()
        self._report()

    async def _play(self) -> None:
        meter, load, player = self._meter, self._load, self._player
        origin, measured_from = meter.origin, meter.measured_from
        await self._executor.clock.sleep_until(origin)
        if duration := measured_duration(load):
            iterations = range(load.iterations or _ENDLESS)
            await player.play(iterations, origin, measured_from + duration)
            return
        iterations = range(load.iterations or 1)
        if load.warmup:
            # The iterations that were asked for are all measured; others fill the warm-up.
            meter.measured_from = math.inf
            await player.play(range(len(iterations), _ENDLESS), origin, measured_from)
            meter.flush()
            await self._executor.clock.sleep_until(measured_from)
            origin = meter.measured_from = now()
        if not self._stopped:
            await player.play(iterations, origin, math.inf)

    async def _beat(self, load: asyncio.Task[None]) -> None:
        meter, executor = self._meter, self._executor
        index = 0
        while True:
            due = meter.origin + (index + 0.99) * TICK_S
            await executor.clock.sleep_until(due)
            moment = now()
            tick = meter.ticks[index]
            tick.lag_max_ms = max(tick.lag_max_ms, (moment - due) * 1000)
            tick.in_flight, tick.sessions = executor.in_flight, self._player.open_sessions
            meter.flush()
            measuring = moment > meter.measured_from
            self._health.note_heartbeat(moment - due, measuring)
            self._health.observe(moment, meter.bytes_moved, self._player.open_sessions, measuring)
            current = int((moment - meter.origin) / TICK_S)
            if current - meter.first_open_tick >= _TICKS_PER_UPDATE:
                self._send(current)
            self._stop_if_asked(moment)
            if self._stopped and (
                not executor.in_flight or moment > self._stopped_at + _STOP_GRACE_S
            ):
                load.cancel()
            index = max(index + 1, current)
            meter.step_slices.advance(index)

    def _stop_if_asked(self, moment: float) -> None:
        if self._stopped:
            return
        self._stopped = self._channel.stop_reason()
        if not self._stopped and moment > self._meter.origin + _GIVE_UP_AFTER_S:
            drivers = self._executor.drivers.values()
            self._stopped = "unreachable" * any(driver.dialer.unreachable for driver in drivers)
        if self._stopped:
            self._stopped_at = moment
            self._executor.last_send = self._executor.last_wake = 0.0

    def _send(self, complete_before: int, report: Report | None = None) -> None:
        meter = self._meter
        samples, meter.samples = meter.samples, []
        ticks, health = meter.take_ticks(complete_before), self._health.take_samples()
        number = self._player.shard.number
        self._channel.send(ShardUpdate(number, ticks, complete_before, samples, health, report))

    def _report(self) -> None:
        meter, health, player = self._meter, self._health, self._player
        ended = now()
        health.finish(ended, meter.bytes_moved)
        measured, warmup = meter.finish()
        warmup.duration_s = max(min(meter.measured_from, ended) - meter.origin, 0.0)
        end = self._end_of_window(ended)
        measured.duration_s = max(end - meter.measured_from, 0.0)
        measured.overrun_s = max(end - player.end, 0.0)
        measured.not_sent = self._executor.not_sent
        ceiling = self._executor.ceiling
        measured.held_by_ceiling = ceiling.held if ceiling else 0
        report = Report(
            measured=measured,
            warmup=warmup,
            step_slices=meter.step_slices,
            stopped=self._stopped or self._channel.stop_reason(),
            scheduled=self._executor.scheduled,
            cpu_s=health.cpu_s,
            busy_s=health.busy_s,
            starved_s=0.0 if self._executor.scheduled else health.starved_s,
            crowded_out=health.crowded_out,
            peak_memory_mb=health.peak_memory_mb,
            peak_in_flight=self._executor.peak_in_flight,
            peak_sessions=player.peak_sessions,
            behind_s=player.behind_s,
            longest_held_s=ceiling.longest_s if ceiling else 0.0,
            flights=meter.flights.all(),
            tolerated=self._executor.tolerated,
            failed_logins=self._executor.logins.failed if self._executor.logins else 0,
            record_uses=meter.record_uses,
        )
        self._send(max(meter.ticks, default=0) + 1, report)

    def _end_of_window(self, ended: float) -> float:
        """The planned end; later if a backlog was still being sent, so that the rate is true.

        Steps that follow pauses have their window as much later, which does not lower the rate.
        """
        planned = self._player.end
        if self._stopped or (self._load.iterations and ended < planned) or planned == math.inf:
            return min(ended, self._stopped_at)
        return max(planned, self._meter.last_sent - self._player.shifted_s)
