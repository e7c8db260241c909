"""The text, attribute values and comments of an XML document, with their spans."""

from __future__ import annotations

import html
import re
from xml.parsers import expat

from replaykit.fields.json_text import MAX_NESTING
from replaykit.fields.node import VERBATIM, Escape, Form, Node

XML = Escape(html.escape, ("xml",))

_TOKEN = re.compile(
    r"<!--(?P<comment>.*?)-->|<!\[CDATA\[(?P<cdata>.*?)\]\]>|<\?xml\s[^>]*>|<\?\S*(?P<note>.*?)\?>"
    r"""|(?P<close></[^>]*>)|<(?P<tag>[^\s/>]+)(?P<attributes>(?:[^>"']|"[^"]*"|'[^']*')*+)>"""
    r"|(?P<text>[^<\s](?:[^<]*[^<\s])?)",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\s=]+)\s*=\s*(["'])(.*?)\2""", re.DOTALL)
_GRAMMAR = re.compile(r"xmlns(:.*)?|xsi:.*|.*:encodingStyle")


def is_xml(text: str) -> bool:
    """Well formed, and with no DTD, which could hide values in entities."""
    if "<!DOCTYPE" in text:
        return False
    try:
        expat.ParserCreate("utf-8").Parse(text.encode(), True)
    except (expat.ExpatError, UnicodeError):
        return False
    return True


def xml_fields(node: Node) -> list[Node] | None:
    stack = [(node.within("xml"), node.name, node.parent)]
    found: list[Node] = []

    def add(place: tuple[str, str, str], span: tuple[int, int], escape: Escape) -> None:
        raw = node.text[slice(*span)]
        text = html.unescape(raw) if escape is XML else raw
        found.append(Node(text, *place, Form.TEXT, *span, escape, node.depth + 1))

    for token in _TOKEN.finditer(node.text):
        address, name, _ = stack[-1]
        if token["close"]:
            stack.pop()
        elif token["tag"]:
            tag = token["tag"].rpartition(":")[2]
            for attribute in _ATTRIBUTE.finditer(node.text, *token.span("attributes")):
                if not _GRAMMAR.fullmatch(key := attribute[1]):
                    add((f"{address}.{tag}.@{key}", key, tag), attribute.span(3), XML)
            if not token["attributes"].endswith("/"):
                stack.append((f"{address}.{tag}", tag, name))
            if len(stack) > MAX_NESTING:
                return None
        elif token.lastgroup in ("comment", "note"):
            add((f"{address}.<comment>", "comment", name), token.span(token.lastgroup), VERBATIM)
        elif token.lastgroup:
            add(stack[-1], token.span(token.lastgroup), XML if token["text"] else VERBATIM)
    return found
