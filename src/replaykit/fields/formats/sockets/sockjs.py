"""SockJS: a server sends `o` to open, `h` as a heartbeat, `a["one","two"]` and `c[3000,"why"]`.

Over HTTP each frame ends in a line break. A client sends only the list, which is plain JSON.
"""

from __future__ import annotations

import json
import re
from typing import Final

from replaykit.fields.formats.base import Framing
from replaykit.fields.formats.json_text import is_json, json_fields
from replaykit.fields.node import Node
from replaykit.fields.reply import Reply

_CLOSE: Final = re.compile(r'c\[\d{4},".*"\]')
_WITHOUT_MESSAGES: Final = re.compile(rf"o|h+|{_CLOSE.pattern}")
# The client makes up the server's number and the session's id.
SESSION_PATH: Final = re.compile(
    r"/\d{3}/[\w-]{8,}/(?:websocket|xhr(?:_send|_streaming)?|eventsource)\Z"
)


class SockJs(Framing):
    def body_fields(self, node: Node) -> list[Node] | None:
        if not node.text.startswith(('a["', "o\n", "h\n", "hhh")):
            return None
        found: list[Node] = []
        for frame in re.finditer(r"[^\n]+", node.text):
            if frame[0].startswith('a["') and is_json(frame[0][1:]):
                found += json_fields(node, frame.start() + 1, frame.end()) or ()
            elif not _WITHOUT_MESSAGES.fullmatch(frame[0]):
                return None
        return found or None

    def messages(self, batch: str) -> list[str] | None:
        return texts_in(batch[1:]) if batch.startswith('a["') else None

    def failure_marks(self, reply: Reply) -> tuple[str, ...]:
        is_polled = reply.body.startswith(b'a["') or reply.body in (b"o\n", b"h\n")
        return ('"ERROR\\n', "c[3000,") if is_polled else ()

    def is_error(self, message: str) -> bool:
        return bool(_CLOSE.fullmatch(message))


def texts_in(text: str) -> list[str] | None:
    """The messages of a frame's list; None if it is anything but a list of strings."""
    try:
        texts = json.loads(text) if text.startswith('["') else None
        for each in texts or ():
            each.encode()
    except (ValueError, AttributeError, RecursionError):
        return None
    return texts
