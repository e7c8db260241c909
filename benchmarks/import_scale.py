"""How the time and memory of `import` grow: a log and a HAR, each at a tenth and at full size.

python benchmarks/import_scale.py [--lines 1000000] [--megabytes 200]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import uuid
from datetime import UTC, datetime
from pathlib import Path

from import_speed import import_command
from log_reader import write_log

LIMITS = {"time": 12, "memory": 2, "megabytes": 300, "yaml_lines": 400}
SESSIONS_AT_ONCE = 50


def visit(rng, number):
    """One person's requests: method, path, body, status and reply."""
    token = rng.randbytes(20).hex()
    login = {"email": f"person{number}@mail.example", "password": rng.randbytes(8).hex()}
    yield "POST", "/api/login", "", login, 200, {"token": token}
    for _ in range(8):
        first = rng.randrange(1, 50_000)
        items = [
            {"id": first + n, "name": f"Item {first + n}", "about": "x" * 150} for n in range(20)
        ]
        yield "GET", f"/api/products?page={rng.randrange(1, 9)}", token, None, 200, {"items": items}
        yield "GET", f"/api/products/{first + 3}", token, None, 200, items[3]
        order = {
            "key": str(uuid.UUID(int=rng.getrandbits(128), version=4)),
            "product_id": first + 3,
        }
        made = rng.randrange(10**7, 10**8)
        yield "POST", "/api/orders", token, order, 201, {"id": made, **order}
        yield "GET", f"/api/orders/{made}", token, None, 200, {"id": made, "status": "open"}


def entry(at, number, method, path, token, body, status, reply):
    headers = {
        "User-Agent": "shop-app/4.2",
        "X-Forwarded-For": f"10.9.{number >> 8 & 255}.{number & 255}",
    }
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    request = {"method": method, "url": f"https://shop.example{path}", "httpVersion": "HTTP/1.1"}
    if body:
        headers["Content-Type"] = "application/json"
        request["postData"] = {"mimeType": "application/json", "text": json.dumps(body)}
    request["headers"] = [{"name": name, "value": value} for name, value in headers.items()]
    return {
        "startedDateTime": datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds"),
        "time": 8,
        "request": request,
        "response": {
            "status": status,
            "headers": [{"name": "Content-Type", "value": "application/json"}],
            "content": {"mimeType": "application/json", "text": json.dumps(reply)},
        },
    }


def write_har(path, megabytes):
    rng, at, started, visits = random.Random(1), 1_750_000_000.0, 0, {}
    with path.open("w") as file:
        separator = '{"log": {"version": "1.2", "entries": [\n'
        while file.tell() < megabytes * 1e6:
            seat = rng.randrange(SESSIONS_AT_ONCE)
            if seat not in visits:
                visits[seat], started = (started, visit(rng, started)), started + 1
            number, requests = visits[seat]
            if request := next(requests, None):
                at += 0.02
                file.write(separator + json.dumps(entry(at, number, *request)))
                separator = ",\n"
            else:
                del visits[seat]
        file.write("]}}")


def measure(capture):
    """CPU seconds and peak memory in megabytes."""
    process = subprocess.Popen(import_command(capture), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, "the import failed"
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def grow(capture, write, size, unit):
    runs = []
    for amount in size // 10, size:
        write(capture, amount)
        runs.append(measure(capture))
        lines = capture.with_suffix(".yaml").read_text().count("\n")
        cost = f"{runs[-1][0]:.1f} CPU s, {runs[-1][1]:.0f} MB"
        print(f"{capture.name}, {amount:,} {unit}: {cost}, {lines} lines of YAML", flush=True)
    (small_time, small_memory), (time, memory) = runs
    growth = f"{time / small_time:.1f}x the time, {memory / small_memory:.2f}x the memory"
    print(f"  ten times the input: {growth}")
    found = {
        "time": time / small_time,
        "memory": memory / small_memory,
        "megabytes": memory,
        "yaml_lines": lines,
    }
    return [name for name, value in found.items() if value > LIMITS[name]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--megabytes", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        missed = grow(Path(folder, "access.log"), write_log, options.lines, "lines")
        missed += grow(Path(folder, "capture.har"), write_har, options.megabytes, "MB")
    print(f"over the limit: {', '.join(missed)}" if missed else "within all limits")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
