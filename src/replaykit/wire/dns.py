"""DNS queries with one question, and the outcome of their answers."""

from __future__ import annotations

import struct
from typing import Final, NamedTuple

from replaykit.traffic.exchange import to_bytes, to_text
from replaykit.wire.errors import ProtocolError

TYPES: Final = {
    "A": 1, "NS": 2, "CNAME": 5, "SOA": 6, "PTR": 12, "MX": 15, "TXT": 16, "AAAA": 28, "SRV": 33,
    "NAPTR": 35, "DS": 43, "DNSKEY": 48, "SVCB": 64, "HTTPS": 65, "ANY": 255, "CAA": 257,
}  # fmt: skip
RCODES: Final = ("NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "REFUSED")

_HEADER: Final = struct.Struct("!6H")
_IS_ANSWER, _OPCODE, _RECURSE = 0x8000, 0x7800, 0x0100
_INTERNET, _OPT = 1, 41
_MAX_LABEL, _MAX_NAME = 63, 255


class Query(NamedTuple):
    name: str
    type: int = 1
    recurse: bool = True
    edns: int = 0  # The largest answer that it takes; 0 for a query without EDNS.

    def encode(self, number: int) -> bytes:
        """Raises ValueError for a name that DNS cannot carry."""
        labels = to_bytes(self.name).removesuffix(b".").split(b".") if self.name.strip(".") else []
        name = b"".join(bytes([min(len(label), 255)]) + label for label in labels) + b"\0"
        if len(name) > _MAX_NAME or not all(0 < len(label) <= _MAX_LABEL for label in labels):
            raise ValueError
        header = _HEADER.pack(number, _RECURSE * self.recurse, 1, 0, 0, bool(self.edns))
        options = struct.pack("!xHH6x", _OPT, self.edns) if self.edns else b""
        return header + name + struct.pack("!HH", self.type, _INTERNET) + options


def decode_query(data: bytes) -> Query | None:
    """None for anything but a plain query. EDNS options, such as the client's subnet, are lost."""
    try:
        _, flags, *counts, extra = _HEADER.unpack_from(data)
        labels, at = [], _HEADER.size
        while 0 < (size := data[at]) <= _MAX_LABEL:
            labels.append(data[at + 1 : at + 1 + size])
            at += 1 + size
        end, kind, family = struct.unpack_from("!BHH", data, at)
        rest = data[at + 5 :]
        root, record, edns = struct.unpack_from("!BHH", rest) if rest else (0, _OPT, 0)
    except (struct.error, IndexError):
        return None
    is_query = not flags & (_IS_ANSWER | _OPCODE) and counts == [1, 0, 0] and extra == bool(rest)
    is_plain = (end, family, root, record) == (0, _INTERNET, 0, _OPT)
    fits = at - _HEADER.size < _MAX_NAME and not any(b"." in label for label in labels)
    if not (is_query and is_plain and fits):
        return None
    return Query(to_text(b".".join(labels)) or ".", kind, bool(flags & _RECURSE), edns)


def rcode(answer: bytes) -> str:
    if len(answer) < _HEADER.size or not answer[2] & 0x80:
        raise ProtocolError("a reply is not a DNS answer")
    code = answer[3] & 0x0F
    return RCODES[code] if code < len(RCODES) else f"RCODE{code}"
