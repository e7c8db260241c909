"""A pcap or pcapng file as a stream of exchanges."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from replaykit.errors import InputError
from replaykit.importers.options import ReadOptions
from replaykit.importers.pcap.container import DamagedCaptureError, read_frames
from replaykit.importers.pcap.flow import CaptureState
from replaykit.importers.pcap.keylog import KeyLog
from replaykit.importers.pcap.losses import Losses
from replaykit.importers.pcap.network import Network
from replaykit.importers.pcap.recognise import Recogniser
from replaykit.importers.pcap.tcp import TcpFlows
from replaykit.importers.pcap.udp import UdpFlows
from replaykit.importers.reading import Reading
from replaykit.traffic.exchange import Exchange
from replaykit.traffic.rows import weight_of
from replaykit.traffic.stats import ImportStats

_PACKETS_BETWEEN_EXPIRIES = 2048
_LINK_FIX = "capture on an Ethernet or loopback interface, or with: tcpdump -i any"
_RUN_BYTES = 256 << 10  # Of exchanges that are handed on together. See `bulk.runs`.


def read_pcap(
    stream: BinaryIO, name: str, keylog: Path | None, stats: ImportStats
) -> Iterator[Exchange]:
    """Exchanges in the order in which they end. `stream` need not be seekable."""
    reading = Reading(name, ReadOptions(), stats, zone=None)
    reading.note_format("pcap")
    reading.note_clock(resolution_us=1, logged_at="start")
    keys = KeyLog()
    if keylog is not None:
        keys.load(keylog)
    capture = CaptureState(Losses(stats), keys, Recogniser)
    tcp, udp = TcpFlows(capture), UdpFlows(capture)
    network = Network(tcp, udp)
    feed, ready = network.feed, capture.exchanges
    frames = read_frames(stream, name, lambda secrets: keys.add(secrets.decode("latin-1")))
    run, held = list[Exchange](), 0
    packets, next_expiry = 0, _PACKETS_BETWEEN_EXPIRIES
    try:
        for packets, (time_us, link_type, frame, size) in enumerate(frames, 1):
            feed(link_type, frame, size, (time_us, packets))
            if packets == next_expiry:
                tcp.expire(time_us)
                udp.expire(time_us)
                next_expiry += _PACKETS_BETWEEN_EXPIRIES + (len(tcp) + len(udp)) // 2
            if ready:
                run += ready
                held += sum(map(weight_of, ready))
                ready.clear()
                if held > _RUN_BYTES:
                    yield from run
                    run, held = [], 0
    except DamagedCaptureError as damage:
        if not packets:
            raise InputError(
                f"the capture {damage} before its first packet", name, "copy or record it again"
            ) from None
        stats.warn(f"{name} {damage} after packet {packets}; the packets before that were read.")
    tcp.close()
    udp.close()
    yield from run + ready
    _report_unread(network, packets, name, stats)


def _report_unread(network: Network, packets: int, name: str, stats: ImportStats) -> None:
    if not packets:
        stats.warn(f"{name} holds no packets. Check the interface and the capture filter.")
    if unknown := network.unknown_links.total():
        types = ", ".join(map(str, sorted(network.unknown_links)))
        if unknown == packets:
            raise InputError(f"the capture's link type ({types}) is not supported", name, _LINK_FIX)
        stats.left_out["unknown_link_type"] += unknown
        stats.warn(f"{name} has packets of an unsupported link type ({types}); {_LINK_FIX}")
    if network.encrypted:
        stats.left_out["encrypted_packet"] += network.encrypted
        stats.warn(f"{name} has IPsec or Wi-Fi packets that are encrypted. Capture on the server.")
    if network.unreadable:
        stats.left_out["unreadable_packet"] += network.unreadable
    if network.fragments.unjoined:
        stats.left_out["missing_ip_fragments"] += network.fragments.unjoined
