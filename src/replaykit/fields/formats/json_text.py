"""JSON: the spans of a request's keys and values, and the paths to a reply's values."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import count
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import Any

import orjson

from replaykit.fields.extractor import Extractor, as_text
from replaykit.fields.formats.base import (
    Document,
    Format,
    Found,
    ReplyLocation,
    ReplyValue,
    Source,
    Walk,
    Where,
    first_character,
    is_url,
)
from replaykit.fields.jsonpath import (
    Selector,
    compile_json_path,
    select,
    simple_selectors,
    write_json_path,
)
from replaykit.fields.node import Escape, Form, Node, is_identifier
from replaykit.fields.reply import NotFound, Reply

MAX_NESTING = 100

STRING = Escape(lambda text: json.dumps(text, ensure_ascii=False)[1:-1], ("json",))
ASCII_STRING = Escape(lambda text: json.dumps(text)[1:-1], ("json",))
NUMBER = Escape(str, ("number",))

# The groups: 1 a string, 2 the colon that makes it a key, 3 a number, 4 an opening bracket, 5 a
# closing one. `true`, `false` and `null` are skipped.
_TOKEN = re.compile(r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"(\s*:)?|(-?\d[\d.eE+-]*)|([\[{])|([\]}])')
_BEFORE_STRUCTURE = re.compile(r'"\s*:\s*(?=[\[{tfn])')
_AFTER_ESCAPE = re.compile(rb"\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrt])([\w+/-]+)")
_NUMBER_TYPES = {int: "int", float: "number"}
# Lone surrogates, except those that stand for undecodable bytes.
_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
# In {"name": "diagnosis", "value": "asthma"}, the first member names the second.
_NAMING_KEYS = frozenset({"name", "key", "k", "field", "label", "question", "attribute", "type"})
_NAMED_KEYS = frozenset({"value", "values", "val", "v", "answer"})


def is_json(text: str) -> bool:
    try:
        orjson.loads(text)
    except ValueError:
        try:
            json.loads(text)  # Also takes stray bytes and numbers of any size.
        except (ValueError, RecursionError):
            return False
    return True


def json_fields(node: Node, start: int = 0, end: int | None = None) -> list[Node] | None:
    """The values in a span of valid JSON; None if it nests too deeply."""
    text, depth = node.text, node.depth + 1
    string = ASCII_STRING if text.isascii() else STRING
    address, name, parent = node.within("json"), node.name, node.parent
    # For each open container: its address, name and parent, and the name that a member gave.
    stack: list[list[str]] = []
    found: list[Node] = []
    member, key = -1, ""
    for token in _TOKEN.finditer(text, start, len(text) if end is None else end):
        kind = token.lastindex
        if kind == 4:
            stack.append([address, name, parent, ""])
            if len(stack) > MAX_NESTING:
                return None
            if token[4] == "[":
                address += "[]"
            member, key = -1, ""
            continue
        if kind == 5:
            address, name, parent, _ = stack.pop()
            member, key = -1, ""
            continue
        if kind == 3:
            left, right = token.span()
            leaf = Node(token[3], address, name, parent, Form.NUMBER, left, right, NUMBER, depth)
        else:
            value, (left, right) = token[1], token.span(1)
            if "\\" in value:
                value = _SURROGATE.sub("\ufffd", scanstring(text, left)[0])
            if kind == 2:
                owner, owner_name, owner_parent, given = stack[-1]
                found.append(
                    Node(
                        value,
                        owner + ".<key>",
                        owner_name,
                        "",
                        Form.KEY,
                        left,
                        right,
                        string,
                        depth,
                    )
                )
                member, key = left - 1, value
                if is_identifier(key):
                    name = given if given and key in _NAMED_KEYS else key
                    address, parent = f"{owner}.{key}", owner_name
                else:
                    address, name, parent = owner + ".*", owner_name, owner_parent
                continue
            leaf = Node(value, address, name, parent, Form.TEXT, left, right, string, depth)
            if key in _NAMING_KEYS and len(value) < 40 and not stack[-1][3]:
                stack[-1][3] = value
        leaf.member = member
        found.append(leaf)
    return found


def member_of(text: str, key: Node) -> Node | None:
    """A node for a key's value where `json_fields` makes none: a flag, a null or a container."""
    colon = _BEFORE_STRUCTURE.match(text, key.end) if key.escape in (STRING, ASCII_STRING) else None
    if not colon or key.form is not Form.KEY:
        return None
    start, end = colon.end(), json.JSONDecoder().raw_decode(text, colon.end())[1]
    address = key.address.removesuffix("<key>") + (key.text if is_identifier(key.text) else "*")
    value = Node(text[start:end], address, key.text, key.name, start=start, end=end)
    value.member = key.start - 1
    return value


class Json(Document):
    def value_fields(self, node: Node) -> list[Node] | None:
        is_valid = first_character(node.text) in ("{", "[") and is_json(
            node.text.removeprefix("\ufeff")
        )
        return json_fields(node) if is_valid else None

    def reply_values(self, reply: Reply, walk: Walk) -> Iterable[ReplyValue] | None:
        try:
            is_markup = reply.body[:1] != b"{" and reply.opening()[:1] == b"<"
            return None if is_markup else _document_values(reply.json(), walk)
        except NotFound:
            return None

    def source(self, extractor: Extractor) -> Source | None:
        return None if extractor.json is None else _json_source(extractor.json)

    def inner_values(self, value: ReplyValue, walk: Walk) -> Iterator[ReplyValue]:
        if value.text[:1] not in ("{", "["):
            return
        try:
            document = json.loads(value.text)
        except (ValueError, RecursionError):
            return
        for member in _document_values(document, walk):
            own = member.extractor
            yield member._replace(
                extractor=replace(value.extractor, then_json=own.json, type=own.type),
                location=value.location,
                path_names=value.path_names + member.path_names,
                holder=value.holder,
                owner=None,
                item=None,
            )

    def reveal(self, data: bytes) -> bytes:
        """The words that follow escapes.

        In `\\nword`, an index would otherwise see only `nword`.
        """
        return b" ".join(_AFTER_ESCAPE.findall(data)) if data.find(b"\\") >= 0 else b""


class JsonLines(Format):
    """One JSON document on each line."""

    def body_fields(self, node: Node) -> list[Node] | None:
        if "json" not in node.media_type.lower() and not node.text.startswith('{"'):
            return None
        found: list[Node] = []
        for line in re.finditer(r"[^\r\n]+", node.text):
            if not is_json(line[0]) or (inner := json_fields(node, *line.span())) is None:
                return None
            found += inner
        return found


@lru_cache(maxsize=8192)
def _column(path: tuple[Selector, ...], kind: type) -> tuple[str, Extractor, tuple[str, ...]]:
    """The name, the extractor and the quoted names that all the values at a path share."""
    names = tuple(key for key in path if isinstance(key, str))
    extractor = Extractor(json=write_json_path(path), type=_NUMBER_TYPES.get(kind, "any"))
    return names[-1] if names else "", extractor, names


def _document_values(document: object, walk: Walk) -> Iterable[ReplyValue]:
    """The strings and numbers of a parsed document, in order."""
    if isinstance(document, (dict, list)):
        return _members(document, [], walk, count())
    if type(document) in (str, int, float) and walk.wants(text := str(document)):
        return [_value(text, type(document), (), 0, None, None)]
    return ()


def _members(
    owner: Any, trail: list[tuple[Any, object]], walk: Walk, holders: Iterator[int]
) -> Iterator[ReplyValue]:
    """`trail` holds the keys that lead to the container `owner`, each with what it gives."""
    wanted, may_quote = walk.wanted, walk.may_quote
    path: tuple[Selector, ...] | None = None  # Worked out only if there is a wanted value.
    item, holder = None, 0
    for key, member in owner.items() if type(owner) is dict else enumerate(owner):
        kind = type(member)
        if kind is dict or kind is list:
            if member and len(trail) < MAX_NESTING:
                trail.append((key, member))
                yield from _members(member, trail, walk, holders)
                trail.pop()
        elif member is not None and kind is not bool:
            text = member if kind is str else str(member)
            if wanted is not None and not wanted(text):
                continue
            if path is None:
                path, holder = (), next(holders)
                for outer, given in trail:
                    is_quoted = type(outer) is str and may_quote(outer)
                    path += (outer if is_quoted else None,)
                    item = item if is_quoted else given
            if type(key) is str and may_quote(key):
                yield _value(text, kind, (*path, key), holder, owner, item)
            else:  # Each item of a list of plain values stands alone.
                yield _value(text, kind, (*path, None), next(holders), owner, item)


def _value(
    text: str, kind: type, path: tuple[Selector, ...], holder: int, owner: object, item: object
) -> ReplyValue:
    name, extractor, names = _column(path, kind)
    return ReplyValue(
        text, name, extractor, ReplyLocation.FIELD, names, None in path, holder, kind is not str,
        is_url(text), names[:-1], owner, item,
    )  # fmt: skip


def _has(holder: object, key: str, wanted: object) -> bool:
    """Whether an object meets one condition of `where`.

    The key may be dotted: `attributes.name`.
    """
    if not isinstance(holder, dict):
        return False
    found = [holder[key]] if key in holder else select(holder, key.split("."))
    return any(as_text(value) == as_text(wanted) for value in found)


def _json_source(path: str) -> Source:
    find, selectors = compile_json_path(path), simple_selectors(path) or ()
    wildcards = [depth for depth, selector in enumerate(selectors[:-1], 1) if selector is None]
    # A condition is on the object that holds the value, or else on the list item that it lies in.
    depths = sorted({len(selectors) - 1, *wildcards[-1:]}, reverse=True)

    def source(reply: Reply, where: Where) -> Found:
        if not where or not selectors:
            return [(value, None) for value in find(reply.json())]
        for depth in depths:
            if holders := [
                holder
                for holder in select(reply.json(), selectors[:depth])
                if all(_has(holder, key, value) for key, value in where.items())
            ]:
                return [(value, None) for value in select(holders, (None, *selectors[depth:]))]
        return []

    return source
