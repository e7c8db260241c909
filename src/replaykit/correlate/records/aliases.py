"""Finds the keys that name the same record, as a product's slug and its id do.

Two places are *aliases* if they show their values together, and one to one. "Together" is in one
item of a reply, in one exchange, or in two requests of a session in a row.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from statistics import median
from typing import NamedTuple

from replaykit.correlate.records.model import RecordKey
from replaykit.correlate.records.nesting import (
    IN_REQUEST,
    Occurrence,
    Occurrences,
    beside,
    qualified,
)
from replaykit.correlate.records.sent import SentValues
from replaykit.correlate.table import CaptureTable, Place, ReplyColumn

_ROWS_READ = 30_000  # The first rows of a capture are enough evidence.
_MAX_PAIRS = 3000  # Pairs of values that are kept for each two places.
_ONE_TO_ONE = 0.93  # The share of repeated values that must come with the same partner.


class AliasPair(NamedTuple):
    """Two places that show a value each of what may be one record."""

    first: Place
    first_key: RecordKey
    second: Place
    second_key: RecordKey
    in_turn: bool  # They are in two requests in a row, and not in one exchange.


# Gives a number that identifies a use of a key, given the other uses in its exchange. None skips
# it.
Identify = Callable[[Occurrence, Sequence[Occurrence]], int | None]


@dataclass
class _Pairs:
    # (first value, second value, session)
    seen: set[tuple[int, int, int]] = field(default_factory=set)
    gaps_us: list[int] = field(default_factory=list)

    def best(self) -> dict[int, int]:
        """For each first value, the second one that most sessions showed with it."""
        votes = Counter((first, second) for first, second, _ in self.seen)
        return {first: second for (first, second), _ in reversed(votes.most_common())}

    def consistency(self) -> tuple[float, int]:
        """The share of repeated values that came with the same partner, and their number."""
        shares, repeats = [], 0
        for side in (0, 1):
            partners: dict[int, list[int]] = {}
            for pair in self.seen:
                partners.setdefault(pair[side], []).append(pair[1 - side])
            repeated = [others for others in partners.values() if len(others) > 1]
            agreeing = sum(max(Counter(others).values()) - 1 for others in repeated)
            chances = sum(len(others) - 1 for others in repeated)
            shares.append(agreeing / chances if chances else 1.0)
            repeats = max(repeats, len(repeated))
        return min(shares), repeats


def pairs_in(
    table: CaptureTable, occurrences: Occurrences, lines: Iterable[int], identify: Identify
) -> Iterator[tuple[AliasPair, int, int, int, int]]:
    """Each two values of different keys that stand together on these lines.

    Yields their places, the two values, and the line of each.
    """
    previous: dict[int, tuple[int, list[tuple[Occurrence, int]]]] = {}
    for line in lines:
        if not table.succeeded(line):
            continue
        both = occurrences.sent(line)
        if table.has_reply[line]:
            both += occurrences.received(line)
        items: dict[int, list[tuple[Occurrence, int]]] = {}
        for each in both:
            if (value := identify(each, both)) is not None:
                is_whole = isinstance(each.place, ReplyColumn) and not each.place.in_list
                items.setdefault(IN_REQUEST if is_whole else each.holder, []).append((each, value))
        for item in items.values() if len(both) > 1 else ():
            for (one, first), (other, second) in combinations(item[:8], 2):
                if one.key is not other.key:
                    alias = AliasPair(one.place, one.key, other.place, other.key, False)
                    yield alias, first, second, line, line
        if sent := [each for each in items.get(IN_REQUEST, ()) if each[0].holder == IN_REQUEST]:
            earlier, before = previous.get(session := table.session[line], (0, []))
            for (one, first), (other, second) in product(before, sent):
                if one.key is not other.key:
                    alias = AliasPair(one.place, one.key, other.place, other.key, True)
                    yield alias, first, second, earlier, line
            previous[session] = line, sent


def find_aliases(table: CaptureTable, occurrences: Occurrences) -> list[AliasPair]:
    """The pairs of places whose two values name one record, the most dependable first."""
    if len(occurrences.keys) < 2:
        return []
    found: dict[AliasPair, _Pairs] = {}
    first_lines = table.first_lines(_ROWS_READ)
    may_hold_keys = table.at(table.has_reply, first_lines) > 0
    may_hold_keys[SentValues(table, first_lines, occurrences.of_field).row] = True
    lines = first_lines[may_hold_keys].tolist()
    for alias, first, second, since, line in pairs_in(table, occurrences, lines, _in_its_parent):
        pairs = found.get(alias) or found.setdefault(alias, _Pairs())
        if len(pairs.seen) < _MAX_PAIRS:
            pairs.seen.add((first, second, table.session[line]))
            pairs.gaps_us.append(table.start_us[line] - table.start_us[since])
    likely = [alias for alias, pairs in found.items() if _is_one_to_one(alias, pairs)]
    # A product's page and then its stock are one product, but that stock and the next page are two.
    # So the pair that is closer in time is taken first, and one that contradicts it is dropped.
    likely.sort(key=lambda alias: (alias.in_turn, median(found[alias].gaps_us)))
    known: dict[tuple[RecordKey, RecordKey], dict[int, int]] = {}
    chosen = []
    for alias in likely:
        keys, best = (alias.first_key, alias.second_key), found[alias].best()
        if _agrees(best, known.get(keys, {})):
            chosen.append(alias)
            known[keys] = best | known.get(keys, {})
            known[keys[::-1]] = {second: first for first, second in known[keys].items()}
    return chosen


def _in_its_parent(use: Occurrence, others: Sequence[Occurrence]) -> int | None:
    """Identify a use by its value, and by its parent's if values repeat between parents."""
    if use.key.principal:
        return None
    if not (use.key.is_scoped and use.key.parent):
        return qualified(use, others)
    outer = beside(use, others, [use.key.parent])
    return hash((use.value, outer.value)) if outer else None


def share_a_home(one: RecordKey, other: RecordKey) -> bool:
    """Whether both stand after the same words in paths, as in /products/17 and /products/kettle."""
    return any(a.home and a.home == b.home for a in one.fields for b in other.fields)


def _is_one_to_one(alias: AliasPair, pairs: _Pairs) -> bool:
    one, other = alias.first_key, alias.second_key
    if one.parent is other or other.parent is one or one.is_own != other.is_own:
        return False
    consistency, repeats = pairs.consistency()
    differ = one.is_integer != other.is_integer
    if differ and share_a_home(one, other):
        return consistency >= 0.8
    if consistency < _ONE_TO_ONE:
        return False
    # In a small sample any two ids look one to one, as if each order had a product of its own. So
    # they need repeated values as evidence, where an id and a slug in one exchange do not.
    is_plausible = differ and not alias.in_turn
    return repeats >= 8 or (is_plausible and len(pairs.best()) >= 5)


def _agrees(new: dict[int, int], known: dict[int, int]) -> bool:
    """Whether a new pairing of values contradicts at most a fifth of what is known of them."""
    taken = set(known.values())
    contested = [(a, b) for a, b in new.items() if a in known or b in taken]
    return sum(known.get(a) != b for a, b in contested) <= 0.2 * len(contested)
