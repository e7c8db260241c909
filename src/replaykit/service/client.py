"""A client of the runner's API, with bounded retries."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import ipaddress
import itertools
import ssl
import time
import urllib.request
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, TypedDict, TypeVar, cast

import aiohttp
import orjson
from yarl import URL

from replaykit.errors import InputError
from replaykit.files import replacing
from replaykit.service.runs import ARTIFACT_NAME, State

T = TypeVar("T")
Document = dict[str, Any]

_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}
_CALLERS_STATUSES = {400, 409, 413, 422}  # The submission is at fault, so these end in exit code 2.
_MAX_REPLY_BYTES = 1 << 20
_TIMEOUT = aiohttp.ClientTimeout(connect=10, sock_read=20)


class Artifact(TypedDict):
    name: str
    size: int
    sha256: str


class RemoteRun(TypedDict):
    """The keys that the client reads of a run, as the runner's API describes it."""

    id: str
    state: str  # A value of `State`.
    runs_ahead: int | None
    reasons: list[str]
    artifacts: list[Artifact]
    progress: Mapping[str, float] | None
    lease_s: float  # The runner cancels a run that nobody has polled for this long.


_RUN_KEYS = RemoteRun.__required_keys__


class RunnerError(Exception):
    """The runner could not be used: the infrastructure's fault, not the caller's or the app's."""


class _TransientError(RunnerError):
    """Worth another try."""


def runner_url(text: str) -> URL:
    try:
        url = URL(text.strip())
        if url.scheme in ("http", "https") and url.host and not (url.user or url.password):
            return url
    except ValueError:
        pass
    raise InputError(
        "the runner's address must be an http or https URL, with no credentials",
        "--runner",
        "write it like https://runner.example:8377",
    )


def _proxy_for(url: URL) -> URL | None:
    """The proxy that curl would use. aiohttp's `trust_env` would also read .netrc."""
    settings = urllib.request.getproxies_environment()
    named = settings.get(url.scheme)
    if not named or _is_exempt(url, settings.get("no", "")):
        return None
    with contextlib.suppress(ValueError):
        proxy = URL(named if "://" in named else f"http://{named}")
        if proxy.scheme in ("http", "https") and proxy.host and proxy.port:
            return proxy
    variable = f"{url.scheme.upper()}_PROXY"
    fix = "write it like http://proxy.example:3128, or list the runner in NO_PROXY"
    raise InputError("the proxy's address must be an http or https URL", variable, fix)


def _is_exempt(url: URL, no_proxy: str) -> bool:
    for entry in no_proxy.split(","):
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(url.host or "") in ipaddress.ip_network(entry.strip(), False):
                return True
    return bool(urllib.request.proxy_bypass(f"{url.host}:{url.port}"))


def _trust(ca: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca)
    except OSError:
        raise InputError(
            "cannot read the CA certificate", str(ca), "name a file in PEM format"
        ) from None


class RunnerClient:
    def __init__(
        self, url: URL, token: str, ca: Path | None, retry_s: float, say: Callable[[str], None]
    ) -> None:
        self._runs, self._retry_s, self._say = url / "v1" / "runs", retry_s, say
        # Not among the session's headers, which aiohttp also sends to a proxy in CONNECT.
        self._headers = {"Authorization": f"Bearer {token}"}
        self._proxy = _proxy_for(url)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=_trust(ca)), timeout=_TIMEOUT
        )

    async def close(self) -> None:
        await self._session.close()

    def stop_retrying_after(self, seconds: float) -> None:
        self._retry_s = min(self._retry_s, seconds)

    async def submit(self, submission: Mapping[str, object], key: str) -> RemoteRun:
        headers = {"Idempotency-Key": key}
        return await self._call("POST", self._runs, _read_run, json=submission, headers=headers)

    async def poll(self, run_id: str) -> RemoteRun:
        return await self._call("GET", self._runs / run_id, _read_run)

    async def cancel(self, run_id: str) -> RemoteRun:
        return await self._call("POST", self._runs / run_id / "cancel", _read_run)

    async def mark_baseline(self, run_id: str) -> RemoteRun:
        return await self._call("PUT", self._runs / run_id / "baseline", _read_run)

    async def download(self, run_id: str, artifact: Artifact, folder: Path) -> None:
        name = artifact["name"]
        if not ARTIFACT_NAME.fullmatch(name):
            raise RunnerError("the runner named an artifact with something other than a file name")

        async def save(reply: aiohttp.ClientResponse) -> None:
            digest = hashlib.sha256()
            with replacing(folder / name) as file:
                while file.tell() <= artifact["size"] and (chunk := await _next_chunk(reply)):
                    digest.update(chunk)
                    file.write(chunk)
                if digest.hexdigest() != artifact["sha256"]:
                    raise _TransientError(f"{name} arrived damaged")

        await self._call("GET", self._runs / run_id / "artifacts" / name, save)

    async def _call(
        self,
        method: str,
        url: URL,
        read: Callable[[aiohttp.ClientResponse], Awaitable[T]],
        **options: Any,
    ) -> T:
        """Make one call, and retry transient failures. Every call of the API is safe to repeat."""
        started = time.monotonic()
        attempts = itertools.count()
        while True:
            try:
                return await self._call_once(method, url, read, **options)
            except _TransientError as error:
                attempt, left = next(attempts), started + self._retry_s - time.monotonic()
                if left <= 0:
                    raise RunnerError(f"{error}; gave up after {self._retry_s:g} s") from None
                if attempt == 0:
                    self._say(f"{error}; trying again for up to {self._retry_s:g} s")
                await asyncio.sleep(min(0.25 * 2 ** min(attempt, 4), left))

    async def _call_once(
        self,
        method: str,
        url: URL,
        read: Callable[[aiohttp.ClientResponse], Awaitable[T]],
        **options: Any,
    ) -> T:
        headers = self._headers | options.pop("headers", {})
        try:
            # A redirect could carry the token, or the run, somewhere else.
            async with self._session.request(
                method, url, headers=headers, proxy=self._proxy, allow_redirects=False, **options
            ) as reply:
                if reply.status not in (200, 201):
                    raise _refusal(reply.status, await _read_object(reply))
                return await read(reply)
        except aiohttp.ClientConnectorCertificateError:
            raise RunnerError(
                f"the certificate of {url.origin()} is not trusted; pass its authority with --ca"
            ) from None
        except aiohttp.ClientSSLError:
            raise RunnerError(f"the TLS handshake with {url.origin()} failed") from None
        except aiohttp.ClientHttpProxyError as error:
            kind = _TransientError if error.status in _TRANSIENT_STATUSES else RunnerError
            raise kind(
                f"the proxy answered HTTP {error.status} for {url.origin()}; "
                "check HTTPS_PROXY, or list the runner in NO_PROXY"
            ) from None
        except (aiohttp.ClientError, OSError) as error:
            way = f" through the proxy {self._proxy.host}" if self._proxy else ""
            raise _TransientError(
                f"no answer from the runner at {url.origin()}{way} ({type(error).__name__})"
            ) from None


async def _next_chunk(reply: aiohttp.ClientResponse) -> bytes:
    try:
        return await reply.content.readany()
    except OSError:  # Not to be mistaken for trouble with the file that is being written.
        raise _TransientError("the connection to the runner broke") from None


async def _read_object(reply: aiohttp.ClientResponse) -> Document:
    """The reply's JSON object; empty when it is something else, such as a proxy's error page."""
    body = b""
    while len(body) <= _MAX_REPLY_BYTES and (chunk := await _next_chunk(reply)):
        body += chunk
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        return {}
    return document if isinstance(document, dict) else {}


async def _read_run(reply: aiohttp.ClientResponse) -> RemoteRun:
    run = await _read_object(reply)
    if not (run.get("version") == 1 and run.keys() >= _RUN_KEYS and run["state"] in list(State)):
        raise RunnerError("the reply is not a run that this replaykit can read; check --runner")
    return cast(RemoteRun, run)


def _refusal(status: int, body: Document) -> Exception:
    if not body.keys() >= {"error", "message", "fix"}:
        kind = _TransientError if status in _TRANSIENT_STATUSES else RunnerError
        return kind(f"the runner's address answered with HTTP {status}")
    if status in _CALLERS_STATUSES:
        return InputError(f"the runner refused: {body['message']}", fix=body["fix"])
    if status in _TRANSIENT_STATUSES:
        return _TransientError(body["message"])
    return RunnerError(f"the runner refused: {body['message']}; {body['fix']}")
