"""Where a step names its record, and a copy of the step in which that can be changed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from replaykit.analysis.experiments.operations import ID_LIKE, Operation
from replaykit.detect.names import Role, field_role
from replaykit.errors import InputError
from replaykit.fields.node import Number
from replaykit.replay.trials import Script
from replaykit.workload.model import Field, Json, JsonObject, Pairs, Step
from replaykit.workload.steps.http import HttpAction, HttpExpect, JsonBody
from replaykit.workload.template import Ref, Template

MOST_RECORDS = 1000
# Stands for an id that the workload spells out. No step's id is empty, so nothing captures it.
_WRITTEN = Ref("got", ("", "record"))
_NAMING_SOURCES = ("got", "gen", "seed", "row", "record")
_SEPARATORS = re.compile("([/?&=])")


@dataclass(frozen=True)
class ContendedKey:
    """The value that names a step's record, with scripts in which it can be set."""

    label: str  # For messages, so it holds no captured value.
    ref: Ref
    scripts: list[Script]
    written: tuple[object, ...] = ()  # The ids that the workload spells out, if it does.
    upstream: bool = False  # Only earlier steps send it, as when a cart names the product.


@dataclass(frozen=True)
class _SentValue:
    """One value that a step sends: a reference or a literal, and the name that it goes by."""

    place: str
    name: str
    value: Ref | str

    @property
    def names(self) -> set[str]:
        own = self.value
        spellings = (own.address, own.names[-1]) if isinstance(own, Ref) else (own,)
        return {self.name, self.name.rpartition(".")[2], *spellings}

    @property
    def is_id(self) -> bool:
        if isinstance(self.value, Ref) and self.value.source not in _NAMING_SOURCES:
            return False
        if self.place in ("header", "cookie"):
            return False
        if self.place in ("query", "form", "json", "multipart"):
            return field_role(self.name.rpartition(".")[2]) is Role.ID or self.name == "key"
        return isinstance(self.value, Ref) or bool(ID_LIKE.fullmatch(self.value))


def _values_in(sent: Field, can_rewrite: bool) -> Iterator[_SentValue]:
    if sent.place != "path":
        for ref in sent.value.refs:
            yield _SentValue(sent.place, sent.name, ref)
        if can_rewrite and sent.value.literal and sent.place in ("query", "form", "json"):
            yield _SentValue(sent.place, sent.name, sent.value.literal)
        return
    place, name = "path", ""
    for piece in _path_pieces(sent.value):
        if piece == "?":
            place = "query"
        elif piece and piece not in ("/", "&", "="):
            yield _SentValue(place, name, piece)
            name = piece if isinstance(piece, str) else name


def _path_pieces(path: Template) -> Iterator[str | Ref]:
    for part in path.parts:
        yield from _SEPARATORS.split(part) if isinstance(part, str) else (part,)


def _sent_values(step: Step) -> list[_SentValue]:
    """The likeliest record id first: the last in the path, then the others in order."""
    sent = (field for field in step.action.sent() if not field.is_name)
    is_http = isinstance(step.action, HttpAction)
    spots = [spot for field in sent for spot in _values_in(field, is_http)]
    in_path = [spot for spot in reversed(spots) if spot.place == "path"]
    return in_path + [spot for spot in spots if spot.place != "path"]


def find_key(operation: Operation, wanted: str | None) -> ContendedKey | None:
    """`wanted` is a reference, a field's name, the path segment before the id, or the id."""
    first = operation.scripts[0]
    wanted = wanted and wanted.strip("<>")

    def suits(spot: _SentValue) -> bool:
        return wanted in spot.names if wanted else spot.is_id

    spots = _sent_values(first.call.step)
    if matches := sorted(filter(suits, spots), key=lambda spot: bool(wanted) and not spot.is_id):
        return _key_at(operation, matches[0], spots.index(matches[0]))
    if wanted and first.call.row is None:
        for spot in (spot for call in first.before for spot in _sent_values(call.step)):
            if suits(spot) and isinstance(spot.value, Ref):
                ref = spot.value._replace(filters=())
                return ContendedKey(ref.address, ref, [first], upstream=True)
    return None


def _key_at(operation: Operation, spot: _SentValue, position: int) -> ContendedKey:
    step = operation.call.step
    own = [script for script in operation.scripts if script.call.step is step]
    if isinstance(spot.value, Ref):
        ref = spot.value._replace(filters=())
        return ContendedKey(ref.address, ref, _with_step(own, _any_record(step)))
    siblings = (_sent_values(script.call.step)[position:] for script in operation.scripts)
    values = [spots[0].value for spots in siblings if spots and spots[0].name == spot.name]
    written = tuple(dict.fromkeys(value for value in values if isinstance(value, str)))
    label = f"the id after /{spot.name}" if spot.place == "path" else f"{spot.place} {spot.name}"
    return ContendedKey(
        label, _WRITTEN, _with_step(own, _any_record(_with_id_as_reference(step, spot))), written
    )


def _with_step(scripts: list[Script], step: Step) -> list[Script]:
    return [script._replace(call=replace(script.call, step=step)) for script in scripts]


def _any_record(step: Step) -> Step:
    """The step with only its status checked, since another record's reply will differ."""
    action = step.action
    if not isinstance(action, HttpAction):
        return step
    expect = HttpExpect(status=action.expect.status, graphql_errors=action.expect.graphql_errors)
    return replace(step, action=replace(action, expect=expect, capture={}))


def _with_id_as_reference(step: Step, spot: _SentValue) -> Step:
    """The step with a reference wherever it spells out the id under that name."""
    action = step.action
    assert isinstance(action, HttpAction)
    reference = Template((_WRITTEN,))

    def is_it(name: str, value: object) -> bool:
        return name == spot.name and str(value) == spot.value

    def pairs(given: Pairs) -> Pairs:
        return tuple((n, reference if is_it(str(n), value) else value) for n, value in given)

    parts: list[str | Ref] = []
    name = ""
    for piece in filter(None, _path_pieces(action.path)):
        parts.append(_WRITTEN._replace(filters=("raw",)) if is_it(name, piece) else piece)
        name = piece if isinstance(piece, str) and not _SEPARATORS.match(piece) else name
    changed = replace(
        action,
        path=Template(tuple(parts)),
        query=pairs(action.query),
        form=action.form and pairs(action.form),
        json=action.json and JsonBody(_json_with_reference(action.json.value, "", is_it)),
    )
    return replace(step, action=changed)


def _json_with_reference(node: Json, path: str, is_it: Callable[[str, object], bool]) -> Json:
    if isinstance(node, JsonObject):
        members = (
            (key, _json_with_reference(item, f"{path}.{key}" if path else str(key), is_it))
            for key, item in node.members
        )
        return JsonObject(tuple(members))
    if isinstance(node, tuple):
        return tuple(_json_with_reference(item, f"{path}[]", is_it) for item in node)
    if not is_it(path, node):
        return node
    return Template((_WRITTEN._replace(filters=("number" if type(node) is Number else "string",)),))


def parse_records(text: str) -> list[object]:
    """`1..50`, or ids with commas between them."""
    if span := re.fullmatch(r"(\d{1,18})\.\.(\d{1,18})", text.strip(), re.ASCII):
        return [*range(int(span[1]), int(span[2]) + 1)[:MOST_RECORDS]]
    ids = dict.fromkeys(filter(None, map(str.strip, text.split(","))))
    if not all(word.isprintable() for word in ids):
        raise InputError("an id holds a control character", "--records", "write it like 1..50")
    return [int(word) if re.fullmatch(r"0|[1-9][0-9]{0,17}", word) else word for word in ids]
