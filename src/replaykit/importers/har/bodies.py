"""Request and reply bodies, from the several ways in which exporters store them."""

from __future__ import annotations

import base64
import contextlib
import re
from typing import NamedTuple
from urllib.parse import quote_plus

import webencodings

from replaykit.importers.har.loose import Json, mapping, mappings, number, text
from replaykit.traffic.charsets import charset_of, labelled_utf8
from replaykit.traffic.exchange import UNKNOWN_SIZE, Headers, header, to_bytes
from replaykit.wire.compression import compress, decompress
from replaykit.wire.errors import ProtocolError

_COMPRESSED = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd")
_LOWEST_LIMIT = 64 << 10
_LONGEST_CHARACTER = 4
_FORM = "application/x-www-form-urlencoded"
_BOUNDARY = re.compile(r'(?i)boundary="?([^";]+)')
_DATA_URL = re.compile(r"data:[^,]*;base64,")
_ALREADY_ENCODED = re.compile(r"(?:[\w.~*+!'()@/:,$-]|%[0-9A-Fa-f]{2})*+", re.ASCII)
_BASE64 = re.compile(r"[A-Za-z0-9+/]{8,}+={0,2}")
EMPTY_UPLOAD = re.compile(rb'filename="[^"\r\n]+"\r\n(?:[^\r\n]+\r\n){0,8}\r\n\r\n--')


class HarBody(NamedTuple):
    data: bytes
    missing: bool  # Some or all of it was not captured.


def request_body(request: Json, headers: Headers) -> tuple[HarBody, Headers]:
    """The body as it was sent, and the headers with a Content-Type that describes it."""
    posted = mapping(request.get("postData"))
    content_type = header(headers, "content-type") or text(posted.get("mimeType")).split("\n")[0]
    params = mappings(posted.get("params"))
    declared = max(number(header(headers, "content-length")), 0)
    if text(posted.get("text")):
        body = _as_sent(posted, content_type, headers, declared)
    elif params and content_type.lower().startswith("multipart/"):
        if not _BOUNDARY.search(content_type):
            content_type += "; boundary=replaykit-form-boundary"
        body = _multipart(params, _BOUNDARY.findall(content_type)[0])
    elif params:
        body, content_type = HarBody(_form(params, declared), False), content_type or _FORM
    else:
        chunked = "chunked" in header(headers, "transfer-encoding").lower()
        return HarBody(b"", chunked or declared > 0 or number(request.get("bodySize")) > 0), headers
    if content_type != header(headers, "content-type"):
        others = (pair for pair in headers if pair[0].lower() != "content-type")
        headers = (*others, ("Content-Type", content_type.strip()))
    return _under_coding(body, headers), headers


def reply_body(response: Json, headers: Headers, content_type: str) -> HarBody:
    content = mapping(response.get("content"))
    data = _stored_bytes(content)
    if not data:
        return HarBody(b"", data is None or stated_reply_size(response, headers) > 0)
    if _ends_at_a_limit(data) and number(content.get("size")) > len(data):
        return HarBody(data, True)
    if not _is_base64(content):
        data = _unmarked_base64(text(content.get("text")), content_type, content) or data
    try:  # Most exporters store it decompressed, under the header that it came with.
        return HarBody(decompress(data, header(headers, "content-encoding")), False)
    except ProtocolError:
        unreadable = data.startswith(_COMPRESSED)
        return HarBody(b"" if unreadable else data, unreadable)


def with_stored_charset(response: Json, headers: Headers, body: bytes) -> Headers:
    """A reply that the exporter decoded is UTF-8 now, so its Content-Type must say that."""
    if body != text(mapping(response.get("content")).get("text")).encode(errors="replace"):
        return headers
    return tuple(
        (name, labelled_utf8(value) if name.lower() == "content-type" else value)
        for name, value in headers
    )


def stated_reply_size(response: Json, headers: Headers) -> int:
    """The size of a body that the HAR left out; decompressed, if it says that."""
    content = mapping(response.get("content"))
    sizes = (content.get("size"), response.get("bodySize"), header(headers, "content-length"))
    return next((int(size) for size in map(number, sizes) if size > 0), UNKNOWN_SIZE)


def from_base64(encoded: str) -> bytes | None:
    try:
        compact = "".join(encoded.split()).rstrip("=")
        return base64.b64decode(compact + "=" * (-len(compact) % 4), b"-_", validate=True)
    except ValueError:
        return None


def _is_base64(holder: Json) -> bool:
    return text(holder.get("encoding") or holder.get("_encoding")).lower() == "base64"


def _stored_bytes(holder: Json) -> bytes | None:
    stored = text(holder.get("text"))
    return from_base64(stored) if _is_base64(holder) else to_bytes(stored)


def _unmarked_base64(stored: str, content_type: str, content: Json) -> bytes | None:
    """Decode only on evidence: a reply may well be a token that merely looks like base64."""
    if len(stored) % 4 or not _BASE64.fullmatch(stored) or not (data := from_base64(stored)):
        return None
    opener = data.lstrip()[:1]
    if "json" in content_type:
        return data if opener in (b"{", b"[") else None
    if "html" in content_type or "xml" in content_type:
        return data if opener == b"<" and data.rstrip().endswith(b">") else None
    return data if number(content.get("size")) == len(data) else None


def _as_sent(posted: Json, content_type: str, headers: Headers, declared: float) -> HarBody:
    data = _stored_bytes(posted)
    if data is None:
        return HarBody(b"", True)
    compressed = header(headers, "content-encoding").lower() not in ("", "identity")
    stored = text(posted.get("text"))
    if not _is_base64(posted) and not stored.isascii() and len(data) != declared:
        if "\ufffd" in stored and (compressed or declared):
            return HarBody(b"" if compressed else data, True)  # Binary, ruined by decoding as text.
        data = _in_charset(stored, content_type, declared) or data
    short = len(data) < declared and not compressed
    multipart = content_type.lower().startswith("multipart/")
    lost_upload = multipart and len(data) != declared and EMPTY_UPLOAD.search(data) is not None
    if short and not multipart and _looks_cut(data):
        return HarBody(b"", True)  # No server would take the start of a document.
    # Any other body that is short of its Content-Length was edited or reformatted, not cut.
    return HarBody(data, lost_upload or (short and multipart))


def _looks_cut(data: bytes) -> bool:
    closer = {b"{": b"}", b"[": b"]", b"<": b">"}.get(data[:1], b"")
    return _ends_at_a_limit(data) or not data.rstrip().endswith(closer)


def _ends_at_a_limit(data: bytes) -> bool:
    """Firefox stops at a limit, 1 MiB unless it was changed, and leaves no mark."""
    return len(data) >= _LOWEST_LIMIT and -len(data) % _LOWEST_LIMIT < _LONGEST_CHARACTER


def _in_charset(stored: str, content_type: str, declared: float) -> bytes | None:
    """Exporters store text decoded, and some store binary data as one character for each byte."""
    binary = len(stored) == declared or stored.startswith("\x1f\x8b")
    try:
        if binary:
            return stored.encode("latin-1")
        return bytes(webencodings.encode(stored, charset_of(content_type)))
    except ValueError:
        return None


def _under_coding(body: HarBody, headers: Headers) -> HarBody:
    coding = header(headers, "content-encoding")
    try:
        decompress(body.data, coding)
    except ProtocolError:
        if not body.data.startswith(_COMPRESSED):
            with contextlib.suppress(ProtocolError):  # A coding that we do not know stays as it is.
                return HarBody(compress(body.data, coding), body.missing)
    return body


def _form(params: list[Json], declared: float) -> bytes:
    """Chrome lists the pairs as they were sent; other exporters decode them first."""
    pairs = [(text(param.get("name")), text(param.get("value"))) for param in params]
    verbatim = "&".join(f"{name}={value}" for name, value in pairs)
    encoded = "&".join("=".join(quote_plus(to_bytes(part), "*") for part in pair) for pair in pairs)
    plausible = all(_ALREADY_ENCODED.fullmatch(part) for pair in pairs for part in pair)
    as_sent = len(verbatim) == declared or ("%" in verbatim and len(encoded) != declared)
    return (verbatim if plausible and as_sent else encoded).encode()


def _multipart(params: list[Json], boundary: str) -> HarBody:
    parts, missing = [], False
    for param in params:
        value, file_name = text(param.get("value")), text(param.get("fileName"))
        head = part_head(
            boundary, text(param.get("name")), file_name, text(param.get("contentType"))
        )
        data: bytes | None = to_bytes(value)
        if file_name and (prefix := _DATA_URL.match(value)):
            data = from_base64(value[prefix.end() :])
        if value == "(binary)" or (file_name and not data):  # Chrome's placeholder.
            data, missing = b"", True
        parts.append(to_bytes(head) + b"\r\n\r\n" + (data or b"") + b"\r\n")
    return HarBody(b"".join(parts) + to_bytes(f"--{boundary}--\r\n"), missing)


def part_head(boundary: str, name: str, file_name: str = "", media_type: str = "") -> str:
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="{_quoted(name)}"'
    if file_name:
        head += f'; filename="{_quoted(file_name)}"'
    return f"{head}\r\nContent-Type: {' '.join(media_type.split())}" if media_type else head


def _quoted(name: str) -> str:
    return name.replace('"', "%22").replace("\r", "%0D").replace("\n", "%0A")
