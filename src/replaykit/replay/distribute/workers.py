"""Running shards in other processes: start them together, gather their news, notice a loss."""

from __future__ import annotations

import contextlib
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Final, Protocol

from replaykit.errors import InputError
from replaykit.replay.distribute.messages import Crash, Notice, ShardJob, ShardUpdate, Start, Stop
from replaykit.replay.measure.collector import Collector

POLL_S: Final = 0.1
# A running shard reports twice a second.
_LONGEST_SILENCE_S: Final = 20.0

News = tuple[int, object]  # A shard's number and its message.


class WorkerCrashed(Exception):
    """A bug of ours in a worker, whose traceback has been printed."""


class WorkerPool(Protocol):
    lead_s: float  # How long an order may take to reach every shard.

    def launch(self, jobs: Sequence[ShardJob]) -> None: ...

    def tell(self, order: Start | Stop) -> None: ...

    def receive(self) -> list[News]:
        """What has come, after a wait of about `POLL_S` at most."""

    def close(self) -> None: ...


class WorkerProcess:
    """`on_message` is called from a thread, last of all with `Notice.GONE`."""

    def __init__(self, job: ShardJob, on_message: Callable[[object], None]) -> None:
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "replaykit.replay.distribute.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C is for the parent, which ends the run in order.
            )
        except OSError as error:
            raise InputError(f"cannot start a worker: {error.strerror}", "--workers") from None
        self._thread = threading.Thread(target=self._serve, args=(job, on_message), daemon=True)
        self._thread.start()

    def tell(self, order: object) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):
            self._process.stdin.write(pickle.dumps(order))
            self._process.stdin.flush()

    def close(self) -> None:
        self._process.kill()
        self._thread.join()
        with contextlib.suppress(OSError), self._process:
            pass

    def _serve(self, job: ShardJob, on_message: Callable[[object], None]) -> None:
        assert self._process.stdout
        self.tell(job)
        with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                on_message(pickle.load(self._process.stdout))
        on_message(Notice.GONE)


class LocalWorkers:
    lead_s = 0.05

    def __init__(self) -> None:
        self._news: queue.SimpleQueue[News] = queue.SimpleQueue()
        self._processes: list[WorkerProcess] = []

    def launch(self, jobs: Sequence[ShardJob]) -> None:
        def reporter(number: int) -> Callable[[object], None]:
            return lambda message: self._news.put((number, message))

        for job in jobs:
            self._processes.append(WorkerProcess(job, reporter(job.shard.number)))

    def tell(self, order: Start | Stop) -> None:
        for process in self._processes:
            process.tell(order)

    def receive(self) -> list[News]:
        try:
            return [self._news.get(timeout=POLL_S)]
        except queue.Empty:
            return []

    def close(self) -> None:
        for process in self._processes:
            process.close()


def coordinate(pool: WorkerPool, jobs: Sequence[ShardJob], collector: Collector) -> None:
    """Run the jobs to their end. A lost shard stops the run, and is never run again."""
    pool.launch(jobs)
    unready = {job.shard.number for job in jobs}
    while unready:
        for number, message in pool.receive():
            _take(number, message, collector)
            if message is Notice.READY:
                unready.discard(number)
        if collector.lost:
            return
    collector.start(pool.lead_s)
    pool.tell(Start(collector.started_at, pool.lead_s))
    heard = dict.fromkeys(range(len(jobs)), time.monotonic())
    told_to_stop = False
    while not collector.done:
        news = pool.receive()
        for number, message in news:
            heard[number] = time.monotonic()
            _take(number, message, collector)
        # Measured against the latest news too, in case this process was the one that stalled.
        latest = max(heard.values()) if news else time.monotonic()
        for number, moment in heard.items():
            if latest - moment > _LONGEST_SILENCE_S:
                collector.lose(number)
        if collector.stop_reason and not told_to_stop:
            pool.tell(Stop(collector.stop_reason))
            told_to_stop = True


def _take(number: int, message: object, collector: Collector) -> None:
    if isinstance(message, ShardUpdate):
        collector.add(message)
    elif message is Notice.GONE:
        collector.lose(number)
    elif isinstance(message, InputError):
        raise message
    elif isinstance(message, Crash):
        print(message.traceback, file=sys.stderr)
        raise WorkerCrashed
