"""Recognise one line, whatever its format and whatever it is wrapped in."""

from __future__ import annotations

import functools
import re
from typing import Any

from replaykit.importers.logs.common import parse_common
from replaykit.importers.logs.format_strings import FormatString
from replaykit.importers.logs.guess import guess_from_values, parse_by_guess, time_in
from replaykit.importers.logs.json_logs import JsonEntry, JsonParser, as_text, load_object
from replaykit.importers.logs.keyed.pairs import pairs_in
from replaykit.importers.logs.proxies import parse_aws, parse_envoy, parse_haproxy
from replaykit.importers.logs.record import (
    DURATIONS,
    MENTIONS_A_METHOD,
    TIMES,
    Fields,
    LogRecord,
    Parser,
    format_rank,
)
from replaykit.importers.logs.w3c import W3cParser
from replaykit.importers.logs.wrappers import MAX_LINE_CHARS, Unwrapper
from replaykit.importers.options import JSON_LOG_FORMATS, PAIR_LOG_FORMATS, ReadOptions
from replaykit.importers.request_parts import encodable

NOTHING = LogRecord("", {})  # A blank line, a directive, or the first part of a split line.
TOO_LONG = LogRecord("", {}, left_out="line_too_long")

_MAX_WRAPPERS = 5
_SHORTEST_LINE = 16
_WITH_JSON = ("", "nginx", "envoy", "istio", "traefik", "cloudfront", *JSON_LOG_FORMATS)
_CADDY_CONSOLE = re.compile(r"([^\t]+)\t\w+\thttp\.log\.access\S*\t[^\t]+\t(?=\{)")


class LineParser:
    def __init__(self, options: ReadOptions) -> None:
        wanted = self._wanted = (options.format or "").lower().removeprefix("csv")
        self.guesses = False  # Whether a line in no known format may be read by `guess`.
        self.saw_keys = False
        self.unwrapper = Unwrapper()
        self._w3c = W3cParser()
        self.keyed = JsonParser(options.field_map, wanted)
        self._reads_json = wanted in _WITH_JSON and not options.log_format
        self._reads_pairs = wanted in ("", *PAIR_LOG_FORMATS) and not options.log_format
        self._has_map = bool(options.field_map)
        self._line_key = ""  # The key that held the last line.
        self.common_dialect = ""  # Set when lines in the common log format are to be read.
        parsers: dict[tuple[str, ...], Parser] = {
            ("envoy", "istio"): parse_envoy,
            ("haproxy",): parse_haproxy,
            ("aws-alb", "aws-elb"): parse_aws,
            ("w3c", "cloudfront"): self._w3c.parse,
        }
        self._parsers = [way for names, way in parsers.items() if not wanted or wanted in names]
        if options.log_format:
            self._parsers = [FormatString(options.log_format).parse]
            return
        if wanted in ("", "combined", "nginx", "apache", "ingress-nginx", "traefik"):
            self.common_dialect = wanted or "combined"
            self._parsers.append(functools.partial(parse_common, dialect=self.common_dialect))

    def parse(self, line: str, wrappers: int = 0) -> LogRecord | None:
        """Read a line; None if no format fits.

        `wrappers` counts those already taken off. Wrappers are taken off first, since a wrapper's
        prefix could pass for a first column.
        """
        if len(line) > MAX_LINE_CHARS:
            return TOO_LONG
        line = line.lstrip(" \t\0\ufeff").rstrip("\r\n")
        if not line.strip():
            return NOTHING
        if wrappers > _MAX_WRAPPERS:
            return None
        if line[0] == "#":
            self._w3c.read_directive(line)
            return NOTHING
        if line[0] == "{" and (entry := load_object(line.rstrip(", "))):
            record = self.parse_object(entry, wrappers)
            return record or (None if self._reads_json else self._text(line))
        inner = self.unwrapper.from_text(line)
        record = None if inner is None else self.parse(inner, wrappers + 1)
        if record and not record.caveat:
            return _timed_by(line[: len(line) - len(inner or "")], record)
        if record and format_rank(record.format):
            return record
        line = line.rstrip(" ")
        if known := self._text(line) or self._prefixed_json(line) or self._pairs(line):
            return known
        if record:
            return _timed_by(line, record)
        return parse_by_guess(line, needs_time=not wrappers) if self.guesses else None

    def parse_object(
        self, entry: dict[str, Any], wrappers: int = 0, kind: str = "json"
    ) -> LogRecord | None:
        """An entry may hold a whole line, or a value for each field, or both."""
        if "stream" in entry and "log" in entry and len(entry) <= 4:
            if (line := self.unwrapper.from_json(entry)) is not None:
                record = self.parse(encodable(line), wrappers + 1)
                return record and _timed_by(as_text(entry.get("time")), record)
        found = self.keyed.read(entry, kind)
        own = LogRecord(found.format, found.fields) if found.format and self._reads_json else None
        if own and not found.line_keys:
            return own
        inner = self._line_in(found, wrappers, has_no_fields=own is None)
        if inner and format_rank(inner.format) >= format_rank(own.format if own else ""):
            return _completed(inner, found) if inner.format else inner
        if own is None:
            self.saw_keys = True
            if self.guesses:
                texts = {key: as_text(value) for key, value in found.values.items()}
                return guess_from_values(texts, found.fields)
        return own

    def _line_in(self, found: JsonEntry, wrappers: int, has_no_fields: bool) -> LogRecord | None:
        """Read a whole log line that an entry holds under a key such as `message`."""
        best = None
        for key in found.line_keys:
            text = found.values[key]
            if isinstance(text, list) and len(text) == 1:
                text = text[0]
            if not isinstance(text, str) or not text:
                continue
            is_expected = has_no_fields and (key in (self._line_key, "log") or text[0] in "#{")
            if not (is_expected or (len(text) > _SHORTEST_LINE and MENTIONS_A_METHOD.search(text))):
                continue
            if key == "log" and (joined := self.unwrapper.from_json(found.values)) is not None:
                text = joined
            record = self.parse(encodable(text), wrappers + 1)
            if record and record.format and not record.caveat:
                self._line_key = key
                return record
            best = best if best and best.format else record or best
        return best

    def _text(self, line: str) -> LogRecord | None:
        for index, parser in enumerate(self._parsers):
            if record := parser(line):
                if index:  # The next line is most likely of the same format.
                    self._parsers.insert(0, self._parsers.pop(index))
                return record
        return None

    def _prefixed_json(self, line: str) -> LogRecord | None:
        """JSON after a prefix that we do not know, or after the time of Caddy's console format."""
        start = line.find('{"')
        if start < 1 or not self._reads_json or not (entry := load_object(line[start:])):
            return None
        if console := _CADDY_CONSOLE.match(line):
            entry["ts"] = console[1]
        record = self.keyed.parse(entry)
        return record and _timed_by(line[:start], record)

    def _pairs(self, line: str) -> LogRecord | None:
        may_be_one = self.guesses or self._has_map or MENTIONS_A_METHOD.search(line)
        if not (self._reads_pairs and may_be_one and (pairs := pairs_in(line))):
            return None
        found = self.keyed.read(pairs[1], "logfmt")
        self.saw_keys |= not found.format and len(pairs[1]) > 2
        # An app also names the method and the path when a request begins, or in an error.
        if not found.format or not (found.mapped or "status" in found.fields):
            return None
        if self._wanted and found.format != self._wanted:
            return None
        return _timed_by(pairs[0], LogRecord(found.format, found.fields))


def _has_time(fields: Fields) -> bool:
    return "time" in fields or "end" in fields or "start" in fields


def _timed_by(prefix: str, record: LogRecord) -> LogRecord:
    """A line with no time of its own has that of its wrapper."""
    if record.format and not _has_time(record.fields) and (time := time_in(prefix)):
        record.fields["time"] = time
    return record


def _completed(line: LogRecord, around: JsonEntry) -> LogRecord:
    """The line, with what only the entry around it knows, and with what the user has mapped."""
    fields = line.fields
    for group in (TIMES, DURATIONS, ("cache",)) if around.format else (TIMES,):
        if around.mapped.intersection(group) or not fields.keys() & group:
            fields = {name: value for name, value in fields.items() if name not in group}
            fields |= {name: around.fields[name] for name in group if name in around.fields}
    chosen = {name: around.fields[name] for name in around.mapped if name in around.fields}
    return line._replace(fields=fields | chosen)
