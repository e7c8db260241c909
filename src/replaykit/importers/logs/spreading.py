"""Give the requests of a one-second clock evenly spaced starts within their second."""

from __future__ import annotations

import numpy as np

from replaykit.bulk.columns import Ints, distinct, ints, ranks
from replaykit.importers.times import SECOND_US
from replaykit.traffic.rows import Rows

_MAX_HELD_ROWS = 50_000
_MAX_SECONDS_REMEMBERED = 20_000
_ENOUGH_CHANGES = 30  # Of the second, to tell whether a log runs forwards or backwards.


class Spreader:
    """Holds each batch until it knows how many requests its seconds have. Order is kept."""

    def __init__(self) -> None:
        self._held: list[Rows] = []
        self._spread_rows = 0  # Of the first batch that is held.
        # For each second, the first start that is still unused.
        self._next_free: dict[int, int] = {}
        self._last_logged = ints(())
        self._rises = self._falls = 0

    @property
    def is_newest_first(self) -> bool:
        return self._falls > 2 * self._rises

    def note_order(self, rows: Rows, logged_at_end: bool) -> None:
        """Learn the log's direction. Consoles list the newest line first, within a second too."""
        if self._rises + self._falls >= _ENOUGH_CHANGES:
            return
        took = logged_at_end * rows.duration_us.clip(0) // SECOND_US * SECOND_US
        logged = np.concatenate([self._last_logged, rows.start_us + took])
        self._rises += int((np.diff(logged) > 0).sum())
        self._falls += int((np.diff(logged) < 0).sum())
        self._last_logged = logged[-1:]

    def add(self, rows: Rows) -> list[Rows]:
        if not len(rows):
            return []
        self._held.append(rows)
        return self._release(is_last=False)

    def finish(self) -> list[Rows]:
        return self._release(is_last=True) if self._held else []

    def _release(self, is_last: bool) -> list[Rows]:
        starts = np.concatenate([rows.start_us for rows in self._held])
        seconds = starts[self._spread_rows :]
        firsts, codes = distinct(seconds)
        counts = np.bincount(codes)
        ready = len(seconds) if is_last else int(firsts[codes[-1]])
        if len(seconds) - ready > _MAX_HELD_ROWS:
            ready = len(seconds)
            counts[codes[-1]] *= 2  # Leave room for the rest of a very busy second.
        seconds[:ready] = self._spread(seconds[firsts], counts, codes[:ready])
        self._spread_rows += ready
        for rows in self._held:
            rows.start_us, starts = starts[: len(rows)], starts[len(rows) :]
        done = []
        while self._held and len(self._held[0]) <= self._spread_rows:
            done.append(self._held.pop(0))
            self._spread_rows -= len(done[-1])
        return done

    def _spread(self, seconds: Ints, counts: Ints, codes: Ints) -> Ints:
        """`codes` says which of the seconds each row lies in."""
        keys, free = seconds.tolist(), self._next_free
        if len(free) > _MAX_SECONDS_REMEMBERED:
            free = self._next_free = {second: free[second] for second in keys if second in free}
        ends = seconds - seconds % SECOND_US + SECOND_US
        firsts = np.minimum(ints(map(free.get, keys, keys)), ends - 1)
        steps = (ends - firsts) // counts
        taken = np.bincount(codes, minlength=len(keys))
        free.update(zip(keys, (firsts + steps * taken).tolist(), strict=True))
        slots: Ints = firsts[codes] + steps[codes] * ranks(codes)
        if self.is_newest_first:
            slots = seconds[codes] + (SECOND_US - steps[codes] - slots + seconds[codes]).clip(0)
        return slots
