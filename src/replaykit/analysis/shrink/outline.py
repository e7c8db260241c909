"""The requests of one iteration, alike for chains and timelines, with what each one needs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

from replaykit.analysis.experiments.operations import is_login, is_read, signature
from replaykit.analysis.gates.policy import OVERALL
from replaykit.analysis.shrink.model import Size
from replaykit.errors import InputError
from replaykit.workload.model import Workload
from replaykit.workload.timeline.file import read_rows
from replaykit.workload.timeline.rows import inner_cells
from replaykit.workload.walk import step_refs

MAX_ROWS: Final = 1_000_000

Record = tuple[str, int]  # A kind, and an ordinal.


class OutlinedRequest(NamedTuple):
    step: str  # chain.step
    session: int
    at_s: float
    weight: int  # How many times its chain runs in an iteration.
    records: tuple[Record, ...]
    needs: tuple[int, ...]  # The requests whose replies it cannot do without.


@dataclass(frozen=True)
class Cut:
    """A part of the workload: a candidate for the result."""

    kept: frozenset[int]  # The numbers of its requests in the `Outline`.
    until_s: float = math.inf  # A timeline ends here, and so keeps its rate with fewer rows.
    # Only in a control trial: in these steps, each record of `moves` gives way to another ordinal.
    moved_steps: frozenset[str] = frozenset()
    moves: tuple[tuple[Record, int], ...] = ()


class Outline:
    """Every request of the workload, numbered in order. A timeline's rows keep their `line`."""

    def __init__(self, workload: Workload) -> None:
        steps = {f"{chain.name}.{step.id}": step for chain, step in workload.steps()}
        logins = {name for name, step in steps.items() if is_login(step)}
        requests = _rows(workload) if workload.timeline else _steps(workload)
        self.requests = dict(_after_logins(requests, logins))
        self.writes = {name for name, step in steps.items() if not is_read(step)}
        # An endpoint is the steps that differ only in their values. It is named after the first.
        firsts: dict[Hashable, str] = {}
        self.endpoints = {
            name: name if workload.timeline else firsts.setdefault(signature(step), name)
            for name, step in steps.items()
        }
        self.whole = Cut(frozenset(self.requests))

    def of(self, cut: Cut) -> Iterator[tuple[int, OutlinedRequest]]:
        return ((number, self.requests[number]) for number in sorted(cut.kept))

    def with_needs(self, numbers: Iterable[int]) -> frozenset[int]:
        kept = set(numbers)
        pending = list(kept)
        while pending:
            missing = set(self.requests[pending.pop()].needs) - kept
            kept |= missing
            pending += missing
        return frozenset(kept)

    def without(self, cut: Cut, endpoints: Collection[str]) -> Cut:
        """The cut without those endpoints, and without every request that needs one of them."""
        kept: set[int] = set()
        for number, request in self.of(cut):
            if self.endpoints[request.step] not in endpoints and kept.issuperset(request.needs):
                kept.add(number)
        return Cut(frozenset(kept), cut.until_s)

    def counts(self, cut: Cut) -> Counter[str]:
        """Requests in an iteration, by step and OVERALL."""
        counts: Counter[str] = Counter()
        for request in map(self.requests.__getitem__, cut.kept):
            counts[request.step] += request.weight
        counts[OVERALL] = counts.total()
        return counts

    def until(self, until_s: float) -> Cut:
        return Cut(
            frozenset(n for n, each in self.requests.items() if each.at_s <= until_s), until_s
        )

    def size(self, cut: Cut) -> Size:
        kept = [self.requests[number] for number in cut.kept]
        return Size(
            steps=len({self.endpoints[each.step] for each in kept}),
            sessions=sum({each.session: each.weight for each in kept}.values()),
            records=len({record for each in kept for record in each.records}),
            requests=sum(each.weight for each in kept),
        )

    def subjects(self, cut: Cut, kind: str) -> dict[int, set[int]]:
        """The records of a kind that each request is about.

        A write that names none, such as a checkout, is about those of its session's last write.
        """
        found: dict[int, set[int]] = {}
        last_written: dict[int, set[int]] = {}
        for number, request in self.of(cut):
            named = {n for of_kind, n in request.records if of_kind == kind}
            if request.step in self.writes:
                named = last_written[request.session] = named or last_written.get(
                    request.session, set()
                )
            found[number] = named
        return found


def has_fallback(cell: dict[str, Any], may_be_absent: bool) -> bool:
    """Whether a link works without its source. A literal fallback does not: it is a stand-in."""
    return type(cell.get("or")) is dict or (may_be_absent and cell.get("or", "") is None)


def cells_in(cell: Any) -> Iterator[dict[str, Any]]:
    if type(cell) is dict:
        yield cell
        cell = inner_cells(cell)
    for inner in cell if type(cell) is list else ():
        yield from cells_in(inner)


def _after_logins(
    requests: Iterable[tuple[int, OutlinedRequest]], logins: set[str]
) -> Iterator[tuple[int, OutlinedRequest]]:
    """A login's cookies reach later requests with no link to show it."""
    latest: dict[int, int] = {}
    for number, request in requests:
        if request.step in logins:
            latest[request.session] = number
        elif request.session in latest:
            yield number, request._replace(needs=(*request.needs, latest[request.session]))
            continue
        yield number, request


def _rows(workload: Workload) -> Iterator[tuple[int, OutlinedRequest]]:
    assert workload.timeline
    if workload.timeline.rows > MAX_ROWS:
        what = f"shrink takes a timeline of at most {MAX_ROWS:,} rows"
        raise InputError(what, str(workload.path), "import less, with --since, --until or --sample")
    steps = {step.id: (f"{chain.name}.{step.id}", step) for chain, step in workload.steps()}
    for row in read_rows(workload):
        name, step = steps[row["step"]]
        records, needs = [], []
        for slot, outer in row.get("row", {}).items():
            for cell in cells_in(outer):
                if "record" in cell:
                    records.append((cell["record"].partition(".")[0], cell["n"]))
                elif "got" in cell and not has_fallback(
                    cell, cell is outer and step.row[slot].optional
                ):
                    needs.append(cell["line"])
        at_s = row["at_us"] / 1e6
        yield row["line"], OutlinedRequest(name, row["session"], at_s, 1, (*records,), (*needs,))


def _steps(workload: Workload) -> Iterator[tuple[int, OutlinedRequest]]:
    number = 0
    for session, chain in enumerate(workload.chains):
        numbers: dict[str, int] = {}
        for step in chain.steps if chain.weight else ():
            refs = [*step_refs(workload, chain, step)]
            numbered = (ref.names for ref in refs if ref.source == "record" and ref.names[2:])
            records = tuple((names[0], int(names[-1][1:])) for names in numbered)
            needs = tuple(numbers[ref.names[0]] for ref in refs if ref.source == "got")
            number = numbers[step.id] = number + 1
            name = f"{chain.name}.{step.id}"
            yield number, OutlinedRequest(name, session, chain.start, chain.weight, records, needs)
