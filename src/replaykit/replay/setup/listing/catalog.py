"""Shelves of the target's records, each filled only as far as someone needs."""

from __future__ import annotations

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Final

from replaykit.replay.setup.demand import Demand
from replaykit.replay.setup.listing.lists import KindReads, Texts
from replaykit.replay.setup.listing.outline import RoutePattern
from replaykit.replay.setup.listing.paging import Cursor, without_empty_params
from replaykit.replay.setup.listing.reader import ListReader, PageTurn, Read, Scope
from replaykit.replay.setup.listing.shelf import ListSource, Shelf, TargetRecord
from replaykit.replay.setup.sender import map_concurrently
from replaykit.replay.setup.state import Keys
from replaykit.workload.model import Workload

Path = tuple[str, ...]  # The kinds whose shelves are being filled, outermost first.
Records = Mapping[str, Keys]

_PAGES_AT_ONCE: Final = 8
# After this many pages in a row with no new record, a list is given up.
_MOST_STALE_PAGES: Final = 64
_MOST_CAPTURED_VALUES: Final = 32  # Tried as the argument of a list.
_LEFT_OUT: Final = None
# For a list that takes a value to search by, when those that are known find too little.
_FALLBACKS: Final = (_LEFT_OUT, "", *"eaoitsnr")


class Catalog:
    def __init__(
        self, workload: Workload, demand: Demand, reader: ListReader, accounts: Sequence[int]
    ) -> None:
        self.workload, self.reader, self.accounts = workload, reader, accounts
        # For a kind that accounts see differently: the account whose shelf serves each of them.
        self.viewers: dict[str, dict[int, int]] = {}
        self.stocked: dict[str, Callable[[Shelf], None]] = {}  # Kinds that come from a file.
        kinds = workload.records
        routes = [
            RoutePattern(Read(workload, name, step))
            for name, kind in kinds.items()
            for step in (() if kind.search else kind.reads)
        ]
        self.texts = Texts(routes, any(kind.search for kind in kinds.values()))
        self._captured = {
            name: [keys for want in demand.hottest(name)[:200] if (keys := want.stand_ins)]
            for name in kinds
        }
        self.kinds = {
            name: KindReads(workload, name, reader, self.texts, _merged(self._captured[name]))
            for name in kinds
        }
        self._shelves: dict[tuple[str, TargetRecord | None, int | None], Shelf] = {}
        # Parents by the `id` of their keys, since a scope holds only the keys.
        self._by_keys: dict[int, TargetRecord] = {}
        # Whether each list has ever found anything with each search value.
        self._fruitful: defaultdict[Read, dict[str, bool]] = defaultdict(dict)
        self._listing_for_another = asyncio.Lock()

    def shelf(self, kind: str, parent: TargetRecord | None, account: int) -> Shelf:
        viewer = self.viewers[kind].get(account, account) if kind in self.viewers else None
        if (shelf := self._shelves.get((kind, parent, viewer))) is None:
            if parent:
                self._by_keys[id(parent.keys)] = parent
            sender = account if viewer is None else viewer
            shelf = self._shelves[kind, parent, viewer] = Shelf(kind, parent, sender)
        return shelf

    def adopt(self, shelf: Shelf) -> None:
        """Make one account's shelf the one that serves them all."""
        self._shelves[shelf.kind, shelf.parent, None] = shelf

    def is_personal(self, kind: str) -> bool:
        """Whether accounts may need different records of this kind."""
        return any(name in self.viewers for name in (kind, *self.workload.ancestors(kind)))

    async def complete(self, item: TargetRecord, keys: Collection[str], shelf: Shelf) -> None:
        """Read a record, if it is doubtful or lacks one of these keys."""
        reads = self.kinds[item.kind]
        if item.doubtful or any(key not in item.keys for key in keys):
            await self._complete_parents(shelf, reads.reads)
            await reads.complete(item, keys, shelf.scope)

    async def fill(self, shelf: Shelf, count: int, path: Path = ()) -> None:
        """List until the shelf has `count` records, its lists end, or the budget is spent."""
        reads = self.kinds[shelf.kind]
        if shelf.sources is None:
            shelf.sources = [ListSource(read) for read in reads.lists]
            await self._complete_parents(shelf, reads.lists)
            if shelf.kind in self.stocked:
                self.stocked[shelf.kind](shelf)

        def lacking() -> int:
            if reads.has_preference and len(shelf.items) < 3 * count + 30:
                return count - shelf.preferred
            return count - len(shelf.items)

        path, has_moved = (*path, shelf.kind), True
        while has_moved:  # One list may find what another needs.
            has_moved = False
            for source in shelf.sources:
                while lacking() > 0 and await self._advance(shelf, source, lacking(), path):
                    has_moved = True

    async def some(
        self, kind: str, scope: Scope, count: int, path: Path = ()
    ) -> list[TargetRecord]:
        """About that many records of a kind, from as many parents as that takes."""
        outer = self.workload.records[kind].parent
        if outer is None:
            return await self._on_shelf(self.shelf(kind, None, scope.account), count, path)
        found: list[TargetRecord] = []
        visited = empty = 0
        while len(found) < count and empty < _MOST_STALE_PAGES:
            parents = await self._parents(outer, scope, visited + 1, path)
            if visited >= len(parents):
                break
            shelf = self.shelf(kind, parents[visited], scope.account)
            items = await self._on_shelf(shelf, count - len(found), path)
            found, visited, empty = found + items, visited + 1, 0 if items else empty + 1
        return found

    async def _parents(self, kind: str, scope: Scope, count: int, path: Path) -> list[TargetRecord]:
        if kind in scope.records:
            return [self._by_keys[id(scope.records[kind])]]
        return await self.some(kind, scope, count, path)

    async def _on_shelf(self, shelf: Shelf, count: int, path: Path) -> list[TargetRecord]:
        # Kinds may need each other in a circle, so one that is being listed gives only what it has.
        if shelf.kind not in path and len(shelf.items) < count:
            await self.fill(shelf, count, path)
        return shelf.items

    async def _complete_parents(self, shelf: Shelf, reads: Sequence[Read]) -> None:
        """Fetch those keys of the shelf's ancestors that these reads need."""
        item = shelf.parent
        while item:
            keys = {key for read in reads for key in read.needs.get(item.kind, ())}
            outer = item.parent.lineage() if item.parent else {}
            await self.kinds[item.kind].complete(item, keys, Scope(shelf.account, outer))
            item = item.parent

    async def _advance(self, shelf: Shelf, source: ListSource, lacking: int, path: Path) -> bool:
        """Read a few more pages of one list. False if it has none, or the budget is spent."""
        if self.reader.is_spent:
            return False
        reads = self.kinds[shelf.kind]
        pager = reads.pagers[source.read]
        width = min(math.ceil(lacking / pager.page_size), _PAGES_AT_ONCE) if pager.page_size else 1
        if source.stale_pages >= _MOST_STALE_PAGES:
            source.cursors.clear()
        else:
            await self._open(shelf, source, width, path)
        if not source.cursors and not self._fall_back(shelf, source):
            return False
        batch = [source.cursors.popleft() for _ in range(min(width, len(source.cursors)))]
        pages = await map_concurrently(pager.advance, batch)
        for cursor, entries in zip(batch, pages, strict=True):
            before = len(shelf.items)
            for entry in entries or ():
                shelf.add(reads.item(entry, shelf.parent))
            source.stale_pages = 0 if len(shelf.items) > before else source.stale_pages + 1
            if entries is not None and cursor.label:
                known = self._fruitful[source.read]
                known[cursor.label] = known.get(cursor.label, False) or bool(cursor.pages)
            if cursor.ways and (entries is not None or self.reader.is_spent):
                source.cursors.append(cursor)
        return True

    def _free_kinds(self, shelf: Shelf, read: Read) -> list[str]:
        """The kinds that a list needs besides the shelf's parents.

        Of nested ones, the innermost.
        """
        free = [kind for kind in read.needs if kind not in shelf.scope.records]
        outer = {name for kind in free for name in self.workload.ancestors(kind)}
        return [kind for kind in free if kind not in outer]

    async def _open(self, shelf: Shelf, source: ListSource, width: int, path: Path) -> None:
        """Start cursors for further values of the kinds that the list takes."""
        read, scope = source.read, shelf.scope
        if not (free := self._free_kinds(shelf, read)):
            self._start(source, scope)
            return
        while len(source.cursors) < width:
            # Other kinds are listed only when there is no page left to read without them.
            depth = 0 if source.cursors else source.options_used + width
            options = [await self._options(kind, scope, depth, path) for kind in free]
            count = max(map(len, options)) if all(options) else 0
            if source.options_used >= count:
                return
            for index in range(source.options_used, min(count, source.options_used + width)):
                records = dict(scope.records)
                for option in (some[index % len(some)] for some in options):
                    records |= await self._argument(option, read, scope.account)
                self._start(source, Scope(scope.account, records))
                source.options_used = index + 1

    async def _options(
        self, kind: str, scope: Scope, count: int, path: Path
    ) -> Sequence[TargetRecord | Records]:
        """The values of a kind that a list can be run with. `count` 0 takes only those at hand.

        For a search, or a kind that nothing lists, the captured values come first.
        """
        model = self.workload.records[kind]
        is_value = model.search or not (model.lists or model.file)
        captured = self._captured[kind][:_MOST_CAPTURED_VALUES] if is_value else []
        count -= len(captured)
        if count <= 0:
            items = await self.some(kind, scope, 1 << 30, tuple(self.kinds))
        elif len(path) > 1:
            items = await self.some(kind, scope, count, path)
        else:
            async with self._listing_for_another:  # Many shelves may need the same one.
                items = await self.some(kind, scope, count, path)
        return [*({kind: keys} for keys in captured), *items] if captured else items

    async def _argument(self, option: TargetRecord | Records, read: Read, account: int) -> Records:
        if not isinstance(option, TargetRecord):
            return option
        shelf = self.shelf(option.kind, option.parent, account)
        await self._complete_parents(shelf, [read])
        if any(key not in option.keys for key in read.needs[option.kind]):
            await self.complete(option, read.needs[option.kind], shelf)
        return option.lineage()

    def _fall_back(self, shelf: Shelf, source: ListSource) -> bool:
        """Run a list with its search values left out, empty, or a common letter."""
        read, records = source.read, self.workload.records
        free = self._free_kinds(shelf, read)
        searches = [kind for kind in free if records[kind].search]
        in_query = {ref.names[0] for _, value in read.action.query for ref in value.refs}
        while free and source.fallbacks_used < (len(_FALLBACKS) if searches == free else 1):
            value = _FALLBACKS[source.fallbacks_used]
            source.fallbacks_used, source.stale_pages = source.fallbacks_used + 1, 0
            if value is _LEFT_OUT and not in_query.issuperset(free):
                continue
            blank = {kind: dict.fromkeys(records[kind].keys, value or "") for kind in free}
            scope = Scope(shelf.account, {**shelf.scope.records, **blank})
            if self._start(source, scope, drops_empty=value is _LEFT_OUT):
                return True
        return False

    def _start(self, source: ListSource, scope: Scope, drops_empty: bool = False) -> bool:
        read, records = source.read, self.workload.records
        if (target := self.reader.target(read, scope)) is None:
            return False
        first = PageTurn(without_empty_params(target)) if drops_empty else None
        taken = [(k, scope.records[k][key]) for k, keys in read.needs.items() for key in keys]
        values = [value for kind, value in taken if records[kind].search]
        name, label = repr((first, taken)), repr((drops_empty, values)) if values else ""
        known = self._fruitful[read]
        # A search value that has found nothing, where another has, is not tried on more shelves.
        if name in source.opened or (known.get(label) is False and any(known.values())):
            return False
        source.opened.add(name)
        source.cursors.append(Cursor(scope, first, label))
        return True


def _merged(examples: Sequence[Keys]) -> Keys:
    return {key: value for keys in reversed(examples) for key, value in keys.items()}
