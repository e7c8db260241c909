"""Production ids mapped one-to-one onto the rows of the user's own fixture files."""

from __future__ import annotations

from collections.abc import Hashable
from pathlib import PurePosixPath

from replaykit.correlate.entities import entity_of, same_entity, slug
from replaykit.correlate.records.model import RecordKind
from replaykit.correlate.sources import Seeded
from replaykit.detect.names import Role
from replaykit.fields.node import Form, Node, Placeholder, Value
from replaykit.sanitize.decide.survey import Field
from replaykit.sanitize.policy import Rule

# An id this long is mapped in any field. A shorter one may recur by chance.
_DISTINCTIVE_LENGTH = 6


class SeedMaps:
    """A mapped id is mapped wherever else it is used, so a hot key stays one hot key."""

    def __init__(self) -> None:
        self._rows: dict[str, dict[Hashable, int]] = {}  # By file, then by record or by text.
        self._columns: dict[str, set[str]] = {}
        self._names: dict[str, str] = {}
        self._mapped: dict[str, list[tuple[frozenset[str], Rule]]] = {}
        self._records: dict[str, Hashable] = {}
        self.kinds: set[RecordKind] = set()  # Those of which some key is mapped.

    def __bool__(self) -> bool:
        return bool(self._mapped)

    def learn(self, rule: Rule, node: Node) -> None:
        meaning = entity_of(node.name, node.parent, frozenset()), rule
        if meaning not in (known := self._mapped.setdefault(node.text, [])):
            known.append(meaning)

    def placeholder(self, rule: Rule, text: str, record: tuple[RecordKind, int] | None) -> Value:
        """All keys of one record, such as its slug and its id, take the same row."""
        rows = self._rows.setdefault(rule.file, {})
        self._columns.setdefault(rule.file, set()).add(rule.column)
        if record:
            self.kinds.add(record[0])
            self._records[text] = record
        row = rows.setdefault(self._records.get(text, text), len(rows))
        return (Placeholder(Seeded(self._name(rule.file), rule.column, row)),)

    def _name(self, file: str) -> str:
        if file not in self._names:
            name = slug(PurePosixPath(file).name.partition(".")[0])
            is_taken = name in self._names.values()
            self._names[file] = f"{name}_{len(self._names) + 1}" if is_taken else name
        return self._names[file]

    def lookup(
        self, field: Field, node: Node, record: tuple[RecordKind, int] | None
    ) -> Value | None:
        """The fixture's value for an id that a `map` rule covers in some other field."""
        for entity, rule in self._mapped.get(node.text, ()):
            is_id = field.role in (Role.ID, Role.NONE) and node.form is not Form.KEY
            named_alike = same_entity(entity, entity_of(node.name, node.parent, frozenset()))
            if len(node.text) >= _DISTINCTIVE_LENGTH or (is_id and named_alike):
                return self.placeholder(rule, node.text, record)
        return None

    def rows_needed(self) -> dict[str, int]:
        return {file: len(rows) for file, rows in self._rows.items()}

    def document(self) -> dict[str, object]:
        return {
            self._name(file): {
                "file": file,
                "columns": dict.fromkeys(sorted(columns), "string"),
                "use": "shared",
            }
            for file, columns in self._columns.items()
        }
