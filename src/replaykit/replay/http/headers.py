"""The headers of a step: its layers resolved, what replay must add, and their order."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Final, NamedTuple

from replaykit.workload.model import Chain, Headers
from replaykit.workload.steps.http import HttpAction, HttpService
from replaykit.workload.template import Template

_BOUNDARY: Final = re.compile(r'boundary="?([^";]+)', re.IGNORECASE)


class Header(NamedTuple):
    name: Template
    value: Template | None  # None: removed, or left for replay to work out.

    @property
    def key(self) -> str:
        return str(self.name).lower()


def literal(text: str) -> Template:
    return Template((text,) if text else ())


def layered(*layers: Headers) -> list[Header]:
    """A later layer replaces a name where it stood; names may repeat within one layer."""
    headers: list[Header] = []
    for layer in layers:
        waiting = [Header(*pair) for pair in layer]
        replaced = {header.key for header in waiting}
        merged = []
        for old in headers:
            if old.key not in replaced:
                merged.append(old)
            elif new := next((header for header in waiting if header.key == old.key), None):
                waiting.remove(new)
                merged.append(new)
        headers = merged + waiting
    return headers


class HeaderList:
    def __init__(self, service: HttpService, chain: Chain, action: HttpAction) -> None:
        shared: Sequence[Headers] = ()
        self._order: list[str] = []
        if action.header_set != "none":
            named = service.header_sets.get(action.header_set or "", ())
            shared, self._order = (service.headers, named, chain.headers), [*service.header_order]
        written = layered(*shared, action.headers)
        self._removed = {header.key for header in written if header.value is None}
        self._headers = [header for header in written if header.value is not None]

    def get(self, key: str) -> Template | None:
        return next((header.value for header in self._headers if header.key == key), None)

    def text(self, key: str) -> str:
        return str(self.get(key) or "")

    def boundary(self) -> str | None:
        found = _BOUNDARY.search(self.text("content-type"))
        return found[1] if found else None

    def add(self, name: str, value: Template | None, first: bool = False) -> None:
        """Add a header unless the workload has written or removed it."""
        key = name.lower()
        if key not in self._removed and all(header.key != key for header in self._headers):
            spelling = next((listed for listed in self._order if listed.lower() == key), name)
            self._headers.insert(
                0 if first else len(self._headers), Header(literal(spelling), value)
            )

    def set(self, name: str, value: Template | None) -> None:
        """Give a header this value and no other, where it was written or else at the end."""
        key = name.lower()
        self._removed.discard(key)
        self.add(name, value)
        first = next(n for n, header in enumerate(self._headers) if header.key == key)
        rest = [header for header in self._headers[first + 1 :] if header.key != key]
        self._headers[first:] = [Header(self._headers[first].name, value), *rest]

    def drop(self, key: str) -> None:
        self._headers = [header for header in self._headers if header.key != key]

    def ordered(self) -> list[Header]:
        ranks = {name.lower(): rank for rank, name in reversed([*enumerate(self._order)])}
        # Host stays first unless the order names it.
        if self._headers and self._headers[0].key == "host":
            ranks.setdefault("host", -1)
        return sorted(self._headers, key=lambda header: ranks.get(header.key, len(self._order)))
