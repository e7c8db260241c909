"""Working out how a browser sent each request: by a click, a script or a redirect.

The workload's loader derives Referer, Origin and Sec-Fetch-* from that, so they are not written.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress
from operator import eq
from typing import NamedTuple

from replaykit.compiler.draft import Document, Item
from replaykit.merge.layout import Layout
from replaykit.traffic.exchange import Exchange, header
from replaykit.workload.implied.browsing import FETCH_METADATA, KINDS, Tab, origin_of

# Stands for a header's value that the loader works out. No real value holds a NUL.
IMPLIED = "\0"
LEAST_REQUESTS = 3  # With fewer, a `browser` section would be longer than their own headers.
_DERIVED = ("referer", "origin")

Pair = tuple[str, str]
Named = dict[str, tuple[str, str | None]]  # By the name in lower case. None removes a header.


class Visit(NamedTuple):
    """How one request was sent."""

    cause: str  # One of address, click, redirect and script.
    kinds: tuple[str, ...]
    implied: frozenset[str]  # The headers that the loader derives, in lower case.
    is_from_elsewhere: bool = False  # Its page is not the one that the steps before it opened.
    has_page: bool = False
    lacks_origin: bool = False

    def items(self, items: list[Item]) -> list[Item]:
        """Blank the implied headers, so that no extractor is made just for them."""
        return [
            Item(item.slot, IMPLIED)
            if item.slot.section == "header" and item.slot.name.lower() in self.implied
            else item
            for item in items
        ]

    def describe(self, step: Document, service: str) -> None:
        step |= {"by": self.cause, "kinds": self.kinds}
        if self.lacks_origin:
            step["no_headers"] = {"Origin": None}
        if self.is_from_elsewhere and self.has_page:
            page, own = header(step["headers"], "referer"), f"<<target.{service}.origin>>"
            step["from"] = page.removeprefix(own) if page.startswith(f"{own}/") else page
            pairs = step["headers"]
            step["headers"] = [(n, IMPLIED if n.lower() == "referer" else v) for n, v in pairs]
        elif self.is_from_elsewhere:
            step["from"] = "none"


def is_navigation(headers: Iterable[Pair]) -> bool:
    named = {name.lower(): value for name, value in headers}
    if "sec-fetch-dest" in named:
        return named["sec-fetch-dest"] == "document"
    return named.get("accept", "").startswith("text/html")


def is_from_a_page(exchange: Exchange) -> bool:
    return is_navigation(exchange.headers) or bool(header(exchange.headers, "referer"))


class Visits:
    """Follows one captured session as the loader will follow its steps."""

    def __init__(self) -> None:
        self._tab, self._was_redirected = Tab(), False

    def of(self, exchange: Exchange, written: Sequence[Pair]) -> Visit:
        """`written` are its headers after sanitizing."""
        names = [name.lower() for name, _ in written]
        referer, origin = (header(exchange.headers, n) * (n in names) for n in _DERIVED)
        url, cause = exchange.origin + exchange.target, "script"
        if is_navigation(exchange.headers):
            cause = "redirect" if self._was_redirected else "click" if referer else "address"
            self._was_redirected = exchange.status in (301, 302, 303, 307, 308)
        if len(set(names)) < len(names):  # A step that repeats a header writes all of its own.
            self._tab.visit(cause, exchange.method, url)
            return Visit(cause, (), frozenset())
        is_elsewhere = referer != self._tab.referer(cause, url)
        page = referer if origin_of(header(tuple(written), "referer")) else ""
        implied = self._tab.visit(cause, exchange.method, url, page if is_elsewhere else None)
        follows = referer and not is_elsewhere, origin and origin == implied.origin
        return Visit(
            cause,
            implied.kinds,
            frozenset(compress(_DERIVED, follows)),
            is_elsewhere,
            bool(page),
            bool(implied.origin and not origin),
        )


def share_by_kind(
    steps: list[Document], wanted: list[Named], shared: Named, layout: Layout
) -> tuple[Document, list[Named]]:
    """Share headers among the steps of each kind, such as pages or scripts' calls.

    Returns the `browser` section, and the headers that each step gets from it and from `shared`.
    `wanted` holds each step's headers that may be shared.
    """
    for step in steps:
        if "by" not in step:  # A step of set-up, which stands alone.
            step["by"] = "click" if is_navigation(step["headers"]) else "script"
            step["kinds"] = Tab().visit(step["by"], step["http"].partition(" ")[0], "").kinds
    senders = sum("sec-fetch-mode" in each for each in wanted)
    has_metadata = layout.is_chosen("browser", "sec_fetch", senders, len(steps) - senders)
    section: Document = {"sec_fetch": True} if has_metadata else {}
    spelling = {key: name for each in wanted for key, (name, _) in each.items()}
    given = [dict(shared) for _ in steps]
    for kind in KINDS:
        members = [n for n, step in enumerate(steps) if kind in step["kinds"]]
        for name, value in FETCH_METADATA[kind].items() if has_metadata else ():
            for n in members:
                given[n][name.lower()] = spelling.get(name.lower(), name), value
        # Forms are pages too, but have a group of their own for what sets them apart.
        voters = [n for n in members if steps[n]["kinds"][-1] == kind] or members
        layer: Named = {}
        known = {key: pair[0] for n in voters for key, pair in (given[n] | wanted[n]).items()}
        for key, name in known.items():
            sent = [wanted[n].get(key, (name, None)) for n in voters]
            votes = {each: n * layout.weight(kind, *each) for each, n in Counter(sent).items()}
            pair = max(votes, key=votes.__getitem__)
            against = sum(map(eq, sent, (given[n].get(key, (name, None)) for n in voters)))
            if votes[pair] > against * layout.weight_against(kind, key):
                layer[key] = pair
        for n in members:
            given[n] |= layer
        section |= {kind: dict(layer.values())} if layer else {}
    scripts = sum(step["by"] == "script" for step in steps)
    usual = (
        "script" if layout.is_chosen("browser", "by", scripts, len(steps) - scripts) else "click"
    )
    for step in steps:
        if step["by"] == usual:
            del step["by"]
    return ({"by": usual} if usual == "script" else {}) | section, given
