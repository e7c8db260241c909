"""Flattens the nested objects of a JSON reply."""

from __future__ import annotations

from typing import Any

MemberPath = tuple[str, ...]


def leaves(value: Any, max_depth: int) -> list[tuple[MemberPath, Any]]:
    """Each value of an object and of the objects in it, in order, with the names that lead to it.

    A list is one leaf, because its items depend on the data. So is an object that is empty or lies
    `max_depth` levels down. Anything but an object is its own only leaf, with an empty path.
    """
    if type(value) is not dict or not value or not max_depth:
        return [((), value)]
    found: list[tuple[MemberPath, Any]] = []
    _collect(value, (), max_depth - 1, found)
    return found


def _collect(
    owner: dict[str, Any], path: MemberPath, depth: int, found: list[tuple[MemberPath, Any]]
) -> None:
    for key, member in owner.items():
        if type(member) is dict and member and depth:
            _collect(member, (*path, key), depth - 1, found)
        else:
            found.append(((*path, key), member))
