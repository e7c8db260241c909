"""A step's request, compiled once to the bytes of HTTP/1.1. It needs no socket."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from replaykit.replay.http.body import DEFAULT_BOUNDARY, Body, compile_body
from replaykit.replay.http.cookies import CookieJar, Site
from replaykit.replay.http.encoding import compile_target, header_name, header_value
from replaykit.replay.http.headers import Header, HeaderList, literal
from replaykit.replay.session.pieces import (
    Member,
    Piece,
    Render,
    as_render,
    concat,
    has_cell,
    transform,
    when_present,
)
from replaykit.replay.session.probe import Probe
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values, optional_slot, to_bytes
from replaykit.replay.targets import Target
from replaykit.workload.model import Chain, Step
from replaykit.workload.steps.http import HttpAction, HttpService
from replaykit.workload.template import Template


class Request(NamedTuple):
    method: str
    target: bytes
    headers: list[tuple[bytes, bytes]]
    body: bytes


def jar_key(service: str, targets: Mapping[str, Target]) -> str:
    """Services share a jar when their targets have one host or one parent domain."""

    def domains(target: Target) -> set[str]:
        host = target.hostname.lower()
        has_parent = host.count(".") >= 2 and not host.replace(".", "").isdigit()
        return {host, host.partition(".")[2]} if has_parent else {host}

    own = domains(targets[service])
    return "jar." + next(name for name, other in targets.items() if own & domains(other))


def cookie_site(values: Values, service: str) -> Site:
    """Cookies know no ports. But two ports that stand for two captured hosts are two sites."""
    targets, services = values.plan.targets, values.workload.services

    def hosts(name: str) -> tuple[str, str]:
        captured = re.sub(r"^\w+://|:\d+$", "", services[name].captured_from or "")
        return targets[name].hostname.lower(), captured.lower()

    own, authority = hosts(service), targets[service].authority
    first = next(n for n, t in targets.items() if hosts(n) == own or t.authority == authority)
    labels = [to_bytes(host).split(b".") for host in own]
    domains = (b"." + b".".join(each[n:]) for each in labels for n in range(len(each)))
    return Site(to_bytes(first), frozenset(domains))


def _chunked(body: bytes) -> bytes:
    return b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body) if body else b"0\r\n\r\n"


class RequestTemplate:
    def __init__(self, values: Values, chain: Chain, step: Step, action: HttpAction) -> None:
        service = values.workload.services[step.service]
        assert isinstance(service, HttpService)
        self.method = action.method
        # Where the session's `values` hold its cookie jar; None for a service without cookies.
        self.jar = None if service.cookies == "none" else jar_key(step.service, values.plan.targets)
        self.site = cookie_site(values, step.service)
        self._values, self._step = values, step
        headers = HeaderList(service, chain, action)
        self.closes = "close" in headers.text("connection").lower()
        self._cookies = self._fixed_cookies(chain, action, headers.get("cookie"))
        body = self._complete(headers, action)
        self._body = as_render(body) if callable(body) else None
        target = compile_target(values, step, action.path, action.query)
        self._target = target if callable(target) else None
        self._lay_out(headers.ordered(), target, body)

    def wire(self, session: Session, probe: Probe) -> tuple[bytes, bytes]:
        """The whole request, and its target."""
        jar: CookieJar | None = session.values.get(self.jar)
        if jar is None and self._fixed:
            return self._fixed
        parts = self._parts.copy()
        if self._target:
            parts[1] = self._target(session)
        for position, render in self._renders:
            parts[position] = render(session)
        cookies = () if jar is None else jar.to_send(parts[1], self.site)
        if self._cookies:
            cookies = self._with_fixed_cookies(session, cookies)
        if cookies:
            parts[self._cookie_at] = b"; ".join(cookies).join(self._cookie_ends)
        if self._body:
            parts[-1] = body = self._body(session)
            if self._length_at:
                parts[self._length_at] = self._length_line(body)
        if self._trace_at:
            ids = os.urandom(24).hex()
            probe.trace_id = ids[:32]
            parts[self._trace_at] += f"00-{ids[:32]}-{ids[32:]}-01\r\n".encode()
        return b"".join(parts), parts[1]

    def render(self, session: Session, probe: Probe | None = None) -> Request:
        """The request in parts, for another version of HTTP or for an export."""
        return self.parts(*self.wire(session, probe or Probe()))

    def parts(self, wire: bytes, target: bytes) -> Request:
        head, _, body = wire.partition(b"\r\n\r\n")
        lines = (line.partition(b": ") for line in head.split(b"\r\n")[1:])
        headers = [(name, value) for name, _, value in lines]
        if self._is_chunked:
            body = body.partition(b"\r\n")[2][: -len(b"\r\n0\r\n\r\n")]
            headers = [pair for pair in headers if pair[0].lower() != b"transfer-encoding"]
        return Request(self.method, target, headers, body)

    def _fixed_cookies(
        self, chain: Chain, action: HttpAction, header: Template | None
    ) -> list[tuple[Render, str | None]]:
        """Each renders `name=value`. A Cookie header that the workload wrote counts as one."""
        own_names = {name for name, _ in action.cookies}
        pairs = [*(pair for pair in chain.cookies if pair[0] not in own_names), *action.cookies]
        templates = [(Template((*n.parts, "=", *value.parts)), value) for n, value in pairs]
        if header is not None:
            templates.insert(0, (header, header))
        return [
            (as_render(self._values.piece(whole, header_value)), optional_slot(self._step, value))
            for whole, value in templates
        ]

    def _complete(self, headers: HeaderList, action: HttpAction) -> Piece:
        """Add the headers that replay owes, and return the body."""
        plan = self._values.plan
        target = plan.targets[self._step.service]
        headers.add("Host", literal(target.authority), first=True)
        if target.host_override:
            headers.set("Host", literal(target.authority))
        boundary = headers.boundary() or action.boundary or DEFAULT_BOUNDARY
        body = compile_body(self._values, self._step, action, boundary)
        self._body_slot = body.slot if body else None
        if body and body.content_type:
            self._add_content_type(headers, body, action, boundary)
        if body and action.compress:
            headers.add("Content-Encoding", literal(action.compress))
        headers.set("Cookie", None)
        if plan.traceparent:
            headers.set("traceparent", None)
        piece = body.piece if body else b""
        self._is_chunked = "chunked" in headers.text("transfer-encoding").lower()
        self._always_sized = action.method in ("POST", "PUT", "PATCH") or (
            headers.get("content-length") is not None
        )
        if self._is_chunked:
            headers.drop("content-length")
            return transform(piece, _chunked)
        headers.set("Content-Length", None)
        return piece

    def _add_content_type(
        self, headers: HeaderList, body: Body, action: HttpAction, boundary: str
    ) -> None:
        headers.add("Content-Type", literal(body.content_type))
        written = headers.get("content-type")
        if action.multipart is not None and written is not None and not headers.boundary():
            headers.set("Content-Type", Template((*written.parts, f"; boundary={boundary}")))

    def _lay_out(self, headers: list[Header], target: Piece, body: Piece) -> None:
        """Lay the request out as parts, with fixed neighbours joined."""
        self._parts = [f"{self.method} ".encode(), target if isinstance(target, bytes) else b""]
        self._renders: list[tuple[int, Render]] = []
        self._length_at = self._trace_at = 0
        pending: list[Piece] = [b" HTTP/1.1\r\n"]
        for header in headers:
            if header.value is not None:
                pending += self._header_line(header, header.value)
                continue
            self._append(concat(pending))
            pending = []
            prefix, position = to_bytes(str(header.name)) + b": ", len(self._parts)
            if header.key == "cookie":
                self._cookie_at, self._cookie_ends = position, (prefix, b"\r\n")
                self._append(b"")
            elif header.key == "content-length":
                self._length_at, self._length_layout = position, prefix + b"%d\r\n"
                self._append(self._length_line(body) if isinstance(body, bytes) else b"")
            else:
                self._trace_at = position
                self._append(prefix)
        self._append(concat([*pending, b"\r\n"]))
        self._append(body if isinstance(body, bytes) else b"")
        varies = self._target or self._renders or self._cookies or self._body or self._trace_at
        self._fixed = None if varies else (b"".join(self._parts), self._parts[1])

    def _append(self, piece: Piece) -> None:
        if callable(piece):
            self._renders.append((len(self._parts), piece))
        self._parts.append(b"" if callable(piece) else piece)

    def _header_line(self, header: Header, value: Template) -> list[Piece]:
        name = self._values.piece(header.name, header_name)
        line = [name, b": ", *self._values.pieces(value, header_value), b"\r\n"]
        slot = optional_slot(self._step, value)
        # What replay adds on account of the body goes when the body does.
        if not value.line and header.key in ("content-type", "content-encoding"):
            slot = slot or self._body_slot
        return [when_present(Member(concat(line), slot))] if slot else line

    def _length_line(self, body: bytes) -> bytes:
        return self._length_layout % len(body) if body or self._always_sized else b""

    def _with_fixed_cookies(self, session: Session, held: Collection[bytes]) -> list[bytes]:
        """The jar wins for a name that it holds."""
        fixed = [render(session) for render, slot in self._cookies if has_cell(session, slot)]
        if names := {cookie.partition(b"=")[0] for cookie in held}:
            single = (cookie for text in fixed for cookie in text.split(b"; "))
            fixed = [cookie for cookie in single if cookie.partition(b"=")[0] not in names]
        return [*fixed, *held]
