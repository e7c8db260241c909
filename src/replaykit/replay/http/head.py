"""Reading a reply's head: a status line and header lines, each ending in a line feed."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from typing import Final

import msgspec

from replaykit.traffic.exchange import to_bytes, to_text
from replaykit.wire.compression import decompress_reply
from replaykit.wire.header_lines import HeaderLines

MAX_DECODED_BYTES: Final = 32 << 20

_FRAMING: Final = ("connection", "content-length", "transfer-encoding", "upgrade")
_HEADER_LINE: Final = re.compile(rb"([A-Za-z0-9_-]+):.*\r")
# Headers whose value decides how a reply is read. Content-Length is the one that may vary.
_DECISIVE: Final = (b"connection", b"proxy-connection", b"upgrade", b"content-type")
_FIRST_LESSON: Final = 32  # A power of two. Compiling a shape costs as much as many replies.
_LONGEST_SHAPE: Final = 64  # In lines.


class HeadFacts(msgspec.Struct, gc=False):
    """What every step needs to know about a head."""

    media_type: bytes  # In lower case, without parameters.
    is_encoded: bool
    sets_cookies: bool
    has_server_timing: bool


def facts_of(head: bytes) -> HeadFacts:
    lower = head.lower()
    content_type = lower.partition(b"\ncontent-type:")[2].partition(b"\n")[0]
    return HeadFacts(
        content_type.partition(b";")[0].strip(),
        lower.find(b"\ncontent-encoding:") >= 0,
        lower.find(b"\nset-cookie:") >= 0,
        lower.find(b"\nserver-timing:") >= 0,
    )


class HeadShape:
    """What the heads of one step's replies have in common, learned from one of them.

    A server answers a route with the same header lines in the same order. Only values such as the
    date, a request id, a cookie and the length change. `match` is a regular expression with blanks
    for those. A head that it matches has this `status` and these `facts`, is framed as the learned
    one was, and needs no parsing. Its one group is the body's length, or empty if there is no body.
    """

    __slots__ = ("_misses", "facts", "match", "status")

    def __init__(self) -> None:
        self.match = _matcher(b"(?!)")
        self.status, self.facts = 0, facts_of(b"")
        self._misses = 0

    def note_miss(self, head: bytes, status: int) -> None:
        """Be told of a valid head that did not match. It learns from ever fewer of them."""
        self._misses += 1
        if self._misses >= _FIRST_LESSON and self._misses.bit_count() == 1:
            if pattern := _pattern_of(head, has_body=status not in (204, 304)):
                self.match, self.status, self.facts = _matcher(pattern), status, facts_of(head)


@functools.lru_cache(maxsize=256)
def _matcher(pattern: bytes) -> Callable[[bytes], re.Match[bytes] | None]:
    return re.compile(pattern).match


def _pattern_of(head: bytes, has_body: bool) -> bytes | None:
    """None unless the lines are plain, and one Content-Length says where the body ends."""
    status_line, *lines, _ = head.split(b"\n")
    parts, lengths = [re.escape(status_line)], 0
    for line in lines:
        header = _HEADER_LINE.fullmatch(line)
        if not header or (name := header[1].lower()) == b"transfer-encoding":
            return None
        if name == b"content-length" and has_body:
            parts.append(header[1] + rb": ([0-9]{1,9})\r")
            lengths += 1
        elif name in _DECISIVE or name == b"content-length":
            parts.append(re.escape(line))
        else:
            parts.append(header[1] + rb":[^\n]*+")
    if lengths != has_body or len(lines) > _LONGEST_SHAPE:
        return None
    return b"\n".join((*parts, rb"\r\n" if has_body else rb"\r\n()"))


@functools.cache
def _values_finder(name: bytes) -> Callable[[bytes], list[bytes]]:
    return re.compile(rb"\n(?i:%b):[ \t]*+([^\r\n]*+)" % re.escape(name)).findall


def header_values(head: bytes, name: bytes) -> list[bytes]:
    """Every value of one header. A value may end in blanks."""
    return _values_finder(name)(head)


def decoded_body(head: bytes, body: bytes, limit: int = MAX_DECODED_BYTES) -> bytes:
    """The body without its Content-Encoding. Raises ProtocolError for damage or a bomb."""
    encodings = b",".join(header_values(head, b"content-encoding"))
    return decompress_reply(body, to_text(encodings), limit)


def all_headers(head: bytes) -> list[tuple[str, str]]:
    lines = (line.partition(":") for line in to_text(head).split("\n")[1:-1])
    return [(name, value.strip(" \t\r")) for name, _, value in lines]


def header_finder(names: Iterable[str]) -> Callable[[bytes], list[tuple[str, str]]]:
    """A function to those of `all_headers` that have one of these names."""
    find = re.compile(rf"\n({'|'.join(map(re.escape, names))}):(.*)", re.I | re.ASCII).findall
    return lambda head: [(name, value.strip(" \t\r")) for name, value in find(to_text(head))]


def mended(head: bytes) -> tuple[bytes, bytes]:
    """A head that a strict parser refused, as browsers read it; then only its framing lines.

    Folds become spaces (RFC 9112, 5.2), and a line that is no header is dropped. Equal lengths
    count as one, and Transfer-Encoding overrides them (6.3).
    """
    status_line, _, block = head.partition(b"\n")
    headers, fields = HeaderLines().parse(block)
    stated = (value for name, value in headers if name.lower() == "content-length")
    lengths = {each.strip() for value in stated for each in value.split(",")}
    pairs = [pair for pair in headers if pair[0].lower() != "content-length"]
    if "transfer-encoding" not in fields:
        pairs += (("Content-Length", length) for length in sorted(lengths))

    def written(pairs: list[tuple[str, str]]) -> bytes:
        return status_line + b"\n" + to_bytes("".join(f"{n}: {v}\r\n" for n, v in pairs))

    return written(pairs), written([pair for pair in pairs if pair[0].lower() in _FRAMING])
