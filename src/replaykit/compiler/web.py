"""gRPC and WebSocket, which the readers give as HTTP exchanges and as raw messages."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from replaykit.compiler.protocol import ProtocolCompiler
from replaykit.fields.formats.sockets.engine_io import PACKETS
from replaykit.fields.framing import is_long_poll, looks_framed
from replaykit.fields.http import body_part
from replaykit.protocols.grpc import compiler as grpc
from replaykit.protocols.protobuf.compiler import ReplyKinds
from replaykit.protocols.protobuf.schema import Schema
from replaykit.protocols.websocket import compiler as websocket
from replaykit.protocols.websocket.sockets import Sockets
from replaykit.traffic.exchange import Exchange, Flag, header, to_text
from replaykit.traffic.stats import ImportStats

_FRAMED_TYPE = re.compile(r"grpc-web|connect\+|protobuf|gwt-rpc|msgpack|thrift|x-amf|cbor")


class WebCompilers:
    def __init__(self, schema: Schema) -> None:
        sockets, kinds = Sockets(), ReplyKinds()
        self._grpc = grpc.Grpc(schema, kinds)
        self.messages = websocket.WebSocketMessages(sockets, kinds)
        # By the `version` that `recognise` gives an exchange.
        self.by_version: dict[str, ProtocolCompiler] = {
            grpc.VERSION: self._grpc,
            websocket.VERSION: websocket.WebSocketOpen(sockets),
        }

    def see_logged(self, origins: Iterable[str]) -> None:
        """A log shows neither calls nor upgrades."""
        self._grpc.mixed_origins.update(origins)

    def recognise(self, exchanges: Iterable[Exchange], stats: ImportStats) -> Iterator[Exchange]:
        """Mark calls and upgrades, and leave out messages whose upgrade was left out."""
        opened: set[str] = set()
        plain = self._grpc.mixed_origins.add
        for exchange in exchanges:
            if exchange.protocol == "websocket":
                if exchange.connection not in opened:
                    stats.left_out["websocket_not_opened"] += 1
                    continue
                # The readers count the server's messages here, and 401 of them are no refusal.
                exchange = exchange._replace(status=min(exchange.status, 1))
                if not self.messages.is_understood(exchange):
                    _say_not_understood("socket messages", stats)
            elif exchange.protocol != "http":
                pass
            elif websocket.is_upgrade(exchange):
                opened.add(exchange.connection)
                exchange = exchange._replace(version=websocket.VERSION, flags=0, body=b"")
            elif exchange.method == "POST" and (call := self._grpc.decoded(exchange, stats)):
                exchange = call
            else:
                plain(exchange.origin)
                if is_long_poll(exchange.method, exchange.target):
                    exchange = _at_its_answer(exchange, stats)
                if exchange.body and (what := _unknown_framing(exchange)):
                    _say_not_understood(what, stats)
            yield exchange


def _at_its_answer(poll: Exchange, stats: ImportStats) -> Exchange:
    """A later request causes a long poll's answer, so it must not wait for it or draw on it."""
    if poll.flags & Flag.FROM_LOG:
        return poll
    if not poll.status:
        return poll._replace(flags=poll.flags | Flag.ENDLESS)
    stats.caveats["long_poll_sent_late"] += 1
    return poll._replace(start_us=poll.start_us + max(poll.duration_us, 0), duration_us=0)


def _unknown_framing(exchange: Exchange) -> str:
    if named := _FRAMED_TYPE.search(header(exchange.headers, "content-type").lower()):
        return f"{named[0]} bodies"
    if exchange.body.startswith((b"{", b"[", b"--")) or not looks_framed(
        to_text(exchange.body[:500])
    ):
        return ""
    _, media_type, text = body_part(exchange)
    is_text = not media_type or media_type.lower().startswith(("text/plain", PACKETS))
    return "request bodies" if is_text and not websocket.is_opened(text, media_type) else ""


def _say_not_understood(what: str, stats: ImportStats) -> None:
    stats.caveats["framing_not_understood"] += 1
    stats.warn(
        f"Some {what} have a framing that import does not understand. They are replaced like any "
        "other value, so the target will probably refuse them. If they hold nothing private, "
        "keep them with a --policy; otherwise write those steps by hand."
    )
