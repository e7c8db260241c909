"""Dataclasses as stored JSON values. msgspec checks and converts them, and derives their schemas.

Three rules hold for every stored record. An `int` is a count, so it is never negative. A `float`
is written with six decimals. A field with `metadata={"stored": False}` is left out.

msgspec is imported on first use, since a command that only writes does not need it.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import Annotated, Any, Final, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")

_DECIMALS: Final = 6
_LARGEST_KEY: Final = 999_999_999


class ShapeError(ValueError):
    """A stored value has the wrong type. The message is its path, then what was expected."""


def encode(value: Any) -> Any:
    """Plain JSON values. This walks by itself because msgspec neither rounds nor omits fields."""
    if isinstance(value, float):
        return round(float(value), _DECIMALS)
    if isinstance(value, dict):
        return {str(key): encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if dataclasses.is_dataclass(value):
        kind: Any = type(value)
        return {name: encode(getattr(value, name)) for name in _stored_fields(kind)}
    return value


def decode(kind: type[T], value: object) -> T:
    """Unknown keys are ignored and missing ones take their default, so fields can be added."""
    import msgspec

    record: Any = kind
    try:
        checked = msgspec.convert(value, _stored_type(record, checks_counts=True), str_keys=True)
        # The types are now known to be right. Not being strict only turns 9.0 into 9.
        return msgspec.convert(msgspec.to_builtins(checked), kind, strict=False)
    except msgspec.ValidationError as error:
        what, _, where = str(error).replace("`", "").partition(" - at ")
        raise ShapeError(f"{where or '$'}: {what[0].lower()}{what[1:]}") from None


def schema_of(kind: Any, definitions: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The JSON Schema of what `encode` writes. Dataclasses are added to `definitions`."""
    import msgspec

    (schema,), records = msgspec.json.schema_components([_stored_type(kind, checks_counts=False)])
    for name, record in records.items():
        definitions[name] = {"type": "object", "properties": record["properties"]}
    return schema


@functools.cache
def _stored_fields(kind: Any) -> tuple[str, ...]:
    return tuple(f.name for f in dataclasses.fields(kind) if f.metadata.get("stored", True))


@functools.cache
def _stored_type(kind: Any, checks_counts: bool) -> Any:
    """An annotation as it is stored: a dataclass has only its stored fields, all optional."""
    from msgspec import UNSET, Meta, defstruct

    if kind is int and checks_counts:
        # JSON does not tell 9 from 9.0, and some tools write the second.
        return Annotated[int, Meta(ge=0)] | Annotated[float, Meta(ge=0, multiple_of=1)]
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints, names = get_type_hints(kind), _stored_fields(kind)
        members = [(name, _stored_type(hints[name], checks_counts), UNSET) for name in names]
        return defstruct(kind.__name__, members)
    origin, arguments = get_origin(kind), get_args(kind)
    if origin not in (dict, list, tuple):
        return kind
    stored = [_stored_type(argument, checks_counts) for argument in arguments]
    if origin is dict and arguments[0] is int and checks_counts:
        stored[0] = Annotated[int, Meta(ge=0, le=_LARGEST_KEY)]
    return origin[tuple(stored)]
