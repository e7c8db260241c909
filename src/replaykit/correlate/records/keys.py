"""Which fields name records, and which of them take the same values."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from itertools import combinations
from typing import Generic, TypeVar

from replaykit.correlate.entities import is_id_name, same_entity
from replaykit.correlate.links.request_values import SECRET_ROLES
from replaykit.correlate.records.evidence import (
    RecordEvidence,
    agree,
    entity,
    is_distinctive,
    points_at,
)
from replaykit.correlate.records.model import RecordKey
from replaykit.correlate.table import ANY, CaptureTable, ReplyColumn, RequestField
from replaykit.detect.inner import kind_of
from replaykit.detect.names import Role, field_role
from replaykit.detect.values import Kind

Member = TypeVar("Member", bound=Hashable)

_MAX_KEY_FIELDS = 400  # Every two are compared, so this bounds the time.
_LEAST_VALUES = 4  # Fewer values than this may match a list by chance.
_NEVER_KEYS = (Kind.DATE, Kind.VERSION, Kind.DECIMAL, Kind.COORDINATE, Kind.JWT, Kind.IP)
# A field of such a role is a key only if it is named like an id.
_TYPED = (Role.FREE_TEXT, Role.AMOUNT, Role.TIME, Role.PERSONAL, Role.SENSITIVE)


class Groups(Generic[Member]):
    """Disjoint sets that keep their members in order."""

    def __init__(self, members: Iterable[Member]) -> None:
        self.of = {member: [member] for member in members}

    def join(self, one: Member, other: Member) -> None:
        mine, theirs = self.of[one], self.of[other]
        if mine is not theirs:
            mine += theirs
            self.of.update(dict.fromkeys(theirs, mine))

    def all(self) -> list[list[Member]]:
        return list({id(group): group for group in self.of.values()}.values())


def find_keys(
    table: CaptureTable, evidence: RecordEvidence, taken: Collection[RequestField]
) -> list[RecordKey]:
    """`taken` are the fields that are known to be something else, such as cursors."""
    possible = [place for place in table.fields if place not in taken and _may_be_key(place)]
    possible.sort(key=lambda place: -place.count)
    # A field that takes the session's own user id is a key apart. It is one of the users' ids, but
    # the target would refuse any other user's.
    own: dict[ReplyColumn, list[RequestField]] = {}
    for place in list(possible):
        is_last = ANY not in place.shape.segments[place.segment + 1 :]
        is_alone = all(other.home != place.home or other is place for other in possible)
        if place.segment and (is_last or is_alone) and (column := evidence.own_column(place)):
            own.setdefault(column, []).append(place)
            possible.remove(place)
    seeds = [place for place in possible if _names_records(place, evidence)][:_MAX_KEY_FIELDS]
    known = set(seeds)
    echoes = [p for p in possible if p not in known and _repeats_a_key(p, known, evidence)]
    groups = Groups([*seeds, *echoes[:_MAX_KEY_FIELDS]])
    for one, other in combinations(groups.of, 2):
        if _take_the_same_values(one, other, evidence):
            groups.join(one, other)
    keys = [RecordKey(fields, _columns(fields, table, evidence)) for fields in groups.all()]
    return keys + [RecordKey(fields, [column], is_own=True) for column, fields in own.items()]


def _may_be_key(place: RequestField) -> bool:
    kinds = [kind_of(text) for text in place.samples.values()]
    if place.role in SECRET_ROLES or sum(kind in _NEVER_KEYS for kind in kinds) * 2 > len(kinds):
        return False
    if place.segment:  # As in /page/2 and /api/1/.
        is_version = place.name.lower() in ("api", "v") and len(kinds) < 3
        return field_role(place.name) is not Role.AMOUNT and not is_version
    return place.role not in _TYPED or is_id_name(place.name)


def _lists(place: RequestField, evidence: RecordEvidence) -> list[ReplyColumn]:
    """The columns of lists from which sessions took a field's values."""
    return [c for c in evidence.columns(place) if c.in_list and c.is_unique and c.shape.reads]


def _names_records(place: RequestField, evidence: RecordEvidence) -> bool:
    if place.segment:
        return True
    is_id = place.role in (Role.ID, Role.USERNAME) or is_id_name(place.name)
    if lists := _lists(place, evidence):
        if place.is_integer and place.count < _LEAST_VALUES and not is_id:
            return any(agree(place, column) for column in lists)  # So few may match by chance.
        # A title that a client read and sent back is data of a record, and no name for it.
        is_named = any(is_id_name(column.name) for column in lists)
        is_opaque = place.role is Role.NONE and not any(" " in t for t in place.samples.values())
        return is_id or is_named or is_opaque or ">path." in place.address
    if not place.shape.reads or evidence.columns(place):
        return False
    # A log has no lists to go by. In `/view.php?t=17`, a number that is never left out is a key.
    is_required = place.in_query and place.is_integer and not place.is_optional
    is_unnamed = is_required and place.role is Role.NONE and not evidence.has_replies(place)
    is_repeated = _LEAST_VALUES <= len(place.samples) < 0.9 * place.count
    return (is_id and len(place.samples) > 1) or (is_unnamed and is_repeated)


def _repeats_a_key(place: RequestField, keys: set[RequestField], evidence: RecordEvidence) -> bool:
    """Whether sessions often send in this field what they had sent in a key's field."""
    return any(
        held in keys and evidence.share(place, held) >= 0.3 for held in evidence.sources(place)
    )


def _take_the_same_values(one: RequestField, other: RequestField, evidence: RecordEvidence) -> bool:
    if one.is_integer != other.is_integer:
        return False
    if one.shape is other.shape and one.segment and other.segment:
        return False
    for mine, theirs in ((one, other), (other, one)):
        if theirs in evidence.sources(mine) and evidence.share(mine, theirs) >= 0.15:
            return True
    if set(evidence.columns(one)) & set(evidence.columns(other)):
        return _best_columns(one, evidence) & _best_columns(other, evidence) != set()
    if _come_from_other_lists(one, other, evidence):
        return False
    if one.home and one.home == other.home:
        return True
    if is_distinctive(one) and is_distinctive(other) and not one.is_integer:
        return evidence.overlap(one, other) >= 0.3
    return same_entity(entity(one), entity(other)) and evidence.overlap(one, other) >= 0.3


def _best_columns(place: RequestField, evidence: RecordEvidence) -> set[ReplyColumn]:
    """Those of its columns that explain about as many values as the best one of their reply."""
    columns = evidence.columns(place)
    return {
        column
        for column in columns
        if evidence.share(place, column)
        >= 0.8 * max(evidence.share(place, c) for c in columns if c.shape is column.shape)
    }


def _come_from_other_lists(
    one: RequestField, other: RequestField, evidence: RecordEvidence
) -> bool:
    """Whether each field has a personal list of its own, and so is a key of its own.

    A buyer's orders and a seller's orders share their ids, but no account lists both.
    """
    has_lists = _lists(one, evidence) and _lists(other, evidence)
    return bool(has_lists) and evidence.is_personal(one) and evidence.is_personal(other)


def _columns(
    fields: list[RequestField], table: CaptureTable, evidence: RecordEvidence
) -> list[ReplyColumn]:
    """The columns that sessions drew on, then others that hold the same values."""
    hits: dict[ReplyColumn, int] = {}
    for place in fields:
        best = _best_columns(place, evidence)
        for column in evidence.columns(place):
            if column in best:
                hits[column] = hits.get(column, 0) + evidence.sources(place)[column]
    drawn_on = sorted(hits, key=lambda column: -hits[column])
    is_listed = any(column.in_list and column.shape.reads for column in drawn_on)
    if is_listed and all(map(evidence.is_personal, fields)):
        return drawn_on
    others = [
        column
        for column in table.columns
        if column not in hits and any(_holds(column, place, evidence) for place in fields)
    ]
    return drawn_on + sorted(others, key=lambda column: -len(evidence.values[column]))


def _holds(column: ReplyColumn, place: RequestField, evidence: RecordEvidence) -> bool:
    """Whether a column holds a field's values, though no session was seen to take one from it."""
    if column.points_at:
        route = (column.extractor.route or "").split("/")
        at = column.extractor.url_segment or 0
        is_number = [*filter(None, route)][at : at + 1] == ["{int}"]
        return points_at(column, place) and (not place.segment or is_number == place.is_integer)
    if not evidence.values[column] or evidence.overlap(column, place) < 0.3:
        return False
    if is_distinctive(place) and not place.is_integer:
        return True
    return is_id_name(column.name) and same_entity(entity(column), entity(place))
