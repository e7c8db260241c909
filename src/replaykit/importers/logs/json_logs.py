"""Entries with named values, from JSON or elsewhere, read by a plan for each set of keys."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from replaykit.importers.logs.escapes import unescape_backslashes
from replaykit.importers.logs.keyed.names import squashed
from replaykit.importers.logs.keyed.plans import KeyPlan, make_plan
from replaykit.importers.logs.record import (
    MENTIONS_A_METHOD,
    UNSET,
    Fields,
    LogRecord,
    header_field,
    present,
)
from replaykit.importers.logs.w3c import undo_cloudfront, w3c_record
from replaykit.importers.request_parts import encodable

_MAX_DEPTH = 8
_MAX_PLANS = 512
_HEX_ESCAPE = re.compile(r"\\\\|\\x(?=[0-9A-Fa-f]{2})")
_HEADER_LIST = re.compile(r"(?i)req(?:uest)?[._]?headers$")
_LINE_KEY = re.compile(r"(?i)(?:.*[._@])?(?:log|message|msg|line|raw|content|textpayload)")


@dataclass(slots=True)
class JsonEntry:
    values: dict[str, Any]  # By dotted key.
    fields: Fields  # The fields that were found, even if they are not enough for a request.
    format: str  # "" if they are not enough for a request.
    mapped: frozenset[str] = frozenset()  # The fields that the user's --field-map supplied.
    line_keys: tuple[str, ...] = ()  # Keys that may hold a whole log line, the likeliest first.


class _KeySet(NamedTuple):
    """How to read the entries that have one set of keys."""

    plan: KeyPlan
    plain: list[tuple[str, str, Any]]  # The steps, as tuples that unpack quickly.
    line_keys: tuple[str, ...]
    has_query: bool
    utc_fields: list[str]  # Times whose zone is in the column's name.
    header_lists: list[str]


def load_object(line: str) -> dict[str, Any] | None:
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError:
        value = _load_leniently(line)
    return value if isinstance(value, dict) else None


def _load_leniently(line: str) -> object:
    """nginx passes bytes that are not UTF-8 through, and without escape=json it writes \\xHH."""
    repaired = _HEX_ESCAPE.sub(lambda match: r"\\x" if match[0] == r"\x" else match[0], line)
    try:
        value = json.loads(repaired, strict=False)
    except (ValueError, RecursionError):
        return None
    if repaired == line or not isinstance(value, dict):
        return value
    return {
        key: unescape_backslashes(encodable(item)) if isinstance(item, str) else item
        for key, item in value.items()
    }


class JsonParser:
    def __init__(self, field_map: Mapping[str, str], wanted: str) -> None:
        self._mapped = {_mapped_field(name): key.lower() for name, key in field_map.items()}
        self._wanted = wanted
        self._key_sets: dict[frozenset[str], _KeySet] = {}
        self._found: set[str] = set()

    @property
    def keys_not_found(self) -> list[str]:
        """The fields of the user's map whose key no entry had."""
        return [name for name in self._mapped if name not in self._found]

    def parse(self, entry: dict[str, Any]) -> LogRecord | None:
        found = self.read(entry)
        return LogRecord(found.format, found.fields) if found.format else None

    def read(self, entry: dict[str, Any], kind: str = "json") -> JsonEntry:
        """`kind` is the format to report if the keys match no known server's layout."""
        flat: dict[str, Any] = {}
        _flatten(entry, "", flat, _MAX_DEPTH)
        if "cs-method" in flat and not self._mapped:
            cells = present({key.lower(): as_text(value) for key, value in flat.items()})
            is_edge = kind == "json" or any(key.startswith("x-edge") for key in flat)
            record = w3c_record(cells, cloudfront=is_edge)
            return JsonEntry(flat, record.fields, record.format)
        keys = frozenset(flat)  # Some loggers write the keys in any order.
        key_set = self._key_sets.get(keys) or self._plan(flat)
        plan, steps, line_keys, has_query, utc_fields, header_lists = key_set
        fields: Fields = {"query": "?"} if has_query else {}
        for key, name, check in steps:
            value = flat[key]
            if type(value) is not str or not value.isascii():
                value = as_text(value, "; " if name == "header.Cookie" else ", ")
            if value not in UNSET and (check is None or check(value)):
                fields[name] = value
        if "hour" in fields:
            zone = "Z" if plan.format == "cloudfront" else ""
            fields["time"] = f"{fields.get('day')} {fields['hour']}{zone}"
        for name in utc_fields:
            if name in fields and not re.search(r"(?:Z|UTC|[+-]\d\d:?\d\d)$", fields[name]):
                fields[name] += " UTC"
        for key in header_lists:
            fields = present(_listed_headers(flat[key])) | fields
        if "relative_path" in fields:
            fields["path"] = "/" + fields["relative_path"].removeprefix("/")
        format_name = plan.format
        if format_name == "caddy":
            _adjust_caddy(fields)
        elif format_name == "cloudfront":
            undo_cloudfront(fields)
        elif not format_name or (kind != "json" and format_name == "nginx-json"):
            format_name = kind
        if not plan.is_request or (plan.is_nested and not _names_a_request(fields)):
            format_name = ""
        return JsonEntry(flat, fields, format_name, plan.mapped, line_keys)

    def _plan(self, flat: dict[str, Any]) -> _KeySet:
        if len(self._key_sets) > _MAX_PLANS:
            self._key_sets.clear()
        texts = dict.fromkeys(flat, "") | present({k: as_text(v) for k, v in flat.items()})
        plan = make_plan(texts, self._mapped, self._wanted)
        self._found |= plan.mapped
        # What a client sent, such as its user agent, must not pass for a line of the log.
        taken = {step.key for step in plan.steps if not step.check}
        keys = [key for key in flat if key not in taken]
        if plan.is_request:
            keys = [k for k in keys if is_line_key(k) or MENTIONS_A_METHOD.search(texts[k])]
        is_chosen = bool(plan.mapped & {"request", "url", "path"})
        key_set = self._key_sets[frozenset(flat)] = _KeySet(
            plan,
            [(key, field, check) for key, field, check in plan.steps],
            () if is_chosen else tuple(sorted(keys, key=lambda key: not is_line_key(key))),
            any(step.field == "query" for step in plan.steps),
            [
                step.field
                for step in plan.steps
                if squashed(step.key).endswith("utc") and texts[step.key].count(":") == 2
                if not texts[step.key].endswith("Z")
            ],
            [key for key in flat if _HEADER_LIST.search(key) and isinstance(flat[key], list)],
        )
        return key_set


def _names_a_request(fields: Fields) -> bool:
    return "request" in fields or ("method" in fields and ("url" in fields or "path" in fields))


def _listed_headers(pairs: object) -> Fields:
    named = (pair for pair in pairs if isinstance(pair, dict)) if isinstance(pairs, list) else ()
    return {header_field(as_text(pair.get("name"))): as_text(pair.get("value")) for pair in named}


@functools.lru_cache(maxsize=1024)
def is_line_key(key: str) -> bool:
    return _LINE_KEY.fullmatch(key[-40:]) is not None


def _mapped_field(name: str) -> str:
    return header_field(name[7:]) if name.startswith("header.") else name


def _flatten(entry: dict[str, Any], prefix: str, flat: dict[str, Any], depth: int) -> None:
    for key, value in entry.items():
        if type(value) is not dict:
            flat[prefix + key] = value
        elif depth:
            _flatten(value, f"{prefix}{key}.", flat, depth - 1)


def as_text(value: object, separator: str = ", ") -> str:
    if isinstance(value, list):  # Elasticsearch puts each field in a list.
        items = (str(item) for item in value if isinstance(item, str | int | float))
        return encodable(separator.join(items))
    return "" if value is None else encodable(str(value))


def _adjust_caddy(fields: Fields) -> None:
    fields.setdefault("scheme", "https" if "tls" in fields else "http")
    if fields.get("duration_s", "").isdigit():  # Seconds always have a fraction.
        fields["duration_ns"] = fields.pop("duration_s")
