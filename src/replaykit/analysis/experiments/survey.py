"""Choosing what to experiment on when the user has not: a quick look at each operation.

The look only chooses. The finding comes from fresh trials, so trying many steps cannot fake one.
"""

from __future__ import annotations

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from replaykit.analysis.experiments.difference import ahead_of, material_ms
from replaykit.analysis.experiments.keys import Key
from replaykit.analysis.experiments.operations import Operation, is_login
from replaykit.analysis.experiments.records import one_record
from replaykit.analysis.experiments.supply import Supply, Unmeasurable
from replaykit.errors import InputError
from replaykit.replay.clock import now
from replaykit.replay.trials import Client, Releaser, Sent

MOST_SURVEYED = 16
_LOOKS = 2  # Noise only adds time, so the better of two looks is kept.
_PARTNERS_TRIED = 4


@dataclass(frozen=True)
class _Look:
    operation: Operation
    alone_ms: float
    crowded_ms: float

    def slowdown(self, ahead: float) -> float:
        """Over 1, it would count."""
        return (self.crowded_ms - self.alone_ms) / material_ms(self.alone_ms, ahead)


def candidates(operations: Sequence[Operation], least: int = 1) -> list[Operation]:
    """The busiest operations, in the workload's order; logins only if there are too few others."""
    usual = [operation for operation in operations if not is_login(operation.call.step)]
    pool = usual if len(usual) >= least else operations
    busiest = sorted(pool, key=lambda operation: -operation.count)[:MOST_SURVEYED]
    return [operation for operation in pool if operation in busiest]


def _mean_ms(sent: Sequence[Sent]) -> float:
    return fmean([each.latency_ms for each in sent if not each.failure] or [0.0])


def _choice(looks: Sequence[_Look], ahead: float, cause: str) -> tuple[_Look, str]:
    worst = max(looks, key=lambda look: look.slowdown(ahead))
    if worst.slowdown(ahead) > 1:
        return worst, f"it slowed most {cause}"
    return max(looks, key=lambda look: look.alone_ms), f"none slowed {cause}, and it is the slowest"


async def most_crowded(
    releaser: Releaser, operations: Sequence[Operation], overlap: int
) -> tuple[Operation, str]:
    looks: list[_Look] = []
    errors: list[Unmeasurable] = []
    spare: list[Client] = []
    for operation in operations:
        supply = Supply(releaser, operation.scripts, repeatable=False, spare=spare)
        times: dict[int, float] = {}
        used: list[Client] = []
        for count in (1, overlap) * _LOOKS:
            shots = await supply.shots(count, count)
            sent = await releaser.release(shots)
            if not times and sent[0].failure:
                errors.append(Unmeasurable([*shots[0].client.failed, *sent][0]))
                supply.finish(shots)
                break
            times[count] = min(times.get(count, math.inf), _mean_ms(sent))
            for shot in shots:
                shot.client.done += (shot.call,)
                used.append(shot.client)
        else:
            looks.append(_Look(operation, times[1], times[overlap]))
        # These sessions go on to the next step, instead of signing in again.
        _close(spare)
        spare = used
    _close(spare)
    if not looks:
        raise errors[0]
    look, reason = _choice(looks, ahead_of(overlap), "under overlap")
    return look.operation, reason


def _close(clients: Sequence[Client]) -> None:
    for client in clients:
        client.session.close()


async def hottest(
    releaser: Releaser, keys: dict[Operation, Key], overlap: int
) -> tuple[Operation, str]:
    looks: list[_Look] = []
    errors: list[Exception] = []
    for operation, key in keys.items():
        try:
            supply = await one_record(releaser, key)
            alone = await supply.alone_ms(_LOOKS)
        except (Unmeasurable, InputError) as error:
            errors.append(error)
            continue
        crowded = min([_mean_ms(await supply.release(overlap)) for _ in range(_LOOKS)])
        looks.append(_Look(operation, alone, crowded))
    if not looks:
        raise errors[0]
    look, reason = _choice(looks, ahead_of(overlap), "on one record")
    return look.operation, reason


async def worst_pair(
    releaser: Releaser, subjects: Sequence[Operation], partners: Sequence[Operation], overlap: int
) -> tuple[Operation, Operation, str]:
    """Release each of the slowest partners in a crowd, with one request of every subject."""
    supplies = {op: Supply(releaser, op.scripts) for op in (*subjects, *partners)}
    alone: dict[Operation, float] = {}
    errors: list[Unmeasurable] = []
    for operation, supply in supplies.items():
        try:
            alone[operation] = await supply.alone_ms(_LOOKS)
        except Unmeasurable as error:
            errors.append(error)
    partner_of: dict[_Look, Operation] = {}
    working = sorted((op for op in partners if op in alone), key=lambda op: -alone[op])
    for partner in working[:_PARTNERS_TRIED]:
        others = [op for op in subjects if op in alone and op is not partner]
        crowd, victims = supplies[partner], [supplies[op] for op in others]
        rounds = [await _beside(crowd, overlap, alone[partner], victims) for _ in range(_LOOKS)]
        for operation, times in zip(others, zip(*rounds, strict=True), strict=True):
            partner_of[_Look(operation, alone[operation], min(times))] = partner
    if not partner_of:
        raise errors[0]
    look, reason = _choice(list(partner_of), overlap, "beside another")
    return look.operation, partner_of[look], reason


async def _beside(
    crowd: Supply, overlap: int, crowd_ms: float, victims: Sequence[Supply]
) -> list[float]:
    first = await crowd.shots(overlap, overlap)
    second = [(await victim.shots(1, 1))[0] for victim in victims]
    release = crowd.releaser.release
    _, sent = await asyncio.gather(release(first), release(second, now() + head_start_s(crowd_ms)))
    crowd.finish(first)
    for victim, shot in zip(victims, second, strict=True):
        victim.finish([shot])
    return [_mean_ms([each]) for each in sent]


def head_start_s(other_ms: float) -> float:
    """The subject comes halfway through the other step, when that holds whatever it holds."""
    return other_ms / 2000
