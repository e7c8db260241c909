"""From a capture of real Redis clients to a fresh server's own state."""

import json
import secrets
import subprocess

import pytest
import redis

from replaykit.results.model import Invalid
from replaykit.sanitize.lint.audit import audit_workload
from replaykit.workload.review.summary import summarize
from tests.support.programs import require
from tests.support.redis_server import running_redis
from tests.support.runner import eventually
from tests.support.stores import EMAIL, NAME, imported, leaks, replay, use_redis, written
from tests.support.tcpdump import recording


@pytest.mark.parametrize("sessions", [2, 25], ids=["chains", "timeline"])
def test_orders_replay_on_a_fresh_server(tmp_path, sessions):
    captured, password = secrets.token_hex(8), secrets.token_hex(8)
    with running_redis(captured) as server:
        with server.client() as client:
            client.set("order:next_id", 500)
        with recording(tmp_path / "in.pcap", server.port) as capture:
            for number in range(sessions):
                use_redis(server, number)
    workload = imported(capture).workload
    assert bool(workload.timeline) == (sessions > 20)
    assert len(list(workload.steps())) < 30
    assert captured.encode() not in written(workload)
    with running_redis(password) as server, server.client(decode_responses=True) as client:
        with recording(tmp_path / "out.pcap", server.port) as wire:
            inputs = {"password": password}
            outcome = replay(workload, server.url, inputs=inputs, iterations=3, concurrency=4)
        assert outcome.failures == []
        orders = range(1, 3 * sessions + 1)
        listed = [json.loads(entry)["order_id"] for entry in client.lrange("orders:open", 0, -1)]
        assert sorted(listed) == [*orders]
        assert {client.hget(f"order:{n}", "status") for n in orders} == {"open"}
        assert [0 < client.ttl(key) <= 3600 for key in client.keys("session:*")] == [True] * len(
            orders
        )
        assert len(client.keys("user:*:cart")) == 1
    assert leaks(capture.read_bytes())
    assert leaks(written(workload), wire.read_bytes()) == []
    assert [finding for finding in audit_workload(workload) if finding.level == "error"] == []
    with running_redis() as server:
        assert replay(workload, server.url).failures == []


@pytest.mark.parametrize("depth", [1, 5, 32])
def test_redis_benchmark_gives_the_same_command_counts(tmp_path, depth):
    options = ["-n", 64, "-c", 2, "-P", depth, "-r", 1000]
    with running_redis() as server:
        with recording(tmp_path / "in.pcap", server.port) as capture:
            command = [require("redis-benchmark"), "-p", server.port, *options]
            subprocess.run(list(map(str, command)), check=True, capture_output=True)
        captured = server.calls()
    workload = imported(capture).workload
    assert len(list(workload.steps())) < 30
    with running_redis() as server:
        with recording(tmp_path / "out.pcap", server.port) as wire:
            outcome = replay(workload, f"{server.url}/0")
        assert (outcome.failures, server.calls()) == ([], captured)
    sent = summarize(workload)["messages"]["redis"]
    assert sent == sum(captured.values()) - sum(server_own(captured))
    assert outcome.sent <= sent / depth + 5
    assert imported(wire).account.kept == outcome.sent  # Each pipeline was one write again.


def server_own(calls):
    """What the client that read the counts sent."""
    return [count for name, count in calls.items() if name.startswith(("client", "hello"))]


def test_keys_keep_their_skew_and_scripts_their_hash(tmp_path):
    visits = {"kowalczyk": 9, "nakamura": 3, EMAIL: 1}
    with (
        running_redis() as server,
        recording(tmp_path / "in.pcap", server.port) as capture,
        server.client(protocol=3) as client,
    ):
        bump = client.register_script("return redis.call('incr', KEYS[1]) -- count")
        for user, count in visits.items():
            for _ in range(count):
                bump([f"myapp:visits:{user}"])
        client.eval(f'return "{NAME}"', 0)
        client.config_set("maxmemory", "1gb")
    result = imported(capture)
    assert result.account.left_out == {"server_administration": 1}
    with running_redis() as server, server.client(decode_responses=True) as client:
        assert replay(result.workload, server.url).failures == []
        counts = {key: int(client.get(key)) for key in client.keys("myapp:visits:*")}
    assert sorted(counts.values()) == sorted(visits.values())
    assert not any(user.encode() in written(result.workload) for user in visits)
    assert leaks(written(result.workload)) == []


def test_keywords_and_groups_of_rarer_commands_survive(tmp_path):
    commands = """
        BITFIELD counters:page OVERFLOW SAT INCRBY i16 #2 100 GET u8 0
        XGROUP CREATE mails kowalczyk 0 MKSTREAM
        XPENDING mails kowalczyk IDLE 9000 - + 10
        XINFO CONSUMERS mails kowalczyk
        XAUTOCLAIM mails kowalczyk nakamura 60000 0-0 COUNT 25 JUSTID
        XGROUP DELCONSUMER mails kowalczyk nakamura
        ZUNIONSTORE out 2 board names WEIGHTS 2 0.5 AGGREGATE MAX"""
    with (
        running_redis() as server,
        recording(tmp_path / "in.pcap", server.port) as capture,
        server.client(protocol=2) as client,
    ):
        client.response_callbacks.clear()
        for command in commands.strip().splitlines():
            client.execute_command(*command.split())
        with pytest.raises(redis.ResponseError):
            client.execute_command("TS.CREATE", "load", "RETENTION", "60000")
    result = imported(capture)
    assert result.account.caveats["redis_keywords_not_known"] == 1
    assert not any(name in written(result.workload) for name in (b"kowalczyk", b"nakamura"))
    with running_redis() as server:
        assert replay(result.workload, server.url).failures == []


def test_a_clusters_capture_replays_on_a_standalone_server_only(tmp_path):
    with running_redis(cluster=True) as first, running_redis(cluster=True) as second:
        with first.client(protocol=2) as one, second.client(protocol=2) as other:
            one.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 8191)
            other.execute_command("CLUSTER", "ADDSLOTSRANGE", 8192, 16383)
            bus = other.config_get("cluster-port")["cluster-port"]
            one.execute_command("CLUSTER", "MEET", "127.0.0.1", second.port, bus)
            for node in (one, other):
                eventually(lambda: node.cluster("info")["cluster_state"] == "ok")  # noqa: B023
        with (
            recording(tmp_path / "in.pcap", first.port, second.port) as capture,
            redis.RedisCluster("127.0.0.1", first.port, protocol=2) as client,
        ):
            wrong_node = client.get_node(host="127.0.0.1", port=first.port)
            client.execute_command("INCR", "hits:{a}", target_nodes=wrong_node)
            for _ in range(30):
                client.incr(f"visits:{secrets.token_hex(12)}")
        result = imported(capture)
        assert any("standalone" in warning for warning in result.account.warnings)
        urls = [f"{name}={first.url}" for name in result.workload.services]
        assert replay(result.workload, *urls).invalid == [Invalid.TARGET_UNSUITABLE]
    with running_redis() as server:
        assert replay(result.workload, server.url).failures == []
        assert server.calls()["incrby"] + server.calls()["incr"] == 31


def test_people_who_are_the_fields_of_a_hash_are_replaced(tmp_path):
    with running_redis() as server, recording(tmp_path / "in.pcap", server.port) as capture:
        for name in ("pnatarajan", "kingfisher"):
            with server.client() as client:
                client.hset("last_seen_by_user", name, 1741080600)
    text = written(imported(capture).workload)
    assert b"last_seen_by_user" in text
    assert b"pnatarajan" not in text
    assert b"kingfisher" not in text
