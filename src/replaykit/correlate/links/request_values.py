"""A value in a request, and how much it takes to believe that a reply gave it."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from replaykit.correlate.entities import (
    VERSION_WORDS,
    Entity,
    entity_of,
    is_id_name,
    owner_in,
    route_entity,
)
from replaykit.correlate.links.patterns import NUMBERED_SLUG
from replaykit.detect.names import Role, name_words
from replaykit.detect.values import Kind
from replaykit.fields.node import Form, Node

SECRET_ROLES = (Role.CREDENTIAL, Role.CSRF, Role.NONCE, Role.PASSWORD, Role.SIGNATURE)
ISSUED_ROLES = (Role.CREDENTIAL, Role.CSRF)
_TYPED_ROLES = (Role.PERSONAL, Role.FREE_TEXT, Role.SENSITIVE)


class Strictness(Enum):
    """What a reply must show, beyond holding the same text, to be believed as the source."""

    DISTINCTIVE = auto()  # Too unusual to be equal by chance.
    SMALL_ID = auto()  # Often equal by chance, so it takes more evidence.
    SAME_NAME = auto()  # A short value, which only a field of the same name explains.
    WHOLE_FIELD = auto()  # Words that someone may have typed, and that any page may hold.
    CHOSEN_NAME = auto()  # Ordinary words, which count only as the name of a thing just made.


class RequestValue(NamedTuple):
    """A value that a request sends, with what its field says about it."""

    text: str
    name: str
    entity: Entity
    role: Role
    strictness: Strictness
    is_id: bool = True
    in_header: bool = False
    is_segment: bool = False
    is_state: bool = False  # A time or a form's hidden value, which any write may change.

    @property
    def rotates(self) -> bool:
        """Whether the server replaces it over time, so that only the latest one is valid."""
        is_secret = self.role in SECRET_ROLES
        return is_secret or self.in_header or self.is_state or _is_version(self.name)

    @property
    def is_setting(self) -> bool:
        """Whether it may be an id or an option, as `category: 3` may.

        No guess links such a value.
        """
        return (
            self.strictness is Strictness.SMALL_ID and not self.is_id and self.role is not Role.NONE
        )


def _is_version(name: str) -> bool:
    return not VERSION_WORDS.isdisjoint(name_words(name))


def _strictness(
    node: Node, kind: Kind, role: Role, is_id: bool, kept: bool, common: bool
) -> Strictness | None:
    """None if the value is not worth searching for, as a common word is not."""
    text = node.text
    if kind is Kind.INTEGER and (len(text) < 5 or role is Role.AMOUNT):
        may_be_id = role not in (Role.AMOUNT, Role.TIME) and text[0] not in "0-"
        if is_id or may_be_id or _is_version(node.name):
            return Strictness.SMALL_ID
        return None if kept else Strictness.SAME_NAME
    if kept:
        if kind in (Kind.INTEGER, Kind.CODE) and is_id:
            return Strictness.DISTINCTIVE
        if node.form is Form.SEGMENT and not common and NUMBERED_SLUG.fullmatch(text):
            return Strictness.DISTINCTIVE
        names_a_thing = role in (Role.ID, Role.LABEL, Role.NONE) and node.form is not Form.KEY
        return Strictness.CHOSEN_NAME if names_a_thing and not common else None
    if len(text) < 4 or kind is Kind.DECIMAL or (kind is Kind.DATE and len(text) <= 10):
        return Strictness.SMALL_ID if is_id else Strictness.SAME_NAME
    is_typed = role in _TYPED_ROLES and (kind is Kind.WORDS or " " in text)
    return Strictness.WHOLE_FIELD if is_typed else Strictness.DISTINCTIVE


def request_value_of(
    node: Node,
    kind: Kind,
    role: Role,
    kept: bool,
    common: bool,
    segments: Sequence[str],
    subject: Entity,
) -> RequestValue | None:
    """None if no reply could explain the value. `subject` is what the request is about."""
    is_segment = node.form is Form.SEGMENT
    is_id = is_segment or role in (Role.ID, Role.USERNAME) or is_id_name(node.name)
    if (strictness := _strictness(node, kind, role, is_id, kept, common)) is None:
        return None
    if is_segment:
        index = node.address[5:]
        subject = route_entity(segments[: int(index)][-2:] if index.isdigit() else ())
    is_id = is_id or node.form is Form.KEY
    # A number in an app's own header is mostly the id of a tenant, a project or a shop.
    if strictness is Strictness.SMALL_ID and node.address.startswith("header.x-"):
        is_id = is_id or not _is_version(node.name)
    in_header = node.address.startswith("header.") and not is_id
    parent = node.parent
    if parent and not owner_in([parent]):
        parent = owner_in(node.address.replace("[]", "").split(".")[1:-1])
    entity = entity_of(node.name, parent, subject)
    in_form = node.address.startswith(("form.", "multipart."))
    is_state = strictness is Strictness.DISTINCTIVE and not is_id and (in_form or role is Role.TIME)
    return RequestValue(
        node.text, node.name, entity, role, strictness, is_id, in_header, is_segment, is_state
    )
