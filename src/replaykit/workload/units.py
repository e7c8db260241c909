"""Durations (seconds) and percentages (fractions), to and from text.

The parsers raise ValueError with a message that says what was wanted and does not quote the text.
"""

from __future__ import annotations

import re
from decimal import Decimal

_AMOUNT = r"(?:[0-9]{1,15}(?:\.[0-9]*)?|\.[0-9]+)"
_MICROSECONDS = {"us": 1, "ms": 10**3, "s": 10**6, "m": 60 * 10**6, "h": 3600 * 10**6}
_MICROSECONDS["d"] = 24 * _MICROSECONDS["h"]
_TERM = rf"({_AMOUNT}) ?(us|ms|s|m|h|d)"

DURATION_PATTERN = rf"(?:0|(?:{_TERM} ?)+)"
PERCENT_PATTERN = rf"{_AMOUNT} ?%"


def parse_duration(text: str, *, signed: bool = False) -> float:
    """`250ms`, `1.5s`, `1h30m` or `0`, in seconds. With `signed`, also `-5s`."""
    text = text.strip().lower()
    sign = -1 if text.startswith("-") else 1
    if signed and text.startswith(("-", "+")):
        text = text[1:]
    if not re.fullmatch(DURATION_PATTERN, text):
        raise ValueError("a duration is a number and a unit, such as 250ms, 30s, 5m or 2h")
    total = sum(Decimal(amount) * _MICROSECONDS[unit] for amount, unit in re.findall(_TERM, text))
    return sign * float(total) / 1e6


def format_duration(seconds: float) -> str:
    """A short text that parses back to the same microsecond: `250ms`, `1.5s`, `1h30m`."""
    left = round(abs(seconds) * 1e6)
    sign = "-" if seconds < 0 and left else ""
    if 0 < left < _MICROSECONDS["s"]:
        return f"{sign}{_decimal(left, 3)}ms"
    text = ""
    for unit in "dhm":
        count, left = divmod(left, _MICROSECONDS[unit])
        text += f"{count}{unit}" if count else ""
    return sign + text + (f"{_decimal(left, 6)}s" if left or not text else "")


def parse_percent(text: str) -> float:
    """`1.5%` as 0.015."""
    text = text.strip()
    if not re.fullmatch(PERCENT_PATTERN, text):
        raise ValueError("a percentage is a number and a percent sign, such as 1% or 0.5%")
    return float(Decimal(text.rstrip(" %")) / 100)


def format_percent(fraction: float) -> str:
    """Three significant digits, and never an exponent: `70%`, `12.5%`, `0.0001%`."""
    return f"{Decimal(f'{fraction * 100:.3g}'):f}%"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _decimal(amount: int, places: int) -> str:
    return f"{Decimal(amount).scaleb(-places).normalize():f}"


def rounded(number: float) -> float:
    """To two digits, so that importing a similar capture changes few lines."""
    return float(f"{round(number, 3):.2g}")
