"""A fast run beside a slow one, and what to do about variance that nothing explains."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from statistics import fmean

from replaykit.analysis.diagnosis.model import Contrast, Difference, SlowTrace, Variance
from replaykit.analysis.diagnosis.run import DiagnosedRun
from replaykit.analysis.figures import milliseconds as ms

_SHOWN = 8
_USUAL_TOLERANCE = 0.1
_WIDEST_TOLERANCE = 0.5


def contrast(fast: DiagnosedRun, slow: DiagnosedRun) -> Contrast:
    def differences(
        read: Callable[[DiagnosedRun], dict[str, float]], size: Callable[[Difference], float]
    ) -> list[Difference]:
        before, after = read(fast), read(slow)
        pairs = (Difference(name, before[name], after[name]) for name in before if name in after)
        return sorted(pairs, key=size, reverse=True)[:_SHOWN]

    return Contrast(
        fast.name,
        slow.name,
        differences(_steps, _gap),
        differences(_phases, _gap),
        differences(_telemetry, _relative_gap),
    )


def _gap(pair: Difference) -> float:
    return abs(pair.slow - pair.fast)


def _relative_gap(pair: Difference) -> float:
    return _gap(pair) / (abs(pair.slow) + abs(pair.fast) or 1)


def _steps(run: DiagnosedRun) -> dict[str, float]:
    steps = run.result.measured.steps
    return {name: step.latency.percentile(95) for name, step in steps.items() if step.sent}


def _phases(run: DiagnosedRun) -> dict[str, float]:
    total = run.result.measured.total
    reported = {f"Server-Timing {name}": times for name, times in total.server_timing.items()}
    return {str(name): times.percentile(95) for name, times in (total.phases | reported).items()}


def _telemetry(run: DiagnosedRun) -> dict[str, float]:
    figures = {}
    for metric in run.result.target_metrics:
        points = metric.points
        if metric.kind != "counter" and points:
            figures[metric.name] = fmean(value for _, value in points)
        elif points and (elapsed := points[-1][0] - points[0][0]) > 0:
            figures[f"{metric.name} /s"] = (points[-1][1] - points[0][1]) / elapsed
    return figures


def slow_traces(run: DiagnosedRun) -> list[SlowTrace]:
    traces = sorted(run.result.measured.traces, key=lambda trace: -trace.latency_ms)
    return [SlowTrace(run.name, t.trace_id, t.step, t.at_s, t.latency_ms) for t in traces[:3]]


def unexplained_variance(runs: Sequence[DiagnosedRun]) -> Variance:
    levels = sorted(run.percentile(95) for run in runs)
    spread = levels[-1] / max(levels[0], 1e-3) - 1
    seen = f"p95 runs from {ms(levels[0])} to {ms(levels[-1])} ({spread:.0%} apart)"
    if spread <= _USUAL_TOLERANCE:
        return Variance(spread, True, f"{seen}, within the usual {_USUAL_TOLERANCE:.0%} tolerance.")
    if spread > _WIDEST_TOLERANCE:
        advice = "A tolerance that wide would hide regressions: use `replaykit compare` instead."
        return Variance(spread, False, f"{seen}, and nothing here explains it. {advice}")
    tolerance = math.ceil(spread * 20) * 5
    return Variance(
        spread,
        True,
        f"{seen}: bounded, and unexplained. Keep the SLOs as they are, and tag a wider "
        "tolerance for comparisons with a baseline.",
        f"regression:\n  tolerance: {tolerance}%\n"
        f"  widened: {{from: {_USUAL_TOLERANCE:.0%}, cause: unexplained_variance}}",
    )
