"""Taking one value out of a reply. Import checks each extractor with the code that replay runs."""

from __future__ import annotations

import codecs
import contextlib
import html
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import orjson

from replaykit.fields.extractor import Extractor, as_text
from replaykit.fields.formats.base import Found, Source, Where
from replaykit.fields.formats.registry import FORMATS
from replaykit.fields.formats.urls import decode, url_filter, url_params, url_segments
from replaykit.fields.formats.wrappers import jwt_claims, unbase64
from replaykit.fields.inside import body_node, texts_at
from replaykit.fields.jsonpath import compile_json_path
from replaykit.fields.node import Node
from replaykit.fields.reply import NotFound, Reply

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

__all__ = ["Extractor", "NotFound", "Reply", "as_text", "compile_extractor"]


DECODERS: dict[str, Callable[[str], str]] = {
    "url": decode,
    "html": html.unescape,
    "json": lambda text: str(json.loads(f'"{text}"')),
    "base64": unbase64,
    "jwt": jwt_claims,
}


def _source(extractor: Extractor) -> Source:
    """The function that reads an extractor's source, before any refinement."""
    for each in FORMATS:
        if source := each.source(extractor):
            return source
    if extractor.header:
        wanted = extractor.header.lower()
        return lambda reply, _: [(v, None) for name, v in reply.headers if name.lower() == wanted]
    if cookie := extractor.cookie:
        return lambda reply, _: [(reply.cookies[cookie], None)] if cookie in reply.cookies else []
    if address := _body_address(extractor):
        return lambda reply, _: [(text, None) for text in texts_at(body_node(reply), address)]
    return lambda reply, _: [(reply.text(), None)]


def _body_address(extractor: Extractor) -> str | None:
    """The address in `inside`, if it applies to the whole body with no other refinement.

    The body is then opened under the reply's media type, which a value cut from it would lack.
    """
    is_direct = replace(extractor, pick=None, type="any") == Extractor(
        body=True, inside=extractor.inside
    )
    return extractor.inside if is_direct else None


def _refinements(extractor: Extractor) -> list[Callable[[str], Sequence[object]]]:
    """Each takes a text to the values inside it, and may raise ValueError or IndexError."""
    steps: list[Callable[[str], Sequence[object]]] = []
    if extractor.regex:
        try:
            pattern = re.compile(extractor.regex)
        except re.error as error:
            raise ValueError(f"this is not a regular expression: {error.msg}") from None
        if pattern.groups > 1:
            raise ValueError("the regular expression has more than one group")
        steps.append(pattern.findall)
    if extractor.route:
        steps.append(url_filter(extractor.route))
    if (index := extractor.url_segment) is not None:
        steps.append(lambda url: [url_segments(url)[index]])
    if name := extractor.url_param:
        steps.append(lambda url: [value for key, value in url_params(url) if key == name])
    for decoding in extractor.decode:
        if decoding not in DECODERS:
            raise ValueError(f"decode takes {', '.join(DECODERS)}")
        steps.append(_one(DECODERS[decoding]))
    if extractor.then_json:
        find = compile_json_path(extractor.then_json)
        steps.append(lambda text: find(orjson.loads(text.removeprefix(codecs.BOM_UTF8.decode()))))
    if (address := extractor.inside) and not _body_address(extractor):
        steps.append(lambda text: texts_at(Node(text, ""), address))
    return steps


def _one(decoder: Callable[[str], str]) -> Callable[[str], Sequence[object]]:
    return lambda text: [decoder(text)]


def _refine(found: Found, step: Callable[[str], Sequence[object]]) -> Found:
    refined: Found = []
    for value, origin in found:
        try:
            refined += [(inner, origin) for inner in step(as_text(value))]
        except (ValueError, IndexError):
            continue
    return refined


def distance(reply: Reply, value: object, element: LexborNode | None, near: str) -> int | None:
    """How far a candidate is from a text: in enclosing elements for HTML, else in characters."""
    if element is None:
        text = reply.text()
        anchor = text.find(near)
        spots = re.finditer(rf"(?<!\w){re.escape(as_text(value))}(?!\w)", text)
        return min((abs(s.start() - anchor) for s in spots), default=None) if anchor >= 0 else None
    levels = 0
    while element is not None:
        if near in element.text() or near in element.attributes.values():
            return levels
        element, levels = element.parent, levels + 1
    return None


def _nearest(reply: Reply, found: Found, near: str) -> Found:
    gaps = [distance(reply, value, element, near) for value, element in found]
    least = min((gap for gap in gaps if gap is not None), default=-1)
    return [item for item, gap in zip(found, gaps, strict=True) if gap == least]


_JSON_WORDS = {
    type(None): "null",
    bool: "a boolean",
    str: "a string",
    list: "an array",
    dict: "an object",
}
_WANTED = {"string": "a string", "int": "an integer", "number": "a number"}


def _typed(value: object, wanted: str, from_json: bool) -> object:
    """Check a value's type. One from JSON must have it already, and a text is converted."""
    if wanted == "string" and isinstance(value, str):
        return value
    if wanted != "string" and isinstance(value, str) and not from_json:
        with contextlib.suppress(ValueError):
            value = int(value) if wanted == "int" else orjson.loads(value)
    if type(value) in {"int": (int,), "number": (int, float)}.get(wanted, ()):
        return value
    raise NotFound(
        f"the value is {_JSON_WORDS.get(type(value), 'a number')}, not {_WANTED[wanted]}"
    )


def compile_search(extractor: Extractor) -> Callable[[Reply, Where, str | None], list[object]]:
    """A function of (reply, where, near) that returns every value an extractor finds."""
    source, steps = _source(extractor), _refinements(extractor)

    def search(reply: Reply, where: Where, near: str | None) -> list[object]:
        found = source(reply, where)
        for step in steps:
            found = _refine(found, step)
        if near and len(found) > 1:
            found = _nearest(reply, found, near)
        return [value for value, _ in found]

    return search


def compile_extractor(extractor: Extractor) -> Callable[..., object]:
    """A function of (reply, where=None, near=None) that returns one value or raises NotFound.

    If nothing meets `where`, an extractor that has a `pick` falls back on that position. Compiling
    raises ValueError for a bad path, selector or regular expression.
    """
    search, pick, wanted = compile_search(extractor), extractor.pick, extractor.type
    ends_in_json = extractor.then_json or (extractor.json and not _refinements(extractor))
    from_json = bool(ends_in_json and not extractor.inside)

    def extract(reply: Reply, where: Where = None, near: str | None = None) -> object:
        found = search(reply, where, near)
        if not found and where and pick is not None:
            found = search(reply, None, near)
        if not found:
            raise NotFound(f"the reply has nothing at {extractor.describe()}")
        value = found[(pick or 0) % len(found)]
        return value if wanted == "any" else _typed(value, wanted, from_json)

    if not extractor.json or extractor != Extractor(json=extractor.json, type=wanted):
        return extract
    find = compile_json_path(extractor.json)

    def extract_from_json(reply: Reply, where: Where = None, near: str | None = None) -> object:
        """A shortcut for the usual extractor, a plain JSON path, which refines nothing."""
        if where or near or not (found := find(reply.json())):
            return extract(reply, where, near)
        return found[0] if wanted == "any" else _typed(found[0], wanted, True)

    return extract_from_json
