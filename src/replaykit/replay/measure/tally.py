"""Counting whole numbers in bulk, without a Python step for each."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

import numpy as np
from numpy.typing import NDArray

from replaykit.results.histogram import BUCKETS, BUCKETS_PER_E

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_MOST_PIECES: Final = 16


def buckets_of(ms: Floats) -> Ints:
    """`histogram.bucket_of` for many values."""
    buckets = np.floor(np.log(np.maximum(ms * 1000, 0.5)) * BUCKETS_PER_E).astype(np.int64) + 1
    return np.minimum(np.maximum(buckets, 0), BUCKETS - 1)


class Tally:
    """How often each key was added. Only keys that occur take room."""

    def __init__(self) -> None:
        self._pieces: list[tuple[Ints, Ints]] = []  # Distinct keys, and their counts.

    def add(self, keys: Ints) -> None:
        self._pieces.append(np.unique(keys, return_counts=True))
        if len(self._pieces) > _MOST_PIECES:
            self.compact()

    def absorb(self, other: Tally) -> None:
        self._pieces += other._pieces
        self.compact()

    def compact(self) -> None:
        if len(self._pieces) > 1:
            keys, counts = (np.concatenate(column) for column in zip(*self._pieces, strict=True))
            distinct, positions = np.unique(keys, return_inverse=True)
            self._pieces = [(distinct, np.bincount(positions, counts).astype(np.int64))]

    def grouped(self, width: int) -> Iterator[tuple[int, dict[int, int]]]:
        """For keys that are `group * width + member`: each group, and its members' counts."""
        self.compact()
        for keys, counts in self._pieces:
            groups, members = np.divmod(keys, width)
            distinct, starts = np.unique(groups, return_index=True)
            parts = (np.split(column, starts)[1:] for column in (members, counts))
            for group, own, own_counts in zip(distinct.tolist(), *parts, strict=True):
                yield group, dict(zip(own.tolist(), own_counts.tolist(), strict=True))
