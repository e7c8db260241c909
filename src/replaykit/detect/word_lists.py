"""The lists of words in `data/`.

A list opens with a line that has its name in brackets and says what it is for. Its words follow on
indented lines. A list knows only the apps that its author saw, so look for evidence in the capture
before you add to one.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path


def word_list(name: str) -> list[str]:
    return _lists()[name]


def word_set(*names: str) -> frozenset[str]:
    return frozenset(word for name in names for word in word_list(name))


def lists_under(prefix: str) -> dict[str, list[str]]:
    """Those named PREFIX.NAME, by that name, in the order of their file."""
    parts = ((name.partition("."), words) for name, words in _lists().items())
    return {name: words for (first, _, name), words in parts if first == prefix}


@cache
def _lists() -> dict[str, list[str]]:
    lists = {}
    for file in Path(__file__).with_name("data").glob("*.txt"):
        for section in file.read_text("utf-8").split("\n[")[1:]:
            heading, _, words = section.partition("\n")
            lists[heading.partition("]")[0]] = words.split()
    return lists
