"""Set-up from start to end."""

from __future__ import annotations

import asyncio
import contextlib
import math
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Final

from replaykit.replay.clock import now, run_loop
from replaykit.replay.http_versions import settle_versions
from replaykit.replay.plan import Plan
from replaykit.replay.setup.demand import Demand
from replaykit.replay.setup.logins import Logins
from replaykit.replay.setup.sender import Sender
from replaykit.replay.setup.state import Bindings, SetupFailed, SetupOutcome
from replaykit.results.model import Setup
from replaykit.signals import on_stop_signals
from replaykit.workload.model import Workload
from replaykit.workload.units import counted

if TYPE_CHECKING:
    from replaykit.replay.setup.listing.reader import ListReader
    from replaykit.replay.setup.listing.shelf import Shelf

_SMALLEST_BUDGET: Final = 100  # Requests.
# The least for chains. They are repeated, so their length says little about the load.
_BUDGET_OF_CHAINS: Final = 500
_MOST_SPARES: Final = 256  # Records of a kind that are bound for sessions to take in turn.
_PROGRESS_EVERY_S: Final = 5.0


def set_up(workload: Workload, plan: Plan, create: bool = False) -> Plan:
    """The plan with its accounts logged in and its records bound.

    If that fails, `plan.prepared.failure` says why. Given a plan that is set up already, it only
    logs in again those accounts that are due. With `create`, it makes the records that are missing.
    """
    if workload.version == 1 or plan.demand is None or (plan.prepared and plan.prepared.failure):
        return plan
    earlier = plan.prepared or SetupOutcome()
    plan = replace(
        settle_versions(workload, plan),
        accounts=[dict(account) for account in plan.accounts],
        prepared=replace(earlier, logged_in=dict(earlier.logged_in), warnings=[*earlier.warnings]),
    )
    work = _SetupRun(workload, plan, is_first=earlier.summary.seconds == 0)
    with on_stop_signals():
        run_loop(work.run(create))
    return replace(plan, bindings=work.bindings)


def _sessions_in_an_iteration(workload: Workload) -> int:
    timeline = workload.timeline
    return timeline.sessions if timeline else sum(chain.weight for chain in workload.chains)


def _budget(workload: Workload, sent: int) -> int:
    """How many reads set-up may still send: no more than one iteration of the load has."""
    if workload.timeline:
        return max(workload.timeline.rows - sent, _SMALLEST_BUDGET)
    steps = sum(chain.weight * len(chain.steps) for chain in workload.chains)
    return max(steps - sent, _BUDGET_OF_CHAINS)


class _SetupRun:
    def __init__(self, workload: Workload, plan: Plan, is_first: bool) -> None:
        assert plan.demand and plan.prepared
        self.bindings = plan.bindings
        self._workload, self._plan, self._is_first = workload, plan, is_first
        self._demand: Demand = plan.demand
        self._prepared = plan.prepared
        self._create_warnings: list[str] = []
        self._total = max(len(plan.accounts), 1)
        load = plan.load
        is_endless = load.duration or load.stages or load.warmup or plan.is_open_ended
        iterations = math.inf if is_endless else load.iterations or 1
        self._sessions = _sessions_in_an_iteration(workload) * iterations
        self._active = self._accounts_in_use()

    def _say(self, line: str) -> None:
        if self._plan.on_setup:
            self._plan.on_setup(line)

    def _accounts_in_use(self) -> list[int]:
        used = {user % self._total for user in self._demand.users}
        used.update(self.bindings.people.values() if self.bindings else ())
        if self._demand.has_nameless or self._plan.is_open_ended:
            used.update(range(int(min(self._total, self._sessions))))
        return sorted(used) or [0]

    async def run(self, create: bool) -> None:
        began, sender = now(), Sender(self._workload, self._plan)
        with contextlib.closing(Logins(self._workload, self._plan, sender)) as logins:
            try:
                async with self._showing_progress(sender):
                    await logins.log_in(self._active)
                    if self._is_first:
                        await self._first_time(sender, logins, create)
            except SetupFailed as failed:
                self._prepared.failure = failed.reason
                self._prepared.refused_login = failed.refused_login
        if self._is_first:
            self._prepared.summary = Setup(
                accounts=len(self._active) if self._plan.accounts else 0,
                people=self._people(),
                requests=sender.requests,
                seconds=max(now() - began, 1e-6),
                kinds=dict(self.bindings.coverage) if self.bindings else {},
            )
        await asyncio.sleep(0)  # Lets closed transports say so before the loop goes.

    @contextlib.asynccontextmanager
    async def _showing_progress(self, sender: Sender) -> AsyncIterator[None]:
        async def show() -> None:
            while True:
                await asyncio.sleep(_PROGRESS_EVERY_S)
                self._say(f"{counted(sender.requests, 'request')} so far")

        task = asyncio.create_task(show())
        try:
            yield
        finally:
            task.cancel()

    def _people(self) -> int:
        sessions = self._workload.source.get("sessions")
        stated = sessions.get("people") if isinstance(sessions, dict) else None
        return len(self._demand.users) or (stated if type(stated) is int and stated > 0 else 0)

    async def _first_time(self, sender: Sender, logins: Logins, create: bool) -> None:
        if self._plan.logins:
            self._say(f"{counted(len(self._active), 'account')} logged in")
        given = self._plan.bindings
        spares = min(self._sessions, _MOST_SPARES) / len(self._active)
        turns = given.spare_turns if given else math.ceil(spares)
        self._demand.add_spares(turns, self._active, self._total)
        if not (kinds := self._kinds_to_bind()):
            return
        for _ in range(max(len(self._workload.ancestors(name)) for name in kinds) + 1):
            missing = await self._bind(kinds, turns, sender, logins)
            if not create or not await self._create(missing, logins):
                return
        await self._bind(kinds, turns, sender, logins)

    def _kinds_to_bind(self) -> list[str]:
        plan, workload = self._plan, self._workload
        wanted = [name for name, wants in self._demand.wants.items() if wants and plan.setup]
        if plan.bindings:  # A file of bindings holds no secret keys.
            return [name for name in wanted if name not in plan.bindings.coverage]
        return [name for name in wanted if workload.bind or workload.records[name].file]

    async def _bind(
        self, kinds: Sequence[str], turns: int, sender: Sender, logins: Logins
    ) -> Counter[Shelf]:
        # Many workloads have no records, and start sooner without these.
        from replaykit.replay.setup.binder import Binder
        from replaykit.replay.setup.listing.catalog import Catalog
        from replaykit.replay.setup.listing.files import shelve_files
        from replaykit.replay.setup.listing.reader import ListReader
        from replaykit.replay.setup.listing.views import Views
        from replaykit.replay.setup.people import assign_accounts

        workload, plan, demand = self._workload, self._plan, self._demand
        reader = ListReader(workload, sender, logins, _budget(workload, sender.requests))
        catalog = Catalog(workload, demand, reader, self._active)
        shelve_files(catalog, plan)
        reader.reserved = reader.left // 2
        await Views(catalog, plan.accounts[0].keys() if plan.accounts else ()).survey(kinds)
        given = plan.bindings
        people = given.people if given else assign_accounts(demand, catalog, self._total)
        bindings = Bindings(people=people, spare_turns=turns)
        binder = Binder(catalog, demand, bindings, self._total)
        await binder.bind(kinds, self._say)
        if given:
            bindings.shared |= given.shared
            bindings.personal |= given.personal
            bindings.coverage |= given.coverage
        self.bindings = bindings
        # Only the latest binding's warnings hold, since records may have been made in between.
        self._prepared.warnings = [*self._create_warnings, *_warnings(reader, bindings)]
        return binder.missing

    async def _create(self, missing: Counter[Shelf], logins: Logins) -> int:
        from replaykit.replay.setup.create import create_records

        plan = replace(self._plan, bindings=self.bindings)
        made = 0
        async for kind, count, problem in create_records(self._workload, plan, missing, logins):
            self._say(f"{kind}: {count:,} made")
            if problem:
                self._create_warnings.append(warning := f"--create: {problem}")
                self._prepared.warnings.append(warning)
            made += count
        return made


def _warnings(reader: ListReader, bindings: Bindings) -> Iterator[str]:
    short = [name for name, each in bindings.coverage.items() if each.bound < each.wanted]
    is_affected = short or any(each.reused for each in bindings.coverage.values())
    if reader.stopped and is_affected:
        yield f"set-up stopped listing records, since {reader.stopped}; give a kind a file: of keys"
    for name in short:
        for step, fault in [*reader.faults.get(name, {}).items()][:3]:
            yield f"set-up could not list records of kind {name}: {step} {fault}"
