"""Import's other processes. They only run pure functions, so their number changes no result.

A job and its result travel in a *tray*: a scratch file that is used again and again, and so stays
in memory. The pipe to a worker carries only the tray's name. Neither side then waits for the other
to read, and the caller needs no threads, which would compete with it for the interpreter.
"""

from __future__ import annotations

import contextlib
import pickle
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from replaykit.bulk.memory import churning
from replaykit.errors import InputError
from replaykit.signals import stop_signals

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Job = TypeVar("Job")
Given = TypeVar("Given")
Result = TypeVar("Result")

_TRAY = "tray-"


class _Worker:
    """The caller's end of one process, which does its jobs in order."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._done: dict[Path, Exception | None] = {}

    def begin(self, tray: Path, work: Callable[[Any], object], given: object) -> None:
        _fill(tray, (work, given))
        with _alive():
            self._pipe.send(tray)

    def result(self, tray: Path) -> Any:
        with _alive():
            while tray not in self._done:
                self._done.update([self._pipe.recv()])
        if error := self._done.pop(tray):
            raise error
        return _content(tray)


class Workers:
    def __init__(self, workers: Sequence[_Worker] = (), folder: Path = Path()) -> None:
        self._count, self._turns = len(workers), cycle(workers)
        self._new_trays = (folder / f"{_TRAY}{number}" for number in count())
        self._free_trays: list[Path] = []

    def map(
        self,
        work: Callable[[Given], Result],
        jobs: Iterable[tuple[Job, Given]],
        ahead: int = 1,
    ) -> Iterator[tuple[Job, Result]]:
        """For each job and what is given for it, the job and `work(given)`, in order.

        A job stays in this process. Each worker may be `ahead` jobs ahead of the caller.
        """
        if not self._count:
            yield from ((job, work(given)) for job, given in jobs)
            return
        waiting: deque[tuple[Job, _Worker, Path]] = deque()
        for (job, given), worker in zip(jobs, self._turns, strict=False):
            tray = self._free_trays.pop() if self._free_trays else next(self._new_trays)
            worker.begin(tray, work, given)
            waiting.append((job, worker, tray))
            if len(waiting) > ahead * self._count:
                yield self._finished(*waiting.popleft())
        while waiting:
            yield self._finished(*waiting.popleft())

    def _finished(self, job: Job, worker: _Worker, tray: Path) -> tuple[Job, Any]:
        result = worker.result(tray)
        self._free_trays.append(tray)
        return job, result


ALONE = Workers()


@contextlib.contextmanager
def working(processes: int, folder: Path) -> Iterator[Workers]:
    """`folder` is for the trays, and must be private. Call it while this process is small."""
    if processes <= 1:
        yield ALONE
        return
    import multiprocessing

    # A forked worker has the modules already, and needs no guard in the caller's main script.
    can_fork = "fork" in multiprocessing.get_all_start_methods()
    context: Any = multiprocessing.get_context("fork" if can_fork else "spawn")
    with contextlib.ExitStack() as ending:
        pipes: list[Connection] = []
        for _ in range(processes):
            ours, theirs = context.Pipe()
            pipes.append(ending.enter_context(ours))
            inherited = pipes if can_fork else []
            process = context.Process(target=_serve, args=(theirs, inherited, folder), daemon=True)
            with theirs:
                process.start()
            ending.callback(process.join)
            ending.callback(process.kill)
        yield Workers(list(map(_Worker, pipes)), folder)


@contextlib.contextmanager
def _alive() -> Iterator[None]:
    try:
        yield
    except (EOFError, ConnectionError):
        fix = "it may have run out of memory; import again with fewer"
        raise InputError("a worker process was killed", "--workers", fix) from None


def _serve(pipe: Connection, inherited: list[Connection], folder: Path) -> None:
    """A worker's life. It leaves interrupts to its parent, and ends when the parent's pipe does."""
    for number in stop_signals():
        signal.signal(number, signal.SIG_IGN)
    for each in inherited:
        each.close()
    with churning(), contextlib.suppress(EOFError, ConnectionError):
        while True:
            tray = pipe.recv()
            pipe.send((tray, _attempt(tray)))
    for tray in folder.glob(f"{_TRAY}*"):  # The parent was killed, and cannot delete them.
        tray.unlink(missing_ok=True)


def _attempt(tray: Path) -> Exception | None:
    try:
        work, given = _content(tray)
        _fill(tray, work(given))
    except Exception as error:
        return error
    return None


def _fill(tray: Path, value: object) -> None:
    """It writes over the last content, since new pages cost many times as much as used ones."""
    tray.touch(0o600)
    with tray.open("r+b") as file:
        pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)


def _content(tray: Path) -> Any:
    with tray.open("rb") as file:
        return pickle.load(file)
