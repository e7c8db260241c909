"""Protobuf messages as trees of plain values, and back.

A tree's keys are labels, which say all that encoding needs: `2`, `email(2)`, `price(3) double`,
`ids(4) packed int64`. With no type, a number or a flag is a varint, text is a string and a
mapping is a message. A list repeats its field.
"""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Final, NamedTuple

from replaykit.traffic.exchange import to_bytes, to_text
from replaykit.wire.errors import ProtocolError

MAX_NESTING: Final = 15
VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5

_MASK: Final = (1 << 64) - 1
_MAX_NUMBER: Final = (1 << 29) - 1
_LAYOUTS: Final = {
    "double": "<d", "fixed64": "<Q", "sfixed64": "<q",
    "float": "<f", "fixed32": "<I", "sfixed32": "<i",
}  # fmt: skip
WIRE_TYPES: Final = {
    **dict.fromkeys(("int32", "int64", "uint32", "uint64", "sint32", "sint64", "bool"), VARINT),
    **{name: FIXED64 if struct.calcsize(f) == 8 else FIXED32 for name, f in _LAYOUTS.items()},
    **dict.fromkeys(("string", "bytes"), DELIMITED),
}
_LABEL: Final = re.compile(
    rf"(?:(\d{{1,9}})|([A-Za-z_]\w*)\((\d{{1,9}})\))(?:( packed)? ({'|'.join(WIRE_TYPES)}))?",
    re.ASCII,
)


class Label(NamedTuple):
    number: int
    name: str = ""
    type: str = ""
    packed: bool = False

    def __str__(self) -> str:
        field = f"{self.name}({self.number})" if self.name else str(self.number)
        return f"{field}{' packed' * self.packed} {self.type}".rstrip()


class WireField(NamedTuple):
    number: int
    wire_type: int
    value: int | bytes


@lru_cache(maxsize=4096)
def parse_label(text: str) -> Label:
    found = _LABEL.fullmatch(text)
    if not found or not 0 < (number := int(found[1] or found[3])) <= _MAX_NUMBER:
        raise ValueError("write a field like 2, email(2), price(3) double or 4 packed int64")
    label = Label(number, found[2] or "", found[5] or "", bool(found[4]))
    if label.packed and WIRE_TYPES[label.type] == DELIMITED:
        raise ValueError("only numbers can be packed")
    return label


def parse_path(text: str) -> tuple[Label, ...]:
    """Labels joined by dots, such as `order(1).id(1)`."""
    return tuple(map(parse_label, text.split(".")))


def _take_varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * shift
        if byte < 0x80:
            return value & _MASK, at + shift + 1
    raise ProtocolError("a protobuf number is cut short")


def _take(data: bytes, at: int, wire_type: int) -> tuple[int | bytes, int]:
    if wire_type == VARINT:
        return _take_varint(data, at)
    if wire_type == DELIMITED:
        size, at = _take_varint(data, at)
    elif wire_type in (FIXED64, FIXED32):
        size = 8 if wire_type == FIXED64 else 4
    else:
        raise ProtocolError("a protobuf field is of an unknown kind")
    if at + size > len(data):
        raise ProtocolError("a protobuf field is cut short")
    return data[at : at + size], at + size


def wire_fields(data: bytes) -> list[WireField]:
    """One level of a message. Raises ProtocolError if the bytes are not one."""
    fields, at = [], 0
    while at < len(data):
        tag, at = _take_varint(data, at)
        if not 0 < tag >> 3 <= _MAX_NUMBER:
            raise ProtocolError("a protobuf field has no valid number")
        value, at = _take(data, at, tag & 7)
        fields.append(WireField(tag >> 3, tag & 7, value))
    return fields


def _scalar(value: int | bytes, type: str) -> object:
    if isinstance(value, int):
        if type.startswith("sint"):
            return (value >> 1) ^ -(value & 1)
        if type == "bool":
            return bool(value)
        return value - (1 << 64) if value >> 63 and type != "uint64" else value
    if type not in _LAYOUTS:
        return value.hex() if type == "bytes" else to_text(value)
    (number,) = struct.unpack(_LAYOUTS[type], value)
    if isinstance(number, float) and not math.isfinite(number):
        return str(number)
    if type == "float" and abs(number) < 1e38:  # 19.9, not 19.899999618530273.
        short = float(f"{number:.7g}")
        return short if struct.pack("<f", short) == value else number
    return number


def field_values(field: WireField, type: str) -> list[object]:
    """What one field holds when read as `type`: several values if it is packed."""
    wire_type = WIRE_TYPES[type] if type else VARINT if field.wire_type == VARINT else DELIMITED
    if field.wire_type == wire_type:
        return [_scalar(field.value, type)]
    if field.wire_type != DELIMITED or isinstance(field.value, int):
        raise ProtocolError("a protobuf field is not of its declared type")
    values, at = [], 0
    while at < len(field.value):
        value, at = _take(field.value, at, wire_type)
        values.append(_scalar(value, type))
    return values


def owners(messages: Sequence[bytes], path: Sequence[Label]) -> list[list[WireField]]:
    """The fields of every message at `path`. The path decides what is a message; nothing is
    guessed, so a value reads the same whatever it happens to look like."""
    found = [wire_fields(message) for message in messages]
    for label in path:
        found = [
            wire_fields(value)
            for fields in found
            for number, wire_type, value in fields
            if number == label.number and wire_type == DELIMITED and isinstance(value, bytes)
        ]
    return found


def values_of(fields: Sequence[WireField], label: Label) -> list[object]:
    own = (field for field in fields if field.number == label.number)
    return [value for field in own for value in field_values(field, label.type)]


def _varint(number: int) -> bytes:
    number &= _MASK
    out = bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    out.append(number)
    return bytes(out)


def _delimited(data: bytes) -> bytes:
    return _varint(len(data)) + data


def _default_type(value: object) -> str:
    if type(value) is str:
        return "string"
    # A workload's numbers keep their text, in a subclass of str.
    return "double" if isinstance(value, float) or "." in str(value) else "int64"


def _payload(value: object, type: str) -> bytes:
    if not isinstance(value, str | int | float):
        raise TypeError
    if type == "string":
        return _delimited(to_bytes(str(value)))
    if type == "bytes":
        return _delimited(bytes.fromhex(str(value)))
    if type in ("double", "float"):
        return struct.pack(_LAYOUTS[type], float(value))
    number = int(value)
    if type in _LAYOUTS:
        size = struct.calcsize(_LAYOUTS[type])
        return (number % (1 << 8 * size)).to_bytes(size, "little")
    return _varint((number << 1) ^ (number >> 63) if type.startswith("sint") else number)


def _encoded(label: Label, value: object) -> Iterator[bytes]:
    items = [item for item in (value if isinstance(value, list) else [value]) if item is not None]
    if label.packed and items:
        yield _varint(label.number << 3 | DELIMITED)
        yield _delimited(b"".join([_payload(item, label.type) for item in items]))
        return
    for item in items:
        if isinstance(item, Mapping) and not label.type:
            yield _varint(label.number << 3 | DELIMITED) + _delimited(encode(item))
            continue
        type = label.type or _default_type(item)
        yield _varint(label.number << 3 | WIRE_TYPES[type]) + _payload(item, type)


class UnfitValue(ValueError):
    """A tree that is no message. The text names a field, never a value."""


def encode(tree: object) -> bytes:
    if not isinstance(tree, Mapping):
        raise UnfitValue("a message must be a mapping of fields")
    parts: list[bytes] = []
    for key, value in tree.items():
        try:
            label = parse_label(key)
        except ValueError as error:
            raise UnfitValue(str(error)) from None
        try:
            parts += _encoded(label, value)
        except UnfitValue:
            raise
        except (ValueError, TypeError, OverflowError):
            raise UnfitValue(f"the value does not fit the field {label}") from None
    return b"".join(parts)
