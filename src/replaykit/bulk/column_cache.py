"""What a stage has worked out for each value of a column, kept from one batch to the next."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from replaykit.bulk.columns import NONE, Ints, Numbering, ints

# The cache has one entry for every few rows of the capture, within these bounds.
_LEAST_ENTRIES, _MOST_ENTRIES = 80_000, 250_000
_ROWS_FOR_AN_ENTRY = 5
_SMALL_PLACE = 16  # Trimming leaves each place at least this many entries.
_PLACE_WEIGHT = 8  # In entries.


class Entries:
    """For each value of one place: a kind, a number and any object. A new entry's kind is NONE.

    They are columns, found by the values' hashes. A large dict of texts would be slower, since each
    look-up in it misses the processor's cache several times.
    """

    def __init__(self) -> None:
        self._slots = Numbering()
        self.kinds, self.numbers = ints(()), ints(())
        self.objects: Any = np.empty(0, object)

    def __len__(self) -> int:
        return len(self._slots)

    def slots(self, hashes: Ints) -> Ints:
        """Where the entries of some distinct values are. Those that are missing are added."""
        slots = self._slots.get_all(hashes)
        if len(new := np.flatnonzero(slots == NONE)):
            slots[new] = len(self) + np.arange(len(new))
            self._slots.add_all(hashes[new], slots[new])
            if len(self) > len(self.kinds):
                self._make_room(len(self.kinds), len(self) * 3 // 2)
        return slots

    def keep_oldest(self, count: int) -> None:
        if count < len(self):
            self._slots.keep_below(count)
            self._make_room(count, len(self.kinds))

    def _make_room(self, kept: int, size: int) -> None:
        blank = np.full(size - kept, NONE)
        self.kinds = np.append(self.kinds[:kept], blank)
        self.numbers = np.append(self.numbers[:kept], blank)
        self.objects = np.append(self.objects[:kept], np.empty(size - kept, object))


class ColumnCache:
    def __init__(self, rows: int) -> None:
        self._places: dict[Hashable, Entries] = {}
        self._room = min(max(rows // _ROWS_FOR_AN_ENTRY, _LEAST_ENTRIES), _MOST_ENTRIES)
        self._long = self._evictions = 0

    def of(self, place: Hashable) -> Entries:
        if place not in self._places:
            self._places[place] = Entries()
        return self._places[place]

    def note_size(self, characters: int) -> None:
        """Count a large entry as several, by the length of its value."""
        self._long += 2 + characters // 100

    def trim(self) -> None:
        """Between batches: if the cache is over its size, drop the newer half of each place."""
        places = self._places.values()
        if self._long + _PLACE_WEIGHT * len(places) + sum(map(len, places)) > self._room:
            self._evictions += 1
            self._long //= 2
            if self._evictions % 16 == 0:  # In case the traffic has changed.
                self._places.clear()
                self._long = 0
            for entries in places:
                entries.keep_oldest(max(len(entries) // 2, _SMALL_PLACE))
