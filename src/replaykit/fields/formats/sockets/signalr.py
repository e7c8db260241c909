"""SignalR's JSON protocol: objects that each end in the record separator.

The members that say which call an object is belong to the protocol, the hub's method among them.
"""

from __future__ import annotations

import re
from typing import Final

from replaykit.fields.formats.base import Framing
from replaykit.fields.formats.json_text import is_json, json_fields
from replaykit.fields.node import Form, Node

_END: Final = "\x1e"
_RECORD: Final = re.compile(f"[^{_END}]+")
_GRAMMAR: Final = re.compile(
    r"(?:type|version):\d{1,2}|invocationId:\d{1,6}|protocol:(?:json|messagepack|blazorpack)"
    r"|target:[A-Za-z_]{1,60}\d?"
)
_KEYS: Final = frozenset(
    "type version invocationId protocol target arguments streamIds item result headers".split()
)


class SignalR(Framing):
    payload_type = "application/json; framing=signalr"

    def body_fields(self, node: Node) -> list[Node] | None:
        is_framed = node.text.startswith("{") and node.text.endswith(_END)
        if not is_framed and node.media_type != self.payload_type:
            return None
        found: list[Node] = []
        top = node.within("json") + "."
        for record in _RECORD.finditer(node.text):
            if not is_json(record[0]) or (fields := json_fields(node, *record.span())) is None:
                return None
            found += (each for each in fields if not _is_grammar(each, top))
        return found

    def messages(self, batch: str) -> list[str] | None:
        is_batch = batch.startswith("{") and batch.endswith(_END) and batch.count(_END) > 1
        return [record + _END for record in _RECORD.findall(batch)] if is_batch else None

    def payload(self, message: str) -> tuple[int, int] | None:
        is_one = message.startswith("{") and message.find(_END) == len(message) - 1
        return (0, len(message) - 1) if is_one else None

    def is_error(self, message: str) -> bool:
        return message.startswith('{"type":7') and message.endswith(_END)  # The hub closes.


def _is_grammar(field: Node, top: str) -> bool:
    member = field.address.removeprefix(top)
    if field.form is Form.KEY:
        return member == "<key>" and field.text in _KEYS
    return _GRAMMAR.fullmatch(f"{member}:{field.text}") is not None
