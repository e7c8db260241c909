"""The one way out for captured text that is no request's value.

Selectors, patterns, expected redirects and the names of fields quote the capture too. Whatever
writes one asks the gate, which knows all that was observed. A file is then written only from
`Cleared` text, which only `Gate.clear` makes: it has been searched for every hidden value, and the
captured words that remain in it are listed in the review. A timeline is searched while it is made,
and is delivered only as `ClearedRows`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from string import digits
from typing import NewType

from replaykit.detect.inner import kind_of
from replaykit.detect.names import split_words
from replaykit.detect.values import Kind
from replaykit.detect.words import is_technical
from replaykit.fields.formats.urls import decode
from replaykit.files import schema_path
from replaykit.sanitize.decide.observations import Observations
from replaykit.sanitize.scan import FinalScan

Cleared = NewType("Cleared", str)
ClearedRows = NewType("ClearedRows", Path)

_WORD = re.compile(r"[^\W_]+")
_LETTERS = re.compile(r"[^\W\d_]{4}")
# The format's own keys, and the sections that quote nothing, only share words with a capture.
_SCHEMA_KEY = re.compile(r'"(\w+)":')
_OWN_SECTION = re.compile(r"^(?:source|failure|overridable):.*\n(?: .*\n)*", re.MULTILINE)
_MAX_HIDDEN_WORDS = 200_000
_MAX_HEARD = 8 << 20  # Characters. The shapes of a capture come early, and then only repeat.


class Gate:
    def __init__(self, observed: Observations, scan: FinalScan) -> None:
        self._observed, self._scan = observed, scan
        # Keys and path words that turned out to be data. They also stand in addresses.
        self._hidden_words: set[str] = set()
        self._room = _MAX_HEARD
        self.varies: Callable[[str], bool] = lambda text: False  # From one replay to the next.
        self._hides = lru_cache(maxsize=16384)(self._is_private)

    def hide_words(self, text: str) -> None:
        if len(self._hidden_words) < _MAX_HIDDEN_WORDS:
            words = _WORD.findall(f"{text} {text.lower()}")  # As a generator's name has it too.
            self._hidden_words.update(w for w in words if not is_technical(w) and _is_telling(w))

    def label(self, address: str) -> str:
        """An address or a route, safe to print."""
        return _WORD.sub(lambda word: "*" if word[0] in self._hidden_words else word[0], address)

    def hides(self, name: str) -> bool:
        return self._hides(name)

    def _is_private(self, name: str) -> bool:
        taint = self._observed.taint
        is_phrase = len([*split_words(name)]) > 1
        return taint.names_somebody(name) or (is_phrase and taint.is_named(name))

    def vouches_for(self, text: str) -> bool:
        observed = self._observed
        if observed.taint.names_somebody(text) or kind_of(text) not in (Kind.WORDS, Kind.BOOLEAN):
            return False
        if all(map(observed.app.uses, split_words(text))):
            return True
        is_known = observed.app.wrote(text) or text in observed.route_words
        return is_known and not observed.taint.touches(text) and not self.is_data(text)

    def is_data(self, text: str) -> bool:
        """Once the requests are rewritten, what was replaced in them counts as well."""
        is_hidden = not self._hidden_words.isdisjoint(_WORD.findall(text))
        return (
            is_hidden or self.hides(text) or self._observed.taint.covers(text) or self.varies(text)
        )

    def route(self, path: str) -> str:
        """A path that a reply gave, with * for each segment that is no word of the app's."""
        words = ["", *map(decode, path.split("/"))]
        return "/".join(
            word if not word or self._is_route_word(word, before) else "*"
            for before, word in pairwise(words)
        )

    def _is_route_word(self, word: str, before: str) -> bool:
        if self.is_data(word):
            return False
        return self.vouches_for(word) or (
            self._observed.segments.is_route_word(word, before)
            and not self._observed.taint.touches(word)
        )

    def observe(self, text: str) -> None:
        """Captured text that no decision covers: a reply, a route, what lies between values."""
        if self._room > 0:
            self._room -= len(text)
            words = set(_WORD.findall(text.casefold()))
            words.update([word.strip(digits) for word in words])  # A capture's name splits them.
            self._scan.watch(filter(_may_be_a_name, words))

    def quoted(self, workload: str) -> list[str]:
        """The captured words in the workload and its timeline that no decision accounts for."""
        keys = " ".join(_SCHEMA_KEY.findall(schema_path("workload").read_text("utf-8")))
        words = self._scan.unaccounted(_OWN_SECTION.sub("", workload)) - {*_WORD.findall(keys)}
        return sorted(word for word in words if not is_technical(word))

    def clear(self, outputs: dict[str, str]) -> list[Cleared]:
        """Each text goes by what an error would call it. Raises InputError on a leak."""
        for name, text in outputs.items():
            self._scan.read(text, name)
        self._scan.finish()
        return [Cleared(text) for text in outputs.values()]

    def clear_rows(self, timeline: Path) -> ClearedRows:
        """Raises unless the scan has read this file's cells, and found no leak in them."""
        if timeline not in self._scan.files:
            raise AssertionError("the timeline was written without the final scan")
        self._scan.finish()
        return ClearedRows(timeline)


def _may_be_a_name(word: str) -> bool:
    """A handle may have digits, as in `zorvik77`."""
    return _is_telling(word) if word.isalpha() else _LETTERS.search(word) is not None


def _is_telling(word: str) -> bool:
    return len(word) > 2 or word > "\u2e80"
