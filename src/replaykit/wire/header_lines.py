"""HTTP/1 header lines. Most lines and many whole heads repeat, so each is parsed only once."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from typing import Final

from replaykit.traffic.exchange import Headers
from replaykit.wire.message import is_valid_header

INVALID: Final = ""  # A key in the fields if some line was not a header.

_MAX_REMEMBERED_BYTES = 2 << 20
_ENTRY_OVERHEAD = 200
_FOLD = re.compile(rb"\r?\n[ \t]+")
_FIELDS = frozenset(
    {
        "content-encoding",
        "content-length",
        "content-type",
        "expect",
        "host",
        "transfer-encoding",
        "upgrade",
    }
)


class HeaderLines(dict[bytes, tuple[str, str]]):
    """A cache from a raw line to its name and value."""

    def __init__(self) -> None:
        self._fields: dict[bytes, tuple[str, str]] = {}
        self._blocks: dict[bytes, tuple[Headers, Mapping[str, str]]] = {}
        self._size = 0

    def parse(self, block: bytes) -> tuple[Headers, Mapping[str, str]]:
        """The headers, and by lower-case name those that say how to read the message."""
        if known := self._blocks.get(block):
            return known
        if self._size > _MAX_REMEMBERED_BYTES:
            self.clear()
            self._fields.clear()
            self._blocks.clear()
            self._size = 0
        lines = block.splitlines()
        headers = tuple(map(self.__getitem__, lines))
        fields = dict(filter(None, map(self._fields.get, lines)))
        if INVALID not in fields:
            self._blocks[block] = headers, fields
            self._size += len(block) + 3 * _ENTRY_OVERHEAD
            return headers, fields
        if _FOLD.search(block):
            return self.parse(_FOLD.sub(b" ", block))
        return tuple(pair for pair in headers if pair[0]), fields

    def __missing__(self, line: bytes) -> tuple[str, str]:
        spelling, colon, value = line.decode("utf-8", "surrogateescape").partition(":")
        name, field = _classify(spelling if colon and "\0" not in value else "")
        pair = self[line] = name, value.strip(" \t")
        if field is not None:
            self._fields[line] = field, pair[1]
        self._size += len(line) + _ENTRY_OVERHEAD
        return pair


@functools.lru_cache(maxsize=256)
def _classify(spelling: str) -> tuple[str, str | None]:
    name = spelling.rstrip(" \t")
    if not is_valid_header(name, ""):
        return "", INVALID
    return name, name.lower() if name.lower() in _FIELDS else None
