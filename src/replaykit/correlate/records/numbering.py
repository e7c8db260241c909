"""Giving each record its number, and finding the records that the capture itself made."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from replaykit.bulk.columns import NONE, Ints, among, distinct, ints, picked, previous, run_starts
from replaykit.correlate.records.aliases import AliasPair, pairs_in
from replaykit.correlate.records.evidence import RecordEvidence
from replaykit.correlate.records.model import NO_PARENT, RecordKey, RecordKind
from replaykit.correlate.records.nesting import Occurrence, Occurrences, beside, qualified
from replaykit.correlate.records.sent import SentValues
from replaykit.correlate.table import CaptureTable, ReplyColumn, RequestField, Shape

_NOT_FOUND = (404, 410)
_MOSTLY_NEW = 0.7
_ROWS_AFTER_A_WRITE = 3
_LEAST_SINGLE_WRITES = 8


def parent_of(use: Occurrence, others: Sequence[Occurrence]) -> int:
    """The record that an exchange shows a use to lie in, if that is numbered yet."""
    parent = use.key.kind.parent
    outer = parent and beside(use, others, parent.keys)
    record = record_of(outer, others) if outer else None
    return NO_PARENT if record is None else record


def identity_of(use: Occurrence, others: Sequence[Occurrence]) -> int:
    key = use.key
    if key.principal:
        principal = beside(use, others, [key.principal])
        return identity_of(principal, others) if principal else 0
    value = qualified(use, others) if key.qualifier else use.value
    return hash((value, parent_of(use, others))) if key.is_scoped else value


def record_of(use: Occurrence, others: Sequence[Occurrence]) -> int | None:
    """None for a value that names no record, such as one that only ever got a 404."""
    return use.key.records.get(identity_of(use, others))


def number_records(
    table: CaptureTable,
    kinds: Sequence[RecordKind],
    occurrences: Occurrences,
    channels: Sequence[AliasPair],
) -> None:
    """A record inside another is known by its parent's number, so parents come first."""
    for depth in sorted({kind.depth for kind in kinds}):
        own = [channel for channel in channels if channel.first_key.kind.depth == depth]
        _number(table, depth, occurrences, _same_records(table, occurrences, own))


def _same_records(
    table: CaptureTable, occurrences: Occurrences, channels: Sequence[AliasPair]
) -> dict[RecordKey, dict[int, int]]:
    """A group for each value that has an alias. A value stays with its first partner."""
    groups: dict[RecordKey, dict[int, int]] = {}
    filled: dict[RecordKey, set[int]] = {}  # The groups that have a value of each key.
    keys = {key for channel in channels for key in (channel.first_key, channel.second_key)}

    def identify(use: Occurrence, others: Sequence[Occurrence]) -> int | None:
        return identity_of(use, others) if use.key in keys else None

    def add(key: RecordKey, value: int, group: int) -> None:
        if value not in groups.setdefault(key, {}) and group not in filled.setdefault(key, set()):
            groups[key][value] = group
            filled[key].add(group)

    at_once = {channel for channel in channels if not channel.in_turn}
    lines = table.lines_of({channel.first.shape for channel in at_once})
    if all(isinstance(each.second, ReplyColumn) for each in at_once):
        lines = (line for line in lines if table.has_reply[line])
    pairs = (
        pair[:3] for pair in pairs_in(table, occurrences, lines, identify) if pair[0] in at_once
    )
    in_turn = [channel for channel in channels if channel.in_turn]
    for channel, first, second in chain(pairs, _pairs_in_turn(table, occurrences, in_turn, keys)):
        one, other = channel.first_key, channel.second_key
        group = groups.get(one, {}).get(first, groups.get(other, {}).get(second, first))
        add(one, first, group)
        add(other, second, group)
    return groups


def _pairs_in_turn(
    table: CaptureTable,
    occurrences: Occurrences,
    channels: Sequence[AliasPair],
    keys: set[RecordKey],
) -> Iterator[tuple[AliasPair, int, int]]:
    """What a session sent in a channel's second place, after its last key was in the first."""
    latest = np.zeros(len(table.people), np.int64)
    for span in table.spans() if channels else ():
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
        for number, channel in enumerate(channels):
            assert isinstance(channel.first, RequestField)
            assert isinstance(channel.second, RequestField)
            firsts, seconds = sides[0].of(channel.first), sides[1].of(channel.second)
            rows, one, other = np.intersect1d(
                sides[0].row[firsts], sides[1].row[seconds], return_indices=True
            )
            values = sides[0].identities(firsts[one]), sides[1].identities(seconds[other])
            found.append([rows, np.full(len(rows), number), *values])
        rows, *pairs = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(rows, kind="stable")
        order = order[distinct(*(column[order] for column in pairs))[0]]
        numbers, *sent_values = (column[order] for column in pairs)
        yield from zip(picked(channels, numbers), *(v.tolist() for v in sent_values), strict=True)


def _number(
    table: CaptureTable,
    depth: int,
    occurrences: Occurrences,
    groups: dict[RecordKey, dict[int, int]],
) -> None:
    numbers: dict[tuple[RecordKind, int], int] = {}
    latest: dict[tuple[int, RecordKind], int] = {}  # Each session's latest parent of a kind.

    def add(key: RecordKey, identity: int) -> None:
        group = groups[key].get(identity) if key in groups else None
        if group is None or (record := numbers.get((key.kind, group))) is None:
            record = key.kind.add(NO_PARENT)
        if group is not None:
            numbers[key.kind, group] = record
        key.records.add(identity, record)

    for lines in table.spans():
        sent = SentValues(table, lines, occurrences.of_field)
        depths = ints(key.kind.depth for key in sent.keys)[sent.key]
        named = _naming_uses(table, sent, depths)
        own = named[depths[named] == depth]
        identities = sent.identities(own)
        firsts = distinct(sent.key[own], identities)[0]
        firsts = firsts[sent.records(own[firsts]) == NONE]
        keys = picked(sent.keys, sent.key[own[firsts]])
        for key, identity in zip(keys, identities[firsts].tolist(), strict=True):
            add(key, identity)
        if depth:
            _find_parents(
                table, sent, named[among(depths[named], (depth - 1, depth))], depth, latest
            )


def _naming_uses(table: CaptureTable, sent: SentValues, depths: Ints) -> Ints:
    """Not a follower's, nor the innermost one of a request that found nothing."""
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
    """A record that no request shows inside its parent lies in the one that its session used."""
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


def find_made(table: CaptureTable, occurrences: Occurrences, evidence: RecordEvidence) -> None:
    """A write made a record if its reply is the first to show it."""
    examples = table.lines()[: table.example_rows]
    for lines in (examples, table.lines()[table.example_rows :]):
        _made_in_replies(table, occurrences, lines)
    if table.example_rows:
        _made_in_a_log(table, occurrences, evidence)


def _made_in_replies(table: CaptureTable, occurrences: Occurrences, lines: range) -> None:
    met: set[tuple[RecordKind, int]] = set()
    shown: Counter[tuple[RecordKind, Shape]] = Counter()
    new: dict[tuple[RecordKind, Shape], dict[int, int]] = {}
    columns: dict[tuple[RecordKind, Shape], dict[RecordKey, ReplyColumn]] = {}
    for line in lines if table.has_reply.find(1, lines.start, lines.stop) >= 0 else ():
        sent, received, shape = (
            occurrences.sent(line),
            occurrences.received(line),
            table.shape(line),
        )
        both = [*sent, *received]
        records = [(use, r) for use in both if (r := record_of(use, both)) is not None]
        met.update((use.key.kind, record) for use, record in records if use in sent)
        results = set()
        for use, record in records if not shape.reads and table.succeeded(line) else ():
            if isinstance(use.place, ReplyColumn) and not use.place.in_list:
                columns.setdefault((use.key.kind, shape), {}).setdefault(use.key, use.place)
                if use.place is columns[use.key.kind, shape][use.key]:
                    results.add((use.key.kind, record))
        for kind, record in results:
            shown[kind, shape] += 1
            if (kind, record) not in met:
                new.setdefault((kind, shape), {})[record] = line
        met.update((use.key.kind, record) for use, record in records)
    for (kind, shape), made in new.items():
        if len(made) >= _MOSTLY_NEW * shown[kind, shape]:
            kind.made |= made
            kind.made_by.setdefault(shape, columns[kind, shape])


def _made_in_a_log(table: CaptureTable, occurrences: Occurrences, evidence: RecordEvidence) -> None:
    """The example shows which write makes a kind. In the log, its session then uses a new one."""
    makers: dict[Shape, list[RecordKind]] = {}
    for kind in {key.kind: None for key in occurrences.of_field.values()}:
        for shape in kind.made_by:
            makers.setdefault(shape, []).append(kind)
    first_lines: dict[tuple[RecordKind, int], int] = {}
    # For each session and kind: the write, its place in the session, and the keys seen since.
    writes: dict[tuple[int, RecordKind], tuple[int, int, set[RecordKey]]] = {}
    for line, turn in _lines_about(table, makers) if makers else ():
        session, sent = table.session[line], occurrences.sent(line)
        for use in sent:
            key, kind = use.key, use.key.kind
            if not kind.made_by or (record := record_of(use, sent)) is None:
                continue
            first = first_lines.setdefault((kind, record), line)
            made_on, place, keys = writes.get((session, kind), (line, 0, set()))
            is_soon = turn - place <= _ROWS_AFTER_A_WRITE
            if first > made_on and is_soon and key not in keys and not table.has_reply[made_on]:
                assert isinstance(use.place, RequestField)
                if record in kind.made or _follows(table.shape(made_on), key, evidence):
                    kind.made.setdefault(record, made_on)
                    keys.add(key)
        for kind in makers.get(table.shape(line), ()) if table.succeeded(line) else ():
            writes[session, kind] = line, turn, set()


def _lines_about(
    table: CaptureTable, makers: dict[Shape, list[RecordKind]]
) -> Iterator[tuple[int, int]]:
    """The logged lines that may make or name such a record, each with its turn in its session."""
    keys = (key for kinds in makers.values() for kind in kinds for key in kind.keys)
    shapes = {*makers, *(place.shape for key in keys for place in key.fields)}
    is_wanted = np.array([shape in shapes for shape in table.shapes], bool)
    for lines, turns in table.turns(table.example_rows + 1):
        wanted = is_wanted[table.at(table.shape_number, lines)]
        yield from zip(lines[wanted].tolist(), turns[wanted].tolist(), strict=True)


def _follows(write: Shape, key: RecordKey, evidence: RecordEvidence) -> bool:
    return any(column.shape is write for place in key.fields for column in evidence.columns(place))


def find_spent(table: CaptureTable, occurrences: Occurrences) -> None:
    """A delete uses a record up. So may a write that no record ever gets twice, such as `ship`."""
    for place, key in occurrences.of_field.items():
        shape = place.shape
        last = max(shape.fields.values(), key=lambda each: each.segment)
        if shape.reads or not place.segment or place is not last:
            continue
        records = []
        for lines in table.lines_with(place):
            sent = SentValues(table, lines[table.successes(lines)], occurrences.of_field)
            found = sent.records(sent.of(place))
            records += found[found != NONE].tolist()
        is_single = len(set(records)) == len(records) >= _LEAST_SINGLE_WRITES
        if is_single or (shape.method == "DELETE" and place.segment >= len(shape.segments) - 2):
            key.kind.spent.update(records)
