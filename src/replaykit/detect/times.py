"""Read a date or timestamp together with its layout, and write another moment the same way."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

EPOCH = datetime(1970, 1, 1)
SECOND_US = 1_000_000
DAY_US = 86_400 * SECOND_US
EPOCH_UNITS_US = {"epoch_s": SECOND_US, "epoch_ms": 1000, "epoch_us": 1}

# strftime and strptime follow the process's locale; traffic does not.
MONTHS = (
    "January", "February", "March", "April", "May", "June", "July", "August", "September",
    "October", "November", "December",
)  # fmt: skip
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(MONTHS, 1)}

_PATTERNS = {
    "%Y": r"(?P<year>(?:19|20)\d\d)",
    "%y": r"(?P<short_year>\d\d)",
    "%m": r"(?P<month>\d\d?)",
    "%d": r"(?P<day>\d\d?)",
    "%b": r"(?P<month_name>[A-Z][a-z]{2,8})",
    "%H": r"(?P<hour>\d\d?)",
    "%M": r"(?P<minute>\d\d)",
    "%S": r"(?P<second>\d\d)",
}
_FRACTION = r"(?:[.,](?P<fraction>\d{1,9}))?"
_ZONE = (
    r"(?: ?(?:Z|UTC|GMT)? ?(?P<offset>[+-](?:0\d|1[0-4])(?::?[0-5]\d)?)?)"
    r"(?: \([A-Za-z ]{3,40} Time\))?"
)
_CLOCK = rf"%H:%M(?::%S{_FRACTION})?(?: ?(?P<half>[AP]M))?{_ZONE}"
_AND_CLOCK = rf"(?:(?:T|,? |:|_| at ){_CLOCK})?"
_WEEKDAY = r"(?:(?P<weekday>(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6}),? )?"
_LAYOUTS = (
    rf"%Y(?P<gap>[-/._])%m(?P=gap)%d(?:Z|{_AND_CLOCK})",
    rf"%m/%d/%Y{_AND_CLOCK}",
    rf"%d(?P<gap>[-/. ]|\. )%m(?P=gap)%Y{_AND_CLOCK}",
    rf"%m(?P<gap>[-. ])%d(?P=gap)%Y{_AND_CLOCK}",
    rf"%Y(?P<month>\d\d)(?P<day>\d\d)(?:[T_-]?(?P<hour>\d\d)%M%S{_FRACTION}{_ZONE})?",
    r"(?P<day>\d\d)(?P<month>\d\d)%Y",
    r"(?P<month>\d\d)(?P<day>\d\d)%Y",
    rf"%Y-%m-%d[T_ -]%H-%M-%S{_FRACTION}Z?",
    rf"{_WEEKDAY}%d\.?[ /-]?%b,?[ /-]?%Y{_AND_CLOCK}",
    rf"{_WEEKDAY}%b\.? %d,? %Y{_AND_CLOCK}",
    rf"{_WEEKDAY}%b %d %H:%M:%S(?: UTC| GMT)? %Y",
    rf"{_WEEKDAY}%d[ -]%b[ -]%y{_AND_CLOCK}",
    rf"%Y[年년] ?%m[月월] ?%d[日일]{_AND_CLOCK}",
    rf"%m/%d/%y{_AND_CLOCK}",
    rf"%d/%m/%y{_AND_CLOCK}",
    rf"(?P<day>\d\d)(?P<gap>[-.])(?P<month>\d\d)(?P=gap)%y{_AND_CLOCK}",
)
_EPOCH_FORMATS = {10: "epoch_s", 13: "epoch_ms", 16: "epoch_us"}
_EPOCH_NUMBER = re.compile(r"(?:1\d|20)\d{8}(?:\d{3}|\d{6}|\.\d{1,9})?", re.ASCII)
_DIRECTIVE = re.compile(r"%(?:-?[A-Za-z%]|[1-9]f)")
_PADDED = {"month": "m", "day": "d", "hour": "H", "minute": "M", "second": "S"}


@dataclass(frozen=True, slots=True)
class Moment:
    """`format_time(epoch_us + offset_us, format)` gives the text back.

    Digits finer than a microsecond become literal text in the format, and an `epoch_float`
    always comes back with six decimals.
    """

    epoch_us: int
    format: str
    offset_us: int = 0


def parse_time(text: str) -> Moment | None:
    """Read a whole date, timestamp or epoch number (2001 to 2036). No zone means UTC."""
    if not 6 <= len(text) <= 80:
        return None
    if _EPOCH_NUMBER.fullmatch(text):
        return _epoch_moment(text)
    for layout in _layouts():
        if (found := layout.fullmatch(text)) and (moment := _moment(found)):
            return moment
    return None


def format_time(epoch_us: int, format: str) -> str:
    """Write a moment in UTC. Beyond strftime: `%3f` is milliseconds and `%-d` has no padding."""
    if unit := EPOCH_UNITS_US.get(format):
        return str(epoch_us // unit)
    if format == "epoch_float":
        return f"{epoch_us // SECOND_US}.{epoch_us % SECOND_US:06}"
    when = EPOCH + timedelta(microseconds=epoch_us)
    return _DIRECTIVE.sub(lambda found: _directive(found[0], when), format)


def _directive(directive: str, when: datetime) -> str:
    match letter := directive[-1]:
        case "f":
            return f"{when.microsecond:06}000"[: int(directive[1:-1] or 6)]
        case "b" | "B":
            return MONTHS[when.month - 1][: 3 if letter == "b" else None]
        case "a" | "A":
            return WEEKDAYS[when.weekday()][: 3 if letter == "a" else None]
        case "p":
            return "AM" if when.hour < 12 else "PM"
        case "z" | "Z":
            return "+0000" if letter == "z" else "UTC"
    text = when.strftime("%" + letter)
    return text.lstrip("0") or "0" if directive[1] == "-" else text


@lru_cache(maxsize=1)
def _layouts() -> list[re.Pattern[str]]:
    return [
        re.compile(_DIRECTIVE.sub(lambda found: _PATTERNS[found[0]], layout), re.ASCII)
        for layout in _LAYOUTS
    ]


def _epoch_moment(text: str) -> Moment:
    whole, _, fraction = text.partition(".")
    if fraction:
        return Moment(int(whole + fraction[:6].ljust(6, "0")), "epoch_float")
    name = _EPOCH_FORMATS[len(text)]
    return Moment(int(text) * EPOCH_UNITS_US[name], name)


def _moment(found: re.Match[str]) -> Moment | None:
    parts = {name: text for name, text in found.groupdict().items() if text}
    try:
        when = _datetime(parts)
    except (KeyError, ValueError):
        return None
    layout, position = "", 0
    for start, end, directive in sorted(_directives(found, parts)):
        layout += found.string[position:start] + directive
        position = end
    layout += found.string[position:]
    local_us = (when - EPOCH) // timedelta(microseconds=1)
    named = "weekday" in parts or "month_name" in parts or "half" in parts
    if named and format_time(local_us, layout) != found.string:
        return None
    offset_us = _offset_us(parts["offset"]) if "offset" in parts else 0
    return Moment(local_us - offset_us, layout, offset_us)


def _datetime(parts: dict[str, str]) -> datetime:
    year = int(parts.get("year") or parts["short_year"])
    if year < 100:
        year += 2000 if year < 50 else 1900
    month = int(parts.get("month") or _MONTH_NUMBERS[parts["month_name"][:3]])
    hour, minute, second = (int(parts.get(name, 0)) for name in ("hour", "minute", "second"))
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "PM")
    microsecond = int(parts.get("fraction", "")[:6].ljust(6, "0"))
    return datetime(year, month, int(parts["day"]), hour, minute, second, microsecond)


def _directives(found: re.Match[str], parts: dict[str, str]) -> Iterator[tuple[int, int, str]]:
    for name, text in parts.items():
        start, end = found.span(name)
        if name in _PADDED:
            letter = "I" if name == "hour" and "half" in parts else _PADDED[name]
            yield start, end, f"%-{letter}" if len(text) == 1 else f"%{letter}"
        elif name == "fraction":
            yield start, min(end, start + 6), "%f" if len(text) >= 6 else f"%{len(text)}f"
        elif name == "month_name":
            yield start, end, "%b" if len(text) == 3 else "%B"
        elif name == "weekday":
            yield start, end, "%a" if len(text) == 3 else "%A"
        elif directive := {"year": "%Y", "short_year": "%y", "half": "%p"}.get(name):
            yield start, end, directive


def _offset_us(text: str) -> int:
    minutes = int(text[1:3]) * 60 + int(text[3:].lstrip(":") or 0)
    return minutes * 60 * SECOND_US * (-1 if text[0] == "-" else 1)
