"""gRPC and WebSocket, which the readers give as HTTP exchanges and as raw messages."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from replaykit.compiler.dialects import grpc, websocket
from replaykit.compiler.dialects.base import Dialect
from replaykit.compiler.dialects.protobuf import ReplyKinds
from replaykit.compiler.dialects.websocket_sockets import Sockets
from replaykit.fields.protobuf_schema import Schema
from replaykit.traffic.account import Account
from replaykit.traffic.exchange import Exchange, Flag


class WebDialects:
    def __init__(self, schema: Schema) -> None:
        sockets, kinds = Sockets(), ReplyKinds()
        self._grpc = grpc.Grpc(schema, kinds)
        self.messages = websocket.WebSocketMessages(sockets, kinds)
        # By the `version` that `recognise` gives an exchange.
        self.by_version: dict[str, Dialect] = {
            grpc.VERSION: self._grpc,
            websocket.VERSION: websocket.WebSocketOpen(sockets),
        }

    def recognise(self, exchanges: Iterable[Exchange], account: Account) -> Iterator[Exchange]:
        """Mark calls and upgrades, and leave out messages whose upgrade was left out."""
        opened: set[str] = set()
        plain = self._grpc.mixed_origins.add
        for exchange in exchanges:
            if exchange.flags & Flag.FROM_LOG:
                plain(exchange.origin)
            elif exchange.protocol == "websocket":
                if exchange.connection not in opened:
                    account.left_out["websocket_not_opened"] += 1
                    continue
                # The readers count the server's messages here, and 401 of them are no refusal.
                exchange = exchange._replace(status=min(exchange.status, 1))
            elif exchange.protocol != "http":
                pass
            elif websocket.is_upgrade(exchange):
                opened.add(exchange.connection)
                exchange = exchange._replace(version=websocket.VERSION, flags=0, body=b"")
            elif exchange.method == "POST" and (call := self._grpc.decoded(exchange, account)):
                exchange = call
            else:
                plain(exchange.origin)
            yield exchange
