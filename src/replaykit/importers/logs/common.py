"""The common log format and its descendants: nginx, Apache, ingress-nginx, Traefik, HAProxy."""

from __future__ import annotations

import re

from replaykit.importers.logs.addresses import is_address, without_port
from replaykit.importers.logs.escapes import unescape_backslashes, unescape_hashes
from replaykit.importers.logs.record import CUT_SHORT, MAX_PREFIX_CHARS, Fields, LogRecord, present

# A line is matched in three pieces: the time, the client and user before it, and the rest after it.
_TIME = re.compile(r' \[(\d\d?/\w{3}/\d{4}[: ][\d:.]+(?: ?[+-][\d:]+)?|\d{4}-[\dT:.Z+ -]+)\] +"')
_BEFORE_TIME = re.compile(r'(.*?)(?: - \[([^\]]*)\])? - ([^"]*|"")|(.*) \S+ (\S+)')
_QUOTED = r'(?:[^"\\]++|\\.)*+'
_AFTER_TIME = re.compile(
    rf'(?P<request>{_QUOTED})" (?P<status>\d{{1,3}}|-) (?P<size>\d+|-)'
    rf'(?: "(?P<referer>{_QUOTED})" "(?P<agent>{_QUOTED})"(?P<tail> .*|)|(?P<short> [^"].*|))'
)
# Older Traefik and nginx's escape=none write quotes bare, so the columns have to be guessed.
_AFTER_TIME_BARE_QUOTES = re.compile(
    r'(?>(?P<request>.*?)" (?P<status>\d{3}) (?P<size>\d+|-) ")(?>(?P<referer>.*?)" ")'
    r'(?P<agent>.*?)"(?P<tail>| \d+ "[^"]*" "[^"]*" \d+ms| "[^"]*")'
)
# A logger with a fixed buffer cuts a long line, and a custom format may stop after any column.
_AFTER_TIME_CUT_SHORT = re.compile(
    rf'(?P<request>{_QUOTED})" (?P<status>\d{{3}}) (?P<size>\d+|-) '
    rf'"(?P<referer>{_QUOTED}(?=")|)(?P<agent>)(?P<tail>).*'
)
# The patterns to try in turn, each with the caveat that its lines are counted under.
_READINGS = (
    (_AFTER_TIME, ""),
    (_AFTER_TIME_BARE_QUOTES, "ambiguous_quotes"),
    (_AFTER_TIME_CUT_SHORT, CUT_SHORT),
)
# Other columns, such as Apache's %D, may come before the referer and the agent.
_LATER_HEADERS = re.compile(rf' (?:"({_QUOTED})"|-) "({_QUOTED})"')
_HAPROXY_TAIL = re.compile(r' \d+ \d{3} "[^"]*" "[^"]*" "[^"]*" (?:-?\d+ ){4}(\+?\d+) ')
_INGRESS_TAIL = re.compile(r" \d+ (\d+\.\d+) \[")
_TRAEFIK_TAIL = re.compile(r' \d+ (?:"[^"]*"|-) (?:"[^"]*"|-) (\d+)ms')
_FORWARDED_TAIL = re.compile(
    r'(?i) (?:(?:x.forwarded.for|xff)=)?"((?:unknown, ?)?[0-9a-f]*[.:][0-9a-f.:, ]+)"'
)
_LABELLED_DURATION = re.compile(r' (?:rt|request_time)="?(\d+\.\d+)')
_VIRTUAL_HOST = re.compile(r"([\w-]+(?:\.[\w-]+)+(?::\d+)?|[\w-]+:\d+) ")
_STAMPED = dict.fromkeys(("nginx", "ingress-nginx"), "end") | dict.fromkeys(
    ("apache", "traefik", "haproxy"), "start"
)


def stamped_field(dialect: str) -> str:
    """The field that a dialect's time fills: nginx logs a request's end, and Apache its start."""
    return _STAMPED.get(dialect, "time")


def parse_common(line: str, dialect: str = "combined") -> LogRecord | None:
    time = _TIME.search(line, 0, MAX_PREFIX_CHARS)
    if not time or not (who := _BEFORE_TIME.fullmatch(line, 0, time.start())):
        return None
    for pattern, caveat in _READINGS:  # noqa: B007
        if what := pattern.fullmatch(line, time.end()):
            break
    else:
        return None
    referer, agent, tail = what["referer"], what["agent"], what["tail"]
    if referer is None and (later := _LATER_HEADERS.search(what["short"])):
        referer, agent, tail = later[1], later[2], what["short"][later.end() :]
    fields = {
        "request": what["request"],
        "status": what["status"],
        "reply_size": what["size"].replace("-", "0"),  # Apache writes a dash for no bytes.
        "user": (who[3] or who[5] or "").strip('"'),
        "header.Referer": referer or "",
        "header.User-Agent": agent or "",
    }
    if "\\" in line:
        fields = {name: unescape_backslashes(value) for name, value in fields.items()}
    _add_client(fields, who[2] or who[1] or who[4] or "")
    dialect = _add_tail(fields, tail or "") or dialect
    if dialect == "haproxy":
        fields["request"] = unescape_hashes(what["request"])
    fields[stamped_field(dialect)] = time[1]
    return LogRecord(dialect, present(fields), caveat)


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
    if match := _HAPROXY_TAIL.match(tail):  # option httplog clf
        fields["duration_ms"] = "" if match[1].startswith("+") else match[1]
        return "haproxy"
    if match := _FORWARDED_TAIL.match(tail):
        fields["forwarded_for"] = match[1]
    if match := _LABELLED_DURATION.search(tail):
        fields["duration_s"] = match[1]
        return "nginx"
    return ""
