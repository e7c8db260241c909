"""Placeholders as references in templates, and the top-level entries that those need."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from replaykit.compiler.draft import Document, Item, Tree
from replaykit.compiler.structured_body import without_filter
from replaykit.correlate.logins.credentials import CredentialInputs
from replaykit.correlate.records.model import RecordKind
from replaykit.correlate.sources import (
    ANY_RECORD,
    ClockRef,
    ExtractionRule,
    Filler,
    GeneratedRef,
    InputRef,
    Link,
    RecordRef,
    Seeded,
    TargetRef,
)
from replaykit.fields.node import Joined, Number, Placeholder, Value
from replaykit.sanitize.gate import Gate
from replaykit.workload.template import Ref, escape
from replaykit.workload.units import format_duration


class Names:
    """Gives each thing its own name: `email`, then `email_2`."""

    def __init__(self) -> None:
        self.of: dict[Hashable, str] = {}
        self._taken: set[str] = set()
        self._next: dict[str, int] = {}

    def give(self, thing: Hashable, base: str) -> str:
        if not (name := self.of.get(thing)):
            name = base
            while name in self._taken:
                self._next[base] = self._next.get(base, 1) + 1
                name = f"{base}_{self._next[base]}"
            self._taken.add(name)
            self.of[thing] = name
        return name


class Declarations:
    def __init__(
        self, services: Mapping[str, str], got: Callable[[Link], tuple[str, str]], gate: Gate
    ) -> None:
        """`got` gives the names of the step and the capture behind a link."""
        self._services, self._got, self._gate = services, got, gate
        self._names = {section: Names() for section in ("gen", "now", "derive")}
        self._chains: dict[str, int] = {}
        self.sections: dict[str, Document] = {"input": {}, "gen": {}, "now": {}, "derive": {}}
        # The kinds of record that are referred to, with the stand-ins that chains need.
        self.kinds: dict[RecordKind, dict[str, str]] = {}
        self.chain = 0  # The one being written.

    def with_links(self, got: Callable[[Link], tuple[str, str]]) -> Declarations:
        """The same declarations, for steps that link only to one another."""
        other = copy.copy(self)
        other._got = got
        return other

    def item(self, item: Item) -> Any:
        """What a step says for an item. A path is written as it goes on the wire."""
        if item.raw is not None and item.slot.section in ("path", "whole_query"):
            return self.template(without_filter(item.raw, "url", "form"))
        if item.raw is not None and isinstance(item.tree, str) and _is_plain_integer(item.tree):
            return Number(item.tree)
        return self.tree(item.tree, item.slot.name)

    def tree(self, tree: Tree, name: str = "") -> Any:
        if isinstance(tree, dict):
            return {self.template(key): self.tree(member, name) for key, member in tree.items()}
        if isinstance(tree, list):
            return [self.tree(member, name) for member in tree]
        return self.template(tree, name) if type(tree) in (str, tuple) else tree

    def template(self, value: Value, name: str = "") -> str:
        if isinstance(value, str):
            return escape(value)
        return "".join(
            escape(piece) if isinstance(piece, str) else str(self.reference(piece, name))
            for piece in value
        )

    def reference(self, placeholder: Placeholder, name: str = "") -> Ref:
        source = placeholder.source
        match source:
            case Link():
                return Ref("got", self._got(source), placeholder.filters)
            case RecordRef():
                return Ref("record", self._record(source), placeholder.filters)
            case InputRef():
                secret = not source.name.endswith("username")
                self.sections["input"].setdefault(source.name, {"secret": secret})
                return Ref("input", (source.name,), placeholder.filters)
            case TargetRef():
                return Ref(
                    "target", (self._services[source.origin], source.part), placeholder.filters
                )
            case Seeded():
                return Ref(
                    "seed", (source.seed, source.column, f"n{source.row}"), placeholder.filters
                )
            case Joined():
                entry: Document = {
                    "from": self.template(source.pieces),
                    "apply": list(placeholder.filters[:1]),
                }
                base = "basic_auth" if name.lower() == "authorization" else "encoded"
                return Ref(
                    "derive",
                    self._declare("derive", str(entry), base, entry),
                    placeholder.filters[1:],
                )
            case ClockRef():
                return Ref(
                    "now",
                    self._declare("now", source, source.name, _clock(source)),
                    placeholder.filters,
                )
            case Filler():
                entry = {
                    "kind": "filler",
                    "size": source.size,
                    "format": source.format,
                    "unique": "never",
                }
                return Ref(
                    "gen", self._declare("gen", source, "filler", entry), placeholder.filters
                )
        assert isinstance(source, GeneratedRef)
        names = self._declare("gen", source.ordinal, source.name, _generator(source))
        if self._chains.setdefault(names[0], self.chain) != self.chain:
            self.sections["gen"][names[0]]["scope"] = "pass"
        return Ref("gen", names, placeholder.filters)

    def _record(self, record: RecordRef) -> tuple[str, ...]:
        key, kind = record.key, record.key.kind
        stand_ins = self.kinds.setdefault(kind, {})
        if record.number == ANY_RECORD:
            return kind.name, key.name
        numbers = [f"n{number}" for number in (*kind.ancestors(record.number), record.number)]
        if record.stand_in is not None:
            stand_ins[".".join([key.name, *numbers])] = record.stand_in
        return kind.name, key.name, *numbers

    def generator_for_cells(self, fresh: GeneratedRef) -> str:
        """One entry serves all values of a field; each cell brings its ordinal and its shape."""
        entry = _generator(fresh) | {"scope": "pass"}
        return self._declare("gen", (fresh.name, fresh.kind, not fresh.like), fresh.name, entry)[0]

    def capture(self, extraction: ExtractionRule) -> Document:
        entry = extraction.extractor.as_document()
        if extraction.where:
            entry["where"] = {key: self.template(value) for key, value in extraction.where}
        if extraction.near:
            entry["near"] = self.template(extraction.near)
        flags = {"secret": extraction.secret, "optional": extraction.optional}
        return entry | {name: True for name, is_set in flags.items() if is_set}

    def describe_inputs(self, inputs: CredentialInputs, label: Callable[[str], str]) -> None:
        """Say where each input that the workload uses goes, and put the credentials first."""
        section = self.sections["input"]
        described = {name: section.pop(name) for name in inputs.about if name in section}
        for name, entry in described.items():
            entry["about"] = label(inputs.about[name])
            if name in inputs.also:
                entry["also"] = inputs.also[name]
        self.sections["input"] = described | section

    def _declare(self, section: str, thing: Hashable, base: str, entry: Document) -> tuple[str]:
        is_private = self._gate.hides(base) or self._gate.label(base) != base
        name = self._names[section].give(thing, "value" if is_private else base)
        self.sections[section].setdefault(name, entry)
        return (name,)


def _is_plain_integer(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 16 and str(int(text)) == text


def _generator(fresh: GeneratedRef) -> Document:
    like = {"like": fresh.like} if fresh.like else {}
    return {"kind": fresh.kind, **like, "unique": "across_runs"}


def _clock(clock: ClockRef) -> Document:
    offset = "-" * (clock.offset_ms < 0) + format_duration(abs(clock.offset_ms) / 1000)
    return {
        "format": clock.format,
        **({"offset": offset} if clock.offset_ms else {}),
        "anchor": clock.anchor,
    }
