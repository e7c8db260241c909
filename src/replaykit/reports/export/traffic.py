"""One iteration of a workload as requests and replies, rendered by replay's code with no socket."""

from __future__ import annotations

import contextlib
import itertools
import secrets
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Final, NamedTuple

from replaykit.correlate.entities import is_id_name
from replaykit.protocols.registry import protocol_of_step
from replaykit.replay.http.cookies import CookieJar
from replaykit.replay.http.request import Request, RequestTemplate
from replaykit.replay.plan import Plan, make_plan
from replaykit.replay.session.pieces import has_cell
from replaykit.replay.session.probe import Probe, StepFailed, StepSkipped
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values, optional_slot
from replaykit.replay.setup.state import Bindings
from replaykit.replay.targets import Target
from replaykit.reports.export.placeholders import (
    FIRST_NUMBER,
    named,
    submitted_extractions,
    used_as_numbers,
)
from replaykit.reports.export.replies import ReplyDraft, Response, expected_status
from replaykit.reports.export.schedule import ScheduledStep, turns
from replaykit.workload.filters import FilterError, as_text
from replaykit.workload.model import Extraction, Step, Workload
from replaykit.workload.steps.http import HttpAction, HttpExtraction

DOMAIN: Final = "replaykit.example"

_UNRENDERABLE: Final = (StepFailed, StepSkipped, FilterError)


class Exported(NamedTuple):
    start_us: int  # Since the epoch.
    session: int
    step: str  # chain.step
    target: Target
    wire: bytes
    request: Request
    response: Response


class SessionEnd(NamedTuple):
    start_us: int  # Of its last step.
    session: int


class Traffic:
    """Iterate it once. Afterwards, its counts say what was written and what was not."""

    def __init__(self, workload: Workload, keep_https: bool) -> None:
        # Nothing is consumed here, so no session need wait for a row of its own.
        seeds = {name: replace(seed, use="shared") for name, seed in workload.seeds.items()}
        self.workload = workload = replace(workload, seeds=seeds)
        self.requests = self.sessions = 0
        self.left_out: Counter[str] = Counter()
        self.caveats: Counter[str] = Counter()
        self.began_us = int(time.time()) * 1_000_000
        self._submitted = submitted_extractions(workload)
        self._numeric = used_as_numbers(workload)
        self._numbers = itertools.count(FIRST_NUMBER)
        inputs = {
            name: str(next(self._numbers)) if f"input.{name}" in self._numeric else named(name)
            for name in workload.inputs
        }
        self.targets = _targets(workload, keep_https)
        plan = make_plan(workload, workload.load, self.targets, inputs, setup=False)
        plan = replace(plan, bindings=self._placeholder_records(plan))
        self._values = Values(workload, plan, secrets.token_hex(8))
        self._borrowed = plan.borrowed
        self._shared: dict[tuple[int, str], object] = {}
        if steps := sum(len(chain.steps) for chain in workload.setup_chains()):
            self.left_out["steps of set-up"] = steps
        self._templates: dict[str, RequestTemplate] = {}

    def __iter__(self) -> Iterator[Exported | SessionEnd]:
        active: set[int] = set()
        for turn in turns(self.workload):
            index = turn.session.index
            if exported := self._take(turn):
                self.requests += 1
                self.sessions += index not in active
                active.add(index)
                yield exported
            if turn.is_last and index in active:
                active.remove(index)
                yield SessionEnd(self.began_us + turn.at_us, index)

    def _placeholder_records(self, plan: Plan) -> Bindings:
        """Each record has its stand-ins, and a placeholder for any key that has none."""
        assert plan.demand
        plan.demand.add_spares(1, [0], 1)
        bindings = Bindings()
        for name, wants in plan.demand.wants.items():
            types = self.workload.records[name].keys
            bindings.shared[name] = {
                n: {key: self._key(name, types[key]) for key in want.keys} | want.stand_ins
                for n, want in wants.items()
            }
        return bindings

    def _key(self, kind: str, declared: str) -> object:
        number = next(self._numbers)
        return number if declared in ("int", "number") else named(kind, number)

    def _take(self, turn: ScheduledStep) -> Exported | None:
        step, action, row = turn.step, turn.step.action, turn.session.row
        line = row["line"] if row else 0
        lent = (key for key in self._borrowed.get(line, ()) if key in self._shared)
        turn.session.values.update((key, self._shared[key]) for key in lent)
        exported = None
        if not isinstance(action, HttpAction):
            self.left_out[f"{self._protocol(step)} steps"] += 1
        else:
            try:
                exported = self._exchange(turn, action)
            except _UNRENDERABLE:
                self.left_out["requests that placeholders do not fit"] += 1
        for name, capture in action.capture.items():
            key = turn.session.key_of(step.id, name)
            if turn.session.wants(name) and key not in turn.session.values:
                turn.session.values[key] = self._candidates(name, capture)[0]
                if exported:
                    self.caveats["captured values that their reply does not show"] += 1
            if row and "share" in row and key in turn.session.values:
                self._shared[line, name] = turn.session.values[key]
        return exported

    def _protocol(self, step: Step) -> str:
        protocol = self.workload.services[step.service].protocol
        return protocol_of_step(step.key).name if protocol == "http" else protocol

    def _exchange(self, turn: ScheduledStep, action: HttpAction) -> Exported:
        step, session, name = turn.step, turn.session, f"{turn.chain.name}.{turn.step.id}"
        if name not in self._templates:
            self._templates[name] = RequestTemplate(self._values, turn.chain, step, action)
        template = self._templates[name]
        wire, path = template.wire(session, Probe())
        request = template.parts(wire, path)
        response = self._reply(step, action, session)
        for header, value in response.headers:
            if header == b"Set-Cookie" and template.jar:
                jar = session.values.setdefault(template.jar, CookieJar())
                jar.store(value, request.target, template.site)
        if action.body_missing:
            self.caveats["requests whose body the capture lacked"] += 1
        start_us, target = self.began_us + turn.at_us, self.targets[step.service]
        return Exported(start_us, session.index, name, target, wire, request, response)

    def _reply(self, step: Step, action: HttpAction, session: Session) -> Response:
        expect, values = action.expect, self._values
        recorded = session.row.get("status", 0) if session.row else 0
        draft = ReplyDraft(action.method, expected_status(expect, recorded), expect)
        with contextlib.suppress(
            *_UNRENDERABLE
        ):  # An expectation may use what is not yet captured.
            for header, template in expect.headers.items():
                draft.add_header(header, as_text(values.value(template)(session)))
            for path, node in expect.json.items():
                draft.add_json(path, values.tree(node)(session))
            for template in expect.contains:
                draft.add_text(as_text(values.value(template)(session)))
        for name, capture in action.capture.items():
            if session.wants(name):
                self._offer(draft, step, name, capture, session)
        return draft.finish()

    def _offer(
        self, draft: ReplyDraft, step: Step, name: str, capture: HttpExtraction, session: Session
    ) -> None:
        siblings = {
            key: self._values.value(template)(session)
            for key, template in capture.where.items()
            if has_cell(session, optional_slot(step, template))
        }
        if capture.extractor.form:
            token, sender = named(name, next(self._numbers)), self._submitted.get((step.id, name))
            with contextlib.suppress(ValueError):
                session.keep(step.id, name, draft.offer_form(capture.extractor, token, sender))
            return
        for value in self._candidates(name, capture):
            with contextlib.suppress(ValueError):
                draft.offer(value, capture.extractor, siblings)
                session.keep(step.id, name, value)
                return

    def _candidates(self, name: str, capture: Extraction) -> list[object]:
        """The values that could stand for one capture, best first."""
        if getattr(getattr(capture, "extractor", None), "form", None):
            return [[]]
        if any(name == submitted for _, submitted in self._submitted):
            return [{}]
        number = next(self._numbers)
        kind = getattr(getattr(capture, "extractor", capture), "type", "any")
        if kind in ("int", "number"):
            return [number]
        if f"got.{name}" in self._numeric or (kind == "any" and is_id_name(name)):
            return [str(number)]
        return [named(name, number), str(number)]


def _targets(workload: Workload, keep_https: bool) -> dict[str, Target]:
    """A reserved name for each service: an export must not point a tool at production."""
    targets = {}
    for name, service in workload.services.items():
        secure = keep_https and (service.captured_from or "").startswith("https:")
        host = f"{name.replace('_', '-').strip('-') or 'service'}.{DOMAIN}"
        targets[name] = Target("https", host, 443) if secure else Target("http", host, 80)
    return targets
