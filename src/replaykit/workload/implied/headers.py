"""What a file says once, written out on each step, so that nothing else needs to know the rules."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from urllib.parse import quote_plus

from replaykit.workload.filters import as_bytes
from replaykit.workload.implied.browsing import FETCH_METADATA, Tab
from replaykit.workload.model import Chain, Headers, Parallel, Step, Workload
from replaykit.workload.steps.http import HttpAction, HttpService
from replaykit.workload.syntax.mistakes import Mistake
from replaykit.workload.template import Ref, Template, escape, parse_template

MAX_IMPLIED_BYTES = 8 << 20

# By the name in lower case.
_Named = dict[str, tuple[Template, Template | None]]


def spelled_out(workload: Workload) -> Workload:
    """Each step must have its service already."""

    room = MAX_IMPLIED_BYTES

    def spend(size: int, line: int) -> None:
        nonlocal room
        if (room := room - size) < 0:
            what = f"the headers that steps inherit come to over {MAX_IMPLIED_BYTES >> 20} MiB"
            raise Mistake(what, line, "shorten them, or split the workload")

    def alone(steps: tuple[Step, ...]) -> tuple[Step, ...]:
        nowhere = Chain(name="", items=())
        return tuple(_Session(workload, nowhere, spend).step(step) for step in steps)

    replace = dataclasses.replace
    return replace(
        workload,
        chains=tuple(_each_step(c, _Session(workload, c, spend).step) for c in workload.chains),
        logins={n: replace(each, steps=alone(each.steps)) for n, each in workload.logins.items()},
        records={
            name: replace(kind, lists=alone(kind.lists), reads=alone(kind.reads))
            for name, kind in workload.records.items()
        },
    )


def _each_step(chain: Chain, change: Callable[[Step], Step]) -> Chain:
    items = tuple(
        dataclasses.replace(item, steps=tuple(map(change, item.steps)))
        if isinstance(item, Parallel)
        else change(item)
        for item in chain.items
    )
    return dataclasses.replace(chain, items=items)


def _named(headers: Headers) -> _Named:
    return {str(name).lower(): (name, value) for name, value in headers}


class _Session:
    """Takes the steps of a chain in the order in which they are written."""

    def __init__(self, workload: Workload, chain: Chain, spend: Callable[[int, int], None]) -> None:
        self._services, self._chain, self._spend = workload.services, chain, spend
        self._tab = Tab()
        self._carried: dict[str, _Named] = {}  # By service.

    def step(self, step: Step) -> Step:
        action, service = step.action, self._services[step.service]
        if isinstance(action, HttpAction) and isinstance(service, HttpService):
            self._check(step, action, service)
            implied = self._browsed(step, action, service) | self._carry(step, action)
            self._spend(sum(len(f"{n}: {value}") for n, value in implied.values()), step.line)
            if implied and action.header_set != "none":
                step = dataclasses.replace(step, action=_with_headers(action, implied))
        return self._with_slots(step) if self._chain.row else step

    def _check(self, step: Step, action: HttpAction, service: HttpService) -> None:
        if not service.browser and (action.by or action.came_from is not None):
            what = f"step {step.id} says how a browser sent it, but its service has no browser"
            raise Mistake(what, step.line, "add browser: {} to the service")
        if action.headers_from_here and (self._chain.order or not self._chain.name):
            what = f"step {step.id} has no steps that always follow it"
            raise Mistake(what, step.line, "write headers: instead", needle="headers_from_here")

    def _browsed(self, step: Step, action: HttpAction, service: HttpService) -> _Named:
        if not (browser := service.browser):
            return {}
        origin = f"<<target.{step.service}.origin>>"
        page = None if action.came_from is None else str(action.came_from)
        page = origin + page if page and page.startswith("/") else page
        tab = Tab() if self._chain.order else self._tab  # Rows come in any order.
        implied = tab.visit(action.by or browser.by, action.method, origin + _url(action), page)
        spelling = {name.lower(): name for name in service.header_order}

        def named(texts: dict[str, str]) -> _Named:
            pairs = (
                (spelling.get(name.lower(), name), texts[name]) for name in texts if texts[name]
            )
            line = step.line
            return _named(tuple((Template((n,), line), parse_template(t, line)) for n, t in pairs))

        headers: _Named = {}
        for kind in implied.kinds:
            headers |= named(FETCH_METADATA[kind]) if browser.sec_fetch else {}
            headers |= _named(browser.headers.get(kind, ()))
        headers |= named({"Origin": implied.origin, "Referer": implied.referer})
        above = _named(
            (*service.header_sets.get(action.header_set or "", ()), *self._chain.headers)
        )
        return {key: pair for key, pair in headers.items() if key not in above}

    def _carry(self, step: Step, action: HttpAction) -> _Named:
        carried = self._carried.get(step.service, {}) | _named(action.headers_from_here)
        self._carried[step.service] = {k: p for k, p in carried.items() if p[1] is not None}
        return self._carried[step.service]

    def _with_slots(self, step: Step) -> Step:
        """Add to a step the slots that its chain declares and that it sends."""
        chain = self._chain
        sent = (*step.action.inherited(self._services[step.service], chain), *step.action.sent())
        used = {ref.names[0] for field in sent for ref in field.value.refs if ref.source == "row"}
        slots = {name: slot for name, slot in chain.row.items() if name in used}
        return dataclasses.replace(step, row=slots | dict(step.row))


def _with_headers(action: HttpAction, implied: _Named) -> HttpAction:
    """The step's own headers replace implied ones where those stand."""
    headers: dict[str, list[tuple[Template, Template | None]]] = {key: [] for key in implied}
    own = [pair for pair in action.headers if str(pair[0]).lower() not in implied]
    for name, value in action.headers:
        headers.get(str(name).lower(), []).append((name, value))
    first = (pair for key, pairs in headers.items() for pair in pairs or [implied[key]])
    return dataclasses.replace(action, headers=(*first, *own))


def _url(action: HttpAction) -> str:
    """A template for the path and query as they go on the wire, since a header encodes nothing."""

    def encoded(ref: Ref, how: str, exempt: tuple[str, ...]) -> str:
        is_exempt = ref.filters and ref.filters[-1] in exempt
        return str(ref if is_exempt else ref._replace(filters=(*ref.filters, how)))

    def form(template: Template) -> str:
        return "".join(
            quote_plus(as_bytes(part)) if isinstance(part, str) else encoded(part, "form", ("raw",))
            for part in template.parts
        )

    path = "".join(
        escape(part) if isinstance(part, str) else encoded(part, "url", ("raw", "path"))
        for part in action.path.parts
    )
    query = "&".join(f"{form(name)}={form(value)}" for name, value in action.query)
    return f"{path}{'&' if '?' in path else '?'}{query}" if query else path
