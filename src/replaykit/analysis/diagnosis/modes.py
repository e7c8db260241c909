"""`bimodal`: one step whose requests are either fast or slow, all through the run."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from replaykit.analysis.diagnosis.model import Cause
from replaykit.analysis.diagnosis.run import DiagnosedRun
from replaykit.analysis.figures import milliseconds as ms
from replaykit.results.histogram import Histogram
from replaykit.results.model import Phase, Stats

_LEAST_IN_MODE = 8  # The rarer mode needs this many requests, and this share of the step's.
_LEAST_SHARE = 0.04
_LEAST_GAP_MS = 8.0


@dataclass(frozen=True)
class _Modes:
    fast_ms: float
    slow_ms: float
    slow_share: float

    @property
    def divide_ms(self) -> float:
        return (self.fast_ms + self.slow_ms) / 2


def bimodal(run: DiagnosedRun) -> Cause | None:
    # Steps are taken one at a time, since any two different steps would make two modes.
    causes = (_bimodal(run, *step) for step in run.result.measured.steps.items())
    return max(filter(None, causes), key=lambda cause: cause.weight, default=None)


def _bimodal(run: DiagnosedRun, name: str, step: Stats) -> Cause | None:
    # Time from the send leaves out the generator's lateness and its queue.
    modes = _two_modes(step.phases.get(Phase.RESPONSE) or step.latency)
    if modes is None or not _throughout(run, name, modes):
        return None
    rarer = min(modes.slow_share, 1 - modes.slow_share) * step.sent
    if step.statuses.get("429", 0) > rarer / 2:
        return None
    evidence = [
        f"{name}: {1 - modes.slow_share:.0%} of requests take about {ms(modes.fast_ms)} and "
        f"{modes.slow_share:.0%} about {ms(modes.slow_ms)}, with few between",
        "slow requests come all through the run",
    ]
    if len(step.statuses) > 1:
        counts = ", ".join(f"{status}: {count:,}" for status, count in step.statuses.items())
        evidence.append(f"its statuses differ too ({counts})")
    extra = (modes.slow_ms - modes.fast_ms) * modes.slow_share * step.sent
    return Cause(
        "bimodal",
        f"Requests to {name} take one of two paths, and one is much slower.",
        tuple(evidence),
        "Compare the trace of a slow request with a fast one. Look for a cache miss, "
        "one slow replica, or a kind of input that costs more.",
        {
            "step": name,
            "fast_ms": round(modes.fast_ms, 1),
            "slow_ms": round(modes.slow_ms, 1),
            "slow_share": round(modes.slow_share, 3),
        },
        weight=extra / run.result.measured.total.sent,
    )


def _two_modes(latency: Histogram) -> _Modes | None:
    """The best split on a log scale (Otsu's), if a valley lies between its two sides."""
    points = latency.points()
    if len(points) < 2:
        return None
    values, counts = np.array(points).T
    # The millisecond added keeps the scatter of very fast replies from looking wide.
    logs, below = np.log(values + 1), np.cumsum(counts)
    total, sums = below[-1], np.cumsum(logs * counts)
    apart = (sums[-1] - sums[:-1]) / (total - below[:-1]) - sums[:-1] / below[:-1]
    fast_count = below[np.argmax(below[:-1] * (total - below[:-1]) * apart**2)]
    rarer = min(fast_count, total - fast_count)
    if rarer < max(_LEAST_IN_MODE, _LEAST_SHARE * total):
        return None
    fast, slow = values[np.searchsorted(below, [fast_count / 2, (fast_count + total) / 2 + 0.25])]
    if slow < max(1.8 * fast, fast + _LEAST_GAP_MS):
        return None

    def count_near(centre: float, low: float, high: float) -> float:
        return float(counts[np.abs(logs - centre) <= (high - low) / 8].sum())

    low, high = math.log(fast + 1), math.log(slow + 1)
    peak = min(count_near(low, low, high), count_near(high, low, high))
    valley = min(count_near(low + (high - low) * part, low, high) for part in (0.4, 0.5, 0.6, 0.7))
    # A long tail only thins out, while a second mode has a peak of its own.
    if peak < 0.6 * rarer or valley + 2 * math.sqrt(valley + 1) > 0.7 * peak or valley > peak / 4:
        return None
    return _Modes(float(fast), float(slow), float(1 - fast_count / total))


def _throughout(run: DiagnosedRun, name: str, modes: _Modes) -> bool:
    """Whether slow requests are spread over the run, and not bunched as in a cold start."""
    points = [p for p in run.result.step_series.steps.get(name, ()) if p.at_s >= run.warmup_s]
    expected = sum(1 - (1 - modes.slow_share) ** point.requests for point in points)
    return sum(point.max_ms > modes.divide_ms for point in points) >= 0.7 * expected
