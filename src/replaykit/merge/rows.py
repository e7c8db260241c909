"""A new timeline's rows under the file's names, and whether they are the rows that it has."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import Any

from replaykit.merge.symbols import name_of, parent_of
from replaykit.workload.timeline.rows import Row

_SECTION_OF = {"target": "services", "record": "records"}
_MAX_PAIRS = 200_000


class RowRenamer:
    def __init__(self, names: Mapping[str, str], stand_ins: Mapping[str, str]) -> None:
        self._names = {old: name_of(new) for old, new in names.items() if old != new}
        self._steps = {name_of(s): s for s in names if parent_of(parent_of(s)) == "chains"}
        # A swap, so that two values never come to share a stand-in.
        swaps = {
            new: old for new, old in stand_ins.items() if len(new) > 1 and old not in stand_ins
        }
        self._stand_ins = swaps | {old: new for new, old in swaps.items()}
        self._step_of_line: dict[int, str] = {}

    @property
    def is_idle(self) -> bool:
        return not self._stand_ins and all(name_of(old) == new for old, new in self._names.items())

    def rows(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            step = self._steps[row["step"]]
            row["step"] = self._name(step)
            if "keep" in row:
                self._step_of_line[row["line"]] = step
                row["keep"] = [self._name(f"{step}/{name}") for name in row["keep"]]
            if isinstance(logins := row.get("login"), str):
                row["login"] = self._name(f"logins/{logins}")
            elif logins:
                row["login"] = [self._name(f"logins/{login}") for login in logins]
            if "row" in row:
                row["row"] = {slot: self._cell(cell) for slot, cell in row["row"].items()}
            yield row

    def _name(self, symbol: str) -> str:
        return self._names.get(symbol) or name_of(symbol)

    def _address(self, address: str) -> str:
        source, name, *rest = address.split(".")
        return ".".join([source, self._name(f"{_SECTION_OF.get(source, source)}/{name}"), *rest])

    def _cell(self, cell: Any) -> Any:
        if isinstance(cell, list):
            return list(map(self._cell, cell))
        if not isinstance(cell, dict):
            other = self._stand_ins.get(str(cell)) if type(cell) in (str, int) else None
            if other is None or type(cell) is str:
                return other or cell
            return int(other) if other.isascii() and other.isdigit() else cell
        cell = cell | {
            key: self._cell(cell[key]) for key in ("or", "join", "object") if key in cell
        }
        if "got" in cell:
            cell["got"] = self._name(f"{self._step_of_line.get(cell['line'])}/{cell['got']}")
        elif "gen" in cell:
            cell["gen"] = self._name(f"gen/{cell['gen']}")
        elif "ref" in cell:
            cell["ref"] = self._address(cell["ref"])
        elif "record" in cell:
            cell["record"] = self._address(f"record.{cell['record']}").partition(".")[2]
        return cell


def differ_only_in_values(old: Iterable[Row], new: Iterable[Row]) -> bool:
    """Whether these are the same requests at the same times, with values that map one to one."""
    seen: tuple[dict[int, int], dict[int, int]] = {}, {}

    def is_alike(slot: tuple[str, str], was: Any, now: Any) -> bool:
        if isinstance(was, list) and isinstance(now, list):
            pairs = zip(was, now, strict=False)
            return len(was) == len(now) and all(is_alike(slot, *pair) for pair in pairs)
        if isinstance(was, dict) and isinstance(now, dict):
            return was.keys() == now.keys() and all(
                is_alike(slot, was[key], now[key])
                if key in ("or", "join", "object", "like", "number")
                else was[key] == now[key]
                for key in was
            )
        if type(was) is not type(now) or isinstance(was, bool):
            return bool(was == now)
        if was == now:  # It was kept, or two keys gave the same stand-in by chance.
            return True
        one, other = hash((slot, was)), hash((slot, now))
        if len(seen[0]) < _MAX_PAIRS:
            return seen[0].setdefault(one, other) == other and seen[1].setdefault(other, one) == one
        return seen[0].get(one, other) == other and seen[1].get(other, one) == one

    for was, now in zip_longest(old, new):
        if was is None or now is None:
            return False
        cells, new_cells = was.pop("row", {}), now.pop("row", {})
        if was != now or cells.keys() != new_cells.keys():
            return False
        if not all(is_alike((was["step"], slot), cells[slot], new_cells[slot]) for slot in cells):
            return False
    return True
