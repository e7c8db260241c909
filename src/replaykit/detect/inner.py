"""Going down the field tree, into compounds too when they are not one recognised value."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache

from replaykit.detect.values import Kind, classify
from replaykit.fields.delimited import compound_fields
from replaykit.fields.node import Form, Node
from replaykit.fields.tree import children

_COMPOUND_KINDS = (Kind.TEXT, Kind.CODE, Kind.WORDS)
_RANDOM_KINDS = frozenset({Kind.TOKEN, Kind.JWT, Kind.UUID})
_cached_kind = lru_cache(maxsize=16384)(classify)


def kind_of(text: str) -> Kind:
    return _cached_kind(text) if len(text) < 400 else classify(text)


def is_random(text: str) -> bool:
    """Whether a text is too long and irregular to be anything but a token or an id."""
    if kind_of(text) in _RANDOM_KINDS:
        return True
    return len(text) >= 16 and " " not in text and sum(map(str.isdigit, text[:64])) > 3


def pieces(node: Node) -> list[Node] | None:
    """The pieces of a leaf such as `cart:17`. A date or an IPv6 address is one value."""
    if node.text.isalnum() or node.form in (Form.BINARY, Form.NUMBER, Form.ORIGIN):
        return None
    return compound_fields(node) if kind_of(node.text) in _COMPOUND_KINDS else None


def leaves(nodes: Iterable[Node]) -> Iterator[Node]:
    """Every value that encodes no other."""
    for node in nodes:
        inner = children(node)
        if inner is None:
            yield node
        else:
            yield from leaves(inner)
