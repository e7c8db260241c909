"""Socket.IO's packets, inside Engine.IO's: `42/chat,7["post",{"text":"hi"}]`.

That is a message (4) with an event (2), for the namespace /chat, that asks for acknowledgement 7.
Only the namespace and the JSON are data. A socket carries one packet in each message. A polling
body has several: joined by the record separator in version 4, and each after its length and a colon
in version 3.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from replaykit.fields.formats.base import Framing
from replaykit.fields.formats.json_text import is_json, json_fields
from replaykit.fields.formats.lengths import after_units, with_length
from replaykit.fields.node import Escape, Form, Node
from replaykit.fields.reply import Reply

# For a body that is known to hold packets. Without it, `40` is just a number.
PACKETS: Final = "application/x.replaykit.engine.io"

_HEAD: Final = r"4[0-6](?:\d{1,2}-)?(?:/(?P<namespace>[\w/-]{0,60}),)?(?P<ack>\d{0,9})"
_WITH_JSON: Final = re.compile(rf"(?:[04]|{_HEAD})(?P<json>[{{\[].*[}}\]])", re.DOTALL | re.ASCII)
_BARE: Final = re.compile(r"[1-6]|[23]probe|4[01](?:/(?P<namespace>[\w/-]{0,60}),?)?", re.ASCII)
_POLLED: Final = re.compile(
    rb'(?:\d{1,8}:)?(?:4?0(?P<joined>/[\w/-]{0,60},)?\{"sid"|4[23](?:/[\w/-]{0,60},)?\d{0,9}\[)'
)
# A refused connection has a packet of its own, and a refused call is still acknowledged.
_REFUSALS: Final = ('44{"message"', '[{"error"')
_LENGTH: Final = re.compile(r"([0-9]{1,8}):")
_SIZED: Final = Escape(with_length, ("with_length",), True)


class EngineIo(Framing):
    payload_type = "application/json; framing=socket.io"

    def body_fields(self, node: Node) -> list[Node] | None:
        if node.media_type == self.payload_type:
            return _payload_fields(node, 0, len(node.text))
        if not node.text[:1].isdigit():
            return None
        found = _sized_fields(node) if _LENGTH.match(node.text) else _joined_fields(node)
        return found if found or node.media_type == PACKETS else None

    def value_fields(self, node: Node) -> list[Node] | None:
        return _joined_fields(node) if node.address.endswith("packet") else None

    def payload(self, message: str) -> tuple[int, int] | None:
        packet = _WITH_JSON.fullmatch(message)
        return packet.span("json") if packet else None

    def envelope_fields(self, text: str) -> list[Node] | None:
        head = re.fullmatch(_HEAD, text, re.ASCII) or _BARE.fullmatch(text)
        return _namespace(Node(text, "body"), head) if head else None

    def kind(self, message: str) -> str:
        packet = _BARE.fullmatch(message)
        return message.partition("/")[0] if packet else ""

    def answer_mark(self, message: str) -> str:
        """The start of the acknowledgement of an event that asks for one."""
        packet = _WITH_JSON.fullmatch(message)
        if not (packet and packet["ack"] and message.startswith("42")):
            return ""
        return f"{'43' if packet['namespace'] is None else ','}{packet['ack']}["

    def failure_marks(self, reply: Reply) -> tuple[str, ...]:
        if not (polled := _POLLED.match(reply.body)):
            return ()
        return (*_REFUSALS, "44/") if polled["joined"] else _REFUSALS

    def connects(self, message: str) -> bool:
        return message.startswith("40") and bool(_WITH_JSON.fullmatch(message))

    def is_error(self, message: str) -> bool:
        return message.startswith("44") and bool(_WITH_JSON.fullmatch(message))


def _namespace(node: Node, packet: re.Match[str]) -> list[Node]:
    if not packet["namespace"]:
        return []
    start, end = packet.span("namespace")
    name = "namespace"
    return [Node(packet[name], name, name, "", Form.TEXT, start, end, depth=node.depth)]


def _payload_fields(node: Node, start: int, end: int) -> list[Node] | None:
    found = json_fields(node, start, end) if is_json(node.text[start:end]) else None
    if found and node.text.startswith('["', start) and not found[0].name:
        found[0].name = "event"
    return found


def _packet_fields(node: Node, start: int, end: int) -> list[Node] | None:
    if bare := _BARE.fullmatch(node.text, start, end):
        return _namespace(node, bare)
    if not (packet := _WITH_JSON.fullmatch(node.text, start, end)):
        return None
    payload = _payload_fields(node, *packet.span("json"))
    return None if payload is None else _namespace(node, packet) + payload


def _joined_fields(node: Node) -> list[Node] | None:
    found: list[Node] = []
    for packet in re.finditer("[^\x1e]+", node.text):
        if (fields := _packet_fields(node, *packet.span())) is None:
            return None
        found += fields
    return found


def _sized_packets(text: str) -> Iterator[tuple[int, int, int]]:
    """For each packet, where its length starts, and its own span. It stops at any damage."""
    at = 0
    while length := _LENGTH.match(text, at):
        if (end := after_units(text, length.end(), int(length[1]))) is None:
            return
        yield at, length.end(), end
        at = end


def _sized_fields(node: Node) -> list[Node] | None:
    found, end = [], 0
    for at, start, end in _sized_packets(node.text):
        if (fields := _packet_fields(node, start, end)) is None:
            return None
        if fields:
            found.append(node.inner(node.text[start:end], at, end, _SIZED, ">packet"))
    return found if end == len(node.text) else None
