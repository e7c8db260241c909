"""Runs a workload twice, and pairs each live exchange with the recorded one."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final

from replaykit.compiler.apply.directed import request_nodes
from replaykit.compiler.apply.journal import JournalEntry, ValueDecision
from replaykit.compiler.pipeline import Workings
from replaykit.correlate.replies import recorded_reply
from replaykit.fields.http import part_nodes, parts_after_path, set_cookies
from replaykit.fields.reply import Reply
from replaykit.replay.http.head import all_headers
from replaykit.replay.plan import Plan
from replaykit.replay.run import prepare, run
from replaykit.replay.session.executor import PreparedStep
from replaykit.replay.session.probe import Probe, StepFailed
from replaykit.replay.session.state import Session
from replaykit.replay.setup.sender import split_reply
from replaykit.results.model import Result
from replaykit.traffic.exchange import Exchange, Flag, to_text
from replaykit.workload.model import Chain, Load, Parallel, Step, Workload

ITERATIONS: Final = 2  # A name that must be unique collides only the second time.
_MAX_REPLY_BYTES: Final = 2 << 20  # A longer reply is judged by the step's expectations alone.
_NO_REPLY: Final = Reply(0, (), b"", {})


@dataclass
class Played:
    """One request of one iteration."""

    entry: JournalEntry
    step: str  # chain.step
    model: Step
    failure: StepFailed | None
    request: Exchange | None  # As it was sent, if it is HTTP.
    reply: Reply

    @cached_property
    def recorded(self) -> Reply:
        return recorded_reply(self.entry.exchange) if self.entry.exchange else _NO_REPLY

    @property
    def never_finished(self) -> bool:
        """Whether a poll ran out its deadline. The job may have failed, or only be slow."""
        return bool(self.failure and self.failure.phase == "until")

    @property
    def has_recorded_body(self) -> bool:
        exchange = self.entry.exchange
        lacking = Flag.REPLY_BODY_MISSING | Flag.FROM_LOG | Flag.ENDLESS
        return bool(exchange and exchange.reply_body and not exchange.flags & lacking)

    def sent(self, decision: ValueDecision) -> str | None:
        """What was sent in place of a recorded value."""
        if isinstance(decision.result, str):
            return decision.result
        return self._counterparts.get((decision.node.address, decision.node.text))

    @cached_property
    def _counterparts(self) -> dict[tuple[str, str], str]:
        if not (self.request and self.entry.exchange):
            return {}
        live, recorded = _values(self.request), _values(self.entry.exchange)
        return {(place[0], text): live[place] for place, text in recorded.items() if place in live}


def _values(request: Exchange) -> dict[tuple[str, int], str]:
    """A request's values, by their address and their occurrence at that address."""
    path, _, query = request.target.partition("?")
    pairs = enumerate(itertools.pairwise(path.split("/")), 1)
    parts = [("path", f"{n}/{before}", raw) for n, (before, raw) in pairs if raw]
    parts += parts_after_path(request, query)
    seen: Counter[str] = Counter()
    values = {}
    for node in request_nodes([root for part in parts for root in part_nodes(part)]):
        seen[node.address] += 1
        values[node.address, seen[node.address]] = node.text
    return values


@dataclass
class Iterations:
    """Both iterations of one run. Each holds its requests by their line in the capture."""

    result: Result
    played: list[dict[int, Played]]
    is_set_up: bool


def run_iterations(workload: Workload, plan: Plan, workings: Workings) -> Iterations:
    kept = plan.load
    load = Load(iterations=ITERATIONS, concurrency=1, speed=0.0, connections=kept.connections)
    plan = replace(plan, load=replace(load, dataset=kept.dataset), debug=True, on_setup=None)
    observer, plan = _Observer(workings), prepare(workload, plan)
    result = run(workload, plan, observer=observer)
    lines = {name: line for line, name in workings.login_steps.items()}
    for name, step, reply, failure in plan.prepared.refused_login if plan.prepared else ():
        entry = workings.entries[lines[name]]
        observer.played[0][entry.line] = Played(entry, name, step, failure, None, reply)
    if result.stopped == "interrupted":
        raise KeyboardInterrupt
    played = [dict(sorted(each.items())) for each in observer.played]
    return Iterations(result, played, is_set_up=not (plan.prepared and plan.prepared.failure))


def impatient(workload: Workload, patience: Mapping[str, float]) -> Workload:
    """The workload with shorter deadlines for the polling steps that `patience` names."""

    def hurried(chain: Chain, step: Step) -> Step:
        seconds = patience.get(f"{chain.name}.{step.id}")
        if not (seconds and step.until):
            return step
        return replace(step, until=replace(step.until, within=min(seconds, step.until.within)))

    def items(chain: Chain) -> Iterator[Step | Parallel]:
        for item in chain.items:
            if isinstance(item, Step):
                yield hurried(chain, item)
            else:
                yield replace(item, steps=tuple(hurried(chain, step) for step in item.steps))

    chains = tuple(replace(chain, items=tuple(items(chain))) for chain in workload.chains)
    return replace(workload, chains=chains) if patience else workload


class _Observer:
    def __init__(self, workings: Workings) -> None:
        self.played: list[dict[int, Played]] = [{} for _ in range(ITERATIONS)]
        self._entries = workings.entries
        self._line_of_step = {name: line for line, name in workings.load_steps.items()}

    def finished(
        self,
        step: PreparedStep,
        session: Session,
        due: float,
        ready: float,
        probe: Probe,
        failure: StepFailed | None,
    ) -> None:
        line = session.row["line"] if session.row else self._line_of_step.get(step.name, 0)
        if entry := self._entries.get(line):
            sent, received = probe.dialogue if probe.dialogue and probe.status else (b"", b"")
            self.played[session.iteration][line] = Played(
                entry, step.name, step.model, failure, _request(sent),
                _reply(probe.status, received),
            )  # fmt: skip

    def skipped(self, step: PreparedStep, session: Session) -> None:
        pass


def _request(wire: bytes) -> Exchange | None:
    head, _, body = wire.partition(b"\r\n\r\n")
    method, target, *_ = [*to_text(head.partition(b"\r\n")[0]).split(" "), ""]
    headers = tuple(all_headers(head + b"\n"))
    return Exchange(0, 0, 0, "", "", method, target, headers, 0, body=body) if target else None


def _reply(status: int, wire: bytes) -> Reply:
    headers, body = split_reply(wire)
    kept = body if len(body) <= _MAX_REPLY_BYTES else b""
    return Reply(status, headers, kept, dict(set_cookies(headers)))
