"""Choosing the target's record for each wanted record of one kind: one to one, hottest first."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from replaykit.replay.setup.demand import Want
from replaykit.replay.setup.listing.catalog import Catalog
from replaykit.replay.setup.listing.entries import ListEntry
from replaykit.replay.setup.listing.learning import made_up
from replaykit.replay.setup.listing.shelf import Shelf, TargetRecord
from replaykit.replay.setup.sender import map_concurrently

_CANDIDATES: Final = 12  # Records that are tried for a want that needs children, once one has some.
_CANDIDATES_WITH_NONE: Final = 100  # And while none has any.
_LISTED_AT_A_TIME: Final = 8
# After the target refuses this many captured keys, the rest are taken to be stand-ins.
_MOST_REFUSALS: Final = 2


class _Pool:
    """A shelf's records that are still free."""

    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self.free: deque[TargetRecord] = deque()
        self.childless: deque[TargetRecord] = deque()  # Passed over by a want that needed children.
        self.given: list[TargetRecord] = []
        # The budget that was left when listing last found nothing. Until it changes, listing again
        # is useless.
        self.dry_at: int | None = None
        self._listed = 0
        self._again: Iterator[TargetRecord] | None = None

    def restock(self) -> None:
        new, self._listed = self.shelf.items[self._listed :], len(self.shelf.items)
        self.free.extend(sorted(new, key=lambda item: not item.preferred))

    def reuse(self) -> TargetRecord | None:
        """A record that is bound already. The coldest, which were given last, are reused first."""
        if self._again is None:
            usable = [item for item in self.given or self.shelf.items if not item.is_gone]
            self._again = itertools.cycle(usable[::-1])
        return next(self._again, None)


class Picker:
    def __init__(self, catalog: Catalog, kind: str, children: Mapping[int, dict[str, int]]) -> None:
        """`children` says how many records of each kind lie in a wanted record, by its ordinal."""
        self._catalog, self._reads, self._children = catalog, catalog.kinds[kind], children
        self._is_owned = bool(self._reads.kind.of)
        self._refusals = 0
        self._pools: dict[Shelf, _Pool] = {}
        self._kept: dict[tuple[Shelf, int], TargetRecord] = {}
        self._taken: set[TargetRecord | tuple[Shelf, TargetRecord]] = set()

    async def stock(self, shelf: Shelf, wants: Sequence[Want]) -> None:
        """List enough for these wants, and make the reads that they will need, a few at a time."""
        catalog = self._catalog
        await catalog.fill(shelf, len(wants))
        await self._keep_captured(shelf, wants)
        pool = self._pools[shelf] = _Pool(shelf)
        pool.restock()

        async def prepare(pair: tuple[Want, TargetRecord]) -> None:
            await catalog.complete(pair[1], pair[0].keys, shelf)
            await self._child_coverage(*pair, shelf)

        others = (want for want in wants if (shelf, want.n) not in self._kept)
        pairs = zip(
            others, (item for item in pool.free if self._is_free(item, shelf)), strict=False
        )
        await map_concurrently(prepare, (pair for pair in pairs if self._needs_reads(*pair)))

    async def pick(self, want: Want, shelf: Shelf, others: Sequence[Shelf]) -> TargetRecord | None:
        """A record that no want has yet. `others` are the other shelves that this want is on.

        The best has the children that the want needs, and is on those other shelves too.
        """
        if kept := self._kept.get((shelf, want.n)):
            self._pools[shelf].given.append(kept)
            return kept
        pool, needs_children = self._pools[shelf], want.n in self._children
        if not shelf.items and pool.dry_at == self._catalog.reader.left:
            return None
        tried: list[tuple[float, TargetRecord]] = []
        while item := await self._next(pool, needs_children):
            await self._catalog.complete(item, want.keys, shelf)
            if item.is_gone:
                continue
            seen = sum(item in other.members for other in others) if not self._is_owned else 0
            shared = 1.0 if self._is_owned else (1 + seen) / (1 + len(others))
            tried.append((await self._child_coverage(want, item, shelf) * shared, item))
            best = max(score for score, _ in tried)
            if best >= 1 or len(tried) >= (_CANDIDATES if best else _CANDIDATES_WITH_NONE):
                break
        chosen = max(tried, key=lambda pair: pair[0])[1] if tried else None
        pool.free.extendleft(item for score, item in tried[::-1] if score and item is not chosen)
        pool.childless.extend(item for score, item in tried if not score and item is not chosen)
        if chosen is None and needs_children:
            chosen = await self._next(pool, False)
        if chosen:
            self._take(chosen, shelf)
            pool.given.append(chosen)
        return chosen

    def reuse(self, shelf: Shelf) -> TargetRecord | None:
        return self._pools[shelf].reuse()

    async def is_visible(self, item: TargetRecord, shelf: Shelf) -> bool:
        """Whether a record that was chosen on another shelf also serves this one's account."""
        if self._is_owned or item.parent is not shelf.parent:
            return False
        return item in shelf.members or bool(await self._reads.confirm(item.keys, shelf.scope))

    def _needs_reads(self, want: Want, item: TargetRecord) -> bool:
        lacks_keys = any(key not in item.keys for key in want.keys)
        return item.doubtful or lacks_keys or want.n in self._children

    def _is_free(self, item: TargetRecord, shelf: Shelf) -> bool:
        return ((shelf, item) if self._is_owned else item) not in self._taken

    def _take(self, item: TargetRecord, shelf: Shelf) -> None:
        self._taken.add((shelf, item) if self._is_owned else item)

    async def _next(self, pool: _Pool, needs_children: bool) -> TargetRecord | None:
        while True:
            queue = pool.free if needs_children or not pool.childless else pool.childless
            if not queue:
                pool.restock()
            left = self._catalog.reader.left
            if not queue and pool.dry_at != left:
                await self._catalog.fill(pool.shelf, len(pool.shelf.items) + _LISTED_AT_A_TIME)
                pool.restock()
            if not queue:
                pool.dry_at = left
                return None
            if self._is_free(item := queue.popleft(), pool.shelf):
                return item

    async def _child_coverage(self, want: Want, item: TargetRecord, shelf: Shelf) -> float:
        """From 0 to 1: how many of the children that the want needs this record has."""
        shares = []
        for kind, count in self._children.get(want.n, {}).items():
            inner = self._catalog.shelf(kind, item, shelf.account)
            await self._catalog.fill(inner, count)
            shares.append(min(len(inner.items) / count, 1.0))
        return (min(shares) + sum(shares) / len(shares)) / 2 if shares else 1.0

    async def _keep_captured(self, shelf: Shelf, wants: Sequence[Want]) -> None:
        """Bind each want to itself, if the target has a record with its captured key."""
        await self._confirm_captured(shelf, wants)
        for key in self._reads.kind.keys:
            listed = {item.keys.get(key): item for item in reversed(shelf.items)}
            for want in wants if listed else ():
                captured = want.stand_ins
                item = listed.get(captured[key]) if key in captured else None
                if not item or (shelf, want.n) in self._kept or not self._is_free(item, shelf):
                    continue
                await self._catalog.complete(item, want.keys, shelf)
                if not item.is_gone and await self._child_coverage(want, item, shelf):
                    self._kept[shelf, want.n] = item
                    self._take(item, shelf)

    async def _confirm_captured(self, shelf: Shelf, wants: Sequence[Want]) -> None:
        """Add the captured keys that the target accepts, as a copy of production does.

        No list need have reached them. A target that accepts made-up keys too proves nothing.
        """
        reads, scope = self._reads, shelf.scope

        async def confirm(want: Want) -> None:
            keys = await reads.confirm(want.stand_ins, scope)
            if keys and all(key in keys for key in want.keys):
                shelf.add(reads.item(ListEntry(keys), shelf.parent))

        first = wants[0].stand_ins
        if not first or (shelf.items and self._refusals >= _MOST_REFUSALS):
            return
        if not await reads.confirm(first, scope) or await reads.confirm(made_up(first), scope):
            self._refusals += 1
            return
        listed = {pair for item in shelf.items for pair in item.keys.items()}
        await map_concurrently(
            confirm, (want for want in wants if listed.isdisjoint(want.stand_ins.items()))
        )
