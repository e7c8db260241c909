"""Calendars and contact cards: lines of `NAME;PARAMETER=x:value` (RFC 5545 and RFC 6350)."""

from __future__ import annotations

import re

from replaykit.fields.formats.base import Document
from replaykit.fields.node import Escape, Form, Node

_START = re.compile(r"BEGIN:(?:VCALENDAR|VCARD)\r?\n", re.IGNORECASE)

_LINE = re.compile(r"[^\r\n]+(?:\r?\n[ \t][^\r\n]*)*")
_FOLD = re.compile(r"\r?\n[ \t]")
_HEAD = re.compile(r'(?:\w+\.)?([\w-]+)((?:;(?:"[^"]*"|[^":;])*+)*+):')
_PARAMETER = re.compile(r';([\w-]+=)?(?:"([^"]*)"|([^;]*))')
_COMPONENT = re.compile(r"(?:\\.|[^;\\])+")
_SCHEME = re.compile(r"(?:mailto|tel|urn:uuid):|", re.IGNORECASE)
_ESCAPED = re.compile(r"\\(.)")
_TEXT = Escape(lambda text: re.sub(r"[\\;]", r"\\\g<0>", text).replace("\n", "\\n"))
# The standard fixes the values of these, and a server refuses any other, so they are not data.
_GRAMMAR = frozenset(
    """begin end version calscale method status class transp action trigger duration sequence
    priority rrule tzid tzname tzoffsetfrom tzoffsetto kind value type encoding charset role
    partstat rsvp cutype related pref fmttype""".split()
)
_GRAMMAR_VALUE = re.compile(r"[A-Za-z0-9/_+=;,.-]{0,120}")
# Plain names for properties, so that their roles are recognised.
_NAMES = {
    "n": "full_name", "fn": "full_name", "cn": "full_name", "adr": "address", "org": "employer",
    "dtstamp": "timestamp",
}  # fmt: skip


class ContentLines(Document):
    def value_fields(self, node: Node) -> list[Node] | None:
        return _line_fields(node) if _START.match(node.text) else None


def _line_fields(node: Node) -> list[Node] | None:
    found: list[Node] = []
    for line in _LINE.finditer(node.text):
        if not (head := _HEAD.match(node.text, *line.span())):
            return None
        for parameter in _PARAMETER.finditer(node.text, *head.span(2)):
            name = (parameter[1] or "type").rstrip("=").lower()
            if not _is_grammar(name, parameter[parameter.lastindex or 0]):
                found.append(_value(node, name, *parameter.span(parameter.lastindex or 0)))
        name, scheme = head[1].lower(), _SCHEME.match(node.text, head.end())
        if scheme and not _is_grammar(name, node.text[head.end() : line.end()]):
            parts = _COMPONENT.finditer(node.text, scheme.end(), line.end())
            found += (_value(node, name, *part.span()) for part in parts)
    return found


def _is_grammar(name: str, value: str) -> bool:
    return name in _GRAMMAR and _GRAMMAR_VALUE.fullmatch(value) is not None


def _value(node: Node, name: str, start: int, end: int) -> Node:
    unfolded = _FOLD.sub("", node.text[start:end])
    text = _ESCAPED.sub(lambda found: "\n" if found[1] in "nN" else found[1], unfolded)
    address, name = f"{node.within('lines')}.{name}", _NAMES.get(name, name)
    return Node(text, address, name, "", Form.TEXT, start, end, _TEXT, node.depth + 1)
