"""The replies that one session has had, indexed by the words in them.

Most of a reply is never sent back. So a reply is only split into words and put on disk. It is
parsed when a later request sends a value that has one of those words.
"""

from __future__ import annotations

import re
from collections import OrderedDict
from collections.abc import Hashable

import msgspec

from replaykit.bulk.spill import Handle, Spill
from replaykit.correlate.entities import Entity, same_entity
from replaykit.fields.http import set_cookies
from replaykit.fields.reply import Reply
from replaykit.fields.reply_values import PLAIN_HEADERS, searchable
from replaykit.traffic.exchange import Exchange, to_bytes

_REMEMBERED = 12  # For each word: this many of the latest reads, and as many writes.
_MAX_SEARCHED = 4 << 20  # Bytes of a body.
_REPLY_OVERHEAD = 20_000  # A rough size of what parsing adds to each reply, in bytes.
_CACHED_BYTES = 4 << 20  # Of the replies in memory.
# A translation table that turns all but ASCII letters and digits into spaces.
_WORDS_ONLY = bytes(c if c < 128 and chr(c).isalnum() else 32 for c in range(256))
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+")


def words_of(text: str) -> list[str]:
    return _ASCII_WORD.findall(text, 0, 4096)


def words_as_indexed(text: str) -> list[bytes]:
    """The same words, as the index of replies holds them."""
    return text[:4096].encode("ascii", "replace").translate(_WORDS_ONLY).split()


def key_word(text: str) -> str:
    """The word by which a value is looked up: its longest, which no encoding changes."""
    return text if text.isalnum() and text.isascii() else max(words_of(text), key=len, default="")


class StoredReply(msgspec.Struct, eq=False):
    line: int
    is_write: bool
    status: int
    route: Entity  # What its request was about.
    carried: frozenset[tuple[Entity, str]]  # The small ids that its request sent.
    shape: Hashable = None  # Of its request.
    handle: Handle | None = None  # Once it is on disk.

    def repeats(self, entity: Entity, text: str) -> bool:
        """Whether the reply may only be repeating an id that its request sent."""
        return any(text == sent and same_entity(entity, of) for of, sent in self.carried)


class ReplyStore:
    """The latest replies stay in memory. Older ones wait on disk until a request draws on them."""

    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._held: OrderedDict[StoredReply, Reply] = OrderedDict()
        self._size = 0

    def put(self, received: StoredReply, reply: Reply) -> None:
        self._held[received] = reply
        self._size += len(reply.body) + _REPLY_OVERHEAD
        while self._size > _CACHED_BYTES and len(self._held) > 1:
            oldest, reply = self._held.popitem(last=False)
            self._size -= len(reply.body) + _REPLY_OVERHEAD
            oldest.handle = oldest.handle or self._spill.put((reply.headers, reply.body))

    def drop(self, replies: list[StoredReply]) -> None:
        """Forget the replies of a session that has ended."""
        for received in replies:
            if reply := self._held.pop(received, None):
                self._size -= len(reply.body) + _REPLY_OVERHEAD

    def get(self, received: StoredReply) -> Reply:
        if reply := self._held.get(received):
            self._held.move_to_end(received)
            return reply
        assert received.handle
        headers, body = self._spill.get(received.handle)
        reply = Reply(received.status, headers, body, dict(set_cookies(headers)))
        self.put(received, reply)
        return reply


def searched_text(exchange: Exchange) -> bytes:
    """The words of a reply, plain or encoded, each between spaces."""
    headers = [v for n, v in exchange.reply_headers if n.lower() not in _UNSEARCHED_HEADERS]
    head = searchable(to_bytes(" ".join(headers))) if headers else b""
    body = searchable(exchange.reply_body[:_MAX_SEARCHED])
    return b" ".join((b"", body, head, b"")).translate(_WORDS_ONLY)


def words_in_reply(exchange: Exchange, wanted: set[bytes]) -> set[bytes]:
    """Those of the `wanted` words that a reply holds."""
    return wanted.intersection(searched_text(exchange).split())


def recorded_reply(exchange: Exchange) -> Reply:
    headers = exchange.reply_headers
    return Reply(exchange.status, headers, exchange.reply_body, dict(set_cookies(headers)))


_UNSEARCHED_HEADERS = PLAIN_HEADERS - {"set-cookie"}


class ReplyIndex:
    def __init__(self) -> None:
        self._by_word: dict[bytes, list[StoredReply]] = {}
        self.latest: list[StoredReply] = []  # These may still be in memory.

    def add(self, received: StoredReply, words: set[bytes]) -> None:
        self.latest = [*self.latest[-_REMEMBERED:], received]
        for word in words:
            holders = self._by_word.setdefault(word, [])
            holders.append(received)
            if len(holders) > 2 * _REMEMBERED:
                # The first is where a distinctive value was issued, so it always stays.
                writes = [holder for holder in holders[1:] if holder.is_write]
                reads = [holder for holder in holders[1:] if not holder.is_write]
                holders.remove(max(writes, reads, key=len)[0])

    def holding(self, word: str) -> list[StoredReply]:
        """The replies that hold a word, oldest first."""
        return self._by_word.get(word.encode(), [])
