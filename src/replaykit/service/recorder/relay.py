"""Relay one client connection to the upstream server, and record each exchange on it.

aiohttp's client would respell requests and resend some, so both sides are spoken with h11.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

import h11

from replaykit.importers.request_parts import origin_of
from replaykit.service.recorder.har import RecordedBody, Recording, WebSocketLog
from replaykit.service.recorder.headers import for_client, for_upstream, is_loopback
from replaykit.traffic.exchange import Headers, header, to_bytes, to_text

_MAX_HEAD_BYTES = 256 << 10
_READ_BYTES = 64 << 10
_CONNECT_TIMEOUT_S = 15
# A connection that was idle for longer is not reused. The server might close it just then, and a
# request is never sent twice.
_MAX_IDLE_S = 1
_BROKEN = (OSError, h11.ProtocolError)


@dataclass(frozen=True)
class Upstream:
    origin: str
    tls: ssl.SSLContext | None


class _Peer:
    def __init__(
        self, state: h11.Connection, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.state, self.reader, self.writer = state, reader, writer

    async def receive(self) -> object:
        while (event := self.state.next_event()) is h11.NEED_DATA:
            self.state.receive_data(await self.reader.read(_READ_BYTES))
        return event

    async def send(self, event: h11.Event) -> None:
        self.writer.write(self.state.send(event) or b"")
        await self.writer.drain()

    def start_next_exchange(self) -> bool:
        done = self.state.our_state is h11.DONE and self.state.their_state is h11.DONE
        if done:
            self.state.start_next_cycle()
        return done


class Relay:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        upstream: Upstream,
        number: int,
        on_recorded: Callable[[Recording], None],
    ) -> None:
        self._client = _Peer(h11.Connection(h11.SERVER, _MAX_HEAD_BYTES), reader, writer)
        self._upstream, self._number, self._on_recorded = upstream, number, on_recorded
        self._server: _Peer | None = None
        self._idle_since = 0.0
        self._client_left = False

    async def run(self) -> None:
        try:
            while isinstance(request := await self._client.receive(), h11.Request):
                await self._serve(request)
                if not self._client.start_next_exchange():
                    break
        except h11.RemoteProtocolError as error:
            await self._refuse(error.error_status_hint, "this is not a valid HTTP/1.1 request")
        except _BROKEN:
            pass  # The client has gone.
        finally:
            self._drop_server()
            self._client.writer.close()

    async def _serve(self, request: h11.Request) -> None:
        headers, target = _headers(request), to_text(request.target)
        host = header(headers, "host") or "localhost"
        if request.method == b"CONNECT" or not target.startswith("/"):
            await self._refuse(
                400, "this is a reverse proxy: open its address, do not set it as one"
            )
            return
        if not is_loopback(host):  # Otherwise any site could reach the upstream by DNS rebinding.
            await self._refuse(421, "use this proxy as localhost or 127.0.0.1, with no other Host")
            return
        local, origin = origin_of("http", host), self._upstream.origin
        sent = for_upstream(headers, local, origin)
        recording = Recording(to_text(request.method), origin + target, sent, self._number)
        try:
            await self._exchange(recording, request, local)
        except _BROKEN as error:
            if not recording.status and not self._client_left:
                recording.error = _explain(error)
            self._drop_server()
            if recording.error:
                await self._refuse(502, f"no reply from the upstream server: {recording.error}")
        finally:
            self._on_recorded(recording)

    async def _exchange(self, recording: Recording, request: h11.Request, local: str) -> None:
        server = await self._connect()
        wire = _wire(recording.headers)
        await server.send(h11.Request(method=request.method, target=request.target, headers=wire))
        # Both ways at once: a server may answer before it has read the body, or send 100 Continue.
        upload = asyncio.create_task(self._upload(server, recording.body))
        try:
            await self._relay_reply_head(server, recording, local)
            if recording.status != 101:
                await _relay_body(server, self._client, recording.reply)
        finally:
            upload.cancel()
            await asyncio.wait([upload])
        if recording.status == 101:
            await self._tunnel(server, recording)
        self._idle_since = time.monotonic()
        if not server.start_next_exchange():
            self._drop_server()

    async def _upload(self, server: _Peer, body: RecordedBody) -> None:
        with contextlib.suppress(*_BROKEN):
            await _relay_body(self._client, server, body)
        if not body.ended and self._client.state.their_state is not h11.ERROR:
            return  # The server stopped reading, and its reply says why.
        # Notice a client that leaves, or an event stream would stay open for ever.
        with contextlib.suppress(OSError):
            if body.ended and (data := await self._client.reader.read(_READ_BYTES)):
                self._client.state.receive_data(data)
                return
        self._client_left = True
        server.writer.close()

    async def _relay_reply_head(self, server: _Peer, recording: Recording, local: str) -> None:
        while not recording.status:
            reply = await server.receive()
            if not isinstance(reply, h11.Response | h11.InformationalResponse):
                raise ConnectionResetError
            if reply.status_code >= 200 or reply.status_code == 101:
                recording.status, recording.reason = reply.status_code, to_text(reply.reason)
                recording.reply_headers, recording.answered = _headers(reply), time.time()
            wire = _wire(for_client(_headers(reply), local, self._upstream.origin))
            await self._client.send(
                type(reply)(status_code=reply.status_code, reason=reply.reason, headers=wire)
            )

    async def _tunnel(self, server: _Peer, recording: Recording) -> None:
        log = recording.websocket = WebSocketLog()

        async def pipe(source: _Peer, sink: _Peer, direction: str) -> None:
            data = source.state.trailing_data[0]
            with contextlib.suppress(OSError), contextlib.closing(sink.writer):
                while data or (data := await source.reader.read(_READ_BYTES)):
                    log.add(direction, data)
                    sink.writer.write(data)
                    await sink.writer.drain()
                    data = b""

        client = self._client
        await asyncio.gather(pipe(client, server, "send"), pipe(server, client, "receive"))

    async def _connect(self) -> _Peer:
        fresh = time.monotonic() - self._idle_since < _MAX_IDLE_S
        if self._server and fresh and not self._server.reader.at_eof():
            return self._server
        self._drop_server()
        address, tls = urlsplit(self._upstream.origin), self._upstream.tls
        async with asyncio.timeout(_CONNECT_TIMEOUT_S):
            port = address.port or (443 if tls else 80)
            reader, writer = await asyncio.open_connection(address.hostname, port, ssl=tls)
        self._server = _Peer(h11.Connection(h11.CLIENT, _MAX_HEAD_BYTES), reader, writer)
        return self._server

    def _drop_server(self) -> None:
        if self._server:
            self._server.writer.close()
        self._server = None

    async def _refuse(self, status: int, why: str) -> None:
        """Answer in the proxy's own name, unless a reply has already begun."""
        if self._client.state.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
            return
        body = f"replaykit record: {why}\n".encode()
        headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(body)))]
        with contextlib.suppress(*_BROKEN):
            await self._client.send(
                h11.Response(status_code=status, headers=[*headers, ("Connection", "close")])
            )
            await self._client.send(h11.Data(body))


async def _relay_body(source: _Peer, sink: _Peer, body: RecordedBody) -> None:
    while isinstance(event := await source.receive(), h11.Data):
        body.add(event.data)
        await sink.send(h11.Data(event.data))
    if isinstance(event, h11.EndOfMessage):
        body.ended = True
        await sink.send(event)


def _headers(message: h11.Request | h11.Response | h11.InformationalResponse) -> Headers:
    return tuple((to_text(name), to_text(value)) for name, value in message.headers.raw_items())


def _wire(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(to_bytes(name), to_bytes(value)) for name, value in headers]


def _explain(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); give --ca-file"
    if isinstance(error, ssl.SSLError):
        return "the TLS handshake failed; check the scheme and port of --upstream"
    if isinstance(error, TimeoutError):
        return "the connection timed out"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
    return "the connection closed without a valid HTTP reply"
