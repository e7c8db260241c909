"""What rules a value out, however many people send it: its field, or its own form."""

from __future__ import annotations

from functools import lru_cache

from replaykit.detect.names import Role
from replaykit.detect.values import VETOED, Kind, holds_vetoed
from replaykit.detect.words import is_technical
from replaykit.fields.node import Form, Node
from replaykit.sanitize.decide.contents import (
    Content,
    is_placeholder,
)
from replaykit.sanitize.decide.survey import Field

LONGEST_KEPT = 2000
holds_vetoed_cached = lru_cache(maxsize=8192)(holds_vetoed)


def field_vetoes(field: Field, node: Node, kind: Kind) -> bool:
    """Whether the field is private, and the value is more than a setting such as `all`."""
    if field.content is not Content.PRIVATE or is_placeholder(node.text, node.name, field.role):
        return False
    if node.form is Form.SEGMENT and node.text.isalpha() and is_technical(node.text):
        return False  # As in /prescriptions/search.
    # `user: 17` and `account: 3` are record ids.
    return not (field.role is Role.USERNAME and kind is Kind.INTEGER)


def form_vetoes(text: str, kind: Kind) -> bool:
    """Whether the value is or holds an e-mail address, a card, a token or the like."""
    if kind is Kind.INTEGER:
        return False
    return kind in VETOED or len(text) > LONGEST_KEPT or holds_vetoed_cached(text, kind)
