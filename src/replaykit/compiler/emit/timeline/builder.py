"""A large capture as a short list of steps, and a sidecar with a row for each request."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import repeat
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from replaykit.bulk.columns import NONE, Coded, Ints, Mask, distinct, groups, ints
from replaykit.bulk.spill import Spill
from replaykit.bulk.workers import Workers
from replaykit.compiler.draft import Document, Item, Slot, numbered
from replaykit.compiler.emit.declarations import Declarations
from replaykit.compiler.emit.sessions import SessionRows
from replaykit.compiler.emit.steps import WorkloadBody, name_steps
from replaykit.compiler.emit.timeline.cells import Cells
from replaykit.compiler.emit.timeline.columns import Column, TimelineStep, is_digits, type_of
from replaykit.compiler.emit.timeline.kept import KeptValues
from replaykit.compiler.emit.timeline.row_store import Added, RowStore
from replaykit.compiler.emit.timeline.rows import Cell, encode_cell
from replaykit.compiler.index.batch import Batch
from replaykit.compiler.index.polling.runs import PollCondition
from replaykit.compiler.plan import Plan
from replaykit.compiler.request import Request
from replaykit.correlate.records.model import RecordKey
from replaykit.correlate.sources import ExtractionRule, Link
from replaykit.correlate.table import CaptureTable
from replaykit.detect.inner import PLAIN
from replaykit.fields.node import Placeholder
from replaykit.sanitize.gate import Gate
from replaykit.sanitize.scan import FinalScan
from replaykit.traffic.exchange import UNKNOWN_SIZE
from replaykit.traffic.profile import records_in
from replaykit.workload.units import rounded

_SLOT, _CELL = attrgetter("slot"), attrgetter("cell")
_ALWAYS = (), False  # The conditions of an extractor that has none.
_MAX_NOTES = 6

# What one part gives a row: the number of its outline, the record that it names, and its cell.
Entry = tuple[int, int, Cell]
NO_ITEM, _TANGLED = range(2)  # The outlines of a part that is dropped, or that is no one cell.
NOTHING: Entry = NO_ITEM, NONE, b""


class _Outline(NamedTuple):
    """All that a step learns from an item, but for its cell."""

    slot: Slot
    type: str
    verbatim: bool = False
    origins: tuple[str, ...] = ()
    varies: bool = False


class Placed(NamedTuple):
    """Where a request went. Others with the same outlines go there too."""

    step: TimelineStep
    layout: int
    form: int
    items: list[Item]


class TimelineBuilder:
    def __init__(
        self,
        services: Mapping[str, str],
        gate: Gate,
        spill: Spill,
        scan: FinalScan,
        caveats: Counter[str],
        sidecar_name: str,
        plan: Plan,
        table: CaptureTable,
        workers: Workers,
    ) -> None:
        self._is_incident = plan.is_incident
        self.sessions = SessionRows(plan.accounts, len(table.people))
        self.rows, self._workers = RowStore(spill, self.sessions), workers
        self._services, self._gate, self._scan = services, gate, scan
        self._caveats, self._sidecar_name = caveats, sidecar_name
        self.sidecar: Path = spill.folder / "timeline"
        self.declarations = Declarations(services, self._got, gate)
        self._cells = Cells(self.declarations, self._got, self._share)
        self._steps: dict[tuple[object, Hashable, PollCondition | None], TimelineStep] = {}
        self._numbered: list[TimelineStep] = []
        self._step_of_line = np.zeros(len(table) + 1, np.int32).data  # Of those added one by one.
        self._forms: dict[tuple[int, int], int] = {}  # By step and layout.
        self._outlines: dict[_Outline | int, int] = {NO_ITEM: NO_ITEM, _TANGLED: _TANGLED}
        self._slots: list[Slot | None] = [None, None]  # By outline.
        self._kept = KeptValues(len(table), spill)
        self._session = self._total = 0

    def add(self, request: Request) -> Placed | None:
        """None if the step has too many slots to take the request as it is."""
        draft, until = request.draft, request.wait.until if request.wait else None
        step = self._steps.get((draft.route, draft.variant, until)) or self._add_step(
            request, until
        )
        self._count(request, step)
        if draft.notes and len(step.notes) < _MAX_NOTES:
            step.notes.update(dict.fromkeys(draft.notes))
        items, is_folded = draft.items, False
        if (layout := step.layouts.get(tuple(map(_SLOT, items)))) is None:
            items = numbered(items)
            if is_folded := step.is_overgrown_by(items):
                items = numbered(step.compiler.folded(draft.items))
            layout = step.layout(tuple(map(_SLOT, items)))
        step.layout_rows[layout] += 1
        records: set[int] = set()
        seen = 1 << step.number
        cells = [
            item.cell if item.steps & seen and not item.origins else self._cell(step, item, records)
            for item in items
        ]
        form = self._forms.setdefault((step.number, layout), len(self._forms))
        self.rows.add(request, form, cells, records)
        return None if is_folded else Placed(step, layout, form, items)

    def _cell(self, step: TimelineStep, item: Item, records: set[int]) -> Cell:
        """Count an item in its step's column. The records that it names are added to `records`."""
        if not item.steps >> step.number & 1:
            self._observe(step, item)
        if item.origins:
            step.columns[item.slot].sources[item.origins[0]] += 1
            self.sessions.note_sources(self._session, item.origins)
            records.update(item.records)
        cell: Cell = item.cell
        return cell

    def _count(self, request: Request, step: TimelineStep) -> None:
        """Count a request in its step and its session."""
        self._session, outcome = self.sessions.add(request), request.draft.outcome
        self._total += 1
        step.count += 1
        step.tally.add(request.exchange)
        self._step_of_line[request.line] = step.number
        if outcome is not step.latest and outcome != step.latest:
            step.outcome, step.latest = step.compiler.merge(step.outcome, outcome), outcome

    def add_as(self, placed: Placed, request: Request, fillings: list[tuple[int, object]]) -> None:
        """Add a request like one that was placed, but for what fills some positions.

        That is another item, or another source for the placeholder that ends the item there.
        """
        step, layout, form, items = placed
        self._count(request, step)
        step.layout_rows[layout] += 1
        cells = list(map(_CELL, items))
        records: set[int] = set()
        for at, filling in fillings:
            if type(filling) is Item:
                cells[at] = self._cell(step, filling, records)
            else:
                cells[at], origin = self._cells.ending_in(items[at].tree, filling)
                step.columns[items[at].slot].sources[origin] += 1
        self.rows.add(request, form, cells, records)

    def add_alike(
        self,
        batch: Batch,
        chosen: Mask,
        placed: Coded[Any],
        owners: Ints,
        codes: Ints,
        records: Ints,
        cells: list[Cell],
    ) -> None:
        """Logged rows, each like one that was added. `owners` says whose each of `codes` is."""
        if not len(rows := np.flatnonzero(chosen)):
            return
        counts, logged = np.bincount(owners, minlength=len(chosen)), batch.rows
        starts = (np.cumsum(counts) - counts)[rows]
        placed, status, took = placed[rows], logged.status[rows], logged.duration_us[rows]
        for number, own in groups(placed.codes):
            step, layout, _, items = placed.values[number]
            step.count += len(own)
            step.layout_rows[layout] += len(own)
            sizes = np.where(
                step.route.method == "HEAD", UNKNOWN_SIZE, logged.reply_size[rows[own]]
            )
            step.tally.add_logged(status[own], took[own], sizes)
            for position, item in enumerate(items):
                column = step.columns[item.slot]
                if item.origins:
                    column.sources[item.origins[0]] += len(own)
                if not column.varies:
                    used = set(codes[starts[own] + position].tolist())
                    column.varies = any(cells[code] != column.first.cell for code in used)
        self._total += len(rows)
        named = np.flatnonzero(chosen[owners] & (records[codes] != NONE))
        named = named[distinct(owners[named], records[codes[named]])[0]]
        start_us, forms = (
            logged.start_us[rows],
            placed.numbers(lambda each: each.form if each else 0),
        )
        added = Added(
            batch.lines[rows], start_us, start_us + took.clip(0), batch.sessions[rows],
            batch.is_last[rows], status, forms, starts, codes, cells,
        )  # fmt: skip
        self.rows.add_all(added, records[codes[named]])

    def entry(self, items: list[Item]) -> Entry:
        """For the items of one part."""
        if not items:
            return NOTHING
        item, varies = items[0], self._encode(items[0])
        if len(items) > 1 or len(item.records) > 1:
            return _TANGLED, NONE, b""
        outline = _Outline(item.slot, type_of(item), item.verbatim, item.origins, varies)
        return self._number(outline), next(iter(item.records), NONE), item.cell

    def text_entries(self, slot: Slot, texts: list[str | None]) -> list[Entry | None]:
        """For values of a URL. None for one that needs escapes."""
        numbers = [self._number(_Outline(slot, kind)) for kind in ("string", "digits")]
        return [
            (numbers[is_digits(text)], NONE, b'"%b"' % text.encode())
            if text and ((text.isalnum() and text.isascii()) or PLAIN.fullmatch(text))
            else None
            for text in texts
        ]

    def record_entries(
        self, slot: Slot, key: RecordKey, numbers: list[int], stand_ins: list[str]
    ) -> Iterable[Entry]:
        origins = (f"record.{key.kind.name}.{key.name}",)
        outline = self._number(_Outline(slot, "reference", False, origins, True))
        records = (ints(numbers) + self.rows.record_id(key.kind.name, 0)).tolist()
        return zip(repeat(outline), records, self._cells.records(key, numbers, stand_ins))

    def _number(self, outline: _Outline) -> int:
        if outline not in self._outlines:
            self._outlines[outline] = len(self._slots)
            self._slots.append(outline.slot)
        return self._outlines[outline]

    def slots_of(self, outlines: list[int]) -> list[Slot | None]:
        return [self._slots[outline] for outline in outlines]

    def _add_step(self, request: Request, until: PollCondition | None) -> TimelineStep:
        draft = request.draft
        step = TimelineStep(request.compiler, draft.route, draft.variant, draft.outcome, until)
        step.number, step.latest = len(self._steps), draft.outcome
        self._steps[draft.route, draft.variant, until] = step
        self._numbered.append(step)
        return step

    def _observe(self, step: TimelineStep, item: Item) -> None:
        column = step.columns.get(item.slot) or step.columns.setdefault(item.slot, Column(item))
        column.varies |= self._encode(item)
        column.observe(item)
        item.steps |= 1 << step.number

    def _encode(self, item: Item) -> bool:
        """Give an item its cell. Returns whether that belongs in the row even if it repeats."""
        if type(item.tree) is str and (item.raw is None or item.raw == item.tree):
            item.cell = encode_cell(item.tree)
            return False
        cells = self._cells
        cells.sources, cells.varies = {}, False
        item.cell = encode_cell(decoded := cells.of(item.tree))
        if item.raw is not None and not _is_escaped_reference(item):
            item.cell = item.cell, encode_cell(cells.of(item.raw))
        item.origins = tuple(cells.sources)
        if b'"record"' in (item.cell[0] if type(item.cell) is tuple else item.cell):
            item.records = [self.rows.record_id(*each) for each in records_in([decoded])]
        return cells.varies

    def _got(self, link: Link) -> tuple[str, str]:
        """The step is named by its number until all steps are known."""
        step, extraction = self._numbered[self._step_of_line[link.line]], link.extraction
        if self._is_incident and _picks_from_a_list(extraction):  # The target's list may be empty.
            extraction = replace(extraction, optional=True)
        if not (extraction.where or extraction.near):
            name = step.extract(extraction, (extraction.extractor, extraction.optional, _ALWAYS))
            self._kept.add(link.line, name)
            return str(step.number), name
        conditions = tuple(key for key, _ in extraction.where), extraction.near is not None
        shape = extraction.extractor, extraction.optional, conditions
        name, kept = step.extract(extraction, shape), self._kept.conditions(link.line)
        if name in kept:
            # One reply may give several items, each under a condition of its own.
            for attempt in range(len(kept) + 1):
                name = step.extract(extraction, (shape, attempt) if attempt else shape)
                if kept.get(name, wanted := self._conditions(name, link)) == wanted:
                    break
        if name not in kept:
            self._kept.add(link.line, name, self._conditions(name, link))
        return str(step.number), name

    def _share(self, line: int, session: int) -> int:
        self._kept.shared.add(line)
        return self.sessions.join(self._session, session)

    def _conditions(self, name: str, link: Link) -> dict[str, Any]:
        values = [value for _, value in link.extraction.where] or filter(
            None, [link.extraction.near]
        )
        return {
            f"{name}_match": Cells(self.declarations, self._got, self._share).of(v) for v in values
        }

    def finish(self) -> WorkloadBody:
        built = {step: step.document(self.declarations) for step in self._numbered}
        # Steps that share a name are numbered by what they are, and not by when they were seen.
        ranked = sorted(built, key=lambda step: (step.route.label, str(step.variant)))
        name_steps(
            (step, step.compiler.name_words(built[step].document, step.route, step.variant))
            for step in ranked
        )
        names = [step.name for step in self._numbered]
        services = Counter(self._services[step.route.origin] for step in built)
        chain: Document = {"chain": "traffic", "service": services.most_common(1)[0][0]}
        body = WorkloadBody(
            [chain], step_of_line=lambda n: f"traffic.{names[self._step_of_line[n]]}"
        )
        for step, (document, _, is_reordered) in built.items():
            share = max(rounded(100 * step.count / self._total), 0.001)
            document |= {"count": step.count, "share": f"{share:g}%"}
            step.complete(document, self._gate, partial(self._extractor, document["row"]))
            _name_sources(document["row"], names)
            body.add(chain, step, document, self._services[step.route.origin])
            if is_reordered:
                self._caveats["endpoints_with_field_orders_merged"] += 1
        busiest = sorted(built, key=lambda step: (-step.count, step.name))
        chain |= {"order": "timeline", "steps": [built[step].document for step in busiest]}
        forms = [(names[n], built[self._numbered[n]].plans[layout]) for n, layout in self._forms]
        with_users = bool(self.declarations.sections["input"] or self.declarations.kinds)
        body.timeline = {"file": self._sidecar_name} | self.rows.write(
            self.sidecar, forms, self._kept.extras, with_users, self._scan, self._workers
        )
        body.skew = self.rows.skew()
        return body

    def _extractor(self, row: Document, name: str, rule: ExtractionRule) -> Document:
        """Its condition differs from row to row, so that becomes a slot of `row`."""
        entry = self.declarations.capture(replace(rule, where=(), near=None))
        if rule.where or rule.near:
            row[f"{name}_match"], slot = "string?", f"<<row.{name}_match>>"
            entry |= {"where": {rule.where[0][0]: slot}} if rule.where else {"near": slot}
        return entry


def _is_escaped_reference(item: Item) -> bool:
    """Whether the raw reading is only the decoded one with its section's own filter."""
    tree, own = item.tree, ("url",) if item.slot.section == "path" else ("form",)
    if type(tree) is not tuple or len(tree) != 1 or type(tree[0]) is not Placeholder:
        return False
    return not tree[0].filters and item.raw == ((tree[0].source, own),)


def _picks_from_a_list(extraction: ExtractionRule) -> bool:
    how = extraction.extractor
    return how.pick is not None or "[*]" in (how.json or "")


def _name_sources(row: Document, names: list[str]) -> None:
    def named(source: str) -> str:
        section, *rest = source.split(".")
        return f"got.{names[int(rest[0])]}.{rest[1]}" if section == "got" else source

    for slot in row.values():
        if isinstance(slot, dict) and isinstance(sources := slot["from"], dict):
            slot["from"] = {named(source): share for source, share in sources.items()}
        elif isinstance(slot, dict):
            slot["from"] = list(map(named, sources))
