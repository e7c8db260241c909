"""The rows of a timeline, from the stage that makes them to the sidecar."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from itertools import chain, filterfalse
from pathlib import Path
from typing import NamedTuple

import numpy as np

from replaykit.bulk.columns import Ints, Mask, distinct, groups, ints, run_starts
from replaykit.bulk.packing import Packed
from replaykit.bulk.spill import Handle, Spill
from replaykit.bulk.workers import Workers
from replaykit.compiler.draft import Document
from replaykit.compiler.emit.precedence import Precedence, end_us
from replaykit.compiler.emit.sessions import SessionRows
from replaykit.compiler.emit.timeline.rows import (
    Cell,
    Extras,
    Page,
    RowColumns,
    SlotPlan,
    members,
    render,
    texts_in,
)
from replaykit.compiler.request import Request
from replaykit.sanitize.scan import FinalScan
from replaykit.traffic.profile import Skew
from replaykit.workload.timeline.file import TimelineWriter
from replaykit.workload.units import format_duration

_CHARACTERS_SCANNED_AT_ONCE = 1 << 18
_CELLS_REMEMBERED = 100_000
_LONGEST_REMEMBERED = 200
_PAGES_AHEAD = 2
_UNUSED = np.zeros(0, np.int32)
_RECORD_BITS = 40


class Added(NamedTuple):
    """Some rows of the batch at hand."""

    line: Ints
    start_us: Ints
    end_us: Ints
    session: Ints  # Of the capture.
    is_last: Mask
    status: Ints
    form: Ints
    first_cell: Ints
    codes: Ints
    cells: list[Cell]


class _Stored(NamedTuple):
    columns: Handle
    outline: Handle  # Lines, sessions, forms, and the rows that wait for several others.


class RowStore:
    """Rows may come in any order within a batch. `end_batch` sorts and stores them."""

    def __init__(self, spill: Spill, sessions: SessionRows) -> None:
        self._spill, self._sessions, self._precedence = spill, sessions, Precedence()
        self._single: list[tuple[int, ...]] = []
        self._cells: list[Cell] = []
        self._depends: dict[int, Set[int]] = {}
        self._added: list[Added] = []
        self._stored: list[_Stored] = []
        self._kinds: dict[str, int] = {}
        self._named: list[int] = []
        self._uses: dict[int, Ints] = {}  # For each kind, the rows that name each record.
        self._origin_us: int | None = None
        self._latest_us = self._in_second = self._peak = 0

    def add(self, request: Request, form: int, cells: list[Cell], records: Set[int]) -> None:
        exchange = request.exchange
        self._single.append((
            request.line, exchange.start_us, end_us(request), request.session, request.is_last,
            exchange.status, form, len(self._cells),
        ))  # fmt: skip
        self._cells += cells
        self._named += records
        if request.depends:
            self._depends[request.line] = request.depends

    def add_all(self, rows: Added, records: Ints) -> None:
        self._added.append(rows)
        self._count_uses(records)

    def record_id(self, kind: str, number: int) -> int:
        """One number for a record of any kind. A kind's records have consecutive ones."""
        return (self._kinds.setdefault(kind, len(self._kinds)) << _RECORD_BITS) + number

    def _count_uses(self, records: Ints) -> None:
        for kind, own in groups(records >> _RECORD_BITS):
            numbers, uses = records[own] & (1 << _RECORD_BITS) - 1, self._uses.get(kind, _UNUSED)
            if (highest := int(numbers.max())) >= len(uses):
                uses = self._uses[kind] = np.pad(uses, (0, highest * 5 // 4 + 1 - len(uses)))
            np.add.at(uses, numbers, np.int32(1))

    def skew(self) -> dict[str, Skew]:
        used = {name: self._uses[kind] for name, kind in self._kinds.items() if kind in self._uses}
        return {name: Skew.of(used[name][used[name] > 0].tolist()) for name in sorted(used)}

    def end_batch(self) -> None:
        if self._single:
            columns = ints(chain.from_iterable(self._single)).reshape(len(self._single), -1).T
            line, start_us, end_us, session, is_last, status, form, first_cell = columns
            self._added.append(Added(
                line, start_us, end_us, session, is_last != 0, status, form, first_cell,
                np.arange(len(self._cells)), self._cells,
            ))  # fmt: skip
        self._count_uses(ints(self._named))
        if self._added:
            self._store(_in_order(self._added))
        self._single, self._cells, self._named, self._added, self._depends = [], [], [], [], {}

    def _store(self, rows: Added) -> None:
        spans = np.stack([rows.start_us, rows.line, rows.end_us])
        after, several = self._precedence.after(spans, rows.session, rows.is_last, self._depends)
        if self._origin_us is None:
            self._origin_us = int(rows.start_us[0])
        self._note_times(at_us := rows.start_us - self._origin_us)
        numbers = rows.line, self._sessions.numbers(rows.session), rows.status.clip(-1, 1 << 30)
        line, session, status, after, form, first_cell, codes = (
            each.astype(np.int32)
            for each in (*numbers, after, rows.form, rows.first_cell, rows.codes)
        )
        columns = RowColumns(
            line, at_us, session, status, after, form, first_cell, codes, rows.cells
        )
        outline = line, session, form[distinct(form)[0]].tolist(), several
        self._stored.append(_Stored(*map(self._spill.put_object, (columns, outline))))

    def _note_times(self, at_us: Ints) -> None:
        seconds = at_us // 1_000_000
        counts = np.diff(run_starts(seconds), append=len(seconds))
        counts[0] += self._in_second * (seconds[0] == self._latest_us // 1_000_000)
        self._in_second, self._latest_us = int(counts[-1]), int(at_us[-1])
        self._peak = max(self._peak, int(counts.max()))

    def write(
        self,
        sidecar: Path,
        forms: Sequence[tuple[str, SlotPlan]],
        kept: Callable[[Ints], Mapping[int, Extras]],
        with_users: bool,
        scan: FinalScan,
        workers: Workers,
    ) -> Document:
        """`kept` gives what the rows that others draw on have to say, by their index."""
        scanned: set[bytes] = set()  # Cells repeat, and each is searched once.
        with sidecar.open("wb") as file, TimelineWriter(file) as writer:
            jobs = ((None, page) for page in self._pages(forms, kept, with_users))
            for _, (blocks, count, cells) in workers.map(render, jobs, _PAGES_AHEAD):
                writer.write_deflated(blocks, count)
                new = list(filterfalse(scanned.__contains__, cells))
                _scan(texts_in(new), scan)
                if len(scanned) < _CELLS_REMEMBERED:
                    scanned.update([each for each in new if len(each) < _LONGEST_REMEMBERED])
        scan.files.add(sidecar)
        return {
            "sha256": writer.sha256,
            "rows": writer.rows,
            "sessions": len(self._sessions.first_lines),
            "length": format_duration(round(self._latest_us / 1e6, 3)),
            "peak": f"{self._peak}/s",
        }

    def _pages(
        self,
        forms: Sequence[tuple[str, SlotPlan]],
        kept: Callable[[Ints], Mapping[int, Extras]],
        with_users: bool,
    ) -> Iterator[Page]:
        first_lines, last_lines = map(
            np.asarray, (self._sessions.first_lines, self._sessions.last_lines)
        )
        for stored in self._stored:
            lines, sessions, used, several = self._spill.get_object(stored.outline)
            tails = {row: members({"after": waits}) for row, waits in several.items()}
            opening = np.flatnonzero(first_lines[sessions] == lines)
            for row, session in zip(opening.tolist(), sessions[opening].tolist(), strict=True):
                tails[row] = tails.get(row, b"") + members(
                    self._sessions.opening(session, with_users)
                )
            for row in np.flatnonzero(last_lines[sessions] == lines).tolist():
                tails[row] = tails.get(row, b"") + b',"last":true'
            extras = {row: (b"", tail, b"") for row, tail in tails.items()}
            for row, own in kept(lines).items():
                extras[row] = own.before_status, tails.get(row, b""), own.in_row
            yield Page(
                Packed(self._spill.read(stored.columns)), {n: forms[n] for n in used}, extras
            )


def _in_order(parts: list[Added]) -> Added:
    if len(parts) == 1 and (np.diff(parts[0].line) > 0).all():
        return parts[0]
    codes = cells = 0
    moved = []
    for part in parts:
        moved.append((*part[:7], part.first_cell + codes, part.codes + cells))
        codes, cells = codes + len(part.codes), cells + len(part.cells)
    *of_rows, all_codes = map(np.concatenate, zip(*moved, strict=True))
    order = np.argsort(of_rows[0], kind="stable")
    all_cells = list(chain.from_iterable(part.cells for part in parts))
    return Added._make([*(column[order] for column in of_rows), all_codes, all_cells])


def _scan(texts: list[bytes], scan: FinalScan) -> None:
    """A bounded amount at a time, however large the bodies are."""
    starts = run_starts(np.cumsum(ints(map(len, texts))) // _CHARACTERS_SCANNED_AT_ONCE).tolist()
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        scan.read(b"\n".join(texts[start:end]).decode(errors="surrogatepass"), "the timeline")
