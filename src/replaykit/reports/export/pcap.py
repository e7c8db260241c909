"""A packet capture of plain HTTP/1.1 over TCP. The only module that imports scapy."""

from __future__ import annotations

import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import BinaryIO, Final

from scapy.data import DLT_EN10MB
from scapy.layers.inet import IP, TCP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.packet import Raw
from scapy.utils import RawPcapWriter

from replaykit.reports.export.addresses import client_address, server_address
from replaykit.reports.export.schedule import REPLY_US
from replaykit.reports.export.traffic import Exported, SessionEnd, Traffic

_CLIENT: Final = 0
_SERVER: Final = 1
# From the range that RFC 7042 reserves for documentation. Without them, scapy would send ARP.
_MACS: Final = ("00:00:5e:00:53:01", "00:00:5e:00:53:02")
_SEGMENT_BYTES: Final = 1440
_SEGMENTS_PER_ACK: Final = 32  # They must fit in the window.
_WINDOW: Final = 65535
_CLIENT_PORTS: Final = range(49152, 65536)


class _Connection:
    """Each method gives the frames of one event, and moves the sequence numbers on."""

    def __init__(self, client: tuple[str, int], server: tuple[str, int], number: int) -> None:
        self._ends = (client, server)
        self._next = [number * 1_000_003 + 1000, number * 2_000_003 + 5000]
        self.free_at_us = 0

    def open(self) -> list[bytes]:
        return [self._frame(_CLIENT, "S"), self._frame(_SERVER, "SA"), self._frame(_CLIENT, "A")]

    def send(self, side: int, data: bytes) -> Iterator[bytes]:
        for count, offset in enumerate(range(0, len(data), _SEGMENT_BYTES), 1):
            end = offset + _SEGMENT_BYTES
            yield self._frame(side, "PA" if end >= len(data) else "A", data[offset:end])
            if count % _SEGMENTS_PER_ACK == 0:
                yield self._frame(1 - side, "A")

    def close(self) -> list[bytes]:
        return [self._frame(_CLIENT, "FA"), self._frame(_SERVER, "FA"), self._frame(_CLIENT, "A")]

    def _frame(self, side: int, flags: str, data: bytes = b"") -> bytes:
        (source, source_port), (destination, port) = self._ends[side], self._ends[1 - side]
        segment = TCP(
            sport=source_port,
            dport=port,
            flags=flags,
            seq=self._next[side] % 2**32,
            ack=self._next[1 - side] % 2**32 if "A" in flags else 0,
            window=_WINDOW,
            options=[("MSS", _SEGMENT_BYTES)] if "S" in flags else [],
        )
        self._next[side] += len(data) + ("S" in flags or "F" in flags)
        packet = (IPv6 if ":" in source else IP)(src=source, dst=destination)
        return bytes(Ether(src=_MACS[side], dst=_MACS[1 - side]) / packet / segment / Raw(data))


class _PcapWriter:
    """Frames wait in a heap until no later request can come before them."""

    def __init__(self, file: BinaryIO, hosts: list[str]) -> None:
        self._writer = RawPcapWriter(file, linktype=DLT_EN10MB)
        self._writer.write_header(None)
        self._hosts = hosts
        self._waiting: list[tuple[int, int, bytes]] = []
        self._frame_numbers, self._connection_numbers = itertools.count(), itertools.count()
        self._pools: dict[int, dict[str, list[_Connection]]] = defaultdict(dict)

    def exchange(self, exported: Exported) -> None:
        start_us, connection = exported.start_us, self._connection(exported)
        connection.free_at_us = start_us + REPLY_US
        reply = exported.response.head() + exported.response.body
        self._add(start_us, [*connection.send(_CLIENT, exported.wire)])
        self._add(connection.free_at_us, [*connection.send(_SERVER, reply)])
        if (b"connection", b"close") in (
            (n.lower(), v.lower()) for n, v in exported.request.headers
        ):
            self._pools[exported.session][exported.target.host].remove(connection)
            self._add(connection.free_at_us, connection.close())

    def end_session(self, end: SessionEnd) -> None:
        for connection in itertools.chain(*self._pools.pop(end.session).values()):
            self._add(end.start_us + REPLY_US, connection.close())

    def write_until(self, moment_us: float) -> None:
        while self._waiting and self._waiting[0][0] <= moment_us:
            at_us, _, frame = heapq.heappop(self._waiting)
            self._writer.write_packet(frame, *divmod(at_us, 1_000_000))

    def _connection(self, exported: Exported) -> _Connection:
        """An idle connection of the session, or else a new one."""
        pool = self._pools[exported.session].setdefault(exported.target.host, [])
        if idle := next((each for each in pool if each.free_at_us <= exported.start_us), None):
            return idle
        number, client = next(self._connection_numbers), client_address(exported.session)
        server = server_address(self._hosts.index(exported.target.host), client)
        port = _CLIENT_PORTS[number % len(_CLIENT_PORTS)]
        pool.append(_Connection((client, port), (server, exported.target.port), number))
        self._add(exported.start_us, pool[-1].open())
        return pool[-1]

    def _add(self, at_us: int, frames: list[bytes]) -> None:
        for frame in frames:
            heapq.heappush(self._waiting, (at_us, next(self._frame_numbers), frame))


def write_pcap(traffic: Traffic, file: BinaryIO) -> None:
    capture = _PcapWriter(file, [target.host for target in traffic.targets.values()])
    for event in traffic:
        if isinstance(event, SessionEnd):
            capture.end_session(event)
        else:
            capture.exchange(event)
        capture.write_until(event.start_us)
    capture.write_until(float("inf"))
