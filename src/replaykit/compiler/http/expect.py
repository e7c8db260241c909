"""What a recorded HTTP reply says about success, beyond its status."""

from __future__ import annotations

import json
import re
from functools import lru_cache
from operator import itemgetter
from urllib.parse import urlsplit

from replaykit.compiler.draft import Document, RecordedOutcome
from replaykit.compiler.http.success import echoes, success_members
from replaykit.correlate.entities import is_graphql_query, is_id_name, is_safe_name
from replaykit.correlate.table import ANY
from replaykit.detect.names import Role, field_role
from replaykit.detect.words import is_technical, is_vocabulary
from replaykit.fields.framing import failure_marks
from replaykit.fields.jsonpath import compile_json_path, holds_outline, write_json_path
from replaykit.fields.reply import NotFound, Reply, content_hash
from replaykit.sanitize.gate import Gate
from replaykit.traffic.exchange import Exchange, Flag, header

_MAX_OUTLINE = 4  # The most JSON members whose presence a step checks.
_MAX_REDIRECTS = 6  # A step that redirects to more routes than this has no check of them.
_OUTCOMES_REMEMBERED = 5000
_NAME = itemgetter(0)
_MEDIA_TYPE = re.compile(r"[a-z]+/[a-z0-9.+-]{1,80}")
# Selectors by which common frameworks mark a refused form.
_ERROR_MARKS = (
    '[aria-invalid="true"]', ".errorlist", ".is-invalid", ".has-error", ".field_with_errors",
    ".alert-danger", ".alert-error", ".flash-error", ".error-message", ".error",
)  # fmt: skip
_PASSWORD_FIELD = "input[type=password]"
_PASSWORD_TEXT = 'type="password"'  # Searching for it costs a load test far less than parsing.
_FORM_NAME = re.compile(rb'(?:^|&|; name=")([A-Za-z_]\w{0,40})[="]')
_QUERY_NAMES = re.compile(r"(?:^|&)[^&=]*=")


def expected_status(status: int, conditional: bool = False) -> object:
    if status >= 500 or status == 499:
        return "success"  # A recorded failure is the incident, and replay should see it fixed.
    special = {0: ["success", "4xx"], 304: [200, 304], 206: [200, 206], 429: ["success", 429]}
    return special.get(status, [200, 304] if conditional and status == 200 else status)


@lru_cache(maxsize=1024)
def status_outcome(status: int) -> RecordedOutcome:
    return RecordedOutcome({"status": expected_status(status)})


class OutcomeCache:
    """Remembers the outcomes of JSON replies, most of which are an earlier one with other ids."""

    def __init__(self) -> None:
        self._known: dict[int, RecordedOutcome] = {}

    def of(self, exchange: Exchange) -> RecordedOutcome:
        body, target = exchange.reply_body, exchange.target
        if body[:1] not in (b"{", b"[") or not 200 <= exchange.status < 300:
            return outcome_of(exchange)
        media_type = header(exchange.reply_headers, "content-type")
        if "json" not in media_type:
            return outcome_of(exchange)
        # All that `outcome_of` reads of such an exchange.
        key = hash((
            exchange.method, target.partition("?")[2], "graphql" in target,
            *map(_NAME, exchange.headers), exchange.body, exchange.status, media_type,
            content_hash(body),
        ))  # fmt: skip
        if (outcome := self._known.get(key)) is None:
            if len(self._known) >= _OUTCOMES_REMEMBERED:
                self._known.clear()
            outcome = self._known[key] = outcome_of(exchange)
        return outcome


def outcome_of(exchange: Exchange) -> RecordedOutcome:
    status, headers = exchange.status, exchange.headers
    if not exchange.reply_headers and exchange.flags & Flag.FROM_LOG:
        return status_outcome(status)
    conditional = _is_conditional(tuple(map(_NAME, headers)))
    expect: Document = {"status": expected_status(status, conditional)}
    if 300 <= status < 400 and status != 304:
        if route := _redirect_route(header(exchange.reply_headers, "location")):
            expect["redirect"] = [route]
    elif 200 <= status < 300 and status not in (204, 205) and exchange.method != "HEAD":
        media_type = (
            header(exchange.reply_headers, "content-type").partition(";")[0].strip().lower()
        )
        # None is a conflict, so other rows of this step will expect no type either.
        expect["content_type"] = media_type if _MEDIA_TYPE.fullmatch(media_type) else None
        is_whole = not exchange.flags & Flag.REPLY_BODY_MISSING
        reply = Reply(status, exchange.reply_headers, exchange.reply_body, {})
        if marks := failure_marks(reply):
            return RecordedOutcome(expect | {"not_contains": marks})
        if "json" in media_type:
            expect |= _json_expectations(reply, exchange)
            if conditional:
                expect.pop("json", None)  # A 304 has no body to hold it.
                expect.pop("echo", None)
        elif media_type == "text/html" and reply.body and is_whole:
            expect |= _html_expectations(reply, exchange)
        expect = _passed_by(reply, expect)
    return RecordedOutcome(expect)


def _passed_by(reply: Reply, expect: Document) -> Document:
    """Remove the expectations that the recorded reply itself would fail."""
    if "outline" in expect:
        expect["outline"] = [p for p in expect["outline"] if holds_outline(reply.json(), p)]
    if "json" in expect:
        wanted = expect["json"].items()
        expect["json"] = {p: v for p, v in wanted if v in compile_json_path(p)(reply.json())}
    if "no_html" in expect and reply.html().css_first(expect["no_html"]) is not None:
        del expect["no_html"]
    if "not_contains" in expect and expect["not_contains"].encode() in reply.body:
        del expect["not_contains"]
    return expect


@lru_cache(maxsize=256)
def _is_conditional(names: tuple[str, ...]) -> bool:
    return any(name.lower() in ("if-none-match", "if-modified-since") for name in names)


def _redirect_route(location: str) -> str:
    """The path of a redirect, with `*` for each segment that may be a value."""
    try:
        path = urlsplit(location).path
    except ValueError:
        return ""
    if not path.startswith("/"):
        return ""
    return "/".join(segment if _is_route_word(segment) else ANY for segment in path.split("/"))


def _is_route_word(segment: str) -> bool:
    has_number = segment[:1].isdigit() or segment[-1:].isdigit()
    is_numbered = has_number and not re.fullmatch(r"v\d|oauth2|2fa", segment)
    return not segment or (is_vocabulary(segment) and not is_numbered)


def _json_expectations(reply: Reply, exchange: Exchange) -> Document:
    may_be_graphql = b'"query"' in exchange.body or "graphql" in exchange.target
    try:
        document = reply.json()
    except NotFound:
        return {}
    found: Document = {}
    path: tuple[str | None, ...] = ()
    if isinstance(document, list) and document:
        path, document = (None,), document[0]
    if not isinstance(document, dict):
        return found
    if may_be_graphql and "data" in document and not document.get("errors"):
        found["graphql_errors"] = False
    is_write = exchange.method != "GET" and not is_graphql_query(exchange.body)
    if not path and (said := success_members(document, is_write, "graphql_errors" in found)):
        found["json"] = said
    if not path and is_write and (echoed := echoes(exchange, document)):
        found["echo"] = echoed
    if not path and isinstance(document.get("data"), dict) and document["data"]:
        path, document = ("data",), document["data"]
    # Keys that the query asked for are data, and replay may ask for others.
    query = exchange.target.partition("?")[2]
    asked = _QUERY_NAMES.sub(" ", query) if query and not may_be_graphql else ""
    present = tuple(
        key for key, value in document.items() if value is not None and key not in asked
    )
    uniform = len({type(value) for value in document.values()}) == 1
    if outline := _outline(path, present[:64], uniform and not may_be_graphql):
        found["outline"] = outline
    elif is_write and len(present) == 1 and isinstance(document[present[0]], dict):
        # A refusal comes under another key than the answer does.
        if is_safe_name(present[0]):
            found["outline"] = [write_json_path((*path, *present))]
    return found


@lru_cache(maxsize=2048)
def _outline(path: tuple[str | None, ...], keys: tuple[str, ...], uniform: bool) -> list[str]:
    """The paths of a few members that a reply must have, ids first.

    If all members have one type (`uniform`), the object may be a map whose keys are data. Then only
    well-known names are used.
    """
    known = [key for key in keys if is_technical(key) or field_role(key) is not Role.NONE]
    if uniform and len(known) * 2 <= len(keys):
        return []
    names = [
        key for key in (known if uniform else keys) if key.isidentifier() and is_safe_name(key)
    ]
    names = [name for name in names if name in known or is_vocabulary(name)]
    names.sort(key=lambda name: not is_id_name(name))
    return [write_json_path((*path, name)) for name in names[:_MAX_OUTLINE]]


def _html_expectations(reply: Reply, exchange: Exchange) -> Document:
    """Checks that catch a refused form or a login page, both of which come with a 200."""
    if exchange.method == "GET":
        has_session = header(exchange.headers, "cookie") or header(
            exchange.headers, "authorization"
        )
        is_open = has_session and _PASSWORD_TEXT.encode() not in reply.body
        return {"not_contains": _PASSWORD_TEXT} if is_open else {}
    page = reply.html()
    marks = [mark for mark in (_PASSWORD_FIELD, *_ERROR_MARKS) if not page.css_first(mark)]
    sent = _FORM_NAME.findall(exchange.body[:4096])
    visible = (name.decode() for name in sent if field_role(name.decode()) is not Role.CSRF)
    if name := next(filter(is_vocabulary, visible), None):
        own_form = f"form [name={json.dumps(name)}]"
        if not page.css_first(own_form) and _PASSWORD_FIELD in marks:
            return {"no_html": f"{own_form}, {_PASSWORD_FIELD}"}
    if not sent[1:] and not name:
        marks = marks[:1] if _PASSWORD_FIELD in marks else []
    return {"no_html": ", ".join(marks)} if marks else {}


def merge_outcomes(known: RecordedOutcome, new: RecordedOutcome) -> RecordedOutcome:
    """An expectation stays if all the replies that it applies to agree. None marks a conflict."""
    merged = dict(known.expect)
    if merged["status"] != new.expect["status"]:
        merged["status"] = "recorded"
    if routes := new.expect.get("redirect"):
        seen = merged.get("redirect", [])
        union = seen and sorted({*seen, *routes})
        too_many = seen is None or len(union) > _MAX_REDIRECTS
        merged["redirect"] = None if too_many else union or routes
    # These are asked of every reply, whatever its status.
    ours, theirs = merged.get("not_contains"), new.expect.get("not_contains")
    if isinstance(ours, list) and isinstance(theirs, list):
        merged["not_contains"] = [mark for mark in ours if mark in theirs]
    elif ours != theirs:
        merged["not_contains"] = None
    for key in merged.keys() & {"json", "echo"}:
        others = (new.expect.get(key) or {}).items()
        merged[key] = {p: v for p, v in (merged[key] or {}).items() if (p, v) in others}
    if "content_type" in new.expect:
        first = "content_type" not in merged
        for key in ("content_type", "outline", "graphql_errors", "no_html"):
            mine, theirs = merged.get(key), new.expect.get(key)
            if key == "outline" and mine and theirs:
                merged[key] = [path for path in mine if path in theirs]
            else:
                merged[key] = theirs if first or mine == theirs else None
    return RecordedOutcome(merged)


def final_expectations(outcome: RecordedOutcome, gate: Gate) -> Document:
    """The `expect` to write, without conflicts and without anything private."""
    expect = {key: value for key, value in outcome.expect.items() if value not in (None, [])}
    if routes := expect.get("redirect"):
        masked = set(map(gate.route, routes))
        expect["redirect"] = sorted(masked) if len(masked) > 1 else masked.pop()
    if outline := expect.pop("outline", None):
        expect["outline"] = [
            path for path in outline if not any(map(gate.is_data, path.split(".")))
        ]
    for key in expect.keys() & {"json", "echo"}:
        expect[key] = {
            path: value
            for path, value in expect[key].items()
            if not any(map(gate.is_data, path.split(".")))
            and not (isinstance(value, str) and gate.is_data(value))
        }
    for key in ("no_html", "content_type"):
        if gate.hides(expect.get(key, "")):
            del expect[key]
    return {key: value for key, value in expect.items() if value not in ([], {})}
