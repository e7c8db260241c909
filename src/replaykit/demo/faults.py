"""The faults that can be switched on in the shop, and the simulated database that they slow."""

from __future__ import annotations

import asyncio
import logging
import random
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager, nullcontext
from enum import StrEnum

from replaykit.demo.store import ShopRefusal

log = logging.getLogger("shop")

QUERY_S = 0.008  # An ordinary query.
WAREHOUSE_S = 0.04  # A read of the stock.
SLOW_CHECKOUT_S = 0.12
SHARED_HOLD_S = 0.02  # How long a checkout holds the shared lock.
POOL_SIZE = 4
COLD_FOR_S, COLD_DELAY_S = 2.0, 0.08
PAUSE_EVERY_S, PAUSE_S = 2.0, 0.25
DRIFT_PER_S = 0.003  # Seconds of delay that each second of age adds.
MISS_SHARE, MISS_S = 0.3, 0.05
ALLOWED_PER_S = 40  # The rate limit. A burst may use a quarter of a second's allowance.


class Fault(StrEnum):
    SLOW_CHECKOUT = "slow_checkout"
    ONE_LOCK = "one_lock"
    RECORD_LOCK = "record_lock"
    POOL = "pool"
    SHARED_LOCK = "shared_lock"
    RETRIES = "retries"
    COLD_START = "cold_start"
    PERIODIC_PAUSE = "periodic_pause"
    DRIFT = "drift"
    BIMODAL = "bimodal"
    RATE_LIMIT = "rate_limit"
    NETWORK_JITTER = "network_jitter"
    CONNECTION_CHURN = "connection_churn"


class Faults:
    """One choice of faults. Those that depend on time count it from the first request."""

    def __init__(self, chosen: Iterable[Fault] = ()) -> None:
        self.on = frozenset(chosen)
        self._began: float | None = None
        self._lock = asyncio.Lock()
        self._record_locks: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._pool = asyncio.Semaphore(POOL_SIZE)
        self._rivals = 0
        self._allowance, self._allowance_at = ALLOWED_PER_S / 4, 0.0
        self._last_warned: dict[str, int] = {}

    async def admit(self) -> None:
        """Delay or refuse a request, whatever its route."""
        now = time.monotonic()
        if self._began is None:
            self._began = now
        age = now - self._began
        if Fault.RATE_LIMIT in self.on:
            self._spend_allowance(age)
        if delay := self._delay(age):
            await asyncio.sleep(delay)

    def _delay(self, age: float) -> float:
        delay = 0.0
        if Fault.COLD_START in self.on and age < COLD_FOR_S:
            self._warn("price cache is still loading", age)
            delay += COLD_DELAY_S
        left = PAUSE_EVERY_S - age % PAUSE_EVERY_S
        if Fault.PERIODIC_PAUSE in self.on and left < PAUSE_S:
            self._warn("snapshot in progress, requests are held", age)
            delay += left
        if Fault.DRIFT in self.on:
            delay += age * DRIFT_PER_S
        if Fault.BIMODAL in self.on and random.random() < MISS_SHARE:
            delay += MISS_S
        return delay

    def _spend_allowance(self, age: float) -> None:
        earned = (age - self._allowance_at) * ALLOWED_PER_S
        self._allowance = min(ALLOWED_PER_S / 4, self._allowance + earned)
        self._allowance_at = age
        if self._allowance < 1:
            self._warn("client is over its rate limit", age)
            raise ShopRefusal(429, "rate_limited")
        self._allowance -= 1

    def _warn(self, message: str, age: float) -> None:
        """Log a warning, at most once a second."""
        if self._last_warned.get(message) != int(age):
            self._last_warned[message] = int(age)
            log.warning(message)

    async def read_stock(self, product_id: int, seconds: float = QUERY_S) -> str:
        """Wait for a query about one product; gives its Server-Timing header."""
        if Fault.RETRIES in self.on:
            return await self._read_with_retries(seconds)
        if Fault.ONE_LOCK in self.on:
            return await _timed(self._lock, seconds)
        if Fault.RECORD_LOCK in self.on:
            return await _timed(self._record_locks[product_id], seconds)
        if Fault.POOL in self.on:
            return await _timed(self._pool, seconds)
        if Fault.SHARED_LOCK in self.on:
            # Readers wait for checkouts but not for each other.
            return await _timed(_Turnstile(self._lock), seconds)
        return await _timed(nullcontext(), seconds)

    async def _read_with_retries(self, seconds: float) -> str:
        """Simulate optimistic retries: the more readers wait, the longer each holds the lock."""
        began = time.perf_counter()
        self._rivals += 1
        try:
            async with self._lock:
                acquired = time.perf_counter()
                await asyncio.sleep(seconds / 4 * self._rivals)
        finally:
            self._rivals -= 1
        return _server_timing(began, acquired)

    async def write_order(self) -> str:
        """Wait for the queries behind a checkout; gives their Server-Timing header."""
        if Fault.SHARED_LOCK in self.on:
            return await _timed(self._lock, SHARED_HOLD_S)
        slow = Fault.SLOW_CHECKOUT in self.on
        return await _timed(nullcontext(), SLOW_CHECKOUT_S if slow else QUERY_S)


class _Turnstile:
    """Waits for a lock to be free, without keeping it."""

    def __init__(self, lock: asyncio.Lock) -> None:
        self._lock = lock

    async def __aenter__(self) -> None:
        async with self._lock:
            pass

    async def __aexit__(self, *_: object) -> None:
        pass


async def _timed(guard: AbstractAsyncContextManager[object], seconds: float) -> str:
    began = time.perf_counter()
    async with guard:
        acquired = time.perf_counter()
        await asyncio.sleep(seconds)
    return _server_timing(began, acquired)


def _server_timing(began: float, acquired: float) -> str:
    acquire_ms, hold_ms = (acquired - began) * 1000, (time.perf_counter() - acquired) * 1000
    return f"acquire;dur={acquire_ms:.2f}, hold;dur={hold_ms:.2f}"
