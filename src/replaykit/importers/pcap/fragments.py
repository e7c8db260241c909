"""IP fragments, joined in bounded memory."""

from __future__ import annotations

from dataclasses import dataclass, field

_TIMEOUT_US = 30_000_000
_MAX_DATAGRAMS = 512
_MAX_BYTES = 128 << 10  # Of one datagram, overlaps included.


@dataclass
class _Datagram:
    began_us: int
    # By offset: the captured bytes, and their size on the wire.
    pieces: dict[int, tuple[bytes, int]] = field(default_factory=dict)
    size: int | None = None
    received: int = 0


class Fragments:
    def __init__(self) -> None:
        self._datagrams: dict[bytes, _Datagram] = {}
        self._dropped = 0

    @property
    def unjoined(self) -> int:
        return self._dropped + len(self._datagrams)

    def add(
        self, key: bytes, offset: int, more: bool, data: bytes, size: int, now_us: int
    ) -> tuple[bytes, int] | None:
        """Once a datagram is whole: its captured bytes, and its size on the wire."""
        self._expire(now_us)
        datagram = self._datagrams.setdefault(key, _Datagram(now_us))
        if offset not in datagram.pieces and datagram.received < _MAX_BYTES:
            datagram.pieces[offset] = data, size
            datagram.received += size
        if not more:
            datagram.size = offset + size
        if datagram.size is None or datagram.received < datagram.size:
            return None
        joined, covered = bytearray(), 0
        for start, (piece, piece_size) in sorted(datagram.pieces.items()):
            if start > covered:
                return None
            covered = max(covered, start + piece_size)
            if start <= len(joined):
                joined += piece[len(joined) - start :]
        del self._datagrams[key]
        return bytes(joined[: datagram.size]), datagram.size

    def _expire(self, now_us: int) -> None:
        while self._datagrams:
            key, oldest = next(iter(self._datagrams.items()))
            if len(self._datagrams) < _MAX_DATAGRAMS and now_us - oldest.began_us < _TIMEOUT_US:
                return
            del self._datagrams[key]
            self._dropped += 1
