"""One trial: groups of requests, released at an even pace."""

from __future__ import annotations

import asyncio
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median, median_low

from replaykit.analysis.experiments.model import Trial
from replaykit.analysis.experiments.supply import Supply, describe_failure
from replaykit.replay.clock import now
from replaykit.replay.measure.meter import add_server_timing
from replaykit.replay.trials import Sent, Shot
from replaykit.results.histogram import Histogram

# Sessions are prepared between stretches of a trial, so that they never add to what is measured.
_PREPARED_AHEAD = 32
_ACQUIRE, _HOLD = re.compile("acquir|wait|queue", re.I), re.compile("hold|held", re.I)


@dataclass(frozen=True)
class ArmSetup:
    """How one arm sends its requests."""

    subject: Supply
    overlap: int
    other: Supply | None = None
    # How long after the other step the subject is released; with None, the other follows it.
    head_start_s: float | None = None


@dataclass(frozen=True)
class Work:
    """What is equal in every arm."""

    requests: int  # Of the subject, and as many again of any other step.
    rate: float
    widest: int  # The largest overlap.


async def run_trial(setup: ArmSetup, work: Work, failures: Counter[str]) -> Trial:
    supplies = [supply for supply in (setup.subject, setup.other) if supply]
    period = setup.overlap * len(supplies) / work.rate
    stretch = max(_PREPARED_AHEAD, work.widest)
    groups: list[list[Sent]] = []
    elapsed, other_failed = 0.0, 0
    for start in range(0, work.requests, stretch):
        count = min(stretch, work.requests - start)
        shots = [await supply.shots(count, work.widest, start) for supply in supplies]
        began = due = now()
        for first in range(0, count, setup.overlap):
            chosen = [each[first : first + setup.overlap] for each in shots]
            own, others = await _release(setup, chosen, max(due, now()))
            groups.append(own)
            other_failed += sum(bool(sent.failure) for sent in others)
            failed = (sent for sent in own + others if sent.failure and not sent.lacked)
            failures.update(map(describe_failure, failed))
            if all(sent.failure and sent.failure.kind == "timeout" for sent in own):
                return replace(_summary(groups, work.widest, 0.0), other_failed=other_failed)
            # A late group still waits for the one before, so a backlog cannot pass for overlap.
            due += period
        await setup.subject.releaser.release([], due)
        elapsed += now() - began
        for supply, used in zip(supplies, shots, strict=True):
            supply.finish(used)
    rate = work.requests * len(supplies) / elapsed
    return replace(_summary(groups, work.widest, rate), other_failed=other_failed)


async def _release(
    setup: ArmSetup, shots: Sequence[Sequence[Shot]], due: float
) -> tuple[list[Sent], list[Sent]]:
    release = setup.subject.releaser.release
    if setup.other is None:
        return await release(shots[0], due), []
    if setup.head_start_s is None:
        return await release(shots[0], due), await release(shots[1])
    others, own = await asyncio.gather(
        release(shots[1], due), release(shots[0], due + setup.head_start_s)
    )
    return own, others


def _summary(groups: Sequence[Sequence[Sent]], widest: int, rate: float) -> Trial:
    passed = [[sent for sent in group if not sent.failure] for group in groups]
    whole = [group for group in passed if len(group) == len(groups[0])]
    ranked = (sorted(sent.latency_ms for sent in group) for group in whole)
    requests = sum(map(len, groups))
    blocks = _faster_half(passed, widest // len(groups[0]))
    return Trial(
        requests=requests,
        failed=requests - sum(map(len, passed)),
        latency_ms=fmean(map(_mean_ms, blocks)) if blocks else None,
        overlap=median(map(_most_in_flight, groups)),
        rate=rate,
        lag_ms=fmean(group[0].lag_s for group in groups) * 1000,
        acquire_ms=_reported(blocks, _ACQUIRE),
        hold_ms=_reported(blocks, _HOLD),
        by_rank_ms=tuple(map(median_low, zip(*ranked, strict=True))),
    )


def _mean_ms(block: Sequence[Sent]) -> float:
    return fmean(sent.latency_ms for sent in block)


def _faster_half(groups: Sequence[Sequence[Sent]], size: int) -> list[list[Sent]]:
    """The faster half of the trial, in blocks of `size` groups.

    Noise only adds time, while contention is in every group. Blocks hold as many requests in
    each arm, since a few single requests are likelier to be all fast than one large group is.
    """
    blocks = ([*itertools.chain(*groups[at : at + size])] for at in range(0, len(groups), size))
    ordered = sorted(filter(None, blocks), key=_mean_ms)
    return ordered[: (len(ordered) + 1) // 2]


def _most_in_flight(group: Sequence[Sent]) -> int:
    probes = [sent.probe for sent in group if sent.probe.sent]
    changes = sorted([*((p.sent, 1) for p in probes), *((p.done, -1) for p in probes)])
    return max(itertools.accumulate(change for _, change in changes), default=0)


def _reported(groups: Sequence[Sequence[Sent]], names: re.Pattern[str]) -> float | None:
    """The mean time for a request in the Server-Timing metrics whose names match."""
    means = []
    for group in groups:
        metrics: dict[str, Histogram] = {}
        for sent in group:
            add_server_timing(metrics, sent.probe.server_timing)
        if totals := [times.sum for name, times in metrics.items() if names.search(name)]:
            means.append(sum(totals) / len(group))
    return fmean(means) if means else None
