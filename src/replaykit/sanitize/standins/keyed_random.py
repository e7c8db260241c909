"""Choices that look random, and that only the key's holder can repeat."""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count
from operator import getitem
from typing import TypeVar

T = TypeVar("T")
_NUMBERS = struct.Struct("<16I")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


class SecretKey:
    def __init__(self, secret: bytes) -> None:
        self._hash = hashlib.blake2b(key=hashlib.blake2b(secret).digest(), digest_size=16)

    def digest(self, text: str) -> bytes:
        state = self._hash.copy()
        state.update(encode(text))
        return state.digest()

    def rng(self, purpose: str) -> KeyedRandom:
        return KeyedRandom(self.digest(purpose) + b"purpose")


class Alphabets:
    """For each ASCII character, those that may replace it. The others stay."""

    def __init__(self, replacements: dict[str, str]) -> None:
        self.tables = [bytes([code]) * 256 for code in range(256)]
        for characters, alphabet in replacements.items():
            for character in characters:
                self.tables[ord(character)] = (alphabet.encode() * 256)[:256]


class KeyedRandom:
    def __init__(self, seed: bytes) -> None:
        self._seed = seed
        self._draws = 0

    @cached_property
    def _numbers(self) -> Iterator[int]:
        return _numbers(self._seed)

    def below(self, limit: int) -> int:
        """For limits far under 2**32."""
        return next(self._numbers) % limit

    def between(self, low: int, high: int) -> int:
        """Both ends included; any size."""
        size = high - low + 1
        if size < 1 << 20:
            return low + self.below(size)
        return low + int.from_bytes(self.bytes(size.bit_length() // 8 + 4)) % size

    def pick(self, options: Sequence[T]) -> T:
        return options[next(self._numbers) % len(options)]

    def bytes(self, size: int) -> bytes:
        self._draws += 1
        return drawn_bytes(self._seed, self._draws, size)

    def scramble(self, text: str, alphabets: Alphabets) -> str:
        raw = encode(text)
        tables = map(alphabets.tables.__getitem__, raw)
        return bytes(map(getitem, tables, self.bytes(len(raw)))).decode("utf-8", "surrogatepass")


def drawn_bytes(seed: bytes, draw: int, size: int) -> bytes:
    """What `KeyedRandom.bytes` gives at that draw, counted from 1."""
    return hashlib.shake_256(b"%b bytes %d" % (seed, draw)).digest(size)


def _numbers(seed: bytes) -> Iterator[int]:
    for block in count():
        yield from _NUMBERS.unpack(hashlib.blake2b(b"%b %d" % (seed, block)).digest())
