"""Takes the records out of a page by a list's extractors. One item's keys stay together."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Final, NamedTuple

from replaykit.fields.extract import Extractor, compile_search
from replaykit.fields.jsonpath import select, simple_selectors
from replaykit.fields.reply import NotFound, Reply
from replaykit.workload.steps.http import HttpExtraction

Find = Callable[[Any], list[object]]
Members = dict[str, object]

_REFINEMENTS: Final = (
    "regex",
    "route",
    "url_segment",
    "url_param",
    "decode",
    "inside",
    "then_json",
)
_LONGEST_KEY: Final = 4096
# A lone surrogate. JSON can spell one, but no request can send it.
_HALF_A_PAIR: Final = re.compile("[\ud800-\udfff]")


class ListEntry(NamedTuple):
    keys: Members
    preferred: bool = False  # It meets its extractor's `where`.
    doubtful: bool = False  # A read should confirm it before it is bound.


def is_key(value: object) -> bool:
    if type(value) is str:
        return 0 < len(value) <= _LONGEST_KEY and not _HALF_A_PAIR.search(value)
    return type(value) is int or (type(value) is float and math.isfinite(value))


def every_match(extractor: Extractor) -> Callable[..., list[object]]:
    """A function of (reply, where=None), which finds nothing in a reply of another format."""
    search = compile_search(extractor)

    def find(reply: Reply, where: Mapping[str, Any] | None = None) -> list[object]:
        try:
            return search(reply, where, None)
        except NotFound:
            return []

    return find


def _split(extractor: Extractor) -> tuple[object, Find, Find]:
    """Split an extractor into finding a reply's items, and finding the values in one item.

    Returns a key that is equal for extractors with the same items, and those two functions.
    """
    plain = Extractor(body=True)
    inner = replace(plain, **{name: getattr(extractor, name) for name in _REFINEMENTS})
    source = replace(extractor, **{name: getattr(plain, name) for name in _REFINEMENTS})
    source, search = replace(source, pick=None, type="any"), every_match(inner)

    def refine(value: object) -> list[object]:
        if inner == plain or not isinstance(value, str):
            return [value]
        return search(Reply(200, (), value.encode(errors="replace"), {}))

    selectors = simple_selectors(extractor.json) if extractor.json else None
    if not selectors or None not in selectors:
        return source, every_match(source), refine
    depth = len(selectors) - selectors[::-1].index(None)
    prefix, rest = selectors[:depth], selectors[depth:]

    def items(reply: Reply) -> list[object]:
        try:
            return select(reply.json(), prefix)
        except NotFound:
            return []

    return prefix, items, lambda item: [v for found in select(item, rest) for v in refine(found)]


def _side_by_side(columns: list[list[Members]]) -> list[Members]:
    """Join columns of keys by index. One of another length than the longest is dropped."""
    columns = [column for column in columns if column]
    if len({len(column) for column in columns}) > 1:
        columns = [list({tuple(row.items()): row for row in each}.values()) for each in columns]
    rows = max(columns, key=len, default=[])
    for column in columns:
        if column is not rows and len(column) == len(rows):
            rows = [row | more for row, more in zip(rows, column, strict=True)]
    return rows


class ListExtractions:
    def __init__(self, extractions: Mapping[str, HttpExtraction]) -> None:
        self._groups: dict[object, tuple[Find, dict[str, Find]]] = {}
        for key, extraction in extractions.items():
            name, items, values = _split(extraction.extractor)
            self._groups.setdefault(name, (items, {}))[1][key] = values
        self._searches = {
            key: every_match(c.extractor) for key, c in extractions.items() if c.where
        }

    def entries(self, reply: Reply, where: Mapping[str, Mapping[str, object]]) -> list[ListEntry]:
        """The records in a reply. `where` has each key's conditions, if it has any."""
        columns = [
            [row for item in items(reply) for row in _rows_in(item, finds)]
            for items, finds in self._groups.values()
        ]
        liked = {
            (key, value)
            for key, search in self._searches.items()
            for value in search(reply, where[key])
            if is_key(value)
        }
        return [ListEntry(row, not liked.isdisjoint(row.items())) for row in _side_by_side(columns)]


def _rows_in(item: object, finds: Mapping[str, Find]) -> list[Members]:
    return _side_by_side(
        [[{key: value} for value in find(item) if is_key(value)] for key, find in finds.items()]
    )
