"""Exchanges in order of their start, sorted on disk."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from functools import partial
from operator import itemgetter

from replaykit.spill import Spill, SpillList
from replaykit.traffic.exchange import Exchange

_RUN_BYTES = 12 << 20
_BATCH_BYTES = 128 << 10
_OVERHEAD = 400
_START = itemgetter(0)


def _weight(exchange: Exchange) -> int:
    headers = len(exchange.headers) + len(exchange.reply_headers)
    return _OVERHEAD + 100 * headers + len(exchange.body) + len(exchange.reply_body)


class Ordered:
    """Can be read any number of times. Exchanges that start together keep their order."""

    def __init__(self, exchanges: Iterable[Exchange], spill: Spill) -> None:
        self._runs: list[SpillList[tuple[object, ...]]] = []
        run: list[tuple[int, int, Exchange]] = []
        total = 0
        for exchange in exchanges:
            run.append((exchange.start_us, weight := _weight(exchange), exchange))
            total += weight
            if total > _RUN_BYTES:
                self._store(run, spill)
                run, total = [], 0
        self._store(run, spill)

    def _store(self, run: list[tuple[int, int, Exchange]], spill: Spill) -> None:
        stored: SpillList[tuple[object, ...]] = SpillList(spill, _BATCH_BYTES)
        run.sort(key=_START)
        for _, weight, exchange in run:
            stored.append(tuple(exchange), weight)
        stored.flush()
        self._runs.append(stored)

    def __iter__(self) -> Iterator[Exchange]:
        return map(partial(tuple.__new__, Exchange), heapq.merge(*self._runs, key=_START))
