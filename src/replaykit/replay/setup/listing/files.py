"""Records from the user's CSV files, in place of lists."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from replaykit.replay.plan import Plan
from replaykit.replay.setup.listing.catalog import Catalog
from replaykit.replay.setup.listing.entries import ListEntry
from replaykit.replay.setup.listing.shelf import Shelf

Row = Mapping[str, object]


def shelve_files(catalog: Catalog, plan: Plan) -> None:
    for name, rows in plan.record_files.items():
        catalog.stocked[name] = _File(catalog, plan, name, rows).stock


class _File:
    """A row lies in the parent, and belongs to the account, that its further columns name."""

    def __init__(self, catalog: Catalog, plan: Plan, name: str, rows: Sequence[Row]) -> None:
        self._reads, self._accounts = catalog.kinds[name], plan.accounts
        self._kind = self._reads.kind
        self._columns = [column for column in rows[0] if column not in self._kind.keys]
        self._rows: defaultdict[tuple[str, ...], list[Row]] = defaultdict(list)
        for row in rows:
            self._rows[tuple(str(row[column]) for column in self._columns)].append(row)
        self._inputs = plan.inputs

    def stock(self, shelf: Shelf) -> None:
        known: dict[str, object] = dict(self._inputs)
        known |= self._accounts[shelf.account] if self._accounts else {}
        for kind, keys in shelf.scope.records.items():
            known |= {f"{kind}_{key}": value for key, value in keys.items()}
        for row in self._rows.get(tuple(str(known.get(column)) for column in self._columns), ()):
            entry = ListEntry({key: row[key] for key in self._kind.keys})
            shelf.add(self._reads.item(entry, shelf.parent))
