"""Values that stand for inputs and captures, and the texts in which a capture would find them."""

from __future__ import annotations

import base64
import hashlib
import html
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Final
from urllib.parse import quote, urlencode

from replaykit.fields.extract import Extractor
from replaykit.fields.jsonpath import Selector, simple_selectors
from replaykit.workload.model import Workload
from replaykit.workload.steps.http import HttpAction
from replaykit.workload.timeline.file import read_rows
from replaykit.workload.timeline.rows import inner_cells
from replaykit.workload.walk import fields

FIRST_NUMBER: Final = 900_000_001

_NUMERIC_FILTERS: Final = frozenset({"int", "number"})
_GROUP: Final = re.compile(r"(?<!\\)\((?!\?)(?:\[\^(.)\]\+|(?:\\.|[^)\\])*)\)")
# What the parts of a pattern round its group stand for, as far as import writes them.
_SPELLINGS: Final = {"(?:^|/)": "/", "/?(?:[?#]|$)": "", "[^/]+": "x", r"\s*": " "}
_PATTERN_PART: Final = re.compile("|".join(map(re.escape, _SPELLINGS)) + r"|\\(.)|[$^]")


def named(name: str, serial: int | None = None) -> str:
    """With a serial, it ends like a token, so that tools which look for links follow it."""
    if serial is None:
        return f"placeholder-{name}"
    return f"placeholder-{name}-{hashlib.sha256(b'%d' % serial).hexdigest()[:12]}"


def used_as_numbers(workload: Workload) -> set[str]:
    """The `input.NAME` and `got.NAME` that some request converts to a number."""
    refs = (ref for _, found in fields(workload) for ref in found.value.refs)
    names = {f"{ref.source}.{ref.names[-1]}" for ref in refs if _NUMERIC_FILTERS & {*ref.filters}}
    has_extractions = any(step.action.capture for _, step in workload.steps())
    if workload.timeline and (workload.inputs or has_extractions):
        for row in read_rows(workload):
            names.update(_converted(row.get("row", {}).values(), False))
    return names


def submitted_extractions(workload: Workload) -> dict[tuple[str, str], HttpAction]:
    """By step and name, each extracted value that is sent back whole, with the request for it."""
    senders: dict[tuple[str, str], HttpAction] = {}
    for _, step in workload.steps():
        action = step.action
        if isinstance(action, HttpAction) and action.submit:
            for ref in action.submit.refs:
                sources = step.row[ref.names[0]].sources if ref.source == "row" else (ref.address,)
                for source in sources:
                    giver, _, name = source.removeprefix("got.").rpartition(".")
                    senders.setdefault((giver, name), action)
    return senders


def _converted(cells: Iterable[Any], to_number: bool) -> Iterator[str]:
    for cell in cells:
        if isinstance(cell, list):
            yield from _converted(cell, False)
        elif not isinstance(cell, dict):
            continue
        elif to_number and ("got" in cell or "ref" in cell):
            yield cell.get("ref") or f"got.{cell['got']}"
        else:
            converts = not _NUMERIC_FILTERS.isdisjoint(cell.get("apply", ()))
            yield from _converted(inner_cells(cell), converts)


def _base64(text: str) -> str:
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


_ENCODERS: Final[dict[str, Callable[[str], str]]] = {
    "url": lambda text: quote(text, safe=""),
    "html": html.escape,
    "json": lambda text: json.dumps(text)[1:-1],
    "base64": _base64,
    "jwt": lambda text: ".".join(map(_base64, ('{"alg":"none"}', text, "placeholder"))),
}


def put(holder: Any, selectors: Sequence[Selector], value: object, replace: bool = True) -> Any:
    """`holder` with the value at a path. A wildcard adds an item; a clash raises ValueError."""
    if not selectors:
        if holder is not None and not replace:
            raise ValueError("the place is taken")
        return value
    selector, rest = selectors[0], selectors[1:]
    kind = dict if isinstance(selector, str) else list
    holder = kind() if holder is None else holder
    if not isinstance(holder, kind) or (isinstance(selector, int) and abs(selector) > 1000):
        raise ValueError("the path does not fit the document")
    if isinstance(holder, dict):
        holder[selector] = put(holder.get(selector), rest, value, replace)
    elif isinstance(selector, int):
        holder += [None] * (max(selector + 1, -selector) - len(holder))
        holder[selector] = put(holder[selector], rest, value, replace)
    else:
        holder.append(put(None, rest, value))
    return holder


def selectors_of(path: str) -> tuple[Selector, ...]:
    selectors = simple_selectors(path)
    if selectors is None:
        raise ValueError("the path has a filter, a slice or a descent")
    return selectors


def embed(value: object, how: Extractor, url: str = "/") -> object:
    """What a source must hold for `how` to refine it to `value`, or else raises ValueError.

    A segment or a parameter is added to `url`.
    """
    if how.inside:
        raise ValueError("the value lies under an encoding")
    if how.then_json:
        value = json.dumps(put(None, selectors_of(how.then_json), value))
    for decoding in reversed(how.decode):
        value = _ENCODERS[decoding](str(value))
    if how.route and url == "/":
        url = how.route.replace("{int}", "1").replace("*", "x")
    if how.url_param:
        value = url + "?&"["?" in url] + urlencode({how.url_param: value})
    if how.url_segment is not None:
        value = _with_segment(url, how.url_segment, quote(str(value), safe=""))
    return _matching(how.regex, str(value)) if how.regex else value


def _with_segment(url: str, index: int, text: str) -> str:
    path, mark, query = url.partition("?")
    segments = put([part for part in path.split("/") if part], (index,), text)
    return "".join(f"/{part or 'x'}" for part in segments) + mark + query


def _matching(pattern: str, text: str) -> str:
    def spell(part: str) -> str:
        return _PATTERN_PART.sub(lambda m: _SPELLINGS.get(m[0]) or m[1] or "", part)

    if group := _GROUP.search(pattern):
        closer = group[1] or ""
        example = spell(pattern[: group.start()]) + text + (spell(pattern[group.end() :]) or closer)
        if re.findall(pattern, example) == [text]:
            return example
    raise ValueError("no simple text matches the pattern")
