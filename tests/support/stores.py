"""Real clients whose traffic holds personal data, and the way from their capture to a replay."""

import gzip
import json
import socket
import time
import uuid
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import psycopg
import pytest
import redis
from psycopg.types.json import Jsonb

from replaykit.compiler.pipeline import ImportOptions, import_captures
from replaykit.protocols.raw.dns import Query
from replaykit.replay.plan import make_plan
from replaykit.replay.run import run
from replaykit.replay.targets import resolve_targets
from replaykit.workload.load import parse_workload
from replaykit.workload.model import Load

NAME, EMAIL, PHONE = "Siobhan O'Rourke", "siobhan.rourke@mailbox.org", "+1 415 867 5309"
LOGIN, CARD = "srourke", " ".join(["4539", "1488", "0343", "6467"])
PLANTED = ("Siobhan", "Rourke", "mailbox.org", "867 5309", "0343 6467", "1984-03-17")

SCHEMA = """
create table customers (id serial primary key, email text unique, full_name text, phone text,
  born date, tags text[], profile jsonb, avatar bytea);
create table orders (id uuid primary key default gen_random_uuid(), reference uuid unique,
  customer_id int not null references customers, total numeric(8, 2), note text,
  status text default 'open' check (status in ('open', 'paid')));
create table contacts (full_name text, email text)"""


def leaks(*contents):
    data = b"\n".join(contents).lower()
    spellings = (form for text in PLANTED for form in (text.encode(), text.encode().hex().encode()))
    return [form for form in spellings if form.lower() in data]


def written(workload):
    """Everything that an import wrote."""
    files = workload.path.parent.iterdir()
    return b"\n".join(
        gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        for file in files
    )


def imported(capture, **options):
    output = capture.parent / "out" / "w.yaml"
    output.parent.mkdir(exist_ok=True)
    return import_captures([capture], output, ImportOptions(key=b"k" * 32, force=True, **options))


class Replayed(NamedTuple):
    sent: int
    failures: list
    invalid: list


def replay(workload, *urls, inputs=None, **load):
    plan = make_plan(workload, Load(speed=0, **load), resolve_targets(workload, urls), inputs)
    result = run(workload, plan)
    failures = [(f.step, f.kind, f.got) for f in result.measured.failures]
    return Replayed(result.measured.total.sent, failures, [each.code for each in result.invalid])


def chain_of(protocol, steps, service="", top=""):
    """A workload of one chain, from a list of steps in YAML's flow style."""
    lines = "".join(f"      - {{step: s{n}, {step}}}\n" for n, step in enumerate(steps))
    text = f"replaykit: 1\nname: w\n{top}\nservices:\n  it: {{protocol: {protocol}, {service}}}\n"
    return parse_workload(f"{text}chains:\n  - chain: c\n    steps:\n{lines}", Path("w.yaml"))


def use_redis(server, number=0):
    """One order. Its id comes from the server."""
    with server.client(protocol=2) as client:
        order = client.incr("order:next_id")
        details = {"email": EMAIL, "full_name": NAME, "phone": PHONE, "status": "open"}
        transaction = client.pipeline().hset(f"order:{order}", mapping=details)
        transaction.rpush("orders:open", json.dumps({"order_id": order, "card": CARD})).execute()
        client.set(f"session:{uuid.uuid4()}", json.dumps({"email": EMAIL}), ex=3600, nx=True)
        client.set(f"user:{LOGIN}:cart", f"Gift for {NAME}")
        client.mget([f"product:{5000 + n}" for n in range(1 + number % 20)])
        with pytest.raises(redis.ResponseError):
            client.get(f"order:{order}")


def use_postgres(server, database, number=0):
    """One customer with one paid order, in binary and text parameters and in literals."""
    with server.connect(database) as connection:
        (customer,) = connection.execute(
            "INSERT INTO customers (email, full_name, phone, born, tags, profile, avatar) "
            "VALUES (%s, %s, %b, %s, %b, %b, %s) RETURNING id",
            [
                f"{number}{EMAIL}",
                NAME,
                PHONE,
                date(1984, 3, 17),
                [NAME, "new"],
                Jsonb({"card": CARD}),
                NAME.encode() * 20,
            ],
            binary=True,
        ).fetchone()
        (order,) = connection.execute(
            "INSERT INTO orders (reference, customer_id, total) VALUES (%s, %s, %b) RETURNING id",
            [uuid.uuid4(), customer, Decimal("19.90")],
            prepare=True,
        ).fetchone()
        note = f"Call {NAME}".replace("'", "\\'")
        connection.execute(
            f"UPDATE orders SET status = 'paid', note = E'{note}' "
            f"WHERE id = '{order}' /* {EMAIL} */"
        )
        connection.commit()
        ids = ", ".join(str(7000 + n) for n in range(2 + number))
        connection.execute(
            f"SELECT to_char(born, 'YYYY') FROM customers WHERE id IN ({ids}) LIMIT 20"
        )
        with connection.cursor().copy("COPY contacts (full_name, email) FROM STDIN") as copy:
            copy.write_row([NAME, EMAIL])
        connection.commit()
        with pytest.raises(psycopg.errors.UndefinedTable):
            connection.execute("SELECT * FROM coupons")
        connection.rollback()


def use_lines(server):
    with socket.create_connection(("127.0.0.1", server.port)) as sock, sock.makefile("rb") as file:
        file.readline()
        sock.sendall(b"OPEN\r\n")
        ticket = file.readline().strip().partition(b"=")[2]
        for text in (EMAIL, NAME):
            sock.sendall(b"NOTE %b %b\r\n" % (ticket, text.encode()))
            assert file.readline() == b"OK\r\n"


def use_frames(server):
    with socket.create_connection(("127.0.0.1", server.port)) as sock:
        document = json.dumps({"action": "create", "email": EMAIL, "phone": PHONE}).encode()
        for message in (document, b"\x01\x02\xff" + NAME.encode()):
            sock.sendall(len(message).to_bytes(2) + message)
            sock.recv(100)


def use_datagrams(server):
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.connect(("127.0.0.1", server.port))
        sock.send(f"shop.orders.created:1|c|#email:{EMAIL}".encode())
        sock.send(b"\x01\x02\xff" + NAME.encode())
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.connect(("127.0.0.1", server.port))
        sock.send(Query("siobhan-rourke.customers.shop.example", 28, edns=1232).encode(7))
        sock.recv(512)


def received(server, count):
    """Datagrams that nothing answers may still be on their way."""
    deadline = time.monotonic() + 10
    while len(server.received) < count and time.monotonic() < deadline:
        time.sleep(0.01)
    return server.received
