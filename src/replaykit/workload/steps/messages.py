"""What the steps of Redis, PostgreSQL, TCP and UDP share: captures, logins and expected errors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Final

from replaykit.fields.extract import DECODERS, Extractor, compile_extractor
from replaykit.workload.model import Extraction, Field, Located, Service
from replaykit.workload.syntax import shapes, values
from replaykit.workload.syntax.mistakes import Mistake
from replaykit.workload.syntax.shapes import (
    About,
    Choice,
    Custom,
    ListOf,
    MapOf,
    Record,
    Shape,
    Text,
)
from replaykit.workload.template import Template

NO_ERROR: Final = "none"
ANY_ERROR: Final = "any"


@dataclass(frozen=True, kw_only=True)
class LoginService(Service):
    """Whatever the target's URL gives comes before these."""

    username: Template | None = None
    password: Template | None = None

    def sent(self) -> Iterator[Field]:
        for name, value in (("username", self.username), ("password", self.password)):
            if value:
                yield Field("login", name, value)


@dataclass(frozen=True, kw_only=True)
class Span(Located):
    at: int
    length: int


@dataclass(frozen=True, kw_only=True)
class MessageExtraction(Extraction):
    extractor: Extractor
    span: Span | None = None  # `bytes` in the file
    where: Mapping[str, Template] = field(default_factory=dict)

    def describe(self) -> str:
        if self.span:
            return f"{self.span.length} bytes at {self.span.at}"
        return self.extractor.describe()

    def templates(self) -> Iterator[Template]:
        return iter(self.where.values())


def _capture(line: int, **keys: Any) -> MessageExtraction:
    own = {key: keys.pop(key) for key in ("secret", "optional", "where", "span") if key in keys}
    extractor = Extractor(**keys)
    try:
        compile_extractor(extractor)
    except ValueError as error:
        raise Mistake(f"this capture cannot run: {error}", line, "correct it") from None
    return MessageExtraction(line=line, extractor=extractor, **own)


def extractions(**sources: Shape) -> Shape:
    """The `capture` key of a step whose reply reads as JSON, or by one of these `sources`."""
    keys = {
        **sources,
        **dict.fromkeys(("json", "regex", "url_param", "then_json", "inside"), shapes.TEXT),
        "body": Custom(lambda node: bool(Choice("true").read(node)), {"const": True}),
        "url_segment": shapes.INTEGER,
        "decode": ListOf(Choice(*DECODERS), or_one=True),
        "where": MapOf(values.TEMPLATE, shapes.TEXT),
        "pick": shapes.INTEGER,
        "type": Choice("string", "int", "number", "any"),
        "secret": shapes.FLAG,
        "optional": shapes.FLAG,
    }
    record = Record(_capture, keys, renamed={"bytes": "span"}, one_of=("json", "body", *sources))
    return About(MapOf(record), "values from the reply, for later steps")


def errors(code_pattern: str, example: str) -> Shape:
    """The `error` key of an expectation: the outcomes that pass."""
    wanted = f"{NO_ERROR}, {ANY_ERROR} or an error code such as {example}"
    code = Text(f"{NO_ERROR}|{ANY_ERROR}|{code_pattern}", wanted)
    numeric = {"anyOf": [code.schema(), {"type": "integer"}]}
    return About(ListOf(Custom(code.read, numeric), or_one=True, filled=True), wanted)


def describe_errors(accepted: tuple[str, ...]) -> str:
    words = {NO_ERROR: "no error", ANY_ERROR: "any error"}
    return " or ".join(words.get(code, f"error {code}") for code in accepted)


LOGIN_KEYS: Final = {
    "username": About(values.TEMPLATE, "used when the target's URL has no user"),
    "password": About(values.TEMPLATE, "used when the target's URL has no password"),
}
