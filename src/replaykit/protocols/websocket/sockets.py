"""The sockets of a capture: what each is called in its session, and how it numbers its calls."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from replaykit.traffic.exchange import Exchange


@dataclass(slots=True)
class _Socket:
    session: int
    path: str
    opened_us: int
    last_us: int
    name: str = ""
    calls: int = 0
    last_id: int | None = None
    counts_calls: bool = True


class Sockets:
    def __init__(self) -> None:
        self.upgraded: set[str] = set()  # The connections whose upgrade the filters kept.
        self._by_connection: dict[str, _Socket] = {}
        self._is_named = False

    def opened(self, exchange: Exchange, session: int) -> None:
        path, start_us = exchange.target.partition("?")[0], exchange.start_us
        self._by_connection[exchange.connection] = _Socket(session, path, start_us, start_us)

    def sent(self, exchange: Exchange, document: Any) -> None:
        if not (socket := self._by_connection.get(exchange.connection)):
            return
        socket.last_us = exchange.start_us
        if isinstance(document, dict) and ("id" in document or exchange.status):
            number, last = document.get("id"), socket.last_id
            counts_on = type(number) is int and (last is None or number == last + 1)
            socket.counts_calls = socket.counts_calls and counts_on
            socket.calls, socket.last_id = socket.calls + 1, number if counts_on else None

    def counts_calls(self, exchange: Exchange) -> bool:
        """Whether `id` only numbers the client's messages, and names no record."""
        socket = self._by_connection.get(exchange.connection)
        return bool(socket and socket.counts_calls and socket.calls > 1)

    def name(self, exchange: Exchange) -> str:
        if not self._is_named:
            self._give_names()
        socket = self._by_connection.get(exchange.connection)
        return socket.name if socket else "main"

    def _give_names(self) -> None:
        """Name each session's sockets. A reconnection reuses the name, which closes the old one."""
        self._is_named = True
        held: defaultdict[int, dict[str, _Socket]] = defaultdict(dict)
        for socket in self._by_connection.values():
            named = held[socket.session]
            free = (
                name
                for name, other in named.items()
                if other.path == socket.path and other.last_us < socket.opened_us
            )
            socket.name = next(free, f"socket_{len(named) + 1}" if named else "main")
            named[socket.name] = socket
