"""The few header changes that let a browser use an app through another address."""

from __future__ import annotations

import re

from replaykit.importers.request_parts import origin_of
from replaykit.traffic.exchange import Headers

_URL_ORIGIN = re.compile(r"(?i)(?:(https?):)?//([^/?#\s]+)")
_LOOPBACK = re.compile(r"(?i)(?:(?:[\w-]+\.)*localhost|127\.0\.0\.1|\[::1\])(?::\d+)?")
# In these, the upstream's origin becomes the proxy's.
_TO_LOCAL = ("location", "content-location", "access-control-allow-origin")
# These would send the browser to HTTPS or HTTP/3, past the proxy.
_NOT_FOR_LOCAL = ("strict-transport-security", "alt-svc")
# Not offering compression lets WebSocket messages be recorded as they pass.
_NOT_FOR_UPSTREAM = ("host", "sec-websocket-extensions", "http2-settings", "proxy-connection")


def is_loopback(host: str) -> bool:
    return _LOOPBACK.fullmatch(host) is not None


def for_upstream(headers: Headers, local: str, upstream: str) -> Headers:
    """`local` is the origin by which the client reached the proxy."""
    changed = [("Host", upstream.partition("://")[2])]
    for name, value in headers:
        lower = name.lower()
        if lower in _NOT_FOR_UPSTREAM or (lower == "upgrade" and value.lower() != "websocket"):
            continue
        moved = lower in ("origin", "referer")
        changed.append((name, _move(value, local, upstream) if moved else value))
    return tuple(changed)


def for_client(headers: Headers, local: str, upstream: str) -> Headers:
    changed = []
    for name, value in headers:
        lower = name.lower()
        if lower in _TO_LOCAL:
            changed.append((name, _move(value, upstream, local)))
        elif lower == "set-cookie":
            changed.append((name, _cookie_for_loopback(value)))
        elif lower not in _NOT_FOR_LOCAL:
            changed.append((name, value))
    return tuple(changed)


def _move(url: str, old: str, new: str) -> str:
    match = _URL_ORIGIN.match(url)
    if match and origin_of(match[1] or old.partition(":")[0], match[2]) == old:
        return new + url[match.end() :]
    return url


def _cookie_for_loopback(cookie: str) -> str:
    pair, *attributes = cookie.split(";")
    dropped = ["domain"]
    # Browsers refuse these names without Secure, and accept Secure from loopback.
    if not pair.lower().startswith(("__secure-", "__host-")):
        dropped += ["secure", "partitioned", "samesite=none"]
    kept = [
        attribute
        for attribute in attributes
        if (plain := attribute.replace(" ", "").lower()) not in dropped
        and plain.partition("=")[0] not in dropped
    ]
    return ";".join([pair, *kept])
