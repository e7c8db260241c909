"""The `logins` and `records` sections: captured requests, turned into the steps of set-up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from replaykit.compiler.draft import Document, Item, sources_in, with_sources
from replaykit.compiler.emit.declarations import Declarations, Names
from replaykit.compiler.emit.steps import Step, StepSequence, WorkloadBody, step_names
from replaykit.compiler.plan import Plan
from replaykit.compiler.request import Request
from replaykit.correlate.logins.model import LoginFlow
from replaykit.correlate.records.model import Listing, RecordKey, RecordKind
from replaykit.correlate.sources import ANY_RECORD, InputRef, Link, LinkOr, RecordRef
from replaykit.correlate.table import CaptureTable, RequestField, Shape
from replaykit.fields.formats.urls import pair_names
from replaykit.fields.node import Placeholder
from replaykit.sanitize.gate import Gate
from replaykit.workload.review.evidence import login_step_name

_REQUESTS_COMPARED = 200  # Of each shape, for the one that makes the plainest step.
# These describe one visit of one person.
_PERSONAL_HEADERS = ("x-forwarded-for", "x-real-ip", "forwarded", "if-", "cf-connecting-ip")


class _Unusable(Exception):
    """A request needs a value that set-up will not have."""


class SetUp:
    def __init__(
        self,
        plan: Plan,
        table: CaptureTable,
        services: Mapping[str, str],
        gate: Gate,
    ) -> None:
        self._plan, self._table, self._services = plan, table, services
        self._gate = gate
        self._login_lines = {line for login in plan.accounts.logins for line in login.lines}
        self._logins: dict[int, Request] = {}
        self._writes: dict[Shape, int] = {}  # The first line of each in the load.
        self.step_of_line: dict[int, str] = {}  # For the logins' lines.
        self._reads: dict[Shape, list[Request]] = {
            each.shape: [] for kind in plan.records.kinds for each in (*kind.lists, *kind.reads)
        }
        self._inputs = {
            s: rule.input for rule in plan.rules.values() for s in rule.sources if rule.input
        }
        for login in plan.accounts.logins:
            for name, link in login.gives.items():
                if link.source:
                    self._inputs.setdefault(link.source, name)

    def wants(self, shape: Shape) -> bool:
        """Whether `see` still has to be given a shape's requests, other than logins."""
        seen = self._reads.get(shape)
        return seen is not None and len(seen) < _REQUESTS_COMPARED

    def see(self, request: Request) -> None:
        if request.line in self._login_lines:
            self._logins[request.line] = request
        shape = self._table.shape(request.line)
        if not shape.reads and request.line > self._table.example_rows:
            self._writes.setdefault(shape, request.line)
        if self.wants(shape) and request.exchange.status < 400:
            bare = request.exchange._replace(reply_body=b"")
            self._reads[shape].append(replace(request, exchange=bare))

    def sections(self, declarations: Declarations, body: WorkloadBody) -> Document:
        """Only what the load uses. The steps join `body`, to share its headers."""
        records: Document = {}
        while waiting := [kind for kind in declarations.kinds if kind.name not in records]:
            for kind in waiting:
                records[kind.name] = self._kind(kind, declarations, body)
        used = declarations.sections["input"]
        named = {entry.get("login") for entry in records.values()}
        logins = {
            login.name: self._login(login, declarations, body)
            for login in self._plan.accounts.logins
            if login.lines <= self._logins.keys()
            if login.name in named or not used.keys().isdisjoint(login.gives)
        }
        for entry in records.values():
            if entry.get("login") not in logins:
                entry.pop("login", None)
        order = [kind.name for kind in self._plan.records.kinds if kind.name in records]
        return {"logins": logins, "records": {name: records[name] for name in order}}

    def _login(self, login: LoginFlow, declarations: Declarations, body: WorkloadBody) -> Document:
        written = StepSequence(declarations, self._gate)

        def usable(source: object) -> object:
            is_given = isinstance(source, InputRef) and self._plan.accounts.login_for(source.name)
            is_elsewhere = isinstance(source, Link) and source.line not in written.steps
            if is_given or is_elsewhere or isinstance(source, RecordRef | LinkOr):
                raise _Unusable
            return source

        names = Names()
        for line in sorted(login.lines):
            draft, compiler = self._logins[line].draft, self._logins[line].compiler
            step = Step(compiler, draft.route, draft.variant, draft.outcome)
            items = list(_plain(draft.items, usable, keeps_referer=True))
            words = self._adopt(step, written.add(line, step, items), body)
            step.name = names.give(line, step_names([words])[0])
            self.step_of_line[line] = login_step_name(login.name, step.name)
        for name, link in login.gives.items():
            entry = declarations.sections["input"].setdefault(name, {})
            entry["secret"] = link.extraction.secret or name == next(iter(login.gives))
        for name in login.guesses:
            note = f"{name} is a guess: no session was seen to take it from this reply"
            written.steps[login.gives[name].line].notes[note] = None
        template = written.declarations.template
        gives = {name: template((Placeholder(link),)) for name, link in login.gives.items()}
        written.complete()
        return {"steps": list(written.documents.values()), "gives": gives}

    def _adopt(self, step: Step, action: Document, body: WorkloadBody) -> list[str]:
        """Make an action one of set-up's, and return the words for its name."""
        action.pop("read_for", None)
        service = self._services[step.route.origin]
        if len(self._services) > 1:
            action["service"] = service
        body.steps.setdefault((service, step.compiler), []).append(action)
        return step.compiler.name_words(action, step.route, step.variant)

    def _kind(self, kind: RecordKind, declarations: Declarations, body: WorkloadBody) -> Document:
        entry: Document = {
            "count": len(kind.parents) - len(kind.made),
            "keys": {key.name: "int" if key.is_integer else "string" for key in kind.keys},
            "search": kind.search,
            "in": kind.parent and kind.parent.name,
            "of": "account" * kind.is_owned,
            "login": "",
        }
        if kind.parent:
            declarations.kinds.setdefault(kind.parent, {})
        names = Names()
        for section, listings in (("lists", kind.lists), ("reads", kind.reads)):
            entry[section] = []
            for listing in listings:
                if not (found := self._plainest(kind, listing, is_list=section == "lists")):
                    continue
                read = Step.of(found[0])
                step = read.action(found[1], declarations)
                words = self._adopt(read, step, body)
                step["step"] = names.give((section, listing), step_names([words])[0])
                step["read_only"] = listing.shape.method != "GET"
                step |= _extractions(listing, is_list=section == "lists")
                entry[section].append(step)
                entry["login"] = entry["login"] or self._login_of(found[1])
        writes = (self._writes[shape] for shape in kind.made_by if shape in self._writes)
        if body.timeline and (line := next(writes, 0)):
            entry["made_by"] = body.step_of_line(line).partition(".")[2]
        entry["stand_ins"] = declarations.kinds[kind]
        return {key: value for key, value in entry.items() if value}

    def _login_of(self, items: list[Item]) -> str:
        """The login whose cookies a read needs."""
        sends_cookies = any(item.slot.section in ("cookie", "jar") for item in items)
        for login in self._plan.accounts.logins if sends_cookies else ():
            if any(link.extraction.extractor.cookie for link in login.gives.values()):
                return login.name
        return ""

    def _plainest(
        self, kind: RecordKind, listing: Listing, is_list: bool
    ) -> tuple[Request, list[Item]] | None:
        """The captured read that is likeliest to work for any account: a public one, if any."""
        ranked = []
        columns = listing.columns.values()
        for request in self._reads[listing.shape]:
            try:
                items = list(self._general(request, kind, listing, is_list))
            except _Unusable:
                continue
            shows = any(seen.column in columns for seen in self._table.sightings(request.line))
            inputs = {s for item in items for s in sources_in(item.tree) if isinstance(s, InputRef)}
            is_stranger = not inputs and all(item.slot.section != "jar" for item in items)
            sections = Counter(item.slot.section for item in items)
            is_public = shows and is_stranger
            rank = not is_public, -len(inputs), not shows, sections["query"], len(items)
            # Among equals the headers decide, so that another capture gives the same step.
            headers = [i.tree for i in items if i.slot.section == "header" and type(i.tree) is str]
            ranked.append(((rank, headers), request, items))
        return min(ranked, key=lambda each: each[0])[1:] if ranked else None

    def _general(
        self, request: Request, kind: RecordKind, listing: Listing, is_list: bool
    ) -> Iterator[Item]:
        """A request's items, for any record and any account, and without its filters."""

        def in_its_kind(key: RecordKey) -> RecordKey:
            """The key of the account's own records if `kind` lies in those, or else of anyone's."""
            key = self._plan.records.keys[key.fields[0]]
            return key.own if key.own and kind.lies_in(key.own.kind) else key

        def usable(source: object) -> object:
            if isinstance(source, RecordRef):
                return RecordRef(in_its_kind(source.key), ANY_RECORD)
            if isinstance(source, Link) and source.source in self._inputs:
                return InputRef(self._inputs[source.source])
            if isinstance(source, Link | LinkOr):
                raise _Unusable
            return source

        places = [_field_of(item, listing.shape) for item in request.draft.items]
        sent = (place for place, _ in self._table.mentions(request.line))
        if kind.search and not is_list and kind.keys[0].fields[0] not in sent:
            raise _Unusable
        for item, place in zip(request.draft.items, places, strict=True):
            key = self._plan.records.keys.get(place) if place else None
            key = key and in_its_kind(key)
            if place and place.is_optional:
                is_asked_for = key and (
                    key.kind is kind.parent or (key.kind is kind and not is_list)
                )
                if not is_asked_for:
                    continue
            if key:
                value = (Placeholder(RecordRef(key, ANY_RECORD)),)
                yield Item(item.slot, value, value)
            elif place and place is listing.pager:
                first = min(place.samples.values(), key=lambda text: (len(text), text))
                yield from [Item(item.slot, first, first)] if first in ("0", "1") else ()
            else:
                yield from _plain([item], usable, keeps_referer=False, is_strict=True)


def _plain(
    items: list[Item],
    usable: Callable[[object], object],
    keeps_referer: bool,
    is_strict: bool = False,
) -> Iterator[Item]:
    """The items with sources that set-up has. A header that needs another is left out."""
    for item in items:
        section, name = item.slot.section, item.slot.name.lower()
        is_personal = name.startswith(_PERSONAL_HEADERS) or (
            name == "referer" and not keeps_referer
        )
        if section == "header" and is_personal:
            continue
        try:
            yield with_sources(item, usable)
        except _Unusable:
            if is_strict and section not in ("header", "cookie"):
                raise
            if section not in ("header", "cookie", "query"):
                yield Item(item.slot, "-", None if item.raw is None else "-")


def _field_of(item: Item, shape: Shape) -> RequestField | None:
    section, name, _ = item.slot
    if section == "path":
        return shape.fields.get(f"path.{name.partition('/')[0]}")
    return shape.fields.get(f"query.{pair_names(name)[0]}") if section == "query" else None


def _extractions(listing: Listing, is_list: bool) -> Document:
    """The target's keys may be of another type than production's, so none is demanded."""
    entry: Document = {
        "capture": {
            name: replace(column.extractor, type="any").as_document()
            for name, column in listing.columns.items()
        }
    }
    if is_list and (pager := listing.pager) and pager.is_argument:
        inside = pager.address.replace(">json", "").partition(".")[2]  # As in `variables.after`.
        entry["pages"] = {"param": pager.sent_as or inside}
        if column := listing.next_page:
            how = replace(column.extractor, type="any", pick=-1 if column.in_list else None)
            entry["pages"]["from"] = how.as_document()
    return entry
