"""The words for which the app itself vouches."""

from __future__ import annotations

import re
from collections.abc import Iterable

from replaykit.detect.inner import is_random
from replaykit.detect.names import fold, singular, split_words
from replaykit.detect.words import is_known_word, is_technical

_MAX_WORDS = 200_000
_ENOUGH_TO_TELL = 400
_IN_A_SCRIPT = re.compile(r"(?<=[\"'`/=])[^\W\d][\w.:-]{2,40}(?=[\"'`/?&])")
# A bundle whose name holds its hash is the same for every visitor, so the ids in it are no secret.
_BUNDLE = re.compile(r"[.-](?=[a-z_]*[\dA-Z])\w{8,}(?:\.chunk|\.min)?\.m?js\Z")
_QUOTED_ID = re.compile(r"""(?<=["'`])[\w-]{16,64}(?=["'`])""", re.ASCII)


class AppWords:
    def __init__(self) -> None:
        self._written: set[str] = set()  # In its scripts and schemas.
        self.build_ids: set[str] = set()  # Such as the id of a server action.
        self._published: set[str] = set()  # In the links of pages that need no login.
        self._offered: set[tuple[str, str]] = set()  # The names and values of its forms' choices.
        self._blanks: set[str] = set()  # The names of the controls that are typed into.
        self._names: set[str] = set()  # Of its fields.
        self._name_words: set[str] = set()
        self._spelled: dict[str, bool] = {}  # Whether a dictionary has each of its words.

    def note_script(self, text: str, path: str) -> None:
        self.note_written(_IN_A_SCRIPT.findall(text))
        if _BUNDLE.search(path) and len(self.build_ids) < _MAX_WORDS:
            self.build_ids.update(filter(is_random, _QUOTED_ID.findall(text)))

    def note_written(self, words: Iterable[str]) -> None:
        if len(self._written) < _MAX_WORDS:
            self._written.update(words)

    def note_published(self, words: Iterable[str]) -> None:
        if len(self._published) < _MAX_WORDS:
            self._published.update(words)

    def note_offer(self, name: str, value: str) -> None:
        if len(self._offered) < _MAX_WORDS:
            self._offered.add((name, value))

    def note_blank(self, name: str) -> None:
        if len(self._blanks) < _MAX_WORDS:
            self._blanks.add(name)

    def note_name(self, name: str) -> None:
        if name not in self._names and len(self._names) < _MAX_WORDS:
            self._names.add(name)
            self._name_words.update(singular(fold(word)) for word in split_words(name))

    def note_language(self, name: str) -> None:
        """For a text that a programmer certainly wrote."""
        for word in split_words(name) if len(self._spelled) < _ENOUGH_TO_TELL else ():
            if len(word) > 3 and word.isalpha() and word not in self._spelled:
                self._spelled[word] = is_known_word(word)

    @property
    def is_foreign(self) -> bool:
        """Whether the dictionaries lack the app's language, so that an unknown word is no sign."""
        unknown = len(self._spelled) - sum(self._spelled.values())
        return unknown > 1 and unknown * 4 >= len(self._spelled)

    def wrote(self, text: str) -> bool:
        return text in self._written and not is_random(text)

    def published(self, text: str) -> bool:
        return self._published.issuperset(text.casefold().split(" "))

    def offers(self, name: str, value: str) -> bool:
        """What one form takes as typed text is somebody's, though another offers it again."""
        return (name, value) in self._offered and name not in self._blanks

    def has_blank(self, name: str) -> bool:
        return name in self._blanks

    def has_field(self, text: str) -> bool:
        return text in self._names

    def uses(self, word: str) -> bool:
        """Whether a word is one of those that its fields' names, or any program's, are made of."""
        return is_technical(word) or singular(fold(word)) in self._name_words
