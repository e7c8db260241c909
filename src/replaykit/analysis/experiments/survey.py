"""Choosing what to experiment on when the user has not: a quick look at each operation.

The look only chooses. The finding comes from fresh trials, so trying many steps cannot fake one.
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from replaykit.analysis.experiments.keys import ContendedKey
from replaykit.analysis.experiments.operations import Operation, is_login
from replaykit.analysis.experiments.records import one_record
from replaykit.analysis.experiments.supply import Supply, Unmeasurable
from replaykit.analysis.statistics.repeats import ahead_of, material_ms
from replaykit.errors import InputError
from replaykit.replay.clock import now
from replaykit.replay.trials import Releaser, Sent, TrialSession

MOST_SURVEYED = 16
_TRIES = 2  # Noise only adds time, so the faster try is kept.
_PARTNERS_TRIED = 4


@dataclass(frozen=True)
class _Sample:
    operation: Operation
    alone_ms: float
    overlapped_ms: float

    def slowdown(self, ahead: float) -> float:
        """The slowdown, as a multiple of the smallest one that counts."""
        return (self.overlapped_ms - self.alone_ms) / material_ms(self.alone_ms, ahead)


def candidates(operations: Sequence[Operation], least: int = 1) -> list[Operation]:
    """The busiest operations, in the workload's order; logins only if there are too few others."""
    usual = [operation for operation in operations if not is_login(operation.call.step)]
    pool = usual if len(usual) >= least else operations
    busiest = sorted(pool, key=lambda operation: -operation.count)[:MOST_SURVEYED]
    return [operation for operation in pool if operation in busiest]


def _mean_ms(sent: Sequence[Sent]) -> float:
    return fmean([each.latency_ms for each in sent if not each.failure] or [0.0])


def _close(clients: Sequence[TrialSession]) -> None:
    for client in clients:
        client.session.close()


class Survey:
    """Each choice comes with its reason. Operations that fail even alone are left out."""

    def __init__(self, releaser: Releaser, overlap: int, notes: list[str]) -> None:
        self._releaser, self._overlap, self._notes = releaser, overlap, notes
        self._left_out: dict[str, Exception] = {}

    def _choose(self, samples: Sequence[_Sample], ahead: float, where: str) -> tuple[_Sample, str]:
        if not samples:
            raise next(iter(self._left_out.values()))
        if self._left_out:
            self._notes.append(f"Not tried, as their requests failed: {', '.join(self._left_out)}.")
        worst = max(samples, key=lambda each: each.slowdown(ahead))
        if worst.slowdown(ahead) > 1:
            return worst, f"it slowed most {where}"
        slowest = max(samples, key=lambda each: each.alone_ms)
        return slowest, f"none slowed {where}, and it is the slowest"

    async def slowest_under_overlap(self, operations: Sequence[Operation]) -> tuple[Operation, str]:
        samples: list[_Sample] = []
        spare: list[TrialSession] = []
        for operation in operations:
            # Sessions go on from one step to the next, instead of signing in again.
            supply = Supply(self._releaser, operation.scripts, repeatable=False, spare=spare)
            used: list[TrialSession] = []
            try:
                times = [await self._once(supply, n, used) for n in (1, self._overlap) * _TRIES]
                samples.append(_Sample(operation, min(times[::2]), min(times[1::2])))
            except Unmeasurable as error:
                self._left_out[operation.name] = error
            _close(spare)
            spare = used
        _close(spare)
        chosen, reason = self._choose(samples, ahead_of(self._overlap), "under overlap")
        return chosen.operation, reason

    async def _once(self, supply: Supply, count: int, used: list[TrialSession]) -> float:
        shots = await supply.shots(count, count)
        sent = await self._releaser.release(shots)
        is_first = not used
        for shot in shots:
            shot.client.done += (shot.call,)
            used.append(shot.client)
        if is_first and sent[0].failure:
            raise Unmeasurable([*shots[0].client.failed, *sent][0])
        return _mean_ms(sent)

    async def hottest(self, keys: dict[Operation, ContendedKey]) -> tuple[Operation, str]:
        samples = []
        for operation, key in keys.items():
            try:
                supply = await one_record(self._releaser, key)
                alone = await supply.alone_ms(_TRIES)
            except (Unmeasurable, InputError) as error:
                self._left_out[operation.name] = error
                continue
            crowded = min([_mean_ms(await supply.release(self._overlap)) for _ in range(_TRIES)])
            samples.append(_Sample(operation, alone, crowded))
        chosen, reason = self._choose(samples, ahead_of(self._overlap), "on one record")
        return chosen.operation, reason

    async def worst_pair(
        self, subjects: Sequence[Operation], partners: Sequence[Operation]
    ) -> tuple[Operation, Operation, str]:
        """Release a burst of each slow partner, beside one request of every subject."""
        supplies = {op: Supply(self._releaser, op.scripts) for op in (*subjects, *partners)}
        alone: dict[Operation, float] = {}
        for operation, supply in supplies.items():
            try:
                alone[operation] = await supply.alone_ms(_TRIES)
            except Unmeasurable as error:
                self._left_out[operation.name] = error
        partner_of: dict[_Sample, Operation] = {}
        working = sorted((op for op in partners if op in alone), key=lambda op: -alone[op])
        for partner in working[:_PARTNERS_TRIED]:
            others = [op for op in subjects if op in alone and op is not partner]
            crowd, victims = supplies[partner], [supplies[op] for op in others]
            rounds = [await self._beside(crowd, alone[partner], victims) for _ in range(_TRIES)]
            for operation, times in zip(others, zip(*rounds, strict=True), strict=True):
                partner_of[_Sample(operation, alone[operation], min(times))] = partner
        chosen, reason = self._choose(list(partner_of), self._overlap, "beside another")
        return chosen.operation, partner_of[chosen], reason

    async def _beside(
        self, crowd: Supply, crowd_ms: float, victims: Sequence[Supply]
    ) -> list[float]:
        first = await crowd.shots(self._overlap, self._overlap)
        second = [(await victim.shots(1, 1))[0] for victim in victims]
        release, due = self._releaser.release, now() + head_start_s(crowd_ms)
        _, sent = await asyncio.gather(release(first), release(second, due))
        crowd.finish(first)
        for victim, shot in zip(victims, second, strict=True):
            victim.finish([shot])
        return [_mean_ms([each]) for each in sent]


def head_start_s(other_ms: float) -> float:
    """Half the other step's latency, by when it should hold any lock that it takes."""
    return other_ms / 2000
