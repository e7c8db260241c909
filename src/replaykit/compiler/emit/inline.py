"""A small capture as chains: one for each session, with its steps written out in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from replaykit.compiler.draft import Document, sources_in
from replaykit.compiler.emit.declarations import Declarations
from replaykit.compiler.emit.precedence import parallel_groups
from replaykit.compiler.emit.sessions import SessionRows
from replaykit.compiler.emit.steps import Step, StepSequence, WorkloadBody, name_steps, step_names
from replaykit.compiler.http.browser import (
    LEAST_REQUESTS,
    Visits,
    is_from_a_page,
    is_navigation,
)
from replaykit.compiler.http.compiler import Http
from replaykit.compiler.http.names import has_no_words
from replaykit.compiler.request import Request
from replaykit.correlate.logins.model import Accounts
from replaykit.correlate.sources import InputRef, Link
from replaykit.sanitize.gate import Gate
from replaykit.traffic.exchange import Flag
from replaykit.workload.units import format_duration, rounded

MAX_SESSIONS = 20
MAX_STEPS = 300
MAX_BODY_MEMBERS = 100_000  # Far more would pass the limit on the size of a workload.
_LEAST_THINK_US = 2000


class InlineBuilder:
    def __init__(
        self, services: Mapping[str, str], gate: Gate, accounts: Accounts, sessions: int
    ) -> None:
        self._rows = SessionRows(accounts, sessions)
        self._services, self._gate = services, gate
        self.declarations = Declarations(services, _any_step, gate)
        self._sessions: dict[int, list[Request]] = {}

    def add(self, request: Request) -> None:
        number = self._rows.add(request)
        self._sessions.setdefault(number, []).append(request)
        sources = (source for item in request.draft.items for source in sources_in(item.tree))
        self._rows.note_sources(
            number, [f"input.{s.name}" for s in sources if isinstance(s, InputRef)]
        )

    def finish(self) -> WorkloadBody:
        of_line: dict[int, str] = {}
        body = WorkloadBody(step_of_line=lambda line: of_line.get(line, ""))
        sessions = list(self._sessions.values())
        several_people = len({requests[0].person for requests in sessions}) > 1
        browsed = self._browsed_services()
        for number, requests in enumerate(sessions, 1):
            self.declarations.chain = number
            origins = Counter(self._services[request.exchange.origin] for request in requests)
            service = origins.most_common(1)[0][0]
            name = f"session_{number}" if len(sessions) > 1 else "session"
            chain: Document = {"chain": name, "service": service}
            if offset_us := requests[0].exchange.start_us - sessions[0][0].exchange.start_us:
                chain["start"] = format_duration(round(offset_us / 1e6, 3))
            chain |= self._rows.opening(number - 1, with_user=several_people)
            written = self._write_steps(requests, browsed)
            for line, step in written.steps.items():
                of_line[line] = f"{name}.{step.name}"
                own = self._services[step.route.origin]
                body.add(chain, step, written.documents[line], own)
            chain["steps"] = _entries(requests, written)
            body.chains.append(chain)
        return body

    def _browsed_services(self) -> set[str]:
        """Those to which a browser sent enough requests. A log keeps too few of its headers."""
        counts = Counter(
            self._services[request.exchange.origin]
            for requests in self._sessions.values()
            for request in requests
            if type(request.compiler) is Http
            and not request.exchange.flags & Flag.FROM_LOG
            and is_from_a_page(request.exchange)
        )
        return {service for service, count in counts.items() if count >= LEAST_REQUESTS}

    def _write_steps(self, requests: list[Request], browsed: set[str]) -> StepSequence:
        # Names come first, since templates refer to earlier steps by name.
        steps = {request.line: Step.of(request) for request in requests}
        dry_run = Declarations(self._services, _any_step, self._gate)
        actions = {r.line: steps[r.line].action(r.draft.items, dry_run) for r in requests}
        name_steps(zip(steps.values(), _words(requests, actions), strict=True))
        tab = Visits()
        visits = {
            request.line: tab.of(request.exchange, actions[request.line]["headers"])
            for group in parallel_groups(requests)
            for request in _as_written(group, steps)
            if type(request.compiler) is Http and self._services[request.exchange.origin] in browsed
        }
        written = StepSequence(self.declarations, self._gate)
        for request in requests:
            draft, visit = request.draft, visits.get(request.line)
            items = visit.items(draft.items) if visit else draft.items
            document = written.add(request.line, steps[request.line], items)
            if visit:
                visit.describe(document, self._services[request.exchange.origin])
        written.complete()
        return written


def _any_step(link: Link) -> tuple[str, str]:
    """For templates that are only looked at, before the steps have names."""
    return "step", "capture"


def _entries(requests: list[Request], written: StepSequence) -> list[Document]:
    """A chain's steps and parallel groups, each with the pause before it."""
    entries: list[Document] = []
    idle_since = requests[0].exchange.start_us
    for group in parallel_groups(requests):
        steps = [written.documents[request.line] for request in _as_written(group, written.steps)]
        entry = steps[0] if len(steps) == 1 else {}
        if (think_us := group[0].exchange.start_us - idle_since) >= _LEAST_THINK_US:
            entry["think"] = format_duration(rounded(think_us / 1e6))
        if len(steps) > 1:
            entry["parallel"] = steps
        entries.append(entry)
        idle_since = max(idle_since, *map(_answered_us, group))
    return entries


def _answered_us(request: Request) -> int:
    exchange = request.exchange
    start_us = request.wait.last_poll_us if request.wait else exchange.start_us
    return start_us + (0 if exchange.flags & Flag.ENDLESS else max(exchange.duration_us, 0))


def _as_written(group: list[Request], steps: Mapping[int, Step]) -> list[Request]:
    """By name, so that a race does not reorder the file; but a new page comes last."""
    return sorted(group, key=lambda r: (is_navigation(r.exchange.headers), steps[r.line].name))


def _words(requests: list[Request], actions: Mapping[int, Document]) -> list[list[str]]:
    """A page whose address says nothing is named after the form that is sent from it."""
    words: dict[int, list[str]] = {}
    nameless: set[int] = set()
    for request in requests:
        compiler, draft, action = request.compiler, request.draft, actions[request.line]
        stated = type(compiler) is Http and compiler.stated_words(action, draft, request.exchange)
        words[request.line] = own = stated or compiler.name_words(
            action, draft.route, draft.variant
        )
        is_page = own[0] == "open" and "http" in action and request.exchange.target != "/"
        if is_page and has_no_words(action, draft.route):
            nameless.add(request.line)
        submitted = (item.tree for item in draft.items if item.slot.section == "submit")
        for source in (source for tree in submitted for source in sources_in(tree)):
            if isinstance(source, Link) and source.line in nameless:
                words[source.line] = ["open", f"{step_names([own])[0]}_form"]
    return list(words.values())
