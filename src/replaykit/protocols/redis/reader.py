"""Redis conversations: one exchange for each command."""

from __future__ import annotations

import re

from replaykit.importers.pcap.flow import Flow, Turn
from replaykit.importers.pcap.ordered import RequestReplyReader
from replaykit.protocols.redis import wire as resp
from replaykit.wire.errors import ProtocolError
from replaykit.wire.message import Moment

_NAME = re.compile(rb"(?:\*\d+\r\n\$\d+\r\n|[ \t]*)([A-Za-z][\w.-]{0,63})\s")
_PUB_SUB = re.compile(rb"[*>][34]\r\n\$\d+\r\n([ps]?(?:message|subscribe|unsubscribe))\r\n")
_MONITOR_LINE = re.compile(rb"\+\d+\.\d+ \[")
_INLINE_COMMAND = re.compile(rb"(?i:PING|INFO|AUTH|HELLO|SELECT|GET|SET|INCR|DEL)(?: [ -~]*)?\r?\n")
# A reply can have the form of a command, so without a handshake only its name shows who sent it.
_COMMON_COMMAND = re.compile(
    rb"\*\d{1,7}\r\n\$\d\d?\r\n(?i:[HM]?(?:GET|SET)(?:EX|NX|ALL)?|HM[GS]ET|H?DEL|UNLINK|PING|MULTI"
    rb"|[HZ]?(?:IN|DE)CR(?:BY)?|H?EXISTS|P?EXPIRE|P?TTL|B?[LR]P(?:USH|OP)|[LZX](?:REV)?RANGE\w*|LLEN"
    rb"|[SZX]ADD|[SZL]REM|S(?:IS)?MEMBERS?|[HSZ]?SCAN|XREAD\w*|EVAL\w*|PUBLISH|SELECT|AUTH"
    rb"|CONFIG|CLIENT|INFO|HELLO|COMMAND|SCRIPT|WATCH|KEYS|[SZ]CARD|ZSCORE|JSON\.\w+)\r\n"
)
_INLINE_REPLY = re.compile(rb"\+PONG\r\n|\+OK\r\n|[$:*%]-?\d+\r\n|-(?:NOAUTH|WRONGPASS) ")


class RedisReader(RequestReplyReader[bytes]):
    def __init__(self, flow: Flow) -> None:
        super().__init__(flow, "redis", resp.Splitter)
        self._subscriber = False
        self._confirmations_left = 0

    @staticmethod
    def opens(sent: bytes, answered: bytes, roles_known: bool) -> bool:
        is_inline = _INLINE_COMMAND.match(sent) and _INLINE_REPLY.match(answered)
        return bool(
            is_inline or (resp.COMMAND_START if roles_known else _COMMON_COMMAND).match(sent)
        )

    @staticmethod
    def resumes(data: bytes, recent: bytes) -> bool:
        return _COMMON_COMMAND.search(recent) is not None

    def find_start(self, data: bytes) -> int | None:
        found = resp.COMMAND_START.search(data)
        return found.start() if found else None

    def sent(self, message: bytes) -> None:
        name = _NAME.match(message)
        if not name:
            raise ProtocolError("a command has no name")
        method = name[1].decode().upper()
        self._subscriber |= method.endswith("SUBSCRIBE")
        self.ask(Turn(self.began, method, bytearray(message)))

    def received(self, message: bytes, now: Moment) -> None:
        event = _PUB_SUB.match(message) if self._subscriber else None
        if event:
            if not self._confirms(event[1].decode().upper()):
                return
        elif message.startswith(b">") or _MONITOR_LINE.match(message):
            return
        self.answer(message, now)

    def _confirms(self, event: str) -> bool:
        """Whether the event is the first answer to a command; each channel gets its own."""
        if self._confirmations_left and not event.endswith("MESSAGE"):
            self._confirmations_left -= 1
            return False
        if not self.waiting or self.waiting[0].method != event:
            return False
        self._confirmations_left = max(0, len(resp.decode_command(bytes(self.waiting[0].body))) - 2)
        return True


READER = RedisReader
