"""The dialect of each exchange."""

from __future__ import annotations

from replaykit.compiler.dialects.base import Dialect
from replaykit.compiler.dialects.http import Http
from replaykit.compiler.dialects.web import WebDialects
from replaykit.fields.protobuf_schema import Schema
from replaykit.traffic.exchange import Exchange


class Dialects:
    """Made for one import, since a dialect may keep state."""

    def __init__(self, schema: Schema) -> None:
        self.web = WebDialects(schema)
        self._by_protocol: dict[str, Dialect] = {
            "http": Http(),
            "websocket": self.web.messages,
        }

    def of(self, exchange: Exchange) -> Dialect | None:
        """None leaves the exchange out."""
        return self.web.by_version.get(exchange.version) or self._by_protocol.get(exchange.protocol)
