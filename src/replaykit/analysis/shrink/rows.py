"""The rows of a cut timeline. Each keeps its time, its person and its order in its session."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, Final, cast

from replaykit.analysis.shrink.outline import Cut, Outline, cells_in, has_fallback
from replaykit.workload.model import Workload
from replaykit.workload.timeline.file import read_rows
from replaykit.workload.timeline.rows import Row

_OPENING: Final = ("user", "login", "own_login")
_REWRITTEN: Final = (*_OPENING, "with", "after", "last", "row")


class CutRows:
    """The rows that a cut keeps. The public attributes are filled in as `read` runs."""

    def __init__(self, workload: Workload, outline: Outline, cut: Cut) -> None:
        self.sessions: dict[int, int] = {}  # From the old number to the new.
        self.references: set[str] = set()
        self.length_s, self.peak = 0.0, 0
        self._workload, self._outline, self._cut = workload, outline, cut
        self._moves = dict(cut.moves)
        self._moved_kinds = {kind for kind, _ in self._moves}

    def read(self, is_played_once: bool) -> Iterator[Row]:
        """A timeline that is played once loses its idle ends. A repeated one keeps them, and so
        keeps its rate."""
        assert self._workload.timeline
        kept = self._cut.kept
        last_lines = {request.session: line for line, request in self._outline.of(self._cut)}
        start_us = round(self._outline.requests[min(kept)].at_s * 1e6) if is_played_once else 0
        openings: dict[int, dict[str, object]] = {}
        groups: dict[int, int] = {}  # Sessions that must share a worker, by the first of them.
        leaders: dict[int, int] = {}
        waits_of_dropped: dict[int, list[int]] = {}
        seconds: Counter[int] = Counter()
        for row in read_rows(self._workload, None):
            line, old = row["line"], row["session"]
            if old not in groups:
                groups[old] = groups.get(row.get("with", old), old)
                openings[old] = {key: row.get(key) for key in _OPENING if key in row}
            after = row.get("after", [])
            lines = [after] if isinstance(after, int) else after
            waits = sorted({wait for each in lines for wait in waits_of_dropped.get(each, [each])})
            if line not in kept:
                waits_of_dropped[line] = waits
                continue
            new = self.sessions.setdefault(old, len(self.sessions))
            written = {key: value for key, value in row.items() if key not in _REWRITTEN}
            at_us = row["at_us"] - start_us
            written |= {"at_us": at_us, "session": new}
            if (opening := openings.pop(old, None)) is not None:
                leader = leaders.setdefault(groups[old], new)
                written |= {**opening, "with": leader} if leader != new else opening
            if waits:
                written["after"] = waits if waits[1:] else waits[0]
            if line == last_lines[old]:
                written["last"] = True
            if cells := self._cells(row):
                written["row"] = cells
            seconds[at_us // 1_000_000] += 1
            self.length_s = at_us / 1e6
            yield cast(Row, written)
        self.peak = max(seconds.values())
        if not is_played_once:
            self.length_s = min(self._cut.until_s, self._workload.timeline.length)

    def _cells(self, row: Row) -> dict[str, Any]:
        is_moved = self._outline.requests[row["line"]].step in self._cut.moved_steps
        cells = {}
        for slot, cell in row.get("row", {}).items():
            cut = self._cell(cell, is_moved)
            if cut is not None or cell is None:
                cells[slot] = cut
            for inner in cells_in(cut):
                self.references.update(
                    inner[key] if key == "ref" else f"{key}.{inner[key]}"
                    for key in ("ref", "gen", "record")
                    if key in inner
                )
        return cells

    def _cell(self, cell: Any, is_moved: bool) -> Any:
        """A link whose source is gone gives way to its fallback."""
        if type(cell) is list:
            return [self._cell(inner, is_moved) for inner in cell]
        if type(cell) is not dict:
            return cell
        if "got" in cell and (
            cell["line"] not in self._cut.kept or (is_moved and self._is_moved_kind(cell))
        ):
            return self._cell(cell["or"], is_moved)
        cell = {key: self._cell(value, is_moved) for key, value in cell.items()}
        if "session" in cell:
            cell["session"] = self.sessions[cell["session"]]
        if is_moved and "record" in cell:
            cell["n"] = self._moves.get((cell["record"].partition(".")[0], cell["n"]), cell["n"])
        return cell

    def _is_moved_kind(self, link: dict[str, Any]) -> bool:
        record = link["or"].get("record", "") if has_fallback(link, False) else ""
        return record.partition(".")[0] in self._moved_kinds
