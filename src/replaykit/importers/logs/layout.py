"""Whether a log is lines, a table or a JSON document, and the records of the last two."""

from __future__ import annotations

import contextlib
import io
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from replaykit.importers.json_stream import DamagedJsonError, JsonStream
from replaykit.importers.logs.json_logs import load_object
from replaykit.importers.logs.keyed import pages
from replaykit.importers.logs.keyed.tables import DelimitedTable, tables_in
from replaykit.importers.logs.lines import NOTHING, LineParser
from replaykit.importers.logs.record import LogRecord, format_rank
from replaykit.importers.logs.rows import plain_number
from replaykit.importers.options import ReadOptions

Records = Iterator[tuple[int, LogRecord | None]]  # Each with the number of its line or entry.

_DOCUMENT = re.compile(r'\s*(?:\[\s*(?:\{|\[\s*[{"]|"[^\n]*",?\r?\n)|\{[ \t]*\r?\n)')
_LIST_OF_ENTRIES = re.compile(r'":\s*\[\s*[{\[]')
_DECIMAL = re.compile(r"[0-9]{1,15}(?:\.[0-9]+)?")
_SLOW_S = 5  # A typical duration above this is not in seconds.
_MAX_LINES = 1000


class Layout(NamedTuple):
    best_rank: int  # The highest `format_rank` in the first lines.
    duration_unit: str  # For durations whose name gives no unit.
    is_document: bool = False
    table: DelimitedTable | None = None


def survey(opening: str, options: ReadOptions) -> Layout:
    """Tries each layout on the file's first lines, and keeps the one that reads most of them."""
    if _DOCUMENT.match(opening) or _is_page_on_one_line(opening, options):
        found: list[tuple[int, LogRecord | None]] = []
        with contextlib.suppress(DamagedJsonError):  # The sample may end inside an entry.
            found += document_records(iter([opening]), LineParser(options))
        return _layout_of(found)._replace(is_document=True)
    lines = list(itertools.islice(io.StringIO(opening, newline="\n"), _MAX_LINES))
    plain = list(enumerate(map(LineParser(options).parse, lines)))
    layout, most = _layout_of(plain), _count_whole(plain)
    first = next((record for _, record in plain if record is not NOTHING), None)
    if (first and not first.caveat) or opening.lstrip().startswith("{"):
        return layout
    for table in tables_in(lines):
        found = list(table_records(table, lines, LineParser(options)))
        count, has_header = _count_whole(found), table.header_row >= 0
        is_certain = (has_header and len(table.columns) > 1) or _is_quoted(lines, table)
        if count > most or (count == most and is_certain and not layout.table):
            layout, most = _layout_of(found)._replace(table=table), count
    return layout


def table_records(table: DelimitedTable, lines: Iterable[str], parser: LineParser) -> Records:
    for number, row in table.entries(lines):
        yield number, row if isinstance(row, LogRecord) else parser.parse_object(row, kind="csv")


def document_records(texts: Iterator[str], parser: LineParser) -> Records:
    """An array of entries, a run of indented ones, or pages of results."""

    def values(stream: JsonStream) -> Iterator[object]:
        while opener := stream.next_character():
            yield from stream.items() if opener == "[" else [stream.value()]

    found = (_records_in(value, parser, pages.MAX_DEPTH) for value in values(JsonStream(texts)))
    return enumerate(itertools.chain.from_iterable(found), 1)


def _records_in(value: object, parser: LineParser, depth: int) -> Iterator[LogRecord | None]:
    entry = pages.as_entry(value)
    record = None if entry is None else parser.parse_object(entry)
    is_sure = record is not None and format_rank(record.format) > 0
    inner = [] if is_sure or not depth else list(pages.entries_in(entry or value))
    if not inner:
        yield record
    for item in inner:
        yield from _records_in(item, parser, depth - 1)


def _is_page_on_one_line(opening: str, options: ReadOptions) -> bool:
    line, newline, _ = opening.lstrip().partition("\n")
    if not line.startswith("{") or not _LIST_OF_ENTRIES.search(line):
        return False
    if not newline:
        return True
    entry = load_object(line) or {}
    return not LineParser(options).parse_object(entry) and any(pages.entries_in(entry))


def _is_quoted(lines: list[str], table: DelimitedTable) -> bool:
    """Whether a cell holds a request line whose quotes CSV has doubled."""
    doubled = re.compile(rf'(?:^|{re.escape(table.delimiter)})"[^"]+ ""[A-Z]+ ')
    return any(map(doubled.search, lines))


def _layout_of(found: list[tuple[int, LogRecord | None]]) -> Layout:
    """The best rank of some records, and the likely unit of their durations."""
    records = [record for _, record in found if record]
    took = [plain_number(record.fields.get("duration", "")) for record in records]
    numbers = [float(text) for text in took if _DECIMAL.fullmatch(text)]
    are_seconds = any("." in text for text in took) and statistics.median(numbers or [0]) < _SLOW_S
    best = max((format_rank(record.format) for record in records), default=-1)
    return Layout(best, "s" if are_seconds else "ms")


def _count_whole(records: list[tuple[int, LogRecord | None]]) -> int:
    """How many records are requests that were read with no caveat."""
    return sum(1 for _, record in records if record and record.format and not record.caveat)
