"""The shop's pages and API."""

from __future__ import annotations

import html
import logging
import re
import time
from collections import Counter
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from replaykit.demo.accounts import Account
from replaykit.demo.faults import WAREHOUSE_S, Fault, Faults
from replaykit.demo.store import ShopRefusal, ShopStore

log = logging.getLogger("shop")
T = TypeVar("T")

_COOKIE = "session"
_ID = r"{id:\d{1,15}}"
_PAGE = """<!doctype html>
<title>Shop</title>
<link rel="stylesheet" href="/static/shop.css">
{}
"""
_LOGIN_FORM = """<form method="post" action="/login">
  <input type="hidden" name="csrf_token" value="{}">
  <input name="username"> <input type="password" name="password"> <button>Sign in</button>
</form>"""


class Shop:
    def __init__(self, store: ShopStore, faults: Faults) -> None:
        self.store, self.faults = store, faults
        self._requests = self._in_flight = 0
        self._refused: Counter[str] = Counter()

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._around])
        app.add_routes(
            [
                web.get("/login", self._login_page),
                web.post("/login", self._login),
                web.get("/account", self._account_page),
                web.get("/static/shop.css", self._stylesheet),
                web.post("/api/tokens", self._new_token),
                web.get("/api/products", self._search),
                web.get("/api/products/{id_or_slug}", self._product),
                web.get(f"/api/products/{_ID}/stock", self._stock),
                web.post("/api/carts", self._new_cart),
                web.get("/api/orders", self._orders),
                web.post("/api/orders", self._new_order),
                web.get(f"/api/orders/{_ID}", self._order),
                web.get("/metrics", self._metrics),
                web.get("/_shop/state", self._state),
                web.put("/_shop/faults", self._switch_faults),
            ]
        )
        return app

    @web.middleware
    async def _around(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path.startswith(("/_shop/", "/metrics")):
            return await handler(request)
        self._requests += 1
        self._in_flight += 1
        try:
            await self.faults.admit()
            response = await handler(request)
        except ShopRefusal as refusal:
            response = self._refuse(refusal)
        finally:
            self._in_flight -= 1
        if self.faults.on & {Fault.CONNECTION_CHURN, Fault.NETWORK_JITTER}:
            response.force_close()
        return response

    def _refuse(self, refusal: ShopRefusal) -> web.Response:
        self._refused[refusal.reason] += 1
        response = web.json_response({"error": refusal.reason}, status=refusal.status)
        if refusal.status == 429:
            response.headers["Retry-After"] = "1"
        else:
            log.warning("refused a request: %s", refusal.reason)
        return response

    async def _login_page(self, request: web.Request) -> web.Response:
        session, csrf_token = self.store.open_session()
        response = _page(_LOGIN_FORM.format(csrf_token))
        response.set_cookie(_COOKIE, session, httponly=True)
        return response

    async def _login(self, request: web.Request) -> web.Response:
        form = await request.post()
        account = Account(str(form.get("username")), str(form.get("password")))
        session = request.cookies.get(_COOKIE, "")
        session = self.store.sign_in(session, str(form.get("csrf_token")), account)
        response = web.Response(status=303, headers={"Location": "/account"})
        response.set_cookie(_COOKIE, session, httponly=True)
        return response

    async def _account_page(self, request: web.Request) -> web.Response:
        owner = self.store.session_owner(request.cookies.get(_COOKIE, ""))
        return _page(f"<h1>Signed in as {html.escape(owner)}</h1>")

    async def _stylesheet(self, request: web.Request) -> web.Response:
        return web.Response(text="body { font-family: sans-serif }\n", content_type="text/css")

    async def _new_token(self, request: web.Request) -> web.Response:
        owner = self.store.session_owner(request.cookies.get(_COOKIE, ""))
        return web.json_response({"access_token": self.store.issue_token(owner)}, status=201)

    async def _search(self, request: web.Request) -> web.Response:
        page = request.query.get("page", "1")
        if not re.fullmatch(r"[1-9][0-9]{0,8}", page):
            raise ShopRefusal(400, "bad_page")
        return web.json_response(self.store.search(request.query.get("q", ""), int(page)))

    async def _product(self, request: web.Request) -> web.Response:
        product = self.store.product(request.match_info["id_or_slug"])
        timing = await self.faults.read_stock(product["id"])
        return web.json_response(product, headers={"Server-Timing": timing})

    async def _stock(self, request: web.Request) -> web.Response:
        stock = self.store.stock(int(request.match_info["id"]))
        timing = await self.faults.read_stock(stock["product_id"], WAREHOUSE_S)
        return web.json_response(stock, headers={"Server-Timing": timing})

    async def _new_cart(self, request: web.Request) -> web.Response:
        owner = self._bearer(request)
        body = await _json_object(request)
        product_id, quantity = _field(body, "product_id", int), _field(body, "quantity", int)
        return web.json_response(self.store.add_cart(owner, product_id, quantity), status=201)

    async def _new_order(self, request: web.Request) -> web.Response:
        owner = self._bearer(request)
        if not (key := request.headers.get("Idempotency-Key")):
            raise ShopRefusal(400, "missing_idempotency_key")
        body = await _json_object(request)
        order = self.store.add_order(
            owner,
            _field(body, "cart_id", int),
            key,
            _field(body, "receipt_email", str),
            _field(body, "recipient", str),
        )
        timing = await self.faults.write_order()
        return web.json_response(order, status=201, headers={"Server-Timing": timing})

    async def _orders(self, request: web.Request) -> web.Response:
        return web.json_response({"orders": self.store.latest_orders(self._bearer(request))})

    async def _order(self, request: web.Request) -> web.Response:
        owner = self._bearer(request)
        return web.json_response(self.store.order(owner, int(request.match_info["id"])))

    def _bearer(self, request: web.Request) -> str:
        """The username behind the request's token."""
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        return self.store.token_owner(token)

    async def _metrics(self, request: web.Request) -> web.Response:
        metrics = [
            ("shop_requests_total", "counter", self._requests),
            ("shop_refused_total", "counter", self._refused.total()),
            ("shop_requests_in_flight", "gauge", self._in_flight),
            ("process_cpu_seconds_total", "counter", time.process_time()),
        ]
        lines = (f"# TYPE {name} {kind}\n{name} {value}\n" for name, kind, value in metrics)
        return web.Response(text="".join(lines))

    async def _state(self, request: web.Request) -> web.Response:
        seen = {"requests": self._requests, "refused": self._refused}
        return web.json_response({**self.store.counts(), **seen, "faults": sorted(self.faults.on)})

    async def _switch_faults(self, request: web.Request) -> web.Response:
        try:
            self.faults = Faults(map(Fault, await request.json()))
        except (ValueError, TypeError):
            raise web.HTTPBadRequest(text=f"send a JSON list of: {', '.join(Fault)}") from None
        return await self._state(request)


def _page(body: str) -> web.Response:
    return web.Response(text=_PAGE.format(body), content_type="text/html")


async def _json_object(request: web.Request) -> dict[str, Any]:
    try:
        body = await request.json()
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise ShopRefusal(400, "bad_json")
    return body


def _field(body: dict[str, Any], name: str, kind: type[T]) -> T:
    value = body.get(name)
    if not isinstance(value, kind) or (isinstance(value, int) and not 0 <= value < 1 << 31):
        raise ShopRefusal(400, f"bad_{name}")
    return value
