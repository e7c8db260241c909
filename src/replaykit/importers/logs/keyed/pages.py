"""The entries in a page of results, as a console or its API returns them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from replaykit.importers.logs.record import METHODS

MAX_DEPTH = 8

_METHOD = re.compile(rf"(?i)\b(?:{METHODS})\b")


def entries_in(page: object, depth: int = MAX_DEPTH) -> Iterator[object]:
    """The items of each list that holds requests. Rows get the names of their columns."""
    if isinstance(page, list):
        yield from page if _mentions_a_method(page, MAX_DEPTH) else ()
    elif isinstance(page, dict) and depth:
        columns = [names for value in page.values() if (names := _column_names(value))]
        for value in page.values():
            if isinstance(value, list) and not any(isinstance(x, dict | list) for x in value[:1]):
                continue
            for item in entries_in(value, depth - 1):
                yield _named(item, columns) if isinstance(item, list) else item


def as_entry(item: object) -> dict[str, Any] | None:
    """An object; a list of names with their values; a row of values; or a line."""
    if isinstance(item, dict):
        return item
    if not isinstance(item, list):
        return {"line": item} if isinstance(item, str) else None
    if all(isinstance(cell, dict) and len(cell) == 2 and "value" in cell for cell in item):
        return {str(cell[min(cell.keys() - {"value"})]): cell["value"] for cell in item}
    is_row = not any(isinstance(cell, dict | list) for cell in item[:1])
    return {str(number): cell for number, cell in enumerate(item, 1)} if is_row else None


def _named(row: list[object], columns: list[list[str]]) -> object:
    fitting = (dict(zip(names, row, strict=True)) for names in columns if len(names) == len(row))
    return next(fitting, row)


def _column_names(value: object) -> list[str]:
    if not isinstance(value, list):
        return []
    names = [each.get("name") if isinstance(each, dict) else each for each in value]
    return list(map(str, names)) if all(isinstance(name, str) for name in names) else []


def _mentions_a_method(value: object, depth: int) -> bool:
    if isinstance(value, str):
        return _METHOD.search(value) is not None
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth > 0 and any(_mentions_a_method(item, depth - 1) for item in inner)
