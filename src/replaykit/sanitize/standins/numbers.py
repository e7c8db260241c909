"""Stand-ins for long numbers, decimals, coordinates, payment cards and bank accounts."""

from __future__ import annotations

import re
from string import digits

from replaykit.sanitize.standins.keyed_random import Alphabets, KeyedRandom
from replaykit.sanitize.standins.marks import marked
from replaykit.sanitize.standins.tokens import SAME_CLASS

# The issuer numbers of the payment networks' published test cards, by the first digits.
TEST_CARD_PREFIXES = {
    "4": "400000", "5": "555555", "2": "222300", "34": "343434", "37": "378282", "35": "353011",
    "3": "305693", "62": "620000", "6": "601111",
}  # fmt: skip

_DIGITS = Alphabets({digits: digits})
_NOT_DIGIT = re.compile(r"[^0-9]")
_DECIMAL = re.compile(r"([0-9]+)(?:\.([0-9]+))?([eE][-+]?[0-9]+)?")
# A number that fitted one of these types still fits it, check mark included.
_CEILINGS = {10: (2**31, 2**32), 16: (2**53,), 19: (2**63,), 20: (2**64,)}
_MARK_ROOM = 10_000
_NATIONAL_CHECKS = ("BE", "ES", "ME", "NO")
_TRIES = 2000


def digits_of(text: str) -> str:
    return _NOT_DIGIT.sub("", text)


def in_layout(text: str, new_digits: str) -> str:
    """Put digits where the text has its own. Extra ones go at the end."""
    rest = iter(new_digits)
    laid_out = "".join(next(rest, "") if c in digits else c for c in text)
    return laid_out.rstrip(" .-") + "".join(rest)


def digit_run(text: str, rng: KeyedRandom) -> str:
    """As many digits, with no leading zero gained."""
    if len(text) <= 4:
        low = 0 if text[0] == "0" else 10 ** (len(text) - 1)
        return str(rng.between(low, 10 ** len(text) - 1)).zfill(len(text))
    return ("0" if text[0] == "0" else rng.pick(digits[1:])) + rng.scramble(text[1:], _DIGITS)


def long_number(text: str, rng: KeyedRandom) -> str:
    if not text.isdigit():
        if _DECIMAL.fullmatch(text.lstrip("+-")) and not text[1:].isdigit():
            return decimal(text, rng)
        made = in_layout(text, long_number(digits_of(text), rng))
        return made + text[len(made) :]
    for ceiling in _CEILINGS.get(len(text), ()):
        if text[0] != "0" and int(text) < ceiling:
            return marked(str(rng.between(10 ** (len(text) - 1), ceiling - _MARK_ROOM)))
    return marked(digit_run(text, rng))


def decimal(text: str, rng: KeyedRandom) -> str:
    """Every number in the text keeps its sign, size and exponent, and a coordinate its range."""
    return _DECIMAL.sub(lambda found: _decimal(found[1], found[2], rng) + (found[3] or ""), text)


def _decimal(whole: str, fraction: str | None, rng: KeyedRandom) -> str:
    if fraction is None:
        return _whole_part(whole, rng)
    original = f"{whole}.{fraction}"
    must_round_trip = len(original) > 16 and repr(float(original)) == original
    for _ in range(_TRIES):
        ending = "0" if fraction[-1] == "0" else rng.pick(digits[1:])
        made = f"{_whole_part(whole, rng)}.{rng.scramble(fraction[:-1], _DIGITS)}{ending}"
        if not must_round_trip or repr(float(made)) == made:
            break
    return made


def _whole_part(whole: str, rng: KeyedRandom) -> str:
    if whole == "0":
        return whole
    if len(whole) in (2, 3) and whole[0] != "0":
        for low, high in ((10, 59), (60, 89), (100, 179)):
            if low <= int(whole) <= high:
                return str(rng.between(10 if high < 100 else low, high))
    return digit_run(whole, rng)


def card(text: str, rng: KeyedRandom) -> str:
    from stdnum import luhn  # It is slow to load, and most captures hold no such number.

    number = digits_of(text)
    prefix = TEST_CARD_PREFIXES.get(number[:2]) or TEST_CARD_PREFIXES[number[0]]
    body = prefix + rng.scramble(number[len(prefix) : -1], _DIGITS)
    return in_layout(text, body + luhn.calc_check_digit(body))


def iban(text: str, rng: KeyedRandom) -> str:
    from stdnum.iban import calc_check_digits, is_valid

    compact = text.replace(" ", "").upper()
    country = compact[:2]
    for _ in range(_TRIES):
        account = marked(rng.scramble(compact[4:], SAME_CLASS))
        made = country + calc_check_digits(f"{country}00{account}") + account
        if country not in _NATIONAL_CHECKS or is_valid(made):
            break
    rest = iter(made.lower() if text.islower() else made)
    return "".join(c if c == " " else next(rest) for c in text)
