"""Find the values of vetoed kinds that a longer text holds."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from replaykit.detect import values
from replaykit.detect.values import VETOED, Kind, classify

_DIGIT = re.compile(r"[0-9]")
_LONG_RUN = re.compile(r"(?<![A-Za-z0-9+_-])[A-Za-z0-9+_-]{16,}")
_SPACED_NUMBER = re.compile(r"(?<![0-9])[+(]?[0-9](?:[ ().-]{0,2}[0-9]){8,30}")
_NUMBER = re.compile(r"[0-9][0-9-]{7,}[0-9]")
# Each pattern comes with text that must be present, if any. Earlier ones take precedence.
_WITH_LETTERS = ((values.EMAIL, "@"), (values.JWT, "eyJ"))
_WITH_DIGITS = (
    (values.UUID, "-"),
    (values.IBAN, ""),
    (_LONG_RUN, ""),
    (values.IPV4, "."),
    (values.IPV6, ":"),
    (values.DATE_INSIDE, ""),
    (_SPACED_NUMBER, ""),
    (_NUMBER, ""),
)


class Span(NamedTuple):
    start: int
    end: int
    kind: Kind


def find_values(text: str) -> list[Span]:
    """In order, and without overlaps."""
    patterns = _WITH_LETTERS + (_WITH_DIGITS if _DIGIT.search(text) else ((_LONG_RUN, ""),))
    spans: list[Span] = []
    for pattern, needed in patterns:
        if needed in text and (found := list(_matches(pattern, text))):
            spans += found
            text = _blanked(text, found)
    return sorted(spans)


def _matches(pattern: re.Pattern[str], text: str) -> Iterator[Span]:
    for found in pattern.finditer(text):
        if len(found[0]) > 5 and (kind := classify(found[0])) in VETOED:
            yield Span(found.start(), found.end(), kind)


def _blanked(text: str, spans: list[Span]) -> str:
    pieces, position = [], 0
    for start, end, _ in spans:
        pieces += [text[position:start], "\0" * (end - start)]
        position = end
    return "".join(pieces) + text[position:]
