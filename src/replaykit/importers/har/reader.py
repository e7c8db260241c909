"""Find a HAR's entries and stream them as exchanges."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from replaykit.importers.har.entry import EntryReader
from replaykit.importers.har.gaps import fill_gaps
from replaykit.importers.har.loose import text
from replaykit.importers.json_stream import DamagedJsonError, JsonStream
from replaykit.importers.reading import Reading
from replaykit.importers.streams import UnusableError
from replaykit.traffic.exchange import Exchange

_CREDENTIALS = frozenset({"cookie", "set-cookie", "authorization"})
_EXPORT_AGAIN = "export it again from the browser's network panel or the proxy"

_ENTRY_MEMBERS = ("request", "response", "startedDateTime")


def _holds_log_entries(stream: JsonStream) -> bool:
    """Log consoles call their results `entries` too."""
    with contextlib.suppress(DamagedJsonError):
        first = next(stream.items(), None)
        return isinstance(first, dict) and bool(first) and first.keys().isdisjoint(_ENTRY_MEMBERS)
    return False


def is_har(head: bytes) -> bool:
    stream = JsonStream(iter([head.decode(errors="replace")]))
    with contextlib.suppress(DamagedJsonError):
        for key in stream.keys():  # noqa: SIM118
            if key == "entries":
                return not _holds_log_entries(stream)
            if key == "log" and stream.next_character() == "{":
                for inner in stream.keys():  # noqa: SIM118
                    if inner in ("entries", "creator", "pages"):
                        return True
                    stream.value()
            else:
                stream.value()
    return False


def read_har(texts: Iterator[str], reading: Reading) -> Iterator[Exchange]:
    return fill_gaps(_as_recorded(texts, reading), reading.stats)


def _as_recorded(texts: Iterator[str], reading: Reading) -> Iterator[Exchange]:
    archive, entries = _Archive(JsonStream(texts)), EntryReader(reading)
    number, credentials_seen = 0, False
    try:
        for number, entry in enumerate(archive.entries(), 1):
            for exchange in entries.read(entry, number):
                credentials_seen = credentials_seen or _has_credentials(exchange)
                yield exchange
    except DamagedJsonError as error:
        if not number:
            raise UnusableError(f"the HAR {error}", reading.name, _EXPORT_AGAIN) from None
        reading.note_damage(str(error))
    if not number:
        raise UnusableError("the HAR has no entries", reading.name, _EXPORT_AGAIN)
    reading.note_format("har")
    entries.note_clock()
    if archive.creator == "WebInspector" and not credentials_seen:
        reading.stats.warn(
            f"{reading.name} is a Chrome export with no cookies or Authorization headers, which "
            "Chrome removes by default. If the app has a login, turn on 'Allow to generate HAR "
            "with sensitive data' in the DevTools settings and export it again."
        )


def _has_credentials(exchange: Exchange) -> bool:
    headers = exchange.headers + exchange.reply_headers
    return any(name.lower() in _CREDENTIALS for name, _ in headers)


class _Archive:
    def __init__(self, stream: JsonStream) -> None:
        self._stream = stream
        self.creator = ""

    def entries(self) -> Iterator[Any]:
        while self._stream.next_character():  # Several archives may have been joined by `cat`.
            yield from self._entries_of_object(outermost=True)

    def _entries_of_object(self, outermost: bool) -> Iterator[Any]:
        stream = self._stream
        for key in stream.keys():  # noqa: SIM118
            opener = stream.next_character()
            if key == "entries" and opener == "[":
                yield from stream.items()
            elif key == "log" and opener == "{" and outermost:
                yield from self._entries_of_object(outermost=False)
            elif opener == "[":
                for _ in stream.items():
                    pass
            elif isinstance(value := stream.value(), dict) and key == "creator":
                self.creator = text(value.get("name"))
