"""Results of seeded, simulated runs, for tests of diagnosis."""

import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from replaykit.results.histogram import Histogram
from replaykit.results.model import TICK_S, Context, Point, Result, Tick

MONDAY = datetime(2026, 3, 2, tzinfo=UTC)


def _figures(latencies):
    if not latencies:
        return {}
    histogram = Histogram.of(latencies)
    levels = dict(zip(("p50_ms", "p95_ms"), histogram.percentiles(50, 95), strict=True))
    return {"requests": len(latencies), "mean_ms": histogram.mean, "max_ms": histogram.max} | levels


def simulate(extra=None, steps=None, seconds=10, rate=50, seed=0, hours=0.0, **context):
    """Steps take turns at an even rate. `extra(at_s, rng)` adds milliseconds to a request."""
    rng, steps = random.Random(seed), list((steps or {"shop.product": 10}).items())
    started = (MONDAY + timedelta(hours=hours)).isoformat()
    result = Result(context=Context(started_at=started, **context))
    window = result.measured
    window.duration_s = seconds
    interval = result.step_series.interval_s
    ticks, slices = defaultdict(list), defaultdict(list)
    for index in range(seconds * rate):
        at_s, (name, usual) = index / rate, steps[index % len(steps)]
        latency = usual * rng.lognormvariate(0, 0.15) + (extra(at_s, rng) if extra else 0)
        for stats in (window.total, window.steps.setdefault(name, type(window.total)())):
            stats.sent += 1
            stats.latency.add(latency)
        ticks[int((at_s + latency / 1000) / TICK_S)].append(latency)
        slices[name, int((at_s + latency / 1000) / interval)].append(latency)
    result.series = [Tick(n * TICK_S, **_figures(ticks[n])) for n in range(max(ticks) + 1)]
    for (name, n), latencies in sorted(slices.items()):
        point = Point(n * interval, **_figures(latencies))
        result.step_series.steps.setdefault(name, []).append(point)
    return result


def pause(every_s, length_s, offset_s=0.0):
    """Requests wait for the end of a pause that comes at the end of each period."""

    def extra(at_s, rng):
        left = every_s - (at_s - offset_s) % every_s
        return left * 1000 if left < length_s else 0

    return extra
