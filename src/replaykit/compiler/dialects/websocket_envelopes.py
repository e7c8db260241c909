"""The grammar that common subprotocols put around their messages, which has to stay as it is."""

from __future__ import annotations

import re
from typing import Final

from replaykit.fields.node import Form, Node
from replaykit.protocols.websocket import STOMP_HEAD

_SUBPROTOCOL: Final = re.compile(
    r"actioncable-(?:v1-json|unsupported)|graphql-(?:transport-)?ws|v1[012]\.stomp|mqtt(?:v3\.1)?"
    r"|wamp(?:\.2\.(?:json|msgpack|cbor))?|ocpp\d\.\d(?:\.\d)?|xmpp|amqp|sip|jsonrpc"
)
_STOMP_HEAD: Final = re.compile(STOMP_HEAD.decode())
_STOMP_HEADER: Final = re.compile(r"^([\w-]+):([^\r\n]+)", re.MULTILINE)
_STOMP_GRAMMAR: Final = re.compile(
    r"accept-version:[\d.,]+|heart-beat:\d+,\d+|ack:(?:auto|client(?:-individual)?)|id:sub-\d{1,4}"
    r"|content-type:(?:application/json|text/plain)(?:; ?charset=(?i:utf-8))?"
)
_STOMP_LENGTH: Final = re.compile(rb"\ncontent-length:\d+\r?(?=\n)")


def are_known_subprotocols(offered: str) -> bool:
    """Clients also put tokens and names in that header, so others are judged as values."""
    return all(_SUBPROTOCOL.fullmatch(name.strip()) for name in offered.split(","))


def without_length(message: bytes) -> bytes:
    """A STOMP frame may leave its length out, and a rewritten body would not match it."""
    head = re.match(STOMP_HEAD, message)
    return _STOMP_LENGTH.sub(b"", head[0]) + message[head.end() :] if head else message


def stomp_nodes(text: str) -> list[Node] | None:
    """The values of a STOMP frame, or of its head alone."""
    if not (head := _STOMP_HEAD.match(text)):
        return None
    nodes = [
        Node(line[2], f"stomp.{line[1]}", line[1], start=line.start(2), end=line.end(2))
        for line in _STOMP_HEADER.finditer(text, 0, head.end())
        if not _STOMP_GRAMMAR.fullmatch(line[0])
    ]
    if body := text[head.end() :].rstrip("\0\r\n"):
        nodes.append(
            Node(body, "body", form=Form.BODY, start=head.end(), end=head.end() + len(body))
        )
    return nodes


def envelope_nodes(text: str) -> list[Node]:
    """The values before or after a message's JSON. Socket.IO's only one is its namespace."""
    start, end = text.find("/") + 1, text.find(",")
    if (nodes := stomp_nodes(text)) is not None:
        return nodes
    return [Node(text[start:end], "namespace", start=start, end=end)] if end > start else []
