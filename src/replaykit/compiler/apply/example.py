"""`--example`: a log's requests get the headers, bodies and links of one person's HAR.

The example is rewritten first, like any capture. Each of its requests is then the pattern for the
logged requests of its shape. The log keeps its own path and query. In the rest, a link moves to
the logged session's own latest reply of that shape, a record becomes the one that the session
last used, and a generated value is generated again.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from replaykit.compiler.apply.planned import Planned
from replaykit.compiler.draft import (
    Draft,
    Item,
    Slot,
    slot_named,
    sources_in,
    tree_with,
    with_sources,
)
from replaykit.compiler.http.expect import status_outcome
from replaykit.compiler.plan import Plan
from replaykit.compiler.request import Request
from replaykit.correlate.records.model import NO_PARENT, RecordKind
from replaykit.correlate.rules import FieldId, FieldRule
from replaykit.correlate.sources import (
    ExtractionRule,
    GeneratedRef,
    InputRef,
    Link,
    LinkOr,
    RecordRef,
    ReplySource,
)
from replaykit.correlate.table import CaptureTable, Shape
from replaykit.fields.extract import NotFound, compile_extractor
from replaykit.fields.http import request_cookies
from replaykit.fields.node import Placeholder, Value
from replaykit.fields.reply import Reply

_FROM_THE_LOG = ("path", "query", "odd_query", "whole_query")
_CONDITIONS = ("if-none-match", "if-modified-since")
_IN_THE_HEAD = ("header", "cookie", "jar")
_MOVED_ITEMS_REMEMBERED = 20_000
_NOT_FOUND = (404, 410)


class _NoSource(Exception):
    """The logged session has not had the reply that a value comes from."""


@dataclass(slots=True)
class _Visit:
    fresh: dict[int, int] = field(default_factory=dict)  # By the example's ordinal.
    own: dict[tuple[RecordKind, int], int] = field(default_factory=dict)  # By kind and parent.
    has_left: bool = False  # It logged out, and has not logged in again.


class _Given(NamedTuple):
    """An item of a pattern that a logged request may lack."""

    item: Item
    name: str  # In lower case.
    sources: tuple[object, ...]  # Those that move to the logged session.


class _Pattern(NamedTuple):
    """What a request of the example gives the logged ones, worked out once."""

    request: Request
    query: dict[Slot, _Given]  # The parameters that it took from a reply.
    rest: list[_Given]
    cookies: list[Item]  # Those that a login gives.


class Examples:
    def __init__(
        self,
        plan: Plan,
        table: CaptureTable,
        planned: Planned,
        first_ordinal: int,
        caveats: Counter[str],
    ) -> None:
        """`first_ordinal` is above those of the values that the captures made up."""
        self._plan, self._table, self._planned, self._caveats = plan, table, planned, caveats
        self._ordinals = count(first_ordinal)
        self._patterns: dict[Shape, list[Request]] = {}
        self._made_up_on: dict[int, int] = {}  # The line that first used each generated value.
        self._rules: dict[ReplySource, FieldRule] = {}
        for rule in sorted(plan.rules.values(), key=lambda rule: bool(rule.input)):
            self._rules |= dict.fromkeys(rule.sources, rule)
        self._alternatives: dict[ExtractionRule, list[Shape]] = {}
        self._usual: dict[str, Request] = {}  # By origin: a plain read of a logged-in person.
        self._chosen: dict[tuple[Shape, int], _Pattern | None] = {}  # By the logged status.
        self._moved_items: dict[tuple[object, ...], Item] = {}
        self._visits: dict[int, _Visit] = {}
        self._popular: dict[RecordKind, int] = {}
        self._depends: set[int] = set()
        self._request: Request
        self._pattern: Request
        self._visit = _Visit()
        self.unvisited: Counter[str] = Counter()

    def learn(self, request: Request) -> None:
        shape = self._table.shape(request.line)
        self._patterns.setdefault(shape, []).append(request)
        for item in request.draft.items:
            for source in sources_in(item.tree):
                if isinstance(source, GeneratedRef):
                    self._made_up_on.setdefault(source.ordinal, request.line)
        logins = self._plan.accounts.logins
        is_logged_in = not logins or request.line > max(logins[0].lines)
        if shape.reads and is_logged_in and self._table.succeeded(request.line):
            self._usual.setdefault(shape.origin, request)

    def complete(self, request: Request) -> Request:
        """The logged request, with what only the example shows."""
        shape, accounts = self._table.shape(request.line), self._plan.accounts
        self._visit = visit = self._visits.get(request.session) or self._visits.setdefault(
            request.session, _Visit()
        )
        if request.is_last:
            del self._visits[request.session]
        self._popular.update(self._planned.records.values())
        patterns = self._patterns.get(shape)
        if not patterns:
            self.unvisited[shape.label] += 1
        if (choice := (shape, request.exchange.status)) not in self._chosen:
            best = _best(patterns, request) if patterns else self._usual.get(shape.origin)
            self._chosen[choice] = self._taken_apart(best) if best else None
        if pattern := self._chosen[choice]:
            self._request, self._pattern, self._depends = request, pattern.request, set()
            self._fill(request, pattern, is_its_own=bool(patterns))
        if shape in accounts.leaving or shape in accounts.entering:
            visit.has_left = shape in accounts.leaving or (visit.has_left and shape.reads)
        return request

    def _taken_apart(self, request: Request) -> _Pattern:
        query, rest = dict[Slot, _Given](), []
        for item in request.draft.items:
            sources = dict.fromkeys(sources_in(item.tree))
            moving = tuple(
                each for each in sources if isinstance(each, GeneratedRef | RecordRef | Link)
            )
            given = _Given(item, item.slot.name.lower(), moving)
            if item.slot.section not in _FROM_THE_LOG:
                rest.append(given)
            elif item.slot.section == "query":
                query.pop(item.slot, None)
                if sources and not any(isinstance(source, RecordRef) for source in sources):
                    query[item.slot] = given
        cookies = [
            Item(slot_named("cookie", name), (Placeholder(InputRef(input_name)),))
            for name, _ in request_cookies(request.exchange.headers)
            if (input_name := self._plan.accounts.inputs.get(FieldId(None, f"cookie.{name}")))
        ]
        return _Pattern(request, query, rest, cookies)

    def _fill(self, request: Request, parts: _Pattern, is_its_own: bool) -> None:
        draft, exchange, pattern = request.draft, request.exchange, parts.request
        items = draft.items
        if parts.query:  # Such as a one-time code.
            items[:] = [self._in_query(item, parts.query.get(item.slot)) for item in items]
        logged = [item.slot.name.lower() for item in items if item.slot.section == "header"]
        for given in parts.rest:
            if given.item.slot.section in _IN_THE_HEAD:
                name = given.name
                is_unwanted = name == "referer" or (name in _CONDITIONS and exchange.status != 304)
                if name not in logged and not is_unwanted:
                    items += self._header(given, is_its_own and pattern.exchange.method != "GET")
            elif is_its_own:
                items.append(self._needed(given))
        if parts.cookies:
            items += self._login_cookies(parts.cookies, items)
        if not is_its_own:
            return
        if exchange.status != pattern.exchange.status and self._was_about_the_body(request):
            # The example's body is a good one, so it will not be refused as this request's was.
            self._caveats["refusal_not_replayed"] += 1
            exchange = exchange._replace(status=pattern.exchange.status)
        is_alike = exchange.status == pattern.exchange.status
        outcome = pattern.draft.outcome if is_alike else status_outcome(exchange.status)
        request.draft = Draft(
            draft.route, pattern.draft.variant, items, outcome, pattern.draft.notes
        )
        request.exchange, request.depends = exchange, request.depends | self._depends

    def _was_about_the_body(self, request: Request) -> bool:
        status = request.exchange.status
        may_be = 200 <= status < 499 and status not in (*_NOT_FOUND, 429)
        return may_be and bool(self._pattern.exchange.body) and self._pattern.exchange.status < 400

    def _in_query(self, logged: Item, given: _Given | None) -> Item:
        return self._needed(given) if given and isinstance(logged.tree, str) else logged

    def _in_this_session(self, given: _Given) -> Item:
        """A session repeats its token for long, so an item is shared by all rows that have it."""
        if not given.sources:
            return given.item
        moved = tuple(map(self._moved, given.sources))
        if not (item := self._moved_items.get(key := (given.item, *moved))):
            if len(self._moved_items) > _MOVED_ITEMS_REMEMBERED:
                self._moved_items.clear()
            changes = dict(zip(given.sources, moved, strict=True))
            item = with_sources(given.item, lambda source: changes.get(source, source))
            if not any(isinstance(source, GeneratedRef | LinkOr) for source in moved):
                self._moved_items[key] = item
        return item

    def _header(self, given: _Given, is_needed: bool) -> list[Item]:
        try:
            return [self._in_this_session(given)]
        except _NoSource:
            is_credential = given.name == "authorization" or self._visit.has_left
            if is_needed and not is_credential and self._request.exchange.status < 400:
                self._planned.is_half_finished = True
            return []

    def _needed(self, given: _Given) -> Item:
        try:
            return self._in_this_session(given)
        except _NoSource:
            self._planned.is_half_finished = True
            return Item(given.item.slot, "")

    def _login_cookies(self, cookies: list[Item], items: list[Item]) -> list[Item]:
        """The example's jar held them. A session that began logged in gets them from set-up."""
        if self._request.session in self._plan.accounts.anonymous or self._is_a_stranger():
            return []
        written = [item.slot for item in items]
        return [cookie for cookie in cookies if cookie.slot not in written]

    def _is_a_stranger(self) -> bool:
        """Whether the log shows that this request carried no good credentials."""
        return self._visit.has_left or self._request.exchange.status == 401

    def _moved(self, source: object) -> object:
        match source:
            case GeneratedRef():
                return self._fresh(source)
            case RecordRef():
                return self._record(source)
            case Link():
                return self._link(source)
        return source

    def _fresh(self, fresh: GeneratedRef) -> GeneratedRef:
        """New for each request that makes it up, and the same wherever the session repeats it."""
        ordinals, line = self._visit.fresh, self._request.line
        is_made_here = self._made_up_on[fresh.ordinal] == self._pattern.line
        if fresh.ordinal not in ordinals or (is_made_here and ordinals.get(~fresh.ordinal) != line):
            ordinals[fresh.ordinal], ordinals[~fresh.ordinal] = next(self._ordinals), line
        return replace(fresh, ordinal=ordinals[fresh.ordinal])

    def _record(self, given: RecordRef) -> object:
        kind = given.key.kind
        record = self._latest(kind)
        if not (source := self._planned.source_of(given.key, record)):
            raise _NoSource
        self._planned.records[given.key.name, record] = kind, record
        return source

    def _latest(self, kind: RecordKind) -> int:
        """The record that the request names, or that its session used last, or that anyone did."""
        named = dict(self._planned.records.values())
        parent = self._latest(kind.parent) if kind.parent else NO_PARENT
        is_shared = not (kind.is_personal or kind.is_transient)
        popular = self._popular if is_shared and not kind.parent else {}
        for records in (named, self._planned.history.records, popular):
            if kind in records and (kind in named or kind.parents[records[kind]] == parent):
                return records[kind]
        self._caveats["record_guessed"] += 1
        if (kind, parent) not in self._visit.own:
            self._visit.own[kind, parent] = kind.add(parent)
        return self._visit.own[kind, parent]

    def _link(self, link: Link) -> Link | InputRef:
        rule = self._rules.get(link.source) if link.source else None
        if rule and rule.input and self._is_a_stranger():
            raise _NoSource
        options = [(shape, link.extraction) for shape in self._shapes_with(link)]
        if rule and rule.input:  # A token comes from the login, or from its latest renewal.
            options += [
                (s.shape, e.extraction)
                for s, e in rule.sources.items()
                if isinstance(s.shape, Shape)
            ]
        line, extraction = max(
            ((self._line_of(s), r) for s, r in options), key=lambda each: each[0]
        )
        if line:
            self._depends.add(line)
            where = tuple((key, tree_with(value, self._moved)) for key, value in extraction.where)
            near: Value | None = extraction.near and tree_with(extraction.near, self._moved)
            return Link(
                line, replace(extraction, where=where, near=near) if where or near else extraction
            )
        is_anonymous = self._request.session in self._plan.accounts.anonymous
        is_entering = self._table.shape(self._request.line) in self._plan.accounts.entering
        if rule and rule.input and not (is_anonymous and is_entering):
            return InputRef(rule.input)
        raise _NoSource

    def _line_of(self, shape: Shape) -> int:
        """The session's latest request of a shape; about the same record, if both name one."""
        history, keys = self._planned.history, self._plan.records.keys
        kinds = {keys[place].kind for place in shape.fields.values() if place in keys}
        about = [each for each in self._planned.records.values() if each[0] in kinds]
        if not about:
            return history.latest.get(shape, 0)
        return history.latest_about.get((shape, *max(about, key=lambda each: each[0].depth)), 0)

    def _shapes_with(self, link: Link) -> list[Shape]:
        """A token that the example took from one page may stand on others too."""
        own, extraction = self._table.shape(link.line), link.extraction
        if not extraction.secret or extraction.extractor.json:
            return [own]
        if extraction not in self._alternatives:
            self._alternatives[extraction] = [
                shape
                for shape, patterns in self._patterns.items()
                if _holds(patterns[0], extraction)
            ]
        return [own, *self._alternatives[extraction]]


def _best(patterns: list[Request], request: Request) -> Request:
    status = request.exchange.status
    accepted = [each for each in patterns if each.exchange.status < 400] or patterns
    return next((each for each in accepted if each.exchange.status == status), accepted[0])


def _holds(pattern: Request, extraction: ExtractionRule) -> bool:
    exchange = pattern.exchange
    try:
        reply = Reply(exchange.status, exchange.reply_headers, exchange.reply_body, {})
        compile_extractor(extraction.extractor)(reply)
    except NotFound:
        return False
    return True
