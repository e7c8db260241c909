"""Checks of the names that `logins` and `records` use, and of the version that new syntax needs."""

from __future__ import annotations

import graphlib
from collections.abc import Collection, Iterator

from replaykit.workload.model import Chain, RecordKind, Workload
from replaykit.workload.syntax.mistakes import Mistake, suggest


def check_version(workload: Workload) -> None:
    if workload.version == 1:
        for line, key in _newer_syntax(workload):
            what = f'"{key}" needs version 2 of the workload format'
            raise Mistake(what, line, 'write "replaykit: 2" at the top', needle=key)


def _newer_syntax(workload: Workload) -> Iterator[tuple[int, str]]:
    yield from ((max(login.line - 2, 1), "logins") for login in workload.logins.values())
    yield from ((max(kind.line - 2, 1), "records") for kind in workload.records.values())
    if not workload.bind:
        yield 1, "bind"
    yield from ((each.line, "also") for each in workload.inputs.values() if each.also)
    for service in workload.services.values():
        if getattr(service, "headers_missing", False):
            yield service.line, "headers_missing"
        if getattr(service, "browser", None):
            yield service.line, "browser"
        if service.captured_hosts:
            yield service.line, "captured_hosts"
    for chain in workload.chains:
        yield from (
            (chain.line, key) for key in ("login", "own_login", "row") if getattr(chain, key)
        )
        for step in chain.steps:
            if getattr(step.action, "headers_from_here", ()):
                yield step.line, "headers_from_here"
            if getattr(step.action, "web", ""):
                yield step.line, "web"
            if step.until:
                yield step.until.line, "until"
            yield from ((c.line, "optional") for c in step.action.capture.values() if c.optional)
            if getattr(step.action, "submit", None):
                yield step.action.line, "submit"
            for capture in step.action.capture.values():
                how = getattr(capture, "extractor", None)
                newer = ("inside", "route", "form")
                yield from ((capture.line, key) for key in newer if getattr(how, key, None))
            yield from ((slot.line, "from") for slot in step.row.values() if slot.shares)


def _require(name: str, known: Collection[str], what: str, line: int, fix: str) -> None:
    if name not in known:
        raise Mistake(f'there is no {what} "{name}"', line, suggest(name, known, fix), needle=name)


def check_setup(workload: Workload) -> None:
    logins, kinds = workload.logins, workload.records
    for login in logins.values():
        for name, value in login.gives.items():
            _require(name, workload.inputs, "input", value.line, "declare it under input:")
    users: list[Chain | RecordKind] = [*workload.chains, *kinds.values()]
    for user in users:
        for name in user.login:
            _require(name, logins, "login", user.line, "declare it under logins:")
    for chain in workload.chains:
        if chain.order and (chain.login or chain.own_login):
            what = "a timeline's rows say which sessions begin logged in"
            raise Mistake(what, chain.line, "remove login: and own_login:")
    steps = {
        name for chain, step in workload.steps() for name in (step.id, f"{chain.name}.{step.id}")
    }
    for kind in kinds.values():
        if kind.parent:
            _require(kind.parent, kinds, "kind of record", kind.line, "declare it under records:")
        if kind.made_by:
            _require(kind.made_by, steps, "step", kind.line, "name the step that makes one")
        for address in kind.stand_ins:
            _require(address.partition(".")[0], kind.keys, "key", kind.line, "add it to keys:")
    parents = {name: [kind.parent] for name, kind in kinds.items() if kind.parent}
    try:
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        what = f"kinds of record lie inside each other: {' -> '.join(cycle[:10])}"
        raise Mistake(what, kinds[cycle[0]].line, "remove one in:") from None
