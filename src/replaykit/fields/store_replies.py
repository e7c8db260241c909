"""Redis and PostgreSQL replies as JSON, so that one kind of extractor reads every protocol."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Final

from replaykit.protocols.postgres.datatypes import type_name
from replaykit.protocols.postgres.wire import Column
from replaykit.protocols.redis import wire as resp
from replaykit.traffic.exchange import to_text

_INTEGERS: Final = frozenset({"int2", "int4", "int8", "oid"})
_CODE: Final = re.compile(rb"[A-Z]{1,30}(?= |\Z)")

Row = dict[str, object]


def redis_value(value: resp.Value) -> object:
    """An error becomes null: its text can quote data."""
    if isinstance(value, bytes):
        return to_text(value)
    if isinstance(value, list):
        return [redis_value(item) for item in value]
    return None if isinstance(value, resp.Error) else value


def redis_errors(value: resp.Value) -> list[str]:
    """The first word of a reply that is an error, or of each error among its items."""
    items = value if isinstance(value, list) else [value]
    codes = (_CODE.match(item.message) for item in items if isinstance(item, resp.Error))
    return [code[0].decode() if code else "ERR" for code in codes]


def postgres_row(columns: Sequence[Column], cells: Sequence[str | None]) -> Row:
    return {
        to_text(column.name): _typed(cell, type_name(column.type))
        for column, cell in zip(columns, cells, strict=False)
    }


def _typed(cell: str | None, kind: str) -> object:
    is_integer = (
        cell and kind in _INTEGERS and len(cell) < 21 and cell.removeprefix("-").isdecimal()
    )
    return int(cell or 0) if is_integer else cell


def as_json(document: object) -> bytes:
    """In ASCII, so that bytes which are not UTF-8 survive."""
    return json.dumps(document).encode()
