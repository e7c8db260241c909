"""The merge of what has a name and an order: chains, and the steps in them."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import combinations
from typing import Any, NamedTuple

from replaykit.merge.fingerprints import Fingerprinted, Fingerprinter
from replaykit.merge.masks import Masks
from replaykit.merge.outcome import GONE, label, named
from replaykit.merge.symbols import flattened, name_of, symbol_in, token, used
from replaykit.merge.values import ABSENT, MergedValue, Requirements, ValueMerger, interleaved
from replaykit.workload.syntax.editing import Document, Place, lists_steps


class _Entry(NamedTuple):
    """One item of a list of steps: a step, or a parallel group."""

    tokens: list[str]
    group: Document | None


class Merger(ValueMerger):
    def __init__(
        self,
        fingerprinter: Fingerprinter,
        base: Fingerprinted | None,
        needs: Requirements,
        withdrawn: Masks,
    ):
        super().__init__(fingerprinter, base, needs, withdrawn)
        self.is_ordered = True  # False in a timeline, where the rows give the order.
        self.moved: set[str] = set()  # Chains that have become part of another.
        self._was_gone = set(base.gone if base else ())
        self.gone: list[str] = []
        self.returned: list[Place] = []

    def merge(self, place: Place, base: Any, ours: Any, theirs: Any) -> MergedValue:
        if place == ("chains",):
            sides = [_by_name(side, "chain") for side in (base, ours, theirs)]
            merged = self._merge_named(place, *sides)
            return MergedValue(
                _present(merged[key].value for key in interleaved(sides[1], sides[2])),
                _present(merged[key].base for key in interleaved(sides[2], sides[0])),
            )
        if lists_steps(place) and ABSENT not in (ours, theirs):
            return self._steps(place, [] if base is ABSENT else base, ours, theirs)
        return super().merge(place, base, ours, theirs)

    def _merge_named(
        self, place: Place, base: Document, ours: Document, theirs: Document
    ) -> dict[str, MergedValue]:
        return {
            key: self._named(
                (*place, key), *(side.get(key, ABSENT) for side in (base, ours, theirs))
            )
            for key in interleaved(interleaved(theirs, ours), base)
        }

    def _named(self, place: Place, base: Any, ours: Any, theirs: Any) -> MergedValue:
        key = str(place[-1])
        if theirs is ABSENT:
            if ours is ABSENT or (base is ABSENT and self.has_base):
                return MergedValue(ours, ABSENT)
            if key in self.moved and self.is_unedited(base, ours):
                return self.take(place, ours, theirs)
            return self._mark_gone(place, base, ours)
        if ours is ABSENT:
            if base is ABSENT:
                return self.take(place, ours, theirs)
            if self._has_other_request(place, base, theirs):
                what = f"{name_of(symbol_in(key))} is not here, and has changed in the capture"
                self.mark(place, what)
                return MergedValue(ABSENT, self.fingerprinter.of(theirs, place))
            return MergedValue(ABSENT, base)
        if key in self._was_gone:
            self.returned.append(named(place))
        return self.mapping(place, base, ours, theirs)

    def _has_other_request(self, place: Place, base: Document, theirs: Document) -> bool:
        keys = (base | theirs).keys() - {"steps", "notes", "count", "share", "capture"}
        return not all(
            self.is_unchanged((*place, key), base.get(key, ABSENT), theirs.get(key, ABSENT))
            for key in keys
        )

    def _mark_gone(self, place: Place, base: Any, ours: Document) -> MergedValue:
        self.gone.append(str(place[-1]))
        if place[-1] not in self._was_gone:
            self.outcome.gone.append(label(place))
            self.comments.setdefault(named(place), []).append(GONE)
        base = Fingerprinter().of(ours, place) if base is ABSENT else base
        # No row of a timeline sends it any more.
        return MergedValue(
            *({k: side[k] for k in side if k not in ("count", "share")} for side in (ours, base))
        )

    def _steps(self, place: Place, *sides: list[Document]) -> MergedValue:
        base, ours, theirs = (_by_name(flattened(side), "step") for side in sides)
        was, mine, now = map(_entries, sides)
        merged = self._merge_named(place, base, ours, theirs)
        if self.is_ordered:
            mine = self._reordered(place, was, mine, now)
        values = {key: kept.value for key, kept in merged.items() if kept.value is not ABSENT}
        _insert(mine, now, values)
        bases = {key: kept.base for key, kept in merged.items() if kept.base is not ABSENT}
        if not self.is_ordered or not _crossed(was, now):
            now, was = was, now  # The same order, so the base keeps its own.
        now = [_Entry(keys, group and {}) for keys, group in now]
        _insert(now, [_Entry(keys, group and {}) for keys, group in was], bases)
        _insert(now, [_Entry([key], None) for key in ours], bases)
        return MergedValue(_written(mine, values), _written(now, bases))

    def _reordered(
        self, place: Place, was: list[_Entry], mine: list[_Entry], now: list[_Entry]
    ) -> list[_Entry]:
        moved = _crossed(was if self.has_base else mine, now)
        if not moved or not _crossed(mine, now):
            return mine
        if not self.has_base or _crossed(was, mine):
            first, second = (name_of(symbol_in(key)) for key in moved)
            self.mark(place, f"the capture now sends {second} before {first}")
            return mine
        self.outcome.changed.append(f"the order of {label(place)}")
        positions, ranks = _positions(now), [-1]
        for keys, _ in mine:  # A step that the capture lacks stays behind the one before it.
            ranks.append(min((positions[k] for k in keys if k in positions), default=ranks[-1]))
        ranked = sorted(zip(ranks[1:], mine, strict=True), key=lambda each: each[0])
        return [entry for _, entry in ranked]


def _by_name(items: Any, key: str) -> Document:
    return {} if items is ABSENT else {token(symbol_in(item[key])): item for item in items}


def _present(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if value is not ABSENT]


def _entries(steps: list[Document]) -> list[_Entry]:
    return [
        _Entry(list(_by_name(flattened([each]), "step")), each if "parallel" in each else None)
        for each in steps
    ]


def _positions(entries: list[_Entry]) -> dict[str, int]:
    return {key: position for position, (keys, _) in enumerate(entries) for key in keys}


def _crossed(one: list[_Entry], other: list[_Entry]) -> tuple[str, ...]:
    """Two steps that these send in opposite orders, if there are any."""
    here, there = _positions(one), _positions(other)
    pairs = combinations([key for key in here if key in there], 2)
    return next(((a, b) for a, b in pairs if here[a] < here[b] and there[a] > there[b]), ())


def _insert(entries: list[_Entry], source: list[_Entry], steps: Document) -> None:
    """Add those of `steps` that only `source` has, each after what it follows there.

    What was in flight together differs in each recording, so no step changes its group.
    """
    positions, previous = _positions(entries), ""
    for keys, group in source:
        mates = [positions[key] for key in keys if key in positions]
        if new := [key for key in keys if key in steps and key not in positions]:
            needed = {token(symbol) for key in new for symbol in used(steps[key])}
            ready = max((positions[key] for key in needed if key in positions), default=-1)
            if mates and entries[mates[0]].group is not None and mates[0] > ready:
                entries[mates[0]].tokens.extend(new)
            else:
                after = max([*mates, ready, positions.get(previous, -1)])
                entries.insert(after + 1, _Entry(new, group if len(new) > 1 else None))
            positions = _positions(entries)
        previous = max(
            (k for k in keys if k in positions), key=positions.__getitem__, default=previous
        )


def _written(entries: list[_Entry], steps: Document) -> list[Document]:
    written: list[Document] = []
    for keys, group in entries:
        if members := [steps[key] for key in keys if key in steps]:
            written += members if group is None else [group | {"parallel": members}]
    return written
