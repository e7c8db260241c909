"""The evidence on which a value may stay, when too few people send its field to count them."""

from __future__ import annotations

import re
from enum import IntEnum
from functools import lru_cache

from replaykit.detect.names import Role, split_words
from replaykit.detect.values import Kind
from replaykit.detect.web_words import WEB_WORDS
from replaykit.detect.words import is_name, is_vocabulary

CROWD = 5  # This many people sending a value in a field shows that it is no one's own.

_MAX_ABBREVIATION = 4
_ROUND = re.compile(r"-?[1-9]\d?0{2,6}|-?(?:1024|2048|4096|8192|1080|1280|1440|1920|20[1-4]\d)")
_SMALL_DECIMAL = re.compile(r"-?(\d{1,5})\.\d{1,3}")
_MEASURE = re.compile(r"[A-Za-z]{0,4}[-_.]?\d{1,4}(?:[A-Za-z]{1,4}|x\d{1,4})?|#[0-9a-fA-F]{3,6}")
_GRAMMAR = re.compile(
    r"(?:application|text|image|audio|video|font|multipart)/[a-z0-9.+*-]{1,80}"
    r"|(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|Etc)(?:/[A-Z][\w+-]+){1,2}"
    r"|[a-z]{2,3}[-_][A-Z]{2}"
)


class Evidence(IntEnum):
    """Weakest first."""

    IDENTIFIER = 1
    WORD = 2
    SHORT_CODE = 3
    SMALL_NUMBER = 4
    APP_WORD = 5
    GRAMMAR = 6
    ROUTE_WORD = 7
    SAME_ID = 8
    CROWD = 9
    NO_CONTENT = 10
    POLICY = 11

    @property
    def reason(self) -> str:
        return _REASONS[self]


_REASONS = {
    Evidence.IDENTIFIER: "looks like the name of a field",
    Evidence.WORD: "dictionary words that are not names",
    Evidence.SHORT_CODE: "a short code",
    Evidence.SMALL_NUMBER: "a small or round number",
    Evidence.APP_WORD: "found in the app's own scripts",
    Evidence.GRAMMAR: "part of a protocol or a standard",
    Evidence.ROUTE_WORD: "a word of a route",
    Evidence.SAME_ID: f"an id that {CROWD} or more people send in another field",
    Evidence.CROWD: f"sent by {CROWD} or more people",
    Evidence.NO_CONTENT: "empty, or only a flag",
    Evidence.POLICY: "kept by the policy",
}


def is_web_vocabulary(text: str) -> bool:
    return all(word.lower() in WEB_WORDS for word in split_words(text))


@lru_cache(maxsize=16384)
def is_plain(text: str) -> bool:
    """Dictionary words, among which an abbreviation may stand, as in `wp-json`."""
    if is_vocabulary(text):
        return True
    words = list(split_words(text))
    short = [word for word in words if not is_vocabulary(word)]
    return (
        len(text) < 60
        and len(short) == 1
        and short[0].isascii()
        and short[0].isalpha()
        and len(short[0]) <= _MAX_ABBREVIATION
        and (len(short[0]) < 3 or not is_name(short[0]))
    )


def weak_evidence(text: str, kind: Kind, role: Role) -> Evidence | None:
    """For a value that nothing vetoes."""
    if kind is Kind.INTEGER:
        small = len(text.lstrip("-")) <= (5 if role is Role.AMOUNT else 3)
        is_round = role is not Role.ID and _ROUND.fullmatch(text)
        return Evidence.SMALL_NUMBER if small or is_round else None
    if kind is Kind.DECIMAL:
        number = _SMALL_DECIMAL.fullmatch(text)
        small = bool(number and (role is Role.AMOUNT or len(number[1]) <= 3))
        return Evidence.SMALL_NUMBER if small else None
    if kind is Kind.VERSION or _GRAMMAR.fullmatch(text):
        return Evidence.GRAMMAR
    spaces = 0 if role is Role.FREE_TEXT else 2
    if kind is Kind.WORDS and text.count(" ") <= spaces and is_plain(text):
        return Evidence.WORD
    if role is not Role.ID and len(text) <= 9 and _MEASURE.fullmatch(text):
        return None if is_name(text.rstrip("0123456789-_.")) else Evidence.SHORT_CODE
    return None
