"""HTTP requests as steps."""

from __future__ import annotations

import itertools
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from replaykit.compiler.apply.rewriter import Rewriter
from replaykit.compiler.draft import Document, Draft, Item, RecordedOutcome, Slot, slot_named
from replaykit.compiler.http import expect as http_expect
from replaykit.compiler.http import names as http_names
from replaykit.compiler.http.body import (
    FORM_SLOT,
    BodyForm,
    body_items,
    change_items,
    pair_item,
)
from replaykit.compiler.http.framing import moved_to_its_reply, say_not_understood, unknown_framing
from replaykit.compiler.http.headers import share_headers
from replaykit.compiler.http.submitted import changes_in
from replaykit.compiler.http.success import expect_echoes
from replaykit.compiler.index.routes import OTHER, Route, Routes
from replaykit.compiler.protocol import CompilerContext, ProtocolCompiler
from replaykit.compiler.structured_body import encoded_item
from replaykit.fields.formats.multipart import boundary_of
from replaykit.fields.formats.urls import PAIR, has_matrix
from replaykit.fields.framing import is_long_poll
from replaykit.fields.http import Part, part_nodes, parts_after_path, path_parts
from replaykit.fields.node import Form, Node, Value, is_identifier, join
from replaykit.merge.layout import LAYOUT, Layout
from replaykit.sanitize.gate import Gate
from replaykit.traffic.exchange import Exchange, Flag, header
from replaykit.traffic.stats import ImportStats
from replaykit.wire.compression import sole_compression
from replaykit.workload.template import escape
from replaykit.workload.units import format_duration

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_LINE_BREAKS = re.compile("[\r\n\0]")
_MAX_STREAM_SECONDS = 5  # The longest that replay reads a reply that never ended.
_LONG_POLL_US = 2_000_000  # An unanswered GET that lasted this long was a long poll.
_SPECIAL_FLAGS = Flag.BODY_MISSING | Flag.ENDLESS


class Variant(NamedTuple):
    """What requests of one route must have in common to share a timeline step."""

    body: BodyForm | None = None
    compress: str = ""
    body_missing: bool = False
    read_for: int = 0
    empty_query: bool = False


_PLAIN = Variant()


class Http(ProtocolCompiler):
    has_records = True

    def __init__(self, context: CompilerContext) -> None:
        super().__init__(context)
        self._boundaries: dict[Route, str] = {}
        self._outcomes = http_expect.OutcomeCache()
        self._from_jar = [Item(slot_named("jar", ""), None)]

    def admit(self, exchange: Exchange, stats: ImportStats) -> Exchange:
        self.context.plain_http_origins.add(exchange.origin)
        if is_long_poll(exchange.method, exchange.target):
            exchange = moved_to_its_reply(exchange, stats)
        if exchange.body and (what := unknown_framing(exchange)):
            say_not_understood(what, stats)
        return exchange

    def observe(self, exchange: Exchange, routes: Routes, session: int) -> None:
        routes.observe(exchange, session)

    def split(self, exchange: Exchange, routes: Routes) -> tuple[Route, list[Part]]:
        path, _, query = exchange.target.partition("?")
        route = routes.of(exchange.origin, exchange.method, path)
        parts = parts_after_path(exchange, query)
        if route.segments == OTHER:
            pairs = enumerate(itertools.pairwise(path.split("/")), 1)
            return route, [
                ("path", f"{n}/{before}", raw) for n, (before, raw) in pairs if raw
            ] + parts
        slots = route.slots if exchange.flags & Flag.FROM_LOG else route.uncertain
        if ";" in path:
            slots = tuple(sorted({*slots, *_with_parameters(path, route)}))
        if slots:
            return route, path_parts(path, slots) + parts
        return route, parts

    def nodes(self, part: Part) -> list[Node]:
        return part_nodes(part)

    def items(self, part: Part, rewriter: Rewriter) -> list[Item]:
        section, name, raw = part
        if section == "cookie" and rewriter.jar_holds(name):
            return self._from_jar
        if section == "body" and rewriter.submits and (submitted := _submitted(part, rewriter)):
            return submitted
        nodes = part_nodes(part)
        if section in ("header", "cookie"):
            return _named_items(section, name, rewriter.value(nodes[0]), rewriter)
        value = rewriter.text(raw, nodes)
        if section == "path":
            return [encoded_item(slot_named("path", name), value or "-")]
        if section == "body":
            return body_items(name, raw, value, rewriter.inline)
        if raw and not value:
            return []
        return [pair_item("query", raw, value) or Item(slot_named("odd_query", ""), value, value)]

    def draft(self, exchange: Exchange, route: Route, items: list[Item], inline: bool) -> Draft:
        if route.segments == OTHER:
            items = _with_whole_path(exchange.target.partition("?")[0], items)
        for item in items if "?" in exchange.target else ():
            section = item.slot.section
            if section == "odd_query" or (inline and item.verbatim and section == "query"):
                items = _with_whole_query(items)
                break
        outcome = self._outcomes.of(exchange)
        empty_query = exchange.target.find("?") == len(exchange.target) - 1
        if not exchange.status and _was_left_waiting(exchange):
            exchange = exchange._replace(flags=exchange.flags | Flag.ENDLESS)
            outcome = RecordedOutcome({"status": "any"})
        if not (exchange.body or exchange.flags & _SPECIAL_FLAGS or empty_query):
            return Draft(route, _PLAIN, items, outcome)
        form = None
        if FORM_SLOT in (slots := [item.slot for item in items]):
            at = slots.index(FORM_SLOT)
            form, items = items[at].tree, items[:at] + items[at + 1 :]
        if form and form.kind == "multipart":
            items = self._without_boundary(exchange, route, items)
        encoding = sole_compression(header(exchange.headers, "content-encoding"))
        is_endless, seconds = exchange.flags & Flag.ENDLESS, exchange.duration_us // 1_000_000
        variant = Variant(
            form,
            encoding if form else "",
            bool(exchange.flags & Flag.BODY_MISSING and not form),
            min(_MAX_STREAM_SECONDS, max(1, seconds)) if is_endless else 0,
            empty_query,
        )
        return Draft(route, variant, items, outcome)

    def usual_outcome(self, exchange: Exchange) -> RecordedOutcome | None:
        is_usual = 200 <= exchange.status < 300 and not exchange.flags & ~Flag.PIPELINED
        return self._outcomes.of(exchange) if is_usual and exchange.target[-1:] != "?" else None

    def folded(self, items: list[Item]) -> list[Item]:
        return _with_whole_query(items) if any(i.slot.section == "query" for i in items) else items

    def _without_boundary(self, exchange: Exchange, route: Route, items: list[Item]) -> list[Item]:
        self._boundaries.setdefault(route, boundary_of(header(exchange.headers, "content-type")))
        return [
            Item(item.slot, "multipart/form-data")
            if item.slot.name.lower() == "content-type"
            else item
            for item in items
        ]

    def merge(self, known: RecordedOutcome, new: RecordedOutcome) -> RecordedOutcome:
        return http_expect.merge_outcomes(known, new)

    def expect(self, outcome: RecordedOutcome, gate: Gate) -> Document:
        return http_expect.final_expectations(outcome, gate)

    def action(
        self, route: Route, variant: Hashable, fields: Sequence[tuple[Slot, Any]]
    ) -> Document:
        assert isinstance(variant, Variant)
        sections: dict[str, list[tuple[str, Any]]] = {}
        headers: list[tuple[str, str]] = []
        for (section, name, _), value in fields:
            sections.setdefault(section, []).append((name, value))
            if section == "header":
                headers.append((name, value))
            elif section in ("cookie", "jar") and ("Cookie", "") not in headers:
                headers.append(("Cookie", ""))
        segments = [escape(segment) for segment in route.segments]
        for name, value in sections.get("path", ()):
            segments[int(name.partition("/")[0])] = value
        whole_query = "".join(f"?{value}" for _, value in sections.get("whole_query", ()))
        whole_query += "?" * variant.empty_query
        step = {
            "http": f"{route.method} {'/'.join(segments)}{whole_query}",
            "query": _pairs(sections.get("query", [])),
            "headers": headers,
            "cookies": _pairs(sections.get("cookie", [])),
        }
        if variant.body and "submit" in sections:
            step["submit"] = sections["submit"][0][1]
            step |= {"without": list(variant.body.without)} if variant.body.without else {}
        if variant.body:
            step |= self._body(route, variant.body, sections)
        extras = {
            "heading": sections.get("heading", [("", "")])[0][1],
            "compress": variant.compress,
            "body_missing": variant.body_missing,
            "read_for": variant.read_for and format_duration(variant.read_for),
        }
        return step | {key: value for key, value in extras.items() if value}

    def _body(
        self, route: Route, form: BodyForm, sections: dict[str, list[tuple[str, Any]]]
    ) -> Document:
        if form.kind == "text":
            return {"text": sections["text"][0][1]}
        if form.kind == "form":
            return {"form": _pairs(sections["form"])} if "form" in sections else {}
        if form.kind == "multipart":
            return {"multipart": _parts(form, sections), "boundary": self._boundaries[route]}
        body = sections["json"][0][1] if form.kind == "json" else _pairs(sections.get("member", []))
        return {"json": body, "json_style": list(form.style)}

    def name_words(self, action: Document, route: Route, variant: Hashable) -> list[str]:
        if operation := _operation_of(variant):
            return [operation]
        return http_names.route_words(action, route)

    def stated_words(self, action: Document, draft: Draft, exchange: Exchange) -> list[str]:
        """Better words for a step that stands for this one request, if it has any."""
        return (
            [] if _operation_of(draft.variant) else http_names.stated_words(action, draft, exchange)
        )

    def finish_service(self, service: Document, steps: list[Document]) -> None:
        share_headers(service, steps)
        for step in steps:
            expect_echoes(step)
        styles = Counter(tuple(step["json_style"]) for step in steps if "json_style" in step)
        if usual := service.get(LAYOUT, Layout()).usual_style(styles):
            service.setdefault("json_style", list(usual))


class CarriedRequests(Http):
    """The requests that carry or open another protocol: that protocol's REQUEST_COMPILER."""

    @abstractmethod
    def claim(self, exchange: Exchange, stats: ImportStats) -> Exchange | None:
        """The request with the protocol's name as its `version`; None if it is not one of them."""

    def usual_outcome(self, exchange: Exchange) -> None:
        return None


def _operation_of(variant: Hashable) -> str:
    return variant.body.operation if isinstance(variant, Variant) and variant.body else ""


def _with_parameters(path: str, route: Route) -> Iterator[tuple[int, str]]:
    """The segments with matrix parameters, which hold values too: `cart;jsessionid=1F`."""
    for index, segment in enumerate(path.split("/")):
        if has_matrix(segment):
            yield index, f"{index}/{route.segments[index - 1]}"


def _was_left_waiting(exchange: Exchange) -> bool:
    """Whether an unanswered request is an abandoned long poll. In a log, it is a failure."""
    is_long = exchange.duration_us >= _LONG_POLL_US or exchange.flags & Flag.ENDLESS
    return bool(is_long) and exchange.method == "GET" and not exchange.flags & Flag.FROM_LOG


def _submitted(part: Part, rewriter: Rewriter) -> list[Item] | None:
    """The items of a body that sends back a form or an object, with only its changes."""
    _, media_type, raw = part
    if not (changes := changes_in(media_type, raw, rewriter)):
        return None
    rewriter.tracker.depends.add(changes.submission.link.line)
    if rewriter.votes:
        return None  # Every field votes, since some other session may lack the page.
    text = changes.text
    value = text and rewriter.text(text, part_nodes(("body", media_type, text)))
    items = change_items(media_type, raw, changes, value)
    is_pairs = "x-www-form-urlencoded" in media_type.lower() and raw[:1] != "{"
    return items if is_pairs or items[0].tree.kind != "text" else None


def _named_items(section: str, name: str, value: Value | None, rewriter: Rewriter) -> list[Item]:
    if value is None or (section == "header" and not _HEADER_NAME.fullmatch(name)):
        return []
    if section == "cookie" and not is_identifier(name):
        name = rewriter.literal(Node(name, "cookie.<key>", form=Form.KEY))
    else:
        name = rewriter.name(section, name)
    if isinstance(value, str) and value.isprintable():
        return [Item(slot_named(section, name), value)]
    pieces = (value,) if isinstance(value, str) else value
    one_line = join([_LINE_BREAKS.sub(" ", p) if isinstance(p, str) else (p,) for p in pieces])
    return [Item(slot_named(section, name), one_line)]


def _with_whole_path(path: str, items: list[Item]) -> list[Item]:
    """Join a rare path's segments into one item, so that paths of any length share a step."""
    segments = (item.raw or "" for item in items if item.slot.section == "path")
    pieces = [part for old in path.split("/")[1:] for part in ("/", old and next(segments))]
    raw = join(pieces[1:])
    rest = [item for item in items if item.slot.section != "path"]
    if any(item.slot.section in ("query", "odd_query") for item in rest):
        rest = _with_whole_query(rest)
    return [Item(slot_named("path", "1/**"), raw, raw, verbatim=True), *rest]


def _with_whole_query(items: list[Item]) -> list[Item]:
    """A query that is not plain name=value pairs is sent as one text, byte for byte."""
    pairs: list[Value] = []
    for item in items:
        if item.slot.section in ("query", "odd_query") and item.raw is not None:
            name = f"{PAIR.encode(item.slot.name)}=" if item.slot.section == "query" else ""
            pairs += "&", name, item.raw
    raw = join(pairs[1:])
    whole = Item(slot_named("whole_query", "query"), raw, raw, verbatim=True)
    return [whole, *(item for item in items if item.slot.section not in ("query", "odd_query"))]


def _pairs(pairs: list[tuple[str, Any]]) -> Any:
    """A mapping, or a list of pairs if a name repeats."""
    named = [(escape(name), value) for name, value in pairs]
    return dict(named) if len(dict(named)) == len(named) else [list(pair) for pair in named]


def _parts(form: BodyForm, sections: dict[str, list[tuple[str, Any]]]) -> list[Document] | Document:
    filenames = {name.partition("/")[0]: value for name, value in sections.get("filename", ())}
    parts = []
    for index, ((name, media_type), (_, text)) in enumerate(
        zip(form.parts, sections.get("part", ()), strict=True)
    ):
        part = {
            "name": escape(name),
            "filename": filenames.get(str(index)),
            "content_type": media_type and escape(media_type),
        }
        parts.append(
            {key: value for key, value in part.items() if value is not None} | {"text": text}
        )
    plain = {part["name"]: part["text"] for part in parts if len(part) == 2}
    return plain if parts and len(plain) == len(parts) else parts
