"""What a value is, judged by its text alone."""

from __future__ import annotations

import ipaddress
import re
from enum import StrEnum

from replaykit.detect.addresses import holds_address
from replaykit.detect.times import parse_time
from replaykit.detect.word_lists import word_set


class Kind(StrEnum):
    EMPTY = "empty"
    BOOLEAN = "boolean"
    INTEGER = "integer"
    DECIMAL = "decimal"
    LONG_NUMBER = "long number"
    CARD = "card number"
    IBAN = "IBAN"
    PHONE = "phone number"
    EMAIL = "e-mail address"
    UUID = "UUID"
    IP = "IP address"
    DATE = "date"
    COORDINATE = "coordinate"
    ADDRESS = "address"
    JWT = "JWT"
    TOKEN = "token"
    VERSION = "version"
    CODE = "code"
    WORDS = "words"
    TEXT = "text"


# However many users share a value of these kinds, it is never kept.
VETOED = frozenset(Kind) - {
    Kind.EMPTY, Kind.BOOLEAN, Kind.INTEGER, Kind.DECIMAL, Kind.VERSION, Kind.CODE, Kind.WORDS,
    Kind.TEXT,
}  # fmt: skip

_BOOLEANS = word_set("booleans")
_LONGEST_SHORT_VALUE = 200

EMAIL = re.compile(r"(?<![\w.%+'-])[\w.%+'-]{1,64}@(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}")
JWT = re.compile(r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]*\.[\w-]*(?:\.[\w-]+\.[\w-]+)?", re.ASCII)
UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b", re.ASCII)
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
IPV4 = re.compile(rf"(?<![\d.])(?:{_OCTET}\.){{3}}{_OCTET}(?!\.?\d)", re.ASCII)
IPV6 = re.compile(r"(?<![\w:])(?:[0-9a-fA-F]{0,4}:){2,7}[0-9a-fA-F]{0,4}(?![\w:])")
TOKEN_RUN = re.compile(r"[A-Za-z0-9+/_=~-]{16,}")

_MAC_ADDRESS = re.compile(r"[0-9A-Fa-f]{2}(?:[:-][0-9A-Fa-f]{2}){5}")
_API_VERSION = re.compile(r"(?<=[./_-])(?:v\d{1,2}|grpc)(?=[./_-])|^grpc\.")
_NUMERIC = re.compile(r"[-+(]?\d[\d ()./+-]*", re.ASCII)
_DECIMAL = re.compile(r"[-+]?(\d+)(?:\.(\d+))?(?:[eE][-+]?\d{1,3})?", re.ASCII)
_CARD = re.compile(r"(?:4|5[0-8]|2[2-7]|3[04-8]|6)\d+")
_CARD_LAYOUT = re.compile(r"\d{4}(?:[ -]?\d{3,6}){2,4}")
_PHONE = re.compile(
    r"\+[1-9][\d ().-]+|\(\d{2,5}\)[\d .-]+|(?:1[ .-])?[2-9]\d\d[ .-]\d{3}[ .-]\d{4}"
    r"|0\d{1,4}[ ./-](?!\d\d-\d{4}$)[\d .-]{6,}"
)
_CLOCK = r"(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?: ?[AaPp][Mm]|Z|[+-]\d\d:?\d\d)?"
_PARTIAL_DATE = re.compile(
    rf"{_CLOCK}|(?:19|20)\d\d[-/](?:0[1-9]|1[0-2]|W[0-5]\d)|(?:0[1-9]|1[0-2])/(?:19|20)?\d\d"
)
_COMPACT_DATE = re.compile(r"(?:19|20)\d\d[01]\d[0-3]|[0-3]\d[0-3]\d(?:19|20)\d\d$")
_YEAR = r"(?:19|20)\d\d"
_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_MONTH_NAME = (
    r"(?i:jan|ene|gen|f[eé][bv]|m[aä][ryig]|mrt|a[pbv]r|ju[nli]|giu|lug|aug|ago|ao[uû]|se[pt]"
    r"|o[ckut]t|nov|d[eéi][cz]|янв|фев|мар|апр|ма[йя]|ию[нл]|авг|сен|окт|ноя|дек)[^\W\d_]{0,7}"
)
DATE_INSIDE = re.compile(
    rf"(?<!\d)(?:{_YEAR}[-/._年]{_DAY}[-/._月]{_DAY}|{_DAY}[-/._]{_DAY}[-/._]{_YEAR}"
    rf"|{_YEAR}(?:0[1-9]|1[0-2])[0-3]\d|{_DAY}/{_DAY}/\d\d"
    rf"|{_DAY}(?:\.|st|nd|rd|th|er| de)?[ /-]?{_MONTH_NAME}\.?,?(?: de)?[ /-]?{_YEAR}"
    rf"|\b{_MONTH_NAME}\.?[ -]{_DAY}(?:st|nd|rd|th)?,?[ -]{_YEAR})(?!\d)"
)
_COORDINATES = re.compile(
    r"(?<![\d.])-?\d{1,3}\.\d{2,}(?:[,;|] ?| )-?\d{1,3}\.\d{3,}(?![\d.])|\d{1,3}° ?\d{1,2}['′][^,]*"
)
_NUMBER_INSIDE = re.compile(r"\d(?:[ ().-]{0,2}\d){8}|(?<![\d.])\d{1,3}\.\d{4}")
_VERSION = re.compile(
    r"[vV]\d{1,3}(?:\.\d{1,4}){0,3}(?:(?:alpha|beta)\d?)?"
    r"|[vV]?\d{1,4}(?:\.\d{1,4}){2,3}(?:[-+.]?[A-Za-z]{1,8}(?:\.?\d{1,3})?)?"
)
_WORD = r"[^\W\d_]++(?:\d{1,3}+(?:[^\W\d_]{2,}+\d{0,3}+|[A-Za-z]\b)?)?"
_WORDS = re.compile(
    rf"[-+_$.@]{{0,2}}{_WORD}(?:[-_.,:'’ ]{{1,3}}(?:{_WORD}|\d{{1,3}}+)){{0,11}}_{{0,2}}"
)
_CODE = re.compile(r"#?[A-Za-z0-9]+(?:[-_.:][A-Za-z0-9]+)*")
_TOKEN = re.compile(r"[A-Za-z0-9+/_=~.:|$%!*-]+")
_SCATTERED_DIGITS = re.compile(r"[0-9]*+(?:[A-Za-z]++[0-9]++){4}[A-Za-z0-9]*+")
_HEX = re.compile(r"[0-9a-f]+|[0-9A-F]+")
_LOWER_HEX = re.compile(r"[0-9a-f]+")
DIGEST_SIZES = (32, 40, 64)
_CHUNK = re.compile(r"[A-Za-z0-9]{12,}")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SAYABLE = re.compile(r"(?i)(?!.*(?:[^aeiouy]{6}|q[^ul]|[jvx][^aeiouycptms]))(?=.*[aeiouy]).{3,}")
_SHORT_WORDS = word_set("short")
_NUMBERED_WORD = re.compile(r"[A-Za-z]++[0-9]{1,7}")
_DIGIT = re.compile(r"\d")
_USER_AGENT = re.compile(r"[A-Za-z][\w. -]{0,40}/v?\d[\w.+-]*(?: |$)|\"[^\"]{1,40}\";v=\"")
_AGENT_VERSION = re.compile(
    r"(?:(?<=[A-Za-z])[/ ]v?|rv:|v=\")\d{1,4}(?:[._]\d{1,6}){1,4}|Gecko/\d{8}|Build/[\w.-]{1,30}"
)
_BOUNDARY = re.compile(r"(?i)^(multipart/[\w-]+; ?)boundary=\"?[\w.=-]+")


def classify(text: str) -> Kind:
    """The kind of the whole text. Epoch times are long numbers: only `parse_time` reads them."""
    if text.isdigit() and text.isascii():
        return _digits_kind(text)
    if text.isalpha() and len(text) < 16:
        return Kind.BOOLEAN if text.lower() in _BOOLEANS else Kind.WORDS
    if len(text) == 36 and UUID.fullmatch(text):
        return Kind.UUID
    if len(text) < 15 and _NUMBERED_WORD.fullmatch(text) and text[1].isalpha():
        # As in `sku1042`. It is too short for a token or an IBAN, and `v2` is no such word.
        return Kind.CODE if text[-4:].isdigit() else Kind.WORDS
    if len(text) in DIGEST_SIZES and _LOWER_HEX.fullmatch(text):
        return Kind.TOKEN
    if len(text) >= 24 and _SCATTERED_DIGITS.fullmatch(text):
        return Kind.IBAN if _is_iban(text) else Kind.TOKEN
    if not text or text.isspace():
        return Kind.EMPTY
    if "@" in text and EMAIL.fullmatch(text):
        return Kind.EMAIL
    if text.startswith("eyJ") and JWT.fullmatch(text):
        return Kind.JWT
    if len(text) > _LONGEST_SHORT_VALUE:
        return Kind.TOKEN if _TOKEN.fullmatch(text) and _is_token(text[:400]) else Kind.TEXT
    if _DIGIT.search(text) and (kind := _kind_with_digits(text)):
        return kind
    if len(text) >= 16 and _TOKEN.fullmatch(text) and _is_token(text):
        return Kind.TOKEN
    if text.count(" ") < 5 and _WORDS.fullmatch(text):
        return Kind.WORDS
    return Kind.CODE if len(text) <= 40 and _CODE.fullmatch(text) else Kind.TEXT


def holds_vetoed(text: str, kind: Kind | None = None) -> bool:
    """Whether the text is, or contains, a value of a vetoed kind. `kind` is its own, if known."""
    kind = kind or classify(text)
    if kind in VETOED:
        return True
    if kind not in (Kind.TEXT, Kind.CODE, Kind.WORDS):
        return False
    if kind is Kind.TEXT:
        if "@" in text and EMAIL.search(text):
            return True
        text = without_protocol_numbers(text)
        if any(_is_token(run[0][:400]) for run in TOKEN_RUN.finditer(text)):
            return True
    return _DIGIT.search(text) is not None and _holds_vetoed_digits(text)


def without_protocol_numbers(text: str) -> str:
    """Drop a user agent's versions and a multipart boundary, which pass for addresses or keys."""
    text = _BOUNDARY.sub(r"\1", text)
    return _AGENT_VERSION.sub("", text) if _USER_AGENT.match(text) else text


def is_ip(text: str) -> bool:
    if ":" not in text or "%" in text:
        return IPV4.fullmatch(text) is not None
    try:
        ipaddress.IPv6Address(text)
    except ValueError:
        return False
    return True


def _is_ip_or_network(text: str) -> bool:
    address, slash, prefix = text.partition("/")
    is_prefix = len(prefix) < 4 and prefix.isascii() and prefix.isdigit()
    fits = is_prefix and int(prefix) <= (128 if ":" in address else 32)
    return (fits or not slash) and is_ip(address)


def _holds_vetoed_digits(text: str) -> bool:
    if _NUMBERED_WORD.fullmatch(text):  # Each pattern needs more digits, or punctuation.
        return holds_address(text)
    patterns = (_NUMBER_INSIDE, DATE_INSIDE, IPV4, UUID, _COORDINATES)
    return (
        any(pattern.search(text) for pattern in patterns)
        or (":" in text and any(len(ip) > 5 and is_ip(ip) for ip in IPV6.findall(text)))
        or holds_address(text)
    )


def _digits_kind(digits: str) -> Kind:
    size = len(digits)
    if size in (8, 14) and _COMPACT_DATE.match(digits) and parse_time(digits):
        return Kind.DATE
    if size <= 8:
        return Kind.INTEGER
    return Kind.CARD if _is_card(digits) else Kind.LONG_NUMBER


def _is_card(digits: str) -> bool:
    if not (13 <= len(digits) <= 19 and _CARD.match(digits)):
        return False
    from stdnum import luhn  # It is slow to load, and most captures hold no such number.

    return bool(luhn.is_valid(digits))


def _kind_with_digits(text: str) -> Kind | None:
    if text[2:4].isdigit() and text[:2].isalpha() and _is_iban(text):
        return Kind.IBAN
    if text.isalnum() and len(text) >= 16 and _HEX.fullmatch(text):
        return Kind.TOKEN
    if number := _DECIMAL.fullmatch(text):
        return _number_kind(text, number[1], number[2])
    if not text.isalnum():
        if (text.count(".") == 3 or text.count(":") > 1) and _is_ip_or_network(text):
            return Kind.IP
        if _is_date(text):
            return Kind.DATE
        if _MAC_ADDRESS.fullmatch(text):
            return Kind.TOKEN
        if _COORDINATES.fullmatch(text):
            return Kind.COORDINATE
        if _NUMERIC.fullmatch(text) and (kind := _separated_kind(text)):
            return kind
    elif text[0].isdigit() and _is_date(text):
        return Kind.DATE
    if _VERSION.fullmatch(text):
        return Kind.VERSION
    return Kind.ADDRESS if text.count(" ") < 10 and holds_address(text) else None


def _is_iban(text: str) -> bool:
    compact = text.replace(" ", "")
    if not 15 <= len(compact) <= 35 or not text.isascii() or not IBAN.fullmatch(text.upper()):
        return False
    # One hex digest in a hundred that starts like an IBAN has the right check digits too.
    is_digest = len(text) in (16, 20, 24, 32) and text.islower() and _HEX.fullmatch(text)
    from stdnum.iso7064 import mod_97_10

    return not is_digest and mod_97_10.calc_check_digits(compact[4:] + compact[:2]) == compact[2:4]


def _is_date(text: str) -> bool:
    if _PARTIAL_DATE.fullmatch(text) or DATE_INSIDE.fullmatch(text):
        return True
    return (text[0].isdigit() or " " in text) and parse_time(text) is not None


def _number_kind(text: str, whole: str, fraction: str | None) -> Kind:
    if len(whole) > 8:
        is_phone = text[0] == "+" and not fraction and len(whole) <= 15
        return Kind.PHONE if is_phone else Kind.LONG_NUMBER
    if not text[1:].isdigit():
        is_coordinate = fraction and len(fraction) >= 4 and int(whole) <= 180
        return Kind.COORDINATE if is_coordinate else Kind.DECIMAL
    return Kind.INTEGER


def _separated_kind(text: str) -> Kind | None:
    digits = "".join(filter(str.isdigit, text))
    if _is_card(digits) and _CARD_LAYOUT.fullmatch(text):
        return Kind.CARD
    if 8 <= len(digits) <= 15 and _PHONE.fullmatch(text):
        return Kind.PHONE
    is_build = text.count(".") == 3 and ".0." in text and _VERSION.fullmatch(text)
    return Kind.LONG_NUMBER if len(digits) >= 9 and not is_build else None


def _is_token(text: str) -> bool:
    if any(_is_random(chunk) for chunk in _CHUNK.findall(text)):
        return True
    # Separators cut base64 into chunks that are each too short to judge.
    mixed = text != text.lower() and text != text.upper()
    return len(text) >= 20 and mixed and _is_random(_API_VERSION.sub("", text))


def _is_random(text: str) -> bool:
    """Whether little of the text reads as words, in any mixture of cases."""
    if text.isdigit():
        return False
    if _HEX.fullmatch(text):
        return True
    pieces = _PIECE.findall(text)
    if len(pieces) == 1:
        return len(text) >= 16 and not _SAYABLE.match(text)
    letters = [piece for piece in pieces if not piece.isdigit()]
    words = [p for p in letters if p.lower() in _SHORT_WORDS or _SAYABLE.match(p)]
    odd = len(pieces) - len(words)
    if odd >= 2 and text.isupper() and len(text) >= 16 and not text[-2:].isdigit():
        return True
    return odd >= 3 and sum(map(len, words)) < 5 * odd
