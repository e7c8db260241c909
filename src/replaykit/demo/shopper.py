"""A scripted customer who buys one thing from a running shop, recorded as a HAR file."""

from __future__ import annotations

import contextlib
import http.client
import json
import re
import time
import uuid
from datetime import UTC, datetime
from http.cookies import SimpleCookie
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from replaykit.demo.process import RunningShop
from replaykit.files import write_file
from replaykit.version import __version__

CREATOR = "replaykit demo"
HOST = "shop.example"
CUSTOMER = "maya.lindqvist@mail.example"
DELIVERY = {
    "receipt_email": "maya.receipts@mail.example",
    "recipient": "Maya Lindqvist",
    "phone": "+44 20 7946 0321",
    "street": "12 Larkspur Close",
}
_THINK_S = 0.1
_JSON, _FORM = "application/json", "application/x-www-form-urlencoded"


class _Browser:
    def __init__(self, connection: http.client.HTTPConnection) -> None:
        self._connection = connection
        self._cookies = SimpleCookie()
        self.entries: list[dict[str, Any]] = []
        self.secrets: dict[str, str] = {}

    def fetch(
        self, method: str, path: str, body: str = "", headers: dict[str, str] | None = None
    ) -> str:
        headers = {"Host": HOST, "User-Agent": "Mozilla/5.0", **(headers or {})}
        if self._cookies:
            headers["Cookie"] = "; ".join(f"{c.key}={c.value}" for c in self._cookies.values())
        started, began = datetime.now(UTC), time.perf_counter()
        self._connection.request(method, path, body or None, headers)
        reply = self._connection.getresponse()
        text = reply.read().decode()
        took_ms = round((time.perf_counter() - began) * 1000, 3)
        if reply.status >= 400:
            raise RuntimeError(f"the shop answered {method} {path} with {reply.status}")
        self._cookies.load(reply.headers.get("Set-Cookie", ""))
        self.secrets |= {f"{c.key} cookie": c.value for c in self._cookies.values()}
        self.entries.append(
            {
                "startedDateTime": started.isoformat(timespec="milliseconds"),
                "time": took_ms,
                "request": _har_request(method, path, headers, body),
                "response": _har_response(reply, text),
                "cache": {},
                "timings": {"send": 0, "wait": took_ms, "receive": 0},
            }
        )
        return text

    def post_json(self, path: str, body: dict[str, Any], headers: dict[str, str]) -> Any:
        text = json.dumps(body, separators=(",", ":"))
        return json.loads(self.fetch("POST", path, text, {**headers, "Content-Type": _JSON}))


def _pairs(pairs: Any) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in pairs]


def _har_message(headers: Any, body: str) -> dict[str, Any]:
    sizes = {"headersSize": -1, "bodySize": len(body.encode())}
    return {"httpVersion": "HTTP/1.1", "cookies": [], "headers": _pairs(headers), **sizes}


def _har_request(method: str, path: str, headers: dict[str, str], body: str) -> dict[str, Any]:
    request = {
        "method": method,
        "url": f"http://{HOST}{path}",
        "queryString": _pairs(parse_qsl(urlsplit(path).query)),
        **_har_message(headers.items(), body),
    }
    if body:
        request["postData"] = {"mimeType": headers["Content-Type"], "text": body}
    return request


def _har_response(reply: http.client.HTTPResponse, text: str) -> dict[str, Any]:
    kind = reply.headers.get("Content-Type", "")
    return {
        "status": reply.status,
        "statusText": reply.reason,
        "content": {"size": len(text.encode()), "mimeType": kind, "text": text},
        "redirectURL": reply.headers.get("Location", ""),
        **_har_message(reply.getheaders(), text),
    }


def _sign_in(browser: _Browser, login: dict[str, str]) -> dict[str, str]:
    """Gives the header that the API wants."""
    page = browser.fetch("GET", "/login")
    browser.fetch("GET", "/static/shop.css")
    csrf_token = re.findall(r'name="csrf_token" value="(\w+)"', page)[0]
    time.sleep(_THINK_S)
    form = urlencode({"csrf_token": csrf_token, **login})
    browser.fetch("POST", "/login", form, {"Content-Type": _FORM})
    browser.fetch("GET", "/account")
    token = json.loads(browser.fetch("POST", "/api/tokens"))["access_token"]
    browser.secrets |= {"CSRF token": csrf_token, "bearer token": token}
    return {"Authorization": f"Bearer {token}"}


def _buy(browser: _Browser, bearer: dict[str, str]) -> None:
    product_id = json.loads(browser.fetch("GET", "/api/products"))["products"][16]["id"]
    time.sleep(_THINK_S)
    browser.fetch("GET", f"/api/products/{product_id}")
    cart = browser.post_json("/api/carts", {"product_id": product_id, "quantity": 2}, bearer)
    time.sleep(_THINK_S)
    once = {**bearer, "Idempotency-Key": str(uuid.uuid4())}
    order = browser.post_json("/api/orders", {"cart_id": cart["id"], **DELIVERY}, once)
    browser.fetch("GET", f"/api/orders/{order['id']}", headers=bearer)


def record_purchase(shop: RunningShop, har: Path) -> dict[str, str]:
    """Sign in, place one order, and write it all to `har`. Gives its private values, by name."""
    with contextlib.closing(shop.connect()) as connection:
        browser = _Browser(connection)
        _buy(browser, _sign_in(browser, shop.inputs))
    creator = {"name": CREATOR, "version": __version__}
    log = {"version": "1.2", "creator": creator, "entries": browser.entries}
    write_file(har, json.dumps({"log": log}, indent=1), mode=0o600)
    return shop.inputs | browser.secrets | DELIVERY
