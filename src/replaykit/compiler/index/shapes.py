"""The shape of each request: its route, and the operation that its query or body names."""

from __future__ import annotations

import re
from collections import Counter

import numpy as np

from replaykit.bulk.columns import Coded, Ints, distinct, ints
from replaykit.compiler.index.routes import Route, Routes
from replaykit.correlate.entities import GRAPHQL_OPERATION, is_graphql_query, operation_in
from replaykit.correlate.table import CaptureTable, Shape
from replaykit.traffic.exchange import Exchange, Flag
from replaykit.traffic.rows import Rows

_QUERIES_SAMPLED = 20_000
_MAX_OPERATIONS = 200  # A parameter with more values holds data.
_MAX_SHAPES = 20_000
_LEAST_ROWS = 3  # A value must be sent this often to show which parameters go with it.
_SIMILAR_SIZE = 0.15  # A logged reply within this share of an example's size matches it.
_WORD = re.compile(r"[A-Za-z_][A-Za-z_./:-]{0,60}")
_SENDS_A_WORD = re.compile(f"={_WORD.pattern}(?:&|$)")

# For each value of a parameter: how many requests sent it, and the names that all of them sent.
_Companions = dict[str, tuple[int, frozenset[str]]]


class Operations:
    """Finds the parameters that choose what a route does, as `action` does in `/?action=edit`.

    Such a parameter decides which others go with it. A filter's values do not.
    """

    def __init__(self) -> None:
        self._companions: dict[tuple[str, str], dict[str, _Companions]] = {}
        self._room = _QUERIES_SAMPLED

    def observe(self, exchange: Exchange) -> None:
        if self._room and "?" in exchange.target and exchange.protocol == "http":
            self._observe(exchange.origin, exchange.target)

    def observe_logged(self, rows: Rows) -> None:
        if self._room:
            asking = np.flatnonzero(rows.target.where(lambda target: "?" in target))[: self._room]
            origins, targets = rows.origin[asking].tolist(), rows.target[asking].tolist()
            for origin, target in zip(origins, targets, strict=True):
                self._observe(origin, target)

    def _observe(self, origin: str, target: str) -> None:
        self._room -= 1
        path, _, query = target.partition("?")
        if not _SENDS_A_WORD.search(query):
            return
        pairs = [pair.partition("=") for pair in query.split("&")[:32]]
        names = frozenset([name for name, _, _ in pairs])
        for name, _, value in pairs:
            if _WORD.fullmatch(value):
                values = self._companions.setdefault((origin, path), {}).setdefault(name, {})
                rows, always = values.get(value, (0, names))
                values[value] = rows + 1, always & names

    def selectors(self) -> dict[str, frozenset[str]]:
        """The names of those parameters, by path."""
        found: dict[str, frozenset[str]] = {}
        for (_, path), parameters in self._companions.items():
            if names := [name for name, values in parameters.items() if _selects(name, values)]:
                found[path] = found.get(path, frozenset()).union(names)
        return found


def _selects(name: str, values: _Companions) -> bool:
    """Whether a parameter's values come with different sets of other parameters."""
    companion_sets = {always for rows, always in values.values() if rows >= _LEAST_ROWS}
    return (len(companion_sets) > 1 or name == GRAPHQL_OPERATION) and len(values) <= _MAX_OPERATIONS


class Shapes:
    """Gives each request its `Shape`, and adds new ones to the table."""

    def __init__(self, table: CaptureTable, selectors: dict[str, frozenset[str]]) -> None:
        self._table, self.selectors = table, selectors
        self._shapes: dict[Route | tuple[Route, str], Shape] = {}
        self._of_examples: dict[tuple[Route, str], list[Shape]] = {}
        self._sizes: dict[Shape, set[int]] = {}  # Of the examples' replies.
        self._turns: Counter[tuple[int, Route | None]] = Counter()

    def of(self, route: Route, exchange: Exchange, session: int) -> Shape:
        """Call it once for each request, in order."""
        asked = self.operation_of(exchange.target) if self.selectors else ""
        if exchange.flags & Flag.FROM_LOG and self._of_examples:
            self._turns[session, None] += 1
            if shapes := self._of_examples.get((route, asked)):
                return self._as_in_the_example(shapes, route, session, exchange.reply_size)
        operation = asked + operation_in(exchange.body) if exchange.body else asked
        if (
            operation
            and len(self._shapes) >= _MAX_SHAPES
            and (route, operation) not in self._shapes
        ):
            operation = ""
        key = (route, operation) if operation else route
        if not (shape := self._shapes.get(key)):
            reads = route.method in ("GET", "HEAD") or is_graphql_query(exchange.body)
            shape = self._shapes[key] = Shape(
                len(self._table.shapes), route.origin, route.method, route.segments, operation,
                route.label, reads and exchange.protocol == "http",
            )  # fmt: skip
            self._table.shapes.append(shape)
        if exchange.flags & Flag.EXAMPLE and operation != asked:
            if shape not in (known := self._of_examples.setdefault((route, asked), [])):
                known.append(shape)
            self._sizes.setdefault(shape, set()).add(
                len(exchange.reply_body) or exchange.reply_size
            )
        return shape

    def of_logged(self, rows: Rows, sessions: Ints, outlines: Ints, routes: Routes) -> Ints:
        """The number of each one's shape, for a batch of a log."""
        alike = [rows.origin.codes, rows.method.codes, outlines, rows.body.codes]
        if self._of_examples:  # Equal rows may get different shapes of the example.
            alike.append(np.arange(len(rows)))
        elif self.selectors:
            alike.append(rows.target.map(self.operation_of).codes)
        firsts, codes = distinct(*alike[:3])
        known = [routes.of(e.origin, e.method, e.target.partition("?")[0]) for e in rows[firsts]]
        firsts, variants = distinct(codes, *alike[3:])
        own = Coded(codes[firsts], known).tolist()
        shapes = map(self.of, own, rows[firsts], sessions[firsts].tolist())
        return ints(shape.number for shape in shapes)[variants]

    def _as_in_the_example(
        self, shapes: list[Shape], route: Route, session: int, size: int
    ) -> Shape:
        """Guess which of the example's operations a logged request was, since a log has no bodies.

        The one with the closest reply size wins. Failing that, a session takes them in the
        example's order.
        """
        if shapes[0].operation.endswith("password"):  # OAuth: a login comes first, renewals later.
            return shapes[0 if self._turns[session, None] == 1 else -1]
        gaps = {shape: min(abs(size - each) for each in self._sizes[shape]) for shape in shapes}
        if (gap := min(gaps.values())) < _SIMILAR_SIZE * size:
            shapes = [shape for shape in shapes if gaps[shape] == gap]
        self._turns[session, route] += 1
        return shapes[(self._turns[session, route] - 1) % len(shapes)]

    def operation_of(self, target: str) -> str:
        """The pairs of a query that choose the operation, as in `action=edit&module=task`."""
        path, _, query = target.partition("?")
        if not (names := self.selectors.get(path)):
            return ""
        return "&".join(sorted(p for p in query.split("&") if p.partition("=")[0] in names))
