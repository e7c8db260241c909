"""Kinds of record, their keys, and the reads that list them."""

from __future__ import annotations

from array import array
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from replaykit.bulk.columns import Ints, Numbering
from replaykit.correlate.table import ReplyColumn, RequestField, Shape

NO_PARENT = -1


@dataclass(eq=False)
class RecordKey:
    """One way to name the records of a kind, such as a slug or an id."""

    fields: list[RequestField]
    columns: list[ReplyColumn]  # Where replies hold it, the most used first.
    name: str = ""
    parent: RecordKey | None = None  # The key of the record that this one's records lie in.
    is_own: bool = False  # Each account has just one value, such as its user's id.
    is_scoped: bool = False  # Its values repeat from parent to parent, as issue numbers do.
    # A key that is only ever sent with another, as a slug is with an id, is a *follower*. This is
    # the key that it follows.
    principal: RecordKey | None = None
    # A follower without which this key is ambiguous, as a repository's name is without its owner.
    qualifier: RecordKey | None = None
    own: RecordKey | None = None  # The same key in the kind `own_NAME`, if there are `owners`.
    kind: RecordKind = field(init=False)
    # Each record's number, by the `identity_of` its uses.
    records: Numbering = field(default_factory=Numbering)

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
    # Where the reply holds each key, by the key's name. Empty if only a log shows this read.
    columns: dict[str, ReplyColumn] = field(default_factory=dict)
    pager: RequestField | None = None  # The parameter that selects a page.
    next_page: ReplyColumn | None = None  # Where the reply gives that parameter's next value.


@dataclass(eq=False)
class RecordKind:
    """A kind of record, such as products. They are numbered from 0 in order of first use."""

    name: str
    keys: list[RecordKey]
    parent: RecordKind | None = None
    is_owned: bool = False  # Each account has its own.
    is_personal: bool = False  # Hardly any record is used by two people.
    is_option: bool = False  # A few fixed filters, which matter only to a list that needs one.
    search: str = ""  # For search values: `words` if they match a part of a text, or else `whole`.
    # A search whose values are private, and whose results sessions go on to open.
    leads_on: bool = False
    lists: list[Listing] = field(default_factory=list)  # Reads that show many records.
    # Reads of one record, which show or test the keys that the lists lack.
    reads: list[Listing] = field(default_factory=list)
    # For each record, the number of the one that it lies in.
    parents: array[int] = field(default_factory=lambda: array("i"))
    # The writes that create such records, each with where its reply holds the keys.
    made_by: dict[Shape, dict[RecordKey, ReplyColumn]] = field(default_factory=dict)
    # For each record that the capture created, the line that did.
    made: dict[int, int] = field(default_factory=dict)
    # For each record that has an owner, that person.
    owners: dict[int, int] = field(default_factory=dict)
    spent: set[int] = field(default_factory=set)  # Records that a write uses up.
    # For each search value, how many results it had.
    finds: dict[int, int] = field(default_factory=dict)

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def is_transient(self) -> bool:
        """Whether the capture makes its records and no read lists them, as with jobs."""
        return bool(self.made_by) and not self.lists

    def add(self, parent: int) -> int:
        """Add a record inside `parent`, and return its number."""
        self.parents.append(parent)
        return len(self.parents) - 1

    def add_all(self, parents: Ints) -> Ints:
        """The same for many."""
        self.parents.extend(parents.tolist())
        return np.arange(len(self.parents) - len(parents), len(self.parents))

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
    """All that inference found out about a capture's records."""

    kinds: list[RecordKind] = field(default_factory=list)  # Each after its parent.
    keys: dict[RequestField, RecordKey] = field(default_factory=dict)
    # The parameter that selects a page of each read.
    pagers: dict[Shape, RequestField] = field(default_factory=dict)
    # The pagers whose values the server makes, each with where a reply gives the next one.
    cursors: dict[RequestField, ReplyColumn | None] = field(default_factory=dict)
    # Fields that are no key, but take a number from an earlier reply, each with where that holds
    # it.
    handed_on: dict[RequestField, list[ReplyColumn]] = field(default_factory=dict)
