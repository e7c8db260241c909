"""Join the pieces that `tcpdump -C` or `-G` wrote, so that connections continue across them."""

from __future__ import annotations

import re
import struct
from pathlib import Path
from typing import NamedTuple

from replaykit.errors import InputError
from replaykit.importers.reading import Reading
from replaykit.importers.streams import Chunks, as_file, decompress, peek
from replaykit.traffic.stats import ImportStats

_BYTE_ORDERS = {
    b"\xd4\xc3\xb2\xa1": "<", b"\x4d\x3c\xb2\xa1": "<",
    b"\xa1\xb2\xc3\xd4": ">", b"\xa1\xb2\x3c\x4d": ">",
}  # fmt: skip
_PCAPNG = b"\x0a\x0d\x0d\x0a"
_PCAPNG_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_FILE_HEADER_BYTES = 24
_MAX_RECORD_BYTES = 16 << 20
_SNIFF_BYTES = 1 << 20  # Enough for a whole first block of any compression.


class _Piece(NamedTuple):
    series: object  # Equal for the pieces of one capture.
    first_packet: tuple[int, ...]
    path: Path


def is_packet_capture(head: bytes) -> bool:
    return head[:4] in _BYTE_ORDERS or (head[:4] == _PCAPNG and head[8:12] in _PCAPNG_ORDERS)


def natural_order(path: Path) -> list[str]:
    """A sort key under which piece 2 comes before piece 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]


def group_pieces(files: list[Path]) -> list[list[Path]]:
    """Packet captures of one folder and file header, named alike but for digits, oldest first."""
    if len(files) == 1:
        return [files]
    groups: dict[object, list[_Piece]] = {}
    for piece in map(_describe, files):
        groups.setdefault(piece.series, []).append(piece)
    # With -W the names are reused in a ring, so only the packets tell the order.
    return [[piece.path for piece in sorted(group, key=_age)] for group in groups.values()]


def join_pieces(streams: list[Chunks], reading: Reading) -> Chunks:
    if len(streams) == 1:
        yield from streams[0]
        return
    for index, stream in enumerate(streams):
        head, stream = peek(stream, _FILE_HEADER_BYTES)
        file = as_file(stream)
        if order := _BYTE_ORDERS.get(head[:4]):
            file.read(_FILE_HEADER_BYTES)
            yield b"" if index else head
            record, counted = struct.Struct(order + "8xI4x"), 0
        else:
            record, counted = struct.Struct(_PCAPNG_ORDERS.get(head[8:12], "<") + "4xI"), 8
        # Whole records only: half of one would put every later piece out of step.
        while header := file.read(record.size):
            size = record.unpack(header)[0] - counted if len(header) == record.size else -1
            if not 0 <= size <= _MAX_RECORD_BYTES or len(data := file.read(size)) < size:
                reading.stats.warn(
                    f"Piece {index + 1} of {reading.name} is truncated; whole packets were read."
                )
                break
            yield header + data


def _age(piece: _Piece) -> tuple[tuple[int, ...], list[str]]:
    return piece.first_packet, natural_order(piece.path)


def _describe(path: Path) -> _Piece:
    head = _head(path)
    if not is_packet_capture(head) or len(head) < _FILE_HEADER_BYTES:
        return _Piece(path, (), path)
    family = (path.parent, re.sub(r"\d+|\.(?:gz|zst|xz|bz2)$", "", path.name))
    if head[:4] == _PCAPNG:
        return _Piece((family, _PCAPNG), (), path)
    first_packet = struct.unpack_from(_BYTE_ORDERS[head[:4]] + "24xII", head.ljust(32, b"\0"))
    return _Piece((family, head[:_FILE_HEADER_BYTES]), first_packet, path)


def _head(path: Path) -> bytes:
    """A file's first bytes. A pipe is left unread, and faults are left for the real read."""
    try:
        if path == Path("-") or not path.is_file():
            return b""
        with path.open("rb") as file:
            return peek(decompress(iter([file.read(_SNIFF_BYTES)]), path.name, ImportStats()), 32)[
                0
            ]
    except (OSError, InputError):
        return b""
