"""Fields that point at people, and values that look like a person's name or handle."""

from __future__ import annotations

import re
from difflib import get_close_matches
from functools import lru_cache

from replaykit.detect.names import Role, field_role, name_words, singular, split_words
from replaykit.detect.word_lists import word_set
from replaykit.detect.words import (
    could_be_name,
    is_east_asian_name,
    is_known_word,
    is_name,
    is_technical,
    is_word,
)

_POINTING = word_set("people", "person_roles") - {"billing", "shipping", "me"}
_BY_SOMEBODY = re.compile(r"(?:ed|en|t|e)(?:[_-]b|B)y\Z|ed(?:[_-]t|T)o\Z")
_FULL_NAME = re.compile(r"[^\W\d_]+(?:(?:[ ._'’-]|[.,] )[^\W\d_]+){0,3}\d{0,4}")
_LONG_WORD = 8  # Shorter words resemble each other by chance.
_LONG_POINTING = tuple(sorted(word for word in _POINTING if len(word) >= _LONG_WORD))
_INITIAL_AND_WORD = re.compile(r"[^\W\d_]\.([^\W\d_]{4,})\d{0,4}")
_NOT_PEOPLE = (Role.OPTION, Role.AMOUNT, Role.TIME)


@lru_cache(maxsize=8192)
def points_at_people(name: str) -> bool:
    """As `manager`, `sellers`, `created_by` and `owner_id` do. A client's id is a program's."""
    words = [singular(word) for word in name_words(name) if not word.isdigit()]
    if not words or field_role(name) in _NOT_PEOPLE:
        return False
    if len(words) > 1 and words[-1] in ("id", "slug") and words[-2] != "client":
        words.pop()
    return words[-1] in _POINTING or bool(_BY_SOMEBODY.search(name)) or _is_akin(words[-1])


def _is_akin(word: str) -> bool:
    """Another language's form of a word for people, or its compound: `moderador`."""
    if not _LONG_WORD <= len(word) <= 3 * _LONG_WORD or not word.isalpha():
        return False
    is_alike = word.endswith(_LONG_POINTING) or get_close_matches(word, _LONG_POINTING, 1, 0.86)
    return bool(is_alike) and not (is_known_word(word, "en") or is_technical(word))


@lru_cache(maxsize=16384)
def is_full_name(text: str) -> bool:
    """`Priya Natarajan`, `giulia-ferraro`, `m.okafor`: every word can be part of a name."""
    if len(text) > 60 or not _FULL_NAME.fullmatch(text):
        return False
    words = [word for word in split_words(text) if word.isalpha()]
    if len(words) < 2 or is_technical(text):
        return False
    if text.istitle() and " " in text and all(map(could_be_name, words)):
        return True
    others = [word for word in words if not (len(word) > 2 and is_name(word))]
    return len(others) < len(words) and all(
        _may_join_a_name(word) or (len(word) == 2 and word.istitle()) for word in others
    )


def _may_join_a_name(word: str) -> bool:
    return len(word) == 1 or (len(word) > 3 and not is_word(word))


@lru_cache(maxsize=16384)
def is_initial_and_surname(text: str) -> bool:
    """As accounts are named: `nbustamante`, or `o.brechtel`, whose surname no list need have."""
    if dotted := _INITIAL_AND_WORD.fullmatch(text):
        return not (is_technical(dotted[1]) or is_known_word(dotted[1]))
    word = text.rstrip("0123456789")
    is_one_word = word.isalpha() and word.islower() and len(word) >= _LONG_WORD
    return is_one_word and is_name(word[1:]) and not (is_technical(word) or is_known_word(word))


@lru_cache(maxsize=16384)
def looks_like_person(text: str) -> bool:
    """A full name, a single name, or an initial with a surname. Lists of names err both ways."""
    word = text.rstrip("0123456789")
    if not word.isalpha() or len(text) > 40 or is_full_name(text):
        return is_full_name(text)
    if is_technical(word):
        return False
    if word[0] > "\u2e80":
        return len(word) > 2 and is_east_asian_name(word)
    has_initial = len(word) > 5 and not is_word(word) and is_name(word[1:])
    return has_initial or (len(word) > 2 and is_name(word))
