"""Lasting changes in a series of runs. Values are on a scale such as the logarithm of a latency.

The series is cut into level stretches by optimal partitioning, and a cut stays only if a t test,
corrected for every place and series at which it could have been found, is clear of noise.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from replaykit.analysis.statistics.estimates import FALSE_ALARM
from replaykit.analysis.statistics.student import critical_t

LASTING_RUNS: Final = 3
LEAST_CHANGE: Final = math.log(1.05)
_LEAST_NOISE: Final = 0.01  # The width of a histogram's bucket.
_SPIKE: Final = 4.5  # In deviations from the runs around it.
_MEDIAN_STEP: Final = 0.954  # The median difference of two normal values, in deviations.

Values = NDArray[np.float64]


class Shift(NamedTuple):
    at: int  # The first changed run.
    before: float
    after: float
    strength: float  # The change, in standard errors.
    is_gradual: bool = False  # A steady climb or fall from about `at`, to `after` at the end.


def find_shifts(values: Sequence[float], series: int = 1) -> list[Shift]:
    """`series` is how many are searched together, for one chance of a false alarm among them."""
    if len(values) < 2 * LASTING_RUNS:
        return []
    raw = np.asarray(values, dtype=float)
    noise = max(float(np.median(np.abs(np.diff(raw)))) / _MEDIAN_STEP, _LEAST_NOISE)
    calm = _without_spikes(raw, noise)
    edges = _partition(calm, penalty=2 * math.log(len(calm)) * noise**2)
    tail = FALSE_ALARM / (2 * (len(calm) - 2 * LASTING_RUNS + 1) * series)
    while shifts := _shifts_at(calm, edges):
        weakest = min(shifts, key=lambda shift: shift.strength)
        if weakest.strength < critical_t(tail, len(calm) - len(edges) + 1):
            edges = _settled(calm, [edge for edge in edges if edge != weakest.at])
        else:
            break
    if shifts and (creep := _creep(calm, edges)):
        shifts = [creep]
    return [shift for shift in shifts if abs(shift.after - shift.before) >= LEAST_CHANGE]


def _without_spikes(values: Values, noise: float) -> Values:
    """Runs far above or below any level that lasts are put at that level. A step keeps its edge."""
    windows = np.lib.stride_tricks.sliding_window_view
    for _ in range(2):  # Upward spikes first, as they are commoner; then the same upside down.
        floors = windows(values, LASTING_RUNS).min(axis=1)
        padded = np.pad(floors, LASTING_RUNS - 1, constant_values=-np.inf)
        lasting = windows(padded, LASTING_RUNS).max(axis=1)
        values = -np.where(values - lasting > _SPIKE * noise, lasting, values)
    return values


def _partition(values: Values, penalty: float) -> list[int]:
    """The edges, 0 and the length among them, that leave the least squared error and penalty."""
    count = len(values)
    sums = np.concatenate([[0], np.cumsum(values - values.mean())])
    costs, starts = np.full(count + 1, np.inf), [0] * (count + 1)
    costs[0] = 0
    for end in range(LASTING_RUNS, count + 1):
        begins = np.arange(end - LASTING_RUNS + 1)
        options = costs[begins] - (sums[end] - sums[begins]) ** 2 / (end - begins) + penalty
        starts[end] = int(options.argmin())
        costs[end] = options[starts[end]]
    edges = [count]
    while edges[0]:
        edges.insert(0, starts[edges[0]])
    return edges


def _settled(values: Values, edges: list[int]) -> list[int]:
    """Each edge at its best place between its neighbours, which may have changed."""
    for index in range(1, len(edges) - 1):
        part = values[edges[index - 1] : edges[index + 1]]
        sizes = np.arange(LASTING_RUNS, len(part) - LASTING_RUNS + 1)
        gains = np.cumsum(part - part.mean())[sizes - 1] ** 2 / (sizes * (len(part) - sizes))
        edges[index] = edges[index - 1] + int(sizes[gains.argmax()])
    return edges


def _squared_error(values: Values, edges: list[int]) -> float:
    return sum(float(part.var()) * len(part) for part in np.split(values, edges[1:-1]))


def _shifts_at(values: Values, edges: list[int]) -> list[Shift]:
    freedom = len(values) - len(edges) + 1
    spread = max(math.sqrt(_squared_error(values, edges) / freedom), _LEAST_NOISE)
    shifts = []
    pairs = itertools.pairwise(np.split(values, edges[1:-1]))
    for at, (earlier, later) in zip(edges[1:-1], pairs, strict=True):
        before, after = float(earlier.mean()), float(later.mean())
        error = spread * math.sqrt(1 / len(earlier) + 1 / len(later))
        shifts.append(Shift(at, before, after, abs(after - before) / error))
    return shifts


def _creep(values: Values, edges: list[int]) -> Shift | None:
    """A level and then a slope, if that explains the series better than the steps do.

    Steps fitted to a slope would blame commits that did no more than their neighbours.
    """
    count, best = len(values), None
    centred = values - values.mean()
    # By the Bayesian information criterion: each step has a place and a size, as the slope has.
    allowed = _squared_error(values, edges) * count ** ((2 * (len(edges) - 3) - 0.5) / count)
    for start in range(count - 2 * LASTING_RUNS):
        ramp = np.maximum(np.arange(count) - start, 0)
        spread = float(ramp.var()) * count
        slope = float(ramp @ centred) / spread
        error = float(centred @ centred) - slope**2 * spread
        if error < allowed:
            level = float(values.mean()) - slope * float(ramp.mean())
            noise = max(math.sqrt(max(error, 0) / (count - 3)), _LEAST_NOISE)
            strength = abs(slope) * math.sqrt(spread) / noise
            allowed, best = error, Shift(start + 1, level, level + slope * ramp[-1], strength, True)
    return best
