"""Shapes for the values that many sections share: templates, JSON, pairs, durations and paths."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from replaykit.fields.node import Number
from replaykit.workload.model import Field, Headers, Json, JsonObject, Think
from replaykit.workload.syntax.mistakes import Mistake
from replaykit.workload.syntax.nodes import Node
from replaykit.workload.syntax.shapes import SCALAR_TYPES, Custom, Schema, Text, wrong
from replaykit.workload.template import Template, TemplateError, parse_template
from replaykit.workload.units import (
    DURATION_PATTERN,
    PERCENT_PATTERN,
    parse_duration,
    parse_percent,
)

_ANY_SCALAR: Schema = {"type": [*SCALAR_TYPES, "null"]}


def read_template(node: Node) -> Template:
    if not isinstance(node.value, str):
        raise wrong(node, "text")
    try:
        return parse_template(node.value, node.line)
    except TemplateError as error:
        fix = "write <<source.name>> in lower case with no spaces, or <<>> for a literal <<"
        raise Mistake(str(error), node.line, fix, needle="<<") from None


def read_json(node: Node) -> Json:
    match node.type:
        case "string":
            return read_template(node)
        case "object":
            members = [(read_template(v.key), read_json(v)) for v in node.value.values()]
            return JsonObject(tuple(members))
        case "array":
            return tuple([read_json(item) for item in node.value])
        case "number":
            return Number(node.value)
        case "boolean":
            return bool(node.value == "true")
    return None


def read_plain(node: Node) -> Any:
    """Ordinary dicts, lists and scalars, for sections that are checked elsewhere."""
    match node.type:
        case "object":
            return {key: read_plain(item) for key, item in node.value.items()}
        case "array":
            return [read_plain(item) for item in node.value]
        case "string":
            return node.value
        case "number":
            whole = node.value.lstrip("-").isdigit() and len(node.value) < 100
            return int(node.value) if whole else float(node.value)
    return read_json(node)


def _pair_nodes(node: Node) -> Iterator[tuple[Node, Node]]:
    wanted = "a mapping, or a list of [name, value] pairs"
    if node.type == "object":
        yield from ((item.key, item) for item in node.value.values())
    elif node.type == "array":
        for pair in node.value:
            if pair.type != "array" or len(pair.value) != 2:
                raise wrong(pair, "a [name, value] pair")
            yield pair.value[0], pair.value[1]
    elif node.type != "null":
        raise wrong(node, wanted)


def _read_pairs(node: Node) -> tuple[tuple[Template, Template], ...]:
    return tuple((read_template(name), read_template(value)) for name, value in _pair_nodes(node))


def _single_line(node: Node, what: str) -> Template:
    template = read_template(node)
    if any(character in node.value for character in "\r\n\0"):
        raise node.mistake(f"{what} cannot hold a line break or NUL", "write it on one line")
    return template


def _read_cookies(node: Node) -> tuple[tuple[Template, Template], ...]:
    return tuple(
        (_single_line(name, "a cookie"), _single_line(value, "a cookie"))
        for name, value in _pair_nodes(node)
    )


def _read_headers(node: Node) -> Headers:
    return tuple(_read_header(name, value) for name, value in _pair_nodes(node))


def _read_header(name: Node, value: Node) -> tuple[Template, Template | None]:
    header = read_template(name)
    if not name.value or any(character <= " " or character == ":" for character in name.value):
        raise name.mistake("this is not a header name", "write it with no spaces or colons")
    if value.type == "null":
        return header, None
    template = _single_line(value, "a header")
    if name.value.lower() == "host" and not (template.lone and template.lone.source == "target"):
        raise value.mistake(
            "a workload cannot choose the host; only --target does",
            "remove the header, or write <<target.SERVICE.host>>",
        )
    return header, template


def _think(text: str) -> Think:
    low, _, high = text.partition("..")
    think = Think(parse_duration(low), parse_duration(high or low))
    if think.low > think.high:
        raise ValueError("write the shorter time first")
    return think


def _positive_duration(text: str) -> float:
    if not (seconds := parse_duration(text)):
        raise ValueError("write a time above zero")
    return seconds


def json_fields(place: str, value: Json, line: int, path: str = "") -> Iterator[Field]:
    """Every key and scalar of a JSON tree, named by its path: `items[].sku`."""
    if isinstance(value, JsonObject):
        for key, member in value.members:
            inner = f"{path}.{key}" if path else str(key)
            yield Field(place, inner, key, is_name=True)
            yield from json_fields(place, member, key.line, inner)
    elif isinstance(value, tuple):
        for item in value:
            yield from json_fields(place, item, line, f"{path}[]")
    elif isinstance(value, Template):
        yield Field(place, path, value)
    else:
        text = value if isinstance(value, Number) else json_text(value)
        yield Field(place, path, Template((text,), line))


def json_text(value: Json) -> str:
    """A JSON tree on one line, for people to read."""
    if isinstance(value, JsonObject):
        return "{" + ", ".join(f"{key}: {json_text(item)}" for key, item in value.members) + "}"
    if isinstance(value, tuple):
        return "[" + ", ".join(map(json_text, value)) + "]"
    if isinstance(value, Template):
        return str(value) if value.lone else json.dumps(str(value), ensure_ascii=False)
    return str(value) if isinstance(value, Number) else json.dumps(value)


def pair_fields(place: str, pairs: Headers) -> Iterator[Field]:
    for name, value in pairs:
        if value is not None:
            yield Field(place, str(name), name, is_name=True)
            yield Field(place, str(name), value)


_PAIRS: Schema = {"$ref": "#/$defs/pairs"}
DEFINITIONS: Schema = {
    "pairs": {
        "type": ["object", "array", "null"],
        "additionalProperties": _ANY_SCALAR,
        "items": {"type": "array", "items": _ANY_SCALAR, "minItems": 2, "maxItems": 2},
    }
}

TEMPLATE = Custom(read_template, _ANY_SCALAR)
JSON = Custom(read_json, {})
PAIRS = Custom(_read_pairs, _PAIRS)
COOKIES = Custom(_read_cookies, _PAIRS)
HEADERS = Custom(_read_headers, _PAIRS)

_A_DURATION = "a duration with its unit, such as 250ms, 30s, 5m or 2h"
DURATION = Text(DURATION_PATTERN, _A_DURATION, parse_duration)
POSITIVE_DURATION = Text(DURATION_PATTERN, _A_DURATION, _positive_duration)
OFFSET = Text(f"[-+]?{DURATION_PATTERN}", _A_DURATION, lambda t: parse_duration(t, signed=True))
THINK = Text(
    rf"{DURATION_PATTERN}(?:\.\. ?{DURATION_PATTERN})?",
    "a duration such as 2s, or a range such as 2s..5s",
    _think,
)
PERCENT = Text(PERCENT_PATTERN, "a percentage such as 12.5%", parse_percent)
DATA_FILE = Text(
    r"(?!/|[A-Za-z]:|(?:.*/)?\.\.(?:/|$))[^\\\x00-\x1f]+",
    "a path inside the workload's folder, written with / and without ..",
)
