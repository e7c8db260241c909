"""Exchanges in order of their start, sorted on disk."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from functools import partial
from operator import itemgetter

from replaykit.spill import Spill, SpillList
from replaykit.traffic.exchange import Exchange

_BUFFER_BYTES = 6 << 20
_BATCH_BYTES = 128 << 10
_OVERHEAD = 400
_START = itemgetter(0)


class Ordered:
    """Can be read any number of times. Exchanges that start together keep their order."""

    def __init__(self, exchanges: Iterable[Exchange], spill: Spill) -> None:
        self._spill = spill
        self._runs: list[SpillList[tuple[object, ...]]] = []
        self._latest_us = 1 << 63
        buffer: list[tuple[int, int, Exchange]] = []
        total = 0
        for exchange in exchanges:
            headers = len(exchange.headers) + len(exchange.reply_headers)
            weight = _OVERHEAD + 100 * headers + len(exchange.body) + len(exchange.reply_body)
            buffer.append((exchange.start_us, weight, exchange))
            total += weight
            if total > _BUFFER_BYTES:
                # The latest few are held back, so a capture that is nearly in order is one run.
                buffer.sort(key=_START)
                cut = len(buffer) - len(buffer) // 5
                self._store(buffer[:cut])
                del buffer[:cut]
                total = sum(weight for _, weight, _ in buffer)
        self._store(sorted(buffer, key=_START))

    def _store(self, entries: list[tuple[int, int, Exchange]]) -> None:
        if not entries:
            return
        if entries[0][0] < self._latest_us:
            self._runs.append(SpillList(self._spill, _BATCH_BYTES))
        run = self._runs[-1]
        for _, weight, exchange in entries:
            run.append(tuple(exchange), weight)
        run.flush()
        self._latest_us = entries[-1][0]

    def __iter__(self) -> Iterator[Exchange]:
        merged = self._runs[0] if len(self._runs) == 1 else heapq.merge(*self._runs, key=_START)
        return map(partial(tuple.__new__, Exchange), merged)
