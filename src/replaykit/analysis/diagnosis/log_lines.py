"""The warnings in a target's log: when each was written, and its message without its values."""

from __future__ import annotations

import contextlib
import io
import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from replaykit.errors import InputError
from replaykit.files import read_text

MAX_LOG_BYTES = 512 << 20
_LONGEST_LINE = 8192
_LONGEST_MESSAGE = 100
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = f"(?P<month>{'|'.join(_MONTHS)})"
_CLOCK = r"(?P<clock>\d\d:\d\d:\d\d)(?P<fraction>[.,]\d+)?"
_ZONE = r"(?: ?(?P<zone>Z\b|UTC|GMT|[+-]\d\d(?::?\d\d)?\b))?"
_TIMES = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        # ISO 8601, Python, nginx, PostgreSQL, Go
        rf"(?P<year>\d{{4}})[-/](?P<month>\d\d)[-/](?P<day>\d\d)[T ]{_CLOCK}{_ZONE}",
        # Access logs, Redis, Tomcat, Django
        rf"(?P<day>\d\d?)[-/ ]{_MONTH}[-/ ](?P<year>\d{{4}})[: ]{_CLOCK}{_ZONE}",
        # Syslog, Apache's error log
        rf"{_MONTH} +(?P<day>\d\d?) {_CLOCK}(?: (?P<year>20\d\d)\b)?",
    )
]
_EPOCH = re.compile(r'(?:^\[?|\b(?:ts|time|timestamp)"?[:=] ?"?)(\d{10})\.?(\d*)', re.I | re.ASCII)
_WARNING = re.compile(
    r"\b(?:warn(?:ing)?|wrn|err(?:or)?|crit(?:ical)?|fatal|alert|emerg|severe|panic|slow|paused?"
    r'|time(?:d )?out)\b|exception\b|"level": ?[456]0\b|^\d+:[MSC] .{24} # ',
    re.IGNORECASE,
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_QUOTED = re.compile(r'"[^"]*"|(?<!\w)\'[^\']*\'')
_PLAIN_WORD = re.compile(r"[\[(]?[^\W\d_]{1,15}(?:[-_'][^\W\d_]{1,15}){0,2}[\]),.:;!]{0,2}")


@dataclass(frozen=True)
class LogWarning:
    line: int
    at: float  # Seconds since the epoch; a time with no zone is read as UTC.
    zoned: bool
    resolution_s: float
    text: str

    @property
    def message(self) -> str:
        """The line with its values masked, since they may be personal and would split groups."""
        text = unicodedata.normalize("NFC", _json_message(self.text) or self.text)
        words = _QUOTED.sub("*", text).split()
        # Once the sentence is under way, a capital letter is likely to start a name.
        opening = next((n for n, w in enumerate(words) if w.isalpha() and not w.isupper()), 0)
        masked = " ".join(
            word if _PLAIN_WORD.fullmatch(word) and (n <= opening or not word.istitle()) else "*"
            for n, word in enumerate(words)
        )
        return re.sub(r"\*(?: \*)+", "*", masked).removeprefix("* ")[:_LONGEST_MESSAGE]


def _json_message(text: str) -> str:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(text), dict):
            fields = {name.lower(): value for name, value in record.items()}
            return str(next(filter(None, map(fields.get, ("msg", "message", "event", "log"))), ""))
    return ""


def read_warnings(path: Path, year: int) -> tuple[list[LogWarning], int]:
    """The warnings, and how many more had no time. `year` serves lines that give none."""
    warnings, undated = [], 0
    for number, line in _lines(path):
        if _WARNING.search(line):
            if warning := _dated(number, line, year):
                warnings.append(warning)
            else:
                undated += 1
    return warnings, undated


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        text = read_text(path, "target log", MAX_LOG_BYTES)
    except InputError as error:
        if "UTF-8" not in error.what:
            raise
        # One stray byte in a log is common, and no reason to refuse the rest.
        text = path.read_text(errors="replace", encoding="utf-8")
    for number, line in enumerate(io.StringIO(text), 1):
        yield number, _COLOUR.sub("", line[:_LONGEST_LINE]).strip()


def _dated(number: int, line: str, year: int) -> LogWarning | None:
    if epoch := _EPOCH.search(line):
        at = float(f"{epoch[1]}.{epoch[2]}0")
        return LogWarning(number, at, True, 0.0 if epoch[2] else 1.0, line)
    for pattern in _TIMES:
        if not (match := pattern.search(line)):
            continue
        parts = match.groupdict()
        month = parts["month"].lower()
        month = f"{_MONTHS.index(month) + 1:02}" if month in _MONTHS else month
        zone = parts.get("zone") or ""
        text = f"{parts['year'] or year}-{month}-{parts['day']:0>2}T{parts['clock']}"
        text += (parts["fraction"] or "") + (zone if zone[:1] in "+-" else "")
        with contextlib.suppress(ValueError):
            moment = datetime.fromisoformat(text)
            at = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            rest = line if line.startswith("{") else line[match.end() :]
            return LogWarning(number, at, bool(zone), 0.0 if parts["fraction"] else 1.0, rest)
    return None
