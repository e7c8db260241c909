"""Following one PostgreSQL connection: what each query or batch asked for, and what came of it."""

from __future__ import annotations

import contextlib
from collections import deque
from dataclasses import dataclass, field
from typing import Final

from replaykit.protocols.postgres import wire as postgres
from replaykit.protocols.postgres.datatypes import binary_to_text
from replaykit.protocols.postgres.replies import Row, postgres_row
from replaykit.protocols.postgres.wire import Bind, Column, Message, Parse
from replaykit.traffic.exchange import Exchange, Flag, to_text
from replaykit.wire.errors import ProtocolError

_MAX_ROWS: Final = 100  # Of one reply, kept for later steps to link to.
_MAX_STATEMENTS: Final = 10_000
# The server's messages that answer a client's. wire.py lists the letters.
_ANSWERS: Final = b"123tTnDCIs"


class Unreplayable(Exception):
    """Its one argument is the reason under which the exchange is left out."""


@dataclass(slots=True)
class Prepared:
    sql: str
    types: tuple[int, ...]  # As the client declared them.
    described: tuple[int, ...] = ()  # As the server worked them out.
    columns: list[Column] = field(default_factory=list)

    def type_of(self, index: int) -> int:
        known = (types[index] for types in (self.described, self.types) if index < len(types))
        return next(filter(None, known), 0)


@dataclass(slots=True)
class Call:
    """verb: query, prepare, bind, execute, fetch, close_statement or close_portal."""

    verb: str
    prepared: Prepared | None = None
    statement: str = ""
    portal: str = ""
    params: list[str | None] = field(default_factory=list)
    limit: int = 0


@dataclass(slots=True)
class Batch:
    """What one exchange did: a simple query, or the messages up to a Sync or a Flush."""

    calls: list[Call] = field(default_factory=list)
    sync: bool = True
    copy: str | None = None
    rows: list[Row] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


class Connection:
    """The prepared statements and portals of one captured connection."""

    def __init__(self) -> None:
        self.statements: dict[str, Prepared] = {}
        self._portals: dict[str, tuple[Prepared, tuple[int, ...]]] = {}

    def read(self, exchange: Exchange) -> Batch:
        """Raises Unreplayable or ProtocolError."""
        sent = postgres.decode(exchange.body, from_client=True)
        replies = list(postgres.Splitter().feed(exchange.reply_body))
        batch = Batch(sync=any(kind in b"SQ" for kind, _ in sent))
        for kind, payload in replies:
            if kind == b"E":
                batch.errors.append(postgres.sqlstate(payload))
            elif kind == b"G" and (payload[:1] != b"\0" or exchange.flags & Flag.BODY_MISSING):
                raise Unreplayable("unreadable_copy")
            elif kind == b"G":
                batch.copy = to_text(b"".join(data for kind, data in sent if kind == b"d"))
        answers = deque(message for message in replies if message.kind in _ANSWERS)
        for message in sent:
            self._follow(message, batch, answers)
        return batch

    def _follow(self, message: Message, batch: Batch, answers: deque[Message]) -> None:
        kind, payload = message
        if kind == b"Q":
            prepared = Prepared(to_text(payload.partition(b"\0")[0]), ())
            batch.calls.append(Call("query", prepared))
            while answers:
                self._describe(prepared, answers)
                _take_rows(prepared, None, batch, answers)
        elif kind == b"P":
            self._parse(Parse.decode(payload), batch)
        elif kind == b"B":
            self._bind(Bind.decode(payload), batch)
        elif kind == b"D":
            name = to_text(payload[1:-1])
            portal = self._portals.get(name, (None,))[0]
            self._describe(self.statements.get(name) if payload[:1] == b"S" else portal, answers)
        elif kind == b"E":
            self._execute(payload, batch, answers)
        elif kind == b"C":
            self._close(payload[:1], to_text(payload[1:-1]), batch)
        elif kind == b"F":
            raise Unreplayable("function_call")
        if kind in (b"P", b"B", b"C") and answers:
            answers.popleft()

    def _parse(self, parse: Parse, batch: Batch) -> None:
        name = to_text(parse.statement)
        prepared = self.statements[name] = Prepared(to_text(parse.sql), parse.types)
        batch.calls.append(Call("prepare", prepared, name))
        if len(self.statements) > _MAX_STATEMENTS:
            del self.statements[next(iter(self.statements))]

    def _bind(self, bind: Bind, batch: Batch) -> None:
        name, portal = to_text(bind.statement), to_text(bind.portal)
        if not (prepared := self.statements.get(name)):
            raise Unreplayable("prepared_before_the_capture")
        try:
            params = [
                _text(value, _is_binary(bind.formats, index), prepared.type_of(index))
                for index, value in enumerate(bind.values)
            ]
        except ProtocolError:
            raise Unreplayable("unreadable_parameter") from None
        if batch.calls and batch.calls[-1].verb == "prepare" and batch.calls[-1].statement == name:
            batch.calls.pop()
        batch.calls.append(Call("bind", prepared, name, portal, params))
        if len(self._portals) > _MAX_STATEMENTS:
            self._portals.clear()
        self._portals[portal] = prepared, bind.result_formats

    def _describe(self, prepared: Prepared | None, answers: deque[Message]) -> None:
        if answers and answers[0].kind == b"t":
            payload = answers.popleft().payload
            oids = (int.from_bytes(payload[at : at + 4]) for at in range(2, len(payload), 4))
            if prepared:
                prepared.described = tuple(oids)
        if answers and answers[0].kind in b"Tn":
            kind, payload = answers.popleft()
            if prepared and kind == b"T":
                prepared.columns = postgres.decode_columns(payload)

    def _execute(self, payload: bytes, batch: Batch, answers: deque[Message]) -> None:
        portal, limit = to_text(payload[:-5]), int.from_bytes(payload[-4:])
        if portal not in self._portals:
            raise Unreplayable("prepared_before_the_capture")
        if batch.calls and (last := batch.calls[-1]).verb == "bind" and last.portal == portal:
            last.verb, last.limit = "execute", limit
        else:
            batch.calls.append(Call("fetch", portal=portal, limit=limit))
        _take_rows(*self._portals[portal], batch, answers)

    def _close(self, kind: bytes, name: str, batch: Batch) -> None:
        if kind == b"S":
            self.statements.pop(name, None)
            batch.calls.append(Call("close_statement", statement=name))
        else:
            batch.calls.append(Call("close_portal", portal=name))


def _is_binary(formats: tuple[int, ...], index: int) -> bool:
    return bool(formats and formats[min(index, len(formats) - 1)])


def _text(value: bytes | None, is_binary: bool, oid: int) -> str | None:
    if value is None:
        return None
    return binary_to_text(value, oid) if is_binary else to_text(value)


def _take_rows(
    prepared: Prepared, formats: tuple[int, ...] | None, batch: Batch, answers: deque[Message]
) -> None:
    """Read rows up to the end of one statement's answer. `formats` overrides the columns'."""
    columns = prepared.columns
    formats = tuple(column.format for column in columns) if formats is None else formats
    while answers and (answer := answers.popleft()).kind == b"D":
        if len(batch.rows) >= _MAX_ROWS:
            continue
        cells: list[str | None] = [None] * len(columns)
        for index, value in enumerate(postgres.decode_row(answer.payload)[: len(columns)]):
            with contextlib.suppress(ProtocolError):
                cells[index] = _text(value, _is_binary(formats, index), columns[index].type)
        batch.rows.append(postgres_row(columns, cells))
