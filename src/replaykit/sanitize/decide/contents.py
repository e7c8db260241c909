"""Judging a field: what it holds, by its name, its place, its route and its values as a whole."""

from __future__ import annotations

import re
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise

from replaykit.detect.names import Role, field_role, name_words, singular
from replaykit.detect.people import points_at_people
from replaykit.detect.word_lists import word_set
from replaykit.detect.words import is_english_name, is_technical
from replaykit.fields.formats.expressions import TERM
from replaykit.fields.node import Form, Node
from replaykit.protocols.registry import store_fields


class Content(Enum):
    PRIVATE = auto()  # A person's details, health or secrets, or a part of them.
    PEOPLE = auto()  # Who somebody is: `manager`, `/users/*`.
    GUARDED = auto()  # Unknown, on a route for logins, recovery, keys or cards.
    TYPED = auto()  # A search, a message, a note.
    NAMED = auto()  # What somebody called a thing: a title, a tag, a file's name.
    OPTIONS = auto()  # One of the choices that the app has: a sort order, a status, a page size.
    UNKNOWN = auto()


# Ends the name of a word that follows a value in a store's key, as `cart` does in `user:17:cart`.
# Such a word's parent is a number that stands for that value.
KEY_SUFFIX = "_suffix"
OWN_WORDS = (Content.TYPED, Content.NAMED)
SECRET_ROLES = (Role.PASSWORD, Role.CREDENTIAL)
PRIVATE_ROLES = frozenset({Role.PERSONAL, Role.SENSITIVE, Role.USERNAME, *SECRET_ROLES})
_PASSED_DOWN = (Role.PERSONAL, Role.SENSITIVE, Role.PASSWORD)
_BY_ROLE = {
    Role.FREE_TEXT: Content.TYPED,
    Role.LABEL: Content.NAMED,
    Role.OPTION: Content.OPTIONS,
    Role.AMOUNT: Content.OPTIONS,
    Role.TIME: Content.OPTIONS,
}
_PLACEHOLDERS, _NOBODY = word_set("placeholders"), word_set("nobody")
_LOOSE_NAMES, _FLAG_NAMES = word_set("loose_secrets"), word_set("loose_secrets", "private_flags")
_BIRTH, _GUARDED_ROUTES = word_set("birth"), word_set("guarded_routes")
_OUTSIDE_THE_ROUTE = ("header.", "cookie.", "path.")
_NUMBERED = re.compile(r"(?i)(?:field|column|option)_?\d+\Z")
_MEMBER = re.compile(r"[^.\[\]<>*]+")


def content_of(node: Node, role: Role, route: str) -> Content:
    """What the names say. `Observations.finalize` then looks at the values."""
    if node.form is Form.SEGMENT:
        return Content.PRIVATE if role is Role.SENSITIVE else content_after(node.name)
    if role in PRIVATE_ROLES:
        return Content.PRIVATE
    if role not in (Role.OPTION, Role.AMOUNT, Role.ID) and _is_part_of_something_private(node):
        return Content.PRIVATE
    if points_at_people(node.name) or (role is Role.LABEL and points_at_people(node.parent)):
        return Content.PEOPLE
    content = _BY_ROLE.get(role, Content.UNKNOWN)
    if role is Role.OPTION and (node.address.endswith(".*") or _NUMBERED.search(node.name)):
        content = Content.UNKNOWN  # The name is only the holder's, or only a position.
    if may_be_guarded(node.address, node.name, content) and is_guarded(route):
        return Content.GUARDED
    return content


@lru_cache(maxsize=4096)
def content_after(word: str) -> Content:
    """What a path or a key holds after this word."""
    if points_at_people(word) or field_role(word) is Role.USERNAME:
        return Content.PEOPLE
    is_named = field_role(word) in (Role.FREE_TEXT, Role.LABEL)
    return Content.NAMED if is_named else Content.UNKNOWN


def may_be_guarded(address: str, name: str, content: Content) -> bool:
    """An id is no secret: a login names its client and its device."""
    is_open = content in (Content.UNKNOWN, Content.TYPED) and name_words(name)[-1:] != ("id",)
    return (
        is_open
        and not address.startswith(_OUTSIDE_THE_ROUTE + store_fields())
        and ">path." not in address
    )


@lru_cache(maxsize=4096)
def is_guarded(route: str) -> bool:
    words = [singular(word) for word in name_words(route.partition(" ")[2])]
    joined = map("".join, pairwise(words))
    return not _GUARDED_ROUTES.isdisjoint([*words, *joined]) or any(
        field_role(word) is Role.PASSWORD for word in words
    )


def _is_part_of_something_private(node: Node) -> bool:
    """`birthday.day`, `dob_month`, `location.centre.x`."""
    if not _BIRTH.isdisjoint(name_words(node.name)):
        return True
    if node.address.startswith(("header.", *store_fields())) or TERM in node.address:
        return False
    owners = {node.parent, *_MEMBER.findall(node.address.rpartition(">")[2])[1:-1]}
    return any(field_role(owner) in _PASSED_DOWN for owner in owners)


def is_placeholder(text: str, name: str, role: Role) -> bool:
    """Whether a value is a setting, though its field's name suggests something private."""
    if len(text) > 20 or role is Role.PASSWORD:
        return False
    word, head = text.lower(), "".join(name_words(name)[-1:])
    if role is Role.SENSITIVE:
        return word in _PLACEHOLDERS
    if text == "1":
        return head in _FLAG_NAMES
    if head in _LOOSE_NAMES:
        is_a_setting = text.isalpha() and word != "admin" and is_technical(text)
        is_a_setting = is_a_setting and not is_english_name(text)
        return is_a_setting or word in _NOBODY or word in _PLACEHOLDERS
    return role is not Role.CREDENTIAL and (word in _PLACEHOLDERS or word in _NOBODY)
