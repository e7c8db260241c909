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

# The sections that the log itself supplies.
_FROM_THE_LOG = ("path", "query", "odd_query", "whole_query")
_CONDITIONS = ("if-none-match", "if-modified-since")
_IN_THE_HEAD = ("header", "cookie", "jar")
_MOVED_ITEMS_REMEMBERED = 20_000
_NOT_FOUND = (404, 410)


class _NoSource(Exception):
    """The logged session has not had the reply that a value comes from."""


@dataclass(slots=True)
class _SessionState:
    """What one logged session has been given so far."""

    # The ordinal of each generated value, by the example's ordinal. Under `~ordinal` is the line
    # that generated it.
    fresh: dict[int, int] = field(default_factory=dict)
    # Records invented for this session, by kind and parent.
    own: dict[tuple[RecordKind, int], int] = field(default_factory=dict)
    is_logged_out: bool = False  # It logged out, and has not logged in again.


class _PatternItem(NamedTuple):
    """An item of a pattern that a logged request may lack."""

    item: Item
    name: str  # In lower case.
    # The links, records and generated values that differ for each logged session.
    sources: tuple[object, ...]


class _Pattern(NamedTuple):
    """What a request of the example gives the logged ones, worked out once."""

    request: Request
    query: dict[Slot, _PatternItem]  # The parameters that it took from a reply.
    rest: list[_PatternItem]
    cookies: list[Item]  # Those that a login gives.


class Examples:
    """Call `learn` for each request of the example, then `complete` for each logged one."""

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
        self._sessions: dict[int, _SessionState] = {}
        self._popular: dict[RecordKind, int] = {}
        self._depends: set[int] = set()
        self._request: Request
        self._pattern: Request
        self._session = _SessionState()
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
        self._session = session = self._sessions.get(request.session) or self._sessions.setdefault(
            request.session, _SessionState()
        )
        if request.is_last:
            del self._sessions[request.session]
        self._popular.update(self._planned.records.values())
        patterns = self._patterns.get(shape)
        if not patterns:
            self.unvisited[shape.label] += 1
        if (choice := (shape, request.exchange.status)) not in self._chosen:
            best = _best(patterns, request) if patterns else self._usual.get(shape.origin)
            self._chosen[choice] = self._as_pattern(best) if best else None
        if pattern := self._chosen[choice]:
            self._request, self._pattern, self._depends = request, pattern.request, set()
            self._fill(request, pattern, is_same_shape=bool(patterns))
        if shape in accounts.leaving or shape in accounts.entering:
            session.is_logged_out = shape in accounts.leaving or (
                session.is_logged_out and shape.reads
            )
        return request

    def _as_pattern(self, request: Request) -> _Pattern:
        query, rest = dict[Slot, _PatternItem](), []
        for item in request.draft.items:
            sources = dict.fromkeys(sources_in(item.tree))
            moving = tuple(
                each for each in sources if isinstance(each, GeneratedRef | RecordRef | Link)
            )
            given = _PatternItem(item, item.slot.name.lower(), moving)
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

    def _fill(self, request: Request, parts: _Pattern, is_same_shape: bool) -> None:
        """Add the pattern's items to a logged request.

        A pattern of another shape gives only its headers and cookies.
        """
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
                    items += self._header(given, is_same_shape and pattern.exchange.method != "GET")
            elif is_same_shape:
                items.append(self._needed(given))
        if parts.cookies:
            items += self._login_cookies(parts.cookies, items)
        if not is_same_shape:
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
        """Whether the logged status may be due to the request's body, which the log lacks."""
        status = request.exchange.status
        may_be = 200 <= status < 499 and status not in (*_NOT_FOUND, 429)
        return may_be and bool(self._pattern.exchange.body) and self._pattern.exchange.status < 400

    def _in_query(self, logged: Item, given: _PatternItem | None) -> Item:
        return self._needed(given) if given and isinstance(logged.tree, str) else logged

    def _in_this_session(self, given: _PatternItem) -> Item:
        """The item, with its sources moved to the logged session.

        Raises _NoSource. The result is cached, since a session sends one token in many rows.
        """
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

    def _header(self, given: _PatternItem, is_needed: bool) -> list[Item]:
        """The header, or nothing if the session has no source for it."""
        try:
            return [self._in_this_session(given)]
        except _NoSource:
            is_credential = given.name == "authorization" or self._session.is_logged_out
            if is_needed and not is_credential and self._request.exchange.status < 400:
                self._planned.is_half_finished = True
            return []

    def _needed(self, given: _PatternItem) -> Item:
        """The item. If the session has no source for it, the request is left out."""
        try:
            return self._in_this_session(given)
        except _NoSource:
            self._planned.is_half_finished = True
            return Item(given.item.slot, "")

    def _login_cookies(self, cookies: list[Item], items: list[Item]) -> list[Item]:
        """The login's cookies, as inputs, for a session that was logged in when the log began."""
        if self._request.session in self._plan.accounts.anonymous or self._lacks_credentials():
            return []
        written = [item.slot for item in items]
        return [cookie for cookie in cookies if cookie.slot not in written]

    def _lacks_credentials(self) -> bool:
        """Whether the log shows that this request carried no good credentials."""
        return self._session.is_logged_out or self._request.exchange.status == 401

    def _moved(self, source: object) -> object:
        match source:
            case GeneratedRef():
                return self._generated(source)
            case RecordRef():
                return self._record(source)
            case Link():
                return self._link(source)
        return source

    def _generated(self, fresh: GeneratedRef) -> GeneratedRef:
        """A new value at the request that generates it, and the same one in later requests."""
        ordinals, line = self._session.fresh, self._request.line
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
        if (kind, parent) not in self._session.own:
            self._session.own[kind, parent] = kind.add(parent)
        return self._session.own[kind, parent]

    def _link(self, link: Link) -> Link | InputRef:
        """Move a link to the session's own latest reply, or else to an input. Raises _NoSource."""
        rule = self._rules.get(link.source) if link.source else None
        if rule and rule.input and self._lacks_credentials():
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
        """The shapes whose replies can feed a link. A CSRF token may be on many pages."""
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
    """The example's request to copy: a successful one, with the logged status if possible."""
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
