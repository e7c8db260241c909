"""Learning which member of a list's items each key is, by asking the target.

The likeliest members of a few items are sent to the read that takes the key. A member is the key if
most are accepted, and either the reply shows the same item or a made-up value is refused.
"""

from __future__ import annotations

import asyncio
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Final, NamedTuple

from replaykit.replay.setup.demand import typed
from replaykit.replay.setup.listing.entries import ListEntry, Members
from replaykit.replay.setup.listing.outline import WHOLE_REPLY, RoutePattern, collections_of
from replaykit.replay.setup.listing.reader import ListPage, ListReader, Read, Scope
from replaykit.replay.setup.state import Keys
from replaykit.workload.model import RecordKind

_SAMPLES: Final = 3  # Items with which each guess is tested.
_MEMBERS_FOR_A_KEY: Final = 4  # The likeliest members that are tried for each key.
_MOST_GUESSES: Final = 12  # For one read, on one page.
_MOST_PAGES: Final = 3  # A list is given up after this many pages from which nothing was learned.
_SHORTEST_ECHO: Final = 4  # Characters. A shorter text may be in a reply by chance.
# Changes a key but keeps its form: digits stay digits, and hex stays hex.
_SHUFFLE: Final = str.maketrans("0123456789abcdefghijklmnop", "7890123456defabcklmnopghij")

Collections = Mapping[str, list[Members]]


class KeyMapping(NamedTuple):
    """Where a list's pages hold the keys: in which collection, and in which member of its items."""

    collection: str
    members: dict[str, str]  # By key.
    doubtful: bool = False


def made_up(keys: Keys) -> Members:
    """Keys of the same form that no record is likely to have."""
    return {
        key: 1_987_654_321 if str(value).isdigit() else str(value).translate(_SHUFFLE)
        for key, value in keys.items()
    }


def _folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def name_similarity(name: str, key: str, kind: str) -> float:
    """From 0 to 1: how well a member's dotted name fits a key. `product_id` fits `id` fully."""
    whole, last, key = _folded(name), _folded(name.rpartition(".")[2]), _folded(key)
    if key == whole or whole == _folded(kind) + key or key == _folded(kind) + whole:
        return 1.0
    if key == last:
        return 0.75
    return 0.4 if last and (last.endswith(key) or key.endswith(last)) else 0.0


def _form_of(value: object) -> tuple[object, ...]:
    text = str(value)
    is_hex = bool(re.fullmatch(r"[0-9a-fA-F-]+", text))
    return text.isdigit(), is_hex, " " in text, "/" in text, "-" in text, len(text).bit_length()


class Learner:
    """Learns where one list of one kind holds the keys."""

    def __init__(
        self, reader: ListReader, name: str, kind: RecordKind, reads: Sequence[Read], examples: Keys
    ) -> None:
        """`examples` has a stand-in for each key that has one."""
        self._reader, self._name, self._kind, self._examples = reader, name, kind, examples
        self._reads = [read for read in reads if name in read.needs]
        self._routes = [RoutePattern(read) for read in self._reads]
        self._learned: KeyMapping | None = None
        self._failures = 0
        self._learning = asyncio.Lock()

    async def entries(
        self, page: ListPage, scope: Scope, extracted: list[ListEntry]
    ) -> list[ListEntry]:
        """The page's records. If its extractors found some, those with their missing keys added."""
        if self._failures >= _MOST_PAGES:
            return extracted
        found = collections_of(page, self._routes)
        async with self._learning:
            if self._learned is None and self._failures < _MOST_PAGES:
                self._learned = await self._learn(found, scope, extracted)
                has_items = any(path != WHOLE_REPLY for path in found)
                self._failures += not self._learned and has_items and not self._reader.is_spent
        if (learned := self._learned) is None:
            return extracted
        rows = [row for item in found.get(learned.collection, ()) if (row := _row(item, learned))]
        if not extracted:
            return [ListEntry(row, doubtful=learned.doubtful) for row in rows]
        key = next((key for key in extracted[0].keys if key in learned.members), "")
        more = {str(row[key]): row for row in rows if key in row}
        return [e._replace(keys=more.get(str(e.keys.get(key)), {}) | e.keys) for e in extracted]

    async def _learn(
        self, found: Collections, scope: Scope, extracted: list[ListEntry]
    ) -> KeyMapping | None:
        learned = _matching(found, extracted) if extracted else None
        if extracted and learned is None:
            return None
        for read in self._reads:
            if not learned or not learned.members.keys() >= set(read.needs[self._name]):
                learned = await self._try_read(read, found, scope, learned) or learned
        tested = {key for read in self._reads for key in read.needs[self._name]}
        untested = [key for key in self._kind.keys if key not in tested]
        return self._by_name(found, untested, learned) if learned or not tested else None

    def _by_name(
        self, found: Collections, keys: list[str], learned: KeyMapping | None
    ) -> KeyMapping | None:
        """Map the keys that no read takes. They cannot be tested, so the names must agree."""
        for key in keys:
            named = (
                guess
                for guess in self._guesses(found, [key], learned)
                if name_similarity(guess.members[key], key, self._name) > 0.5
            )
            learned = next(named, learned)
        return learned

    async def _try_read(
        self, read: Read, found: Collections, scope: Scope, known: KeyMapping | None
    ) -> KeyMapping | None:
        """Test guesses against one read, and return the best that it accepts."""
        keys = list(dict.fromkeys(read.needs[self._name]))
        unknown = [key for key in keys if not known or key not in known.members]
        accepted, is_strict = None, None
        for guess in itertools.islice(self._guesses(found, unknown, known), _MOST_GUESSES):
            items = [i for i in found[guess.collection] if _row(i, guess).keys() >= set(keys)]
            samples = items[:: max(len(items) // _SAMPLES, 1)][:_SAMPLES]
            passed, echoed = await self._test(read, scope, guess, samples)
            if echoed:
                return guess
            if passed and is_strict is None:
                unreal = scope.having(self._name, made_up(_row(samples[0], guess)))
                page = await self._reader.get(read, unreal)
                is_strict = page is not None and not page.passed
            if passed and is_strict and not accepted:
                accepted = guess._replace(doubtful=True)
        return accepted

    async def _test(
        self, read: Read, scope: Scope, guess: KeyMapping, samples: list[Members]
    ) -> tuple[bool, bool]:
        """Whether most were accepted, and whether most of the replies showed their item."""
        passed = echoed = failed = 0
        for item in samples:
            page = await self._reader.get(read, scope.having(self._name, _row(item, guess)))
            if page and page.passed:
                passed += 1
                echoed += _echoes(page, item, guess, samples)
            elif (failed := failed + 1) * 2 > len(samples):
                break
        return passed * 2 > len(samples), echoed * 2 > len(samples)

    def _guesses(
        self, found: Collections, keys: list[str], known: KeyMapping | None
    ) -> list[KeyMapping]:
        """Likeliest first. Each adds members for `keys` to what is known."""
        scored: list[tuple[float, KeyMapping]] = []
        for path, items in found.items():
            if known and path != known.collection:
                continue
            start = known or KeyMapping(path, {})
            size = min(len(items), 10) / 10 + (_folded(self._name) in _folded(path))
            size -= path.count("[]") / 2 + 2 * (path == WHOLE_REPLY)
            ranked = [sorted(self._ranked(items, key))[:_MEMBERS_FOR_A_KEY] for key in keys]
            for choice in itertools.islice(itertools.product(*ranked), 256):
                members = {key: name for key, (_, name) in zip(keys, choice, strict=True)}
                guess = start._replace(members=start.members | members)
                scored.append((sum(cost for cost, _ in choice) - size, guess))
        return [guess for _, guess in sorted(scored, key=lambda pair: pair[0])]

    def _ranked(self, items: list[Members], key: str) -> Iterator[tuple[float, str]]:
        """Each member that could be the key, with a cost that is lower the likelier it is."""
        declared, example = self._kind.keys[key], self._examples.get(key)
        for name in dict.fromkeys(name for item in items[:20] for name in item):
            values = [item[name] for item in items if name in item]
            if declared == "int" and type(typed(values[0], declared)) is not int:
                continue
            score = 3 * name_similarity(name, key, self._name) + 3 * len(set(values)) / len(items)
            if example is not None:
                score += sum(map(_same, _form_of(example), _form_of(values[0]))) * 0.75
            yield name.count(".") / 2 + (" " in str(values[0])) - score, name


def _same(one: object, other: object) -> bool:
    return one == other


def _row(item: Members, learned: KeyMapping) -> Members:
    return {key: item[name] for key, name in learned.members.items() if name in item}


def _matching(found: Collections, extracted: list[ListEntry]) -> KeyMapping | None:
    """The collection and the members in which the extracted keys lie."""
    sample = {key: str(value) for key, value in extracted[0].keys.items()}
    for path, items in found.items():
        for item in items:
            names = {str(value): name for name, value in reversed(item.items())}
            if members := {key: names[text] for key, text in sample.items() if text in names}:
                return KeyMapping(path, members)
    return None


def _echoes(page: ListPage, item: Members, guess: KeyMapping, samples: list[Members]) -> bool:
    """Whether the reply has something that only this item has, other than what was sent."""
    sent = {str(item.get(name)) for name in guess.members.values()}
    text = page.reply.text()
    return any(
        len(shown := str(value)) >= _SHORTEST_ECHO
        and shown not in sent
        and shown not in page.target
        and sum(other.get(name) == value for other in samples) == 1
        and shown in text
        for name, value in item.items()
    )
