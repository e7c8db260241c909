"""The last resort: a line with a time and a quoted request line, or values known by their form."""

from __future__ import annotations

import re
from collections.abc import Mapping

from replaykit.importers.logs.addresses import is_address, without_port
from replaykit.importers.logs.escapes import unescape_backslashes
from replaykit.importers.logs.keyed.names import AGENT, IDENTIFIES, names_another_hop
from replaykit.importers.logs.keyed.tables import DELIMITERS
from replaykit.importers.logs.record import (
    GUESSED_FORMAT,
    MENTIONS_A_METHOD,
    TIMES,
    Fields,
    LogRecord,
    present,
)

ERROR_LINE = re.compile(r"\[(?:\w+:)?(?:emerg|alert|crit|error|warn|notice|info|debug)\]")

# A lone number at the end of the line may as well be a size, as in Apache's ssl_request_log.
_REQUEST = re.compile(r'"([A-Z]{3,16} (?:[^"\\]++|\\.)++)(?<=\d)"(?:\W{1,3}([1-5]\d\d)\W+\S)?')
_TIME = re.compile(
    r"\d\d/[A-Z][a-z]{2}/\d{4}[: ]\d\d:\d\d:\d\d(?:\.\d+)?(?: [+-]\d{4})?"
    r"|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
)
_AGENT = re.compile(r'"(?!HTTP/)([A-Za-z][\w.-]*+/\d[^"]*+)"')
_MAX_CELLS = 200
_WORD = re.compile(r'[^\s",=|]+')


def time_in(text: str) -> str:
    found = _TIME.search(text, 0, 512)
    return found[0] if found else ""


def parse_by_guess(line: str, needs_time: bool = True) -> LogRecord | None:
    if line.startswith("{"):  # JSON has its own escapes and keys; the field map is for that.
        return None
    request, time = _REQUEST.search(line), _TIME.search(line)
    if ERROR_LINE.search(line):
        return None
    if not request or " HTTP/" not in request[1]:
        return _from_cells(line, needs_time)
    if needs_time and not time:
        return None
    words = _WORD.findall(line, 0, min(request.start(), 512))
    agent = _AGENT.search(line, request.end(1) + 1)
    fields = {
        "time": time[0] if time else "",
        "request": unescape_backslashes(request[1]),
        "status": request[2],
        "client": next((word for word in words if is_address(without_port(word))), ""),
        "header.User-Agent": unescape_backslashes(agent[1]) if agent else "",
    }
    return LogRecord(GUESSED_FORMAT, present(fields), "layout_guessed")


def _from_cells(line: str, needs_time: bool) -> LogRecord | None:
    if not MENTIONS_A_METHOD.search(line):
        return None
    cells = line.split(max(DELIMITERS, key=line.count), _MAX_CELLS)
    record = guess_from_values({str(n): cell.strip(' "') for n, cell in enumerate(cells)}, {})
    needed = {"status", "time"} if needs_time else {"status"}
    return record if record and needed <= record.fields.keys() else None


def guess_from_values(values: Mapping[str, str], known: Fields) -> LogRecord | None:
    """Add to the `known` fields by the look of the values. The URL and status follow the method."""
    cells = [text for key, text in values.items() if not names_another_hop(key)]
    fields, rest = dict(known), cells
    for name in ("method", "url") if any(map(IDENTIFIES["method"], cells)) else ("request",):
        if name == "url" and known.keys() & {"url", "path"}:
            continue
        at = next((n for n, cell in enumerate(rest) if IDENTIFIES[name](cell)), None)
        if at is None:
            return None
        fields[name], rest = rest[at], rest[at + 1 :] + rest[:at]
    if "request" in fields and known.keys() & {"url", "path"}:  # That one has the query.
        fields["method"] = fields.pop("request").partition(" ")[0]
    if "HIT" in cells:
        fields.setdefault("cache", "HIT")
    for name in ("status", "time", "client", AGENT):
        if not known.keys() & (TIMES if name == "time" else {name}):
            fields[name] = next(filter(IDENTIFIES[name], rest if name == "status" else cells), "")
    return LogRecord(GUESSED_FORMAT, present(fields), "layout_guessed")
