"""Sorts exchanges by their start, with an external merge sort.

Each buffer is sorted in memory. Buffers that follow each other in time form a *run*. Most captures
are nearly in order and make only one run, which needs no merge.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from replaykit.bulk.columns import Ints, run_starts
from replaykit.bulk.spill import Handle, Spill
from replaykit.traffic.rows import Rows

_BUFFER_BYTES = 12 << 20
# Each stage works once for each distinct value and session of a batch, so larger batches are
# cheaper. They grow by up to this factor, once the capture is large enough to justify the memory.
_GROWTH, _LEAST_BATCHES = 2, 10
_PIECES_OF_A_BATCH = 24  # A merge holds one piece of each run.


class _Piece(NamedTuple):
    first_us: int
    run: int
    handle: Handle


def in_order(batches: Iterable[Rows], spill: Spill) -> list[Handle]:
    """The stored batches, in order. Exchanges that start together keep their order."""
    pieces: list[_Piece] = []
    run, latest_us = 0, -(1 << 63)
    for rows in _sorted_buffers(batches):
        run += int(rows.start_us[0]) < latest_us
        latest_us = int(rows.start_us[-1])
        for piece in _cut(rows, _BUFFER_BYTES // _PIECES_OF_A_BATCH) if run else [rows]:
            handle = spill.put_object(piece.compacted())
            pieces.append(_Piece(int(piece.start_us[0]), run, handle))
    if not run:
        return [piece.handle for piece in pieces]
    return [spill.put_object(rows.compacted()) for rows in _merged(pieces, spill)]


def _sorted_buffers(batches: Iterable[Rows]) -> Iterator[Rows]:
    buffer: list[Rows] = []
    total = given = 0
    for rows in filter(len, batches):
        buffer.append(rows)
        total += int(rows.weights().sum())
        if total > min(max(given // _LEAST_BATCHES, _BUFFER_BYTES), _GROWTH * _BUFFER_BYTES):
            given += total
            # The latest few are held back, so a capture that is nearly in order is one run.
            rows = _sorted(buffer)
            cut = len(rows) - len(rows) // 8
            yield rows[:cut]
            buffer = [rows[cut:].compacted()] if cut < len(rows) else []
            total = sum(int(held.weights().sum()) for held in buffer)
    if buffer:
        yield _sorted(buffer)


def _sorted(batches: list[Rows]) -> Rows:
    rows = Rows.joined(batches)
    if (np.diff(rows.start_us) >= 0).all():
        return rows
    return rows[np.argsort(rows.start_us, kind="stable")]


def _cut(rows: Rows, size: int) -> Iterator[Rows]:
    starts = run_starts(np.cumsum(rows.weights()) // size).tolist()
    return (rows[start:end] for start, end in pairwise([*starts, len(rows)]))


def _merged(pieces: list[_Piece], spill: Spill) -> Iterator[Rows]:
    """Merge the runs. Pieces are read in order of their first start.

    Whatever began before the next unread piece can then be given out.
    """
    pieces = sorted(pieces)
    held: list[Rows] = []
    runs: list[Ints] = []
    added = needed = 0
    for piece, following in zip(pieces, [*pieces[1:], None], strict=True):
        held.append(spill.get_object(piece.handle))
        runs.append(np.full(len(held[-1]), piece.run))
        added += int(held[-1].weights().sum())
        if following and added < max(needed, _BUFFER_BYTES):
            continue
        rows, run = Rows.joined(held), np.concatenate(runs)
        order = np.lexsort((run, rows.start_us))
        rows, run = rows[order], run[order]
        ready = int(np.searchsorted(rows.start_us, following.first_us)) if following else len(rows)
        yield from _cut(rows[:ready], _BUFFER_BYTES * 5 // 4) if ready else ()
        held, runs = [rows[ready:].compacted()], [run[ready:]]
        added, needed = 0, int(held[0].weights().sum()) // 2
