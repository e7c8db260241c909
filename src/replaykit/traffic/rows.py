"""A batch of exchanges as columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, repeat
from operator import attrgetter
from typing import Any

import numpy as np

from replaykit.bulk.columns import Coded, Ints, Mask
from replaykit.traffic.exchange import Exchange, Flag, Headers, LaterReplies

# Rough sizes in memory, by which a stream is cut into batches.
_ROW_BYTES = 100
_HEADER_BYTES = 100
_BATCH_BYTES = 1 << 20
_LARGEST = 1 << 62  # Numbers are clipped to this, so that they fit in 64 bits.
_COLUMNS = attrgetter(*Exchange._fields)


@dataclass(slots=True)
class Rows:
    """It has a column for each field of `Exchange`, in the same order."""

    start_us: Ints
    line: Ints
    duration_us: Ints
    client: Coded[str]
    origin: Coded[str]
    method: Coded[str]
    target: Coded[str]
    headers: Coded[Headers]
    status: Ints
    flags: Ints
    user: Coded[str]
    version: Coded[str]
    protocol: Coded[str]
    connection: Coded[str]
    body: Coded[bytes]
    reply_headers: Coded[Headers]
    reply_body: Coded[bytes]
    reply_size: Ints
    later_replies: Coded[LaterReplies]
    parsed: Coded[tuple[object, ...]]

    @staticmethod
    def of(exchanges: Sequence[Sequence[Any]]) -> Rows:
        columns = zip(*exchanges, strict=True) if exchanges else [()] * len(Exchange._fields)
        made: list[Any] = [
            _numbers(column) if is_number else Coded.of(column)
            for is_number, column in zip(_IS_NUMBER, columns, strict=True)
        ]
        return Rows(*made)

    @staticmethod
    def joined(batches: Sequence[Rows]) -> Rows:
        if len(batches) == 1:
            return batches[0]
        columns = zip(_IS_NUMBER, zip(*map(_COLUMNS, batches), strict=True), strict=True)
        made: list[Any] = [
            np.concatenate(parts) if is_number else Coded.joined(parts)
            for is_number, parts in columns
        ]
        return Rows(*made)

    def __len__(self) -> int:
        return len(self.line)

    def __getitem__(self, rows: Ints | Mask | slice) -> Rows:
        return Rows(*(column[rows] for column in _COLUMNS(self)))

    def __iter__(self) -> Iterator[Exchange]:
        columns = (column.tolist() for column in _COLUMNS(self))
        return map(tuple.__new__, repeat(Exchange), zip(*columns, strict=True))

    @property
    def is_logged(self) -> bool:
        """Whether a log gave them all. They are then HTTP requests with no replies."""
        return bool((self.flags & Flag.FROM_LOG).all())

    def compacted(self) -> Rows:
        made: list[Any] = [c.compacted() if isinstance(c, Coded) else c for c in _COLUMNS(self)]
        return Rows(*made)

    def weights(self) -> Ints:
        """Roughly the bytes of memory that each row takes."""
        headers = self.headers.numbers(len) + self.reply_headers.numbers(len)
        headers += self.later_replies.numbers(len)
        texts = self.target.numbers(len) + self.body.numbers(len) + self.reply_body.numbers(len)
        weights: Ints = _ROW_BYTES + _HEADER_BYTES * headers + texts
        return weights


_IS_NUMBER = [kind == "Ints" for kind in Rows.__annotations__.values()]


def _numbers(column: Sequence[int]) -> Ints:
    try:
        return np.array(column, np.int64)
    except OverflowError:  # A capture may claim any size or time.
        return np.array([max(-_LARGEST, min(number, _LARGEST)) for number in column], np.int64)


def weight_of(exchange: Exchange) -> int:
    """As `Rows.weights`, for one."""
    headers = len(exchange.headers) + len(exchange.reply_headers) + len(exchange.later_replies)
    texts = len(exchange.target) + len(exchange.body) + len(exchange.reply_body)
    return _ROW_BYTES + _HEADER_BYTES * headers + texts


def batched(exchanges: Iterable[Exchange]) -> Iterator[Rows]:
    batch: list[Exchange] = []
    room = _BATCH_BYTES
    for exchange in exchanges:
        batch.append(exchange)
        room -= weight_of(exchange)
        if room < 0:
            yield Rows.of(batch)
            batch, room = [], _BATCH_BYTES
    if batch:
        yield Rows.of(batch)


def one_by_one(stream: Iterable[Exchange | Rows]) -> Iterator[Exchange]:
    """Flatten a stream that mixes single exchanges and batches."""
    for kind, run in groupby(stream, type):
        pieces: Iterable[Any] = run
        for exchanges in pieces if kind is Rows else [pieces]:
            yield from exchanges
