"""What code asks before it quotes the capture outside a request's value.

Selectors, patterns, expected redirects and the names of fields quote the capture too. With the
gate's answer, such code can choose another selector or a wildcard. The `Outlet` checks the result.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

from replaykit.detect.inner import kind_of
from replaykit.detect.names import split_words
from replaykit.detect.values import Kind
from replaykit.detect.words import is_english_name, is_technical
from replaykit.fields.formats.urls import decode
from replaykit.sanitize.decide.observations import Observations
from replaykit.sanitize.outlet import WORD, is_telling

_MAX_HIDDEN_WORDS = 200_000


class Gate:
    def __init__(self, observed: Observations) -> None:
        self._observed = observed
        # Keys and path words that turned out to be data. They also stand in addresses.
        self.hidden_words: set[str] = set()
        self.varies: Callable[[str], bool] = lambda text: False  # From one replay to the next.
        self._hides = lru_cache(maxsize=16384)(self._is_private)

    def hide_words(self, text: str, is_a_person: bool = False) -> None:
        """Words that all programs use stay in addresses, unless one was somebody's name."""
        if len(self.hidden_words) < _MAX_HIDDEN_WORDS:
            words = WORD.findall(f"{text} {text.lower()}")  # As a generator's name has it too.
            self.hidden_words.update(
                w
                for w in words
                if is_telling(w) and (not is_technical(w) or (is_a_person and is_english_name(w)))
            )

    def label(self, address: str) -> str:
        """An address or a route, safe to print."""
        return WORD.sub(lambda word: "*" if word[0] in self.hidden_words else word[0], address)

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
        is_hidden = not self.hidden_words.isdisjoint(WORD.findall(text))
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
