"""Integers of up to eight digits: a keyed permutation within each length, with no table."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, compress, repeat

import numpy as np

from replaykit.bulk.columns import Ints, Mask, groups, ints, picked
from replaykit.sanitize.standins.keyed_random import KeyedRandom, SecretKey

MOST_DIGITS = 8
_SMALL_SPACE = 10_000
# Above this share, too few numbers are left to keep stand-ins apart from captured ones.
_CROWDED_SHARE = 0.2
_ROUND_PAIRS = 4
_FEW = 16  # Fewer numbers than this take their steps faster one by one.
_BLOCK = 1 << 16  # Bytes.


class Cycle:
    """A keyed tour of `range(size)`. Being one cycle, it leaves no number in its place."""

    def __init__(self, size: int, rng: KeyedRandom) -> None:
        self._size = size
        self._rows = next(n for n in range(math.isqrt(size), 0, -1) if size % n == 0)
        self._columns = size // self._rows
        self._rounds = [
            (_round_table(rng, self._columns), _round_table(rng, self._rows))
            for _ in range(_ROUND_PAIRS)
        ]

    def step(self, number: int, steps: int) -> int:
        """A Feistel network gives the number's place in the tour; its inverse reads one back."""
        rows, columns = self._rows, self._columns
        row, column = divmod(number, columns)
        for by_column, by_row in self._rounds:
            row = (row + by_column[column]) % rows
            column = (column + by_row[row]) % columns
        row, column = divmod((row * columns + column + steps) % self._size, columns)
        for by_column, by_row in reversed(self._rounds):
            column = (column - by_row[row]) % columns
            row = (row - by_column[column]) % rows
        return row * columns + column

    def step_all(self, numbers: Ints) -> Ints:
        """One step on for each."""
        rows, columns = self._rows, self._columns
        row, column = np.divmod(numbers, columns)
        for by_column, by_row in self._arrays:
            row = (row + by_column[column]) % rows
            column = (column + by_row[row]) % columns
        row, column = np.divmod((row * columns + column + 1) % self._size, columns)
        for by_column, by_row in reversed(self._arrays):
            column = (column - by_row[row]) % columns
            row = (row - by_column[column]) % rows
        images: Ints = row * columns + column
        return images

    @cached_property
    def _arrays(self) -> list[tuple[Ints, Ints]]:
        return [(ints(by_column), ints(by_row)) for by_column, by_row in self._rounds]


def _round_table(rng: KeyedRandom, size: int) -> tuple[int, ...]:
    return struct.unpack(f"<{size}H", rng.bytes(2 * size))


class _Bits:
    """A set of the numbers below some size."""

    def __init__(self, size: int) -> None:
        self._array = np.zeros(size // 8 + 1, np.uint8)
        self._bytes = self._array.data

    def __contains__(self, number: int) -> bool:
        return self._bytes[number >> 3] >> (number & 7) & 1 == 1

    def __len__(self) -> int:
        blocks = (self._bytes[at : at + _BLOCK] for at in range(0, len(self._bytes), _BLOCK))
        return sum(int.from_bytes(block).bit_count() for block in blocks)

    def add(self, number: int) -> None:
        self._bytes[number >> 3] |= 1 << (number & 7)

    def add_all(self, numbers: Ints) -> None:
        np.bitwise_or.at(self._array, numbers >> 3, (1 << (numbers & 7)).astype(np.uint8))

    def has_each(self, numbers: Ints) -> Mask:
        found: Mask = self._array[numbers >> 3] >> (numbers & 7) & 1 == 1
        return found


class Space:
    """The integers of one length that are all positive, all negative or all zero-padded."""

    def __init__(self, example: str, key: SecretKey) -> None:
        self._sign = "-" if example[0] == "-" else ""
        self._digits = len(example) - len(self._sign)
        power: int = 10 ** (self._digits - 1)
        self._low: int = 0 if example[0] == "0" else power
        self._size: int = 9 * self._low or power
        self._key = key
        self._captured, self._reserved = _Bits(self._size), _Bits(self._size)

    def observe(self, text: str) -> None:
        self._captured.add(self._index(text))

    def observe_all(self, numbers: Ints) -> None:
        self._captured.add_all(numbers - self._low)

    def reserve(self, text: str) -> None:
        self._reserved.add(self._index(text))

    def was_captured(self, text: str) -> bool:
        return self._index(text) in self._captured

    def replace(self, text: str) -> str | None:
        """None if the permutation's answer may not be used."""
        index = self._index(text)
        if index in self._reserved:
            return None
        image = self._neighbour(index, 1)
        if image == index or (not self.is_crowded and image in self._captured):
            return None
        return self._text(image)

    def replace_all(self, texts: list[str]) -> Iterator[tuple[str, str]]:
        """With their stand-ins. It leaves out those that `replace` has to look at."""
        indexes = ints(map(int, texts)) - self._low
        images, moving = indexes.copy(), np.flatnonzero(~self._reserved.has_each(indexes))
        while len(moving) > _FEW:
            images[moving] = self._cycle.step_all(images[moving])
            moving = moving[self._reserved.has_each(images[moving])]
        is_free = images != indexes
        is_free[moving] = False
        if not self.is_crowded:
            is_free &= ~self._captured.has_each(images)
        made = map(str, (images[is_free] + self._low).tolist())
        return zip(compress(texts, is_free.tolist()), made, strict=True)

    def is_spare(self, text: str) -> bool:
        """Whether the permutation gives this number to no captured one."""
        index = self._index(text)
        return index not in self._reserved and self._neighbour(index, -1) not in self._captured

    def draw(self, rng: KeyedRandom) -> str:
        return self._text(rng.between(0, self._size - 1))

    @cached_property
    def is_crowded(self) -> bool:
        return self._size <= _SMALL_SPACE or len(self._captured) > _CROWDED_SHARE * self._size

    @cached_property
    def _cycle(self) -> Cycle:
        return Cycle(self._size, self._key.rng(f"integers from {self._text(0)}"))

    def _neighbour(self, index: int, direction: int) -> int:
        index = self._cycle.step(index, direction)
        while index in self._reserved:
            index = self._cycle.step(index, direction)
        return index

    def _index(self, text: str) -> int:
        return abs(int(text)) - self._low

    def _text(self, index: int) -> str:
        return self._sign + str(index + self._low).zfill(self._digits)


class Integers:
    def __init__(self, key: SecretKey) -> None:
        self._key = key
        self._spaces: dict[tuple[str, int], Space] = {}

    def observe_all(self, texts: list[str]) -> None:
        for space, own in self._by_space(texts):
            space.observe_all(ints(map(int, own)))

    def replace_all(self, texts: list[str]) -> dict[str, str]:
        """The stand-ins of most of these integers."""
        positive = self._by_space([text for text in texts if text[0] > "0"])
        return dict(chain.from_iterable(space.replace_all(own) for space, own in positive))

    def _by_space(self, texts: list[str]) -> Iterator[tuple[Space, list[str]]]:
        """For texts of digits."""
        is_padded = ints(map(str.startswith, texts, repeat("0")))
        for _, own in groups(2 * ints(map(len, texts)) + is_padded):
            if space := self.space(texts[own[0]]):
                yield space, picked(texts, own)

    def space(self, text: str) -> Space | None:
        """None if the text is not a short integer."""
        if not 0 < len(text) <= MOST_DIGITS or not text.isascii():
            return None
        first = text[0]
        if not text.isdigit() and not (first == "-" and text[1:].isdigit() and text[1] != "0"):
            return None
        name = (first if first < "1" else "", len(text))
        if name not in self._spaces:
            self._spaces[name] = Space(text, self._key)
        return self._spaces[name]
