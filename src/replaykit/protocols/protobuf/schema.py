"""Field names and types from a descriptor set, as `protoc --descriptor_set_out` writes one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from replaykit.fields.protobuf import (
    DELIMITED,
    MAX_NESTING,
    Label,
    WireField,
    parse_label,
    wire_fields,
)
from replaykit.traffic.exchange import to_text
from replaykit.wire.errors import ProtocolError

# By FieldDescriptorProto.Type. An enum is read as int32; a group or a message has no entry.
_TYPES: Final = {
    1: "double", 2: "float", 3: "int64", 4: "uint64", 5: "int32", 6: "fixed64", 7: "fixed32",
    8: "bool", 9: "string", 12: "bytes", 13: "uint32", 14: "int32", 15: "sfixed32",
    16: "sfixed64", 17: "sint32", 18: "sint64",
}  # fmt: skip
_REPEATED: Final = 3


class Declared(NamedTuple):
    label: Label  # Its type is "" for a message.
    repeated: bool
    message: str  # The full name of its type, if that is a message.


@dataclass
class Schema:
    messages: dict[str, dict[int, Declared]] = field(default_factory=dict)
    # By `/package.Service/Method`: the types of the request and of the reply.
    methods: dict[str, tuple[str, str]] = field(default_factory=dict)

    def add(self, descriptor_set: bytes) -> None:
        """Raises ProtocolError unless the bytes are a FileDescriptorSet."""
        files = list(_members(wire_fields(descriptor_set), 1))
        if not files or not all(_text(file, 1) for file in files):
            raise ProtocolError("it describes no .proto file")
        for file in files:
            package = f".{name}" if (name := _text(file, 2)) else ""
            for message in _members(file, 4):
                self._add_message(package, message)
            for service in _members(file, 6):
                prefix = f"{package}.{_text(service, 1)}"[1:]
                for method in _members(service, 2):
                    types = _text(method, 2), _text(method, 3)
                    self.methods[f"/{prefix}/{_text(method, 1)}"] = types

    def _add_message(self, scope: str, message: Sequence[WireField], depth: int = 0) -> None:
        if depth > MAX_NESTING:
            raise ProtocolError(f"its messages nest more than {MAX_NESTING} deep")
        name = f"{scope}.{_text(message, 1)}"
        declared = map(_declared, _members(message, 2))
        self.messages[name] = {each.label.number: each for each in declared}
        for nested in _members(message, 3):
            self._add_message(name, nested, depth + 1)


def _declared(fields: Sequence[WireField]) -> Declared:
    try:
        label = parse_label(f"{_text(fields, 1)}({_integer(fields, 3)})")
    except ValueError:
        raise ProtocolError("a field has no valid name or number") from None
    label = label._replace(type=_TYPES.get(_integer(fields, 5), ""))
    return Declared(label, _integer(fields, 4) == _REPEATED, _text(fields, 6))


def _payloads(fields: Sequence[WireField], number: int) -> Iterator[bytes]:
    for own, wire_type, value in fields:
        if own == number and wire_type == DELIMITED and isinstance(value, bytes):
            yield value


def _members(fields: Sequence[WireField], number: int) -> Iterator[list[WireField]]:
    return map(wire_fields, _payloads(fields, number))


def _text(fields: Sequence[WireField], number: int) -> str:
    return to_text(next(_payloads(fields, number), b""))


def _integer(fields: Sequence[WireField], number: int) -> int:
    return next((v for own, _, v in fields if own == number and isinstance(v, int)), 0)
