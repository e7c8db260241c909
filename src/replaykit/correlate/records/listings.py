"""Chooses the reads from which set-up learns the target's records."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np

from replaykit.bulk.columns import NONE, distinct, previous
from replaykit.correlate.entities import route_entity, same_entity
from replaykit.correlate.records.evidence import RecordEvidence, entity
from replaykit.correlate.records.model import Listing, RecordKind, Records
from replaykit.correlate.records.sent import SentValues
from replaykit.correlate.table import ANY, CaptureTable, Shape

_MAX_LISTS = 3  # For each kind. Set-up falls back on the later ones.
_MAX_CANDIDATES = 4  # Reads for set-up to try, where the capture has no replies.
_ROWS_READ = 30_000  # The first rows of a capture are enough evidence.
# If the capture created this share of a kind's records, no list is guessed for it.
_MOSTLY_MADE = 0.4
# Anyone may have a popular record's link, but the first visit to a record shows where it was found.
_WEIGHT_OF_A_NEW_RECORD = 20


class Listings:
    def __init__(self, table: CaptureTable, evidence: RecordEvidence, records: Records) -> None:
        self._table, self._evidence, self._records = table, evidence, records
        self._before = self._what_comes_before()

    def choose(self, kind: RecordKind) -> None:
        """Fill in a kind's `lists` and `reads`, and whether it is personal or owned."""
        places = [place for key in kind.keys for place in key.fields]
        kind.is_personal = all(map(self._evidence.is_personal, places))
        kind.lists = self._lists(kind, in_list=True)
        is_new = len(kind.made) >= _MOSTLY_MADE * len(kind.parents)
        if kind.leads_on and kind.reads and not kind.lists:
            kind.lists = self._shown_before(kind)
        if kind.search or (is_new and not kind.lists):
            return
        kind.lists = kind.lists or self._lists(kind, in_list=False) or self._candidates(kind)
        kind.reads = list(self._reads(kind)) if kind.lists else []
        kind.is_owned = kind.keys[0].is_own or self._is_owned(kind)

    def _shown_before(self, kind: RecordKind) -> list[Listing]:
        """Reads from which set-up can take words to search for.

        They are other lists of what the search finds, and the pages that led to the search.
        """
        search = kind.reads[0].shape
        keys = (k for k in self._records.keys.values() if any(c.shape is search for c in k.columns))
        shapes = [column.shape for key in keys for column in key.columns if column.in_list]
        shapes += self._before.get(kind, ())
        plain = (each for each in shapes if self._is_usable(each) and not self._needs(each))
        return [Listing(shape) for shape in dict.fromkeys(plain)][:_MAX_LISTS]

    def _needs(self, shape: Shape) -> list[RecordKind]:
        """The kinds of which every request of a shape names a record."""
        keys = self._records.keys
        return [keys[f].kind for f in shape.fields.values() if f in keys and not f.is_optional]

    def _is_usable(self, shape: Shape) -> bool:
        """Whether set-up could fill in the path of a read."""
        slots = sum(bool(place.segment) for place in shape.fields.values())
        is_whole = slots == shape.segments.count(ANY) and "**" not in shape.segments
        return shape.reads and shape.method != "HEAD" and shape.successes > 0 and is_whole

    def _lists(self, kind: RecordKind, in_list: bool) -> list[Listing]:
        """The best reads whose replies show a kind's keys, in a list or else alone."""
        found: dict[Shape, Listing] = {}
        for key in kind.keys:
            for column in key.columns:
                shape, needs = column.shape, self._needs(column.shape)
                fits = column.in_list is in_list and (
                    column.is_unique or bool(kind.search or key.principal or key.qualifier)
                )
                if fits and self._is_usable(shape) and (kind not in needs or kind.search):
                    listing = found.setdefault(shape, self._listing(shape, in_list))
                    if all(column.is_beside(other) for other in listing.columns.values()):
                        listing.columns.setdefault(key.name, column)
        usable = [
            each
            for each in found.values()
            if not kind.parent or kind.parent in self._needs(each.shape)
            if not any(map(_is_unlisted, self._needs(each.shape)))
        ]
        # The list that shows the most keys is first, and then the one that needs the least. The
        # sort is stable, so the most used wins a tie.
        usable.sort(key=lambda each: (-len(each.columns), self._cost(kind, each.shape)))
        direct = [
            each
            for each in usable
            if not any(self._is_listed_by(other, kind) for other in self._needs(each.shape))
        ]
        return (direct or usable)[:_MAX_LISTS]

    def _listing(self, shape: Shape, in_list: bool = True) -> Listing:
        """A listing with its pager. One that nobody paged through gets the app's usual pager."""
        pagers = self._records.pagers
        if pager := pagers.get(shape):
            return Listing(shape, {}, pager, self._records.cursors.get(pager))
        if not (in_list and self._table.answers_in_json(shape)):
            # An HTML page links to its next one, and a single record has none.
            return Listing(shape)
        return Listing(shape, {}, max(pagers.values(), key=lambda each: each.count, default=None))

    def _cost(self, kind: RecordKind, shape: Shape) -> int:
        """How much set-up must know before it can send a read. A search term counts double."""
        return sum(
            2 if other.search == "words" else 1
            for other in self._needs(shape)
            if other is not kind.parent
        )

    def _is_listed_by(self, kind: RecordKind, other: RecordKind) -> bool:
        """Whether the likeliest list of one kind takes a record of the other."""
        shapes = (c.shape for key in kind.keys for c in key.columns if c.in_list and c.shape.reads)
        return other in self._needs(shape) if (shape := next(shapes, None)) else False

    def _candidates(self, kind: RecordKind) -> list[Listing]:
        """The reads that may list a kind, for set-up to try, where no reply shows which does."""
        homes = {place.home for key in kind.keys for place in key.fields if place.home}
        words = {tuple(filter(None, segments)) for _, segments in homes}
        names = frozenset().union(*(entity(place) for key in kind.keys for place in key.fields))
        origins = {place.shape.origin for key in kind.keys for place in key.fields}
        before = self._before.get(kind, Counter())

        def likelihood(shape: Shape) -> tuple[bool, bool, float]:
            segments = tuple(filter(None, shape.segments))
            is_named = same_entity(names, route_entity(shape.segments))
            # A site's front page leads to its sections, even if nobody was seen to go that way.
            return segments in words, is_named, before[shape] + (not segments) / 2

        shapes = [
            shape
            for shape in self._table.shapes
            if shape.origin in origins and self._is_usable(shape) and any(likelihood(shape))
            if not any(other.lies_in(kind) for other in self._needs(shape))
            if not kind.parent or kind.parent in self._needs(shape)
        ]
        shapes.sort(key=likelihood, reverse=True)
        return [self._listing(shape) for shape in shapes[:_MAX_CANDIDATES]]

    def _what_comes_before(self) -> dict[RecordKind, Counter[Shape]]:
        """For each kind, the requests that sessions had just sent when they went to a record."""
        table = self._table
        lines = table.first_lines(_ROWS_READ)
        sent = SentValues(table, lines, self._records.keys)
        earlier = previous(table.at(table.session, lines))[sent.row]
        uses = np.flatnonzero(earlier != NONE)
        keys, shapes = sent.key[uses], table.at(table.shape_number, lines[earlier[uses]])
        weights = np.ones(len(uses), np.int64)
        weights[distinct(keys, sent.value[uses])[0]] = _WEIGHT_OF_A_NEW_RECORD
        firsts, pairs = distinct(keys, shapes)
        before: dict[RecordKind, Counter[Shape]] = defaultdict(Counter)
        for first, weight in zip(firsts, np.bincount(pairs, weights), strict=True):
            before[sent.keys[keys[first]].kind][table.shapes[shapes[first]]] += int(weight)
        return before

    def _reads(self, kind: RecordKind) -> Iterator[Listing]:
        """For each key that a list lacks: a read that shows it, or else one that can test it."""
        wanted = [k for k in kind.keys if not any(k.name in each.columns for each in kind.lists)]
        if not any(self._table.answers_in_json(each.shape) for each in kind.lists):
            # The route of a record's page tells which links of an HTML list lead to records.
            wanted = wanted or kind.keys[:1]
        found: dict[Shape, Listing] = {}
        for key in wanted:
            shown = [
                column
                for column in key.columns
                if not column.in_list and self._reads_one(kind, column.shape)
                if not any(place.shape is column.shape for place in key.fields)
            ]
            tests = [place.shape for place in key.fields if self._reads_one(kind, place.shape)]
            has_columns = [each.columns for each in kind.lists if each.columns]
            if shown and has_columns and not any(key.name in each for each in has_columns):
                listing = found.setdefault(shown[0].shape, Listing(shown[0].shape))
                listing.columns[key.name] = shown[0]
            elif tests:
                found.setdefault(tests[0], Listing(tests[0]))
        return iter(found.values())

    def _reads_one(self, kind: RecordKind, shape: Shape) -> bool:
        needs = self._needs(shape)
        return self._is_usable(shape) and kind in needs and all(kind.lies_in(k) for k in needs)

    def _is_owned(self, kind: RecordKind) -> bool:
        """Whether two people who send the same request are shown records that are not the same."""
        table, listing = self._table, next(iter(kind.lists), None)
        if kind.parent or not listing or not listing.columns:
            return False
        column = next(iter(listing.columns.values()))
        shown: dict[tuple[int, ...], dict[int, set[int]]] = {}
        for line in islice(table.lines(), _ROWS_READ):
            if table.shape(line) is listing.shape:
                values = {seen.value for seen in table.sightings(line) if seen.column is column}
                request = tuple(value for _, value in table.mentions(line))
                if values:
                    shown.setdefault(request, {}).setdefault(table.person(line), values)
        views = [[*people.values()] for people in shown.values()]
        pairs = [pair for each in views for pair in pairwise(each)]
        return kind.is_personal and len(pairs) > 1 and not any(a & b for a, b in pairs)


def _is_unlisted(kind: RecordKind) -> bool:
    """Whether only writes show a kind's records. Set-up cannot send a read that needs one."""
    columns = (column for key in kind.keys for column in key.columns)
    return bool(kind.made_by) and not any(c.in_list and c.shape.reads for c in columns)
