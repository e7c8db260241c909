"""The default text formats of Envoy, Istio, HAProxy and AWS load balancers."""

from __future__ import annotations

import re

from replaykit.importers.logs.escapes import unescape_backslashes, unescape_hashes
from replaykit.importers.logs.record import MAX_PREFIX_CHARS, Fields, LogRecord, present

# Envoy does not escape quotes, so the agent ends where the columns after it fit their shapes.
_ENVOY = re.compile(
    r'\[(?P<start>\d{4}-[^\]]+)\] "(?>(?P<request>.*?)" (?P<status>\d{1,3}) \S+ )'
    r'(?P<istio>(?:[^\s"]++ |"[^"]*+" ){1,5}?)??'
    r"(?P<body_size>\d+) (?P<reply_size>\d+) (?P<duration_ms>\d+|-) \S+ "
    r'"(?P<forwarded_for>[^"]*)" "(?P<agent>.*?)" "[^" ]*+" "(?P<host>[^" ]*+)" '
    r'"(?:-|[^" :/]*+[:/][^" ]*+)"(?: \S+ \S+ \S+ (?P<client>\S+:\d+)(?: |$)| |$)'
)
_ENVOY_START = re.compile(r'\[\d{4}-[\dT:.Z+-]+\] "')
_HAPROXY = re.compile(
    r"(?<!\S)"
    r"(?P<client>\S+):(?P<port>\d+) \[(?P<start>\d\d/\w{3}/\d{4}:[\d:.]+)\] (?P<frontend>\S+) "
    # People add columns of their own before the timers and before the request.
    r"(?:\S+/(?P<server>\S+) (?:\S+ ){0,4}?(?:-?\d+/){4,8}(?P<duration_ms>[+-]?\d+) "
    r"(?P<status>-?\d+) (?P<sent>\+?\d+) (?P<cookie>\S+) \S+ \S{4} [\d/+]+ [\d/]+ "
    r'(?:[^\s"{]++ ){0,8}(?:\{(?P<captured>[^}]*)\} )?(?:\{[^}]*\} )?(?:[^\s"]++ ){0,8}'
    r'"(?P<request>[^"]*)(?P<closed>"?))?'
)
_AWS = re.compile(
    r"(?:(?P<scheme>https?|h2|grpcs|wss?) )?(?P<time>\d{4}-\S+Z) \S+ (?P<client>\S+):(?P<port>\d+) "
    r"\S+ (?P<times>-?[\d.]+ -?[\d.]+ -?[\d.]+) (?P<status>\d+|-) \S+ (?P<received>\d+) "
    r"(?P<sent>\d+) "
    r'"(?P<request>(?:[^"\\]++|\\.)*+)"(?: "(?P<agent>.*?)"(?= \S+ \S+(?: |$)|$)'
    r'(?: \S+ \S+ \S+ "[^"]*" "[^"]*" "[^"]*" \S+ (?P<start>\d{4}-\S+))?)?'
)
_AGENT = re.compile(r"[A-Za-z][\w.-]*/\d")
_ADDRESSES = re.compile(r"\d+\.\d+\.\d+\.\d+(?:,.*)?")
_HOST = re.compile(r"[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}(?::\d+)?|localhost(?::\d+)?")


def parse_envoy(line: str) -> LogRecord | None:
    start = _ENVOY_START.search(line, 0, MAX_PREFIX_CHARS)
    if not start or not (match := _ENVOY.match(line, start.start())):
        return None
    fields = present(match.groupdict())
    if agent := fields.pop("agent", ""):
        fields["header.User-Agent"] = agent
    name = "istio" if fields.pop("istio", "") else "envoy"
    return LogRecord(name, fields, "ambiguous_quotes" if '"' in agent else "")


def parse_haproxy(line: str) -> LogRecord | None:
    start = _HAPROXY.search(line, 0, MAX_PREFIX_CHARS)
    if not start or not (match := _HAPROXY.match(line, start.start())):
        return None
    if match["request"] is None:  # A TCP connection or a failed handshake, unless it says more.
        return None if " HTTP/" in line else LogRecord("haproxy", {})
    if not match["closed"]:  # The syslog buffer cut the URL.
        return LogRecord("haproxy", {}, left_out="truncated_line")
    fields = {
        "start": match["start"],
        "client": match["client"],
        "connection": f"{match['client']}:{match['port']}",
        "scheme": "https" if match["frontend"].endswith("~") else "http",
        "status": match["status"],
        "request": unescape_hashes(match["request"]),
        "cache": "hit" if match["server"] == "<CACHE>" else "",
        "header.Cookie": match["cookie"] if "=" in match["cookie"] else "",
        # With `logasap` the line is written before the reply has ended.
        "duration_ms": "" if match["duration_ms"].startswith("+") else match["duration_ms"],
        "reply_size": match["sent"],
    }
    guessed = _captured_headers(match["captured"] or "")
    return LogRecord(
        "haproxy", present(fields | guessed), "header_names_guessed" if guessed else ""
    )


def _captured_headers(captured: str) -> Fields:
    """HAProxy logs the values of captured headers but not their names."""
    fields: Fields = {}
    for value in map(unescape_hashes, captured.split("|")):
        if value.startswith(("http://", "https://")):
            fields.setdefault("header.Referer", value)
        elif _AGENT.match(value):
            fields.setdefault("header.User-Agent", value)
        elif _ADDRESSES.fullmatch(value):
            fields.setdefault("forwarded_for", value)
        elif _HOST.fullmatch(value):
            fields.setdefault("host", value)
    return fields


def parse_aws(line: str) -> LogRecord | None:
    if not (match := _AWS.match(line)):
        return None
    fields = {
        "client": match["client"],
        "connection": f"{match['client']}:{match['port']}",
        "status": match["status"],
        "reply_size": match["sent"],
        "request": unescape_backslashes(match["request"]),
        "header.User-Agent": unescape_backslashes(match["agent"] or ""),
    }
    if match["scheme"]:
        fields |= {"start": match["start"], "end": match["time"]}
    else:  # A classic balancer stamps the arrival, and counts only the body's bytes.
        fields |= {"start": match["time"], "body_size": match["received"]}
    if not match["start"] and "-" not in match["times"]:
        parts = re.findall(r"\d+(?:\.\d+)?", match["times"])
        fields["duration_s"] = str(sum(map(float, parts)))
    return LogRecord("aws-alb" if match["scheme"] else "aws-elb", present(fields))
