"""Counting, for each field, the people who send each value."""

from __future__ import annotations

import sqlite3
from dataclasses import dataclass, field

from replaykit.bulk.spill import Spill
from replaykit.detect.names import Role, field_role
from replaykit.fields.node import Form, Node
from replaykit.sanitize.decide.contents import Content, content_of
from replaykit.sanitize.evidence import CROWD, Evidence
from replaykit.traffic.exchange import to_bytes, to_text

_MAX_PENDING = 150_000  # Values that are still short of a crowd; beyond this they go to disk.
_MAX_FIELDS = 60_000
_SAMPLED = 64
_FULLY_SAMPLED_FIELDS = 5000
_LONGEST_SAMPLED = 200
_RARE_OPTIONS = 4  # And three more for each value that several people chose.
_SHARED_BY_ROUTES = ("header.", "cookie.")


@dataclass(slots=True, eq=False)
class Field:
    number: int
    scope: str  # The route, or "" for a header or cookie, which all routes share.
    address: str
    role: Role
    name: str = ""
    content: Content = Content.UNKNOWN
    is_open: bool = False  # Many people send it, and most with a value of their own.
    is_birth_date: bool = False
    people: set[int] = field(default_factory=set)  # No more than a crowd of them.
    pending: dict[str, tuple[int, ...]] = field(default_factory=dict)
    crowd: set[str] = field(default_factory=set)
    values: set[str] = field(default_factory=set)  # The first few.
    verdicts: dict[str, Evidence | None] = field(default_factory=dict)  # Of those, and the crowd's.
    small_ids: set[str] = field(default_factory=set)
    round_numbers: set[str] = field(default_factory=set)

    @property
    def holds_keys(self) -> bool:
        return self.address.endswith("<key>")

    @property
    def is_sampled(self) -> bool:
        return len(self.values) >= _SAMPLED

    def sample(self, text: str) -> bool:
        """Returns whether the sample lacked the text."""
        if text in self.values:
            return False
        room = _SAMPLED if self.number < _FULLY_SAMPLED_FIELDS else _SAMPLED // 8
        if len(self.values) < room and len(text) <= _LONGEST_SAMPLED:
            self.values.add(text)
        return True

    def is_one_of_few(self, text: str) -> bool:
        """Whether several people chose it, in a field where most choices are a crowd's."""
        is_closed = len(self.crowd) >= max(2, len(self.pending)) and not self.is_open
        return is_closed and len(self.pending.get(text, ())) > 2


def _role(node: Node) -> Role:
    role = field_role(node.name, node.parent)
    if node.form is Form.SEGMENT:
        return role if role is Role.SENSITIVE else Role.ID
    return role


def _is_open(field: Field) -> bool:
    """Values that were vetoed are in the sample alone, and count as their senders' own."""
    shared = len(field.crowd) + sum(len(senders) > 1 for senders in field.pending.values())
    distinct = max(len(field.values), len(field.crowd) + len(field.pending))
    return distinct - shared > _RARE_OPTIONS + 3 * shared


class Survey:
    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._fields: dict[tuple[str, str, str], Field] = {}
        self.fields: list[Field] = []
        self._pending = 0
        self._disk: sqlite3.Connection | None = None

    def field(self, scope: str, node: Node) -> Field:
        if node.address.startswith(_SHARED_BY_ROUTES):
            scope = ""
        key = scope, node.address, node.name
        if found := self._fields.get(key):
            return found
        role = _role(node)
        if len(self.fields) >= _MAX_FIELDS:  # Keys that are data can make fields without end.
            key = scope, "*.<key>" if node.form is Form.KEY else "*", role.name
            if found := self._fields.get(key):
                return found
        found = self._fields[key] = Field(len(self.fields), scope, key[1], role, node.name)
        if node.form is not Form.KEY:
            found.content = content_of(node, role, scope)
        self.fields.append(found)
        return found

    def count(self, field: Field, text: str | None, person: int) -> bool:
        """Count one use (of None: a value that no crowd could save). True if more could matter."""
        if len(field.people) < CROWD:
            field.people.add(person)
        if text is None or text in field.crowd:
            return len(field.people) < CROWD
        senders = field.pending.get(text)
        if senders is None:
            field.pending[text] = (person,)
            self._pending += 1
            if self._pending > _MAX_PENDING:
                self._flush()
        elif person not in senders:
            if len(senders) + 1 < CROWD:
                field.pending[text] = (*senders, person)
            else:
                del field.pending[text]
                field.crowd.add(text)
                self._pending -= 1
                return False
        return True

    def count_all(self, field: Field, texts: list[str], people: list[int]) -> list[int]:
        """Count a use of each text, and return the indexes of those that a crowd has sent.

        The field's own people are left to `count`.
        """
        count, crowd, pending, shared = self.count, field.crowd, field.pending, []
        for index, text, person in zip(range(len(texts)), texts, people, strict=True):
            senders = pending.get(text)
            if senders and len(senders) + 1 < CROWD and person not in senders:
                pending[text] = (*senders, person)  # The usual case, which needs no bookkeeping.
            elif text in crowd or not count(field, text, person):
                shared.append(index)
        return shared

    def is_shared(self, number: int, text: str) -> bool:
        """Whether a value is too widely sent to be one client's invention."""
        field = self.fields[number]
        is_code = field.role is Role.ID and len(field.pending.get(text, ())) > 1
        return is_code or text in field.crowd

    def _flush(self) -> None:
        self._disk = self._disk or self._spill.database("CREATE TABLE use (field, value, person)")
        for each in self.fields:
            each.is_open = each.is_open or _is_open(each)
            self._disk.executemany(
                "INSERT INTO use VALUES (?, ?, ?)",
                (
                    (each.number, to_bytes(text), person)
                    for text, senders in each.pending.items()
                    for person in senders
                ),
            )
            each.pending.clear()
        self._pending = 0

    def finish(self) -> None:
        for each in self.fields:
            is_open = each.is_open or _is_open(each) or len(each.values) >= _SAMPLED
            each.is_open = is_open and len(each.people) >= CROWD
        if not self._disk:
            return
        self._flush()
        crowds = self._disk.execute(
            "SELECT field, value FROM use GROUP BY field, value "
            "HAVING count(*) >= ?1 AND count(DISTINCT person) >= ?1",
            (CROWD,),
        )
        for number, value in crowds:
            self.fields[number].crowd.add(to_text(value))
