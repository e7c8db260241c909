"""Lines a target's warnings up with the moments in which its runs were slow."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from replaykit.analysis.diagnosis.log_lines import LogWarning, read_warnings
from replaykit.analysis.diagnosis.model import LogMatch, LogMessage, Span
from replaykit.analysis.diagnosis.pauses import find_stalls
from replaykit.analysis.diagnosis.run import DiagnosedRun
from replaykit.analysis.diagnosis.trends import cold_start
from replaykit.results.model import TICK_S

_SLACK_S = 0.15  # For two clocks, and a line written just before or after the event.
_ZONE_STEP_S = 900  # Time zones differ by multiples of 15 minutes.
_SHOWN = 10


class _Moments:
    """Spans of time, merged and sorted."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self.spans: list[Span] = []
        for start, end in sorted(spans):
            if self.spans and start <= self.spans[-1][1]:
                self.spans[-1] = (self.spans[-1][0], max(end, self.spans[-1][1]))
            else:
                self.spans.append((start, end))

    @property
    def length_s(self) -> float:
        return sum(end - start for start, end in self.spans)

    def contains(self, warning: LogWarning, shift_s: float) -> bool:
        at = warning.at - (0.0 if warning.zoned else shift_s)
        latest = at + warning.resolution_s + _SLACK_S
        index = bisect_right(self.spans, latest, key=lambda span: span[0])
        return index > 0 and self.spans[index - 1][1] >= at - _SLACK_S


def _slow_spans(run: DiagnosedRun) -> list[Span]:
    spans = [(stall.start_s, stall.end_s) for stall in find_stalls(run)]
    spans += [(t.at_s, t.at_s + TICK_S) for t in run.ticks if t.failed or t.throttled]
    if cold := cold_start(run):
        spans.append((0.0, cold.figures["cold_s"]))
    return spans


def match_log(runs: Sequence[DiagnosedRun], path: Path) -> LogMatch:
    dated = [(run.started, run) for run in runs if run.started is not None]
    year = datetime.fromtimestamp(dated[0][0], UTC).year if dated else datetime.now(UTC).year
    warnings, undated = read_warnings(path, year)
    during = _Moments((start, start + run.end_s) for start, run in dated)
    slow = _Moments((start + a, start + b) for start, run in dated for a, b in _slow_spans(run))
    shift_s = _zone_shift(warnings, during)
    inside = [warning for warning in warnings if during.contains(warning, shift_s)]
    alike: defaultdict[str, list[LogWarning]] = defaultdict(list)
    for warning in inside:
        alike[warning.message].append(warning)
    messages = [
        LogMessage(text, group[0].line, len(group), sum(slow.contains(w, shift_s) for w in group))
        for text, group in alike.items()
    ]
    share = min(1.0, slow.length_s / (during.length_s or 1))
    messages.sort(key=lambda m: -m.in_slow_moments * (m.in_slow_moments / m.count - share))
    notes = [
        f"{count:,} {what}"
        for count, what in (
            (len(warnings) - len(inside), "warnings were written outside the runs"),
            (undated, "warnings have no date and time that replaykit can read"),
            (max(0, len(messages) - _SHOWN), "more kinds of warning are not shown"),
        )
        if count
    ]
    if any(not warning.zoned for warning in inside):
        notes.append(f"times with no zone were read as UTC{shift_s / 3600:+g}")
    return LogMatch(share, messages[:_SHOWN], notes)


def _zone_shift(warnings: Sequence[LogWarning], during: _Moments) -> float:
    """For times with no zone: UTC or this machine's zone if either fits, else the best fit."""
    local = datetime.now().astimezone().utcoffset()
    unzoned = [warning for warning in warnings if not warning.zoned]
    for shift_s in (0.0, local.total_seconds() if local else 0.0):
        if not unzoned or any(during.contains(warning, shift_s) for warning in unzoned):
            return shift_s
    shifts = range(-12 * 3600, 14 * 3600 + 1, _ZONE_STEP_S)
    return max(shifts, key=lambda shift: sum(during.contains(w, shift) for w in unzoned[-5000:]))
