"""Where a value comes from at replay. Each of these is the source of a `Placeholder`.

They are never changed, but are not frozen, which would make them three times as slow to create.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from replaykit.correlate.records.model import RecordKey
from replaykit.fields.extract import Extractor
from replaykit.fields.node import Value


@dataclass(slots=True, unsafe_hash=True)
class ExtractionRule:
    """How to take a value out of a reply. It is written under a step's `capture:` key."""

    name: str
    extractor: Extractor
    where: tuple[tuple[str, Value], ...] = ()  # Members that the list's item must have, by name.
    near: Value | None = None  # A text beside which the wanted link or control stands.
    secret: bool = False
    optional: bool = False  # Finding nothing does not fail the step.


class ReplySource(NamedTuple):
    """One place in the replies to one shape of request. Sessions vote for sources."""

    shape: Hashable
    extractor: Extractor


@dataclass(slots=True, unsafe_hash=True)
class Link:
    """A value that is extracted from the reply on `line`."""

    line: int
    extraction: ExtractionRule
    source: ReplySource | None = field(default=None, compare=False)


ANY_RECORD = -1  # The record's number in a step of set-up, which is sent for each record in turn.


@dataclass(slots=True, unsafe_hash=True)
class RecordRef:
    """One key of a record that set-up will bind to one of the target's."""

    key: RecordKey
    number: int
    stand_in: str | None = None  # Sent if the record stays unbound.


@dataclass(slots=True, unsafe_hash=True)
class Omitted:
    """The field is not sent."""


@dataclass(slots=True, unsafe_hash=True)
class LinkOr:
    """A link that may find nothing: to a next page, or to a row of another session."""

    link: Link
    otherwise: RecordRef | Omitted | None
    session: int | None = None  # The session whose reply it is, if that is another one.


@dataclass(slots=True, unsafe_hash=True)
class GeneratedRef:
    """A value that is made anew in each iteration. Equal captured values share an ordinal."""

    name: str
    kind: str
    ordinal: int
    like: str  # A stand-in, which gives the shape; "" for a plain UUID.
    entity: frozenset[str] = frozenset()  # What it is the name of.


@dataclass(slots=True, unsafe_hash=True)
class InputRef:
    """A value that the user or a login supplies."""

    name: str


@dataclass(slots=True, unsafe_hash=True)
class ClockRef:
    """A time at a fixed distance from the clock."""

    name: str
    format: str
    offset_ms: int
    anchor: str  # `use` for when the request is sent; `pass` for when the iteration began.
    ordinal: int


@dataclass(slots=True, unsafe_hash=True)
class TargetRef:
    """The address of the target, where the client sent that of the captured service."""

    origin: str  # As captured; it identifies the service.
    part: str  # origin, host or hostname


@dataclass(slots=True, unsafe_hash=True)
class Seeded:
    """A cell of a table of seed values that the user supplied."""

    seed: str
    column: str
    row: int


@dataclass(slots=True, unsafe_hash=True)
class Filler:
    """Bytes of the same size and format, in place of content that cannot be kept."""

    size: int
    format: str


def is_numeric(source: object) -> bool:
    """Whether the value arrives as a JSON number."""
    if isinstance(source, LinkOr):
        return is_numeric(source.link)
    if isinstance(source, RecordRef):
        return source.key.is_integer
    if isinstance(source, Link):
        return source.extraction.extractor.type in ("int", "number")
    if isinstance(source, GeneratedRef):
        return source.kind == "number"
    return isinstance(source, ClockRef) and source.format.startswith("epoch")
