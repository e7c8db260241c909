"""The closed list of filters. A value is a JSON value; raw bytes are text with surrogateescape."""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
import re
from collections.abc import Callable
from urllib.parse import quote, quote_plus, unquote

from replaykit.fields.formats.lengths import with_length
from replaykit.fields.node import Number

JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_INTEGER = re.compile(r"[-+]?[0-9]{1,4000}")
_XML = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;"})


class FilterError(ValueError):
    """A value that a filter cannot take. The message never holds the value."""


def as_text(value: object) -> str:
    """A scalar as it stands inside text."""
    if isinstance(value, str):
        return value if type(value) is str else str(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return repr(value)
    raise FilterError("null, an object or a list cannot stand inside text")


def as_bytes(value: object) -> bytes:
    try:
        return as_text(value).encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        raise FilterError("the text holds half of a surrogate pair") from None


def _raw(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def _int(value: object) -> int:
    if not _INTEGER.fullmatch(text := as_text(value)):
        raise FilterError("the value is not an integer")
    return int(text)


def _number(value: object) -> Number:
    if not JSON_NUMBER.fullmatch(text := as_text(value)):
        raise FilterError("the value is not a number")
    return Number(text)


def _json_value(value: object) -> str:
    if isinstance(value, Number):
        return str(value)
    if isinstance(value, dict):
        members = (f"{_json_value(as_text(key))}:{_json_value(v)}" for key, v in value.items())
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_json_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


FILTERS: dict[str, Callable[[object], object]] = {
    "string": as_text,
    "int": _int,
    "number": _number,
    "lower": lambda value: as_text(value).lower(),
    "upper": lambda value: as_text(value).upper(),
    "base64": lambda value: base64.b64encode(as_bytes(value)).decode(),
    "base64url": lambda value: base64.urlsafe_b64encode(as_bytes(value)).decode().rstrip("="),
    "hex": lambda value: as_bytes(value).hex(),
    "sha256": lambda value: _raw(hashlib.sha256(as_bytes(value)).digest()),
    "sha1": lambda value: _raw(hashlib.sha1(as_bytes(value), usedforsecurity=False).digest()),
    "md5": lambda value: _raw(hashlib.md5(as_bytes(value), usedforsecurity=False).digest()),
    "gzip": lambda value: _raw(gzip.compress(as_bytes(value), 6, mtime=0)),
    "url_decode": lambda value: unquote(as_text(value), errors="surrogateescape"),
    "url": lambda value: quote(as_bytes(value), safe=""),
    "form": lambda value: quote_plus(as_bytes(value), safe=""),
    "path": lambda value: quote(as_bytes(value), safe="/"),
    "raw": lambda value: value,  # already percent-encoded: turns automatic encoding off
    "json": lambda value: _json_value(as_text(value))[1:-1],
    "json_value": _json_value,
    "with_length": lambda value: with_length(as_text(value)),
    "xml": lambda value: as_text(value).translate(_XML),
}
