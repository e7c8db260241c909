"""UDP flows: each datagram from the client, with its answer."""

from __future__ import annotations

import ipaddress
import re

from replaykit.importers.pcap import losses
from replaykit.importers.pcap.flow import CaptureState, Flow, Turn, addresses, reverse
from replaykit.traffic.exchange import Flag
from replaykit.wire.message import Moment

MAX_FLOWS = 20_000
_IDLE_US = 60_000_000
_ANSWER_US = 5_000_000  # After this, a datagram is recorded as having no answer.
_MAX_UNANSWERED = 64
_FIRST_UNPRIVILEGED_PORT = 1024
# A long header of QUIC 1, 2 or a draft, or the handshake or data of DTLS.
_QUIC = re.compile(rb"[\xc0-\xff](?:\0\0\0\x01|\x6b\x33\x43\xcf|\xff\0\0.|Q0\d\d)[\0-\x14]", re.S)
_DTLS = re.compile(rb"[\x16\x17]\xfe[\xfd\xff]\0")
_SHORTEST_QUIC_INITIAL = 1200


class _Dialogue:
    def __init__(self, flow: Flow, client_key: bytes) -> None:
        self.flow, self.client_key = flow, client_key
        self.last_us = 0
        self.ignored = False
        self._waiting: list[Turn] = []
        self._latest: dict[bytes, tuple[int, int]] = {}

    def feed(self, key: bytes, data: bytes, cut: bool, ip_id: int, now: Moment) -> None:
        # A packet captured twice repeats its IP id; a message sent twice does not.
        identity = ip_id, hash(data)
        if ip_id and self._latest.get(key) == identity:
            return
        self._latest[key] = identity
        self.flush(now[0] - _ANSWER_US)
        if cut:
            self.flow.losses.advise(losses.SNAP_LENGTH)
        if key != self.client_key:
            self._answer(data, cut, now)
        elif cut:
            self.flow.losses.leave_out(losses.INCOMPLETE)
        else:
            self._waiting.append(Turn(now, "send", bytearray(data)))

    def flush(self, before_us: float) -> None:
        waiting = self._waiting
        while waiting and (waiting[0].began[0] < before_us or len(waiting) > _MAX_UNANSWERED):
            self.flow.emit("udp", waiting.pop(0))

    def _answer(self, data: bytes, cut: bool, now: Moment) -> None:
        if not self._waiting:
            self.flow.losses.leave_out(losses.UNSEEN_REQUEST)
            return
        # Answers may overtake each other, and most protocols begin them with the request's id.
        matches = (n for n, turn in enumerate(self._waiting) if turn.body[:2] == data[:2])
        turn = self._waiting.pop(next(matches, 0))
        if cut:
            turn.flags |= Flag.REPLY_BODY_MISSING
            self.flow.losses.caveat(losses.REPLY_CUT)
        turn.answer(data, now)
        self.flow.emit("udp", turn)


class UdpFlows:
    def __init__(self, capture: CaptureState) -> None:
        self._capture = capture
        self._dialogues: dict[bytes, _Dialogue] = {}

    def __len__(self) -> int:
        return len(self._dialogues)

    def feed(self, key: bytes, data: bytes, cut: bool, ip_id: int, now: Moment) -> None:
        dialogue = self._dialogues.get(key)
        if dialogue is None:
            dialogue = self._dialogues.get(reverse(key)) or self._open(key, data, cut)
        dialogue.last_us = now[0]
        if not dialogue.ignored:
            dialogue.feed(key, data, cut, ip_id, now)

    def expire(self, now_us: int) -> None:
        by_age = sorted(self._dialogues.items(), key=lambda item: item[1].last_us)
        for key, dialogue in by_age:
            if len(self) <= MAX_FLOWS and now_us - dialogue.last_us <= _IDLE_US:
                break
            self._dialogues.pop(key).flush(float("inf"))

    def close(self) -> None:
        for dialogue in self._dialogues.values():
            dialogue.flush(float("inf"))

    def _open(self, key: bytes, data: bytes, cut: bool) -> _Dialogue:
        client, server = addresses(key)
        destination = ipaddress.ip_address(server.host)
        if client.port < _FIRST_UNPRIVILEGED_PORT <= server.port:
            client, server, key = server, client, reverse(key)
        flow = Flow(self._capture, client, server, midway=False)
        dialogue = self._dialogues[key] = _Dialogue(flow, key)
        if destination.is_multicast or destination.packed == b"\xff" * 4:
            dialogue.ignored = True
            flow.abandon(losses.MULTICAST)
        elif _is_encrypted(data, cut, server.port):
            dialogue.ignored = True
            flow.abandon(losses.ENCRYPTED)
            flow.losses.advise(losses.QUIC)
        return dialogue


def _is_encrypted(data: bytes, cut: bool, port: int) -> bool:
    if _DTLS.match(data) or (_QUIC.match(data) and (cut or len(data) >= _SHORTEST_QUIC_INITIAL)):
        return True
    # After its handshake QUIC shows just one fixed bit, so the port has to help.
    return port == 443 and bool(data) and bool(data[0] & 0x40)
