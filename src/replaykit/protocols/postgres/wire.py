"""The PostgreSQL wire protocol, version 3.

A message's kind is one letter, whose meaning depends on who sends it. This package uses these:

    Client                           Server
    Q Query       P Parse            1 ParseComplete    2 BindComplete     3 CloseComplete
    B Bind        E Execute          T RowDescription   n NoData           t ParameterDescription
    D Describe    C Close            D DataRow          C CommandComplete  I EmptyQueryResponse
    S Sync        H Flush            s PortalSuspended  E ErrorResponse    Z ReadyForQuery
    d CopyData    c CopyDone         G CopyInResponse   d CopyData         S ParameterStatus
    f CopyFail    F FunctionCall     R Authentication   K BackendKeyData
    p Password    X Terminate
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Final, NamedTuple

from replaykit.wire.errors import ProtocolError

MAX_MESSAGE: Final = 64 << 20
SSL_REQUEST: Final = struct.pack("!II", 8, 80877103)
GSS_REQUEST: Final = struct.pack("!II", 8, 80877104)
CANCEL_CODE: Final = struct.pack("!I", 80877102)
# A StartupMessage, or a request for TLS, GSSAPI or a cancellation. A client may ask for
# version 3.9999, to see that the server negotiates.
OPENING = re.compile(
    rb"\0\0..\0\x03(?:\0[\0-\x09]|\x27\x0f)[a-zA-Z_]|\0\0..\x04\xd2\x16[\x2e-\x30]", re.S
)

_VERSION = struct.pack("!HH", 3, 0)
_CLIENT_KINDS, _SERVER_KINDS = b"BCDEFHPQSXcdfp", b"123ACDEGHIKNRSTVWZcdnstv"


class Message(NamedTuple):
    kind: bytes  # One letter; empty for the messages that open a connection.
    payload: bytes

    def encode(self) -> bytes:
        return self.kind + (len(self.payload) + 4).to_bytes(4) + self.payload


class Parse(NamedTuple):
    statement: bytes
    sql: bytes
    types: tuple[int, ...] = ()

    @classmethod
    def decode(cls, payload: bytes) -> Parse:
        fields = _Fields(payload)
        return cls(fields.string(), fields.string(), fields.numbers(4))

    def encode(self) -> bytes:
        payload = b"%b\0%b\0%b" % (self.statement, self.sql, _numbers(self.types, 4))
        return Message(b"P", payload).encode()


class Bind(NamedTuple):
    portal: bytes
    statement: bytes
    formats: tuple[int, ...]  # 0 is text, 1 binary; a single format serves every value.
    values: tuple[bytes | None, ...]
    result_formats: tuple[int, ...] = ()

    @classmethod
    def decode(cls, payload: bytes) -> Bind:
        fields = _Fields(payload)
        portal, statement = fields.string(), fields.string()
        return cls(portal, statement, fields.numbers(2), fields.values(), fields.numbers(2))

    def encode(self) -> bytes:
        names = b"%b\0%b\0" % (self.portal, self.statement)
        lists = _numbers(self.formats, 2) + _values(self.values) + _numbers(self.result_formats, 2)
        return Message(b"B", names + lists).encode()


class Column(NamedTuple):
    name: bytes
    type: int
    format: int


class Splitter:
    """Cuts one direction into messages."""

    def __init__(self, from_client: bool = False, limit: int = MAX_MESSAGE) -> None:
        self._from_client, self._limit = from_client, limit
        self._kinds = _CLIENT_KINDS if from_client else _SERVER_KINDS
        self._buffer = bytearray()

    @property
    def is_idle(self) -> bool:
        return not self._buffer

    def feed(self, data: bytes) -> Iterator[Message]:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= 5:
            # An opening message has no letter, and its length starts with a zero.
            start = 0 if self._from_client and not buffer[0] else 1
            size = int.from_bytes(buffer[start : start + 4])
            if size < 4 or (start and buffer[0] not in self._kinds):
                raise ProtocolError("a PostgreSQL message is damaged")
            if size > self._limit:
                raise ProtocolError(f"a PostgreSQL message is over {self._limit} bytes")
            if len(buffer) < start + size:
                return
            message = Message(bytes(buffer[:start]), bytes(buffer[start + 4 : start + size]))
            del buffer[: start + size]
            yield message


def decode(data: bytes, from_client: bool = False) -> list[Message]:
    splitter = Splitter(from_client)
    messages = list(splitter.feed(data))
    if not splitter.is_idle:
        raise ProtocolError("a PostgreSQL message is cut short")
    return messages


def encode(messages: Iterable[Message]) -> bytes:
    return b"".join(message.encode() for message in messages)


def encode_query(sql: bytes) -> bytes:
    return Message(b"Q", sql + b"\0").encode()


def encode_startup(parameters: Mapping[bytes, bytes]) -> bytes:
    pairs = b"".join(b"%b\0%b\0" % pair for pair in parameters.items())
    return Message(b"", _VERSION + pairs + b"\0").encode()


def decode_startup(payload: bytes) -> dict[bytes, bytes]:
    fields, parameters = _Fields(payload[len(_VERSION) :]), {}
    while name := fields.string():
        parameters[name] = fields.string()
    return parameters


def decode_row(payload: bytes) -> tuple[bytes | None, ...]:
    """The values of a DataRow."""
    return _Fields(payload).values()


def decode_columns(payload: bytes) -> list[Column]:
    """The columns of a RowDescription."""
    fields = _Fields(payload)
    return [
        Column(fields.string(), *struct.unpack("!6xI6xH", fields.take(18)))
        for _ in range(fields.number(2))
    ]


def decode_error(payload: bytes) -> dict[bytes, bytes]:
    """The fields of an ErrorResponse or a notice by letter; C is the SQLSTATE."""
    return {field[:1]: field[1:] for field in payload.split(b"\0") if field}


def sqlstate(payload: bytes) -> str:
    """The code of an ErrorResponse; that of an internal error if it has none."""
    code = decode_error(payload).get(b"C", b"")
    return code.decode() if re.fullmatch(rb"[0-9A-Z]{5}", code) else "XX000"


def looks_like_query(data: bytes) -> bool:
    """Whether bytes from the middle of a connection begin a query or an extended batch."""
    if data[:2] not in (b"Q\0", b"P\0", b"B\0"):
        return False
    try:
        first = next(Splitter(from_client=True).feed(data), None)
        if first and first.kind == b"Q":
            return first.payload.find(b"\0") == len(first.payload) - 1 > 0
        codec = Parse if data[:1] == b"P" else Bind
        return first is not None and codec.decode(first.payload).encode() == first.encode()
    except ProtocolError:
        return False


class _Fields:
    def __init__(self, payload: bytes) -> None:
        self._payload, self._position = payload, 0

    def take(self, size: int) -> bytes:
        start, self._position = self._position, self._position + size
        if size < 0 or self._position > len(self._payload):
            raise ProtocolError("a PostgreSQL message is shorter than its fields")
        return self._payload[start : self._position]

    def string(self) -> bytes:
        text = self.take(self._payload.find(b"\0", self._position) - self._position)
        self.take(1)
        return text

    def number(self, width: int) -> int:
        return int.from_bytes(self.take(width))

    def numbers(self, width: int) -> tuple[int, ...]:
        return tuple(self.number(width) for _ in range(self.number(2)))

    def values(self) -> tuple[bytes | None, ...]:
        sizes = (self.number(4) for _ in range(self.number(2)))
        return tuple(None if size == 0xFFFFFFFF else self.take(size) for size in sizes)


def _numbers(numbers: Sequence[int], width: int) -> bytes:
    return len(numbers).to_bytes(2) + b"".join(number.to_bytes(width) for number in numbers)


def _values(values: Sequence[bytes | None]) -> bytes:
    parts = (b"\xff" * 4 if value is None else len(value).to_bytes(4) + value for value in values)
    return len(values).to_bytes(2) + b"".join(parts)
