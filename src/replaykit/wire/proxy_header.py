"""The PROXY protocol header (versions 1 and 2) that a load balancer puts before a connection."""

from __future__ import annotations

import ipaddress
from typing import NamedTuple

from replaykit.wire.errors import ProtocolError

_V1 = b"PROXY "
_V2 = b"\r\n\r\n\0\r\nQUIT\n"
_LONGEST_V1 = 107
_ADDRESS_SIZES = {1: 4, 2: 16}


class ProxyHeader(NamedTuple):
    size: int
    client: str  # "" for the balancer's own connections, such as health checks.


def parse(data: bytes) -> ProxyHeader | None:
    """The header at the start of `data`; None means more bytes are needed."""
    if _V1.startswith(data[: len(_V1)]):
        end = data.find(b"\r\n", 0, _LONGEST_V1)
        if end >= 0:
            return ProxyHeader(end + 2, _v1_client(data[:end].split()))
        if len(data) < _LONGEST_V1:
            return None
    elif _V2.startswith(data[: len(_V2)]):
        size = 16 + int.from_bytes(data[14:16])
        return ProxyHeader(size, _v2_client(data[:size])) if len(data) >= size else None
    raise ProtocolError("there is no PROXY header")


def _v1_client(words: list[bytes]) -> str:
    if words[1:2] == [b"UNKNOWN"]:
        return ""
    try:
        return str(ipaddress.ip_address(words[2].decode()))
    except (ValueError, IndexError):
        raise ProtocolError("the PROXY header has no valid address") from None


def _v2_client(header: bytes) -> str:
    size = _ADDRESS_SIZES.get(header[13] >> 4)
    if header[12] != 0x21 or not size or len(header) < 16 + size:
        return ""
    return str(ipaddress.ip_address(header[16 : 16 + size]))
