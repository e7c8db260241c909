"""Rows as JSON objects, so that the usual extractors read them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from replaykit.protocols.postgres.datatypes import type_name
from replaykit.protocols.postgres.wire import Column
from replaykit.traffic.exchange import to_text

_INTEGERS: Final = frozenset({"int2", "int4", "int8", "oid"})

Row = dict[str, object]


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
