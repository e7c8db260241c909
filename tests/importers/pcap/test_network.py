import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.contrib.erspan import ERSPAN_II, ERSPAN_III
from scapy.contrib.geneve import GENEVE, GeneveOptions
from scapy.contrib.mpls import MPLS
from scapy.layers.dot11 import Dot11, Dot11QoS, RadioTap
from scapy.layers.inet import IP, UDP, IPOption_NOP, fragment
from scapy.layers.inet6 import IPv6ExtHdrFragment, IPv6ExtHdrHopByHop, fragment6
from scapy.layers.l2 import (
    GRE,
    LLC,
    SNAP,
    CookedLinux,
    CookedLinuxV2,
    Dot1AD,
    Dot1Q,
    Dot3,
    Loopback,
)
from scapy.layers.ppp import PPP, PPPoE
from scapy.layers.vxlan import VXLAN

from tests.support.packets import Talk, dialogue, ethernet, frame, ip, read, reply, request

V4, V6 = ("192.0.2.10", "198.51.100.5"), ("2001:db8::1", "2001:db8::2")


def tunnel():
    return ethernet() / ip("10.9.0.1", "10.9.0.2")


def nflog(packet):
    return b"\2\0\0\0" + struct.pack("<HH4xHH", 8, 1, 4 + len(packet), 9) + bytes(packet)


def wifi(packet, **fields):
    return Dot11(type=2, subtype=8, **fields) / Dot11QoS() / LLC() / SNAP() / packet


def tagged(tag):
    return lambda p: frame(p)[:12] + tag + frame(p)[12:]


GTP = bytes.fromhex("34ff0000 00000001 00000085 01000100")
LINKS = {
    "wifi": (105, wifi),
    "radiotap": (127, lambda p: RadioTap() / wifi(p)),
    "ppi": (192, lambda p: struct.pack("<2xHI", 8, 105) + bytes(wifi(p))),
    "snap": (1, lambda p: Dot3(dst="2:0:0:0:0:1", src="2:0:0:0:0:2") / LLC() / SNAP() / p),
    "vn-tag": (1, tagged(b"\x89\x26" + bytes(4))),
    "backbone bridge": (1, tagged(b"\x88\xe7" + bytes(16))),
    "pseudowire": (1, lambda p: ethernet() / MPLS(s=1) / (bytes(4) + frame(p))),
    "gtp": (1, lambda p: tunnel() / UDP(dport=2152) / (GTP + bytes(p))),
    "cooked": (113, lambda p: CookedLinux() / p),
    "cooked v2": (276, lambda p: CookedLinuxV2() / p),
    "loopback": (0, lambda p: Loopback() / p),
    "raw": (101, bytes),
    "nflog": (239, nflog),
    "pktap": (258, lambda p: struct.pack("<3I96x", 108, 1, 1) + frame(p)),
    "ppp": (9, lambda p: PPP() / p),
    "vlans": (1, lambda p: ethernet() / Dot1AD() / Dot1Q() / p),
    "pppoe": (1, lambda p: ethernet() / Dot1Q() / PPPoE() / PPP() / p),
    "mpls": (1, lambda p: ethernet() / MPLS(s=0) / MPLS(s=1) / p),
    "vxlan": (1, lambda p: tunnel() / UDP(dport=4789) / VXLAN(flags=8) / frame(p)),
    "geneve": (
        1,
        lambda p: (
            tunnel() / UDP(dport=6081) / GENEVE(options=[GeneveOptions(data=b"abcd")]) / p.copy()
        ),
    ),
    "geneve ethernet": (1, lambda p: tunnel() / UDP(dport=6081) / GENEVE() / ethernet() / p),
    "gre": (1, lambda p: tunnel() / GRE(key_present=1, chksum_present=1) / p),
    "erspan 1": (1, lambda p: tunnel() / GRE(proto=0x88BE) / frame(p)),
    "erspan 2": (1, lambda p: tunnel() / GRE(seqnum_present=1) / ERSPAN_II() / frame(p)),
    "erspan 3": (1, lambda p: tunnel() / GRE(seqnum_present=1) / ERSPAN_III() / frame(p)),
    "ip in ip": (1, lambda p: tunnel() / p),
}


@pytest.mark.parametrize("hosts", [V4, V6])
@pytest.mark.parametrize("link", LINKS)
def test_links_and_tunnels(link, hosts):
    link_type, wrap = LINKS[link]
    talk = dialogue(request("/a", b"body"), reply(), hosts=hosts)
    result = read([wrap(packet) for packet in talk.packets], link_type=link_type)
    assert result.pick("client", "body", "reply_body") == [(hosts[0], b"body", b"ok")]
    assert not result.account.left_out


@given(st.sampled_from(sorted(LINKS)), st.integers(0, 99), st.binary(max_size=2), st.booleans())
def test_a_damaged_packet_does_not_cost_the_others(link, at, damage, cut):
    link_type, wrap = LINKS[link]
    whole = bytes(wrap(ip(*V4) / UDP(sport=50000, dport=9) / b"ping"))
    damaged = whole[:at] + damage + (b"" if cut else whole[at + len(damage) :])
    assert b"ping" in read([whole, damaged], link_type=link_type).pick("body")


@pytest.mark.parametrize("port", [4789, 6081, 2152])
def test_other_traffic_on_a_tunnels_port_is_kept(port):
    body = b"ping" * 10
    assert read([tunnel() / UDP(sport=50000, dport=port) / body]).pick("body") == [body]


@pytest.mark.parametrize(("hosts", "field"), [(V4, "len"), (V6, "plen")])
def test_ip_length_of_zero(hosts, field):
    talk = Talk(hosts=hosts)
    setattr(talk.segment(True, request("/", b"x" * 3000)), field, 0)
    assert read(talk).pick("body") == [b"x" * 3000]


def test_ethernet_padding_is_not_data():
    talk = Talk()
    talk.client(request("/", b"abc"), size=2)
    talk.segment(False, flags="A")
    talk.server(reply())
    result = read([frame(packet).ljust(60, b"\0") for packet in talk.packets])
    assert result.pick("body", "status") == [(b"abc", 200)]
    assert not result.account.left_out


def test_ip_options():
    talk = dialogue(request(), reply())
    talk.packets[3][IP].options = [IPOption_NOP()] * 4
    assert read(talk).pick("status") == [200]


def test_ipv4_fragments_reversed_and_repeated():
    talk = dialogue(request("/", b"x" * 900))
    pieces = fragment(talk.packets.pop(), 128)[::-1]
    assert read(talk.packets + pieces[:3] + pieces).pick("body") == [b"x" * 900]


def test_ipv6_fragments_after_an_extension_header():
    segment = Talk(hosts=V6).segment(True, request("/", b"x" * 900)).payload
    pieces = fragment6(ip(*V6) / IPv6ExtHdrHopByHop() / IPv6ExtHdrFragment(id=7) / segment, 300)
    assert len(pieces) > 2
    assert read(pieces).pick("body") == [b"x" * 900]


def test_a_missing_fragment_is_counted():
    pieces = fragment(dialogue(request("/", b"x" * 900)).packets[-1], 128)
    assert read(pieces[1:]).account.left_out == {"missing_ip_fragments": 1}


def test_endless_nesting_is_refused():
    result = read([bytes(12) + b"\x81\x00\x00\x01" * 2000])
    assert result.account.left_out == {"unreadable_packet": 1}


def test_encrypted_packets_are_counted():
    ipsec = read([ethernet() / ip(*V4, proto=50) / bytes(40)])
    wireless = read([wifi(ip(*V4), FCfield=0x40)], link_type=105)
    assert ipsec.account.left_out == wireless.account.left_out == {"encrypted_packet": 1}
    assert ipsec.advises("Capture on the server")


def test_http_after_the_opening_of_a_tunnel():
    socks = b"\5\1\0", b"\5\0", b"\5\1\0\1\xc6\x33\x64\5\0\x50", b"\5\0\0\1" + bytes(6)
    result = read(dialogue(*socks, request("/a"), reply(), request("/b"), reply()))
    assert result.pick("protocol", "target")[2:] == [("http", "/a"), ("http", "/b")]


@pytest.mark.parametrize("sent", [b"\r\n" + request("/a"), request("/a").replace(b"1.1", b"1.1 ")])
def test_a_sloppy_first_request_is_http(sent):
    assert read(dialogue(sent, reply())).pick("protocol", "target") == [("http", "/a")]
