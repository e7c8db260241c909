"""The common log format and its descendants: nginx, Apache, ingress-nginx and Traefik."""

from __future__ import annotations

import re

from replaykit.importers.logs.addresses import is_address, without_port
from replaykit.importers.logs.escapes import unescape_backslashes
from replaykit.importers.logs.record import MAX_PREFIX_CHARS, Fields, Record, present

_TIME = re.compile(r' \[(\d\d?/\w{3}/\d{4}[: ][\d:.]+(?: ?[+-][\d:]+)?|\d{4}-[\dT:.Z+ -]+)\] +"')
_WHO = re.compile(r'(.*?)(?: - \[([^\]]*)\])? - ([^"]*|"")|(.*) \S+ (\S+)')
_QUOTED = r'(?:[^"\\]++|\\.)*+'
_WHAT = re.compile(
    rf'(?P<request>{_QUOTED})" (?P<status>\d{{1,3}}|-) (?:\d+|-)'
    rf'(?: "(?P<referer>{_QUOTED})" "(?P<agent>{_QUOTED})"(?P<tail> .*|)|(?P<short> [^"].*|))'
)
# Older Traefik and nginx's escape=none write quotes bare, so the columns have to be guessed.
_WHAT_WITH_BARE_QUOTES = re.compile(
    r'(?>(?P<request>.*?)" (?P<status>\d{3}) (?:\d+|-) ")(?>(?P<referer>.*?)" ")'
    r'(?P<agent>.*?)"(?P<tail>| \d+ "[^"]*" "[^"]*" \d+ms| "[^"]*")'
)
_INGRESS_TAIL = re.compile(r" \d+ (\d+\.\d+) \[")
_TRAEFIK_TAIL = re.compile(r' \d+ (?:"[^"]*"|-) (?:"[^"]*"|-) (\d+)ms')
_FORWARDED_TAIL = re.compile(r' "((?:unknown, ?)?[0-9a-fA-F]*[.:][0-9a-fA-F.:, ]+)"')
_LABELLED_DURATION = re.compile(r' (?:rt|request_time)="?(\d+\.\d+)')
_VIRTUAL_HOST = re.compile(r"([\w-]+(?:\.[\w-]+)+(?::\d+)?|[\w-]+:\d+) ")
_STAMPED = {"nginx": "end", "ingress-nginx": "end", "apache": "start", "traefik": "start"}


def stamped_field(dialect: str) -> str:
    """A combined line looks the same from nginx, which stamps the end, and Apache, the start."""
    return _STAMPED.get(dialect, "time")


def parse_common(line: str, dialect: str = "combined") -> Record | None:
    time = _TIME.search(line, 0, MAX_PREFIX_CHARS)
    if not time or not (who := _WHO.fullmatch(line, 0, time.start())):
        return None
    what = _WHAT.fullmatch(line, time.end())
    caveat = "" if what else "ambiguous_quotes"
    if not (what := what or _WHAT_WITH_BARE_QUOTES.fullmatch(line, time.end())):
        return None
    fields = {
        "request": what["request"],
        "status": what["status"],
        "user": (who[3] or who[5] or "").strip('"'),
        "header.Referer": what["referer"] or "",
        "header.User-Agent": what["agent"] or "",
    }
    if "\\" in line:
        fields = {name: unescape_backslashes(value) for name, value in fields.items()}
    _add_client(fields, who[2] or who[1] or who[4] or "")
    dialect = _add_tail(fields, what["tail"] or "") or dialect
    fields[stamped_field(dialect)] = time[1]
    return Record(dialect, present(fields), caveat)


def _add_client(fields: Fields, prefix: str) -> None:
    host = _VIRTUAL_HOST.match(prefix)
    if host and not is_address(without_port(host[1])):  # Apache's vhost_combined.
        fields["host"], prefix = host[1], prefix[host.end() :]
    fields["client"] = prefix


def _add_tail(fields: Fields, tail: str) -> str:
    """Read the columns after the user agent, and name the dialect if they give it away."""
    if not tail:
        return ""
    if match := _INGRESS_TAIL.match(tail):
        fields["duration_s"] = match[1]
        return "ingress-nginx"
    if match := _TRAEFIK_TAIL.match(tail):
        fields["duration_ms"] = match[1]
        return "traefik"
    if match := _FORWARDED_TAIL.match(tail):
        fields["forwarded_for"] = match[1]
    if match := _LABELLED_DURATION.search(tail):
        fields["duration_s"] = match[1]
        return "nginx"
    return ""
