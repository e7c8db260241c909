"""A parser made from the user's own nginx, Apache or Envoy format string."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from replaykit.errors import InputError
from replaykit.importers.logs.escapes import unescape_backslashes, unescape_json
from replaykit.importers.logs.keyed.names import meanings, unit_in
from replaykit.importers.logs.record import Fields, LogRecord, header_field, present
from replaykit.importers.logs.variables import NGINX_VARIABLES, nginx_field


class _Slot(NamedTuple):
    """One variable of a format string."""

    field: str  # "" for a value that we have no use for.
    shape: str = ""  # A regex; by default, anything up to the text that follows.
    layout: str = ""  # For strptime.
    rank: int = 0  # Of two slots for one field, the lower wins.


# One value or several, as nginx joins those of several upstreams.
_LIST = r"[^\s,]*?(?:(?:, | : )[^\s,]+?)*?(?! : )"
_SHAPES = {
    "client": _LIST,
    "forwarded_for": _LIST,
    "status": r"\d{1,3}|-|",
    "method": r"\S*?",
    "host": r"\S*?",
}
_STRFTIME_SHORTHANDS = {"%T": "%H:%M:%S", "%F": "%Y-%m-%d", "%D": "%m/%d/%y", "%R": "%H:%M"}
_NGINX = re.compile(r"\$(?:\{(\w+)\}|(context(?:\.\w+)+|\w+))")  # $context is API Gateway's.
_NGINX_DIRECTIVE = re.compile(
    r"""(?s)(?:log_format\s+\S+\s+)?(?:escape=(\w+)\s+)?(['"].*['"])\s*;?"""
)
_NGINX_PIECE = re.compile(r"""(?s)'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
_APACHE = re.compile(r"%[<>]?!?[\d,]*(?:\{([^}]*)\})?[<>]?(\^[A-Za-z]{2}|[A-Za-z])")
_APACHE_DIRECTIVE = re.compile(r'(?is)(?:LogFormat|CustomLog\s+\S+)\s+"(.*)"(?:\s+[\w-]+)?')
_APACHE_LETTERS = {
    "a": "client", "h": "client", "u": "user", "r": "request", "s": "status", "m": "method",
    "U": "path", "q": "query", "H": "version", "v": "host", "V": "host", "p": "port",
    "D": "duration_us", "b": "reply_size", "B": "reply_size",
}  # fmt: skip
_ENVOY = re.compile(r"%([A-Z][A-Z0-9_]{2,})(?:\((.*?)\))?(?::\d+)?%")
_ENVOY_OPERATORS = {
    "PROTOCOL": "version", "RESPONSE_CODE": "status", "DURATION": "duration_ms", "PATH": "url",
    "BYTES_RECEIVED": "body_size", "BYTES_SENT": "reply_size", "CONNECTION_ID": "connection",
    "DOWNSTREAM_REMOTE_ADDRESS": "client", "DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT": "client",
}  # fmt: skip


class FormatString:
    def __init__(self, text: str) -> None:
        text = text.strip()
        self._unescape: Callable[[str], str] = unescape_backslashes
        if _ENVOY.search(text):
            self._name, self._unescape = "envoy", str
            parts = _split(text.removesuffix("\\n"), _ENVOY, _envoy_slot)
        elif _NGINX.search(text):
            self._name = "nginx"
            parts = _split(self._without_nginx_directive(text), _NGINX, _nginx_slot)
        else:
            self._name = "apache"
            directive = _APACHE_DIRECTIVE.fullmatch(text)
            parts = _split(directive[1] if directive else text, _APACHE, _apache_slot)
        parts = _join_times(parts)
        slots = [part for part in parts if isinstance(part, _Slot)]
        names = {slot.field for slot in slots}
        if "request" not in names and not ("method" in names and names & {"url", "path"}):
            raise InputError(
                "the log format has no request line, nor a method and a path",
                "--log-format",
                "paste the server's format in single quotes, so that the shell leaves $ alone",
            )
        self._has_query = "query" in names
        self._pattern = re.compile("".join(_regex(parts, escaped=self._name != "envoy")))
        self._slots = sorted(enumerate(slots, 1), key=lambda item: -item[1].rank)

    def parse(self, line: str) -> LogRecord | None:
        if not (match := self._pattern.match(line)):
            return None
        fields: Fields = {"query": "?"} if self._has_query else {}
        for group, slot in self._slots:
            if slot.field and (value := match[group]) not in ("", "-"):
                fields[slot.field] = self._unescape(value)
                if slot.layout:
                    fields["time_layout"] = slot.layout
        return LogRecord(self._name, present(fields))

    def _without_nginx_directive(self, text: str) -> str:
        escape = ""
        directive = _NGINX_DIRECTIVE.fullmatch(text)
        if directive and (text[0] != '"' or text.endswith(";")):
            pieces = _NGINX_PIECE.findall(directive[2])
            escape, text = directive[1], "".join(single or double for single, double in pieces)
        if escape == "json" or (not escape and text.startswith("{")):
            self._unescape = unescape_json
        elif escape == "none":
            self._unescape = str
        return text


def _split(
    text: str, variable: re.Pattern[str], slot_for: Callable[[re.Match[str]], _Slot]
) -> list[str | _Slot]:
    """Literal text and slots in turn, starting and ending with text."""
    text = text.replace('\\"', '"').replace("\\t", "\t")
    parts: list[str | _Slot] = []
    position = 0
    for match in variable.finditer(text):
        parts += [text[position : match.start()].replace("%%", "%"), slot_for(match)]
        position = match.end()
    return [*parts, text[position:].rstrip()]


def _nginx_slot(match: re.Match[str]) -> _Slot:
    name = match[1] or match[2]
    if name.startswith("context."):
        return _named_slot(name)
    shapes = {"time_local": r"\S+ [+-]\d{4}", "time_iso8601": r"\S{20,32}", "is_args": r"\??"}
    shape = _LIST if name.startswith("upstream_") else shapes.get(name, "")
    rank = list(NGINX_VARIABLES).index(name) if name in NGINX_VARIABLES else 0
    return _Slot(nginx_field(name), shape, rank=rank)


def _named_slot(variable: str) -> _Slot:
    """A variable of API Gateway or Fastly. Its name is interpreted as a JSON key's would be."""
    if variable.startswith("context.requestTime"):
        is_epoch = variable.endswith("Epoch")
        return _Slot("start", r"\d+" if is_epoch else r"\S+ [+-]\d{4}", rank=not is_epoch)
    field, rank = next(iter(meanings(variable)), ("", 0))
    if field == "duration":
        field += "_" + (unit_in(variable) or "ms")
    if variable.endswith(("protocol", "proto")):
        field = "version"
    return _Slot(field, r"(?:[A-Z]+ )?\S*?" if variable.endswith("routeKey") else "", rank=rank)


def _apache_slot(match: re.Match[str]) -> _Slot:
    argument, letter = match[1] or "", match[2]
    if letter == "t":
        field = "end" if argument.startswith("end") else "start"
        layout = re.sub(r"^(?:begin|end):?", "", argument)
        if layout in ("", "sec", "msec", "usec"):
            return _Slot(field, r"\d+" if layout else r"\[[^\]]+\]")
        return _time_slot(field, "%f" if layout.endswith("sec_frac") else layout)
    if letter == "V" and argument:
        variable = argument.rpartition("(")[2].rstrip(")")
        if variable.startswith("req.http."):
            return _Slot(header_field(variable[9:]))
        return _Slot("cache") if variable == "fastly_info.state" else _named_slot(variable)
    if letter == "T":
        return _Slot(f"duration_{argument or 's'}")
    if letter == "i":
        return _Slot(header_field(argument))
    if letter == "C":
        return _Slot("cookie." + argument)
    if letter == "o":
        return _Slot("reply_type" if argument.lower() == "content-type" else "")
    if letter == "O":  # It counts the headers too, so %b is the better.
        return _Slot("reply_size", rank=2)
    if letter == "p" and argument == "remote":
        return _Slot("")
    return _Slot(_APACHE_LETTERS.get(letter, ""), r"(?:\?\S*?)?" if letter == "q" else "", rank=1)


def _envoy_slot(match: re.Match[str]) -> _Slot:
    operator, argument = match[1], match[2] or ""
    if operator in ("START_TIME", "START_TIME_LOCAL"):
        layout = re.sub(r"%E[\d*]S", "%S.%f", re.sub(r"%\df", "%f", argument)).replace("%Ez", "%z")
        return _time_slot("start", layout) if layout else _Slot("start", r"\S+?")
    if operator in ("REQ", "REQUEST_HEADER", "REQ_WITHOUT_QUERY"):
        field = header_field(argument.partition("?")[0])
        return _Slot("" if field == "header.X-Request-Id" else field)
    if operator in ("RESP", "RESPONSE_HEADER") and argument.lower() == "content-type":
        return _Slot("reply_type")
    return _Slot(_ENVOY_OPERATORS.get(operator, ""))


def _time_slot(field: str, layout: str) -> _Slot:
    for shorthand, meaning in _STRFTIME_SHORTHANDS.items():
        layout = layout.replace(shorthand, meaning)
    codes = {"%z": r"(?:Z|[+-][\d:]{4,5})", "%Y": r"\d{4}", "%s": r"\d+", "%f": r"\d+"}
    shape = "".join(
        codes.get(piece, r"\d\d" if piece[1] in "mdHMSyI" else r" ?\w+")
        if piece.startswith("%") and len(piece) == 2
        else re.escape(piece)
        for piece in re.split(r"(%.)", layout)
    )
    return _Slot(field, shape, layout)


def _join_times(parts: list[str | _Slot]) -> list[str | _Slot]:
    """Apache builds one time from several directives, as in %{%T}t.%{msec_frac}t."""
    joined: list[str | _Slot] = []
    for part in parts:
        before = joined[-2] if len(joined) > 1 else ""
        if (
            isinstance(part, _Slot)
            and isinstance(before, _Slot)
            and part.layout
            and before.field == part.field
        ):
            between = str(joined.pop())
            joined[-1] = _time_slot(part.field, (before.layout or "%s") + between + part.layout)
        else:
            joined.append(part)
    # Epoch times need no layout, and strptime has none for them.
    return [
        part._replace(layout="") if isinstance(part, _Slot) and "%s" in part.layout else part
        for part in joined
    ]


def _regex(parts: list[str | _Slot], escaped: bool) -> Iterator[str]:
    """Each value ends at the first place that fits and is never retried, so matching is linear."""
    yield re.escape(str(parts[0]))
    group = ""
    for index in range(1, len(parts), 2):
        slot, after = parts[index], str(parts[index + 1])
        assert isinstance(slot, _Slot)
        quoted = str(parts[index - 1]).endswith('"') and after.startswith('"')
        anything = r"(?:[^\\]|\\.)*?" if escaped and after.startswith('"') else ".*?"
        shape = slot.shape or _SHAPES.get(slot.field, anything)
        if quoted and not slot.layout:
            shape = anything
        last = index == len(parts) - 2
        if not after and not last and not slot.shape:  # Such as $uri$is_args$args.
            shape = r"[^\s/]*+" if slot.field in ("host", "scheme") else r'[^\s?"]*+'
        ending = "$" if shape == anything and not quoted else r"(?=\s|$)"
        group += f"({shape}){re.escape(after)}{ending if last else ''}"
        if after or last:
            yield f"(?>{group})"
            group = ""
