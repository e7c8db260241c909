"""What a reply must be like. A failure names the rule and the kind of thing that came, no data."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final
from urllib.parse import unquote, urljoin, urlsplit

from replaykit.fields.formats.urls import plain_path
from replaykit.fields.jsonpath import compile_json_path, holds_outline, member_names
from replaykit.fields.node import Number
from replaykit.fields.reply import NotFound, Reply
from replaykit.replay.session.probe import StepFailed, mismatch
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values, to_bytes
from replaykit.results.model import Symptom
from replaykit.traffic.exchange import to_text
from replaykit.workload.filters import as_text
from replaykit.workload.model import Json, Workload
from replaykit.workload.steps.http import HttpAction, HttpExpect, Size
from replaykit.workload.template import Template

Check = Callable[[Reply, Session], None]

_SUCCESS: Final = frozenset(range(100, 400))
_MEDIA_TYPE: Final = re.compile(
    rb"(?:text|application|image|audio|video|font|multipart)/[a-z.+-]{1,40}"
)
_JSON_KINDS: Final = {dict: "object", list: "list", str: "string", bool: "boolean"}


@functools.cache
def accepted_statuses(rules: tuple[int | str, ...], recorded: int = 0) -> frozenset[int]:
    accepted: set[int] = set()
    for rule in rules:
        if isinstance(rule, int):
            accepted.add(rule)
        elif rule == "recorded":
            accepted |= _like_recorded(recorded)
        elif rule in ("success", "any"):
            accepted |= _SUCCESS if rule == "success" else set(range(1000))
        else:
            accepted.update(range(int(rule[0]) * 100, int(rule[0]) * 100 + 100))
    return frozenset(accepted)


def _like_recorded(status: int) -> frozenset[int]:
    if status >= 499:  # That was the incident, which should now be fixed.
        return _SUCCESS
    also = {0: range(100, 500), 429: _SUCCESS, 304: (200,), 206: (200,), 200: (304,)}
    return frozenset((status, *also.get(status, ())))


def describe_statuses(rules: Sequence[int | str], recorded: int) -> str:
    as_recorded = "success" if recorded >= 499 else str(recorded or "below 500")
    return "status " + " or ".join(as_recorded if r == "recorded" else str(r) for r in rules)


@functools.cache
def status_symptom(accepted: frozenset[int], status: int) -> str:
    """What a status that was not accepted may mean."""
    if status in (302, 303) and any(200 <= each < 300 for each in accepted):
        return Symptom.SENT_AWAY
    wanted_redirect = any(300 <= each < 400 and each != 304 for each in accepted)
    return Symptom.SHOWN_AGAIN if wanted_redirect and 200 <= status < 400 else ""


def wrong_media_type(expected: bytes, found: bytes) -> StepFailed:
    known = found.decode() if _MEDIA_TYPE.fullmatch(found) else "another type"
    return mismatch(f"content type {to_text(expected)}", known if found else "none")


def _resolved_path(location: str, target: bytes) -> str:
    return plain_path(location) or urlsplit(urljoin("http://host" + to_text(target), location)).path


class RedirectCheck:
    def __init__(self, routes: Sequence[str], workload: Workload) -> None:
        self._expected, self._workload = "a redirect to " + " or ".join(routes), workload
        self._routes = [[unquote(segment) for segment in route.split("/")] for route in routes]

    def __call__(self, location: bytes, target: bytes) -> None:
        if not location:
            raise mismatch(self._expected, "no Location header", Symptom.SHOWN_AGAIN)
        try:
            path = _resolved_path(to_text(location), target)
        except ValueError:
            raise mismatch(self._expected, "a Location that is not a URL") from None
        segments = (path or "/").split("/")
        if "%" in path:
            segments = [unquote(segment) for segment in segments]
        for route in self._routes:
            if len(route) == len(segments) and all(
                wanted == found or (wanted == "*" and found)
                for wanted, found in zip(route, segments, strict=True)
            ):
                return
        masked = "/".join(part if part in self._public_segments else "*" for part in segments[:20])
        raise mismatch(self._expected, f"one to {masked}", Symptom.SHOWN_AGAIN)

    @functools.cached_property
    def _public_segments(self) -> set[str]:
        """Only words that the workload holds already may be repeated in a result."""
        words = {"", "login", "signin", "sign_in", "sign-in", "auth", "error"}
        for _, step in self._workload.steps():
            if isinstance(step.action, HttpAction):
                for route in (str(step.action.path), *step.action.expect.redirect):
                    words.update(route.partition("?")[0].split("/"))
        return words


def _json_of(reply: Reply, expected: str) -> object:
    try:
        return reply.json()
    except NotFound:
        raise mismatch(expected, "a reply that is not JSON") from None


def _outline(paths: Sequence[str]) -> Check:
    named = [(path, member_names(path)) for path in paths]

    def check(reply: Reply, _: Session) -> None:
        document: Any = _json_of(reply, "JSON")
        for path, names in named:
            if names:  # A path of names that leads to a value needs no second look.
                try:
                    value = document
                    for name in names:
                        value = value[name]
                    continue
                except (KeyError, TypeError):
                    pass
            if not holds_outline(document, path):
                raise mismatch(f"JSON with {path}", "JSON without it")

    return check


def _no_graphql_errors(reply: Reply, _: Session) -> None:
    document = _json_of(reply, "a GraphQL reply")
    for answer in document if isinstance(document, list) else [document]:
        if isinstance(answer, dict) and answer.get("errors"):
            raise mismatch("no GraphQL errors", "a reply with errors", Symptom.SHOWN_AGAIN)


def _no_html(selector: str) -> Check:
    # This loads the parser, which only a workload with pages needs.
    from replaykit.fields.formats.pages.html_excerpt import compile_screen

    may_match = compile_screen(selector)

    def check(reply: Reply, _: Session) -> None:
        if may_match(reply.markup()) and reply.html().css_first(selector) is not None:
            raise mismatch(f"a page without {selector}", "one with it", Symptom.SHOWN_AGAIN)

    return check


def content_checks(expect: HttpExpect) -> Iterator[Check]:
    """The checks that apply only to a successful reply with content."""
    if not expect.graphql_errors:
        yield _no_graphql_errors
    if expect.outline:
        yield _outline(expect.outline)
    if expect.no_html:
        yield _no_html(expect.no_html)


def same_value(wanted: object, found: object) -> bool:
    if isinstance(wanted, Number):
        wanted = int(wanted) if wanted.lstrip("-").isdigit() else float(wanted)
    if isinstance(wanted, dict) and isinstance(found, dict):
        return wanted.keys() == found.keys() and all(
            same_value(v, found[k]) for k, v in wanted.items()
        )
    if isinstance(wanted, list) and isinstance(found, list):
        return len(wanted) == len(found) and all(map(same_value, wanted, found))
    return wanted == found and isinstance(wanted, bool) == isinstance(found, bool)


def _json_value(values: Values, path: str, node: Json) -> Check:
    find, wanted = compile_json_path(path), values.tree(node)
    shown = node if isinstance(node, Template | Number) else "the value in the workload"
    expected = f"{path} to be {shown}"

    def check(reply: Reply, session: Session) -> None:
        found = find(_json_of(reply, expected))
        if not found:
            raise mismatch(expected, "nothing there")
        value = wanted(session)
        if type(value) is str and value in found:
            return
        if not any(same_value(value, candidate) for candidate in found):
            kind = _JSON_KINDS.get(type(found[0]), "number")
            raise mismatch(expected, "null" if found[0] is None else f"a different {kind}")

    return check


def _header(values: Values, name: str, template: Template) -> Check:
    wanted, key = values.value(template), name.lower()

    def check(reply: Reply, session: Session) -> None:
        found = [value for header, value in reply.headers if header.lower() == key]
        if as_text(wanted(session)) not in found:
            raise mismatch(f"header {name}: {template}", "another value" if found else "none")

    return check


def _size(size: Size) -> Check:
    def check(reply: Reply, _: Session) -> None:
        length = len(reply.body)
        if size.min is not None and length < size.min:
            raise mismatch(f"at least {size.min} bytes", f"{length} bytes")
        if size.max is not None and length > size.max:
            raise mismatch(f"at most {size.max} bytes", f"{length} bytes")

    return check


def _contains(values: Values, template: Template, present: bool) -> Check:
    wanted = values.value(template)
    rule, got = ("with", "without") if present else ("without", "with")

    def check(reply: Reply, session: Session) -> None:
        text = as_text(wanted(session))
        found = reply.body.find(to_bytes(text)) >= 0 or (
            not text.isascii() and text in reply.text()
        )
        if found != present:
            raise mismatch(f"a body {rule} {template}", f"one {got} it")

    return check


def value_checks(values: Values, expect: HttpExpect) -> Iterator[Check]:
    """The checks that apply to every reply."""
    yield from (_header(values, name, template) for name, template in expect.headers.items())
    if expect.size:
        yield _size(expect.size)
    yield from (_json_value(values, path, node) for path, node in expect.json.items())
    yield from (_contains(values, template, True) for template in expect.contains)
    yield from (_contains(values, template, False) for template in expect.not_contains)
