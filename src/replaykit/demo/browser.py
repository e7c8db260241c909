"""An HTTP client that keeps cookies, and records what it sends and gets as HAR entries."""

from __future__ import annotations

import http.client
import json
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from http.cookies import SimpleCookie
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from replaykit.files import write_file
from replaykit.version import __version__
from replaykit.wire.har import message, name_values

CREATOR = "replaykit demo"
HOST = "shop.example"
_JSON = "application/json"


class DemoBrowser:
    def __init__(self, connection: http.client.HTTPConnection) -> None:
        self._connection = connection
        self._cookies = SimpleCookie()
        self.entries: list[dict[str, Any]] = []
        self.secrets: dict[str, str] = {}

    def fetch(
        self, method: str, path: str, body: str = "", headers: dict[str, str] | None = None
    ) -> str:
        headers = {"Host": HOST, "User-Agent": "Mozilla/5.0", **(headers or {})}
        if self._cookies:
            headers["Cookie"] = "; ".join(f"{c.key}={c.value}" for c in self._cookies.values())
        started, began = datetime.now(UTC), time.perf_counter()
        self._connection.request(method, path, body or None, headers)
        reply = self._connection.getresponse()
        text = reply.read().decode()
        took_ms = round((time.perf_counter() - began) * 1000, 3)
        if reply.status >= 400:
            raise RuntimeError(f"the shop answered {method} {path} with {reply.status}")
        self._cookies.load(reply.headers.get("Set-Cookie", ""))
        self.secrets |= {f"{c.key} cookie": c.value for c in self._cookies.values()}
        self.entries.append(
            {
                "startedDateTime": started.isoformat(timespec="milliseconds"),
                "time": took_ms,
                "request": _har_request(method, path, headers, body),
                "response": _har_response(reply, text),
                "cache": {},
                "timings": {"send": 0, "wait": took_ms, "receive": 0},
            }
        )
        return text

    def get_json(self, path: str, headers: dict[str, str] | None = None) -> Any:
        return json.loads(self.fetch("GET", path, headers=headers))

    def post_json(self, path: str, body: dict[str, Any], headers: dict[str, str]) -> Any:
        text = json.dumps(body, separators=(",", ":"))
        return json.loads(self.fetch("POST", path, text, {**headers, "Content-Type": _JSON}))


def write_har(har: Path, entries: Iterable[dict[str, Any]]) -> None:
    creator = {"name": CREATOR, "version": __version__}
    in_order = sorted(entries, key=lambda entry: entry["startedDateTime"])
    log = {"version": "1.2", "creator": creator, "entries": in_order}
    write_file(har, json.dumps({"log": log}, indent=1), mode=0o600)


def _har_request(method: str, path: str, headers: dict[str, str], body: str) -> dict[str, Any]:
    request = {
        "method": method,
        "url": f"http://{HOST}{path}",
        "queryString": name_values(parse_qsl(urlsplit(path).query)),
        **message(headers.items(), len(body.encode())),
    }
    if body:
        request["postData"] = {"mimeType": headers["Content-Type"], "text": body}
    return request


def _har_response(reply: http.client.HTTPResponse, text: str) -> dict[str, Any]:
    kind = reply.headers.get("Content-Type", "")
    return {
        "status": reply.status,
        "statusText": reply.reason,
        "content": {"size": len(text.encode()), "mimeType": kind, "text": text},
        "redirectURL": reply.headers.get("Location", ""),
        **message(reply.getheaders(), len(text.encode())),
    }
