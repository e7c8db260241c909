"""gRPC from a packet capture of grpcio to a replay on a fresh server."""

import json
import secrets

import pytest

from tests.support.grpc_shop import DESCRIPTOR_SET, ITEMS, buy, running_grpc_shop
from tests.support.programs import replaykit
from tests.support.tcpdump import recording
from tests.support.visitors import imported, leaked, people, replayed

CALLS_OF_A_VISIT = 7


def capture(folder, visitors):
    with (
        running_grpc_shop(secrets.token_urlsafe()) as shop,
        recording(folder / "shop.pcap", shop.port) as path,
    ):
        for person in visitors:
            buy(shop, person)
    assert leaked(visitors, *shop.wire) == {value for person in visitors for value in person}
    return path


def login(shop):
    return "--var", "username=tester", "--var", f"password={shop.password}"


@pytest.mark.parametrize("named", [False, True], ids=["no schema", "descriptor set"])
@pytest.mark.parametrize("count", [2, 22], ids=["inline", "timeline"])
def test_a_capture_replays_on_a_fresh_server(tmp_path, count, named):
    visitors, descriptors = people(count), tmp_path / "shop.pb"
    descriptors.write_bytes(DESCRIPTOR_SET)
    options = ("--descriptor-set", descriptors) if named else ()
    workload, written = imported(capture(tmp_path, visitors), *options)
    text = workload.read_text()
    assert ("order: timeline" in text, "full_name(2):" in text) == (count > 20, named)
    with running_grpc_shop(secrets.token_urlsafe(), first_id=5000) as shop:
        target = f"{'grpc' if named else 'http'}://127.0.0.1:{shop.port}"
        result = replayed(workload, target, "--iterations", 3, *login(shop))
    assert result["requests"]["sent"] == 3 * count * CALLS_OF_A_VISIT
    assert [(o["items"], o["paid"]) for o in shop.orders.values()] == [(ITEMS, True)] * 3 * count
    assert not leaked(visitors, *written, *shop.wire)


def test_calls_count_as_posts_and_a_wrong_password_is_no_verdict(tmp_path):
    workload, _ = imported(capture(tmp_path, people(1)))
    summary = json.loads(replaykit("inspect", workload, "--json").stdout)
    assert summary["methods"] == {"POST": CALLS_OF_A_VISIT}
    with running_grpc_shop(secrets.token_urlsafe()) as shop:
        wrong = "--var", "username=tester", "--var", "password=wrong"
        replayed(workload, f"grpc://127.0.0.1:{shop.port}", *wrong, exit_code=4)


@pytest.mark.parametrize("content", [b"", b'syntax = "proto3";\n', DESCRIPTOR_SET[:-9]])
def test_a_bad_descriptor_set_is_refused(tmp_path, content):
    (tmp_path / "shop.pb").write_bytes(content)
    options = "-o", tmp_path / "w.yaml", "--descriptor-set", tmp_path / "shop.pb"
    done = replaykit("import", tmp_path / "unread.pcap", *options)
    assert (done.returncode, "--descriptor_set_out" in done.stderr) == (2, True)
