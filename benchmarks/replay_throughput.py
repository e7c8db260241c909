"""Requests per CPU-second of the whole process, beside k6, Locust, hey and wrk, against nginx.

    python -m benchmarks.replay_throughput [--seconds 10] [--rounds 3]

Peers are found on PATH; a missing one is left out. Each holds the same number of connections, the
tools take turns, and the median round is reported.
"""

import argparse
import json
import re
import shutil
import statistics
import tempfile
from pathlib import Path

from benchmarks.replay_support import PEERS, measure, replay
from tests.support.certificates import make_certificates
from tests.support.nginx import running_nginx
from tests.support.programs import free_port

CONNECTIONS = 50


def ours(workload):
    def run(url, seconds):
        load = ("--concurrency", CONNECTIONS, "--duration", f"{seconds}s", "--insecure")
        result, cost = replay(PEERS / workload, url, *load)
        return result["requests"]["sent"], cost

    return run


def k6(url, seconds):
    with tempfile.TemporaryDirectory() as folder:
        summary = Path(folder, "summary.json")
        cost = measure(
            ["k6", "run", "--no-usage-report", "--quiet", f"--address=127.0.0.1:{free_port()}",
             f"--vus={CONNECTIONS}", f"--duration={seconds}s", f"--env=TARGET={url}",
             f"--summary-export={summary}", PEERS / "chain.js"]
        )  # fmt: skip
        metrics = json.loads(summary.read_text())["metrics"]
    assert metrics["checks"]["fails"] == 0, cost.output
    return metrics["http_reqs"]["count"], cost


def locust(url, seconds):
    cost = measure(
        ["locust", "-f", PEERS / "locustfile.py", "--headless", "--only-summary", "-H", url,
         "-u", CONNECTIONS, "-r", CONNECTIONS, "-t", f"{seconds}s"]
    )  # fmt: skip
    return int(re.search(r"Aggregated +(\d+) +0\(", cost.output)[1]), cost


def hey(url, seconds):
    cost = measure(["hey", "-z", f"{seconds}s", "-c", CONNECTIONS, f"{url}/plain"])
    # Its count of responses stops at a million.
    total, rate = (
        re.search(rf"{n}:\s+([\d.]+)", cost.output)[1] for n in ("Total", "Requests/sec")
    )
    assert "Error distribution" not in cost.output, cost.output
    return round(float(total) * float(rate)), cost


def wrk(url, seconds):
    cost = measure(["wrk", "-t", 1, "-c", CONNECTIONS, "-d", f"{seconds}s", f"{url}/plain"])
    assert "Non-2xx" not in cost.output, cost.output
    return int(re.search(r"(\d+) requests in", cost.output)[1]), cost


CASES = {
    "three-step chain": (ours("chain.yaml"), (k6, locust)),
    "plain GET": (ours("plain.yaml"), (hey, wrk)),
}


def compare(case, url, seconds, rounds):
    own, peers = CASES[case]
    tools = {"replaykit": own} | {p.__name__: p for p in peers if shutil.which(p.__name__)}
    figures = {name: [] for name in tools}
    for _ in range(rounds):
        for name, tool in tools.items():
            requests, cost = tool(url, seconds)
            figures[name].append(requests / cost.cpu_s)
    medians = {name: statistics.median(values) for name, values in figures.items()}
    for name, median in medians.items():
        ratio = f"{medians['replaykit'] / median:.2f}x" if name != "replaykit" else ""
        scheme = url.partition(":")[0]
        print(f"{case:<18}{scheme:<7}{name:<11}{median:>12,.0f}{ratio:>14}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{'case':<25}{'tool':<11}{'req/CPU-s':>12}{'replaykit is':>14}")
    with tempfile.TemporaryDirectory() as folder:
        for certificate in (None, make_certificates(Path(folder)).server):
            with running_nginx(certificate=certificate) as url:
                for case in CASES:
                    compare(case, url, options.seconds, options.rounds)


if __name__ == "__main__":
    main()
