"""Paths that name one record by two values: `/topics/blue-kettles/17`, `/repos/acme/widgets`.

One of the two is the principal key, and the other follows it: set-up takes both from one item of
a list. That is unlike a parent, which is a record in its own right and has a list of its children.
"""

from __future__ import annotations

from itertools import islice, pairwise

from replaykit.correlate.records.model import RecordKey
from replaykit.correlate.records.nesting import mostly_single
from replaykit.correlate.table import CaptureTable, ReplyColumn, RequestField

_USES_READ = 5000  # Of each field. More would not change the answer.

Pair = tuple[RequestField, RequestField]


def join_compounds(table: CaptureTable, keys: list[RecordKey]) -> None:
    """Make one key of each such pair follow the other.

    If other fields of the follower name a record of their own, as `/users/acme` does, only the
    fields in these paths are split off as a new key, which is added to `keys`.
    """
    key_of = {place: key for key in keys for place in key.fields}
    neighbours: dict[tuple[RecordKey, RecordKey], list[Pair]] = {}
    for shape in table.shapes:
        in_path = [place for place in shape.fields.values() if place.segment and place in key_of]
        for first, second in pairwise(sorted(in_path, key=lambda place: place.segment)):
            neighbours.setdefault((key_of[first], key_of[second]), []).append((first, second))
    for (outer, inner), pairs in neighbours.items():
        if outer is inner or outer.principal or inner.principal:
            continue
        inners, outers = _partners(table, pairs)
        firsts = [first for first, _ in pairs]
        is_adjacent = all(second.segment == first.segment + 1 for first, second in pairs)
        if is_adjacent and len(pairs) == len(inner.fields) and mostly_single(inners):
            if len(inners) > len(outers) or len(firsts) < len(outer.fields):
                _follow(inner, outer, is_needed=False)
                continue
        if len(firsts) == len(outer.fields) and not outer.qualifier:
            _follow(outer, inner, is_needed=not mostly_single(outers))
        elif (columns := _shown_together(outer, inner)) or (
            is_adjacent and not _stands_alone(outer, firsts)
        ):
            outer.fields = [place for place in outer.fields if place not in firsts]
            keys.append(follower := RecordKey(firsts, columns))
            _follow(follower, inner, is_needed=not mostly_single(outers))


def _follow(follower: RecordKey, principal: RecordKey, is_needed: bool) -> None:
    follower.principal, follower.records = principal, principal.records
    if is_needed:
        principal.qualifier = follower


def _partners(
    table: CaptureTable, pairs: list[Pair]
) -> tuple[dict[int, set[int]], dict[int, set[int]]]:
    """The second values that go with each first one, and the other way round."""
    seconds: dict[int, set[int]] = {}
    firsts: dict[int, set[int]] = {}
    for first, second in pairs:
        for line, value, _ in islice(table.uses(first), _USES_READ):
            other = dict(table.mentions(line)).get(second)
            if other is not None and 200 <= table.status[line] < 400 and table.status[line] != 301:
                seconds.setdefault(value, set()).add(other)
                firsts.setdefault(other, set()).add(value)
    return seconds, firsts


def _stands_alone(outer: RecordKey, firsts: list[RequestField]) -> bool:
    """Whether a path names the outer record without the inner one, as `/repos/acme` would."""
    homes = {place.home for place in firsts}
    return any(place.home in homes and place not in firsts for place in outer.fields)


def _shown_together(outer: RecordKey, inner: RecordKey) -> list[ReplyColumn]:
    """Where lists show the outer key beside the inner one, if none is asked for by the outer."""
    lists = [column for column in inner.columns if column.in_list and column.shape.reads]
    asked_for = {place.shape for place in outer.fields}
    if any(column.shape in asked_for for column in lists) or len(outer.fields) < 2:
        return []
    return [
        column
        for column in outer.columns
        if any(column.shape is other.shape and column.is_beside(other) for other in inner.columns)
    ]
