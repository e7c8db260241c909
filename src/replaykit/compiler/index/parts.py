"""The paths, queries and headers of a log's batch, split once for all stages."""

from __future__ import annotations

import re
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from replaykit.bulk.columns import NONE, Coded, Ints, Mask, distinct, ints, list_hashes, spans
from replaykit.bulk.packing import Packed
from replaykit.fields.http import header_parts
from replaykit.traffic.exchange import Headers

# A word with at most a few digits in it: oauth2, v1, v2.1, i18n. Any other segment is a value.
WORD = r"(?:[A-Za-z_.$~:-]++(?:\d{1,2}+(?:\.\d)?[A-Za-z_.:-]*+)?|2fa)"
_WORD_OR_NOTHING = re.compile(f"{WORD}?")

# A part's section, its name, and the text before its value, which a query's pair has: `page=`.
Label = tuple[str, str, str]


class Lists(NamedTuple):
    """A list of values for each row. The distinct lists lie end to end in `values`."""

    codes: Ints  # Which list each row has.
    sizes: Ints  # Of the lists.
    values: Coded[str]

    def starts(self) -> Ints:
        """Where each row's list begins."""
        starts: Ints = (np.cumsum(self.sizes) - self.sizes).take(self.codes)
        return starts

    def members(self, without: Mask) -> tuple[Ints, Ints, Ints]:
        """For each member of each row's list: the row, its position, and its index."""
        rows, members = spans(starts := self.starts(), self.sizes.take(self.codes) * ~without)
        return rows, members - starts.take(rows), members

    def of_rows(self, kept: Mask) -> Lists:
        return self._replace(codes=self.codes[kept])


class Parts(NamedTuple):
    segments: Lists
    pairs: Lists
    pair_labels: Coded[Label]
    headers: Lists  # A header has any number of parts: Host has none, and Cookie has several.
    header_labels: Coded[Label]
    is_odd: Mask  # It has parameters in its path, or an empty query.

    def of_rows(self, kept: Mask) -> Parts:
        return self._replace(
            segments=self.segments.of_rows(kept), pairs=self.pairs.of_rows(kept),
            headers=self.headers.of_rows(kept), is_odd=self.is_odd[kept],
        )  # fmt: skip


class TakenApart(NamedTuple):
    outlines: Ints  # Equal for paths that differ only in their values, and so have one route.
    first_names: Ints  # Equal for queries that begin with the same name.
    parts: Packed[Parts]

    def of_rows(self, kept: Mask) -> TakenApart:
        parts = Packed.of(self.parts.open().of_rows(kept))
        return TakenApart(self.outlines[kept], self.first_names[kept], parts)


def take_apart(logged: tuple[Coded[str], Coded[Headers]] | None) -> TakenApart | None:
    """Split the distinct targets with a few large string operations, and no loop for each row."""
    if not logged:
        return None
    targets, headers = logged
    cut = list(chain.from_iterable(map(str.partition, targets.values, repeat("?"))))
    paths, marks, queries = cut[::3], cut[1::3], cut[2::3]
    depths = ints(map(str.count, paths, repeat("/"))) + 1
    segments = Coded.of((joined := "/".join(paths)).split("/"))
    is_word = segments.where(_WORD_OR_NOTHING.fullmatch)
    is_word[np.cumsum(depths) - depths] = True
    outlines = list_hashes(np.where(is_word, segments.codes, NONE), depths)
    lengths = ints(map(len, queries))
    is_odd = (lengths == 0) & (ints(map(len, marks)) > 0)
    if ";" in joined:
        has_parameters = np.array([";" in path for path in paths], bool)
        outlines[has_parameters] = np.flatnonzero(has_parameters)
        is_odd |= has_parameters
    asked = list(filter(None, queries))
    sizes = np.zeros(len(lengths), np.int64)
    sizes[lengths > 0] = ints(map(str.count, asked, repeat("&"))) + 1
    pairs = Coded.of("&".join(asked).split("&"))
    prefixes = [pair[: pair.find("=") + 1] for pair in pairs.values]
    names = Coded.of(prefixes)[pairs.codes]
    values = Coded(pairs.codes, list(map(str.removeprefix, pairs.values, prefixes)))
    # A pair with no "=" is its own name.
    named = np.where(names.where(bool), names.codes, -2 - pairs.codes)
    first_names = np.full(len(lengths), NONE, np.int32)
    first_names[lengths > 1] = named[(np.cumsum(sizes) - sizes)[lengths > 1]]
    codes = targets.codes
    parts = Parts(
        Lists(codes, depths, segments), Lists(codes, sizes, values),
        names.map(lambda prefix: ("query", "", prefix)), *_header_lists(headers), is_odd[codes],
    )  # fmt: skip
    return TakenApart(distinct(outlines)[1][codes], first_names[codes], Packed.of(parts))


def _header_lists(headers: Coded[Headers]) -> tuple[Lists, Coded[Label]]:
    single = Coded.of(list(chain.from_iterable(headers.values)))
    lists = [header_parts((header,)) for header in single.values]
    parts = Coded.of(list(chain.from_iterable(lists)))
    values = Coded(parts.codes, [raw for _, _, raw in parts.values])
    of_single = Lists(single.codes, ints(map(len, lists)), values)
    owners, _, members = of_single.members(without=np.zeros(len(single.codes), bool))
    in_list = np.repeat(np.arange(len(headers.values)), ints(map(len, headers.values)))
    sizes = np.bincount(in_list[owners], minlength=len(headers.values))
    labels = parts[members].map(lambda part: (part[0], part[1], ""))
    return Lists(headers.codes, sizes, values[members]), labels
