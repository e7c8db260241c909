"""Columns of integers, and the few operations on them that import's stages are made of.

A stage finds the distinct values or combinations in a batch of rows, decides once for each, and
spreads the answers back over the rows. Python then runs once for each distinct thing, and numpy
once for each row.
"""

from __future__ import annotations

import mmap
import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from operator import itemgetter
from typing import IO, Any, Generic, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from replaykit.bulk.packing import AsLines

Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Value = TypeVar("Value", bound=Hashable)
Other = TypeVar("Other", bound=Hashable)

NONE = -1  # Stands for "no row" or "no number" in a column.
_FEW_PICKED = 200  # So few are not worth making an array for.
_SAMPLE = 200  # Rows, which show whether a column repeats itself.
# A large odd multiplier, which spreads each column over all 64 bits.
_MIXER = np.int64(0x5851F42D4C957F2D)


def ints(numbers: Iterable[int]) -> Ints:
    return np.fromiter(numbers, np.int64)


def objects(values: Sequence[object]) -> NDArray[np.object_]:
    return np.fromiter(values, object, len(values))


def picked(values: Sequence[Any] | Mapping[int, Any], at: Ints) -> list[Any]:
    """`[values[n] for n in at]`, faster."""
    if type(values) is list and len(at) > max(_FEW_PICKED, len(values) // 2):
        found: list[Any] = objects(values).take(at).tolist()
        return found
    return (
        list(itemgetter(*at.tolist())(values)) if len(at) > 1 else [values[n] for n in at.tolist()]
    )


def selected(values: list[Any], chosen: Mask) -> list[Any]:
    """The values at which a mask is true."""
    return values if chosen.all() else picked(values, np.flatnonzero(chosen))


class Numbering:
    """A compact map from hashes to numbers: two sorted arrays, at 12 bytes for an entry."""

    def __init__(self) -> None:
        self._hashes, self._numbers = ints(()), np.zeros(0, np.int32)

    def __len__(self) -> int:
        return len(self._hashes)

    def add_all(self, keys: Ints, numbers: Ints) -> None:
        """For hashes that have no number yet."""
        order = np.argsort(keys)
        places = np.searchsorted(self._hashes, keys[order])
        self._hashes = np.insert(self._hashes, places, keys[order])
        self._numbers = np.insert(self._numbers, places, numbers[order])

    def keep_below(self, limit: int) -> None:
        """Forget the hashes with this number or a higher one."""
        stays = self._numbers < limit
        self._hashes, self._numbers = self._hashes[stays], self._numbers[stays]

    def get(self, key: int) -> int | None:
        at = bisect_left(hashes := self._hashes.data, key)  # For one key, quicker than numpy.
        return self._numbers.item(at) if at < len(hashes) and hashes[at] == key else None

    def get_all(self, keys: Ints) -> Ints:
        """NONE for each that has no number."""
        found = np.full(len(keys), NONE)
        if len(self._hashes):
            order = np.argsort(keys)  # A search for sorted keys stays in the processor's cache.
            at = np.searchsorted(self._hashes, keys[order]).clip(max=len(self._hashes) - 1)
            found[order] = np.where(self._hashes[at] == keys[order], self._numbers[at], NONE)
        return found


@dataclass(slots=True)
class Coded(Generic[Value]):
    """A column of any values: each is held once, and a row holds its index."""

    codes: Ints
    values: list[Value]

    @staticmethod
    def of(column: Sequence[Other]) -> Coded[Other]:
        """The values are in the order of their first rows."""
        size = len(column)
        if size and column[0] == column[-1] and column.count(column[0]) == size:
            return Coded.constant(column[0], size)
        if size > _SAMPLE and len(set(column[-_SAMPLE:])) < _SAMPLE * 3 // 4:
            # This way is twice as fast for a repeat, and slower for a new value.
            numbered: defaultdict[Other, int] = defaultdict(count().__next__)
            codes = struct.pack(f"{size}i", *itemgetter(*column)(numbered))
            return Coded(np.frombuffer(codes, np.int32).copy(), list(numbered))
        firsts: dict[Other, int] = {}
        first_rows = np.fromiter(map(firsts.setdefault, column, count()), np.int32, size)
        numbers = np.empty(size, np.int32)
        numbers[first_rows == np.arange(size)] = np.arange(len(firsts))
        return Coded(numbers.take(first_rows), list(firsts))

    @staticmethod
    def constant(value: Other, size: int) -> Coded[Other]:
        return Coded(np.zeros(size, np.int32), [value])

    @staticmethod
    def joined(columns: Sequence[Coded[Other]]) -> Coded[Other]:
        """Concatenate columns. A value may then be held twice, until the column is `compacted`."""
        if all(each.values == columns[0].values for each in columns[1:]):
            return Coded(np.concatenate([each.codes for each in columns]), columns[0].values)
        codes, values = [], list[Other]()
        for each in columns:
            codes.append(each.codes + len(values))
            values += each.values
        return Coded(np.concatenate(codes), values)

    def __getitem__(self, rows: Ints | Mask | slice) -> Coded[Value]:
        if isinstance(rows, slice) or rows.dtype == bool:
            return Coded(self.codes[rows], self.values)
        if len(self.values) == 1:
            return Coded(np.zeros(len(rows), np.int32), self.values)
        return Coded(self.codes.take(rows), self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        if len(self.values) == 1:
            return Coded.constant, (self.values[0], len(self.codes))
        return Coded, (self.codes, AsLines(self.values))

    def at(self, row: int) -> Value:
        return self.values[int(self.codes[row])]

    def tolist(self) -> list[Value]:
        if len(self.values) == 1:
            return self.values * len(self.codes)
        return picked(self.values, self.codes)

    def numbers(self, of_value: Callable[[Value], int]) -> Ints:
        numbers: Ints = self._by_row(ints(map(of_value, self.values)))
        return numbers

    def where(self, holds: Callable[[Value], object]) -> Mask:
        mask: Mask = self._by_row(np.fromiter(map(holds, self.values), bool, len(self.values)))
        return mask

    def _by_row(self, answers: NDArray[Any]) -> NDArray[Any]:
        return answers.repeat(len(self.codes)) if len(answers) == 1 else answers.take(self.codes)

    def map(self, change: Callable[[Value], Other]) -> Coded[Other]:
        return Coded.of(list(map(change, self.values)))[self.codes]

    def used(self) -> Coded[Value]:
        """Only the values that some row holds, in the order of their first rows."""
        if len(self.values) == 1 and len(self.codes):
            return self
        firsts, codes = distinct(self.codes)
        return Coded(codes, picked(self.values, self.codes[firsts]))

    def compacted(self) -> Coded[Value]:
        """The same column, holding each value once and none that no row uses."""
        used = self.used()
        return Coded.of(used.values)[used.codes]


class Stored:
    """A column of numbers in a file. It is written whole, and then mapped into memory."""

    def __init__(self, file: IO[bytes], code: Literal["H", "i", "I", "q"]) -> None:
        self._file, self._code = file, code
        self._map: mmap.mmap | None = None

    def extend(self, numbers: Ints) -> None:
        self._file.write(numbers.astype(self._code).data)

    def view(self) -> memoryview:
        self.extend(ints([0]))  # An empty file cannot be mapped.
        self._file.flush()
        self._map = mmap.mmap(self._file.fileno(), 0)
        return memoryview(self._map).cast(self._code)[:-1]

    def release(self) -> None:
        """Give back the pages that were read. They come from the file again when needed."""
        if self._map and hasattr(mmap, "MADV_DONTNEED"):
            self._map.madvise(mmap.MADV_DONTNEED)


def mixed(*columns: Ints | Mask) -> Ints:
    """A 64-bit hash of each row's numbers in these columns."""
    total = columns[0].astype(np.int64)
    for column in columns[1:]:
        total *= _MIXER
        total ^= (total.view(np.uint64) >> 29).view(np.int64)  # A signed shift loses a bit.
        total += column.astype(np.int64, copy=False)
    return total


def list_hashes(members: Ints, sizes: Ints) -> Ints:
    """A 64-bit hash of each list. The lists lie end to end in `members`, and have these sizes."""
    ends = np.cumsum(sizes)
    positions = np.arange(1, len(members) + 1) - np.repeat(ends - sizes, sizes)
    sums = np.append(0, np.cumsum(mixed(positions, members, positions, members)))
    hashes: Ints = sums[ends] - sums[ends - sizes]
    return hashes


def distinct(*columns: Ints | Mask) -> tuple[Ints, Ints]:
    """Find the distinct combinations in these columns.

    Returns the first row of each combination, in order, and each row's index among those. For the
    column [7, 4, 7] that is [0, 1] and [0, 1, 0].
    """
    size = len(columns[0])
    if not size:
        return ints(()), ints(())
    rows = np.arange(size, dtype=np.int32)
    keys, span = _as_indexes(columns, 8 * size + 4096) or (_first_alike(mixed(*columns)), size)
    table = _first_in_slots(keys, span, rows)
    firsts = np.flatnonzero(table.take(keys) == rows)
    table[keys.take(firsts)] = rows[: len(firsts)]
    return firsts, table.take(keys).astype(np.int64)


def _as_indexes(columns: Sequence[Ints | Mask], limit: int) -> tuple[Ints, int] | None:
    """Each row's combination as an index into a table, and its size, if the ranges are small."""
    keys, span = None, 1
    for column in columns:
        low = int(column.min())
        if (span := span * (width := int(column.max()) - low + 1)) > limit:
            return None
        if width > 1:
            own = np.subtract(column, low, dtype=np.int64)
            keys = own if keys is None else keys * width + own
    return np.zeros(len(columns[0]), np.int64) if keys is None else keys, span


def _first_alike(hashes: Ints) -> Ints:
    """For each row, the first with its hash. Rows that lose their slot to another try again."""
    found, rows, stirred = np.empty(len(hashes), np.int64), np.arange(len(hashes)), hashes
    while len(rows):
        stirred, bits = (stirred ^ stirred >> 29) * _MIXER, len(rows).bit_length() + 1
        slots = stirred >> 64 - bits & (1 << bits) - 1
        found[rows] = winners = _first_in_slots(slots, 1 << bits, rows).take(slots)
        lost = np.flatnonzero(hashes.take(winners) != hashes.take(rows))
        rows, stirred = rows[lost], stirred[lost]
    return found


def _first_in_slots(slots: Ints, span: int, rows: Ints) -> Ints:
    """A table with the first of these rows in each slot that one of them has."""
    table = np.empty(span, np.int32)
    table[slots[::-1]] = rows[::-1]
    return table


def among(column: Ints, numbers: Ints | Collection[int]) -> Mask:
    """As `np.isin`, which is slow to load and for 64-bit hashes."""
    wanted = np.sort(numbers if isinstance(numbers, np.ndarray) else ints(numbers))
    if not len(wanted):
        return np.zeros(len(column), bool)
    found: Mask = wanted[np.searchsorted(wanted, column).clip(max=len(wanted) - 1)] == column
    return found


def run_starts(column: Ints) -> Ints:
    """Where each run of equal numbers begins."""
    starts = np.ones(len(column), bool)
    np.not_equal(column[1:], column[:-1], out=starts[1:])
    return np.flatnonzero(starts)


def in_groups(column: Ints) -> Ints:
    """The row indexes, sorted stably by their numbers."""
    if len(column) and int(column.max()) - int(low := column.min()) < 1 << 16:
        column = (column - low).astype(np.uint16)  # These numpy sorts in linear time.
    return np.argsort(column, kind="stable")


def groups(column: Ints) -> Iterator[tuple[int, Ints]]:
    """Each number, from the lowest, with its rows."""
    order = in_groups(column)
    starts = run_starts(ordered := column.take(order))
    ends = chain(starts[1:].tolist(), [len(column)])
    for number, start, end in zip(ordered[starts].tolist(), starts.tolist(), ends, strict=False):
        yield number, order[start:end]


def ranks(column: Ints) -> Ints:
    """For each row, how many earlier ones hold its number."""
    order, size = in_groups(column), len(column)
    starts = run_starts(column.take(order))
    found = np.empty(size, np.int64)
    found[order] = np.arange(size) - np.repeat(starts, np.diff(starts, append=size))
    return found


def previous(column: Ints) -> Ints:
    """For each row, the last one before it that holds its number, or NONE."""
    order = in_groups(column)
    found = np.empty(len(column), np.int64)
    found[order[1:]] = order[:-1]
    found[order[run_starts(column[order])]] = NONE
    return found


def spans(starts: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Expand ranges of a column. Returns, for each index in them, its range and that index."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (starts - (np.cumsum(sizes) - sizes)).take(owners)
