"""What a step does with its reply: store cookies, check expectations, extract values."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from replaykit.fields.extract import compile_extractor
from replaykit.fields.reply import Reply
from replaykit.replay.http.cookies import CookieJar
from replaykit.replay.http.expect import (
    RedirectCheck,
    accepted_statuses,
    content_checks,
    describe_statuses,
    status_symptom,
    value_checks,
    wrong_media_type,
)
from replaykit.replay.http.head import (
    HeadFacts,
    all_headers,
    decoded_body,
    facts_of,
    header_finder,
    header_values,
)
from replaykit.replay.http.request import cookie_site
from replaykit.replay.http.until import pending_check
from replaykit.replay.session.extracting import compile_keeping, forgiving
from replaykit.replay.session.pieces import has_cell
from replaykit.replay.session.probe import NotYet, Probe, mismatch
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values, optional_slot
from replaykit.traffic.exchange import to_bytes, to_text
from replaykit.workload.filters import as_text
from replaykit.workload.model import Step
from replaykit.workload.steps.http import HttpAction, HttpExpect, HttpExtraction

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

_WITH_CONTENT: Final = frozenset(range(200, 300)) - {204, 205}

Extract = Callable[[Reply, Session], object]


def compile_extraction(values: Values, step: Step, rule: HttpExtraction) -> Extract:
    return forgiving(_compile_extraction(values, step, rule), rule)


def _compile_extraction(values: Values, step: Step, rule: HttpExtraction) -> Extract:
    extract = compile_extractor(rule.extractor)
    if not rule.where and rule.near is None:
        return lambda reply, _: extract(reply)
    where = [(key, values.value(t), optional_slot(step, t)) for key, t in rule.where.items()]
    near = values.value(rule.near) if rule.near else None
    near_slot = optional_slot(step, rule.near)

    def choose(reply: Reply, session: Session) -> object:
        siblings = {key: get(session) for key, get, slot in where if has_cell(session, slot)}
        anchor = as_text(near(session)) if near and has_cell(session, near_slot) else None
        return extract(reply, siblings, anchor)

    return choose


def _page_parser(action: HttpAction) -> Callable[[str], LexborHTMLParser] | None:
    """One that reads only forms and controls, if the step looks at no more of a page than that."""
    selectors = [action.expect.no_html]
    for rule in action.capture.values():
        source = rule.extractor
        if selector := source.form or source.html or (source.html_input and "input"):
            selectors.append("*" if rule.near else selector)
    if not any(selectors):
        return None
    from replaykit.fields.formats.pages.html_excerpt import Excerpts, finds_in_excerpt

    return Excerpts().parse if all(map(finds_in_excerpt, filter(None, selectors))) else None


class ReplyHandler:
    """`needs_body` says whether the driver must keep the body, or only count it."""

    def __init__(self, values: Values, step: Step, action: HttpAction, jar: str | None) -> None:
        judged = "expect_mismatch" in values.workload.failure.when
        expect = action.expect if judged else HttpExpect(status=("any",))
        self._jar, self._rules = jar, expect.status
        self._site = cookie_site(values, step.service)
        self._statuses = frozenset() if "recorded" in expect.status else self._accepted(0)
        self._redirect = (
            RedirectCheck(expect.redirect, values.workload) if expect.redirect else None
        )
        has_content = action.method != "HEAD"
        self._media_type = to_bytes((expect.content_type or "").lower()) if has_content else b""
        # A long poll: the step passes if nothing at all has come after `read_for`.
        self.may_be_silent = bool(action.read_for) and "any" in action.expect.status
        whole = has_content and action.read_for is None
        content = list(content_checks(expect)) if whole else []
        checks = list(value_checks(values, expect))
        named = {name: compile_extraction(values, step, e) for name, e in action.capture.items()}
        # What looks at any reply, and what looks at a successful one with content.
        self._readers = [*checks, compile_keeping(step.id, named)] if named else checks
        self._content_readers = [*content, *self._readers]
        extractors = [rule.extractor for rule in action.capture.values()]
        self._is_pending = pending_check(values, step.until) if step.until else None
        self.needs_body = bool(
            content
            or step.until
            or len(checks) > len(expect.headers)
            or any(not (source.header or source.cookie) for source in extractors)
        )
        self._needs_cookies = any(source.cookie for source in extractors)
        self._parse_html = _page_parser(action)
        names = {*expect.headers, *(source.header for source in extractors if source.header)}
        # Text is decoded by the charset in the headers; JSON is not.
        reads_text = any(not (source.json or source.header) for source in extractors)
        if reads_text or expect.contains or expect.not_contains:
            names.add("content-type")
        self._headers = header_finder(names) if names else None

    def handle(
        self,
        session: Session,
        probe: Probe,
        target: bytes,
        head: bytes,
        body: bytes,
        facts: HeadFacts | None = None,
    ) -> None:
        """Take the reply to a request for `target`; `probe.status` is set already."""
        status = probe.status
        if facts is None:
            facts = facts_of(head)
        if facts.sets_cookies and self._jar is not None:
            jar = session.values.get(self._jar)
            if jar is None:
                jar = session.values[self._jar] = CookieJar()
            for line in header_values(head, b"set-cookie"):
                jar.store(line, target, self._site)
        if facts.has_server_timing:
            probe.server_timing = b",".join(header_values(head, b"server-timing"))
        if self._is_pending and self._is_pending(
            Reply(status, all_headers(head), body and decoded_body(head, body), {}), session
        ):
            raise NotYet
        if status not in self._statuses:
            recorded = session.row.get("status", 0) if session.row else 0
            if status not in (accepted := self._accepted(recorded)):
                expected = describe_statuses(self._rules, recorded)
                raise mismatch(expected, f"status {status}", status_symptom(accepted, status))
        if status in _WITH_CONTENT:
            if facts.media_type != self._media_type and self._media_type:
                raise wrong_media_type(self._media_type, facts.media_type)
            readers = self._content_readers
        else:
            if self._redirect and 300 <= status < 400 and status != 304:
                self._redirect(b"".join(header_values(head, b"location")[:1]).strip(), target)
            readers = self._readers
        if not readers:
            return
        if facts.is_encoded and body:
            body = decoded_body(head, body)
        headers = self._headers(head) if self._headers else ()
        cookies = self._cookies(session, head, target) if self._needs_cookies else {}
        reply = Reply(status, headers, body, cookies, self._parse_html)
        for read in readers:
            read(reply, session)

    def _accepted(self, recorded: int) -> frozenset[int]:
        return accepted_statuses(self._rules, recorded)

    def _cookies(self, session: Session, head: bytes, target: bytes) -> dict[str, str]:
        jar = session.values.get(self._jar)
        if jar is None:  # A service that sends no cookies can still extract one from this reply.
            jar = CookieJar()
            for line in header_values(head, b"set-cookie"):
                jar.store(line, target)
        return {to_text(name): to_text(value) for name, value in jar.values(self._site).items()}
