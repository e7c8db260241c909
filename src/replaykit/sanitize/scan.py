"""The last check before anything is written: is any hidden original in the output?"""

from __future__ import annotations

import base64
import html
import re
import zlib
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from urllib.parse import unquote, unquote_plus

import numpy as np
from numpy.typing import NDArray

from replaykit.bulk.columns import Ints, ints, picked, selected
from replaykit.bulk.spill import Spill, SpillList
from replaykit.detect.inner import kind_of
from replaykit.detect.usual_ids import UsualIds
from replaykit.detect.values import VETOED, Kind
from replaykit.detect.words import is_vocabulary
from replaykit.errors import InputError

# An original is known by a run of up to this many of its words, so it is found inside other text
# and whatever punctuation or letter case it is written with.
_RUN = 4
_TELLING_WORD = 12
_MULTIPLIER, _MASK = 1_000_003, (1 << 64) - 1
_FEW_WORDS = 20
_LARGEST_FILTER = (1 << 24) - 3
_MAX_LAYERS = 4
_SHORTEST = 6
_TELLING_DIGITS = 7
_MAX_SHORT_TEXTS = 100_000
_WORD = re.compile(r"[^\W_]+")
_WORD_OR_BREAK = re.compile(r"[^\W_]+|\n")
_ONLY_WORDS = {code: " " for code in range(128) if not _WORD_OR_BREAK.match(chr(code))}
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{11,}")
_READABLE = re.compile(r"[^\x00-\x08\x0e-\x1f\ufffd]{8,}")
_ESCAPE = re.compile(r"(?<!\\)\\++(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|[nrt])")
# These have so few values that a stand-in may hold one by chance. They are checked by position.
_SMALL_SPACES = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.DATE, Kind.COORDINATE, Kind.VERSION})

# For each fingerprint that matched: in which output, and which of its words need explaining.
_Found = dict[int, tuple[str, set[str]]]


def _fingerprint(text: str, kind: Kind | None = None) -> int | None:
    if len(text) < _SHORTEST or (kind := kind or kind_of(text)) in _SMALL_SPACES:
        return None
    if text.islower() and len(text) <= 2000 and text.isascii():
        # The usual ids are quick to take apart.
        word = text[-12:] if kind is Kind.UUID and not text[-12:].isalpha() else text
        if word.isalnum():
            return hash(word) & _MASK
    plain = unquote(unquote(text[:2000])) if "%" in text else text[:2000]
    may_be_camel_case = kind not in VETOED and not (plain.islower() or " " in plain)
    if may_be_camel_case and is_vocabulary(plain):
        return None
    words = _WORD.findall(max(plain.split("\n"), key=len).casefold())
    longest = max(words, key=len, default="")
    if len(longest) >= _TELLING_WORD and not longest.isalpha():
        words = [longest]
    else:
        first = max(0, min(words.index(longest) - 1, len(words) - _RUN)) if words else 0
        words = words[first : first + _RUN]
        if sum(map(len, words)) < _SHORTEST:
            return None
    total = 0
    for word in words:
        total = (total * _MULTIPLIER + hash(word)) & _MASK
    return total


def _unwrapped(run: str) -> str:
    data = base64.urlsafe_b64decode(run[: len(run) - (len(run) % 4 == 1)] + "==")
    if data.startswith(b"\x1f\x8b"):
        try:
            data = zlib.decompressobj(31).decompress(data, 16 << 20)
        except zlib.error:
            return ""
    return "\n".join(_READABLE.findall(data.decode(errors="replace")))


def _readings(text: str) -> Iterator[str]:
    """The text, then what each layer of escapes and base64 hides."""
    for _ in range(_MAX_LAYERS):
        yield text
        lines = text.split("\n") if "%" in text or "\\" in text or "&" in text else ()
        encoded = "\n".join([line for line in lines if "%" in line or "\\" in line or "&" in line])
        plain = _ESCAPE.sub(lambda m: chr(int(m[1] or m[2] or "20", 16)), encoded)
        plain = html.unescape(unquote_plus(plain))
        runs = {run for run in _BASE64.findall(text) if not (run.islower() or run.isdigit())}
        text = "\n".join([plain if plain != encoded else "", *map(_unwrapped, runs)]).strip()
        if not text:
            return


def _words_in(text: str) -> list[str]:
    """Line breaks count as words, so that no run spans two unrelated values."""
    folded = "\n".join(_readings(text)).casefold()
    if folded.isascii():  # The same, several times as fast.
        return folded.translate(_ONLY_WORDS).replace("\n", " | ").split()
    return _WORD_OR_BREAK.findall(folded)


def _runs_of(words: list[str]) -> Iterator[tuple[Ints, NDArray[np.uint64]]]:
    """For each length of run: where those within one line start, and their fingerprints."""
    hashes = ints([*map(hash, words), hash("|")])
    is_word, single = (hashes != hash("|")) & (hashes != hash("\n")), hashes.view(np.uint64)
    starts, runs = np.arange(len(words)), np.zeros(len(words), np.uint64)
    for last in range(_RUN):
        goes_on = is_word[starts + last]
        starts = starts[goes_on]
        runs = runs[goes_on] * np.uint64(_MULTIPLIER) + single[starts + last]
        yield starts, runs


def _unexplained(words: list[str]) -> set[str]:
    """The words of a run that nothing but a leak or an allowed text would put in the output."""
    if sum(len(word) for word in words if word.isdigit()) >= _TELLING_DIGITS:
        return {" ".join(words)}
    return {word for word in words if len(word) > 2 and not is_vocabulary(word)}


class FinalScan:
    def __init__(self, spill: Spill) -> None:
        self._fingerprints = array("Q")
        # A place's number, and some of its fingerprints. Only an error needs them.
        self._places: SpillList[tuple[int, bytes]] = SpillList(spill)
        self._place_numbers: dict[str, int] = {}
        self._allowed: SpillList[str] = SpillList(spill)
        self._sorted: NDArray[np.uint64] | None = None
        self._short: set[str] = set()
        self._watched: set[str] = set()
        self._met: set[str] = set()
        self.files: set[Path] = set()  # Those that were read in pieces, to their end.
        self._found: _Found = {}

    def hide(self, original: str, place: str, kind: Kind | None = None) -> None:
        if (fingerprint := _fingerprint(original, kind)) is not None:
            self._note(array("Q", [fingerprint]).tobytes(), place)

    def hide_all(self, originals: list[str], ids: UsualIds, kinds: list[Kind], place: str) -> None:
        words = [uuid[-_TELLING_WORD:] for uuid in selected(originals, ids.uuids)]
        others = ids.others
        if any(map(str.isalpha, words)):
            words, others = [], np.append(others, np.flatnonzero(ids.uuids))
        self._note(ints(map(hash, words + selected(originals, ids.digests))).tobytes(), place)
        found = map(_fingerprint, picked(originals, others), picked(kinds, others))
        self._note(array("Q", [each for each in found if each is not None]).tobytes(), place)

    def _note(self, fingerprints: bytes, place: str) -> None:
        self._fingerprints.frombytes(fingerprints)
        number = self._place_numbers.setdefault(place, len(self._place_numbers))
        self._places.append((number, fingerprints), 20 + len(fingerprints))

    def allow_all(self, texts: list[str]) -> None:
        if len(self._short) < _MAX_SHORT_TEXTS:
            self._short.update([text for text in texts if len(text) < _SHORTEST])
        long = [t for t in texts if len(t) >= _SHORTEST and not (t.isdigit() and len(t) < 9)]
        self._allowed.extend(long)

    def allow(self, text: str) -> None:
        """A stand-in, or a value that was kept on evidence: what it holds is no leak."""
        if len(text) >= _SHORTEST:
            if not (text.isdigit() and len(text) < 9):
                self._allowed.append(text, 50 + len(text))
        elif len(self._short) < _MAX_SHORT_TEXTS:
            self._short.add(text)

    def watch(self, words: Iterable[str]) -> None:
        """Words of the capture, for `unaccounted` to look for."""
        self._watched.update(words)

    def watched_in(self, text: str) -> set[str]:
        return self._watched.intersection(_WORD.findall(text.casefold()))

    def allowed_texts(self) -> Iterator[str]:
        """All that was allowed, a few thousand values at a time."""
        allowed = chain(self._short, self._allowed)
        while some := list(islice(allowed, 10_000)):
            yield "\n".join(some)

    def unaccounted(self, text: str) -> set[str]:
        """The watched words that are in the text or were read before, and in no allowed text."""
        words = self._met | self._watched.intersection(_words_in(text))
        for allowed in map(str.casefold, self.allowed_texts()) if words else ():
            if len(words) > _FEW_WORDS or any(word in allowed for word in words):
                words.difference_update(_WORD.findall(allowed))
            if not words:
                break
        return words

    def read(self, text: str, output: str) -> None:
        """Search a piece of the output for what has been hidden so far."""
        words = _words_in(text)
        self._met.update(self._watched.intersection(words))
        self._search(words, output, self._found)

    def _search(self, words: list[str], output: str, found: _Found) -> None:
        for fingerprint, run in self._matches(words):
            # The dictionary is slow, so it is asked about matches and not about originals.
            if fingerprint not in found and (unexplained := _unexplained(run)):
                found[fingerprint] = output, unexplained

    def _matches(self, words: list[str]) -> Iterator[tuple[int, list[str]]]:
        if not self._fingerprints and self._sorted is None:
            return
        if self._fingerprints or self._sorted is None:
            new, self._fingerprints = np.frombuffer(self._fingerprints, np.uint64), array("Q")
            self._sorted = new if self._sorted is None else np.concatenate([self._sorted, new])
            self._sorted.sort()
            # It spares most searches.
            self._may_match = np.zeros(min(8 * len(self._sorted) + 1, _LARGEST_FILTER), bool)
            for some in np.array_split(self._sorted, 64):
                self._may_match[some % np.uint64(len(self._may_match))] = True
        for size, (starts, runs) in enumerate(_runs_of(words), 1):
            likely = np.flatnonzero(self._may_match[runs % np.uint64(len(self._may_match))])
            nearest = np.searchsorted(self._sorted, runs[likely]).clip(max=len(self._sorted) - 1)
            found = likely[self._sorted[nearest] == runs[likely]]
            for start, run in zip(starts[found].tolist(), runs[found].tolist(), strict=True):
                yield run, words[start : start + size]

    def finish(self) -> None:
        """Raise InputError if what was read holds an original that no allowed text explains."""
        self._found = self._not_explained(self._found, self.allowed_texts())
        for fingerprint, (output, _) in self._found.items():
            number = next(n for n, some in self._places if fingerprint in array("Q", some))
            raise leak_error(list(self._place_numbers)[number], output)

    def leaks(self, texts: Iterable[str], names: Iterable[str], known: Iterable[str]) -> set[str]:
        """The words of originals in `texts`, and those of `names`, that no `known` text explains.

        It needs none of the import's temporary files.
        """
        found: _Found = {hash(name) & _MASK: ("", {name}) for name in names}
        for text in texts:
            self._search(_words_in(text), "", found)
        left = self._not_explained(found, known).values()
        return {word for _, runs in left for run in runs for word in run.split()}

    def _not_explained(self, found: _Found, known: Iterable[str]) -> _Found:
        """A run is no leak if a known text holds it, or if known texts hold all its words."""
        for words in map(_words_in, known) if found else ():
            whole, single = {fingerprint for fingerprint, _ in self._matches(words)}, set(words)
            found = {
                fingerprint: (output, left)
                for fingerprint, (output, unexplained) in found.items()
                if fingerprint not in whole and (left := unexplained - single)
            }
            if not found:
                break
        return found


def leak_error(place: str, output: str) -> InputError:
    return InputError(
        f"a captured value of {place} would appear in {output}, so nothing was written",
        fix="in a policy (--policy), `replace` or `drop` the other field that holds the value; or "
        "leave those requests out with --exclude",
    )
