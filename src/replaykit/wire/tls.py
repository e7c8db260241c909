"""The parts of TLS that travel in the clear: records and hellos."""

from __future__ import annotations

import hashlib
import re
from typing import Final, NamedTuple

from replaykit.wire.errors import ProtocolError

CHANGE_CIPHER: Final = 20
HANDSHAKE: Final = 22
APPLICATION_DATA: Final = 23

CLIENT_HELLO: Final = 1
SERVER_HELLO: Final = 2
SESSION_TICKET: Final = 4
ENCRYPTED_EXTENSIONS: Final = 8

ENCRYPT_THEN_MAC: Final = 22
TICKET: Final = 35
EARLY_DATA: Final = 42
ENCRYPTED_CLIENT_HELLO: Final = 0xFE0D
TLS_1_2: Final = 0x0303
TLS_1_3: Final = 0x0304
RETRY_RANDOM: Final = hashlib.sha256(b"HelloRetryRequest").digest()

CLIENT_HELLO_START = re.compile(rb"\x16\x03[\0-\x04]..\x01[\0\x01]..\x03[\0-\x03]", re.S)
DATA_RECORD_START = re.compile(rb"\x17\x03\x03[\0-\x48].", re.S)
_RECORD_START = re.compile(rb"[\x14-\x18]\x03[\0-\x04][\0-\x48].", re.S)
_SERVER_NAME, _SUPPORTED_VERSIONS = 0, 43
_HOST_NAME = re.compile(rb"[\w.-]{1,253}")
_MAX_HANDSHAKE = 1 << 20


class Hello(NamedTuple):
    version: int
    random: bytes
    session: bytes
    suite: int  # Of a ServerHello.
    extensions: dict[int, bytes]

    @property
    def server_name(self) -> str:
        name = self.extensions.get(_SERVER_NAME, b"")[5:]
        return name.decode().lower() if _HOST_NAME.fullmatch(name) else ""


def take_record(buffer: bytearray) -> bytes | None:
    """Remove one record, header included; None means more bytes are needed."""
    if len(buffer) >= 5 and not _RECORD_START.match(buffer):
        raise ProtocolError("a TLS record is damaged")
    return _take(buffer, 5 + int.from_bytes(buffer[3:5]))


def take_handshake(buffer: bytearray) -> tuple[int, bytes] | None:
    """Remove one handshake message, giving its type and body."""
    size = int.from_bytes(buffer[1:4])
    if size > _MAX_HANDSHAKE:
        raise ProtocolError(f"a TLS handshake message is over {_MAX_HANDSHAKE} bytes")
    message = _take(buffer, 4 + size)
    return (message[0], message[4:]) if message else None


def parse_hello(kind: int, body: bytes) -> Hello:
    session, position = vector(body, 34, 1)
    suite = int.from_bytes(body[position : position + 2])
    if kind == CLIENT_HELLO:
        _, position = vector(body, position, 2)
        _, position = vector(body, position, 1)
    else:
        position += 3
    extensions = parse_extensions(body[position:])
    chosen = extensions.get(_SUPPORTED_VERSIONS) if kind == SERVER_HELLO else None
    return Hello(int.from_bytes(chosen or body[:2]), body[2:34], session, suite, extensions)


def parse_extensions(data: bytes) -> dict[int, bytes]:
    extensions, position = {}, 2
    while position < len(data):
        kind = int.from_bytes(data[position : position + 2])
        extensions[kind], position = vector(data, position + 2, 2)
    return extensions


def vector(data: bytes, position: int, width: int) -> tuple[bytes, int]:
    """The bytes that follow a length of `width` bytes, and where they end."""
    start = position + width
    end = start + int.from_bytes(data[position:start])
    if end > len(data):
        raise ProtocolError("a TLS handshake message is damaged")
    return data[start:end], end


def looks_like_records(data: bytes) -> bool:
    """Whether bytes from the middle of a connection hold TLS records."""
    if _RECORD_START.match(data):
        return True
    ends = (at.end() + int.from_bytes(at[0][3:]) for at in DATA_RECORD_START.finditer(data))
    return any(end == len(data) or _RECORD_START.match(data, end) for end in ends)


def _take(buffer: bytearray, size: int) -> bytes | None:
    if len(buffer) < size:
        return None
    taken = bytes(buffer[:size])
    del buffer[:size]
    return taken
