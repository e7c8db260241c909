"""What one place of the capture shows to be private is private in every other."""

from __future__ import annotations

import re

from replaykit.detect.names import Role, fold, split_words
from replaykit.detect.values import Kind
from replaykit.detect.words import could_be_name, is_technical, is_vocabulary

_MAX_REMEMBERED = 100_000
_LONGEST = 100
_LONGEST_SEARCHED = 2000
_WORDS_OF_A_NAME = 4
_WORD = re.compile(r"[^\W_]+")
_WORDY_KINDS = (Kind.WORDS, Kind.CODE, Kind.EMAIL)


def _words(text: str) -> list[str]:
    return [fold(word) for word in split_words(text[:_LONGEST_SEARCHED])]


def _spelling(text: str) -> str:
    """The same for `silver_fox`, `Silver Fox` and `silverFox`."""
    return " ".join(_words(text))


def _add(known: set[str], text: str) -> None:
    is_telling = 2 < len(text) <= _LONGEST or (len(text) == 2 and text > "\u2e80")
    if is_telling and len(known) < _MAX_REMEMBERED and any(map(str.isalpha, text)):
        known.add(_spelling(text))


class Taint:
    """Words that all programs use are never private: a user called `admin` leaves /admin alone."""

    def __init__(self) -> None:
        self.people: set[str] = set()  # Handles and full names.
        self._capitalised: set[str] = set()  # Handles that count only as they are spelled.
        self._name_words: set[str] = set()  # The single words of those.
        self._details: set[str] = set()  # Other values of private fields.
        self._sensitive: set[str] = set()
        self._named: set[str] = set()  # What people typed, or called their things.

    def note(self, text: str, kind: Kind, role: Role) -> None:
        """For a value of a private field, and for any e-mail address."""
        if kind not in _WORDY_KINDS:
            return
        if role is Role.USERNAME or kind is Kind.EMAIL:
            self.note_person(text.partition("@")[0] or text, is_handle=kind is not Kind.EMAIL)
        elif role is Role.SENSITIVE:
            _add(self._sensitive, text)
        elif role is Role.PERSONAL:
            self.note_person(text, is_handle=False)
        _add(self._details, text)

    def note_person(self, text: str, is_handle: bool = True) -> None:
        """Unless it is a handle, a single word may be a town or a trade as well as a name."""
        if len(text) > _LONGEST or len(self._name_words) >= _MAX_REMEMBERED:
            return
        words = _words(text)
        if (is_handle or len(words) > 1) and not (is_technical(text) and text[-1:].isalpha()):
            _add(self.people, text)
        self._name_words.update(word for word in words if len(word) > 3 and word.isalpha())

    def note_capitalised(self, word: str) -> None:
        """For a handle that may be a caption: `"login": "Anmelden"` leaves /anmelden alone."""
        if len(word) > 2 and len(self._capitalised) < _MAX_REMEMBERED and not is_technical(word):
            self._capitalised.add(word)

    def note_named(self, text: str) -> None:
        _add(self._named, text)

    def is_sensitive(self, text: str) -> bool:
        return _spelling(text) in self._sensitive and not is_technical(text)

    def is_named(self, text: str) -> bool:
        return _spelling(text) in self._named and not is_technical(text)

    def holds_person(self, text: str) -> bool:
        """Whether a known handle or full name is in the text."""
        if self._capitalised and not text.islower():
            if not self._capitalised.isdisjoint(_WORD.findall(text, 0, _LONGEST_SEARCHED)):
                return True
        words = _words(text) if self.people else []
        return any(
            " ".join(words[start : start + size]) in self.people
            for start in range(len(words))
            for size in range(1, _WORDS_OF_A_NAME + 1)
        )

    def names_somebody(self, text: str) -> bool:
        """For names and route words, where `rate` must stay though somebody is called Rate."""
        return self.holds_person(text) or not all(map(is_vocabulary, self._met(text)))

    def covers(self, text: str) -> bool:
        """Whether the text was a private value, or holds a word of one that can be a name."""
        if _spelling(text) in self._details:
            return not is_technical(text)
        return self.names_somebody(text) or any(map(could_be_name, self._met(text)))

    def touches(self, text: str) -> bool:
        """The strictest test, for text that can be left out at no cost."""
        return bool(self._met(text)) or self.covers(text) or self.is_named(text)

    def _met(self, text: str) -> list[str]:
        words = _words(text) if self._name_words else []
        return [word for word in words if word in self._name_words and not is_technical(word)]
