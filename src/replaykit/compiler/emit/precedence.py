"""The order of a session's requests: each waits for those that had ended when it began.

A timeline's row lists the rows that it waits for (`Precedence`). A chain can only say that some
steps start together (`parallel_groups`).
"""

from __future__ import annotations

from collections.abc import Mapping, Set

import numpy as np

from replaykit.bulk.columns import NONE, Ints, Mask, among, distinct, previous
from replaykit.compiler.request import Request
from replaykit.traffic.exchange import Flag

_MAX_TRACKED = 32
_NEVER = 1 << 62
_CLOCK_SLACK_US = 2000  # Capture clocks let a request seem to start just before its cause ends.
_Row = tuple[int, int, int]  # Start, line, end.


def end_us(request: Request) -> int:
    """The messages of one connection go in order, however they overlapped."""
    exchange = request.exchange
    if request.wait:
        return request.wait.last_poll_us
    if exchange.protocol != "http":
        return exchange.start_us
    if exchange.flags & Flag.ENDLESS:
        return _NEVER
    duration_us = exchange.duration_us
    return exchange.start_us + duration_us if duration_us > 0 else exchange.start_us


def parallel_groups(requests: list[Request]) -> list[list[Request]]:
    """Runs of requests in which none waits for another."""

    def may_overlap(earlier: Request, later: Request) -> bool:
        # A group holds up the rest of its chain, so a reply that never ends is a step by itself.
        is_in_flight = later.exchange.start_us + _CLOCK_SLACK_US < end_us(earlier) < _NEVER
        is_free = earlier.line not in later.depends and later.exchange.protocol == "http"
        return is_in_flight and is_free

    groups: list[list[Request]] = []
    for request in requests:
        if groups and all(may_overlap(member, request) for member in groups[-1]):
            groups[-1].append(request)
        else:
            groups.append([request])
    return groups


class Precedence:
    def __init__(self) -> None:
        # For each session, the rows that no finished row has waited for.
        self._frontiers: dict[int, list[_Row]] = {}

    def after(
        self, rows: Ints, sessions: Ints, is_last: Mask, depends: Mapping[int, Set[int]]
    ) -> tuple[Ints, dict[int, list[int]]]:
        """For a batch, given as starts, lines and ends. `depends` is by line.

        Returns the one line that each row waits for, or 0; and by row, those of the rest.
        """
        starts, lines, ends = rows
        (firsts, codes), before = distinct(sessions), previous(sessions)
        # Most sessions send one request at a time, and each of those waits for the one before.
        after = np.where(before == NONE, 0, lines[before])
        is_tangled = np.zeros(len(firsts), bool)
        is_tangled[codes[(before != NONE) & (ends[before] > starts)]] = True
        lasts = np.zeros(len(firsts), np.int64)
        lasts[codes] = np.arange(len(codes))
        # One that also begins and ends in this batch needs nothing more.
        is_over = is_last[lasts] & ~among(sessions[firsts], self._frontiers)
        simple = np.flatnonzero(~is_tangled & ~is_over)
        firsts, lasts = firsts[simple], lasts[simple]
        for code, first, session, start_us, has_ended, has_one, earlier, last in zip(
            simple.tolist(), firsts.tolist(), sessions[firsts].tolist(), starts[firsts].tolist(),
            is_last[lasts].tolist(), (firsts == lasts).tolist(), _tuples(rows[:, before[lasts]]),
            _tuples(rows[:, lasts]), strict=True,
        ):  # fmt: skip
            if frontier := self._frontiers.get(session, []):
                if not _all_wait_for_the_last(frontier, start_us):
                    is_tangled[code] = True
                    continue
                after[first] = frontier[-1][1]
            self._frontiers[session] = [*frontier[-1:], last] if has_one else [earlier, last]
            if has_ended:
                del self._frontiers[session]
        several: dict[int, list[int]] = {}
        rest = np.flatnonzero(is_tangled[codes])
        for index, row, session, has_ended in zip(
            rest.tolist(),
            _tuples(rows[:, rest]),
            sessions[rest].tolist(),
            is_last[rest].tolist(),
            strict=True,
        ):
            waits = self._waits(row, session, has_ended)
            after[index] = waits[0] if len(waits) == 1 else 0
            if len(waits) > 1:
                several[index] = waits
        # A row also waits for the replies that it draws on, which most often adds nothing.
        drawing = np.searchsorted(lines, list(depends))
        for index, one, own in zip(
            drawing.tolist(), after[drawing].tolist(), depends.values(), strict=True
        ):
            if len(own) > 1 or one not in own:
                waits = sorted({*own, *several.get(index, [one])} - {0})
                after[index] = waits[0] if len(waits) == 1 else 0
                if len(waits) > 1:
                    several[index] = waits
        return after, several

    def _waits(self, new: _Row, session: int, is_last: bool) -> list[int]:
        start_us, rows = new[0], self._frontiers.pop(session, [])
        if rows and _all_wait_for_the_last(rows, start_us):
            rows, finished = rows[-1:], {rows[-1][1]}
        else:
            # Whatever ended before a finished row began is reached through that row.
            begun, by, _ = max((row for row in rows if row[2] <= start_us), default=(0, 0, 0))
            rows = [row for row in rows if row[2] > begun or row[1] >= by]
            finished = {line for _, line, end in rows if end <= start_us}
            del rows[:-_MAX_TRACKED]
        if not is_last:
            rows.append(new)
            self._frontiers[session] = rows
        return sorted(finished)


def _all_wait_for_the_last(rows: list[_Row], start_us: int) -> bool:
    """Whether the latest row has ended, and waited for any other: the usual case."""
    is_behind = len(rows) == 1 or (len(rows) == 2 and rows[0][2] <= rows[1][0])
    return is_behind and rows[-1][2] <= start_us


def _tuples(rows: Ints) -> list[_Row]:
    return list(zip(*rows.tolist(), strict=True))
