"""One direction of an HTTP/1 connection, read from bytes that may have holes."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Final

from replaykit.wire.header_lines import INVALID, HeaderLines
from replaykit.wire.message import Message, Moment

MAX_HEAD: Final = 256 << 10
NO_BODY: Final = -1

REQUEST_LINE = re.compile(rb"([A-Z][A-Z_-]{1,23}) ([^\r\n]+) HTTP/(1\.[01]) ?\r?\n")
STATUS_LINE = re.compile(rb"HTTP/(1\.[01]) +([1-9]\d\d)(?: [^\r\n]{0,1024})?\r?\n")
# Amid other bytes, only a known method shows where a request begins.
REQUEST_LINE_ANYWHERE = re.compile(
    rb"(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|TRACE|QUERY|PURGE|PROPFIND|PROPPATCH|MKCOL|COPY"
    rb"|MOVE|UNLOCK|LOCK|REPORT|SEARCH) (?:/|\*|https?://)\S{0,16384} HTTP/1\.[01]\r?\n"
)
_LONGEST_FIRST_LINE = 16500
_BLANK_LINE = re.compile(rb"\n\r?\n")
_CHUNK_SIZE = re.compile(rb"[ \t]*([0-9A-Fa-f]{1,16})[ \t]*(?:;[^\n]*)?\r?\n")
_LENGTH = re.compile(r"(\d{1,18})(?: *, *\1)*", re.ASCII)
_LONGEST_BODY = 1 << 61
_UNTIL_CLOSE = 2 * _LONGEST_BODY  # The "length" of a body that ends when the connection does.


class Parser:
    """Calls back as messages begin and end.

    `on_head` answers with how many body bytes to keep, or NO_BODY. `on_lost` is called for bytes
    that should have begun a message: with True if they are missing, False if they are not HTTP.
    """

    def __init__(
        self,
        requests: bool,
        lines: HeaderLines,
        on_head: Callable[[Message], int],
        on_end: Callable[[Message], None],
        on_lost: Callable[[bool], None],
    ) -> None:
        self._requests, self._lines = requests, lines
        self._first_line = REQUEST_LINE if requests else STATUS_LINE
        self._on_head, self._on_end, self._on_lost = on_head, on_end, on_lost
        # Each state takes the data and a position, and returns the position that it read to.
        self._state: Callable[[bytes, int], int] = self._head
        self._rest = b""
        self._now = self._began = (0, 0)
        self._message = Message((), {}, self._now, 0)
        self._open = False
        self._chunked = False
        self._remaining = 0
        self.searching = False
        self.stopped = False  # Set from a callback when the connection leaves HTTP/1.

    def feed(self, data: bytes, now: Moment) -> bytes:
        """Read more bytes. Returns those that follow the point where the parser was stopped."""
        self._now = now
        if self._rest:
            data, self._rest = self._rest + data, b""
        else:
            self._began = now
        position, size = 0, len(data)
        while position < size:
            if self.stopped:
                return data[position:]
            position = self._state(data, position)
        return b""

    def skip(self, size: int | None) -> None:
        """Pass over bytes that were lost; None when their number is unknown."""
        if self._open and size is not None and size <= self._remaining:
            self._message.cut = True
            self._consume(size)
        elif not self.searching:
            self._abandon()
            self.search()

    def search(self) -> None:
        """Ignore bytes until some look like the start of a message."""
        self._state, self._rest, self.searching = self._search, b"", True

    def expect_message(self) -> None:
        """End a search, because the next bytes should begin a message."""
        self._state, self._rest, self.searching = self._head, b"", False

    def close(self) -> None:
        """The sender closed the connection, which ends a body that has no length."""
        if self._open and self._remaining > _LONGEST_BODY:
            self._end()

    def take_unfinished(self) -> Message | None:
        """At the end of the bytes: the message that was being read, if any."""
        if self._rest and not self._open and not self.searching:
            self._abandon()
        return self._message if self._open else None

    def _abandon(self) -> None:
        """End the current message as cut, or report the loss if none had begun."""
        rest, self._rest = self._rest, b""
        if not self._open:
            line = self._first_line.match(rest)
            if not line:
                self._on_lost(True)
                return
            self._begin(line, rest[line.end() : rest.rfind(b"\n")])
        self._message.cut = True
        self._end()

    def _wait(self, data: bytes, position: int) -> int:
        """Keep the rest of the data until more comes."""
        if len(data) - position > MAX_HEAD:
            return self._not_http(len(data))
        self._rest = data[position:]
        return len(data)

    def _not_http(self, position: int) -> int:
        if self._open:
            self._abandon()
        else:
            self._on_lost(False)
        self.search()
        return position

    def _search(self, data: bytes, position: int) -> int:
        found = (REQUEST_LINE_ANYWHERE if self._requests else STATUS_LINE).search(data, position)
        if found:
            self.expect_message()
            self._began = self._now
            return found.start()
        self._rest = data[max(position, data.rfind(b"\n") + 1, len(data) - _LONGEST_FIRST_LINE) :]
        return len(data)

    def _head(self, data: bytes, position: int) -> int:
        line = self._first_line.match(data, position)
        if not line:
            if data[position] in b"\r\n":
                return position + 1
            if data.find(b"\n", position) < 0:
                return self._wait(data, position)
            return self._not_http(position)
        start = line.end()
        blank = _BLANK_LINE.search(data, start - 1)
        if not blank:
            return self._wait(data, position)
        stop, position = blank.span()
        message = self._begin(line, data[start:stop])
        fields, limit = message.fields, message.body_limit
        if limit == NO_BODY:
            length: int | None = 0
        elif "transfer-encoding" in fields and "chunked" in fields["transfer-encoding"].lower():
            self._state, self._chunked = self._chunk_size, True
            return position
        elif "content-length" in fields:
            length = _content_length(fields["content-length"])
        else:
            length = 0 if self._requests else _UNTIL_CLOSE
        if length is None:
            return self._not_http(position)
        if length:
            if length > limit or position + length > len(data):
                self._state, self._remaining = self._body, length
                return position
            message.body = data[position : position + length]
        self._end()
        return position + length

    def _begin(self, line: re.Match[bytes], block: bytes) -> Message:
        headers, fields = self._lines.parse(block)
        message = self._message = Message(headers, fields, self._began, self._began[0])
        if self._requests:
            method, target, version = line.groups()
            message.method = method.decode()
            message.target = target.decode("utf-8", "surrogateescape")
        else:
            version, status = line.groups()
            message.status = int(status)
        if version == b"1.0":
            message.version = "1.0"
        message.had_invalid_header = INVALID in fields
        self._open = True
        message.body_limit = self._on_head(message)
        return message

    def _body(self, data: bytes, position: int) -> int:
        message = self._message
        if message.may_lack_body:
            message.may_lack_body = False
            if self._first_line.match(data, position):
                message.may_lack_body = True
                self._end()
                return position
        piece = data[position : position + self._remaining]
        message.add_body(piece)
        message.last_us = self._now[0]
        self._consume(len(piece))
        return position + len(piece)

    def _consume(self, size: int) -> None:
        self._remaining -= size
        if self._remaining:
            return
        if self._chunked:
            self._state = self._chunk_size
        else:
            self._end()

    def _chunk_size(self, data: bytes, position: int) -> int:
        if data[position] in b"\r\n":
            return position + 1
        line = _CHUNK_SIZE.match(data, position)
        if not line:
            whole = data.find(b"\n", position) >= 0
            return self._not_http(position) if whole else self._wait(data, position)
        self._message.may_lack_body = False
        self._remaining = min(int(line[1], 16), _LONGEST_BODY)
        self._state = self._body if self._remaining else self._trailers
        # The newline stays, so that the trailers end in a blank line even when there are none.
        return line.end() if self._remaining else line.end() - 1

    def _trailers(self, data: bytes, position: int) -> int:
        blank = _BLANK_LINE.search(data, position)
        if not blank:
            return self._wait(data, position)
        self._message.headers += self._lines.parse(data[position + 1 : blank.start()])[0]
        self._end()
        return blank.end()

    def _end(self) -> None:
        message = self._message
        if self._remaining < _LONGEST_BODY:
            message.last_us = self._now[0]
        message.ended = True
        self._state, self._began = self._head, self._now
        self._open = self._chunked = False
        self._remaining = 0
        self._on_end(message)


@functools.lru_cache(maxsize=4096)
def _content_length(value: str) -> int | None:
    length = _LENGTH.fullmatch(value)
    return int(length[1]) if length else None
