"""Finds the records that the capture itself created, and those that its writes used up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from replaykit.bulk.columns import NONE
from replaykit.correlate.records.evidence import RecordEvidence
from replaykit.correlate.records.model import RecordKey, RecordKind
from replaykit.correlate.records.nesting import Occurrences
from replaykit.correlate.records.numbering import record_of
from replaykit.correlate.records.sent import SentValues
from replaykit.correlate.table import CaptureTable, ReplyColumn, RequestField, Shape

_MOSTLY_NEW = 0.7  # A write creates records if this share of those that its replies show are new.
_ROWS_AFTER_A_WRITE = 3  # A session uses what it created within this many requests.
_LEAST_SINGLE_WRITES = 8  # With fewer writes, it may be chance that none is repeated.


def find_made(table: CaptureTable, occurrences: Occurrences, evidence: RecordEvidence) -> None:
    """Find the records that the capture created: a write's reply is the first to show them."""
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
    if table.has_reply.find(1, lines.start, lines.stop) < 0:
        return
    for line in takewhile(lines.__contains__, table.lines_of(occurrences.shapes, lines.start)):
        sent, shape = occurrences.sent(line), table.shape(line)
        both, may_make = (
            sent + occurrences.received(line),
            not shape.reads and table.succeeded(line),
        )
        received, results = [], set()
        for use in both:
            if (record := record_of(use, both)) is None:
                continue
            key, place = use.key, use.place
            if not isinstance(place, ReplyColumn):
                met.add((key.kind, record))
                continue
            received.append((key.kind, record))
            if may_make and not place.in_list:
                if columns.setdefault((key.kind, shape), {}).setdefault(key, place) is place:
                    results.add((key.kind, record))
        for kind, record in results:
            shown[kind, shape] += 1
            if (kind, record) not in met:
                new.setdefault((kind, shape), {})[record] = line
        met.update(received)
    for (kind, shape), made in new.items():
        if len(made) >= _MOSTLY_NEW * shown[kind, shape]:
            kind.made |= made
            kind.made_by.setdefault(shape, columns[kind, shape])


def _made_in_a_log(table: CaptureTable, occurrences: Occurrences, evidence: RecordEvidence) -> None:
    """Find the records that a log's requests created, although it has no replies.

    The example shows which write creates a kind. If a session sends that write, and soon after is
    the first to use some record, then the write created that record.
    """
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
    """Find the records that a write uses up, so that it cannot be repeated on them.

    A delete does so. So may a write that no record ever gets twice, such as `ship`.
    """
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
