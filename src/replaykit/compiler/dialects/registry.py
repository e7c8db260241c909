"""The dialect of each exchange."""

from __future__ import annotations

from replaykit.compiler.dialects.base import Dialect
from replaykit.compiler.dialects.http import Http
from replaykit.traffic.exchange import Exchange


class Dialects:
    """Made for one import, since a dialect may keep state."""

    def __init__(self) -> None:
        self._by_protocol: dict[str, Dialect] = {
            "http": Http(),
        }

    def of(self, exchange: Exchange) -> Dialect | None:
        """None leaves the exchange out."""
        return self._by_protocol.get(exchange.protocol)
