"""A stored run, with the views of it that several detectors share."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from replaykit.results.model import Result, Tick


@dataclass(eq=False)
class DiagnosedRun:
    name: str
    result: Result

    @property
    def warmup_s(self) -> float:
        return self.result.warmup.duration_s

    @property
    def end_s(self) -> float:
        return self.warmup_s + self.result.measured.duration_s

    @cached_property
    def ticks(self) -> list[Tick]:
        """The ticks after the warm-up."""
        return [tick for tick in self.result.series if tick.at_s >= self.warmup_s - 1e-6]

    @cached_property
    def started(self) -> float | None:
        """Seconds since the epoch."""
        try:
            moment = datetime.fromisoformat(self.result.context.started_at)
        except ValueError:
            return None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def percentile(self, percent: float) -> float:
        return self.result.measured.total.latency.percentile(percent)
