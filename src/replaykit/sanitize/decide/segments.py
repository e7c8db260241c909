"""Whether a word of a path is the app's, or somebody's.

Most words of most paths are the app's, and a wrong replacement breaks the route. So a word is
judged by its place: it stays unless it stands where values do, or is known to be a person's.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from replaykit.detect.constants import is_symbol
from replaykit.detect.inner import is_random, kind_of
from replaykit.detect.names import Role, field_role, names_a_collection, singular, split_words
from replaykit.detect.people import is_full_name, looks_like_person
from replaykit.detect.values import Kind
from replaykit.detect.word_lists import word_set
from replaykit.detect.words import (
    ROUTE_WORDS,
    could_be_name,
    is_english_name,
    is_known_word,
    is_scrambled,
    is_technical,
    tells_health_or_belief,
)
from replaykit.fields.formats.delimited import file_stem, is_document
from replaykit.fields.formats.urls import decode
from replaykit.sanitize.decide.app_words import AppWords
from replaykit.sanitize.decide.contents import Content, content_after
from replaykit.sanitize.decide.taint import Taint
from replaykit.sanitize.evidence import Evidence

_API = re.compile(r"(?i)apis?|rest|rpc|ajax|v?\d{1,2}(?:\.\d)?|v\d\w{0,8}")
_WORDY = (Kind.WORDS, Kind.CODE)
_HANDLE_MARKS = ("@", "~")
_NO_COLLECTIONS = word_set("not_collections")
_MOST_WORDS = 4  # A longer slug is a title.
_LEAST_PATHS = 3
_MOST_SECTIONS = 20


def _is_id(segment: str) -> bool:
    return segment.isdigit() or is_random(segment)


def _is_plural(word: str) -> bool:
    return singular(word.lower()) != word.lower()


def _is_collection(word: str) -> bool:
    return names_a_collection(word) and word not in _NO_COLLECTIONS


class Segments:
    def __init__(self, taint: Taint, app: AppWords) -> None:
        self._taint, self._app = taint, app
        self._numbered: set[str] = set()  # Collections whose members go by ids, and not by words.
        self._between_collections: set[str] = set()  # As in /playlists/WORD/tracks.
        self._structural: set[str] = set()  # Words that stood where no value does.

    def observe(self, paths: Iterable[str]) -> None:
        """Takes one path of each shape."""
        split = [[decode(part) for part in path.split("/") if part] for path in paths]
        for segments in split:
            for before, word in pairwise(["", *segments]):
                if _is_id(word) and not _API.fullmatch(before):
                    self._numbered.add(before)
                if _is_id(before) or _API.fullmatch(before):
                    self._structural.add(word)
                    self._app.note_language(word if is_symbol(word) else "")
                if _API.fullmatch(word) and not word.isdigit():
                    self._structural.add(before)
            for before, word, after in zip(segments, segments[1:], segments[2:], strict=False):
                if _is_collection(before) and _is_plural(after) and not _is_plural(word):
                    self._between_collections.add(word)
        firsts = Counter(segments[0] for segments in split if segments)
        if len(firsts) == 1 and firsts.total() >= _LEAST_PATHS:  # The app is mounted there.
            self._structural.update(firsts)
        # A few unknown words at the top of a site may be people. If most are, it is the language.
        words = [word for word in firsts if word.isalpha() and not _API.fullmatch(word)]
        is_foreign = len(words) < _MOST_SECTIONS and sum(map(is_known_word, words)) * 3 < len(words)
        for word in words:
            if is_foreign or is_known_word(word) or word in self._numbered:
                self._app.note_language(word)
        for segments in split:
            for before, word in pairwise(["", *segments]):
                if self._is_handle(word, before, is_last=word == segments[-1]):
                    self._taint.note_person(word.lstrip("@~"))

    def _is_handle(self, word: str, before: str, is_last: bool) -> bool:
        if word.startswith(_HANDLE_MARKS):
            return word[1:2].isalpha()
        if content_after(before) is not Content.PEOPLE or kind_of(word) not in _WORDY:
            return False
        # The last word may also be what is done: POST /usuarios/entrar.
        may_be_a_verb = is_last and word.isalpha() and (is_known_word(word) or self._app.is_foreign)
        return not may_be_a_verb and self.evidence(word, before) is None

    def is_private(self, word: str, before: str) -> bool:
        """Whether it goes however many people send it."""
        if is_technical(word) and not word[-1].isdigit():
            return self._is_a_first_name(word, before)
        if self._taint.names_somebody(word) or (is_full_name(word) and not self._app.wrote(word)):
            return True
        if before and word.istitle() and looks_like_person(word) and not is_known_word(word, "en"):
            return word not in self._structural and word not in self._numbered
        is_a_person = content_after(before) is Content.PEOPLE and kind_of(word) in _WORDY
        return is_a_person and self.evidence(word, before, is_action=True) is None

    def _is_a_first_name(self, word: str, before: str) -> bool:
        """For a program's word: /users/mark is a person, and /users/page/2 is not."""
        if content_after(before) is not Content.PEOPLE or word in ROUTE_WORDS:
            return False
        is_the_apps = word in self._structural or word in self._numbered or self._app.wrote(word)
        return not is_the_apps and before not in self._numbered and is_english_name(word)

    def is_route_word(self, word: str, before: str) -> bool:
        return self.evidence(word, before) is not None

    def evidence(self, word: str, before: str, is_action: bool = False) -> Evidence | None:
        """`is_action` says that a POST ends with the word."""
        if not is_symbol(word) or word.startswith(_HANDLE_MARKS) or is_scrambled(word, False):
            return None
        if is_technical(word) and not self._taint.holds_person(word):
            is_a_name = not is_action and self._is_a_first_name(word, before)
            return None if is_a_name else Evidence.ROUTE_WORD
        if self._taint.names_somebody(word) or tells_health_or_belief(word):
            return None
        if self._app.wrote(word) and not looks_like_person(word):
            return Evidence.APP_WORD
        if is_document(word):
            return None
        word = file_stem(word)
        words = [each for each in split_words(word) if each.isalpha()]
        if all(map(self._app.uses, words)):
            return Evidence.ROUTE_WORD
        if self._is_somebodys(word, words, before):
            return None
        return Evidence.PLACE_IN_PATH if self._is_in_place(word, words, before, is_action) else None

    def _is_somebodys(self, word: str, words: list[str], before: str) -> bool:
        if word in self._structural or word in self._numbered:
            return is_full_name(word) or (len(words) > 1 and self._taint.is_named(word))
        may_be_a_value = len(words) > 1 or _is_collection(before)
        is_caught = self._taint.covers(word) or (may_be_a_value and self._taint.is_named(word))
        # A name in one language is a word in the next: /lista, /conta.
        is_a_word = len(words) == 1 and word.islower() and not _is_collection(before)
        is_a_word = is_a_word and is_known_word(word) and not is_known_word(word, "en")
        return is_caught or (looks_like_person(word) and not is_a_word)

    def _is_in_place(self, word: str, words: list[str], before: str, is_action: bool) -> bool:
        app = self._app
        own = sum(map(app.uses, words))
        if len(words) - own > _MOST_WORDS:
            return False
        is_known = all(len(each) < 4 or is_known_word(each) for each in words)
        is_readable = is_known or app.is_foreign
        content = content_after(before)
        if content is not Content.UNKNOWN or field_role(before) is Role.SENSITIVE:
            if not (is_known or (is_readable and is_action)) or word[-1].isdigit():
                return False
            if len(words) > 1:
                return own * 2 >= len(words) and content is Content.PEOPLE and "." not in word
            is_about_oneself = content is Content.PEOPLE and len(before) > 1
            is_about_oneself = is_about_oneself and not _is_plural(before)
            is_a_part = _is_plural(word) and content is Content.PEOPLE
            fits = is_action or is_about_oneself or is_a_part or before in self._numbered
            return fits and not could_be_name(word)
        if len(words) > 1 and not (own or is_readable):
            return False
        # At the top of a site, a name may stand before an id too: /kim/8f3a91c0.
        is_collection = word in self._numbered and (bool(before) or is_readable)
        if is_action or is_collection or word in self._structural:
            return True
        if len(words) > 1 and own * 2 >= len(words):
            return True
        if before == "*" and len(words) > 1:  # After somebody's name comes what they named.
            return False
        if before in self._numbered or not _is_collection(before):
            return (is_readable and len(words) <= 2 + (not before)) or _is_plural(word)
        is_a_key = word.istitle() or word in self._between_collections
        return len(words) == 1 and is_readable and not is_a_key
