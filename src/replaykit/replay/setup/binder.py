"""Binding every kind of record: parents before what lies in them, and hot kinds first."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Final

from replaykit.replay.setup.demand import ANYONE, Demand, Want, typed
from replaykit.replay.setup.listing.catalog import Catalog
from replaykit.replay.setup.listing.shelf import Shelf, TargetRecord
from replaykit.replay.setup.picker import Picker
from replaykit.replay.setup.sender import map_concurrently
from replaykit.replay.setup.state import Bindings
from replaykit.replay.setup.terms import Terms
from replaykit.results.model import KindCoverage

# The shelves on which a want needs a record, each with the accounts that use that shelf.
AccountsByShelf = dict[Shelf, list[int]]

_RESERVED_FOR_A_LATER_KIND: Final = 300  # Requests of the budget, at most.
# When the target has too few records, reuse may add this share of all requests to each. The ten
# hottest then gain under 5 points, so the skew survives.
_MAX_ADDED_SHARE: Final = 0.004


class Binder:
    def __init__(self, catalog: Catalog, demand: Demand, bindings: Bindings, accounts: int) -> None:
        """`bindings` has the people's accounts, and is filled in."""
        self.missing: Counter[Shelf] = Counter()  # How many records each shelf was short of.
        self._catalog, self._demand, self._bindings = catalog, demand, bindings
        self._workload, self._accounts = catalog.workload, accounts
        self._parents = {kind.parent for kind in self._workload.records.values()}
        # The bound records that others lie in, by kind, ordinal and account (None if shared).
        self._placed: dict[tuple[str, int, int | None], TargetRecord] = {}

    async def bind(self, kinds: Collection[str], say: Callable[[str], None]) -> None:
        reader, order = self._catalog.reader, self._in_order(kinds)
        for position, name in enumerate(order, 1):
            later = len(order) - position
            reader.reserved = later * min(
                reader.left // (2 * later + 2), _RESERVED_FOR_A_LATER_KIND
            )
            wants = self._demand.hottest(name)
            coverage = self._bindings.coverage[name] = KindCoverage(
                wanted=len(wants), uses=sum(want.uses for want in wants)
            )
            queues: defaultdict[Shelf, list[Want]] = defaultdict(list)
            shelves_of = self._shelf_finder(name)
            for want in wants:
                for shelf in shelves_of(want):
                    queues[shelf].append(want)
            if self._workload.records[name].search:
                await self._bind_terms(name, wants, queues)
            else:
                await self._bind_things(name, wants, queues)
            say(f"{name}: {coverage.bound:,} of {coverage.wanted:,} bound")

    def _in_order(self, kinds: Collection[str]) -> list[str]:
        """The hottest kind first, each after its ancestors.

        Searches come last, since they may take their words from what the others have listed.
        """
        wants, records = self._demand.wants, self._workload.records
        heat = {name: sum(want.heat for want in wants[name].values()) for name in kinds}
        hottest = sorted(kinds, key=lambda name: (bool(records[name].search), -heat[name]))
        lineages = ((*self._workload.ancestors(name), name) for name in hottest)
        return list(dict.fromkeys(name for lineage in lineages for name in lineage))

    def _accounts_of(self, want: Want) -> Sequence[int]:
        """The accounts that will use a want, the most frequent first."""
        people, active = self._bindings.people, self._catalog.accounts
        if ANYONE in (want.people or ()):
            return active
        accounts = Counter(people.get(each, each % self._accounts) for each in want.people or ())
        spare = [(-1 - want.n) % self._accounts] if want.n < 0 else []
        usual = [account for account, _ in accounts.most_common()]
        return list(dict.fromkeys([*usual, *(each for each in spare if each in active)])) or [
            active[0]
        ]

    def _shelf_finder(self, name: str) -> Callable[[Want], AccountsByShelf]:
        """Where a kind has no parent and is not personal, all of its wants are on one shelf."""
        if self._workload.records[name].parent or self._catalog.is_personal(name):
            return functools.partial(self._shelves_of, name)
        account = self._catalog.accounts[0]
        shelves = {self._catalog.shelf(name, None, account): [account]}
        return lambda _: shelves

    def _shelves_of(self, name: str, want: Want) -> AccountsByShelf:
        catalog, outer = self._catalog, self._workload.records[name].parent
        accounts = self._accounts_of(want) if catalog.is_personal(name) else catalog.accounts[:1]
        shelves: AccountsByShelf = {}
        for account in accounts:
            parent = None
            if outer and want.parent is not None:
                owner = account if catalog.is_personal(outer) else None
                if (parent := self._placed.get((outer, want.parent, owner))) is None:
                    continue
            shelves.setdefault(catalog.shelf(name, parent, account), []).append(account)
        return shelves

    def _children(self, name: str) -> dict[int, dict[str, int]]:
        """For each wanted record of a kind, how many of each inner kind must lie in it."""
        counts: defaultdict[int, dict[str, int]] = defaultdict(dict)
        for inner, kind in self._workload.records.items():
            is_listed = kind.parent == name and not kind.search and (kind.lists or kind.file)
            for want in self._demand.wants[inner].values() if is_listed else ():
                assert want.parent is not None
                counts[want.parent][inner] = counts[want.parent].get(inner, 0) + 1
        return dict(counts)

    async def _bind_things(
        self, name: str, wants: Sequence[Want], queues: dict[Shelf, list[Want]]
    ) -> None:
        picker = Picker(self._catalog, name, self._children(name))
        kind = self._workload.records[name]
        may_reuse = kind.reuse or kind.parent or kind.of or self._catalog.is_personal(name)
        for some in ([*queues][:1], [*queues][1:]):
            await map_concurrently(lambda shelf: picker.stock(shelf, queues[shelf]), some)
        uses_left = sum(want.heat for want in wants)
        shelves_of = self._shelf_finder(name)
        for want in wants:
            shelves = shelves_of(want)
            chosen: dict[Shelf, TargetRecord] = {}
            is_reused = False
            for shelf in shelves:
                item = None
                for earlier in list(dict.fromkeys(chosen.values()))[:2] if chosen else ():
                    if not item and await picker.is_visible(earlier, shelf):
                        item = earlier
                item = item or await picker.pick(
                    want, shelf, [s for s in shelves if s is not shelf]
                )
                if item is None:
                    # Decided once, when the shelf first runs out, for all of the colder wants.
                    if not (may_reuse or self.missing[shelf]):
                        may_reuse = self._is_a_thin_tail(uses_left, len(shelf.items))
                    item = picker.reuse(shelf) if may_reuse or want.n < 0 else None
                    is_reused |= item is not None
                    # One spare is enough, since sessions may share it.
                    self.missing[shelf] += want.n >= 0 or not (item or self.missing[shelf])
                    if item:
                        await self._catalog.complete(item, want.keys, shelf)
                if item:
                    chosen[shelf] = item
            if chosen:
                self._store(name, want, shelves, chosen, is_reused)
            uses_left -= want.heat

    def _is_a_thin_tail(self, uses: int, records: int) -> bool:
        """Whether so many records can share the remaining uses without any becoming a hot spot."""
        timeline = self._workload.timeline
        return bool(timeline and uses <= _MAX_ADDED_SHARE * timeline.rows * records)

    async def _bind_terms(
        self, name: str, wants: Sequence[Want], queues: dict[Shelf, list[Want]]
    ) -> None:
        types = self._workload.records[name].keys
        terms = {s: await Terms(self._catalog, s).choose(queue) for s, queue in queues.items()}
        used: set[tuple[Shelf, object]] = set()
        shelves_of = self._shelf_finder(name)
        for want in wants:
            shelves = shelves_of(want)
            values = [(shelf, terms[shelf][want.n]) for shelf in shelves if want.n in terms[shelf]]
            if not values:
                continue
            chosen = {
                shelf: TargetRecord(
                    name, {k: typed(value, t) for k, t in types.items()}, shelf.parent
                )
                for shelf, value in values
            }
            self._store(name, want, shelves, chosen, not used.isdisjoint(values))
            used.update(values)

    def _store(
        self,
        name: str,
        want: Want,
        shelves: AccountsByShelf,
        chosen: dict[Shelf, TargetRecord],
        is_reused: bool,
    ) -> None:
        bindings = self._bindings
        for owner, item in self._by_owner(name, shelves, chosen):
            if name in self._parents:
                self._placed[name, want.n, owner] = item
            if owner is None:
                bindings.shared.setdefault(name, {})[want.n] = item.keys
            else:
                bindings.personal.setdefault(name, {}).setdefault(want.n, {})[owner] = item.keys
        has_keys = all(key in item.keys for item in chosen.values() for key in want.keys)
        if chosen and has_keys and len(chosen) == len(shelves):
            coverage = bindings.coverage[name]
            coverage.bound += 1
            coverage.bound_uses += want.uses
            coverage.reused += is_reused

    def _by_owner(
        self, name: str, shelves: AccountsByShelf, chosen: dict[Shelf, TargetRecord]
    ) -> Iterator[tuple[int | None, TargetRecord]]:
        if not self._catalog.is_personal(name):
            return ((None, item) for item in chosen.values())
        return ((account, item) for shelf, item in chosen.items() for account in shelves[shelf])
