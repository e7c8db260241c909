"""PostgreSQL queries and batches as steps of readable SQL."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import Any, Final

from replaykit.compiler.draft import Document, Draft, Item, Tree
from replaykit.compiler.index.routes import Route
from replaykit.compiler.messages import (
    KEPT,
    MARK,
    MARKS,
    MessageCompiler,
    Shaped,
    expected_errors,
    login_inputs,
    value_part,
)
from replaykit.compiler.protocol import CompilerContext
from replaykit.fields.http import Part
from replaykit.fields.node import Node, Number, Value
from replaykit.fields.reply import as_json
from replaykit.protocols.postgres import values as values_of
from replaykit.protocols.postgres import wire as postgres
from replaykit.protocols.postgres.batches import Batch, Call, Connection, Unreplayable
from replaykit.protocols.postgres.datatypes import FIRST_CUSTOM_OID, type_name
from replaykit.protocols.postgres.sql.statement import Statement, is_setting, read_statement
from replaykit.protocols.postgres.sql.tokens import SqlError
from replaykit.protocols.postgres.values import BARE, QUOTED
from replaykit.traffic.exchange import Exchange, to_text
from replaykit.traffic.stats import ImportStats
from replaykit.wire.errors import ProtocolError
from replaykit.workload.template import escape, parse_template

_MAX_CONNECTIONS: Final = 20_000
_MAX_INSERTED: Final = 300_000
# Errors that depend on load or on the data, so that replay accepts success in their place:
# constraints, aborted transactions, deadlocks, resources, locks, cancellations and failures.
_TRANSIENT_ERRORS: Final = re.compile(r"(?:08|23|25|40|53|55|57|58|XX)...")
# Statements that are left out. They could change who may log in, touch the server's files, or make
# it contact another host.
_ADMINISTRATION: Final = re.compile(
    r"(?:(?:create|alter|drop)\s+(?:role|user|group|system|subscription|server|database)\b"
    r"|copy\b.*\b(?:from|to)\s+(?:program\b|'))|.*\b(?:dblink\w*|pg_terminate_backend|lo_export)\s*\(",
    re.IGNORECASE | re.DOTALL,
)
_DEALLOCATE: Final = re.compile(r'(?i)\s*deallocate\s+(?:prepare\s+)?"?(\w+)"?[\s;]*')
_NUMBERED_SAVEPOINT: Final = re.compile(r'(?i)(\bsavepoint\s+"?[a-z_]+)\d{4}\w*')
_IN_LIST: Final = re.compile(
    rf"(?i)\bin\s*\(((?:\s*(?:{BARE}|'{QUOTED}')\s*,)+\s*(?:{BARE}|'{QUOTED}')\s*)\)"
)
_TEXT_ENCODINGS: Final = re.compile(r"(?i)'?(?:utf-?8|unicode|sql_ascii)'?")
# A client may choose the narrowest type for each value, which another value would not fit.
_WIDER: Final = {"int2": "int4", "int2[]": "int4[]"}
_ADVICE: Final = {
    "prepared_before_the_capture": "Some PostgreSQL statements were prepared before the capture "
    "began, so their SQL is unknown. Start capturing before the app opens its connections.",
}
_LONGEST_CACHED: Final = 4096
_cached_statement = lru_cache(maxsize=1024)(read_statement)


class PostgresCompiler(MessageCompiler):
    def __init__(self, context: CompilerContext) -> None:
        super().__init__(context)
        self._connections: dict[str, Connection] = {}
        self._inserted: set[int] = set()  # Hashes of the values that the capture itself stored.
        self._settings: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def prepare(self, exchange: Exchange, stats: ImportStats) -> Iterator[Exchange]:
        connection = self._connections.pop(exchange.connection, None) or Connection()
        self._connections[exchange.connection] = connection
        if len(self._connections) > _MAX_CONNECTIONS:
            del self._connections[next(iter(self._connections))]
        try:
            if exchange.method == "startup":
                self._note_settings(exchange)
                raise Unreplayable("login_that_replay_makes_anew")
            yield _step(exchange, connection, stats, self._inserted)
        except (ProtocolError, SqlError):
            stats.left_out["unreadable_sql"] += 1
        except Unreplayable as why:
            stats.left_out[why.args[0]] += 1
            if advice := _ADVICE.get(why.args[0]):
                stats.warn(advice)

    def _note_settings(self, startup: Exchange) -> None:
        given = postgres.decode_startup(startup.body[4:])
        settings = {to_text(name): to_text(value) for name, value in given.items()}
        settings.update(re.findall(r"(?:-c ?|--)(\w+)=(\S+)", settings.get("options", "")))
        for name, value in settings.items():
            if is_setting(name) and not _TEXT_ENCODINGS.fullmatch(value) and value.isprintable():
                self._settings[startup.origin].setdefault(name, escape(value))

    def login(self, service: Document, prefix: str) -> Document:
        inputs = login_inputs(service, prefix, ("username", "password", "database"))
        if settings := self._settings[service.get("captured_from", "")]:
            service["settings"] = settings
        return inputs

    def opened(self, kind: str, node: Node) -> list[Node]:
        return values_of.inner_values(kind, node)

    def tree(self, kind: str, original: str, value: Value) -> Tree:
        if kind == "null":
            return None
        value = values_of.fitting(kind, original, value)
        return super().tree(kind, original, value) if kind in ("number", KEPT) else value

    def draft(self, exchange: Exchange, route: Route, items: list[Item], inline: bool) -> Draft:
        draft = super().draft(exchange, route, items, inline)
        assert isinstance(draft.variant, tuple)
        if not inline and (shape := _with_lists(draft.variant[0], items)):
            draft.variant = (shape,)
        return draft

    def spelled(self, mark: str, value: Any) -> str:
        if isinstance(value, list):
            return ", ".join(self.spelled(BARE, item) for item in value)
        text = str(value).replace("'", "''")
        is_plain = mark == QUOTED or isinstance(value, Number) or parse_template(text).lone
        return text if is_plain else f"'{text}'"

    def name_words(self, action: Document, route: Route, variant: Hashable) -> list[str]:
        verb = ["prepare"] * (action.get("execute") is False) + [route.method]
        return ["_".join(verb), *filter(None, route.segments)]


def _statement(sql: str) -> Statement:
    return _cached_statement(sql) if len(sql) <= _LONGEST_CACHED else read_statement(sql)


def _step(
    exchange: Exchange, connection: Connection, stats: ImportStats, inserted: set[int]
) -> Exchange:
    """The exchange with its batch stored as a `Shaped`. Raises Unreplayable."""
    batch = connection.read(exchange)
    values: list[Part] = []
    calls = [_without_deallocate(call, connection) for call in batch.calls]
    statements = [_statement(call.prepared.sql) if call.prepared else None for call in calls]
    shapes = [_call_shape(*each, values) for each in zip(calls, statements, strict=True)]
    known = [statement for statement in statements if statement]
    main = next((each for each in known if each.table), known[0] if known else Statement())
    shape: Document = dict(shapes[0]) if len(shapes) == 1 and known else {"sql": shapes}
    if not batch.sync:
        shape["sync"] = False
    if batch.copy and known:
        shape["copy"] = MARK
        values.append(values_of.copy_part(batch.copy, known[-1]))
    shape["expect"] = expected_errors(batch.errors, _TRANSIENT_ERRORS.fullmatch)
    if comments := sum(statement.comments for statement in known):
        stats.caveats["sql_comment_removed"] += comments
    verb = main.verb or (calls[0].verb if calls else "sync")
    reads = all(each.verb in ("select", "show") and each.table for each in known)
    shaped = Shaped(verb.upper(), main.table, json.dumps(shape), values)
    data = {hash(text) for kind, _, text in values if not kind.startswith(KEPT)}
    if main.verb == "insert" and len(inserted) < _MAX_INSERTED:
        inserted.update(data, (hash(str(cell)) for row in batch.rows for cell in row.values()))
    # A look-up finds the same row at replay only if the replay has stored it too.
    is_lookup = any(each.verb == "select" and "where" in each.words for each in known)
    finds_again = not is_lookup or (
        main.table and not main.table.startswith("pg_") and data <= inserted
    )
    return shaped.stored_in(exchange, reads, _rows_as_json(batch) if finds_again else b"")


def _without_deallocate(call: Call, connection: Connection) -> Call:
    """Turn DEALLOCATE into a Close, whose name is a value and so does not make a new step."""
    named = _DEALLOCATE.fullmatch(call.prepared.sql) if call.prepared else None
    if named and call.verb in ("query", "execute") and connection.statements.pop(named[1], None):
        return Call("close_statement", statement=named[1])
    return call


def _call_shape(call: Call, statement: Statement | None, values: list[Part]) -> Document:
    """One call as a step's keys, with marks. Its values are added to `values`."""

    def name(key: str, text: str) -> Document:
        values.append(value_part(KEPT, f"sql.{key}", "", text))
        return {key: MARK}

    limit = {"limit": call.limit} if call.limit else {}
    if statement is None or call.prepared is None:
        return name(call.verb, call.statement or call.portal) | limit
    if any(MARKS.search(piece) for piece in statement.pieces if isinstance(piece, str)):
        raise SqlError("it holds a control character")
    sql = values_of.sql_shape(statement, values)
    if any(_ADMINISTRATION.match(each.strip()) for each in sql.split(";")):
        raise Unreplayable("server_administration")
    shape: Document = {"sql": _NUMBERED_SAVEPOINT.sub(r"\1", sql)}
    if call.verb == "query":
        return shape
    if call.verb != "prepare":
        shape["params"] = values_of.params_shape(call, statement, values)
    if any(oids := [oid * (oid < FIRST_CUSTOM_OID) for oid in call.prepared.types]):
        shape["types"] = [_WIDER.get(kind, kind) for kind in map(type_name, oids)]
    if call.statement:
        shape |= name("statement", call.statement)
    if call.portal or call.verb == "bind":
        shape |= name("portal", call.portal)
    return shape | limit | ({} if call.verb == "execute" else {"execute": False})


def _rows_as_json(batch: Batch) -> bytes:
    """The rows that later steps may draw on."""
    if not batch.rows:
        return b""
    return as_json({"row": batch.rows[0]} if len(batch.rows) == 1 else {"rows": batch.rows})


def _with_lists(shape: str, items: list[Item]) -> str:
    """Make one value of each IN list, so that its length does not make a new step.

    Changes `items`, and gives the new shape; "" if there is no such list.
    """
    if not _has_list(shape):
        return ""
    document = json.loads(shape)
    sql = document["sql"]
    for found in reversed([*_IN_LIST.finditer(sql)]):
        first = len(MARKS.findall(sql, 0, found.start()))
        members = items[first : first + len(MARKS.findall(found[1]))]
        items[first : first + len(members)] = [Item(members[0].slot, [m.tree for m in members])]
        sql = sql[: found.start(1)] + BARE + sql[found.end(1) :]
    return json.dumps(document | {"sql": sql})


@lru_cache(maxsize=1024)
def _has_list(shape: str) -> bool:
    sql = json.loads(shape)["sql"]
    return isinstance(sql, str) and _IN_LIST.search(sql) is not None


COMPILER = PostgresCompiler
