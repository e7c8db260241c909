"""Opening a value with the first format that can read it, within limits."""

from __future__ import annotations

import re

from replaykit.fields.formats.registry import formats_for_body, formats_with
from replaykit.fields.node import Form, Node, is_binary

MAX_DEPTH = 10  # Encodings inside encodings. A deeper value is replaced whole.
MAX_TEXT = 256 << 10  # A longer text with no structure becomes filler.
MAX_BODY = 16 << 20

# A body of such a type that no format opens is damaged, and must not pass for plain text.
_STRUCTURED = ("json", "xml", "multipart/")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_bare(text: str) -> bool:
    """A shortcut: whether a text is a word or an id that no format could open.

    Base64 can be all letters and digits too, but then it is long and has capitals.
    """
    if text.isalnum():
        return len(text) < 12 or (len(text) <= 64 and text.islower())
    return len(text) == 36 and _UUID.fullmatch(text) is not None


def children(node: Node) -> list[Node] | None:
    """The values that a node's text encodes, in order; None if it is a leaf.

    A leaf that cannot be read as text has its form set to BINARY.
    """
    if node.form is Form.BODY:
        return _body_fields(node)
    if node.depth > MAX_DEPTH or node.form not in (Form.TEXT, Form.SEGMENT):
        return None
    text = node.text
    if not text or is_bare(text):
        return None
    for each in formats_with("value_fields"):
        if (found := each.value_fields(node)) is not None:
            return found
    if len(text) > MAX_TEXT or (len(text) > 64 and is_binary(text)):
        node.form = Form.BINARY
    return None


def _body_fields(node: Node) -> list[Node] | None:
    text, media_type = node.text, node.media_type.lower()
    if len(text) <= MAX_BODY and node.depth <= MAX_DEPTH:
        for each in formats_for_body(media_type):
            # A format may also find that the node is no body after all.
            if (found := each.body_fields(node)) is not None or node.form is not Form.BODY:
                return found
    if any(word in media_type for word in _STRUCTURED) or len(text) > MAX_TEXT or is_binary(text):
        node.form = Form.BINARY
        return None
    return [node.inner(text, 0, len(text))]
