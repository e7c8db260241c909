"""The examples in workloads/ and in the manual replay on real servers."""

import re
from pathlib import Path

from replaykit.workload.load import load_workload, parse_workload
from tests.support.postgres_server import running_postgres
from tests.support.programs import ROOT
from tests.support.raw_servers import Datagrams, Lines, running
from tests.support.redis_server import running_redis
from tests.support.stores import SCHEMA, replay

BLOCKS = re.findall(
    r"```yaml\n(replaykit: .*?)```", (ROOT / "docs/reference/protocols.md").read_text(), re.S
)


def documented(name):
    workloads = [parse_workload(text, Path("w.yaml")) for text in BLOCKS]
    return next(workload for workload in workloads if workload.name == name)


def example(name):
    return load_workload(ROOT / f"workloads/{name}.yaml")


def test_redis():
    with running_redis() as server:
        for workload in (example("redis"), documented("orders")):
            assert replay(workload, server.url).failures == []
        assert server.calls()["hset"] == 2


def test_postgres():
    with running_postgres() as server:
        database = server.emptied("postgres", SCHEMA)
        for workload in (example("postgres"), documented("signup")):
            assert replay(workload, server.url(database), iterations=2).failures == []
        assert server.rows(database, "select count(*) from customers") == [(4,)]


def test_tcp_and_udp():
    with running(Lines) as lines, running(Datagrams) as datagrams:
        assert replay(example("tcp"), lines.url).failures == []
        for workload in (example("udp"), documented("lookups")):
            assert replay(workload, datagrams.url).failures == []
        assert len(lines.received) == 2
