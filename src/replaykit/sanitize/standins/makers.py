"""Propose a stand-in of the right kind. The table decides whether it may be used."""

from __future__ import annotations

import re
from collections.abc import Callable

from replaykit.detect.addresses import STREET_WORDS
from replaykit.detect.names import Role
from replaykit.detect.spans import find_values
from replaykit.detect.times import parse_time
from replaykit.detect.values import Kind, classify
from replaykit.sanitize.standins import network, numbers, phones, tokens
from replaykit.sanitize.standins.dates import Dates
from replaykit.sanitize.standins.keyed_random import KeyedRandom, SecretKey
from replaykit.sanitize.standins.marks import marked
from replaykit.sanitize.standins.prose import Prose, looks_like_name

SECRET_ROLES = (Role.PASSWORD, Role.CREDENTIAL, Role.CSRF, Role.NONCE, Role.SIGNATURE)
BY_KIND: dict[Kind, Callable[[str, KeyedRandom], str]] = {
    Kind.UUID: tokens.uuid,
    Kind.TOKEN: tokens.token,
    Kind.JWT: tokens.jwt,
    Kind.CARD: numbers.card,
    Kind.IBAN: numbers.iban,
    Kind.INTEGER: numbers.decimal,
    Kind.DECIMAL: numbers.decimal,
    Kind.COORDINATE: numbers.decimal,
}
_DIGIT = re.compile(r"[0-9]")
_LONG_NUMBER = re.compile(r"[0-9]{9}")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_WORD = re.compile(r"[^\W\d_]+")
_STREET_ENDING = re.compile(r"(?<=\w\w)(?:stra(?:ß|ss)e|weg|gasse|platz|straat|laan|gatan|vej)\b")
_KEPT_START = re.compile(r"(?:Bearer |https?://)(?=.*\w)|")
_SHORTEST_HOLDER = 7


class Makers:
    def __init__(self, key: SecretKey, replace_part: Callable[[str], str]) -> None:
        self.prose, self.dates = Prose(), Dates(key)
        self._key, self._replace_part = key, replace_part

    def propose(self, text: str, kind: Kind, role: Role, rng: KeyedRandom, attempt: int) -> str:
        if maker := BY_KIND.get(kind):
            return maker(text, rng)
        match kind:
            case Kind.EMAIL:
                return network.email(text, rng, attempt, self.prose, self._key)
            case Kind.IP:
                return network.ip(text, rng, attempt)
            case Kind.PHONE:
                return phones.phone(text, rng, attempt)
            case Kind.DATE:
                return self.dates.replace(text, rng, attempt, personal=role is Role.PERSONAL)
            case Kind.LONG_NUMBER:
                return self._long_number(text, role, rng, attempt)
        if role in SECRET_ROLES:
            in_ascii = _NOT_ASCII.sub(lambda c: "a" * len(c[0].encode(errors="replace")), text)
            return marked(self.prose.rewrite(in_ascii, rng, attempt, names=False))
        if kind is Kind.ADDRESS:
            return self._address(text, rng, attempt)
        if kind is Kind.VERSION:
            return _DIGIT.sub(lambda _: str(rng.between(1, 9)), text)
        is_short_code = kind is Kind.CODE and len(text) < 16 and sum(map(str.isdigit, text)) < 8
        if is_short_code or (tokens.is_hex(text) and not _LONG_NUMBER.search(text)):
            return tokens.code(text, rng)
        names = role in (Role.PERSONAL, Role.USERNAME) or looks_like_name(text)
        made = self._text(text, rng, attempt, names)
        stem, extension = tokens.split_extension(made)
        # Scrambled, a long code can pass for a key; `lint` has to know it.
        is_like_key = kind is not Kind.TEXT and len(made) >= 16 and classify(made) is Kind.TOKEN
        return marked(stem) + extension if is_like_key else made

    def _long_number(self, text: str, role: Role, rng: KeyedRandom, attempt: int) -> str:
        if role is Role.PERSONAL and phones.could_be_phone(text):
            return phones.phone(text, rng, attempt)
        # An id in this range is more likely to be a time, unless its field says otherwise.
        if role in (Role.NONE, Role.TIME, Role.AMOUNT) and text[0] in "12" and parse_time(text):
            return self.dates.replace(text, rng, attempt, personal=False)
        return numbers.long_number(text, rng)

    def _address(self, text: str, rng: KeyedRandom, attempt: int) -> str:
        """One word such as Lane stays, so that it still reads as an address."""
        words = [found for found in _WORD.finditer(text) if found[0].lower() in STREET_WORDS]
        kept = words[-1] if words else _STREET_ENDING.search(text)
        start, end = kept.span() if kept else (0, 0)
        before, after = (self._text(p, rng, attempt, True) for p in (text[:start], text[end:]))
        return before + text[start:end] + after

    def _text(self, text: str, rng: KeyedRandom, attempt: int, names: bool) -> str:
        """An e-mail address or a number inside gets the stand-in that it has elsewhere."""
        body, extension = tokens.split_extension(text)
        start = _KEPT_START.match(body)
        position = start.end() if start else 0
        pieces = [body[:position]]
        if len(body) >= _SHORTEST_HOLDER and not body.isalpha():
            for span in find_values(body):
                if span.start >= position and span.end - span.start < len(text):
                    between = body[position : span.start]
                    pieces.append(self.prose.rewrite(between, rng, attempt, names))
                    pieces.append(self._replace_part(body[span.start : span.end]))
                    position = span.end
        pieces.append(self.prose.rewrite(body[position:], rng, attempt, names))
        return "".join(pieces) + extension
