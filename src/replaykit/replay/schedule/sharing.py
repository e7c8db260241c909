"""What one session of a timeline's iteration extracted, and others of that iteration use."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable

from replaykit.replay.session.state import Session
from replaykit.workload.timeline.rows import Row

Key = tuple[int, str]  # A line, and the name of one of the values that it extracts.


class SharedValues:
    def __init__(self) -> None:
        self._values: dict[Key, object] = {}
        self._running: dict[int, asyncio.Future[None]] = {}
        self._failed: set[int] = set()

    def expect(self, line: int) -> None:
        self._running[line] = asyncio.get_running_loop().create_future()

    def in_flight(self, keys: Iterable[Key]) -> list[asyncio.Future[None]]:
        return [self._running[line] for line, _ in keys if line in self._running]

    def publish(self, session: Session, row: Row, has_failed: bool) -> None:
        """The row is over, whether or not it extracted anything."""
        line = row["line"]
        keys = ((line, name) for name in row.get("keep", ()))
        self._values.update((key, session.values[key]) for key in keys if key in session.values)
        if has_failed:
            self._failed.add(line)
        if not (waited_for := self._running.pop(line)).done():
            waited_for.set_result(None)

    def lend(self, session: Session, keys: Iterable[Key]) -> None:
        """A value is absent, as a record can be, unless the target failed the row that makes it."""
        for key in keys:
            if key in self._values:
                session.values[key] = self._values[key]
            elif key[0] not in self._failed:
                session.note_absent(key, key[1])
