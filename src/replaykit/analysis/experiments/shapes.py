"""How latency grows along a ladder that found contention: a queue, a cliff, or superlinear."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from replaykit.analysis.experiments.model import Arm, Shape
from replaykit.analysis.statistics.repeats import QUEUEING_MS, ahead_of


class _Rung(NamedTuple):
    overlap: int
    ms: float


def shape_of(
    arms: Sequence[Arm], pick: Callable[[Sequence[float]], float] = min
) -> tuple[Shape, int | None]:
    """The shape, and for a cliff how many requests fit before it.

    `pick` chooses among an arm's repeats. Noise only adds time, so the fastest is the truest.
    """
    rungs = [_Rung(arm.overlap, pick(arm.latencies)) for arm in arms]
    # What one more request in flight costs, from each rung to the next.
    slopes = [(b.ms - a.ms) / (b.overlap - a.overlap) for a, b in pairwise(rungs)]
    steepening = slopes[-1] > 1.35 * slopes[-2]
    if (wave := _first_wave(arms[-1])) and _is_flat_up_to(rungs, wave):
        return Shape.CLIFF, wave
    for index in range(len(rungs) - 2, 0, -1):
        rung = rungs[index]
        bends = _cost_per_request(rungs, rung) < slopes[index] / 3
        # Past a real cliff, growth is steady; a curve that keeps bending only starts gently.
        settles = not steepening or index >= len(rungs) - 3
        if bends and settles and _is_flat_up_to(rungs, rung.overlap):
            return Shape.CLIFF, rung.overlap
    early = _cost_per_request(rungs, rungs[max(1, len(rungs) - 3)])
    if slopes[-1] > 1.2 * slopes[-2] and slopes[-1] > 1.5 * early:
        return Shape.SUPERLINEAR, None
    return Shape.QUEUE, None


def _cost_per_request(rungs: Sequence[_Rung], rung: _Rung) -> float:
    return (rung.ms - rungs[0].ms) / (rung.overlap - 1)


def _is_flat_up_to(rungs: Sequence[_Rung], up_to: int) -> bool:
    """Whether requests cost about as much at this overlap as they do alone."""
    base, rung = rungs[0].ms, [rung for rung in rungs if rung.overlap <= up_to][-1]
    return rung.ms - base <= 0.25 * base + QUEUEING_MS * ahead_of(rung.overlap)


def _first_wave(top: Arm) -> int | None:
    """Behind a pool, replies come in waves as large as the pool. Gives the first one's size."""
    curves = [trial.by_rank_ms for trial in top.trials if trial.by_rank_ms]
    gaps = [b - a for a, b in pairwise(map(median, zip(*curves, strict=True)))]
    if not gaps:
        return None
    size = next(rank for rank, gap in enumerate(gaps, 1) if gap >= max(gaps) / 2)
    within = [gap for rank, gap in enumerate(gaps, 1) if rank % size]
    between = gaps[size - 1 :: size]
    return size if within and min(between) > 4 * median(within) + 0.5 else None
