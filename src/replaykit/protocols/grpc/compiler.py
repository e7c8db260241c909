"""gRPC calls as steps."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Sequence
from typing import Any, Final, NamedTuple

from replaykit.compiler.apply.rewriter import Rewriter
from replaykit.compiler.draft import Document, Draft, Item, RecordedOutcome, Slot, slot_named
from replaykit.compiler.http import compiler as http
from replaykit.compiler.http.headers import own_headers, share_headers
from replaykit.compiler.index.routes import Route, Routes
from replaykit.compiler.protocol import CompilerContext
from replaykit.correlate.links.candidates import VIEW_HEADER
from replaykit.fields.formats.protobuf_text import MEDIA_TYPE, as_json
from replaykit.fields.http import Part, part_nodes, parts_after_path
from replaykit.fields.tree import MAX_BODY
from replaykit.protocols.grpc import web_wire as grpc_web
from replaykit.protocols.grpc import wire as grpc
from replaykit.protocols.protobuf.compiler import (
    ReplyKinds,
    load_schema,
    message_items,
    written_message,
    written_messages,
)
from replaykit.protocols.protobuf.reading import Tree, read_message
from replaykit.sanitize.gate import Gate
from replaykit.traffic.exchange import Exchange, Flag, header, to_bytes, to_text
from replaykit.traffic.stats import ImportStats
from replaykit.wire.errors import ProtocolError
from replaykit.workload.units import format_duration

VERSION: Final = "grpc"  # The `version` of a claimed exchange, whose bodies are then JSON.

_CONTENT_TYPES: Final = ("application/grpc", "application/grpc+proto")
_METHOD: Final = re.compile(r"/[A-Za-z_][\w.]{0,200}/([A-Za-z_]\w{0,100})", re.ASCII)
# Methods that only read. They are given the HTTP method GET, which is how the core tells.
_READS: Final = re.compile(
    r"(?:Batch)?(?:Get|List|Search|Find|Query|Lookup|Read|Fetch|Watch|Check|Describe|Count)"
    r"(?![a-z]|.*(?:Token|Session))"
)
_ACCOUNT_CALL: Final = re.compile(
    r"Log[IiOo]n|Sign[Ii]n|Authenticate|(?P<signs_up>Sign[Uu]p|Register(?:User|Account)?$)"
)
_TIMEOUT: Final = re.compile(r"(\d{1,8})([HMSmun])", re.ASCII)
_SECONDS: Final = {"H": 3600, "M": 60, "S": 1, "m": 1e-3, "u": 1e-6, "n": 1e-9}
_WEB_FORM: Final = ":grpc-web"  # A pseudo-header that carries gRPC-Web's form, text or binary.
# These become keys of the step, and are not written as metadata.
_STEP_KEY_HEADERS: Final = (_WEB_FORM, "content-type", "grpc-encoding", "grpc-timeout")
_COMPRESSIONS: Final = ("gzip", "deflate", "zstd")
_MAX_REPLIES: Final = 200  # The messages of a streamed reply that are searched for links.
_MAX_STREAM_SECONDS: Final = 5
_UNREADABLE: Final = Item(slot_named("unreadable", ""), None)


class Variant(NamedTuple):
    is_stream: bool
    compress: str
    read_for: int
    web: str


class GrpcCompiler(http.CarriedRequests):
    def __init__(self, context: CompilerContext) -> None:
        super().__init__(context)
        self._schema = load_schema(context.descriptor_sets)
        self._kinds = context.shared(ReplyKinds)

    def claim(self, exchange: Exchange, stats: ImportStats) -> Exchange | None:
        """The call with JSON for bodies, so that sessions, logins and links are found as in HTTP.

        None if it is no call, or is one that cannot be read.
        """
        if exchange.method != "POST" or not (method := _METHOD.fullmatch(exchange.target)):
            return None
        media_type = header(exchange.headers, "content-type").partition(";")[0].strip().lower()
        web = grpc_web.form_of(media_type)
        if not (web or media_type in _CONTENT_TYPES) or exchange.flags & Flag.BODY_MISSING:
            return None
        types = self._schema.methods.get(exchange.target, ("", ""))
        try:
            exchange = _as_grpc(exchange, web) if web else exchange
            encoding = header(exchange.headers, "grpc-encoding")
            messages = grpc.decode(exchange.body, encoding, MAX_BODY // 8)
            trees = [read_message(message, self._schema, types[0]) for message in messages]
        except ProtocolError:
            stats.caveats["grpc_call_unreadable"] += 1
            return None
        if self._schema.methods and not types[0]:
            stats.caveats["grpc_method_not_in_descriptor_set"] += 1
        if len(trees) > 1:
            stats.caveats["grpc_stream_sent_at_once"] += 1
        elif trees and not types[0] and (account_call := _ACCOUNT_CALL.search(method[1])):
            trees = [_with_account_names(trees[0], signs_up=bool(account_call["signs_up"]))]
        code = header(exchange.reply_headers, "grpc-status")
        status = grpc.HTTP_STATUSES[grpc.status_of_reply(code, exchange.status)]
        metadata = (pair for pair in exchange.headers if pair[0].lower() != "content-type")
        return exchange._replace(
            method="GET" if _READS.match(method[1]) else "POST",
            version=VERSION,
            headers=(*metadata, ("content-type", MEDIA_TYPE)),
            body=to_bytes(as_json(trees[0] if len(trees) == 1 else trees)),
            status=status if code or exchange.status else 0,
            reply_headers=(VIEW_HEADER, *exchange.reply_headers),
            reply_body=self._reply_view(exchange, types[1], stats),
        )

    def _reply_view(self, exchange: Exchange, type: str, stats: ImportStats) -> bytes:
        """The reply's messages as JSON, for the correlator to search."""
        buffer, encoding = (
            bytearray(exchange.reply_body),
            header(exchange.reply_headers, "grpc-encoding"),
        )
        trees: list[Tree] = []
        try:
            while len(trees) < _MAX_REPLIES and buffer:
                if (message := grpc.take_message(buffer, encoding, MAX_BODY)) is None:
                    break
                trees.append(read_message(message, self._schema, type))
        except ProtocolError:
            stats.caveats["grpc_reply_unreadable"] += 1
        if not trees or (key := self._kinds.key_of(exchange.target)) is None:
            return b""
        shown = self._kinds.view(trees if len(trees) > 1 else trees[0], (key,))
        return to_bytes(as_json({key: shown}))

    def observe(self, exchange: Exchange, routes: Routes, session: int) -> None:
        """A method's name is the app's own, so it needs no evidence."""

    def split(self, exchange: Exchange, routes: Routes) -> tuple[Route, list[Part]]:
        # Without a descriptor set, the method stays one segment with its service. By itself, it
        # would be taken for the name of whatever ids the message holds.
        named = exchange.target in self._schema.methods
        segments = exchange.target.split("/", -1 if named else 1)
        parts = parts_after_path(exchange, "")
        sent = [part for part in parts if part[1].lower() not in _STEP_KEY_HEADERS]
        return routes.named(exchange.origin, "POST", tuple(segments)), sent

    def items(self, part: Part, rewriter: Rewriter) -> list[Item]:
        section, _, text = part
        if section != "body":
            return super().items(part, rewriter)
        rewriter.allow_name(rewriter.scope)
        rewriter.allow_name(" . ".join(re.findall(r'"(\w+)\(\d+\)[\w ]*":', text)))
        items = message_items(text, rewriter.text(text, part_nodes(part)))
        return [_UNREADABLE] if items is None else items

    def draft(self, exchange: Exchange, route: Route, items: list[Item], inline: bool) -> Draft:
        encoding = header(exchange.headers, "grpc-encoding")
        seconds = min(_MAX_STREAM_SECONDS, max(1, exchange.duration_us // 1_000_000))
        variant = Variant(
            exchange.body.startswith(b"["),
            encoding if encoding in _COMPRESSIONS else "",
            seconds if exchange.flags & Flag.ENDLESS else 0,
            header(exchange.headers, _WEB_FORM),
        )
        notes = ["its messages are sent at once, not at their captured times"] * variant.is_stream
        if _UNREADABLE in items:
            items, notes = [i for i in items if i is not _UNREADABLE], ["its message is sent empty"]
        return Draft(route, variant, items, self.outcome(exchange), notes)

    def outcome(self, exchange: Exchange) -> RecordedOutcome:
        code = header(exchange.reply_headers, "grpc-status")
        status = grpc.status_of_reply(code, exchange.status)
        if grpc.HTTP_STATUSES[status] >= 499:
            status = "OK"  # A recorded failure is the incident, and replay should see it fixed.
        expected = ["OK", status] if status == "RESOURCE_EXHAUSTED" else status
        return RecordedOutcome({"status": expected}, {"deadline": _deadline(exchange)})

    def merge(self, known: RecordedOutcome, new: RecordedOutcome) -> RecordedOutcome:
        deadlines = known.hints["deadline"], new.hints["deadline"]
        expect = known.expect if known.expect == new.expect else {"status": "recorded"}
        return RecordedOutcome(expect, {"deadline": min(deadlines) and max(deadlines)})

    def expect(self, outcome: RecordedOutcome, gate: Gate) -> Document:
        return outcome.expect | outcome.hints

    def action(
        self, route: Route, variant: Hashable, fields: Sequence[tuple[Slot, Any]]
    ) -> Document:
        assert isinstance(variant, Variant)
        step = super().action(route, http.Variant(), fields)
        if variant.is_stream:
            step["messages"] = written_messages(fields)
        else:
            step["message"] = written_message(fields)
        read_for = variant.read_for and format_duration(variant.read_for)
        extras = {"web": variant.web, "compress": variant.compress, "read_for": read_for}
        return step | {key: value for key, value in extras.items() if value}

    def capture(self, entry: Document) -> Document:
        return self._kinds.field_extraction(entry) or entry

    def name_words(self, action: Document, route: Route, variant: Hashable) -> list[str]:
        return ["/".join(route.segments).rpartition("/")[2]]

    def finish_service(self, service: Document, steps: list[Document]) -> None:
        if service.get("captured_from") in self.context.plain_http_origins:
            own_headers(steps)
        else:
            share_headers(service, steps)
        for step in steps:
            step["grpc"] = step.pop("http").partition(" /")[2]
            if deadline := step["expect"].pop("deadline"):
                step["deadline"] = format_duration(deadline)


def _as_grpc(exchange: Exchange, form: str) -> Exchange:
    """A gRPC-Web call with plain frames for bodies, and its trailers among the reply's headers."""
    reply_form = grpc_web.form_of(header(exchange.reply_headers, "content-type"))
    try:
        reply, trailers = grpc_web.unwrap(exchange.reply_body, reply_form, is_cut=True)
    except ProtocolError:
        reply, trailers = exchange.reply_body, []  # It is counted as unreadable later.
    named = ((to_text(name), to_text(value)) for name, value in trailers)
    return exchange._replace(
        body=grpc_web.unwrap(exchange.body, form)[0],
        reply_headers=(*exchange.reply_headers, *named),
        headers=(*exchange.headers, (_WEB_FORM, form)),
        reply_body=reply,
    )


def _deadline(exchange: Exchange) -> int:
    """The call's deadline in seconds, or 0. Clients send the time left, so it is rounded up."""
    found = _TIMEOUT.fullmatch(header(exchange.headers, "grpc-timeout"))
    return max(1, math.ceil(int(found[1]) * _SECONDS[found[2]] - 0.2)) if found else 0


def _with_account_names(message: Tree, signs_up: bool) -> Tree:
    """Name a login's fields when there is no descriptor set, so that they become inputs.

    The user name is the first string. The password is a login's second, or a sign-up's last.
    """
    texts = [key for key, value in message.items() if key.isdigit() and isinstance(value, str)]
    names = {texts[0]: "username", texts[-1 if signs_up else 1]: "password"} if texts[1:] else {}
    return {f"{names[key]}({key})" if key in names else key: v for key, v in message.items()}


REQUEST_COMPILER = GrpcCompiler
