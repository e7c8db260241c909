"""Judge one literal: does it, under any encoding, hold something real where a stand-in belongs?"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from replaykit.correlate.generated.references import with_every_class
from replaykit.detect.inner import pieces
from replaykit.detect.names import Role, field_role, name_words
from replaykit.detect.secrets import known_secret
from replaykit.detect.spans import find_values
from replaykit.detect.times import parse_time
from replaykit.detect.values import VETOED, Kind, classify, without_protocol_numbers
from replaykit.detect.word_lists import word_set
from replaykit.detect.words import is_technical, is_vocabulary
from replaykit.fields.node import Form, Node
from replaykit.fields.tree import children
from replaykit.sanitize.standins.recognise import is_stand_in

# Stands where a reference is. It is valid JSON both inside a string and outside one.
HOLE = "{}"

_PERSONAL_KINDS = {
    Kind.EMAIL: "an e-mail address outside the reserved domains",
    Kind.CARD: "a payment card number that is not a test card",
    Kind.IBAN: "a bank account number",
    Kind.PHONE: "a phone number outside the fictional ranges",
    Kind.IP: "a public IP address",
}
# A short number's stand-in has no room for a check mark, so it cannot be told from a real one.
_NEVER_SECRET = (Kind.INTEGER, Kind.EMPTY, Kind.BOOLEAN, Kind.DECIMAL, Kind.COORDINATE, Kind.DATE)
_LOOSE_NAMES = word_set("loose_secrets_in_lint")
_SOCIAL_SECURITY = re.compile(r"\d{3}-\d\d-\d{4}")
_SCHEME = re.compile(r"(?i)(?:bearer|token|basic) +")
_NAMED_VALUE = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]{2,40}+)["']?(?P<sign> ?[:=] ?| is )["']?"""
    r"""(?=(?:(?i:bearer|basic|token) )?(?P<value>[^\s"'<$&][^\s"'&]{3,200})(?P<more> \w)?)"""
)
# As in `the password for staging is Winter24`. Further from its name, it needs a digit.
_DESCRIBED_VALUE = re.compile(
    r"""(?<![\w-])([\w-]{2,40}+)(?=(?: [\w-]{1,30}+){1,3}(?::| is) ["']?([^\s"'<$]{6,200}))"""
)
_CURL_USER = re.compile(r"""(?<!\S)(?:-u|--user) ["']?[\w.@-]{1,64}:[^\s$<]{4}""")
_LONGEST_VALUE = 8192


class Suspect(NamedTuple):
    what: str
    is_secret: bool
    is_certain: bool = True


def suspects(node: Node) -> Iterator[Suspect]:
    for suspect in _suspects(node):
        if suspect.is_certain or not _is_made_of_stand_ins(node):
            yield suspect


def _is_made_of_stand_ins(node: Node) -> bool:
    """An import marks a whole value or each of its pieces, and not every run inside them."""
    # The stand-in for a new password has a fixed start, which spoils its check mark.
    if is_stand_in(node.text) or with_every_class(node.text) == node.text:
        return True
    parts = pieces(node) if children(node) is None else None
    return parts is not None and not any(any(suspects(part)) for part in parts)


def _is_replaced_password(node: Node) -> bool:
    """It is replaced whole, even if it reads as an encoding, as `Tiger%41` does."""
    return field_role(node.name, node.parent) is Role.PASSWORD and is_stand_in(node.text)


def _suspects(node: Node) -> Iterator[Suspect]:
    text = node.text
    if text.startswith("eyJ") and classify(text) is Kind.JWT and not is_stand_in(text):
        yield Suspect("a JSON Web Token", is_secret=True)
    elif _is_replaced_password(node):
        return
    elif (inner := children(node)) is None:
        yield from _leaf_suspects(node)
    else:
        if what := known_secret(text):
            yield Suspect(what, is_secret=True)
        for child in inner:
            yield from suspects(child)


def text_suspects(text: str, role: Role = Role.NONE) -> Iterator[Suspect]:
    """For text with no structure."""
    if what := known_secret(text):
        yield Suspect(what, is_secret=True)
        return
    kind = classify(text) if len(text) <= _LONGEST_VALUE else Kind.TEXT
    if kind is Kind.DECIMAL:
        return
    values: list[tuple[str, Kind]]
    if kind in VETOED and kind is not Kind.ADDRESS:
        values = [(text, kind)]
    else:
        text = without_protocol_numbers(text)
        values = [(text[start:end], kind) for start, end, kind in find_values(text)]
    for value, kind in values:
        if (suspect := _by_kind(value, kind, role)) and not is_stand_in(value, kind):
            yield suspect


def remark_suspects(text: str) -> Iterator[Suspect]:
    """For a comment or a note, where a secret stands after its name: `old password: hunter2`."""
    for found in _NAMED_VALUE.finditer(text):
        name, value = found["name"], found["value"].rstrip(".,;)")
        role = field_role(name)
        if role not in (Role.PASSWORD, Role.CREDENTIAL) or is_stand_in(value):
            continue
        is_prose = is_vocabulary(value) and (found["more"] or not found["sign"].strip(" is"))
        if not (is_prose or is_technical(value)) and _could_be_secret(value, name):
            yield Suspect(f"a literal {role}", is_secret=True)
            return
    described = (
        value.rstrip(".,;)")
        for name, value in _DESCRIBED_VALUE.findall(text)
        if field_role(name) is Role.PASSWORD
    )
    if _CURL_USER.search(text) or any(map(_looks_like_a_password, described)):
        yield Suspect("a literal password", is_secret=True)
    else:
        yield from text_suspects(text)


def _looks_like_a_password(text: str) -> bool:
    is_mixed = any(map(str.isdigit, text)) and any(map(str.isalpha, text))
    return is_mixed and not (is_technical(text) or is_stand_in(text) or parse_time(text))


def _leaf_suspects(node: Node) -> Iterator[Suspect]:
    text = node.text
    is_value = node.form in (Form.TEXT, Form.NUMBER)
    role = field_role(node.name, node.parent) if is_value else Role.NONE
    if role in (Role.PASSWORD, Role.CREDENTIAL) and _could_be_secret(text, node.name):
        in_pieces = role is Role.CREDENTIAL and _is_made_of_stand_ins(node)
        if not (in_pieces or is_stand_in(text) or is_stand_in(_SCHEME.sub("", text))):
            yield Suspect(f"a literal {role}", is_secret=True)
    elif node.form is Form.BINARY:
        yield from (suspect for suspect in text_suspects(text) if suspect.is_certain)
    elif "%40" in text or "%2B" in text:
        yield from text_suspects(unquote(text), role)
    elif len(text) > 5:
        yield from text_suspects(text, role)


def _could_be_secret(text: str, name: str) -> bool:
    kind = classify(text)
    if kind in _NEVER_SECRET or HOLE in text or not any(map(str.isalnum, text)):
        return False
    is_loose = not _LOOSE_NAMES.isdisjoint(name_words(name)[-1:])
    return not (is_loose and is_vocabulary(text))


def _by_kind(value: str, kind: Kind, role: Role) -> Suspect | None:
    if kind is Kind.CARD and role is Role.ID and value.isdigit() and len(value) not in (15, 16):
        return None  # One long id in ten has a card's check digit.
    if kind in _PERSONAL_KINDS:
        return Suspect(_PERSONAL_KINDS[kind], is_secret=False)
    if kind is Kind.JWT:
        return Suspect("a JSON Web Token", is_secret=True)
    if kind is Kind.TOKEN:
        return Suspect("a long random string, which may be a key", True, is_certain=False)
    is_personal = role is Role.PERSONAL or _SOCIAL_SECURITY.fullmatch(value)
    if kind is Kind.LONG_NUMBER and is_personal and value.count(".") != 1 and not parse_time(value):
        return Suspect("a number that identifies a person", is_secret=False)
    return None
