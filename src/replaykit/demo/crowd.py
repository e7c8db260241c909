"""A crowd at a sale of one product, recorded from the middle of its visit as a HAR file."""

from __future__ import annotations

import contextlib
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count, product
from pathlib import Path
from typing import Any

from replaykit.demo.accounts import Account
from replaykit.demo.browser import DemoBrowser, write_har
from replaykit.demo.process import RunningShop
from replaykit.demo.seeding import THINGS
from replaykit.demo.shopper import buy, sign_in

_FIRST_NAMES = ("Maya", "Tomas", "Imogen", "Rafael", "Noor", "Kenji", "Odile", "Bertram")
_LAST_NAMES = ("Lindqvist", "Okonkwo", "Vasquez", "Brennan", "Halloran", "Takeda")
_STREETS = ("Larkspur Close", "Tanyard Lane", "Quayside Walk", "Wexcombe Road")
_LATECOMER_EVERY, _BUYER_EVERY = 8, 3
_THINK_S = (0.1, 0.4)
_STOCK_CHECKS = (2, 4)  # The least and the most that one customer makes.


@dataclass(frozen=True)
class Customer:
    account: Account
    delivery: dict[str, str]


@dataclass(frozen=True)
class CrowdRecording:
    requests: int
    already_signed_in: int
    orders: int
    on_sale: dict[str, Any]
    private: list[dict[str, str]]  # Each customer's credentials and details, by name.


def made_up_customers() -> list[Customer]:
    customers = []
    for number, (first, last) in enumerate(product(_FIRST_NAMES, _LAST_NAMES)):
        mailbox = f"{first}.{last}".lower()
        delivery = {
            "receipt_email": f"{mailbox}@receipts.example",
            "recipient": f"{first} {last}",
            "phone": f"+44 20 7946 0{321 + number}",
            "street": f"{12 + number} {_STREETS[number % len(_STREETS)]}",
        }
        customers.append(Customer(Account.made_up(f"{mailbox}@mail.example"), delivery))
    return customers


class _Visit:
    """One customer's time in the shop. The same number always makes the same choices."""

    def __init__(self, number: int, customer: Customer, browser: DemoBrowser) -> None:
        self.browser = browser
        self.is_latecomer = number % _LATECOMER_EVERY == _LATECOMER_EVERY - 1
        self.is_buyer = number % _BUYER_EVERY == 0
        self._customer, self._rng = customer, random.Random(number)
        self._bearer: dict[str, str] = {}
        self._old_orders: list[dict[str, Any]] = []

    def begin_unrecorded(self) -> None:
        if not self.is_latecomer:
            self._bearer = sign_in(self.browser, self._customer.account)
            self._old_orders = self.browser.get_json("/api/orders", self._bearer)["orders"]
            self.browser.entries.clear()

    def go_on(self, by_popularity: list[dict[str, Any]]) -> None:
        self._think()
        if self.is_latecomer:
            self._bearer = sign_in(self.browser, self._customer.account)
        errands = [
            lambda: self._watch_the_sale(by_popularity[0]),
            lambda: self._follow_a_link(by_popularity),
            self._rng.choice([self._browse, self._search]),
            self._check_an_order,
        ]
        self._rng.shuffle(errands)
        for errand in errands:
            errand()

    def _think(self) -> None:
        time.sleep(self._rng.uniform(*_THINK_S))

    def _get(self, path: str) -> Any:
        reply = self.browser.get_json(path, self._bearer)
        self._think()
        return reply

    def _watch_the_sale(self, on_sale: dict[str, Any]) -> None:
        self._get(f"/api/products/{on_sale['slug']}")
        for _ in range(self._rng.randint(*_STOCK_CHECKS)):
            self._get(f"/api/products/{on_sale['id']}/stock")
        if self.is_buyer:
            buy(self.browser, self._bearer, on_sale["id"], self._customer.delivery)

    def _follow_a_link(self, by_popularity: list[dict[str, Any]]) -> None:
        zipf = [1 / rank for rank in range(1, len(by_popularity) + 1)]
        (chosen,) = self._rng.choices(by_popularity, zipf)
        self._get(f"/api/products/{chosen['slug']}")
        if self._rng.random() < 0.5:
            self._get(f"/api/products/{chosen['id']}/stock")

    def _browse(self) -> None:
        self._open_one(self._get(f"/api/products?page={self._rng.randint(1, 3)}"))

    def _search(self) -> None:
        self._open_one(self._get(f"/api/products?q={self._rng.choice(THINGS)}"))

    def _open_one(self, listing: dict[str, Any]) -> None:
        self._get(f"/api/products/{self._rng.choice(listing['products'])['slug']}")

    def _check_an_order(self) -> None:
        if not self._old_orders or self._rng.random() < 0.4:
            self._old_orders = self._get("/api/orders")["orders"]
        self._get(f"/api/orders/{self._rng.choice(self._old_orders)['id']}")


def _catalogue(shop: RunningShop) -> list[dict[str, Any]]:
    products: list[dict[str, Any]] = []
    with contextlib.closing(shop.connect()) as connection:
        for page in count(1):
            listing = DemoBrowser(connection).get_json(f"/api/products?page={page}")
            products += listing["products"]
            if not listing["has_more"]:
                break
    return products


def record_sale(shop: RunningShop, customers: list[Customer], har: Path) -> CrowdRecording:
    """The shop needs a seed, and the customers' accounts. Most sign in before `har` begins."""
    by_popularity = _catalogue(shop)
    random.Random(0).shuffle(by_popularity)
    with contextlib.ExitStack() as stack:
        visits = [
            _Visit(
                number, one, DemoBrowser(stack.enter_context(contextlib.closing(shop.connect())))
            )
            for number, one in enumerate(customers)
        ]
        threads = stack.enter_context(ThreadPoolExecutor(len(visits)))
        list(threads.map(_Visit.begin_unrecorded, visits))
        list(threads.map(lambda visit: visit.go_on(by_popularity), visits))
    entries = [entry for visit in visits for entry in visit.browser.entries]
    write_har(har, entries)
    return CrowdRecording(
        requests=len(entries),
        already_signed_in=sum(not visit.is_latecomer for visit in visits),
        orders=sum(visit.is_buyer for visit in visits),
        on_sale=by_popularity[0],
        private=[visit.browser.secrets for visit in visits],
    )
