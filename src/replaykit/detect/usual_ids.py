"""The three usual forms of an id, found among many values at once.

Most distinct values of a log are a short number, a hex digest or a UUID. None of them holds a word
or another value, so each stage takes them in bulk and looks closely only at the rest.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from replaykit.bulk.columns import Ints, Mask, ints, objects, picked
from replaykit.detect.inner import is_mentioned, is_plain
from replaykit.detect.values import DIGEST_SIZES, Kind, classify
from replaykit.fields.node import Node

_DIGIT, _LETTER, _DASH, _OTHER = 1, 2, 4, 8
_CLASSES = bytes(
    _DIGIT * (code in b"0123456789") + _LETTER * (code in b"abcdef") + _DASH * (code in b"-")
    or _OTHER
    for code in range(256)
)
_LONGEST_NUMBER = 7  # One more digit may spell a date.
_UUID_DASHES = np.array([each == "-" for each in "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"])
_KINDS = objects([None, Kind.INTEGER, Kind.TOKEN, Kind.UUID])


class UsualIds(NamedTuple):
    """For each text, its length and its form. Hex is in small letters, and has at least one."""

    lengths: Ints
    numbers: Mask
    digests: Mask
    uuids: Mask

    @property
    def random(self) -> Mask:
        return self.digests | self.uuids

    @property
    def others(self) -> Ints:
        """The indexes of the texts that have none of the forms."""
        return np.flatnonzero(~(self.numbers | self.random))

    def kinds(self, texts: list[str]) -> list[Kind]:
        """What `classify` says of each text."""
        kinds, others = _KINDS[self.numbers + 2 * self.digests + 3 * self.uuids], self.others
        kinds[others] = objects(list(map(classify, picked(texts, others))))
        found: list[Kind] = kinds.tolist()
        return found


def usual_ids(texts: list[str]) -> UsualIds:
    lengths = ints(map(len, texts))
    starts = np.cumsum(lengths + 1) - lengths - 1
    # One byte for each character. Every form allows digits, so one can stand between the texts.
    joined = ("0".join(texts) + "0").encode("ascii", "replace")
    classes = np.frombuffer(joined.translate(_CLASSES), np.uint8)
    held = np.bitwise_or.reduceat(classes, starts)
    numbers = (held == _DIGIT) & (lengths > 0) & (lengths <= _LONGEST_NUMBER)
    digests = (held == _DIGIT | _LETTER) & np.any([lengths == n for n in DIGEST_SIZES], axis=0)
    uuids = (held == _DIGIT | _LETTER | _DASH) & (lengths == len(_UUID_DASHES))
    if uuids.any():
        windows = np.lib.stride_tricks.sliding_window_view(classes == _DASH, len(_UUID_DASHES))
        uuids[uuids] = (windows[starts[uuids]] == _UUID_DASHES).all(axis=1)
    return UsualIds(lengths, numbers, digests, uuids)


def plain_among(node: Node, texts: list[str], mentioned: bool = False) -> Mask:
    """Which of a field's values are plain; perhaps only of those that may name a record."""
    others, is_so = usual_ids(texts).others, []
    for node.text in picked(texts, others):
        is_so.append(is_plain(node) and (not mentioned or is_mentioned(node.text)))
    found = np.ones(len(texts), bool)
    found[others] = is_so
    return found
