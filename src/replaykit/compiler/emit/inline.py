"""A small capture as chains: one for each session, with its steps written out in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping

from replaykit.compiler.draft import Document, numbered, sources_in
from replaykit.compiler.emit.declarations import Declarations, Names
from replaykit.compiler.emit.profile import Tally
from replaykit.compiler.emit.sessions import SessionRows
from replaykit.compiler.emit.steps import rounded, step_names, waiting
from replaykit.compiler.http.browser import (
    LEAST_REQUESTS,
    Visit,
    Visits,
    is_from_a_page,
    is_navigation,
)
from replaykit.compiler.http.compiler import Http
from replaykit.compiler.http.names import has_no_words
from replaykit.compiler.request import Request, WorkloadBody
from replaykit.correlate.logins.finder import Accounts
from replaykit.correlate.sources import InputRef, Link
from replaykit.sanitize.gate import Gate
from replaykit.traffic.exchange import Flag
from replaykit.workload.units import format_duration

MAX_SESSIONS = 20
MAX_STEPS = 300
MAX_BODY_MEMBERS = 100_000  # Far more would pass the limit on the size of a workload.
_CLOCK_SLACK_US = 2000  # Capture clocks let a request seem to start just before its cause ends.
_LEAST_THINK_US = 2000


def _end_us(request: Request) -> int:
    exchange = request.exchange
    start_us = request.wait.last_poll_us if request.wait else exchange.start_us
    return start_us + (0 if exchange.flags & Flag.ENDLESS else max(exchange.duration_us, 0))


def _groups(requests: list[Request]) -> list[list[Request]]:
    """Requests that were all in flight at one moment, and need nothing from one another."""
    groups: list[list[Request]] = []
    for request in requests:
        group, exchange = groups[-1] if groups else [], request.exchange
        together = group and all(
            exchange.start_us < _end_us(member) - _CLOCK_SLACK_US
            and member.line not in request.depends
            and member.exchange.protocol == exchange.protocol == "http"
            for member in group
        )
        if together:
            group.append(request)
        else:
            groups.append([request])
    return groups


class InlineBuilder:
    def __init__(
        self, services: Mapping[str, str], gate: Gate, accounts: Accounts, sessions: int
    ) -> None:
        self._rows = SessionRows(accounts, sessions)
        self._services, self._gate = services, gate
        self.declarations = Declarations(services, self._got, gate)
        self._sessions: dict[int, list[Request]] = {}
        self._steps: dict[int, tuple[Request, Document, Names]] = {}

    def add(self, request: Request) -> None:
        number = self._rows.add(request)
        self._sessions.setdefault(number, []).append(request)
        sources = (source for item in request.draft.items for source in sources_in(item.tree))
        self._rows.note_sources(
            number, [f"input.{s.name}" for s in sources if isinstance(s, InputRef)]
        )

    def _got(self, link: Link) -> tuple[str, str]:
        request, step, names = self._steps[link.line]
        name = names.give(link.extraction, link.extraction.name)
        step["capture"][name] = request.compiler.capture(self.declarations.capture(link.extraction))
        return step["step"], name

    def finish(self) -> WorkloadBody:
        of_line: dict[int, str] = {}
        body = WorkloadBody([], step_of_line=lambda line: of_line.get(line, ""))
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
            self._write_steps(requests, service, browsed, body)
            for request in requests:
                step_name = self._steps[request.line][1]["step"]
                of_line[request.line] = f"{name}.{step_name}"
                body.tallies.setdefault(f"{name}.{step_name}", Tally()).add(request.exchange)
            chain["steps"] = self._entries(requests)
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

    def _write_steps(
        self, requests: list[Request], chain_service: str, browsed: set[str], body: WorkloadBody
    ) -> None:
        # Names come first, since templates refer to earlier steps by name.
        dry_run = Declarations(self._services, lambda link: ("step", "capture"), self._gate)
        actions = {request.line: _action(request, dry_run) for request in requests}
        names, tab = Names(), Visits()
        for line, base in zip(actions, step_names(_words(requests, actions)), strict=True):
            names.give(line, base)
        visits = {
            request.line: tab.of(request.exchange, actions[request.line]["headers"])
            for group in _groups(requests)
            for request in _as_written(group, lambda request: names.of[request.line])
            if type(request.compiler) is Http and self._services[request.exchange.origin] in browsed
        }
        for request in requests:
            draft, compiler, visit = request.draft, request.compiler, visits.get(request.line)
            step = _action(request, self.declarations, visit)
            compiler.name_words(step, draft.route)
            step |= {
                "step": names.of[request.line],
                "notes": list(draft.notes),
                "capture": {},
            }
            step["expect"] = compiler.expect(draft.outcome, self._gate)
            if request.wait:
                request.wait.until.add_to(step, self._gate)
            service = self._services[request.exchange.origin]
            if visit:
                visit.describe(step, service)
            if service != chain_service:
                step["service"] = service
            self._steps[request.line] = request, step, Names()
            body.steps.setdefault((service, compiler), []).append(step)

    def _entries(self, requests: list[Request]) -> list[Document]:
        entries: list[Document] = []
        idle_since = requests[0].exchange.start_us
        for group in _groups(requests):
            written = _as_written(group, lambda request: self._steps[request.line][1]["step"])
            steps = [self._steps[request.line][1] for request in written]
            entry = steps[0] if len(steps) == 1 else {}
            if (think_us := group[0].exchange.start_us - idle_since) >= _LEAST_THINK_US:
                entry["think"] = format_duration(rounded(think_us / 1e6))
            if len(steps) > 1:
                entry["parallel"] = steps
            entries.append(entry)
            idle_since = max(idle_since, *map(_end_us, group))
        return entries


def _as_written(group: list[Request], name: Callable[[Request], str]) -> list[Request]:
    """By name, so that a race does not reorder the file; but a new page comes last."""
    return sorted(group, key=lambda each: (is_navigation(each.exchange.headers), name(each)))


def _words(requests: list[Request], actions: Mapping[int, Document]) -> list[list[str]]:
    """A page whose address says nothing is named after the form that is sent from it."""
    words: dict[int, list[str]] = {}
    nameless: set[int] = set()
    for request in requests:
        compiler, draft, action = request.compiler, request.draft, actions[request.line]
        stated = compiler.stated_words(action, draft, request.exchange)
        own = stated or compiler.name_words(action, draft.route)
        words[request.line] = waiting(own) if request.wait else own
        is_page = own[0] == "open" and "http" in action and request.exchange.target != "/"
        if is_page and has_no_words(action, draft.route):
            nameless.add(request.line)
        submitted = (item.tree for item in draft.items if item.slot[0] == "submit")
        for source in (source for tree in submitted for source in sources_in(tree)):
            if isinstance(source, Link) and source.line in nameless:
                words[source.line] = ["open", f"{step_names([own])[0]}_form"]
    return list(words.values())


def _action(request: Request, declarations: Declarations, visit: Visit | None = None) -> Document:
    draft = request.draft
    items = visit.items(draft.items) if visit else draft.items
    fields = [(item.slot, declarations.item(item)) for item in numbered(items)]
    return request.compiler.action(draft.route, draft.variant, fields)
