"""Checks that span a workload: chains fit their services, and every reference has a source."""

from __future__ import annotations

import dataclasses
import graphlib
import re
from collections.abc import Collection, Mapping

from replaykit.workload import walk
from replaykit.workload.checks.setup import check_setup, check_version
from replaykit.workload.filters import FILTERS
from replaykit.workload.implied.headers import spelled_out
from replaykit.workload.model import (
    Chain,
    Derive,
    Login,
    Parallel,
    RecordKind,
    Step,
    Think,
    Workload,
)
from replaykit.workload.syntax.mistakes import Mistake, closest, suggest
from replaykit.workload.template import SOURCES, Ref

MAX_DERIVE_PARTS = 200
TARGET_PARTS = ("origin", "host", "hostname")
_FORMS = {
    "got": "got.STEP.NAME",
    "seed": "seed.NAME.COLUMN",
    "target": "target.SERVICE.origin",
    "record": "record.KIND.KEY",
    **{source: f"{source}.NAME" for source in ("gen", "input", "now", "derive", "row")},
}


def link(workload: Workload) -> Workload:
    """The checked workload: each step has its service, and a derive follows those that it uses."""
    chains = tuple(_with_services(workload, chain) for chain in workload.chains)
    check_version(workload)
    workload = dataclasses.replace(
        workload,
        chains=chains,
        logins={
            name: dataclasses.replace(login, steps=_placed(workload, login, login.steps))
            for name, login in workload.logins.items()
        },
        records={
            name: dataclasses.replace(
                kind,
                lists=_placed(workload, kind, kind.lists),
                reads=_placed(workload, kind, kind.reads),
            )
            for name, kind in workload.records.items()
        },
    )
    workload = spelled_out(workload)
    _check_names(workload)
    check_setup(workload)
    _check_timeline(workload)
    _check_datasets(workload)
    for _, field in walk.fields(workload):
        for ref in field.value.refs:
            check_declared(workload, ref, field.value.line)
    workload = dataclasses.replace(workload, derives=_ordered(workload.derives))
    for chain in (*workload.chains, *workload.setup_chains()):
        _check_order(workload, chain)
    _check_setup_sources(workload)
    return workload


def _placed(
    workload: Workload, owner: Login | RecordKind, steps: tuple[Step, ...]
) -> tuple[Step, ...]:
    chain = Chain(line=owner.line, name="", items=steps, service=owner.service)
    return _with_services(workload, chain).steps


def _with_services(workload: Workload, chain: Chain) -> Chain:
    only = next(iter(workload.services)) if len(workload.services) == 1 else ""

    def placed(step: Step) -> Step:
        name, line = step.service or chain.service or only, (step if step.service else chain).line
        if name not in workload.services:
            what = f'there is no service "{name}"' if name else f"step {step.id} has no service"
            fix = suggest(name, workload.services, "declare it under services:")
            raise Mistake(what, line, fix, needle=name and f"service: {name}")
        service = workload.services[name]
        if service.protocol not in step.protocols:
            what = f"step {step.id} cannot be sent to {name}, which speaks {service.protocol}"
            raise Mistake(what, step.line, f"name a {' or '.join(step.protocols)} service")
        step.action.check(service, chain.order == "timeline")
        return dataclasses.replace(step, service=name)

    items = tuple(
        dataclasses.replace(item, steps=tuple(map(placed, item.steps)))
        if isinstance(item, Parallel)
        else placed(item)
        for item in chain.items
    )
    return dataclasses.replace(chain, items=items)


def _check_names(workload: Workload) -> None:
    seen: dict[tuple[str, ...], int] = {}

    def claim(line: int, kind: str, name: str, scope: str = "") -> None:
        if first := seen.get((kind, name, scope)):
            what = f'there is already a {kind} "{name}", on line {first}'
            raise Mistake(what, line, "rename one of them")
        seen[kind, name, scope] = line

    for chain in (*workload.chains, *workload.setup_chains()):
        claim(chain.line, "chain", chain.name)
        for step in chain.steps:
            claim(step.line, "step", step.id, "" if chain.order else chain.name)
    if not any(chain.weight for chain in workload.chains):
        raise Mistake("every chain has weight 0", workload.chains[0].line, "raise one of them")


def _check_timeline(workload: Workload) -> None:
    for chain in workload.chains:
        if chain.order and workload.timeline is None:
            fix = "add timeline:, or remove order:"
            raise Mistake(
                f"chain {chain.name} follows a timeline, but there is none", chain.line, fix
            )
        if workload.timeline and not chain.order:
            what = "a workload with a timeline cannot have inline chains"
            raise Mistake(what, chain.line, "add order: timeline, or move it to another workload")
        if chain.order and (chain.weight != 1 or chain.start or chain.user is not None):
            what = "a timeline's rows set the mix, the times and the users"
            raise Mistake(what, chain.line, "remove weight:, start: and user:")
        for item in chain.items if chain.order else ():
            if isinstance(item, Parallel) or item.think != Think():
                what = "a timeline's rows set the order and the times"
                raise Mistake(what, item.line, "remove think: and parallel:")
        if chain.row and not chain.order:
            raise Mistake(f"chain {chain.name} is not a timeline", chain.line, "remove row:")
        for step in () if chain.order else chain.steps:
            if step.row or step.share is not None or step.count is not None:
                what = f"step {step.id} is not in a timeline"
                raise Mistake(what, step.line, "remove row:, share: and count:")


def _check_datasets(workload: Workload) -> None:
    for name, files in workload.datasets.items():
        for seed in files.keys() - workload.seeds.keys():
            fix = suggest(seed, workload.seeds, "declare it under seed:")
            raise Mistake(
                f'dataset {name} replaces an unknown seed "{seed}"', 1, fix, None, f"{seed}:"
            )
    for load in (workload.load, *workload.profiles.values()):
        if load.dataset is not None and load.dataset not in workload.datasets:
            fix = suggest(load.dataset, workload.datasets, "declare it under datasets:")
            raise Mistake("there is no such dataset", load.line, fix, needle="dataset:")


def _mistake(what: str, ref: Ref, line: int, fix: str) -> Mistake:
    return Mistake(what, line, fix, needle=str(ref))


def _require(ref: Ref, index: int, known: Collection[str], line: int, what: str, fix: str) -> None:
    """The reference's name at `index` must be among `known`."""
    name = ref.names[index]
    if name in known:
        return
    if match := closest(name, known):
        names = (*ref.names[:index], match, *ref.names[index + 1 :])
        raise _mistake(what, ref, line, f"did you mean {ref._replace(names=names)}?")
    raise _mistake(what, ref, line, suggest(name, known, fix))


def check_declared(workload: Workload, ref: Ref, line: int) -> None:
    """All that does not depend on which step uses the reference."""
    if ref.source not in SOURCES:
        fix = suggest(ref.source, SOURCES, "write <<>> for a literal <<")
        raise _mistake("this reference has an unknown source", ref, line, fix)
    for name in ref.filters:
        if name not in FILTERS:
            raise _mistake(f'there is no filter "{name}"', ref, line, suggest(name, FILTERS))
    if "raw" in ref.filters[:-1]:
        raise _mistake("raw must be the last filter", ref, line, "move it to the end")
    fixed_row = (
        ref.source == "seed" and len(ref.names) == 3 and re.fullmatch(r"n\d{1,9}", ref.names[2])
    )
    numbered = (
        ref.source == "record"
        and len(ref.names) > 2
        and all(re.fullmatch(r"n\d{1,9}", name) for name in ref.names[2:])
    )
    if len(ref.names) != _FORMS[ref.source].count(".") and not fixed_row and not numbered:
        raise _mistake(f"{ref} is malformed", ref, line, f"write <<{_FORMS[ref.source]}>>")
    sections: dict[str, Collection[str]] = {
        "gen": workload.gens,
        "input": workload.inputs,
        "now": workload.nows,
        "derive": workload.derives,
        "seed": workload.seeds,
        "target": workload.services,
        "record": workload.records,
    }
    if ref.source in sections:
        section = {"target": "services", "record": "records"}.get(ref.source, ref.source)
        what = f'"{ref.names[0]}" is not declared under {section}:'
        _require(ref, 0, sections[ref.source], line, what, "declare it")
    if ref.source == "seed":
        what = f'seed {ref.names[0]} has no column "{ref.names[1]}"'
        _require(ref, 1, workload.seeds[ref.names[0]].columns, line, what, "add it to columns:")
    if ref.source == "record":
        what = f'a record of kind {ref.names[0]} has no key "{ref.names[1]}"'
        _require(ref, 1, workload.records[ref.names[0]].keys, line, what, "add it to keys:")
        if len(ref.names) > 3 + len(workload.ancestors(ref.names[0])):
            fix = "write one for each kind that it lies in, then its own"
            raise _mistake(f"{ref} has too many ordinals", ref, line, fix)
    if ref.source == "target":
        _require(ref, 1, TARGET_PARTS, line, f'a target has no "{ref.names[1]}"', "")


def _ordered(derives: Mapping[str, Derive]) -> dict[str, Derive]:
    uses = {
        name: [ref.names[0] for ref in derive.template.refs if ref.source == "derive"]
        for name, derive in derives.items()
    }
    try:
        order = list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1]
        what = f"derived values depend on each other: {' -> '.join(cycle[:10])}"
        raise Mistake(what, derives[cycle[0]].line, "derive one from something else") from None
    parts: dict[str, int] = {}
    for name in order:
        parts[name] = 1 + sum(parts[used] for used in uses[name])
        if parts[name] > MAX_DERIVE_PARTS:
            what = f"derive {name} expands to more than {MAX_DERIVE_PARTS} derived values"
            raise Mistake(what, derives[name].line, "build it from fewer")
    return {name: derives[name] for name in order}


def _check_order(workload: Workload, chain: Chain) -> None:
    earlier: dict[str, Step] = {}
    for item in chain.items:
        group = {step.id: step for step in (item.steps if isinstance(item, Parallel) else (item,))}
        for step in group.values():
            _check_slots(workload, step)
            for field in walk.step_fields(workload, chain, step):
                for ref in walk.reached(workload, field.value):
                    if ref.source == "row":
                        what = f'step {step.id} has no slot "{ref.names[0]}"'
                        _require(ref, 0, step.row, field.value.line, what, "declare it under row:")
                    elif ref.source == "got":
                        _check_got(chain, step, ref, field.value.line, earlier, group)
        earlier |= group


def _check_got(
    chain: Chain, step: Step, ref: Ref, line: int, earlier: dict[str, Step], group: Collection[str]
) -> None:
    producer = ref.names[0]
    what = f"step {step.id} uses a value that no earlier step captures"
    if chain.order:
        what = f"step {step.id} is in a timeline, where links go through rows"
        raise _mistake(what, ref, line, "write a <<row.SLOT>> whose cells name the capture")
    if producer in earlier:
        extractions = earlier[producer].action.capture
        _require(ref, 1, extractions, line, what, f"add a capture to step {producer}")
    elif producer == step.id:
        raise _mistake(what, ref, line, "a step cannot use its own captures")
    elif producer in group:
        raise _mistake(what, ref, line, f"{producer} runs in parallel; move it before the group")
    elif any(other.id == producer for other in chain.steps):
        raise _mistake(what, ref, line, f"{producer} comes later; move it before {step.id}")
    else:
        _require(ref, 0, earlier, line, what, "capture it in an earlier step of this chain")


def _check_setup_sources(workload: Workload) -> None:
    """Logins come before records, and a list or a read is sent alone."""
    for chain in workload.setup_chains():
        is_login = chain.name.startswith("logins.")
        for step in chain.steps:
            for ref in walk.step_refs(workload, chain, step):
                if ref.source == ("record" if is_login else "got"):
                    what = f"step {step.id} of {chain.name} cannot use a value of {ref.source}"
                    raise _mistake(what, ref, step.line, "use an input, or write the value")
    for login in workload.logins.values():
        steps = {step.id: step for step in login.steps}
        for template in login.gives.values():
            for ref in walk.reached(workload, template):
                what, line = "this login does not capture that value", template.line
                if ref.source in ("row", "record"):
                    raise _mistake(what, ref, line, "write <<got.STEP.NAME>>")
                if ref.source == "got":
                    _require(ref, 0, steps, line, what, "name one of its steps")
                    extractions = steps[ref.names[0]].action.capture
                    _require(ref, 1, extractions, line, what, "add the capture")


def _check_slots(workload: Workload, step: Step) -> None:
    for name, slot in step.row.items():
        for address in slot.sources:
            source, *names = address.split(".")
            if source == "got":
                known = any(
                    names[:1] == [other.id] and ".".join(names[1:]) in other.action.capture
                    for _, other in workload.steps()
                )
            elif source in ("gen", "input"):
                known = ".".join(names) in (workload.gens if source == "gen" else workload.inputs)
            elif source == "record":
                kind = workload.records.get(names[0]) if names else None
                known = kind is not None and ".".join(names[1:]) in kind.keys
            else:
                known = source in (*SOURCES, "filler", "fixed")
            if not known:
                what = f"slot {name} of step {step.id} draws on something that is not declared"
                raise Mistake(what, slot.line, "correct its from: list", needle=address)
