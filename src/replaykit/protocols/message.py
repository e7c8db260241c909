"""An HTTP request or reply of any version, as it is being read."""

from __future__ import annotations

from replaykit.traffic.exchange import Headers

# When some bytes arrived: microseconds since the epoch, and the caller's number for them.
Moment = tuple[int, int]


class Message:
    # Defaults live on the class, so that making a message costs four assignments.
    method = ""
    target = ""
    status = 0
    version = "1.1"
    body: bytes | bytearray = b""
    body_limit = 0
    cut = False  # Some of its bytes were lost.
    oversized = False  # The body passed `body_limit` and was dropped.
    ended = False
    pipelined = False
    may_lack_body = False  # The head announces a body that perhaps never follows.

    def __init__(self, headers: Headers, fields: dict[str, str], began: Moment) -> None:
        self.headers = headers
        self.fields = fields  # The last value of each header, by lower-case name.
        self.began = began
        self.last_us = began[0]

    def add_body(self, piece: bytes) -> None:
        if self.oversized or len(self.body) + len(piece) > self.body_limit:
            self.oversized, self.body = True, b""
        elif not self.body:
            self.body = piece
        elif isinstance(self.body, bytearray):
            self.body += piece
        else:
            self.body = bytearray(self.body) + piece
