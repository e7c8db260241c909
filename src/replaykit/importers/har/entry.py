"""One HAR entry as an exchange, followed by its WebSocket messages."""

from __future__ import annotations

from collections.abc import Iterator

from replaykit.importers.har import bodies
from replaykit.importers.har.headers import reply_headers, request_headers
from replaykit.importers.har.loose import Json, mapping, mappings, number, text
from replaykit.importers.har.websocket import message_exchanges
from replaykit.importers.reading import Reading
from replaykit.importers.request_parts import (
    UPGRADE_HEADERS,
    http_version,
    is_media_type,
    is_method,
    is_static_type,
    split_url,
)
from replaykit.importers.times import SECOND_US, parse_duration, parse_time
from replaykit.traffic.charsets import charset_of
from replaykit.traffic.exchange import (
    UNKNOWN_DURATION,
    UNKNOWN_SIZE,
    Exchange,
    Flag,
    Headers,
    header,
)

_STATIC_KINDS = ("image", "font", "media", "script", "stylesheet", "style", "manifest", "texttrack")
_FETCHED_KINDS = ("xhr", "fetch", "empty")
_PHASES = ("blocked", "dns", "connect", "send", "wait", "receive")


class EntryReader:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._stats = reading.stats
        self._previous_end_us = 0
        self._resolution_us = SECOND_US

    def read(self, entry: object, line: int) -> Iterator[Exchange]:
        entry = mapping(entry)
        request = mapping(entry.get("request"))
        method, url = text(request.get("method")).strip().upper(), text(request.get("url")).strip()
        location = split_url(url)
        if method == "CONNECT" and not url.lower().startswith("ws"):
            self._stats.left_out["connect_tunnel"] += 1
        elif url and not location:
            self._stats.left_out["not_http_url"] += 1
        elif not location or not is_method(method):
            self._stats.left_out["damaged_record"] += 1
        else:
            exchange = self._exchange(entry, line, method, *location)
            messages = mappings(entry.get("_webSocketMessages"))
            if messages or url.lower().startswith("ws"):
                exchange = _as_upgrade(exchange)
            yield exchange
            if messages:
                yield from message_exchanges(exchange, messages, self._stats)

    def note_clock(self) -> None:
        self._reading.note_clock(self._resolution_us, "start")

    def _exchange(self, entry: Json, line: int, method: str, origin: str, target: str) -> Exchange:
        request, response = mapping(entry.get("request")), mapping(entry.get("response"))
        body, headers = bodies.request_body(request, request_headers(request, self._stats))
        if body.missing:
            self._stats.warn(
                "The HAR lacks all or part of some request bodies; browsers leave out uploaded "
                "files and binary data. Uploads are sent as filler where their size and form are "
                "known. `replaykit record` captures them whole."
            )
        replied = reply_headers(response, self._stats)
        status = int(number(response.get("status")))
        status = status if 100 <= status <= 999 else 0
        stated_type = text(mapping(response.get("content")).get("mimeType"))
        content_type = (header(replied, "content-type") or stated_type).lower()
        kind = (text(entry.get("_resourceType")) or header(headers, "sec-fetch-dest")).lower()
        if method == "HEAD" or status in (101, 204, 304):
            reply = bodies.HarBody(b"", False)
        elif is_media_type(content_type):
            reply = bodies.HarBody(b"", True)
        else:
            reply = bodies.reply_body(response, replied, content_type)
            if charset_of(content_type) != "utf-8":
                replied = bodies.with_stored_charset(response, replied, reply.data)
        static = kind in _STATIC_KINDS or (
            is_static_type(content_type) and kind not in _FETCHED_KINDS
        )
        flags = (
            Flag.BODY_MISSING * body.missing
            | Flag.REPLY_BODY_MISSING * reply.missing
            | Flag.FROM_CACHE * (status != 304 and _from_cache(entry, response, replied))
            | Flag.STATIC * (static and method in ("GET", "HEAD"))
            | Flag.ENDLESS * (kind == "eventsource" or "text/event-stream" in content_type)
        )
        size = bodies.stated_reply_size(response, replied) if reply.missing else UNKNOWN_SIZE
        start_us, duration_us = self._times(entry)
        return Exchange(
            start_us, line, duration_us, text(entry.get("_clientAddress")), origin, method, target,
            headers, status, flags,
            version=http_version(text(request.get("httpVersion"))),
            connection=_connection(entry, origin),
            body=body.data,
            reply_headers=replied,
            reply_body=reply.data,
            reply_size=size,
        )  # fmt: skip

    def _times(self, entry: Json) -> tuple[int, int]:
        duration_us = parse_duration(text(entry.get("time")), "ms")
        if duration_us == UNKNOWN_DURATION:
            timings = mapping(entry.get("timings"))
            if known := [ms for phase in _PHASES if (ms := number(timings.get(phase))) >= 0]:
                duration_us = parse_duration(str(sum(known)), "ms")
        stamp = parse_time(text(entry.get("startedDateTime")), self._reading.zone)
        if stamp and (stamp.us or not self._previous_end_us):  # The epoch stands for "unknown".
            start_us = stamp.us
            self._resolution_us = min(self._resolution_us, stamp.resolution_us)
            if stamp.zone_guessed:
                self._reading.note_guessed_zone()
        else:
            start_us = self._previous_end_us
            self._reading.note_missing_time()
        self._previous_end_us = start_us + max(duration_us, 1)
        return start_us, duration_us


def _connection(entry: Json, origin: str) -> str:
    # Firefox, and Chrome since it added `_connectionId`, put the server's port in `connection`.
    name = text(entry.get("_connectionId") or entry.get("connection"))
    is_port = name in ("0", "80", "443") or origin.endswith(":" + name)
    return "" if not name or is_port else f"{origin} {name}"


def _from_cache(entry: Json, response: Json, replied: Headers) -> bool:
    return bool(
        entry.get("_fromCache") not in (None, False, "", "false")
        or response.get("fromDiskCache") is True
        or text(entry.get("_fetchType")).endswith("Cache")
        or (response.get("_fetchedViaServiceWorker") is True and response.get("_transferSize") == 0)
        or header(replied, "non-authoritative-reason")  # The browser's own redirect.
    )


def _as_upgrade(exchange: Exchange) -> Exchange:
    """A WebSocket's opening in its HTTP/1.1 form, on a connection of its own."""
    headers = exchange.headers
    if not header(headers, "upgrade"):
        headers += UPGRADE_HEADERS
    extended_connect = exchange.method == "CONNECT"
    return exchange._replace(
        method="GET",
        headers=headers,
        status=101 if extended_connect and exchange.status == 200 else exchange.status,
        connection=f"websocket {exchange.line}",
        # Chrome's `time` is the whole life of the socket, not of its opening.
        duration_us=UNKNOWN_DURATION,
    )
