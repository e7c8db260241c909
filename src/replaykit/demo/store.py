"""The shop's data and its rules, in SQLite."""

from __future__ import annotations

import random
import secrets
import sqlite3
from collections.abc import Iterable
from typing import Any

from replaykit.demo.accounts import Account

_PAGE_SIZE = 20
_TABLES = """
CREATE TABLE products (id INTEGER PRIMARY KEY, slug TEXT UNIQUE, name TEXT, price_cents INTEGER);
CREATE TABLE sessions (id TEXT PRIMARY KEY, csrf_token TEXT, owner TEXT);
CREATE TABLE tokens (token TEXT PRIMARY KEY, owner TEXT);
CREATE TABLE carts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT, product_id INTEGER, quantity INTEGER
);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY AUTOINCREMENT, cart_id INTEGER UNIQUE, idempotency_key TEXT UNIQUE,
    receipt_email TEXT UNIQUE, recipient TEXT
);
CREATE INDEX carts_by_owner ON carts (owner);
CREATE INDEX carts_by_product ON carts (product_id);
"""
_ORDERS_OF_OWNER = """
SELECT orders.id, 'confirmed' AS state, receipt_email, quantity * price_cents AS total_cents
FROM orders JOIN carts ON carts.id = cart_id JOIN products ON products.id = product_id
WHERE owner = ?
"""
_DELIVERED = 5000  # Of each product, to the warehouse.


class ShopRefusal(Exception):
    """A request that breaks one of the shop's rules."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(status, reason)
        self.status, self.reason = status, reason


class ShopStore:
    def __init__(self, accounts: Iterable[Account]) -> None:
        self._accounts = {account.username: account for account in accounts}
        self._db = sqlite3.connect(":memory:", isolation_level=None)
        self._db.row_factory = sqlite3.Row
        self._db.executescript(_TABLES)
        # Ids differ from shop to shop, so that a replay of captured ids cannot work by luck.
        for table in ("carts", "orders"):
            first = random.randrange(100_000, 800_000)
            self._db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, first))

    @property
    def usernames(self) -> list[str]:
        return list(self._accounts)

    def _one(self, query: str, values: tuple[object, ...], missing: ShopRefusal) -> dict[str, Any]:
        row = self._db.execute(query, values).fetchone()
        if row is None:
            raise missing
        return dict(row)

    def open_session(self, owner: str | None = None) -> tuple[str, str]:
        """A new session's id and CSRF token."""
        session, csrf_token = secrets.token_hex(16), secrets.token_hex(16)
        self._db.execute("INSERT INTO sessions VALUES (?, ?, ?)", (session, csrf_token, owner))
        return session, csrf_token

    def sign_in(self, session: str, csrf_token: str, account: Account) -> str:
        """Swap an anonymous session for a signed-in one. Its CSRF token works once."""
        query = "SELECT id FROM sessions WHERE id = ? AND csrf_token = ? AND owner IS NULL"
        self._one(query, (session, csrf_token), ShopRefusal(403, "stale_csrf_token"))
        if account != self._accounts.get(account.username):
            raise ShopRefusal(401, "wrong_password")
        self._db.execute("DELETE FROM sessions WHERE id = ?", (session,))
        return self.open_session(account.username)[0]

    def session_owner(self, session: str) -> str:
        query = "SELECT owner FROM sessions WHERE id = ? AND owner IS NOT NULL"
        return str(self._one(query, (session,), ShopRefusal(401, "stale_session"))["owner"])

    def issue_token(self, owner: str) -> str:
        token = secrets.token_urlsafe(24)
        self._db.execute("INSERT INTO tokens VALUES (?, ?)", (token, owner))
        return token

    def token_owner(self, token: str) -> str:
        query = "SELECT owner FROM tokens WHERE token = ?"
        return str(self._one(query, (token,), ShopRefusal(401, "stale_token"))["owner"])

    def add_product(self, product_id: int, slug: str, name: str, price_cents: int) -> None:
        row = (product_id, slug, name, price_cents)
        self._db.execute("INSERT INTO products VALUES (?, ?, ?, ?)", row)

    def search(self, words: str, page: int) -> dict[str, Any]:
        # Like most shops, it shows something even when nothing matches.
        if not self._db.execute("SELECT 1 FROM products WHERE instr(name, ?)", (words,)).fetchone():
            words = ""
        query = "SELECT * FROM products WHERE instr(name, ?) ORDER BY id LIMIT ? OFFSET ?"
        rows = self._db.execute(query, (words, _PAGE_SIZE + 1, (page - 1) * _PAGE_SIZE)).fetchall()
        products = [dict(row) for row in rows[:_PAGE_SIZE]]
        return {"products": products, "has_more": len(rows) > _PAGE_SIZE}

    def product(self, id_or_slug: int | str) -> dict[str, Any]:
        query = "SELECT * FROM products WHERE id = ? OR slug = ?"
        return self._one(query, (id_or_slug, id_or_slug), ShopRefusal(404, "unknown_product"))

    def stock(self, product_id: int) -> dict[str, Any]:
        self.product(product_id)
        query = """
            SELECT total(quantity) FROM orders JOIN carts ON carts.id = cart_id WHERE product_id = ?
        """
        sold = int(self._db.execute(query, (product_id,)).fetchone()[0])
        return {"product_id": product_id, "available": max(_DELIVERED - sold, 0)}

    def add_cart(self, owner: str, product_id: int, quantity: int) -> dict[str, Any]:
        self.product(product_id)
        row = (owner, product_id, quantity)
        added = self._db.execute("INSERT INTO carts VALUES (NULL, ?, ?, ?)", row)
        return {"id": added.lastrowid, "product_id": product_id, "quantity": quantity}

    def add_order(
        self, owner: str, cart_id: int, key: str, email: str | None, recipient: str
    ) -> dict[str, Any]:
        query = "SELECT id FROM carts WHERE id = ? AND owner = ?"
        self._one(query, (cart_id, owner), ShopRefusal(404, "unknown_cart"))
        try:
            added = self._db.execute(
                "INSERT INTO orders VALUES (NULL, ?, ?, ?, ?)", (cart_id, key, email, recipient)
            )
        except sqlite3.IntegrityError as error:
            column = str(error).rpartition(".")[2]
            raise ShopRefusal(409, f"repeated_{column}") from None
        return self.order(owner, added.lastrowid or 0)

    def order(self, owner: str, order_id: int) -> dict[str, Any]:
        query = f"{_ORDERS_OF_OWNER} AND orders.id = ?"
        return self._one(query, (owner, order_id), ShopRefusal(404, "unknown_order"))

    def latest_orders(self, owner: str) -> list[dict[str, Any]]:
        query = f"{_ORDERS_OF_OWNER} ORDER BY orders.id DESC LIMIT ?"
        return [dict(row) for row in self._db.execute(query, (owner, _PAGE_SIZE))]

    def counts(self) -> dict[str, int]:
        query = """
            SELECT (SELECT count(owner) FROM sessions) AS logins,
                   (SELECT count(*) FROM carts) AS carts, (SELECT count(*) FROM orders) AS orders
        """
        return dict(self._db.execute(query).fetchone())
