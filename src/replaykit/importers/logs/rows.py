"""A record's fields as the values of an `Exchange`."""

from __future__ import annotations

import functools
import re
from collections import Counter
from typing import Any

from replaykit.importers.logs.addresses import end_user
from replaykit.importers.logs.record import DURATION_UNITS, Fields, LogRecord
from replaykit.importers.reading import Reading
from replaykit.importers.request_parts import (
    BODYLESS_METHODS,
    UPGRADE_HEADERS,
    http_version,
    is_method,
    is_static_type,
    origin_of,
    safe_target,
    split_url,
)
from replaykit.importers.times import SECOND_US, parse_duration, parse_time
from replaykit.traffic.exchange import (
    UNKNOWN_DURATION,
    UNKNOWN_SIZE,
    Flag,
    Headers,
    header,
    to_bytes,
)
from replaykit.wire.message import is_valid_header

# The values of an Exchange in a list, since the start may yet be moved within its second.
Row = list[Any]

_VERSION = re.compile(r"HTTP/[\d.]+|-|")
_OTHER_PROTOCOL = re.compile(r"(?:RTSP|SIP|ICAP|ICE)/\d\.\d")  # Their request lines look the same.
_CONTROL = re.compile(r"[\0-\x08\n-\x1f\x7f]")
# A hit that was passed on, checked with the origin or only partial still reached the origin.
_CACHE_HIT = re.compile(r"(?i)(?!.*(?:pass|refresh|partial)).*(?:hit|stale|updating)|true$|1$")
_WHOLE_NUMBER = re.compile(r"(\d{1,3}(?:,\d{3})+|\d{1,15})(?:[.,]0+)?(?: [A-Za-z].*)?", re.ASCII)
_ROUTE_METHOD = re.compile(r"[A-Z]{3,7} (?=/)")  # API Gateway's route key is "GET /pets".
_TEMPLATE = re.compile(r"/\{\w+\+?\}(?:/|$)")
_LOG_THE_PATH = (
    "Some lines have a route, such as /pets/{id} or $default, in place of the path that was asked "
    "for. Log the real path ($context.path in API Gateway)."
)
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_CLIENT_HEADERS = ("header.Cf-Connecting-Ip", "header.True-Client-Ip", "header.X-Real-Ip")
_MAX_SIZE_DIGITS = 15
_FORM = re.compile(r"[\w.%\[\]-]+=\S*")


class RowBuilder:
    def __init__(self, reading: Reading, duration_unit: str = "ms") -> None:
        self._reading = reading
        self._stats = reading.stats
        self._previous_us = 0
        self._duration_unit = duration_unit  # For durations whose name gives no unit.
        self.clocks: Counter[tuple[int, str]] = Counter()  # By resolution and what is stamped.

    def build(self, record: LogRecord, line: int) -> Row | None:
        """None if the record is no request, which is then counted."""
        fields = record.fields
        method, url, version = _request_line(fields)
        origin, target = _location(url, fields)
        if reason := record.left_out or _reason_to_leave_out(method, url, target):
            self._stats.left_out[reason] += 1
            if url == "$default":
                self._stats.warn(_LOG_THE_PATH)
            return None
        if "from_client" in fields and fields["from_client"].lower() in ("false", "0"):
            self._stats.left_out["second_cdn_hop"] += 1
            return None
        if "{" in target and _TEMPLATE.search(target.partition("?")[0]):
            self._stats.caveats["path_is_template"] += 1
            self._stats.warn(_LOG_THE_PATH)
        if record.caveat:
            self._stats.caveats[record.caveat] += 1
        start_us, duration_us = self._times(fields)
        status = fields.get("status", "")
        if status and not status.isdecimal():
            if not (whole := _whole(status)) and status != "-1":
                self._stats.caveats["status_unreadable"] += 1
            status = fields["status"] = whole
        headers, body = _headers(fields), to_bytes(fields.get("body", ""))
        if body and not header(headers, "content-type") and (kind := _guess_type(fields["body"])):
            headers += (("Content-Type", kind),)
            self._stats.caveats["content_type_guessed"] += 1
        if status == "101" and not header(headers, "upgrade"):
            headers += UPGRADE_HEADERS
            self._stats.caveats["websocket_guessed"] += 1
        return [
            start_us, line, duration_us, _client(fields), origin, method, target, headers,
            int(status) if len(status) == 3 and status.isdecimal() else 0,
            _flags(method, fields), fields.get("user", ""), http_version(version), "http",
            fields.get("connection", ""), body, (), b"", _reply_size(fields), (), (),
        ]  # fmt: skip

    def _times(self, fields: Fields) -> tuple[int, int]:
        duration_us = self._duration(fields)
        zone, layout = self._reading.zone, fields.get("time_layout", "")
        for name in ("start", "end", "time"):
            if name in fields and (stamp := parse_time(fields[name], zone, layout)):
                break
        else:
            self._reading.note_missing_time()
            self._previous_us += 1
            return self._previous_us, duration_us
        if stamp.zone_guessed:
            self._reading.note_guessed_zone()
        if stamp.date_guessed:
            self._stats.warn(
                "Dates such as 03/04/2025 were read with the month first. If that is wrong and the "
                "log runs past midnight, or you use --since or --until, export ISO 8601 times."
            )
        start_us = stamp.us
        if name != "start" and duration_us > 0:
            # On a one-second clock, taking off a fraction could put a request before its cause.
            whole = stamp.resolution_us == SECOND_US
            start_us -= duration_us - (duration_us % SECOND_US if whole else 0)
        elif name == "start" and duration_us < 0:
            if end := parse_time(fields.get("end", ""), zone):
                duration_us = max(end.us - start_us, UNKNOWN_DURATION)
        self.clocks[stamp.resolution_us, name] += 1
        self._previous_us = start_us
        return start_us, duration_us

    def _duration(self, fields: Fields) -> int:
        for name, unit in DURATION_UNITS.items():
            if name in fields:
                return parse_duration(plain_number(fields[name], unit), unit)
        text = plain_number(fields.get("duration", ""))
        if text[-1:].isdigit():
            unit = "seconds" if self._duration_unit == "s" else "milliseconds"
            self._stats.warn(
                f"The log does not say the unit of its durations, which were read as {unit}. "
                "To be sure, give --field-map duration_s=KEY, or duration_ms, _us or _ns."
            )
        return parse_duration(text, self._duration_unit) if text else UNKNOWN_DURATION


def plain_number(text: str, unit: str = "") -> str:
    """Consoles and spreadsheets write 1,250 and 0,25. In seconds, a comma is decimal."""
    if "," not in text:
        return text
    return text.replace(",", "" if unit != "s" and _THOUSANDS.fullmatch(text) else ".")


def _whole(text: str) -> str:
    """The digits of 200, 200.0, "200 OK" or 1,250; or ""."""
    number = _WHOLE_NUMBER.fullmatch(text)
    return number[1].replace(",", "") if number else ""


def _request_line(fields: Fields) -> tuple[str, str, str]:
    """The method comes from the left and the version from the right: a target may hold spaces."""
    method, url, version = fields.get("method", ""), fields.get("url", ""), ""
    if request := fields.get("request"):
        if request.startswith("/"):
            url = url or request
        else:
            first, _, rest = request.partition(" ")
            target, space, version = rest.rpartition(" ")
            if not space or not _VERSION.fullmatch(version):
                if _OTHER_PROTOCOL.fullmatch(version):
                    return first, "", ""
                target, version = rest, ""
            method, url = method or first, target.removesuffix(" -").strip(" ") or url
    url = url or _encoded_path(fields)
    if url[:1] != "/" and (route := _ROUTE_METHOD.match(url)):
        url = url[route.end() :]
    if url and "?" not in url and (query := fields.get("query", "").removeprefix("?")):
        url += "?" + query
    return method.upper(), url, version or fields.get("version", "")


def _encoded_path(fields: Fields) -> str:
    """A path that is logged apart from its query is often decoded, as nginx's $uri is."""
    path = fields.get("path", "").replace("#", "%23")
    if "?" in path:
        after = path.partition("?")[2]
        is_query = "=" in after or (after and after == fields.get("query"))
        if is_query or "query" not in fields:
            return path
        path = path.replace("?", "%3F")
    return _STRAY_PERCENT.sub("%25", path) if "%" in path else path


def _location(url: str, fields: Fields) -> tuple[str, str]:
    if not url.startswith("/") and url != "*":
        # A balancer puts any Host header into the URL; the path after it is still a request's.
        location = split_url(url)
        return location if location and (location[0] or url.count("/") > 2) else ("", "")
    host, port = fields.get("host", ""), fields.get("port")
    if port and host and ":" not in host.rpartition("]")[2]:
        host += ":" + (port if port.isdecimal() else _whole(port))
    return host and origin_of(fields.get("scheme", ""), host), safe_target(url)


def _reason_to_leave_out(method: str, url: str, target: str) -> str:
    if method == "CONNECT":
        return "connect_tunnel"
    if method in ("", "-") and (not url or url.endswith("-")):
        return "no_request"
    if not target or not is_method(method) or (target == "*" and method != "OPTIONS"):
        return "not_http_request"
    return ""


def _client(fields: Fields) -> str:
    hops = fields.get("client", "")
    if forwarded := fields.get("forwarded_for"):
        hops = f"{forwarded},{hops}"
    for name in _CLIENT_HEADERS:
        if name in fields:
            hops = f"{hops},{fields[name]}" if forwarded else f"{fields[name]},{hops}"
    return end_user(hops[:1024])


def _headers(fields: Fields) -> Headers:
    headers, cookies = [], []
    for name, value in fields.items():
        if "." not in name or name in _CLIENT_HEADERS:
            continue
        if not value.isprintable():
            value = _CONTROL.sub(" ", value)
        if name.startswith("cookie."):
            cookies.append(f"{name[7:]}={value}")
        elif is_valid_header(name[7:], ""):
            headers.append((name[7:], value))
    if cookies and "header.Cookie" not in fields:
        headers.append(("Cookie", "; ".join(cookies)))
    return tuple(headers)


def _flags(method: str, fields: Fields) -> int:
    flags = Flag.FROM_LOG
    size = fields.get("body_size", "")
    size = size if not size or size.isdigit() else _whole(size)
    had_body = size != "0" if size.isdigit() else method not in BODYLESS_METHODS
    if had_body and "body" not in fields and method not in ("GET", "HEAD"):
        flags |= Flag.BODY_MISSING
    if "cache" in fields and _is_cache_hit(fields["cache"][:64]):
        flags |= Flag.FROM_CACHE
    if fields.get("status") == "101":  # The logged duration is the whole life of the socket.
        flags |= Flag.ENDLESS
    if reply_type := fields.get("reply_type"):
        flags |= Flag.STATIC * (method == "GET" and is_static_type(reply_type))
        flags |= Flag.ENDLESS * reply_type.startswith("text/event-stream")
    return flags


@functools.lru_cache(maxsize=64)
def _is_cache_hit(state: str) -> bool:
    return _CACHE_HIT.match(state) is not None


def _reply_size(fields: Fields) -> int:
    size = fields.get("reply_size", "")
    size = size if not size or size.isdecimal() else _whole(size)
    return int(size) if size.isdecimal() and len(size) <= _MAX_SIZE_DIGITS else UNKNOWN_SIZE


def _guess_type(body: str) -> str:
    if body.startswith(("{", "[")):
        return "application/json"
    return "application/x-www-form-urlencoded" if _FORM.fullmatch(body) else ""
