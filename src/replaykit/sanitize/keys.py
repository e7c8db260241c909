"""Whether a key that no dictionary knows is the name of a field, or somebody's data."""

from __future__ import annotations

import re
from functools import lru_cache

from replaykit.detect.names import Role, field_role, singular, split_words
from replaykit.detect.words import (
    is_east_asian_name,
    is_name,
    is_run_together,
    is_scrambled,
    is_vocabulary,
    tells_health_or_belief,
)
from replaykit.fields.node import Node, is_identifier
from replaykit.sanitize.evidence import CROWD, is_web_vocabulary
from replaykit.sanitize.survey import Field

# Programs spell these out: parameters, the members of a whole document, tags and aliases.
_SPELLED_BY_CODE = re.compile(
    r"(?:^|>)(query|form|multipart|graphql|json(?:\[\]|\.variables)?|xml[^>]*)\.<key>\Z"
)

_ABBREVIATIONS = re.compile(
    r"[_$]?[A-Za-z][a-z]{0,3}(?:[A-Z][a-z]{1,3}|[_.-][A-Za-z]{1,4})*(?:ID|[A-Z])?\d{0,2}"
)


def is_sensitive_data(node: Node) -> bool:
    """For a key in a sensitive field: `"conditions": {"asthma": true}`, but not `{"onset": 3}`."""
    is_map = singular(node.name.lower()) != node.name.lower() and "[].<key>" not in node.address
    return _is_sensitive_data(node.text, is_map)


@lru_cache(maxsize=4096)
def _is_sensitive_data(key: str, is_map: bool) -> bool:
    if tells_health_or_belief(key):
        return True
    return is_map and not is_web_vocabulary(key) and field_role(key) is Role.NONE


def names_a_field(field: Field, key: str) -> bool:
    """An unknown word is a field's name among other names, and data among other unknown words."""
    if not is_identifier(key) or is_scrambled(key, strict=False):
        return False
    if _looks_programmed(key):
        return True
    if _is_the_only_title(key, field) and "xml" not in field.address:
        return False
    known = sum(is_vocabulary(other) or _looks_programmed(other) for other in field.keys)
    if _holds_name(key):  # Many a word is a name somewhere: `ward`, `saldo`.
        return key.islower() and known >= 2 and known * 3 >= len(field.keys) * 2
    if len(field.people) >= CROWD:
        return key.isascii() and known * 4 >= len(field.keys) * 3
    if place := _SPELLED_BY_CODE.search(field.address):
        if is_east_asian_name(key):
            return known >= 2
        return known * 4 >= len(field.keys) or not place[1].startswith("json")
    return key.isascii() and known * 2 >= len(field.keys)


def _holds_name(key: str) -> bool:
    return any(len(w) > 3 and is_name(w) and field_role(w) is Role.NONE for w in split_words(key))


def _is_the_only_title(key: str, field: Field) -> bool:
    return key.istitle() and not any(other[:1].isupper() for other in field.keys - {key})


@lru_cache(maxsize=4096)
def _looks_programmed(key: str) -> bool:
    words = list(split_words(key))
    if not key.isascii():
        return field_role(key) is not Role.NONE
    if _holds_name(key) or is_scrambled(key, strict=False):
        return False
    if len(words) > 1:
        known = (word.lower() for word in words if word.isalpha() and is_vocabulary(word))
        has_word = any(len(word) > 2 or word in ("id", "is", "nr") for word in known)
        return has_word or _ABBREVIATIONS.fullmatch(key) is not None
    return len(key) <= 4 or field_role(key) is not Role.NONE or is_run_together(key)
