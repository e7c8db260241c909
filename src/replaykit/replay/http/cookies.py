"""One session's cookies. Values go back exactly as they came.

Domain and Secure often describe production, and the jar only ever serves the target. So neither
keeps a cookie back, but Domain does tell cookies of one name apart (RFC 6265bis, 5.7).
"""

from __future__ import annotations

import calendar
import functools
import math
import re
import time
from collections.abc import Collection
from typing import Final, NamedTuple

import msgspec

_MAX_COOKIES: Final = 500
_MONTHS: Final = b"jan feb mar apr may jun jul aug sep oct nov dec".split()
_TIME: Final = re.compile(rb"(\d\d?):(\d\d?):(\d\d?)")
_MONTH: Final = re.compile(b"|".join(_MONTHS))
_MAX_AGE: Final = re.compile(rb"-?\d{1,18}")


class Site(NamedTuple):
    """One of the hosts that share a jar."""

    name: bytes = b""
    domains: frozenset[bytes] = frozenset()  # Those that it is in, each with a dot in front.


_ONLY_SITE: Final = Site()
_Key = tuple[bytes, bytes, bytes]  # Path, name, and Domain or else the site that set it.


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
def _parse_attributes(text: bytes) -> tuple[bytes, bytes, int | None, float]:
    """Path and Domain (each empty for the default), Max-Age and Expires."""
    path, domain, max_age, expires = b"", b"", None, math.inf
    for attribute in text.split(b";"):
        name, _, value = attribute.partition(b"=")
        name, value = name.strip().lower(), value.strip()
        if name == b"path":
            path = value if value.startswith(b"/") else b""
        elif name == b"domain" and value:
            domain = b"." + value.lower().removeprefix(b".")
        elif name == b"max-age" and _MAX_AGE.fullmatch(value):
            max_age = int(value)
        elif name == b"expires":
            expires = _parse_date(value)
    return path, domain, max_age, expires


def _covers(cookie_path: bytes, target: bytes) -> bool:
    return target.startswith(cookie_path) and (
        cookie_path.endswith(b"/") or target[len(cookie_path) :][:1] in b"/?"
    )


class CookieJar(msgspec.Struct, eq=False, gc=False):
    _cookies: dict[_Key, bytes] = msgspec.field(default_factory=dict)  # Each is `name=value`.
    _setters: dict[_Key, bytes] = msgspec.field(default_factory=dict)  # The site that last set it.
    _expiries: dict[_Key, float] = msgspec.field(default_factory=dict)
    _next_expiry: float = 0.0  # 0 while no cookie has one.
    _scoped: bool = False  # Whether there has been a path other than the root, or a name twice.

    __repr__ = object.__repr__  # A struct's own would show the cookies.

    def store(self, set_cookie: bytes, target: bytes, site: Site = _ONLY_SITE) -> None:
        """Apply one Set-Cookie value from the reply to a request for `target`."""
        pair, _, attributes = set_cookie.partition(b";")
        name, equals, value = pair.partition(b"=")
        if not equals:
            return
        path, domain, max_age, expires = _parse_attributes(attributes)
        if path != b"/":
            path = path or target.partition(b"?")[0].rpartition(b"/")[0] or b"/"
            self._scoped |= path != b"/"
        key = (path, name.strip(), domain or site.name)
        if self._cookies and not self._scoped and key not in self._cookies:
            self._scoped = any(other[1] == key[1] for other in self._cookies)
        self._cookies[key] = key[1] + b"=" + value.strip()
        self._setters[key] = site.name
        if max_age is not None:
            expires = time.time() + max_age if max_age > 0 else 0.0
        if expires != math.inf:
            self._expiries[key] = expires
            self._next_expiry = max(min(self._expiries.values()), 1.0)
        elif self._expiries:
            self._expiries.pop(key, None)
        if len(self._cookies) > _MAX_COOKIES:
            self._forget(next(iter(self._cookies)))

    def to_send(self, target: bytes, site: Site = _ONLY_SITE) -> Collection[bytes]:
        """Each `name=value` for a request to `target`: longest path first, then oldest first."""
        if self._next_expiry:
            self._expire()
        if not self._scoped:
            return self._cookies.values()
        keys = [key for key in self._meant_for(site) if _covers(key[0], target)]
        keys.sort(key=lambda key: -len(key[0]))
        return [self._cookies[key] for key in keys]

    def values(self, site: Site = _ONLY_SITE) -> dict[bytes, bytes]:
        """Every cookie by name, whatever its path."""
        self._expire()
        return {key[1]: self._cookies[key][len(key[1]) + 1 :] for key in self._meant_for(site)}

    def expiries(self) -> list[tuple[bytes, float]]:
        """The value of each cookie that expires, and when, in seconds since the epoch."""
        return [(self._cookies[key].partition(b"=")[2], at) for key, at in self._expiries.items()]

    def take_from(self, other: CookieJar, replaced: CookieJar | None = None) -> None:
        """Copy another jar's cookies, in place of any that came from the jar that it replaces."""
        for key in replaced._cookies if replaced else ():
            if key in self._cookies:
                self._forget(key)
        for key in other._cookies if self._expiries else ():
            self._expiries.pop(key, None)
        self._cookies |= other._cookies
        self._setters |= other._setters
        self._expiries |= other._expiries
        self._next_expiry = max(min(self._expiries.values()), 1.0) if self._expiries else 0.0
        self._scoped |= other._scoped or len({k[1] for k in self._cookies}) < len(self._cookies)

    def _meant_for(self, site: Site) -> list[_Key]:
        """A site gets its neighbour's cookie only if it has none of that name itself."""
        own = {
            key
            for key, setter in self._setters.items()
            if setter == site.name or key[2] in site.domains
        }
        names = {key[1] for key in own}
        return [key for key in self._cookies if key in own or key[1] not in names]

    def _expire(self) -> None:
        moment = time.time()
        if self._next_expiry <= moment:
            for key in [key for key, expiry in self._expiries.items() if expiry <= moment]:
                self._forget(key)
            self._next_expiry = min(self._expiries.values(), default=0.0)

    def _forget(self, key: _Key) -> None:
        del self._cookies[key], self._setters[key]
        self._expiries.pop(key, None)
