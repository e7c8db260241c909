"""The log reader alone against goaccess, in CPU time on the same combined log.

Usage: python benchmarks/log_reader.py [--lines 1000000] [--rounds 3]
"""

from __future__ import annotations

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_RATIO = 2
ENDPOINTS = {
    "GET /": 6,
    "GET /products": 5,
    "GET /products/{id}": 22,
    "GET /products/{id}/reviews?page={page}": 6,
    "GET /categories/{page}": 5,
    "GET /search?q={word}&page={page}": 9,
    "GET /api/cart": 8,
    "POST /api/cart/items": 5,
    "PUT /api/cart/items/{id}": 2,
    "DELETE /api/cart/items/{id}": 1,
    "POST /api/orders": 2,
    "GET /api/orders?limit=20": 3,
    "GET /api/orders/{id}": 3,
    "GET /api/users/{id}": 4,
    "PATCH /api/users/{id}": 1,
    "GET /api/stock/{id}": 8,
    "GET /api/recommendations?product={id}": 6,
    "POST /login": 2,
    "POST /logout": 1,
    "GET /health": 1,
}
WORDS = ("lamp", "desk", "chair", "red+sofa", "table", "shelf", "mirror", "rug", "caf%C3%A9")
SYSTEMS = ("Windows NT 10.0; Win64; x64", "Macintosh; Intel Mac OS X 10_15_7", "X11; Linux x86_64")
READ = """
import sys
from pathlib import Path
from replaykit.importers.options import ReadOptions
from replaykit.importers.sources import read_captures
from replaykit.traffic.stats import ImportStats
print(sum(1 for _ in read_captures([Path(sys.argv[1])], ReadOptions(), ImportStats())))
"""


def write_log(path: Path, lines: int) -> None:
    """A seeded log at 300 requests a second: 20 endpoints, skewed ids, 20,000 clients."""
    rng = random.Random(1)
    agents = [
        f"Mozilla/5.0 ({system}) AppleWebKit/537.36 (KHTML, like Gecko) "
        f"Chrome/{version}.0.{rng.randrange(7000)}.0 Safari/537.36"
        for system in SYSTEMS
        for version in range(60, 140)
    ]
    clients = [
        (".".join(str(rng.randrange(11, 100)) for _ in range(4)), rng.choice(agents))
        for _ in range(20_000)
    ]
    last_page: dict[str, str] = {}
    with path.open("w", encoding="ascii", newline="\n") as file:
        for index, endpoint in enumerate(rng.choices([*ENDPOINTS], [*ENDPOINTS.values()], k=lines)):
            if index % 300 == 0:
                moment = time.gmtime(1_750_000_000 + index // 300)
                stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", moment)
            # About 2,000 clients are active at a time, each for some 50 requests.
            address, agent = clients[(index // 50 + rng.randrange(2000)) % len(clients)]
            request = endpoint.format(
                id=int(100_000 ** rng.random()), page=rng.randrange(1, 9), word=rng.choice(WORDS)
            )
            status = 200 if rng.random() < 0.97 else rng.choice((304, 404, 500))
            file.write(
                f'{address} - - [{stamp}] "{request} HTTP/1.1" {status} {rng.randrange(9000)} '
                f'"{last_page.get(address, "-")}" "{agent}"\n'
            )
            if request.startswith("GET /") and "/api/" not in request:
                last_page[address] = "https://shop.example" + request[4:]


def cpu_seconds(*command: str | Path) -> tuple[float, str]:
    before = os.times()
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4]), output


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if not shutil.which("goaccess"):
        parser.error("goaccess is not installed")
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        log, report = Path(folder, "access.log"), Path(folder, "report.json")
        write_log(log, arguments.lines)
        for _ in range(arguments.rounds):
            seconds, count = cpu_seconds(sys.executable, "-c", READ, log)
            ours.append(seconds)
            options = ("--log-format=COMBINED", "--no-global-config", "--no-progress")
            theirs.append(cpu_seconds("goaccess", log, *options, "-o", report)[0])
            parsed = json.loads(report.read_bytes())["general"]["valid_requests"]
            assert int(count) == parsed == arguments.lines, "both must read every line"
    for name, seconds in (("replaykit", min(ours)), ("goaccess", min(theirs))):
        print(f"{name:10} {seconds:6.2f} CPU s  {arguments.lines / seconds:10,.0f} lines/CPU s")
    ratio = min(theirs) / min(ours)
    print(f"the reader is {ratio:.1f}x goaccess; the target is {TARGET_RATIO}x")
    return int(ratio < TARGET_RATIO)


if __name__ == "__main__":
    sys.exit(main())
