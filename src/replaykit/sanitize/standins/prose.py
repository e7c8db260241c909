"""Rewrite text word by word: names for names, words for words, in the same script and size."""

from __future__ import annotations

import re
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache

from replaykit.detect import lexicon
from replaykit.detect.names import fold, split_words
from replaykit.sanitize.standins.keyed_random import KeyedRandom, encode
from replaykit.sanitize.standins.memory import Seen
from replaykit.sanitize.standins.numbers import digit_run
from replaykit.sanitize.standins.tokens import (
    ESCAPED_PUNCTUATION,
    SAME_CLASS,
    SAME_HEX_CLASS,
    split_extension,
)

_PIECE = re.compile(
    rf"(?P<kept>{ESCAPED_PUNCTUATION})|(?P<escape>%[0-9A-Fa-f]{{2}})"
    r"|(?P<hex>\b(?=[a-f]*+[0-9])(?=[0-9]*+[a-f])[0-9a-f]{6,}+\b)|(?P<digits>[0-9]+)"
    r"|(?P<word>[^\W\d_]{1,24})|[^\x00-\x7f]"
)
_LETTERS = re.compile(r"[^\W\d_]{2,40}")
_CYRILLIC = re.compile("[\u0410-\u044f\u0451\u0401]+")
_ASCII_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_SYLLABLES = {False: ("bdfghklmnprstvz", "aeiou"), True: ("бвгдзклмнпрст", "аеиоу")}
_NAME_LOCALES = ("en_US", "en_GB", "es_ES", "it_IT")
# After this many clashes, invented words give more room than listed ones.
_LISTED_ATTEMPTS = 3
_TRIES = 12
_SHORTEST_PART = 4
_START_SLOTS = 1 << 20
# Where to find the everyday letters of a script, among the many that Unicode has.
_SCRIPT_LOCALES = {
    "CJK": ("zh_CN", "zh_TW", "ja_JP"), "HANGUL": ("ko_KR",), "ARABIC": ("ar_AA",),
    "HEBREW": ("he_IL",), "GREEK": ("el_GR",), "CYRILLIC": ("ru_RU", "uk_UA"),
}  # fmt: skip


class Prose:
    def __init__(self) -> None:
        self._captured = Seen(megabytes=4)
        self._starts = bytearray(_START_SLOTS)  # Spares most look-ups of the parts of a word.
        self._is_fresh = lru_cache(maxsize=32_768)(self._holds_no_captured_word)
        self._observe_run = lru_cache(maxsize=4096)(self._add_words)

    def observe(self, text: str) -> None:
        for run in _LETTERS.findall(text):
            self._observe_run(run)

    def _add_words(self, run: str) -> None:
        if self._add(fold(run)) and not (run.islower() or run.istitle()):
            for word in split_words(run):
                self._add(fold(word))

    def rewrite(self, text: str, rng: KeyedRandom, attempt: int, names: bool) -> str:
        """Punctuation and spacing stay; every word and number changes."""

        def piece(found: re.Match[str]) -> str:
            match found.lastgroup:
                case "word":
                    return self.word(found[0], rng, attempt, names)
                case "digits":
                    return digit_run(found[0], rng)
                case "hex":
                    return rng.scramble(found[0], SAME_HEX_CLASS)
                case "kept":
                    return found[0]
                case "escape":
                    return f"%6{rng.between(1, 9)}"
            return _similar_character(found[0], rng)

        return _PIECE.sub(piece, text)

    def word(self, original: str, rng: KeyedRandom, attempt: int = 0, names: bool = False) -> str:
        """Neither a captured word nor one that holds any, whatever the case and accents."""
        cyrillic = not original.isascii() and _CYRILLIC.fullmatch(original) is not None
        listed = _pool(names, cyrillic).get(len(original)) if attempt < _LISTED_ATTEMPTS else None
        for tries in range(2 * _TRIES):
            if listed and tries < _TRIES:
                made = rng.pick(listed)
            else:
                made = _invented(len(original), rng, cyrillic, attempt)
            if not (cyrillic or original.isascii()):
                made = _in_script_of(original, made, rng)
            if self._is_fresh(made) and made != original.lower():
                break
        return _in_case_of(original, made)

    def _add(self, word: str) -> bool:
        self._starts[_slot(word[: _shortest_part(word)])] = 1
        return self._captured.add(word)

    def _holds_no_captured_word(self, word: str) -> bool:
        word = fold(word)
        shortest = min(len(word), _shortest_part(word))
        return not any(
            word[start:end] in self._captured
            for start in range(len(word) - shortest + 1)
            if self._starts[_slot(word[start : start + shortest])]
            for end in range(start + shortest, len(word) + 1)
        )


def _shortest_part(word: str) -> int:
    """Two East Asian characters are a name; fewer than four letters identify nobody."""
    return _SHORTEST_PART if word < "\u2e80" else 2


def _slot(start: str) -> int:
    return zlib.crc32(encode(start)) % _START_SLOTS


@cache
def _pool(names: bool, cyrillic: bool) -> dict[int, list[str]]:
    words: Iterable[str]
    if cyrillic:
        words = filter(_CYRILLIC.fullmatch, lexicon.locale_names("ru_RU"))
    elif names:
        words = (n for locale in _NAME_LOCALES for n in lexicon.locale_names(locale) if n.isascii())
    else:
        words = lexicon.placeholder_words()
    by_length = defaultdict(list)
    for word in sorted({word.lower() for word in words if word.isalpha()}):
        by_length[len(word)].append(word)
    return {length: words for length, words in by_length.items() if len(words) >= 10}


def looks_like_name(text: str) -> bool:
    """Whether stand-ins for its words should come from the lists of names."""
    return len(text) <= 60 and split_extension(text)[0].istitle()


@lru_cache(maxsize=1024)
def is_punctuation(character: str) -> bool:
    """Whether a stand-in keeps it. Letters, digits, emoji and undecodable bytes are replaced."""
    category = unicodedata.category(character)
    is_modifier = category == "Lm" or "\ufe00" <= character <= "\ufe0f"
    return is_modifier or not (category[0] in "LNM" or category in ("So", "Cs"))


def _invented(size: int, rng: KeyedRandom, cyrillic: bool, attempt: int) -> str:
    if not cyrillic and (size < 3 or attempt > 3 * _LISTED_ATTEMPTS):
        return rng.scramble("a" * size, SAME_CLASS)
    consonants, vowels = _SYLLABLES[cyrillic]
    pairs = (consonants[n % len(consonants)] + vowels[n // 52] for n in rng.bytes(size // 2 + 1))
    return "".join(pairs)[:size]


def _in_case_of(original: str, word: str) -> str:
    if original.isascii() or _CYRILLIC.fullmatch(original):
        if original.islower():
            return word
        if original[1:].islower():
            return word.capitalize()
    cases = zip(original, word, strict=True)
    return "".join(new.upper() if old.isupper() else new for old, new in cases)


def _in_script_of(original: str, word: str, rng: KeyedRandom) -> str:
    """Where the original has an accent or another script, so has the result."""
    return "".join(
        new if old.isascii() else _accented(old, new, rng) or _similar_character(old, rng)
        for old, new in zip(original, word, strict=True)
    )


def _accented(old: str, letter: str, rng: KeyedRandom) -> str:
    if not "\xc0" <= old <= "\u024f":
        return ""
    choices = {"a": "áàâä", "e": "éèê", "i": "íï", "o": "óöô", "u": "úü", "n": "ñ", "c": "ç"}
    return rng.pick(choices.get(letter, "áéíóöü"))


def _similar_character(character: str, rng: KeyedRandom) -> str:
    category = unicodedata.category(character)
    if category == "Cs":
        return rng.pick(_ASCII_LETTERS)
    if is_punctuation(character):
        return character
    return rng.pick(_alternatives(ord(character) // 128, category, _script(character)))


def _script(character: str) -> str:
    is_letter = character.isalnum()
    return unicodedata.name(character, "").partition(" ")[0] if is_letter else ""


@lru_cache(maxsize=1024)
def _alternatives(block: int, category: str, script: str) -> list[str]:
    """Characters of one block of 128 have the same length in UTF-8."""
    neighbours = [chr(code) for code in range(block * 128, block * 128 + 128)]
    everyday = _everyday_letters(script, category, len(encode(neighbours[0])))
    return everyday or [c for c in neighbours if _is_like(c, category, script)]


@cache
def _everyday_letters(script: str, category: str, size: int) -> list[str]:
    locales = _SCRIPT_LOCALES.get(script, ())
    letters = {c for locale in locales for name in lexicon.locale_names(locale) for c in name}
    return sorted(c for c in letters if _is_like(c, category, script) and len(encode(c)) == size)


def _is_like(character: str, category: str, script: str) -> bool:
    return unicodedata.category(character) == category and _script(character) == script
