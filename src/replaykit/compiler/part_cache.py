"""Most parts of most requests have been seen before, so the work done on one is remembered."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import islice
from typing import Generic, TypeVar

from replaykit.fields.http import Part

Work = TypeVar("Work")

# The key is the part itself in these sections, and the route with the part in all others.
SHARED_SECTIONS = ("header", "cookie")

_MAX_BYTES = 40 << 20
_ENTRY_BYTES = 700
_MAX_PART = 4096


class PartCache(Generic[Work]):
    """When full it keeps its oldest half, since what is common tends to come first."""

    def __init__(self) -> None:
        self._work: dict[Hashable, Work] = {}
        self._size = self._evictions = 0
        self.get = self._work.get

    def put(self, key: Hashable, part: Part, work: Work) -> None:
        if len(part[2]) > _MAX_PART:
            return
        self._size += _ENTRY_BYTES + 4 * len(part[2])
        if self._size > _MAX_BYTES:
            self._evictions += 1
            stays = self._evictions % 16 > 0  # Now and then all go, in case the traffic changed.
            kept = dict(islice(self._work.items(), len(self._work) // 2 * stays))
            self._work.clear()
            self._work.update(kept)
            self._size = self._size // 2 * stays
        self._work[key] = work
