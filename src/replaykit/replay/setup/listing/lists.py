"""One kind's lists and reads. They turn pages into records, and fetch the keys that one lacks."""

from __future__ import annotations

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Final
from urllib.parse import urlsplit

from replaykit.replay.setup.demand import typed
from replaykit.replay.setup.listing.entries import (
    ListEntry,
    ListExtractions,
    Members,
    every_match,
    is_key,
)
from replaykit.replay.setup.listing.learning import Learner
from replaykit.replay.setup.listing.outline import RoutePattern, members_of, texts_of
from replaykit.replay.setup.listing.paging import Pager
from replaykit.replay.setup.listing.reader import ListPage, ListReader, PageTurn, Read, Scope
from replaykit.replay.setup.listing.shelf import TargetRecord
from replaykit.replay.setup.state import Keys
from replaykit.workload.model import Workload
from replaykit.workload.steps.http import HttpAction

_MOST_TEXTS: Final = 2000  # For one account.
_LONGEST_TEXT: Final = 300
_REFERENCE: Final = re.compile(r"<<[^<>]*>>")


class Texts:
    """The texts on the pages that set-up has seen, for searches that have no list of their own."""

    def __init__(self, routes: Sequence[RoutePattern], is_needed: bool) -> None:
        self.routes = routes  # Of every kind of record.
        self.by_account: defaultdict[int, Counter[tuple[str, str]]] = defaultdict(Counter)
        self._is_needed = is_needed

    def note(self, page: ListPage, account: int, is_list: bool) -> None:
        # Records' own pages get twice the room, since they may show what no list does, such as a
        # category.
        if self._is_needed and len(seen := self.by_account[account]) < _MOST_TEXTS * (2 - is_list):
            texts = texts_of(page, self.routes)
            seen.update(pair for pair in texts if 0 < len(pair[1]) <= _LONGEST_TEXT)


class KindReads:
    def __init__(
        self, workload: Workload, name: str, reader: ListReader, texts: Texts, examples: Keys
    ) -> None:
        self.name, self.kind = name, workload.records[name]
        self.lists = [] if self.kind.file else [Read(workload, name, s) for s in self.kind.lists]
        self.reads = [Read(workload, name, step) for step in self.kind.reads]
        self.pagers = {r: Pager(r, functools.partial(self._list, r)) for r in self.lists}
        self.has_preference = any(c.where for r in self.lists for c in r.action.capture.values())
        self._reader, self._texts = reader, texts
        self._extractions = {
            read: ListExtractions(
                {key: each for key, each in read.action.capture.items() if key in self.kind.keys}
            )
            for read in self.lists
        }
        self._learners = {
            read: Learner(reader, name, self.kind, self.reads, examples) for read in self.lists
        }
        self._finders = {
            read: {
                key: every_match(each.extractor)
                for key, each in read.action.capture.items()
                if key in self.kind.keys
            }
            for read in self.reads
        }
        self._route_words = _route_words(workload, self.reads)
        self._items: dict[tuple[object, ...], TargetRecord] = {}

    def item(self, entry: ListEntry, parent: TargetRecord | None) -> TargetRecord:
        """The record for an entry. It is the same object, even from lists that show other keys."""
        keys = {key: typed(value, self.kind.keys[key]) for key, value in entry.keys.items()}
        names = [(parent, *(keys.get(key) for key in self.kind.keys))]
        if len(self.lists) > 1 and len(self.kind.keys) > 1:
            names += ((parent, key, value, None) for key, value in keys.items())
        for item in filter(None, map(self._items.get, names)):
            if all(item.keys.get(key, value) == value for key, value in keys.items()):
                item.keys.update(keys)
                item.doubtful &= entry.doubtful
                break
        else:
            item = TargetRecord(self.name, keys, parent, entry.preferred, entry.doubtful)
        for name in names:
            self._items.setdefault(name, item)
        return item

    async def confirm(self, keys: Members, scope: Scope) -> Members | None:
        """Read a record by these keys. Returns them with those in the reply, or None if refused."""
        read = next((read for read in self.reads if self._takes(read, keys)), None)
        page = read and await self._reader.get(read, scope.having(self.name, keys))
        if not (read and page and page.passed):
            return None
        return self._shown(read, page) | {key: keys[key] for key in read.needs[self.name]}

    async def complete(self, item: TargetRecord, wanted: Collection[str], scope: Scope) -> None:
        """Read the record, if it is doubtful or lacks a key. A refusal marks it as gone."""
        unused = list(self.reads)
        while not item.is_gone:
            missing = {key for key in wanted if key not in item.keys}
            usable = [r for r in unused if (missing or item.doubtful) and self._takes(r, item.keys)]
            if not usable:
                return
            read = max(usable, key=lambda read: len(missing & self._finders[read].keys()))
            unused.remove(read)
            page = await self._reader.get(read, scope.having(self.name, item.keys))
            if page and page.passed:
                self._texts.note(page, scope.account, is_list=False)
                item.keys.update(self._shown(read, page) | item.keys)
                item.doubtful = False
            elif page and 300 <= page.reply.status < 500 and page.reply.status != 429:
                item.is_gone = True

    def _takes(self, read: Read, keys: Keys) -> bool:
        return self.name in read.needs and all(key in keys for key in read.needs[self.name])

    def _shown(self, read: Read, page: ListPage) -> Members:
        """The keys in a read's reply: by its extractors, or else by the members' names."""
        found: Mapping[str, object] = {
            key: values[(read.action.capture[key].extractor.pick or 0) % len(values)]
            for key, find in self._finders[read].items()
            if (values := find(page.reply))
        }
        if not self._finders[read] and isinstance(document := page.reply.json_or_none(), dict):
            inner = [value for value in document.values() if isinstance(value, dict)]
            found = members_of(inner[0] if len(document) == len(inner) == 1 else document)
        kinds = self.kind.keys
        return {k: typed(v, kinds[k]) for k, v in found.items() if k in kinds and is_key(v)}

    async def _list(
        self, read: Read, scope: Scope, turn: PageTurn | None
    ) -> tuple[ListPage, list[ListEntry]] | None:
        page = await self._reader.get(read, scope, turn)
        if page is None:
            return None
        if not (page.passed or 200 <= page.reply.status < 300):
            return page, []
        self._texts.note(page, scope.account, is_list=True)
        where = {
            key: {name: self._reader.value(t, read, scope) for name, t in capture.where.items()}
            for key, capture in read.action.capture.items()
        }
        entries = self._extractions[read].entries(page.reply, where)
        obtainable = {key for finders in self._finders.values() for key in finders}
        is_whole = entries and self.kind.keys.keys() <= entries[0].keys.keys() | obtainable
        if not is_whole and not self.kind.search:
            entries = await self._learners[read].entries(page, scope, entries)
        return page, [each for each in entries if self._route_words.isdisjoint(each.keys.items())]


def _route_words(workload: Workload, reads: Sequence[Read]) -> set[tuple[str, object]]:
    """The (key, word) pairs that are routes and not records, such as `new` in /topics/new."""
    actions = (step.action for _, step in workload.steps())
    paths = {str(action.path) for action in actions if isinstance(action, HttpAction)}
    urls = [urlsplit("/" + _REFERENCE.sub("*", path).lstrip("/")) for path in paths]
    found = (route.keys_in(url) for route in map(RoutePattern, reads) for url in urls)
    return {pair for keys in found if len(keys) == 1 for pair in keys.items() if pair[1] != "*"}
