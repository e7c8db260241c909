"""Finds the compiler of each exchange. A protocol is loaded when the capture first needs it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from replaykit.compiler.http.compiler import CarriedRequests
from replaykit.compiler.protocol import CompilerContext, ProtocolCompiler
from replaykit.protocols.registry import carried_by_http, protocol_named
from replaykit.traffic.exchange import Exchange
from replaykit.traffic.stats import ImportStats


class Compilers:
    """Made for one import, since a compiler may keep state."""

    def __init__(self, descriptor_sets: Sequence[Path]) -> None:
        self._context = CompilerContext(descriptor_sets)
        self._by_protocol: dict[str, ProtocolCompiler] = {}
        self._carried: dict[str, CarriedRequests] = {}
        if descriptor_sets:
            self._load_carried()  # A bad file is refused before the capture is read.

    def of(self, exchange: Exchange) -> ProtocolCompiler:
        name = exchange.protocol
        if compiler := self._carried.get(exchange.version) or self._by_protocol.get(name):
            return compiler
        self._by_protocol[name] = protocol_named(name).load("compiler").COMPILER(self._context)
        return self._by_protocol[name]

    def prepare(self, exchanges: Iterable[Exchange], stats: ImportStats) -> Iterator[Exchange]:
        """Pass each exchange through its compiler's `prepare`. This runs before the filters."""
        for exchange in exchanges:
            if exchange.protocol != "http":
                yield from self.of(exchange).prepare(exchange, stats)
            else:
                yield exchange
        for compiler in list(self._by_protocol.values()):
            yield from compiler.held_back()

    def admit(self, exchanges: Iterable[Exchange], stats: ImportStats) -> Iterator[Exchange]:
        """Give compilers their last say on the exchanges that the filters kept.

        An HTTP request that carries another protocol, such as gRPC, is claimed by that protocol's
        compiler.
        """
        carried = self._load_carried()
        for exchange in exchanges:
            for compiler in carried if exchange.protocol == "http" else ():
                if admitted := compiler.claim(exchange, stats):
                    break
            else:
                admitted = self.of(exchange).admit(exchange, stats)
            if admitted:
                yield admitted

    def admit_logged(self, origins: Iterable[str]) -> None:
        """Note that a log's origins speak plain HTTP, since a log cannot show anything else."""
        self._context.plain_http_origins.update(origins)

    def _load_carried(self) -> list[CarriedRequests]:
        for name in carried_by_http():
            if name not in self._carried:
                module = protocol_named(name).load("compiler")
                self._carried[name] = module.REQUEST_COMPILER(self._context)
        return list(self._carried.values())
