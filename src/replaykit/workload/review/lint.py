"""What loads, but would stop a run or deserves a reviewer's attention."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from replaykit.errors import InputError
from replaykit.workload import walk
from replaykit.workload.model import Step, Workload
from replaykit.workload.tables import data_path, read_records, read_seed
from replaykit.workload.timeline.file import read_rows, verify_timeline
from replaykit.workload.timeline.rows import inner_cells


class Finding(NamedTuple):
    """No part of it may hold a value from the workload."""

    level: Literal["error", "warning"]
    where: str  # `workload.where(line)`
    what: str
    fix: str


@dataclass
class _Usage:
    addresses: set[str] = field(default_factory=set)  # gen.key, seed.product.sku.n3
    extractions: set[tuple[str, str, str]] = field(default_factory=set)  # chain, step, name
    rows: Counter[str] = field(default_factory=Counter)  # by step
    filler_cells: int = 0


def lint_workload(workload: Workload) -> Iterator[Finding]:
    usage = _written_usage(workload)
    try:
        if workload.timeline:
            _add_timeline(workload, usage)
    except InputError as error:
        yield _error(error)  # Without the rows, there is no telling what is unused.
    else:
        yield from _unused(workload, usage)
        yield from _timeline_findings(workload, usage)
    yield from _seed_findings(workload, usage)
    yield from _record_findings(workload)
    yield from _file_findings(workload)
    yield from _caveats(workload)


def _error(error: InputError) -> Finding:
    return Finding("error", error.where, error.what, error.fix)


def _written_usage(workload: Workload) -> _Usage:
    usage = _Usage({ref.address for _, f in walk.fields(workload) for ref in f.value.refs})
    for chain, step in workload.steps():
        for value in walk.step_fields(workload, chain, step):
            got = (ref for ref in walk.reached(workload, value.value) if ref.source == "got")
            usage.extractions.update((chain.name, ref.names[0], ref.names[1]) for ref in got)
    return usage


def _add_timeline(workload: Workload, usage: _Usage) -> None:
    """Also checks the links between rows, which takes memory that a run does not spend."""
    verify_timeline(workload)
    chains = {step.id: chain.name for chain, step in workload.steps()}
    sessions: dict[int, dict[int, tuple[str, Any]]] = {}
    shared: dict[int, tuple[str, Any]] = {}
    for number, row in enumerate(read_rows(workload), 2):
        earlier = sessions.setdefault(row["session"], {})
        after = row.get("after", [])
        if not all(line in earlier for line in (after if isinstance(after, list) else [after])):
            raise _broken_link(workload, number, "waits for a line outside its session")
        for cell in _cells(list(row.get("row", {}).values())):
            if "got" in cell:
                is_own = cell.get("session", row["session"]) == row["session"]
                producer, kept = (earlier if is_own else shared).get(cell["line"], ("", ()))
                if cell["got"] not in kept:
                    whose = "its session never kept" if is_own else "no session shares"
                    raise _broken_link(workload, number, f"uses a value that {whose}")
                usage.extractions.add((chains[producer], producer, cell["got"]))
            elif "gen" in cell or "ref" in cell:
                usage.addresses.add(cell.get("ref") or f"gen.{cell['gen']}")
            elif "record" in cell:
                usage.addresses.add(f"record.{cell['record']}")
            usage.filler_cells += "filler" in cell
        usage.rows[row["step"]] += 1
        earlier[row["line"]] = (row["step"], row.get("keep", ()))
        if row.get("share"):
            shared[row["line"]] = earlier[row["line"]]
        if row.get("last"):
            del sessions[row["session"]]


def _broken_link(workload: Workload, number: int, what: str) -> InputError:
    assert workload.timeline
    where = f"{data_path(workload, workload.timeline.file)}:{number}"
    return InputError(f"this timeline row {what}", where, "import the capture again")


def _cells(cell: Any) -> Iterator[dict[str, Any]]:
    """Every cell in a tree that is not a literal."""
    if isinstance(cell, dict):
        yield cell
        cell = inner_cells(cell)
    for inner in cell if isinstance(cell, list) else ():
        if isinstance(inner, dict | list):
            yield from _cells(inner)


def _unused(workload: Workload, usage: _Usage) -> Iterator[Finding]:
    def unused(line: int, what: str) -> Finding:
        return Finding("warning", workload.where(line), f"{what} is never used", "remove it")

    used = {tuple(address.split(".")[:2]) for address in usage.addresses}
    used |= {("input", name) for login in workload.logins.values() for name in login.gives}
    used |= {("record", kind.parent) for kind in workload.records.values() if kind.parent}
    sections = {
        "record": workload.records,
        "input": workload.inputs,
        "seed": workload.seeds,
        "gen": workload.gens,
        "now": workload.nows,
        "derive": workload.derives,
    }
    for source, entries in sections.items():
        for name, entry in entries.items():
            if (source, name) not in used:
                yield unused(entry.line, f"{source}.{name}")
    called = {step.service for step in _every_step(workload)}
    for name, service in workload.services.items():
        if name not in called and ("target", name) not in used:
            yield unused(service.line, f"service {name}")
    for chain, step in workload.steps():
        for name, capture in step.action.capture.items():
            if (chain.name, step.id, name) not in usage.extractions:
                yield unused(capture.line, f"capture {name} of step {step.id}")


def _timeline_findings(workload: Workload, usage: _Usage) -> Iterator[Finding]:
    if workload.timeline is None:
        return
    for _, step in workload.steps():
        if step.count not in (None, rows := usage.rows[step.id]):
            what = f"step {step.id} has count {step.count}, but the timeline sends it {rows} times"
            yield Finding("error", workload.where(step.line), what, f"write count: {rows}")
    if usage.filler_cells:
        what = f"{usage.filler_cells:,} cells of the timeline are filler, not captured content"
        fix = "check that the target accepts filler there"
        yield Finding("warning", workload.where(workload.timeline.line), what, fix)


def _seed_findings(workload: Workload, usage: _Usage) -> Iterator[Finding]:
    addresses = [address.split(".") for address in usage.addresses]
    for name, seed in workload.seeds.items():
        fixed = [int(a[3][1:]) for a in addresses if len(a) == 4 and a[:2] == ["seed", name]]
        for dataset in (None, *(key for key, files in workload.datasets.items() if name in files)):
            try:
                rows = len(read_seed(workload, name, dataset))
            except InputError as error:
                yield _error(error)
                continue
            if fixed and rows <= max(fixed):
                file = workload.datasets[dataset][name] if dataset else seed.file
                what = f"seed {name} needs {max(fixed) + 1} rows, but {file} has {rows}"
                yield Finding("error", workload.where(seed.line), what, "add rows")


def _every_step(workload: Workload) -> Iterator[Step]:
    return (step for chain in (*workload.chains, *workload.setup_chains()) for step in chain.steps)


def _record_findings(workload: Workload) -> Iterator[Finding]:
    for name, kind in workload.records.items():
        if kind.file:
            try:
                read_records(workload, name)
            except InputError as error:
                yield _error(error)
        elif not (kind.lists or kind.search):
            what = f"nothing lists records of kind {name}, so their stand-ins will be sent"
            yield Finding("warning", workload.where(kind.line), what, "add lists: or file:")


def _file_findings(workload: Workload) -> Iterator[Finding]:
    for step in _every_step(workload):
        if not all(data_path(workload, name).is_file() for name in step.action.files()):
            what = f"step {step.id} sends a file that is missing"
            yield Finding("error", workload.where(step.line), what, "restore it, or import again")
    review = workload.source.get("review")
    if review and not data_path(workload, str(review)).is_file():
        fix = "restore it, or remove review: from source:"
        yield Finding("warning", str(workload.path), "the privacy report is missing", fix)


def _caveats(workload: Workload) -> Iterator[Finding]:
    for _, step in workload.steps():
        for what, fix in step.action.caveats():
            yield Finding("warning", workload.where(step.line), f"step {step.id} {what}", fix)
    for name, gen in workload.gens.items():
        if gen.kind == "filler":
            what = f"gen.{name} is filler, not captured content"
            fix = "check that the target accepts it, or send test data with body_file:"
            yield Finding("warning", workload.where(gen.line), what, fix)
