"""What each open session has sent so far, for the rules that look back."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from replaykit.correlate.records.model import RecordKind
from replaykit.correlate.table import Shape

_RECENT = 30


@dataclass(slots=True)
class RequestHistory:
    """Only the requests that were accepted, and that the workload will send."""

    latest: dict[Shape, int] = field(default_factory=dict)  # Lines.
    recent: deque[int] = field(default_factory=lambda: deque(maxlen=_RECENT))
    latest_about: dict[tuple[Shape, RecordKind, int], int] = field(default_factory=dict)
    records: dict[RecordKind, int] = field(default_factory=dict)  # The last one used of each kind.

    def add(self, line: int, shape: Shape, records: Iterable[tuple[RecordKind, int]]) -> None:
        self.latest[shape] = line
        self.recent.appendleft(line)
        for kind, record in records:
            self.latest_about[shape, kind, record] = line
            self.records[kind] = record
