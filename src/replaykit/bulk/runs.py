"""Doing one small job for some hundreds of requests, and then the next job.

Python is markedly faster that way than when it does every job for each request in turn, since a
job's code stays in the processor's caches.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")

RUN = 256


def ahead(items: Iterable[Item]) -> Iterator[Item]:
    """The same items, made a run at a time. Making one must not depend on the use of another."""
    rest = iter(items)
    while run := list(islice(rest, RUN)):
        yield from run
