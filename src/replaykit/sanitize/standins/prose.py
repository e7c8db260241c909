"""Rewrite text word by word: names for names, words for words, in the same script and size."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache

from replaykit.detect import lexicon
from replaykit.detect.names import fold, split_words
from replaykit.detect.words import is_name
from replaykit.sanitize.standins.dice import Dice
from replaykit.sanitize.standins.memory import Seen
from replaykit.sanitize.standins.numbers import digit_run
from replaykit.sanitize.standins.tokens import ESCAPED_PUNCTUATION, SAME_CLASS

_PIECE = re.compile(
    rf"(?P<kept>{ESCAPED_PUNCTUATION})|(?P<escape>%[0-9A-Fa-f]{{2}})|(?P<digits>[0-9]+)"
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


class Prose:
    def __init__(self) -> None:
        self._captured = Seen()
        self._is_fresh = lru_cache(maxsize=32_768)(self._holds_no_captured_word)

    def observe(self, text: str) -> None:
        for run in set(_LETTERS.findall(text)):
            if self._captured.add(fold(run)) and not (run.islower() or run.istitle()):
                for word in split_words(run):
                    self._captured.add(fold(word))

    def rewrite(self, text: str, dice: Dice, attempt: int, names: bool) -> str:
        """Punctuation and spacing stay; every word and number changes."""

        def piece(found: re.Match[str]) -> str:
            match found.lastgroup:
                case "word":
                    return self.word(found[0], dice, attempt, names)
                case "digits":
                    return digit_run(found[0], dice)
                case "kept":
                    return found[0]
                case "escape":
                    return f"%6{dice.between(1, 9)}"
            return _similar_character(found[0], dice)

        return _PIECE.sub(piece, text)

    def word(self, original: str, dice: Dice, attempt: int = 0, names: bool = False) -> str:
        """Neither a captured word nor one that holds any, whatever the case and accents."""
        cyrillic = not original.isascii() and _CYRILLIC.fullmatch(original) is not None
        listed = _pool(names, cyrillic).get(len(original)) if attempt < _LISTED_ATTEMPTS else None
        for tries in range(2 * _TRIES):
            if listed and tries < _TRIES:
                made = dice.pick(listed)
            else:
                made = _invented(len(original), dice, cyrillic, attempt)
            if not (cyrillic or original.isascii()):
                made = _in_script_of(original, made, dice)
            if self._is_fresh(made) and made != original.lower():
                break
        return _in_case_of(original, made)

    def _holds_no_captured_word(self, word: str) -> bool:
        word = fold(word)
        shortest = _SHORTEST_PART if word < "\u2e80" else 2
        return word not in self._captured and not any(
            word[start:end] in self._captured
            for start in range(len(word))
            for end in range(start + shortest, len(word) + 1)
        )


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
    return len(text) <= 60 and (text.istitle() or (text.isalpha() and is_name(text)))


def _invented(size: int, dice: Dice, cyrillic: bool, attempt: int) -> str:
    if not cyrillic and (size < 3 or attempt > 3 * _LISTED_ATTEMPTS):
        return dice.scramble("a" * size, SAME_CLASS)
    sounds = _SYLLABLES[cyrillic]
    return "".join(dice.pick(sounds[position % 2]) for position in range(size))


def _in_case_of(original: str, word: str) -> str:
    if original.isascii() or _CYRILLIC.fullmatch(original):
        if original.islower():
            return word
        if original[1:].islower():
            return word.capitalize()
    return "".join(
        new.upper() if old.isupper() and new.isascii() | _is_cyrillic(new) else new
        for old, new in zip(original, word, strict=True)
    )


def _is_cyrillic(character: str) -> bool:
    return "\u0430" <= character <= "\u045f"


def _in_script_of(original: str, word: str, dice: Dice) -> str:
    """Where the original has an accent or another script, so has the result."""
    return "".join(
        new if old.isascii() else _accented(old, new, dice) or _similar_character(old, dice)
        for old, new in zip(original, word, strict=True)
    )


def _accented(old: str, letter: str, dice: Dice) -> str:
    if not "\xc0" <= old <= "\u017f":
        return ""
    choices = {"a": "áàâä", "e": "éèê", "i": "íï", "o": "óöô", "u": "úü", "n": "ñ", "c": "ç"}
    made = dice.pick(choices.get(letter, "áéíóöü"))
    return made.upper() if old.isupper() else made


def _similar_character(character: str, dice: Dice) -> str:
    category = unicodedata.category(character)
    if category == "Cs":
        return dice.pick(_ASCII_LETTERS)
    if category[0] in "PZC" or category in ("Sc", "Sm") or "\ufe00" <= character <= "\ufe0f":
        return character
    if "\u4e00" <= character <= "\u9fff":
        return dice.pick(_han_characters())
    return dice.pick(_neighbours(ord(character) // 128, category, _script(character)))


@cache
def _han_characters() -> list[str]:
    names = (
        name for locale in ("zh_CN", "zh_TW", "ja_JP") for name in lexicon.locale_names(locale)
    )
    return sorted({c for name in names for c in name if "\u4e00" <= c <= "\u9fff"})


def _script(character: str) -> str:
    is_letter = character.isalnum()
    return unicodedata.name(character, "").partition(" ")[0] if is_letter else ""


@cache
def _neighbours(block: int, category: str, script: str) -> list[str]:
    """Characters of one block of 128 have the same length in UTF-8."""
    characters = map(chr, range(block * 128, block * 128 + 128))
    return [c for c in characters if unicodedata.category(c) == category and _script(c) == script]
