"""Written gRPC steps against grpcio."""

import secrets

import pytest

from replaykit.errors import InputError
from replaykit.replay.network import Tls
from replaykit.replay.targets import resolve_targets
from replaykit.workload.load import load_workload
from tests.support.certificates import make_certificates
from tests.support.grpc_shop import running_grpc_shop
from tests.support.nginx import running_nginx
from tests.support.programs import replaykit
from tests.support.raw_server import play, write_workload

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
