"""The time and memory of `bind`, against a shop on loopback that lists ten records a page.

python benchmarks/setup_scale.py [--rows 1000000]
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from replaykit.workload.timeline.file import TimelineWriter

ACCOUNTS, PAGE, ROWS_IN_A_SESSION = 200, 10, 20
MOST_SECONDS, MOST_MEGABYTES = 30, 400
WORKLOAD = """\
replaykit: 2
name: scale
services: {shop: {protocol: http}}
input: {username: {}, password: {secret: true}, token: {secret: true}}
logins:
  app:
    steps:
      - step: log_in
        http: POST /login
        json: {username: <<input.username>>, password: <<input.password>>}
        capture: {token: {json: $.token, secret: true}}
    gives: {token: <<got.log_in.token>>}
records:
  product:
    keys: {slug: string, id: int}
    lists:
      - step: products
        http: GET /products
        headers: {Authorization: Bearer <<input.token>>}
        capture: {slug: {json: "$.items[*].slug"}, id: {json: "$.items[*].id"}}
        pages: {param: after, from: {json: $.next}}
  order:
    of: account
    keys: {id: int}
    lists:
      - step: orders
        http: GET /orders
        headers: {Authorization: Bearer <<input.token>>}
        capture: {id: {json: "$.items[*].id"}}
        pages: {param: after, from: {json: $.next}}
timeline: {file: rows.jsonl.gz, sha256: "%s", rows: %d, sessions: %d, length: 1h}
chains:
  - chain: traffic
    order: timeline
    steps:
      - {step: show, row: {key: json}, http: GET /show/<<row.key>>, expect: {status: 200}}
"""


async def answer(reader, writer):
    while not reader.at_eof():
        try:
            head = (await reader.readuntil(b"\r\n\r\n")).decode()
        except (asyncio.IncompleteReadError, ConnectionError):
            break
        headers = dict(line.lower().split(": ", 1) for line in head.split("\r\n")[1:-2])
        sent = await reader.readexactly(int(headers.get("content-length", 0)))
        url = urlsplit(head.split()[1])
        if url.path == "/login":
            reply = {"token": json.loads(sent)["username"].removeprefix("user")}
        else:
            after = int(dict(parse_qsl(url.query)).get("after", 0))
            base = int(headers["authorization"].split()[1]) * 10**6 * (url.path == "/orders")
            numbers = range(base + after, base + after + PAGE)
            items = [{"id": n, "slug": f"oak-table-{n:06x}", "title": "Table"} for n in numbers]
            reply = {"items": items, "next": after + PAGE}
        body = json.dumps(reply).encode()
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
    writer.close()


def serve(listener):
    async def main():
        await (await asyncio.start_server(answer, sock=listener)).serve_forever()

    asyncio.run(main())


def write_workload(folder, rows, records, people):
    """A tenth of the records are orders. Each record is used, and a few products are hot."""
    chance, orders = random.Random(1), records // 10
    with (folder / "rows.jsonl.gz").open("wb") as file, TimelineWriter(file) as writer:
        for index in range(rows):
            session, position = divmod(index, ROWS_IN_A_SESSION)
            n = (
                index
                if index < records
                else orders + int((records - orders) ** chance.random()) - 1
            )
            cell = {"record": "order.id", "n": n, "or": 700_000 + n}
            if n >= orders:
                by_slug = {"record": "product.slug", "n": n, "or": f"velo-trami-{n:06x}"}
                cell = by_slug if index % 2 else cell | {"record": "product.id"}
            row = {"at_us": index, "session": session, "step": "show", "line": index + 1}
            row |= {"user": session % people} if position == 0 else {}
            row |= {"last": True} if position == ROWS_IN_A_SESSION - 1 else {}
            writer.write(row | {"row": {"key": cell}})
    (folder / "w.yaml").write_text(WORKLOAD % (writer.sha256, rows, session + 1))
    accounts = "".join(f"user{n},{os.urandom(6).hex()}\n" for n in range(ACCOUNTS))
    (folder / "users.csv").write_text("username,password\n" + accounts)


def measure(url, rows, records, people):
    """The seconds and the peak megabytes of the whole command."""
    with tempfile.TemporaryDirectory() as name:
        write_workload(Path(name), rows, records, people)
        command = ["bind", "w.yaml", "--target", url, "--accounts", "users.csv", "-o", "b.json"]
        began = time.perf_counter()
        child = subprocess.Popen([sys.executable, "-m", "replaykit", *command], cwd=name)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, megabytes = time.perf_counter() - began, usage.ru_maxrss / 1024
    if status:
        sys.exit("bind did not bind enough")
    print(f"== {rows:,} rows, {records:,} records: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)
    return seconds, megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.Process(target=serve, args=(listener,), daemon=True)
        server.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        seconds, _ = measure(url, 50_000, 10_000, ACCOUNTS)
        _, megabytes = measure(url, rows, rows // 5, 10_000)
        server.terminate()
    sys.exit(seconds > MOST_SECONDS or megabytes > MOST_MEGABYTES)


if __name__ == "__main__":
    main()
