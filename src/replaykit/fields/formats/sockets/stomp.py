"""STOMP: a command, header lines, a blank line, a body and a NUL.

A frame may leave its content-length out, so one that is rewritten does.
"""

from __future__ import annotations

import re
from typing import Final

from replaykit.fields.formats.base import Framing, first_character
from replaykit.fields.formats.header_values import SCHEME
from replaykit.fields.node import VERBATIM, Escape, Form, Node

_HEAD: Final = re.compile(
    r"(CONNECT(?:ED)?|STOMP|SEND|(?:UN)?SUBSCRIBE|N?ACK|BEGIN|COMMIT|ABORT|DISCONNECT|MESSAGE"
    r"|RECEIPT|ERROR)\r?\n(?:[A-Za-z][\w.-]{0,40}:[^\r\n]*\r?\n)*\r?\n",
    re.ASCII,
)
_HEADER: Final = re.compile(r"^([\w.-]+):([^\r\n]+)", re.MULTILINE)
_GRAMMAR: Final = re.compile(
    r"(?:accept-)?version:[\d.,]+|heart-beat:\d+,\d+|ack:(?:auto|client(?:-individual)?)|host:/"
    r"|(?:id|subscription):sub-\d{1,4}"
    r"|content-type:(?:application/json|text/plain)(?:; ?charset=(?i:utf-8))?"
)
_LENGTH: Final = re.compile(r"\ncontent-length:\d+\r?(?=\n)")
_ENCODED: Final = {"\\": "\\\\", ":": "\\c", "\n": "\\n", "\r": "\\r"}
_DECODED: Final = {code: character for character, code in _ENCODED.items()}
_ESCAPED: Final = Escape(lambda text: text.translate(str.maketrans(_ENCODED)))
_NAMES: Final = {"login": "username", "passcode": "password"}


class Stomp(Framing):
    def body_fields(self, node: Node) -> list[Node] | None:
        return self.value_fields(node)

    def value_fields(self, node: Node) -> list[Node] | None:
        if not node.text[0:3].isupper() or not (head := _HEAD.match(node.text)):
            return None
        if (shorter := without_length(node.text)) != node.text:
            return [node.inner(shorter, 0, len(node.text))]
        # Frames that open a connection escape nothing, as in version 1.0.
        escapes = not head[1].startswith(("CONNECT", "STOMP"))
        found = [
            _header(node, line, escapes)
            for line in _HEADER.finditer(node.text, 0, head.end())
            if not _GRAMMAR.fullmatch(line[0])
        ]
        start, end = _body(node.text, head)
        if end > start:
            address = "body" if node.address == "body" else node.within("stomp")
            body = node.text[start:end]
            found.append(Node(body, address, "", "", Form.BODY, start, end, depth=node.depth + 1))
        return found

    def payload(self, message: str) -> tuple[int, int] | None:
        head = _HEAD.match(message)
        is_json = head and first_character(message[head.end() :]) in ("{", "[")
        return _body(message, head) if head and is_json else None

    def envelope_fields(self, text: str) -> list[Node] | None:
        return self.value_fields(Node(text, "body"))

    def kind(self, message: str) -> str:
        head = _HEAD.match(message)
        return head[1] if head else ""

    def connects(self, message: str) -> bool:
        return self.kind(message) in ("CONNECT", "STOMP")

    def is_error(self, message: str) -> bool:
        return self.kind(message) == "ERROR"


def without_length(frame: str) -> str:
    head = _HEAD.match(frame)
    return _LENGTH.sub("", head[0]) + frame[head.end() :] if head else frame


def _body(frame: str, head: re.Match[str]) -> tuple[int, int]:
    return head.end(), max(head.end(), len(frame.rstrip("\0\r\n")))


def _header(node: Node, line: re.Match[str], escapes: bool) -> Node:
    scheme = SCHEME.fullmatch(line[2])
    start, end = line.start(2) + (scheme.start(2) if scheme else 0), line.end(2)
    text, escape = node.text[start:end], VERBATIM
    if escapes and "\\" in text:
        text, escape = re.sub(r"\\.", lambda code: _DECODED.get(code[0], code[0]), text), _ESCAPED
    address, name = f"{node.within('stomp')}.{line[1]}", _NAMES.get(line[1], line[1])
    return Node(text, address, name, "", Form.TEXT, start, end, escape, node.depth + 1)
