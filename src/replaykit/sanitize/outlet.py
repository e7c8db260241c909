"""The only way from an import to a file or the terminal.

Whatever writes or prints takes `Cleared` text or `ClearedRows`. Neither can be constructed: mypy
refuses the call, and so does Python. Only an `Outlet` makes them, and a text cannot be changed
once it is cleared. So it does not matter which code built a text, or whether that code
remembered to ask the `Gate`.

`release` takes the workload and its sidecars, and does three things:

1. The decision. A word that replies show to be a person's name or handle is refused.
2. The review. Every other captured word that no decision covers is listed in it.
3. The final scan, for every value that was hidden.

Text that is made afterwards (a merged workload, its base, a trial's rules, the summary) may repeat
what was released and what the user wrote. For anything else that is private, `clear` refuses a
file, and `mask` puts a * in a message.
"""

from __future__ import annotations

import filecmp
import gzip
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from string import digits
from typing import Never

from replaykit.detect.words import is_technical, is_vocabulary
from replaykit.files import schema_path
from replaykit.sanitize.decide.taint import Taint
from replaykit.sanitize.review import Review, Tally, build_review
from replaykit.sanitize.scan import FinalScan, leak_error
from replaykit.workload.review.evidence import Evidence

WORD = re.compile(r"[^\W_]+")
_LETTERS = re.compile(r"[^\W\d_]{4}")
# The format's own keys, and the sections that quote nothing, only share words with a capture.
_SCHEMA_KEY = re.compile(r'"(\w+)":')
_OWN_SECTION = re.compile(r"^(?:source|failure|overridable):.*\n(?: .*\n)*", re.MULTILINE)
_MAX_WATCHED = 8 << 20  # Characters. The shapes of a capture come early, and then only repeat.
_ROWS_READ_AT_ONCE = 1 << 20  # Characters.
_WITHHELD = "(This line is left out, because it holds a captured value.)"


class Cleared:
    """Text that may be written or printed."""

    _text: str

    def __init__(self, _: Never) -> None:
        raise TypeError("only an Outlet clears text")

    @property
    def text(self) -> str:
        return self._text


class ClearedRows:
    """A timeline's file that may be delivered."""

    path: Path

    def __init__(self, _: Never) -> None:
        raise TypeError("only an Outlet clears rows")

    def copied_to(self, path: Path) -> ClearedRows:
        """The same rows in another file, which must have the same bytes."""
        if not filecmp.cmp(self.path, path, shallow=False):
            raise AssertionError("this is not a copy of the cleared rows")
        return _cleared_rows(path)


def _cleared(text: str) -> Cleared:
    cleared = object.__new__(Cleared)
    cleared._text = text
    return cleared


def _cleared_rows(path: Path) -> ClearedRows:
    rows = object.__new__(ClearedRows)
    rows.path = path
    return rows


@dataclass(frozen=True)
class Released:
    """The workload and its sidecars, ready to be written."""

    workload: Cleared
    review: Review
    report: Cleared
    profile: Cleared
    timeline: ClearedRows | None


class Outlet:
    """It outlives the import's temporary files, and holds no more than fingerprints and words."""

    def __init__(self, scan: FinalScan, taint: Taint, hidden_words: Collection[str]) -> None:
        self._scan, self._taint, self._hidden_words = scan, taint, hidden_words
        self._room = _MAX_WATCHED
        self._in_requests: set[str] = set()
        self._released: Sequence[str] = ()

    def watch(self, text: str, is_reply: bool = False) -> None:
        """Note captured text that no decision covers: a reply, a route, or a body's grammar."""
        if self._room > 0:
            self._room -= len(text)
            words = set(WORD.findall(text.casefold()))
            words.update([word.strip(digits) for word in words])  # An extractor's name splits them.
            names = list(filter(_may_be_a_name, words))
            self._scan.watch(names)
            if not is_reply:
                self._in_requests.update(names)

    def release(
        self,
        workload: str,
        profile: str,
        evidence: Evidence,
        tallies: dict[str, Tally],
        timeline: Path | None,
    ) -> Released:
        """Raises InputError on a leak. The scan must have read the timeline as it was made."""
        if timeline and timeline not in self._scan.files:
            raise AssertionError("the timeline was written without the final scan")
        quoted = self._quoted("\n".join([_OWN_SECTION.sub("", workload), *_selectors(evidence)]))
        # What a request holds was judged as a value, or is grammar that the target needs.
        if any(self._is_only_a_name(word) for word in quoted if word not in self._in_requests):
            raise leak_error("a reply", "the workload")
        review = build_review(tallies, quoted)
        report = json.dumps(review.as_dict() | asdict(evidence), indent=1) + "\n"
        outputs = {"the workload": workload, "the privacy report": report, "the profile": profile}
        for name, text in outputs.items():
            self._scan.read(text, name)
        self._scan.finish()
        self._released = workload, report, profile
        rows = _cleared_rows(timeline) if timeline else None
        return Released(_cleared(workload), review, _cleared(report), _cleared(profile), rows)

    def _quoted(self, text: str) -> list[str]:
        """The captured words in the text and the timeline that no decision accounts for."""
        keys = " ".join(_SCHEMA_KEY.findall(schema_path("workload").read_text("utf-8")))
        words = self._scan.unaccounted(text) - {*WORD.findall(keys)}
        return sorted(word for word in words if not is_technical(word))

    def _is_only_a_name(self, word: str) -> bool:
        """An everyday word may be replaykit's own, though somebody has it as a handle."""
        return self._taint.names_somebody(word) and not is_vocabulary(word)

    def clear(self, text: str, name: str, users_own: Iterable[str] = ()) -> Cleared:
        """For a file that is made from released text. An error calls it `name`."""
        assert self._released, "only a release lists captured words in the review"
        seen = {line for each in self._released for line in each.split("\n")}
        new = "\n".join(line for line in text.split("\n") if line not in seen)
        names = filter(self._is_only_a_name, self._scan.watched_in(new))
        if self._scan.leaks([new], names, chain(users_own, self._released)):
            raise leak_error("a request or a reply", name)
        return _cleared(text)

    def clear_rows(self, path: Path, source: ClearedRows, users_own: Iterable[str]) -> ClearedRows:
        """For a timeline that is made from a cleared one."""
        known = chain(users_own, self._released, _pieces_of(source.path))
        if self._scan.leaks(_pieces_of(path), (), known):
            raise leak_error("a request or a reply", "the timeline")
        return _cleared_rows(path)

    def mask(self, message: str, users_own: Sequence[str] = ()) -> Cleared:
        """For a warning or the terminal, where a * does no harm."""
        if private := self._private_in(message, users_own):
            message = WORD.sub(lambda w: "*" if w[0].casefold() in private else w[0], message)
            if self._private_in(message, users_own):  # It is there in an encoded form.
                lines = message.split("\n")
                kept = (_WITHHELD if self._private_in(line, users_own) else line for line in lines)
                message = "\n".join(kept)
        return _cleared(message)

    def _private_in(self, message: str, users_own: Sequence[str]) -> set[str]:
        names = (
            word.casefold()
            for word in set(WORD.findall(message))
            if self._taint.names_somebody(word)
            or (word in self._hidden_words and not is_vocabulary(word))
        )
        known = chain(users_own, self._released or self._scan.allowed_texts())
        return self._scan.leaks([message], names, known)


def _selectors(evidence: Evidence) -> Iterator[str]:
    """The report also quotes the places in replies that were turned down."""
    for step in evidence.steps.values():
        for field in step.fields:
            yield from (place.capture for place in (*field.sources, *field.runners_up))


def _pieces_of(timeline: Path) -> Iterator[str]:
    with gzip.open(timeline, "rt", encoding="utf-8", errors="replace") as file:
        while lines := file.readlines(_ROWS_READ_AT_ONCE):
            yield "".join(lines)


def _may_be_a_name(word: str) -> bool:
    """A handle may have digits, as in `zorvik77`."""
    return is_telling(word) if word.isalpha() else _LETTERS.search(word) is not None


def is_telling(word: str) -> bool:
    """One or two letters say nothing, except in the scripts of East Asia."""
    return len(word) > 2 or word > "\u2e80"
