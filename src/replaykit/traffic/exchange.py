"""One request or client message, with its reply."""

from __future__ import annotations

from typing import Final, NamedTuple

# Names and values in wire order and case. Bytes become text through `to_text`.
Headers = tuple[tuple[str, str], ...]
# Replies after the first, each with its microseconds since the request.
LaterReplies = tuple[tuple[int, bytes], ...]

UNKNOWN_DURATION: Final = -1
UNKNOWN_SIZE: Final = -1
_LATER_MESSAGES: Final = 63  # A WebSocket message keeps this many answers after the first.
_LATER_MESSAGE_BYTES: Final = 256 << 10


class Flag:
    """Bits of `Exchange.flags`. Plain integers, since an enum costs too much on every line."""

    BODY_MISSING: Final = 1  # The request had or may have had a body that was not captured.
    REPLY_BODY_MISSING: Final = 2  # Absent, cut short or unreadable.
    FROM_CACHE: Final = 4  # A browser or an edge answered; the origin saw nothing.
    STATIC: Final = 8  # The capture itself calls this a script, style, image or font.
    ENDLESS: Final = 16  # An event stream, or a reply still open when the capture ended.
    PIPELINED: Final = 32  # Sent before the previous reply on its connection had begun.
    FROM_LOG: Final = 64  # Only the logged headers are known, and nothing of the reply's content.
    EXAMPLE: Final = 128  # From --example: it shows how requests look, and adds no load.
    READS: Final = 256  # A message that is not HTTP, and is known to change nothing.
    WRITES: Final = 512  # A message that is not HTTP, and may make something new.


class Exchange(NamedTuple):
    """A flat tuple of builtins, so that millions are cheap to make, sort and spill.

    For a message that is not HTTP, `method` is its kind, `status` is the number of replies, and
    the bodies are the bytes that the protocol's `wire` module decodes.
    """

    start_us: int  # Since the epoch; when the request began, not when it was logged.
    line: int  # Line, entry or packet number in its file, from 1.
    duration_us: int
    client: str  # The end user's address without a port; "" if unknown.
    origin: str  # scheme://host[:port], lower case, no default port; "" if unknown.
    method: str
    target: str  # Path and query as they were sent, never an absolute URL.
    headers: Headers  # No pseudo-headers; Host is present only if it was captured.
    status: int  # 0 when there was no reply.
    flags: int = 0
    user: str = ""  # The authenticated user that a log names.
    version: str = "1.1"  # "1.0", "1.1", "2" or "3"; or the protocol that the request carries.
    protocol: str = "http"
    connection: str = ""  # The same for exchanges that shared a connection; "" if unknown.
    body: bytes = b""  # Without transfer framing; still under its Content-Encoding, if any.
    reply_headers: Headers = ()  # Trailers follow the headers; one Set-Cookie in each pair.
    reply_body: bytes = b""  # Without transfer framing, and decompressed.
    # The body's bytes as the capture states them, where it lacks the body. A log may count them
    # compressed, or with the headers.
    reply_size: int = UNKNOWN_SIZE
    later_replies: LaterReplies = ()  # Where a server may answer one message with several.
    parsed: tuple[object, ...] = ()  # What the protocol's compiler read in `body`, as builtins.

    @property
    def only_reads(self) -> bool:
        """A GET, or a message that is like one."""
        return self.method == "GET" if self.protocol == "http" else bool(self.flags & Flag.READS)

    @property
    def may_create(self) -> bool:
        """A POST, or a message that is like one."""
        return self.method == "POST" if self.protocol == "http" else bool(self.flags & Flag.WRITES)


def header(headers: Headers, lower_name: str) -> str:
    """The first value of a header, or ""."""
    for name, value in headers:
        if name.lower() == lower_name:
            return value
    return ""


def with_later_reply(later: LaterReplies, delay_us: int, data: bytes) -> LaterReplies:
    """The replies with one more, unless enough are kept already."""
    if len(later) >= _LATER_MESSAGES or len(data) > _LATER_MESSAGE_BYTES:
        return later
    return (*later, (max(delay_us, 0), data))


def to_text(data: bytes) -> str:
    """UTF-8, with any other byte kept as a lone surrogate so that `to_bytes` restores it."""
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
