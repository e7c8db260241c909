"""Which earlier rows of its session a row waits for. Requests that overlapped stay overlapping."""

from __future__ import annotations

_MAX_TRACKED = 32


class Precedence:
    def __init__(self) -> None:
        # For each session, the rows that no finished row has waited for: start, end, line.
        self._frontiers: dict[int, list[tuple[int, int, int]]] = {}

    def after(
        self, session: int, line: int, start_us: int, end_us: int, depends: set[int], is_last: bool
    ) -> int | list[int] | None:
        rows = self._frontiers.pop(session, [])
        if len(rows) == 1 and rows[0][1] <= start_us and not depends:
            waits = [rows[0][2]]
        else:
            finished = [row for row in rows if row[1] <= start_us]
            # Whatever ended before a finished row began is reached through that row.
            begun, _, by = max(finished, key=lambda row: (row[0], row[2]), default=(0, 0, 0))
            rows = [row for row in rows if row[1] > begun or row[2] >= by]
            waits = sorted({row[2] for row in rows if row[1] <= start_us} | depends)
            rows = rows[-_MAX_TRACKED:]
        if not is_last:
            keep = rows if len(rows) > 1 or end_us > start_us or len(waits) != 1 else rows[1:]
            self._frontiers[session] = [*keep, (start_us, end_us, line)]
        return None if not waits else waits[0] if len(waits) == 1 else waits
