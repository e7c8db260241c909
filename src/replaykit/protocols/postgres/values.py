"""The values of a PostgreSQL step: literals, parameters and the cells of COPY."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Final

from replaykit.compiler.emit.declarations import Names
from replaykit.compiler.messages import KEPT, MARK, label, value_part
from replaykit.correlate.entities import slug
from replaykit.correlate.sources import Filler
from replaykit.detect.values import holds_vetoed
from replaykit.fields.formats.json_text import STRING, is_json
from replaykit.fields.http import Part
from replaykit.fields.node import (
    VERBATIM,
    Escape,
    Form,
    Node,
    Placeholder,
    Value,
    is_identifier,
    join,
)
from replaykit.protocols.postgres.batches import Call
from replaykit.protocols.postgres.datatypes import type_name
from replaykit.protocols.postgres.sql.statement import Literal, Statement, unescape
from replaykit.traffic.exchange import to_bytes, to_text

QUOTED, BARE = "\1", "\2"  # Marks for a value inside a string, and for one that stands alone.

# What a literal must look like to be kept as code, such as a date format.
_CODE: Final = re.compile(r"""[A-Za-z0-9_ .,:/"$%^()*+\\-]{0,80}""")
_KEYWORD_VALUE: Final = re.compile(r"[tf]|true|false|-?infinity|NaN|now|today|epoch", re.IGNORECASE)
_BYTEA: Final = re.compile(r"\\x(?:[0-9a-fA-F]{2})+")
_HEX: Final = Escape(lambda text: to_bytes(text).hex(), ("hex",))
_LONGEST_BINARY_KEY: Final = 64
_ELEMENT: Final = re.compile(r'"((?:[^"\\]|\\.)*)"|([^{},"]+)', re.DOTALL)
_COPY_CELL: Final = re.compile(r"([^\t\r\n]+)|(\t)|\n")
_CSV_CELL: Final = re.compile(r'("(?:[^"]|"")*"|[^,;|\t\r\n]+)|([,;|\t])|\n')
_COPY_ESCAPES: Final = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
_IN_COPY: Final = Escape(lambda text: text.translate(_COPY_ESCAPES))
_IN_CSV: Final = Escape(lambda text: text.replace('"', '""'))
_INT4_MAX: Final = 2**31 - 1
_GLUED: Final = re.compile(r"""[\w$.'"]""")


def _column(literal: Literal, statement: Statement) -> str:
    """The column's name for an address. A JSON key gives `value`, since it may be data."""
    is_column = literal.column.lower() in statement.words and is_identifier(literal.column)
    return literal.column if is_column else "value"


def _part(literal: Literal, text: str, statement: Statement) -> Part:
    address = f"sql.{_column(literal, statement)}"
    if literal.kind == "key":
        return value_part("key", "sql.<key>", "", text)
    is_code = literal.is_code and _CODE.fullmatch(text) and not holds_vetoed(text)
    if is_code or _KEYWORD_VALUE.fullmatch(text):
        return value_part(KEPT, address, "", text)
    if _BYTEA.fullmatch(text):
        kind = "bytea"
    elif text[:1] + text[-1:] == "{}" and not is_json(text):
        kind = "array"
    else:
        kind = "number" if literal.kind == "number" else "text"
    return value_part(kind, address, literal.column, text, statement.table)


def sql_shape(statement: Statement, values: list[Part]) -> str:
    """The SQL with a mark for each literal. The literals are added to `values`."""
    written: list[str] = []
    for piece in statement.pieces:
        if isinstance(piece, str):
            is_glued = written[-1:] == [BARE] and _GLUED.match(piece)
            written += [" " * bool(is_glued) + piece] * bool(piece)
        elif piece.kind == "parameter":
            written.append(f"${piece.text}")
        else:
            values.append(_part(piece, piece.text, statement))
            space = " " * bool(written and _GLUED.match(written[-1][-1]))
            is_bits = written and written[-1] in tuple("bBxX")
            if is_bits:  # B'' takes no reference, but its text can be cast.
                values[-1] = value_part("bits", "sql.bits", piece.column, piece.text)
                written[-1] = f"'{written[-1]}{QUOTED}'::varbit"
            else:
                written += [space, BARE] if piece.kind == "number" else [f"{space}'{QUOTED}'"]
    return "".join(written).strip()


def params_shape(call: Call, statement: Statement, values: list[Part]) -> dict[str, str]:
    """A mark for each parameter, named after its column. They are added to `values`."""
    assert call.prepared
    uses: dict[str, Literal] = {}
    for piece in reversed(statement.pieces):
        if isinstance(piece, Literal) and piece.kind == "parameter":
            known = uses.get(piece.text)
            uses[piece.text] = piece if piece.column or not known else known
    names = Names()
    for index, text in enumerate(call.params):
        use = uses.get(str(index + 1), Literal("parameter", "", "", False))
        names.give(index, slug(_column(use, statement)))
        kind = type_name(call.prepared.type_of(index))
        if text is None:
            values.append(value_part("null", f"sql.{_column(use, statement)}", "", ""))
        else:
            is_number = kind.startswith(("int", "float", "numeric")) and kind != "interval"
            typed = "number" if is_number and text[-1:].isdigit() else "text"
            use = use._replace(kind=typed, is_code=use.is_code or kind == "interval")
            values.append(_part(use, text, statement))
    return dict.fromkeys(names.of.values(), MARK)


def copy_part(rows: str, statement: Statement) -> Part:
    """All the rows of a COPY, as one part.

    Its name carries what `_cells` needs: the columns, joined by tabs, and a newline if there is a
    header.
    """
    kind = "csv" if "csv" in statement.words else "copy"
    header = "\n" * ("header" in statement.words)
    return value_part(
        kind, "copy.rows", "\t".join(statement.columns) + header, rows, statement.table
    )


def inner_values(kind: str, node: Node) -> list[Node]:
    if kind == "null":
        return []
    if kind in ("copy", "csv"):
        return _cells(node, _CSV_CELL if kind == "csv" else _COPY_CELL)
    if kind == "array":
        return [
            _element(node, found) for found in _ELEMENT.finditer(node.text) if found[0] != "NULL"
        ]
    return [_bytea(node, 2, len(node.text))] if kind == "bytea" else [node]


def _element(array: Node, found: re.Match[str]) -> Node:
    if found[1] is None:
        return array.inner(found[2], *found.span(2), suffix="[]")
    return array.inner(re.sub(r"\\(.)", r"\1", found[1]), *found.span(1), STRING, "[]")


def _bytea(node: Node, start: int, end: int) -> Node:
    """The node of a binary value. A short one may be a key; a long one becomes filler."""
    digits = node.text[start:end]
    if len(digits) <= 2 * _LONGEST_BINARY_KEY:
        return node.inner(digits, start, end, Escape(_as_hex))
    inner = node.inner(to_text(bytes.fromhex(digits)), start, end, _HEX)
    inner.form = Form.BINARY
    return inner


def _as_hex(text: str) -> str:
    digits = "".join(c if c in "0123456789abcdefABCDEF" else f"{ord(c) % 16:x}" for c in text)
    return digits + "0" * (len(digits) % 2)


def _cells(rows: Node, pattern: re.Pattern[str]) -> list[Node]:
    columns, has_header = rows.name.removesuffix("\n").split("\t"), rows.name.endswith("\n")
    found, position = [], 0
    for cell in pattern.finditer(rows.text):
        text, (start, end) = cell[1], cell.span()
        if text is None:
            position, has_header = (position + 1, has_header) if cell[2] else (0, False)
            continue
        if text in ("\\N", "\\.") or _KEYWORD_VALUE.fullmatch(text):
            continue
        if pattern is _COPY_CELL and _BYTEA.fullmatch(text[1:]):
            node = _bytea(rows, start + 3, end)
        elif pattern is _COPY_CELL:
            node = rows.inner(unescape(text), start, end, _IN_COPY)
        elif len(text) > 1 and text[0] == text[-1] == '"':
            node = rows.inner(text[1:-1].replace('""', '"'), start + 1, end - 1, _IN_CSV)
        else:
            node = rows.inner(text, start, end, VERBATIM)
        node.name = columns[position] if position < len(columns) else ""
        node.address = f"copy.{label(node.name)}"
        if has_header:
            node.form, node.name, node.address = Form.KEY, "", "copy.<key>"
        found.append(node)
    return found


def fitting(kind: str, original: str, value: Value) -> Value:
    """Adjust a rewritten value to its column: no NUL in text, only bits, and int4's range."""
    if not isinstance(value, str):
        return join([piece if isinstance(piece, str) else (_as_text(piece),) for piece in value])
    if kind == "bits":
        return value if value == original else "".join(str(ord(c) % 2) for c in value)
    digits, before = value.removeprefix("-"), original.removeprefix("-")
    if len(digits) == len(before) == 10 and (digits + before).isdecimal():
        overflows = int(before) <= _INT4_MAX < int(digits)
        return value.replace(digits, f"1{digits[1:]}") if overflows else value
    return value


def _as_text(placeholder: Placeholder) -> Placeholder:
    """A text column takes no NUL."""
    is_raw = isinstance(placeholder.source, Filler) and not placeholder.filters
    return Placeholder(replace(placeholder.source, format="text")) if is_raw else placeholder  # type: ignore[type-var]
