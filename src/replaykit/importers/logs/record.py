"""The named fields that every log format is reduced to."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

DURATION_UNITS = {"duration_s": "s", "duration_ms": "ms", "duration_us": "us", "duration_ns": "ns"}
# What a field map may name, besides `header.NAME` and `cookie.NAME`.
FIELDS = (
    "start", "end", *DURATION_UNITS, "request", "method", "url", "path", "query", "version",
    "scheme", "host", "port", "status", "client", "forwarded_for", "user", "connection", "body",
    "body_size", "cache", "reply_type", "reply_size",
)  # fmt: skip
# Formats also use `time` (start or end, unknown), `time_layout`, `duration` (unit unknown) and
# `from_client`. A `query` of "?" says that the log has a place for the query, which was empty.
TIMES = ("start", "end", "time")
DURATIONS = (*DURATION_UNITS, "duration")

METHODS = "GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS"
MENTIONS_A_METHOD = re.compile(rf"(?:{METHODS})\b")

GUESSED_FORMAT = "guessed"
# An app often logs the same request as its proxy, in the same file. So formats are ranked, and
# only the lines of a file's best format are read.
_FORMAT_RANKS = {"heroku": 3, "logfmt": 1, GUESSED_FORMAT: 0, "": -1}

MAX_PREFIX_CHARS = 2048  # How far into a line its time may stand.
CUT_SHORT = "columns_missing"  # The caveat of a line that stops after its request and status.

Fields = dict[str, str]


class LogRecord(NamedTuple):
    """One recognised line. Its fields are unescaped, and unset ones are absent."""

    format: str
    fields: Fields
    caveat: str = ""
    left_out: str = ""


Parser = Callable[[str], LogRecord | None]

UNSET = frozenset({None, "", "-", "REDACTED", "[REDACTED]"})


def format_rank(format_name: str) -> int:
    """Higher is better. A server's own access log is 2, and a guess is 0."""
    return _FORMAT_RANKS.get(format_name, 2)


def present(fields: dict[str, str]) -> Fields:
    return {name: value for name, value in fields.items() if value not in UNSET}


def header_field(name: str) -> str:
    """The field for a request header, however the log spells its name."""
    name = name.replace("_", "-").lower()
    return _HEADER_FIELDS.get(name) or "header." + name.title()


_HEADER_FIELDS = {
    ":method": "method",
    ":path": "url",
    ":authority": "host",
    ":scheme": "scheme",
    "host": "host",
    "x-envoy-original-path": "url",
    "x-forwarded-for": "forwarded_for",
    "x-forwarded-proto": "scheme",
    "content-length": "body_size",
    "referrer": "header.Referer",
}
