"""gRPC steps. They belong to an HTTP service, whose headers are their metadata."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from replaykit.protocols.grpc.wire import HTTP_STATUSES
from replaykit.protocols.protobuf import step as protobuf
from replaykit.workload.model import Action, Chain, Field, Json, Located, Service
from replaykit.workload.steps import http
from replaykit.workload.steps.http import HttpAction, HttpExpect, HttpExtraction, Size
from replaykit.workload.steps.kind import StepKind
from replaykit.workload.syntax import shapes, values
from replaykit.workload.syntax.mistakes import Mistake
from replaykit.workload.syntax.shapes import About, Choice, ListOf, MapOf, Record, Text
from replaykit.workload.template import Template

_REQUEST_KEYS = ("header_set", "headers", "cookies")


@dataclass(frozen=True, kw_only=True)
class GrpcExpect(Located):
    status: tuple[str, ...]  # names of statuses, "any", "recorded"
    fields: Mapping[str, Json] = field(default_factory=dict)
    messages: Size | None = None


@dataclass(frozen=True, kw_only=True)
class GrpcAction(Action):
    request: HttpAction  # The call's path and metadata, with no body.
    messages: Json  # A tuple of messages, or a reference to a list of them.
    expect: GrpcExpect
    compress: str | None = None
    deadline: float | None = None
    read_for: float | None = None

    def summary(self) -> str:
        return f"gRPC {self.request.path}"

    def counts_as(self) -> tuple[str, str]:
        return self.request.counts_as()

    def sent(self) -> Iterator[Field]:
        yield from self.request.sent()
        yield from protobuf.message_fields(self.messages, self.line)

    def inherited(self, service: Service, chain: Chain) -> Iterator[Field]:
        return self.request.inherited(service, chain)

    def expected(self) -> Iterator[Field]:
        for path, value in self.expect.fields.items():
            yield from values.json_fields("expect", value, self.expect.line, path)

    def expectations(self) -> list[str]:
        count = self.expect.messages or Size()
        bounds = (("at least", count.min), ("at most", count.max))
        return [
            "status " + " or ".join(self.expect.status),
            *(f"{path} is {values.json_text(v)}" for path, v in self.expect.fields.items()),
            *(f"{bound} {number} messages" for bound, number in bounds if number is not None),
        ]

    def check(self, service: Service, in_timeline: bool) -> None:
        self.request.check(service, in_timeline)
        if "recorded" in self.expect.status and not in_timeline:
            what = "only a timeline has recorded statuses"
            raise Mistake(what, self.expect.line, "write the status, such as OK", needle="recorded")
        for capture in self.capture.values():
            if isinstance(capture, HttpExtraction) and not (
                capture.extractor.header or capture.extractor.cookie
            ):
                fix = "capture with field:, header: or cookie:"
                raise Mistake("a gRPC reply has only fields and metadata", capture.line, fix)


@dataclass(frozen=True, kw_only=True)
class GrpcWebAction(GrpcAction):
    web: str  # text or binary

    def summary(self) -> str:
        return f"gRPC-Web {self.request.path}"


def _action(line: int, grpc: str, **keys: Any) -> GrpcAction:
    request = HttpAction(
        line=line,
        method="POST",
        path=Template((f"/{grpc.removeprefix('/')}",), line),
        expect=HttpExpect(status=("any",)),
        **{key: keys.pop(key) for key in _REQUEST_KEYS if key in keys},
    )
    if "message" in keys:
        keys["messages"] = (keys.pop("message"),)
    return (GrpcWebAction if "web" in keys else GrpcAction)(line=line, request=request, **keys)


_STATUS = Choice(*HTTP_STATUSES, "any", "recorded")
_EXPECT = Record(
    GrpcExpect,
    {
        "status": About(ListOf(_STATUS, or_one=True, filled=True), "such as OK or NOT_FOUND"),
        "fields": MapOf(values.JSON, protobuf.FIELD_PATH),
        "messages": Record(Size, {"min": shapes.COUNT, "max": shapes.COUNT}),
    },
    ("status",),
)
_ACTION = Record(
    _action,
    {
        "grpc": Text(r"(?:/?[A-Za-z0-9_.~-]+)(?:/[A-Za-z0-9_.~-]+)+", "package.Service/Method"),
        **{key: http.KIND.action.keys[key] for key in _REQUEST_KEYS},
        "message": About(protobuf.MESSAGE, "the request, as fields: {email(1): ..., 2: 17}"),
        "messages": About(protobuf.MESSAGES, "the requests of a streaming call"),
        "web": About(Choice("text", "binary"), "send it as gRPC-Web, in this form"),
        "compress": Choice("gzip", "deflate", "zstd"),
        "deadline": About(values.POSITIVE_DURATION, "sent as grpc-timeout"),
        "read_for": http.KIND.action.keys["read_for"],
        "expect": About(_EXPECT, "what the reply must be, such as {status: OK}"),
        "capture": About(protobuf.CAPTURES, "values from the reply, for later steps"),
    },
    ("grpc", "expect"),
    one_of=("message", "messages"),
)

STEP_KINDS = (StepKind("grpc", _ACTION, protocols=("http",)),)
