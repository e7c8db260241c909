"""The compiler of each exchange."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from replaykit.compiler.http.compiler import Http
from replaykit.compiler.protocol import ProtocolCompiler
from replaykit.compiler.web import WebCompilers
from replaykit.protocols.postgres.compiler import Postgres
from replaykit.protocols.protobuf.schema import Schema
from replaykit.protocols.raw.compiler import Raw
from replaykit.protocols.redis.compiler import Redis
from replaykit.traffic.exchange import Exchange
from replaykit.traffic.stats import ImportStats


class Compilers:
    """Made for one import, since a compiler may keep state."""

    def __init__(self, schema: Schema) -> None:
        self.web = WebCompilers(schema)
        self._by_protocol: dict[str, ProtocolCompiler] = {
            "http": Http(),
            "websocket": self.web.messages,
            "redis": Redis(),
            "postgres": Postgres(),
            "tcp": Raw("tcp"),
            "udp": Raw("udp"),
        }

    def prepare(self, exchanges: Iterable[Exchange], stats: ImportStats) -> Iterator[Exchange]:
        """The exchanges as their compilers want to see them again."""
        for exchange in exchanges:
            if exchange.protocol != "http":
                yield from self.of(exchange).prepare(exchange, stats)
            else:
                yield exchange
        for compiler in self._by_protocol.values():
            yield from compiler.held_back()

    def of(self, exchange: Exchange) -> ProtocolCompiler:
        return self.web.by_version.get(exchange.version) or self._by_protocol[exchange.protocol]
