"""Which steps are slow while which others are in flight.

A request is classed by what was in flight when it was sent. What it overlaps later says nothing,
since a slow request overlaps more of everything.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from replaykit.replay.measure.tally import Floats, Ints
from replaykit.results.model import StepOverlap

_MOST_FLIGHTS: Final = 50_000  # For each shard, from the start of the measured window.
_MOST_STEPS: Final = 24
_MOST_PAIRS: Final = 5
_FEWEST: Final = 6
_BLOCK: Final = 30
_LEAST_DELAY_S: Final = 0.008
_LEAST_DEVIATIONS: Final = 4.5  # Hundreds of pairs are tried, so chance alone reaches 3.


class Flights:
    """Three rows: the step, when it was sent and when it was done, from the start of the run."""

    def __init__(self, steps: int) -> None:
        self._room = _MOST_FLIGHTS if steps > 1 else 0
        self._parts: list[Floats] = [np.empty((3, 0))]

    def add(
        self, step: Floats, sent: Floats, done: Floats, origin: float, chosen: NDArray[np.bool_]
    ) -> None:
        if self._room > 0 and chosen.any():
            self._parts.append(np.stack((step, sent - origin, done - origin))[:, chosen])
            self._room -= self._parts[-1].shape[1]

    def all(self) -> Floats:
        return np.concatenate(self._parts, axis=1)


def slow_beside(shards: Iterable[Floats], names: Sequence[str]) -> list[StepOverlap]:
    """The pairs in which one step is clearly slower with the other in flight, clearest first."""
    step, sent, done = np.concatenate([np.empty((3, 0)), *shards], axis=1)
    numbers = step.astype(np.int64)
    counts, busy_s = np.bincount(numbers), np.bincount(numbers, done - sent)

    def largest(amounts: Floats | Ints) -> dict[str, Floats]:
        chosen = (n for n in np.argsort(-amounts)[:_MOST_STEPS] if counts[n] >= _FEWEST)
        return {names[n]: np.stack((sent, done))[:, numbers == n] for n in chosen}

    holders = [_Holder(name, times) for name, times in largest(busy_s).items()]
    subjects = (_Subject.of(name, times) for name, times in largest(counts).items())
    pairs = (
        holder.effect_on(subject)
        for subject in subjects
        for holder in holders
        if holder.name != subject.name
    )
    return sorted(filter(None, pairs), key=_deviations, reverse=True)[:_MOST_PAIRS]


class _Subject(NamedTuple):
    """A step that may be held up: its requests in the order in which they were sent."""

    name: str
    sent: Floats
    lengths: Floats
    quick: Floats  # What a quick request took at about that time, so that a trend is not slowness.

    @classmethod
    def of(cls, name: str, times: Floats) -> _Subject:
        sent, done = times[:, np.argsort(times[0])]
        blocks = np.array_split(done - sent, max(len(sent) // _BLOCK, 1))
        quick = [np.full(len(block), np.sort(block)[len(block) // 10]) for block in blocks]
        return cls(name, sent, done - sent, np.concatenate(quick))


class _Holder:
    """A step that may hold others up."""

    def __init__(self, name: str, times: Floats) -> None:
        lengths = times[1] - times[0]
        self.name, self._usual_s = name, _quantile(lengths, 0.5)
        # When it is held up itself, as in a pause of the whole target, it shows nothing.
        is_usual = lengths <= 2 * self._usual_s
        self._usual, self._held_up = np.sort(times[:, is_usual]), np.sort(times[:, ~is_usual])

    def effect_on(self, subject: _Subject) -> StepOverlap | None:
        kept = _in_flight(self._held_up, subject.sent) == 0
        sent, lengths, quick = subject.sent[kept], subject.lengths[kept], subject.quick[kept]
        if len(sent) < 2 * _FEWEST:
            return None
        slow = lengths > quick + np.maximum(quick, _LEAST_DELAY_S)
        crowd = _in_flight(self._usual, sent)
        at_least = int(_quantile(crowd, 0.25)) + 1
        beside = crowd >= at_least
        # Many requests behind one slow moment are one piece of evidence.
        moments = len(set(np.searchsorted(self._usual[0], sent[slow & beside]).tolist()))
        if moments < _FEWEST or np.count_nonzero(~beside) < _FEWEST:
            return None
        usual_s, slow_s = _quantile(quick, 0.5), _quantile(lengths[slow & beside], 0.5)
        groups = (beside, slow & beside, ~beside, slow & ~beside)
        a, b, c, d = (int(np.count_nonzero(group)) for group in groups)
        pair = StepOverlap(
            subject.name, self.name, at_least, a, b, c, d, usual_s * 1000, slow_s * 1000
        )
        doubled = slow[beside].mean() >= 2 * slow[~beside].mean()
        lasts_long_enough = slow_s - usual_s <= 2 * self._usual_s
        is_clear = doubled and lasts_long_enough and _deviations(pair) >= _LEAST_DEVIATIONS
        return pair if is_clear else None


def _quantile(values: Floats | Ints, share: float) -> float:
    """As `np.quantile`, which would first import all of numpy's masked arrays."""
    return float(np.interp(share * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def _in_flight(sorted_times: Floats, moments: Floats) -> Ints:
    begun, ended = (np.searchsorted(row, moments, "right") for row in sorted_times)
    return begun - ended


def _deviations(pair: StepOverlap) -> float:
    """The two-proportion z score of the slow shares."""
    with_, without = pair.requests_with, pair.requests_without
    share = (pair.slow_with + pair.slow_without) / (with_ + without)
    error = math.sqrt(share * (1 - share) * (1 / with_ + 1 / without))
    return (pair.slow_with / with_ - pair.slow_without / without) / (error or 1)
