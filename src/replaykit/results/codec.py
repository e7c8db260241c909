"""Dataclasses to JSON values and back, checked against their annotations."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")

_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}


class ShapeError(ValueError):
    """A value does not have the annotated type. The message is its path."""


@functools.cache
def stored_fields(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {f.name: hints[f.name] for f in dataclasses.fields(kind) if f.metadata.get("stored", 1)}


def encode(value: Any) -> Any:
    if isinstance(value, float):
        return round(float(value), 6)
    if isinstance(value, dict):
        return {str(key): encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if dataclasses.is_dataclass(value):
        kind: Any = type(value)
        return {name: encode(getattr(value, name)) for name in stored_fields(kind)}
    return value


def decode(kind: type[T], value: object) -> T:
    """Unknown keys are ignored and missing ones take their default, so fields can be added."""
    return cast(T, _decode(kind, value, "$"))


def _decode(kind: Any, value: Any, path: str) -> Any:
    if kind is Any or (type(value) is kind and kind in (str, bool)):
        return value
    if kind is int and type(value) in (int, float) and value >= 0 and value % 1 == 0:
        return int(value)
    if kind is float and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    origin, members = get_origin(kind), get_args(kind)
    if origin is list and isinstance(value, list):
        return [_decode(members[0], item, f"{path}[{n}]") for n, item in enumerate(value)]
    if origin is tuple and isinstance(value, list) and len(value) == len(members):
        return tuple(_decode(*pair, path) for pair in zip(members, value, strict=True))
    if origin is dict and isinstance(value, dict):
        return {
            _decode_key(members[0], key, path): _decode(members[1], item, f"{path}.*")
            for key, item in value.items()
        }
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict):
        known = ((name, hint) for name, hint in stored_fields(kind).items() if name in value)
        return kind(**{name: _decode(hint, value[name], f"{path}.{name}") for name, hint in known})
    raise ShapeError(path)


def _decode_key(kind: Any, key: str, path: str) -> str | int:
    if kind is str:
        return key
    if key.isascii() and key.isdigit() and len(key) < 10:
        return int(key)
    raise ShapeError(path)


def schema_of(kind: Any, definitions: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The schema of what `encode` writes. Dataclasses are added to `definitions`."""
    origin, members = get_origin(kind), get_args(kind)
    if kind is Any:
        return {}
    if kind in _JSON_TYPES:
        return {"type": _JSON_TYPES[kind]}
    if origin is list:
        return {"type": "array", "items": schema_of(members[0], definitions)}
    if origin is tuple:
        items = [schema_of(member, definitions) for member in members]
        return {"type": "array", "prefixItems": items, "minItems": len(items), "items": False}
    if origin is dict:
        return {"type": "object", "additionalProperties": schema_of(members[1], definitions)}
    properties = {name: schema_of(hint, definitions) for name, hint in stored_fields(kind).items()}
    definitions[kind.__name__] = {"type": "object", "properties": properties}
    return {"$ref": f"#/$defs/{kind.__name__}"}
