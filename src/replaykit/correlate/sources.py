"""Where a value comes from at replay. Each of these is the source of a `Placeholder`."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from replaykit.correlate.records.model import RecordKey
from replaykit.fields.extract import Extractor
from replaykit.fields.node import Value


@dataclass(frozen=True, slots=True)
class ExtractionRule:
    """How to take a value out of a reply."""

    name: str
    extractor: Extractor
    where: tuple[tuple[str, Value], ...] = ()
    near: Value | None = None
    secret: bool = False
    optional: bool = False  # Finding nothing does not fail the step.


class ReplySource(NamedTuple):
    """One place in the replies to one shape of request. Sessions vote for sources."""

    shape: Hashable
    extractor: Extractor


@dataclass(frozen=True, slots=True)
class Link:
    line: int
    extraction: ExtractionRule
    source: ReplySource | None = field(default=None, compare=False)


ANY_RECORD = -1  # The number in a step of set-up, which is sent for each record in turn.


@dataclass(frozen=True, slots=True)
class RecordRef:
    """One key of a record that set-up will bind to one of the target's."""

    key: RecordKey
    number: int
    stand_in: str | None = None  # Sent if the record stays unbound.


@dataclass(frozen=True, slots=True)
class Omitted:
    """The field is not sent."""


@dataclass(frozen=True, slots=True)
class LinkOr:
    """A link that may find nothing: to a next page, or to a row of another session."""

    link: Link
    otherwise: RecordRef | Omitted | None
    session: int | None = None  # The other session.


@dataclass(frozen=True, slots=True)
class GeneratedRef:
    """Made anew in each iteration. Equal captured values share an ordinal."""

    name: str
    kind: str
    ordinal: int
    like: str  # A stand-in, which gives the shape; "" for a plain UUID.
    entity: frozenset[str] = frozenset()  # What it is the name of.


@dataclass(frozen=True, slots=True)
class InputRef:
    name: str


@dataclass(frozen=True, slots=True)
class ClockRef:
    name: str
    format: str
    offset_ms: int
    anchor: str
    ordinal: int


@dataclass(frozen=True, slots=True)
class TargetRef:
    origin: str  # As captured; it identifies the service.
    part: str  # origin, host or hostname


@dataclass(frozen=True, slots=True)
class Seeded:
    seed: str
    column: str
    row: int


@dataclass(frozen=True, slots=True)
class Filler:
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
