"""Opens a reply's values with the field tree that requests use.

An extractor's `inside` is an address in that tree. This is how a value is found under any encoding
that a request could have: in the text `eyJpZCI6IDd9`, the number 7 is at `base64>json.id`.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from replaykit.fields.extractor import Extractor
from replaykit.fields.formats.base import ReplyLocation, ReplyValue, Walk, is_url
from replaykit.fields.formats.delimited import compound_fields
from replaykit.fields.node import Form, Node
from replaykit.fields.reply import Reply
from replaykit.fields.tree import children
from replaykit.traffic.exchange import to_text

_MAX_PLAIN_BODY = 4096  # A longer text with no structure is a document, and not one value.
# An origin is left out because no reply may choose the host that a request names.
_NOT_VALUES = (Form.KEY, Form.BINARY, Form.ORIGIN)
# Parts of an address that are our notation, and not names from the reply.
_MARK = re.compile(r"\*|\d{1,3}|<\w+|")


def body_node(reply: Reply) -> Node:
    node = Node(to_text(reply.body), "body", form=Form.BODY)
    node.media_type = reply.media_type()
    return node


def _address(node: Node) -> str:
    return node.address.removeprefix("body").removeprefix(">")


def _fields(node: Node) -> list[Node]:
    """A node's values. Base64 may hold a compound, such as the global id `Product:17`."""
    found = children(node)
    if found is None and node.form is Form.TEXT and node.address.endswith(">base64"):
        found = compound_fields(node)
        for index, piece in enumerate(found or ()):
            piece.address = f"{node.address}>piece.{index}"
    return [each for each in found or () if each.form not in _NOT_VALUES]


def _below(node: Node) -> Iterator[Node]:
    """Every value under a node. Of two layers with one address, the inner one is the value."""
    for field in _fields(node):
        inner = list(_below(field))
        if not inner or inner[0].address != field.address:
            yield field
        yield from inner


def texts_at(root: Node, address: str) -> list[str]:
    return [node.text for node in _below(root) if _address(node) == address]


@lru_cache(maxsize=8192)
def _column(outer: Extractor, address: str, is_number: bool) -> tuple[Extractor, tuple[str, ...]]:
    """The extractor for an address, and the captured names that it quotes."""
    extractor = replace(outer, inside=address or None, type="number" if is_number else "any")
    layers = address.replace("[]", "").split(">")
    names = (name.lstrip("@") for layer in layers for name in layer.split(".")[1:])
    return extractor, tuple(name for name in names if not _MARK.fullmatch(name))


def _value(node: Node, outer: ReplyValue, is_repeated: bool) -> ReplyValue:
    is_number, is_segment = node.form is Form.NUMBER, node.form is Form.SEGMENT
    extractor, names = _column(outer.extractor, _address(node), is_number)
    return outer._replace(
        text=node.text,
        name="" if is_segment else node.name,
        extractor=extractor,
        path_names=outer.path_names + names,
        in_list=outer.in_list or is_repeated or "[]" in node.address,
        is_number=is_number,
        is_url=is_url(node.text),
        parents=(node.name if is_segment else node.parent,),
        is_segment=is_segment,
    )


def body_values(reply: Reply, walk: Walk) -> Iterator[ReplyValue]:
    """The values of a body whose format has no extractor of its own, such as CSV.

    The values of one line count as one item.
    """
    whole = ReplyValue("", "", Extractor(body=True), ReplyLocation.FIELD)
    body = body_node(reply)
    fields = _fields(body)
    while len(fields) == 1 and fields[0].form is Form.BODY:  # As under gzip.
        body, fields = fields[0], _fields(fields[0])
    counts = Counter(field.address for field in fields)
    line = at = 0
    for field in fields:
        line, at = line + body.text.count("\n", at, field.start), field.start
        if not _address(field) and len(field.text) > _MAX_PLAIN_BODY:
            continue
        if field.text and walk.wants(field.text):
            value = _value(field, whole, counts[field.address] > 1)
            if all(map(walk.may_quote, value.path_names)):
                yield value._replace(holder=line)


def nested_values(value: ReplyValue, walk: Walk) -> Iterator[ReplyValue]:
    """Every wanted value under a reply's value, at any depth."""
    root = Node(value.text, value.extractor.inside or "", value.name)
    nodes = [node for node in _below(root) if node.address != root.address]
    counts = Counter(node.address for node in nodes)
    for node in nodes:
        if walk.wants(node.text):
            inner = _value(node, value, counts[node.address] > 1)
            if all(map(walk.may_quote, inner.path_names[len(value.path_names) :])):
                yield inner
