import contextlib
import json
import subprocess
import sys

import pytest
from haralyzer import HarParser

from replaykit.demo.accounts import Account, accounts_csv, read_accounts
from replaykit.demo.browser import DemoBrowser
from replaykit.demo.shopper import sign_in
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


def products(seed):
    with running_shop(seed=seed) as shop, contextlib.closing(shop.connect()) as connection:
        browser = DemoBrowser(connection)
        pages = [browser.get_json(f"/api/products?page={page}") for page in range(1, 11)]
        assert [page["has_more"] for page in pages] == [True] * 9 + [False]
        first = pages[0]["products"][0]
        for key in ("id", "slug"):
            assert browser.get_json(f"/api/products/{first[key]}") == first
    return [product for page in pages for product in page["products"]]


def test_the_demos_two_databases_share_no_product():
    both = products(1) + products(5)
    assert len({one["id"] for one in both}) == len({one["slug"] for one in both}) == 400


def test_an_account_sees_its_own_old_orders_only(tmp_path):
    other = Account.made_up("other@example.test")
    (tmp_path / "users.csv").write_text(accounts_csv([other]))
    with (
        running_shop(accounts=tmp_path / "users.csv", seed=1) as shop,
        contextlib.closing(shop.connect()) as connection,
    ):
        browser = DemoBrowser(connection)
        mine, theirs = sign_in(browser, shop.account), sign_in(browser, other)
        order = browser.get_json("/api/orders", mine)["orders"][0]
        assert browser.get_json(f"/api/orders/{order['id']}", mine) == order
        with pytest.raises(RuntimeError, match="404"):
            browser.get_json(f"/api/orders/{order['id']}", theirs)


def test_accounts_are_read_as_a_spreadsheet_saves_them(tmp_path):
    (tmp_path / "users.csv").write_bytes(b"\xef\xbb\xbfPassword,Username\r\n\r\nsesame,ali\r\n")
    assert read_accounts(tmp_path / "users.csv") == [Account("ali", "sesame")]


def test_a_bad_accounts_file_is_explained(tmp_path):
    (tmp_path / "users.csv").write_text("username,password\nali\n")
    command = [sys.executable, "-m", "replaykit.demo.shop", "--accounts", tmp_path / "users.csv"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 2
    assert "line 2 lacks a username or a password" in done.stderr
