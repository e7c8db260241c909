"""A captured protobuf message as a tree, by its schema or else by guessing each field's type."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from typing import Final

from replaykit.fields.protobuf import (
    DELIMITED,
    FIXED64,
    MAX_NESTING,
    VARINT,
    WIRE_TYPES,
    Label,
    WireField,
    encode,
    field_values,
    wire_fields,
)
from replaykit.protocols.protobuf.schema import Declared, Schema
from replaykit.traffic.exchange import to_text
from replaykit.wire.errors import ProtocolError

Tree = dict[str, object]

# The types that a value's own kind implies, so that a label need not state them.
_IMPLIED: Final = ("int32", "int64", "uint32", "bool", "string")
_LIKELY_NUMBERS: Final = 2047  # Higher field numbers are legal, and nearly always noise.
# Of binary ids and hashes, which must not be read as numbers.
_ID_SIZES: Final = (12, 16, 20, 32, 64)
_NOT_TEXT: Final = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\udc80-\udcff]")
_LETTERS: Final = re.compile(rb"(?:[\x20-\x7e\xc0-\xff]\0?){4}")
_NO_SCHEMA: Final = Schema()


def read_message(data: bytes, schema: Schema = _NO_SCHEMA, type: str = "", depth: int = 0) -> Tree:
    """Raises ProtocolError if the bytes are not a message."""
    if depth > MAX_NESTING:
        raise ProtocolError(f"a protobuf message nests more than {MAX_NESTING} deep")
    by_number: dict[int, list[WireField]] = {}
    for field in wire_fields(data):
        by_number.setdefault(field.number, []).append(field)
    tree: Tree = {}
    for number, fields in by_number.items():
        found = None
        if declared := schema.messages.get(type, {}).get(number):
            with contextlib.suppress(ProtocolError):  # The schema may be of another version.
                found = _as_declared(fields, declared, schema, depth)
        label, values = found or _as_guessed(fields, depth)
        repeated = label.packed or len(values) != 1 or (declared and declared.repeated)
        tree[str(label)] = values if repeated else values[0]
    return tree


def _as_declared(
    fields: Sequence[WireField], declared: Declared, schema: Schema, depth: int
) -> tuple[Label, list[object]]:
    label = declared.label
    if not label.type:
        inner = (read_message(data, schema, declared.message, depth + 1) for data in _bytes(fields))
        return label, list(inner)
    if label.type == "bytes" and all(map(_is_text, _bytes(fields))):
        label = label._replace(type="string")  # The same on the wire, and open to the sanitizer.
    values = [value for field in fields for value in field_values(field, label.type)]
    if fields[0].wire_type == DELIMITED != WIRE_TYPES[label.type]:
        return label._replace(packed=True), values
    return label._replace(type="") if label.type in _IMPLIED else label, values


def _bytes(fields: Sequence[WireField]) -> list[bytes]:
    found = [v for _, kind, v in fields if kind == DELIMITED and isinstance(v, bytes)]
    if len(found) < len(fields):
        raise ProtocolError("a protobuf field is of two kinds")
    return found


def _as_guessed(fields: Sequence[WireField], depth: int) -> tuple[Label, list[object]]:
    number, wire_type, _ = fields[0]
    if any(field.wire_type != wire_type for field in fields):
        raise ProtocolError("a protobuf field is of two kinds")
    if wire_type == VARINT:
        label = Label(number)
    elif wire_type != DELIMITED:
        real, whole = ("double", "fixed64") if wire_type == FIXED64 else ("float", "fixed32")
        plausible = all(_is_plausible(*field_values(field, real)) for field in fields)
        label = Label(number, type=real if plausible else whole)
    else:
        values = [_text_or_message(data, depth) for data in _bytes(fields)]
        if None not in values:
            return Label(number), values
        packed = len(fields) == 1 and _is_packed(fields[0])
        label = Label(number, type="int64" if packed else "bytes", packed=packed)
    return label, [value for field in fields for value in field_values(field, label.type)]


def _is_plausible(real: object) -> bool:
    return isinstance(real, float) and (real == 0 or 1e-6 < abs(real) < 1e13)


def _is_text(data: bytes) -> bool:
    return not _NOT_TEXT.search(to_text(data))


def _text_or_message(data: bytes, depth: int) -> object:
    """Read bytes as a message or as text; None if they are neither.

    Short words often parse as numeric fields by chance. So valid text counts as a message only if
    it looks like length-prefixed fields.
    """
    is_text = _is_text(data)
    with contextlib.suppress(ProtocolError):
        fields = wire_fields(data)
        framed = all(field.wire_type == DELIMITED for field in fields) or data[:1] in b"\n\t\r"
        likely = all(field.number <= _LIKELY_NUMBERS for field in fields)
        if fields and likely and (framed or not is_text):
            tree = read_message(data, depth=depth + 1)
            if encode(tree) == data:
                return tree
    return to_text(data) if is_text else None


def _is_packed(field: WireField) -> bool:
    """Whether bytes are packed integers.

    Most bytes parse as such, so text and ids are ruled out.
    """
    (data,) = _bytes([field])
    if _LETTERS.search(data) or (len(data) in _ID_SIZES and not data.isascii()):
        return False
    try:
        numbers = field_values(field, "int64")
    except ProtocolError:
        return False
    return encode({"1 packed int64": numbers}) == encode({"1 bytes": data.hex()})
