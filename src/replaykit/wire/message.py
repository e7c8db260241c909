"""An HTTP request or reply of any version, as it is being read."""

from __future__ import annotations

import re

from replaykit.traffic.exchange import Headers

# When some bytes arrived: microseconds since the epoch, and the caller's number for them.
Moment = tuple[int, int]

_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_BREAK = re.compile(r"[\0\r\n]")


def is_valid_header(name: str, value: str) -> bool:
    return _NAME.fullmatch(name) is not None and not _BREAK.search(value)


class Message:
    __slots__ = (
        "began", "body", "body_limit", "cut", "ended", "fields", "had_invalid_header", "headers",
        "last_us", "may_lack_body", "method", "oversized", "pipelined", "status", "target",
        "version",
    )  # fmt: skip

    def __init__(self, headers: Headers, fields: dict[str, str], began: Moment) -> None:
        self.headers = headers
        self.fields = fields  # By lower-case name: the host, and what describes the body.
        self.began = began
        self.last_us = began[0]
        self.method = self.target = ""
        self.status = self.body_limit = 0
        self.version = "1.1"
        self.body: bytes | bytearray = b""
        self.ended = self.pipelined = self.had_invalid_header = False
        self.cut = False  # Some of its bytes were lost.
        self.oversized = False  # The body passed `body_limit` and was dropped.
        self.may_lack_body = False  # The head announces a body that perhaps never follows.

    def add_body(self, piece: bytes) -> None:
        if self.oversized or len(self.body) + len(piece) > self.body_limit:
            self.oversized, self.body = True, b""
        elif not self.body:
            self.body = piece
        elif isinstance(self.body, bytearray):
            self.body += piece
        else:
            self.body = bytearray(self.body) + piece
