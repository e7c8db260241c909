"""Finding and running real programs, replaykit among them."""

import contextlib
import functools
import glob
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.warm import Forked, run_forked

ROOT = Path(__file__).parents[2]
REPLAYKIT = [sys.executable, "-m", "replaykit"]
QUIET_CHROMIUM = [
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--no-first-run", "--disable-quic",
]  # fmt: skip
_FORKS_TAKE = {"cwd", "input", "limits"}
_READ_AT_START = re.compile(r"(PYTHON|LC_|LD_|MALLOC_)\w+|LANG|TZ")


def require(program):
    """A system program's path. Without it the test skips."""
    folders = [os.environ["PATH"], "/usr/sbin", *glob.glob("/usr/lib/postgresql/*/bin")]
    path = shutil.which(program, path=os.pathsep.join(folders))
    return path or pytest.skip(f"{program} is not installed")


def replaykit(*args, env=None, timeout=150, cold=False, **options):
    """Run the command line; the caller checks `returncode`.

    It is forked from a process that has the product loaded, unless `cold`, a variable or an option
    of `subprocess.run` needs a new interpreter.
    """
    words, env = list(map(str, args)), env or {}
    cold = cold or options.keys() - _FORKS_TAKE or any(map(_READ_AT_START.fullmatch, env))
    options |= {"env": {**os.environ, **env}, "timeout": timeout}
    if cold:
        return subprocess.run([*REPLAYKIT, *words], capture_output=True, text=True, **options)
    return run_forked(["replaykit", *words], **options)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(command, port, forked=False, **options):
    """Run a server until the block ends, once it accepts connections on a loopback port."""
    start = Forked if forked else functools.partial(subprocess.Popen, start_new_session=True)
    process = start(list(map(str, command)), **options)
    try:
        deadline = time.monotonic() + 60
        while True:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
                break
            assert process.poll() is None, f"{command[0]} exited with {process.returncode}"
            assert time.monotonic() < deadline, f"{command[0]} did not start"
            time.sleep(0.01)
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
