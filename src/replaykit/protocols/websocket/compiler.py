"""WebSocket upgrades and messages as steps."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, Final, NamedTuple

from replaykit.compiler.apply.rewriter import Rewriter
from replaykit.compiler.draft import Document, Draft, Item, RecordedOutcome, Slot, Tree, slot_named
from replaykit.compiler.http import compiler as http
from replaykit.compiler.http import expect as http_expect
from replaykit.compiler.http.body import FORM_SLOT, BodyForm, body_items
from replaykit.compiler.http.framing import is_opened, say_not_understood
from replaykit.compiler.http.headers import own_headers
from replaykit.compiler.index.routes import Route, Routes
from replaykit.compiler.protocol import CompilerContext, ProtocolCompiler
from replaykit.correlate.links.candidates import VIEW_HEADER
from replaykit.fields.formats.protobuf_text import MEDIA_TYPE, as_json
from replaykit.fields.formats.sockets.stomp import without_length
from replaykit.fields.framing import answer_mark, envelope_fields, looks_framed, split_envelope
from replaykit.fields.http import Part, part_nodes
from replaykit.fields.jsonpath import write_json_path
from replaykit.fields.node import UNREADABLE, Node
from replaykit.fields.protobuf import encode
from replaykit.fields.tree import children
from replaykit.protocols.protobuf.compiler import ReplyKinds, message_items, written_message
from replaykit.protocols.protobuf.reading import read_message
from replaykit.protocols.websocket import turns
from replaykit.protocols.websocket.sockets import Sockets
from replaykit.protocols.websocket.turns import Echo, FollowUps, Kind, Message
from replaykit.sanitize.gate import Gate
from replaykit.traffic.exchange import Exchange, header, to_bytes, to_text
from replaykit.traffic.stats import ImportStats
from replaykit.wire.errors import ProtocolError
from replaykit.workload.template import escape

VERSION: Final = "websocket"  # The `version` of a claimed upgrade request.

_SOCKET_SLOT: Final = slot_named("socket", "socket")
# Marks a body whose `id` only numbers the client's messages, and so is kept.
_COUNTED: Final = "application/json; id=counter"
_OWN_HEADERS: Final = ("sec-websocket-version",)
_ERROR_KEY: Final = '"error"'
_SUBPROTOCOL: Final = re.compile(
    r"actioncable-(?:v1-json|unsupported)|graphql-(?:transport-)?ws|v1[012]\.stomp|mqtt(?:v3\.1)?"
    r"|wamp(?:\.2\.(?:json|msgpack|cbor))?|ocpp\d\.\d(?:\.\d)?|xmpp|amqp|sip|jsonrpc"
)
_MAX_COUNTER: Final = 6  # The most digits that such an `id` may have.


def _protobuf(data: bytes) -> dict[str, object] | None:
    if not UNREADABLE.search(to_text(data)) and not data.startswith(b"\n"):
        return None
    try:
        tree = read_message(data)
    except ProtocolError:
        return None
    return tree if encode(tree) == data else None


def _is_known_offer(part: Part) -> bool:
    """Whether a part offers only well-known subprotocols. Other offers may hold tokens."""
    section, name, text = part
    is_offer = section == "header" and name.lower() == "sec-websocket-protocol"
    return is_offer and all(_SUBPROTOCOL.fullmatch(each.strip()) for each in text.split(","))


class WebSocketUpgrades(http.CarriedRequests):
    def __init__(self, context: CompilerContext) -> None:
        super().__init__(context)
        self._sockets = context.shared(Sockets)

    def claim(self, exchange: Exchange, stats: ImportStats) -> Exchange | None:
        if exchange.method != "GET" or header(exchange.headers, "upgrade").lower() != "websocket":
            return None
        self._sockets.upgraded.add(exchange.connection)
        return exchange._replace(version=VERSION, flags=0, body=b"")

    def observe(self, exchange: Exchange, routes: Routes, session: int) -> None:
        super().observe(exchange, routes, session)
        self._sockets.opened(exchange, session)

    def split(self, exchange: Exchange, routes: Routes) -> tuple[Route, list[Part]]:
        route, parts = super().split(exchange, routes)
        return route, [part for part in parts if part[1].lower() not in _OWN_HEADERS]

    def nodes(self, part: Part) -> list[Node]:
        return [] if _is_known_offer(part) else super().nodes(part)

    def items(self, part: Part, rewriter: Rewriter) -> list[Item]:
        if _is_known_offer(part):
            return [Item(slot_named("header", part[1]), part[2])]
        return super().items(part, rewriter)

    def draft(self, exchange: Exchange, route: Route, items: list[Item], inline: bool) -> Draft:
        items = super().draft(exchange, route, items, inline).items
        socket = Item(_SOCKET_SLOT, self._sockets.name(exchange))
        # A variant of its own, since the route may serve plain requests too.
        return Draft(route, VERSION, [*items, socket], self.outcome(exchange))

    def outcome(self, exchange: Exchange) -> RecordedOutcome:
        status = exchange.status
        return http_expect.status_outcome(status if 400 <= status < 499 else 101)

    def action(
        self, route: Route, variant: Hashable, fields: Sequence[tuple[Slot, Any]]
    ) -> Document:
        return {"socket": dict(fields)[_SOCKET_SLOT]} | super().action(
            route, http.Variant(), fields
        )

    def name_words(self, action: Document, route: Route, variant: Hashable) -> list[str]:
        return ["open", *super().name_words(action, route, variant)[1:]]

    def finish_service(self, service: Document, steps: list[Document]) -> None:
        own_headers(steps)
        for step in steps:
            step["ws_open"] = step.pop("http").partition(" ")[2]


class Variant(NamedTuple):
    body: BodyForm | None  # None only listens.
    binary: bool
    answer: Kind | None
    echo: str | None  # Where the answer repeats a value: a JSON path, or "" for anywhere.
    by_echo_alone: bool  # Whether that value is a call id, which finds the answer by itself.


class WebSocketMessages(ProtocolCompiler):
    def __init__(self, context: CompilerContext) -> None:
        super().__init__(context)
        self._sockets, self._kinds = context.shared(Sockets), context.shared(ReplyKinds)
        self._follow_ups: defaultdict[str, FollowUps] = defaultdict(FollowUps)

    def admit(self, exchange: Exchange, stats: ImportStats) -> Exchange | None:
        if exchange.connection not in self._sockets.upgraded:
            stats.left_out["websocket_not_opened"] += 1
            return None
        # A reader puts the number of the server's messages in `status`. It must not be mistaken for
        # an HTTP status, such as 401.
        exchange = exchange._replace(status=min(exchange.status, 1))
        if not self._is_understood(exchange):
            say_not_understood("socket messages", stats)
        return exchange

    def observe(self, exchange: Exchange, routes: Routes, session: int) -> None:
        sent = turns.read(exchange.body)
        self._sockets.sent(exchange, sent.document)
        kind = None if exchange.method == "listen" else sent.kind
        self._follow_ups[exchange.origin].observe(kind, turns.server_messages(exchange))

    def split(self, exchange: Exchange, routes: Routes) -> tuple[Route, list[Part]]:
        if exchange.method == "listen":
            return routes.named(exchange.origin, "LISTEN"), []
        if exchange.method == "binary" and (tree := _protobuf(exchange.body)):
            return routes.named(exchange.origin, "SEND"), [("body", MEDIA_TYPE, as_json(tree))]
        body = to_bytes(without_length(to_text(exchange.body)))
        prefix, data, suffix, media_type = split_envelope(body)
        sent = turns.read(exchange.body)
        if sent.document is None:
            prefix, data, suffix, media_type = b"", body, b"", ""
        counted = self._sockets.counts_calls(exchange)
        parts = [("body", _COUNTED if counted else media_type, to_text(data))]
        parts += [
            (name, "", to_text(t)) for name, t in (("prefix", prefix), ("suffix", suffix)) if t
        ]
        return routes.named(exchange.origin, "SEND", ("", str(sent.kind.value))), parts

    def nodes(self, part: Part) -> list[Node]:
        section, media_type, raw = part
        if section == "body" and raw.isdigit():
            return [] if len(raw) < 3 else part_nodes(part)  # A short number is a packet's type.
        if (framed := envelope_fields(raw)) is not None or section != "body":
            return framed or []
        roots = part_nodes(part)
        if media_type != _COUNTED:
            return roots
        return [node for node in children(roots[0]) or roots if not _is_counter(node)]

    def items(self, part: Part, rewriter: Rewriter) -> list[Item]:
        section, media_type, raw = part
        value = rewriter.text(raw, self.nodes(part))
        if section != "body":
            return [Item(slot_named(section, section), value)]
        if media_type == MEDIA_TYPE:
            return [Item(FORM_SLOT, BodyForm("protobuf")), *(message_items(raw, value) or ())]
        return body_items("", raw, value, rewriter.inline)

    def draft(self, exchange: Exchange, route: Route, items: list[Item], inline: bool) -> Draft:
        form = next((item.tree for item in items if item.slot == FORM_SLOT), None)
        items = [item for item in items if item.slot != FORM_SLOT]
        answer, echo = self._answer(exchange)
        echoed = _value_at(items, echo.sent) if echo else None
        if acknowledgement := self._acknowledgement(exchange):
            answer, echo, echoed = acknowledgement, Echo((), "", True), answer_mark(exchange.body)
        if echoed is None:
            echo = None
        else:
            items.append(
                Item(slot_named("member" if echo and echo.sent else "echo", "/echo"), echoed)
            )
        variant = Variant(
            form,
            exchange.method == "binary" and form.kind != "protobuf" if form else False,
            answer and answer.kind,
            echo and echo.answered,
            bool(echo and echo.is_call_id),
        )
        items = [Item(_SOCKET_SLOT, self._sockets.name(exchange)), *items]
        expect = turns.rules_for(answer.kind) if answer else {}
        if answer and variant.by_echo_alone and _ERROR_KEY.encode() not in answer.data:
            expect["not_contains"] = _ERROR_KEY  # An error would carry the call's id too.
        return Draft(route, variant, items, RecordedOutcome(expect))

    def _acknowledgement(self, exchange: Exchange) -> Message | None:
        """The answer that the framing ties to this message, as a Socket.IO ack is; of any kind."""
        mark = to_bytes(answer_mark(exchange.body))
        replies = turns.server_messages(exchange) if mark else ()
        return next(
            (each._replace(kind=Kind()) for each in replies if mark in each.data[:80]), None
        )

    def _is_understood(self, exchange: Exchange) -> bool:
        """False for a message that has a structure, and that no format opens."""
        if exchange.method == "listen" or turns.read(exchange.body).document is not None:
            return True
        text = to_text(exchange.body)
        if exchange.method == "binary" and _protobuf(exchange.body):
            return True
        return not looks_framed(text) or envelope_fields(text) is not None or is_opened(text, "")

    def _answer(self, exchange: Exchange) -> tuple[Message | None, Echo | None]:
        """The server's message that answers the client's, and the value that it repeats, if any."""
        replies, follow_ups = turns.server_messages(exchange), self._follow_ups[exchange.origin]
        if exchange.method == "listen":
            return follow_ups.answer(None, replies), None
        sent = turns.read(exchange.body)
        counted = self._sockets.counts_calls(exchange)
        echoes = [(r, echo) for r in replies if (echo := turns.echo_in(sent, r, counted))]
        for reply, echo in echoes:
            if echo.is_call_id:
                return reply, echo._replace(is_call_id=len(echoes) == 1)
        # A chat room's pushes repeat the room's id too. So any other echo counts only if its kind
        # of message always follows.
        for reply, echo in echoes:
            is_alone = sum(other.kind == reply.kind for other, _ in echoes) == 1
            if is_alone and follow_ups.always_follows(reply.kind, sent.kind):
                return reply, echo
        return follow_ups.answer(sent.kind, replies), None

    def expect(self, outcome: RecordedOutcome, gate: Gate) -> Document:
        return {key: rule for key, rule in outcome.expect.items() if not gate.is_data(str(rule))}

    def reply(self, exchange: Exchange) -> Exchange:
        """Every message that followed, by kind; or the only one, if that is plain text."""
        replies = turns.server_messages(exchange)
        counted = self._sockets.counts_calls(exchange)
        by_key: dict[str, list[object]] = {}
        for reply in replies:
            tree = None if reply.document is not None else _protobuf(reply.data)
            if (key := self._kinds.key_of(MEDIA_TYPE if tree else reply.kind)) is None:
                continue
            document = self._kinds.view(tree, (key,)) if tree else reply.document
            if counted and isinstance(document, dict) and not tree:
                document = {name: value for name, value in document.items() if name != "id"}
            if document is not None:
                by_key.setdefault(key, []).append(document)
        view = {key: each[0] if len(each) == 1 else {"*": each} for key, each in by_key.items()}
        body = to_bytes(as_json(view)) if view else b"\n".join(reply.data for reply in replies)
        return exchange._replace(reply_headers=(VIEW_HEADER,) if view else (), reply_body=body)

    def capture(self, entry: Document) -> Document:
        if spelled := self._kinds.field_extraction(entry):
            return spelled
        if "json" not in entry:
            return entry
        kind, selectors = self._kinds.split(entry["json"])
        if selectors[:2] == (None, None):  # One of several messages of its kind.
            selectors, entry = selectors[2:], {k: v for k, v in entry.items() if k != "pick"}
        spelled = entry | {"json": write_json_path(selectors)}
        if len(selectors) == 1 and isinstance(kind, Kind) and isinstance(kind.key, str):
            spelled["where"] = {kind.key: kind.value} | entry.get("where", {})
        return spelled

    def action(
        self, route: Route, variant: Hashable, fields: Sequence[tuple[Slot, Any]]
    ) -> Document:
        assert isinstance(variant, Variant)
        own = [(slot, value) for slot, value in fields if slot.name != "/echo"]
        named = {section: value for (section, _, _), value in own}
        step = {"ws": named["socket"], "prefix": named.get("prefix")}
        if form := variant.body:
            step |= _body(form, own, named)
        step |= {"suffix": named.get("suffix"), "binary": variant.binary or None}
        if variant.answer is not None:
            echoed = next((value for slot, value in fields if slot.name == "/echo"), None)
            by_echo = {"json": {variant.echo: echoed}} if variant.echo else {"contains": echoed}
            step["wait_for"] = {} if variant.echo is None else by_echo
            step["by_echo_alone"] = variant.by_echo_alone
        return {key: value for key, value in step.items() if value is not None}

    def name_words(self, action: Document, route: Route, variant: Hashable) -> list[str]:
        word = route.segments[-1] if route.segments else ""
        written = f"{action.get('json')} {action.get('text')}"
        return [route.method, word] if word[:1].isalpha() and word in written else [route.method]

    def finish_service(self, service: Document, steps: list[Document]) -> None:
        """Put the answer's kind in `expect` if a call id finds the answer, else in `wait_for`."""
        for step in steps:
            kind, by_echo_alone = step.pop("expect"), step.pop("by_echo_alone", False)
            if kind and by_echo_alone:
                step["expect"] = kind
            elif kind:
                echo = step["wait_for"]
                both = kind.get("json", {}) | echo.get("json", {})
                step["wait_for"] = kind | echo | ({"json": both} if both else {})


def _is_counter(node: Node) -> bool:
    return node.address == "json.id" and node.text.isdigit() and len(node.text) <= _MAX_COUNTER


def _body(form: BodyForm, fields: Sequence[tuple[Slot, Any]], named: Document) -> Document:
    if form.kind == "protobuf":
        return {"protobuf": written_message(fields)}
    if form.kind == "text":
        return {"text": named["text"]}
    members = {escape(name): value for (section, name, _), value in fields if section == "member"}
    return {"json": named.get("json", members), "json_style": list(form.style)}


def _value_at(items: list[Item], path: turns.Path) -> Tree:
    """What is sent at a place in the message; None if rewriting left no such place."""
    members = {item.slot.name: item.tree for item in items if item.slot.section == "member"}
    tree = next((item.tree for item in items if item.slot.section in ("json", "text")), members)
    try:
        for key in path:
            tree = tree[key] if isinstance(tree, dict | list) else None  # type: ignore[index]
    except (LookupError, TypeError):
        return None
    return None if isinstance(tree, dict | list) else tree


REQUEST_COMPILER = WebSocketUpgrades
COMPILER = WebSocketMessages
