"""Kinds of record, their keys, and the reads that list them."""

from __future__ import annotations

from array import array
from dataclasses import dataclass, field
from functools import cached_property

from replaykit.bulk.columns import Numbering
from replaykit.correlate.table import ReplyColumn, RequestField, Shape

NO_PARENT = -1


@dataclass(eq=False)
class RecordKey:
    """One way to name the records of a kind, such as a slug or an id."""

    fields: list[RequestField]
    columns: list[ReplyColumn]  # Where replies hold it, the most used first.
    name: str = ""
    parent: RecordKey | None = (
        None  # The key that requests send with this one, and that lists need.
    )
    is_own: bool = False  # Each account has just one value, such as its user's id.
    is_scoped: bool = False  # Its values repeat from parent to parent, as issue numbers do.
    # A key that is only ever sent with another, as a slug is with an id, follows that one.
    principal: RecordKey | None = None
    qualifier: RecordKey | None = (
        None  # A follower without which this key is ambiguous: a repo's owner.
    )
    own: RecordKey | None = (
        None  # The same key of a person's own records, if the kind has `owners`.
    )
    kind: RecordKind = field(init=False)
    records: Numbering = field(default_factory=Numbering)  # By `identity_of` a use.

    @cached_property
    def is_integer(self) -> bool:
        return all(place.is_integer for place in self.fields)

    @cached_property
    def is_listed(self) -> bool:
        """Whether the capture shows where set-up will find this key."""
        reads = (*self.kind.lists, *self.kind.reads)
        return bool(self.kind.search) or any(self.name in each.columns for each in reads)


@dataclass(eq=False)
class Listing:
    """A read that set-up sends to learn the target's records."""

    shape: Shape
    columns: dict[str, ReplyColumn] = field(
        default_factory=dict
    )  # By key; none if only a log shows it.
    pager: RequestField | None = None
    next_page: ReplyColumn | None = None


@dataclass(eq=False)
class RecordKind:
    """Its records are numbered from 0, in the order in which the capture first uses them."""

    name: str
    keys: list[RecordKey]
    parent: RecordKind | None = None
    is_owned: bool = False  # Each account has its own.
    is_personal: bool = False  # Hardly any record is used by two people.
    is_option: bool = False  # A few fixed filters, which matter only to a list that needs one.
    search: str = ""  # `words` or `whole`, for values to search by.
    leads_on: bool = False  # Its values are private, and a session opens what they found.
    lists: list[Listing] = field(default_factory=list)
    reads: list[Listing] = field(default_factory=list)
    parents: array[int] = field(default_factory=lambda: array("i"))  # Of each record.
    made_by: dict[Shape, dict[RecordKey, ReplyColumn]] = field(
        default_factory=dict
    )  # With the keys it gives.
    made: dict[int, int] = field(default_factory=dict)  # The line that made each new record.
    owners: dict[int, int] = field(default_factory=dict)  # The person whose own a record is.
    spent: set[int] = field(default_factory=set)  # Records that a write uses up.
    finds: dict[int, int] = field(default_factory=dict)  # The results of each search value.

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def is_transient(self) -> bool:
        """Whether the capture makes its records and no read lists them, as with jobs."""
        return bool(self.made_by) and not self.lists

    def add(self, parent: int) -> int:
        self.parents.append(parent)
        return len(self.parents) - 1

    def lies_in(self, other: RecordKind) -> bool:
        """Whether it is that kind, or lies inside it at any depth."""
        return self is other or bool(self.parent and self.parent.lies_in(other))

    def owner(self, record: int) -> int | None:
        """The person who owns a record, or the one that it lies in."""
        if self.parent:
            return self.parent.owner(max(self.parents[record], 0))
        return self.owners.get(record)

    def is_new(self, record: int) -> bool:
        """Whether the capture made a record, or the one that it lies in."""
        parent = self.parents[record]
        return record in self.made or bool(
            self.parent and parent >= 0 and self.parent.is_new(parent)
        )

    def ancestors(self, record: int) -> tuple[int, ...]:
        """The records that one lies in, from the outermost."""
        if not self.parent:
            return ()
        parent = max(self.parents[record], 0)
        return (*self.parent.ancestors(parent), parent)


@dataclass
class Records:
    kinds: list[RecordKind] = field(default_factory=list)  # Each after its parent.
    keys: dict[RequestField, RecordKey] = field(default_factory=dict)
    pagers: dict[Shape, RequestField] = field(default_factory=dict)
    # The pagers whose values the server makes, each with where a reply gives the next one.
    cursors: dict[RequestField, ReplyColumn | None] = field(default_factory=dict)
    # Fields that take no key, but a number that the reply about one record gave.
    handed_on: dict[RequestField, list[ReplyColumn]] = field(default_factory=dict)
