import contextlib
import json
import subprocess
import sys

import pytest
from haralyzer import HarParser

from tests.support.shop import record_purchase, running_shop


@pytest.fixture(scope="module")
def visited(tmp_path_factory):
    """A shop, and the entries of a purchase recorded on it."""
    har = tmp_path_factory.mktemp("shop") / "shop.har"
    with running_shop() as shop:
        record_purchase(shop, har)
        yield shop, HarParser.from_file(har).har_data["entries"]


def resend(shop, entries, method, path, **changed):
    request = next(
        entry["request"]
        for entry in entries
        if (entry["request"]["method"], entry["request"]["url"])
        == (method, f"http://shop.example{path}")
    )
    headers = {header["name"]: header["value"] for header in request["headers"]}
    body = request.get("postData", {}).get("text")
    if changed:
        body = json.dumps({**json.loads(body), **changed})
    with contextlib.closing(shop.connect()) as connection:
        connection.request(method, path, body, headers)
        reply = connection.getresponse()
        return reply.status, json.load(reply)


def test_the_shopper_places_one_order(visited):
    shop, entries = visited
    statuses = [entry["response"]["status"] for entry in entries]
    assert statuses == [200, 200, 303, 200, 201, 200, 200, 201, 201, 200]
    assert shop.state()["orders"] == 1


def test_a_repeated_key_and_a_used_csrf_token_are_refused(visited):
    _, cart = resend(*visited, "POST", "/api/carts")
    again = resend(*visited, "POST", "/api/orders", cart_id=cart["id"], receipt_email="a@b.test")
    assert again == (409, {"error": "repeated_idempotency_key"})
    assert resend(*visited, "POST", "/login") == (403, {"error": "stale_csrf_token"})


def test_a_fresh_shop_refuses_captured_tokens_and_logs_it(visited, tmp_path):
    with running_shop(log=tmp_path / "shop.log") as fresh:
        assert resend(fresh, visited[1], "POST", "/api/carts")[0] == 401
        assert resend(fresh, visited[1], "POST", "/api/tokens")[0] == 401
        assert fresh.state()["refused"] == {"stale_token": 1, "stale_session": 1}
    assert "WARNING refused a request: stale_token" in (tmp_path / "shop.log").read_text()


def test_a_field_of_the_wrong_type_is_refused(visited):
    assert resend(*visited, "POST", "/api/carts", quantity="2") == (400, {"error": "bad_quantity"})


def test_a_port_in_use_is_explained(visited):
    port = visited[0].url.rpartition(":")[2]
    command = [sys.executable, "-m", "replaykit.demo.shop", "--port", port]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 2
    assert "choose another with --port" in done.stderr
