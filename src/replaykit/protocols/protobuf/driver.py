"""Protobuf at replay: messages compiled for a session, and values taken from replies."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from replaykit.fields.extract import compile_extractor
from replaykit.fields.protobuf import UnfitValue, encode, owners, parse_label, parse_path, values_of
from replaykit.fields.reply import NotFound, Reply
from replaykit.protocols.protobuf.step import FieldExtraction
from replaykit.replay.session.pieces import Render, has_cell
from replaykit.replay.session.probe import bad_value
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Getter, Values, optional_slot
from replaykit.wire.errors import ProtocolError
from replaykit.workload.model import Json, JsonObject, Step


def compile_tree(values: Values, step: Step, node: Json) -> Getter:
    """As `Values.tree`, but a field whose timeline cell is absent is left out."""
    if isinstance(node, JsonObject):
        members = [(str(key), compile_tree(values, step, item)) for key, item in node.members]
        return lambda session: {key: item(session) for key, item in members}
    if isinstance(node, tuple):
        items = [compile_tree(values, step, item) for item in node]
        return lambda session: [item(session) for item in items]
    get, slot = values.tree(node), optional_slot(step, node)
    return get if slot is None else lambda s: get(s) if has_cell(s, slot) else None


def encode_message(tree: object) -> bytes:
    try:
        return encode(tree)
    except UnfitValue as error:
        raise bad_value("a protobuf message", f"a tree where {error}") from None


def compile_message(values: Values, step: Step, node: Json) -> Render:
    tree_of = compile_tree(values, step, node)
    return lambda session: encode_message(tree_of(session))


def find_values(messages: Sequence[bytes], path: str) -> list[object]:
    *above, last = parse_path(path)
    try:
        return [value for fields in owners(messages, above) for value in values_of(fields, last)]
    except ProtocolError:
        return []


def compile_field_extraction(
    values: Values, step: Step, capture: FieldExtraction
) -> Callable[[Sequence[bytes], Session], object]:
    """A function of the messages of a reply, which raises NotFound."""
    *above, last = parse_path(capture.path)
    extract = compile_extractor(replace(capture.refinements, json="$[*].value"))
    where = [(key, values.value(t), optional_slot(step, t)) for key, t in capture.where.items()]
    siblings = [(key, parse_label(key)) for key in capture.where]

    def take(messages: Sequence[bytes], session: Session) -> object:
        wanted = {key: get(session) for key, get, slot in where if has_cell(session, slot)}
        try:
            rows = [
                {"value": value, **{k: v for k, label in siblings for v in values_of(own, label)}}
                for own in owners(messages, above)
                for value in values_of(own, last)
            ]
            # The JSON extractor chooses among the values by their siblings, and refines one.
            return extract(Reply.of_json(rows), wanted)
        except (NotFound, ProtocolError):
            raise NotFound(f"the reply has nothing at {capture.describe()}") from None

    return take
