"""Import's other processes. They only run pure functions, so their number changes no result."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from replaykit.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Job = TypeVar("Job")
Result = TypeVar("Result")


class Workers:
    def __init__(self, pool: Executor | None = None, count: int = 1) -> None:
        self._pool, self._count = pool, count

    def map(
        self,
        work: Callable[[Any], Result],
        jobs: Iterable[Job],
        given: Callable[[Job], object] = lambda job: job,
        ahead: int = 1,
    ) -> Iterator[tuple[Job, Result]]:
        """Each job with the result of `work(given(job))`, in order.

        Each worker may be `ahead` jobs ahead of the caller.
        """
        if not self._pool:
            yield from ((job, work(given(job))) for job in jobs)
            return
        waiting: deque[tuple[Job, Future[Result]]] = deque()
        for job in jobs:
            waiting.append((job, self._pool.submit(work, given(job))))
            if len(waiting) > ahead * self._count:
                yield _finished(*waiting.popleft())
        while waiting:
            yield _finished(*waiting.popleft())


ALONE = Workers()


def _finished(job: Job, future: Future[Any]) -> tuple[Job, Any]:
    return job, future.result()


@contextlib.contextmanager
def working(count: int) -> Iterator[Workers]:
    if count <= 1:
        yield ALONE
        return
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    # A forked worker has the modules already, and needs no guard in the caller's main script.
    method = "fork" if "fork" in multiprocessing.get_all_start_methods() else None
    pool = ProcessPoolExecutor(count, multiprocessing.get_context(method), _begin, (os.getpid(),))
    try:
        pool.submit(int).result()  # They start now, while this process is small.
        yield Workers(pool, count)
    except BrokenProcessPool:
        fix = "it may have run out of memory; import again with fewer"
        raise InputError("a worker process was killed", "--workers", fix) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _begin(parent: int) -> None:
    """Set a worker up: it leaves interrupts to its parent, and exits if the parent dies."""

    def end_with_the_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=end_with_the_parent, daemon=True).start()
