"""How exactly an open loop keeps its schedule, judged by tcpdump's clock and not by our own.

    python -m benchmarks.replay_pacing [--rate 10000] [--seconds 5]

The send error of request n is the time of its packet, less the run's start plus n / rate.
It needs the right to capture on loopback.
"""

import argparse
import statistics
import tempfile
from datetime import datetime
from pathlib import Path

import dpkt

from benchmarks.replay_support import PEERS, replay
from tests.support.nginx import running_nginx
from tests.support.tcpdump import recording


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=10_000)
    parser.add_argument("--seconds", type=int, default=5)
    options = parser.parse_args()
    load = ("--rate", options.rate, "--duration", f"{options.seconds}s")
    with tempfile.TemporaryDirectory() as folder, running_nginx() as url:
        with recording(Path(folder, "run.pcap"), url.rpartition(":")[2]) as capture:
            result, cost = replay(PEERS / "plain.yaml", url, *load)
        with capture.open("rb") as file:
            sends = sorted(at for at, frame in dpkt.pcap.Reader(file) if b"GET /plain" in frame)
    start = datetime.fromisoformat(result["context"]["started_at"]).timestamp()
    errors = [abs(at - start - n / options.rate) * 1000 for n, at in enumerate(sends)]
    percentiles, planned = statistics.quantiles(errors, n=100), options.rate * options.seconds
    print(f"planned {planned:,}, reported {result['requests']['sent']:,}, captured {len(sends):,}")
    print(f"count error      {abs(len(sends) / planned - 1):.3%}")
    print(f"send error       median {percentiles[49]:.3f} ms, p99 {percentiles[98]:.3f} ms")
    print(f"own lag figure   median {result['phases_ms']['lag']['p50']:.3f} ms")
    print(f"CPU              {cost.cpu_s:.1f} s; the run is {'' if result['valid'] else 'in'}valid")
    for reason in result["invalid"]:
        print(f"                 {reason}")


if __name__ == "__main__":
    main()
