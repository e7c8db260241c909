"""How many people are behind the sessions. In doubt it counts fewer, which keeps fewer values."""

from __future__ import annotations

import heapq
import re
from array import array
from itertools import pairwise
from typing import NamedTuple

_LEAST_OVERLAPS = 5
_PHONE = re.compile(r"iPhone|Android|Mobile")
_HOST_PART = re.compile(r"(?:\.\d+){2}\Z")  # The part of its address that changes as a phone moves.


class _Span(NamedTuple):
    """When a session ran, and from which address."""

    first_us: int
    last_us: int
    session: int
    client: str


def _is_shared(sessions: list[_Span]) -> bool:
    """Whether an address is a proxy's: there, many sessions start during another and outlast it."""
    overlaps = sum(
        later.first_us <= earlier.last_us < later.last_us
        for earlier, later in pairwise(sorted(sessions))
    )
    return overlaps >= max(_LEAST_OVERLAPS, len(sessions) / 3)


class People:
    """A name is one person, and so is an address, unless several credentials use it at once.

    One model of phone whose visits from a network never overlap is one phone that moves.
    """

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}
        self._of_session: dict[int, int] = {}
        self._unnamed: dict[str, list[_Span]] = {}
        self._phones: dict[tuple[str, str], list[_Span]] = {}

    def add(
        self,
        session: int,
        name: str,
        client: str,
        marked: bool,
        first_us: int,
        last_us: int,
        agent: str = "",
    ) -> None:
        if name:
            self._assign(session, ("name", name.casefold()))
        elif marked:
            self._unnamed.setdefault(client, []).append(_Span(first_us, last_us, session, client))
        elif _PHONE.search(agent):
            phone = _HOST_PART.sub("", client), agent
            self._phones.setdefault(phone, []).append(_Span(first_us, last_us, session, client))
        else:
            self._assign(session, (client, 0))

    def _assign(self, session: int, person: object) -> None:
        self._of_session[session] = self._numbers.setdefault(hash(person), len(self._numbers))

    def of_sessions(self, count: int) -> array[int]:
        for visits in self._phones.values():
            visits.sort()
            is_roaming = all(one.last_us < other.first_us for one, other in pairwise(visits))
            for _, _, session, client in visits:
                self._assign(session, (visits[0].client if is_roaming else client, 0))
        for client, sessions in self._unnamed.items():
            # A seat is one person at this address. A session takes a free seat, or else a new one.
            busy: list[tuple[int, int]] = []  # When each seat is free again, and its number.
            is_shared = _is_shared(sessions)
            for first_us, last_us, session, _ in sorted(sessions):
                is_free = busy and busy[0][0] < first_us and not is_shared
                seat = heapq.heappop(busy)[1] if is_free else len(busy)
                heapq.heappush(busy, (last_us, seat))
                self._assign(session, (client, seat))
        in_order: dict[int, int] = {}
        people = (self._of_session[session] for session in range(count))
        return array("L", (in_order.setdefault(person, len(in_order)) for person in people))
