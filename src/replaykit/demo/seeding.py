"""What a shop's database holds when it opens."""

from __future__ import annotations

import random
import uuid
from itertools import product

from replaykit.demo.store import ShopStore

PRODUCTS = 200
MATERIALS = ("oak", "steel", "linen", "glass", "wool")
THINGS = ("lamp", "desk", "chair", "shelf", "rug", "vase", "clock", "stool")
_SYLLABLES = ("al", "bre", "cor", "dun", "el", "fen", "har", "kel", "lo", "mar", "nor", "sta", "vi")
_OLD_ORDERS = range(2, 6)


def seed_plain(store: ShopStore) -> None:
    """Products 1 to 200, the same in every shop, and no orders."""
    for number in range(1, PRODUCTS + 1):
        name = f"{MATERIALS[number % len(MATERIALS)]} {THINGS[number % len(THINGS)]}"
        store.add_product(number, f"{_slug(name)}-{number}", name, 990 + 150 * number)


def seed_history(store: ShopStore, seed: int) -> None:
    """A catalogue whose names and ids depend on `seed`, and old orders for every account."""
    rng = random.Random(seed)
    first = rng.randrange(10_000, 90_000)
    ids = range(first, first + PRODUCTS)
    models = rng.sample(list(product(_SYLLABLES, repeat=3)), PRODUCTS)
    for number, model in zip(ids, models, strict=True):
        name = f"{''.join(model).title()} {rng.choice(MATERIALS)} {rng.choice(THINGS)}"
        store.add_product(number, _slug(name), name, rng.randrange(990, 40_000, 100))
    buyers = [owner for owner in store.usernames for _ in range(rng.choice(_OLD_ORDERS))]
    rng.shuffle(buyers)
    for owner in buyers:
        cart = store.add_cart(owner, rng.choice(ids), rng.randint(1, 3))
        store.add_order(owner, cart["id"], str(uuid.uuid4()), email=None, recipient=owner)


def _slug(name: str) -> str:
    return name.lower().replace(" ", "-")
