"""The places where one reply holds a value, each with an extractor that would find it again.

`fields` walks the reply. This module says what each value is the id of, and falls back on patterns
for a value that stands in a script or in prose.
"""

from __future__ import annotations

import html
import json
import re
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote

from replaykit.correlate.entities import (
    Entity,
    entity_of,
    is_control_name,
    is_id_name,
    is_safe_name,
    owner_in,
    route_entity,
)
from replaykit.correlate.links.patterns import (
    context_patterns,
    id_in_slug,
    number_pattern,
    path_pattern,
)
from replaykit.detect.names import singular
from replaykit.detect.quoting import Quoting
from replaykit.detect.words import is_vocabulary
from replaykit.fields.extractor import Extractor
from replaykit.fields.formats.urls import url_segments
from replaykit.fields.inside import nested_values
from replaykit.fields.reply import Reply
from replaykit.fields.reply_values import (
    ReplyLocation,
    ReplyValue,
    Walk,
    inner_values,
    searchable,
    walk_reply,
)
from replaykit.traffic.exchange import to_bytes, to_text

_MAX_CANDIDATES = 40  # In one reply. A value that stands in more places gains nothing from them.
_MAX_CACHED_TEXT = 4096
# Marks a reply whose JSON was converted from another encoding, such as protobuf. Replay sees the
# original bytes, so a pattern over the JSON's text would never match.
VIEW_HEADER = ("content-type", "application/x.replaykit.view")
_WORD_CHARACTERS = frozenset(string.ascii_letters + string.digits)
# Members that may hold a new id, in a reply that has nothing else.
_BARE_IDS = ("", "result", "data")
# As in id="todo-12" and onclick="removeTodo(12)".
_NUMBERED = re.compile(r"""\b(([A-Za-z][A-Za-z_-]*)(?:[-_](?=\d+$)|\(["']?))(\d+)""")


@dataclass(frozen=True, slots=True)
class Candidate:
    """One place in a reply from which the client may have taken a value."""

    text: str
    name: str
    entity: Entity
    is_id: bool
    location: ReplyLocation
    extractor: Extractor
    in_list: bool = False
    is_part: bool = False  # Of a URL or of another value.
    owner: Any = None  # The JSON object or HTML element that holds it.
    item: Any = None  # The member of a JSON list that it lies in, at any depth.
    is_segment: bool = False  # Of a URL's path, so that its name is made up from the route.
    url: str = ""  # The URL that it is a parameter of.
    is_common: bool = False  # Links to other things have it too, and its page has no other.


class Wanted(NamedTuple):
    word: str  # The value's longest word.
    text: str = ""  # The whole value. Without it, every value that holds the word is a candidate.
    name: str = ""  # What the request calls it.
    may_be_cut: bool = False  # Whether it is distinctive enough to be cut out of any text.


class ReplySearch:
    """One reply, searched for one value. `is_data` knows the keys and segments that will change."""

    def __init__(
        self,
        reply: Reply,
        route: Entity,
        wanted: Wanted,
        is_data: Callable[[str], bool],
        gate: Quoting,
    ) -> None:
        self._reply, self._route, self._is_data, self._gate = reply, route, is_data, gate
        self._word, self._text, self._name, self._may_be_cut = wanted
        self._walk = Walk(self._may_hold, self._may_quote, self._is_control, labels=False)

    def candidates(self) -> list[Candidate]:
        found: list[Candidate] = []
        for value in walk_reply(self._reply, self._walk):
            if not _numbers_a_call(value):
                found += self._within(value)
            if len(found) > _MAX_CANDIDATES:
                break
        if VIEW_HEADER in self._reply.headers:
            return found
        if self._may_be_cut and all(each.location is ReplyLocation.TEXT for each in found):
            found += self._in_text(self._reply.text(), Extractor(body=True))
        elif self._name and self._text.isdigit() and self._reply.body[:1] not in b"{[":
            if regex := number_pattern(self._reply.text(), self._name, self._word):
                found.append(self._cut(self._word, self._name, Extractor(body=True, regex=regex)))
        return found

    def _is_wanted(self, text: str) -> bool:
        return text == self._text if self._text else self._word in text

    def _may_hold(self, text: str) -> bool:
        """A quick test that lets the walk skip a text which cannot hold the word, even encoded."""
        if _has_word(text, self._word):
            return True
        # Every encoding that hides a word writes capitals or a percent sign.
        may_hide = "%" in text or (len(text) > 7 and not (text.islower() or text.isdigit()))
        return may_hide and _has_word(_revealed(text), self._word)

    def _is_control(self, control: str) -> bool:
        """Whether a control's name may be written into an extractor.

        The name of the request's own field is written anyway, even if it looks like a surname.
        """
        return (control == self._name and control.islower()) or is_control_name(control)

    def _may_quote(self, key: str) -> bool:
        if self._gate.hides(key) or (not key.isalpha() and self._is_data(key)):
            return False
        return is_control_name(key) if key == self._name else is_safe_name(key)

    def _may_name(self, word: str) -> bool:
        return is_vocabulary(word) and not self._gate.hides(word)

    def _within(self, whole: ReplyValue) -> Iterator[Candidate]:
        """The candidates in one value: itself, then its parts, the most fragile last."""
        if self._is_wanted(whole.text):
            yield self._candidate(whole, None)
        if whole.text in (self._text, self._word):
            return
        inner = list(inner_values(whole, self._walk))
        parts = [part for part in inner if self._is_wanted(part.text)]
        for part in parts or nested_values(whole, self._walk._replace(wanted=self._is_wanted)):
            yield self._candidate(part, whole)
        if whole.extractor.inside:
            return  # A pattern applies before `inside` does, so it cannot cut such a value.
        how = replace(whole.extractor, type="any")
        for slug in inner if self._text.isdigit() else ():
            if slug.is_segment and id_in_slug(slug.text) == self._text:
                yield self._id_in(slug, whole)
        if self._may_be_cut:
            for cut in self._in_text(whole.text, how):
                yield replace(cut, name=cut.name or whole.name, owner=whole.owner)
        elif (numbered := _NUMBERED.search(whole.text)) and self._is_wanted(numbered[3]):
            if not is_safe_name(numbered[2]):
                return
            regex = rf"\b{re.escape(numbered[1])}(\d+)".replace("\\-", "-")
            yield replace(
                self._candidate(whole, None),
                text=numbered[3],
                entity=entity_of(numbered[2], "", self._route),
                is_id=True,
                extractor=replace(how, regex=regex),
                is_part=True,
            )

    def _candidate(self, value: ReplyValue, whole: ReplyValue | None) -> Candidate:
        name, how = value.name, value.extractor
        if value.is_segment:
            entity, is_id = route_entity(value.parents[-2:]), True
            nouns = route_entity([each for each in value.parents[-2:] if not self._is_data(each)])
            name = "_".join([*sorted(filter(self._may_name, nouns)), "id"])  # Never `jdoe_id`.
            if whole and whole.in_list and not how.json and how.url_segment is not None:
                how = self._by_route(whole, value)
        elif how.url_param:
            entity, is_id = entity_of(name, "", route_entity(value.parents)), is_id_name(name)
        else:
            parent = owner_in(value.parents)
            if not parent and self._lists_the_subject(value.owner):
                parent = "container"
            entity = entity_of(name, parent, self._route)
            is_data = value.location is ReplyLocation.FIELD or bool(how.then_json)
            is_id = is_id_name(name) or (is_data and name in _BARE_IDS)
        return Candidate(
            value.text, name, entity, is_id, value.location, how, value.in_list, whole is not None,
            value.owner, value.item, value.is_segment,
            whole.text if whole and how.url_param else "",
        )  # fmt: skip

    def _by_route(self, url: ReplyValue, segment: ReplyValue) -> Extractor:
        """An extractor for a segment, only from links of this route. A page has many others."""
        regex = path_pattern(url_segments(url.text), len(segment.parents), self._is_fixed)
        return replace(
            url.extractor, regex=regex, decode=() if segment.text.isdigit() else ("url",)
        )

    def _id_in(self, slug: ReplyValue, url: ReplyValue) -> Candidate:
        """The candidate for the id in a segment such as `7-storm-lantern`."""
        regex = path_pattern(
            url_segments(url.text), len(slug.parents), self._is_fixed, only_id=True
        )
        how = replace(url.extractor, regex=regex, type="any")
        return replace(self._candidate(slug, url), text=self._text, extractor=how)

    def _is_fixed(self, segment: str) -> bool:
        return self._gate.vouches_for(segment) and not self._is_data(segment)

    def _lists_the_subject(self, holder: object) -> bool:
        """Whether an object holds a list of the things that the route is about.

        POST /carts/7/items may answer with the cart, whose `id` is then not the item's.
        """
        return isinstance(holder, dict) and any(
            member and isinstance(member, list) and entity_of(key, "", frozenset()) == self._route
            for key, member in holder.items()
            if self._route and singular(key) != key
        )

    def _cut(self, text: str, name: str, how: Extractor) -> Candidate:
        entity = entity_of(name, "", self._route)
        return Candidate(
            text, name, entity, is_id_name(name), ReplyLocation.TEXT, how, is_part=True
        )

    def _in_text(self, text: str, how: Extractor) -> Iterator[Candidate]:
        """The last resort: a pattern made of the words just before the value."""
        value = self._text
        in_json = json.dumps(value)[1:-1]
        spellings: dict[str, tuple[str, ...]] = {
            in_json.replace("/", "\\/"): ("json",),
            in_json: ("json",),
            html.escape(value): ("html",),
            quote(value, "", errors="replace"): ("url",),
            value: (),
        }
        for spelling, decode in spellings.items():
            for name, regex in context_patterns(text, spelling, self._name, self._gate):
                yield self._cut(value, name, replace(how, regex=regex, decode=decode))


def _has_word(text: str, word: str) -> bool:
    """Whether a text has the word with no ASCII letter or digit beside it, as the index does."""
    at = text.find(word)
    while at >= 0:
        if {text[max(at - 1, 0) : at], text[(end := at + len(word)) : end + 1]}.isdisjoint(
            _WORD_CHARACTERS
        ):
            return True
        at = text.find(word, at + 1)
    return False


def _numbers_a_call(value: ReplyValue) -> bool:
    """Whether this is the `id` of a JSON-RPC reply, which only repeats the call's."""
    return value.extractor.json == "$.id" and "jsonrpc" in value.owner


def _reveal(text: str) -> str:
    """The text with its encoded parts decoded, for searching."""
    return to_text(searchable(to_bytes(text)))


_cached_reveal = lru_cache(maxsize=8192)(_reveal)


def _revealed(text: str) -> str:
    return _cached_reveal(text) if len(text) <= _MAX_CACHED_TEXT else _reveal(text)
