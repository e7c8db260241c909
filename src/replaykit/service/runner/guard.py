"""Runs one command, and ends it with its process group as soon as standard input closes.

The runner holds the other end of that pipe. It closes it to cancel a run, and the system closes
it when the runner dies, so even `kill -9` leaves no load behind. The command watches a pipe from
the guard in the same way, in case both are killed.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
import time

from replaykit.signals import LIFELINE

GRACE_S = 10
"""How long a command has, after SIGTERM, to write its results."""


def _kill_group() -> None:
    os.killpg(os.getpid(), signal.SIGKILL)


def main(command: list[str]) -> int:
    lifeline, _held_until_the_guard_ends = os.pipe()
    os.set_inheritable(lifeline, True)
    environment = os.environ | {LIFELINE: str(lifeline)}
    # The generator's lock is an inherited descriptor, held until the last process is gone.
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, close_fds=False, env=environment)
    stopping = threading.Event()

    def stop_when_input_closes() -> None:
        os.read(sys.stdin.fileno(), 1)
        stopping.set()
        child.terminate()
        time.sleep(GRACE_S)
        _kill_group()

    threading.Thread(target=stop_when_input_closes, daemon=True).start()
    code = child.wait()
    if stopping.is_set():
        _kill_group()  # There may be no runner left to end any stragglers.
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
