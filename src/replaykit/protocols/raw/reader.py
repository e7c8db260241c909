"""TCP in a protocol that we do not know: each turn of the client, with the server's next turn."""

from __future__ import annotations

from replaykit.importers.pcap import losses
from replaykit.importers.pcap.flow import MAX_BODY, Flow, ProtocolReader, Turn
from replaykit.importers.pcap.http1 import Http1
from replaykit.importers.pcap.tls import Tls
from replaykit.traffic.exchange import Flag
from replaykit.wire.http1 import REQUEST_LINE, STATUS_LINE
from replaykit.wire.message import Moment
from replaykit.wire.tls import CLIENT_HELLO_START

# A client that is never answered still has turns: they end where it pauses.
_PAUSE_US = 1_000_000


class RawReader(ProtocolReader):
    """It recognises nothing, and gets the connections that no other reader takes."""

    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        self._turn: Turn | None = None
        self._cut = False
        self._spoke_us = 0
        self._server_spoke = False

    def feed(self, from_client: bool, data: bytes, now: Moment) -> None:
        flow = self.flow
        if from_client and self._server_spoke and CLIENT_HELLO_START.match(data):
            self.close(ended=True)
            flow.conversation = Tls(flow)
            flow.conversation.feed(True, data, now)
        elif from_client and self._server_spoke and not flow.midway and REQUEST_LINE.match(data):
            self.close(ended=True)  # What came before opened a tunnel, as SOCKS does.
            flow.conversation = Http1(flow)
            flow.conversation.feed(True, data, now)
        elif flow.midway and (REQUEST_LINE.match(data) or STATUS_LINE.match(data)):
            self._resume_http(from_client, data, now)
        elif from_client:
            self._client_turn(len(data), now).body += data
        elif turn := self._server_turn(now):
            turn.answer(data, now)

    def skip(self, from_client: bool, size: int | None, now: Moment) -> None:
        if from_client:
            self._client_turn(0, now)
            self._cut = True
        elif turn := self._server_turn(now):
            turn.flags |= Flag.REPLY_BODY_MISSING
            turn.answer(b"", now)

    def close(self, ended: bool) -> None:
        turn, self._turn = self._turn, None
        if self._cut:
            self.flow.losses.leave_out(losses.INCOMPLETE)
        elif turn:
            if turn.flags & Flag.REPLY_BODY_MISSING:
                self.flow.losses.caveat(losses.REPLY_CUT)
            self.flow.emit("tcp", turn)
        self._cut = False

    def _resume_http(self, from_client: bool, data: bytes, now: Moment) -> None:
        """What came so far was the rest of a long HTTP message."""
        flow, is_request = self.flow, not STATUS_LINE.match(data)
        self._cut = self._turn is not None
        self.close(ended=True)
        if from_client != is_request:
            flow.swap_roles()
        flow.conversation = Http1(flow)
        flow.conversation.feed(is_request, data, now)

    def _client_turn(self, size: int, now: Moment) -> Turn:
        turn = self._turn
        paused = now[0] - self._spoke_us > _PAUSE_US
        if turn is None or turn.replies or paused or len(turn.body) + size > MAX_BODY:
            self.close(ended=False)
            turn = self._turn = Turn(now, "send")
        self._spoke_us = now[0]
        return turn

    def _server_turn(self, now: Moment) -> Turn | None:
        if self._turn is None and not self.flow.midway:
            self._turn = Turn(now, "listen")
        elif self._turn is None and not self._server_spoke:
            self.flow.losses.leave_out(losses.UNSEEN_REQUEST)
        self._server_spoke = True
        return self._turn


READER = RawReader
