"""The keys that many requests sent, as columns.

`SentValues` computes for a batch of requests what `parent_of`, `identity_of` and `record_of` in
`numbering` compute for one use. The two must agree.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from replaykit.bulk.columns import NONE, Ints, groups, ints
from replaykit.correlate.records.model import RecordKey
from replaykit.correlate.table import CaptureTable, RequestField


class SentValues:
    """A use is an index into the columns. Each method takes uses, and gives a number for each."""

    def __init__(
        self, table: CaptureTable, lines: Ints, keys: Mapping[RequestField, RecordKey]
    ) -> None:
        self.keys = list(dict.fromkeys(keys.values()))
        numbers = {key: number for number, key in enumerate(self.keys)}
        of_field = np.full(len(table.fields), NONE)
        of_field[[place.number for place in keys]] = [numbers[key] for key in keys.values()]
        mentions = table.mentions_of(lines)
        uses = np.flatnonzero(of_field.take(mentions.field) != NONE)
        self.row, self.field, self.value, self.length = (column.take(uses) for column in mentions)
        self.key, self.line = of_field[self.field], lines[self.row]
        self._rows = len(lines)

    def of(self, place: RequestField) -> Ints:
        return np.flatnonzero(self.field == place.number)

    def records(self, uses: Ints) -> Ints:
        """NONE for a value that names no record."""
        found, identities = np.full(len(uses), NONE), self.identities(uses)
        for number, own in groups(self.key[uses]):
            found[own] = self.keys[number].records.get_all(identities[own])
        return found

    def identities(self, uses: Ints) -> Ints:
        found: Ints = self.value[uses]
        for number, own in groups(self.key[uses]):
            key = self.keys[number]
            if key.principal:
                principals = self._beside(uses[own], [key.principal])
                found[own] = 0
                found[own[principals != NONE]] = self.identities(principals[principals != NONE])
                continue
            if key.qualifier:
                qualifiers = self._beside(uses[own], [key.qualifier])
                some = own[qualifiers != NONE]
                found[some] = _paired(found[some], self.value[qualifiers[qualifiers != NONE]])
            if key.is_scoped:
                found[own] = _paired(found[own], self.parents(uses[own]))
        return found

    def parents(self, uses: Ints) -> Ints:
        """The record that its request shows each use to lie in, or NONE."""
        found = np.full(len(uses), NONE)
        for number, own in groups(self.key[uses]):
            if parent := self.keys[number].kind.parent:
                outer = self._beside(uses[own], parent.keys)
                found[own[outer != NONE]] = self.records(outer[outer != NONE])
        return found

    def _beside(self, uses: Ints, keys: Collection[RecordKey]) -> Ints:
        """The first use of one of these keys in the same request, or NONE."""
        wanted = np.flatnonzero(np.array([key in keys for key in self.keys], bool)[self.key])[::-1]
        firsts = np.full(self._rows, NONE)
        firsts[self.row[wanted]] = wanted
        found: Ints = firsts[self.row[uses]]
        return found


def _paired(values: Ints, others: Ints) -> Ints:
    return ints(map(hash, zip(values.tolist(), others.tolist(), strict=True)))
