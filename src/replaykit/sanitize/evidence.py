"""The evidence on which a value may stay, when too few people send its field to count them."""

from __future__ import annotations

import re
from enum import IntEnum
from functools import lru_cache

from replaykit.detect.field_words import PEOPLE
from replaykit.detect.names import Role, field_role, name_words, singular, split_words
from replaykit.detect.values import Kind
from replaykit.detect.web_words import ROUTE_WORDS, WEB_WORDS
from replaykit.detect.words import (
    could_be_name,
    is_east_asian_name,
    is_name,
    is_run_together,
    is_scrambled,
    is_vocabulary,
    tells_health_or_belief,
)

CROWD = 5  # This many people sending a value in a field shows that it is no one's own.

_MAX_ABBREVIATION = 4
_ROUND = re.compile(r"-?[1-9]\d?0{2,6}|-?(?:1024|2048|4096|8192|1080|1280|1440|1920|20[1-4]\d)")
_SMALL_DECIMAL = re.compile(r"-?(\d{1,5})\.\d{1,3}")
_UNIT = r"(?:[A-Za-z][a-z]{0,3}|[A-Z]{1,4}|[kKMGT]i?B)"
_MEASURE = re.compile(
    rf"{_UNIT}[-_.]?\d{{1,4}}|[A-Za-z]{{1,2}}\d\d?[A-Za-z]|\d{{1,4}}(?:{_UNIT}|x\d{{1,4}})|#[0-9a-fA-F]{{3,6}}"
)
_EAST_ASIAN_WORD = re.compile("[\u3041-\u9fff\uac00-\ud7a3]{1,6}")
_POINTING_AT_PEOPLE = (PEOPLE - {"billing", "shipping", "me"}) | frozenset(
    "u who by cc creator approver practitioner follower".split()
)
_PLACEHOLDERS = frozenset("all any default new used refurbished control pending draft".split())
_NOBODY = frozenset("me self current anonymous guest basic bearer".split())
# These also name things that are no secret: `auth: basic`, `session: morning`, `account: savings`.
_LOOSE_NAMES = frozenset("account auth authentication session".split())
_FLAG_NAMES = _LOOSE_NAMES | frozenset("email mail mobile phone geo gps location ip log".split())
_GRAMMAR = re.compile(
    r"(?:application|text|image|audio|video|font|multipart)/[a-z0-9.+*-]{1,80}"
    r"|(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|Etc)(?:/[A-Z][\w+-]+){1,2}"
    r"|[a-z]{2,3}(?:[-_][A-Z][a-z]{3})?[-_][A-Z]{2}|[a-z]{2}(?:-[a-z]{3,9}){1,2}-\d[a-f]?"
    r"|(?:AWS4-)?(?:HMAC-)?SHA-?(?:1|256|384|512)|(?:HS|RS|ES|PS|S)(?:256|384|512)|aws4_request"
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
    Evidence.APP_WORD: "found in the app's own scripts or offered by its pages",
    Evidence.GRAMMAR: "part of a protocol or a standard",
    Evidence.ROUTE_WORD: "a word of a route",
    Evidence.SAME_ID: f"an id that {CROWD} or more people send in another field",
    Evidence.CROWD: f"sent by {CROWD} or more people",
    Evidence.NO_CONTENT: "empty, or only a flag",
    Evidence.POLICY: "kept by the policy",
}


def is_web_vocabulary(text: str) -> bool:
    words = map(str.lower, split_words(text))
    return all(word in WEB_WORDS or singular(word) in ROUTE_WORDS for word in words)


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
        return word in _NOBODY or (text.isalpha() and word != "admin" and is_vocabulary(text))
    return role is not Role.CREDENTIAL and (word in _PLACEHOLDERS or word in _NOBODY)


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
        and ((len(short[0]) < 3 and not short[0].istitle()) or not is_name(short[0]))
        and not (tells_health_or_belief(text) or is_scrambled(text))
    )


def may_name_somebody(text: str, name: str) -> bool:
    """In a field that points at a person, `king` and `jdoe` are people; `settings` is not."""
    head = singular("".join(name_words(name)[-1:]))
    if head not in _POINTING_AT_PEOPLE or name == "by" or field_role(name) is Role.OPTION:
        return False
    words = [word for word in split_words(text) if word.isalpha() and not is_web_vocabulary(word)]
    return any(could_be_name(w) or not (is_vocabulary(w) or is_run_together(w)) for w in words)


def is_round(number: str, role: Role) -> bool:
    return role is not Role.ID and _ROUND.fullmatch(number) is not None


def weak_evidence(text: str, kind: Kind, role: Role) -> Evidence | None:
    """For a value that nothing vetoes."""
    if kind is Kind.INTEGER:
        small = len(text.lstrip("-")) <= (5 if role is Role.AMOUNT else 3)
        return Evidence.SMALL_NUMBER if small or is_round(text, role) else None
    if kind is Kind.DECIMAL:
        number = _SMALL_DECIMAL.fullmatch(text)
        small = bool(number and (role is Role.AMOUNT or len(number[1]) <= 3))
        return Evidence.SMALL_NUMBER if small else None
    if kind is Kind.VERSION or _GRAMMAR.fullmatch(text):
        return Evidence.GRAMMAR
    spaces = 0 if role is Role.FREE_TEXT else 2
    if kind is Kind.WORDS and text.count(" ") <= spaces and is_plain(text):
        return Evidence.WORD
    if role is Role.OPTION and _EAST_ASIAN_WORD.fullmatch(text):  # There is no dictionary to ask.
        return None if is_east_asian_name(text) else Evidence.WORD
    if role is not Role.ID and len(text) <= 9 and _MEASURE.fullmatch(text):
        return None if is_name(text.rstrip("0123456789-_.")) else Evidence.SHORT_CODE
    return None
