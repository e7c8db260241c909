"""Headers with a grammar: a scheme and its credentials, Basic's name and password, trace ids."""

from __future__ import annotations

import re

from replaykit.fields.formats.base import Format
from replaykit.fields.formats.wrappers import BASE64, base64_fields
from replaykit.fields.node import Form, Node

SCHEME = re.compile(r"(?i)(basic|bearer|token|jwt|apikey|api-key|key|oauth|bot|dpop|ssws) +(\S+)")
_TRACE_PARENT = re.compile(r"00-([0-9a-f]{32})-([0-9a-f]{16})-0\d")
# Made-up media types for the two layers of Basic credentials: the base64, and the pair under it. No
# real type has a line break in it.
_ENCODED, _PAIR = "\nbasic", "\nbasic-pair"


class HeaderValue(Format):
    reserved_type = _ENCODED

    def value_fields(self, node: Node) -> list[Node] | None:
        if node.depth or not node.address.startswith("header."):
            return None
        if trace := _TRACE_PARENT.fullmatch(node.text):
            ids = [node.inner(trace[group], *trace.span(group)) for group in (1, 2)]
            ids[0].name, ids[1].name = "trace_id", "span_id"
            return ids
        if not (scheme := SCHEME.fullmatch(node.text)):
            return None
        credentials = node.inner(scheme[2], *scheme.span(2))
        if scheme[1].lower() == "basic":
            credentials.form, credentials.media_type = Form.BODY, _ENCODED
        return [credentials]

    def body_fields(self, node: Node) -> list[Node] | None:
        return _name_and_password(node) if node.media_type == _PAIR else _pair(node)


def _pair(node: Node) -> list[Node] | None:
    """Decode Basic credentials. If they are not `name:password`, the node is an ordinary token."""
    node.form, node.media_type = Form.TEXT, ""
    inner = base64_fields(node)
    if not inner or ":" not in inner[0].text:
        return None
    inner[0].form, inner[0].media_type = Form.BODY, _PAIR
    inner[0].address, inner[0].escape = node.address + ">basic", BASE64
    return inner


def _name_and_password(node: Node) -> list[Node] | None:
    if (colon := node.text.find(":")) < 0:
        return None
    user = node.inner(node.text[:colon], 0, colon, suffix=".username")
    password = node.inner(node.text[colon + 1 :], colon + 1, len(node.text), suffix=".password")
    user.name, password.name = "username", "password"
    return [user, password]
