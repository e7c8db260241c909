"""The runner's process: its socket, TLS, log and signals."""

from __future__ import annotations

import asyncio
import ipaddress
import logging
import os
import ssl
import traceback
from pathlib import Path

from aiohttp import web
from yarl import URL

from replaykit.errors import InputError
from replaykit.service.runner.api import build_app
from replaykit.service.runner.queue import Runner, log
from replaykit.service.tokens import Tokens
from replaykit.signals import stop_signals


class _WithoutRequestText(logging.Formatter):
    """aiohttp's errors quote the request's lines, and one of those holds the token."""

    def format(self, record: logging.LogRecord) -> str:
        if record.name == log.name:
            return f"{self.formatTime(record)} {record.getMessage()}"
        error = record.exc_info[1] if record.exc_info else None
        line = f"{self.formatTime(record)} {record.name}: {record.levelname.lower()}"
        if error is None:
            return line
        frames = "".join(traceback.format_tb(error.__traceback__, limit=-1))
        return f"{line}: {type(error).__name__}\n{frames}".rstrip()


def tls_context(certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if certificate is None:
        if key:
            raise InputError("--tls-key needs --tls-cert", fix="pass both, or neither")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError:
        raise InputError(
            "cannot use the TLS certificate and key",
            str(certificate),
            "pass a PEM certificate with --tls-cert, and its unencrypted key with --tls-key",
        ) from None
    return context


async def serve(
    runner: Runner, tokens: Tokens, host: str, port: int, tls: ssl.SSLContext | None
) -> None:
    """Until SIGINT, SIGTERM or SIGHUP."""
    handler = logging.StreamHandler()
    handler.setFormatter(_WithoutRequestText())
    logging.basicConfig(handlers=[handler])
    log.setLevel(logging.INFO)
    for number in stop_signals():
        asyncio.get_running_loop().add_signal_handler(number, runner.close)
    site = web.AppRunner(build_app(runner, tokens), access_log=None, shutdown_timeout=1)
    await site.setup()
    try:
        await _listen(site, host, port, tls)
        await runner.work()
    finally:
        await site.cleanup()


async def _listen(site: web.AppRunner, host: str, port: int, tls: ssl.SSLContext | None) -> None:
    try:
        await web.TCPSite(site, host, port, ssl_context=tls).start()
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else "the host is unknown"
        raise InputError(
            f"cannot listen: {reason}", f"{host}:{port}", "choose another --host or --port"
        ) from None
    for address, bound_port, *_ in site.addresses:
        url = URL.build(scheme="https" if tls else "http", host=address, port=bound_port)
        log.info("listening on %s", url)
        if not tls and not ipaddress.ip_address(address).is_loopback:
            log.warning("warning: without --tls-cert, tokens cross the network unencrypted")
