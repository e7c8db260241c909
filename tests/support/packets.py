"""Packet captures built with scapy, and read back with the product."""

import io
import struct
from typing import NamedTuple

from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

from replaykit.importers.pcap.reader import read_pcap
from replaykit.traffic.stats import ImportStats

EPOCH_US = 1_750_000_000_000_000
CLIENT, SERVER = "192.0.2.10", "198.51.100.5"


def ethernet(**fields):
    # Without addresses scapy would ask the network for them.
    return Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02", **fields)


def ip(source, destination, **fields):
    return (IPv6 if ":" in source else IP)(src=source, dst=destination, **fields)


def datagram(data, reply=False, port=53, client_port=40000, server=SERVER, **fields):
    if reply:
        return ip(server, CLIENT, **fields) / UDP(sport=port, dport=client_port) / data
    return ip(CLIENT, server, **fields) / UDP(sport=client_port, dport=port) / data


class Talk:
    """One TCP connection. Each call adds IP packets to `packets`, and returns them."""

    def __init__(self, port=80, client_port=40000, hosts=(CLIENT, SERVER), seq=1000, opened=True):
        self.ends = {True: (hosts[0], client_port), False: (hosts[1], port)}
        self.seq = {True: seq, False: seq ^ 0x5555}
        self.packets = []
        if opened:
            self.segment(True, flags="S")
            self.segment(False, flags="SA")
            self.segment(True, flags="A")

    def segment(self, from_client, data=b"", flags="PA"):
        (source, sport), (sink, dport) = self.ends[from_client], self.ends[not from_client]
        seq, ack = self.seq[from_client], self.seq[not from_client] if "A" in flags else 0
        tcp = TCP(sport=sport, dport=dport, seq=seq % 2**32, ack=ack % 2**32, flags=flags)
        self.seq[from_client] += len(data) + ("S" in flags or "F" in flags)
        self.packets.append(ip(source, sink) / tcp / data)
        return self.packets[-1]

    def say(self, from_client, data, size=1400):
        starts = range(0, len(data), size)
        return [self.segment(from_client, data[start : start + size]) for start in starts]

    def client(self, data, size=1400):
        return self.say(True, data, size)

    def server(self, data, size=1400):
        return self.say(False, data, size)

    def lose(self, from_client, data):
        """Send bytes that the capture misses."""
        self.seq[from_client] += len(data)

    def close(self):
        self.segment(False, flags="FA")
        self.segment(True, flags="FA")


def dialogue(*turns, **options):
    """A connection on which the client and the server take turns; b"" passes a turn."""
    talk = Talk(**options)
    for index, data in enumerate(turns):
        talk.say(index % 2 == 0, data)
    return talk


def request(target="/", body=b"", method=None, headers=""):
    length = f"Content-Length: {len(body)}\r\n" if body else ""
    line = f"{method or ('POST' if body else 'GET')} {target} HTTP/1.1"
    return f"{line}\r\nHost: shop.example\r\n{headers}{length}\r\n".encode() + body


def reply(body=b"ok", status=200, headers=""):
    return f"HTTP/1.1 {status} X\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body


def frame(packet):
    """The bytes of a packet, with Ethernet put around bare IP."""
    return bytes(ethernet() / packet if isinstance(packet, IP | IPv6) else packet)


def pcap(packets, link_type=1, snap=262144, order="<", nanoseconds=False, step_us=1000):
    magic, scale = (0xA1B23C4D, 1000) if nanoseconds else (0xA1B2C3D4, 1)
    parts = [struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, snap, link_type)]
    for index, data in enumerate(map(frame, packets)):
        seconds, micros = divmod(EPOCH_US + index * step_us, 1_000_000)
        sizes = min(snap, len(data)), len(data)
        parts += [struct.pack(order + "4I", seconds, micros * scale, *sizes), data[:snap]]
    return b"".join(parts)


def frames_of(capture):
    """The frames of a little-endian pcap file."""
    frames, position = [], 24
    while position < len(capture):
        (size,) = struct.unpack_from("<I", capture, position + 8)
        frames.append(capture[position + 16 : position + 16 + size])
        position += 16 + size
    return frames


class Section:
    """One section of a pcapng file."""

    def __init__(self, order="<"):
        self.order, self.data = order, b""
        self.block(0x0A0D0D0A, "IHHq", 0x1A2B3C4D, 1, 0, -1)

    def block(self, kind, layout, *fields, data=b""):
        body = struct.pack(self.order + layout, *fields) + data + bytes(-len(data) % 4)
        size = struct.pack(self.order + "I", len(body) + 12)
        self.data += struct.pack(self.order + "I", kind) + size + body + size

    def interface(self, link_type=1, resolution=6, offset_s=0):
        self.block(1, "HxxI HHB3x HHq 4x", link_type, 0, 9, 1, resolution, 14, 8, offset_s)

    def packet(self, data, ticks, interface=0):
        self.block(6, "5I", interface, *divmod(ticks, 2**32), len(data), len(data), data=data)

    def secrets(self, key_log):
        self.block(10, "II", 0x544C534B, len(key_log), data=key_log)


class Result(NamedTuple):
    exchanges: list
    account: ImportStats

    def pick(self, *names):
        rows = [tuple(getattr(each, name) for name in names) for each in self.exchanges]
        return rows if len(names) > 1 else [row[0] for row in rows]

    def advises(self, words):
        return any(words in warning for warning in self.account.warnings)


def read(capture, keylog=None, **options):
    """Read a file's bytes, a Talk or a list of packets. Exchanges come sorted by their start."""
    if not isinstance(capture, bytes):
        capture = pcap(getattr(capture, "packets", capture), **options)
    account = ImportStats()
    exchanges = read_pcap(io.BytesIO(capture), "test.pcap", keylog, account)
    return Result(sorted(exchanges, key=lambda each: each[:2]), account)
