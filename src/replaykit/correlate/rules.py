"""The rule for one field: what takes the place of its values, and the evidence for that."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from replaykit.correlate.links.settled import SettledSource
from replaykit.correlate.records.model import RecordKey
from replaykit.correlate.sources import ExtractionRule, ReplySource
from replaykit.correlate.table import Shape

# With fewer sessions than this, agreement says little, and each value is judged by itself.
ENOUGH_SESSIONS = 5
_SHARED_SECTIONS = ("header.", "cookie.")  # These fields mean the same on every route.


class RuleAction(StrEnum):
    KEEP = "keep"
    STAND_IN = "stand-in"
    LINK = "link"
    RECORD = "record"
    GENERATE = "generate"
    INPUT = "input"
    CLOCK = "clock"
    OMIT = "omit"  # The request is sent without the field.
    LEAVE_OUT = "leave out"  # The request is not sent.


class FieldId(NamedTuple):
    shape: Shape | None  # None for a header or a cookie, which mean the same on every route.
    address: str


def field_id(shape: Shape, address: str) -> FieldId:
    return FieldId(None if address.startswith(_SHARED_SECTIONS) else shape, address)


class SourceEvidence(NamedTuple):
    extraction: ExtractionRule  # As one of the rows took it.
    sessions: int
    agreement: float  # The share of the rows that could have used the source, and did.


@dataclass
class FieldRule:
    """`action` is for the rows that have a source, and `otherwise` for the rest.

    Keeping a value is never the rule's to grant: the sanitizer still judges each one.
    """

    action: RuleAction
    otherwise: RuleAction = RuleAction.STAND_IN
    rows: int = 0  # The size of the sample that voted, in rows and in sessions.
    sessions: int = 0
    sources: dict[ReplySource, SourceEvidence] = field(default_factory=dict)  # The most used first.
    runners_up: dict[ReplySource, SourceEvidence] = field(
        default_factory=dict
    )  # Sources that some sessions used, but too few to be believed.
    key: RecordKey | None = None  # For a record.
    input: str = ""  # The input that fills it for the sessions that began logged in.
    proves_login: bool = False  # Only a session that has logged in ever holds it.
    # It is the same after every login of an account, as a user's id is.
    outlives_login: bool = False

    @property
    def has_a_source(self) -> bool:
        """Whether anything but the captured value or its stand-in may be sent."""
        return not {self.action, self.otherwise} <= {RuleAction.KEEP, RuleAction.STAND_IN}

    @cached_property
    def always_generates(self) -> bool:
        is_agreed = self.sessions >= ENOUGH_SESSIONS and not self.runners_up
        return is_agreed and self.action is self.otherwise is RuleAction.GENERATE

    @cached_property
    def settled(self) -> SettledSource | None:
        """The field's source, if all sessions took it from there with one plain extractor."""
        if self.sessions < ENOUGH_SESSIONS or len(self.sources) != 1 or self.runners_up:
            return None
        ((source, (extraction, _, agreement)),) = self.sources.items()
        how = extraction.extractor
        is_listed = "[*]" in (how.json or "") or how.html or how.pick is not None
        is_plain = how == source.extractor and not (
            is_listed or extraction.where or extraction.near
        )
        return SettledSource(source, extraction) if is_plain and agreement == 1 else None

    def agreement(self, source: ReplySource, is_unique: bool) -> float | None:
        """How far other sessions agree with a source, from 0 to 1. None rules the source out.

        `is_unique` says that the value cannot be there by chance, so it is never ruled out.
        """
        if self.sessions < ENOUGH_SESSIONS:
            return None if source in self.runners_up and not is_unique else 0.0
        if source in self.sources:
            return self.sources[source].agreement
        return 0.0 if is_unique else None
