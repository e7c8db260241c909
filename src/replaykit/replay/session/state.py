"""One simulated user's state."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final

import msgspec

from replaykit.workload.timeline.rows import Row

NOTHING: Final = object()  # What an optional extractor gives when it finds nothing.


def logins_named(row: Row) -> Sequence[str]:
    """Those that a session's first row says that it began with."""
    names: str | Sequence[str] = row.get("login", ())
    return (names,) if isinstance(names, str) else names


def address_of(step_id: str, name: str) -> str:
    """Where a chain's session holds the value that a step extracted."""
    return f"got.{step_id}.{name}"


class Session(msgspec.Struct, eq=False):
    """`values` is keyed by address ("got.login.token", "gen.key"); setting one overrides it."""

    index: int  # Unique in the run, across all shards.
    iteration: int = 0
    iteration_began: float = 0.0  # Seconds since the epoch; 0 stands for the first use.
    user: int | None = None
    values: dict[object, Any] = msgspec.field(default_factory=dict)
    # What drivers hold for this session, such as its connection. Closed when it ends.
    resources: dict[object, Any] = msgspec.field(default_factory=dict)
    row: Row | None = None
    unbound: str = ""  # The kind of a record whose stand-in the current step has taken.

    __repr__ = object.__repr__  # A struct's own would show secrets.

    def at_row(self, row: Row | None) -> Session:
        """The same session as one timeline row sees it; rows of a session can overlap."""
        return Session(
            self.index, self.iteration, self.iteration_began, self.user, self.values,
            self.resources, row,
        )  # fmt: skip

    def wants(self, name: str) -> bool:
        """A timeline row runs only the extractors that a later row draws on."""
        return self.row is None or name in self.row.get("keep", ())

    def key_of(self, step_id: str, name: str) -> object:
        return address_of(step_id, name) if self.row is None else (self.row["line"], name)

    def keep(self, step_id: str, name: str, value: object) -> None:
        if value is NOTHING:
            self.note_absent(self.key_of(step_id, name), f"{step_id}.{name}")
        else:
            self.values[self.key_of(step_id, name)] = value

    def note_absent(self, key: object, name: str) -> None:
        self.values["absent", key] = name

    def absence(self, key: object) -> str:
        """A name for a value that is missing through no failure of the target, or else ""."""
        return str(self.values.get(("absent", key), ""))

    def close(self) -> None:
        while self.resources:
            self.resources.popitem()[1].close()
