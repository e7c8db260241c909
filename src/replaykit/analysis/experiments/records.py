"""The two sides of a hot-key experiment: requests for distinct records, and for one."""

from __future__ import annotations

import re
from collections.abc import Sequence

from replaykit.analysis.experiments.keys import ContendedKey
from replaykit.analysis.experiments.operations import is_read
from replaykit.analysis.experiments.supply import Supply, Unmeasurable, describe_failure
from replaykit.errors import InputError
from replaykit.replay.trials import Releaser

FEWEST_RECORDS = 4
_SAMPLED = 512


async def _own_records(supply: Supply, key: ContendedKey, count: int) -> list[object]:
    """The distinct records that `count` sessions would ask for."""
    if key.written:
        return list(key.written)
    shots = await supply.shots(count, count)
    values = [supply.releaser.value(shot, key.ref) for shot in shots]
    supply.finish(shots)
    if failed := shots[0].client.failed if values[0] is None else None:
        raise Unmeasurable(failed[0])
    return list(dict.fromkeys(value for value in values if isinstance(value, str | int)))


async def one_record(releaser: Releaser, key: ContendedKey, given: Sequence[object] = ()) -> Supply:
    """A supply of requests that all name one record, checked by sending two at once."""
    supply = Supply(releaser, key.scripts, key)
    records = given[:1] or (await _own_records(supply, key, 1))[:1]
    shared = supply.pinned(records)
    failed = [sent for sent in await shared.release(2) if sent.failure]
    if failed and supply.reuses_sessions and not given:
        # The record may belong to the session that made it.
        shared = supply.pinned(key.written[:1], one_session=True)
        failed = [sent for sent in await shared.release(2) if sent.failure]
    if not failed:
        return shared
    await supply.pinned(key.written[:1]).alone_ms(1)
    raise InputError(
        f"two requests cannot share {key.label}: {describe_failure(failed[0])}",
        fix="name another record with --key, or another step with --step",
    )


async def distinct_records(
    releaser: Releaser, key: ContendedKey, overlap: int, given: Sequence[object], notes: list[str]
) -> tuple[Supply, int]:
    """A supply of requests for distinct records, and the overlap that they are enough for."""
    supply = Supply(releaser, key.scripts, key)
    is_costly = any(script.before for script in key.scripts)
    records = list(given) or await _own_records(supply, key, overlap if is_costly else _SAMPLED)
    if is_costly and len(records) == overlap and not (given or key.written):
        return supply, overlap
    # Only a read may be tried on ids that the workload never named.
    if len(records) < overlap and not given and is_read(key.scripts[0].call.step):
        nearby = await _neighbours(supply, records, overlap)
        if nearby:
            notes.append(f"{len(nearby)} of the distinct records are ids next to the workload's.")
        records += nearby
    if len(records) < min(FEWEST_RECORDS, overlap):
        raise InputError(
            f"distinct records are needed for {key.label}, and there are only {len(records)}",
            fix="name some that exist in the target, like --records 1..50 or --records a,b,c,d",
        )
    if len(records) < overlap:
        overlap = 1 << (len(records).bit_length() - 1)
        notes.append(f"The overlap is {overlap}, as there are only {len(records)} records.")
    return supply.pinned(records[:overlap]), overlap


async def _neighbours(supply: Supply, records: Sequence[object], wanted: int) -> list[object]:
    """Ids that end in a nearby number, and that the target answers as expected."""
    numbered = re.fullmatch(r"(\D*)([0-9]{1,18})", str(records[0])) if records else None
    if not numbered:
        return []
    prefix, middle = numbered[1], int(numbered[2])
    width = len(numbered[2]) if numbered[2].startswith("0") else 0
    numbers = sorted(range(max(0, middle - wanted), middle + wanted), key=lambda n: abs(n - middle))
    ids = [n if type(records[0]) is int else f"{prefix}{n:0{width}}" for n in numbers]
    trying = supply.pinned(())
    found: list[object] = []
    for record in (record for record in ids if record not in records):
        if len(records) + len(found) == wanted:
            break
        trying.records = [record]
        if not (await trying.release(1))[0].failure:
            found.append(record)
    return found
