"""Peak memory of the whole process: with many open sessions, and as a run gets longer.

python -m benchmarks.replay_memory [--sessions 10000] [--seconds 5]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.replay_support import PEERS, replay
from tests.support.nginx import running_nginx


def open_sessions(url, count):
    """Each session logs in on a connection of its own, and holds it through a pause."""
    chain = (PEERS / "chain.yaml").read_text()
    with tempfile.TemporaryDirectory() as folder:
        pausing = Path(folder, "pausing.yaml")
        pausing.write_text(chain.replace("- step: order\n", "- step: order\n        think: 8s\n"))
        load = ("--iterations", count, "--rate", count * 3 / 5, "--concurrency", count)
        result, cost = replay(pausing, url, *load, "--connections", "cold")
    print(f"{result['generator']['peak_sessions']:,} open sessions: {cost.peak_mb:.0f} MB")


def longer_run(url, seconds):
    peaks = []
    for length in (seconds, 10 * seconds):
        result, cost = replay(PEERS / "chain.yaml", url, "--concurrency", 50, "--duration", length)
        print(f"{length} s, {result['requests']['sent']:,} requests: {cost.peak_mb:.0f} MB")
        peaks.append(cost.peak_mb)
    print(f"ten times as long takes {peaks[1] / peaks[0]:.2f}x the memory")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=10_000)
    parser.add_argument("--seconds", type=int, default=5)
    options = parser.parse_args()
    with running_nginx() as url:
        open_sessions(url, options.sessions)
        longer_run(url, options.seconds)


if __name__ == "__main__":
    main()
