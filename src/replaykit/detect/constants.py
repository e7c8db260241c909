"""Values whose form shows that a programmer or a standard chose them, in any language."""

from __future__ import annotations

import re
from functools import lru_cache

from replaykit.detect.words import LOCALE_CODES

_DURATION = r"\d{1,4}(?:ms|[smhdwMy])"
_CRON_FIELD = r"(?:[\d*?/,#LW-]{1,24}|[A-Z]{3}(?:[,-][A-Z]{3}){0,6})"
_DATE_LETTERS = r"(?:Y{2,4}|y{2,4}|M{1,4}|D{1,4}o?|d{1,4}|E{1,4}|HH?|hh?|mm?|ss?|S{1,6}|[ZXxzaAT])"
_GRAMMAR = re.compile(
    "|".join(
        (
            r"(?:application|text|image|audio|video|font|multipart)/[a-z0-9.+*-]{1,80}",
            r"(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|Etc)"
            r"(?:/[A-Z][\w+-]+){1,2}",
            r"[a-z]{2,3}(?:[-_][A-Z][a-z]{3})?[-_][A-Z]{2}|[a-z]{2}-[A-Z][a-z]{3}",  # Locales.
            r"[a-z]{2}(?:-[a-z]{3,9}){1,2}-\d[a-f]?",  # Cloud regions.
            r"(?:AWS4-)?(?:HMAC-)?SHA-?(?:1|256|384|512)|(?:HS|RS|ES|PS|S)(?:256|384|512)",
            r"aws4_request|urn:(?:ietf|oasis|iso|oid|hl7-org):[\w:.-]{1,120}|(?i:utf-?(?:8|16))",
            rf"[-+]?(?:{_DURATION}){{1,3}}|P(?:\d{{1,3}}[YMWD])*(?:T(?:\d{{1,4}}[HMS])+|(?<!P))",
            rf"(?i:now)(?:[-+]{_DURATION})*(?:/[smhdwMy])?",
            rf"(?=.*[*?]){_CRON_FIELD}(?: {_CRON_FIELD}){{4,6}}",
            rf"(?=.*(?:YY|yy|MM|HH|mm))(?:{_DATE_LETTERS}[-/.:, '\[\]年月日]{{0,3}}){{2,12}}+",
            r"(?:%-?[A-Za-z][-/.:, TZ年月日]{0,3}){1,12}|[#0,]{1,12}\.[#0]{1,6}%?",
            r"(?:19|20)\d\d-\d\d-\d\d[-.](?:preview|beta|alpha)",
        )
    )
)
_LONGEST = 160
_UNIT = r"(?:[A-Za-z][a-z]{0,3}|[A-Z]{1,4}|[kKMGT](?:i?B|Hz))"
_MEASURE = re.compile(
    rf"{_UNIT}[-_.]?\d{{1,4}}|[A-Za-z]{{1,2}}\d\d?[A-Za-z]|\d{{1,4}}(?:{_UNIT}|x\d{{1,4}})"
    r"|#[0-9a-fA-F]{3,6}"
)
_ROUND = re.compile(r"-?[1-9]\d?0{2,6}|-?(?:1024|2048|4096|8192|1080|1280|1440|1920|20[1-4]\d)")
_PART = r"(?:[A-Z]++\d{0,4}+[A-Z]*+|\d{1,4}+[A-Z]*+)"
_CAPITALS = re.compile(rf"(?=[A-Z]){_PART}(?:[_.]{_PART})+")
_QUALIFIED = re.compile(r"[A-Za-z]\w*(?:(?:::|\\)[A-Z]\w*)+|\$(?:\.{1,2}[\w*]+|\[[\d*:]+\])+")
_WORD = r"[^\W\d_]++\d{0,3}+(?:[^\W\d_]++\d{0,3}+){0,2}"
_SYMBOL = re.compile(
    rf"(?:[-+_$.@!]{{0,2}}|\d(?=[a-z]{{1,2}}\b)){_WORD}(?:(?:[-_.:/]|__|::)(?:{_WORD}|\d{{1,3}}+[^\W\d_]{{0,4}}+|\*)){{0,11}}"
    r"(?:_{1,2}|\^\d(?:\.\d)?|\*|\[\])?"
)


@lru_cache(maxsize=8192)
def is_grammar(text: str) -> bool:
    """A media type, locale, currency, time zone, duration, schedule, or the format of a date."""
    if len(text) <= 3 and not text.istitle() and text.lower() in LOCALE_CODES:
        return True
    return len(text) <= _LONGEST and _GRAMMAR.fullmatch(text) is not None


def is_constant(text: str) -> bool:
    """Written as only code is: `AWAITING_3DS`, `Billing::MailerJob`, `$.items[*].sku`."""
    return len(text) <= _LONGEST and bool(_CAPITALS.fullmatch(text) or _QUALIFIED.fullmatch(text))


def is_symbol(text: str) -> bool:
    """One word, or several that are joined as a program joins them: `-created_at`, `title^2`."""
    return len(text) <= _LONGEST and _SYMBOL.fullmatch(text) is not None


def is_measure(text: str) -> bool:
    """Such as `10km`, `A4` or `640x480`."""
    return len(text) <= 9 and _MEASURE.fullmatch(text) is not None


def is_round(number: str) -> bool:
    return _ROUND.fullmatch(number) is not None
