"""A capture as columns of numbers: which values each request sent, and which each reply held.

Inference reads these columns many times, so they hold hashes and not text. They lie in files, and
are read a span of rows at a time, so memory does not grow with the capture.

A *mention* is one value in one `RequestField` of a request. A *sighting* is one value in one
`ReplyColumn` of a reply. Sightings are kept only for values that some request sends.
"""

from __future__ import annotations

import re
from array import array
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from replaykit.bulk.columns import Ints, Mask, Stored, ints, ranks, spans
from replaykit.bulk.spill import Spill
from replaykit.detect.names import Role
from replaykit.fields.extractor import Extractor
from replaykit.traffic.exchange import Flag
from replaykit.traffic.rows import Rows

ANY = "*"  # The segment of a route that holds a value.
UNKNOWN = -1
_SAMPLED = 256  # The distinct values of each field whose text is kept.
# The address of a GraphQL variable.
_VARIABLE = re.compile(r"(?:json\.variables|query\.variables>json)\.[\w.]+")
_SPAN = 1 << 15  # Rows.
_FILTER_SIZE = 1 << 23  # Slots of the one-hash Bloom filter behind `may_be_sent`.

# An origin and the segments before a path's value: the collection that the value lies in.
Home = tuple[str, tuple[str, ...]]


@dataclass(slots=True, eq=False)
class Shape:
    """The requests that do one thing: a route, and the operation that the query or body names."""

    number: int
    origin: str
    method: str
    segments: tuple[str, ...]
    operation: str
    label: str  # Of its route.
    reads: bool
    rows: int = 0
    successes: int = 0
    fields: dict[str, RequestField] = field(default_factory=dict)  # By address.


@dataclass(slots=True, eq=False)
class RequestField:
    """One field of one shape, in its path, its query or its body."""

    number: int
    shape: Shape
    address: str
    name: str
    parent: str
    role: Role
    samples: dict[int, str] = field(default_factory=dict)  # The first distinct values, by hash.
    count: int = 0
    sent_as: str = ""  # The whole name of a query's parameter, such as `page[after]`.

    @property
    def segment(self) -> int:
        """Its index in the path; 0 for a field that is not a whole segment."""
        section, _, index = self.address.partition(".")
        return int(index) if section == "path" and index.isdigit() else 0

    @property
    def in_query(self) -> bool:
        return self.address.startswith("query.") and ">" not in self.address

    @property
    def is_argument(self) -> bool:
        """Whether it is a parameter of a query, or a variable of a GraphQL operation."""
        return self.in_query or _VARIABLE.fullmatch(self.address) is not None

    @property
    def home(self) -> Home | None:
        """The collection that a path's value lies in. None for other fields."""
        return (self.shape.origin, self.shape.segments[: self.segment]) if self.segment else None

    @property
    def is_optional(self) -> bool:
        return self.count < self.shape.rows

    @property
    def is_integer(self) -> bool:
        """Whether nearly all its values are integers. Typing and scanners cause stray others."""
        return sum(map(is_integer, self.samples.values())) >= 0.9 * len(self.samples)

    @property
    def is_sampled(self) -> bool:
        """Whether `samples` is full."""
        return len(self.samples) >= _SAMPLED

    def sample(self, text: str) -> None:
        if len(self.samples) < _SAMPLED:
            self.samples[hash(text)] = text


def is_integer(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 18 and (text[0] != "0" or text == "0")


@dataclass(slots=True, eq=False)
class ReplyColumn:
    """A place in the replies to one shape, such as `$.items[*].id` or the links to one route."""

    number: int
    shape: Shape
    extractor: Extractor
    name: str
    parent: str
    in_list: bool
    # For a part of a URL: the home of that segment, or the URL's route and the parameter's address.
    points_at: Home | None = None
    count: int = 0
    repeats: int = 0  # Values that stood in one reply more than once.

    @property
    def is_unique(self) -> bool:
        """Whether its values differ from item to item, as a list's own key does.

        A part of a URL always counts, since a page may link to one thing twice.
        """
        return bool(self.points_at) or self.repeats <= 0.05 * self.count

    def is_beside(self, other: ReplyColumn) -> bool:
        """Whether two columns have a value each for the same items."""
        one, two = self.extractor, other.extractor
        if one.json and two.json:
            return one.json.rpartition("[*]")[0] == two.json.rpartition("[*]")[0]
        return (one.html, one.attribute, one.route) == (two.html, two.attribute, two.route)


Place = RequestField | ReplyColumn


class Sighting(Struct):
    column: ReplyColumn
    value: int
    holder: int  # Equal for the values of one item.


class Sightings(NamedTuple):
    """The values that some replies held, in order."""

    line: Ints
    column: Ints
    value: Ints


class Mentions(NamedTuple):
    """The values that some requests sent, in order."""

    row: Ints  # The request's index among them.
    field: Ints
    value: Ints
    length: Ints


class CaptureTable:
    """Rows are known by their line, from 1. Call `add` for each batch, then `close`."""

    session: memoryview
    status: memoryview
    start_us: memoryview
    size: memoryview  # Of the reply's body.
    results: memoryview  # The length of the longest list in a JSON reply.
    shape_number: memoryview

    def __init__(self, spill: Spill) -> None:
        self.shapes: list[Shape] = []
        self.fields: list[RequestField] = []
        self.columns: list[ReplyColumn] = []
        self.people: Sequence[int] = ()  # By session.
        self.example_rows = 0  # The first lines are those of the examples.
        self.has_reply = bytearray(1)
        self.has_replies = False
        self._of_rows = [Stored(spill.file(), code) for code in ("I", "H", "q", "i", "i", "I", "I")]
        self._of_mentions = [Stored(spill.file(), code) for code in ("I", "q", "H")]
        for column in self._of_rows:
            column.extend(ints([0]))
        self._mentioned = 0
        self._sent = bytearray()
        self._sighting_ends = array("I", [0])
        self._columns, self._seen, self._holders = array("I"), array("q"), array("I")

    def __len__(self) -> int:
        return len(self.has_reply) - 1

    def lines(self) -> range:
        return range(1, len(self.has_reply))

    def first_lines(self, most: int) -> Ints:
        return np.arange(1, min(len(self), most) + 1)

    def add(self, rows: Rows, shapes: Ints, sessions: Ints, mentions: Mentions) -> None:
        status = rows.status * ((rows.status >= 0) & (rows.status < 1000))
        for number, count in _counts(shapes):
            self.shapes[number].rows += count
        for number, count in _counts(shapes[(status >= 200) & (status < 400)]):
            self.shapes[number].successes += count
        for number, count in _counts(mentions.field):
            self.fields[number].count += count
        body = rows.reply_body.numbers(len)
        size = np.where(body, body, rows.reply_size).clip(UNKNOWN, 2**31 - 1)
        ends = self._mentioned + np.cumsum(np.bincount(mentions.row, minlength=len(rows)))
        given = sessions, status, rows.start_us, size, np.full(len(rows), UNKNOWN), shapes, ends
        stored = *self._of_rows, *self._of_mentions
        for column, numbers in zip(stored, (*given, *mentions[1:]), strict=True):
            column.extend(numbers)
        self._mentioned += len(mentions.row)
        self.has_reply += (rows.flags & Flag.FROM_LOG == 0).tobytes()

    def close(self) -> None:
        views = (column.view() for column in self._of_rows)
        self.session, self.status, self.start_us, self.size, *rest = views
        self.results, self.shape_number, self._ends = rest
        self._fields, self._values, self._lengths = (each.view() for each in self._of_mentions)
        self.has_replies = 1 in self.has_reply
        self._sent = bytearray(_FILTER_SIZE if self.has_replies else 1)
        for lines in self.spans() if self.has_replies else ():
            np.asarray(self._sent)[self.mentions_of(lines).value % _FILTER_SIZE] = 1

    def spans(self, first: int = 1) -> Iterator[Ints]:
        """The lines from `first` on, in batches."""
        for start in range(first, len(self.has_reply), _SPAN):
            yield np.arange(start, min(start + _SPAN, len(self.has_reply)))
            self.release()

    def release(self) -> None:
        """Give back the memory of the pages that were read."""
        for column in (*self._of_rows, *self._of_mentions):
            column.release()

    def at(self, column: memoryview | bytearray, lines: Ints) -> Ints:
        found: Ints = np.asarray(column).take(lines).astype(np.int64, copy=False)
        return found

    def successes(self, lines: Ints) -> Mask:
        status = self.at(self.status, lines)
        return (status >= 200) & (status < 400)

    def mentions_of(self, lines: Ints) -> Mentions:
        starts = self.at(self._ends, lines - 1)
        rows, at = spans(starts, self.at(self._ends, lines) - starts)
        return Mentions(
            rows, *(self.at(c, at) for c in (self._fields, self._values, self._lengths))
        )

    def lines_of(self, shapes: Collection[Shape], first: int = 1) -> Iterator[int]:
        is_wanted = np.array([shape in shapes for shape in self.shapes], bool)
        for lines in self.spans(first) if shapes else ():
            yield from lines[is_wanted[self.at(self.shape_number, lines)]].tolist()

    def turns(self, first: int = 1) -> Iterator[tuple[Ints, Ints]]:
        """Batches of lines, each line with its position in its session, counted from `first`."""
        counts = np.zeros(len(self.people), np.int64)
        for lines in self.spans(first):
            sessions = self.at(self.session, lines)
            turns = counts[sessions] + ranks(sessions) + 1
            counts[sessions] = turns
            yield lines, turns

    def lines_with(self, place: RequestField) -> Iterator[Ints]:
        """The lines that use a field, in batches."""
        for lines in self.spans():
            start, end = self._ends[lines[0] - 1], self._ends[lines[-1]]
            if len(spots := np.flatnonzero(np.asarray(self._fields[start:end]) == place.number)):
                ends = np.asarray(self._ends[lines[0] : lines[-1] + 1])
                found = lines[np.searchsorted(ends, spots + start, "right")]
                yield found[np.diff(found, prepend=0) > 0]

    def may_be_sent(self, text: str) -> bool:
        """False only if no request sends this value."""
        return bool(self._sent[hash(text) % _FILTER_SIZE])

    def add_sightings(self, line: int, sightings: Sequence[Sighting]) -> None:
        """What the reply on a line held. Lines must rise."""
        ends = self._sighting_ends
        if line > len(ends):
            ends.extend([ends[-1]] * (line - len(ends)))
        for each in sightings:
            each.column.count += 1
            self._columns.append(each.column.number)
            self._seen.append(each.value)
            self._holders.append(each.holder)
        ends.append(len(self._seen))

    def shape(self, line: int) -> Shape:
        return self.shapes[self.shape_number[line]]

    def answers_in_json(self, shape: Shape) -> bool:
        return any(column.shape is shape and column.extractor.json for column in self.columns)

    def person(self, line: int) -> int:
        return self.people[self.session[line]]

    def succeeded(self, line: int) -> bool:
        return 200 <= self.status[line] < 400

    def mentions(self, line: int) -> list[tuple[RequestField, int]]:
        """The values that a request sent, in order."""
        fields, numbers, values = self.fields, self._fields, self._values
        span = range(self._ends[line - 1], self._ends[line])
        return [(fields[numbers[at]], values[at]) for at in span]

    def uses(self, place: RequestField) -> Iterator[tuple[int, int, int]]:
        """The line, the value and the value's length for each use of a field."""
        for lines in self.lines_with(place):
            sent = self.mentions_of(lines)
            own = sent.field == place.number
            columns = lines[sent.row], sent.value, sent.length
            yield from zip(*(column[own].tolist() for column in columns), strict=True)

    def sightings(self, line: int) -> list[Sighting]:
        """The values of a reply that some request sends."""
        if line >= len(self._sighting_ends):
            return []
        span = slice(self._sighting_ends[line - 1], self._sighting_ends[line])
        columns = map(self.columns.__getitem__, self._columns[span])
        return list(map(Sighting, columns, self._seen[span], self._holders[span]))

    def sightings_until(self, last: int) -> Sightings:
        counts = np.diff(self._sighting_ends[: last + 1])
        lines = np.repeat(np.arange(1, len(counts) + 1), counts)
        return Sightings(lines, *(np.array(c[: len(lines)]) for c in (self._columns, self._seen)))


def _counts(numbers: Ints) -> Iterator[tuple[int, int]]:
    found = np.flatnonzero(counts := np.bincount(numbers))
    return zip(found.tolist(), counts[found].tolist(), strict=True)
