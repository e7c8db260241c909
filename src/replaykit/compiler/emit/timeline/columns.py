"""One timeline step: what all its rows share is written in it, and the rest become slots."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from replaykit.compiler.draft import Document, Item, RecordedOutcome, Slot
from replaykit.compiler.emit.declarations import Declarations, Names
from replaykit.compiler.emit.field_order import common_order, follows
from replaykit.compiler.emit.steps import Step
from replaykit.compiler.emit.timeline.rows import Reading, SlotPlan
from replaykit.correlate.entities import slug
from replaykit.detect.names import singular
from replaykit.fields.node import Number
from replaykit.workload.units import rounded

_MAX_SOURCES_LISTED = 6
_MAX_QUERY_SLOTS = 16
_MAX_LAYOUTS = 500


def is_digits(text: str) -> bool:
    """Whether a text of a URL or a form is written the same as an integer."""
    return text.isdigit() and text.isascii() and text[0] != "0" and len(text) < 16


def type_of(item: Item) -> str:
    tree = item.tree
    if type(tree) is str:
        return "digits" if item.raw is not None and is_digits(tree) else "string"
    if type(tree) is tuple:
        return "reference"
    if type(tree) is Number:
        return "number" if item.cell.startswith(b"{") else "int"
    return "bool" if type(tree) is bool else "json"


@dataclass(slots=True)
class Column:
    first: Item
    varies: bool = False
    verbatim: bool = False
    types: set[str] = field(default_factory=set)
    sources: Counter[str] = field(default_factory=Counter)  # The rows that draw on each.

    def observe(self, item: Item) -> None:
        self.types.add(type_of(item))
        if item.verbatim:
            self.verbatim = True
        if item.cell != self.first.cell:
            self.varies = True

    @property
    def type(self) -> str:
        types = self.types - {"reference"}
        if self.first.raw is not None:
            return "int" if self.types == {"digits"} else "string"
        if types == {"int", "number"}:
            return "number"
        if not types:
            return "json" if self.first.slot.section in ("member", "json") else "string"
        return "json" if len(types) > 1 else next(iter(types))

    @property
    def reading(self) -> Reading:
        if self.first.raw is None or not (self.verbatim or self.type == "int"):
            return Reading.DECODED
        if self.type == "int":
            return Reading.INTEGER
        return Reading.RAW_PATH if self.first.slot.section == "path" else Reading.RAW_PAIR


class StepTemplate(NamedTuple):
    document: Document  # The step's action, and its `row`.
    plans: list[SlotPlan]  # For each layout, which of its cells fill which slots.
    is_reordered: bool  # Whether some requests had their fields in another order.


@dataclass(slots=True, eq=False)
class TimelineStep(Step):
    number: int = 0
    latest: RecordedOutcome | None = None  # The last that was merged into `outcome`.
    count: int = 0
    columns: dict[Slot, Column] = field(default_factory=dict)
    layouts: dict[tuple[Slot, ...], int] = field(default_factory=dict)
    layout_rows: Counter[int] = field(default_factory=Counter)

    def layout(self, slots: tuple[Slot, ...]) -> int:
        return self.layouts.setdefault(slots, len(self.layouts))

    def is_overgrown_by(self, items: list[Item]) -> bool:
        """Whether clients keep making up query parameters, or new orders for them."""
        slots = tuple(item.slot for item in items)
        if any(slot.section == "query" and slot not in self.columns for slot in slots):
            if sum(slot.section == "query" for slot in self.columns) >= _MAX_QUERY_SLOTS:
                return True
        return len(self.layouts) >= _MAX_LAYOUTS and slots not in self.layouts

    def document(self, declarations: Declarations) -> StepTemplate:
        order = common_order(self.layouts)
        always = set(order).intersection(*self.layouts)
        names, row, fields = Names(), {}, []
        for slot in order:
            column = self.columns[slot]
            is_raw = column.verbatim and slot.section not in ("path", "whole_query")
            if slot.section == "jar" or not (column.varies or is_raw or slot not in always):
                fields.append((slot, declarations.item(column.first)))
                continue
            name = names.give(slot, self._held(slot) or _slot_name(slot))
            kind = column.type + "?" * (slot not in always)
            rows = sum(self.layout_rows[n] for slots, n in self.layouts.items() if slot in slots)
            sources = _shares(column.sources, rows)
            row[name] = {"type": kind, "from": sources} if sources else kind
            fields.append((slot, f"<<row.{name}{'|raw' * column.verbatim}>>"))
        plans = [
            [
                (position, names.of[slot], self.columns[slot].reading)
                for position, slot in enumerate(layout)
                if slot in names.of
            ]
            for layout in self.layouts
        ]
        reordered = not all(follows(layout, order) for layout in self.layouts)
        return StepTemplate(
            self.compiler.action(self.route, self.variant, fields) | {"row": row},
            plans,
            reordered,
        )

    def _held(self, slot: Slot) -> str:
        """What a segment of the path holds: the word before it says, or else its kind of record."""
        index, _, before = slot.name.partition("/")
        if slot.section != "path" or before == "**":
            return ""
        earlier = (c for s, c in self.columns.items() if s.name.startswith(f"{int(index) - 1}/"))
        is_written = all(column.first.tree == before and not column.varies for column in earlier)
        if is_written and len(before) > 3 and before.isalpha():
            return slug(singular(before))
        kinds = (s.split(".")[1] for s in self.columns[slot].sources if s.startswith("record."))
        return min(kinds, default="")


def _shares(sources: Counter[str], rows: int) -> list[str] | dict[str, str]:
    """What a slot's cells draw on, with the share of each if there is more than one."""
    counts = dict(sources.most_common(_MAX_SOURCES_LISTED))
    if sources and (fixed := rows - sources.total()):
        counts["fixed"] = fixed
    if len(counts) < 2:
        return list(counts)
    return {source: f"{max(rounded(100 * n / rows), 0.001):g}%" for source, n in counts.items()}


def _slot_name(slot: Slot) -> str:
    section, name, _ = slot
    if section == "path":
        return "path" if name.endswith("**") else "id"
    return slug(name.rpartition("/")[2] or "body").removeprefix("x_")
