"""A capture's bytes, with compression and text encodings undone as they stream by."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import itertools
import json
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, BinaryIO

from replaykit.errors import InputError
from replaykit.traffic.stats import ImportStats
from replaykit.wire.compression import zstd

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

Chunks = Iterator[bytes]

CHUNK_BYTES = 128 << 10
MAX_LAYERS = 3
# Real captures shrink 5 to 50 times. Small files may expand as far as they like.
MAX_EXPANSION = 500
FREE_EXPANSION_BYTES = 128 << 20


class UnusableError(InputError):
    """A file that holds no traffic. Among other files, it is skipped with a warning."""


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Chunks) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        target = memoryview(buffer)
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(target), len(rest))
        target[:size], self._rest = rest[:size], rest[size:]
        return size


def as_file(chunks: Chunks) -> BinaryIO:
    return io.BufferedReader(_ChunkReader(chunks), CHUNK_BYTES)


def peek(chunks: Chunks, size: int) -> tuple[bytes, Chunks]:
    """The first `size` bytes or all that there are, and the stream as it was."""
    head = bytearray()
    while len(head) < size and (chunk := next(chunks, None)) is not None:
        head += chunk
    return bytes(head[:size]), itertools.chain([bytes(head)], chunks)


def decode(chunks: Chunks) -> Iterator[str]:
    """UTF-8, UTF-16 (which PowerShell's redirection writes) or UTF-32, as JSON tells them apart."""
    head, chunks = peek(chunks, 4)
    # A log that was truncated while it was being written begins with zeros.
    encoding = json.detect_encoding(head) if any(head) else "utf-8"
    return codecs.iterdecode(chunks, encoding, _KEEP_STRAY_BYTES)


def _keep_stray_bytes(error: UnicodeError) -> tuple[str, int]:
    """Like `surrogateescape`, which gives up on the ASCII bytes inside a damaged UTF-16 unit."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("ascii", "surrogateescape"), error.end


_KEEP_STRAY_BYTES = "replaykit.keep_stray_bytes"
codecs.register_error(_KEEP_STRAY_BYTES, _keep_stray_bytes)


def _through(opener: Callable[[BinaryIO], io.BufferedIOBase]) -> Callable[[Chunks], Chunks]:
    def unpack(chunks: Chunks) -> Chunks:
        with opener(as_file(chunks)) as file:
            while data := file.read1(CHUNK_BYTES):
                yield data

    return unpack


_UNPACKERS: dict[tuple[bytes, ...], Callable[[Chunks], Chunks]] = {
    (b"\x1f\x8b",): _through(gzip.open),
    (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"): _through(zstd.ZstdFile),
    (b"\xfd7zXZ\x00",): _through(lzma.open),
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): _through(bz2.open),
}


def _until_damage(chunks: Chunks, name: str, stats: ImportStats) -> Chunks:
    try:
        yield from chunks
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError):
        stats.warn(
            f"The compressed data of {name} is truncated or damaged; only what comes before "
            "that point was read. Copy the file again to get the rest."
        )


def _unpack(chunks: Chunks, name: str, stats: ImportStats) -> Chunks:
    for _ in range(MAX_LAYERS + 1):
        head, chunks = peek(chunks, 10)
        unpack = next((way for magic, way in _UNPACKERS.items() if head.startswith(magic)), None)
        if unpack is None:
            return chunks
        chunks = _until_damage(unpack(chunks), name, stats)
    raise UnusableError(f"the file is compressed more than {MAX_LAYERS} times over", name)


def decompress(chunks: Chunks, name: str, stats: ImportStats) -> Chunks:
    """Undo any compression. A damaged stream ends early, with a warning."""
    packed = unpacked = 0

    def counted() -> Chunks:
        nonlocal packed
        for chunk in chunks:
            packed += len(chunk)
            yield chunk

    for chunk in _unpack(counted(), name, stats):
        unpacked += len(chunk)
        if unpacked > max(FREE_EXPANSION_BYTES, packed * MAX_EXPANSION):
            raise InputError(
                f"the file expands to more than {MAX_EXPANSION} times its size",
                name,
                "if it really is a capture, decompress it first",
            )
        yield chunk
