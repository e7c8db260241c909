"""Link layers, IP and tunnels, peeled off down to TCP segments and UDP datagrams.

Each layer takes the captured bytes and their `size` on the wire, which a snap length makes larger.
A flow's key is the source and destination addresses followed by the two ports.
"""

from __future__ import annotations

import struct
from collections import Counter

from replaykit.importers.pcap.fragments import Fragments
from replaykit.importers.pcap.reassembly import ACK
from replaykit.importers.pcap.tcp import TcpFlows
from replaykit.importers.pcap.udp import UdpFlows
from replaykit.wire.message import Moment

_IPV4, _IPV6, _ETHERNET, _PPPOE = 0x0800, 0x86DD, 0x6558, 0x8864
_ERSPAN_2, _ERSPAN_3 = 0x88BE, 0x22EB
_VLANS = (0x8100, 0x88A8, 0x9100)
_MPLS = (0x8847, 0x8848)
# EtherType: where the next one is. These are VN-Tag and provider backbone bridging.
_LONG_TAGS = {0x8926: 4, 0x88E7: 16}
_SNAP = b"\xaa\xaa\x03\0\0\0"
_LONGEST_802_3 = 1500
_TCP, _UDP, _GRE, _FRAGMENT, _AUTHENTICATION = 6, 17, 47, 44, 51
_ESP = 50
_IP_IN_IP = (4, 41)
_IPV6_OPTIONS = (0, 43, 60)
_VXLAN_PORTS, _GENEVE_PORT, _GTP_PORT = (4789, 8472), 6081, 2152
_MAX_LAYERS = 32

_LINK_ETHERNET, _LINK_PPP, _LINK_PPP_HDLC, _LINK_NFLOG, _LINK_PKTAP = 1, 9, 50, 239, 258
_LINK_WIFI, _LINK_RADIOTAP, _LINK_PPI = 105, 127, 192
# Link type: where its EtherType is, and the size of its header.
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
        except _UnreadableError:
            self.unreadable += 1

    def _link(self, link_type: int, data: bytes, size: int) -> None:
        if link_type in _TYPED_LINKS:
            position, header = _TYPED_LINKS[link_type]
            _need(data, header)
            self._typed(_SHORT(data, position)[0], data[header:], size - header)
        elif link_type in _IP_LINKS:
            header = _IP_LINKS[link_type]
            self._ip(data[header:], size - header)
        elif link_type in (_LINK_PPP, _LINK_PPP_HDLC):
            self._ppp(data, size)
        elif link_type == _LINK_PKTAP:
            self._enter(data, 12)
            header, _, inner_type = struct.unpack_from("<III", data)
            self._link(inner_type, data[header:], size - header)
        elif link_type == _LINK_NFLOG:
            self._nflog(data)
        elif link_type in (_LINK_RADIOTAP, _LINK_PPI):
            self._enter(data, 8)
            header, inner_type = struct.unpack_from("<2xHI", data)
            inner_type = inner_type if link_type == _LINK_PPI else _LINK_WIFI
            self._link(inner_type, data[header:], size - header)
        elif link_type == _LINK_WIFI:
            self._wifi(data, size)
        else:
            self.unknown_links[link_type] += 1

    def _enter(self, data: bytes, header: int) -> None:
        self._layers += 1
        if len(data) < header or self._layers > _MAX_LAYERS:
            raise _UnreadableError

    def _nflog(self, data: bytes) -> None:
        position = 4
        while position + 4 <= len(data):
            length, kind = struct.unpack_from("<HH", data, position)
            if kind == 9:
                self._ip(data[position + 4 : position + length], length - 4)
                return
            position += max(4, length + -length % 4)

    def _wifi(self, data: bytes, size: int) -> None:
        _need(data, 2)
        if data[0] & 0x4C != 0x08:  # No data in it.
            return
        if data[1] & 0x40:
            self.encrypted += 1
        elif (header := data.find(_SNAP, 24, 48)) > 0:  # Flags and drivers vary the header's size.
            self._typed(0, data[header:], size - header)

    def _ppp(self, data: bytes, size: int) -> None:
        for prefix in (b"\xff\x03\x00", b"\x00", b""):
            if data.startswith((prefix + b"\x21", prefix + b"\x57")):
                self._ip(data[len(prefix) + 1 :], size - len(prefix) - 1)

    def _typed(self, kind: int, data: bytes, size: int) -> None:
        if kind in (_IPV4, _IPV6):
            self._ip(data, size)
            return
        self._enter(data, 4)
        if kind in _VLANS:
            self._typed(_SHORT(data, 2)[0], data[4:], size - 4)
        elif kind == _ETHERNET:
            self._link(_LINK_ETHERNET, data, size)
        elif kind == _PPPOE:
            self._ppp(data[6:], size - 6)
        elif kind in _MPLS:
            if data[2] & 1 and data[4:5] == b"\0":  # A pseudowire's control word.
                self._typed(_ETHERNET, data[8:], size - 8)
            else:
                self._typed(_IPV4 if data[2] & 1 else kind, data[4:], size - 4)
        elif kind in _LONG_TAGS or (kind <= _LONGEST_802_3 and data.startswith(_SNAP)):
            header = _LONG_TAGS.get(kind, len(_SNAP)) + 2
            _need(data, header)
            self._typed(_SHORT(data, header - 2)[0], data[header:], size - header)
        elif kind == _ERSPAN_2:
            self._typed(_ETHERNET, data[8:], size - 8)
        elif kind == _ERSPAN_3:
            _need(data, 12)
            header = 20 if data[11] & 1 else 12
            self._typed(_ETHERNET, data[header:], size - header)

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
            raise _UnreadableError

    def _ipv4(self, data: bytes, size: int) -> None:
        first, length, self._ip_id, fragment, protocol, addresses = _IPV4_HEADER(data)
        # Segmentation offload leaves the length zero; otherwise it trims the link's padding.
        header, end = (first & 15) * 4, length or size
        if not 20 <= header <= end:
            raise _UnreadableError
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
        elif protocol in _IP_IN_IP:
            self._ip(data, size)
        elif protocol == _ESP:
            self.encrypted += 1
        elif protocol == _GRE:
            self._gre(data, size)
        elif protocol == _AUTHENTICATION or protocol in _IPV6_OPTIONS:
            self._enter(data, 8)
            header = (data[1] + 2) * 4 if protocol == _AUTHENTICATION else (data[1] + 1) * 8
            self._payload(data[0], addresses, data[header:], size - header)
        elif protocol == _FRAGMENT:
            self._enter(data, 8)
            key, (position,) = addresses + data[4:8], _SHORT(data, 2)
            offset, more = position & 0xFFF8, bool(position & 1)
            if whole := self.fragments.add(key, offset, more, data[8:], size - 8, self._now[0]):
                self._payload(data[0], addresses, *whole)

    def _gre(self, data: bytes, size: int) -> None:
        _need(data, 4)
        flags, kind = _TWO_SHORTS(data)
        header = 4 + 4 * (flags & 0xB000).bit_count()
        # The first version of ERSPAN has no sequence number and no header of its own.
        bare = kind == _ERSPAN_2 and not flags & 0x1000
        self._typed(_ETHERNET if bare else kind, data[header:], size - header)

    def _segment(self, addresses: bytes, data: bytes, size: int) -> None:
        _need(data, 14)
        ports, seq, ack, words, flags = _TCP_HEADER(data)
        header = (words >> 4) * 4
        if not 20 <= header <= size:
            raise _UnreadableError
        payload = data[header:]
        missing = size - header - len(payload)
        self._tcp.feed(addresses + ports, seq, ack, flags, payload, missing, self._now)

    def _datagram(self, addresses: bytes, data: bytes, size: int) -> None:
        _need(data, 8)
        port, length = _TWO_SHORTS(data, 2)
        size = length if 8 <= length < size else size
        payload = data[8:size]
        if port in _VXLAN_PORTS and len(payload) >= 22 and payload[0] & 0x08:
            self._typed(_ETHERNET, payload[8:], size - 16)
        elif port == _GENEVE_PORT and len(payload) >= 28 and payload[0] < 0x40:
            header = 8 + payload[0] * 4
            self._typed(_SHORT(payload, 2)[0], payload[header:], size - 8 - header)
        elif port == _GTP_PORT and len(payload) >= 28 and payload[1] == 0xFF:
            header = _gtp_header_size(payload)
            self._ip(payload[header:], size - 8 - header)
        else:
            self._udp.feed(addresses + data[:4], payload, len(data) < size, self._ip_id, self._now)


class _UnreadableError(Exception):
    """A packet's headers are damaged or cut off."""


def _gtp_header_size(data: bytes) -> int:
    size = 12 if data[0] & 0x07 else 8
    while data[0] & 0x04 and size < len(data) and data[size - 1] and data[size]:
        size += 4 * data[size]
    return size


def _need(data: bytes, size: int) -> None:
    if len(data) < size:
        raise _UnreadableError
