"""`bind --create`: making missing records with the workload's own step."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from typing import Any, Final, NamedTuple

from replaykit.replay.plan import Plan
from replaykit.replay.setup.listing.shelf import Shelf
from replaykit.replay.setup.logins import Logins
from replaykit.replay.setup.sender import Sender, map_concurrently
from replaykit.workload.model import Chain, Step, Workload
from replaykit.workload.timeline.file import read_rows
from replaykit.workload.timeline.rows import Row, inner_cells
from replaykit.workload.walk import step_refs

_MOST_FAILURES: Final = 3  # In a row, after which a shelf is given up.


class _Call(NamedTuple):
    chain: Chain
    step: Step
    row: Row | None = None


async def create_records(
    workload: Workload, plan: Plan, missing: Counter[Shelf], logins: Logins
) -> AsyncIterator[tuple[str, int, str]]:
    """For each kind that is short: its name, how many were made, and any problem."""
    with contextlib.closing(Sender(workload, plan)) as sender:
        for name in dict.fromkeys(shelf.kind for shelf in +missing):
            maker = _Maker(workload, name, sender, logins)
            jobs = [shelf for shelf in missing.elements() if shelf.kind == name]
            made = await map_concurrently(maker.make, jobs if maker.calls else ())
            yield name, sum(made), maker.problem


class _Maker:
    def __init__(self, workload: Workload, name: str, sender: Sender, logins: Logins) -> None:
        self._workload, self._sender, self._logins = workload, sender, logins
        self._failures: Counter[Shelf] = Counter()
        made_by = workload.records[name].made_by
        found = (
            _Call(chain, step)
            for chain, step in workload.steps()
            if made_by in (step.id, f"{chain.name}.{step.id}")
        )
        last, self.problem = next(found, None), ""
        self.calls = (_rows if workload.timeline else _steps)(workload, last) if last else []
        if not self.calls:
            self.problem = f"kind {name} has no made_by: step that the workload sends"

    async def make(self, shelf: Shelf) -> bool:
        if self._failures[shelf] >= _MOST_FAILURES:
            return False
        parents = shelf.scope.records
        with contextlib.closing(self._sender.session(shelf.account)) as session:
            self._logins.give_cookies(session, shelf.account, self._workload.logins)
            for chain, step, row in self.calls:
                for ref in step_refs(self._workload, chain, step):
                    if ref.source == "record" and ref.names[1] in parents.get(ref.names[0], ()):
                        session.values[ref.address] = parents[ref.names[0]][ref.names[1]]
                session.row = row and {**row, "row": _pinned(row.get("row", {}), parents)}
                answer = await self._sender.send(step, session, chain)
                if failure := answer.failure:
                    self._failures[shelf] += 1
                    self.problem = f"{step.id} expected {failure.expected}, got {failure.got}"
                    return False
        self._failures[shelf] = 0
        return True


def _steps(workload: Workload, last: _Call) -> list[_Call]:
    """The step, after those of its chain that it takes values from."""
    needed, calls = {last.step.id}, []
    for step in reversed(last.chain.steps):
        if step.id in needed:
            calls.append(_Call(last.chain, step))
            refs = step_refs(workload, last.chain, step)
            needed.update(ref.names[0] for ref in refs if ref.source == "got")
    return calls[::-1]


def _rows(workload: Workload, last: _Call) -> list[_Call]:
    """The step's first row that succeeded, after the rows that it draws on."""
    rows = (row for row in read_rows(workload) if row["step"] == last.step.id)
    if (final := next((row for row in rows if row.get("status", 0) < 400), None)) is None:
        return []
    steps = {step.id: (chain, step) for chain, step in workload.steps()}
    session = [*read_rows(workload, lambda number: number == final["session"])]
    needed, calls = {final["line"]}, []
    for row in reversed(session):
        if row["line"] in needed:
            calls.append(_Call(*steps[row["step"]], row))
            needed.update(_lines([*row.get("row", {}).values()]))
    return calls[::-1]


def _lines(cell: Any) -> Iterator[int]:
    """The lines that a row's cells take values from."""
    if isinstance(cell, dict):
        yield from [cell["line"]] if "got" in cell else ()
        cell = inner_cells(cell)
    for inner in cell if isinstance(cell, list) else ():
        yield from _lines(inner)


def _pinned(cell: Any, parents: Any) -> Any:
    """The cells, with each record of a parent's kind replaced by this parent's own key."""
    if isinstance(cell, list):
        return [_pinned(inner, parents) for inner in cell]
    if not isinstance(cell, dict):
        return cell
    kind, _, key = str(cell.get("record")).partition(".")
    if key in parents.get(kind, ()):
        return parents[kind][key]
    return {name: _pinned(inner, parents) for name, inner in cell.items()}
