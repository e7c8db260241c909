"""The plan, applied to the current request: its records, its cursor, and whether it can be sent."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import replace

import msgspec

from replaykit.compiler.plan import Plan
from replaykit.correlate.entities import slug
from replaykit.correlate.records.model import RecordKey, RecordKind
from replaykit.correlate.records.nesting import IN_REQUEST, Occurrence
from replaykit.correlate.records.numbering import record_of
from replaykit.correlate.request_index import RequestIndex
from replaykit.correlate.rules import RuleAction, field_id
from replaykit.correlate.sources import ExtractionRule, Link, LinkOr, Omitted, RecordRef
from replaykit.correlate.table import CaptureTable, RequestField, Shape
from replaykit.fields.node import Node, Placeholder, Value

Source = RecordRef | Link | LinkOr | Omitted
_OMITTED = Omitted()
# The fallbacks for which a shape's requests need this module at all.
_PLANNED = (RuleAction.LEAVE_OUT, RuleAction.OMIT, RuleAction.INPUT, RuleAction.RECORD)
_RECENT = 30  # How many of a session's requests are searched for a number that a reply gave.


class RequestHistory(msgspec.Struct, eq=False):
    """What a session has sent so far. It holds only successful requests that will be replayed."""

    latest: dict[Shape, int] = msgspec.field(default_factory=dict)  # The last line of each shape.
    recent: deque[int] = msgspec.field(default_factory=lambda: deque(maxlen=_RECENT))
    # The same, for each record that the request named.
    latest_about: dict[tuple[Shape, RecordKind, int], int] = msgspec.field(default_factory=dict)
    records: dict[RecordKind, int] = msgspec.field(
        default_factory=dict
    )  # The last one used of each kind.

    def add(self, line: int, shape: Shape, records: Iterable[tuple[RecordKind, int]]) -> None:
        self.latest[shape] = line
        self.recent.appendleft(line)
        for kind, record in records:
            self.latest_about[shape, kind, record] = line
            self.records[kind] = record


class Planned:
    """Gives the sources that the plan has for a request's values.

    Call `begin`, ask about the values, and call `end`. `first` gives a source that overrides the
    correlator. `last` gives one to fall back on if the correlator finds none.
    """

    def __init__(
        self, plan: Plan, table: CaptureTable, requests: RequestIndex, inline: bool
    ) -> None:
        self._plan, self._table, self._requests, self._inline = plan, table, requests, inline
        self._shapes = {p.shape for p, rule in plan.rules.items() if rule.otherwise in _PLANNED}
        self._shapes.update(place.shape for place in plan.records.handed_on)
        # A log with no example has no replies, so it needs no history.
        self._remembers = table.has_replies and plan.is_incident
        self._histories: dict[int, RequestHistory] = {}
        self._left_out: set[int] = set()
        self._reference_fields = {
            (place.shape.label, place.address) for place in plan.records.keys if not place.segment
        }
        # These two are keyed by a value's address and hash.
        self._first: dict[tuple[str, int], Source] = {}
        self._last: dict[tuple[str, int], Source] = {}
        self._line = self._session = 0
        self.shape: Shape
        self.records: dict[tuple[str, int], tuple[RecordKind, int]] = {}  # By address and value.
        self.depends: set[int] = set()
        self.is_active = False  # Whether the plan may change any value of the request.
        # Whether the request continues work that began before the capture, and so is left out.
        self.is_half_finished = False

    @property
    def signature(self) -> tuple[Source, ...]:
        """Equal parts of two logged requests are rewritten alike if this is equal too."""
        return tuple(self._first.values())

    @property
    def history(self) -> RequestHistory:
        if not (history := self._histories.get(self._session)):
            history = RequestHistory()
            if self._remembers:
                self._histories[self._session] = history
        return history

    def needs_history(self, shape: Shape) -> bool:
        """Whether a shape's values may be taken from its session's earlier requests."""
        records = self._plan.records
        return any(p in records.cursors or p in records.handed_on for p in shape.fields.values())

    def begin(self, line: int, session: int, shape: Shape, has_sources: bool = False) -> None:
        """With `has_sources`, its replies explain every value, so it needs no fallbacks."""
        table, plan = self._table, self._plan
        self._line, self._session, self.shape = line, session, shape
        self.is_half_finished = line in plan.half_finished
        if self.is_active:
            self._first, self._last, self.records, self.depends = {}, {}, {}, set()
        self.is_active = shape in self._shapes and (plan.adapts or not has_sources)
        if not self.is_active:
            return
        keys, mentions = plan.records.keys, table.mentions(line)
        uses = [Occurrence(p, keys[p], value, IN_REQUEST) for p, value in mentions if p in keys]
        for use in uses:
            if (record := record_of(use, uses)) is not None:
                assert isinstance(use.place, RequestField)
                self._place_record(use.place, use.value, use.key, record)
        for place, value in mentions if plan.is_incident and plan.adapts else ():
            if place in plan.records.cursors:
                self._place_cursor(place, value)
            elif place in plan.records.handed_on and table.has_reply[line]:
                self._place_number(place, value)

    def end(self, is_last: bool) -> None:
        if self.is_half_finished:
            self._left_out.add(self._line)
        elif self._remembers and self._table.succeeded(self._line):
            self.history.add(self._line, self.shape, self.records.values())
        if is_last:
            self._histories.pop(self._session, None)

    def _place_record(self, place: RequestField, value: int, key: RecordKey, record: int) -> None:
        """Choose the source of a record's key, and whether it overrides the correlator."""
        plan, kind, spot = self._plan, key.kind, (place.address, value)
        self.records[spot] = kind, record
        is_logged = not self._table.has_reply[self._line]
        if self._line <= self._table.example_rows:
            self._first[spot] = RecordRef(key, record)
        elif not plan.is_incident:
            if kind.leads_on:
                self._last[spot] = RecordRef(key, record)
            elif not kind.search and (key.is_listed or (is_logged and kind.lists)):
                if record not in kind.made:
                    (self._first if is_logged else self._last)[spot] = RecordRef(key, record)
        elif (source := self.source_of(key, record)) is None:
            self.is_half_finished |= is_logged and plan.adapts
        else:
            is_sure = not isinstance(source, RecordRef) or (
                key.is_listed and not kind.is_new(record)
            )
            (self._first if is_logged or (is_sure and plan.adapts) else self._last)[spot] = source

    def source_of(self, key: RecordKey, record: int) -> RecordRef | Link | LinkOr | None:
        """Where a key comes from: the reply that made its record, or else set-up's binding.

        None for a short-lived record, such as a cart, that no replayed request makes.
        """
        kind, table = key.kind, self._table
        is_own = key.own and kind.owner(record) == table.person(self._line)
        bound: RecordRef | None = RecordRef(key.own if key.own and is_own else key, record)
        if kind.is_transient and self._plan.adapts:
            bound = None
        line = kind.made.get(record, 0)
        if not table.example_rows < line < self._line or line in self._left_out:
            return bound
        if not (column := kind.made_by[table.shape(line)].get(key)):
            return bound
        link = Link(line, ExtractionRule(key.name, column.extractor))
        if table.session[line] == self._session:
            self.depends.add(line)
            return link
        return bound if self._inline else LinkOr(link, bound, table.session[line])

    def _place_cursor(self, place: RequestField, value: int) -> None:
        """Take a cursor from the session's previous page. If there is none, omit it."""
        column, line = self._plan.records.cursors[place], self.history.latest.get(self.shape)
        spot = place.address, value
        if column and line and place.in_query and not self._inline:
            how = replace(column.extractor, pick=-1) if column.in_list else column.extractor
            self.depends.add(line)
            self._first[spot] = LinkOr(
                Link(line, ExtractionRule("next", how, optional=True)), _OMITTED
            )
        elif self._line > self._table.example_rows:
            (self._last if self._table.has_reply[self._line] else self._first)[spot] = _OMITTED

    def _place_number(self, place: RequestField, value: int) -> None:
        """Link a number, such as a version, to the recent reply that holds it."""
        columns, table = self._plan.records.handed_on[place], self._table
        for line in self.history.recent:
            for seen in table.sightings(line):
                if seen.value == value and (column := seen.column) in columns:
                    self.depends.add(line)
                    link = Link(line, ExtractionRule(slug(column.name), column.extractor))
                    self._last[place.address, value] = link
                    return
        is_first = all(column.shape not in self.history.latest for column in columns)
        self.is_half_finished |= is_first and not place.shape.reads and table.succeeded(self._line)

    def has_first(self, node: Node) -> bool:
        return (node.address, hash(node.text)) in self._first

    def first(self, node: Node, kept: bool) -> Source | None:
        source = self._first.get((node.address, hash(node.text)))
        return source if source and self._applies(source, node, kept) else None

    def last(self, node: Node, kept: bool) -> Source | None:
        source = self._last.get((node.address, hash(node.text)))
        return source if source and self._applies(source, node, kept) else None

    def _applies(self, source: Source, node: Node, kept: bool) -> bool:
        """Whether a planned source should be used.

        It should not for a constant in a recorded journey, or for a name that the client generated.
        """
        if kept and not self._plan.is_incident:
            return False
        if isinstance(source, RecordRef) and source.key.kind.search:
            return True
        made_up = self._requests.generated(node.text) if self._table.has_reply[self._line] else None
        if not made_up or self._line <= self._table.example_rows:
            return True
        maker = self._table.shape(made_up.line)
        places = [p for p, value in self._table.mentions(made_up.line) if value == hash(node.text)]
        return any((maker.label, place.address) in self._reference_fields for place in places)

    def may_be_absent(self, node: Node) -> bool:
        """Whether a value names a record, of which the target may have none."""
        plan = self._plan
        return plan.adapts and plan.is_incident and (node.address, hash(node.text)) in self.records

    def allow_absence(self, node: Node, value: Value) -> Value:
        """Make a link to an old record optional, since the target's reply may list none."""
        if not (self.may_be_absent(node) and isinstance(value, tuple) and len(value) == 1):
            return value
        placeholder = value[0]
        if isinstance(placeholder, Placeholder) and isinstance(link := placeholder.source, Link):
            if self._table.shape(link.line).reads:
                optional = replace(link, extraction=replace(link.extraction, optional=True))
                return (Placeholder(optional, placeholder.filters),)
        return value

    def lacks_source(self, node: Node) -> None:
        """Note that no reply gave a value. If its source preceded the capture, drop the request."""
        plan = self._plan
        rule = plan.rules.get(field_id(self.shape, node.address))
        if rule and rule.otherwise is RuleAction.LEAVE_OUT and plan.is_incident and plan.adapts:
            could_have = any(source.shape in self.history.latest for source in rule.sources)
            is_accepted = self._table.succeeded(self._line)
            if (
                is_accepted
                and (rule.key or not could_have)
                and self._line > self._table.example_rows
            ):
                self.is_half_finished = True
