"""`submit`: a form or an object from an earlier reply, sent back with the step's changes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from replaykit.replay.session.probe import bad_value

Field = TypeVar("Field")


def with_changes(
    given: Sequence[tuple[str, Any]],
    changes: Sequence[tuple[str, Field]],
    without: Collection[str],
    encode: Callable[[str, Any], Field | None],
) -> list[Field]:
    """A change takes the place of all the given fields of its name. A new name goes last.

    `encode` writes a given field, or returns None for one that is not sent.
    """
    waiting: dict[str, list[Field]] = {}
    for name, change in changes:
        waiting.setdefault(name, []).append(change)
    replaced = {*waiting, *without}
    fields: list[Field] = []
    for name, value in given:
        if name in replaced:
            fields += waiting.pop(name, ())
        elif (field := encode(name, value)) is not None:
            fields.append(field)
    return fields + [change for name, change in changes if name in waiting]


def as_controls(value: object) -> Sequence[tuple[str, str | None]]:
    """A form as its extractor gives it."""
    if isinstance(value, list) and all(type(control) is tuple for control in value):
        return value
    raise bad_value("a captured form to submit", "another kind of value")


def as_members(value: object) -> Sequence[tuple[str, object]]:
    if isinstance(value, dict):
        return list(value.items())
    raise bad_value("a captured JSON object to submit", "another kind of value")
