"""PostgreSQL services and steps: a simple query, or a batch of the extended protocol."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from replaykit.protocols.postgres.datatypes import type_oid
from replaykit.protocols.postgres.sql.tokens import SqlError, Token, tokenize
from replaykit.workload.model import Action, Field, Json, JsonObject, Located, Pairs
from replaykit.workload.steps import messages
from replaykit.workload.steps.kind import StepKind, service_keys
from replaykit.workload.steps.messages import NO_ERROR, LoginService, MessageExtraction
from replaykit.workload.syntax import shapes, values
from replaykit.workload.syntax.mistakes import Mistake
from replaykit.workload.syntax.nodes import Node
from replaykit.workload.syntax.shapes import About, Custom, ListOf, Record, Shape, Text
from replaykit.workload.template import Ref, Template

_MARK = "\0"  # No statement can hold it, so it stands for a reference while SQL is tokenized.
# Characters that would merge with a value written next to them.
_GLUED = re.compile(r"""[\w$.'"\0]""")
_ERASING = re.compile(r"(?:^|;)\s*(?:truncate|drop\s+(?:table|schema))\b", re.IGNORECASE)
_MAX_PARAMETERS = 65535


class Spot(NamedTuple):
    """Where a reference stands in SQL."""

    in_string: bool
    in_body: bool  # Inside the dollar-quoted code of DO or CREATE FUNCTION.


@dataclass(frozen=True, kw_only=True)
class PostgresService(LoginService):
    database: Template | None = None
    settings: Pairs = ()

    def sent(self) -> Iterator[Field]:
        yield from super().sent()
        if self.database:
            yield Field("login", "database", self.database)
        yield from values.pair_fields("settings", self.settings)


@dataclass(frozen=True, kw_only=True)
class Operation(Located):
    """One of sql, fetch, close_statement and close_portal is set."""

    sql: Template | None = None
    params: tuple[tuple[str, Json], ...] = ()
    types: tuple[int, ...] = ()
    statement: Template | None = None
    execute: bool = True
    portal: Template | None = None
    limit: int = 0
    fetch: Template | None = None
    close_statement: Template | None = None
    close_portal: Template | None = None

    def sent(self) -> Iterator[Field]:
        if self.sql:
            yield Field("sql", "", self.sql)
        for name, value in self.params:
            yield from values.json_fields("params", value, self.line, name)
        names = (self.statement, self.portal, self.fetch, self.close_statement, self.close_portal)
        yield from (Field("statement", "", name, is_name=True) for name in names if name)


@dataclass(frozen=True, kw_only=True)
class PostgresExpect(Located):
    error: tuple[str, ...] = (NO_ERROR,)
    rows: int | None = None


@dataclass(frozen=True, kw_only=True)
class PostgresAction(Action):
    operations: tuple[Operation, ...]
    is_simple: bool  # One Query message, and so exactly one operation.
    sync: bool = True
    copy: Template | None = None
    expect: PostgresExpect
    capture: Mapping[str, MessageExtraction] = field(default_factory=dict)

    def summary(self) -> str:
        statements = [" ".join(str(each.sql).split()) for each in self.operations if each.sql]
        text = "; ".join(dict.fromkeys(statements)) or "no statement"
        return text if len(text) <= 120 else text[:117] + "..."

    def counts_as(self) -> tuple[str, str]:
        return "messages", "postgres"

    def sent(self) -> Iterator[Field]:
        for operation in self.operations:
            yield from operation.sent()
        if self.copy:
            yield Field("copy", "", self.copy)

    def expected(self) -> Iterator[Field]:
        return iter(())

    def expectations(self) -> list[str]:
        rows = [] if self.expect.rows is None else [f"{self.expect.rows} rows"]
        return [messages.describe_errors(self.expect.error), *rows]

    def caveats(self) -> Iterator[tuple[str, str]]:
        if any(_ERASING.search(str(operation.sql)) for operation in self.operations):
            yield "erases a table of the target", "remove it, unless the target is yours alone"


def spots(sql: Template) -> list[Spot]:
    """One for each reference. Raises SqlError for a place where a value could become code."""
    if not sql.refs:
        return []
    text = "".join(_MARK if isinstance(part, Ref) else part for part in sql.parts)
    return [spot for token in tokenize(text) if _MARK in token.text for spot in _spots(token, text)]


def _spots(token: Token, text: str) -> list[Spot]:
    if token.kind == "string":
        return [Spot(True, token.in_body)] * token.text.count(_MARK)
    neighbours = text[max(token.start - 1, 0) : token.start] + text[token.end : token.end + 1]
    if token.text != _MARK or _GLUED.search(neighbours) or text.strip("; \n") == _MARK:
        raise SqlError(
            "a reference may stand only as a whole value, or inside a plain '...' string"
        )
    return [Spot(False, token.in_body)]


def _read_sql(node: Node) -> Template:
    sql = values.read_template(node)
    try:
        if _MARK in node.value:
            raise SqlError("it holds a NUL")
        spots(sql)
    except SqlError as error:
        fix = "write values like id = <<got.a.id>> or name = '<<gen.name>>', or use params:"
        raise node.mistake(f"this SQL cannot be sent: {error}", fix) from None
    return sql


def _read_params(node: Node) -> tuple[tuple[str, Json], ...]:
    if node.type not in ("object", "array") or len(node.value) > _MAX_PARAMETERS:
        raise shapes.wrong(node, "a list or a mapping of the values of $1, $2 and so on")
    items = node.value.items() if node.type == "object" else (("", item) for item in node.value)
    params = tuple((name, values.read_json(item)) for name, item in items)
    if any(isinstance(value, JsonObject | tuple) for _, value in params):
        raise node.mistake("a parameter is one value", "write JSON or an array as quoted text")
    return params


_SQL = Custom(_read_sql, {"type": "string"})
_EXTENDED_KEYS: dict[str, Shape] = {
    "params": About(Custom(_read_params, {"type": ["object", "array"]}), "$1, $2... in order"),
    "types": ListOf(Text(wanted="a type's name or number", convert=type_oid)),
    "statement": About(values.TEMPLATE, "the name under which a connection prepares it once"),
    "execute": About(shapes.FLAG, "false: only prepare it"),
    "portal": values.TEMPLATE,
    "limit": About(shapes.COUNT, "the most rows to return; fetch asks for more"),
}
_VERBS = ("fetch", "close_statement", "close_portal")
_BATCH = ListOf(
    Record(
        Operation,
        {"sql": _SQL, **_EXTENDED_KEYS, **dict.fromkeys(_VERBS, values.TEMPLATE)},
        one_of=("sql", *_VERBS),
    )
)


def _action(line: int, sql: Template | tuple[Operation, ...], **keys: Any) -> PostgresAction:
    extended = {key: keys.pop(key) for key in _EXTENDED_KEYS if key in keys}
    if isinstance(sql, Template):
        operations: tuple[Operation, ...] = (Operation(line=line, sql=sql, **extended),)
    elif extended:
        what = f'"{next(iter(extended))}" belongs to one statement'
        raise Mistake(what, line, "move it into the list")
    else:
        operations = sql
    is_simple = isinstance(sql, Template) and not extended and "sync" not in keys
    return PostgresAction(line=line, operations=operations, is_simple=is_simple, **keys)


_EXPECT = Record(
    PostgresExpect,
    {
        "error": messages.errors("[0-9A-Z]{5}", "23505"),
        "rows": About(shapes.COUNT, "the rows that the last statement returns or changes"),
    },
)
_ACTION = Record(
    _action,
    {
        "sql": Custom(
            lambda node: (_BATCH if node.type == "array" else _SQL).read(node),
            {"anyOf": [_SQL.schema(), _BATCH.schema()]},
        ),
        **_EXTENDED_KEYS,
        "sync": About(shapes.FLAG, "false: end the batch with Flush"),
        "copy": About(values.TEMPLATE, "the rows of COPY FROM STDIN"),
        "expect": About(_EXPECT, "what the reply must be, such as {error: none}"),
        "capture": messages.extractions(),
    },
    ("sql", "expect"),
)
_SERVICE = Record(
    PostgresService,
    {
        **service_keys("postgres"),
        **messages.LOGIN_KEYS,
        "database": About(values.TEMPLATE, "used when the target's URL names none"),
        "settings": About(values.PAIRS, "sent when a connection opens, such as search_path"),
    },
    ("protocol",),
)

STEP_KINDS = (StepKind("sql", _ACTION, protocols=("postgres",), services={"postgres": _SERVICE}),)
