"""XML: the spans of a request's tags, text and attributes, and the paths to a reply's values."""

from __future__ import annotations

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import count
from xml.etree.ElementTree import Element
from xml.parsers import expat

from replaykit.fields.extractor import Extractor
from replaykit.fields.formats.base import (
    Document,
    Found,
    ReplyLocation,
    ReplyValue,
    Source,
    Walk,
    Where,
    first_character,
    is_url,
)
from replaykit.fields.formats.json_text import MAX_NESTING
from replaykit.fields.node import VERBATIM, Escape, Form, Node
from replaykit.fields.reply import NotFound, Reply

ATTRIBUTE = Escape(html.escape, ("xml",))
CONTENT = Escape(lambda text: html.escape(text, quote=False), ("xml",))

_TOKEN = re.compile(
    r"<!--(?P<comment>.*?)-->|<!\[CDATA\[(?P<cdata>.*?)\]\]>|<\?xml\s[^>]*>|<\?\S*(?P<note>.*?)\?>"
    r"""|</(?P<close>[^\s>]*)\s*>|<(?P<tag>[^\s/>]+)(?P<attributes>(?:[^>"']|"[^"]*"|'[^']*')*+)>"""
    r"|(?P<text>[^<\s](?:[^<]*[^<\s])?)",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\s=]+)\s*=\s*(["'])(.*?)\2""", re.DOTALL)
# Attributes that belong to XML or SOAP, and hold no data.
_GRAMMAR = re.compile(r"xmlns(:.*)?|xsi:.*|.*:encodingStyle")


class Xml(Document):
    def value_fields(self, node: Node) -> list[Node] | None:
        is_valid = first_character(node.text) == "<" and _is_xml(node.text)
        return _xml_fields(node) if is_valid else None

    def reply_values(self, reply: Reply, walk: Walk) -> Iterable[ReplyValue] | None:
        start = reply.opening()
        is_declared = (
            start.startswith(b"<?xml") or b"xmlns" in start or "/xml" in reply.media_type()
        )
        if start[:1] != b"<" or b"html" in start or not is_declared:
            return None
        try:
            return _element_values(reply.xml()[0], walk)
        except NotFound:
            return None

    def source(self, extractor: Extractor) -> Source | None:
        return _xml_source(extractor.xml, extractor.attribute) if extractor.xml else None


def _is_xml(text: str) -> bool:
    """Well formed, and with no DTD, which could hide values in entities."""
    if "<!DOCTYPE" in text:
        return False
    try:
        expat.ParserCreate("utf-8").Parse(text.encode(), True)
    except (expat.ExpatError, UnicodeError):
        return False
    return True


def _xml_fields(node: Node) -> list[Node] | None:
    stack = [(node.within("xml"), node.name, node.parent)]
    found: list[Node] = []

    def add(place: tuple[str, str, str], span: tuple[int, int], escape: Escape) -> None:
        raw = node.text[slice(*span)]
        text = html.unescape(raw) if escape is not VERBATIM else raw
        found.append(Node(text, *place, Form.TEXT, *span, escape, node.depth + 1))

    def add_tag(token: re.Match[str], group: str) -> str:
        """Add a tag as a key, without its prefix. It may be data: maps use their keys as tags."""
        tag, end = token[group].rpartition(":")[2], token.end(group)
        place = f"{stack[-1][0]}.<key>", stack[-1][1], ""
        found.append(Node(tag, *place, Form.KEY, end - len(tag), end, VERBATIM, node.depth + 1))
        return tag

    for token in _TOKEN.finditer(node.text):
        address, name, _ = stack[-1]
        if token["close"]:
            stack.pop()
            add_tag(token, "close")
        elif token["tag"]:
            tag = add_tag(token, "tag")
            for attribute in _ATTRIBUTE.finditer(node.text, *token.span("attributes")):
                if not _GRAMMAR.fullmatch(key := attribute[1]):
                    add((f"{address}.{tag}.@{key}", key, tag), attribute.span(3), ATTRIBUTE)
            if not token["attributes"].endswith("/"):
                stack.append((f"{address}.{tag}", tag, name))
            if len(stack) > MAX_NESTING:
                return None
        elif token.lastgroup in ("comment", "note"):
            add((f"{address}.<comment>", "comment", name), token.span(token.lastgroup), VERBATIM)
        elif token.lastgroup:
            add(stack[-1], token.span(token.lastgroup), CONTENT if token["text"] else VERBATIM)
    return found


@lru_cache(maxsize=8192)
def _column(parent: str, tag: str, attribute: str | None) -> tuple[Extractor, tuple[str, ...]]:
    path = f".//{{*}}{parent}/{{*}}{tag}" if parent else f"{{*}}{tag}"
    names = tuple(name for name in (parent, tag, attribute) if name and name != "*")
    return Extractor(xml=path, attribute=attribute), names


def _element_values(root: Element, walk: Walk) -> Iterator[ReplyValue]:
    """The values of a document. An element's attributes and its children's texts are one item."""
    holders = count(1)

    def visit(
        element: Element, parent: str, outer: int, in_list: bool, depth: int
    ) -> Iterator[ReplyValue]:
        tag, holder = element.tag.rpartition("}")[2], next(holders)
        tag = tag if walk.may_name(tag) else "*"
        for attribute, text in [(None, (element.text or "").strip()), *element.attrib.items()]:
            if text and walk.wants(text):
                extractor, names = _column(parent, tag, attribute)
                yield ReplyValue(
                    text, attribute or tag, extractor, ReplyLocation.FIELD, names, in_list,
                    holder if attribute else outer, False, is_url(text), names[-2:-1],
                )  # fmt: skip
        if len(element) and depth < MAX_NESTING:
            tags = Counter(child.tag for child in element)
            for child in element:
                is_repeated = tags[child.tag] > 1
                # Each of several plain elements with one tag stands alone.
                owner = next(holders) if is_repeated else holder
                yield from visit(child, tag, owner, in_list or is_repeated, depth + 1)

    return visit(root, "", 0, False, 0)


def _xml_source(path: str, attribute: str | None) -> Source:
    try:
        Element("root").findall(path)
    except (SyntaxError, KeyError, TypeError):
        raise ValueError("this is not an XML path") from None

    def source(reply: Reply, _: Where) -> Found:
        values = (
            element.get(attribute) if attribute else (element.text or "").strip()
            for element in reply.xml().iterfind(path)
        )
        return [(value, None) for value in values if value is not None]

    return source
