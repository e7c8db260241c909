"""Gives each record its number. Values that are aliases get the same one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from replaykit.bulk.columns import (
    NONE,
    Coded,
    Ints,
    among,
    distinct,
    groups,
    ints,
    picked,
    previous,
    run_starts,
)
from replaykit.correlate.records.aliases import AliasPair, pairs_in
from replaykit.correlate.records.model import NO_PARENT, RecordKey, RecordKind
from replaykit.correlate.records.nesting import Occurrence, Occurrences, beside, qualified
from replaykit.correlate.records.sent import SentValues
from replaykit.correlate.table import CaptureTable, ReplyColumn, RequestField

_NOT_FOUND = (404, 410)


def parent_of(use: Occurrence, others: Sequence[Occurrence]) -> int:
    """The number of the record that a use lies in, if its exchange shows that."""
    parent = use.key.kind.parent
    outer = parent and beside(use, others, parent.keys)
    record = record_of(outer, others) if outer else None
    return NO_PARENT if record is None else record


def identity_of(use: Occurrence, others: Sequence[Occurrence]) -> int:
    """A hash that is equal for the uses of one key that name the same record.

    Issue 1 of two projects has two identities, and a follower has that of its principal.
    """
    key = use.key
    if key.principal:
        principal = beside(use, others, [key.principal])
        return identity_of(principal, others) if principal else 0
    value = qualified(use, others) if key.qualifier else use.value
    return hash((value, parent_of(use, others))) if key.is_scoped else value


def record_of(use: Occurrence, others: Sequence[Occurrence]) -> int | None:
    """The number of the record that a use names. None if it names none, as after a 404."""
    return use.key.records.get(identity_of(use, others))


def number_records(
    table: CaptureTable,
    kinds: Sequence[RecordKind],
    occurrences: Occurrences,
    aliases: Sequence[AliasPair],
) -> None:
    """Number all records. One is told by its parent's number, so parents come first."""
    for depth in sorted({kind.depth for kind in kinds}):
        own = [alias for alias in aliases if alias.first_key.kind.depth == depth]
        _number(table, depth, occurrences, _same_records(table, occurrences, own))


def _same_records(
    table: CaptureTable, occurrences: Occurrences, aliases: Sequence[AliasPair]
) -> dict[RecordKey, dict[int, int]]:
    """For each key, a group number for each value that has an alias.

    The values of one record share a group. A value stays with the first partner that it had.
    """
    groups: dict[RecordKey, dict[int, int]] = {}
    filled: dict[RecordKey, set[int]] = {}  # The groups that have a value of each key.
    keys = {key for alias in aliases for key in (alias.first_key, alias.second_key)}

    def identify(use: Occurrence, others: Sequence[Occurrence]) -> int | None:
        return identity_of(use, others) if use.key in keys else None

    def add(key: RecordKey, value: int, group: int) -> None:
        if value not in groups.setdefault(key, {}) and group not in filled.setdefault(key, set()):
            groups[key][value] = group
            filled[key].add(group)

    at_once = {alias for alias in aliases if not alias.in_turn}
    lines = table.lines_of({alias.first.shape for alias in at_once})
    if all(isinstance(each.second, ReplyColumn) for each in at_once):
        lines = (line for line in lines if table.has_reply[line])
    pairs = (
        pair[:3] for pair in pairs_in(table, occurrences, lines, identify) if pair[0] in at_once
    )
    in_turn = [alias for alias in aliases if alias.in_turn]
    for alias, first, second in chain(pairs, _pairs_in_turn(table, occurrences, in_turn, keys)):
        one, other = alias.first_key, alias.second_key
        group = groups.get(one, {}).get(first, groups.get(other, {}).get(second, first))
        add(one, first, group)
        add(other, second, group)
    return groups


def _pairs_in_turn(
    table: CaptureTable,
    occurrences: Occurrences,
    aliases: Sequence[AliasPair],
    keys: set[RecordKey],
) -> Iterator[tuple[AliasPair, int, int]]:
    """The pairs of values that sessions sent in two requests in a row, for these aliases."""
    latest = np.zeros(len(table.people), np.int64)
    for span in table.spans() if aliases else ():
        sent = SentValues(table, span[table.successes(span)], occurrences.of_field)
        lines = sent.line[np.array([key in keys for key in sent.keys], bool)[sent.key]]
        lines = lines[run_starts(lines)]
        sessions = table.at(table.session, lines)
        earlier = np.where((before := previous(sessions)) == NONE, latest[sessions], lines[before])
        latest[sessions] = lines
        sides = [
            SentValues(table, each[earlier > 0], occurrences.of_field) for each in (earlier, lines)
        ]
        found: list[list[Ints]] = []
        for number, alias in enumerate(aliases):
            assert isinstance(alias.first, RequestField)
            assert isinstance(alias.second, RequestField)
            firsts, seconds = sides[0].of(alias.first), sides[1].of(alias.second)
            rows, one, other = np.intersect1d(
                sides[0].row[firsts], sides[1].row[seconds], return_indices=True
            )
            values = sides[0].identities(firsts[one]), sides[1].identities(seconds[other])
            found.append([rows, np.full(len(rows), number), *values])
        rows, *pairs = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(rows, kind="stable")
        order = order[distinct(*(column[order] for column in pairs))[0]]
        numbers, *sent_values = (column[order] for column in pairs)
        yield from zip(picked(aliases, numbers), *(v.tolist() for v in sent_values), strict=True)


def _number(
    table: CaptureTable,
    depth: int,
    occurrences: Occurrences,
    aliased: dict[RecordKey, dict[int, int]],
) -> None:
    """Number the records of the kinds at one depth of nesting, in order of first use."""
    numbers: dict[tuple[RecordKind, int], int] = {}
    latest: dict[tuple[int, RecordKind], int] = {}  # Each session's latest parent of a kind.

    for lines in table.spans():
        sent = SentValues(table, lines, occurrences.of_field)
        depths = ints(key.kind.depth for key in sent.keys)[sent.key]
        named = _naming_uses(table, sent, depths)
        own = named[depths[named] == depth]
        identities = sent.identities(own)
        firsts = distinct(sent.key[own], identities)[0]
        firsts = firsts[sent.records(own[firsts]) == NONE]
        _add_records(sent.keys, sent.key[own[firsts]], identities[firsts], aliased, numbers)
        if depth:
            _find_parents(
                table, sent, named[among(depths[named], (depth - 1, depth))], depth, latest
            )


def _add_records(
    keys: Sequence[RecordKey],
    key_of: Ints,
    identities: Ints,
    aliased: dict[RecordKey, dict[int, int]],
    numbers: dict[tuple[RecordKind, int], int],
) -> None:
    """Number these new values of keys. `numbers` has the record of each group of aliases."""
    records, kinds = np.empty(len(key_of), np.int64), Coded.of([key.kind for key in keys])[key_of]
    for code, own in groups(kinds.codes):
        kind = kinds.values[code]
        if not any(key.kind is kind for key in aliased):
            records[own] = kind.add_all(np.full(len(own), NO_PARENT))
            continue
        for at, key, identity in zip(
            own.tolist(), picked(keys, key_of[own]), identities[own].tolist(), strict=True
        ):
            group = aliased[key].get(identity) if key in aliased else None
            if group is None or (record := numbers.get((kind, group))) is None:
                record = kind.add(NO_PARENT)
            if group is not None:
                numbers[kind, group] = record
            records[at] = record
    for number, own in groups(key_of):
        keys[number].records.add_all(identities[own], records[own])


def _naming_uses(table: CaptureTable, sent: SentValues, depths: Ints) -> Ints:
    """The uses that prove a record to exist.

    A follower's does not, and neither does the innermost key of a request that got a 404.
    """
    names = np.array([not key.principal for key in sent.keys], bool)[sent.key]
    missed = np.flatnonzero(names & among(table.at(table.status, sent.line), _NOT_FOUND))
    if len(missed):
        segments = ints(place.segment for place in table.fields)[sent.field[missed]]
        missed = missed[np.lexsort((-segments, -depths[missed], sent.row[missed]))]
        names[missed[run_starts(sent.row[missed])]] = False
    return np.flatnonzero(names)


def _find_parents(
    table: CaptureTable,
    sent: SentValues,
    uses: Ints,
    depth: int,
    latest: dict[tuple[int, RecordKind], int],
) -> None:
    """Set each record's parent: the one in its request, or else the last its session used."""
    kinds = picked([key.kind for key in sent.keys], sent.key[uses])
    inner = {key.kind for key in sent.keys if key.kind.depth == depth}
    columns = table.at(table.session, sent.line[uses]), sent.records(uses), sent.parents(uses)
    for kind, session, record, parent in zip(kinds, *(c.tolist() for c in columns), strict=True):
        if kind not in inner:
            if record != NONE:
                latest[session, kind] = record
        elif parent != NONE:
            kind.parents[record] = parent
        elif kind.parent and kind.parents[record] == NO_PARENT:
            kind.parents[record] = latest.get((session, kind.parent), NO_PARENT)
