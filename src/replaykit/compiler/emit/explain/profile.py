"""The capture's profile: the numbers that reports set beside a replay's, in NAME.capture.json."""

from __future__ import annotations

import json
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from typing import Final

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from replaykit.bulk.columns import Ints, groups
from replaykit.traffic.exchange import UNKNOWN_DURATION, UNKNOWN_SIZE, Exchange, Flag
from replaykit.traffic.profile import (
    PROFILE_MARKER,
    PROFILE_VERSION,
    CaptureProfile,
    Skew,
    StepProfile,
    is_empty_result,
    status_class,
)

_SAMPLE_SIZE: Final = 2000


class _Seen(Struct):
    duration_us: int
    size: int
    is_logged: bool
    is_empty: bool | None


class Tally:
    """One step's requests. Statuses are counted, and the rest comes from a uniform sample."""

    def __init__(self) -> None:
        self.count = 0
        self.statuses: defaultdict[int, int] = defaultdict(int)
        self.sample: list[_Seen] = []
        self._dice = random.Random(0)

    def add(self, exchange: Exchange) -> None:
        self.count += 1
        if exchange.protocol == "http":
            self.statuses[exchange.status] += 1
        if self.count <= _SAMPLE_SIZE:
            self.sample.append(_look_at(exchange))
        elif (place := self._dice.random() * self.count) < _SAMPLE_SIZE:
            self.sample[int(place)] = _look_at(exchange)

    def add_logged(self, statuses: Ints, durations_us: Ints, sizes: Ints) -> None:
        """The same for many requests of a log."""
        for status, own in groups(statuses):
            self.statuses[status] += len(own)
        counts = self.count + 1 + np.arange(len(statuses))
        chances = np.frombuffer(self._dice.randbytes(4 * len(counts)), "<u4") / 2**32
        places = np.where(counts <= _SAMPLE_SIZE, counts - 1, chances * counts).astype(np.int64)
        self.count += len(counts)
        taken = places < _SAMPLE_SIZE
        sizes = np.where(statuses // 100 == 2, sizes, UNKNOWN_SIZE)
        for place, duration_us, size in zip(
            *(c[taken].tolist() for c in (places, durations_us, sizes)), strict=True
        ):
            self.sample[place : place + 1] = [_Seen(duration_us, size, True, None)]


def _look_at(exchange: Exchange) -> _Seen:
    flags, size, is_empty = exchange.flags, UNKNOWN_SIZE, None
    if flags & Flag.ENDLESS:
        return _Seen(UNKNOWN_DURATION, size, False, is_empty)
    if exchange.protocol == "http" and 200 <= exchange.status < 300 and exchange.method != "HEAD":
        size = exchange.reply_size
        if not flags & (Flag.FROM_LOG | Flag.REPLY_BODY_MISSING):
            size, is_empty = len(exchange.reply_body), is_empty_result(exchange.reply_body)
    return _Seen(exchange.duration_us, size, bool(flags & Flag.FROM_LOG), is_empty)


def profile_text(tallies: Mapping[str, Tally], skew: dict[str, Skew]) -> str:
    """The file's content, with a line for each step."""
    profile = asdict(
        CaptureProfile(
            total=_summary(tallies.values()),
            steps={name: _summary([tallies[name]]) for name in sorted(tallies)},
            skew=skew,
        )
    )
    steps = (f"  {json.dumps(name)}: {json.dumps(step)}" for name, step in profile["steps"].items())
    lines = [
        f'{{"{PROFILE_MARKER}": {PROFILE_VERSION},',
        f' "total": {json.dumps(profile["total"])},',
        f' "skew": {json.dumps(profile["skew"])},',
        ' "steps": {',
        ",\n".join(steps),
        " }}\n",
    ]
    return "\n".join(lines)


def _summary(tallies: Collection[Tally]) -> StepProfile:
    statuses: Counter[str] = Counter()
    for tally in tallies:
        for status, count in tally.statuses.items():
            if status:
                statuses[status_class(status)] += count
    # Each sampled request stands for this many of its step's.
    sizes = [len(tally.sample) for tally in tallies]
    weights = np.repeat([t.count / max(len(t.sample), 1) for t in tallies], sizes)
    seen = [each for tally in tallies for each in tally.sample]
    return StepProfile(
        count=sum(tally.count for tally in tallies),
        statuses=dict(sorted(statuses.items())),
        latency_ms=_percentiles([each.duration_us / 1000 for each in seen], weights),
        reply_bytes=_percentiles([each.size for each in seen], weights),
        sizes_as_sent=any(each.is_logged for each in seen),
        json_replies=round(weights[[each.is_empty is not None for each in seen]].sum()),
        empty_results=round(weights[[bool(each.is_empty) for each in seen]].sum()),
    )


def _percentiles(numbers: Sequence[float], weights: NDArray[np.float64]) -> dict[str, float]:
    """Of the values that are known, which are those that are not negative."""
    values = np.array(numbers, float)
    if not len(order := np.argsort(values)[np.count_nonzero(values < 0) :]):
        return {}
    so_far = np.cumsum(weights[order])
    at = {f"p{p}": np.searchsorted(so_far, so_far[-1] * p / 100 - 1e-9) for p in (50, 95)}
    return {name: float(f"{values[order[place]]:.3g}") for name, place in at.items()}
