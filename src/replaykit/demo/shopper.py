"""A scripted customer who buys one thing from a running shop, recorded as a HAR file."""

from __future__ import annotations

import contextlib
import json
import re
import time
import uuid
from pathlib import Path
from urllib.parse import urlencode

from replaykit.demo.accounts import Account
from replaykit.demo.browser import DemoBrowser, write_har
from replaykit.demo.process import RunningShop

DELIVERY = {
    "receipt_email": "maya.receipts@mail.example",
    "recipient": "Maya Lindqvist",
    "phone": "+44 20 7946 0321",
    "street": "12 Larkspur Close",
}
_THINK_S = 0.1
_FORM = "application/x-www-form-urlencoded"


def sign_in(browser: DemoBrowser, account: Account) -> dict[str, str]:
    """Gives the header that the API wants."""
    page = browser.fetch("GET", "/login")
    browser.fetch("GET", "/static/shop.css")
    csrf_token = re.findall(r'name="csrf_token" value="(\w+)"', page)[0]
    time.sleep(_THINK_S)
    login = {"username": account.username, "password": account.password}
    form = urlencode({"csrf_token": csrf_token, **login})
    browser.fetch("POST", "/login", form, {"Content-Type": _FORM})
    browser.fetch("GET", "/account")
    token = json.loads(browser.fetch("POST", "/api/tokens"))["access_token"]
    browser.secrets |= {**login, "CSRF token": csrf_token, "bearer token": token}
    return {"Authorization": f"Bearer {token}"}


def buy(
    browser: DemoBrowser, bearer: dict[str, str], product_id: int, delivery: dict[str, str]
) -> None:
    cart = browser.post_json("/api/carts", {"product_id": product_id, "quantity": 2}, bearer)
    time.sleep(_THINK_S)
    once = {**bearer, "Idempotency-Key": str(uuid.uuid4())}
    order = browser.post_json("/api/orders", {"cart_id": cart["id"], **delivery}, once)
    browser.secrets |= delivery
    browser.fetch("GET", f"/api/orders/{order['id']}", headers=bearer)


def record_purchase(shop: RunningShop, har: Path) -> dict[str, str]:
    """Sign in, place one order, and write it all to `har`. Gives its private values, by name."""
    with contextlib.closing(shop.connect()) as connection:
        browser = DemoBrowser(connection)
        bearer = sign_in(browser, shop.account)
        product_id = browser.get_json("/api/products")["products"][16]["id"]
        time.sleep(_THINK_S)
        browser.fetch("GET", f"/api/products/{product_id}")
        buy(browser, bearer, product_id, DELIVERY)
    write_har(har, browser.entries)
    return browser.secrets
