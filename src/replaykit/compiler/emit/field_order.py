"""One order for a step's fields or headers that fits all its requests, as far as any can."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from typing import TypeVar

Name = TypeVar("Name", bound=Hashable)


def common_order(sequences: Iterable[Sequence[Name]]) -> list[Name]:
    """Where the sequences disagree, the name that was seen first goes first."""
    after: dict[Name, set[Name]] = {}
    for sequence in sequences:
        for name in sequence:
            after.setdefault(name, set())
        for earlier, later in pairwise(sequence):
            after[later].add(earlier)
    order: dict[Name, None] = {}
    while after:
        ready = (name for name, earlier in after.items() if earlier <= order.keys())
        name = next(ready, next(iter(after)))
        order[name] = None
        del after[name]
    return list(order)


def follows(sequence: Sequence[Name], order: Sequence[Name]) -> bool:
    remaining = iter(order)
    return all(name in remaining for name in sequence)
