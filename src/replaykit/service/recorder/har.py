"""What the recording proxy saw, as a HAR file that is whole after every entry."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from wsproto.frame_protocol import FrameProtocol, Opcode, ParseFailed

from replaykit.errors import InputError
from replaykit.traffic.exchange import Headers, header
from replaykit.version import __version__
from replaykit.wire.compression import decompress
from replaykit.wire.errors import ProtocolError
from replaykit.wire.har import message, name_values, request_text, response_text

MAX_BODY_BYTES = 32 << 20  # More than this passes through unrecorded.

# Counted for each message, so that many tiny ones reach the limit too.
_MESSAGE_OVERHEAD_BYTES = 256
_CLOSING = b"\n]}}\n"


@dataclass
class RecordedBody:
    data: bytearray = field(default_factory=bytearray)
    size: int = 0
    ended: bool = False

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if self.size <= MAX_BODY_BYTES:
            self.data += chunk


class WebSocketLog:
    """The messages of one connection, in the form of Chrome's `_webSocketMessages`."""

    def __init__(self) -> None:
        self.messages: list[dict[str, Any]] = []
        self.cut = False
        self._size = 0
        self._decoders = {"send": FrameProtocol(False, []), "receive": FrameProtocol(True, [])}
        self._parts: dict[str, list[Any]] = {"send": [], "receive": []}

    def add(self, direction: str, data: bytes) -> None:
        self._size += len(data)
        self.cut = self.cut or self._size > MAX_BODY_BYTES
        if self.cut:
            return
        decoder, parts = self._decoders[direction], self._parts[direction]
        decoder.receive_bytes(data)
        try:
            for frame in decoder.received_frames():
                if frame.opcode in (Opcode.TEXT, Opcode.BINARY):
                    parts.append(frame.payload)
                    if frame.message_finished:
                        self._finish(direction, frame.opcode, parts)
        except ParseFailed:
            self.cut = True

    def _finish(self, direction: str, opcode: Opcode, parts: list[Any]) -> None:
        data = "".join(parts) if opcode is Opcode.TEXT else _base64(b"".join(parts))
        self.messages.append(
            {"type": direction, "time": time.time(), "opcode": int(opcode), "data": data}
        )
        self._size += _MESSAGE_OVERHEAD_BYTES
        parts.clear()


@dataclass
class Recording:
    """One exchange as the upstream server saw it."""

    method: str
    url: str
    headers: Headers
    connection: int
    started: float = field(default_factory=time.time)
    body: RecordedBody = field(default_factory=RecordedBody)
    status: int = 0
    reason: str = ""
    reply_headers: Headers = ()
    reply: RecordedBody = field(default_factory=RecordedBody)
    answered: float = 0
    error: str = ""
    websocket: WebSocketLog | None = None

    @property
    def cut(self) -> bool:
        too_large = max(self.body.size, self.reply.size) > MAX_BODY_BYTES
        return too_large or bool(self.websocket and self.websocket.cut)


class HarWriter:
    """Writes each entry over the closing brackets, and then closes the JSON again."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path = path
        self.entries = 0
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if overwrite and path.is_file():
                path.unlink()  # Writing into the old file would keep its permissions.
            self._file = open(path, "xb", 0, opener=_private)  # noqa: SIM115
        except OSError as error:
            if isinstance(error, FileExistsError) and path.is_file():
                fix = "choose another name with -o, or replace it with --force"
                raise InputError("the file already exists", str(path), fix) from None
            raise self._unwritable(error) from None
        self._end = 0
        creator = json.dumps({"name": "replaykit", "version": __version__})
        self._append(f'{{"log": {{"version": "1.2", "creator": {creator}, "entries": [')

    def write(self, recording: Recording) -> None:
        self._append((",\n" if self.entries else "\n") + json.dumps(_entry(recording)))
        self.entries += 1

    def close(self) -> None:
        self._file.close()

    def _append(self, text: str) -> None:
        try:
            self._write_at_end(text.encode() + _CLOSING)
        except OSError as error:
            with contextlib.suppress(OSError):  # Keep the earlier entries readable.
                self._file.truncate(self._end)
                self._write_at_end(_CLOSING)
            raise self._unwritable(error) from None
        self._end += len(text)

    def _write_at_end(self, data: bytes) -> None:
        self._file.seek(self._end)
        while data:
            data = data[self._file.write(data) :]

    def _unwritable(self, error: OSError) -> InputError:
        fix = "check the path, the folder's permissions and free space"
        return InputError(f"cannot write the HAR: {error.strerror}", str(self.path), fix)


def _private(name: str, flags: int) -> int:
    return os.open(name, flags, 0o600)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _entry(recording: Recording) -> dict[str, Any]:
    now = time.time()
    answered = recording.answered or now
    wait, receive = (
        round(max(seconds, 0) * 1000, 3)
        for seconds in (answered - recording.started, now - answered)
    )
    started = datetime.fromtimestamp(recording.started, UTC).isoformat(timespec="microseconds")
    entry = {
        "startedDateTime": started,
        "time": round(wait + receive, 3),
        "request": _request(recording),
        "response": _response(recording),
        "cache": {},
        "timings": {"send": 0, "wait": wait, "receive": receive},
        "connection": f"c{recording.connection}",
    }
    if recording.websocket:
        entry["_webSocketMessages"] = recording.websocket.messages
    return entry


def _request(recording: Recording) -> dict[str, Any]:
    body, query = recording.body, parse_qsl(recording.url.partition("?")[2], True)
    request: dict[str, Any] = {"method": recording.method, "url": recording.url}
    request |= message(recording.headers, body.size) | {"queryString": name_values(query)}
    if body.ended and 0 < body.size <= MAX_BODY_BYTES:
        content_type = {"mimeType": header(recording.headers, "content-type")}
        return request | {"postData": content_type | request_text(bytes(body.data))}
    return request


def _response(recording: Recording) -> dict[str, Any]:
    headers, body = recording.reply_headers, recording.reply
    content_type = header(headers, "content-type")
    content: dict[str, Any] = {"size": body.size, "mimeType": content_type}
    if body.size <= MAX_BODY_BYTES and (body.ended or "event-stream" in content_type):
        with contextlib.suppress(ProtocolError):
            data = decompress(bytes(body.data), header(headers, "content-encoding"))
            content |= {"size": len(data)} | response_text(data)
    return {
        "status": recording.status,
        "statusText": recording.reason,
        **message(headers, body.size),
        "content": content,
        "redirectURL": header(headers, "location"),
        "_error": recording.error or None,
    }
