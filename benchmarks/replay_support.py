"""Running a whole process, and reading what it cost."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.support.programs import REPLAYKIT, ROOT

PEERS = Path(__file__).parent / "replay_peers"


class Cost(NamedTuple):
    output: str
    cpu_s: float  # User and system, from start to exit.
    peak_mb: float


def measure(command):
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Cost(output.read(), usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def replay(workload, url, *options):
    """result.json and the cost of a run in which no request failed."""
    compileall.compile_dir(ROOT / "src", quiet=1)  # As installing it does.
    with tempfile.TemporaryDirectory() as out:
        cost = measure([*REPLAYKIT, "replay", workload, "--target", url, "--out", out, *options])
        stored = Path(out, "result.json")
        result = json.loads(stored.read_text()) if stored.exists() else None
    if result is None or result["requests"]["failed"]:
        sys.exit(cost.output)
    return result, cost
