"""Commands and replies are words on a line."""

from __future__ import annotations

from replaykit.traffic.exchange import to_text
from replaykit.wire.errors import ProtocolError
from replaykit.wire.framing import Framing

LINES = Framing(delimiter="\n")
ARGUMENTS = {"NEW": ("name",), "ADD": ("counter_id", "amount")}


def read_command(line: bytes) -> tuple[str, dict[str, str]]:
    """The verb, and the arguments by name."""
    verb, *words = to_text(line).split(" ")
    if verb not in ARGUMENTS or len(words) != len(ARGUMENTS[verb]):
        raise ProtocolError("this is not a command")
    return verb, dict(zip(ARGUMENTS[verb], words, strict=True))


def read_reply(line: bytes) -> tuple[list[str], dict[str, str]]:
    """The error codes, and what later steps may draw on."""
    status, _, value = to_text(line).partition(" ")
    if status == "ERR":  # Codes are written and reported, so the peer may not choose their text.
        return [value if value == "UNKNOWN" else "OTHER"], {}
    return [], {"value": value}
