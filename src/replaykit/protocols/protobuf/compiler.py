"""Protobuf for the compilers that carry it: messages as items, replies as JSON, and extractors."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, Final

from replaykit.compiler.draft import Document, Item, Slot, slot_named
from replaykit.compiler.structured_body import lift_json
from replaykit.correlate.entities import is_safe_name
from replaykit.errors import InputError
from replaykit.fields.formats.protobuf_text import field_name
from replaykit.fields.jsonpath import simple_selectors
from replaykit.fields.node import Value
from replaykit.fields.protobuf import parse_label
from replaykit.files import read_bytes
from replaykit.protocols.protobuf.schema import Schema
from replaykit.wire.errors import ProtocolError

_MAX_DESCRIPTOR_BYTES: Final = 64 << 20
_MAX_KINDS: Final = 999  # The correlator takes a longer number for data.


def load_schema(paths: Sequence[Path]) -> Schema:
    schema = Schema()
    for path in paths:
        try:
            schema.add(read_bytes(path, "descriptor set", _MAX_DESCRIPTOR_BYTES))
        except ProtocolError as error:
            fix = "make one with: protoc --include_imports --descriptor_set_out=FILE app.proto"
            raise InputError(f"this is not a descriptor set: {error}", str(path), fix) from None
    return schema


def message_items(original: str, rewritten: Value) -> list[Item] | None:
    """One item for each field of a lone message, or one for a whole list of messages."""
    if not (lifted := lift_json(original, rewritten)):
        return None
    if isinstance(tree := lifted[0], list):
        return [Item(slot_named("json", "messages"), tree)]
    return [Item(slot_named("member", _slot_name(key)), member) for key, member in tree.items()]


def _slot_name(key: str) -> str:
    """The label, then what a timeline calls its slot."""
    label = parse_label(key)
    return f"{key}/{label.name or f'field_{label.number}'}"


def written_message(fields: Sequence[tuple[Slot, Any]]) -> Document:
    members = (
        (name.partition("/")[0], v) for (section, name, _), v in fields if section == "member"
    )
    # A bare number is written without quotes.
    return {int(key) if key.isdigit() else key: _plain_keys(v) for key, v in members}  # type: ignore[misc]


def written_messages(fields: Sequence[tuple[Slot, Any]]) -> Any:
    return next((_plain_keys(value) for slot, value in fields if slot.section == "json"), [])


def _plain_keys(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {int(key) if key.isdigit() else key: _plain_keys(v) for key, v in tree.items()}
    return [_plain_keys(item) for item in tree] if isinstance(tree, list) else tree


class ReplyKinds:
    """Presents replies to the correlator as JSON, and translates its extractors back.

    Each kind of reply is put under a number of its own, as in `{"3": {"id": 7}}`. The path that the
    correlator finds then says which kind of message holds the value.
    """

    def __init__(self) -> None:
        self._keys: dict[Hashable, str] = {}
        self._kinds: dict[str, Any] = {}
        self._labels: dict[tuple[str, ...], str] = {}

    def key_of(self, kind: Hashable) -> str | None:
        if kind not in self._keys and len(self._keys) < _MAX_KINDS:
            self._keys[kind] = key = str(len(self._keys))
            self._kinds[key] = kind
        return self._keys.get(kind)

    def split(self, path: str) -> tuple[Any, tuple[Any, ...]]:
        """The kind that a path leads into, and its selectors from there."""
        key, *rest = simple_selectors(path) or ("",)
        return self._kinds.get(str(key)), tuple(rest)

    def view(self, tree: object, path: tuple[str, ...]) -> object:
        """A protobuf tree with plain names for keys. `path` starts with its kind's key."""
        if isinstance(tree, list):
            return [self.view(item, path) for item in tree]
        if not isinstance(tree, dict):
            return tree
        shown = {}
        for key, value in tree.items():
            label = parse_label(key)._replace(packed=False)
            name = field_name(label, value)
            name = name if is_safe_name(name) else str(label.number)
            if self._labels.setdefault((*path, name), str(label)) != str(label):
                name += "_"  # Without a schema, one field may read as text here and bytes there.
                self._labels.setdefault((*path, name), str(label))
            shown[name] = self.view(value, (*path, name))
        return shown

    def field_extraction(self, entry: Document) -> Document | None:
        """Respell an extractor of `view`'s JSON with `field:`; None if it finds no such field."""
        selectors = simple_selectors(entry.get("json", "$")) or ()
        path = tuple(name for name in selectors if isinstance(name, str))
        if path not in self._labels:
            return None
        labels = (self._labels[path[: size + 1]] for size in range(1, len(path)))
        spelled = {"field": ".".join(labels)} | {k: v for k, v in entry.items() if k != "json"}
        if where := entry.get("where"):
            spelled["where"] = {self._labels[*path[:-1], key]: v for key, v in where.items()}
        return spelled
