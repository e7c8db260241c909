"""Counting a log's values a column at a time, so that each distinct value is examined once.

Most values are *plain*: they hold no inner values, and no rule applies to their field. These are
counted in bulk. Any other value is *opened* by `RowCounter.see`, as if its request came alone.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain, takewhile
from typing import Any, NamedTuple

import numpy as np

from replaykit.bulk.column_cache import ColumnCache
from replaykit.bulk.columns import NONE, Ints, Mask, distinct, ints, picked, ranks, spans
from replaykit.compiler.index.batch import Batch, CapturedRequest
from replaykit.compiler.index.part_columns import PartColumn, PartPlace, ShapedParts
from replaykit.correlate.table import Mentions, RequestField, Shape
from replaykit.detect.inner import is_plain
from replaykit.detect.names import Role
from replaykit.detect.usual_ids import plain_among
from replaykit.fields.http import Part, part_nodes
from replaykit.fields.node import Node
from replaykit.sanitize.decide.survey import Field
from replaykit.sanitize.evidence import CROWD
from replaykit.sanitize.sanitizer import Sanitizer

# A client may generate a value of these roles even for a request that only reads.
MADE_UP_ANYWHERE = (Role.NONCE, Role.CSRF, Role.OPTION)
# The states of a value: not examined yet; plain and settled, as a crowd sent it or it can never be
# kept (an e-mail address, say); plain, with its senders counted; and opened, with its own `Seen`.
_NEW, _SETTLED, _COUNTED, _OPENED = range(NONE, 3)


class Seen(NamedTuple):
    """What one part of a request holds."""

    uncounted: list[tuple[Field, str | None]]  # Values whose people are still being counted.
    words: list[bytes]  # The words by which a reply that holds its values is found.
    mentions: list[tuple[RequestField, int, int]]  # Each value's field, hash and length.

    def add_sender(self, count: Callable[[Field, str | None, int], bool], person: int) -> None:
        """Count one more sender of each value, and forget the values that need no more counting."""
        if self.uncounted:
            self.uncounted[:] = [use for use in self.uncounted if count(use[0], use[1], person)]


# Opens a part, given the first request that has it.
See = Callable[[Part, Shape, CapturedRequest], Seen]


class SentColumn(NamedTuple):
    """A column, and the uses that matter. Counting stops at a crowd, so those are the first few."""

    parts: PartColumn
    crowd: list[int]  # The first people who send any value.
    # Values' codes and their senders. A value is observed differently while its field has fewer
    # senders than a crowd, so the uses before and after that point are given separately.
    uses: list[tuple[Ints, Ints]]


def sent_columns(given: tuple[ShapedParts, Ints]) -> tuple[list[SentColumn], Mask]:
    """The columns of a batch and its loose rows, given each row's person."""
    shaped, people = given
    columns, loose = shaped.columns()
    return [_with_senders(column, people[column.rows]) for column in columns], loose


def _with_senders(column: PartColumn, people: Ints) -> SentColumn:
    codes = column.values.codes
    uses = distinct(codes, people)[0]
    uses = uses[ranks(codes[uses]) < CROWD]
    crowd = distinct(people)[0][:CROWD]
    halves = uses[uses <= crowd[-1]], uses[uses > crowd[-1]]
    return SentColumn(column, people[crowd].tolist(), [(codes[at], people[at]) for at in halves])


class _Plain(NamedTuple):
    """What all the plain values of one place share."""

    node: Node
    field: Field
    mentioned_in: RequestField
    name: Seen  # The parameter's name, which is counted like a value.


class MentionList:
    """The mentions of a batch, gathered in any order."""

    def __init__(self) -> None:
        # Each is a row, a position, a field's number, a value's hash and its length.
        self.single: list[tuple[int, int, int, int, int]] = []
        self._columns: list[Sequence[Ints]] = []

    def add(self, rows: Ints, positions: Ints, fields: Ints, values: Ints, lengths: Ints) -> None:
        self._columns.append((rows, positions, fields, values, lengths))

    def in_order(self) -> Mentions:
        single = ints(chain.from_iterable(self.single)).reshape(-1, 5).T
        rows, positions, *rest = map(np.concatenate, zip(single, *self._columns, strict=True))
        order = np.argsort(rows.astype(np.int64) << 32 | positions, kind="stable")
        return Mentions(*(column[order] for column in (rows, *rest)))


class _Values(NamedTuple):
    """The distinct values of the column at hand."""

    place: PartPlace
    texts: list[str]
    first_rows: Ints
    hashes: Ints
    states: Ints
    seen: Any  # An array, with a `Seen` for each value that is opened.


class ColumnCounter:
    def __init__(self, sanitizer: Sanitizer, shapes: Sequence[Shape], rows: int) -> None:
        self._shapes = shapes
        self._sanitizer, self._count = sanitizer, sanitizer.survey.count
        self._cache = ColumnCache(rows)
        self._batch: Batch
        self._see: See
        self._shape_numbers: Ints

    def count(
        self, batch: Batch, columns: list[SentColumn], see: See, shapes: Ints, mentions: MentionList
    ) -> None:
        self._batch, self._see, self._shape_numbers = batch, see, shapes
        for column in columns:
            parts, texts = column.parts, column.parts.values.values
            entries, hashes = self._cache.of(parts.place), ints(map(hash, texts))
            is_new_place, slots = not entries, entries.slots(hashes)
            values = _Values(
                parts.place, texts, parts.rows[parts.firsts], hashes, entries.kinds[slots],
                entries.objects[slots],
            )  # fmt: skip
            if is_new_place:  # The first value makes the fields, which say how to take the others.
                self._open(values, ints([0]))
            self._mention(parts, values, self._count_column(column, values), mentions)
            entries.kinds[slots], entries.objects[slots] = values.states, values.seen
        self._cache.trim()

    def _count_column(self, column: SentColumn, values: _Values) -> _Plain | None:
        plain = self._plain(values.place)
        for codes, people in column.uses:
            new = np.flatnonzero(values.states[: codes.max(initial=0) + 1] == _NEW)
            self._open(values, self._observe_plain(values, plain, new) if plain else new)
            self._add_senders(values, plain, codes, people)
            if plain:
                for person in column.crowd:
                    plain.name.add_sender(self._count, person)
        return plain

    def _plain(self, place: PartPlace) -> _Plain | None:
        """Prepare to count a place in bulk; None if its values need a closer look.

        They do if the policy covers the field, or if a client may have generated them.
        """
        if place.shape == NONE:
            return None
        shape, sanitizer = self._shapes[place.shape], self._sanitizer
        if place.section == "query" and (shape.method != "GET" or not place.prefix):
            return None
        *names, node = part_nodes(place.part("0"))
        field, mentioned_in = (
            sanitizer.survey.field(shape.label, node),
            shape.fields.get(node.address),
        )
        if not mentioned_in or field.role in MADE_UP_ANYWHERE or not all(map(is_plain, names)):
            return None
        fields = [(sanitizer.survey.field(shape.label, name), name) for name in names]
        if any(sanitizer.policy.covering(each) for each in (field, *dict(fields))):
            return None
        uses = [(own, sanitizer.observed.observe(own, name)) for own, name in fields]
        return _Plain(node, field, mentioned_in, Seen([*uses, (field, None)], [], []))

    def _observe_plain(self, values: _Values, plain: _Plain, new: Ints) -> Ints:
        """Observe those of the `new` values that are plain, and return the rest."""
        node, field, mentioned_in, _ = plain
        # After a 201, the value may be a name that the client generated, so it is opened.
        some = new[self._batch.rows.status[values.first_rows[new]] != 201]
        some = some[plain_among(node, picked(values.texts, some), mentioned=True)]
        texts = picked(values.texts, some)
        is_counted = self._sanitizer.observed.observe_all(field, node, texts)
        values.states[some] = np.where(is_counted, _COUNTED, _SETTLED)
        for text in takewhile(lambda _: not mentioned_in.is_sampled, texts):
            mentioned_in.sample(text)
        left: Ints = new[values.states[new] == _NEW]
        return left

    def _open(self, values: _Values, new: Ints) -> None:
        rows = values.first_rows[new]
        requests = self._batch.requests(rows) if len(new) else ()
        shapes = picked(self._shapes, self._shape_numbers[rows])
        for code, shape, captured in zip(new.tolist(), shapes, requests, strict=True):
            values.seen[code] = self._see(values.place.part(values.texts[code]), shape, captured)
            self._cache.note_size(len(values.texts[code]))
        values.states[new] = _OPENED

    def _add_senders(
        self, values: _Values, plain: _Plain | None, codes: Ints, people: Ints
    ) -> None:
        if plain:
            own = values.states[codes] == _COUNTED
            shared = self._sanitizer.survey.count_all(
                plain.field, picked(values.texts, codes[own]), people[own].tolist()
            )
            values.states[codes[own][shared]] = _SETTLED
        own = values.states[codes] == _OPENED
        for seen, person in zip(values.seen[codes[own]], people[own].tolist(), strict=True):
            seen.add_sender(self._count, person)

    def _mention(
        self, column: PartColumn, values: _Values, plain: _Plain | None, mentions: MentionList
    ) -> None:
        codes, is_opened = column.values.codes, values.states == _OPENED
        if plain:
            own = ~is_opened[codes]
            hashes, lengths = values.hashes[codes[own]], ints(map(len, values.texts))[codes[own]]
            fields = np.full(len(hashes), plain.mentioned_in.number)
            mentions.add(column.rows[own], column.positions[own], fields, hashes, lengths)
        lists = [seen.mentions for seen in values.seen[is_opened]]
        if listed := [(place.number, *rest) for place, *rest in chain.from_iterable(lists)]:
            sizes = np.zeros(len(is_opened), np.int64)
            sizes[is_opened] = list(map(len, lists))
            uses, members = spans((np.cumsum(sizes) - sizes)[codes], sizes[codes])
            mentions.add(column.rows[uses], column.positions[uses], *np.array(listed)[members].T)
