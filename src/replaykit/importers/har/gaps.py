"""Filling in what browsers leave out of a HAR. Each guess is counted as a caveat."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Final

from replaykit.importers.har.uploads import with_upload
from replaykit.traffic.exchange import Exchange, Flag, header
from replaykit.traffic.stats import ImportStats

_MAX_HELD: Final = 300
_MAX_REDIRECTS: Final = 20
_END_OF_1970_US: Final = 365 * 86_400 * 1_000_000
_PAGES_REMEMBERED: Final = 4
_TEXT_TYPE: Final = re.compile("(?i)json|html|xml|text/plain")
_NOT_READ: Final = Flag.STATIC | Flag.ENDLESS | Flag.FROM_LOG
_MULTIPART_FORM: Final = re.compile(rb"(?i)multipart/form-data")


def fill_gaps(exchanges: Iterable[Exchange], stats: ImportStats) -> Iterator[Exchange]:
    exchanges = _with_whole_redirects(exchanges, stats)
    return _with_first_authorization(_with_uploads(exchanges, stats), stats)


def note_missing_reply(exchange: Exchange, stats: ImportStats) -> None:
    """For a kept request whose reply has no body. Only a body with text could have given values."""
    is_text = _TEXT_TYPE.search(header(exchange.reply_headers, "content-type"))
    if is_text and 200 <= exchange.status < 300 and not exchange.flags & _NOT_READ:
        stats.caveats["reply_body_missing"] += 1
        stats.warn(
            "The capture lacks the bodies of some replies, so ids and tokens in them cannot be "
            "linked to later requests. Browsers drop them at each navigation; `replaykit record` "
            "keeps them."
        )


def _with_whole_redirects(exchanges: Iterable[Exchange], stats: ImportStats) -> Iterator[Exchange]:
    """Safari dates a redirected request from when its inspector opened, as if that were 1970.

    The true time, and the request's body, are on the entry at which the redirects end.
    """
    hops: list[Exchange] = []
    for last in exchanges:
        is_undated = last.start_us < _END_OF_1970_US
        if is_undated and 300 < last.status < 400 and len(hops) < _MAX_REDIRECTS:
            hops.append(last)
            continue
        for number, hop in enumerate(hops):
            if not is_undated:
                stats.caveats["redirect_filled_in"] += 1
                hop = hop._replace(start_us=last.start_us - len(hops) + number)
                if hop.method != "GET" and last.body and not hop.body:
                    flags = hop.flags & ~Flag.BODY_MISSING | last.flags & Flag.BODY_MISSING
                    hop = hop._replace(body=last.body, flags=flags)
            yield hop
        is_misplaced = hops and not is_undated and last.method == "GET"
        yield last._replace(body=b"") if is_misplaced else last
        hops.clear()
    yield from hops


def _with_uploads(exchanges: Iterable[Exchange], stats: ImportStats) -> Iterator[Exchange]:
    pages: deque[Exchange] = deque(maxlen=_PAGES_REMEMBERED)
    for exchange in exchanges:
        if exchange.flags & Flag.BODY_MISSING and (body := with_upload(exchange, reversed(pages))):
            stats.caveats["upload_filled_in"] += 1
            exchange = exchange._replace(body=body, flags=exchange.flags & ~Flag.BODY_MISSING)
        is_page = "html" in header(exchange.reply_headers, "content-type")
        if is_page and _MULTIPART_FORM.search(exchange.reply_body):
            pages.append(exchange)
        yield exchange


def _is_navigation(exchange: Exchange) -> bool:
    if mode := header(exchange.headers, "sec-fetch-mode"):
        return mode == "navigate"
    is_browser = header(exchange.headers, "user-agent").startswith("Mozilla/")
    asks_for_page = header(exchange.headers, "upgrade-insecure-requests") == "1"
    return is_browser and (asks_for_page or "text/html" in header(exchange.headers, "accept"))


def _with_first_authorization(
    exchanges: Iterable[Exchange], stats: ImportStats
) -> Iterator[Exchange]:
    """A browser that answers a 401 records one entry: the first request with the second's reply.

    No script can put Basic credentials on a navigation. So if they appear on one, and no challenge
    was recorded, the navigation before it was challenged and sent them too.
    """
    held: list[Exchange] = []  # The latest navigation, and what has come since.
    explained: set[str] = set()
    for exchange in exchanges:
        origin, credentials = exchange.origin, header(exchange.headers, "authorization")
        is_navigation = _is_navigation(exchange)
        if is_navigation and credentials.lower().startswith("basic ") and origin not in explained:
            if held and held[0].origin == origin and 0 < held[0].status < 400:
                stats.caveats["first_authorization_filled_in"] += 1
                headers = (*held[0].headers, ("Authorization", credentials))
                held[0] = held[0]._replace(headers=headers)
        if exchange.status == 401 or (credentials and is_navigation):
            explained.add(origin)
        if is_navigation or len(held) >= _MAX_HELD:
            yield from held
            held.clear()
        if held or (is_navigation and origin not in explained):
            held.append(exchange)
        else:
            yield exchange
    yield from held
