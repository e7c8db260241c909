"""Records of a shared kind that are also somebody's own, as a seller's products are.

Anyone may read a product, but only its seller may change it. If the app has a list of a person's
own ones, those become a second kind, which set-up lists for each account. So does whatever lies
inside them.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from replaykit.correlate.records.model import Listing, RecordKind, Records
from replaykit.correlate.records.nesting import Occurrences
from replaykit.correlate.records.numbering import record_of
from replaykit.correlate.table import CaptureTable

_LEAST_OWNERS = 4  # With fewer people, different choices may be chance.
_MOSTLY = 0.8  # The share of uses that must be of records which only one person took from the list.


def split_owned(table: CaptureTable, occurrences: Occurrences, records: Records) -> None:
    """Add a kind `own_NAME` for each kind that has a list of a person's own records."""
    for kind in list(records.kinds):
        if kind.parent or kind.search or kind.is_personal or len(kind.lists) < 2:
            continue
        for listing in kind.lists:
            if any(place in records.keys for place in listing.shape.fields.values()):
                continue  # Its arguments explain why people are shown different records.
            if owners := _owners(table, occurrences, kind, listing):
                kind.lists.remove(listing)
                kind.owners = owners
                own = _twin(kind, None, records)
                own.lists, own.is_owned = [listing], True
                break


def _owners(
    table: CaptureTable, occurrences: Occurrences, kind: RecordKind, listing: Listing
) -> dict[int, int]:
    """The person who owns each record, if a list shows each person only their own.

    That is so if people go on from the same request to different records.
    """
    if not listing.columns:
        return {}
    takers: dict[int, Counter[int]] = {}
    shown: dict[int, int] = {}  # For each session that has just read the list, its line.
    for line in table.lines():
        session = table.session[line]
        if table.shape(line) is listing.shape:
            shown[session] = line
        elif listed := shown.pop(session, 0):
            sent, values = occurrences.sent(line), {seen.value for seen in table.sightings(listed)}
            for use in (each for each in sent if each.key.kind is kind and not each.key.principal):
                is_shown = use.value in values or not table.has_reply[listed]
                if is_shown and (record := record_of(use, sent)) is not None:
                    takers.setdefault(record, Counter())[table.person(line)] += 1
    owners = {record: next(iter(people)) for record, people in takers.items() if len(people) == 1}
    uses = sum(people.total() for people in takers.values())
    is_own = sum(takers[record].total() for record in owners) >= _MOSTLY * uses
    if not is_own or len(set(owners.values())) < _LEAST_OWNERS or _is_shared(table, listing):
        return {}
    return _with_other_uses(table, occurrences, kind, owners)


def _is_shared(table: CaptureTable, listing: Listing) -> bool:
    """Whether the replies show one record to many people."""
    lines = [line for line in table.lines() if table.shape(line) is listing.shape]
    column = list(listing.columns.values())[-1]
    viewers: dict[int, set[int]] = {}
    for line in lines:
        for seen in table.sightings(line):
            if seen.column is column:
                viewers.setdefault(seen.value, set()).add(table.person(line))
    if sum(table.has_reply[line] for line in lines) >= _LEAST_OWNERS:
        return sum(len(people) > 1 for people in viewers.values()) > len(viewers) / 2
    # A few people may well pick different items of one long page.
    return len({table.person(line) for line in lines}) < 2 * table.results[lines[0]] / 3


def _with_other_uses(
    table: CaptureTable, occurrences: Occurrences, kind: RecordKind, owners: dict[int, int]
) -> dict[int, int]:
    """Add the owners of records that were used without reading the list first.

    Their sessions read it before the capture. Only fields that mostly take owned records count.
    """
    users: dict[int, set[int]] = {}
    fields: dict[object, list[int]] = {}
    for line in table.lines():
        sent = occurrences.sent(line)
        for use in (each for each in sent if each.key.kind is kind and not each.key.principal):
            if (record := record_of(use, sent)) is not None:
                users.setdefault(record, set()).add(table.person(line))
                fields.setdefault(use.place, []).append(record)
    for used in fields.values():
        if sum(record in owners for record in used) >= len(used) / 2:
            owners |= {record: min(users[record]) for record in used if len(users[record]) == 1}
    return owners


def _twin(kind: RecordKind, parent: RecordKind | None, records: Records) -> RecordKind:
    """Copy a kind, and those inside it, as `own_NAME`."""
    twin = replace(kind, name=f"own_{kind.name}", parent=parent, keys=[], owners={})
    for key in kind.keys:
        key.own = replace(key)
        key.own.kind = twin
        twin.keys.append(key.own)
    children = [other for other in records.kinds if other.parent is kind]
    records.kinds.append(twin)
    for child in children:
        _twin(child, twin, records)
    return twin
