"""Finds writes that need an earlier write, which lies before the capture.

A checkout needs something in the cart, but no value links the two requests. Their order shows the
dependency: late in the capture, every checkout follows an addition to the cart. A session that
checks out without one filled its cart before the capture began, so the target would refuse it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np

from replaykit.correlate.table import CaptureTable, Shape

_LEAST_ROWS = 8  # Of a write, in the capture's second half. Fewer show no pattern.
_NEAR = 3  # At least half of the time, the cause must be within this many rows of the write.
_NEARLY_ALL = 0.9  # The share of the writes that must follow the cause at all.
# A write that is over this many times as frequent, such as a heartbeat, precedes everything.
_MOST_CAUSES_OF_ONE = 4


def half_finished(table: CaptureTable, logins: Collection[Shape]) -> set[int]:
    """The lines of the writes whose session lacks the write that they need."""
    lines = table.lines()[table.example_rows :]
    if not lines:
        return set()
    middle_us = (table.start_us[lines[0]] + table.start_us[lines[-1]]) // 2
    late: Counter[Shape] = Counter()
    after: Counter[tuple[Shape, Shape]] = Counter()
    soon_after: Counter[tuple[Shape, Shape]] = Counter()
    for line, shape, earlier, _ in _writes(table, lines):
        if table.start_us[line] >= middle_us:
            late[shape] += 1
            for cause, ago in earlier.items():
                after[shape, cause] += 1
                if ago <= _NEAR:
                    soon_after[shape, cause] += 1
    needs: dict[Shape, Shape] = {}
    for (shape, cause), count in soon_after.most_common():
        is_regular = after[shape, cause] >= _NEARLY_ALL * late[shape] and count >= late[shape] / 2
        is_rare = cause.rows <= _MOST_CAUSES_OF_ONE * shape.rows and cause not in logins
        if late[shape] >= _LEAST_ROWS and is_regular and is_rare:
            needs.setdefault(shape, cause)
    return {
        line
        for line, shape, earlier, is_first in (_writes(table, lines) if needs else ())
        if is_first and shape in needs and needs[shape] not in earlier
    }


def _writes(
    table: CaptureTable, lines: range
) -> Iterator[tuple[int, Shape, dict[Shape, int], bool]]:
    """Each accepted write: its line, its shape, the earlier writes, and whether it is a first.

    The earlier writes are those since the session's last write of this shape, each with how many
    rows ago it was sent. "First" means that the session had no write of this shape before.
    """
    is_write = np.array([not shape.reads and bool(shape.segments) for shape in table.shapes], bool)
    latest: dict[int, dict[Shape, int]] = {}
    for span, turns in table.turns(lines.start) if is_write.any() else ():
        writes = is_write[table.at(table.shape_number, span)] & table.successes(span)
        for line, turn in zip(span[writes].tolist(), turns[writes].tolist(), strict=True):
            shape, sent = table.shape(line), latest.setdefault(table.session[line], {})
            since = sent.get(shape, 0)
            earlier = {other: turn - at for other, at in sent.items() if at > since}
            yield line, shape, earlier, not since
            sent[shape] = turn
