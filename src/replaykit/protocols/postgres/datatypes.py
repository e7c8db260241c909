"""PostgreSQL's built-in types: their names, and their binary values as text."""

from __future__ import annotations

import ipaddress
import struct
import uuid
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Final

from replaykit.traffic.exchange import to_text
from replaykit.wire.errors import ProtocolError

_EPOCH: Final = datetime(2000, 1, 1)
_SPECIAL_NUMERICS: Final = {0xC000: "NaN", 0xD000: "Infinity", 0xF000: "-Infinity"}


def _integer(data: bytes) -> int:
    return int.from_bytes(data, signed=True)


def _numeric(data: bytes) -> str:
    count, weight, sign, scale = struct.unpack_from("!HhHH", data)
    if sign in _SPECIAL_NUMERICS:
        return _SPECIAL_NUMERICS[sign]
    digits = "".join(f"{group:04}" for group in struct.unpack_from(f"!{count}H", data, 8))
    number = Decimal(f"{'-' if sign else ''}{digits or 0}e{4 * (weight + 1 - count)}")
    return f"{number:.{scale}f}"


def _moment(data: bytes, unit: str, zone: str = "") -> str:
    count = _integer(data)
    if abs(count) >= (1 << (8 * len(data) - 1)) - 1:
        return "infinity" if count > 0 else "-infinity"
    moment = _EPOCH + timedelta(**{unit: count})
    return moment.date().isoformat() if unit == "days" else moment.isoformat(" ") + zone


def _time(data: bytes) -> str:
    return (_EPOCH + timedelta(microseconds=_integer(data))).time().isoformat()


def _interval(data: bytes) -> str:
    microseconds, days, months = struct.unpack("!qii", data)
    return f"{months} months {days} days {Decimal(microseconds) / 1_000_000:f} seconds"


def _address(data: bytes) -> str:
    address = ipaddress.ip_address(data[4:])
    return str(address) if data[1] == address.max_prefixlen else f"{address}/{data[1]}"


# For each type: its OID, the OID of its array type, and a function from binary to text.
_TYPES: Final[dict[str, tuple[int, int, Callable[[bytes], str]]]] = {
    "bool": (16, 1000, lambda data: "true" if any(data) else "false"),
    "bytea": (17, 1001, lambda data: "\\x" + data.hex()),
    "char": (18, 1002, to_text),
    "name": (19, 1003, to_text),
    "int8": (20, 1016, lambda data: str(_integer(data))),
    "int2": (21, 1005, lambda data: str(_integer(data))),
    "int4": (23, 1007, lambda data: str(_integer(data))),
    "text": (25, 1009, to_text),
    "oid": (26, 1028, lambda data: str(int.from_bytes(data))),
    "json": (114, 199, to_text),
    "xml": (142, 143, to_text),
    "cidr": (650, 651, _address),
    "float4": (700, 1021, lambda data: f"{struct.unpack('!f', data)[0]:.7g}"),
    "float8": (701, 1022, lambda data: repr(struct.unpack("!d", data)[0])),
    "macaddr": (829, 1040, lambda data: data.hex(":")),
    "inet": (869, 1041, _address),
    "bpchar": (1042, 1014, to_text),
    "varchar": (1043, 1015, to_text),
    "date": (1082, 1182, lambda data: _moment(data, "days")),
    "time": (1083, 1183, _time),
    "timestamp": (1114, 1115, lambda data: _moment(data, "microseconds")),
    "timestamptz": (1184, 1185, lambda data: _moment(data, "microseconds", "+00:00")),
    "interval": (1186, 1187, _interval),
    "numeric": (1700, 1231, _numeric),
    "uuid": (2950, 2951, lambda data: str(uuid.UUID(bytes=data))),
    "jsonb": (3802, 3807, lambda data: to_text(data[1:])),
}
_OIDS: Final = {
    "unknown": 0,
    **{name: oid for name, (oid, _, _) in _TYPES.items()},
    **{f"{name}[]": oid for name, (_, oid, _) in _TYPES.items()},
}
_NAMES: Final = {oid: name for name, oid in _OIDS.items()}
# Types from this number up are made in one database, and have other numbers in the next.
FIRST_CUSTOM_OID: Final = 16384


def type_oid(name: str) -> int:
    if name.isascii() and name.isdigit() and len(name) < 10:
        return int(name)
    if name.lower() not in _OIDS:
        raise ValueError("write a name such as int4, text or uuid[], or unknown to let it choose")
    return _OIDS[name.lower()]


def type_name(oid: int) -> str:
    return _NAMES.get(oid, str(oid))


def binary_to_text(data: bytes, oid: int) -> str:
    """A binary value as the server would take it in text. Raises ProtocolError if it cannot."""
    name = type_name(oid)
    try:
        if name in _TYPES:
            return _TYPES[name][2](data)
        if name.endswith("[]"):
            return _array(data)
        # Enums and text-like extensions send their text. A number's first byte is seldom a letter.
        if data.isascii() and data.decode().isprintable():
            return data.decode()
        if not oid and len(data) in (2, 4, 8):
            return str(_integer(data))
    except (struct.error, ValueError, ArithmeticError, IndexError):
        pass
    raise ProtocolError("a binary PostgreSQL value is damaged, or of an unknown type")


def _array(data: bytes) -> str:
    dimensions, _, oid = struct.unpack_from("!IiI", data)
    sizes = struct.unpack_from(f"!{2 * dimensions}i", data, 12)[::2]
    if type_name(oid).endswith("[]"):
        raise ValueError
    items, at = [], 12 + 8 * dimensions
    while at < len(data):
        (size,) = struct.unpack_from("!i", data, at)
        start, at = at + 4, at + 4 + max(size, 0)
        items.append("NULL" if size < 0 else _element(binary_to_text(data[start:at], oid)))
    for size in reversed(sizes[1:]):
        items = ["{" + ",".join(items[n : n + size]) + "}" for n in range(0, len(items), size)]
    return "{" + ",".join(items) + "}"


def _element(text: str) -> str:
    if text.lstrip("-").replace(".", "").isdigit():
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
