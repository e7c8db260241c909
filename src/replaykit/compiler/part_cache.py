"""Most parts of most requests have been seen before, so the work done on one is remembered."""

from __future__ import annotations

import re
from collections.abc import Hashable
from copy import copy
from itertools import islice
from typing import Generic, TypeVar

from msgspec import Struct

from replaykit.detect.inner import is_token
from replaykit.fields.http import Part
from replaykit.fields.node import Form, Node

Work = TypeVar("Work")

# The key is the part itself in these sections, and the route with the part in all others.
SHARED_SECTIONS = ("header", "cookie")

_MAX_BYTES = 40 << 20
_ENTRY_BYTES = 700  # Roughly what an entry costs, apart from its text.
_MAX_PART = 4096  # Characters. A longer part is not cached.
_TOKEN_PREFIX = re.compile(r"(?:[A-Za-z]+ |\w+=)?", re.ASCII)


class PartCache(Generic[Work]):
    """Work by part. When full, it keeps its oldest half, since common parts tend to come first."""

    def __init__(self) -> None:
        self._work: dict[Hashable, Work] = {}
        self._size = self._evictions = 0
        self.get = self._work.get

    def put(self, key: Hashable, part: Part, work: Work) -> None:
        _, _, raw = part
        if len(raw) > _MAX_PART:
            return
        self._size += _ENTRY_BYTES + 4 * len(raw)
        if self._size > _MAX_BYTES:
            self._evictions += 1
            stays = self._evictions % 16 > 0  # Now and then all go, in case the traffic changed.
            kept = dict(islice(self._work.items(), len(self._work) // 2 * stays))
            self._work.clear()
            self._work.update(kept)
            self._size = self._size // 2 * stays
        self._work[key] = work


class Token(Struct):
    """The place of a part that is one token after a scheme or a name, such as `Bearer 9f2c...`.

    Hardly two such parts are equal, so work on them is remembered by their place.
    """

    section: str
    name: str
    prefix: str
    node: Node

    def of(self, part: Part) -> Node | None:
        """The node of another part's token, if it has this place. The next call overwrites it."""
        (section, name, raw), node = part, self.node
        if name != self.name or section != self.section or not raw.startswith(self.prefix):
            return None
        node.text = raw[len(self.prefix) :]
        return node if is_token(node) else None


def token_in(part: Part, last: Node) -> Token | None:
    """The place of a part's last value, if that is a token."""
    section, name, raw = part
    prefix = raw.removesuffix(last.text)
    if section == "body" or prefix == raw or last.form is Form.KEY:
        return None
    is_alone = _TOKEN_PREFIX.fullmatch(prefix) and is_token(last)
    return Token(section, name, prefix, copy(last)) if is_alone else None
