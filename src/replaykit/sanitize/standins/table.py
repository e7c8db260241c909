"""The one-to-one mapping from captured values to their stand-ins."""

from __future__ import annotations

import re
from itertools import count
from pathlib import Path

import numpy as np

from replaykit.bulk.columns import NONE, groups, objects, picked
from replaykit.detect.names import Role
from replaykit.detect.usual_ids import UsualIds
from replaykit.detect.values import Kind, classify
from replaykit.sanitize.standins.birth_dates import birth_date_part
from replaykit.sanitize.standins.hex_ids import hex_ids
from replaykit.sanitize.standins.integers import Integers
from replaykit.sanitize.standins.keyed_random import KeyedRandom, SecretKey
from replaykit.sanitize.standins.makers import BY_KIND, Makers
from replaykit.sanitize.standins.memory import Seen, StandInStore
from replaykit.sanitize.standins.prose import is_punctuation
from replaykit.sanitize.standins.tokens import ESCAPED_PUNCTUATION

# Attempts to stay clear of every captured value, and then only of other stand-ins.
_STRICT_ATTEMPTS = 24
_SAME_SIZE_ATTEMPTS = 1500
_ATTEMPTS_FOR_LONG_TEXT = 30
_LONG_TEXT = 200
# With this many random characters in a row, two keyed draws never meet.
_ROOMY = re.compile(r"[A-Za-z0-9]{24}")
_HEX_ID = re.compile(r"[0-9a-fA-F-]+")
_ZERO = re.compile(r"[-+]?0(?:\.0+)?(?:[eE][-+]?[0-9]+)?")


class StandIns:
    """Call `observe` and `reserve` for the whole capture first, then `replace`."""

    def __init__(self, key: bytes, spill_dir: Path) -> None:
        self._key = SecretKey(key)
        self._integers = Integers(self._key)
        self._makers = Makers(self._key, self.replace)
        self._store = StandInStore(spill_dir)
        self._captured, self._taken = Seen(megabytes=16), Seen(megabytes=8)

    def observe(self, text: str) -> None:
        """Note a captured value, so that no stand-in gives it or its words away."""
        if space := self._integers.space(text):
            space.observe(text)
            if len(text) == len("19991231") and classify(text) is Kind.DATE:
                self._makers.dates.observe(text)
        elif self._captured.add(text) and _may_hold_words(text):
            self._makers.prose.observe(text)
            self._makers.dates.observe(text)

    def observe_integers(self, texts: list[str]) -> None:
        """The same for many numbers that are too short to be dates."""
        self._integers.observe_all(texts)

    def reserve(self, text: str) -> None:
        """Note a value that is kept as it is: no stand-in equals it, even in a crowded space."""
        self.observe(text)
        if space := self._integers.space(text):
            space.reserve(text)
        else:
            self._taken.add(text)

    def was_captured(self, text: str) -> bool:
        """Past 60,000 distinct values, it may rarely say yes in error."""
        space = self._integers.space(text)
        return space.was_captured(text) if space else text in self._captured

    def replace(self, text: str, kind: Kind | None = None, role: Role = Role.NONE) -> str:
        """`kind` is `classify(text)`, if known. Only the first call's role shapes the result.

        Zero, and text with nothing but punctuation, stand for themselves.
        """
        if space := self._integers.space(text):
            space.observe(text)
            is_date = len(text) == len("19991231") and (kind or classify(text)) is Kind.DATE
            if not is_date and (image := space.replace(text)):
                return image
        kind = kind or classify(text)
        digest = self._key.digest(text)
        if kind is Kind.UUID or (kind in (Kind.TOKEN, Kind.JWT) and _ROOMY.search(text)):
            return BY_KIND[kind](text, KeyedRandom(digest))
        stand_in = self._store.get(digest)
        if stand_in is None:
            if stands_for_itself(text):
                return text
            stand_in = self._choose(text, kind, role, KeyedRandom(digest))
            self._taken.add(stand_in)
            self._store.put(digest, stand_in)
        return stand_in

    def replace_all(
        self, texts: list[str], ids: UsualIds, kinds: list[Kind], role: Role
    ) -> list[str]:
        """The same for many values, which have all been observed."""
        made = np.empty(len(texts), object)
        for _, own in groups(np.where(ids.random, ids.lengths, NONE)):
            alike = picked(texts, own)
            if ids.random[own[0]]:
                made[own] = objects(hex_ids(alike, map(self._key.digest, alike)))
            else:
                made[own] = objects(self._replace_each(alike, picked(kinds, own), role))
        stand_ins: list[str] = made.tolist()
        return stand_ins

    def _replace_each(self, texts: list[str], kinds: list[Kind], role: Role) -> list[str]:
        integer = Kind.INTEGER
        numbers = [text for text, kind in zip(texts, kinds, strict=True) if kind is integer]
        image = self._integers.replace_all(numbers).get
        return [
            image(text) or self.replace(text, kind, role)
            for text, kind in zip(texts, kinds, strict=True)
        ]

    def replace_in_birth_date(self, number: str) -> str:
        return birth_date_part(number, self._key)

    def close(self) -> None:
        self._store.close()

    def _choose(self, text: str, kind: Kind, role: Role, rng: KeyedRandom) -> str:
        space = self._integers.space(text) if kind is Kind.INTEGER else None
        same_size = _ATTEMPTS_FOR_LONG_TEXT if len(text) > _LONG_TEXT else _SAME_SIZE_ATTEMPTS
        for attempt in count():
            if space:
                made = space.draw(rng)
            else:
                made = self._makers.propose(text, kind, role, rng, attempt)
            if attempt > same_size:  # The space is full.
                made += str(rng.between(1, 9 * 10 ** ((attempt - same_size) // 8)))
            if made != text and self._is_free(made, strict=attempt < _STRICT_ATTEMPTS):
                break
        return made

    def _is_free(self, made: str, strict: bool) -> bool:
        if made in self._taken or (strict and self.was_captured(made)):
            return False
        space = self._integers.space(made)
        return (space is None or space.is_spare(made)) and not stands_for_itself(made)


def stands_for_itself(text: str) -> bool:
    if text.isalnum() and text[0] != "0" and text.isascii():
        return False
    bare = re.sub(ESCAPED_PUNCTUATION, "", text) if "%" in text else text
    return all(map(is_punctuation, bare)) or _ZERO.fullmatch(text) is not None


def _may_hold_words(text: str) -> bool:
    if len(text) < 24:
        return not text.isdigit()
    return text.isalpha() or not ((text.isalnum() and text.isascii()) or _HEX_ID.fullmatch(text))
