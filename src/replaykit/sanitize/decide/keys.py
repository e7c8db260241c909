"""Whether a key is the name of a field, or somebody's data.

A programmer chose most keys. The rest belong to maps, such as `votes: {"jdoe": 2}`, so the keys of
one object are judged together.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import lru_cache

from replaykit.detect.inner import kind_of
from replaykit.detect.names import Role, field_role, name_words, singular, split_words
from replaykit.detect.people import is_full_name, looks_like_person, points_at_people
from replaykit.detect.values import Kind
from replaykit.detect.words import (
    is_coined,
    is_east_asian_name,
    is_english_name,
    is_known_word,
    is_name,
    is_scrambled,
    is_technical,
    is_vocabulary,
    tells_health_or_belief,
)
from replaykit.fields.formats.urls import pair_names
from replaykit.fields.node import is_identifier
from replaykit.protocols.registry import program_key_fields
from replaykit.sanitize.decide.app_words import AppWords
from replaykit.sanitize.decide.contents import Content
from replaykit.sanitize.decide.survey import Field
from replaykit.sanitize.decide.taint import Taint
from replaykit.sanitize.decide.vetoes import form_vetoes
from replaykit.sanitize.evidence import CROWD, Evidence

# Programs spell these out: parameters, the members of a whole document, tags and aliases.
_SPELLED_BY_CODE = re.compile(
    r"(?:^|>)(query|form|multipart|graphql|term|json(?:\[\]|\.variables)?|xml[^>]*)\.<key>\Z"
)
_IN_A_TEXT = re.compile(r"(\w+)(?:\[\])?>(piece|term)\.<key>\Z")
_ABBREVIATIONS = re.compile(
    r"[_$]?[A-Za-z][a-z]{0,3}(?:[A-Z][a-z]{1,3}|[_.-][A-Za-z]{1,4})*(?:ID|[A-Z])?\d{0,2}"
)


def key_evidence(
    field: Field, key: str, taint: Taint, app: AppWords, route_words: Collection[str]
) -> Evidence | None:
    """Why a key may stay as it is; None if it may not."""
    if field.role is Role.SENSITIVE and _is_sensitive_data(field, key):
        return None
    if not any(map(str.isalnum, key)) or (key.isdigit() and len(key) < 3):
        return Evidence.NO_CONTENT
    if field.content is Content.PEOPLE and (not is_technical(key) or is_english_name(key)):
        return None
    if key in field.crowd:
        is_somebody = not is_spelled_by_code(field) and taint.holds_person(key)
        return None if is_somebody else Evidence.IDENTIFIER
    if form_vetoes(key, kind_of(key)) or taint.names_somebody(key):
        return None
    if kind_of(key) is Kind.VERSION and len(field.people) < CROWD:
        return Evidence.GRAMMAR  # It has to agree with the same version as a value.
    if key.istitle() and "xml" not in field.address and taint.covers(key):
        return None
    is_control = is_spelled_by_code(field) and app.has_blank(pair_names(key)[1])
    is_written = (is_control or app.wrote(key)) and not looks_like_person(key)
    is_written = is_written or f"{key}s" in route_words
    if key.isalpha() and _may_be_typed(field.address, field.name):
        is_written = is_written or all(map(app.uses, split_words(key)))
        return Evidence.IDENTIFIER if is_written and not tells_health_or_belief(key) else None
    is_a_name = is_written or _names_a_field(field, key, app)
    return Evidence.IDENTIFIER if is_a_name else None


def is_spelled_by_code(field: Field) -> bool:
    is_in_code = _SPELLED_BY_CODE.search(field.address) is not None
    return is_in_code and not _may_be_typed(field.address, field.name)


@lru_cache(maxsize=4096)
def _may_be_typed(address: str, name: str) -> bool:
    """Whether the keys are words of a note or a search that has only one sign of being code."""
    found = _IN_A_TEXT.search(address)
    if not found or (found[2] == "term" and not name):
        return False
    return field_role(found[1]) in (Role.FREE_TEXT, Role.LABEL)


def is_map_of_people(field: Field, taint: Taint) -> bool:
    """By the keys that are known to be people, or by a name such as `last_seen_by_user`."""
    if is_spelled_by_code(field) or field.address.startswith(program_key_fields()):
        return False
    people = sum(taint.holds_person(key) or is_full_name(key) for key in field.values)
    words = name_words(field.name)
    is_many = len(words) > 1 or singular(field.name) != field.name
    is_of_people = is_many and "[].<key>" not in field.address and any(map(points_at_people, words))
    meaningful = filter(has_a_meaning, field.values)
    names = sum(not (is_of_people and is_english_name(key)) for key in meaningful)
    if people or names:
        return people > names
    first_names = sum(looks_like_person(key) and not is_known_word(key) for key in field.values)
    return is_of_people or first_names * 2 >= len(field.values) > 1


def has_a_meaning(key: str) -> bool:
    return is_technical(key) or (field_role(key) is not Role.NONE and not is_full_name(key))


def _is_sensitive_data(field: Field, key: str) -> bool:
    """For a key in a sensitive field: `"conditions": {"asthma": true}`, but not `{"onset": 3}`."""
    is_map = singular(field.name.lower()) != field.name.lower() and "[].<key>" not in field.address
    return tells_health_or_belief(key) or (is_map and not has_a_meaning(key))


def _names_a_field(field: Field, key: str, app: AppWords) -> bool:
    """An unknown word is a field's name among other names, and data among other unknown words."""
    if is_vocabulary(key):
        return " " not in key or is_spelled_by_code(field) or has_a_meaning(key)
    if not is_identifier(key) or is_scrambled(key, strict=False) or is_full_name(key):
        return False
    if _looks_programmed(key):
        return True
    if _is_the_only_title(key, field) and "xml" not in field.address:
        return False
    known = sum(is_vocabulary(other) or _looks_programmed(other) for other in field.values)
    is_own_language = app.is_foreign and len(field.people) < CROWD
    if _holds_name(key):  # Many a word is a name somewhere: `ward`, `saldo`.
        if key.islower() and is_spelled_by_code(field) and known * 2 >= len(field.values):
            return True
        if is_own_language:
            known = len(field.values) - sum(map(_holds_name, field.values))
        return key.islower() and known >= 2 and known * 3 >= len(field.values) * 2
    if len(field.people) >= CROWD:
        return key.isascii() and known * 4 >= len(field.values) * 3
    if is_east_asian_name(key):
        others = sum(not is_east_asian_name(other) for other in field.values)
        return is_spelled_by_code(field) and (known >= 2 or others * 2 >= len(field.values))
    if place := _SPELLED_BY_CODE.search(field.address):
        is_a_document = place[1].startswith("json")
        return is_own_language or known * 4 >= len(field.values) or not is_a_document
    return is_own_language or (key.isascii() and known * 2 >= len(field.values))


def _holds_name(key: str) -> bool:
    return any(len(w) > 3 and is_name(w) and field_role(w) is Role.NONE for w in split_words(key))


def _is_the_only_title(key: str, field: Field) -> bool:
    return key.istitle() and not any(other[:1].isupper() for other in field.values - {key})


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
    is_known = len(key) <= 4 or field_role(key) is not Role.NONE or is_known_word(key)
    return is_known or is_coined(key, with_any_word=True)
