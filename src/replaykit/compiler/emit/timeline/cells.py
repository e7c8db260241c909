"""Trees as the cells of timeline rows."""

from __future__ import annotations

from collections.abc import Callable
from itertools import repeat
from typing import Any

import msgspec

from replaykit.compiler.draft import Tree
from replaykit.compiler.emit.declarations import Declarations
from replaykit.compiler.emit.timeline.rows import encode_cell
from replaykit.correlate.records.model import RecordKey
from replaykit.correlate.sources import (
    ClockRef,
    Filler,
    GeneratedRef,
    Link,
    LinkOr,
    Omitted,
    RecordRef,
)
from replaykit.correlate.table import is_integer
from replaykit.fields.node import Joined, Number, Placeholder


class Cells:
    def __init__(
        self,
        declarations: Declarations,
        got: Callable[[Link], tuple[str, str]],
        share: Callable[[int, int], int],
    ) -> None:
        """`share` is told of a line that another session uses, and numbers the line's session."""
        self._declarations, self._got, self._share = declarations, got, share
        # What the cells made since it was last cleared draw on, and whether that differs by row.
        self.sources: dict[str, None] = {}
        self.varies = False
        self._generators: dict[tuple[str, str, bool], str] = {}

    def of(self, tree: Tree) -> Any:
        kind = type(tree)
        if kind is tuple:
            cells = [
                piece if isinstance(piece, str) else self._placeholder(piece) for piece in tree
            ]
            return cells[0] if len(cells) == 1 else {"join": cells}
        if kind is Number:
            is_whole = len(tree) < 18 and tree.lstrip("-").isdigit() and tree != "-0"
            return int(tree) if is_whole else {"number": str(tree)}
        if kind is dict:
            return {"object": [[self.of(key), self.of(member)] for key, member in tree.items()]}
        return [self.of(member) for member in tree] if kind is list else tree

    def ending_in(self, tree: Tree, source: object) -> tuple[bytes, str]:
        """The cell of a text and a placeholder, with another source there; and what it draws on."""
        self.sources = {}
        cell = self._source(source)
        (origin,) = self.sources
        # It holds nothing but plain ASCII, for which this is quicker than `encode_cell`.
        return msgspec.json.encode({"join": [tree[0], cell]} if len(tree) > 1 else cell), origin

    def _placeholder(self, placeholder: Placeholder) -> Any:
        source = placeholder.source
        if isinstance(source, Joined):
            return {"join": [self.of(source.pieces)], "apply": list(placeholder.filters)}
        cell = self._source(source)
        return {"join": [cell], "apply": list(placeholder.filters)} if placeholder.filters else cell

    def record(self, key: RecordKey, number: int, text: str | None) -> dict[str, Any]:
        kind = key.kind
        self._declarations.kinds.setdefault(kind, {})
        name = f"{kind.name}.{key.name}"
        self.sources[f"record.{name}"], self.varies = None, True
        cell: dict[str, Any] = {"record": name, "n": number}
        if kind.parent:
            cell["in"] = list(kind.ancestors(number))
        if number in kind.finds:
            cell["finds"] = kind.finds[number]
        if number in kind.spent:
            cell["once"] = True
        if text is not None:
            cell["or"] = int(text) if key.is_integer and is_integer(text) else text
        return cell

    def records(self, key: RecordKey, numbers: list[int], texts: list[str]) -> list[bytes]:
        """The same for many, as JSON."""
        kind, joined = key.kind, "".join(texts)
        if (
            kind.parent
            or kind.finds
            or kind.spent
            or encode_cell(joined)[1:-1] != joined.encode(errors="replace")
        ):
            return list(map(encode_cell, map(self.record, repeat(key), numbers, texts)))
        if not numbers:
            return []
        start = encode_cell(self.record(key, 0, None)).decode().removesuffix("0}")
        is_bare = is_integer if key.is_integer else lambda text: False
        return [
            (
                f'{start}{n},"or":{text}}}' if is_bare(text) else f'{start}{n},"or":"{text}"}}'
            ).encode()
            for n, text in zip(numbers, texts, strict=True)
        ]

    def _link_or(self, source: LinkOr) -> dict[str, Any]:
        cell = self._source(source.link)
        if source.session is not None:
            cell["session"] = self._share(source.link.line, source.session)
        if source.otherwise:
            is_omitted = isinstance(source.otherwise, Omitted)
            cell["or"] = None if is_omitted else self._source(source.otherwise)
        return cell

    def _source(self, source: object) -> dict[str, Any]:
        if isinstance(source, Link):
            step, name = self._got(source)
            self.sources[f"got.{step}.{name}"], self.varies = None, True
            return {"got": name, "line": source.line}
        if isinstance(source, GeneratedRef):
            return self._generated(source)
        if isinstance(source, Filler):
            return {"filler": source.size, "format": source.format}
        if isinstance(source, RecordRef):
            return self.record(source.key, source.number, source.stand_in)
        if isinstance(source, LinkOr):
            return self._link_or(source)
        if isinstance(source, ClockRef):
            self.varies, offset, anchor = True, source.offset_ms, source.anchor
            return {
                "now": source.format,
                "offset_ms": offset,
                "anchor": anchor,
                "n": source.ordinal,
            }
        address = self._declarations.reference(Placeholder(source)).address
        if address.startswith("input."):
            self.sources[address] = None
        return {"ref": address}

    def _generated(self, source: GeneratedRef) -> dict[str, Any]:
        kind = source.name, source.kind, not source.like
        if not (name := self._generators.get(kind)):
            name = self._generators[kind] = self._declarations.generator_for_cells(source)
        self.sources[f"gen.{name}"], self.varies = None, True
        cell = {"gen": name, "n": source.ordinal}
        return cell | {"like": source.like} if source.like else cell
