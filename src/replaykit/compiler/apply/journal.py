"""What became of each value of some requests: for the stored evidence, and for a trial.

The entries hold captured text, so they stay in memory. `emit/explain/` writes the safe part.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from replaykit.bulk.columns import Ints, Mask, ints, ranks
from replaykit.compiler.apply.directed import request_nodes
from replaykit.compiler.draft import sources_in
from replaykit.compiler.index.routes import Routes
from replaykit.compiler.request import Request
from replaykit.correlate.links.linker import LinkChoice
from replaykit.correlate.sources import LinkOr
from replaykit.correlate.table import Shape
from replaykit.fields.node import Form, Node, Value
from replaykit.sanitize.decide.survey import Field
from replaykit.traffic.exchange import Exchange, Flag

_ROWS_OF_A_SHAPE = 20
_FIRST_ROWS = 300  # As many as chains can have.
_MAX_ENTRIES = 5000
_VALUES_OF_A_REQUEST = 400
_IN_THE_HEAD = ("header.", "cookie.", "path.", "query.")


class ValueDecision(NamedTuple):
    field: Field
    node: Node
    result: Value | None
    by_policy: bool
    choice: LinkChoice | None = None  # Of a link that is a guess.
    is_left: bool = False  # Whether it is not written, since the submitted form or object holds it.

    @property
    def source(self) -> object:
        """What fills the value at replay; None for a fixed text."""
        source = next(sources_in(self.result), None)
        return source.link if isinstance(source, LinkOr) else source


@dataclass(slots=True)
class JournalEntry:
    line: int
    session: int
    shape: Shape
    decisions: list[ValueDecision]
    exchange: Exchange | None  # Kept only for the lines that a trial asked for.


class Journal:
    """Keeps decisions for the first requests of each shape, for logins, and for `watched` lines."""

    def __init__(self, routes: Routes, watched: Container[int], logins: Container[int]) -> None:
        self.entries: dict[int, JournalEntry] = {}
        self._routes, self._watched, self._logins = routes, watched, logins
        # A log has no bodies, so its requests have the decisions of an example's.
        self._bodies: dict[Shape, list[ValueDecision]] = {}
        self._rows: Counter[Shape] = Counter()
        self._open: tuple[Shape, list[ValueDecision]] | None = None
        # A part that repeats is rewritten only once, so its decisions are looked up later.
        self._known: dict[tuple[str, str, str], ValueDecision] = {}

    def wanted(self, lines: Ints, numbers: Ints, shapes: Sequence[Shape]) -> Mask:
        """The rows of a batch that `begin` may want. `numbers` are those of their shapes."""
        noted = ints(self._rows[shape] for shape in shapes)[numbers] + ranks(numbers)
        wanted = (noted < _ROWS_OF_A_SHAPE) | (lines <= _FIRST_ROWS)
        wanted &= len(self.entries) < _MAX_ENTRIES
        for named in filter(None, (self._watched, self._logins)):
            wanted |= np.array([line in named for line in lines.tolist()], bool)
        return wanted

    def wants(self, line: int, shape: Shape) -> bool:
        is_early = self._rows[shape] < _ROWS_OF_A_SHAPE or line <= _FIRST_ROWS
        is_named = line in self._watched or line in self._logins
        return is_named or (is_early and len(self.entries) < _MAX_ENTRIES)

    def begin(self, line: int, shape: Shape) -> list[ValueDecision] | None:
        """The list to put a request's decisions in; None if the journal does not want them."""
        if self.wants(line, shape):
            self._rows[shape] += 1
            self._open = shape, []
            return self._open[1]
        self._open = None
        return None

    def add(self, request: Request) -> None:
        if not self._open:
            return
        (shape, noted), line = self._open, request.line
        own = [each for each in noted if not _is_a_kept_name(each)][:_VALUES_OF_A_REQUEST]
        for each in own:
            if each.node.address.startswith(_IN_THE_HEAD):
                self._known[each.field.scope, each.node.address, each.node.text] = each
        decisions = [*self._repeated(request, {each.node.address for each in own}), *own]
        if request.exchange.flags & Flag.FROM_LOG:
            decisions += self._bodies.get(shape, ())
        elif shape not in self._bodies:
            self._bodies[shape] = [d for d in own if not d.node.address.startswith(_IN_THE_HEAD)]
        is_kept = line in self._watched or (bool(self._watched) and line in self._logins)
        exchange = request.exchange if is_kept else None
        self.entries[line] = JournalEntry(line, request.session, shape, decisions, exchange)

    def _repeated(self, request: Request, decided: set[str]) -> Iterator[ValueDecision]:
        """The earlier decisions for values that came from a cache, and so were not noted again."""
        route, parts = request.compiler.split(request.exchange, self._routes)
        roots = [
            root for part in parts if part[0] != "body" for root in request.compiler.nodes(part)
        ]
        for node in request_nodes(roots):
            scope = "" if node.address.startswith(("header.", "cookie.")) else route.label
            if node.address not in decided:
                if known := self._known.get((scope, node.address, node.text)):
                    yield known._replace(node=node)


def _is_a_kept_name(decision: ValueDecision) -> bool:
    node = decision.node
    return node.form is Form.KEY and decision.result == node.text
