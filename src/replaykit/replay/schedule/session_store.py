"""A timeline's rows regrouped by session, for a closed loop, which plays whole sessions."""

from __future__ import annotations

import itertools
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from typing import Final

from replaykit.workload.model import Workload
from replaykit.workload.timeline.file import decode_row, lines_with_sessions
from replaykit.workload.timeline.rows import Row

_ROWS_SORTED_AT_ONCE: Final = 20_000
_ROWS_PER_PAGE: Final = 64
_CACHED_KIB: Final = 16 << 10
_PAGES: Final = "select lines from pages where session = ? order by rowid"


class SessionStore:
    """The rows stay lines of JSON, in a private temporary file that SQLite removes itself."""

    def __init__(self, workload: Workload) -> None:
        """The workload's rows must have been checked."""
        self._db = sqlite3.connect("")
        self._db.execute(f"pragma cache_size = -{_CACHED_KIB}")
        self._db.execute("create table pages (session integer, lines blob)")
        self._db.executemany("insert into pages values (?, ?)", _pages(workload))
        self._db.execute("create index by_session on pages (session)")

    def rows(self, session: int) -> Iterator[Row]:
        """Each is decoded just before its turn, so that it is still in the processor's cache."""
        pages = (lines.split(b"\n") for (lines,) in self._db.execute(_PAGES, (session,)))
        return map(decode_row, itertools.chain.from_iterable(pages))


def _pages(workload: Workload) -> Iterator[tuple[int, bytes]]:
    """Runs of one session's lines, with few lines held back at any time."""
    unread = lines_with_sessions(workload)
    while True:
        sessions: defaultdict[int, list[bytes]] = defaultdict(list)
        for session, line in itertools.islice(unread, _ROWS_SORTED_AT_ONCE):
            sessions[session].append(line)
        if not sessions:
            return
        for session, lines in sessions.items():
            for start in range(0, len(lines), _ROWS_PER_PAGE):
                yield session, b"\n".join(lines[start : start + _ROWS_PER_PAGE])
