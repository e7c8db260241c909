"""Records in the load: from a kind, a key and an ordinal to what set-up bound."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from replaykit.replay.plan import Plan
from replaykit.replay.session.probe import StepSkipped
from replaykit.replay.session.state import Session
from replaykit.replay.setup.demand import stand_in_of
from replaykit.replay.setup.state import Bindings, nameless_person, spare_ordinal
from replaykit.workload.model import Workload
from replaykit.workload.template import Ref

# A function of a session and an ordinal, which gives None for a record that is not bound.
Lookup = Callable[[Session, int], object]


class BoundRecords:
    def __init__(self, workload: Workload, plan: Plan) -> None:
        self._workload, self._columns = workload, plan.accounts
        self._bindings = plan.bindings or Bindings()
        self._people, self._accounts = self._bindings.people, max(len(plan.accounts), 1)
        self.lookups = {
            f"{name}.{key}": self._lookup(name, key)
            for name, kind in workload.records.items()
            for key in kind.keys
        }

    def account_of(self, session: Session) -> int:
        user = session.user
        if self._people and (user is not None or session.row):
            row: Any = session.row
            person = nameless_person(row.get("session", 0)) if user is None else user
            if person in self._people:
                return self._people[person]
        return (session.index if user is None else user) % self._accounts

    def reference(self, ref: Ref) -> Callable[[Session], object]:
        kind, key, *ordinals = ref.names
        lookup, address = self.lookups[f"{kind}.{key}"], ref.address
        fixed = int(ordinals[-1][1:]) if ordinals else None
        stand_in = stand_in_of(self._workload, ref) if ordinals else None

        def get(session: Session) -> object:
            if address in session.values:
                return session.values[address]
            value = lookup(session, self._spare(session) if fixed is None else fixed)
            if value is not None:
                return value
            if stand_in is None:
                raise StepSkipped(kind)
            session.unbound = kind
            return stand_in

        return get

    def _spare(self, session: Session) -> int:
        by_turn = self._accounts if session.user is None else 1
        turn = session.index // by_turn % self._bindings.spare_turns
        return spare_ordinal(turn, self.account_of(session), self._accounts)

    def _lookup(self, kind: str, key: str) -> Lookup:
        shared, personal = self._bindings.shared.get(kind, {}), self._bindings.personal.get(kind)

        def find(session: Session, n: int) -> object:
            keys = personal.get(n, {}).get(self.account_of(session)) if personal else shared.get(n)
            return keys.get(key) if keys else None

        model, address = self._workload.records[kind], f"record.{kind}.{key}"
        if not (model.of and model.is_secret(key) and self._columns):
            return find

        def find_latest(session: Session, n: int) -> object:
            """A new login replaces its account's secret keys."""
            renewed = self._columns[self.account_of(session)].get(address)
            return session.values.get(address) or renewed or find(session, n)

        return find_latest
