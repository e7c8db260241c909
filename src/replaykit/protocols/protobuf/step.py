"""Protobuf messages and extractors, as gRPC and WebSocket steps write them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from replaykit.fields.extract import DECODERS, Extractor, compile_extractor
from replaykit.fields.node import Number
from replaykit.fields.protobuf import MAX_NESTING, UnfitValue, encode, parse_label, parse_path
from replaykit.workload.model import Extraction, Field, Json, JsonObject
from replaykit.workload.steps import http
from replaykit.workload.syntax import shapes, values
from replaykit.workload.syntax.mistakes import Mistake
from replaykit.workload.syntax.nodes import Node
from replaykit.workload.syntax.shapes import About, Choice, Custom, ListOf, MapOf, Record, Text
from replaykit.workload.template import Template


@dataclass(frozen=True, kw_only=True)
class FieldExtraction(Extraction):
    path: str  # `field` in the file
    refinements: Extractor = field(default_factory=Extractor)
    where: Mapping[str, Template] = field(default_factory=dict)

    def describe(self) -> str:
        return f"field {self.path}, {self.refinements.describe()}".removesuffix(", ")

    def templates(self) -> Iterator[Template]:
        return iter(self.where.values())


def message_fields(message: Json, line: int, path: str = "") -> Iterator[Field]:
    """Every value of a message, named by its fields' names or else their numbers."""
    if isinstance(message, JsonObject):
        for key, member in message.members:
            label = parse_label(str(key))
            inner = f"{path}.{label.name or label.number}".removeprefix(".")
            yield from message_fields(member, key.line, inner)
    elif isinstance(message, tuple):
        for item in message:
            yield from message_fields(item, line, f"{path}[]" if path else "")
    else:
        yield from values.json_fields("message", message, line, path)


def _check_message(node: Node, depth: int) -> None:
    if depth > MAX_NESTING:
        raise node.mistake(f"a message nests more than {MAX_NESTING} deep", "flatten it")
    for key, member in shapes.entries(node).items():
        label = _LABEL.read(member.key or member)
        for item in member.value if member.type == "array" else [member]:
            if item.type == "object" and not parse_label(label).type:
                _check_message(item, depth + 1)
            else:
                _check_value(key, item)


def _check_value(label: str, node: Node) -> None:
    value = values.read_json(node)
    if isinstance(value, Template) and value.refs:
        return
    plain = value.literal if isinstance(value, Template) else value
    try:
        encode({label: plain if isinstance(plain, str | Number | bool | None) else [[]]})
    except UnfitValue as error:
        raise node.mistake(str(error), "correct the value or the type; bytes are hex") from None


def _read_message(node: Node) -> Json:
    message = values.read_json(node)
    if not (isinstance(message, Template) and message.lone):
        _check_message(node, 0)
    return message


def _read_messages(node: Node) -> Json:
    """A list of messages, or a reference to one."""
    message = values.read_json(node)
    if isinstance(message, Template) and message.lone:
        return message
    return ListOf(MESSAGE).read(node)


def _capture(line: int, path: str, **keys: Any) -> FieldExtraction:
    own = {key: keys.pop(key) for key in ("secret", "optional", "where") if key in keys}
    refinements = Extractor(**keys)
    try:
        compile_extractor(replace(refinements, json="$"))
    except ValueError as error:
        raise Mistake(f"this capture cannot run: {error}", line, "correct it") from None
    return FieldExtraction(line=line, path=path, refinements=refinements, **own)


_LABEL = Text(wanted="a protobuf field", convert=lambda text: str(parse_label(text)))
FIELD_PATH = Text(
    wanted="fields joined by dots", convert=lambda text: ".".join(map(str, parse_path(text)))
)
MESSAGE = Custom(_read_message, {"type": ["object", "string"]})
MESSAGES = Custom(_read_messages, {"type": ["array", "string"], "items": MESSAGE.schema()})
_CAPTURE = Record(
    _capture,
    {
        "field": About(FIELD_PATH, "a field of a protobuf reply, such as order(1).id(1)"),
        **dict.fromkeys(("regex", "url_param", "then_json", "inside"), shapes.TEXT),
        "url_segment": shapes.INTEGER,
        "decode": ListOf(Choice(*DECODERS), or_one=True),
        "where": MapOf(values.TEMPLATE, _LABEL),
        "pick": shapes.INTEGER,
        "type": Choice("string", "int", "number", "any"),
        "secret": shapes.FLAG,
        "optional": shapes.FLAG,
    },
    ("field",),
    {"field": "path"},
)


def _read_extraction(node: Node) -> Any:
    return (_CAPTURE if "field" in shapes.entries(node) else http.CAPTURE).read(node)


# A protobuf field, or any source that an HTTP step has.
CAPTURES = MapOf(Custom(_read_extraction, {"anyOf": [_CAPTURE.schema(), http.CAPTURE.schema()]}))
