"""The shop's data and its rules, in SQLite."""

from __future__ import annotations

import random
import secrets
import sqlite3
from dataclasses import dataclass
from typing import Any

PRODUCTS = 200
_MATERIALS = ("oak", "steel", "linen", "glass", "wool")
_THINGS = ("lamp", "desk", "chair", "shelf", "rug", "vase", "clock", "stool")
_TABLES = """
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, price_cents INTEGER);
CREATE TABLE sessions (id TEXT PRIMARY KEY, csrf_token TEXT, signed_in INTEGER);
CREATE TABLE tokens (token TEXT PRIMARY KEY);
CREATE TABLE carts (id INTEGER PRIMARY KEY AUTOINCREMENT, product_id INTEGER, quantity INTEGER);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY AUTOINCREMENT, cart_id INTEGER UNIQUE, idempotency_key TEXT UNIQUE,
    receipt_email TEXT UNIQUE, recipient TEXT
);
"""


@dataclass(frozen=True)
class Account:
    username: str
    password: str

    @classmethod
    def made_up(cls, username: str = "tester@example.test") -> Account:
        return cls(username, f"p{secrets.token_hex(8)}")


class Refusal(Exception):
    """A request that breaks one of the shop's rules."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(status, reason)
        self.status, self.reason = status, reason


class Store:
    def __init__(self, account: Account) -> None:
        self.account = account
        self._db = sqlite3.connect(":memory:", isolation_level=None)
        self._db.row_factory = sqlite3.Row
        self._db.executescript(_TABLES)
        for number in range(1, PRODUCTS + 1):
            name = f"{_MATERIALS[number % len(_MATERIALS)]} {_THINGS[number % len(_THINGS)]}"
            self._db.execute(
                "INSERT INTO products VALUES (?, ?, ?)", (number, name, 990 + 150 * number)
            )
        # Ids differ from shop to shop, so that a replay of captured ids cannot work by luck.
        for table in ("carts", "orders"):
            first = random.randrange(100_000, 800_000)
            self._db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, first))

    def _one(self, query: str, values: tuple[object, ...], missing: Refusal) -> dict[str, Any]:
        row = self._db.execute(query, values).fetchone()
        if row is None:
            raise missing
        return dict(row)

    def open_session(self, signed_in: bool = False) -> tuple[str, str]:
        """A new session's id and CSRF token."""
        session, csrf_token = secrets.token_hex(16), secrets.token_hex(16)
        self._db.execute("INSERT INTO sessions VALUES (?, ?, ?)", (session, csrf_token, signed_in))
        return session, csrf_token

    def sign_in(self, session: str, csrf_token: str, account: Account) -> str:
        """Swap an anonymous session for a signed-in one. Its CSRF token works once."""
        query = "SELECT id FROM sessions WHERE id = ? AND csrf_token = ? AND NOT signed_in"
        self._one(query, (session, csrf_token), Refusal(403, "stale_csrf_token"))
        if account != self.account:
            raise Refusal(401, "wrong_password")
        self._db.execute("DELETE FROM sessions WHERE id = ?", (session,))
        return self.open_session(signed_in=True)[0]

    def check_session(self, session: str) -> None:
        query = "SELECT id FROM sessions WHERE id = ? AND signed_in"
        self._one(query, (session,), Refusal(401, "stale_session"))

    def issue_token(self) -> str:
        token = secrets.token_urlsafe(24)
        self._db.execute("INSERT INTO tokens VALUES (?)", (token,))
        return token

    def check_token(self, token: str) -> None:
        self._one("SELECT token FROM tokens WHERE token = ?", (token,), Refusal(401, "stale_token"))

    def search(self, words: str) -> list[dict[str, Any]]:
        query = "SELECT * FROM products WHERE instr(name, ?) LIMIT 20"
        # Like most shops, it shows something even when nothing matches.
        rows = self._db.execute(query, (words,)).fetchall() or self._db.execute(query, ("",))
        return [dict(row) for row in rows]

    def product(self, product_id: int) -> dict[str, Any]:
        query = "SELECT * FROM products WHERE id = ?"
        return self._one(query, (product_id,), Refusal(404, "unknown_product"))

    def add_cart(self, product_id: int, quantity: int) -> dict[str, Any]:
        self.product(product_id)
        added = self._db.execute("INSERT INTO carts VALUES (NULL, ?, ?)", (product_id, quantity))
        return {"id": added.lastrowid, "product_id": product_id, "quantity": quantity}

    def add_order(self, cart_id: int, key: str, email: str, recipient: str) -> dict[str, Any]:
        self._one("SELECT id FROM carts WHERE id = ?", (cart_id,), Refusal(404, "unknown_cart"))
        try:
            added = self._db.execute(
                "INSERT INTO orders VALUES (NULL, ?, ?, ?, ?)", (cart_id, key, email, recipient)
            )
        except sqlite3.IntegrityError as error:
            column = str(error).rpartition(".")[2]
            raise Refusal(409, f"repeated_{column}") from None
        return self.order(added.lastrowid or 0)

    def order(self, order_id: int) -> dict[str, Any]:
        query = """
            SELECT orders.id, 'confirmed' AS state, receipt_email,
                   quantity * price_cents AS total_cents
            FROM orders JOIN carts ON carts.id = cart_id JOIN products ON products.id = product_id
            WHERE orders.id = ?
        """
        return self._one(query, (order_id,), Refusal(404, "unknown_order"))

    def counts(self) -> dict[str, int]:
        query = """
            SELECT (SELECT count(*) FROM sessions WHERE signed_in) AS logins,
                   (SELECT count(*) FROM carts) AS carts, (SELECT count(*) FROM orders) AS orders
        """
        return dict(self._db.execute(query).fetchone())
