"""What the sanitizer learns from replies, though none is ever written."""

from __future__ import annotations

import re
from collections.abc import Iterator

from replaykit.detect.names import Role, field_role
from replaykit.traffic.exchange import to_text

# Bounds on the work for a very large capture, whose first replies are much like its last.
_MAX_BYTES = 16 << 20
_MAX_WORDS = 100_000
_WORDS_ONLY = bytes(c if c > 127 or chr(c).isalnum() else 32 for c in range(256))
_OLD_DATE = re.compile(rb'"((?:19\d|20[01])\d-\d\d-\d\d)"')
_ID_KEY = re.compile(rb'"([a-z]{2,20})(?:_id|Id)":')
_SELECT = re.compile(rb"""<select\b[^<>]*?\bname=["']?([\w\[\].-]+)(.{0,65536}?)</select""", re.S)
_OPTION = re.compile(rb"""<option\b[^<>]*?\bvalue=["']?([\w.:+-]{1,40})["'\s>]""")


class ReplyWords:
    def __init__(self) -> None:
        self._seen: set[bytes] = set()
        self._budget = _MAX_BYTES

    def new_in(self, body: bytes) -> list[str]:
        """The words, numbers and birth dates that no earlier reply had."""
        if self._budget <= 0 or len(self._seen) > _MAX_WORDS:
            return []
        body = body[: self._budget]
        self._budget -= len(body)
        new = {*body.translate(_WORDS_ONLY).split(), *_OLD_DATE.findall(body)} - self._seen
        self._seen |= new
        return [to_text(word) for word in sorted(new) if 4 < len(word) <= 15]

    def entities_in(self, body: bytes) -> set[str]:
        found = _ID_KEY.findall(body, 0, self._budget) if self._budget > 0 else ()
        return {word.decode() for word in found}


def offered_options(page: bytes) -> Iterator[tuple[str, str]]:
    """Only of settings: any other list may offer people, or their accounts."""
    for select in _SELECT.finditer(page) if b"</select" in page else ():
        name = re.findall(r"[^\[\]]+", select[1].decode())[-1:]
        if name and field_role(name[0]) in (Role.OPTION, Role.AMOUNT):
            yield from ((name[0], value.decode()) for value in _OPTION.findall(select[2]))
