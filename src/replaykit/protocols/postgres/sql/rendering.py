"""Writing values into SQL so that none can change what the statement means."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from replaykit.protocols.postgres.step import Spot, spots
from replaykit.replay.session.pieces import Piece, concat
from replaykit.replay.session.probe import bad_value
from replaykit.replay.session.values import Encode, Values, to_bytes
from replaykit.workload.template import Template

_NUMBER: Final = re.compile(rb"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_OPERATORS: Final = tuple("+-*/<>=~!@#%^&|`?")
_COPY_SPECIAL: Final = re.compile(rb'[\\\t\r\n",]')


def sql_piece(values: Values, sql: Template) -> Piece:
    return concat(_pieces(values, sql))


def _pieces(values: Values, sql: Template) -> Iterator[Piece]:
    places, before = iter(spots(sql)), ""
    for part in sql.parts:
        if isinstance(part, str):
            before = part
            yield to_bytes(part)
        else:
            yield values.encoded(part, _encoder(next(places), before.endswith(_OPERATORS)))


def _encoder(spot: Spot, follows_operator: bool) -> Encode:
    def encode(value: object) -> bytes:
        data = _in_string(value) if spot.in_string else _literal(value)
        if spot.in_body and b"$" in data:
            raise bad_value("a value that fits in dollar-quoted code", "one with a $")
        # Two minus signs would begin a comment.
        return b" " + data if follows_operator and not spot.in_string and data[0] == 45 else data

    return encode


def _in_string(value: object) -> bytes:
    return without_nul(value).replace(b"'", b"''")


def _literal(value: object) -> bytes:
    if value is None:
        return b"NULL"
    if isinstance(value, list):  # The members of IN (...), where "17" stays a string.
        members = (b"'%b'" % _in_string(v) if type(v) is str else _literal(v) for v in value)
        return b", ".join(members) or b"NULL"
    data = _in_string(value)
    return data if isinstance(value, bool) or _NUMBER.fullmatch(data) else b"'%b'" % data


def without_nul(value: object) -> bytes:
    data = to_bytes(value)
    if b"\0" in data:
        raise bad_value("a value that fits in SQL", "one with a NUL")
    return data


def copy_piece(values: Values, rows: Template) -> Piece:
    """A lone reference is the rows themselves. Any other value has to stay in its column."""
    return values.piece(rows) if rows.lone else values.piece(rows, _in_copy)


def _in_copy(value: object) -> bytes:
    if _COPY_SPECIAL.search(data := to_bytes(value)):
        raise bad_value("a value that fits in a COPY column", "one with a separator or a quote")
    return data
