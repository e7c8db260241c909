"""Sessions driven by hand: each is brought up to one step, and a group is then released at once."""

from __future__ import annotations

import asyncio
import itertools
import secrets
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from replaykit.replay.clock import now
from replaykit.replay.drivers import driver_class
from replaykit.replay.plan import Plan
from replaykit.replay.session.executor import Executor, PreparedStep
from replaykit.replay.session.probe import NOT_AS_MEANT, Probe, StepFailed, StepSkipped
from replaykit.replay.session.state import Session, logins_named
from replaykit.workload.model import Chain, Step, Workload
from replaykit.workload.template import Ref
from replaykit.workload.timeline.rows import Row

_MISSING = StepFailed("capture_missing", "request", "a value from an earlier step", "none")


@dataclass(frozen=True, eq=False)
class Call:
    """A step of a chain, or one row of a timeline."""

    chain: Chain
    step: Step
    row: Row | None = None

    @property
    def name(self) -> str:
        return f"{self.chain.name}.{self.step.id}"


class Script(NamedTuple):
    """A call, and what its session must have done first."""

    before: tuple[Call, ...]
    call: Call
    user: int | None = None
    opening: Row | None = None  # Its session's first row, in a timeline.


class Sent(NamedTuple):
    call: Call
    probe: Probe
    failure: StepFailed | None
    began: float  # Where its latency counts from.
    lag_s: float = 0.0  # From when its group was due until all of it was written.

    @property
    def lacked(self) -> str:
        """In words, if the request was not as meant."""
        is_excused = self.failure and self.failure.kind == NOT_AS_MEANT
        return str(self.probe.lack) if is_excused else ""

    @property
    def latency_ms(self) -> float:
        return max(self.probe.done - self.began, 0.0) * 1000


@dataclass
class TrialSession:
    session: Session
    done: tuple[Call, ...] = ()
    failed: list[Sent] = field(default_factory=list)  # Among `done`.
    has_begun: bool = False


class Shot(NamedTuple):
    """One request to release. `pins` replace the values of references, for this request only."""

    client: TrialSession
    call: Call
    pins: Mapping[Ref, object]


class _Witness:
    """Hands each outcome back to the task that made the request."""

    def __init__(self) -> None:
        self.seen: dict[int, tuple[Probe, StepFailed | None]] = {}

    def finished(
        self,
        step: PreparedStep,
        session: Session,
        due: float,
        ready: float,
        probe: Probe,
        failure: StepFailed | None,
    ) -> None:
        self.seen[id(asyncio.current_task())] = probe, failure

    def skipped(self, step: PreparedStep, session: Session) -> None:
        self.seen[id(asyncio.current_task())] = Probe(), _MISSING


class Releaser:
    """Make it inside the running loop, and close it."""

    def __init__(self, workload: Workload, plan: Plan) -> None:
        self.failed_on_the_way: Counter[str] = Counter()  # By step.
        self.has_people = bool(plan.logins or plan.bindings)
        self.released = 0
        self.not_as_meant: Counter[str] = Counter()  # Among the released, by what they lacked.
        self._witness = _Witness()
        self._executor = Executor(workload, plan, secrets.token_hex(8), self._witness)
        self._workload = workload
        self._indexes = itertools.count()
        self._compiled = {id(step.model): step for step in self._executor.steps.values()}

    def close(self) -> None:
        self._executor.close()

    def new_client(self, user: int | None) -> TrialSession:
        # An iteration of its own, so that no two sessions share a fresh value.
        index = next(self._indexes)
        return TrialSession(Session(index, index, time.time(), user))

    async def begin(self, client: TrialSession, script: Script) -> None:
        """Log a client in as the script's session began, unless it has begun already."""
        if client.has_begun:
            return
        client.has_begun, chain, row = True, script.call.chain, script.opening
        names = logins_named(row) if row else chain.login
        is_own = bool(row.get("own_login")) if row else chain.own_login
        await self._executor.begin(client.session.at_row(row), names, is_own)

    async def advance(
        self, client: TrialSession, calls: Sequence[Call], pins: Mapping[Ref, object]
    ) -> None:
        """Make those of `calls` that the client has not, with no pauses. `pins` stay in force."""
        for call in calls[len(client.done) :]:
            client.session.values.update({ref.address: value for ref, value in pins.items()})
            sent = await self._send(Shot(client, call, {}))
            client.done += (call,)
            if sent.failure:
                client.failed.append(sent)
                self.failed_on_the_way[call.name] += 1

    def value(self, shot: Shot, ref: Ref) -> object:
        """What the reference stands for in this request; None if it has no value."""
        try:
            return self._executor.values.reference(ref)(_view(shot))
        except (StepSkipped, StepFailed):
            return None

    async def release(self, shots: Sequence[Shot], due: float = 0.0) -> list[Sent]:
        """Send them together at `due`, and wait for every reply."""
        due = max(due, now())
        await self._executor.clock.sleep_until(due)
        began, replies = now(), asyncio.gather(*map(self._send, shots))
        await asyncio.sleep(0)
        handed_over, answers = now(), await replies
        # HTTP/1.1 writes the requests on its open connections only after that turn of the loop.
        written = (
            probe.sent for _, probe, *_ in answers if probe.held and not (probe.dial or probe.polls)
        )
        released = max([handed_over, *written])
        # Replies are hardly read until the last request is written, and reading takes about as
        # long as writing did. One read by then may have waited for us, which is not latency.
        first_reads = released + (released - began)
        self.released += len(answers)
        self.not_as_meant.update(filter(None, (sent.lacked for sent in answers)))
        return [
            sent._replace(
                began=max(sent.began, released) if sent.probe.done < first_reads else sent.began,
                lag_s=released - due,
            )
            for sent in answers
        ]

    async def _send(self, shot: Shot) -> Sent:
        await self._executor.perform(self._compile(shot.call), _view(shot))
        probe, failure = self._witness.seen.pop(id(asyncio.current_task()))
        return Sent(shot.call, probe, failure, probe.sent)

    def _compile(self, call: Call) -> PreparedStep:
        """A call's step may be an altered copy of the workload's."""
        step = call.step
        if id(step) not in self._compiled:
            versions = self._executor.values.plan.http_versions
            kind = driver_class(step, versions.get(step.service, ""))
            perform = self._executor.drivers[kind, step.service].prepare(call.chain, step)
            self._compiled[id(step)] = PreparedStep(0, call.name, step, perform)
        return self._compiled[id(step)]


def _view(shot: Shot) -> Session:
    session, row = shot.client.session, shot.call.row
    if row is None and not shot.pins:
        return session
    view = session.at_row(row)
    cells = {ref.names[0]: value for ref, value in shot.pins.items() if ref.source == "row"}
    view.row = row and {**row, "row": {**row.get("row", {}), **cells}}
    if shot.pins:
        view.values = session.values | {ref.address: value for ref, value in shot.pins.items()}
    return view
