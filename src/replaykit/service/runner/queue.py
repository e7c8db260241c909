"""The queue: runs take the generator one at a time, and last only as long as their leases."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import fcntl
import logging
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from replaykit.errors import InputError
from replaykit.service.runner import artifacts
from replaykit.service.runner.config import Config
from replaykit.service.runner.job import Job
from replaykit.service.runner.plan import plan_run
from replaykit.service.runner.store import StorageFailed, Store
from replaykit.service.runs import EXIT_CODES, Artifact, Refusal, Run, RunOutcome, State, Submission

log = logging.getLogger("replaykit.runner")

_TICK_S = 0.2  # How often leases are checked.
_LEAST_FREE_BYTES = 256 << 10  # With less free space, an invalid run is blamed on the disk.
_CUT_OFF = RunOutcome(State.INVALID, ("the runner stopped during the run",))
_CANCELLED = RunOutcome(State.CANCELLED, ("a caller cancelled the run",))
_ABANDONED = RunOutcome(State.CANCELLED, ("the lease ended: nobody was following the run",))


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextlib.contextmanager
def open_runner(config: Config, data: Path) -> Iterator[Runner]:
    with contextlib.ExitStack() as stack:
        try:
            data.mkdir(mode=0o700, parents=True, exist_ok=True)
            server_lock = stack.enter_context((data / "server.lock").open("ab"))
            generator_lock = stack.enter_context((data / "generator.lock").open("ab"))
        except OSError as error:
            raise InputError(
                f"cannot use the data folder: {error.strerror}", str(data), "check --data"
            ) from None
        if not _try_lock(server_lock.fileno()):
            raise InputError(
                "another runner is using the data folder", str(data), "stop it, or change --data"
            )
        store = stack.enter_context(contextlib.closing(Store(data / "runner.db")))
        yield Runner(config, store, Path(os.path.abspath(data)), generator_lock.fileno())


class Runner:
    def __init__(self, config: Config, store: Store, data: Path, generator_lock: int) -> None:
        self.config, self.store = config, store
        self._data, self._generator_lock = data, generator_lock
        self._jobs: dict[str, Job] = {}  # At most one.
        # When each unfinished run's lease ends, in the order of the queue.
        self._leases: dict[str, float] = {}
        self._closing = False
        self._wake = asyncio.Event()
        for run in (*store.in_state(State.RUNNING), *store.in_state(State.QUEUED)):
            self._lease(run.id)

    def folder(self, run_id: str) -> Path:
        return self._data / "runs" / run_id

    def describe(self, run: Run) -> dict[str, Any]:
        """The API's Run."""
        job = self._jobs.get(run.id)
        return {
            "version": 1,
            **asdict(run),
            "exit_code": EXIT_CODES.get(run.state),
            "lease_s": self.config.limits.lease,
            "runs_ahead": list(self._leases).index(run.id) if run.state == State.QUEUED else None,
            "progress": job.progress() if job else None,
        }

    def get(self, run_id: str) -> Run:
        if run := self.store.get(run_id):
            return run
        raise Refusal(404, "not_found", "there is no such run", "list the runs with GET /v1/runs")

    def follow(self, run_id: str) -> Run:
        """Get a run, and renew its lease."""
        if run_id in self._leases:
            self._lease(run_id)
        return self.get(run_id)

    async def submit(self, submission: Submission, key: str | None) -> tuple[Run, bool]:
        """The run, and whether it is new."""
        if not self._repeat(submission, key):
            await asyncio.to_thread(plan_run, self.config, submission)
        # Asked again, since the same key may have come in during the check.
        if run := self._repeat(submission, key):
            return self.follow(run.id), False
        if len(self._leases) >= self.config.limits.queue:
            raise Refusal(429, "queue_full", "the runner's queue is full", "try again later")
        run_id = self.store.add(submission, key)
        self._lease(run_id)
        self._wake.set()
        log.info("run %s: queued, %s on %s", run_id, submission.scenario, submission.environment)
        return self.get(run_id), True

    def cancel(self, run_id: str, outcome: RunOutcome = _CANCELLED) -> Run:
        if job := self._jobs.get(run_id):
            job.stop(outcome)
        elif self.get(run_id).state == State.QUEUED:
            self._finish(run_id, outcome)
        return self.get(run_id)

    def mark_baseline(self, run_id: str) -> Run:
        run = self.get(run_id)
        if run.state != State.PASSED:
            raise Refusal(409, "not_passed", f"the run is {run.state}", "pick a run that passed")
        self.store.mark_baseline(run)
        return self.get(run_id)

    def close(self) -> None:
        """Makes `work` return. Queued runs stay queued for the next start."""
        self._closing = True
        self._wake.set()
        for job in self._jobs.values():
            job.stop(_CUT_OFF)

    async def work(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            leases = tasks.create_task(self._end_leases())
            await self._recover()
            while not self._closing:
                self._wake.clear()
                if queued := self.store.in_state(State.QUEUED):
                    await self._execute(queued[0])
                else:
                    await self._wake.wait()
            leases.cancel()

    def _lease(self, run_id: str) -> None:
        self._leases[run_id] = time.monotonic() + self.config.limits.lease

    def _repeat(self, submission: Submission, key: str | None) -> Run | None:
        """The run that this idempotency key started, if any."""
        run = self.store.with_key(key) if key else None
        if run and run.submission != submission:
            raise Refusal(
                409, "key_reused", "the idempotency key came before with another submission",
                "use a new key for each new run",
            )  # fmt: skip
        return run

    async def _end_leases(self) -> None:
        while True:
            await asyncio.sleep(_TICK_S)
            self.store.catch_up()
            now = time.monotonic()
            for run_id in [run_id for run_id, end in self._leases.items() if end < now]:
                self.cancel(run_id, _ABANDONED)

    async def _recover(self) -> None:
        """Close the runs that the last runner left running, once their processes have ended."""
        # Jobs inherit this lock, so it is free only once the last runner's load has ended.
        if not _try_lock(self._generator_lock):
            log.info("waiting for the processes of an earlier run to end")
            while not _try_lock(self._generator_lock):
                if self._closing:
                    return
                await asyncio.sleep(_TICK_S)
        for run in self.store.in_state(State.RUNNING):
            # Its files may hold a verdict on only a part of the run.
            shutil.rmtree(self.folder(run.id), ignore_errors=True)
            self._finish(run.id, _CUT_OFF)

    async def _execute(self, run: Run) -> None:
        try:
            plan = await asyncio.to_thread(plan_run, self.config, run.submission)
        except Refusal as refusal:  # The configuration or the workload changed while it waited.
            self.cancel(run.id, RunOutcome(State.INVALID, (refusal.message,)))
            return
        if self._closing or run.id not in self._leases:
            return
        baselines, notes = plan.choose_baselines(self.store.baselines_under(plan.conditions))
        try:
            self.store.start(run.id, plan.conditions, baselines)
        except StorageFailed as failure:
            self._finish(run.id, RunOutcome(State.INVALID, (failure.message,)))
            return
        log.info("run %s: running", run.id)
        folder, max_bytes = self.folder(run.id), self.config.limits.run_mb << 20
        job = self._jobs[run.id] = Job(plan, folder, max_bytes, self._generator_lock)
        try:
            outcome = await job.run(self._gather(baselines))
            if (
                outcome.state == State.INVALID
                and shutil.disk_usage(folder).free < _LEAST_FREE_BYTES
            ):
                # A full disk left no room to log the cause. The handler below frees the space for
                # later runs.
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if removed := artifacts.trim(folder, max_bytes):
                notes.append(f"removed to fit limits.run_mb: {', '.join(removed)}")
            files = await asyncio.to_thread(artifacts.seal, folder)
        except OSError as error:
            shutil.rmtree(folder, ignore_errors=True)
            outcome, files = (
                RunOutcome(State.INVALID, (f"the runner failed: {error.strerror}",)),
                [],
            )
        del self._jobs[run.id]
        self._finish(run.id, RunOutcome(outcome.state, (*outcome.reasons, *notes)), files)

    def _gather(self, baselines: Sequence[str]) -> Path | None:
        """One folder of links to the baseline runs."""
        if not baselines:
            return None
        folder = self._data / "baselines"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for run_id in baselines:
            (folder / run_id).symlink_to(self.folder(run_id))
        return folder

    def _finish(self, run_id: str, outcome: RunOutcome, files: Sequence[Artifact] = ()) -> None:
        try:
            self.store.finish(run_id, outcome, files)
        except StorageFailed as failure:
            # A verdict that could not be stored would be lost on a restart, so the run is invalid.
            # Its files go, since they may be what fills the disk.
            shutil.rmtree(self.folder(run_id), ignore_errors=True)
            state = State.CANCELLED if outcome.state == State.CANCELLED else State.INVALID
            outcome = RunOutcome(state, (failure.message,))
            self.store.finish_in_memory(run_id, outcome)
            self.store.catch_up()
        del self._leases[run_id]
        log.info("run %s: %s", run_id, outcome.state)
        limits = self.config.limits
        for old in self.store.surplus(limits.kept_runs, limits.storage_mb << 20):
            # Files first: after a crash between the two, the row is still surplus.
            shutil.rmtree(self.folder(old), ignore_errors=True)
            with contextlib.suppress(StorageFailed):
                self.store.remove(old)
            log.info("run %s: removed to make room", old)
