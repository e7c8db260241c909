"""The paths and queries of a log's batch, split once for all stages."""

from __future__ import annotations

import pickle
import re
from itertools import repeat
from typing import NamedTuple

import numpy as np

from replaykit.bulk.columns import NONE, Coded, Ints, Mask, distinct, ints, list_hashes, spans

# A word with at most a few digits in it: oauth2, v1, v2.1, i18n. Any other segment is a value.
WORD = r"(?:[A-Za-z_.$~:-]++(?:\d{1,2}+(?:\.\d)?[A-Za-z_.:-]*+)?|2fa)"
_WORD_OR_NOTHING = re.compile(f"{WORD}?")


class Lists(NamedTuple):
    """A list for each row, as a start and a size in some flat column of members."""

    starts: Ints
    sizes: Ints

    @staticmethod
    def of(sizes: Ints, codes: Ints) -> Lists:
        """For lists that lie end to end. `codes` says which one each row has."""
        starts = np.cumsum(sizes) - sizes
        return Lists(starts[codes].astype(np.int32), sizes[codes].astype(np.int32))

    def members(self, without: Mask) -> tuple[Ints, Ints, Ints]:
        """For each member of each row's list: the row, its position, and its index."""
        rows, members = spans(self.starts, self.sizes * ~without)
        return rows, members - self.starts[rows], members


class Targets(NamedTuple):
    """`paths` indexes `segments`, and `queries` indexes `names` and `values`."""

    paths: Lists
    segments: Coded[str]
    queries: Lists
    names: Coded[str]  # Of the pairs, each with its "=". A pair that lacks one has no name.
    values: Coded[str]
    outlines: Ints  # Equal for paths that differ only in their values, and so have one route.
    first_names: Ints  # Equal for queries that begin with the same name.
    is_odd: Mask  # It has parameters in its path, or an empty query.

    def of_rows(self, kept: Mask) -> Targets:
        paths, queries = (
            Lists(each.starts[kept], each.sizes[kept]) for each in (self.paths, self.queries)
        )
        return self._replace(
            paths=paths, queries=queries, outlines=self.outlines[kept],
            first_names=self.first_names[kept], is_odd=self.is_odd[kept],
        )  # fmt: skip


class Packed(NamedTuple):
    """`Targets` as a worker returns them: the two columns that are needed at once, and a pickle."""

    outlines: Ints
    first_names: Ints
    pickled: bytes


def packed(targets: Coded[str] | None) -> Packed | None:
    if targets is None:
        return None
    apart = take_apart(targets)
    return Packed(apart.outlines, apart.first_names, pickle.dumps(apart, pickle.HIGHEST_PROTOCOL))


def take_apart(targets: Coded[str]) -> Targets:
    """Split the distinct targets with a few large string operations, and no loop for each row."""
    paths, marks, queries = zip(*map(str.partition, targets.values, repeat("?")), strict=True)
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
    cuts = [pair.find("=") + 1 for pair in pairs.values]
    names = Coded.of([pair[:cut] for pair, cut in zip(pairs.values, cuts, strict=True)])[
        pairs.codes
    ]
    values = Coded(pairs.codes, [pair[cut:] for pair, cut in zip(pairs.values, cuts, strict=True)])
    # A pair with no "=" is its own name.
    named = np.where(names.where(bool), names.codes, -2 - pairs.codes)
    first_names = np.full(len(lengths), NONE, np.int32)
    first_names[lengths > 1] = named[(np.cumsum(sizes) - sizes)[lengths > 1]]
    codes = targets.codes
    return Targets(
        Lists.of(depths, codes), segments, Lists.of(sizes, codes), names, values,
        distinct(outlines)[1].astype(np.int32)[codes], first_names[codes], is_odd[codes],
    )  # fmt: skip
