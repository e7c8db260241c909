"""RESP 2 and 3, the protocol of Redis."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from replaykit.wire.errors import ProtocolError

MAX_MESSAGE = 64 << 20
MAX_DEPTH = 64
COMMAND_START = re.compile(rb"\*[1-9]\d{0,6}\r\n\$[1-9]\d?\r\n[A-Za-z][\w.-]*\r\n")

_MAX_LINE = 64 << 10
_BLOBS, _LISTS, _ATTRIBUTES = b"$!=", b"*~>", ord("|")
_AGGREGATES = _LISTS + b"%|"
_SCALARS = b"+-:_,#("


class Error(NamedTuple):
    """An error reply."""

    message: bytes


Value = bytes | int | float | bool | Error | list["Value"] | None


class Splitter:
    """Cuts one direction into whole messages without decoding them."""

    def __init__(self, from_client: bool = False, limit: int = MAX_MESSAGE) -> None:
        self._from_client, self._limit = from_client, limit
        self._buffer = bytearray()
        self._position = 0  # The values before this have been passed over.
        self._values_left = 1

    @property
    def is_idle(self) -> bool:
        return not self._buffer

    def feed(self, data: bytes) -> Iterator[bytes]:
        buffer = self._buffer
        buffer += data
        while self._scan():
            message = bytes(buffer[: self._position])
            del buffer[: self._position]
            self._position, self._values_left = 0, 1
            if not message.isspace():
                yield message

    def _scan(self) -> bool:
        buffer = self._buffer
        while self._values_left:
            start = self._position
            end = buffer.find(b"\n", start, start + _MAX_LINE) + 1
            if not end:
                if len(buffer) - start >= _MAX_LINE:
                    raise ProtocolError(f"a RESP line is over {_MAX_LINE} bytes")
                return False
            kind = buffer[start]
            if self._from_client and not start and kind != ord("*"):
                pass  # An inline command is one line of words.
            elif kind in _BLOBS:
                size = _number(buffer[start + 1 : end])
                end += size + 2 if size >= 0 else 0
            elif kind in _AGGREGATES:
                self._values_left += _children(kind, _number(buffer[start + 1 : end]))
            elif kind not in _SCALARS:
                raise ProtocolError("a RESP value is of an unknown type")
            if end > self._limit:
                raise ProtocolError(f"a RESP message is over {self._limit} bytes")
            self._position = end
            self._values_left -= 1
        return self._position <= len(buffer)


def decode(message: bytes) -> Value:
    """One whole message. A map becomes a flat list, as in RESP 2; attributes are dropped."""
    value, end = _value(message, 0, 0)
    if end != len(message):
        raise ProtocolError("a RESP message has bytes after its end")
    return value


def decode_command(message: bytes) -> list[bytes]:
    """A command's name and arguments, whether it is an array or inline."""
    if not message.startswith(b"*"):
        try:
            words = [word.encode("latin-1") for word in shlex.split(message.decode("latin-1"))]
        except ValueError:
            raise ProtocolError("an inline command has unbalanced quotes") from None
    else:
        value = decode(message)
        items = value if isinstance(value, list) else []
        words = [item for item in items if isinstance(item, bytes)]
        if len(words) != len(items):
            raise ProtocolError("a command holds something other than strings")
    if not words:
        raise ProtocolError("a command is empty")
    return words


def encode_command(words: Iterable[bytes]) -> bytes:
    parts = [b"$%d\r\n%b\r\n" % (len(word), word) for word in words]
    return b"*%d\r\n%b" % (len(parts), b"".join(parts))


def _number(line: bytes | bytearray) -> int:
    try:
        return int(line)
    except ValueError:
        raise ProtocolError("a RESP number is damaged") from None


def _children(kind: int, count: int) -> int:
    count = max(count, 0)
    # Attributes are followed by the value that they describe.
    return count if kind in _LISTS else 2 * count + (kind == _ATTRIBUTES)


def _value(data: bytes, start: int, depth: int) -> tuple[Value, int]:
    stop = data.find(b"\r\n", start)
    if stop <= start:
        raise ProtocolError("a RESP message is cut short")
    if depth > MAX_DEPTH:
        raise ProtocolError(f"a RESP message is nested over {MAX_DEPTH} deep")
    kind, line, end = data[start], data[start + 1 : stop], stop + 2
    if kind not in _BLOBS and kind not in _AGGREGATES:
        return _scalar(chr(kind), line), end
    size = _number(line)
    if size < 0:
        return None, end
    if kind in _BLOBS:
        if data[end + size : end + size + 2] != b"\r\n":
            raise ProtocolError("a RESP string does not match its length")
        blob = data[end : end + size]
        text = blob[len(b"txt:") :] if kind == ord("=") else blob
        return Error(blob) if kind == ord("!") else text, end + size + 2
    items = []
    for _ in range(_children(kind, size)):
        item, end = _value(data, end, depth + 1)
        items.append(item)
    return items[-1] if kind == _ATTRIBUTES else items, end


def _scalar(kind: str, line: bytes) -> Value:
    match kind:
        case "+":
            return line
        case "-":
            return Error(line)
        case ":" | "(":
            return _number(line)
        case "#":
            return line == b"t"
        case "_":
            return None
        case ",":
            try:
                return float(line)
            except ValueError:
                raise ProtocolError("a RESP number is damaged") from None
    raise ProtocolError("a RESP value is of an unknown type")
