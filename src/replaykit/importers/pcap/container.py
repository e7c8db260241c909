"""The pcap and pcapng file formats, read front to back."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from replaykit.errors import InputError

# Microseconds since the epoch, link type, captured bytes, size on the wire.
Frame = tuple[int, int, bytes, int]

MAX_RECORD = 64 << 20
_LATEST_US = 253_402_300_799_000_000  # The end of the year 9999.

# Magic number: ticks in a microsecond, and the size of a packet's header.
_PCAP_KINDS = {0xA1B2C3D4: (1, 16), 0xA1B23C4D: (1000, 16), 0xA1B2CD34: (1, 24)}
_SECTION = b"\n\r\r\n"
_BYTE_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET, _SECRETS = 1, 2, 3, 6, 10
_TLS_KEY_LOG = 0x544C534B
_RESOLUTION_OPTION, _OFFSET_OPTION = 9, 14


class DamagedCaptureError(Exception):
    """Nothing past this point of the file can be read."""


_CUT_SHORT, _DAMAGED = "is cut short", "is damaged"


class _Interface(NamedTuple):
    link_type: int
    snap_length: int
    ticks_per_second: int
    offset_us: int


def read_frames(
    stream: BinaryIO, name: str, on_secrets: Callable[[bytes], None]
) -> Iterator[Frame]:
    magic = stream.read(4)
    if magic == _SECTION:
        return _Pcapng(stream, on_secrets).frames()
    for order in "<>":
        if len(magic) == 4 and (kind := _PCAP_KINDS.get(struct.unpack(order + "I", magic)[0])):
            return _pcap_frames(stream, order, *kind)
    raise InputError(
        "the file is not a pcap or pcapng capture", name, "convert it with: editcap -F pcapng"
    )


def _pcap_frames(stream: BinaryIO, order: str, ticks: int, header_size: int) -> Iterator[Frame]:
    link_type = struct.unpack(order + "16xI", _exactly(stream, 20))[0] & 0xFFFF
    read, unpack = stream.read, struct.Struct(order + "4I").unpack_from
    while header := read(header_size):
        if len(header) < header_size:
            raise DamagedCaptureError(_CUT_SHORT)
        seconds, fraction, size, wire_size = unpack(header)
        if size > MAX_RECORD:
            raise DamagedCaptureError(_DAMAGED)
        data = read(size)
        if len(data) < size:
            raise DamagedCaptureError(_CUT_SHORT)
        yield seconds * 1_000_000 + fraction // ticks, link_type, data, wire_size


def _exactly(stream: BinaryIO, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise DamagedCaptureError(_CUT_SHORT)
    return data


class _Pcapng:
    def __init__(self, stream: BinaryIO, on_secrets: Callable[[bytes], None]) -> None:
        self._stream, self._on_secrets = stream, on_secrets
        self._order = "<"
        self._interfaces: list[_Interface] = []
        self._time_us = 0

    def frames(self) -> Iterator[Frame]:
        try:
            for kind, body in self._blocks():
                if kind == _PACKET:
                    yield self._packet("5I", body)
                elif kind == _OLD_PACKET:
                    yield self._packet("H2x4I", body)
                elif kind == _SIMPLE_PACKET:
                    yield self._simple_packet(body)
                elif kind == _INTERFACE:
                    self._interfaces.append(self._interface(body))
                elif kind == _SECRETS:
                    secrets_kind, size = struct.unpack_from(self._order + "II", body)
                    if secrets_kind == _TLS_KEY_LOG:
                        self._on_secrets(body[8 : 8 + size])
        except (struct.error, LookupError):
            raise DamagedCaptureError(_DAMAGED) from None

    def _blocks(self) -> Iterator[tuple[int, bytes]]:
        """Each block's type and body; the body keeps the length that closes the block."""
        header = _SECTION + self._stream.read(4)
        while header:
            if len(header) < 8:
                raise DamagedCaptureError(_CUT_SHORT)
            taken = 8
            if header.startswith(_SECTION):
                self._order = _BYTE_ORDERS[_exactly(self._stream, 4)]
                self._interfaces, taken = [], 12
            kind, size = struct.unpack(self._order + "II", header)
            if not taken + 4 <= size <= MAX_RECORD:
                raise DamagedCaptureError(_DAMAGED)
            body = _exactly(self._stream, size - taken)
            if body[-4:] != header[4:]:
                raise DamagedCaptureError(_DAMAGED)
            yield kind, body
            header = self._stream.read(8)

    def _packet(self, layout: str, body: bytes) -> Frame:
        index, high, low, size, wire_size = struct.unpack_from(self._order + layout, body)
        link_type, _, ticks_per_second, offset_us = self._interfaces[index]
        self._time_us = (high << 32 | low) * 1_000_000 // ticks_per_second + offset_us
        if size > len(body) - 24 or not 0 <= self._time_us <= _LATEST_US:
            raise DamagedCaptureError(_DAMAGED)
        return self._time_us, link_type, body[20 : 20 + size], wire_size

    def _simple_packet(self, body: bytes) -> Frame:
        """It has no time of its own, so it takes that of the packet before."""
        (wire_size,) = struct.unpack_from(self._order + "I", body)
        interface = self._interfaces[0]
        size = min(wire_size, interface.snap_length or wire_size, len(body) - 8)
        return self._time_us, interface.link_type, body[4 : 4 + size], wire_size

    def _interface(self, body: bytes) -> _Interface:
        link_type, snap_length = struct.unpack_from(self._order + "H2xI", body)
        ticks_per_second, offset_s, position = 1_000_000, 0, 8
        while position + 8 <= len(body):
            code, size = struct.unpack_from(self._order + "HH", body, position)
            if code == _RESOLUTION_OPTION:
                power = body[position + 4]
                ticks_per_second = 2 ** (power & 0x7F) if power & 0x80 else 10**power
            elif code == _OFFSET_OPTION:
                (offset_s,) = struct.unpack_from(self._order + "q", body, position + 4)
            position += 4 + size + -size % 4
        return _Interface(link_type, snap_length, ticks_per_second, offset_s * 1_000_000)
