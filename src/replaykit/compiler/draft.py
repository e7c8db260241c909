"""A sanitized request, as flat items from which both inline steps and timeline rows are made."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from replaykit.compiler.index.routes import Route
from replaykit.fields.node import Joined, Placeholder, Value

# A Value, a Number, a bool or None; or a list or dict of trees, whose keys are Values.
Tree = Any
Document = dict[str, Any]  # A mapping of the workload's YAML, such as a step.


class Slot(NamedTuple):
    """A place in a step, such as the query parameter `page`."""

    section: str  # Such as path, query, header, cookie, form, or member (of a JSON body).
    name: str  # For a path segment, its index and the segment before it: `2/orders`.
    occurrence: int  # Counts from 0, since a request may repeat a name.


@lru_cache(maxsize=4096)
def slot_named(section: str, name: str) -> Slot:
    """The slot of a name's first occurrence. Looking it up is cheaper than making it."""
    return Slot(section, name, 0)


class Item(msgspec.Struct, eq=False):
    """One place in a step, and what fills it."""

    slot: Slot
    tree: Tree
    raw: Value | None = None  # As it goes on the wire, in a section that replay percent-encodes.
    verbatim: bool = False  # Encoding `tree` would not give `raw` back.
    # The timeline caches its work on an item here, since one item may serve many rows.
    cell: Any = None
    origins: tuple[str, ...] = ()  # What its cell draws on, such as `input.token`.
    records: Sequence[int] = ()  # The records that its cell names.
    steps: int = 0  # A bit for each step that has seen it.

    def repeated(self, occurrence: int) -> Item:
        section, name, _ = self.slot
        return Item(Slot(section, name, occurrence), self.tree, self.raw, self.verbatim)


class RecordedOutcome(NamedTuple):
    """What the recorded reply says about success."""

    expect: Document
    hints: Document = {}  # noqa: RUF012  # Anything else that the compiler wants to see again.


class Draft(msgspec.Struct, eq=False):
    """One rewritten request, ready to become a step or a timeline row."""

    route: Route
    variant: Hashable  # Requests of one route share a timeline step only if this is equal.
    items: list[Item]
    outcome: RecordedOutcome
    notes: Sequence[str] = ()


def sources_in(tree: Tree) -> Iterator[object]:
    """The source of each placeholder in a tree."""
    if type(tree) is tuple:
        for source in (piece.source for piece in tree if isinstance(piece, Placeholder)):
            yield from sources_in(source.pieces) if isinstance(source, Joined) else (source,)
    elif isinstance(tree, dict | list):
        for member in (*tree, *tree.values()) if isinstance(tree, dict) else tree:
            yield from sources_in(member)


def with_sources(item: Item, change: Callable[[object], object]) -> Item:
    """The item with each of its sources changed, once; the same item if it has none."""
    if next(sources_in(item.tree), None) is None:
        return item
    changed = {source: change(source) for source in dict.fromkeys(sources_in(item.tree))}
    raw = None if item.raw is None else tree_with(item.raw, changed.__getitem__)
    return Item(item.slot, tree_with(item.tree, changed.__getitem__), raw, item.verbatim)


def tree_with(tree: Tree, change: Callable[[object], object]) -> Tree:
    """A copy of a tree, with `change` applied to the source of each placeholder."""

    def source(old: object) -> object:
        return Joined(tree_with(old.pieces, change)) if isinstance(old, Joined) else change(old)

    if isinstance(tree, dict):
        return {tree_with(key, change): tree_with(each, change) for key, each in tree.items()}
    if isinstance(tree, list):
        return [tree_with(each, change) for each in tree]
    if type(tree) is not tuple:
        return tree
    return tuple(p if isinstance(p, str) else p._replace(source=source(p.source)) for p in tree)


def numbered(items: list[Item]) -> list[Item]:
    """The items, with each repeat of a name moved to a slot of its own."""
    counts: dict[Slot, int] = {}
    result = []
    for item in items:
        counts[item.slot] = occurrence = counts.get(item.slot, -1) + 1
        result.append(item.repeated(occurrence) if occurrence else item)
    return result
