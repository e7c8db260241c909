"""The W3C extended format, as IIS and CloudFront write it."""

from __future__ import annotations

import re
from urllib.parse import unquote

from replaykit.importers.logs.record import Fields, LogRecord, header_field, present

_COLUMNS = {
    "c-ip": "client",
    "cs-method": "method",
    "cs-uri": "url",
    "cs-uri-stem": "path",
    "cs-uri-query": "query",
    "cs-username": "user",
    "cs-host": "host",
    "cs-version": "version",
    "cs-protocol": "scheme",
    "cs-protocol-version": "version",
    "s-port": "port",
    "sc-status": "status",
    "sc-bytes": "reply_size",
    "sc-content-type": "reply_type",
    "x-forwarded-for": "forwarded_for",
    "x-edge-result-type": "cache",
}
# As the Advanced Logging module of IIS names them.
_RENAMED = {"date-local": "date", "time-local": "time", "timetakenms": "time-taken"}
_HEADER_COLUMN = re.compile(r"cs\((.+)\)")
_CELL = re.compile(r'"((?:[^"]|"")*+)"(?!\S)|(\S+)')
_URL_WITHOUT_SCHEME = re.compile(r"[\w-]+(?:\.[\w-]+)+(?::\d+)?/")
_REFERER = re.compile(r" (https?://\S+)")
_TIME = re.compile(r"[\d:.]+")
# Lines can still be read after `grep` has dropped the header, since IIS keeps its columns in order.
_IIS_LINE = re.compile(
    r"(\d{4}-\d\d-\d\d) ([\d:]{8}) (?:\S+ ){0,3}?([A-Z_-]{3,}) (/\S*) (\S+) (\d+) (\S+) (\S+) "
    r"(?:(HTTP/\S+) )?(\S+) (?:\S+ ){0,3}?([1-5]\d\d) \d+ \d+ (?:(\d+) \d+ )?(\d+)"
    r"(?: (\d+\.[\d.,+]+)| \S+)?$"
)
_IIS_COLUMNS = (
    "date time cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip cs-version "
    "cs(user-agent) sc-status sc-bytes time-taken x-forwarded-for"
)
_CLOUDFRONT_LINE = re.compile(r"\d{4}-\d\d-\d\d\t[\d:]{8}\t[A-Z]{3}[\w-]*\t\d+\t")
_CLOUDFRONT_COLUMNS = (
    "date time x-edge-location sc-bytes c-ip cs-method cs(host) cs-uri-stem sc-status cs(referer) "
    "cs(user-agent) cs-uri-query cs(cookie) x-edge-result-type x-edge-request-id x-host-header "
    "cs-protocol cs-bytes time-taken x-forwarded-for ssl-protocol ssl-cipher "
    "x-edge-response-result-type cs-protocol-version"
)


class W3cParser:
    """Remembers the last `#Fields` directive, which may change within a file."""

    def __init__(self) -> None:
        self._columns: list[str] = []
        self._date = ""
        self._zone = "Z"

    def read_directive(self, line: str) -> None:
        name, _, value = line[1:].partition(":")
        if name.strip().lower() == "fields":
            columns = value.lower().split()
            self._zone = "" if "time-local" in columns and "time" not in columns else "Z"
            self._columns = columns if "time" in columns else [_RENAMED.get(c, c) for c in columns]
        elif name.strip().lower() == "date":
            self._date = value.strip().partition(" ")[0]

    def parse(self, line: str) -> LogRecord | None:
        if not (self._columns or _CLOUDFRONT_LINE.match(line)):
            return _iis_without_header(line)
        columns = self._columns or _CLOUDFRONT_COLUMNS.split()
        cells = line.split("\t") if "\t" in line else line.split()
        if '"' in line and (len(cells) != len(columns) or ("\t" not in line and ' "' in line)):
            cells = [bare or quoted.replace('""', '"') for quoted, bare in _CELL.findall(line)]
        extra = len(cells) - len(columns)
        if extra < 0 or (extra and "x-edge-location" not in columns):
            return None
        cells_by_column = present(dict(zip(columns, cells, strict=False)))
        cells_by_column.setdefault("date", self._date)
        if "time" in columns and not _TIME.fullmatch(cells_by_column.get("time", "")):
            return None
        return w3c_record(cells_by_column, "x-edge-location" in columns, self._zone)


def _iis_without_header(line: str) -> LogRecord | None:
    if not (match := _IIS_LINE.match(line)):
        return None
    cells = dict(zip(_IIS_COLUMNS.split(), match.groups(), strict=True))
    if referer := _REFERER.search(line, match.end(10)):
        cells["cs(referer)"] = referer[1]
    return w3c_record(present(cells), cloudfront=False)


def w3c_record(cells: dict[str, str], cloudfront: bool, zone: str = "Z") -> LogRecord:
    fields: Fields = {}
    for column, value in cells.items():
        if name := _COLUMNS.get(column):
            fields[name] = value
        elif header := _HEADER_COLUMN.fullmatch(column):
            fields[header_field(header[1])] = value
    fields["end"] = cells.get("timestamp(ms)") or f"{cells.get('date')} {cells.get('time')}{zone}"
    if _URL_WITHOUT_SCHEME.match(fields.get("url", "")):
        fields["host"], _, path = fields["url"].partition("/")
        fields["url"] = "/" + path
    took = cells.get("time-taken", "")
    fields["duration_s" if cloudfront or "." in took else "duration_ms"] = took
    if cloudfront:
        fields["host"] = cells.get("x-host-header") or fields.get("host", "")
        undo_cloudfront(fields)
    else:
        _undo_iis(fields)
    return LogRecord("cloudfront" if cloudfront else "w3c", present(fields))


def undo_cloudfront(fields: Fields) -> None:
    for name, value in fields.items():
        if "%" in value:
            fields[name] = unquote(value, errors="surrogateescape")
    agent = fields.get("header.User-Agent", "")
    if "%20" in agent and " " not in agent:  # Older logs encode it twice.
        fields["header.User-Agent"] = unquote(agent, errors="surrogateescape")
    fields["forwarded_for"] = fields.get("forwarded_for", "").replace("\\x20", " ")


def _undo_iis(fields: Fields) -> None:
    """IIS writes a plus for a space. Only where a plus is unlikely can that be undone."""
    for name in ("header.User-Agent", "forwarded_for"):
        fields[name] = fields.get(name, "").replace("+", " ")
    fields["header.Cookie"] = fields.get("header.Cookie", "").replace(";+", "; ")
