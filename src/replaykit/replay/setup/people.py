"""Which account plays each captured person.

People who share records get accounts that see the same records, so that a tenant's hot record stays
one hot record. A person who needs records of their own gets an account that has some.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from replaykit.replay.setup.demand import ANYONE, Demand
from replaykit.replay.setup.listing.catalog import Catalog


def groups_of(members: Iterable[int], ties: Iterable[Sequence[int]]) -> list[list[int]]:
    """The connected components of `members`, where each tie connects the members in it."""
    leaders = {member: member for member in members}

    def leader(member: int) -> int:
        while leaders[member] != member:
            leaders[member] = leaders[leaders[member]]
            member = leaders[member]
        return member

    for tie in ties:
        for other in tie[1:]:
            leaders[leader(other)] = leader(tie[0])
    groups: defaultdict[int, list[int]] = defaultdict(list)
    for member in leaders:
        groups[leader(member)].append(member)
    return list(groups.values())


def assign_accounts(demand: Demand, catalog: Catalog, total: int) -> dict[int, int]:
    """An account for each person who uses a record that differs between accounts.

    People who share a record form a circle, and a whole circle goes to one tenant.
    """
    kinds = catalog.workload.records
    needs: defaultdict[int, set[str]] = defaultdict(set)
    heat: Counter[int] = Counter()
    ties: list[list[int]] = []
    for name in filter(catalog.is_personal, kinds):
        is_top = not (kinds[name].parent or kinds[name].search)
        for want in demand.wants[name].values():
            people = [person for person in dict.fromkeys(want.people or ()) if person != ANYONE]
            for person in people:
                needs[person].update([name] if is_top else ())
                heat[person] += want.uses
            if is_top and not kinds[name].of and len(people) > 1:
                ties.append(people)
    tops = sorted({name for names in needs.values() for name in names})
    has = {
        account: {name for name in tops if catalog.shelf(name, None, account).items}
        for account in catalog.accounts
    }
    tenants = _tenants(catalog, [name for name in tops if not kinds[name].of])
    circles = groups_of(sorted(needs), ties)
    circles.sort(key=lambda circle: -sum(heat[person] for person in circle))
    pool = _AccountPool(tenants, has)
    assigned: dict[int, int] = {}
    for circle in circles:
        tenant = pool.tenant_for(frozenset().union(*(needs[each] for each in circle)), len(circle))
        for person in circle:
            usual = person % total
            stays = len(tenants) == 1 and usual in has and needs[person] <= has[usual]
            assigned[person] = usual if stays else pool.account(tenant, frozenset(needs[person]))
    return assigned


def _tenants(catalog: Catalog, kinds: Sequence[str]) -> list[list[int]]:
    """Groups of accounts that see some of the same records, those with the most first."""
    if not kinds:
        return [list(catalog.accounts)]
    seen_by: defaultdict[Hashable, list[int]] = defaultdict(list)
    size: Counter[int] = Counter()
    for name, account in itertools.product(kinds, catalog.accounts):
        for item in catalog.shelf(name, None, account).items:
            seen_by[item].append(account)
            size[account] += 1
    groups = groups_of(catalog.accounts, seen_by.values())
    return sorted(groups, key=lambda group: (-max(size[each] for each in group), -len(group)))


class _AccountPool:
    """Hands out tenants and their accounts evenly, among those that have what is needed."""

    def __init__(self, tenants: list[list[int]], has: Mapping[int, set[str]]) -> None:
        self._tenants, self._has = tenants, has
        self._kinds_of_tenant = [
            set().union(*(has[account] for account in each)) for each in tenants
        ]
        self._load = [0] * len(tenants)
        self._turns: dict[tuple[int, frozenset[str]], Iterator[int]] = {}

    def tenant_for(self, needs: frozenset[str], people: int) -> int:
        def rank(index: int) -> tuple[int, float]:
            return len(needs - self._kinds_of_tenant[index]), self._load[index] / len(
                self._tenants[index]
            )

        chosen = min(range(len(self._tenants)), key=rank)
        self._load[chosen] += people
        return chosen

    def account(self, tenant: int, needs: frozenset[str]) -> int:
        if (tenant, needs) not in self._turns:
            lacks = {account: len(needs - self._has[account]) for account in self._tenants[tenant]}
            least = min(lacks.values())
            best = [account for account, count in lacks.items() if count == least]
            self._turns[tenant, needs] = itertools.cycle(best)
        return next(self._turns[tenant, needs])
