"""Turning rewritten text back into structure, such as JSON members, that a reviewer can read.

This is done only where replay would write that structure as the same bytes.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import partial

from replaykit.compiler.draft import Item, Slot, Tree
from replaykit.correlate.sources import is_numeric
from replaykit.fields.formats.json_text import MAX_NESTING
from replaykit.fields.formats.urls import PAIR, SEGMENT, decode, decode_pair
from replaykit.fields.node import Number, Placeholder, Value, join

_MARK = "\ue000"  # A private-use character. Two of them surround a placeholder's index.
_MARKED = re.compile(f"{_MARK}(\\d+){_MARK}")
_UNRESERVED = re.compile(r"[\w.~-]*", re.ASCII)
_MAX_LIFTED_NESTING = MAX_NESTING // 3  # The workload's own nesting, and a cell's, count too.
_MAX_LIFTED_MEMBERS = 20_000  # A larger document stays one text.
_STYLES: dict[tuple[str, ...], Callable[..., str]] = {
    (): partial(json.dumps, separators=(",", ":")),
    ("spaced",): json.dumps,
    ("indent2",): partial(json.dumps, indent=2),
    ("indent4",): partial(json.dumps, indent=4),
}


class Marked:
    """A value as plain text, with a mark for each placeholder, so that a parser can read it."""

    def __init__(
        self, value: Value, spell: Callable[[Placeholder, str], str] = lambda _, mark: mark
    ) -> None:
        self._placeholders: list[Placeholder] = []
        texts = []
        for piece in (value,) if isinstance(value, str) else value:
            if isinstance(piece, Placeholder):
                texts.append(spell(piece, f"{_MARK}{len(self._placeholders)}{_MARK}"))
                self._placeholders.append(piece)
            elif _MARK in piece:
                raise ValueError("the text holds the mark itself")
            else:
                texts.append(piece)
        self.text = "".join(texts)

    def restore(self, text: str) -> Value:
        if _MARK not in text:
            return text
        pieces = _MARKED.split(text)
        return join([(self._placeholders[int(p)],) if i % 2 else p for i, p in enumerate(pieces)])


def without_filter(value: Value, *names: str) -> Value:
    """For a place where replay applies that filter by itself."""
    if isinstance(value, str):
        return value
    return tuple(
        Placeholder(piece.source, piece.filters[:-1])
        if isinstance(piece, Placeholder) and piece.filters and piece.filters[-1] in names
        else piece
        for piece in value
    )


def encoded_item(slot: Slot, raw: Value) -> Item:
    """A path segment, or the value of a query or form field."""
    if isinstance(raw, str) and _UNRESERVED.fullmatch(raw):
        return Item(slot, raw, raw, raw in (".", "..") and slot.section == "path")
    undo, redo = (decode, SEGMENT.encode) if slot.section == "path" else (decode_pair, PAIR.encode)
    pieces = (raw,) if isinstance(raw, str) else raw
    verbatim = any(isinstance(piece, str) and redo(undo(piece)) != piece for piece in pieces)
    plain = join([undo(piece) if isinstance(piece, str) else (piece,) for piece in pieces])
    return Item(slot, without_filter(plain, "url", "form"), raw, verbatim)


def lift_json(original: str, value: Value) -> tuple[Tree, tuple[str, ...]] | None:
    """The tree of a rewritten JSON text, and the style that writes it as it was captured."""
    try:
        if original.count(",") > _MAX_LIFTED_MEMBERS or (style := _style_of(original)) is None:
            return None
        marked = Marked(
            value, lambda placeholder, mark: f'"{mark}"' if _is_bare(placeholder) else mark
        )
        return _restored(_loads(marked.text), marked, 0), style
    except (ValueError, RecursionError):
        return None


def _is_bare(placeholder: Placeholder) -> bool:
    """Whether a placeholder stands in JSON with no quotes round it."""
    return placeholder.filters[-1:] == ("number",)


_loads = json.JSONDecoder(parse_float=Number, parse_int=Number, parse_constant=int).decode


def _style_of(text: str) -> tuple[str, ...] | None:
    # Numbers are dumped as strings to keep their spelling, so the comparison ignores quotes.
    document, unquoted = _loads(text), text.replace('"', "")
    is_ascii = text.isascii() and "\\u" in text and "\\u007f" not in text  # Replay leaves DEL bare.
    for style, dumps in _STYLES.items():
        if dumps(document, ensure_ascii=is_ascii).replace('"', "") == unquoted:
            return (*style, "ascii") if is_ascii else style
    return None


def json_writer_of(text: str) -> Callable[[object], str] | None:
    """The function that writes JSON as this text is written, if one gives its very bytes."""
    document = json.loads(text)
    writers = (partial(dumps, ensure_ascii=text.isascii()) for dumps in _STYLES.values())
    return next((write for write in writers if write(document) == text), None)


def json_style_of(text: str) -> tuple[str, ...]:
    return _style_of(text) or ()


def _restored(tree: Tree, marked: Marked, depth: int) -> Tree:
    if depth > _MAX_LIFTED_NESTING:
        raise ValueError("the document nests too deeply")
    if isinstance(tree, dict):
        return {
            without_filter(marked.restore(key), "json"): _restored(member, marked, depth + 1)
            for key, member in tree.items()
        }
    if isinstance(tree, list):
        return [_restored(member, marked, depth + 1) for member in tree]
    if type(tree) is not str or isinstance(value := marked.restore(tree), str):
        return tree
    placeholder = value[0]
    if len(value) > 1 or not isinstance(placeholder, Placeholder):
        return without_filter(value, "json")
    filters = placeholder.filters[:-1]
    arrives_as_number = is_numeric(placeholder.source) and not filters
    if _is_bare(placeholder):
        return (Placeholder(placeholder.source),) if arrives_as_number else value
    return (Placeholder(placeholder.source, ("string",) if arrives_as_number else filters),)
