"""A bounded part of a timeline that still has every step, as a workload of its own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Final

from replaykit.workload.model import Workload
from replaykit.workload.timeline.file import TimelineWriter, read_rows

MAX_ROWS: Final = 1000
_ROWS_OF_A_STEP: Final = 3
_SAMPLE_FILE: Final = "trial-sample.jsonl.gz"


def choose_lines(workload: Workload) -> set[int]:
    """Choose at most MAX_ROWS lines that include a few rows of every step.

    A chosen session is played from its start, up to the last of its rows that is needed.
    """
    lengths: Counter[int] = Counter()
    # For each step, the rows that are cheapest to reach, as (position in the session, session).
    nearest: dict[str, list[tuple[int, int]]] = {}
    for row in read_rows(workload):
        session = row["session"]
        lengths[session] += 1
        rows = nearest.setdefault(row["step"], [])
        if all(session != other for _, other in rows):
            rows[:] = sorted([*rows, (lengths[session], session)])[:_ROWS_OF_A_STEP]
    wanted: Counter[int] = Counter()
    for turn in range(_ROWS_OF_A_STEP):  # Every step gets one row before any gets two.
        for length, session in sorted(rows[turn] for rows in nearest.values() if len(rows) > turn):
            if wanted.total() + length - wanted[session] <= MAX_ROWS:
                wanted[session] = max(wanted[session], length)
    lines: set[int] = set()
    for row in read_rows(workload, wanted.__contains__):
        if wanted[row["session"]] > 0:
            wanted[row["session"]] -= 1
            lines.add(row["line"])
    return lines


def sampled(workload: Workload, lines: set[int]) -> Workload:
    """The workload with only these lines. Their file is written beside it."""
    assert workload.timeline
    rows = list(_standalone(workload, lines))
    numbers = {old: new for new, old in enumerate(dict.fromkeys(row["session"] for row in rows))}
    last_lines = {row["session"]: row["line"] for row in rows}
    with (workload.path.parent / _SAMPLE_FILE).open("wb") as file, TimelineWriter(file) as writer:
        for row in rows:
            ending = {"last": True} if last_lines[row["session"]] == row["line"] else {}
            writer.write(row | ending | {"session": numbers[row["session"]]})
    timeline = replace(
        workload.timeline,
        file=_SAMPLE_FILE,
        sha256=writer.sha256,
        rows=len(rows),
        sessions=len(numbers),
    )
    return replace(workload, timeline=timeline)


class _NeedsAnotherSession(Exception):
    pass


def _standalone(workload: Workload, lines: set[int]) -> Iterator[dict[str, Any]]:
    """The rows on these lines. A session ends at the first that needs another session's reply."""
    ended: set[int] = set()
    for row in read_rows(workload):
        if row["line"] not in lines or row["session"] in ended:
            continue
        try:
            slots = {
                name: own
                for name, cell in row.get("row", {}).items()
                if (own := _own(cell)) is not None or cell is None
            }
        except _NeedsAnotherSession:
            ended.add(row["session"])
            continue
        yield {k: v for k, v in row.items() if k not in ("with", "share")} | {"row": slots}


def _own(cell: Any) -> Any:
    """A cell in which each value from another session is replaced by its fallback."""
    if isinstance(cell, list):
        return [_own(each) for each in cell]
    if not isinstance(cell, dict):
        return cell
    if "session" not in cell:
        return {key: _own(each) for key, each in cell.items()}
    if "or" not in cell:
        raise _NeedsAnotherSession
    return _own(cell["or"])
