"""CSV and its relatives: where the header is, what separates the cells, and the rows."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from replaykit.importers.logs.record import MENTIONS_A_METHOD, METHODS, LogRecord

DELIMITERS = ",;\t|"

_MAX_TITLE_ROWS = 30
_NAME = re.compile(rf"(?!(?:{METHODS})\b)[^\w/{{]{{0,2}}[^\W\d][^=\"{{\n]{{0,120}}")
_NO_VALUE = dict.fromkeys(("null", "NULL", "\\N", "'-", "(empty)", "NaN"), "")
_OTHER = LogRecord("", {}, left_out="unrecognized_line")
_DAMAGED = LogRecord("", {}, left_out="damaged_record")


class DelimitedTable(NamedTuple):
    delimiter: str
    columns: tuple[str, ...]  # Numbers from 1, if there is no header.
    header_row: int  # -1 if there is none.

    def entries(self, lines: Iterable[str]) -> Iterator[tuple[int, dict[str, str] | LogRecord]]:
        """Each row by its line's number, or why it cannot be read."""
        columns, width = self.columns, len(self.columns)
        for index, (number, cells) in enumerate(_rows(lines, self.delimiter)):
            if cells is None or any(cells[width:]):
                yield number, _DAMAGED
            elif index < self.header_row:
                yield number, _OTHER
            elif index == self.header_row or cells[0].lstrip("\ufeff") == columns[0] != "1":
                continue  # Exports that were joined repeat their header.
            elif len(cells) < width:
                yield number, _DAMAGED if MENTIONS_A_METHOD.search(" ".join(cells)) else _OTHER
            else:
                yield number, dict(zip(columns, map(_value, cells), strict=False))


def tables_in(lines: list[str]) -> Iterator[DelimitedTable]:
    """The ways in which a file's first lines can be read as a table, the widest first."""
    found = filter(None, (_table(lines, delimiter) for delimiter in DELIMITERS))
    return iter(sorted(found, key=lambda table: -len(table.columns)))


def _table(lines: list[str], delimiter: str) -> DelimitedTable | None:
    rows = [cells or [] for _, cells in _rows(lines, delimiter)]
    requests = [cells for cells in rows if any(map(MENTIONS_A_METHOD.search, cells))]
    if not (widths := Counter(map(len, requests or filter(None, rows)))):
        return None
    has_bare_quotes = any('"' in cell for cells in requests for cell in cells)
    if has_bare_quotes and delimiter != "\t" and not any('""' in line for line in lines):
        return None  # A plain log that happens to have commas.
    width = widths.most_common(1)[0][0]
    first = rows.index(requests[0]) if requests else len(rows)
    headers = [
        (sum(map(bool, cells)), -index)
        for index, cells in enumerate(rows[: min(first, _MAX_TITLE_ROWS)])
        if _is_header(cells, width)
    ]
    if not headers:
        return DelimitedTable(delimiter, tuple(map(str, range(1, width + 1))), -1)
    index = -max(headers)[1]  # A title fills fewer cells than the header below it.
    names = [*rows[index], *[""] * width][:width]
    unique = (x if x and x not in names[:n] else str(n + 1) for n, x in enumerate(names))
    return DelimitedTable(delimiter, tuple(unique), index)


def _is_header(cells: list[str], width: int) -> bool:
    names = [cell for cell in cells if cell]
    fits = width // 2 < len(names) <= width or (len(cells) == width and bool(names))
    return fits and all(_NAME.fullmatch(name) for name in names)


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str] | None]]:
    """The rows that are not blank. One that breaks the rules of quoting is None."""
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    while True:
        number = reader.line_num + 1
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error:
            yield number, None
        else:
            if any(cells):
                yield number, cells


def _value(cell: str) -> str:
    """Datadog quotes a text once more inside its cell."""
    if cell[:1] == '"' == cell[-1:] and cell.count('"') - cell.count('\\"') == 2:
        return cell[1:-1].replace('\\"', '"')
    return _NO_VALUE.get(cell, cell)
