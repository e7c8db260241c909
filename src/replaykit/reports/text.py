"""What every report is made of: safe text, facts and tables, and their layout as plain text."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

# Control characters, line and direction marks, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
NOTHING = "-"  # Stands in a cell that has no figure.
_WIDTH = 100


class Fact(NamedTuple):
    label: str
    value: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.value} ({self.detail})" if self.detail else self.value


@dataclass
class Table:
    header: list[str]
    rows: list[list[str]]
    numeric: range = field(default_factory=lambda: range(0))  # the columns to align right


def printable(text: str) -> str:
    """The text on one line, with escapes for whatever could control a terminal or break a file."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def aligned(table: Table) -> Iterator[str]:
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows) if row]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.rjust(widths[column]) if column in table.numeric else cell.ljust(widths[column])
            for column, cell in enumerate(row)
        )
        yield "  ".join(cells).rstrip()


def wrapped(text: str, lead: str = "") -> str:
    """Wrap a text after `lead`, with a hanging indent. Options and paths are never broken."""
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def paragraphs(blocks: Iterable[Sequence[str]]) -> str:
    """Join blocks of lines with a blank line between them. Empty blocks are dropped."""
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
