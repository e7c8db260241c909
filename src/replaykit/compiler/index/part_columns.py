"""A log's batch as columns of the parts that `Http.split` would give. Any process may make them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from replaykit.bulk.columns import NONE, Coded, Ints, Mask, distinct, groups, picked
from replaykit.bulk.packing import Packed
from replaykit.compiler.index.parts import Label, Lists, Parts
from replaykit.fields.http import Part, path_parts

Slots = tuple[tuple[int, str], ...]

_LEAST_ROWS = 4  # A shorter column costs more than its rows do one by one.
# A part's position orders it within its request, in 32 bits: first the path's segments, then the
# query's pairs, then the headers.
_QUERY, _HEADERS = 1 << 28, 2 << 28


class PartPlace(NamedTuple):
    """Where requests have a part. The part's raw text is the prefix and then a value."""

    shape: int  # NONE for a header or a cookie, which means the same in every shape.
    section: str
    name: str
    prefix: str = ""

    def part(self, value: str) -> Part:
        return self.section, self.name, self.prefix + value


@dataclass(slots=True)
class PartColumn:
    """All the parts that a batch has in one place, such as one route's `page` parameter."""

    place: PartPlace
    rows: Ints  # Ascending. A request that repeats a parameter appears twice.
    positions: Ints  # Where each part stands in its request.
    values: Coded[str]  # In the order of their first rows.
    firsts: Ints  # The first part with each value.

    @staticmethod
    def of(place: PartPlace, rows: Ints, positions: Ints, values: Coded[str]) -> PartColumn:
        firsts, codes = distinct(values.codes)
        used = Coded(codes, picked(values.values, values.codes[firsts]))
        return PartColumn(place, rows, positions, used, firsts)


class ShapedParts(NamedTuple):
    """The parts of a batch whose rows have their shapes."""

    parts: Packed[Parts]
    shapes: Ints
    slots: Mapping[int, Slots]  # By shape. One that has no route is missing.
    apart: Mask  # The rows that are loose in any case.

    def columns(self) -> tuple[list[PartColumn], Mask]:
        """Also returns the *loose* rows, which are in no column and must be handled one by one."""
        parts, shapes = self.parts.open(), self.shapes
        loose = self.apart | parts.is_odd | (np.bincount(shapes)[shapes] < _LEAST_ROWS)
        others = [
            _listed(parts.pairs, parts.pair_labels, shapes, _QUERY, loose),
            _listed(
                parts.headers, parts.header_labels, np.full_like(shapes, NONE), _HEADERS, loose
            ),
        ]
        for listed in others:
            sizes = np.bincount(listed.places.codes)[listed.places.codes]
            loose[listed.rows[sizes < _LEAST_ROWS]] = True
        columns = list(self._path_columns(parts.segments, loose))
        columns += (column for listed in others for column in listed.columns(loose))
        return sorted(columns, key=lambda each: (each.rows[0], each.positions[0])), loose

    def _path_columns(self, paths: Lists, loose: Mask) -> Iterator[PartColumn]:
        """A column for each value in a route's path. Rows that do not fit are marked in `loose`."""
        usual, starts = np.flatnonzero(~loose), paths.starts()
        for shape, among in groups(self.shapes[usual]):
            rows, slots = usual[among], self.slots.get(shape)
            start, size = starts[rows[0]], paths.sizes[paths.codes[rows[0]]]
            path = "/".join(paths.values[start : start + size].tolist())
            if slots is None or [n for _, n in slots] != [n for _, n, _ in path_parts(path, slots)]:
                loose[rows] = True
                continue
            for index, name in slots:
                place, values = PartPlace(shape, "path", name), paths.values[starts[rows] + index]
                yield PartColumn.of(place, rows, np.full(len(rows), index), values)


class _Listed(NamedTuple):
    """All the query pairs or all the headers of a batch, in flat arrays, row after row."""

    rows: Ints
    positions: Ints
    places: Coded[PartPlace]
    values: Coded[str]

    def columns(self, loose: Mask) -> Iterator[PartColumn]:
        usual = np.flatnonzero(~loose[self.rows])
        for number, among in groups(self.places.codes[usual]):
            at, place = usual[among], self.places.values[number]
            yield PartColumn.of(place, self.rows[at], self.positions[at], self.values[at])


def _listed(lists: Lists, labels: Coded[Label], shapes: Ints, start: int, loose: Mask) -> _Listed:
    rows, positions, members = lists.members(without=loose)
    labels, shapes = labels[members], shapes[rows]
    firsts, codes = distinct(shapes, labels.codes)
    named = zip(shapes[firsts].tolist(), labels[firsts].tolist(), strict=True)
    places = [PartPlace(shape, *label) for shape, label in named]
    return _Listed(rows, start + positions, Coded(codes, places), lists.values[members])
