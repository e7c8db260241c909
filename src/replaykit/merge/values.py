"""The three-way merge of mappings, lists and scalars, all under the file's own names."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Final, NamedTuple

from replaykit.fields.node import Number
from replaykit.merge.fingerprints import (
    OWN_STEP_KEYS,
    Fingerprint,
    Fingerprinted,
    Fingerprinter,
    fingerprint_of,
    in_step,
    is_sample,
    without_symbols,
)
from replaykit.merge.masks import Masks
from replaykit.merge.outcome import CONFLICT, Merged, label, named
from replaykit.merge.symbols import SYMBOL, name_of, symbol_in, used, with_names
from replaykit.workload.syntax.dump import dump_inline
from replaykit.workload.syntax.editing import Document, Place

ABSENT: Final[Any] = object()
_BODIES: Final = ("json", "form", "multipart", "text", "body_file", "body_missing")
# Import leaves these keys out when they are empty.
_FIELD_LISTS: Final = ("headers", "headers_from_here", "query", "form", "cookies")
_SETS: Final = (("notes",), ("expect", "outline"), ("without",))
# Each recording has other delays. The file's stay.
_PACES: Final = (("read_for",), ("until", "every"), ("until", "within"))
# Without a base, the new import wins in the first of these, and the file in the second.
_FIGURES: Final = ("replaykit", "source", "timeline")
_SETTINGS: Final = ("name", "load", "overridable", "failure")
_SHARE_DRIFT: Final = 0.1
_REFERENCE: Final = re.compile(r"<<[a-z]+\.(?:<<@[^>]+>>|[^<>])+>>")


class MergedValue(NamedTuple):
    """What the file gets, and what the next update has for its base."""

    value: Any
    base: Any


class Requirements(NamedTuple):
    """What a round of the merge must respect, for its result to load. Earlier rounds find it."""

    symbols: Collection[str]  # They are used, so their definitions stay or come back.
    removed_steps: Collection[str]  # What is new cannot use these.
    stand_ins: Mapping[str, str]  # The file's stand-in for each of the new import's.


class ValueMerger:
    def __init__(
        self,
        fingerprinter: Fingerprinter,
        base: Fingerprinted | None,
        needs: Requirements,
        withdrawn: Masks,
    ) -> None:
        self._withdrawn = withdrawn
        self.fingerprinter, self.needs, self.has_base = fingerprinter, needs, base is not None
        self._stand_in_keys = set(base.stand_in_keys if base else ())
        self._plain = Fingerprinter()
        self.outcome = Merged(had_base=self.has_base)
        self.comments: dict[Place, list[str]] = {}
        self.counterparts: set[tuple[str, str]] = set()

    def merge(self, place: Place, base: Any, ours: Any, theirs: Any) -> MergedValue:
        inner = in_step(place)
        if _is_delay(place) or (inner in _PACES and ABSENT not in (ours, theirs)):
            return MergedValue(ours, base)
        if not self.has_base and base is ABSENT and ours is not ABSENT:
            if (
                place[0] in _FIGURES
                or inner in (("count",), ("share",), ("row",))
                or _has_slot(ours)
            ):
                base = self._plain.of(ours, place)
        # The user may have removed an expectation, or changed the value that it would look for.
        is_new_check = inner[:1] == ("expect",) and (ours is ABSENT or inner in _SETS)
        if not self.has_base and (place[0] in _SETTINGS or is_new_check):
            return MergedValue(ours, self._fingerprints(theirs, place))
        if _is_share(place) and isinstance(theirs, dict) and self.is_unedited(base, ours):
            return self._whole(place, base, ours, theirs)  # They have to add up.
        sides = [side for side in (base, ours, theirs) if side is not ABSENT]
        if all(isinstance(side, dict) for side in sides):
            if ABSENT not in (ours, theirs):
                return self.mapping(place, base, ours, theirs)
            if _lists_entries(place, sides):
                filled: list[Any] = [{} if s is ABSENT else s for s in (base, ours, theirs)]
                value, fingerprints = self.mapping(place, *filled)
                return MergedValue(
                    value or (ours if ours == {} else ABSENT), fingerprints or ABSENT
                )
        if all(isinstance(side, list) for side in sides):
            if inner in _SETS:
                return self._set(place, base, ours, theirs)
            is_by_item = place[2:] != ("header_order",) and ABSENT not in (ours, theirs)
            if is_by_item and len({len(side) for side in sides}) == 1:
                bases = [ABSENT] * len(ours) if base is ABSENT else base
                items = enumerate(zip(bases, ours, theirs, strict=True))
                merged = [self.merge((*place, position), *item) for position, item in items]
                return MergedValue([each.value for each in merged], [each.base for each in merged])
        return self._whole(place, base, ours, theirs)

    def mapping(self, place: Place, base: Any, ours: Document, theirs: Document) -> MergedValue:
        base = {} if base is ABSENT else base
        theirs = self._under_old_keys(place, base if self.has_base else ours, theirs)
        order = list(ours)
        if in_step(place)[:1] in [(key,) for key in (*_BODIES, *_FIELD_LISTS)]:
            order = self._field_order(place, base, ours, theirs)
        value, fingerprints = {}, {}
        for key in interleaved(interleaved(order, theirs), base):
            sides = [side.get(key, ABSENT) for side in (base, ours, theirs)]
            if self._is_second_body((*place, key), base, ours, theirs):
                kept = self.conflict((*place, key), ABSENT, theirs[key])
            else:
                kept = self.merge((*place, key), *sides)
            value[key], fingerprints[key] = kept
        return MergedValue(
            {key: item for key, item in value.items() if item is not ABSENT},
            {
                key: fingerprints[key]
                for key in interleaved(theirs, base)
                if fingerprints[key] is not ABSENT
            },
        )

    def _field_order(self, place: Place, base: Document, ours: Document, theirs: Document) -> Any:
        """The order of fields goes on the wire, so the capture's wins if the user kept the old."""
        was, mine, now = (
            [key for key in side if key in base and key in ours and key in theirs]
            for side in (base, ours, theirs)
        )
        if mine != was or now == was:
            return list(ours)
        self.outcome.changed.append(f"the order of {label(place)}")
        return interleaved(now, ours)

    def _is_second_body(self, place: Place, base: Any, ours: Document, theirs: Document) -> bool:
        key = str(place[-1])
        if in_step(place) != (key,) or key not in _BODIES or key in ours or key in base:
            return False
        others = (each for each in _BODIES if each in ours and each not in theirs)
        return any(not self.is_unedited(base.get(each, ABSENT), ours[each]) for each in others)

    def _whole(self, place: Place, base: Any, ours: Any, theirs: Any) -> MergedValue:
        is_needed = _is_definition(place[-1]) and symbol_in(str(place[-1])) in self.needs.symbols
        if is_needed and theirs is ABSENT:
            return MergedValue(ours, base)
        if is_needed and ours is ABSENT:
            return self.take(place, ours, theirs)
        is_unedited = self.is_unedited(base, ours)
        if self.is_unchanged(place, base, theirs):
            if is_unedited and isinstance(ours, str) and ours != theirs:
                self.counterparts.update(self.fingerprinter.masks.counterparts(theirs, ours))
            return MergedValue(ours, base)
        if is_unedited:
            if _is_share(place) and _is_near(ours, theirs):
                return MergedValue(ours, base)
            if self._has_only_other_links(place, base, ours, theirs):
                return self._relinked(place, ours, theirs)
            return self.take(place, ours, theirs)
        if self._agree(ours, theirs, loosely=base is ABSENT) or (
            base is ABSENT and is_sample(place)
        ):
            if isinstance(ours, str) and ours != theirs:
                self.counterparts.update(self.fingerprinter.masks.counterparts(theirs, ours))
            return MergedValue(ours, self._fingerprints(theirs, place))
        return self.conflict(place, ours, theirs)

    def _has_only_other_links(self, place: Place, base: Any, ours: Any, theirs: Any) -> bool:
        """Whether a text differs in its references, and otherwise only in its stand-ins."""
        if not (isinstance(ours, str) and isinstance(theirs, str)):
            return False
        if not 0 < len(_REFERENCE.findall(ours)) == len(_REFERENCE.findall(theirs)):
            return False
        return self.is_unchanged(place, base, _with_references_of(ours, theirs))

    def _relinked(self, place: Place, ours: str, theirs: str) -> MergedValue:
        """The file's text and stand-ins, with the new import's references."""
        if (taken := self.take(place, ours, theirs)).value is ours:
            return taken  # A conflict.
        value = _with_references_of(theirs, ours)
        exact, fingerprint = fingerprint_of(value).exact, self.fingerprinter.of(theirs, place)
        return MergedValue(value, exact + fingerprint[len(exact) :])

    def _set(self, place: Place, base: Any, ours: Any, theirs: Any) -> MergedValue:
        was, mine, now = (list[Any]() if side is ABSENT else side for side in (base, ours, theirs))
        old = {Fingerprint.parse(each).exact for each in was}

        def is_old(item: Any) -> bool:
            return Fingerprint.parse(self._plain.of(item, place)).exact in old

        if self.is_unchanged(place, base, theirs):
            return MergedValue(ours, base)
        stays = [item for item in mine if item in now or not is_old(item)]
        value = interleaved(stays, [item for item in now if item in mine or not is_old(item)])
        if value != mine:
            self.outcome.changed.append(label(place))
        return MergedValue(value or ABSENT, self._fingerprints(theirs, place))

    def take(self, place: Place, ours: Any, theirs: Any) -> MergedValue:
        if theirs is ABSENT:
            self.outcome.removed.append(label(place))
            return MergedValue(ABSENT, ABSENT)
        if removed := sorted(used(theirs) & {*self.needs.removed_steps}):
            why = f", which needs the step {name_of(removed[0])} that is not here"
            return self.conflict(place, ours, theirs, why)
        (self.outcome.added if ours is ABSENT else self.outcome.changed).append(label(place))
        theirs = self.with_old_stand_ins(theirs, place)
        return MergedValue(theirs, self.fingerprinter.of(theirs, place))

    def conflict(self, place: Place, ours: Any, theirs: Any, why: str = "") -> MergedValue:
        """The file's side stays, and the capture's is written above it."""
        key = named(place)[-1]
        name = f"item {key + 1}" if isinstance(key, int) else dump_inline(key)
        if theirs is ABSENT:
            what = f"the capture no longer has {name}"
        else:
            value = dump_inline(with_names(self.with_old_stand_ins(theirs, place)))
            what = f"the capture now has {name}: {value}{why}"
        self.mark(place, what)
        return MergedValue(ours, self._fingerprints(theirs, place))

    def mark(self, place: Place, what: str) -> None:
        self.outcome.conflicts.append(label(place))
        self.comments.setdefault(named(place), []).append(f"{CONFLICT}: {what}")

    def with_old_stand_ins(self, value: Any, place: Place) -> Any:
        """A value that the file already has a stand-in for gets that one in new steps too."""
        inner = in_step(place)
        if not self.needs.stand_ins or _is_imports_wording(inner):
            return value
        if isinstance(value, dict):
            if "parallel" in value and not inner:
                return value | {"parallel": self.with_old_stand_ins(value["parallel"], place[:3])}
            return {k: self.with_old_stand_ins(item, (*place, k)) for k, item in value.items()}
        if isinstance(value, list):
            return [self.with_old_stand_ins(item, (*place, n)) for n, item in enumerate(value)]
        if not (isinstance(value, str) and (inner or "stand_ins" in place)):
            return value
        swapped = self.fingerprinter.masks.swapped(value, self.needs.stand_ins)
        if isinstance(value, Number):
            return Number(swapped) if swapped.isdigit() and swapped[0] != "0" else value
        return swapped

    def is_unedited(self, base: Any, ours: Any) -> bool:
        if isinstance(base, dict) and isinstance(ours, dict):
            return base.keys() == ours.keys() and all(
                self.is_unedited(base[k], ours[k]) for k in base
            )
        if isinstance(base, list) and isinstance(ours, list):
            return len(base) == len(ours) and all(map(self.is_unedited, base, ours))
        if not isinstance(base, str) or ours is ABSENT or isinstance(ours, dict | list):
            return base is ours
        was, now = Fingerprint.parse(base), fingerprint_of(ours)
        return (was.exact, was.symbols) == (now.exact, now.symbols)

    def is_unchanged(self, place: Place, base: Any, theirs: Any) -> bool:
        """Whether the new import says what the last did, but for stand-ins and delays."""
        if _is_delay(place) or (in_step(place) in _PACES and ABSENT not in (base, theirs)):
            return True
        if isinstance(base, dict) and isinstance(theirs, dict):
            theirs = self._under_old_keys(place, base, theirs)
            return all(
                self.is_unchanged((*place, key), base.get(key, ABSENT), theirs.get(key, ABSENT))
                for key in base | theirs
            )
        if isinstance(base, list) and isinstance(theirs, list):
            items = enumerate(zip(base, theirs, strict=False))
            same = (self.is_unchanged((*place, position), *item) for position, item in items)
            return len(base) == len(theirs) and all(same)
        if not isinstance(base, str) or theirs is ABSENT or isinstance(theirs, dict | list):
            return base is theirs
        return Fingerprint.parse(base).is_like(
            Fingerprint.parse(self.fingerprinter.of(theirs, place))
        )

    def _agree(self, ours: Any, theirs: Any, loosely: bool) -> bool:
        """`loosely`, any text agrees with a stand-in, unless it is known to be a captured value."""
        if ABSENT in (ours, theirs):
            return ours is theirs
        if dump_inline(ours) == dump_inline(theirs):
            return True
        if not (loosely and isinstance(ours, str) and isinstance(theirs, str)):
            return False
        is_alike = self.fingerprinter.masks.fits(without_symbols(theirs), without_symbols(ours))
        return is_alike and used(theirs) <= used(ours) and not self._withdrawn.masked(ours)

    def _under_old_keys(self, place: Place, old: Document, theirs: Document) -> Document:
        """Keys can be stand-ins too. They are paired in their order."""
        new_keys = [key for key in theirs if self.fingerprinter.is_stand_in_key(key, place)]
        if self.has_base:
            new_keys = [key for key in new_keys if key not in old or key in self._stand_in_keys]
            old_keys = [key for key in old if key in self._stand_in_keys]
        else:
            old_keys = list(old) if new_keys else []
        fixed = theirs.keys() - new_keys
        pairs = dict(zip(new_keys, (key for key in old_keys if key not in fixed), strict=False))
        if not pairs or len({pairs.get(key, key) for key in theirs}) < len(theirs):
            return theirs
        return {pairs.get(key, key): item for key, item in theirs.items()}

    def _fingerprints(self, theirs: Any, place: Place) -> Any:
        return ABSENT if theirs is ABSENT else self.fingerprinter.of(theirs, place)


def interleaved(order: Iterable[Any], other: Iterable[Any]) -> list[Any]:
    """`order`, with each item that only `other` has after the one that precedes it there."""
    items = list(order)
    known, following = set(items), dict[Any, list[Any]]()
    previous = ABSENT
    for item in other:
        if item in known:
            previous = item
        else:
            following.setdefault(previous, []).append(item)
    rest = (each for item in items for each in (item, *following.pop(item, ())))
    return [*following.get(ABSENT, ()), *rest]


def _with_references_of(source: str, text: str) -> str:
    references = iter(_REFERENCE.findall(source))
    return _REFERENCE.sub(lambda _: next(references), text)


def _is_delay(place: Place) -> bool:
    return in_step(place) == ("think",) or (place[0], place[2:]) == ("chains", ("start",))


def _is_imports_wording(inner: Place) -> bool:
    """For a place in a step. What it sends, and what it looks for in the reply, can be data."""
    if inner[:1] == ("capture",):
        return len(inner) > 2 and inner[2] not in ("where", "near")
    if inner[:1] == ("expect",):
        return len(inner) > 1 and inner[1] in ("status", "content_type", "outline", "no_html")
    return bool(inner) and inner[0] in OWN_STEP_KEYS


def _is_definition(key: object) -> bool:
    return bool(SYMBOL.fullmatch(str(key)))


def _lists_entries(place: Place, sides: list[Document]) -> bool:
    """Whether the mapping is only a list of things, each of which stands by itself."""
    if place == ("failure",) or (place[-1] in _FIELD_LISTS and len(in_step(place)) < 2):
        return True
    return any(sides) and all(_is_definition(key) for side in sides for key in side)


def _has_slot(value: Any) -> bool:
    return isinstance(value, str) and "<<row." in value


def _is_share(place: Place) -> bool:
    inner = in_step(place) or place[2:]  # A chain has slots too.
    return inner == ("share",) or (inner[:1], inner[2:3]) == (("row",), ("from",))


def _is_near(ours: Any, theirs: Any) -> bool:
    """One more request moves every share of a timeline a little."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(_is_near(ours[k], theirs[k]) for k in ours)
    try:
        old, new = (float(side.removesuffix("%")) for side in (ours, theirs))
    except (AttributeError, ValueError):
        return False
    return abs(old - new) <= _SHARE_DRIFT * old
