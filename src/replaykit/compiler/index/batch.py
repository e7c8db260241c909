"""A batch of kept exchanges. A log's batch opens into columns of parts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np

from replaykit.bulk.columns import Ints, Mask, distinct, picked
from replaykit.bulk.runs import ahead
from replaykit.compiler.index.part_columns import ShapedParts
from replaykit.compiler.index.parts import TakenApart
from replaykit.compiler.index.routes import OTHER, Route, Routes
from replaykit.compiler.protocol import ProtocolCompiler
from replaykit.correlate.table import Shape
from replaykit.fields.http import Part
from replaykit.traffic.exchange import Exchange, Flag
from replaykit.traffic.rows import Rows

Split = tuple[Route, list[Part]]  # What `ProtocolCompiler.split` returns.


class CapturedRequest(NamedTuple):
    """A kept exchange with its place in the capture, before it is rewritten."""

    line: int  # Its number among the kept exchanges, from 1.
    session: int
    is_last: bool  # Whether it ends its session.
    exchange: Exchange
    compiler: ProtocolCompiler

    def split(self, routes: Routes) -> Split:
        return self.compiler.split(self.exchange, routes)


@dataclass(slots=True)
class Batch:
    """Some consecutive exchanges. `lines`, `sessions` and `is_last` have an entry for each."""

    rows: Rows
    lines: Ints
    sessions: Ints
    is_last: Mask
    logged: TakenApart | None  # Only if a log gave all the rows.
    compiler_of: Callable[[Exchange], ProtocolCompiler]

    def requests(self, some: Ints | Mask | slice = slice(None)) -> Iterator[CapturedRequest]:
        exchanges = list(rows := self.rows[some])
        firsts, kinds = distinct(rows.protocol.codes, rows.version.codes)
        compilers = picked([self.compiler_of(exchanges[row]) for row in firsts.tolist()], kinds)
        fields = zip(
            self.lines[some].tolist(), self.sessions[some].tolist(), self.is_last[some].tolist(),
            exchanges, compilers, strict=True,
        )  # fmt: skip
        # This makes the tuples without running any Python code for each.
        return map(tuple.__new__, repeat(CapturedRequest), fields)

    def split_requests(self, routes: Routes) -> Iterator[tuple[CapturedRequest, Split]]:
        """All the requests with their parts."""
        return ahead((each, each.compiler.split(each.exchange, routes)) for each in self.requests())

    def shaped(
        self, numbers: Ints, shapes: Sequence[Shape], routes: Routes, apart: Mask | bool = False
    ) -> ShapedParts:
        """What a log's columns are made from. `numbers` gives each row's index in `shapes`."""
        assert self.logged
        slots = {
            shape.number: routes.named(shape.origin, shape.method, shape.segments).slots
            for shape in picked(shapes, np.flatnonzero(np.bincount(numbers)))
            if shape.segments != OTHER
        }
        is_unusual = self.rows.body.where(bool) | (self.rows.flags & Flag.ENDLESS != 0)
        return ShapedParts(self.logged.parts, numbers, slots, is_unusual | apart)
