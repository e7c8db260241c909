"""Written gRPC steps against grpcio."""

import random
import secrets
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from replaykit.errors import InputError
from replaykit.replay.network import Tls
from replaykit.replay.targets import resolve_targets
from replaykit.workload.load import load_workload
from tests.support.certificates import make_certificates
from tests.support.grpc_shop import grpc, running_grpc_shop
from tests.support.h2_server import h2_server
from tests.support.nginx import running_nginx
from tests.support.programs import replaykit
from tests.support.raw_server import play, write_workload
from tests.support.stores import imported, replay
from tests.support.tcpdump import recording

DIRECT = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
TOP = "input: {password: {secret: true}}"
ORDER = """
- step: login
  grpc: shop.v1.Orders/Login
  message: {2: <<input.password>>}
  expect: {status: OK}
  capture: {token: {field: 1, secret: true}}
- step: order
  grpc: shop.v1.Orders/CreateOrder
  headers: {authorization: Bearer <<got.login.token>>}
  message: {}
  expect: {status: OK}
  capture: {id: {field: order(1).id(1)}}
"""


def then(method, *keys):
    lines = ["- step: last", f"grpc: shop.v1.Orders/{method}", *keys]
    lines += ["headers: {authorization: Bearer <<got.login.token>>}"]
    return ORDER + "\n  ".join(lines)


OWN = "message: {1: <<got.order.id>>}"


@pytest.mark.parametrize(
    ("steps", "failure"),
    [
        (then("GetOrder", OWN, "expect: {status: OK, fields: {1: 7, 3 double: 0}}"), None),
        (then("GetOrder", OWN, "expect: {status: OK, fields: {1: 8}}"), (200, "another value")),
        (then("GetOrder", "message: {1: 8}", "expect: {status: OK}"), (404, "status NOT_FOUND")),
        (then("Refund", OWN, "expect: {status: OK}"), (501, "status UNIMPLEMENTED")),
        (then("WatchOrder", OWN, "read_for: 1s", "expect: {status: OK, messages: {max: 3}}"), None),
        (then("GetOrder", OWN, "expect: {status: OK, messages: {min: 2}}"), (200, "1")),
        (then("WatchOrder", OWN, "deadline: 50ms", "expect: {status: DEADLINE_EXCEEDED}"), None),
    ],
)
def test_the_status_and_the_messages_decide(tmp_path, steps, failure):
    certificates = make_certificates(tmp_path)
    with running_grpc_shop(secrets.token_hex(), 7, certificates.server) as shop:
        path, url = write_workload(tmp_path, steps, TOP), f"grpcs://127.0.0.1:{shop.port}"
        result = play(path, url, {"password": shop.password}, {"tls": Tls(ca=certificates.ca)})
    assert [(f.status, f.got) for f in result.measured.failures] == [failure] * bool(failure)
    assert result.measured.total.sent == 3


def test_a_plain_200_is_no_success(tmp_path):
    with running_nginx("return 200;", listen="http2") as url:
        result = play(write_workload(tmp_path, ORDER, TOP), url, {"password": "x"})
    assert [f.got for f in result.measured.failures] == ["HTTP status 200 with no grpc-status"]


def test_debug_shows_messages_and_masks_secrets(tmp_path):
    with running_grpc_shop(secrets.token_hex(), first_id=4711) as shop:
        options = "--target", f"grpc://127.0.0.1:{shop.port}", "--var", f"password={shop.password}"
        done = replaykit(
            "replay", write_workload(tmp_path, ORDER, TOP), "--debug", *options, cwd=tmp_path
        )
    shown = done.stdout + done.stderr
    assert '{"1":{"1":4711' in shown
    assert shop.password not in shown
    assert shop.orders[4711]["token"] not in shown


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        ("{email: a}", "write a field like"),
        ("{1 bytes: xyz}", "does not fit the field 1 bytes"),
        ("{1 packed string: [a]}", "only numbers can be packed"),
        ("{1: [[2]]}", "does not fit"),
        ("text", "must be a mapping"),
    ],
)
def test_a_bad_message_is_refused_with_its_line(tmp_path, message, complaint):
    path = write_workload(tmp_path, then("Pay", f"message: {message}", "expect: {status: OK}"), TOP)
    with pytest.raises(InputError, match=complaint) as refusal:
        load_workload(path)
    assert "w.yaml:" in refusal.value.where


def test_each_service_takes_the_bare_target_that_fits_it(tmp_path):
    steps = """
        - {step: a, http: GET /, expect: {status: 200}}
        - {step: b, service: rpc, grpc: a.B/C, message: {}, expect: {status: OK}}
        - {step: c, service: live, ws_open: /, socket: main, expect: {status: 101}}
    """
    path = write_workload(tmp_path, steps)
    more = "services:\n  rpc: {protocol: http}\n  live: {protocol: http}"
    path.write_text(path.read_text().replace("services:", more))
    urls = ["http://127.0.0.1:1", "grpc://127.0.0.1:2", "wss://127.0.0.1:3"]
    for given, ports in ((urls, (1, 2, 3)), (urls[:1], (1, 1, 1))):
        targets = resolve_targets(load_workload(path), given)
        assert tuple(targets[name].port for name in ("app", "rpc", "live")) == ports


def failures_of_a_call(folder, url, keys):
    path = write_workload(folder, f"- {{step: s, grpc: shop.v1.Orders/Pay, message: {{}}, {keys}}}")
    return [failure.got for failure in play(path, url).measured.failures]


@pytest.mark.parametrize("http_status", [400, 401, 403, 404, 429, 500, 503])
def test_a_gateways_reply_has_the_status_that_grpcio_gives_it(tmp_path, http_status):
    with running_nginx(f"return {http_status};", listen="http2") as url:
        channel = grpc.insecure_channel(url.removeprefix("http://"), DIRECT)
        with channel, pytest.raises(grpc.RpcError) as caught:
            channel.unary_unary("/shop.v1.Orders/Pay")(b"", timeout=20)
        name = caught.value.code().name
        expect = f"expect: {{status: [OK, {name}], messages: {{min: 1}}}}"
        assert failures_of_a_call(tmp_path, url, expect) == []
        assert failures_of_a_call(tmp_path, url, "expect: {status: OK}") == [
            f"status {name} (HTTP status {http_status})"
        ]


@pytest.mark.parametrize(
    ("code", "deadline", "status", "passes"),
    [
        (8, "10ms", "DEADLINE_EXCEEDED", True),
        (8, "10m", "DEADLINE_EXCEEDED", False),
        (8, "10m", "CANCELLED", True),
        (11, "10m", "RESOURCE_EXHAUSTED", True),
        (2, "10m", "any", False),
    ],
)
def test_a_reset_passes_only_as_a_status_that_is_named(tmp_path, code, deadline, status, passes):
    def reset(connection, stream):
        time.sleep(0.02)
        connection.reset_stream(stream, code)

    with h2_server(reset) as url:
        keys = f"deadline: {deadline}, expect: {{status: {status}}}"
        failures = failures_of_a_call(tmp_path, url, keys)
    assert failures == [f"a stream reset with code {code}"] * (not passes)


@pytest.mark.parametrize("is_raw", [0, 1])
def test_binary_metadata_survives_import_and_replay(tmp_path, is_raw):
    seen = []

    def note(request, context):
        seen.append({k: v for k, v in context.invocation_metadata() if k.endswith("-bin")})
        return b""

    methods = {"GetItem": grpc.unary_unary_rpc_method_handler(note)}
    handler = grpc.method_handlers_generic_handler("shop.Items", methods)
    sent = {f"hint{size}-bin": random.Random(size).randbytes(size) for size in range(7, 30, 2)}
    with ThreadPoolExecutor(2) as threads:
        server = grpc.server(threads, [handler], options=[("grpc.http2.true_binary", is_raw)])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            with (
                recording(tmp_path / "in.pcap", port) as capture,
                grpc.insecure_channel(f"127.0.0.1:{port}", DIRECT) as channel,
            ):
                channel.unary_unary("/shop.Items/GetItem")(b"", 20, list(sent.items()))
            outcome = replay(imported(capture).workload, f"http://127.0.0.1:{port}")
        finally:
            server.stop(None).wait()
    assert outcome.failures == []
    assert {k: len(v) for k, v in seen[1].items()} == {k: len(v) for k, v in sent.items()}
    assert not set(seen[1].values()) & set(sent.values())
