"""What each row of a timeline has to keep of its reply, because later rows draw on it."""

from __future__ import annotations

from typing import Any

import numpy as np

from replaykit.bulk.columns import Ints
from replaykit.bulk.spill import Spill, SpillMap
from replaykit.compiler.emit.timeline.rows import Extras, members

# For an extractor with `where` or `near`: the row's slots that hold what it has to match.
Conditions = dict[str, Any]


class KeptValues:
    def __init__(self, lines: int, spill: Spill) -> None:
        # Rows keep few different lists of names, so each row holds only its list's number.
        self._lists: list[tuple[str, ...]] = [()]
        self._numbers: dict[tuple[str, ...], int] = {}
        self._list_of_line = np.zeros(lines + 1, np.int32).data
        self._conditions: SpillMap[dict[str, Conditions]] = SpillMap(spill)
        self._conditional: set[str] = set()  # The names that have had conditions.
        self.shared: set[int] = set()  # The lines that other sessions draw on.

    def add(self, line: int, name: str, conditions: Conditions | None = None) -> None:
        if name not in (names := self._lists[self._list_of_line[line]]):
            number = self._numbers.setdefault(names := (*names, name), len(self._lists))
            if number == len(self._lists):
                self._lists.append(names)
            self._list_of_line[line] = number
        if conditions:
            self._conditional.add(name)
            self._conditions.put(str(line), self.conditions(line) | {name: conditions})

    def conditions(self, line: int) -> dict[str, Conditions]:
        """By the name of the value."""
        return self._conditions.get(str(line)) or {}

    def extras(self, lines: Ints) -> dict[int, Extras]:
        """What some rows have to say about that, by their index."""
        found, numbers = {}, np.asarray(self._list_of_line)[lines]
        rows = np.flatnonzero(numbers)
        plain = {n: Extras(members({"keep": self._lists[n]})) for n in set(numbers[rows].tolist())}
        for row, line, number in zip(
            *(c.tolist() for c in (rows, lines[rows], numbers[rows])), strict=True
        ):
            names, found[row] = self._lists[number], plain[number]
            if line in self.shared or not self._conditional.isdisjoint(names):
                keep = {"keep": names} | ({"share": True} if line in self.shared else {})
                cells = {
                    n: cell for own in self.conditions(line).values() for n, cell in own.items()
                }
                found[row] = Extras(before_status=members(keep), in_row=members(cells))
        return found
