"""Which keys lie inside another, and which value of its parent goes with each use of a key."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import islice

from msgspec import Struct

from replaykit.correlate.records.model import RecordKey
from replaykit.correlate.table import CaptureTable, Place, ReplyColumn, RequestField, Shape

IN_REQUEST = -1
_USES_READ = 5000  # Of each field. More would not change the answer.
_ROWS_READ = 30_000
# The share of uses that may come before any parent, since a session may begin before the capture.
_MOST_ORPHANS = 0.2


class Occurrence(Struct, frozen=True):
    """A key's value in a request or in its reply."""

    place: Place
    key: RecordKey
    value: int
    holder: int  # IN_REQUEST, or the number of the reply's item that holds it.


class Occurrences:
    """Reads the table's mentions and sightings as uses of keys."""

    def __init__(self, table: CaptureTable, keys: Sequence[RecordKey]) -> None:
        self._table, self.keys = table, keys
        self.of_field = {place: key for key in keys for place in key.fields}
        self._of_column: dict[ReplyColumn, list[RecordKey]] = {}
        for key in keys:
            for column in key.columns:
                self._of_column.setdefault(column, []).append(key)

    @property
    def shapes(self) -> set[Shape]:
        """Those whose requests or replies may hold a key."""
        return {place.shape for places in (self.of_field, self._of_column) for place in places}

    def sent(self, line: int) -> list[Occurrence]:
        keys = self.of_field
        return [
            Occurrence(place, keys[place], value, IN_REQUEST)
            for place, value in self._table.mentions(line)
            if place in keys
        ]

    def received(self, line: int) -> list[Occurrence]:
        return [
            Occurrence(seen.column, key, seen.value, seen.holder)
            for seen in self._table.sightings(line)
            for key in self._of_column.get(seen.column, ())
        ]

    def in_shape(self, shape: Shape) -> list[RecordKey]:
        """The keys that every request of a shape sends."""
        places = (place for place in shape.fields.values() if not place.is_optional)
        return [self.of_field[place] for place in places if place in self.of_field]


def beside(
    child: Occurrence, others: Sequence[Occurrence], keys: Sequence[RecordKey]
) -> Occurrence | None:
    """The use of one of these keys in the same item as `child`, or else in the request."""
    found = None
    for other in others:
        if other.key in keys:
            if other.holder == child.holder:
                return other
            found = found or (other if other.holder == IN_REQUEST else None)
    return found


def qualified(use: Occurrence, others: Sequence[Occurrence]) -> int:
    """A use's value, hashed together with its qualifier's if the key has one."""
    qualifier = use.key.qualifier and beside(use, others, [use.key.qualifier])
    return hash((use.value, qualifier.value)) if qualifier else use.value


def find_parents(table: CaptureTable, keys: Sequence[RecordKey], occurrences: Occurrences) -> None:
    """Set each key's `parent`: from the requests that send both, or else from its lists."""
    for key in (key for key in keys if not key.principal):
        companions: Counter[RecordKey] = Counter()
        for place in key.fields:
            if companion := _companion(place, key, occurrences):
                companions[companion] += place.count
        for parent, uses in companions.most_common(1):
            share = uses / sum(place.count for place in key.fields)
            if share >= 0.5 and not _is_inside(parent, key):
                _adopt(key, parent, share, table, occurrences)
    for key in (key for key in keys if not (key.principal or key.parent or key.is_own)):
        outer = _lister(key, occurrences)
        if outer and not _is_inside(outer, key) and _leads_to(outer, key, table, occurrences):
            key.parent = outer


def _lister(key: RecordKey, occurrences: Occurrences) -> RecordKey | None:
    """The innermost key that every list of this key needs as an argument."""
    shapes = {column.shape: None for column in key.columns if column.in_list and column.shape.reads}
    needs = [occurrences.in_shape(shape) for shape in shapes]
    shared = [other for each in needs[:1] for other in each if all(other in n for n in needs)]
    if key in shared:
        return None
    return next((each for each in reversed(shared) if not (each.principal or each.is_own)), None)


def _leads_to(
    parent: RecordKey, key: RecordKey, table: CaptureTable, occurrences: Occurrences
) -> bool:
    """Whether sessions reach each value of a key from one parent, which no path repeats.

    So it is with `/lessons?course=3` and then `/lessons/17`.
    """
    latest: dict[int, int] = {}
    parents: dict[int, set[int]] = {}
    children: dict[int, set[int]] = {}
    orphans = uses = 0
    for line in islice(table.lines(), _ROWS_READ):
        sent, session = occurrences.sent(line), table.session[line]
        latest.update((session, use.value) for use in sent if use.key is parent)
        for use in (each for each in (*sent, *occurrences.received(line)) if each.key is key):
            uses += use.holder == IN_REQUEST
            if session in latest:
                parents.setdefault(use.value, set()).add(latest[session])
                children.setdefault(latest[session], set()).add(use.value)
            else:
                orphans += use.holder == IN_REQUEST
    is_regular = orphans <= _MOST_ORPHANS * uses and len(children) > 1
    return is_regular and mostly_single(parents) and not mostly_single(children)


def _companion(place: RequestField, key: RecordKey, occurrences: Occurrences) -> RecordKey | None:
    """A field's likely parent: the nearest key before it in the path, or one its list needs."""
    others = [
        other
        for other in place.shape.fields.values()
        if occurrences.of_field.get(other, key) is not key
        and not occurrences.of_field[other].principal
    ]
    before = [o for o in others if o.segment and (o.segment < place.segment or not place.segment)]
    if before:
        return occurrences.of_field[max(before, key=lambda other: other.segment)]
    if place.in_query and place.shape.reads and not key.columns:  # As in ?forum=3&topic=17.
        fewer = (o for o in others if not o.is_optional and len(o.samples) < len(place.samples))
        return next((occurrences.of_field[other] for other in fewer), None)
    candidates = (occurrences.of_field[other] for other in others if not place.segment)
    return next((each for each in candidates if _lists_need(key, each, occurrences)), None)


def _lists_need(key: RecordKey, parent: RecordKey, occurrences: Occurrences) -> bool:
    lists = [column for column in key.columns if column.in_list and column.shape.reads]
    return bool(lists) and parent in occurrences.in_shape(lists[0].shape)


def _is_inside(key: RecordKey | None, other: RecordKey) -> bool:
    return key is not None and (key is other or _is_inside(key.parent, other))


def _adopt(
    key: RecordKey, parent: RecordKey, share: float, table: CaptureTable, occurrences: Occurrences
) -> None:
    """Make `parent` the key's parent, if their values are nested.

    `share` is the part of the key's uses that are sent with it.
    """
    parents: dict[int, set[int]] = {}
    children: dict[int, set[int]] = {}
    is_adjacent = in_path = False
    for place in key.fields:
        for line, value, _ in islice(table.uses(place), _USES_READ):
            use = Occurrence(place, key, value, IN_REQUEST)
            if table.succeeded(line) and (outer := beside(use, occurrences.sent(line), [parent])):
                parents.setdefault(value, set()).add(outer.value)
                children.setdefault(outer.value, set()).add(value)
                assert isinstance(outer.place, RequestField)
                in_path = in_path or bool(place.segment)
                is_adjacent = is_adjacent or outer.place.segment == place.segment - 1
    has_one_parent = mostly_single(parents)
    if is_adjacent and has_one_parent and mostly_single(children):
        return  # As in /t/blue-kettle/17: two names of one thing.
    is_logged = has_one_parent and not key.columns
    if not (in_path or is_logged or _lists_need(key, parent, occurrences)):
        return  # As in POST /projects/3/members {"user": 8}: the user does not lie in the project.
    if not in_path and len(children) > len(parents) and has_one_parent is False:
        return
    if has_one_parent or share >= 0.9:
        key.parent, key.is_scoped = parent, not has_one_parent


def mostly_single(groups: dict[int, set[int]]) -> bool:
    """Whether nearly every value has just one partner."""
    return sum(len(group) > 1 for group in groups.values()) <= 0.02 * len(groups)
