"""The headers that follow from how a browser came to send a request, and from which page.

The loader uses `Tab` to work them out, and import uses it to see which it need not write.
"""

from __future__ import annotations

import re
from typing import NamedTuple

CAUSES = ("click", "address", "redirect", "script")
KINDS = ("page", "address", "form", "script")  # The groups of headers under `browser`.
# What the W3C's Fetch Metadata gives each kind, between a page and its own origin.
FETCH_METADATA = {
    "page": {
        "Sec-Fetch-Dest": "document",
        "Sec-Fetch-Mode": "navigate",
        "Sec-Fetch-Site": "same-origin",
        "Sec-Fetch-User": "?1",
    },
    "address": {"Sec-Fetch-Site": "none"},
    "form": {},
    "script": {
        "Sec-Fetch-Dest": "empty",
        "Sec-Fetch-Mode": "cors",
        "Sec-Fetch-Site": "same-origin",
    },
}

_ORIGIN = re.compile(r"<<target\.\w+\.origin>>|[A-Za-z][\w+.-]*://[^/?#]*")


class Implied(NamedTuple):
    kinds: tuple[str, ...]  # Later ones win.
    referer: str = ""
    origin: str = ""


def origin_of(url: str) -> str:
    found = _ORIGIN.match(url)
    return found[0] if found else ""


class Tab:
    """Follows one session. Addresses are whole URLs, as captured or as templates."""

    def __init__(self) -> None:
        self._page = ""
        self._navigation = Implied(("page",))  # The latest, which a redirect carries on.

    def referer(self, cause: str, url: str) -> str:
        """Another origin is told only the page's origin, as by browsers' default policy."""
        if cause == "address":
            return ""
        if cause == "redirect":
            return self._navigation.referer
        origin = origin_of(self._page)
        return f"{origin}/" if origin and origin != origin_of(url) else self._page

    def visit(self, cause: str, method: str, url: str, came_from: str | None = None) -> Implied:
        """`came_from` is the page, if it is not the latest that was opened; "" is none."""
        referer = self.referer(cause, url) if came_from is None else came_from
        is_write, origin = method not in ("GET", "HEAD"), origin_of(referer)
        if cause == "script":
            self._page = self._page if came_from is None else came_from
            return Implied(("script",), referer, origin * (is_write or origin != origin_of(url)))
        kinds: tuple[str, ...] = ("page", "form") if is_write else ("page",)
        if cause != "click":
            kinds = self._navigation.kinds if cause == "redirect" else ("page", "address")
        self._page, self._navigation = url, Implied(kinds, referer, origin * is_write)
        return self._navigation
