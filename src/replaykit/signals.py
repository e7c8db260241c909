"""How a process learns that it must end: by a signal, or because its parent has gone."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any, Final

# Names a pipe whose other end the parent holds, and which therefore closes however that ends.
LIFELINE: Final = "REPLAYKIT_LIFELINE_FD"


def stop_signals() -> list[signal.Signals]:
    """SIGINT, SIGTERM, and SIGHUP unless nohup has set it aside."""
    hangup = getattr(signal, "SIGHUP", None)
    heeded = [hangup] if hangup and signal.getsignal(hangup) != signal.SIG_IGN else []
    return [signal.SIGINT, signal.SIGTERM, *heeded]


@contextlib.contextmanager
def on_stop_signals(handler: Callable[..., Any] = signal.default_int_handler) -> Iterator[None]:
    """By default, each raises KeyboardInterrupt. Off the main thread, nothing changes."""
    on_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in stop_signals() if on_main}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def treat_stop_signals_as_ctrl_c() -> None:
    """For the rest of the process. An event loop that handles SIGINT then handles them all."""

    def interrupt(*_: object) -> None:
        handler = signal.getsignal(signal.SIGINT)
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, None)

    # A shell starts a background job with SIGINT ignored. asyncio would then not take it over, and
    # the interrupt would be raised at any point of the event loop, where it can be lost.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in stop_signals():
        if number != signal.SIGINT:
            signal.signal(number, interrupt)


def end_with_parent() -> None:
    """If the parent gave a lifeline, exit as soon as it closes. Workers end with this process."""
    descriptor = os.environ.pop(LIFELINE, "")
    if not descriptor.isdecimal():
        return

    def watch() -> None:
        with contextlib.suppress(OSError):
            os.read(int(descriptor), 1)
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
