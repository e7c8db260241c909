"""Finds what a workload needs: its records, people and generators.

For a timeline the YAML does not say, so its rows are read once, keeping as little as possible.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any, Final

from replaykit.replay.setup.state import nameless_person, spare_ordinal
from replaykit.workload.model import Workload
from replaykit.workload.template import Ref, parse_template
from replaykit.workload.timeline.file import read_verified_rows, verify_timeline
from replaykit.workload.timeline.rows import Row, inner_cells
from replaykit.workload.walk import step_refs

ANYONE: Final = -(1 << 62)  # The person of a chain whose sessions take the accounts in turn.
_INTEGER: Final = re.compile(r"0|-?[1-9][0-9]{0,38}")


class Want:
    """One record that the workload names. There may be a million, so it is kept small."""

    __slots__ = ("_keys", "finds", "heat", "n", "parent", "people", "uses")

    def __init__(self, n: int) -> None:
        self.n = n
        self.uses = 0
        self.heat = 0  # Its uses, and those of the records inside it.
        self.parent: int | None = None
        self.finds: int | None = None
        self.people: list[int] | None = None  # May repeat; not kept for a single account.
        self._keys: tuple[Any, ...] = ()  # Each key that is used, then its stand-in or None.

    @property
    def keys(self) -> tuple[str, ...]:
        return self._keys[::2]

    @property
    def stand_ins(self) -> dict[str, object]:
        if len(self._keys) == 2:  # Most records are used by one key.
            key, value = self._keys
            return {} if value is None else {key: value}
        pairs = zip(self._keys[::2], self._keys[1::2], strict=True)
        return {key: value for key, value in pairs if value is not None}

    def use(self, key: str, stand_in: object) -> None:
        if key not in self._keys[::2]:
            self._keys += (key, stand_in if type(stand_in) in (str, int) else None)


class Demand:
    def __init__(self, workload: Workload, several_accounts: bool = False) -> None:
        self.wants: dict[str, dict[int, Want]] = {name: {} for name in workload.records}
        self.spare_keys: dict[str, list[str]] = {}  # Keys that are used with no ordinal, by kind.
        self.ordinals: dict[str, int] = {}  # How many values of each generator an iteration uses.
        self.users: set[int] = set()
        self.has_nameless = False  # Whether any session has no `user`.
        self.leaders: dict[int, int] = {}  # The session whose shard plays a session, by `with`.
        self.borrowed: dict[int, list[tuple[int, str]]] = {}  # Other sessions' captures, by line.
        self.checked_timeline = ""  # Its digest, once every row has passed its checks.
        self._workload, self._notes_people = workload, several_accounts
        self._addresses: set[str] = set()
        self._record_keys = {
            f"{name}.{key}": (name, key)
            for name, kind in workload.records.items()
            for key in kind.keys
        }
        self._read_steps()
        if workload.timeline and (workload.gens or workload.seeds or workload.version > 1):
            self._read_rows()
            self.checked_timeline = workload.timeline.sha256
        elif workload.timeline:
            verify_timeline(workload)
        self._adopt_orphans()

    def refs(self) -> set[Ref]:
        """Those that a timeline's cells make."""
        return {ref for name in self._addresses for ref in parse_template(f"<<{name}>>").refs}

    def hottest(self, kind: str) -> list[Want]:
        wants = self.wants[kind]
        in_order = map(wants.__getitem__, sorted(wants, key=abs))
        return sorted(in_order, key=attrgetter("heat"), reverse=True)

    def add_spares(self, turns: int, active: Iterable[int], accounts: int) -> None:
        """The records that sessions take in turn. A nested one lies in the parent of its turn."""
        ordinals = [spare_ordinal(turn, each, accounts) for each in active for turn in range(turns)]
        for kind, keys in self.spare_keys.items():
            depth = len(self._workload.ancestors(kind))
            for n in ordinals:
                want = self._note(kind, n, [n] * depth, None, 0)
                for key in keys:
                    want.use(key, None)

    def _read_steps(self) -> None:
        workload = self._workload
        for chain, step in workload.steps():
            if not chain.order:
                self.has_nameless |= chain.user is None
                self.users.update(() if chain.user is None else (chain.user,))
            for ref in step_refs(workload, chain, step) if workload.records else ():
                if ref.source == "record":
                    self._note_ref(ref, ANYONE if chain.user is None else chain.user, chain.weight)

    def _note_ref(self, ref: Ref, person: int, uses: int) -> None:
        kind, key, *ordinals = ref.names
        if not ordinals:
            self.spare_keys.setdefault(kind, []).append(key)
            return
        *parents, n = (int(name[1:]) for name in ordinals)
        want = self._note(kind, n, parents, person, uses)
        want.use(key, stand_in_of(self._workload, ref))

    def _read_rows(self) -> None:
        people: dict[int, int] = {}
        for row in read_verified_rows(self._workload):
            session = row["session"]
            if (person := people.get(session)) is None:
                person = people[session] = self._meet(row)
            if row.get("last"):
                del people[session]
            for cell in row.get("row", {}).values():
                if type(cell) is not str:
                    self._note_cells(cell, row, person)

    def _meet(self, row: Row) -> int:
        if "with" in row:
            self.leaders[row["session"]] = self.leaders.get(row["with"], row["with"])
        if "user" in row:
            self.users.add(row["user"])
            return int(row["user"])
        self.has_nameless = True
        return nameless_person(row["session"])

    def _note_cells(self, cell: Any, row: Row, person: int) -> None:
        if type(cell) is dict:
            self._note_cell(cell, row, person)
            if type(cell.get("or")) is str:
                return
            cell = inner_cells(cell)
        for inner in cell if type(cell) is list else ():
            if type(inner) is dict or type(inner) is list:
                self._note_cells(inner, row, person)

    def _note_cell(self, cell: dict[str, Any], row: Row, person: int) -> None:
        if "record" in cell:
            kind, key = self._record_keys[cell["record"]]
            want = self._note(kind, cell["n"], cell.get("in", ()), person, 1)
            want.use(key, cell.get("or"))
            if "finds" in cell:
                want.finds = max(want.finds or 0, cell["finds"])
        elif "gen" in cell:
            self.ordinals[cell["gen"]] = max(self.ordinals.get(cell["gen"], 0), cell["n"] + 1)
        elif "ref" in cell:
            self._addresses.add(cell["ref"])
        elif cell.get("session", row["session"]) != row["session"]:
            self.borrowed.setdefault(row["line"], []).append((cell["line"], cell["got"]))

    def _note(
        self, kind: str, n: int, parents: Sequence[int], person: int | None, uses: int
    ) -> Want:
        wants = self.wants[kind]
        if (want := wants.get(n)) is None:
            want = wants[n] = Want(n)
        want.uses += uses
        want.heat += uses
        if self._notes_people and person is not None:
            if want.people is None:
                want.people = [person]
            elif want.people[-1] != person:
                want.people.append(person)
        if parents and (outer := self._workload.records[kind].parent):
            if want.parent is None:
                want.parent = parents[-1]
            if want.parent not in self.wants[outer] or len(parents) > 1:
                self._note(outer, want.parent, parents[:-1], None, 0)
        return want

    def _adopt_orphans(self) -> None:
        """Pass heat and people up to parents. A record that names no parent gets a spare one."""
        workload = self._workload
        for kind in sorted(self.wants, key=lambda name: -len(workload.ancestors(name))):
            outer = workload.records[kind].parent
            for want in self.wants[kind].values() if outer else ():
                assert outer is not None
                if want.parent is None:
                    want.parent = spare_ordinal(0, 0, 1)
                parent = self._note(outer, want.parent, (), None, 0)
                parent.heat += want.heat
                if want.people:
                    parent.people = parent.people or []
                    parent.people += want.people


def stand_in_of(workload: Workload, ref: Ref) -> object:
    """What a chain sends for a numbered record that is not bound; None if it has nothing."""
    kind, key = workload.records[ref.names[0]], ref.names[1]
    text = kind.stand_ins.get(f"{key}.{ref.names[-1]}", kind.stand_ins.get(".".join(ref.names[1:])))
    return None if text is None else typed(text, kind.keys[key])


def typed(value: object, declared: str) -> object:
    """A key in its declared type, or as it is if that would change its spelling."""
    if declared in ("string", "secret"):
        return str(value) if type(value) is int else value
    return int(value) if type(value) is str and _INTEGER.fullmatch(value) else value
