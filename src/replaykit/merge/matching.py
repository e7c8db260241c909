"""Which chain, step and named value of one document is which of another.

Names alone cannot say: people rename things, and import numbers them in order of appearance.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from replaykit.merge.fingerprints import OWN_STEP_KEYS, Fingerprint, Fingerprinted, without_symbols
from replaykit.merge.masks import ANY
from replaykit.merge.symbols import definitions, name_of, owners, parent_of, steps_of, token
from replaykit.workload.syntax.editing import Document, Place

Names = dict[str, str]
# Import makes these names up. The others mean something outside the file, or to the reader.
_NUMBERED_SECTIONS = ("gen", "now", "derive")
_RUN_OF_ANY = re.compile(r"\*(?: \*)+")
_ALIKE = 0.5
_ALIKE_WITHOUT_A_BASE = 0.25  # Another version of import names and writes a step differently.
_LEAD_WITHOUT_A_BASE = 0.5  # So a slightly better likeness says less than the order does.
_NEARLY_THE_SAME = 0.7
_SHARED_ROUTES = 0.25
_FEWEST_FOR_A_PREFIX = 3
# These say how a request is sent and answered, and not which request it is.
_INCIDENTAL_KEYS = (
    *OWN_STEP_KEYS, "expect", "capture", "until", "by", "from", "headers", "headers_from_here",
    "header_set", "cookies", "boundary", "json_style",
)  # fmt: skip
_METHODS = ("get_", "post_", "put_", "patch_", "delete_")


def match(
    source: Fingerprinted, target: Fingerprinted, is_edit: bool = False, is_masked: bool = False
) -> Names:
    """The target's symbol for each of the source's that it has too.

    With `is_edit`, the target is the source after a person's edits, so an equal name settles it.
    With `is_masked`, the stand-ins of both are known.
    """
    prefixes = _own_prefix(source, target), _own_prefix(target, source)
    if all(prefixes):
        source, target = map(_with_wildcards, (source, target), prefixes)
    return _Matcher(source, target, is_edit, is_masked).names()


def _own_prefix(side: Fingerprinted, other: Fingerprinted) -> set[str]:
    """The words that most of its routes have and the other's lack, such as `v1` against `v2`."""
    # A route follows the step's name, and begins with the protocol and the method.
    ours, theirs = (
        Counter(word for about in each.steps.values() for word in set(about.split()[3:]))
        for each in (side, other)
    )
    most = max(len(side.steps) / 2, _FEWEST_FOR_A_PREFIX - 1)
    return {word for word in ours.keys() - theirs.keys() - {ANY} if ours[word] > most}


def _with_wildcards(side: Fingerprinted, words: set[str]) -> Fingerprinted:
    steps = {
        step: " ".join(ANY if word in words else word for word in about.split())
        for step, about in side.steps.items()
    }
    return replace(side, steps=steps)


def completed(names: Names, symbols: Collection[str], taken: Collection[str]) -> Names:
    """With a free name for each symbol that has no match. Parents must come first."""
    names, in_use = dict(names), {*taken, *names.values()}
    for is_numbering in (False, True):  # Whatever can keep its own name does.
        for symbol in (each for each in symbols if each not in names):
            parent = parent_of(symbol)
            if "/" in parent and parent not in names:
                continue
            wanted = f"{names.get(parent, parent)}/{name_of(symbol)}"
            stem, _, number = wanted.rpartition("_")
            numbered = (f"{stem if number.isdigit() else wanted}_{n}" for n in itertools.count(2))
            choices = itertools.chain([wanted], numbered if is_numbering else ())
            if free := next((each for each in choices if each not in in_use), None):
                names[symbol] = free
                in_use.add(free)
    return names


def leaves(value: Any, place: Place = ()) -> Iterator[tuple[Place, Fingerprint]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*place, without_symbols(key)))
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from leaves(item, (*place, position))
    else:
        yield place, Fingerprint.parse(value)


def _paired(
    left: Sequence[str], right: Sequence[str], score: Callable[[str, str], float], lead: float = 0
) -> dict[str, str]:
    """First those that are each other's clear best, then in order, then whatever has moved.

    A clear best beats the runner-up by more than `lead`.
    """
    scores = {(a, b): found for a in left for b in right if (found := round(score(a, b), 6))}
    ranked: dict[tuple[int, str], list[float]] = {}
    for pair, found in sorted(scores.items(), key=lambda each: -each[1]):
        for side in enumerate(pair):
            ranked.setdefault(side, []).append(found)

    def is_clear(pair: tuple[str, str]) -> bool:
        tops = ([*ranked[side], 0][:2] for side in enumerate(pair))
        return all(first == scores[pair] > second + lead for first, second in tops)

    clear = dict(filter(is_clear, scores))
    taken = set(clear.values())
    # The clear pairs stay in the table, so that the others fall into place between them.
    open_scores = {
        (a, b): found
        for (a, b), found in scores.items()
        if clear.get(a) == b or (a not in clear and b not in taken)
    }
    pairs = clear | dict(_in_order(left, right, open_scores))
    taken = set(pairs.values())
    for a, b in sorted(open_scores, key=lambda pair: -open_scores[pair]):
        if a not in pairs and b not in taken:
            pairs[a] = b
            taken.add(b)
    return pairs


def _in_order(
    left: Sequence[str], right: Sequence[str], scores: Mapping[tuple[str, str], float]
) -> Iterator[tuple[str, str]]:
    """The pairs of the highest total that do not cross."""
    best = [[0.0] * (len(right) + 1) for _ in range(len(left) + 1)]
    for i in reversed(range(len(left))):
        for j in reversed(range(len(right))):
            together = scores.get((left[i], right[j]), 0) + best[i + 1][j + 1]
            best[i][j] = max(together, best[i + 1][j], best[i][j + 1])
    i = j = 0
    while i < len(left) and j < len(right):
        found = scores.get((left[i], right[j]), 0)
        if found and found + best[i + 1][j + 1] >= best[i][j] - 1e-9:
            yield left[i], right[j]
            i, j = i + 1, j + 1
        elif best[i + 1][j] >= best[i][j + 1]:
            i += 1
        else:
            j += 1


class _Matcher:
    def __init__(
        self, source: Fingerprinted, target: Fingerprinted, is_edit: bool, is_masked: bool
    ) -> None:
        self._source, self._target = source, target
        self._is_edit, self._is_masked = is_edit, is_masked
        self._names: Names = {}
        self._votes: Counter[tuple[str, str]] = Counter()

    def names(self) -> Names:
        ours, theirs = owners(self._source.document), owners(self._target.document)

        def score(a: str, b: str) -> float:
            if parent_of(a) != parent_of(b):
                return 0
            if a == b and not a.startswith("chains/"):
                return 3
            return self._shared_routes(ours[a], theirs[b])

        for a, b in self._pair(list(ours), list(theirs), score, lambda a: a).items():
            self._names[a] = b
            self._match_steps(steps_of(ours[a]), steps_of(theirs[b]), b)
        self._match_values()
        return self._names

    def _pair(
        self,
        left: list[str],
        right: list[str],
        score: Callable[[str, str], float],
        namesake: Callable[[str], str],
        lead: float = 0,
    ) -> dict[str, str]:
        same = {a: namesake(a) for a in left if self._is_edit and namesake(a) in right}
        taken = set(same.values())
        rest = [a for a in left if a not in same], [b for b in right if b not in taken]
        return same | _paired(*rest, score, lead)

    def _shared_routes(self, ours: Document, theirs: Document) -> float:
        sides = (self._source, ours), (self._target, theirs)
        left, right = (
            Counter(side.steps[token(step)].partition(" ")[2] for step in steps_of(owner))
            for side, owner in sides
        )
        shared = (left & right).total()
        loosely = sum(any(_route_score(a, b) for b in right) for a in left)
        if not loosely or loosely < _SHARED_ROUTES * min(len(left), len(right)):
            return 0
        return shared / (left | right).total() + loosely / len(left) / 2

    def _match_steps(self, ours: dict[str, Document], theirs: dict[str, Document], to: str) -> None:
        left = {symbol: self._features(step) for symbol, step in ours.items()}
        right = {symbol: self._features(step) for symbol, step in theirs.items()}
        # What many steps have in common says little about any of them.
        counts = Counter(each for found in (*left.values(), *right.values()) for each in found)
        about_left = {a: self._source.steps[token(a)].split(" ", 1) for a in left}
        about_right = {b: self._target.steps[token(b)].split(" ", 1) for b in right}
        routes = Counter(route for _, route in (*about_left.values(), *about_right.values()))

        def weight(features: set[object]) -> float:
            return sum(1 / max(counts[each] - 1, 1) for each in features)

        def score(a: str, b: str) -> float:
            (name, route), (other_name, other_route) = about_left[a], about_right[b]
            by_route, by_name = _route_score(route, other_route), name == other_name
            if not (by_route or by_name or self._is_edit):
                return 0
            alike = 2 * weight(left[a] & right[b]) / (weight(left[a]) + weight(right[b]))
            # Version 1 named a step after its method and route, so such a name tells nothing more.
            is_old = not self._is_masked and any(n.startswith(_METHODS) for n in (name, other_name))
            if by_route == 1 and (routes[route] == 2 or self._is_edit or is_old):
                needed = 0.0
            elif self._is_masked and not (by_name or _may_be_one_request(ours[a], theirs[b])):
                return 0
            elif by_route:
                is_comparable = self._is_edit or self._is_masked
                needed = 0 if by_name else _ALIKE if is_comparable else _ALIKE_WITHOUT_A_BASE
            else:
                needed = _ALIKE if self._is_edit else _NEARLY_THE_SAME
            return by_route + 2 * alike + by_name / 4 if alike >= needed else 0

        lead = 0 if self._is_edit or self._is_masked else _LEAD_WITHOUT_A_BASE
        pairs = self._pair(list(ours), list(theirs), score, lambda a: f"{to}/{name_of(a)}", lead)
        if not self._is_edit:
            # A new request can change much of an old one, by giving it a form or an id to send.
            other_gaps = _gaps(theirs, {b: b for b in pairs.values()})
            for after, gap in _gaps(ours, pairs).items():
                pairs |= _same_requests(gap, other_gaps.get(after, {}), self._source, self._target)
        self._names |= pairs
        for a, b in pairs.items():
            self._vote(ours[a], theirs[b])

    def _features(self, step: Document) -> set[object]:
        """Its fields, and their values."""
        found: set[object] = set()
        for place, value in leaves({k: v for k, v in step.items() if k not in OWN_STEP_KEYS}):
            found |= {place, (place, (self._is_masked and value.masked) or value.exact)}
        return found

    def _vote(self, ours: Any, theirs: Any) -> None:
        """Symbols that are used in the same place are likely to be the same thing."""
        others = dict(leaves(theirs))
        for place, value in leaves(ours):
            if (other := others.get(place)) and len(other.symbols) == len(value.symbols):
                self._votes.update(zip(value.symbols, other.symbols, strict=True))

    def _match_values(self) -> None:
        ours, theirs = definitions(self._source.document), definitions(self._target.document)
        settled = set()  # Owners and steps are matched or new by now.
        for document in (self._source.document, self._target.document):
            for symbol, owner in owners(document).items():
                settled |= {symbol, *steps_of(owner)}
        for symbol, owner in owners(self._source.document).items():
            if other := theirs.get(self._names.get(symbol, "")):
                self._vote(*({k: v for k, v in o.items() if k != "steps"} for o in (owner, other)))
        groups: dict[str, list[str]] = {}
        for symbol in (each for each in ours if each not in settled):
            groups.setdefault(parent_of(symbol), []).append(symbol)
        # Services come before their header sets, and derived values before what they use.
        for parent in sorted(groups, key=lambda each: (each != "derive", each.count("/"))):
            if home := self._names.get(parent, "" if "/" in parent else parent):
                right = [b for b in theirs if parent_of(b) == home and b not in settled]
                self._match_group(groups[parent], right, home, ours, theirs)

    def _match_group(
        self, left: list[str], right: list[str], home: str, ours: Document, theirs: Document
    ) -> None:
        is_numbered = home in _NUMBERED_SECTIONS or "/" in home
        held = [
            {symbol: [(p, v.exact) for p, v in leaves(side[symbol])] for symbol in symbols}
            for side, symbols in ((ours, left), (theirs, right))
        ]

        def score(a: str, b: str) -> float:
            votes, by_name = self._votes[a, b], name_of(a) == name_of(b)
            is_equal = held[0][a] == held[1][b]
            if not is_numbered:
                return 4 * by_name + votes / (votes + 1)
            # Two captures or header sets that read the same are the same. Two generators are not.
            return 2 * votes / (votes + 1) + 2 * (is_equal and "/" in home) + by_name / 4

        pairs = self._pair(left, right, score, lambda a: f"{home}/{name_of(a)}")
        self._names |= pairs
        for a, b in pairs.items():
            self._vote(ours[a], theirs[b])


def _gaps(steps: dict[str, Document], matches: Names) -> dict[str, dict[str, Document]]:
    """Each run of steps without a match, by the match of the step before it."""
    gaps, latest = dict[str, dict[str, Document]](), ""
    for symbol, step in steps.items():
        if symbol in matches:
            latest = matches[symbol]
        else:
            gaps.setdefault(latest, {})[symbol] = step
    return gaps


def _may_be_one_request(step: Document, other: Document) -> bool:
    """Whether they share most fields, and no constant tells them apart as an `action` would."""
    ours, theirs = (
        dict(leaves({key: value for key, value in each.items() if key not in _INCIDENTAL_KEYS}))
        for each in (step, other)
    )
    shared = [(ours[place], theirs[place]) for place in ours if place in theirs]
    return 2 * len(shared) > min(len(ours), len(theirs)) and all(
        (a.masked or a.exact) == (b.masked or b.exact)
        for a, b in shared
        if (bool(a.masked), len(a.symbols)) == (bool(b.masked), len(b.symbols))
    )


def is_moved(chain: str, base: Fingerprinted, new: Fingerprinted) -> bool:
    """Whether each step of a chain is among the new steps of another. Both have the same names."""
    was = owners(base.document)
    for symbol, owner in owners(new.document).items():
        if symbol in was and parent_of(symbol) == "chains":
            added = {s: step for s, step in steps_of(owner).items() if token(s) not in base.steps}
            if len(_same_requests(steps_of(was[chain]), added, base, new)) == len(
                steps_of(was[chain])
            ):
                return True
    return False


def _same_requests(
    ours: dict[str, Document],
    theirs: dict[str, Document],
    source: Fingerprinted,
    target: Fingerprinted,
) -> Names:
    def score(a: str, b: str) -> float:
        routes = (side.steps[token(s)].partition(" ")[2] for side, s in ((source, a), (target, b)))
        found = _route_score(*routes)
        return found if found and _may_be_one_request(ours[a], theirs[b]) else 0

    return _paired(list(ours), list(theirs), score)


def _route_score(route: str, other: str) -> float:
    if route == other:
        return 1
    ours, theirs = route.split(), other.split()
    fits = len(ours) == len(theirs) and all(
        a == b or ANY in (a, b) for a, b in zip(ours, theirs, strict=True)
    )
    # One reference can fill several segments.
    short, other_short = (_RUN_OF_ANY.sub(ANY, each) for each in (route, other))
    return 0.5 if fits or short == other_short else 0
