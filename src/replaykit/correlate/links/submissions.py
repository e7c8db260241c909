"""The form or the object that a write sends back, found among its session's latest replies.

A browser sends a page's form with a few fields changed, and an API client sends back the object
that it read. The workload then holds only the changes. Everything else is the target's own at
replay, so hidden ids, tokens and constants need no link of their own and are never written.
"""

from __future__ import annotations

import json
import re
from collections import OrderedDict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urljoin

from replaykit.correlate.entities import is_control_name, is_id_name, is_safe_name
from replaykit.correlate.links.candidates import Candidate
from replaykit.correlate.links.extraction_rules import ExtractionRuleBuilder
from replaykit.correlate.links.linker import LinkChoice
from replaykit.correlate.links.selectors import form_selector
from replaykit.correlate.memory import Memory, comes_from
from replaykit.correlate.sources import ExtractionRule, GeneratedRef, Link
from replaykit.fields.extract import distance
from replaykit.fields.extractor import Extractor
from replaykit.fields.formats.pages.html_form import controls_of, with_wire_line_ends
from replaykit.fields.jsonpath import write_json_path
from replaykit.fields.node import Value
from replaykit.fields.reply import NotFound, Reply
from replaykit.fields.reply_values import ReplyLocation
from replaykit.traffic.exchange import Exchange

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_REPLIES_REMEMBERED = 8  # Of pages with a form, and as many of JSON objects.
_SESSIONS_REMEMBERED = 32  # The most recently active ones. It bounds memory.
_MAX_REPLY_BYTES = 1 << 20
_MAX_FORMS_OF_A_PAGE = 200
# The share of names that a form and a request must have in common, if the request goes elsewhere
# than the form's action.
_SHARED_NAMES = 0.8
_LEAST_MEMBERS = 3  # Fewer equal members may be chance, and would save no lines.
_MAX_MEMBERS_LEFT_OUT = 3  # A client that drops more has built an object of its own.
_MAX_NESTING = 2  # Envelopes around the object that was read.
_MAX_NUMBERED = 50
# The text before and after the number, in a name such as `quantity[12]`.
_NUMBERED_NAME = re.compile(r"([A-Za-z][A-Za-z_.\[\]-]*[\[_.-])\d+((?:[\]_.-][A-Za-z_.\[\]-]*)?)")
# Elements within this many levels of a common ancestor are in one row of a page.
_LEVELS_OF_AN_ITEM = 3


class SentBack(NamedTuple):
    link: Link
    unchanged: frozenset[str]  # The names whose values were sent as the reply gave them.
    without: tuple[str, ...]  # The names that the reply gave and the client did not send.
    numbered: Mapping[str, LinkChoice]  # Changed controls whose names hold an id: `quantity[12]`.


class _Read(NamedTuple):
    line: int
    target: str
    reply: Reply


class _Fit(NamedTuple):
    """How well a form explains a request. More is better."""

    same_action: bool
    same_query: bool
    unchanged: int
    shared_names: float


def _path_of(url: str) -> str:
    return unquote(url.partition("#")[0].partition("?")[0].partition(";")[0]).rstrip("/")


def _by_name(pairs: Sequence[tuple[str, str | None]]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        values.setdefault(name, []).extend([] if value is None else [with_wire_line_ends(value)])
    return values


class Submissions:
    def __init__(self) -> None:
        self._sessions: OrderedDict[int, tuple[deque[_Read], deque[_Read]]] = OrderedDict()

    def remember(self, session: int, line: int, target: str, reply: Reply) -> None:
        body = reply.body
        is_object = body[:1] == b"{" and reply.status < 300
        if len(body) > _MAX_REPLY_BYTES or not (is_object or b"<form" in body or b"<FORM" in body):
            return
        if session not in self._sessions:
            size = _REPLIES_REMEMBERED
            self._sessions[session] = deque(maxlen=size), deque(maxlen=size)
            if len(self._sessions) > _SESSIONS_REMEMBERED:
                self._sessions.popitem(last=False)
        self._sessions.move_to_end(session)
        self._sessions[session][is_object].appendleft(_Read(line, target, reply))

    def form(
        self, memory: Memory, exchange: Exchange, pairs: Sequence[tuple[str, str | None]]
    ) -> SentBack | None:
        """The form that gave these fields. Of equally good ones, the latest page's is taken."""
        sent = _by_name(pairs)
        pages = self._sessions[memory.number][0] if memory.number in self._sessions else ()
        found = [
            (fit, page, form, given)
            for page in pages
            for form in page.reply.html().css("form")[:_MAX_FORMS_OF_A_PAGE]
            if (given := _by_name(controls_of(page.reply.html(), form)))
            and (fit := _fit(page, form, given, exchange, sent))
        ]
        if not found:
            return None
        _, page, form, given = max(found, key=lambda each: each[0])
        unchanged = frozenset(name for name in sent if sent[name] and given.get(name) == sent[name])
        unchanged -= _own_choices(form, memory)
        without = tuple(name for name in given if given[name] and name not in sent)
        typed_first = sorted((name for name in given if name in sent), key=unchanged.__contains__)
        selector = form_selector(page.reply, form, typed_first, memory.is_data)
        if not selector or not all(map(is_control_name, without)):
            return None
        if any(map(memory.gate.hides, without)):
            return None
        near = _landmark(page.reply, form, memory)
        rule = ExtractionRule("form", Extractor(form=selector), near=near, secret=True)
        changed = (name for name in sent if name in given and name not in unchanged)
        numbered = {
            name: choice
            for name in islice(changed, _MAX_NUMBERED)
            if (choice := _numbered_control(name, given, page, form, selector, memory))
        }
        return SentBack(Link(page.line, rule), unchanged, without, numbered)

    def object(
        self, memory: Memory, exchange: Exchange, sent: Mapping[str, Any]
    ) -> SentBack | None:
        """The latest object that this one mostly repeats, if both are about the same thing."""
        for read in self._sessions[memory.number][1] if memory.number in self._sessions else ():
            try:
                document = read.reply.json()
            except NotFound:
                continue
            is_same_address = _path_of(read.target) == _path_of(exchange.target)
            is_update = is_same_address and exchange.method != "POST"
            for path, given in _objects(document, ()):
                without = tuple(key for key in given if key not in sent)
                if len(without) > _MAX_MEMBERS_LEFT_OUT or not all(map(is_safe_name, without)):
                    continue
                if any(map(memory.gate.hides, (*path, *without))):
                    continue
                same = frozenset(k for k in sent if k in given and _is_equal(sent[k], given[k]))
                is_most = len(same) >= max(_LEAST_MEMBERS, len(sent) / 2)
                if is_most and (is_update or (exchange.status != 201 and _has_its_id(same))):
                    rule = ExtractionRule(
                        "object", Extractor(json=write_json_path(path)), secret=True
                    )
                    return SentBack(Link(read.line, rule), same, without, {})
        return None


def _fit(
    page: _Read,
    form: LexborNode,
    given: Mapping[str, list[str]],
    exchange: Exchange,
    sent: Mapping[str, list[str]],
) -> _Fit | None:
    """How well a form explains the fields that were sent. None if it does not."""
    try:
        action = urljoin(exchange.origin + page.target, form.attributes.get("action") or "")
    except ValueError:
        return None
    url = exchange.origin + exchange.target
    same_action = _path_of(action) == _path_of(url)
    unchanged = sum(bool(values) and given.get(name) == values for name, values in sent.items())
    names = {*sent, *(name for name, values in given.items() if values)}
    shared = sum(name in sent and name in given for name in names) / len(names)
    if not unchanged or shared < (0.5 if same_action else _SHARED_NAMES):
        return None
    if not same_action and len(names) < _LEAST_MEMBERS:
        return None  # A lone token is in every form of the site.
    return _Fit(same_action, unquote(action.partition("#")[0]) == unquote(url), unchanged, shared)


def _own_choices(form: LexborNode, memory: Memory) -> set[str]:
    """The `select` controls whose default is a thing that the session created.

    On the target another option will come first, so these cannot be left unchanged.
    """
    made = [text for text, value in memory.recent() if comes_from(value, GeneratedRef)]
    return {
        select.attributes["name"] or ""
        for select in form.css("select[name]:not(:has(option[selected]))")
        if (first := select.css_first("option")) and any(text in first.text() for text in made)
    }


def _numbered_control(
    name: str, names: Collection[str], page: _Read, form: LexborNode, within: str, memory: Memory
) -> LinkChoice | None:
    """A link that reads a control's name from the page, if that name holds an id."""
    if not (found := _NUMBERED_NAME.fullmatch(name)):
        return None
    before, after = found.groups()
    counted = {f"{before}{number}{after}" for number in (1, 2)}
    if f"{before}0{after}" in names or (before[-1] != "[" and counted.issubset(names)):
        return None  # It is a position: `form-1-title`, `address_2`.
    if not is_control_name(before + after):
        return None
    ending = f'[name$="{after}"]' if after else ""
    how = Extractor(html=f'{within} [name^="{before}"]{ending}', attribute="name")
    control = next((c for c in form.css("[name]") if c.attributes["name"] == name), None)
    candidate = Candidate(
        name, "control", frozenset(), False, ReplyLocation.ATTRIBUTE, how, True, owner=control
    )
    made = ExtractionRuleBuilder(candidate, page.reply, page.line, memory).best(secret=False)
    return LinkChoice(Link(page.line, made[0]), made[1]) if made else None


def _landmark(reply: Reply, form: LexborNode, memory: Memory) -> Value | None:
    """A generated name in the form's own row, which picks that form out at replay.

    The capture may show only one such row, where the target shows every session's.
    """
    for text, value in memory.recent():
        if comes_from(value, GeneratedRef) and len(text) > 2 and text in reply.text():
            levels = distance(reply, "", form, text)
            if levels is not None and levels <= _LEVELS_OF_AN_ITEM and not form.id:
                return value
    return None


def _objects(value: object, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """A document, and the objects that an envelope such as `data` may hold."""
    if isinstance(value, dict):
        yield path, value
        for key, member in value.items() if len(path) < _MAX_NESTING else ():
            if isinstance(member, dict) and is_safe_name(key):
                yield from _objects(member, (*path, key))


def _is_equal(one: object, other: object) -> bool:
    """Whether two values are the same JSON. To Python, 1 equals both 1.0 and True."""
    return one == other and json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def _has_its_id(names: frozenset[str]) -> bool:
    """Whether the names include the object's own id: `id` or `_id`, but not `owner_id`."""
    return any(is_id_name(name) and name.strip("_").isalpha() and name.islower() for name in names)
