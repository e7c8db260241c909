"""Which kinds differ between accounts, and which accounts see the same records."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Final

from replaykit.replay.setup.listing.catalog import Catalog
from replaykit.replay.setup.listing.reader import Scope
from replaykit.replay.setup.listing.shelf import Shelf, TargetRecord
from replaykit.replay.setup.sender import map_concurrently

# Spread over the file, since neighbouring rows are often of one tenant.
_ACCOUNTS_COMPARED: Final = 5
_PARENTS_TRIED: Final = 3


class Views:
    """Fills in `catalog.viewers`. `columns` are the inputs that differ between accounts."""

    def __init__(self, catalog: Catalog, columns: Collection[str]) -> None:
        self._catalog, self._columns = catalog, columns
        self._surveyed: set[str] = set()

    async def survey(self, kinds: Iterable[str]) -> None:
        """Survey these kinds, each after those that its lists need."""
        catalog = self._catalog
        for name in kinds:
            if name in self._surveyed:
                continue
            self._surveyed.add(name)
            reads = catalog.kinds[name]
            taken = [kind for read in reads.lists for kind in read.needs]
            await self.survey([*catalog.workload.ancestors(name), *taken])
            if len(catalog.accounts) == 1:
                continue
            if reads.kind.of:
                catalog.viewers[name] = {}
                if not reads.kind.parent:
                    await self._first_pages(name, None, catalog.accounts)
            elif self._has_credentials(name):
                await self._compare(name)

    def _has_credentials(self, name: str) -> bool:
        reads = self._catalog.kinds[name]
        steps = reads.lists or (reads.reads if reads.kind.search else ())
        inputs = {ref.names[0] for read in steps for ref in read.refs if ref.source == "input"}
        return bool(steps) and bool(reads.kind.login or not inputs.isdisjoint(self._columns))

    async def _compare(self, name: str) -> None:
        """List a kind as a few accounts. If they see other records, each gets its own shelf."""
        catalog, accounts = self._catalog, self._catalog.accounts
        kind = catalog.workload.records[name]
        if kind.parent and catalog.is_personal(kind.parent):
            return  # Whoever sees the parent is taken to see what lies in it.
        if not kind.lists:  # A search finds what its account can see.
            if tenants := next(filter(None, catalog.viewers.values()), None):
                catalog.viewers[name] = tenants
            return
        spread = range(_ACCOUNTS_COMPARED)
        few = sorted({accounts[n * (len(accounts) - 1) // spread[-1]] for n in spread})
        few = sorted({*few, *accounts[:2]})
        parents: list[TargetRecord | None] = [None]
        if kind.parent:
            parents = [*await catalog.some(kind.parent, Scope(accounts[0], {}), _PARENTS_TRIED)]
        catalog.viewers[name] = {}
        for parent in parents[:_PARENTS_TRIED]:
            shelves = await self._first_pages(name, parent, few)
            if any(shelf.items for shelf in shelves):
                if await self._agree(shelves):
                    del catalog.viewers[name]
                    catalog.adopt(shelves[0])
                elif parent is None:
                    await self._group(name)
                return
        if kind.parent or len(few) == len(accounts):
            del catalog.viewers[name]
        else:
            await self._group(name)

    async def _first_pages(
        self, name: str, parent: TargetRecord | None, accounts: Iterable[int]
    ) -> list[Shelf]:
        shelves = [self._catalog.shelf(name, parent, account) for account in accounts]
        # The first goes alone, so that what it learns about the list serves the others.
        for some in (shelves[:1], shelves[1:]):
            await map_concurrently(lambda shelf: self._catalog.fill(shelf, 1), some)
        return shelves

    async def _agree(self, shelves: list[Shelf]) -> bool:
        first = shelves[0]
        if all(shelf.members == first.members for shelf in shelves):
            return True
        # A list that changes from one request to the next says nothing about accounts.
        again = Shelf(first.kind, first.parent, first.account)
        await self._catalog.fill(again, 1)
        return bool(again.members and first.members) and again.members != first.members

    async def _group(self, name: str) -> None:
        """Accounts whose first pages are the same share one shelf from here on."""
        shelves = await self._first_pages(name, None, self._catalog.accounts)
        first_with: dict[frozenset[TargetRecord], int] = {}
        self._catalog.viewers[name] = {
            shelf.account: first_with.setdefault(frozenset(shelf.members), shelf.account)
            for shelf in shelves
        }
