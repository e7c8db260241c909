"""One exchange for each command in a PCAP."""

from __future__ import annotations

from replaykit.importers.pcap.flow import Flow, Turn
from replaykit.importers.pcap.ordered import RequestReplyReader
from replaykit.wire.framing import FramedStream
from replaykit.wire.message import Moment

from .wire import LINES, read_command


class CounterReader(RequestReplyReader[bytes]):
    def __init__(self, flow: Flow) -> None:
        super().__init__(flow, "counter", lambda from_client: FramedStream(LINES))

    @staticmethod
    def opens(sent: bytes, answered: bytes, roles_known: bool) -> bool:
        return sent.startswith((b"NEW ", b"ADD "))

    def sent(self, message: bytes) -> None:
        verb, _ = read_command(message)
        self.ask(Turn(self.began, verb, bytearray(message)))

    def received(self, message: bytes, now: Moment) -> None:
        self.answer(message, now)


READER = CounterReader
