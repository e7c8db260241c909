"""One session's cookies. Values go back exactly as they came.

Domain and Secure are ignored: they describe production, and the jar only ever serves the target.
"""

from __future__ import annotations

import calendar
import functools
import math
import re
import time
from typing import Final

_MAX_COOKIES: Final = 500
_MONTHS: Final = b"jan feb mar apr may jun jul aug sep oct nov dec".split()
_TIME: Final = re.compile(rb"(\d\d?):(\d\d?):(\d\d?)")
_MONTH: Final = re.compile(b"|".join(_MONTHS))
_MAX_AGE: Final = re.compile(rb"-?\d{1,18}")


def _parse_date(text: bytes) -> float:
    """A cookie date in any of the spellings of RFC 6265; infinity if it cannot be read."""
    clock, month = _TIME.search(text), _MONTH.search(text.lower())
    numbers = [int(digits) for digits in re.findall(rb"\d{1,4}", _TIME.sub(b" ", text))]
    if not clock or not month or len(numbers) < 2:
        return math.inf
    day, year = numbers[:2] if numbers[0] < 100 else numbers[1::-1]
    year += 2000 if year < 70 else 1900 if year < 100 else 0
    return calendar.timegm((year, _MONTHS.index(month[0]) + 1, day, *map(int, clock.groups())))


@functools.lru_cache(maxsize=256)
def _parse_attributes(text: bytes) -> tuple[bytes, int | None, float]:
    """Path (empty for the default), Max-Age and Expires."""
    path, max_age, expires = b"", None, math.inf
    for attribute in text.split(b";"):
        name, _, value = attribute.partition(b"=")
        name, value = name.strip().lower(), value.strip()
        if name == b"path":
            path = value if value.startswith(b"/") else b""
        elif name == b"max-age" and _MAX_AGE.fullmatch(value):
            max_age = int(value)
        elif name == b"expires":
            expires = _parse_date(value)
    return path, max_age, expires


def _covers(cookie_path: bytes, target: bytes) -> bool:
    return target.startswith(cookie_path) and (
        cookie_path.endswith(b"/") or target[len(cookie_path) :][:1] in b"/?"
    )


class CookieJar:
    __slots__ = ("_cookies", "_next_expiry", "_scoped")

    def __init__(self) -> None:
        self._cookies: dict[tuple[bytes, bytes], tuple[bytes, float]] = {}  # By path and name.
        self._next_expiry = math.inf
        self._scoped = False  # Whether any cookie has had a path other than the root.

    def store(self, set_cookie: bytes, target: bytes) -> None:
        """Apply one Set-Cookie value from the reply to a request for `target`."""
        pair, _, attributes = set_cookie.partition(b";")
        name, equals, value = pair.partition(b"=")
        if not equals:
            return
        path, max_age, expires = _parse_attributes(attributes)
        path = path or target.partition(b"?")[0].rpartition(b"/")[0] or b"/"
        if max_age is not None:
            expires = time.time() + max_age if max_age > 0 else 0.0
        self._cookies[path, name.strip()] = value.strip(), expires
        if path != b"/":
            self._scoped = True
        if expires < self._next_expiry:
            self._next_expiry = expires
        if len(self._cookies) > _MAX_COOKIES:
            del self._cookies[next(iter(self._cookies))]

    def pairs(self, target: bytes) -> list[tuple[bytes, bytes]]:
        """The names and values to send to `target`: longest path first, then oldest first."""
        if self._next_expiry != math.inf:
            self._expire()
        if not self._scoped:
            return [(key[1], entry[0]) for key, entry in self._cookies.items()]
        keys = [key for key in self._cookies if _covers(key[0], target)]
        keys.sort(key=lambda key: -len(key[0]))
        return [(key[1], self._cookies[key][0]) for key in keys]

    def values(self) -> dict[bytes, bytes]:
        """Every cookie by name, whatever its path."""
        self._expire()
        return {name: value for (_, name), (value, _) in self._cookies.items()}

    def _expire(self) -> None:
        moment = time.time()
        if self._next_expiry <= moment:
            self._cookies = {key: kept for key, kept in self._cookies.items() if kept[1] > moment}
            self._next_expiry = min((kept[1] for kept in self._cookies.values()), default=math.inf)
