"""The coordinator's side of a run: it merges what shards report, and writes the series."""

from __future__ import annotations

import contextlib
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from replaykit.errors import InputError
from replaykit.replay.distribute.messages import Report, ShardUpdate, TickPart
from replaykit.replay.measure.stalls import Silences
from replaykit.replay.measure.step_series import latency_figures
from replaykit.replay.plan import Plan
from replaykit.results.histogram import Histogram
from replaykit.results.lines import (
    SAMPLES_FILE,
    SERIES_FILE,
    Sample,
    StoredSeries,
    header_line,
    to_lines,
)
from replaykit.results.model import TICK_S, GeneratorSample, Tick
from replaykit.results.store import mark_unfinished

_RECENT_TICKS: Final = 50
_FEWEST_TO_ABORT: Final = 20
_MOST_HEALTH_SAMPLES: Final = 1200


@dataclass
class Progress:
    elapsed_s: float
    sent: int
    failed: int
    rate: float  # This and p95 are of the last second.
    p95_ms: float
    in_flight: int


class _LinesFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("wb", buffering=0)
            self._file.write(header_line(path))
        except OSError as error:
            raise self._refusal(error) from None

    def write(self, records: Iterable[Tick | Sample]) -> None:
        try:
            self._file.write(to_lines(records))
        except OSError as error:
            raise self._refusal(error) from None

    def close(self) -> None:
        self._file.close()

    def _refusal(self, error: OSError) -> InputError:
        fix = "check the folder's permissions and free space"
        return InputError(f"cannot write the results: {error.strerror}", str(self.path), fix)


class Collector:
    def __init__(
        self, plan: Plan, shards: int, on_progress: Callable[[Progress], None] | None
    ) -> None:
        self.stop_reason = ""
        self.reports: dict[int, Report] = {}
        self.lost: set[int] = set()
        self.started_at = 0.0  # In epoch seconds.
        self.series: list[Tick] | StoredSeries = []
        self.silences = Silences()
        self._plan, self._on_progress = plan, on_progress
        self._complete_before: list[float] = [0] * shards
        self._open: defaultdict[int, TickPart] = defaultdict(TickPart)
        self._recent: deque[TickPart] = deque(maxlen=_RECENT_TICKS)
        self._written = self._sent = self._failed = 0
        self._health: dict[int, dict[int, GeneratorSample]] = {}  # By slice of time, then shard.
        self._health_interval_s = 1
        self._series_file: _LinesFile | None = None
        self._samples_file: _LinesFile | None = None

    @property
    def done(self) -> bool:
        return len(self.reports.keys() | self.lost) == len(self._complete_before)

    def start(self, lead_s: float) -> None:
        """All shards are ready. Only now is the folder touched, so a refused run loses nothing."""
        if out := self._plan.out:
            mark_unfinished(out)
            self._series_file = _LinesFile(out / SERIES_FILE)
            self.series = StoredSeries(self._series_file.path)
            if self._plan.samples:
                self._samples_file = _LinesFile(out / SAMPLES_FILE)
            else:
                with contextlib.suppress(OSError):
                    (out / SAMPLES_FILE).unlink()  # An earlier run's.
        self.started_at = time.time() + lead_s

    def close(self) -> None:
        for file in (self._series_file, self._samples_file):
            if file:
                file.close()

    def stop(self, reason: str) -> None:
        self.stop_reason = self.stop_reason or reason

    def lose(self, shard: int) -> None:
        if shard not in self.reports:
            self.lost.add(shard)
            self._complete_before[shard] = math.inf
            self.stop("worker_lost")
            self._close_ticks()

    def add(self, update: ShardUpdate) -> None:
        if update.shard in self.lost:
            return
        for index, part in update.ticks.items():
            self._open[index].merge(part)
        self._complete_before[update.shard] = math.inf if update.report else update.complete_before
        if self._samples_file:
            self._samples_file.write(update.samples)
        for sample in update.health:
            self._add_health(update.shard, sample)
        if update.report:
            self.reports[update.shard] = update.report
            self.stop(update.report.stopped)
        self._close_ticks()

    def health_samples(self) -> list[GeneratorSample]:
        return [
            GeneratorSample(
                at_s=max(s.at_s for s in parts),
                cpu=max(s.cpu for s in parts),
                memory_mb=sum(s.memory_mb for s in parts),
                sent_bytes_per_s=sum(s.sent_bytes_per_s for s in parts),
                received_bytes_per_s=sum(s.received_bytes_per_s for s in parts),
                sessions=sum(s.sessions for s in parts),
            )
            for parts in (by_shard.values() for _, by_shard in sorted(self._health.items()))
        ]

    def _add_health(self, shard: int, sample: GeneratorSample) -> None:
        index = round(sample.at_s) // self._health_interval_s
        self._health.setdefault(index, {})[shard] = sample
        if len(self._health) > _MOST_HEALTH_SAMPLES:
            self._health = {index // 2: parts for index, parts in self._health.items()}
            self._health_interval_s *= 2

    def _close_ticks(self) -> None:
        limit = min(self._complete_before)
        if limit == math.inf:
            limit = max(self._open, default=-1) + 1
        ticks = [self._close_tick(index) for index in range(self._written, int(limit))]
        if not ticks:
            return
        self._written += len(ticks)
        if self._series_file:
            self._series_file.write(ticks)
        elif isinstance(self.series, list):
            self.series += ticks
        self._abort_if_failing()
        if self._on_progress:
            self._on_progress(self._progress())

    def _close_tick(self, index: int) -> Tick:
        part = self._open.pop(index, None) or TickPart()
        requests = part.latency.count
        self._recent.append(part)
        self.silences.add(index, part)
        self._sent, self._failed = self._sent + requests, self._failed + part.failed
        return Tick(
            round(index * TICK_S, 1),
            requests,
            part.failed,
            *latency_figures(part.latency),
            throttled=part.throttled,
            connects=part.connect.count,
            connect_mean_ms=round(part.connect.mean, 3),
            connect_max_ms=round(part.connect.max, 3),
            in_flight=part.in_flight,
            lag_max_ms=round(part.lag_max_ms, 3),
            bytes_received=part.bytes_received,
        )

    def _abort_if_failing(self) -> None:
        if self._plan.abort_on_errors is None or self.done:
            return
        requests = sum(part.latency.count for part in self._recent)
        failed = sum(part.failed for part in self._recent)
        if requests >= _FEWEST_TO_ABORT and failed > requests * self._plan.abort_on_errors:
            self.stop("aborted")

    def _progress(self) -> Progress:
        last_second, latency = [*self._recent][-round(1 / TICK_S) :], Histogram()
        for part in last_second:
            latency.merge(part.latency)
        rate = latency.count / (len(last_second) * TICK_S)
        elapsed_s, in_flight = self._written * TICK_S, last_second[-1].in_flight
        return Progress(
            elapsed_s, self._sent, self._failed, rate, latency.percentile(95), in_flight
        )
