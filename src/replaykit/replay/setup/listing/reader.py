"""Sending a kind's lists and reads, within set-up's budget of requests and time."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Final, NamedTuple, cast

from replaykit.fields.reply import Reply
from replaykit.replay.clock import now
from replaykit.replay.http.encoding import compile_target
from replaykit.replay.http.headers import literal
from replaykit.replay.session.pieces import Render, as_render
from replaykit.replay.session.probe import StepFailed, StepSkipped
from replaykit.replay.session.state import Session
from replaykit.replay.setup.logins import Logins
from replaykit.replay.setup.sender import Sender
from replaykit.replay.setup.state import Keys
from replaykit.traffic.exchange import to_text
from replaykit.workload.filters import FilterError
from replaykit.workload.model import Chain, Json, JsonObject, Slot, Step, Workload
from replaykit.workload.steps.http import HttpAction, JsonBody
from replaykit.workload.template import Ref, Template
from replaykit.workload.timeline.rows import Row
from replaykit.workload.walk import step_refs

LONGEST_S: Final = 600.0  # The time that listing may take in all.
_ATTEMPTS: Final = 3
_MOST_SILENCES: Final = 3  # Requests in a row with no reply, after which set-up stops reading.
# A read is compiled once. Each request passes its target and its page in as a row's slots.
_TARGET: Final = Template((Ref("row", ("target",), ("raw",)),))
_PAGE: Final = Template((Ref("row", ("page",)),))


class Scope(NamedTuple):
    """Who sends a read, and the records that it refers to, by kind."""

    account: int
    records: Mapping[str, Keys]

    def having(self, kind: str, keys: Keys) -> Scope:
        return Scope(self.account, {**self.records, kind: keys})


class PageTurn(NamedTuple):
    """A page other than the first: its path and query, and any paging value for the body."""

    target: str
    in_body: object = None


class ListPage(NamedTuple):
    reply: Reply
    target: str
    passed: bool  # Whether it met the step's `expect`.


class Read:
    """A list or a read of one kind."""

    def __init__(self, workload: Workload, kind: str, step: Step) -> None:
        action = step.action
        assert isinstance(action, HttpAction)
        self.kind, self.step, self.action = kind, step, action
        self.refs = list(dict.fromkeys(step_refs(workload, Chain(name="", items=()), step)))
        self.needs: dict[str, list[str]] = {}  # The keys that it takes, by kind.
        for ref in self.refs:
            if ref.source == "record":
                self.needs.setdefault(ref.names[0], []).append(ref.names[1])
        self.pages_in_body = action.json is not None or action.form is not None
        slots = {"target": Slot(type="string"), "page": Slot(type="json")}
        plain = replace(action, path=_TARGET, query=(), capture={})
        self.first = replace(step, action=plain, row=slots)
        param = step.pages.param if step.pages else None
        self.later = replace(self.first, action=_with_page(plain, param) if param else plain)


def _with_page(action: HttpAction, param: str) -> HttpAction:
    if action.form is not None:
        others = tuple(pair for pair in action.form if str(pair[0]) != param)
        return replace(action, form=(*others, (literal(param), _PAGE)))
    if action.json is None:
        return action
    tree = action.json.value
    path = param.split(".") if "." in param else _place_of(param, tree) or [param]
    return replace(action, json=JsonBody(_put(tree, path)))


def _place_of(name: str, tree: Json) -> list[str]:
    """Where a member of that name is, or else GraphQL's place for it."""
    members = {str(k): v for k, v in tree.members} if isinstance(tree, JsonObject) else {}
    if name in members:
        return [name]
    inner = ([key, *path] for key, value in members.items() if (path := _place_of(name, value)))
    return next(inner, ["variables", name] if "variables" in members else [])


def _put(tree: Json, path: list[str]) -> Json:
    if not path:
        return _PAGE
    members = dict(tree.members) if isinstance(tree, JsonObject) else {}
    key = literal(path[0])
    return JsonObject(tuple((members | {key: _put(members.get(key), path[1:])}).items()))


class ListReader:
    def __init__(self, workload: Workload, sender: Sender, logins: Logins, budget: int) -> None:
        self.left = budget
        self.reserved = 0  # The part of the budget that is kept for kinds still to come.
        self.stopped = ""  # Why listing was cut short, if it was.
        self.faults: dict[str, dict[str, str]] = {}  # Why lists failed, by kind and step.
        self._workload, self._sender, self._logins = workload, sender, logins
        self._budget, self._deadline, self._silences = budget, now() + LONGEST_S, 0
        self._targets: dict[Read, Render] = {}

    @property
    def is_spent(self) -> bool:
        if self._silences >= _MOST_SILENCES:
            self.stopped = "the target stopped answering"
        elif now() > self._deadline:
            self.stopped = f"its {LONGEST_S / 60:.0f} minutes ran out"
        elif self.left <= self.reserved:
            self.stopped = f"its budget of {self._budget:,} reads ran out"
        else:
            return False
        return True

    def session(self, read: Read, scope: Scope) -> Session:
        """A session in which the step's references to records have the scope's values."""
        session = self._sender.session(scope.account)
        for ref in read.refs:
            if ref.source == "record" and ref.names[1] in scope.records.get(ref.names[0], ()):
                session.values[ref.address] = scope.records[ref.names[0]][ref.names[1]]
        return session

    def value(self, template: Template, read: Read, scope: Scope) -> object:
        with contextlib.suppress(StepSkipped, StepFailed, FilterError):
            return self._sender.values.value(template)(self.session(read, scope))
        return None

    def target(self, read: Read, scope: Scope) -> str | None:
        """The path and query of the first page; None if the scope lacks a key that it takes."""
        if any(k not in scope.records.get(kind, ()) for kind, ks in read.needs.items() for k in ks):
            return None
        try:
            if read not in self._targets:
                path, query = read.action.path, read.action.query
                piece = compile_target(self._sender.values, read.step, path, query)
                self._targets[read] = as_render(piece)
            with contextlib.closing(self.session(read, scope)) as session:
                return to_text(self._targets[read](session))
        except (StepSkipped, StepFailed, FilterError):
            return None

    async def get(self, read: Read, scope: Scope, turn: PageTurn | None = None) -> ListPage | None:
        """None if it could not be sent, or if the budget is spent."""
        target = turn.target if turn else self.target(read, scope)
        in_body, page = turn.in_body if turn else None, None
        for attempt in range(_ATTEMPTS):
            if target is None or self.is_spent:
                break
            self.left -= 1
            with contextlib.closing(self.session(read, scope)) as session:
                names = self._workload.records[read.kind].login
                self._logins.give_cookies(session, scope.account, names)
                # This is no line of a timeline, and only fills the step's slots.
                session.row = cast(Row, {"row": {"target": target, "page": in_body}})
                step = read.first if in_body is None else read.later
                answer = await self._sender.send(step, session)
            page = ListPage(answer.reply, target, answer.failure is None)
            silent = answer.failure is not None and answer.failure.kind == "timeout"
            self._silences = self._silences + 1 if silent else 0
            if answer.failure and not turn and read.step in self._workload.records[read.kind].lists:
                fault = f"expected {answer.failure.expected}, got {answer.failure.got}"
                self.faults.setdefault(read.kind, {}).setdefault(read.step.id, fault)
            if not answer.is_transient or attempt + 1 == _ATTEMPTS:
                break
            await asyncio.sleep(answer.pause(attempt))
        return page
