"""From captures of TCP, UDP and DNS to what a fresh server receives."""

import json
import socket

import pytest

from replaykit.protocols.raw.dns import decode_query
from replaykit.workload.review.lint import lint_workload
from replaykit.workload.review.summary import summarize
from tests.support import stores
from tests.support.raw_servers import Datagrams, Frames, Lines, running
from tests.support.stores import NAME, imported, leaks, received, replay, written
from tests.support.tcpdump import recording

both_forms = pytest.mark.parametrize("sessions", [2, 22], ids=["chains", "timeline"])


def capture_of(handler, client, sessions, folder):
    with running(handler) as server, recording(folder / "in.pcap", server.port) as capture:
        for _ in range(sessions):
            client(server)
    return capture


@both_forms
def test_lines_carry_the_ticket_of_their_own_connection(tmp_path, sessions):
    workload = imported(capture_of(Lines, stores.use_lines, sessions, tmp_path)).workload
    assert summarize(workload)["messages"]["tcp"] == 3 * sessions
    with running(Lines) as server:
        assert replay(workload, server.url, iterations=2, concurrency=4).failures == []
    assert len(server.received) == 4 * sessions
    assert leaks(written(workload), *server.received) == []


@both_forms
def test_frames_are_read_or_become_filler(tmp_path, sessions):
    result = imported(capture_of(Frames, stores.use_frames, sessions, tmp_path))
    with running(Frames) as server:
        assert replay(result.workload, server.url, iterations=2, concurrency=4).failures == []
    documents = [json.loads(data) for data in server.received if data.startswith(b'{"')]
    assert [document["action"] for document in documents] == ["create"] * 2 * sessions
    assert sum(len(data) == 3 + len(NAME) for data in server.received) == 2 * sessions
    assert leaks(written(result.workload), *server.received) == []
    assert any("filler" in warning for warning in result.account.warnings)
    assert any("filler" in finding.what for finding in lint_workload(result.workload))


@both_forms
def test_a_policy_keeps_unreadable_bytes(tmp_path, sessions):
    policy = tmp_path / "privacy.yaml"
    policy.write_text("replaykit_privacy: 1\nrules: [{field: tcp.bytes, action: keep}]")
    result = imported(capture_of(Frames, stores.use_frames, sessions, tmp_path), policy=policy)
    with running(Frames) as server:
        assert replay(result.workload, server.url).failures == []
    assert server.received.count(b"\x01\x02\xff" + NAME.encode()) == sessions


@pytest.mark.parametrize("end", [b"\0", b"\n"])
def test_the_delimiter_is_found(tmp_path, end):
    def client(server):
        with socket.create_connection(("127.0.0.1", server.port)) as sock:
            sock.recv(100)
            sock.sendall(b"STATUS" + end + b"QUIT" + end)

    workload = imported(capture_of(Lines, client, 1, tmp_path)).workload
    assert workload.services["tcp"].framing.delimiter == end.decode()
    assert [step.action.summary() for _, step in workload.steps()][1:] == ["send STATUS QUIT"]


@both_forms
def test_datagrams_and_dns_names(tmp_path, sessions):
    workload = imported(capture_of(Datagrams, stores.use_datagrams, sessions, tmp_path)).workload
    assert summarize(workload)["messages"]["udp"] == 3 * sessions
    with running(Datagrams) as server:
        assert replay(workload, server.url, concurrency=4).failures == []
        datagrams = received(server, 3 * sessions)
    assert sum(data.startswith(b"shop.orders.created:1|c|#") for data in datagrams) == sessions
    (query,) = set(filter(None, map(decode_query, datagrams)))
    assert query.name.endswith(".customers.shop.example")
    assert (query.type, query.edns) == (28, 1232)
    assert leaks(written(workload), *datagrams) == []
