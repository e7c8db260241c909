"""The target's records, as far as they have been listed."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field

from replaykit.replay.setup.listing.entries import Members
from replaykit.replay.setup.listing.paging import Cursor
from replaykit.replay.setup.listing.reader import Read, Scope
from replaykit.replay.setup.state import Keys


@dataclass(eq=False, slots=True)
class TargetRecord:
    """One record of the target. Accounts that see the same record share this object."""

    kind: str
    keys: Members
    parent: TargetRecord | None = None
    preferred: bool = False  # It meets the `where` of its list, so it is bound first.
    doubtful: bool = False  # No read has confirmed it yet, and one should.
    is_gone: bool = False  # A read refused it.

    def lineage(self) -> dict[str, Keys]:
        """Its keys and those of the records that it lies in, by kind."""
        return (self.parent.lineage() if self.parent else {}) | {self.kind: self.keys}


@dataclass(eq=False, slots=True)
class ListSource:
    """The progress of one list on one shelf: a cursor for each set of arguments."""

    read: Read
    cursors: deque[Cursor] = field(default_factory=deque)
    opened: set[str] = field(default_factory=set)  # The first page of each cursor.
    options_used: int = 0
    fallbacks_used: int = 0
    stale_pages: int = 0  # How many pages in a row have added nothing to the shelf.


@dataclass(eq=False, slots=True)
class Shelf:
    """The records of one kind that lie in one parent, as one account sees them."""

    kind: str
    parent: TargetRecord | None
    account: int
    sources: list[ListSource] | None = None  # None until it is first filled.
    items: list[TargetRecord] = field(default_factory=list)
    members: set[TargetRecord] = field(default_factory=set)
    preferred: int = 0

    @property
    def scope(self) -> Scope:
        return Scope(self.account, self.parent.lineage() if self.parent else {})

    def add(self, item: TargetRecord) -> None:
        if item not in self.members:
            self.members.add(item)
            self.items.append(item)
            self.preferred += item.preferred
