import subprocess
import sys

import pytest

HASTY_GUARD = """
import sys
from replaykit.service.runner import guard
guard.GRACE_S = 0.2
sys.exit(guard.main(sys.argv[1:]))
"""
STARTS_A_WORKER = """
import signal, subprocess, sys, time
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
signal.signal(signal.SIGTERM, signal.{handler})
print("ready", flush=True)
time.sleep(100)
"""


def guarded(script):
    return subprocess.Popen(
        [sys.executable, "-c", HASTY_GUARD, sys.executable, "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )


def test_it_passes_on_the_exit_code():
    with guarded("raise SystemExit(3)") as guard:
        assert guard.wait(60) == 3


@pytest.mark.parametrize("handler", ["SIG_DFL", "SIG_IGN"])
def test_closing_its_input_ends_the_command_and_its_workers(handler):
    with guarded(STARTS_A_WORKER.format(handler=handler)) as guard:
        assert guard.stdout.readline() == b"ready\n"
        # This closes the input, and returns once no process holds the output open.
        assert guard.communicate(timeout=60)[0] == b""
