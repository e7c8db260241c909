"""DNS queries with one question, and the outcome of their answers.

dpkt decodes captured queries. Encoding runs for each request of a replay, so it uses `struct`.
"""

from __future__ import annotations

import struct
from typing import Final, NamedTuple

from replaykit.traffic.exchange import to_bytes
from replaykit.wire.errors import ProtocolError

TYPES: Final = {
    "A": 1, "NS": 2, "CNAME": 5, "SOA": 6, "PTR": 12, "MX": 15, "TXT": 16, "AAAA": 28, "SRV": 33,
    "NAPTR": 35, "DS": 43, "DNSKEY": 48, "SVCB": 64, "HTTPS": 65, "ANY": 255, "CAA": 257,
}  # fmt: skip
RCODES: Final = ("NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "REFUSED")

_HEADER: Final = struct.Struct("!6H")
_RECURSE = 0x0100
_INTERNET, _OPT = 1, 41
_MAX_LABEL, _MAX_NAME = 63, 255


class Query(NamedTuple):
    name: str
    type: int = 1
    recurse: bool = True
    edns: int = 0  # The largest answer that the client accepts; 0 for a query without EDNS.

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
    import dpkt  # Only import decodes queries, so replay does not pay for loading it.

    try:
        message = dpkt.dns.DNS(data)
        (question,) = message.qd
        query = Query(question.name or ".", question.type, bool(message.rd))
        asked = query.encode(message.id)[_HEADER.size :]
    except (dpkt.UnpackError, ValueError):
        return None
    if message.qr or message.opcode or message.an or message.ns:
        return None
    # Encoded again, a question differs if it has another class, or a dot inside a label.
    if not data.startswith(asked, _HEADER.size):
        return None
    if not message.ar:
        return query if len(data) == _HEADER.size + len(asked) else None
    options = message.ar[0]
    is_edns = len(message.ar) == 1 and options.type == _OPT and not options.name
    return query._replace(edns=options.cls) if is_edns else None


def rcode(answer: bytes) -> str:
    if len(answer) < _HEADER.size or not answer[2] & 0x80:
        raise ProtocolError("a reply is not a DNS answer")
    code = answer[3] & 0x0F
    return RCODES[code] if code < len(RCODES) else f"RCODE{code}"
