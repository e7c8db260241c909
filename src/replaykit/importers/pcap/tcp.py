"""The table of TCP connections: which one a segment belongs to, and when to forget one."""

from __future__ import annotations

from replaykit.importers.pcap.flow import CaptureState, Flow, addresses, reverse
from replaykit.importers.pcap.reassembly import ACK, FIN, MASK, RST, SYN, Connection, Side
from replaykit.wire.message import Moment

MAX_CONNECTIONS = 20_000
IDLE_US = 3600_000_000
_LINGER_US = 10_000_000  # After the end, late copies of segments must still be known as copies.
_SAME_SYN_US = 1_000_000  # An equal SYN later than this after the close opens a new connection.
_MAX_HELD = 48 << 20  # On all connections together.
_CONTROL = SYN | FIN | RST


class TcpFlows:
    def __init__(self, capture: CaptureState) -> None:
        self._capture = capture
        self._sides: dict[bytes, Side] = {}
        self._keys: dict[Connection, bytes] = {}

    def __len__(self) -> int:
        return len(self._keys)

    def feed(
        self, key: bytes, seq: int, ack: int, flags: int, data: bytes, missing: int, now: Moment
    ) -> None:
        side = self._sides.get(key)
        if not (flags & _CONTROL or missing):
            if not data:
                return
            # The fast path: the very next segment, with nothing held back.
            if (
                side is not None
                and (connection := side.connection).in_order
                and seq == side.next & MASK
                and ack == side.peer.next & MASK
            ):
                connection.last_us = now[0]
                side.next += len(data)
                flow = connection.flow
                flow.conversation.feed(side.address is flow.client, data, now)
                return
        if side is not None and _begins_another(side, seq, flags, now[0]):
            self._forget(side.connection)
            side = None
        if side is None:
            if flags & RST:
                return
            side = self._open(key, now[0])
        side.connection.add(side, seq, ack, flags, data, missing, now)

    def expire(self, now_us: int) -> None:
        for connection in list(self._keys):
            if now_us - connection.last_us > (_LINGER_US if connection.is_over else IDLE_US):
                self._forget(connection)
            elif connection.held_bytes:
                connection.release(now_us)
        if len(self) > MAX_CONNECTIONS:
            by_need = sorted(self._keys, key=lambda each: (not each.is_over, each.last_us))
            for connection in by_need[:-MAX_CONNECTIONS]:
                self._forget(connection)
        if sum(connection.held_bytes for connection in self._keys) > _MAX_HELD:
            for connection in self._keys:
                connection.release(now_us, everything=True)

    def close(self) -> None:
        for connection in list(self._keys):
            self._forget(connection)

    def _open(self, key: bytes, now_us: int) -> Side:
        flow = Flow(self._capture, *addresses(key), midway=True)
        flow.restart()
        connection = Connection(flow, now_us)
        self._sides[reverse(key)], self._sides[key] = reversed(connection.sides)
        self._keys[connection] = key
        return connection.sides[0]

    def _forget(self, connection: Connection) -> None:
        key = self._keys.pop(connection)
        del self._sides[key]
        self._sides.pop(reverse(key), None)
        connection.close()


def _begins_another(side: Side, seq: int, flags: int, now_us: int) -> bool:
    """Whether the segment is from a new connection that uses the same ports."""
    if flags & RST:
        return False
    connection = side.connection
    if not flags & SYN:
        return side.is_far(seq)
    if seq == side.syn:
        return connection.closed and now_us - connection.last_us > _SAME_SYN_US
    if side.started or side.is_far(seq):
        return True
    return connection.is_over and not flags & ACK and not side.held
