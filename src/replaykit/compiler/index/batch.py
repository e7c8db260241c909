"""A batch of kept exchanges. A log's batch opens into columns of parts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import NamedTuple

import numpy as np

from replaykit.bulk.columns import Coded, Ints, Mask, distinct, groups, ints, picked
from replaykit.compiler.index.routes import OTHER, Route, Routes
from replaykit.compiler.index.targets import Lists, Targets
from replaykit.compiler.protocol import ProtocolCompiler
from replaykit.correlate.table import Shape
from replaykit.fields.http import Part, header_parts, path_parts
from replaykit.traffic.exchange import Exchange, Flag
from replaykit.traffic.rows import Rows

Split = tuple[Route, list[Part]]  # What `ProtocolCompiler.split` returns.

_RUN = 256  # Requests. See `Batch.runs`.
_LEAST_ROWS = 4  # A shorter column costs more than its rows do one by one.
# A part's position orders it within its request, in 32 bits: first the path's segments, then the
# query's pairs, then the headers. A header's index is shifted to leave room for its cookies.
_MAX_HEADERS = 1000
_PARTS_OF_A_HEADER = 20  # That shift, in bits.
_QUERY, _HEADERS = 1 << 20, 2 << 20  # The positions at which these sections begin.


class CapturedRequest(NamedTuple):
    """A kept exchange with its place in the capture, before it is rewritten."""

    line: int  # Its number among the kept exchanges, from 1.
    session: int
    is_last: bool  # Whether it ends its session.
    exchange: Exchange
    compiler: ProtocolCompiler

    def split(self, routes: Routes) -> Split:
        return self.compiler.split(self.exchange, routes)


class PartPlace(NamedTuple):
    """Where requests have a part. The part's raw text is the prefix and then a value."""

    shape: Shape | None  # None for a header or a cookie, which means the same in every shape.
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


@dataclass(slots=True)
class Batch:
    """Some consecutive exchanges. `lines`, `sessions` and `is_last` have an entry for each."""

    rows: Rows
    lines: Ints
    sessions: Ints
    is_last: Mask
    targets: Targets | None  # Only if a log gave all the rows.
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

    def runs(self, routes: Routes) -> Iterator[list[tuple[CapturedRequest, Split]]]:
        """All the requests with their parts, some hundreds at a time.

        Python does one small job for many requests about twice as fast as it does many jobs for
        each in turn, since the code stays in the processor's caches. So a stage takes each of its
        jobs through a whole run.
        """
        requests = self.requests()
        while run := list(islice(requests, _RUN)):
            yield [(each, each.compiler.split(each.exchange, routes)) for each in run]

    def columns(
        self, numbers: Ints, shapes: Sequence[Shape], routes: Routes, apart: Mask | None = None
    ) -> tuple[list[PartColumn], Mask]:
        """Split a log's rows into columns of the parts that `Http.split` would give.

        Also returns the *loose* rows, which are in no column and must be handled one by one.
        `numbers` gives each row's index in `shapes`. The rows of `apart` are loose in any case.
        """
        rows, targets = self.rows, self.targets
        assert targets
        loose = targets.is_odd | rows.body.where(bool) | (rows.flags & Flag.ENDLESS != 0)
        loose |= np.bincount(numbers)[numbers] < _LEAST_ROWS
        loose |= rows.headers.numbers(len) > _MAX_HEADERS
        if apart is not None:
            loose |= apart
        others = [_query_columns(targets, numbers, shapes, loose), _header_columns(rows, loose)]
        for listed in others:
            sizes = np.bincount(listed.places.codes)[listed.places.codes]
            loose[listed.rows[sizes < _LEAST_ROWS]] = True
        columns = list(_path_columns(rows, targets, numbers, shapes, routes, loose))
        columns += (column for listed in others for column in listed.columns(loose))
        return sorted(columns, key=lambda each: (each.rows[0], each.positions[0])), loose


def _path_columns(
    batch: Rows,
    targets: Targets,
    numbers: Ints,
    shapes: Sequence[Shape],
    routes: Routes,
    loose: Mask,
) -> Iterator[PartColumn]:
    """A column for each value in a route's path. Rows that do not fit are marked in `loose`."""
    usual = np.flatnonzero(~loose)
    for number, among in groups(numbers[usual]):
        shape, rows = shapes[number], usual[among]
        slots = routes.named(shape.origin, shape.method, shape.segments).slots
        names = [name for _, name in slots]
        path = batch.target.at(rows[0]).partition("?")[0]
        if shape.segments == OTHER or names != [name for _, name, _ in path_parts(path, slots)]:
            loose[rows] = True
            continue
        for index, name in slots:
            values = targets.segments[targets.paths.starts[rows] + index].used()
            yield PartColumn(
                PartPlace(shape, "path", name), rows, np.full(len(rows), index), values
            )


@dataclass(slots=True)
class _Listed:
    """All the query pairs or all the headers of a batch, in flat arrays, row after row."""

    rows: Ints
    positions: Ints
    places: Coded[PartPlace]
    values: Coded[str]

    def columns(self, loose: Mask) -> Iterator[PartColumn]:
        usual = np.flatnonzero(~loose[self.rows])
        for number, among in groups(self.places.codes[usual]):
            at, place = usual[among], self.places.values[number]
            yield PartColumn(place, self.rows[at], self.positions[at], self.values[at].used())


def _query_columns(
    targets: Targets, numbers: Ints, shapes: Sequence[Shape], loose: Mask
) -> _Listed:
    rows, positions, members = targets.queries.members(without=loose)
    prefixes = targets.names[members]
    firsts, codes = distinct(numbers[rows], prefixes.codes)
    named = zip(picked(shapes, numbers[rows[firsts]]), prefixes[firsts].tolist(), strict=True)
    places = [PartPlace(shape, "query", "", prefix) for shape, prefix in named]
    return _Listed(rows, _QUERY + positions, Coded(codes, places), targets.values[members])


def _header_columns(batch: Rows, loose: Mask) -> _Listed:
    headers = Coded.of(list(chain.from_iterable(batch.headers.values)))
    of_rows = Lists.of(ints(map(len, batch.headers.values)), batch.headers.codes)
    rows, positions, members = of_rows.members(without=loose)
    # A header has any number of parts: Host has none, and Cookie has several.
    lists = [header_parts((header,)) for header in headers.values]
    parts = Coded.of(list(chain.from_iterable(lists)))
    of_headers = Lists.of(ints(map(len, lists)), headers.codes[members])
    owners, inner, members = of_headers.members(without=loose[rows])
    rows, positions = rows[owners], positions[owners] << _PARTS_OF_A_HEADER | inner
    places = parts[members].map(lambda part: PartPlace(None, *part[:2]))
    values = Coded(parts.codes[members], [raw for _, _, raw in parts.values])
    return _Listed(rows, _HEADERS + positions, places, values)
