"""HTTP content encodings, undone in bounded memory."""

from __future__ import annotations

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache

import brotli

from replaykit.wire.errors import ProtocolError

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

_STEP = 1 << 20  # Bytes of output at a time, so that the limit is checked early.
_MAX_LAYERS = 8
_UNREAD = ("aes128gcm", "compress", "dcb", "dcz", "exi")  # Real codings, with no decoder here.
_CUT_SHORT = "the compressed data is cut short"


def decompress(data: bytes, encoding: str, limit: int = 64 << 20) -> bytes:
    """Undo a Content-Encoding value, such as "gzip" or "deflate, br"."""
    for layer in reversed(_layers(encoding)):
        if not data:
            break
        pieces, size = [], 0
        try:
            for piece in _DECODERS[layer](data):
                size += len(piece)
                if size > limit:
                    raise ProtocolError(f"the data decompresses to more than {limit} bytes")
                pieces.append(piece)
        except (zlib.error, brotli.error, zstd.ZstdError):
            raise ProtocolError(f"the {layer} data is damaged") from None
        data = b"".join(pieces)
    return data


def decompress_reply(data: bytes, encoding: str, limit: int = 64 << 20) -> bytes:
    """Decompress, but like a browser ignore words that name no compression, such as a charset."""
    known = [name for name in _names(encoding) if name in _DECODERS or name in _UNREAD]
    return decompress(data, ",".join(known), limit)


def compress(data: bytes, encoding: str) -> bytes:
    """Apply a Content-Encoding value. The same input always gives the same bytes."""
    for layer in _layers(encoding):
        data = _ENCODERS[layer](data)
    return data


@lru_cache(maxsize=64)
def sole_compression(encoding: str) -> str:
    """The one compression that a Content-Encoding names; "" for none, several or a stray word."""
    try:
        (layer,) = _layers(encoding)
    except (ProtocolError, ValueError):
        return ""
    return layer


def _names(encoding: str) -> list[str]:
    return [name.strip().removeprefix("x-") for name in encoding.lower().split(",")]


def _layers(encoding: str) -> list[str]:
    layers = [name for name in _names(encoding) if name not in ("", "identity")]
    if len(layers) > _MAX_LAYERS:
        raise ProtocolError(f"there are more than {_MAX_LAYERS} content encodings")
    if not _DECODERS.keys() >= set(layers):
        raise ProtocolError("the content encoding is not gzip, deflate, br or zstd")
    return layers


def _inflate(data: bytes, window_bits: int) -> Iterator[bytes]:
    while data:
        inflater = zlib.decompressobj(window_bits)
        while not inflater.eof:
            piece = inflater.decompress(data, _STEP)
            data = inflater.unconsumed_tail
            if not (piece or data or inflater.eof):
                raise ProtocolError(_CUT_SHORT)
            yield piece
        data = inflater.unused_data.lstrip(b"\0\r\n")


def _from_deflate(data: bytes) -> Iterator[bytes]:
    # The standard asks for a zlib wrapper, and many servers leave it off.
    wrapped = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
    return _inflate(data, zlib.MAX_WBITS if wrapped else -zlib.MAX_WBITS)


def _from_brotli(data: bytes) -> Iterator[bytes]:
    decoder = brotli.Decompressor()
    yield decoder.process(data, output_buffer_limit=_STEP)
    while not decoder.is_finished():
        piece = decoder.process(b"", output_buffer_limit=_STEP)
        if not (piece or decoder.is_finished()):
            raise ProtocolError(_CUT_SHORT)
        yield piece


def _from_zstd(data: bytes) -> Iterator[bytes]:
    try:
        with zstd.ZstdFile(io.BytesIO(data)) as file:
            while piece := file.read(_STEP):
                yield piece
    except EOFError:
        raise ProtocolError(_CUT_SHORT) from None


_DECODERS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "gzip": lambda data: _inflate(data, zlib.MAX_WBITS | 16),
    "deflate": _from_deflate,
    "br": _from_brotli,
    "zstd": _from_zstd,
}
_ENCODERS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": lambda data: gzip.compress(data, compresslevel=6, mtime=0),
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=5),
    "zstd": zstd.compress,
}
