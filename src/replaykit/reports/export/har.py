"""HAR 1.2, written an entry at a time."""

from __future__ import annotations

import base64
import shutil
import tempfile
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, BinaryIO, Final
from urllib.parse import parse_qsl, quote_from_bytes

import orjson

from replaykit.reports.export.addresses import client_address
from replaykit.reports.export.schedule import REPLY_US
from replaykit.reports.export.traffic import Exported, SessionEnd, Traffic
from replaykit.version import __version__

Pairs = Iterable[tuple[bytes, bytes]]

_EPOCH: Final = datetime.fromtimestamp(0, UTC)
_PRINTABLE: Final = bytes(range(0x21, 0x7F))


def write_har(traffic: Traffic, file: BinaryIO) -> None:
    """Each session is a page. Pages follow the entries, so that neither is held in memory."""
    creator = orjson.dumps({"name": "replaykit", "version": __version__})
    file.write(b'{"log":{"version":"1.2","creator":%b,"entries":[' % creator)
    paged: set[int] = set()
    with tempfile.TemporaryFile() as pages:
        for event in traffic:
            if isinstance(event, SessionEnd):
                paged.remove(event.session)
                continue
            file.write((b",\n" if traffic.requests > 1 else b"\n") + orjson.dumps(_entry(event)))
            if event.session not in paged:
                paged.add(event.session)
                pages.write((b",\n" if pages.tell() else b"\n") + orjson.dumps(_page(event)))
        file.write(b'\n],"pages":[')
        pages.seek(0)
        shutil.copyfileobj(pages, file)
    file.write(b"\n]}}\n")


def _moment(exported: Exported) -> str:
    moment = _EPOCH + timedelta(microseconds=exported.start_us)
    return moment.isoformat(timespec="microseconds").replace("+00:00", "Z")


def _page(first: Exported) -> dict[str, Any]:
    return {
        "id": f"session_{first.session}",
        "title": f"Session {first.session}",
        "startedDateTime": _moment(first),
        "pageTimings": {"onContentLoad": -1, "onLoad": -1},
    }


def _entry(exported: Exported) -> dict[str, Any]:
    return {
        "pageref": f"session_{exported.session}",
        "startedDateTime": _moment(exported),
        "time": REPLY_US / 1000,
        "request": _request(exported),
        "response": _response(exported),
        "cache": {},
        "timings": {"send": 0, "wait": REPLY_US / 1000, "receive": 0},
        "comment": exported.step,
        "_clientAddress": client_address(exported.session),
    }


def _request(exported: Exported) -> dict[str, Any]:
    method, target, headers, body = exported.request
    path = quote_from_bytes(target, _PRINTABLE) if target.startswith(b"/") else ""
    query = parse_qsl(path.partition("?")[2], keep_blank_values=True)
    cookies = (pair for line in _all(headers, b"cookie") for pair in line.split(b";"))
    request = {
        "method": method,
        "url": exported.target.origin + path,
        **_message(headers, cookies, body),
        "queryString": [{"name": name, "value": value} for name, value in query],
    }
    if body:
        # HAR gives only replies an encoding; a member of one's own starts with an underscore.
        request["postData"] = _content(headers, body, "_encoding")
    return request


def _response(exported: Exported) -> dict[str, Any]:
    status, headers, body = exported.response
    cookies = (line.partition(b";")[0] for line in _all(headers, b"set-cookie"))
    return {
        "status": status,
        "statusText": exported.response.reason,
        **_message(headers, cookies, body),
        "content": {"size": len(body), **_content(headers, body, "encoding")},
        "redirectURL": _text(b"".join(_all(headers, b"location"))),
    }


def _message(headers: Pairs, cookies: Iterable[bytes], body: bytes) -> dict[str, Any]:
    return {
        "httpVersion": "HTTP/1.1",
        "headers": _listed(headers),
        "cookies": _listed(cookie.strip().partition(b"=")[::2] for cookie in cookies),
        "headersSize": -1,
        "bodySize": len(body),
    }


def _content(headers: Pairs, body: bytes, encoding_key: str) -> dict[str, str]:
    content = {"mimeType": _text(b"".join(_all(headers, b"content-type")[:1]))}
    try:
        return content | {"text": body.decode()}
    except UnicodeDecodeError:
        return content | {"text": base64.b64encode(body).decode(), encoding_key: "base64"}


def _all(headers: Pairs, lower_name: bytes) -> list[bytes]:
    return [value for name, value in headers if name.lower() == lower_name]


def _listed(pairs: Pairs) -> list[dict[str, str]]:
    return [{"name": _text(name), "value": _text(value)} for name, value in pairs]


def _text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")
