"""What `network.py` and `encapsulation.py` tell each other about a packet's headers."""

from __future__ import annotations

from enum import IntEnum, auto
from typing import Final, NamedTuple

VXLAN_PORTS: Final = (4789, 8472)
GENEVE_PORT: Final = 6081
GTP_PORT: Final = 2152
TUNNEL_PORTS: Final = frozenset((*VXLAN_PORTS, GENEVE_PORT, GTP_PORT))


class Layer(IntEnum):
    """The kind of number by which a header names the next one."""

    LINK = auto()
    ETHERTYPE = auto()
    IP_PROTOCOL = auto()
    UDP_PORT = auto()


class Payload(NamedTuple):
    """What a header carries, and where that lies, counted from the header's first byte."""

    layer: Layer
    number: int
    start: int
    end: int | None = None  # None if it runs to the end of the packet.


class UnreadablePacketError(Exception):
    """A packet's headers are damaged, cut off or nested too deeply."""


class EncryptedPacketError(Exception):
    """IPsec or Wi-Fi encryption hides the rest of a packet."""
