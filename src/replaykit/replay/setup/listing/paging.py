"""Finds a list's next page.

Each *way* to go on has a name and a `PageTurn`. Some are stated: the workload's `pages`, a Link
header, `rel="next"`, or a URL in the reply. Others are guesses, such as the next number or a cursor
in the reply. They are tried in that order, and the first that brings new records is kept.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import re
from collections.abc import Awaitable, Callable, Iterator
from typing import Final
from urllib.parse import SplitResult, parse_qsl, quote, quote_plus, unquote_plus

from replaykit.replay.setup.listing.entries import ListEntry, Members, every_match, is_key
from replaykit.replay.setup.listing.outline import (
    WHOLE_REPLY,
    anchors,
    collections_of,
    members_of,
    resolve,
)
from replaykit.replay.setup.listing.reader import ListPage, PageTurn, Read, Scope
from replaykit.traffic.exchange import to_bytes
from replaykit.workload.steps.http import HttpExtraction

Fetch = Callable[[Scope, PageTurn | None], Awaitable[tuple[ListPage, list[ListEntry]] | None]]
Ways = Iterator[tuple[str, PageTurn]]

# The ways that are believed as soon as they bring any new record.
_STATED: Final = ("from", "Link", "rel")
_MOST_WAYS: Final = 16
# A shorter page is taken to be the whole list, and `?page=2` is not tried.
_FEWEST_FOR_BLIND_GUESSES: Final = 5
_LINK_HEADER: Final = re.compile(r"""<([^<>]*)>[^<]*?\brel=["']?[^"',;]*\bnext\b""", re.IGNORECASE)


def with_param(target: str, name: str, value: object) -> str:
    """Set a query parameter. `variables.after` sets a member, if `variables` holds JSON."""
    path, _, query = target.partition("?")
    outer, _, member = name.partition(".")
    with contextlib.suppress(ValueError, KeyError):
        if member and isinstance(document := json.loads(dict(parse_qsl(query))[outer]), dict):
            name, value = outer, json.dumps(_with_member(document, member.split("."), value))
    pairs = [p for p in query.split("&") if p and unquote_plus(p.partition("=")[0]) != name]
    return f"{path}?" + "&".join([*pairs, f"{quote_plus(name)}={quote_plus(to_bytes(str(value)))}"])


def _with_member(document: object, names: list[str], value: object) -> object:
    if not names:
        return value
    members = document if isinstance(document, dict) else {}
    return members | {names[0]: _with_member(members.get(names[0]), names[1:], value)}


def without_empty_params(target: str) -> str:
    path, _, query = target.partition("?")
    kept = "&".join(pair for pair in query.split("&") if not pair.endswith("="))
    return f"{path}?{kept}" if kept else path


def _target(url: SplitResult) -> str:
    text = "/" + url.path.lstrip("/") + (f"?{url.query}" if url.query else "")
    return quote(to_bytes(text), safe="/?&=%+:@,;$!*'()[]~")


class Cursor:
    """A place in one list. It keeps no page, since there may be thousands of cursors."""

    def __init__(self, scope: Scope, first: PageTurn | None, label: str) -> None:
        self.scope, self.label = scope, label  # The label names the values that it searches by.
        self.ways: dict[str, PageTurn | None] = {"": first}  # To the next page; none at the end.
        self.pages = self.last_size = 0
        self.seen: set[int] = set()

    def new_among(self, entries: list[ListEntry]) -> set[int]:
        return {hash(tuple(entry.keys.items())) for entry in entries} - self.seen


class Pager:
    """Turns the pages of one list, and remembers the way that works."""

    def __init__(self, read: Read, fetch: Fetch) -> None:
        self.page_size = 0  # The largest so far.
        self._read, self._fetch = read, fetch
        pages = read.step.pages
        self._param = pages.param if pages else None
        source = pages.source if pages else None
        self._source = every_match(source.extractor) if isinstance(source, HttpExtraction) else None
        self._way = ""  # The one that works.
        # The largest page that had no next one. Guesses are made only after a larger page.
        self._barren_size = 0

    async def advance(self, cursor: Cursor) -> list[ListEntry] | None:
        """The next page's records. None if the budget is spent; the cursor then stays."""
        ways = {self._way: cursor.ways[self._way]} if self._way in cursor.ways else cursor.ways
        best: tuple[set[int], str, ListPage, list[ListEntry]] | None = None
        for way, turn in ways.items():
            if (fetched := await self._fetch(cursor.scope, turn)) is None:
                if best is None:
                    return None
                break
            new = cursor.new_among(fetched[1])
            if best is None or len(new) > len(best[0]):
                best = new, way, *fetched
            if len(new) >= cursor.last_size or (new and way in _STATED):
                break
        assert best
        new, way, page, entries = best
        if not new:
            self._barren_size = max(self._barren_size, cursor.last_size)
            cursor.ways = {}
            return []
        # A wrong guess can find a few new items by chance, so it takes more to settle it.
        if cursor.pages and (way in _STATED or len(new) * 2 > cursor.last_size):
            self._way = self._way or way
        cursor.seen |= new
        cursor.pages, cursor.last_size = cursor.pages + 1, len(entries)
        self.page_size = max(self.page_size, len(entries))
        cursor.ways = dict(self._ways_on(page, entries, cursor))
        return entries

    def _ways_on(self, page: ListPage, entries: list[ListEntry], cursor: Cursor) -> Ways:
        ways = self._stated(page)
        is_full = self._barren_size < len(entries) >= self.page_size
        if self._way or is_full:
            ways = itertools.chain(ways, self._guessed(page, entries, cursor))
        if self._way:
            yield from itertools.islice((pair for pair in ways if pair[0] == self._way), 1)
            return
        turns: dict[PageTurn, str] = {}
        for way, turn in ways:
            if turn != PageTurn(page.target) and len(turns) < _MOST_WAYS:
                turns.setdefault(turn, way)
        yield from ((way, turn) for turn, way in turns.items())

    def _turn(self, page: ListPage, param: str, value: object) -> PageTurn:
        if self._read.pages_in_body:
            return PageTurn(page.target, value)
        return PageTurn(with_param(page.target, param, value))

    def _stated(self, page: ListPage) -> Ways:
        """What the workload or the reply says is next."""
        links: list[tuple[str, str]] = []
        for value in filter(is_key, self._source(page.reply)[-1:] if self._source else ()):
            if self._param:
                yield "from", self._turn(page, self._param, value)
            else:
                links.append(("from", str(value)))
        if self._read.action.method != "GET":
            return
        headers = (value for name, value in page.reply.headers if name.lower() == "link")
        links += (("Link", url) for text in headers for url in _LINK_HEADER.findall(text))
        if page.reply.json_or_none() is None:
            marked = (a.attributes for a in anchors(page.reply))
            links += (("rel", a["href"] or "") for a in marked if "next" in (a.get("rel") or ""))
        yield from (
            (way, PageTurn(_target(url))) for way, link in links if (url := resolve(page, link))
        )
        yield from _similar_urls(page)

    def _guessed(self, page: ListPage, entries: list[ListEntry], cursor: Cursor) -> Ways:
        if self._source:
            return
        if param := self._param:
            values = _paging_values(page, param, entries, cursor)
            yield from ((way, self._turn(page, param, value)) for way, value in values)
        elif not self._read.pages_in_body and (
            self._way or len(entries) >= _FEWEST_FOR_BLIND_GUESSES
        ):
            yield "page", self._turn(page, "page", cursor.pages + 1)
            yield "offset", self._turn(page, "offset", len(cursor.seen))


def _similar_urls(page: ListPage) -> Ways:
    """URLs in the reply with the page's own path and another query."""
    path, _, query = page.target.partition("?")

    def similar(link: object) -> SplitResult | None:
        url = resolve(page, link) if isinstance(link, str) and "?" in link else None
        return url if url and url.path.rstrip("/") == path.rstrip("/") else None

    if (document := page.reply.json_or_none()) is not None:
        outside = members_of(document) if isinstance(document, dict) else {}
        urls = {name: url for name, value in outside.items() if (url := similar(value))}
        names = [name for name in urls if "next" in name.lower()] or list(urls)
        yield from ((f"url {name}", PageTurn(_target(urls[name]))) for name in names)
        return
    # Of a page's links, take for each parameter the one that raises it least; then the last link.
    current = dict(parse_qsl(query))
    links = [url for each in anchors(page.reply) if (url := similar(each.attributes["href"]))]
    rises: dict[str, tuple[int, SplitResult]] = {}
    others: dict[str, SplitResult] = {}
    for url in links:
        for name, value in parse_qsl(url.query):
            if value == current.get(name):
                continue
            others[name] = url
            number, now = _whole(value), _whole(current.get(name, "1"))
            if number > now >= 0 and number < rises.get(name, (number + 1,))[0]:
                rises[name] = number, url
    ordered = {name: url for name, (_, url) in rises.items()}
    for name, url in (ordered | {k: v for k, v in others.items() if k not in ordered}).items():
        yield f"link {name}", PageTurn(_target(url))


def _whole(text: str) -> int:
    """The number that a text is, or -1."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else -1


def _paging_values(
    page: ListPage, param: str, entries: list[ListEntry], cursor: Cursor
) -> Iterator[tuple[str, object]]:
    """What a paging parameter might take, likeliest first."""
    document = page.reply.json_or_none()
    outside = members_of(document, depth=5) if isinstance(document, dict) else {}
    outside |= {k.lower(): v for k, v in page.reply.headers if k[:2].lower() == "x-" and v}
    hints = ("next", "cursor", param.rpartition(".")[2].lower())
    hinted = [name for hint in hints for name in outside if hint in name.lower()]
    yield from ((f"reply {name}", outside[name]) for name in hinted)
    written = _whole(dict(parse_qsl(page.target.partition("?")[2])).get(param, ""))
    yield "page from 0", written + 1 if written >= 0 else cursor.pages
    yield "page", written + 1 if written >= 0 else cursor.pages + 1
    yield "offset", len(cursor.seen)
    # Text outside the items may be a cursor, and is never taken for a number by chance.
    texts = [name for name, v in outside.items() if type(v) is str and not name.startswith("x-")]
    yield from (
        (f"reply {name}", outside[name]) for name in texts[:4] if len(str(outside[name])) < 512
    )
    yield from ((f"key {key}", value) for key, value in entries[-1].keys.items())
    found = {path: items for path, items in collections_of(page).items() if path != WHOLE_REPLY}
    items: list[Members] = min(
        found.values(), key=lambda items: abs(len(items) - len(entries)), default=[{}]
    )
    rest = [(f"reply {name}", v) for name, v in outside.items() if not name.startswith("x-")]
    rest += ((f"item {name}", value) for name, value in items[-1].items())
    yield from ((way, value) for way, value in rest if len(str(value)) < 512)
