"""What a timeline row may say: it names a listed step and fills that step's typed slots."""

from __future__ import annotations

import re
from collections.abc import Callable, Set
from typing import Any, NotRequired, TypedDict

from replaykit.workload.checks.references import check_declared
from replaykit.workload.filters import FILTERS, JSON_NUMBER
from replaykit.workload.grammar.document import FILLER_FORMATS, MAX_FILLER_BYTES, NOW_FORMAT
from replaykit.workload.model import Step, Workload
from replaykit.workload.syntax.mistakes import Mistake
from replaykit.workload.syntax.nodes import MAX_DEPTH
from replaykit.workload.template import Ref

# One line of a timeline, once it has been checked. A class could not have the key `with`.
Row = TypedDict(
    "Row",
    {
        "at_us": int,  # From the start of the timeline.
        "session": int,
        "line": int,  # By which later rows refer to this one.
        "step": str,
        "row": NotRequired[dict[str, Any]],  # A cell for each of the step's slots.
        "status": NotRequired[int],  # Of the captured reply.
        "after": NotRequired[int | list[int]],  # The lines that must end first.
        "keep": NotRequired[list[str]],  # The step's extractors that later rows need.
        "share": NotRequired[bool],  # Whether other sessions need them too.
        "last": NotRequired[bool],  # Whether it ends its session.
        # Only a session's first row has these.
        "user": NotRequired[int],
        "login": NotRequired[str | list[str]],  # The logins that the session began with.
        "own_login": NotRequired[bool],  # Whether it must log in by itself.
        "with": NotRequired[int],  # An earlier session that must run on the same worker.
    },
)

_NEWER_ROW_KEYS = frozenset({"login", "own_login", "share", "with"})
_ROW_KEYS = frozenset(Row.__annotations__) - _NEWER_ROW_KEYS
_LITERALS: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "int": (int,),
    "number": (int, float),
    "bool": (bool,),
    "json": (str, int, float, bool, type(None)),
}
_CELL_REFS = ("input", "target", "seed", "gen", "now", "derive")
_MOST_LAYOUTS = 10_000
_Test = Callable[[Any], object]


class BadRow(Exception):
    """The message never holds a cell's value."""


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _is_text(value: Any) -> bool:
    return type(value) is str


def _is_cell(_: Any) -> bool:
    return True  # Cells inside cells are checked in their own turn.


def _list_of(test: _Test) -> _Test:
    return lambda value: type(value) is list and all(map(test, value))


def inner_cells(cell: dict[str, Any]) -> list[Any]:
    """The cells that a cell is made of, or falls back on."""
    if "or" in cell:
        return [cell["or"]]
    return cell.get("join") or [part for pair in cell.get("object", ()) for part in pair]


class RowChecker:
    """Checks the rows of one timeline, in file order."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._steps = {step.id: step for _, step in workload.steps()}
        self._known_layouts: set[tuple[str, ...]] = set()  # A step, and the slots that it fills.
        self._known_refs: set[str] = set()
        self._known_forms: dict[tuple[str, ...], tuple[str, list[tuple[str, _Test]]]] = {}
        self._at_us = self._line = 0
        extractions = {name for step in self._steps.values() for name in step.action.capture}
        # For each kind of cell, its required keys and then its optional ones.
        self._forms: dict[str, tuple[dict[str, _Test], dict[str, _Test]]] = {
            "got": (
                {"got": lambda v: _is_text(v) and v in extractions, "line": self._is_earlier},
                {},
            ),
            "gen": (
                {"gen": lambda v: _is_text(v) and v in workload.gens, "n": _is_count},
                {"like": _is_text},
            ),
            "ref": ({"ref": self._is_declared}, {}),
            "number": ({"number": lambda v: _is_text(v) and JSON_NUMBER.fullmatch(v)}, {}),
            "object": ({"object": _list_of(lambda v: type(v) is list and len(v) == 2)}, {}),
            "join": (
                {"join": lambda v: type(v) is list},
                {"apply": _list_of(lambda v: _is_text(v) and v in FILTERS)},
            ),
            "filler": (
                {"filler": lambda v: _is_count(v) and v <= MAX_FILLER_BYTES},
                {"format": FILLER_FORMATS.__contains__},
            ),
            "now": (
                {
                    "now": lambda v: _is_text(v) and re.fullmatch(NOW_FORMAT, v),
                    "offset_ms": lambda v: type(v) in (int, float),
                    "anchor": ("use", "pass").__contains__,
                    "n": _is_count,
                },
                {},
            ),
        }
        self._keys = _ROW_KEYS
        if workload.version > 1:
            self._keys |= _NEWER_ROW_KEYS
            keys = {f"{name}.{key}" for name, kind in workload.records.items() for key in kind.keys}
            self._forms["got"][1].update({"or": _is_cell, "session": _is_count})
            self._forms["record"] = (
                {"record": lambda v: type(v) is str and v in keys, "n": _is_count},
                {
                    "or": _is_cell,
                    "in": _list_of(_is_count),
                    "finds": _is_count,
                    "once": lambda v: v is True,
                },
            )

    def check_order(self, row: Any) -> None:
        if type(row) is not dict:
            raise BadRow("it is not a JSON object")
        at_us, line, session = row.get("at_us"), row.get("line"), row.get("session")
        if not (type(at_us) is type(line) is type(session) is int and session >= 0):
            raise BadRow('"at_us", "session" and "line" must be whole numbers')
        if at_us < self._at_us or line <= self._line:
            raise BadRow('rows must be sorted by "at_us", and "line" must rise')
        self._at_us, self._line = at_us, line

    def check_content(self, row: dict[str, Any]) -> None:
        if not _ROW_KEYS.issuperset(row):
            self._check_newer_keys(row)
        name = row.get("step")
        if type(name) is not str or (step := self._steps.get(name)) is None:
            raise BadRow("it names a step that the workload does not list")
        status, user = row.get("status", 0), row.get("user", 0)
        if not (type(status) is type(user) is int and status >= 0 and user >= 0):
            raise BadRow('"status" and "user" must be whole numbers')
        after = row.get("after", ())
        if not (0 < after < self._line if type(after) is int else self._are_earlier(after)):
            raise BadRow('"after" must name earlier lines')
        if "keep" in row and not _list_of(list(step.action.capture).__contains__)(row["keep"]):
            raise BadRow(f'"keep" must list captures of step {step.id}')
        self._check_slots(step, row.get("row", {}))

    def _check_newer_keys(self, row: dict[str, Any]) -> None:
        if not row.keys() <= _ROW_KEYS | _NEWER_ROW_KEYS:
            raise BadRow("it has an unknown key")
        if not row.keys() <= self._keys:
            raise BadRow('it has a key that needs "replaykit: 2" in the workload')
        names = row.get("login", [])
        if not _list_of(list(self._workload.logins).__contains__)(
            [names] if _is_text(names) else names
        ):
            raise BadRow('"login" must name logins of the workload')
        if any(type(row.get(key, True)) is not bool for key in ("own_login", "share")):
            raise BadRow('"own_login" and "share" must be true or false')
        if "with" in row and not (_is_count(row["with"]) and row["with"] < row["session"]):
            raise BadRow('"with" must name an earlier session')

    def _check_slots(self, step: Step, cells: Any) -> None:
        if type(cells) is not dict:
            raise BadRow(f"it fills a slot that step {step.id} does not have")
        if (layout := (step.id, *cells)) not in self._known_layouts:
            self._check_layout(step, cells.keys())
            if len(self._known_layouts) < _MOST_LAYOUTS:
                self._known_layouts.add(layout)
        for name, cell in cells.items():
            kind = step.row[name].type
            if type(cell) in _LITERALS[kind]:
                continue
            if kind != "json" and (type(cell) is not dict or "object" in cell):
                raise BadRow(f"slot {name} of step {step.id} must be of type {kind}")
            self._check_cell(cell, 0)

    def _check_layout(self, step: Step, filled: Set[str]) -> None:
        if not filled <= step.row.keys():
            raise BadRow(f"it fills a slot that step {step.id} does not have")
        if missing := {name for name, slot in step.row.items() if not slot.optional} - filled:
            raise BadRow(f"it leaves slot {min(missing)} of step {step.id} empty")

    def _check_cell(self, cell: Any, depth: int) -> None:
        """`cell` is a dict or a list."""
        if depth > MAX_DEPTH:
            raise BadRow(f"a cell nests more than {MAX_DEPTH} levels deep")
        if type(cell) is dict:
            keys = tuple(cell)
            if (known := self._known_forms.get(keys)) is None:
                known = self._known_forms[keys] = self._form_with(keys)
            kind, tests = known
            for key, test in tests:
                if not test(cell[key]):
                    raise BadRow(f'"{key}" in a "{kind}" cell is malformed or not declared')
            cell = inner_cells(cell)
        for inner in cell:
            if type(inner) is dict or type(inner) is list:
                self._check_cell(inner, depth + 1)

    def _form_with(self, keys: tuple[str, ...]) -> tuple[str, list[tuple[str, _Test]]]:
        """The kind of a cell with these keys, and the tests of their values."""
        kind = next((key for key in keys if key in self._forms), None)
        if kind is None:
            raise BadRow("a cell is of no known kind")
        required, optional = self._forms[kind]
        if not required.keys() <= set(keys):
            raise BadRow(f'a "{kind}" cell needs: {", ".join(required)}')
        tests = required | optional
        if not tests.keys() >= set(keys):
            raise BadRow(f'a "{kind}" cell has an unknown key')
        return kind, [(key, tests[key]) for key in keys if tests[key] is not _is_cell]

    def _is_earlier(self, line: Any) -> bool:
        return type(line) is int and 0 < line < self._line

    def _are_earlier(self, lines: Any) -> bool:
        return type(lines) in (list, tuple) and all(map(self._is_earlier, lines))

    def _is_declared(self, address: Any) -> bool:
        if not _is_text(address):
            return False
        if address not in self._known_refs:
            source, *names = address.split(".")
            if source not in _CELL_REFS:
                return False
            try:
                check_declared(self._workload, Ref(source, tuple(names)), 0)
            except Mistake:
                return False
            self._known_refs.add(address)
        return True
