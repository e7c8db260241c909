"""Going down the field tree, into compounds too when they are not one recognised value."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from replaykit.detect.values import Kind, classify
from replaykit.detect.word_lists import word_list
from replaykit.fields.formats.delimited import compound_fields
from replaykit.fields.node import Form, Node
from replaykit.fields.tree import children, is_bare

STANDARD_HEADERS = frozenset(f"header.{name}" for name in word_list("standard_headers"))

PLAIN = re.compile(r"[\w~-][\w.~-]{0,99}", re.ASCII)
_COMPOUND_KINDS = (Kind.TEXT, Kind.CODE, Kind.WORDS)
_RANDOM_KINDS = frozenset({Kind.TOKEN, Kind.JWT, Kind.UUID})
# A UUID, or a long run of small letters and scattered digits. These need no closer look.
_USUAL_TOKEN = re.compile(
    r"[0-9a-f]{8}+-[0-9a-f]{4}+-[0-9a-f]{4}+-[0-9a-f]{4}+-[0-9a-f]{12}+"
    r"|[0-9]*+[a-z]++[0-9]++[a-z]++[0-9]++[a-z]++[0-9]++[a-z]++[0-9][a-z0-9]*+"
)
_TOKEN_KINDS = (Kind.TOKEN, Kind.UUID)
_cached_kind = lru_cache(maxsize=16384)(classify)


def kind_of(text: str) -> Kind:
    if len(text) < 8 and text.isdigit() and text.isascii():  # Ids would crowd the cache.
        return Kind.INTEGER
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


def is_plain(node: Node) -> bool:
    """Whether a value is a leaf with no pieces, and is written alike with and without escapes."""
    if is_bare(node.text):
        return node.text.isascii()
    return bool(PLAIN.fullmatch(node.text)) and children(node) is None and not pieces(node)


def is_token(node: Node) -> bool:
    """Whether a value is one random id, with nothing inside it."""
    if 32 <= len(node.text) <= 64 and _USUAL_TOKEN.fullmatch(node.text):
        return True
    return kind_of(node.text) in _TOKEN_KINDS and is_plain(node)


def is_mentioned(text: str) -> bool:
    """Whether a plain value may name a record."""
    is_flag = text.isalpha() and kind_of(text) is Kind.BOOLEAN
    return not (is_flag or text.startswith("http"))


def descend(nodes: Iterable[Node], leaves: list[Node], containers: list[Node]) -> None:
    """Collect every value under these nodes. A compound is a leaf, and so is each of its pieces."""
    for node in nodes:
        if (node.form is Form.KEY and node.text.isidentifier()) or node.address in STANDARD_HEADERS:
            leaves.append(node)
        elif (inner := children(node)) is not None:
            containers.append(node)
            descend(inner, leaves, containers)
        else:
            leaves.append(node)
            descend(pieces(node) or (), leaves, containers)
