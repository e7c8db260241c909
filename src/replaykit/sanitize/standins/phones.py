"""Phone numbers from the ranges that regulators keep for fiction, so that none can ring."""

from __future__ import annotations

import re
from functools import cache

from replaykit.sanitize.standins.keyed_random import KeyedRandom
from replaykit.sanitize.standins.numbers import digits_of, in_layout

_AREA_CODES = """201 202 203 205 206 207 208 212 213 214 215 216 301 302 303 305 307 312 313 314
    317 401 402 404 406 410 412 414 415 501 502 503 504 505 512 601 602 603 605 608 612 615 617
    701 702 713 801 802 808 907""".split()
# National numbers by country code; x is any digit.
_RANGES = {
    "1": [area + "55501xx" for area in _AREA_CODES],
    "33": [start + "xxxx" for start in ("19900", "26191", "35301", "46571", "53649")],
    "44": [
        start + "0xxx"
        for start in """207946 113496 114496 116496 117496 118496 121496 131496 141496
        151496 161496 191498 292018""".split()
    ],
    "49": ["3023125xxx", "4066969xxx", "6990009xxx", "8999998xxx", "2214710xxx", "176040690xx"],
    "61": [area + start + "xxxx" for area in "2378" for start in ("5550", "7010")],
}
# Reserved too, but libphonenumber calls them invalid.
_ALSO_FICTIONAL = ("(?:0|44)7700900xxx", "(?:0|44)1632960xxx", "(?:0|33)63998xxxx")
_OWN_RANGE_ATTEMPTS = 6
_SAME_LENGTH_ATTEMPTS = 12
_COUNTRY = re.compile(r"\+(1|\d\d)|(001|00\d\d)")
_UNMISTAKABLE = re.compile(r"1?[2-9]\d\d[2-9]\d{6}|0[1-9]\d{8,9}")


def could_be_phone(digits: str) -> bool:
    """For a bare number in a personal field."""
    return _UNMISTAKABLE.fullmatch(digits) is not None


def phone(text: str, rng: KeyedRandom, attempt: int) -> str:
    """A country with no such range, or too small a one, borrows another's."""
    number = digits_of(text)
    patterns = _patterns(number, international=text.startswith("+"))
    same_length = [pattern for pattern in patterns if len(pattern) == len(number)]
    if attempt < _OWN_RANGE_ATTEMPTS:
        country = _COUNTRY.match("+" * text.startswith("+") + number)
        own = [p for p in same_length if country and p.startswith(country[1] or country[2])]
        pattern = rng.pick(own or same_length or patterns)
    elif attempt < _SAME_LENGTH_ATTEMPTS:
        pattern = rng.pick(same_length or patterns)
    else:
        # The 555 exchange is not given to subscribers in any North American area.
        prefix = "1" if text.startswith("+") or len(number) > 10 else ""
        pattern = f"{prefix}{rng.between(2, 9)}xx555xxxx"
    made = "".join(str(rng.below(10)) if digit == "x" else digit for digit in pattern)
    return in_layout(text, made)


def is_fictional(text: str) -> bool:
    return _fictional().fullmatch(digits_of(text)) is not None


def _patterns(number: str, international: bool) -> list[str]:
    if international:
        return _dialled("")
    if number.startswith("00"):
        return _dialled("00")
    if number.startswith("0"):
        return ["0" + rest for code, ranges in _RANGES.items() if code != "1" for rest in ranges]
    return ["1" * (len(number) > 10) + rest for rest in _RANGES["1"]]


@cache
def _dialled(prefix: str) -> list[str]:
    return [prefix + code + rest for code, ranges in _RANGES.items() for rest in ranges]


@cache
def _fictional() -> re.Pattern[str]:
    others = (
        f"(?:0|(?:00)?{code})(?:{'|'.join(ranges)})"
        for code, ranges in _RANGES.items()
        if code != "1"
    )
    patterns = ["(?:1|001)?xxx555xxxx", *_ALSO_FICTIONAL, *others]
    return re.compile("|".join(patterns).replace("x", r"\d"))
