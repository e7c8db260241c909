"""Finding where replies hold the values that requests send."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from msgspec import Struct

from replaykit.compiler.index.routes import OTHER, Routes
from replaykit.compiler.index.shapes import Shapes
from replaykit.correlate.entities import is_control_name
from replaykit.correlate.records.searches import Matches
from replaykit.correlate.table import (
    ANY,
    UNKNOWN,
    CaptureTable,
    Home,
    ReplyColumn,
    RequestField,
    Shape,
    Sighting,
)
from replaykit.detect.words import is_vocabulary
from replaykit.fields.extractor import Extractor
from replaykit.fields.formats.urls import decode, decode_pair, pair_names
from replaykit.fields.reply import NotFound, Reply
from replaykit.fields.reply_values import (
    PLAIN_HEADERS,
    ReplyLocation,
    ReplyValue,
    Walk,
    reply_values,
    walk_reply,
)
from replaykit.traffic.exchange import Exchange

_MAX_BODY = 2 << 20  # A longer reply is searched only in its headers.
_PAGES_READ = 300  # Of each shape that only reads. Parsing a page costs far more than JSON.
_MAX_COLUMNS = 20_000
_MAX_SIGHTINGS = 2000  # Of one reply.
_MAX_VALUES = 10 * _MAX_SIGHTINGS  # Of one reply, counting repeats.
_SIGHTINGS_REMEMBERED = 50_000  # The size of the cache of repeated replies.
_SEARCHES_READ = 60  # Replies to each field that may hold a search term.
_UNLISTED = (ReplyLocation.COOKIE, ReplyLocation.LABEL)  # Values here are never a record's key.


class _UrlPart(NamedTuple):
    """A path segment or a query value of a link in a reply."""

    text: str
    name: str
    route: str
    segment: int | None
    parameter: str | None
    points_at: Home


class _Found(Struct):
    """What one reply holds."""

    sightings: list[Sighting]
    repeats: list[ReplyColumn]  # Once for each value that the reply had shown there already.
    results: int = UNKNOWN  # The length of its longest list.


class ReplyColumns:
    """Adds each reply's sightings to the table, and makes their columns as they appear."""

    def __init__(
        self, table: CaptureTable, routes: Routes, shapes: Shapes, is_private: Callable[[str], bool]
    ) -> None:
        """`is_private` knows the names that must not be written into an extractor."""
        self._table, self._routes, self._shapes = table, routes, shapes
        self._is_private = is_private
        self._columns: dict[tuple[Shape, Extractor, object], ReplyColumn | None] = {}
        self._pages: Counter[Shape] = Counter()
        self._url_parts = lru_cache(maxsize=20_000)(self._parts_of)
        self._walk = Walk(lambda text: "/" in text or "?" in text or table.may_be_sent(text))
        self._known: dict[int, _Found] = {}
        self._room = _SIGHTINGS_REMEMBERED
        self._may_search = {p.shape for p in table.fields if p.shape.reads and p.is_argument}
        self.matches: dict[RequestField, Matches] = {}

    def read(self, line: int, exchange: Exchange) -> None:
        table, shape = self._table, self._table.shape(line)
        body = exchange.reply_body if len(exchange.reply_body) <= _MAX_BODY else b""
        reply = Reply(exchange.status, exchange.reply_headers, body, {})
        if body[:1] in (b"{", b"["):
            found = self._in_json(shape, exchange, reply)
            table.results[line] = found.results
        else:
            self._pages[shape] += bool(shape.reads and body)
            if shape.reads and body and self._pages[shape] > _PAGES_READ:
                return
            found = self._search(shape, exchange, reply)
        for column in found.repeats:
            column.count += 1
            column.repeats += 1
        table.add_sightings(line, found.sightings)
        if shape in self._may_search and table.results[line]:
            self._match_terms(line, reply)

    def _in_json(self, shape: Shape, exchange: Exchange, reply: Reply) -> _Found:
        """Search a JSON reply. Those to reads are cached, since a popular one comes many times."""
        if not shape.reads:
            return self._search(shape, exchange, reply)
        headers = [each for each in reply.headers if each[0].lower() not in PLAIN_HEADERS]
        key = hash((shape.number, _folder(exchange), reply.body, *headers))
        if (found := self._known.get(key)) is None:
            found = self._search(shape, exchange, reply)
            found.results = _longest_list(reply)
            self._room -= 1 + len(found.sightings) + len(found.repeats)
            if self._room < 0:
                self._known, self._room = {}, _SIGHTINGS_REMEMBERED
            self._known[key] = found
        return found

    def _search(self, shape: Shape, exchange: Exchange, reply: Reply) -> _Found:
        may_be_sent = self._table.may_be_sent
        values: list[tuple[ReplyColumn | None, str, object]] = []
        for each in walk_reply(reply, self._walk):
            if each.location in _UNLISTED:
                continue
            item: object = None
            if each.in_list:
                item = id(each.item) if isinstance(each.item, dict) else each.holder
            if may_be_sent(each.text):
                values.append((self._column(shape, each), each.text, item))
            if each.is_url:
                base = "" if each.text.startswith(("/", "http")) else _folder(exchange)
                # An item of a page may link to several things, such as a post and its author.
                item = item if each.extractor.json else each.text
                for part in self._url_parts(exchange.origin, base, each.text):
                    values.append((self._column(shape, each, part), part.text, item))
            if len(values) > _MAX_VALUES:
                break
        return _distinct(values)

    def _column(
        self, shape: Shape, value: ReplyValue, part: _UrlPart | None = None
    ) -> ReplyColumn | None:
        """The column of a value; None if its extractor would have to quote a private name."""
        how = value.extractor
        key = shape, how, part and part[2:]
        if key in self._columns or len(self._columns) >= _MAX_COLUMNS:
            return self._columns.get(key)
        column = None
        if all(map(self._may_quote, value.path_names)):
            if part:
                how = replace(
                    how, route=part.route, url_segment=part.segment, url_param=part.parameter
                )
            column = ReplyColumn(
                len(self._table.columns), shape, how, part.name if part else value.name,
                "".join(value.parents[-1:]), value.in_list, part and part.points_at,
            )  # fmt: skip
            self._table.columns.append(column)
        self._columns[key] = column
        return column

    def _may_quote(self, name: str) -> bool:
        return is_control_name(name) and not self._is_private(name)

    def _parts_of(self, origin: str, folder: str, url: str) -> list[_UrlPart]:
        """The values in a link to one of the capture's routes. A relative one is in `folder`."""
        try:
            scheme, host, written, query, _ = urlsplit(url)
            path = urljoin(f"//host{folder}", written)[6:] if folder and not host else written
        except ValueError:
            return []
        if not (written and path.startswith("/")) or (scheme and not host):
            return []
        route = self._routes.of(origin, "GET", path)
        if route.segments == OTHER:
            return []
        may_be_sent, segments = self._table.may_be_sent, path.split("/")
        # An extractor sees the link as it is written, which may be only the end of the path.
        dots = list(takewhile({".", ".."}.__contains__, written.split("/")))
        first = len(segments) - (written.count("/") + 1 - len(dots))
        if first < 0:
            return []
        pattern = "/".join([*dots, *map(self._pattern, route.segments[first:], segments[first:])])
        parts = [
            _UrlPart(
                text, route.segments[index - 1], pattern,
                len(dots) + sum(map(bool, segments[first:index])), None,
                (origin, route.segments[:index]),
            )
            for index, _ in route.slots
            if index >= first and may_be_sent(text := decode(segments[index]))
        ]  # fmt: skip
        operation = self._shapes.operation_of(f"{path}?{query}")
        if not all(map(self._may_quote, re.findall(r"[^&=]+", operation))):
            return parts
        for pair in query.split("&"):
            name, _, text = map(decode_pair, pair.partition("="))
            if text and may_be_sent(text) and self._may_quote(name):
                place = origin, (*route.segments, f"query.{pair_names(name)[0]}")
                whole = f"{pattern}?{operation}" if operation else pattern
                parts.append(_UrlPart(text, name, whole, None, name, place))
        return parts

    def _pattern(self, word: str, sent: str) -> str:
        """One segment of the route of a link. Only the app's own words are quoted."""
        if word == ANY:
            return "{int}" if sent.isdigit() else ANY
        is_word = word in self._routes.common or is_vocabulary(word)
        return word if not word or (is_word and not self._is_private(word)) else ANY

    def _match_terms(self, line: int, reply: Reply) -> None:
        """Detect searches: note the list columns in which most items hold a term of the query."""
        shape, terms = self._table.shape(line), {}
        for place, value in self._table.mentions(line):
            if place.is_argument and any(map(str.isalpha, text := place.samples.get(value, ""))):
                matches = self.matches.setdefault(place, Matches())
                if matches.replies < _SEARCHES_READ:
                    terms[text.casefold()] = matches
        if not terms:
            return
        listed: dict[ReplyColumn, list[str]] = {}
        for each in reply_values(reply):
            if each.in_list and not each.is_url and (column := self._column(shape, each)):
                listed.setdefault(column, []).append(each.text.casefold())
        for term, matches in terms.items():
            matches.replies += 1
            # A title and its slug both hold the term. Columns with spaces come first, since a title
            # is the better source of words.
            for column, texts in sorted(listed.items(), key=lambda each: " " not in each[1][0]):
                # An HTML page's links include its menus, so one match is enough there.
                needed = 0.6 * max(self._table.results[line], 1) if column.extractor.json else 1
                if texts.count(term) >= needed:
                    matches.equal[column] += 1
                elif sum(term.split()[0] in text for text in texts) >= needed:
                    matches.containing[column] += 1


def _folder(exchange: Exchange) -> str:
    """What a relative link in the reply is relative to."""
    return exchange.target.partition("?")[0].rpartition("/")[0] + "/"


def _distinct(values: list[tuple[ReplyColumn | None, str, object]]) -> _Found:
    """Make one sighting of each distinct value in each column.

    `values` holds the column, the text, and an object that identifies the list item that it is in.
    """
    sightings: dict[tuple[ReplyColumn, str], Sighting] = {}
    holders: dict[object, int] = {}
    repeats = []
    for column, text, item in values:
        if column and (column, text) in sightings:
            repeats.append(column)
        elif column and len(sightings) < _MAX_SIGHTINGS:
            holder = holders.setdefault(item, len(holders))
            sightings[column, text] = Sighting(column, hash(text), holder)
    return _Found(list(sightings.values()), repeats)


def _longest_list(reply: Reply) -> int:
    """-1 if the reply has no list in its first levels."""
    try:
        level, longest = [reply.json()], -1
    except NotFound:
        return -1
    for _ in range(4):
        longest = max([longest, *(len(each) for each in level if isinstance(each, list))])
        level = [member for each in level if isinstance(each, dict) for member in each.values()]
    return longest
