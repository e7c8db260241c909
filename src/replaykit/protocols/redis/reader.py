"""Redis conversations: one exchange for each command."""

from __future__ import annotations

import re

from replaykit.importers.pcap import losses
from replaykit.importers.pcap.flow import Flow, Turn
from replaykit.importers.pcap.ordered import OrderedDialogue
from replaykit.protocols.redis import wire as resp
from replaykit.wire.errors import ProtocolError
from replaykit.wire.message import Moment

_NAME = re.compile(rb"(?:\*\d+\r\n\$\d+\r\n|[ \t]*)([A-Za-z][\w.-]{0,63})\s")
_PUB_SUB = re.compile(rb"[*>][34]\r\n\$\d+\r\n([ps]?(?:message|subscribe|unsubscribe))\r\n")
_MONITOR_LINE = re.compile(rb"\+\d+\.\d+ \[")


class Redis(OrderedDialogue[bytes]):
    def __init__(self, flow: Flow) -> None:
        super().__init__(flow, "redis", resp.Splitter)
        self._subscriber = False
        self._confirmations_left = 0

    def _find_start(self, data: bytes) -> int | None:
        found = resp.COMMAND_START.search(data)
        return found.start() if found else None

    def _sent(self, message: bytes) -> None:
        name = _NAME.match(message)
        if not name:
            raise ProtocolError("a command has no name")
        method = name[1].decode().upper()
        self._subscriber |= method.endswith("SUBSCRIBE")
        self._ask(Turn(self._began, method, bytearray(message)))

    def _received(self, message: bytes, now: Moment) -> None:
        event = _PUB_SUB.match(message) if self._subscriber else None
        if event:
            if not self._confirms(event[1].decode().upper()):
                return
        elif message.startswith(b">") or _MONITOR_LINE.match(message):
            return
        if not self._waiting:
            self._flow.losses.leave_out(losses.UNSEEN_REQUEST)
            return
        self._waiting[0].answer(message, now)
        self._finish()

    def _confirms(self, event: str) -> bool:
        """Whether the event is the first answer to a command; each channel gets its own."""
        if self._confirmations_left and not event.endswith("MESSAGE"):
            self._confirmations_left -= 1
            return False
        if not self._waiting or self._waiting[0].method != event:
            return False
        self._confirmations_left = max(
            0, len(resp.decode_command(bytes(self._waiting[0].body))) - 2
        )
        return True
