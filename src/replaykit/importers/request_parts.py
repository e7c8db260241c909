"""The parts of an HTTP request as HAR files and logs spell them, in the form of an `Exchange`."""

from __future__ import annotations

import functools
import re
from urllib.parse import quote

from replaykit.traffic.exchange import to_bytes

BODYLESS_METHODS = frozenset(
    {"GET", "HEAD", "OPTIONS", "DELETE", "TRACE", "PURGE", "COPY", "MOVE", "MKCOL", "UNLOCK"}
)
UPGRADE_HEADERS = (("Connection", "Upgrade"), ("Upgrade", "websocket"))

_METHOD = re.compile(r"[A-Za-z][A-Za-z0-9_-]{1,31}")
_URL = re.compile(r"(?i)(?:http|ws)(s?)://(?:[^/?#]*@)?([^/?#]*)([^#]*)")
_AUTHORITY = re.compile(r"(\[[0-9a-f:.]+\]|[\w.~-]{1,253})(?::([0-9]{0,5}))?")
_UNSAFE = re.compile(r"[^!-~]+")
_STRAY_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_VERSION = re.compile(r"1\.0|[23](?![0-9])|1|quic|spdy")
_STATIC_TYPE = re.compile(
    r"(?i)\s*(?:image/|font/|audio/|video/|text/css|application/(?:x-)?font|application/wasm"
    r"|application/vnd\.ms-fontobject|(?:text|application)/(?:x-)?(?:java|ecma)script)"
)


def is_method(text: str) -> bool:
    return _METHOD.fullmatch(text) is not None


def is_static_type(content_type: str) -> bool:
    return _STATIC_TYPE.match(content_type) is not None


def is_media_type(content_type: str) -> bool:
    """Whether a reply is of a kind that no later request takes a value from."""
    return content_type.lower().startswith(("image/", "font/", "audio/", "video/"))


def encodable(text: str) -> str:
    """Text that `to_bytes` accepts. JSON can spell half a surrogate pair, which has no bytes."""
    return text if text.isascii() else _STRAY_SURROGATE.sub("\ufffd", text)


def safe_target(target: str) -> str:
    """Percent-encode what cannot stand in a request line. A fragment is left out."""
    return _UNSAFE.sub(lambda unsafe: quote(to_bytes(unsafe[0])), target.partition("#")[0])


@functools.lru_cache(maxsize=1024)
def origin_of(scheme: str, authority: str) -> str:
    """An `Exchange.origin`, or "" for what is no host. With no scheme, the port decides."""
    match = _AUTHORITY.fullmatch(authority.lower())
    if not match or match[1] in ("_", "-") or int(match[2] or 0) > 65535:
        return ""
    host, port = match.groups()
    if not host.isascii():
        try:
            host = host.encode("idna").decode()
        except UnicodeError:
            return ""
    secure = scheme.lower() in ("https", "wss", "h2", "grpcs") if scheme else port == "443"
    scheme, default_port = ("https", "443") if secure else ("http", "80")
    return f"{scheme}://{host}:{port}" if port and port != default_port else f"{scheme}://{host}"


def split_url(url: str) -> tuple[str, str] | None:
    """The origin and target of an http(s) or ws(s) URL."""
    if not (match := _URL.match(url)):
        return None
    secure, authority, target = match.groups()
    origin = origin_of("https" if secure else "http", authority)
    return origin, safe_target(target if target.startswith("/") else "/" + target)


@functools.lru_cache(maxsize=64)
def http_version(text: str) -> str:
    """An `Exchange.version` for any spelling, such as "HTTP/2.0", "h3-29" or none."""
    found = _VERSION.search(text.lower())
    version = found[0] if found else "1"
    return {"1": "1.1", "quic": "3", "spdy": "2"}.get(version, version)
