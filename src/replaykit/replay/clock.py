"""Time for the load loop: one clock to read, and sleeps that are never early."""

from __future__ import annotations

import asyncio
import contextlib
import ctypes
import heapq
import itertools
import math
import os
import sys
from collections.abc import Callable, Coroutine
from time import perf_counter as now
from typing import Any, Final, TypeVar

__all__ = ["Clock", "now", "run_loop"]

T = TypeVar("T")

_CLOCK_MONOTONIC: Final = 1
_LONGEST_ALARM_S: Final = 3600.0


def run_loop(main: Coroutine[Any, Any, T]) -> T:
    """Run on uvloop where it is installed, and on plain asyncio elsewhere."""
    factory: Callable[[], asyncio.AbstractEventLoop] | None = None
    with contextlib.suppress(ImportError):
        import uvloop

        factory = uvloop.new_event_loop
    with asyncio.Runner(loop_factory=factory, debug=False) as runner:
        return runner.run(main)


class _LoopAlarm:
    """The loop's own timer: good to about a millisecond, and it may ring early."""

    def __init__(self, ring: Callable[[], None]) -> None:
        self._loop, self._ring = asyncio.get_running_loop(), ring
        self._handle: asyncio.TimerHandle | None = None

    def set(self, delay: float) -> None:
        self.close()
        self._handle = self._loop.call_later(delay, self._ring)

    def close(self) -> None:
        if self._handle:
            self._handle.cancel()


class _KernelAlarm:
    """Linux's timerfd, which is more than ten times as exact."""

    def __init__(self, ring: Callable[[], None]) -> None:
        libc = ctypes.PyDLL(None)
        self._fd: int = libc.timerfd_create(_CLOCK_MONOTONIC, os.O_NONBLOCK | os.O_CLOEXEC)
        if self._fd < 0:
            raise OSError("no timerfd")
        self._settime = libc.timerfd_settime
        self._itimerspec = (ctypes.c_long * 4)()
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._fd, ring)

    def set(self, delay: float) -> None:
        # Setting the timer also clears the last ring, so the descriptor is never read.
        spec = self._itimerspec
        spec[2], spec[3] = divmod(int(delay * 1e9) + 1, 1_000_000_000)
        self._settime(self._fd, 0, spec, None)

    def close(self) -> None:
        self._loop.remove_reader(self._fd)
        os.close(self._fd)


def _best_alarm(ring: Callable[[], None]) -> _KernelAlarm | _LoopAlarm:
    if sys.platform == "linux" and sys.maxsize > 2**32:
        with contextlib.suppress(OSError, AttributeError):
            return _KernelAlarm(ring)
    return _LoopAlarm(ring)


class Clock:
    """All sleepers share one alarm. Make it inside the running loop, and close it."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._closed = False
        self._sleepers: list[tuple[float, int, asyncio.Future[None]]] = []
        self._order = itertools.count()
        self._alarm = _best_alarm(self._ring)
        self._alarm_at = math.inf

    def sleep_until(self, moment: float) -> asyncio.Future[None]:
        """Resolves once `now()` has reached `moment`. It always yields to the loop."""
        future: asyncio.Future[None] = self._loop.create_future()
        heapq.heappush(self._sleepers, (moment, next(self._order), future))
        if moment < self._alarm_at:
            self._set_alarm(moment)
        return future

    def close(self) -> None:
        self._closed = True
        self._alarm.close()

    def _ring(self) -> None:
        sleepers, moment = self._sleepers, now()
        while sleepers and sleepers[0][0] <= moment:
            future = heapq.heappop(sleepers)[2]
            if not future.done():
                future.set_result(None)
        # Those just woken run first and may sleep again; the alarm is then set once for all.
        self._alarm_at = -math.inf
        self._loop.call_soon(self._reset_alarm)

    def _reset_alarm(self) -> None:
        if not self._closed:
            self._set_alarm(self._sleepers[0][0] if self._sleepers else math.inf)

    def _set_alarm(self, moment: float) -> None:
        self._alarm_at = moment
        self._alarm.set(min(max(moment - now(), 0.0), _LONGEST_ALARM_S))
