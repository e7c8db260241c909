"""The keys of a key-value store, for the compiler of any protocol that has them.

A key such as `order:48214` joins the app's word to an id. As one value it could be neither kept
nor linked, and a write would pass it off as a name that the client made up. `key_shape` cuts it
into parts: `order` stays, and `48214` is linked to the reply that gave it, or gets a stand-in.

A protocol NAME that uses this declares `store_fields=("NAME.",)` and
`program_key_fields=("NAME.prefix",)` in its `Protocol`.
"""

from __future__ import annotations

import re
from typing import Final
from zlib import crc32

from replaykit.compiler.messages import MARK, value_part
from replaykit.detect.inner import kind_of
from replaykit.detect.names import Role, field_role, split_words
from replaykit.detect.people import points_at_people
from replaykit.detect.values import Kind, holds_vetoed
from replaykit.detect.words import is_vocabulary
from replaykit.fields.http import Part
from replaykit.sanitize.decide.contents import KEY_SUFFIX
from replaykit.traffic.exchange import to_bytes

# One part of a key, between colons. An IPv6 address, a time or a URL stays whole.
_SEGMENT: Final = re.compile(
    r"(?<![^:{])(?:(?:[0-9a-fA-F]{1,4}::?){3,7}[0-9a-fA-F]{1,4}|[0-9a-fA-F]{4}:[0-9a-fA-F:]*::\w+"
    r"|\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d)?Z?)(?![^:}])|https?://.*|[^:{}|*]+",
    re.DOTALL,
)
_PREFIXED: Final = re.compile(r"([A-Za-z]+(?:[_.-][a-z]+)*)([_./#-])([^@]+)", re.DOTALL)
WORD: Final = re.compile(r"[A-Za-z_][A-Za-z_.-]{0,39}\d?")
_COUNTER_WORDS: Final = frozenset("id ids next seq sequence counter count last global".split())
PRIVATE_ROLES: Final = (Role.PERSONAL, Role.SENSITIVE, Role.PASSWORD)
_MAX_SEGMENTS: Final = 16


def key_shape(store: str, key: str, values: list[Part]) -> tuple[str, str]:
    """The key with a mark for each part, and the last word of its prefix.

    The parts are added to `values`, with addresses that begin with `store`.
    """
    spans = _segments(key)
    written, at, word = "", 0, ""
    for number, (start, end) in enumerate(spans):
        text, follows_data = key[start:end], number and not values[-1][0].startswith("key")
        is_last = number == len(spans) - 1
        is_prefix = WORD.fullmatch(text) and (
            (not number and not is_last)
            or (is_vocabulary(text) and (follows_data or not _names_data(word, is_last)))
        )
        if is_prefix:
            values.append(value_part("key", f"{store}.prefix.<key>", "", word := text))
        else:
            is_id = word and kind_of(text) is Kind.INTEGER and field_role(word) not in PRIVATE_ROLES
            name = f"{word}_id" if is_id else word
            parent = ""
            if word and follows_data and _may_be_a_suffix(text, word):
                name, parent = word + KEY_SUFFIX, str(crc32(to_bytes(values[-1][2])))
            values.append(value_part("text", f"{store}.key[]", name, text, parent))
        written, at = written + key[at:start] + MARK, end
    return written + key[at:], word


def _may_be_a_suffix(text: str, prefix: str) -> bool:
    """Whether a word after an id may be the app's own. The sanitizer decides by its spread."""
    return text.isalpha() and text.islower() and field_role(prefix) not in PRIVATE_ROLES


def _names_data(word: str, is_last: bool) -> bool:
    """Whether the part after this prefix word is data, even if it is a dictionary word."""
    return bool(word) and (is_last or field_role(word) in PRIVATE_ROLES or points_at_people(word))


def _segments(key: str) -> list[tuple[int, int]]:
    spans = [segment.span() for segment in _SEGMENT.finditer(key)]
    if len(spans) > _MAX_SEGMENTS or not key.isprintable():
        return [(0, len(key))]
    return [part for span in spans for part in _split_prefix(key, *span)]


def _split_prefix(key: str, start: int, end: int) -> list[tuple[int, int]]:
    """Split a word from the number after it, as in cart_17 and views.page.17."""
    found = _PREFIXED.fullmatch(key, start, end)
    if found and any(map(str.isdigit, found[3])) and is_vocabulary(found[1]):
        is_whole = kind_of(found[0]) is Kind.UUID or holds_vetoed(found[0]) > holds_vetoed(found[3])
        if not is_whole:
            return [found.span(1), found.span(3)]
    return [(start, end)]


def subject_of(key: str) -> str:
    """What a counter counts: `order` for next:order:id."""
    words = [word.lower() for word in split_words(key[:200])]
    nouns = [w for w in words if w.isalpha() and w not in _COUNTER_WORDS and is_vocabulary(w)]
    return nouns[-1] if nouns else ""
