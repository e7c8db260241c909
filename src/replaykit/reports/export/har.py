"""HAR 1.2, written an entry at a time."""

from __future__ import annotations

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
from replaykit.wire.har import message, name_values, request_text, response_text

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
        "queryString": name_values(query),
    }
    if body:
        request["postData"] = _media_type(headers) | request_text(body)
    return request


def _response(exported: Exported) -> dict[str, Any]:
    status, headers, body = exported.response
    cookies = (line.partition(b";")[0] for line in _all(headers, b"set-cookie"))
    return {
        "status": status,
        "statusText": exported.response.reason,
        **_message(headers, cookies, body),
        "content": {"size": len(body), **_media_type(headers), **response_text(body)},
        "redirectURL": _text(b"".join(_all(headers, b"location"))),
    }


def _message(headers: Pairs, cookies: Iterable[bytes], body: bytes) -> dict[str, Any]:
    pairs = (cookie.strip().partition(b"=")[::2] for cookie in cookies)
    return message(_decoded(headers), len(body), _decoded(pairs))


def _media_type(headers: Pairs) -> dict[str, str]:
    return {"mimeType": _text(b"".join(_all(headers, b"content-type")[:1]))}


def _decoded(pairs: Pairs) -> list[tuple[str, str]]:
    return [(_text(name), _text(value)) for name, value in pairs]


def _all(headers: Pairs, lower_name: bytes) -> list[bytes]:
    return [value for name, value in headers if name.lower() == lower_name]


def _text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")
