"""WebSocket steps: one kind opens a named socket on an HTTP service, the other talks over it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from replaykit.protocols.protobuf import step as protobuf
from replaykit.workload.model import Action, Chain, Field, Json, Service
from replaykit.workload.steps import http
from replaykit.workload.steps.http import HttpAction, HttpExpect, JsonBody
from replaykit.workload.steps.kind import StepKind
from replaykit.workload.syntax import shapes, values
from replaykit.workload.syntax.mistakes import Mistake
from replaykit.workload.syntax.nodes import Node
from replaykit.workload.syntax.shapes import About, Custom, Record
from replaykit.workload.template import Template

_HTTP_KEYS = http.KIND.action.keys
_BODIES = ("json", "text", "protobuf")


@dataclass(frozen=True, kw_only=True)
class WebSocketOpen(Action):
    request: HttpAction
    socket: Template

    def summary(self) -> str:
        return f"WebSocket {self.request.path}"

    def counts_as(self) -> tuple[str, str]:
        return self.request.counts_as()

    def sent(self) -> Iterator[Field]:
        yield from self.request.sent()
        yield from _socket_fields(self.socket)

    def inherited(self, service: Service, chain: Chain) -> Iterator[Field]:
        return self.request.inherited(service, chain)

    def expected(self) -> Iterator[Field]:
        return self.request.expected()

    def expectations(self) -> list[str]:
        return self.request.expectations()

    def check(self, service: Service, in_timeline: bool) -> None:
        self.request.check(service, in_timeline)


@dataclass(frozen=True, kw_only=True)
class WebSocketMessage(Action):
    """With none of json, text and protobuf, it only listens."""

    socket: Template
    json: JsonBody | None = None
    text: Template | None = None
    protobuf: Json = None
    json_style: tuple[str, ...] | None = None  # None: the service's
    prefix: Template | None = None
    suffix: Template | None = None
    binary: bool = False
    wait_for: HttpExpect | None = None  # Which message is the answer.
    expect: HttpExpect | None = None  # What the answer must be like.
    close: bool = False

    @property
    def sends(self) -> bool:
        return any(getattr(self, key) is not None for key in _BODIES)

    def summary(self) -> str:
        verb = "send" if self.sends else "listen"
        body = self.json.value if self.json else None
        members = getattr(body, "members", ())
        kinds = (str(value) for key, value in members if str(key) in KIND_KEYS)
        return f"WebSocket {verb} {next(kinds, '')}".rstrip()

    def counts_as(self) -> tuple[str, str]:
        return "messages", "websocket"

    def message_count(self, times: int) -> int:
        return times if self.sends else 0

    def sent(self) -> Iterator[Field]:
        yield from _socket_fields(self.socket)
        if self.json:
            yield from values.json_fields("json", self.json.value, self.line)
        if self.protobuf is not None:
            yield from protobuf.message_fields(self.protobuf, self.line)
        for place in ("prefix", "text", "suffix"):
            if template := getattr(self, place):
                yield Field(place, "", template)

    def inherited(self, service: Service, chain: Chain) -> Iterator[Field]:
        return iter(())

    def expected(self) -> Iterator[Field]:
        for rules in filter(None, (self.wait_for, self.expect)):
            yield from rules.fields()

    def expectations(self) -> list[str]:
        waits = [f"a message where {rule}" for rule in _phrases(self.wait_for)]
        return (waits or ["a message"] * bool(self.wait_for)) + _phrases(self.expect)


# The members by which JSON messages usually say what they are, likeliest first.
KIND_KEYS = ("type", "event", "action", "op", "method", "command", "cmd", "kind", "target", "t")


def _socket_fields(socket: Template) -> Iterator[Field]:
    """A literal name is never sent, but a reference has to be checked."""
    if socket.refs:
        yield Field("socket", "", socket)


def _phrases(rules: HttpExpect | None) -> list[str]:
    return rules.phrases() if rules else []


def _open(line: int, ws_open: tuple[str, Template], socket: Template, **keys: Any) -> WebSocketOpen:
    request = HttpAction(line=line, method="GET", path=ws_open[1], **keys)
    return WebSocketOpen(line=line, request=request, socket=socket, capture=request.capture)


def _message(line: int, ws: Template, **keys: Any) -> WebSocketMessage:
    message = WebSocketMessage(line=line, socket=ws, **keys)
    for key in ("prefix", "suffix", "binary"):
        if key in keys and not message.sends:
            raise Mistake(f'"{key}" needs a message', line, "add json: or text:", needle=key)
    return message


def _read_path(node: Node) -> Any:
    if not (isinstance(node.value, str) and node.value.startswith("/") and " " not in node.value):
        raise shapes.wrong(node, "a path", "write it like /chat, and give the host with --target")
    return _HTTP_KEYS["http"].read(Node(f"GET {node.value}", node.line, node.column))


_RULES = Record(
    lambda **keys: HttpExpect(status=(), **keys),
    {key: http.EXPECT.keys[key] for key in ("json", "outline", "contains", "not_contains")},
)
_SOCKET = About(values.TEMPLATE, "the socket's name within the session")
_OPEN = Record(
    _open,
    {
        "ws_open": Custom(_read_path, {"type": "string", "pattern": "^/"}),
        "socket": _SOCKET,
        **{key: _HTTP_KEYS[key] for key in ("query", "header_set", "headers", "cookies")},
        "expect": About(http.EXPECT, "what the reply must be: {status: 101}"),
        "capture": _HTTP_KEYS["capture"],
    },
    ("ws_open", "socket", "expect"),
)
_MESSAGE = Record(
    _message,
    {
        "ws": _SOCKET,
        "prefix": About(values.TEMPLATE, "text before the message, such as Socket.IO's 42"),
        **{key: _HTTP_KEYS[key] for key in ("json", "text", "json_style")},
        "protobuf": protobuf.MESSAGE,
        "suffix": About(values.TEMPLATE, "text after the message"),
        "binary": About(shapes.FLAG, "send json or text in a binary frame"),
        "wait_for": About(_RULES, "which message is the answer; others are passed over"),
        "expect": About(_RULES, "what the answer must be like"),
        "capture": About(protobuf.CAPTURES, "values from the answer, or from later messages"),
        "close": About(shapes.FLAG, "close the socket after this step"),
    },
    ("ws",),
    at_most_one_of=_BODIES,
)

STEP_KINDS = (
    StepKind("ws_open", _OPEN, protocols=("http",)),
    StepKind("ws", _MESSAGE, protocols=("http",)),
)
