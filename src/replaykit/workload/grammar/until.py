"""The keys of `until`, which makes a step ask again until some work is done."""

from __future__ import annotations

from typing import Any

from replaykit.workload import model
from replaykit.workload.steps.http import EXPECT
from replaykit.workload.syntax.mistakes import Mistake
from replaykit.workload.syntax.shapes import About, ListOf, Record, Text
from replaykit.workload.syntax.values import POSITIVE_DURATION

_SHORTEST_INTERVAL_S = 0.01
_STATUSES = ListOf(Text("[1-5][0-9][0-9]", "a status code", int), or_one=True, filled=True)
_CONDITIONS = ("status", "json", "has", "contains")


def _until(**keys: Any) -> model.Until:
    until = model.Until(**keys)
    if not any(keys.get(key) for key in _CONDITIONS):
        fix = f"add one of: {', '.join(_CONDITIONS)}"
        raise Mistake('"until" does not say what to wait for', until.line, fix)
    if not _SHORTEST_INTERVAL_S <= until.every <= until.within:
        what = '"every" must be at least 10ms, and no longer than "within"'
        raise Mistake(what, until.line, "write, say, every: 500ms and within: 30s", needle="every")
    return until


UNTIL = Record(
    _until,
    {
        "status": About(_STATUSES, "the status of a reply that says that the work is done"),
        "json": About(EXPECT.keys["json"], "JSON paths, with the values that they must have"),
        "has": About(EXPECT.keys["outline"], "JSON paths that must hold more than null"),
        "contains": EXPECT.keys["contains"],
        "meanwhile": About(_STATUSES, "statuses besides 2xx and 304 that mean: not yet"),
        "every": About(POSITIVE_DURATION, "the pause between a reply and the next poll"),
        "within": About(POSITIVE_DURATION, "the step fails if the work takes longer"),
    },
    ("every", "within"),
)
