"""Most parts of most requests have been seen before, so the work done on one is remembered."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, TypeVar

from replaykit.fields.http import Part

Work = TypeVar("Work")

_MAX_BYTES = 24 << 20
_ENTRY_BYTES = 900
_MAX_PART = 4096


class PartCache(Generic[Work]):
    """The key is the part, with its route unless its section is SHARED. It empties when full."""

    SHARED = ("header", "cookie")

    def __init__(self) -> None:
        self._work: dict[Hashable, Work] = {}
        self._size = 0
        self.get = self._work.get

    def put(self, key: Hashable, part: Part, work: Work) -> None:
        if len(part[2]) > _MAX_PART:
            return
        self._size += _ENTRY_BYTES + 8 * len(part[2])
        if self._size > _MAX_BYTES:
            self._work.clear()
            self._size = 0
        self._work[key] = work
