"""The rarer link layers, tags and tunnels that can stand in front of an IP packet.

Each function reads one header with dpkt, and says where its payload starts and what it is.
`network.py` imports this module when it first meets such a header.

Only one header is decoded at a time. Left to itself, dpkt would decode the whole packet, and lose
the bytes of fragments and the lengths of packets that the snap length cut.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any, Final

import dpkt
from dpkt import ethernet, gre, ieee80211, ip, ip6, ppp, pppoe, radiotap

from replaykit.importers.pcap.layers import (
    GENEVE_PORT,
    GTP_PORT,
    VXLAN_PORTS,
    EncryptedPacketError,
    Layer,
    Payload,
    UnreadablePacketError,
)

_LINK_PPP, _LINK_PPP_HDLC, _LINK_WIFI, _LINK_RADIOTAP = 9, 50, 105, 127
_LINK_PPI, _LINK_NFLOG, _LINK_PKTAP = 192, 239, 258
_TYPE_ERSPAN_2, _TYPE_ERSPAN_3, _TYPE_VN_TAG, _TYPE_BACKBONE = 0x88BE, 0x22EB, 0x8926, 0x88E7
_LONGEST_802_3: Final = 1500  # Up to here an EtherType is a length, and an LLC header follows.
_SNAP: Final = b"\xaa\xaa\x03\0\0\0"  # The LLC header that an EtherType follows.
_PPP_ADDRESS: Final = b"\xff\x03"
_WIFI_NO_DATA: Final = 0x4  # A bit of a data frame's subtype.
_NFLOG_PAYLOAD: Final = 9
_GTP_USER_DATA: Final = 0xFF
_SHORTEST_ETHERNET, _SHORTEST_IP = 14, 20


def unwrap(layer: Layer, number: int, data: bytes) -> Payload | None:
    """The payload of the header that `data` starts with, or None if it carries no IP packet."""
    if layer is Layer.ETHERTYPE and number <= _LONGEST_802_3:
        return _snap(data, 0) if data.startswith(_SNAP) else None
    reader = _READERS.get((layer, number))
    return reader(data) if reader else None


def knows_link(link_type: int) -> bool:
    return (Layer.LINK, link_type) in _READERS


def _header(kind: Any, data: bytes) -> Any:
    """The fixed fields of a dpkt packet class, with the undecoded rest in `data`."""
    header = kind.__new__(kind)
    try:
        dpkt.Packet.unpack(header, data)
    except struct.error:
        raise UnreadablePacketError from None
    return header


def _ethernet_at(start: int) -> Payload:
    return Payload(Layer.ETHERTYPE, ethernet.ETH_TYPE_TEB, start)


def _ip_at(start: int, end: int | None = None) -> Payload:
    """Either version of IP: the packet's first byte tells them apart."""
    return Payload(Layer.ETHERTYPE, ethernet.ETH_TYPE_IP, start, end)


# Headers that dpkt does not have, declared in its way.


class _Pktap(dpkt.Packet):
    __byte_order__ = "<"
    __hdr__ = (("length", "I", 0), ("record_type", "I", 0), ("link_type", "I", 0))


class _Ppi(dpkt.Packet):
    __byte_order__ = "<"
    __hdr__ = (("version_flags", "H", 0), ("length", "H", 0), ("link_type", "I", 0))


class _NflogAttribute(dpkt.Packet):
    __byte_order__ = "<"
    __hdr__ = (("length", "H", 0), ("type", "H", 0))


class _Snap(dpkt.Packet):
    __hdr__ = (("llc_oui", "6s", b""), ("type", "H", 0))


class _VnTag(dpkt.Packet):
    __hdr__ = (("interfaces", "I", 0), ("type", "H", 0))


class _BackboneTag(dpkt.Packet):
    __hdr__ = (("service", "I", 0), ("dst", "6s", b""), ("src", "6s", b""), ("type", "H", 0))


class _Erspan2(dpkt.Packet):
    __hdr__ = (("session", "I", 0), ("index", "I", 0))


class _Erspan3(dpkt.Packet):
    __hdr__ = (("session", "I", 0), ("time", "I", 0), ("group", "H", 0), ("flags", "H", 0))


class _Vxlan(dpkt.Packet):
    __hdr__ = (("flags", "B", 0), ("reserved", "3s", b""), ("network", "I", 0))


class _Geneve(dpkt.Packet):
    __hdr__ = (("option_words", "B", 0), ("flags", "B", 0), ("type", "H", 0), ("network", "I", 0))


class _Gtp(dpkt.Packet):
    __hdr__ = (("flags", "B", 0), ("type", "B", 0), ("length", "H", 0), ("tunnel", "I", 0))


# Link layers.


def _pktap(data: bytes) -> Payload:
    header = _header(_Pktap, data)
    return Payload(Layer.LINK, header.link_type, header.length)


def _ppi(data: bytes) -> Payload:
    header = _header(_Ppi, data)
    return Payload(Layer.LINK, header.link_type, header.length)


def _radiotap(data: bytes) -> Payload:
    return Payload(Layer.LINK, _LINK_WIFI, _header(radiotap.Radiotap, data).length)


def _wifi(data: bytes) -> Payload | None:
    frame = _header(ieee80211.IEEE80211, data)
    if frame.type != ieee80211.DATA_TYPE or frame.subtype & _WIFI_NO_DATA:
        return None
    if frame.wep:
        raise EncryptedPacketError
    start = data.find(_SNAP, 24, 48)  # Flags and drivers vary the header's size.
    return _snap(data, start) if start > 0 else None


def _nflog(data: bytes) -> Payload | None:
    start, size = 4, _NflogAttribute.__hdr_len__
    while start + size <= len(data):
        attribute = _header(_NflogAttribute, data[start : start + size])
        if attribute.type == _NFLOG_PAYLOAD:
            return _ip_at(start + size, start + attribute.length)
        start += max(size, attribute.length + -attribute.length % 4)  # Padded to four bytes.
    return None


def _ppp(data: bytes, start: int = 0) -> Payload | None:
    """The peers may agree to leave out the address, and the zero that the protocol starts with."""
    for optional in (_PPP_ADDRESS, b"\0"):
        if data.startswith(optional, start):
            start += len(optional)
    is_ip = start < len(data) and data[start] in (ppp.PPP_IP, ppp.PPP_IP6)
    return _ip_at(start + 1) if is_ip else None


# What an EtherType can name.


def _tag(kind: Any) -> Callable[[bytes], Payload]:
    """A reader for a header of fixed size that holds the next EtherType."""
    return lambda data: Payload(Layer.ETHERTYPE, _header(kind, data).type, kind.__hdr_len__)


def _snap(data: bytes, start: int) -> Payload:
    return Payload(Layer.ETHERTYPE, _header(_Snap, data[start:]).type, start + _Snap.__hdr_len__)


def _mpls(data: bytes) -> Payload:
    label = _header(ethernet.MPLSlabel, data)
    if not label.s:  # More labels follow.
        return Payload(Layer.ETHERTYPE, ethernet.ETH_TYPE_MPLS, label.__hdr_len__)
    if label.data.startswith(b"\0"):  # A pseudowire: four bytes of control word, then a frame.
        return _ethernet_at(label.__hdr_len__ + 4)
    return _ip_at(label.__hdr_len__)


def _erspan_3(data: bytes) -> Payload:
    header = _header(_Erspan3, data)
    platform_header = 8 if header.flags & 1 else 0
    return _ethernet_at(header.__hdr_len__ + platform_header)


# What an IP protocol number can name.


def _gre(data: bytes) -> Payload:
    header = _header(gre.GRE, data)
    _, optional_fields = header.opt_fields_fmts()
    start = header.__hdr_len__ + struct.calcsize("!" + "".join(optional_fields))
    # The first version of ERSPAN has no sequence number and no header of its own.
    if header.p == _TYPE_ERSPAN_2 and not header.flags & gre.GRE_SP:
        return _ethernet_at(start)
    return Payload(Layer.ETHERTYPE, header.p, start)


def _ipv6_options(data: bytes) -> Payload:
    header = _header(ip6.IP6OptsHeader, data)
    return Payload(Layer.IP_PROTOCOL, header.nxt, (header.len + 1) * 8)


def _authentication(data: bytes) -> Payload:
    header = _header(ip6.IP6AHHeader, data)
    return Payload(Layer.IP_PROTOCOL, header.nxt, (header.len + 2) * 4)


def _esp(data: bytes) -> Payload:
    raise EncryptedPacketError


# Tunnels over UDP. Other traffic may use their ports, so None leaves a datagram as it is.


def _vxlan(data: bytes) -> Payload | None:
    start = _Vxlan.__hdr_len__
    if len(data) < start + _SHORTEST_ETHERNET or not _header(_Vxlan, data).flags & 0x08:
        return None
    return _ethernet_at(start)


def _geneve(data: bytes) -> Payload | None:
    if len(data) < _Geneve.__hdr_len__ + _SHORTEST_IP:
        return None
    header = _header(_Geneve, data)
    if header.option_words >> 6:  # The top two bits are the version, which is 0.
        return None
    return Payload(Layer.ETHERTYPE, header.type, header.__hdr_len__ + 4 * header.option_words)


def _gtp(data: bytes) -> Payload | None:
    if len(data) < _Gtp.__hdr_len__ + _SHORTEST_IP:
        return None
    header = _header(_Gtp, data)
    if header.type != _GTP_USER_DATA:
        return None
    has_optional_fields, has_extensions = header.flags & 0x07, header.flags & 0x04
    start = header.__hdr_len__ + (4 if has_optional_fields else 0)
    # An extension starts with its size in words. The byte before it is its type, or 0 for none.
    while has_extensions and start < len(data) and data[start - 1] and data[start]:
        start += 4 * data[start]
    return _ip_at(start)


_READERS: Final[dict[tuple[Layer, int], Callable[[bytes], Payload | None]]] = {
    (Layer.LINK, _LINK_PPP): _ppp,
    (Layer.LINK, _LINK_PPP_HDLC): _ppp,
    (Layer.LINK, _LINK_WIFI): _wifi,
    (Layer.LINK, _LINK_RADIOTAP): _radiotap,
    (Layer.LINK, _LINK_PPI): _ppi,
    (Layer.LINK, _LINK_NFLOG): _nflog,
    (Layer.LINK, _LINK_PKTAP): _pktap,
    (Layer.ETHERTYPE, ethernet.ETH_TYPE_8021Q): _tag(ethernet.VLANtag8021Q),
    (Layer.ETHERTYPE, ethernet.ETH_TYPE_8021AD): _tag(ethernet.VLANtag8021Q),
    (Layer.ETHERTYPE, ethernet.ETH_TYPE_QINQ1): _tag(ethernet.VLANtag8021Q),
    (Layer.ETHERTYPE, ethernet.ETH_TYPE_QINQ2): _tag(ethernet.VLANtag8021Q),
    (Layer.ETHERTYPE, _TYPE_VN_TAG): _tag(_VnTag),
    (Layer.ETHERTYPE, _TYPE_BACKBONE): _tag(_BackboneTag),
    (Layer.ETHERTYPE, ethernet.ETH_TYPE_TEB): _tag(ethernet.Ethernet),
    (Layer.ETHERTYPE, ethernet.ETH_TYPE_MPLS): _mpls,
    (Layer.ETHERTYPE, ethernet.ETH_TYPE_MPLS_MCAST): _mpls,
    (Layer.ETHERTYPE, ethernet.ETH_TYPE_PPPoE): lambda data: _ppp(data, pppoe.PPPoE.__hdr_len__),
    (Layer.ETHERTYPE, _TYPE_ERSPAN_2): lambda _: _ethernet_at(_Erspan2.__hdr_len__),
    (Layer.ETHERTYPE, _TYPE_ERSPAN_3): _erspan_3,
    (Layer.IP_PROTOCOL, ip.IP_PROTO_IPIP): lambda _: _ip_at(0),
    (Layer.IP_PROTOCOL, ip.IP_PROTO_IP6): lambda _: _ip_at(0),
    (Layer.IP_PROTOCOL, ip.IP_PROTO_GRE): _gre,
    (Layer.IP_PROTOCOL, ip.IP_PROTO_HOPOPTS): _ipv6_options,
    (Layer.IP_PROTOCOL, ip.IP_PROTO_ROUTING): _ipv6_options,
    (Layer.IP_PROTOCOL, ip.IP_PROTO_DSTOPTS): _ipv6_options,
    (Layer.IP_PROTOCOL, ip.IP_PROTO_AH): _authentication,
    (Layer.IP_PROTOCOL, ip.IP_PROTO_ESP): _esp,
    **{(Layer.UDP_PORT, port): _vxlan for port in VXLAN_PORTS},
    (Layer.UDP_PORT, GENEVE_PORT): _geneve,
    (Layer.UDP_PORT, GTP_PORT): _gtp,
}
