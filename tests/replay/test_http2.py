"""The HTTP/2 driver against nginx, and its codec against h2's server."""

import contextlib
import itertools
import os
import socket
import socketserver
from collections import Counter

import h2.config
import h2.connection
import h2.events
import h2.settings
import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.replay.drivers import http2_connection
from replaykit.replay.network import Tls
from replaykit.wire.errors import ProtocolError
from replaykit.wire.http2_client import Client, encode_header
from tests.support.certificates import make_certificates
from tests.support.h2_server import h2_server
from tests.support.nginx import SHOP_LOCATIONS, running_nginx
from tests.support.raw_server import play, raw_server, write_workload

HTTP2 = 'http_version: "2"'
PLAIN = "- {step: plain, http: GET /plain, expect: {status: 200, json: {$.ok: true}}}"
TOGETHER = "- parallel:\n" + "".join(
    f"  {PLAIN.replace('plain,', f's{n},', 1)}\n" for n in range(6)
)


def served(folder, steps, field, *, server="", service=HTTP2, plan=None, nginx=None, **load):
    """The result, and how often nginx logged each value of `field`."""
    log, options = folder / "access.log", {"listen": "http2"} | (nginx or {})
    with running_nginx(SHOP_LOCATIONS + server, log=log, log_format=field, **options) as url:
        result = play(write_workload(folder, steps, service=service), url, plan=plan, **load)
    return result, Counter(log.read_text().splitlines())


@pytest.mark.parametrize(
    ("listen", "service", "forced", "version"),
    [
        ("http2", HTTP2, None, "HTTP/2.0"),
        ("", HTTP2, None, "HTTP/1.1"),
        ("http2", "", None, "HTTP/1.1"),
        ("http2", "", "2", "HTTP/2.0"),
        ("http2", HTTP2, "1.1", "HTTP/1.1"),
    ],
)
def test_alpn_chooses_unless_a_version_is_forced(tmp_path, listen, service, forced, version):
    certificates = make_certificates(tmp_path)
    result, log = served(
        tmp_path,
        PLAIN,
        "$server_protocol",
        service=service,
        plan={"tls": Tls(ca=certificates.ca), "http_version": forced},
        nginx={"listen": listen, "certificate": certificates.server},
        iterations=3,
    )
    assert (result.measured.total.failed, log) == (0, {version: 3})


def test_forcing_http2_on_a_server_without_it_fails_plainly(tmp_path):
    with raw_server() as server:
        result = play(write_workload(tmp_path, PLAIN), server.url, plan={"http_version": "2"})
    assert [f.got for f in result.measured.failures] == ["the target does not speak HTTP/2"]


@pytest.mark.parametrize(("connections", "count"), [("warm", 1), ("cold", 4)])
def test_steps_that_start_together_share_a_connection(tmp_path, connections, count):
    load = {"iterations": 4, "concurrency": 1, "connections": connections}
    _, log = served(tmp_path, TOGETHER, "$connection", **load)
    assert (len(log), log.total()) == (count, 24)


@pytest.mark.parametrize("limit", ["keepalive_requests 4;", "http2_max_concurrent_streams 2;"])
def test_goaway_and_stream_limits_lose_and_double_nothing(tmp_path, limit):
    result, log = served(tmp_path, TOGETHER, "$status", server=limit, iterations=20, concurrency=3)
    assert (result.measured.total.failed, log) == (0, {"200": 120})


def test_bodies_larger_than_every_window_pass_both_ways(tmp_path):
    (tmp_path / "big.bin").write_bytes(content := os.urandom(20 << 20))
    files = f"""client_max_body_size 0; location /files/ {{
        root {tmp_path}; dav_methods PUT; create_full_put_path on;
        client_body_temp_path {tmp_path}/t;
    }}"""
    steps = f"""
        - {{step: put, http: PUT /files/a, body_file: big.bin, expect: {{status: 201}}}}
        - {{step: get, http: GET /files/a, expect: {{status: 200, size: {{min: {len(content)}}}}}}}
    """
    result, _ = served(tmp_path, steps, "$status", server=files)
    assert result.measured.total.failed == 0
    assert (tmp_path / "files/a").read_bytes() == content


def test_a_slow_reply_times_out_and_a_stream_is_left(tmp_path):
    (tmp_path / "slow").write_bytes(bytes(1 << 20))
    steps = """
        - {step: stream, http: GET /slow, read_for: 100ms, expect: {status: 200}}
        - {step: whole, http: GET /slow, expect: {status: 200}}
    """
    path = write_workload(tmp_path, steps, top="failure: {timeout: 2s}", service=HTTP2)
    with running_nginx(f"root {tmp_path}; limit_rate 20k;", listen="http2") as url:
        result = play(path, url)
    assert [(f.step, f.kind) for f in result.measured.failures] == [("c.whole", "timeout")]


class ClosesAtTheSecondRequest(socketserver.BaseRequestHandler):
    def handle(self):
        connection = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        connection.initiate_connection()
        while data := self.request.recv(65536):
            for event in connection.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    if event.stream_id > 1:
                        return
                    connection.send_headers(1, [(":status", "200")], end_stream=True)
            self.request.sendall(connection.data_to_send())


@pytest.mark.parametrize(("method", "failed", "resent"), [("GET", 0, 3), ("POST", 2, 0)])
def test_an_idempotent_request_outlives_a_close_with_no_goaway(tmp_path, method, failed, resent):
    path = write_workload(tmp_path, f"- {{step: s, http: {method} /, expect: {{status: 200}}}}")
    with raw_server() as server:
        server.RequestHandlerClass = ClosesAtTheSecondRequest
        result = play(path, server.url, plan={"http_version": "2"}, concurrency=1, iterations=4)
    assert (result.measured.total.failed, result.measured.total.resent) == (failed, resent)


def test_a_generator_with_no_room_for_a_reply_is_at_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(http2_connection, "MAX_HELD_BYTES", 1 << 20)
    (tmp_path / "big").write_bytes(bytes(3 << 20))
    step = "- {step: s, http: GET /big, expect: {status: 200, size: {min: 1}}}"
    with running_nginx(f"root {tmp_path};", listen="http2") as url:
        result = play(write_workload(tmp_path, step, service=HTTP2), url)
    assert [reason.code for reason in result.invalid] == ["generator_resources"]


def test_a_target_that_is_down_is_unreachable(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        result = play(write_workload(tmp_path, PLAIN, service=HTTP2), url)
    assert [f.kind for f in result.measured.failures] == ["connect_error"]


class Heard(list):
    def __getattr__(self, name):
        return lambda *details: self.append((name, *details))


@given(st.integers(1, 400), st.integers(0, 40_000))
def test_the_codec_talks_to_h2_however_bytes_are_split(size, header_size):
    heard, value = Heard(), b"v" * header_size
    client = Client(heard)
    server = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
    server.initiate_connection()
    pairs = [(b":method", b"GET"), (b":scheme", b"http"), (b":authority", b"a"), (b":path", b"/")]
    pairs.append((b"long", value))
    stream = client.request(b"".join(encode_header(*pair) for pair in pairs), b"")
    events = server.receive_data(client.take_output())
    assert [e.headers for e in events if isinstance(e, h2.events.RequestReceived)] == [pairs]
    server.send_headers(stream, [(":status", "103")])
    server.send_headers(stream, [(":status", "200"), ("a", "b")])
    server.send_data(stream, b"body", pad_length=7)
    server.send_headers(stream, [("c", "d")], end_stream=True)
    wire = server.data_to_send()
    for start in range(0, len(wire), size):
        client.feed(wire[start : start + size])
    assert [event[2] for event in heard[1:]] == [
        (103, b""), (200, b"a: b\r\n"), b"body", (0, b"c: d\r\n"),
    ]  # fmt: skip


@given(st.lists(st.tuples(st.integers(0, 10), st.integers(0, 255), st.binary(max_size=20))))
def test_any_frames_are_taken_or_refused(frames):
    client = Client(heard := Heard())
    with contextlib.suppress(ProtocolError):
        for kind, flags, payload in [(4, 0, b""), *frames]:
            client.feed(len(payload).to_bytes(3) + bytes([kind, flags, 0, 0, 0, 0]) + payload)
    assert heard[0] == ("on_settings",)


def test_a_long_poll_that_gets_no_reply_passes_and_has_no_latency(tmp_path):
    steps = """
        - {step: poll, http: GET /poll, read_for: 200ms, expect: {status: any}}
        - {step: next, http: GET /next, expect: {status: 204}}
    """
    with raw_server(lambda _: b"") as silent:
        server = f"location /poll {{ proxy_pass {silent.url}; }} location / {{ return 204; }}"
        with running_nginx(server, listen="http2") as url:
            total = play(write_workload(tmp_path, steps, service=HTTP2), url).measured.total
    assert (total.sent, total.failed, total.latency.count, total.connects) == (2, 0, 1, 1)


def failures_of_a_post(folder, url):
    path = write_workload(folder, "- {step: s, http: POST /, expect: {status: 200}}")
    result = play(path, url, plan={"http_version": "2"}, speed=0, iterations=2, concurrency=1)
    assert result.measured.total.sent == 2
    return [failure.got for failure in result.measured.failures]


@pytest.mark.parametrize(("retired", "failures"), [(4, []), (5, ["connection closed"])])
def test_a_connection_that_is_retired_at_once_is_replaced(tmp_path, retired, failures):
    numbers = itertools.count()

    def greet(connection):
        if next(numbers) < retired:
            connection.close_connection()

    with h2_server(greet=greet) as url:
        assert failures_of_a_post(tmp_path, url) == failures


@pytest.mark.parametrize("size", [0, 100])
def test_a_smaller_header_table_is_acknowledged(tmp_path, size):
    settings = {h2.settings.SettingCodes.HEADER_TABLE_SIZE: size}
    with h2_server(greet=lambda connection: connection.update_settings(settings)) as url:
        assert failures_of_a_post(tmp_path, url) == []
