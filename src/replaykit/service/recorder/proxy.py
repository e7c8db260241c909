"""Listens for the browser's connections until a signal comes."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
import signal
import socket
import ssl
import sys
from collections.abc import Callable
from pathlib import Path

from replaykit.errors import InputError
from replaykit.importers.request_parts import split_url
from replaykit.service.recorder.har import MAX_BODY_BYTES, HarWriter, Recording
from replaykit.service.recorder.relay import Relay, Upstream

_STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


def record(
    url: str,
    output: Path,
    port: int,
    ca_file: Path | None,
    overwrite: bool,
    on_ready: Callable[[str], None],
) -> int:
    """Record until a signal comes, and return the number of requests. `on_ready` gets our URL."""
    upstream, path = _parse_upstream(url, ca_file)
    with _listen(port) as listener:
        port = listener.getsockname()[1]
        if upstream.origin in (f"http://127.0.0.1:{port}", f"http://localhost:{port}"):
            raise InputError(
                "the upstream is the proxy's own address",
                "--upstream",
                "start the app first, and give the proxy another --port",
            )
        with contextlib.closing(HarWriter(output, overwrite)) as har:
            proxy = _Proxy(upstream, har)
            asyncio.run(proxy.serve(listener, lambda: on_ready(f"http://127.0.0.1:{port}{path}")))
            return har.entries


def _parse_upstream(url: str, ca_file: Path | None) -> tuple[Upstream, str]:
    origin, path = split_url(url.strip()) or ("", "")
    if not origin:
        fix = "write it like http://localhost:3000 or https://staging.example"
        raise InputError("the upstream is not an http or https URL", "--upstream", fix)
    if "@" in url.split("/")[2]:
        fix = "remove them, and log in through the proxy so that the login is recorded"
        raise InputError("the upstream URL holds credentials", "--upstream", fix)
    try:
        tls = ssl.create_default_context(cafile=ca_file) if origin.startswith("https") else None
    except OSError:
        fix = "give a PEM file of certificates"
        raise InputError("cannot read the CA file", str(ca_file), fix) from None
    return Upstream(origin, tls), path


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"cannot listen on port {port}: {os.strerror(error.errno or 0)}",
            "--port",
            "choose another port, or 0 for any free one",
        ) from None


class _Proxy:
    def __init__(self, upstream: Upstream, har: HarWriter) -> None:
        self._upstream, self._har = upstream, har
        self._numbers = itertools.count(1)
        self._relays: set[asyncio.Task[None]] = set()
        self._stop = asyncio.Event()
        self._warned: set[str] = set()
        self._failure: InputError | None = None

    async def serve(self, listener: socket.socket, on_ready: Callable[[], None]) -> None:
        loop = asyncio.get_running_loop()
        for number in _STOP_SIGNALS:
            try:
                loop.add_signal_handler(number, self._stop.set)
            except NotImplementedError:  # Windows.
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(self._stop.set))
        server = await asyncio.start_server(self._accept, sock=listener)
        on_ready()
        await self._stop.wait()
        server.close()
        for relay in self._relays:
            relay.cancel()  # Each writes down what it has so far.
        await asyncio.gather(*self._relays, return_exceptions=True)
        if self._failure:
            raise self._failure

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # asyncio sets this only on sockets that it made; without it small writes wait 40 ms.
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        relay = Relay(reader, writer, self._upstream, next(self._numbers), self._write)
        task = asyncio.create_task(relay.run())
        self._relays.add(task)
        task.add_done_callback(self._relays.discard)

    def _write(self, recording: Recording) -> None:
        try:
            self._har.write(recording)
        except InputError as error:
            self._failure = error
            self._stop.set()
        if recording.error:
            self._warn(f"no reply from the upstream server: {recording.error}")
        if recording.cut:
            self._warn(
                f"a body or WebSocket was unreadable or larger than {MAX_BODY_BYTES >> 20} MiB; "
                "it passed through but was not recorded whole"
            )

    def _warn(self, sentence: str) -> None:
        if sentence not in self._warned:
            self._warned.add(sentence)
            print(f"warning: {sentence}", file=sys.stderr, flush=True)
