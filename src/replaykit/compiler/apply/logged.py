"""Applying the plan to a log, in columns. A logged request does not depend on its session's past.

1. Each column of parts gets a cell for each distinct value. Plain values get theirs all at once.
   Any other value is rewritten by itself, as a part of the first request that has it.
2. Rows with the same shape, status, slots and types of cell have one *form*. The first row of a
   form is rewritten by itself too, which finds their step. The others only add their cells.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from replaykit.bulk.column_cache import ColumnCache, Entries
from replaykit.bulk.columns import (
    NONE,
    Coded,
    Ints,
    Mask,
    among,
    distinct,
    ints,
    list_hashes,
    mixed,
    objects,
    picked,
)
from replaykit.compiler.apply.journal import Journal
from replaykit.compiler.apply.plain_values import PlainValues
from replaykit.compiler.apply.stage import ApplyStage
from replaykit.compiler.draft import Slot
from replaykit.compiler.emit.timeline.builder import NO_ITEM, Entry, Placed, TimelineBuilder
from replaykit.compiler.emit.timeline.rows import Cell
from replaykit.compiler.index.batch import Batch, CapturedRequest
from replaykit.compiler.index.part_columns import PartColumn, ShapedParts
from replaykit.compiler.request import Request
from replaykit.correlate.records.sent import SentValues

_MAX_FORMS = 50_000

# Rewrites a request by itself, and gives it with its place; or None if it is left out.
RewriteAlone = Callable[[CapturedRequest], tuple[Request, Placed | None] | None]


class _Rewritten(NamedTuple):
    """What became of a row that was rewritten by itself."""

    slots: list[Slot]  # Of its draft.
    placed: Placed | None  # Its place in the timeline; None if it was left out.


class _Column(NamedTuple):
    """A column of parts, with the timeline's entry for each distinct value."""

    parts: PartColumn
    codes: Ints  # For each part, its entry.
    firsts: Ints  # The first part with each entry.
    slots: Ints  # Of the entries, in the cache.
    cached: Entries  # An entry's kind is its outline, and its number is its record.

    def missing(self) -> Ints:
        return np.flatnonzero(self.cached.kinds[self.slots] == NONE)

    def fill(self, codes: Ints, entries: list[Entry]) -> None:
        flat: list[Any] = list(chain.from_iterable(entries))
        slots, cached = self.slots[codes], self.cached
        cached.kinds[slots], cached.numbers[slots] = ints(flat[::3]), ints(flat[1::3])
        cached.objects[slots] = objects(flat[2::3])


class _Cells(NamedTuple):
    """The cells of a batch, row after row."""

    rows: Ints
    codes: Ints
    outlines: Ints  # These three are by code.
    records: Ints
    cells: list[Cell]


class _Job(NamedTuple):
    batch: Batch
    shapes: Ints
    kept: Mask
    sent: SentValues | None


class _Layout(NamedTuple):
    """A batch's columns, and how their parts lie in rows."""

    columns: list[PartColumn]
    loose: Mask
    order: Ints  # Of the parts of all columns, taken end to end.
    rows: Ints  # Of the parts in that order.


def _lay_out(shaped: ShapedParts) -> _Layout:
    columns, loose = shaped.columns()
    rows = np.concatenate([ints(()), *(column.rows for column in columns)])
    positions = np.concatenate([ints(()), *(column.positions for column in columns)])
    order = np.argsort(rows << 32 | positions, kind="stable")
    return _Layout(columns, loose, order, rows[order])


class LoggedBatches:
    def __init__(
        self, stage: ApplyStage, builder: TimelineBuilder, journal: Journal, alone: RewriteAlone
    ) -> None:
        self._rewriting, self._builder, self._journal, self._alone = stage, builder, journal, alone
        self._capture, self._table = stage.index.capture, stage.index.table
        self._plain = PlainValues(stage.rewriter, stage.plan, self._table, builder)
        self._cache = ColumnCache(len(self._table))
        self._forms: dict[int, Placed | None] = {}  # None if each row has to be taken by itself.
        self._left_out = ints(stage.plan.half_finished)
        self._logging_in = ints(stage.index.requests.logins)

    def apply(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Yields each batch when it is done."""
        workers = self._capture.workers
        for job, layout in workers.map(_lay_out, map(self._job, batches)):
            self._apply(job, layout)
            yield job.batch

    def _job(self, batch: Batch) -> tuple[_Job, ShapedParts]:
        table, routes = self._table, self._capture.routes
        shapes = table.at(table.shape_number, batch.lines)
        is_left_out = among(batch.lines, self._left_out)
        apart = is_left_out | among(batch.sessions, self._logging_in)
        if sent := self._plain.varying_in(batch.lines):
            apart |= self._plain.rows_apart(sent, len(apart))
        shaped = batch.shaped(shapes, table.shapes, routes, apart)
        return _Job(batch, shapes, ~is_left_out, sent), shaped

    def _apply(self, job: _Job, layout: _Layout) -> None:
        (batch, shapes, kept, _), table, loose = job, self._table, layout.loose
        self._builder.sessions.add_all(batch.lines[kept], batch.sessions[kept], table.people)
        columns = [self._look_up(column, job) for column in layout.columns]
        is_done = loose | self._journal.wanted(batch.lines, shapes, table.shapes)
        done = self._make_missing_entries(batch, columns, is_done)
        cells = _in_rows(columns, layout)
        forms, placed = self._place(batch, shapes, cells, loose, is_done, done)
        is_alike = ~is_done & np.array([each is not None for each in placed], bool)[forms]
        for captured in batch.requests(~is_done & ~is_alike):
            self._alone(captured)
        self._builder.add_alike(
            batch,
            is_alike,
            Coded(forms, placed),
            cells.rows,
            cells.codes,
            cells.records,
            cells.cells,
        )
        self._cache.trim()

    def _look_up(self, column: PartColumn, job: _Job) -> _Column:
        """The entries that are known, or that can be made with no request at hand."""
        codes, firsts = column.values.codes, column.firsts
        hashes = ints(map(hash, column.values.values))
        records = self._plain.varying_records(column, job.sent, len(job.kept)) if job.sent else None
        if records is not None:
            firsts, codes = distinct(codes, records)
            hashes = mixed(hashes[column.values.codes[firsts]], records[firsts])
        cached = self._cache.of(column.place)
        found = _Column(column, codes, firsts, cached.slots(hashes), cached)
        if len(new := found.missing()):
            own = None if records is None else records[firsts[new]]
            made = self._plain.entries(column.place, column.values[firsts[new]].tolist(), own)
            found.fill(new[np.fromiter(map(bool, made), bool)], list(filter(None, made)))
        return found

    def _make_missing_entries(
        self, batch: Batch, columns: list[_Column], is_done: Mask
    ) -> dict[int, _Rewritten]:
        """Make each missing entry from the first row that has its value.

        The rows of `is_done` are rewritten whole on the way, so that all happens in time order.
        They are returned by row.
        """
        missing: dict[int, list[tuple[_Column, int]]] = {}
        for column in columns:
            for code in column.missing().tolist():
                row = int(column.parts.rows[column.firsts[code]])
                missing.setdefault(row, []).append((column, code))
        visited, done, rewriting = is_done.copy(), {}, self._rewriting
        visited[list(missing)] = True
        for row, captured in zip(
            np.flatnonzero(visited).tolist(), batch.requests(visited), strict=True
        ):
            line, session, _, exchange, compiler = captured
            if is_done[row]:
                done[row] = self._rewrite_alone(captured)
            else:
                rewriting.begin(line, session, exchange)
            for column, code in missing.get(row, ()):
                place, text = column.parts.place, column.parts.values.at(int(column.firsts[code]))
                part = place.part(text)
                items = (
                    rewriting.logged_items(part, compiler)
                    if row in done
                    else compiler.items(part, rewriting.rewriter)
                )
                slot, cached = column.slots[code], column.cached
                entry = self._builder.entry(items)
                cached.kinds[slot], cached.numbers[slot], cached.objects[slot] = entry
                self._cache.note_size(len(text))
            if rewriting.rewriter.notes and row not in done:  # They belong to this row's step.
                done[row], is_done[row] = self._rewrite_alone(captured), True
        return done

    def _rewrite_alone(self, captured: CapturedRequest) -> _Rewritten:
        if not (done := self._alone(captured)):
            return _Rewritten([], None)
        request, placed = done
        return _Rewritten([item.slot for item in request.draft.items], placed)

    def _place(
        self,
        batch: Batch,
        shapes: Ints,
        cells: _Cells,
        loose: Mask,
        is_done: Mask,
        done: dict[int, _Rewritten],
    ) -> tuple[Ints, list[Placed | None]]:
        """Return each row's form, and each form's place in the timeline.

        The first row of a new form is rewritten to find that place, and is marked in `is_done`.
        """
        sizes = np.bincount(cells.rows, minlength=len(shapes))
        starts, outlines = np.cumsum(sizes) - sizes, cells.outlines[cells.codes]
        keys = mixed(shapes, batch.rows.status, batch.rows.flags, list_hashes(outlines, sizes))
        keys[loose] = 0
        firsts, forms = distinct(keys)
        if len(self._forms) > _MAX_FORMS:
            self._forms.clear()
        self._forms[0] = None
        new = firsts[[key not in self._forms for key in keys[firsts].tolist()]]
        to_do = new[~is_done[new]]
        done |= zip(to_do.tolist(), map(self._rewrite_alone, batch.requests(to_do)), strict=True)
        is_done[to_do] = True
        for row in new.tolist():
            own = outlines[starts[row] : starts[row] + sizes[row]].tolist()
            slots, placed = done[row]
            # If the draft joined several parts into one slot, as for a query that is not pairs, the
            # cells do not fit it.
            self._forms[int(keys[row])] = placed if slots == self._builder.slots_of(own) else None
        return forms, picked(self._forms, keys[firsts])


def _in_rows(columns: list[_Column], layout: _Layout) -> _Cells:
    cells: list[Cell] = []
    codes = [ints(())]
    for column in columns:
        codes.append(column.codes + len(cells))
        cells += column.cached.objects.take(column.slots).tolist()
    outlines = np.concatenate([ints(()), *(each.cached.kinds[each.slots] for each in columns)])
    records = np.concatenate([ints(()), *(each.cached.numbers[each.slots] for each in columns)])
    rows, code = layout.rows, np.concatenate(codes)[layout.order]
    if NO_ITEM in outlines:
        has_cell = outlines[code] != NO_ITEM
        rows, code = rows[has_cell], code[has_cell]
    return _Cells(rows, code, outlines, records, cells)
