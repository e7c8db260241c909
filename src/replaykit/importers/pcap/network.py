"""Frames to TCP segments and UDP datagrams.

The common headers are read here with `struct`, which is several times faster than an object for
each layer: Ethernet, Linux cooked, loopback, IPv4, IPv6, TCP and UDP. Any other header goes to
`encapsulation.py`.

Each layer takes the captured bytes and their `size` on the wire, which a snap length makes larger.
A flow's key is the source and destination addresses followed by the two ports.
"""

from __future__ import annotations

import struct
from collections import Counter
from functools import cache
from types import ModuleType

from replaykit.importers.pcap.fragments import Fragments
from replaykit.importers.pcap.layers import (
    TUNNEL_PORTS,
    EncryptedPacketError,
    Layer,
    Payload,
    UnreadablePacketError,
)
from replaykit.importers.pcap.reassembly import ACK
from replaykit.importers.pcap.tcp import TcpFlows
from replaykit.importers.pcap.udp import UdpFlows
from replaykit.wire.message import Moment

_IPV4, _IPV6 = 0x0800, 0x86DD
_TCP, _UDP, _FRAGMENT = 6, 17, 44
_MAX_LAYERS = 32

_LINK_ETHERNET = 1
# Link type: where its EtherType is, and the size of its header. After Ethernet come Cisco's HDLC
# and the two Linux cooked headers.
_TYPED_LINKS = {_LINK_ETHERNET: (12, 14), 104: (2, 4), 113: (14, 16), 276: (0, 20)}
# Link type: the size of the header before an IP packet. These are loopback and raw IP.
_IP_LINKS = {0: 4, 108: 4, 12: 0, 14: 0, 101: 0, 228: 0, 229: 0}

_PLAIN_TCP = struct.Struct("!12xHBxH2xHxB2x12sIIBB").unpack_from
_IPV4_HEADER = struct.Struct("!BxHHHxB2x8s").unpack_from
_IPV6_HEADER = struct.Struct("!4xHBx32s").unpack_from
_TCP_HEADER = struct.Struct("!4sIIBB").unpack_from
_TWO_SHORTS = struct.Struct("!HH").unpack_from
_SHORT = struct.Struct("!H").unpack_from


class Network:
    def __init__(self, tcp: TcpFlows, udp: UdpFlows) -> None:
        self._tcp, self._udp = tcp, udp
        self._now = (0, 0)
        self._layers = 0
        self._ip_id = 0
        self.fragments = Fragments()
        self.unknown_links: Counter[int] = Counter()
        self.unreadable = 0
        self.encrypted = 0

    def feed(self, link_type: int, frame: bytes, size: int, now: Moment) -> None:
        if link_type == _LINK_ETHERNET and len(frame) >= 54:
            # Nearly every packet is whole, plain IPv4 and TCP, which one unpacking reads.
            kind, first, length, fragment, protocol, key, seq, ack, words, flags = _PLAIN_TCP(frame)
            start, end = 34 + (words >> 4) * 4, 14 + length
            plain = kind == _IPV4 and first == 0x45 and protocol == _TCP and not fragment & 0x3FFF
            if plain and 54 <= start <= end <= len(frame):
                if start < end or flags != ACK:
                    self._tcp.feed(key, seq, ack, flags, frame[start:end], 0, now)
                return
        self._now, self._layers = now, 0
        try:
            self._link(link_type, frame, max(size, len(frame)))
        except UnreadablePacketError:
            self.unreadable += 1
        except EncryptedPacketError:
            self.encrypted += 1

    def _link(self, link_type: int, data: bytes, size: int) -> None:
        if link_type in _TYPED_LINKS:
            position, header = _TYPED_LINKS[link_type]
            _need(data, header)
            self._typed(_SHORT(data, position)[0], data[header:], size - header)
        elif link_type in _IP_LINKS:
            header = _IP_LINKS[link_type]
            self._ip(data[header:], size - header)
        elif _encapsulation().knows_link(link_type):
            self._unwrap(Layer.LINK, link_type, b"", data, size)
        else:
            self.unknown_links[link_type] += 1

    def _enter(self, data: bytes, header: int) -> None:
        self._layers += 1
        if len(data) < header or self._layers > _MAX_LAYERS:
            raise UnreadablePacketError

    def _unwrap(self, layer: Layer, number: int, addresses: bytes, data: bytes, size: int) -> bool:
        """Go on with the payload of a rarer header. False if it has none to read."""
        self._enter(data, 0)
        payload: Payload | None = _encapsulation().unwrap(layer, number, data)
        if payload is None:
            return False
        data, size = data[payload.start : payload.end], (payload.end or size) - payload.start
        if payload.layer is Layer.LINK:
            self._link(payload.number, data, size)
        elif payload.layer is Layer.ETHERTYPE:
            self._typed(payload.number, data, size)
        else:
            self._payload(payload.number, addresses, data, size)
        return True

    def _typed(self, ethertype: int, data: bytes, size: int) -> None:
        if ethertype in (_IPV4, _IPV6):
            self._ip(data, size)
        else:
            self._unwrap(Layer.ETHERTYPE, ethertype, b"", data, size)

    def _ip(self, data: bytes, size: int) -> None:
        self._enter(data, 20)
        if data[0] >> 4 == 4:
            self._ipv4(data, size)
        elif data[0] >> 4 == 6:
            _need(data, 40)
            length, protocol, addresses = _IPV6_HEADER(data)
            end = 40 + length if length else size
            self._ip_id = 0
            self._payload(protocol, addresses, data[40:end], end - 40)
        else:
            raise UnreadablePacketError

    def _ipv4(self, data: bytes, size: int) -> None:
        first, length, self._ip_id, fragment, protocol, addresses = _IPV4_HEADER(data)
        # Segmentation offload leaves the length zero; otherwise it trims the link's padding.
        header, end = (first & 15) * 4, length or size
        if not 20 <= header <= end:
            raise UnreadablePacketError
        payload: tuple[bytes, int] | None = data[header:end], end - header
        if payload and fragment & 0x3FFF:
            key = addresses + data[4:6] + data[9:10]
            offset, more = (fragment & 0x1FFF) * 8, bool(fragment & 0x2000)
            payload = self.fragments.add(key, offset, more, *payload, self._now[0])
        if payload:
            self._payload(protocol, addresses, *payload)

    def _payload(self, protocol: int, addresses: bytes, data: bytes, size: int) -> None:
        if protocol == _TCP:
            self._segment(addresses, data, size)
        elif protocol == _UDP:
            self._datagram(addresses, data, size)
        elif protocol == _FRAGMENT:
            self._enter(data, 8)
            key, (position,) = addresses + data[4:8], _SHORT(data, 2)
            offset, more = position & 0xFFF8, bool(position & 1)
            if whole := self.fragments.add(key, offset, more, data[8:], size - 8, self._now[0]):
                self._payload(data[0], addresses, *whole)
        else:
            self._unwrap(Layer.IP_PROTOCOL, protocol, addresses, data, size)

    def _segment(self, addresses: bytes, data: bytes, size: int) -> None:
        _need(data, 14)
        ports, seq, ack, words, flags = _TCP_HEADER(data)
        header = (words >> 4) * 4
        if not 20 <= header <= size:
            raise UnreadablePacketError
        payload = data[header:]
        missing = size - header - len(payload)
        self._tcp.feed(addresses + ports, seq, ack, flags, payload, missing, self._now)

    def _datagram(self, addresses: bytes, data: bytes, size: int) -> None:
        _need(data, 8)
        port, length = _TWO_SHORTS(data, 2)
        size = length if 8 <= length < size else size
        payload = data[8:size]
        if port in TUNNEL_PORTS and self._unwrap(Layer.UDP_PORT, port, b"", payload, size - 8):
            return
        self._udp.feed(addresses + data[:4], payload, len(data) < size, self._ip_id, self._now)


@cache
def _encapsulation() -> ModuleType:
    """Imported on first use, since dpkt loads all of its protocols and most captures need none."""
    from replaykit.importers.pcap import encapsulation

    return encapsulation


def _need(data: bytes, size: int) -> None:
    if len(data) < size:
        raise UnreadablePacketError
