"""Search terms and filters. They name no record, but they have to find some on the target."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from replaykit.bulk.columns import NONE, Ints, among, distinct, ints, mixed, run_starts
from replaykit.correlate.records.model import Listing, RecordKey, RecordKind
from replaykit.correlate.records.nesting import Occurrences
from replaykit.correlate.records.sent import SentValues
from replaykit.correlate.table import UNKNOWN, CaptureTable, ReplyColumn, RequestField, Shape
from replaykit.detect.inner import is_random, kind_of
from replaykit.detect.names import Role
from replaykit.detect.values import Kind as ValueKind
from replaykit.fields.formats.expressions import QUERY_NAMES

_TEXTS = (ValueKind.WORDS, ValueKind.TEXT, ValueKind.CODE)
_ROLES = (Role.FREE_TEXT, Role.LABEL, Role.OPTION, Role.NONE, Role.USERNAME, Role.PERSONAL)
_LEAST_VALUES = 4  # With fewer distinct values, a field is a fixed filter and not an open search.
_ECHOES = 4  # A page may repeat the term this often: in its title, its form and its heading.
_SPREAD = 0.03  # Empty replies may differ in size by this share.
_SMALLEST_RESULT = 40  # Bytes that one result adds to a reply, at the least.
_REPLIES_COMPARED = 500_000  # Bounds memory.


@dataclass
class Matches:
    """How the items of replies relate to what one query field asked for."""

    replies: int = 0
    # For each column, the replies in which it equalled the value.
    equal: Counter[ReplyColumn] = field(default_factory=Counter)
    # And those in which it had the value as a part.
    containing: Counter[ReplyColumn] = field(default_factory=Counter)


def find_searches(
    table: CaptureTable,
    matches: Mapping[RequestField, Matches],
    occurrences: Occurrences,
    taken: Collection[RequestField],
    stays: Callable[[RequestField, str], bool],
    opened: Mapping[Shape, ReplyColumn],
) -> Iterator[RecordKind]:
    """A kind for each field that searches or filters a list.

    `stays` says whether the sanitizer keeps a value. `opened` has, for each shape, the column of
    its results that sessions went on to open.
    """
    for place in table.fields:
        results = opened.get(place.shape)
        if place in taken or place in occurrences.of_field or not _may_search(place, results):
            continue
        column, how = _searched(matches.get(place, Matches()))
        texts = place.samples.values()
        is_private = not all(stays(place, text) for text in texts)
        is_typed = place.role is Role.FREE_TEXT or any(" " in text for text in texts)
        is_open = len(texts) >= _LEAST_VALUES and (is_typed or is_private or bool(column))
        leads_on = bool(results and is_private and (is_typed or column))
        is_open = is_open or leads_on or bool(column and is_private)
        if leads_on or (place.shape.reads and (is_open or _is_always_chosen(place))):
            # Only a JSON column can supply terms, since a page's texts include its menus. And the
            # read must work without a term, or set-up could not send it.
            column = column if column and column.extractor.json else None
            key = RecordKey([place], [column] if column and place.is_optional else [], "value")
            key.kind = RecordKind("", [key], search=how or ("words" if is_typed else "whole"))
            key.kind.is_option, key.kind.leads_on = not is_open, leads_on
            if place.shape.reads:  # Set-up sends nothing that may be a write.
                found = column or (results if leads_on else None)
                key.kind.reads = [Listing(place.shape, {"found": found} if found else {})]
            # What finds something in one project may find nothing in another.
            scopes = [other.kind for other in occurrences.in_shape(place.shape) if is_open]
            key.kind.parent = max(scopes, key=lambda kind: kind.depth, default=None)
            key.is_scoped = bool(scopes)
            _number(key, place, table, occurrences)
            if key.records:
                yield key.kind


def _is_always_chosen(place: RequestField) -> bool:
    return not place.is_optional and len(place.samples) > 1


def _may_search(place: RequestField, results: ReplyColumn | None) -> bool:
    shape, texts = place.shape, place.samples.values()
    chooses_the_operation = f"{place.name}=" in shape.operation
    asks = place.is_argument if shape.reads else bool(results) and place.name in QUERY_NAMES
    if not (asks and place.role in _ROLES) or chooses_the_operation:
        return False
    return sum(kind_of(text) in _TEXTS and not is_random(text) for text in texts) >= 0.8 * len(
        texts
    )


def _searched(matches: Matches) -> tuple[ReplyColumn | None, str]:
    """The column that the search looks at, and whether it takes whole values or words."""
    both = matches.equal + matches.containing
    for column, replies in both.most_common(1):
        if replies >= 0.5 * matches.replies:
            return column, "whole" if matches.equal[column] >= 0.9 * replies else "words"
    return None, ""


def _number(
    key: RecordKey, place: RequestField, table: CaptureTable, occurrences: Occurrences
) -> None:
    """Number the values that found something.

    One that found nothing gets no number, so it stays a stand-in, and finds nothing at replay too.
    """
    empty, kind = _empty_by_size(place, table), key.kind
    for lines in table.lines_with(place):
        sent = SentValues(table, lines[table.successes(lines)], occurrences.of_field | {place: key})
        uses = sent.of(place)
        results, sizes = (table.at(each, sent.line[uses]) for each in (table.results, table.size))
        is_small = among(mixed(sizes, sent.length[uses]), empty)
        has_found = (results > 0) | ((results == UNKNOWN) & ~is_small)
        uses, results = uses[has_found], results[has_found]
        identities = sent.identities(uses)
        new = distinct(identities)[0]
        new = new[key.records.get_all(identities[new]) == NONE]
        key.records.add_all(identities[new], kind.add_all(sent.parents(uses[new])))
        counted = distinct(identities, results)[0]
        counted = counted[results[counted] > 0]
        records = key.records.get_all(identities[counted])
        for record, count in zip(records.tolist(), results[counted].tolist(), strict=True):
            kind.finds[record] = max(count, kind.finds.get(record, 0))


def _empty_by_size(place: RequestField, table: CaptureTable) -> Ints:
    """Recognise the replies that found nothing by their size alone, as a log requires.

    They are the smallest, about equal but for the echoed term, and well apart from the rest.
    Returns a hash of (size, length of the term) for each.
    """
    replies: Ints = np.empty((3, 0), np.int64)  # The size, and the term's length and hash.
    for lines in table.lines_with(place):
        lines = lines[(table.at(table.size, lines) > 0) & (table.at(table.status, lines) == 200)]
        sent = table.mentions_of(lines)
        new = np.stack([table.at(table.size, lines[sent.row]), sent.length, sent.value])
        replies = np.hstack([replies, new[:, sent.field == place.number]])
        replies = replies[:, distinct(*replies)[0]]
        if replies.shape[1] > _REPLIES_COMPARED:
            break
    sizes, lengths, values = replies
    if not len(sizes):
        return ints(())
    best = max((_smallest(sizes - echoes * lengths) for echoes in range(_ECHOES)), key=len)
    is_telling = (values[best] != values[best[0]]).any() and len(best) < 0.9 * len(sizes)
    return mixed(sizes[best], lengths[best]) if is_telling else ints(())


def _smallest(frames: Ints) -> Ints:
    """The indexes of the lowest cluster of sizes.

    It is a cluster and not one size, since compression or a user's name makes empty replies differ.
    """
    ordered = np.sort(frames)
    ordered = ordered[run_starts(ordered)]
    spreads = ordered[:-1] - ordered[0]
    is_apart = np.diff(ordered) > np.maximum(4 * spreads, _SMALLEST_RESULT)
    edges = ordered[:-1][is_apart & (spreads <= _SPREAD * ordered[0])]
    return np.flatnonzero(frames <= (edges[-1] if len(edges) else ordered[0]))
