"""One shard's measurements. A request costs one packed row, which numpy buckets in bulk."""

from __future__ import annotations

import re
import struct
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Final

import numpy as np
from numpy.typing import NDArray

from replaykit.replay.clock import now
from replaykit.replay.distribute.messages import TickPart
from replaykit.replay.measure.beside import Flights
from replaykit.replay.measure.replies import add_reply
from replaykit.replay.measure.step_series import StepSlices
from replaykit.replay.measure.tally import Floats, Ints, Tally, buckets_of
from replaykit.replay.session.executor import Observer, PreparedStep
from replaykit.replay.session.probe import NOT_AS_MEANT, Lack, Probe, StepFailed
from replaykit.replay.session.state import Session
from replaykit.results.histogram import BUCKETS, Histogram
from replaykit.results.lines import Sample
from replaykit.results.merge import TRACES_KEPT, merge_stats, notable_traces
from replaykit.results.model import TICK_S, Failure, Phase, Shortfall, Stats, Trace, Window
from replaykit.traffic.profile import records_in

# step, due, ready (0 with no schedule), sent, first byte (-1 if no reply was owed), done, status,
# bytes out, bytes in
_ROW: Final = struct.Struct("9d")
_pack: Final = _ROW.pack

_BULK_PHASES: Final = (None, Phase.RESPONSE, Phase.FIRST_BYTE, Phase.DOWNLOAD, Phase.LAG)
_MAX_FAILURE_TEXTS: Final = 20  # For each step; the target must not be able to grow a result.
_MAX_SERVER_METRICS: Final = 32
_METRIC: Final = re.compile(
    rb'(?:^|,)\s*([\w.+-]{1,64})\s*;(?:[^,]*?;)??\s*(?i:dur)\s*=\s*"?([\d.eE+-]+)'
)
_QUOTED_TEXT: Final = re.compile(rb'"(?![\d.]+")(?:[^"\\]|\\.)*"(?=\s*(?:[,;]|$))')


class Meter:
    """Figures are kept by cell: a step in the measured window, or that step in the warm-up."""

    def __init__(
        self, steps: Sequence[tuple[str, str]], keeps_samples: bool, next_observer: Observer | None
    ) -> None:
        """`steps` are (name, service); a step is known by its position."""
        self.origin = 0.0  # When the run began, and when its warm-up ends.
        self.measured_from = 0.0
        self._rows = bytearray()
        self.ticks: defaultdict[int, TickPart] = defaultdict(TickPart)
        self.samples: list[Sample] = []
        self.first_open_tick = 0  # Earlier ones have gone to the collector.
        self._keeps_samples, self._next = keeps_samples, next_observer
        self.last_sent = 0.0
        self.step_slices = StepSlices()
        self.flights = Flights(len(steps))
        self._steps = steps
        cells = 2 * len(steps)
        self._stats: defaultdict[int, Stats] = defaultdict(Stats)
        self.windows = (Window(), Window())  # Measured, then warm-up.
        self._failures: defaultdict[int, dict[object, Failure]] = defaultdict(dict)
        self._shortfalls: defaultdict[int, Counter[tuple[Lack, int]]] = defaultdict(Counter)
        self.counts_records = False
        self.record_uses: defaultdict[str, Counter[int]] = defaultdict(Counter)  # By kind.
        self._used: defaultdict[str, list[int]] = defaultdict(list)  # Not yet in `record_uses`.
        self._buckets = Tally()  # By cell, phase and bucket.
        self._statuses = Tally()  # By cell and status.
        self._totals = np.zeros((3, cells))  # Requests, bytes out, bytes in.
        self._sums = np.zeros(cells * len(_BULK_PHASES))
        self._minima = np.full_like(self._sums, np.inf)
        self._maxima = np.zeros_like(self._sums)

    def tick(self, moment: float) -> TickPart:
        return self.ticks[max(int((moment - self.origin) / TICK_S), self.first_open_tick)]

    def take_ticks(self, before: int) -> dict[int, TickPart]:
        self.first_open_tick = before
        return {index: self.ticks.pop(index) for index in [*self.ticks] if index < before}

    def bytes_moved(self) -> tuple[int, int]:
        """Sent and received, as of the last flush."""
        return int(self._totals[1].sum()), int(self._totals[2].sum())

    def finished(
        self,
        step: PreparedStep,
        session: Session,
        due: float,
        ready: float,
        probe: Probe,
        failure: StepFailed | None,
    ) -> None:
        number = step.number
        if self._next:
            self._next.finished(step, session, due, ready, probe, failure)
        if failure is not None and failure.kind == NOT_AS_MEANT:
            self._add_shortfall(number, due, probe)
            return
        if polls := probe.polls:
            for seconds in polls.others:
                self._add_phase(number, due, Phase.POLL, seconds)
            if polls.done_at:
                self._add_phase(number, due, Phase.UNTIL_DONE, polls.done_at - due)
            if polls.due:
                due, ready = polls.due, ready and polls.due
        if self.counts_records and session.row and due >= self.measured_from:
            if cells := session.row.get("row"):
                for kind, ordinal in records_in(cells.values()):
                    self._used[kind].append(ordinal)
        if ready > due:
            self._add_phase(number, due, Phase.SLOT_WAIT, ready - due)
        if probe.dial or probe.server_timing or probe.trace_id or probe.sampled:
            self._add_details(number, due, probe, failure is not None)
            if ready and probe.dial:
                ready += sum(probe.dial[1:])  # Opening a connection is not lateness.
        if probe.waited_to_connect or probe.resent:
            ready = ready and ready + probe.waited_to_connect
            self._stats[self._cell(number, due)].resent += probe.resent
        if failure is not None:
            self._add_failure(number, due, probe, failure)
        if self._keeps_samples:
            self._add_sample(number, session.index, due, probe, failure.kind if failure else "")
        self._rows += _pack(
            number, due, ready, probe.sent, -1.0 if probe.unanswered else probe.first_byte,
            probe.done, probe.status, probe.bytes_sent, probe.bytes_received,
        )  # fmt: skip

    def skipped(self, step: PreparedStep, session: Session) -> None:
        self._stats[self._cell(step.number, now())].skipped += 1
        if self._next:
            self._next.skipped(step, session)

    def waited_for_order(self, step: PreparedStep, due: float, seconds: float) -> None:
        self._add_phase(step.number, due, Phase.ORDER_WAIT, seconds)

    def _add_phase(self, step: int, due: float, phase: Phase, seconds: float) -> None:
        phases = self._stats[self._cell(step, due)].phases
        if phase not in phases:
            phases[phase] = Histogram()
        phases[phase].add(seconds * 1000)

    def _add_details(self, step: int, due: float, probe: Probe, failed: bool) -> None:
        """What only some requests have: a new connection, Server-Timing, a trace id, a sample."""
        stats = self._stats[self._cell(step, due)]
        if dial := probe.dial:
            stats.connects += 1
            for phase, seconds in zip((Phase.DNS, Phase.CONNECT, Phase.TLS), dial[1:], strict=True):
                if seconds:
                    self._add_phase(step, due, phase, seconds)
            self.tick(probe.done).connect.add(sum(dial[1:]) * 1000)
        if probe.server_timing:
            add_server_timing(stats.server_timing, probe.server_timing)
        if probe.sampled and not failed:
            add_reply(stats.replies, probe, *probe.sampled)
        if probe.trace_id:
            window, latency_ms = self.windows[due < self.measured_from], (probe.done - due) * 1000
            name = self._steps[step][0]
            window.traces.append(Trace(probe.trace_id, name, due - self.origin, latency_ms, failed))
            if len(window.traces) > 20 * TRACES_KEPT:
                window.traces = notable_traces(window.traces)

    def _add_shortfall(self, step: int, due: float, probe: Probe) -> None:
        assert probe.lack
        cell = self._cell(step, due)
        self._stats[cell].not_as_meant += 1
        self._shortfalls[cell][probe.lack, probe.status] += 1

    def _add_failure(self, step: int, due: float, probe: Probe, failure: StepFailed) -> None:
        cell = self._cell(step, due)
        self._stats[cell].failed += 1
        tick = self.tick(probe.done)
        tick.failed += 1
        tick.timed_out += failure.kind == "timeout" and failure.phase != "until"
        self.step_slices.add_failure(step)
        known, texts = self._failures[cell], (failure.expected, failure.got)
        sort = (failure.kind, failure.phase, probe.status)
        lacked = str(probe.lack.cause) if probe.lack else ""
        if (sort, texts, lacked) not in known and len(known) >= _MAX_FAILURE_TEXTS:
            texts = ("success", "other failures of this kind")
        if (key := (sort, texts, lacked)) not in known:
            at_s = max(due - self.origin, 0.0)
            name, service = self._steps[step]
            known[key] = Failure(
                name, service, *sort, *texts, 0, at_s, lacked, symptom=failure.symptom
            )
        known[key].count += 1

    def _add_sample(self, step: int, session: int, due: float, probe: Probe, error: str) -> None:
        def ms(seconds: float) -> float:
            return round(seconds * 1000, 3)

        self.samples.append(
            Sample(
                at_s=round(due - self.origin, 6),
                step=self._steps[step][0],
                session=session,
                latency_ms=ms(probe.done - due),
                response_ms=ms(probe.done - probe.sent) if probe.sent else 0.0,
                first_byte_ms=ms(probe.first_byte - probe.sent) if probe.first_byte else 0.0,
                connect_ms=ms(sum(probe.dial[1:])) if probe.dial else 0.0,
                status=probe.status,
                error=error,
                bytes_sent=probe.bytes_sent,
                bytes_received=probe.bytes_received,
                warmup=due < self.measured_from,
            )
        )

    def flush(self) -> None:
        """Move the packed rows into histograms and ticks."""
        if not self._rows:
            return
        columns = np.frombuffer(bytes(self._rows)).reshape(-1, _ROW.size // 8).T.copy()
        self._rows.clear()
        for kind, ordinals in self._used.items():
            self.record_uses[kind].update(ordinals)
        self._used.clear()
        step, due, ready, sent, first_byte, done, status, bytes_out, bytes_in = columns
        steps = step.astype(np.int64)
        cells = steps * 2 + (due < self.measured_from)
        latency, lag = np.maximum(done - due, 0) * 1000, np.maximum(sent - ready, 0) * 1000
        was_sent, answered, timed = sent > 0, first_byte > 0, first_byte >= 0
        scheduled = was_sent & (ready > 0)
        spans = (done - sent, first_byte - sent, done - first_byte)
        self._add_phases(
            cells,
            np.stack((latency, *(np.maximum(span, 0) * 1000 for span in spans), lag)),
            np.stack((timed, was_sent & timed, answered, answered, scheduled)),
        )
        for total, weights in zip(self._totals, (None, bytes_out, bytes_in), strict=True):
            total += np.bincount(cells, weights, len(total))
        self._statuses.add((cells * 1000 + status.astype(np.int64))[status > 0])
        self.last_sent = max(self.last_sent, float(sent.max()))
        self.flights.add(step, sent, done, self.origin, answered & (due >= self.measured_from))
        if timed.any():
            self._add_ticks(*(c[timed] for c in (done, latency, lag * scheduled, status, bytes_in)))
            self.step_slices.add(steps[timed], latency[timed])

    def finish(self) -> tuple[Window, Window]:
        """The measured window and the warm-up, without their durations. Call it once."""
        self.flush()
        for row, buckets in self._buckets.grouped(BUCKETS):
            cell, position = divmod(row, len(_BULK_PHASES))
            figures = (float(column[row]) for column in (self._sums, self._minima, self._maxima))
            histogram, stats = Histogram(buckets, *figures), self._stats[cell]
            if phase := _BULK_PHASES[position]:
                stats.phases[phase] = histogram
            else:
                stats.latency = histogram
        for cell, counts in self._statuses.grouped(1000):
            self._stats[cell].statuses = {str(status): count for status, count in counts.items()}
        for cell, stats in sorted(self._stats.items()):
            stats.sent, stats.bytes_sent, stats.bytes_received = map(int, self._totals[:, cell])
            window = self.windows[cell % 2]
            window.steps[self._steps[cell // 2][0]] = stats
            window.failures += self._failures[cell].values()
            window.shortfalls += (
                Shortfall(self._steps[cell // 2][0], str(cause), kind, follows, status, count)
                for ((cause, kind, follows), status), count in self._shortfalls[cell].items()
            )
        for window in self.windows:
            window.total = merge_stats(window.steps.values())
        return self.windows

    def _cell(self, step: int, moment: float) -> int:
        return step * 2 + (moment < self.measured_from)

    def _add_phases(self, cells: Ints, ms: Floats, present: NDArray[np.bool_]) -> None:
        rows = (cells * len(_BULK_PHASES) + np.arange(len(_BULK_PHASES))[:, None])[present]
        values = ms[present]
        self._buckets.add(rows * BUCKETS + buckets_of(values))
        np.add.at(self._sums, rows, values)
        np.minimum.at(self._minima, rows, values)
        np.maximum.at(self._maxima, rows, values)

    def _add_ticks(
        self, done: Floats, latency: Floats, lag: Floats, status: Floats, bytes_in: Floats
    ) -> None:
        indexes = np.maximum((done - self.origin) / TICK_S, self.first_open_tick).astype(np.int64)
        for index in np.flatnonzero(np.bincount(indexes - indexes.min())) + indexes.min():
            chosen, tick = indexes == index, self.ticks[int(index)]
            values = latency[chosen]
            distinct, counts = np.unique(buckets_of(values), return_counts=True)
            buckets = dict(zip(distinct.tolist(), counts.tolist(), strict=True))
            figures = (float(values.sum()), float(values.min()), float(values.max()))
            tick.latency.merge(Histogram(buckets, *figures))
            tick.throttled += int(np.count_nonzero(status[chosen] == 429))
            tick.bytes_received += int(bytes_in[chosen].sum())
            tick.lag_max_ms = max(tick.lag_max_ms, float(lag[chosen].max()))


def add_server_timing(metrics: dict[str, Histogram], header: bytes) -> None:
    for raw_name, digits in _METRIC.findall(_QUOTED_TEXT.sub(b"", header[:4096])):
        name = raw_name.decode()
        try:
            ms = float(digits)
        except ValueError:
            continue
        if 0 <= ms < 1e12 and (name in metrics or len(metrics) < _MAX_SERVER_METRICS):
            metrics.setdefault(name, Histogram()).add(ms)
