"""The PCAP reader beside tshark, in CPU time on the same keep-alive HTTP/1 capture.

python benchmarks/pcap_reader.py [--requests N] [--rounds N]
"""

import argparse
import json
import random
import resource
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

CLIENTS = 400
REQUESTS_A_CONNECTION = 50
SEGMENT_SIZE = 1448
SERVER = bytes([10, 0, 0, 5])
SYN, FIN, PSH, ACK = 0x02, 0x01, 0x08, 0x10

READER = """
import sys
from replaykit.importers.pcap.reader import read_pcap
from replaykit.traffic.stats import ImportStats
with open(sys.argv[1], "rb") as stream:
    print(sum(1 for _ in read_pcap(stream, "capture", None, ImportStats())))
"""
TSHARK_FIELDS = [
    "frame.time_epoch",
    "ip.src",
    "http.request.method",
    "http.host",
    "http.request.uri",
    "http.response.code",
]


class Wire:
    def __init__(self, file):
        self.file, self.time_us = file, 1_750_000_000_000_000
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262144, 1))

    def write(self, frame):
        self.time_us += 150
        size = len(frame)
        self.file.write(struct.pack("<4I", *divmod(self.time_us, 1_000_000), size, size) + frame)


class Visitor:
    """One connection, on which a user logs in and then browses and orders."""

    def __init__(self, wire, number, rng):
        self.wire, self.rng, self.user = wire, rng, number % (CLIENTS * 5)
        client = bytes([172, 16, *self.user.to_bytes(2)]), 20000 + number % 40000
        self.ends = {True: client, False: (SERVER, 80)}
        self.seq = {True: rng.getrandbits(31), False: rng.getrandbits(31)}
        self.token, self.order, self.sent = "", 0, 0
        self.segment(True, SYN)
        self.segment(False, SYN | ACK)
        self.segment(True, ACK)

    def segment(self, from_client, flags, data=b""):
        (source, source_port), (sink, sink_port) = (
            self.ends[from_client],
            self.ends[not from_client],
        )
        seq, ack = self.seq[from_client], self.seq[not from_client] if flags & ACK else 0
        ip = struct.pack("!BxH2xHBB2x4s4s", 0x45, 40 + len(data), 0x4000, 64, 6, source, sink)
        tcp = struct.pack("!HHIIBBH4x", source_port, sink_port, seq, ack, 0x50, flags, 65535)
        self.wire.write(bytes(12) + b"\x08\x00" + ip + tcp + data)
        self.seq[from_client] += len(data) + bool(flags & (SYN | FIN))

    def message(self, from_client, head, document):
        body = "" if document is None else json.dumps(document)
        if body:
            head += ["Content-Type: application/json", f"Content-Length: {len(body)}"]
        data = "\r\n".join([*head, "", body]).encode()
        for start in range(0, len(data), SEGMENT_SIZE):
            self.segment(from_client, PSH | ACK, data[start : start + SEGMENT_SIZE])

    def step(self):
        request, body, status, reply = self.choose()
        head = [
            f"{request} HTTP/1.1",
            "Host: shop.example",
            "User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
            "Accept: application/json",
            "Accept-Language: en-GB,en;q=0.5",
        ]
        self.message(True, head + [f"Authorization: Bearer {self.token}"] * bool(self.sent), body)
        head = [
            f"HTTP/1.1 {status}",
            "Server: nginx",
            "Cache-Control: no-store",
            f"X-Request-Id: {self.rng.randbytes(16).hex()}",
        ]
        self.message(False, head, reply)
        self.segment(True, ACK)
        self.sent += 1

    def choose(self):
        rng = self.rng
        if not self.sent:
            self.token = rng.randbytes(20).hex()
            login = {"email": f"user{self.user}@mail.example", "password": f"pw-{self.user}-x9"}
            return "POST /api/login", login, "200 OK", {"token": self.token, "user": self.user}
        roll, item = rng.random(), rng.randrange(1, 5000)
        if roll < 0.15:
            self.order = rng.randrange(10**6, 10**7)
            order = {"product_id": item, "quantity": rng.randrange(1, 4)}
            return "POST /api/orders", order, "201 Created", {"id": self.order, **order}
        if roll < 0.3 and self.order:
            reply = {"id": self.order, "status": "open"}
            return f"GET /api/orders/{self.order}", None, "200 OK", reply
        if roll < 0.45:
            page = {"results": [product(item + offset) for offset in range(5)]}
            return f"GET /api/products?page={item % 40 + 1}", None, "200 OK", page
        return f"GET /api/products/{item}", None, "200 OK", product(item)

    def close(self):
        self.segment(True, FIN | ACK)
        self.segment(False, FIN | ACK)
        self.segment(True, ACK)


def product(number):
    return {"id": number, "name": f"Product {number}", "price": number % 90 + 9.5, "stock": 12}


def write_pcap(path, requests):
    """A capture of exactly this many requests, with CLIENTS connections open at a time."""
    rng, visitors, opened = random.Random(1), {}, 0
    with open(path, "wb") as file:
        wire = Wire(file)
        for _ in range(requests):
            seat = rng.randrange(CLIENTS)
            if seat not in visitors:
                visitors[seat], opened = Visitor(wire, opened, rng), opened + 1
            visitors[seat].step()
            if visitors[seat].sent == REQUESTS_A_CONNECTION:
                visitors.pop(seat).close()
        for visitor in visitors.values():
            visitor.close()


def tshark_command(path):
    fields = [word for field in TSHARK_FIELDS for word in ("-e", field)]
    return ["tshark", "-n", "-r", str(path), "-Y", "http", "-T", "fields", *fields]


def cpu_seconds(command):
    """The CPU time of a program, start-up included, and its output."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3, help="the best round of each counts")
    options = parser.parse_args()
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "capture.pcap")
        write_pcap(path, options.requests)
        print(f"{options.requests} requests, {path.stat().st_size / 1e6:.0f} MB")
        for _ in range(options.rounds):
            seconds, output = cpu_seconds([sys.executable, "-c", READER, path])
            assert int(output) == options.requests, "the reader missed requests"
            ours.append(seconds)
            seconds, output = cpu_seconds(tshark_command(path))
            assert output.count("shop.example") == options.requests, "tshark missed requests"
            theirs.append(seconds)
    for name, seconds in ("replaykit", min(ours)), ("tshark", min(theirs)):
        print(f"{name:10} {seconds:6.2f} CPU s  {options.requests / seconds:8.0f} requests/CPU s")
    print(f"the reader is {min(theirs) / min(ours):.1f}x tshark")


if __name__ == "__main__":
    main()
