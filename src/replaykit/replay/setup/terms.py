"""Chooses values to search or filter by, which find about as much as the captured ones did.

A captured value stays if it finds something on the target. The others are replaced by words from
the texts that the target has shown. Each candidate is searched for once, to count its results, and
goes to the want whose captured count (`finds`) is nearest.
"""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Final

from replaykit.replay.setup.demand import Want
from replaykit.replay.setup.listing.catalog import Catalog
from replaykit.replay.setup.listing.entries import every_match
from replaykit.replay.setup.listing.learning import name_similarity
from replaykit.replay.setup.listing.outline import count_items, linked_records
from replaykit.replay.setup.listing.reader import ListPage, Scope
from replaykit.replay.setup.listing.shelf import Shelf
from replaykit.replay.setup.sender import AT_ONCE, map_concurrently

# Three letters, or two in scripts such as Chinese.
_WORD: Final = re.compile(r"[^\W\d_]{3,}|[^\x00-\u2e7f\W]{2}")
_MOST_WORDS: Final = 5
_TEXTS_TO_START_WITH: Final = 50
_RECORDS_OPENED: Final = 20  # Read one by one, to find a filter's values where no list shows them.
_SPARE_TERMS: Final = 8  # Tried beyond those needed, since some will find nothing.
_NONSENSE: Final = "qzxvjkwq"  # Finds nothing, and so shows which links of a page are its menus.
_BROAD_TERMS: Final = ("", *"eao")  # Find almost anything, where no list gives words.
_UNMEASURED: Final = -1  # The count of a term that could not be tried.


def _length(want: Want) -> int:
    text = str(next(iter(want.stand_ins.values()), ""))
    return min(max(len(text.split()), 1), _MOST_WORDS)


class Terms:
    """Chooses the values for one shelf of a `search` kind."""

    def __init__(self, catalog: Catalog, shelf: Shelf) -> None:
        self._catalog, self._shelf, self._reads = catalog, shelf, catalog.kinds[shelf.kind]
        self._kind = self._reads.kind
        self._key = next(iter(self._kind.keys))
        self._read = next((read for read in self._reads.reads if shelf.kind in read.needs), None)
        found = self._read and self._read.action.capture.get("found")
        self._found = every_match(found.extractor) if found else None
        self._scope = shelf.scope
        self._menus: set[str] = set()  # The links that a page has with no results too.

    async def choose(self, wants: Sequence[Want]) -> dict[int, object]:
        """A value for each ordinal that can have one. `wants` are hottest first."""
        self._scope = await self._scope_for_searching()
        if not self._found and (page := await self._search(_NONSENSE)):
            self._menus = linked_records(page, self._catalog.texts.routes)
        chosen = await self._kept(wants)
        by_length: defaultdict[int, list[Want]] = defaultdict(list)
        for want in wants:
            if want.n not in chosen:
                by_length[_length(want) if self._kind.search == "words" else 0].append(want)
        texts = await self._texts(len(wants)) if by_length else []
        for length, rest in sorted(by_length.items()):
            taken = set(chosen.values())
            for words in range(length, 0, -1) if length else (0,):
                terms = [term for term in _by_frequency(texts, words) if term not in taken]
                if counts := await self._measure(terms, len(rest)):
                    break
            counts = counts or dict.fromkeys(chosen.values(), 1)
            chosen |= _match(rest, counts) if counts else {}
        return chosen

    async def _scope_for_searching(self) -> Scope:
        """The shelf's scope, with a record of any other kind that the search needs."""
        scope = self._shelf.scope
        for kind in self._read.needs if self._read else ():
            if kind != self._shelf.kind and kind not in scope.records:
                items = await self._catalog.some(kind, scope, 1)
                blank = {kind: dict.fromkeys(self._catalog.workload.records[kind].keys, "")}
                records = items[0].lineage() if items else blank
                scope = Scope(scope.account, {**records, **scope.records})
        return scope

    async def _search(self, term: object) -> ListPage | None:
        scope = self._scope.having(self._shelf.kind, dict.fromkeys(self._kind.keys, term))
        return await self._catalog.reader.get(self._read, scope) if self._read else None

    async def _count(self, term: object) -> int | None:
        """How many results a value has; None if that cannot be asked."""
        page = await self._search(term)
        if page is None or not page.passed:
            return None if page is None or page.reply.status >= 500 else 0
        routes = self._catalog.texts.routes
        count = (
            len(self._found(page.reply)) if self._found else count_items(page, routes, self._menus)
        )
        if count:
            self._catalog.texts.note(page, self._scope.account, is_list=True)
        return count

    async def _kept(self, wants: Sequence[Want]) -> dict[int, object]:
        """The captured values that find something on the target, by ordinal."""
        captured = {w.n: value for w in wants for value in [*w.stand_ins.values()][:1]}
        if self._read is None:
            await self._catalog.fill(self._shelf, len(wants) + _TEXTS_TO_START_WITH)
            listed = {str(item.keys.get(self._key)) for item in self._shelf.items}
            return {n: value for n, value in captured.items() if str(value) in listed}
        kept: dict[int, object] = {}
        pairs = list(captured.items())
        for start in range(0, len(pairs), 2 * AT_ONCE):
            batch = pairs[start : start + 2 * AT_ONCE]
            counts = await map_concurrently(self._count, (value for _, value in batch))
            kept.update(pair for pair, count in zip(batch, counts, strict=True) if count)
            if not any(counts):
                break  # The less used ones will be stand-ins too, which find nothing.
        return kept

    async def _texts(self, needed: int) -> list[object]:
        """The target's texts to take terms from: the kind's own list, or else any page seen."""
        catalog, shelf = self._catalog, self._shelf
        is_words = self._kind.search == "words"
        await catalog.fill(shelf, 2 * needed + _TEXTS_TO_START_WITH if is_words else needed)
        if shelf.items:
            return [item.keys[self._key] for item in shelf.items if self._key in item.keys]
        if self._read is None:
            return []  # A guess that nothing can test would be blamed on the target.
        things = [n for n, kind in catalog.workload.records.items() if not kind.search]
        listed = [await catalog.some(name, shelf.scope, _TEXTS_TO_START_WITH) for name in things]
        if not is_words and len(self._named(self._seen())) < needed:
            spread = (items[:: math.ceil(len(items) / _RECORDS_OPENED) or 1] for items in listed)
            opened = [item for items in spread for item in items]
            for item in opened:
                item.doubtful = True
                await catalog.complete(
                    item, (), catalog.shelf(item.kind, item.parent, shelf.account)
                )
        for term in _BROAD_TERMS if is_words and not things else ():
            if await self._count(term):  # Its results give words that the search surely knows.
                break
        seen = self._seen()
        if not is_words:
            pairs = self._named(seen) or seen
            return [text for (_, text), _ in pairs.most_common()]
        prose = {name for name, text in seen if " " in text.strip()}
        return [text for name, text in seen if name in prose or not prose]

    def _seen(self) -> Counter[tuple[str, str]]:
        by_account = self._catalog.texts.by_account
        is_own = self._catalog.is_personal(self._shelf.kind) and by_account[self._shelf.account]
        return by_account[self._shelf.account] if is_own else sum(by_account.values(), Counter())

    def _named(self, seen: Counter[tuple[str, str]]) -> Counter[tuple[str, str]]:
        """The texts of members that are named like the kind, or like the parameter."""
        query = self._read.action.query if self._read else ()
        taking = (str(k) for k, v in query if any(r.names[0] == self._shelf.kind for r in v.refs))
        names = [self._shelf.kind, *taking]
        members = {
            member
            for member in {member for member, _ in seen}
            for part in member.split(".")
            if any(name_similarity(part, name, "") for name in names)
        }
        return Counter({pair: count for pair, count in seen.items() if pair[0] in members})

    async def _measure(self, terms: list[object], needed: int) -> dict[object, int]:
        """Terms that find something, common and rare, with the number of their results."""
        share = needed + _SPARE_TERMS
        rarer = terms[share:]
        order = [*terms[:share], *rarer[:: max(len(rarer) // share, 1)][:share]]
        counts = await map_concurrently(self._count, order)
        if 0 in counts and not any(counts):
            return {}
        pairs = zip(order, counts, strict=True)
        return {term: count or _UNMEASURED for term, count in pairs if count != 0}


def _by_frequency(texts: Sequence[object], words: int) -> list[object]:
    """The texts themselves; or with `words`, their runs of that many words, commonest first."""
    if not words:
        return list(dict.fromkeys(texts))
    counts = Counter(run for text in texts for run in dict.fromkeys(_runs(str(text), words)))
    return [run for run, _ in counts.most_common()]


def _runs(text: str, length: int) -> Iterator[str]:
    words = text.split() if length > 1 else _WORD.findall(text)
    for start in range(len(words) - length + 1):
        run = words[start : start + length]
        if all(word.isalnum() for word in run) and any(_WORD.fullmatch(word) for word in run):
            yield " ".join(run)


def _match(wants: Sequence[Want], counts: dict[object, int]) -> dict[int, object]:
    """Give each want the term whose count is nearest its `finds`.

    None repeats until all are used.
    """
    free: defaultdict[int, deque[object]] = defaultdict(deque)
    for term, count in counts.items():
        free[count].append(term)
    again = {count: itertools.cycle([*terms][::-1]) for count, terms in free.items()}
    chosen: dict[int, object] = {}
    for want in wants:
        goal = math.log(want.finds or max(max(again), 1))
        offered = [count for count, terms in free.items() if terms] or list(again)
        _, count = min((abs(math.log(n) - goal) if n > 0 else math.inf, n) for n in offered)
        chosen[want.n] = free[count].popleft() if free[count] else next(again[count])
    return chosen
