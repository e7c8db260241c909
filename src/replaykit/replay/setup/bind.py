"""Set-up alone, for `replaykit bind`: its bindings go to a file, and its coverage to the user."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from replaykit.replay.plan import Plan
from replaykit.replay.setup.run import set_up
from replaykit.replay.setup.state import SetupOutcome
from replaykit.replay.setup.stored import save_bindings
from replaykit.results.model import Reason, Setup
from replaykit.workload.model import Workload
from replaykit.workload.units import counted, format_percent

ENOUGH: Final = 0.95  # The share of the uses of records that must be bound for exit code 0.


@dataclass(frozen=True)
class Coverage:
    """How many of a workload's records set-up could bind to the target's own."""

    setup: Setup
    warnings: list[str]
    failure: Reason | None = None  # Why set-up could not finish.

    @property
    def share(self) -> float:
        """The share of the workload's uses of records whose record is bound."""
        kinds = self.setup.kinds.values()
        # Records that sessions take in turn have no count of uses.
        wanted = sum(kind.uses or kind.wanted for kind in kinds)
        bound = sum(kind.bound_uses if kind.uses else kind.bound for kind in kinds)
        return bound / wanted if wanted else 1.0

    @property
    def is_enough(self) -> bool:
        return self.failure is None and self.share >= ENOUGH


def bind(workload: Workload, plan: Plan, out: Path | None, create: bool = False) -> Coverage:
    """Run set-up, even if the workload says `bind: false`, and save the bindings to `out`."""
    plan = set_up(replace(workload, bind=True), replace(plan, is_open_ended=True), create)
    prepared = plan.prepared or SetupOutcome()
    if out and prepared.failure is None:
        save_bindings(workload, plan, out)
    return Coverage(prepared.summary, prepared.warnings, prepared.failure)


def coverage_lines(workload: Workload, coverage: Coverage) -> Iterator[str]:
    setup = coverage.setup
    accounts = f"{counted(setup.accounts, 'account')}, " if setup.accounts else ""
    yield f"{accounts}{counted(setup.requests, 'request')}, {setup.seconds:.1f} s"
    if setup.accounts and setup.people > setup.accounts:
        people = counted(setup.people, "person", "people")
        yield f"{people} share {counted(setup.accounts, 'account')}"
    if not setup.kinds:
        yield "the workload names no records"
        return
    width = max(map(len, [*setup.kinds, "kind"]))
    yield f"{'kind':<{width}}  {'wanted':>9}  {'bound':>9}  {'reused':>9}  {'uses bound':>10}"
    for name, kind in setup.kinds.items():
        share = kind.bound_uses / kind.uses if kind.uses else kind.bound / (kind.wanted or 1)
        counts = f"{kind.wanted:>9,}  {kind.bound:>9,}  {kind.reused:>9,}"
        yield f"{name:<{width}}  {counts}  {format_percent(share):>10}"
    yield f"{format_percent(coverage.share)} of the uses of records are bound"
    for name, kind in setup.kinds.items():
        if kind.bound < kind.wanted:
            can_make = ", run bind --create" if workload.records[name].made_by else ""
            yield (
                f"{name}: {kind.wanted - kind.bound:,} not bound; add records to the target"
                f"{can_make}, or give the kind a file: of keys or reuse: true"
            )
