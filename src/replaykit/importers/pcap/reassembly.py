"""One TCP connection's segments, put back in the order in which they were sent.

Each direction is ordered by sequence number. A segment also waits for the bytes that it
acknowledges, so that a reply never comes before its request, whatever the order in the file.
"""

from __future__ import annotations

import heapq
from typing import Final, NamedTuple

from replaykit.importers.pcap import losses
from replaykit.importers.pcap.flow import Address, Conversation, Flow
from replaykit.wire.message import Moment

FIN: Final = 0x01
SYN: Final = 0x02
RST: Final = 0x04
ACK: Final = 0x10
MASK: Final = 0xFFFFFFFF
# A sequence number further than this from the expected one belongs to another connection.
_FAR = 64 << 20
_GAP_TIMEOUT_US = 10_000_000  # How long, in the capture's time, missing bytes are waited for.
# The same for the SYNs, or for bytes before the first that were seen.
_START_TIMEOUT_US = 1_000_000
_MAX_HELD = 16 << 20  # Bytes that may wait for a gap to be filled, on one connection.
_SEGMENT_OVERHEAD = 300


class _Segment(NamedTuple):
    start: int
    now: Moment
    data: bytes
    missing: int  # Bytes that the snap length cut off.
    ack: int  # 0 if there is none.
    fin: bool


class Side:
    """One direction. Its positions are sequence numbers that do not wrap at 32 bits."""

    __slots__ = ("address", "connection", "finished", "held", "next", "peer", "started", "syn")
    peer: Side

    def __init__(self, connection: Connection, address: Address) -> None:
        self.connection, self.address = connection, address
        self.next = 0
        self.syn: int | None = None
        self.started = False  # Until then, `next` is only near the first byte.
        self.finished = False
        self.held: list[_Segment] = []

    def distance(self, number: int) -> int:
        """How far a 32-bit sequence number is ahead of `next`; negative if it is behind."""
        return ((number - self.next + (1 << 31)) & MASK) - (1 << 31)

    def is_far(self, number: int) -> bool:
        return bool(self.started or self.held) and abs(self.distance(number)) > _FAR

    def has_hole(self) -> bool:
        return not self.held or self.held[0].start > self.next


class Connection:
    def __init__(self, flow: Flow, now_us: int) -> None:
        self.flow = flow
        self.sides = first, second = Side(self, flow.client), Side(self, flow.server)
        first.peer, second.peer = second, first
        self.last_us = now_us
        self.held_bytes = 0
        self.in_order = False  # Nothing is held, so the next segment needs no checks.
        self.reset = self.closed = False
        self._knows_start = False  # No longer waiting for the first bytes of a direction.

    def add(
        self, side: Side, seq: int, ack: int, flags: int, data: bytes, missing: int, now: Moment
    ) -> None:
        self.last_us = now[0]
        if self.closed:
            return
        if flags & RST:
            self.reset = True
            return
        if not side.started and not side.held:
            side.next = seq
        start = side.next + side.distance(seq)
        if flags & SYN:
            start += 1
            self._synchronise(side, seq, start, bool(flags & ACK))
        if data or missing or flags & FIN:
            ack = ack if flags & ACK else 0
            heapq.heappush(side.held, _Segment(start, now, data, missing, ack, bool(flags & FIN)))
            self.held_bytes += len(data) + _SEGMENT_OVERHEAD
            side.started |= self._knows_start
        self.release(now[0])

    def release(self, now_us: int, everything: bool = False) -> None:
        """Deliver what is ready, giving up on missing bytes that have been awaited too long."""
        first, second = self.sides
        while first.held or second.held:
            oldest = self._oldest_first()
            if ready := next(filter(self._is_ready, oldest), None):
                self._deliver(ready)
            elif everything or self._is_overdue(oldest[0], now_us):
                self._give_up(oldest[0])
            else:
                break
        if first.finished and second.finished:
            self._finish()
        self.in_order = first.started and second.started and not (self.held_bytes or self.closed)

    def close(self) -> None:
        self.release(self.last_us, everything=True)
        self._finish()

    @property
    def is_over(self) -> bool:
        return self.closed or self.reset

    def _finish(self) -> None:
        if not self.closed:
            self.closed = True
            self.flow.conversation.close(self.reset or any(side.finished for side in self.sides))
            self.flow.conversation = Conversation()

    def _synchronise(self, side: Side, seq: int, start: int, from_server: bool) -> None:
        if side.started:
            return
        side.syn, side.next, side.started = seq, start, True
        if not self._knows_start:
            client = side.peer if from_server else side
            self.flow.client, self.flow.server = client.address, client.peer.address
            self.flow.midway, self.flow.roles_known = False, True
            self._knows_start = side.peer.started

    def _oldest_first(self) -> list[Side]:
        first, second = self.sides
        if not (first.held and second.held):
            return [first if first.held else second]
        return [first, second] if first.held[0].now <= second.held[0].now else [second, first]

    def _awaited(self, side: Side) -> int:
        """How many bytes the next segment acknowledges that have not been delivered."""
        ack = side.held[0].ack
        ahead = side.peer.distance(ack) if ack and side.peer.started else 0
        return ahead if 0 < ahead <= _FAR else 0

    def _is_ready(self, side: Side) -> bool:
        if not self._knows_start or side.has_hole():
            return False
        start, _, data, missing, _, fin = side.held[0]
        return start + len(data) + missing + fin <= side.next or not self._awaited(side)

    def _is_overdue(self, side: Side, now_us: int) -> bool:
        timeout_us = _GAP_TIMEOUT_US if self._knows_start else _START_TIMEOUT_US
        return self.held_bytes > _MAX_HELD or now_us - side.held[0].now[0] > timeout_us

    def _give_up(self, side: Side) -> None:
        """Stop waiting for whatever holds up this side's next segment."""
        if not self._knows_start:
            self._start_at_first_seen()
            return
        peer, awaited, now = side.peer, self._awaited(side), side.held[0].now
        if awaited and peer.has_hole():
            hole = peer.held[0].start - peer.next if peer.held else awaited
            self._lose(peer, min(awaited, hole), now)
        elif side.has_hole():
            self._lose(side, side.held[0].start - side.next, now)
        else:
            # Each acknowledges the other, so the later one is a retransmission of earlier bytes.
            self._deliver(peer)

    def _start_at_first_seen(self) -> None:
        self._knows_start = True
        for side in self.sides:
            if side.held and not side.started:
                side.next, side.started = side.held[0].start, True

    def _lose(self, side: Side, size: int, now: Moment) -> None:
        # A single byte is usually the sequence number of a FIN that the filter did not capture.
        if size > 1 or side.held:
            self._skip(side, size, now, losses.DROPPED_PACKETS)
        else:
            side.next += size

    def _skip(self, side: Side, size: int, now: Moment, advice: str) -> None:
        side.next += size
        self.flow.losses.advise(advice)
        self.flow.conversation.skip(side.address is self.flow.client, size, now)

    def _deliver(self, side: Side) -> None:
        start, now, data, missing, _, fin = heapq.heappop(side.held)
        self.held_bytes -= len(data) + _SEGMENT_OVERHEAD
        end = start + len(data) + missing
        if fresh := data[side.next - start :]:
            side.next += len(fresh)
            self.flow.conversation.feed(side.address is self.flow.client, fresh, now)
        if end > side.next:
            self._skip(side, end - side.next, now, losses.SNAP_LENGTH)
        if fin and end == side.next:
            side.next += 1
            side.finished = True
