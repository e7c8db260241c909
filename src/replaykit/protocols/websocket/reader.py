"""WebSocket conversations: each client message, with the server messages that follow it."""

from __future__ import annotations

from replaykit.importers.pcap import losses
from replaykit.importers.pcap.flow import Flow, ProtocolReader, Turn
from replaykit.protocols.websocket.wire import Decoder, Message, Opcode, looks_like_frames
from replaykit.traffic.exchange import Flag, with_later_reply
from replaykit.wire.errors import ProtocolError
from replaykit.wire.message import Moment


class WebSocketReader(ProtocolReader):
    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        # Keyed by `from_client`. After lost bytes, a direction has no decoder until a frame starts.
        self._decoders = {True: Decoder(from_client=True), False: Decoder(from_client=False)}
        self._undecodable: set[bool] = set()
        self._began = (0, 0)
        self._turn: Turn | None = None

    @staticmethod
    def needs_its_start(data: bytes) -> bool:
        return any(looks_like_frames(data, from_client) for from_client in (True, False))

    def feed(self, from_client: bool, data: bytes, now: Moment) -> None:
        if from_client not in self._decoders:
            if from_client in self._undecodable or not looks_like_frames(data, from_client):
                return
            self._decoders[from_client] = Decoder(from_client)
        decoder = self._decoders[from_client]
        if from_client and decoder.is_idle:
            self._began = now
        try:
            for message in decoder.feed(data):
                if message.opcode in (Opcode.TEXT, Opcode.BINARY):
                    (self._sent if from_client else self._received)(message, now)
        except ProtocolError:
            self.skip(from_client, None, now)

    def skip(self, from_client: bool, size: int | None, now: Moment) -> None:
        decoder = self._decoders.pop(from_client, None)
        if decoder is None:
            return
        if decoder.has_inflated:
            # Later messages may refer to the lost text.
            self._undecodable.add(from_client)
        if from_client:
            self._flush()
            reason = losses.UNDECODABLE if decoder.has_inflated else losses.INCOMPLETE
            self.flow.losses.leave_out(reason)
        else:
            self.flow.losses.caveat(losses.REPLY_CUT)
            if self._turn and not self._turn.replies:
                self._turn.flags |= Flag.REPLY_BODY_MISSING

    def close(self, ended: bool) -> None:
        self._flush()
        if True in self._decoders and not self._decoders[True].is_idle:
            self.flow.losses.leave_out(losses.INCOMPLETE)

    def _sent(self, message: Message, now: Moment) -> None:
        self._flush()
        self._turn = Turn(self._began, message.opcode.name.lower(), bytearray(message.data))
        if False in self._undecodable:
            self._turn.flags |= Flag.REPLY_BODY_MISSING
        self._began = now

    def _received(self, message: Message, now: Moment) -> None:
        if self._turn is None:
            if True not in self._decoders:
                return  # It answers a message that was lost.
            self._turn = Turn(now, "listen")
        if self._turn.replies:
            delay_us = now[0] - self._turn.began[0]
            self._turn.later = with_later_reply(self._turn.later, delay_us, message.data)
            self._turn.replies += 1
        else:
            self._turn.answer(message.data, now)

    def _flush(self) -> None:
        if self._turn:
            self.flow.emit("websocket", self._turn)
            self._turn = None


READER = WebSocketReader
