"""What must be remembered about millions of values, in bounded memory."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import tempfile
from array import array
from pathlib import Path

from replaykit.sanitize.standins.keyed_random import encode

EXACT_ENTRIES = 60_000
_LONGEST_EXACT = 100
STORE_BYTES = 12_000_000
_ENTRY_BYTES = 160


class Seen:
    """A set that turns into a Bloom filter of that size, which may say yes in error."""

    def __init__(self, megabytes: int) -> None:
        self._words = (megabytes << 20) // 8
        self._exact: set[str] = set()
        self._filter: array[int] | None = None

    def __contains__(self, text: str) -> bool:
        if self._filter is None:
            return _shortened(text) in self._exact
        index, bits = _position(_shortened(text), self._words)
        return self._filter[index] & bits == bits

    def add(self, text: str) -> bool:
        """Whether the text is new."""
        text = _shortened(text)
        if self._filter is not None:
            index, bits = _position(text, self._words)
            word = self._filter[index]
            self._filter[index] = word | bits
            return word & bits != bits
        if text in self._exact:
            return False
        self._exact.add(text)
        if len(self._exact) > EXACT_ENTRIES:
            self._filter = array("Q", [0]) * self._words
            while self._exact:
                index, bits = _position(self._exact.pop(), self._words)
                self._filter[index] |= bits
            self._exact = set()
        return True


_BIT_PAIRS = [1 << (number & 63) | 1 << (number >> 6) for number in range(4096)]


def _position(text: str, words: int) -> tuple[int, int]:
    number = int.from_bytes(hashlib.blake2s(encode(text), digest_size=8).digest())
    bits = _BIT_PAIRS[number & 4095] | _BIT_PAIRS[number >> 12 & 4095]
    return (number >> 36) % words, bits | _BIT_PAIRS[number >> 24 & 4095]


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_EXACT else hashlib.blake2s(encode(text)).hexdigest()


class StandInStore:
    """Stand-ins by the keyed digest of their original, so no original reaches the disk."""

    def __init__(self, spill_dir: Path) -> None:
        self._spill_dir = spill_dir
        self._recent: dict[bytes, str] = {}
        self._size = 0
        self._spill: tuple[sqlite3.Connection, Path] | None = None

    def get(self, digest: bytes) -> str | None:
        found = self._recent.get(digest)
        if found is not None or self._spill is None:
            return found
        row = self._spill[0].execute("SELECT text FROM ledger WHERE digest = ?", (digest,))
        return next((text for (text,) in row), None)

    def put(self, digest: bytes, stand_in: str) -> None:
        self._recent[digest] = stand_in
        self._size += _ENTRY_BYTES + len(stand_in)
        if self._size > STORE_BYTES:
            self._spill = self._spill or self._open()
            self._spill[0].executemany(
                "INSERT INTO ledger VALUES (?, ?)", sorted(self._recent.items())
            )
            self._recent, self._size = {}, 0

    def close(self) -> None:
        if self._spill is not None:
            database, path = self._spill
            database.close()
            path.unlink(missing_ok=True)
            self._spill = None

    def _open(self) -> tuple[sqlite3.Connection, Path]:
        descriptor, name = tempfile.mkstemp(".sqlite", "stand-ins-", self._spill_dir)
        os.close(descriptor)
        database = sqlite3.connect(name)
        database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -8000;"
            "CREATE TABLE ledger (digest BLOB PRIMARY KEY, text TEXT) WITHOUT ROWID"
        )
        return database, Path(name)
