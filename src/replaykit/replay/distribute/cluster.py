"""The same shards on a Dask cluster. Each task starts a worker process and relays its messages.

A job travels through its shard's queue and is taken from it, so a task that Dask runs a second
time finds nothing to do, and no secret is among the arguments that Dask logs.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Final

from replaykit.errors import InputError, missing_extra
from replaykit.files import write_file
from replaykit.replay.distribute.messages import Notice, ShardJob, Start, Stop
from replaykit.replay.distribute.workers import POLL_S, News, WorkerProcess
from replaykit.version import __version__
from replaykit.workload.tables import data_path

REGION_VARIABLE: Final = "REPLAYKIT_REGION"
_CONNECT_TIMEOUT_S: Final = 10
_PULSE_S: Final = 1.0
# A shard stops by itself when it has not heard from the coordinator for this long.
_LEASE_S: Final = 10.0
_LONGEST_WAIT_FOR_A_THREAD_S: Final = 60.0
# What Dask's client raises once its scheduler has gone.
_DISCONNECTED: Final = (OSError, RuntimeError, KeyError, AttributeError)
_TLS_FILES: Final = ("ca", "cert", "key")


def _dask() -> Any:
    try:
        import distributed
    except ImportError:
        raise missing_extra("cluster", "--cluster") from None
    return distributed


def _describe_worker() -> tuple[str, str]:
    return __version__, os.environ.get(REGION_VARIABLE, "")


class Cluster:
    lead_s = 0.5

    def __init__(self, address: str, region: str | None) -> None:
        dask = _dask()
        try:
            self._client = dask.Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError):
            fix = "check that it runs, and write its address like tcp://scheduler:8786"
            raise InputError("cannot reach the Dask scheduler", "--cluster", fix) from None
        self._inboxes: list[Any] = []
        self._tasks: list[tuple[str, Any]] = []
        self._waiting: set[int] = set()
        self._launched_at = self._pulsed_at = 0.0
        try:
            self._workers = self._choose_workers(region)
        except InputError:
            self.close()
            raise
        self.size = len(self._workers)

    def launch(self, jobs: Sequence[ShardJob]) -> None:
        dask, name = _dask(), f"replaykit-{jobs[0].run_id}"
        self._outbox = dask.Queue(name, self._client)
        files = _files_to_ship(jobs[0])
        for number, job in enumerate(jobs):
            self._inboxes.append(inbox := dask.Queue(f"{name}-{number}", self._client))
            inbox.put(pickle.dumps((job, files)))
        for number in range(len(jobs)):
            worker = self._workers[number % self.size]
            task = self._client.submit(
                _relay, name, number, workers=[worker], pure=False, retries=0
            )
            self._tasks.append((worker, task))
        self._waiting, self._launched_at = set(range(len(jobs))), time.monotonic()

    def tell(self, order: Start | Stop | Notice) -> None:
        with contextlib.suppress(*_DISCONNECTED):
            for inbox in self._inboxes:
                inbox.put(pickle.dumps(order))

    def receive(self) -> list[News]:
        time.sleep(POLL_S)
        try:
            # Losses are looked for first, so that a shard's last report is not overtaken.
            lost = self._pulse() if time.monotonic() > self._pulsed_at + _PULSE_S else []
            news: list[News] = [pickle.loads(data) for data in self._outbox.get(batch=True)]
        except _DISCONNECTED:
            lost, news = list(range(len(self._tasks))), []
        self._waiting -= {number for number, _ in news}
        return news + [(number, Notice.GONE) for number in lost]

    def close(self) -> None:
        self.tell(Notice.GONE)
        deadline = time.monotonic() + _PULSE_S
        while time.monotonic() < deadline and not all(task.done() for _, task in self._tasks):
            time.sleep(POLL_S)
        with contextlib.suppress(*_DISCONNECTED):
            for channel in (*self._inboxes, self._outbox) if self._inboxes else ():
                channel.get(batch=True)
                channel.close()
        with contextlib.suppress(*_DISCONNECTED):
            self._client.close(timeout=_CONNECT_TIMEOUT_S)

    def _choose_workers(self, region: str | None) -> list[str]:
        found = self._client.run(_describe_worker, on_error="return")
        usable = {a: about for a, about in found.items() if isinstance(about, tuple)}
        workers = [address for address, about in usable.items() if region in (None, about[1])]
        if len(usable) < len(found) or any(usable[a][0] != __version__ for a in workers):
            fix = f"install replaykit {__version__} on every Dask worker"
            raise InputError("a worker has another replaykit, or none", "--cluster", fix)
        if not workers:
            label = f" with {REGION_VARIABLE}={region}" if region else ""
            raise InputError(f"the cluster has no worker{label}", "--cluster", "start one")
        return sorted(workers)

    def _pulse(self) -> list[int]:
        """Renew each shard's lease, and return those whose task or machine is gone."""
        self._pulsed_at = time.monotonic()
        self.tell(Notice.ALIVE)
        present = self._client.nthreads()
        overdue = self._pulsed_at > self._launched_at + _LONGEST_WAIT_FOR_A_THREAD_S
        return [
            number
            for number, (worker, task) in enumerate(self._tasks)
            if task.done() or worker not in present or (overdue and number in self._waiting)
        ]


def _files_to_ship(job: ShardJob) -> dict[str, bytes]:
    """Seeds and bodies are in the plan already."""
    job.plan.tls.context()  # Refuses files that cannot be read.
    paths = {name: getattr(job.plan.tls, name) for name in _TLS_FILES}
    if job.workload.timeline:
        paths["timeline"] = data_path(job.workload, job.workload.timeline.file)
    return {name: path.read_bytes() for name, path in paths.items() if path}


def _unpack(job: ShardJob, files: dict[str, bytes], folder: Path) -> ShardJob:
    for name, content in files.items():
        write_file(folder / name, content, 0o600)
    paths: dict[str, Any] = {name: folder / name for name in _TLS_FILES if name in files}
    timeline = job.workload.timeline and replace(job.workload.timeline, file="timeline")
    workload = replace(job.workload, path=folder / job.workload.path.name, timeline=timeline)
    return replace(
        job, workload=workload, plan=replace(job.plan, tls=replace(job.plan.tls, **paths))
    )


def _relay(name: str, number: int) -> None:
    """The Dask task."""
    dask = _dask()
    client = dask.get_client()
    dask.secede()  # All shards must run at once, however few threads this worker has.
    inbox, outbox = dask.Queue(f"{name}-{number}", client), dask.Queue(name, client)
    first = next(map(pickle.loads, inbox.get(batch=True)), None)
    if not isinstance(first, tuple):
        return
    job, files = first
    outbox.put(pickle.dumps((number, Notice.ALIVE)))
    news: queue.SimpleQueue[object] = queue.SimpleQueue()
    with (
        tempfile.TemporaryDirectory(prefix="replaykit-") as folder,
        contextlib.closing(WorkerProcess(_unpack(job, files, Path(folder)), news.put)) as process,
    ):
        heard_at = time.monotonic()
        while time.monotonic() < heard_at + _LEASE_S:
            time.sleep(POLL_S)
            while not news.empty():
                outbox.put(pickle.dumps((number, message := news.get())))
                if message is Notice.GONE:
                    return
            for order in map(pickle.loads, inbox.get(batch=True)):
                if order is Notice.GONE:
                    return
                heard_at = time.monotonic()
                if order is not Notice.ALIVE:
                    process.tell(order)
