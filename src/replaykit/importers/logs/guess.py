"""The last resort for a custom text format: a line with a time and a quoted request line."""

from __future__ import annotations

import re

from replaykit.importers.logs.addresses import is_address, without_port
from replaykit.importers.logs.escapes import unescape_backslashes
from replaykit.importers.logs.record import Record, present

GUESSED_FORMAT = "guessed"
ERROR_LINE = re.compile(r"\[(?:\w+:)?(?:emerg|alert|crit|error|warn|notice|info|debug)\]")

# A lone number at the end of the line may as well be a size, as in Apache's ssl_request_log.
_REQUEST = re.compile(r'"([A-Z]{3,16} (?:[^"\\]++|\\.)++)(?<=\d)"(?:\W{1,3}([1-5]\d\d)\W+\S)?')
_TIME = re.compile(
    r"\d\d/[A-Z][a-z]{2}/\d{4}[: ]\d\d:\d\d:\d\d(?:\.\d+)?(?: [+-]\d{4})?"
    r"|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
)
_AGENT = re.compile(r'"(?!HTTP/)([A-Za-z][\w.-]*+/\d[^"]*+)"')
_WORD = re.compile(r'[^\s",=|]+')


def parse_by_guess(line: str) -> Record | None:
    if line.startswith("{"):  # JSON has its own escapes and keys; the field map is for that.
        return None
    request, time = _REQUEST.search(line), _TIME.search(line)
    if not request or not time or " HTTP/" not in request[1] or ERROR_LINE.search(line):
        return None
    words = _WORD.findall(line, 0, min(request.start(), 512))
    agent = _AGENT.search(line, request.end(1) + 1)
    fields = {
        "time": time[0],
        "request": unescape_backslashes(request[1]),
        "status": request[2],
        "client": next((word for word in words if is_address(without_port(word))), ""),
        "header.User-Agent": unescape_backslashes(agent[1]) if agent else "",
    }
    return Record(GUESSED_FORMAT, present(fields), "layout_guessed")
