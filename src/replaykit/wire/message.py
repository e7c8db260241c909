"""An HTTP request or reply of any version, as it is being read."""

from __future__ import annotations

import re
from collections.abc import Mapping

from msgspec import Struct

from replaykit.traffic.exchange import Headers

# When some bytes arrived: microseconds since the epoch, and the caller's number for them.
Moment = tuple[int, int]

_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_BREAK = re.compile(r"[\0\r\n]")


def is_valid_header(name: str, value: str) -> bool:
    return _NAME.fullmatch(name) is not None and not _BREAK.search(value)


class Message(Struct, eq=False):
    headers: Headers
    fields: Mapping[str, str]  # By lower-case name: the host, and what describes the body.
    began: Moment
    last_us: int  # When its latest bytes arrived.
    method: str = ""
    target: str = ""
    status: int = 0
    body_limit: int = 0
    version: str = "1.1"
    body: bytes | bytearray = b""
    ended: bool = False
    pipelined: bool = False
    had_invalid_header: bool = False
    cut: bool = False  # Some of its bytes were lost.
    oversized: bool = False  # The body passed `body_limit` and was dropped.
    may_lack_body: bool = False  # The head announces a body that perhaps never follows.

    def add_body(self, piece: bytes) -> None:
        if self.oversized or len(self.body) + len(piece) > self.body_limit:
            self.oversized, self.body = True, b""
        elif not self.body:
            self.body = piece
        elif isinstance(self.body, bytearray):
            self.body += piece
        else:
            self.body = bytearray(self.body) + piece
