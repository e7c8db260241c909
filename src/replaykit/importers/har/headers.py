"""A HAR message's headers, as they would stand in an HTTP/1.1 message."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from datetime import UTC, datetime
from email.utils import format_datetime
from operator import itemgetter

from replaykit.importers.har.loose import Json, mappings, text
from replaykit.importers.times import SECOND_US, parse_time
from replaykit.traffic.exchange import Headers, header
from replaykit.traffic.stats import ImportStats
from replaykit.wire.message import is_valid_header

_LINE_BREAK = re.compile(r"[\r\n\0]+")
# Safari joins cookies with a comma. The one in a date is not followed by a name and `=`.
_NEXT_COOKIE = re.compile(r", (?=[^\s;,=]+=)")
_NAME_AND_VALUE = itemgetter("name", "value")


@functools.lru_cache(maxsize=1024)
def _is_name(name: str) -> bool:
    return is_valid_header(name, "")


def request_headers(request: Json, stats: ImportStats) -> Headers:
    pairs = _pairs(request)
    if (authority := header(pairs, ":authority")) and not header(pairs, "host"):
        pairs = (("host", authority), *pairs)
    if not header(pairs, "cookie") and (cookies := mappings(request.get("cookies"))):
        pairs += (("Cookie", "; ".join(map(_name_and_value, cookies))),)
    headers = _sendable(pairs, stats)
    crumbs = [pair for pair in headers if pair[0].lower() == "cookie"]
    if len(crumbs) > 1:  # HTTP/2 may send each cookie apart; HTTP/1.1 may not.
        others = (pair for pair in headers if pair not in crumbs)
        return (*others, (crumbs[0][0], "; ".join(value for _, value in crumbs)))
    return headers


def reply_headers(response: Json, stats: ImportStats) -> Headers:
    pairs = tuple(
        (name, _NEXT_COOKIE.sub("\n", value) if name.lower() == "set-cookie" else value)
        for name, value in _pairs(response)
    )
    if not header(pairs, "set-cookie"):
        pairs += tuple(("Set-Cookie", _set_cookie(c)) for c in mappings(response.get("cookies")))
    if not header(pairs, "location") and (location := text(response.get("redirectURL"))):
        pairs += (("Location", location),)
    return _sendable(pairs, stats)


def _pairs(message: Json) -> Headers:
    listed = message.get("headers")
    if isinstance(listed, dict):
        return tuple((name, text(value)) for name, value in listed.items())
    with contextlib.suppress(KeyError, TypeError):  # Nearly always, all of it is plain text.
        pairs = tuple(map(_NAME_AND_VALUE, listed or ()))
        if "".join(itertools.chain.from_iterable(pairs)).isascii():
            return pairs
    return tuple((text(item.get("name")), text(item.get("value"))) for item in mappings(listed))


def _sendable(pairs: Headers, stats: ImportStats) -> Headers:
    """No pseudo-headers, and one pair for each line: exporters join repeats with a newline."""
    headers: list[tuple[str, str]] = []
    for name, value in pairs:
        if not _is_name(name):
            if not name.startswith(":"):
                stats.caveats["invalid_header_dropped"] += 1
        elif value.isprintable():
            headers.append((name, value.strip(" ")))
        else:
            lines = _LINE_BREAK.split(value.strip("\r\n"))
            headers += [(name, line.strip(" \t")) for line in lines]
    return tuple(headers)


def _name_and_value(cookie: Json) -> str:
    return _LINE_BREAK.sub("", f"{text(cookie.get('name'))}={text(cookie.get('value'))}")


def _set_cookie(cookie: Json) -> str:
    parts = [_name_and_value(cookie)]
    for key, attribute in (("path", "Path"), ("domain", "Domain"), ("sameSite", "SameSite")):
        if value := text(cookie.get(key)):
            parts.append(f"{attribute}={value}")
    # Chrome writes the second before the epoch for a session cookie, which does not parse.
    if expires := parse_time(text(cookie.get("expires"))):
        moment = datetime.fromtimestamp(expires.us // SECOND_US, UTC)
        parts.append(f"Expires={format_datetime(moment, usegmt=True)}")
    flags = {"secure": "Secure", "httpOnly": "HttpOnly"}
    return "; ".join(parts + [flag for key, flag in flags.items() if cookie.get(key) is True])
