"""JSON paths. Names, indexes and wildcards are run here for speed, and the rest by a library."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

# A member name, an index, or None for every member.
Selector = str | int | None

_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_SELECTOR = re.compile(
    r"""\.([A-Za-z_][\w-]*)|\[(-?\d+)\]|\[("(?:[^"\\]|\\.)*")\]|\['([^'\\]*)'\]|\.\*|\[\*\]"""
)


def write_json_path(selectors: Iterable[Selector]) -> str:
    def spell(selector: Selector) -> str:
        if selector is None:
            return "[*]"
        if isinstance(selector, str) and _PLAIN_NAME.fullmatch(selector):
            return f".{selector}"
        return f"[{json.dumps(selector, ensure_ascii=False)}]"

    return "$" + "".join(map(spell, selectors))


@lru_cache(maxsize=1024)
def simple_selectors(path: str) -> tuple[Selector, ...] | None:
    """The selectors of a path with no filter, slice or descent; None for any other."""
    if not path.startswith("$"):
        raise ValueError("a JSON path starts with $")
    selectors: list[Selector] = []
    at = 1
    while at < len(path):
        if not (found := _SELECTOR.match(path, at)):
            return None
        name, index, quoted, single = found.groups()
        selectors.append(int(index) if index else json.loads(quoted) if quoted else name or single)
        at = found.end()
    return tuple(selectors)


def select(document: object, selectors: Iterable[Selector]) -> list[object]:
    values = [document]
    for selector in selectors:
        inner: list[object] = []
        for value in values:
            if isinstance(value, dict):
                if selector is None:
                    inner += value.values()
                elif selector in value:
                    inner.append(value[selector])
            elif isinstance(value, list):
                if selector is None:
                    inner += value
                elif isinstance(selector, int) and -len(value) <= selector < len(value):
                    inner.append(value[selector])
        values = inner
    return values


def _member_finder(names: tuple[str, ...]) -> Callable[[object], list[object]]:
    def find(value: Any) -> list[object]:
        try:
            for name in names:
                value = value[name]
        except (KeyError, TypeError):
            return []
        return [value]

    return find


@lru_cache(maxsize=1024)
def compile_json_path(path: str) -> Callable[[object], list[object]]:
    """A function from a document to every value at `path`. Raises ValueError for a bad path."""
    if names := member_names(path):
        return _member_finder(names)
    selectors = simple_selectors(path)
    if selectors is not None:
        return lambda document: select(document, selectors)
    import jsonpath

    try:
        compiled = jsonpath.compile(path)
    except jsonpath.JSONPathError:
        raise ValueError("this is not a JSON path") from None
    # The library would parse a bare string as JSON again.
    return lambda document: compiled.findall(document) if isinstance(document, dict | list) else []


def member_names(path: str) -> tuple[str, ...] | None:
    """The names of a path that goes through objects only, and so finds at most one value."""
    selectors = simple_selectors(path) or ()
    names = tuple(name for name in selectors if isinstance(name, str))
    return names if names and names == selectors else None


def holds_outline(document: object, path: str) -> bool:
    """Whether `path` exists in every item. An empty list or a null on the way is no failure."""
    selectors = simple_selectors(path)
    if selectors is None:
        return bool(compile_json_path(path)(document))
    values = [document]
    for depth, selector in enumerate(selectors):
        present = [value for value in values if value is not None or not depth]
        values = select(present, (None, selector))
        if selector is None:
            if not all(isinstance(value, dict | list) for value in present):
                return False
        elif len(values) < len(present):
            return False
    return True
