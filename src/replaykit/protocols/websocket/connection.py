"""One WebSocket: the upgrade, then messages both ways. It answers pings by itself."""

from __future__ import annotations

import asyncio
import base64
import hashlib
import os
import re
from collections import deque
from itertools import takewhile
from typing import Final, NamedTuple, cast

from replaykit.fields.framing import unbatched
from replaykit.protocols.websocket.wire import Decoder, Opcode, encode
from replaykit.replay.clock import now
from replaykit.replay.drivers.http1_connection import MAX_HEAD_BYTES
from replaykit.replay.http.head import header_values
from replaykit.replay.network import describe_error
from replaykit.wire.errors import ProtocolError

# Messages that no step has taken; beyond either bound, the oldest are dropped.
_MAX_UNREAD: Final = 1024
_MAX_UNREAD_BYTES: Final = 8 << 20
_CLOSE_WITHIN_S: Final = 1.0
_ACCEPT_SUFFIX: Final = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"  # RFC 6455, section 1.3.
_STATUS_LINE: Final = re.compile(rb"HTTP/1\.[01] (\d{3})")
_WINDOW_BITS: Final = re.compile(rb'client_max_window_bits *= *"?(\d{1,2})')
_NORMAL_CLOSURE: Final = (1000).to_bytes(2)


class Received(NamedTuple):
    number: int  # Counts up from 1 on each socket.
    at: float
    data: bytes


class Socket(asyncio.Protocol):
    def __init__(self, open_sockets: set[Socket], splits_batches: bool = False) -> None:
        self._splits_batches = splits_batches
        self._open_sockets = open_sockets
        self._decoder = Decoder(from_client=False)
        self._changed = asyncio.Event()
        self._pending = b""
        self._deflate_bits = self._unread_bytes = 0
        self._answers_text_pings = False
        self.key = base64.b64encode(os.urandom(16))
        self.head = b""
        self.status = 0
        self.unread: deque[Received] = deque()
        self.received = 0
        self.ended = ""  # Why nothing more will come.

    def upgrade(self, request: bytes) -> None:
        # Engine.IO, under Socket.IO, has a heartbeat of its own and drops clients that miss it.
        self._answers_text_pings = b"EIO=4" in request.partition(b"\r\n")[0]
        self._transport.write(request)

    def send(self, data: bytes, binary: bool) -> int:
        """Returns the size on the wire."""
        return self._write(Opcode.BINARY if binary else Opcode.TEXT, data)

    async def changed(self) -> None:
        """Wait for the reply to the upgrade, a message or the end."""
        self._changed.clear()
        await self._changed.wait()

    def unread_after(self, number: int) -> list[Received]:
        return [*takewhile(lambda message: message.number > number, reversed(self.unread))][::-1]

    def take(self, message: Received) -> None:
        if message in self.unread:
            self.unread.remove(message)
            self._unread_bytes -= len(message.data)

    def close(self) -> None:
        """Send a Close frame, and let the server hang up, so that it reads all that was sent."""
        if self.status == 101 and not self.ended:
            self._write(Opcode.CLOSE, _NORMAL_CLOSURE)
            self._end("a socket that this session closed")
            asyncio.get_running_loop().call_later(_CLOSE_WITHIN_S, self._transport.abort)
        elif self.status != 101:
            self._transport.abort()

    def drop(self) -> None:
        self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._open_sockets.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._open_sockets.discard(self)
        self._end(describe_error(error))

    def data_received(self, data: bytes) -> None:
        try:
            if not self.status:
                data = self._read_head(data)
            if self.status == 101:
                for opcode, payload in self._decoder.feed(data):
                    self._receive(opcode, payload)
        except ProtocolError as error:
            self._end(str(error))
            self._transport.abort()
        self._changed.set()

    def _read_head(self, data: bytes) -> bytes:
        self._pending += data
        head, blank_line, rest = self._pending.partition(b"\r\n\r\n")
        if not blank_line and len(head) <= MAX_HEAD_BYTES:
            return b""
        if not blank_line or not (line := _STATUS_LINE.match(head)):
            raise ProtocolError("a reply that is not HTTP")
        self.head, self._pending = head + b"\r\n", b""
        if line[1] == b"101":
            self._check_handshake()
        self.status = int(line[1])
        return rest

    def _check_handshake(self) -> None:
        digest = hashlib.sha1(self.key + _ACCEPT_SUFFIX, usedforsecurity=False).digest()
        accepts = header_values(self.head, b"sec-websocket-accept")
        if [each.strip() for each in accepts] != [base64.b64encode(digest)]:
            raise ProtocolError("a wrong Sec-WebSocket-Accept")
        extensions = b",".join(header_values(self.head, b"sec-websocket-extensions")).lower()
        if b"permessage-deflate" in extensions:
            bits = int(found[1]) if (found := _WINDOW_BITS.search(extensions)) else 15
            self._deflate_bits = bits if 9 <= bits <= 15 else 0  # zlib has no smaller window.

    def _receive(self, opcode: Opcode, data: bytes) -> None:
        if opcode == Opcode.CLOSE:
            if not self.ended:
                self._write(Opcode.CLOSE, data[:2])
            self._end(f"a socket that the target closed with code {int.from_bytes(data[:2])}")
            self._transport.close()
        elif self.ended or opcode == Opcode.PONG:
            pass
        elif opcode == Opcode.PING:
            self._write(Opcode.PONG, data)
        elif self._answers_text_pings and data == b"2":
            self._write(Opcode.TEXT, b"3")
        else:
            for message in unbatched(data) if self._splits_batches else (data,):
                self.received += 1
                self.unread.append(Received(self.received, now(), message))
                self._unread_bytes += len(message)
            while len(self.unread) > _MAX_UNREAD or (
                self._unread_bytes > _MAX_UNREAD_BYTES and len(self.unread) > 1
            ):
                self._unread_bytes -= len(self.unread.popleft().data)

    def _write(self, opcode: Opcode, data: bytes) -> int:
        frame = encode(opcode, data, os.urandom(4), self._deflate_bits)
        if not self._transport.is_closing():
            self._transport.write(frame)
        return len(frame)

    def _end(self, reason: str) -> None:
        self.ended = self.ended or reason
        self._changed.set()
