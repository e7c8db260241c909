"""A server's calls to itself. The target will make its own, so replaying them would double them.

They come from the server's address, from a program that is not a browser, and always while the
server is answering somebody else. In a busy capture everything does that, so it counts only if it
is unlikely to be chance; or if the capture has just one other client, and the calls all lie within
its writes, as those of a hook do.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from typing import Final

from replaykit.importers.hosts import host_of
from replaykit.traffic.exchange import Exchange, Flag, header

_MAX_REQUESTS: Final = 200_000
_MAX_CALLERS: Final = 20
# The highest accepted probability that the calls fell in busy times by chance.
_MOST_CHANCE: Final = 0.05

Caller = tuple[str, str]  # Its address and user agent.


def caller_of(exchange: Exchange) -> Caller:
    return exchange.client, header(exchange.headers, "user-agent")


class OwnCalls:
    def __init__(self) -> None:
        self._spans: defaultdict[Caller, list[tuple[int, int]]] = defaultdict(list)
        self._writes: defaultdict[Caller, list[tuple[int, int]]] = defaultdict(list)
        self._local: set[Caller] = set()
        self._count = 0

    def see(self, exchange: Exchange) -> None:
        self._count += 1
        if not exchange.client or self._count > _MAX_REQUESTS:
            return
        address, agent = caller = caller_of(exchange)
        lasted_us = 0 if exchange.flags & Flag.ENDLESS else max(exchange.duration_us, 0)
        self._spans[caller].append(span := (exchange.start_us, exchange.start_us + lasted_us))
        if exchange.method != "GET" and len(self._spans) < 3:
            self._writes[caller].append(span)
        is_local = address.startswith("127.") or address in ("::1", host_of(exchange.origin))
        if is_local and not agent.startswith("Mozilla/"):
            self._local.add(caller)

    def callers(self) -> set[Caller]:
        if self._count > _MAX_REQUESTS or len(self._local) > _MAX_CALLERS:
            return set()
        return {c for c in self._local if self._is_a_hook(c) or self._only_calls_during_others(c)}

    def _is_a_hook(self, caller: Caller) -> bool:
        calls = self._spans[caller]
        if len(self._spans) != 2 or len(calls) < 2:
            return False
        writes = sorted(s for each, spans in self._writes.items() if each != caller for s in spans)
        return all(
            (index := bisect_left(writes, (start,))) and end <= writes[index - 1][1]
            for start, end in calls
        )

    def _only_calls_during_others(self, caller: Caller) -> bool:
        busy: list[list[int]] = []
        others = (span for each, spans in self._spans.items() if each != caller for span in spans)
        for start, end in sorted(others):
            if busy and start <= busy[-1][1]:
                busy[-1][1] = max(busy[-1][1], end)
            else:
                busy.append([start, end])
        during = set()
        for start, _ in self._spans[caller]:
            index = bisect_left(busy, [start]) - 1
            if index < 0 or start >= busy[index][1]:
                return False
            during.add(index)
        share = sum(end - start for start, end in busy) / (busy[-1][1] - busy[0][0])
        return share ** len(during) <= _MOST_CHANCE
