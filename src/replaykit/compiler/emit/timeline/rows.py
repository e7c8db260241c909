"""A timeline's rows: held as columns until all steps are known, and then written as JSON lines."""

from __future__ import annotations

import json
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import orjson

from replaykit.bulk.columns import Ints, distinct, groups, objects
from replaykit.bulk.packing import AsLines, Packed
from replaykit.workload.timeline.file import Deflated, deflate, encode_row

# A cell as JSON. In a section that replay percent-encodes it has two readings, decoded and raw.
# The raw one is not stored if it is the same text, or a reference with the section's own filter.
Cell = bytes | tuple[bytes, bytes]

_ROWS_AT_ONCE = 4096  # Their text stays in the processor's cache until it is compressed.
_OPENING, _STATUS = b'{"at_us":', b',"status":'
_CLOSING = b"}\n" + _OPENING


class Reading(Enum):
    DECODED = auto()
    INTEGER = auto()
    RAW_PATH = auto()
    RAW_PAIR = auto()


# For each cell of a row that goes into a slot: its position, the slot's name, and its reading.
SlotPlan = list[tuple[int, str, Reading]]


class RowColumns(NamedTuple):
    line: Ints
    at_us: Ints
    session: Ints
    status: Ints
    after: Ints  # The one line that it waits for, or 0.
    form: Ints  # Its step and the order of its cells.
    first_cell: Ints  # In `codes`.
    codes: Ints
    cells: list[Cell]

    def __reduce__(self) -> tuple[Any, ...]:
        return RowColumns, (*self[:-1], AsLines(self.cells))


class Extras(NamedTuple):
    """What only some rows have, each as JSON members with a leading comma."""

    before_status: bytes = b""
    after_line: bytes = b""
    in_row: bytes = b""


class Page(NamedTuple):
    """All that is needed to write a batch of rows, in any process."""

    columns: Packed[RowColumns]
    forms: Mapping[int, tuple[str, SlotPlan]]  # The step's name, and its slots.
    extras: Mapping[int, tuple[bytes, bytes, bytes]]  # By row.


def encode_cell(cell: Any) -> bytes:
    """A copy, since orjson's own result holds on to a buffer that is many times a cell's size."""
    return bytes(memoryview(encode_row(cell)))


def members(document: Mapping[str, Any]) -> bytes:
    return b"," + encode_row(document)[1:-1] if document else b""


class Rendered(NamedTuple):
    blocks: list[Deflated]
    rows: int
    cells: list[bytes]  # The distinct ones, for the final scan.

    def __reduce__(self) -> tuple[Any, ...]:
        return Rendered, (self.blocks, self.rows, AsLines(self.cells))


def render(page: Page) -> Rendered:
    rows = page.columns.open()
    # A row is its five numbers, each followed by a piece of text. The last piece ends the row and
    # opens the next. So many rows are one format, and no Python runs for a usual row.
    pieces = np.empty((len(rows.line), 5), object)
    pieces[:] = objects([b',"session":', b"", b',"line":', b',"after":', b""])
    pieces[:, 1], pieces[:, 4], written = _steps_and_ends(rows, page)
    pieces[rows.after == 0, 3] = pieces[rows.after == 0, 4]
    numbers = np.stack([rows.at_us, rows.session, rows.status, rows.line, rows.after], 1)
    runs = (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(pieces), _ROWS_AT_ONCE))
    blocks = [deflate(_text_of(numbers[run], pieces[run])) for run in runs]
    return Rendered(blocks, len(pieces), list(written))


def _text_of(numbers: Ints, pieces: Any) -> bytes:
    is_there = np.ones(pieces.shape, bool)
    is_there[:, 4] = numbers[:, 4] != 0
    texts = pieces.take(at := np.flatnonzero(is_there)).tolist()
    texts[-1] = texts[-1].removesuffix(_OPENING)
    spelled = orjson.dumps(numbers.take(at), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
    return (_OPENING + spelled + b",").replace(b",", b"%b") % tuple(texts)


def _steps_and_ends(rows: RowColumns, page: Page) -> tuple[Any, Any, set[bytes]]:
    """For each row, what stands after its session and after its last number; and all its cells."""
    cells = objects(rows.cells)
    decoded = objects([cell[0] if type(cell) is tuple else cell for cell in rows.cells])
    steps, ends = np.empty((2, len(rows.line)), object)
    written: set[bytes] = set()
    for form, own in groups(rows.form):
        step, plan = page.forms[form]
        codes = [rows.codes[rows.first_cell[own] + position] for position, _, _ in plan]
        firsts, alike = distinct(rows.form[own], *codes)
        slots = [
            _read(cells, decoded, column[firsts], reading)
            for column, (_, _, reading) in zip(codes, plan, strict=True)
        ]
        written.update(*slots)
        inside = b",".join(encode_cell(name).replace(b"%", b"%%") + b":%b" for _, name, _ in plan)
        end = (b',"row":{%b}' % inside if plan else b"") + _CLOSING
        steps[own] = objects([b',"step":%b%b' % (encode_cell(step), _STATUS)])
        ends[own] = objects([*map(end.__mod__, zip(*slots, strict=True))] or [end])[alike]
    for row, (before_status, after_line, in_row) in page.extras.items():
        if before_status:
            steps[row] = steps[row].removesuffix(_STATUS) + before_status + _STATUS
        if in_row:
            written.add(in_row)
            start = ends[row].removesuffix(_CLOSING)[:-1]
            ends[row] = (start + in_row if start else b',"row":{' + in_row[1:]) + b"}" + _CLOSING
        ends[row] = after_line + ends[row]
    return steps, ends, written


def _read(cells: Any, decoded: Any, codes: Ints, reading: Reading) -> list[bytes]:
    if reading is Reading.DECODED:
        return list(decoded.take(codes).tolist())
    if reading is Reading.INTEGER:
        return [cell[1:-1] for cell in decoded[codes].tolist()]
    escaped = b'{"join":[%%b],"apply":["%b"]}' % (
        b"url" if reading is Reading.RAW_PATH else b"form"
    )
    return [
        cell[1] if type(cell) is tuple else cell if cell.startswith(b'"') else escaped % cell
        for cell in cells[codes].tolist()
    ]


def texts_in(cells: list[bytes]) -> list[bytes]:
    """What stands between quotes, and around them. A text with escapes is read whole."""
    joined, whole = b'"'.join(cells), []
    if b"\\" in joined:
        escaped = {cell for cell in cells if cell.startswith(b'"') and b"\\" in cell}
        whole = [json.loads(cell).encode(errors="surrogatepass") for cell in escaped]
        joined = b'"'.join(cell for cell in cells if cell not in escaped)
    return [*whole, *set(joined.split(b'"'))]
