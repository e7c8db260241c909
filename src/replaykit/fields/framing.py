"""Finds the data in a socket's messages, whichever `Framing` wraps it.

Import and replay both use these functions. Each asks every framing in turn.
"""

from __future__ import annotations

import re
from typing import Final, NamedTuple

from replaykit.fields.formats.base import Framing
from replaykit.fields.formats.registry import FORMATS, formats_with
from replaykit.fields.formats.sockets.sockjs import SESSION_PATH, texts_in
from replaykit.fields.node import Node
from replaykit.fields.reply import Reply
from replaykit.traffic.exchange import to_bytes, to_text

FRAMINGS: Final = [each for each in FORMATS if isinstance(each, Framing)]
# Signs of a framing that we do not know: JSON after a short head, fields between control characters
# or bars, or a command with headers.
_LOOKS_FRAMED: Final = re.compile(
    r'[^\s{\["<]{1,40}[{\[]["{\[]|[^\x00-\x08\x1c-\x1f]{0,400}[\x00-\x08\x1c-\x1f]|(?:[^|\s]{0,80}\|){3}'
    r"|[A-Z]{3,12}\b.{0,200}\r?\n[\w-]{1,40}:"
)


class Envelope(NamedTuple):
    prefix: bytes
    payload: bytes
    suffix: bytes
    payload_type: str = ""  # The media type under which the payload is opened.


def split_envelope(data: bytes) -> Envelope:
    """Split a message into its JSON payload and the framing before and after it."""
    if not (data.startswith((b"{", b"[")) and data.endswith((b"}", b"]"))):
        text = to_text(data)
        for each in FRAMINGS:
            if span := each.payload(text):
                pieces = text[: span[0]], text[slice(*span)], text[span[1] :]
                before, payload, after = map(to_bytes, pieces)
                return Envelope(before, payload, after, each.payload_type)
    return Envelope(b"", data, b"")


def envelope_fields(text: str) -> list[Node] | None:
    """The data in a prefix, or in a message with no JSON. None if no framing knows it."""
    return next((found for f in FRAMINGS if (found := f.envelope_fields(text)) is not None), None)


def unbatched(data: bytes) -> list[bytes]:
    """Split a frame in which a server sent several messages."""
    if data.startswith(b"{") and data.endswith(b"}"):
        return [data]
    text = to_text(data)
    messages = next(filter(None, (each.messages(text) for each in FRAMINGS)), None)
    return [data] if messages is None else [*map(to_bytes, messages)]


def kind_of(data: bytes) -> str:
    """The framing's own word for a message, such as CONNECTED."""
    text = to_text(data)
    return next(filter(None, (each.kind(text) for each in FRAMINGS)), "")


def answer_mark(data: bytes) -> str:
    """A text that the answer to this message will hold, such as an acknowledgement's number."""
    text = to_text(data)
    return next(filter(None, (each.answer_mark(text) for each in FRAMINGS)), "")


def connects(data: bytes) -> bool:
    """Whether a client opens its connection with this message, bare or in a SockJS list."""
    text = to_text(data)
    return any(each.connects(one) for one in texts_in(text) or [text] for each in FRAMINGS)


def is_error(data: bytes) -> bool:
    if data.startswith(b"{") and data.endswith(b"}"):
        return False
    text = to_text(data)
    return any(each.is_error(text) for each in FRAMINGS)


def is_long_poll(method: str, target: str) -> bool:
    """Whether a request is the long poll by which Socket.IO or SockJS receives messages."""
    path, _, query = target.partition("?")
    if "EIO=" in query:
        return method == "GET" and "transport=polling" in query and "sid=" in query
    return path.endswith("/xhr") and SESSION_PATH.search(path) is not None


def looks_framed(text: str) -> bool:
    return _LOOKS_FRAMED.match(text) is not None


def failure_marks(reply: Reply) -> list[str]:
    """Texts that would show a failure under a 200 in this reply's format, and that it lacks."""
    marks = (mark for each in formats_with("failure_marks") for mark in each.failure_marks(reply))
    return [mark for mark in marks if mark.encode() not in reply.body]
