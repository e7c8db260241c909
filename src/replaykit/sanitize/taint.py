"""What a private field has held is private in other fields too."""

from __future__ import annotations

from replaykit.detect.names import Role, split_words
from replaykit.detect.values import Kind
from replaykit.detect.words import could_be_name, is_vocabulary
from replaykit.sanitize.evidence import is_web_vocabulary

_MAX_REMEMBERED = 100_000
_LONGEST = 100
_WORDY_KINDS = (Kind.WORDS, Kind.CODE, Kind.EMAIL)


class Taint:
    def __init__(self) -> None:
        self._values: set[str] = set()
        self._sensitive: set[str] = set()
        self._words: set[str] = set()  # Of the values that say who someone is.

    def note(self, text: str, kind: Kind, role: Role) -> None:
        """For a value of a private field, and for any e-mail address."""
        folded = text.casefold()
        if (
            kind not in _WORDY_KINDS
            or len(self._values) > _MAX_REMEMBERED
            or not 2 < len(text) <= _LONGEST
        ):
            return
        if role is Role.SENSITIVE:
            self._sensitive.add(folded)
        elif folded not in self._values and role is not Role.CREDENTIAL:
            words = split_words(text.partition("@")[0])
            self._words.update(word.casefold() for word in words if len(word) > 3)
        self._values.add(folded)

    def is_sensitive(self, text: str) -> bool:
        return text.casefold() in self._sensitive and not is_web_vocabulary(text)

    def covers(self, text: str) -> bool:
        """Whether the text was such a value, or holds a word of one that can be a name."""
        if text.casefold() in self._values:
            return not is_web_vocabulary(text)
        return any(could_be_name(word) or not is_vocabulary(word) for word in self._met(text))

    def names_somebody(self, text: str) -> bool:
        """For keys, where `rate` must stay though somebody is called Rate."""
        return not all(map(is_vocabulary, self._met(text)))

    def _met(self, text: str) -> list[str]:
        if not self._words or len(text) > _LONGEST:
            return []
        met = (word for word in split_words(text) if word.casefold() in self._words)
        return [word for word in met if not is_web_vocabulary(word)]
