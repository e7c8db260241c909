"""A workload's operations: steps that differ only in their values, and how to reach each."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from replaykit.detect.names import Role, field_role
from replaykit.errors import InputError
from replaykit.replay.trials import Call, Script
from replaykit.workload.model import Chain, Step, Workload
from replaykit.workload.steps.http import HttpAction
from replaykit.workload.syntax.mistakes import suggest
from replaykit.workload.template import Template
from replaykit.workload.timeline.file import read_rows
from replaykit.workload.timeline.rows import Row

_MOST_SCRIPTS = 512
_ROWS_READ = 200_000
_MOST_PREREQUISITES = 50
# A number, or a word with a number in it that is too long to be `v2` or `oauth2`.
ID_LIKE = re.compile(r"\d+|(?=.*\d.*\d)[\w-]{4,}|[A-Za-z]+[-_]\d+")


@dataclass(eq=False)
class Operation:
    """Steps that differ only in their values. Each script reaches and sends one of them."""

    scripts: list[Script] = field(default_factory=list)
    count: int = 0  # Requests in the capture.

    @property
    def call(self) -> Call:
        return self.scripts[0].call

    @property
    def name(self) -> str:
        return self.call.name


def is_read(step: Step) -> bool:
    return isinstance(step.action, HttpAction) and step.action.method in ("GET", "HEAD", "OPTIONS")


def is_login(step: Step) -> bool:
    """Checking a password is slow on purpose, so a login is a poor default subject."""
    sources = [ref.address for sent in step.action.sent() for ref in sent.value.refs]
    sources += [source for slot in step.row.values() for source in slot.sources]
    inputs = (source[6:] for source in sources if source.startswith("input."))
    return not is_read(step) and any(field_role(name) is Role.PASSWORD for name in inputs)


def _outline(template: Template) -> tuple[str, ...]:
    text = "".join(part if isinstance(part, str) else "0" for part in template.parts)
    return tuple("*" if ID_LIKE.fullmatch(word) else word for word in re.split("[/?&=:]", text))


def signature(step: Step) -> Hashable:
    """What steps of one operation have in common."""
    sent = (f for f in step.action.sent() if f.place not in ("header", "cookie") and not f.is_name)
    status = step.action.expect.status if isinstance(step.action, HttpAction) else ()
    values = tuple((f.place, f.name, _outline(f.value)) for f in sent)
    return step.service, step.action.counts_as(), status, values


def find_operations(workload: Workload) -> list[Operation]:
    """In the order of their first use."""
    found: defaultdict[Hashable, Operation] = defaultdict(Operation)
    scripts = (
        _timeline_scripts(workload)
        if workload.timeline
        else itertools.chain(*map(_chain_scripts, workload.chains))
    )
    for kind, script in scripts:
        operation = found[kind]
        operation.count += 1
        # Late in a long session, a call costs more to reach and is no better a sample.
        cheap = len(script.before) <= _MOST_PREREQUISITES and operation.count <= _MOST_SCRIPTS
        if cheap or not operation.scripts:
            operation.scripts.append(script)
    return list(found.values())


def _chain_scripts(chain: Chain) -> Iterator[tuple[Hashable, Script]]:
    """A script for each step: the steps before it, less repeats that extract nothing."""
    earlier: list[tuple[Hashable, Call]] = []
    for step in chain.steps:
        kind, call = signature(step), Call(chain, step)
        before = (c for other, c in earlier if other != kind or c.step.action.capture)
        yield kind, Script(tuple(before), call, chain.user)
        if step.action.capture or not is_read(step) or all(kind != k for k, _ in earlier):
            earlier.append((kind, call))


def _timeline_scripts(workload: Workload) -> Iterator[tuple[Hashable, Script]]:
    """A script for each row: the session's earlier rows that extract, and one of each write."""
    steps = {step.id: (chain, step) for chain, step in workload.steps()}
    earlier: defaultdict[int, list[Call]] = defaultdict(list)
    openings: dict[int, Row] = {}
    for row in itertools.islice(read_rows(workload), _ROWS_READ):
        call, past = Call(*steps[row["step"]], row), earlier[row["session"]]
        opening = openings.setdefault(row["session"], row)
        before = tuple(c for c in past if c.step is not call.step or (c.row and c.row.get("keep")))
        # A request that was refused when it was captured does not do the operation's work.
        if not 400 <= row.get("status", 0) < 499:
            yield call.step.id, Script(before, call, opening.get("user"), opening)
        if row.get("keep") or not (is_read(call.step) or len(before) < len(past)):
            past.append(call)
        if row.get("last"):
            del earlier[row["session"]], openings[row["session"]]


def operation_named(operations: Sequence[Operation], name: str, option: str) -> Operation:
    """By `chain.step`, or by the step's id alone. That step's scripts come first."""
    for operation in operations:
        named = [s for s in operation.scripts if name in (s.call.name, s.call.step.id)]
        if named:
            rest = [script for script in operation.scripts if script.call is not named[0].call]
            operation.scripts = [named[0], *rest]
            return operation
    names = [operation.name for operation in operations]
    fix = suggest(name, names, "see the steps with: replaykit inspect WORKLOAD")
    raise InputError("the workload has no such step to experiment on", option, fix)
