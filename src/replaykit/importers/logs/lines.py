"""Recognise one line, whatever its format and whatever it is wrapped in."""

from __future__ import annotations

import functools
import re
from typing import Any

from replaykit.importers.logs.common import parse_common
from replaykit.importers.logs.format_strings import FormatString
from replaykit.importers.logs.json_logs import JsonParser, load_object
from replaykit.importers.logs.proxies import parse_aws, parse_envoy, parse_haproxy
from replaykit.importers.logs.record import Parser, Record
from replaykit.importers.logs.w3c import W3cParser
from replaykit.importers.logs.wrappers import MAX_LINE_CHARS, Unwrapper
from replaykit.importers.options import JSON_LOG_FORMATS, ReadOptions
from replaykit.importers.request_parts import encodable

NOTHING = Record("", {})  # A blank line, a directive, or the first part of a split line.
TOO_LONG = Record("", {}, left_out="line_too_long")

_MAX_WRAPPERS = 5
_CADDY_CONSOLE = re.compile(r"([^\t]+)\t\w+\thttp\.log\.access\S*\t[^\t]+\t(?=\{)")


class LineParser:
    def __init__(self, options: ReadOptions) -> None:
        wanted = (options.format or "").lower()
        self.unwrapper = Unwrapper()
        self._w3c = W3cParser()
        self._json: JsonParser | None = None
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
        if wanted in ("", "nginx", "envoy", "istio", "traefik", "cloudfront", *JSON_LOG_FORMATS):
            self._json = JsonParser(options.field_map, wanted)
        if wanted in ("", "combined", "nginx", "apache", "ingress-nginx", "traefik"):
            self.common_dialect = wanted or "combined"
            self._parsers.append(functools.partial(parse_common, dialect=self.common_dialect))

    def parse(self, line: str, wrappers: int = 0) -> Record | None:
        """The innermost reading wins, since a wrapper's prefix could pass for a first column."""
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
            return self.parse_object(entry, wrappers) or (None if self._json else self._text(line))
        inner = self.unwrapper.from_text(line)
        if inner is not None and (record := self.parse(inner, wrappers + 1)):
            return record
        return self._text(line.rstrip(" ")) or self._prefixed_json(line)

    def parse_object(self, entry: dict[str, Any], wrappers: int = 0) -> Record | None:
        if self._json and (record := self._json.parse(entry)):
            return record
        inner = self.unwrapper.from_json(entry) if wrappers <= _MAX_WRAPPERS else None
        if isinstance(inner, dict):
            return self.parse_object(inner, wrappers + 1)
        return None if inner is None else self.parse(encodable(inner), wrappers + 1)

    def _text(self, line: str) -> Record | None:
        for index, parser in enumerate(self._parsers):
            if record := parser(line):
                if index:  # The next line is most likely of the same format.
                    self._parsers.insert(0, self._parsers.pop(index))
                return record
        return None

    def _prefixed_json(self, line: str) -> Record | None:
        """JSON after a prefix that we do not know, or after the time of Caddy's console format."""
        start = line.find('{"')
        if start < 1 or not self._json or not (entry := load_object(line[start:])):
            return None
        if console := _CADDY_CONSOLE.match(line):
            entry["ts"] = console[1]
        return self._json.parse(entry)
