"""A timeline's rows: held as columns until all steps are known, and then written as JSON lines."""

from __future__ import annotations

import json
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import orjson

from replaykit.bulk.columns import Ints, groups, objects
from replaykit.bulk.packing import AsLines, Packed
from replaykit.workload.timeline.file import Deflated, deflate, encode_row

# A cell as JSON. In a section that replay percent-encodes it has two readings, decoded and raw.
# The raw one is not stored if it is the same text, or a reference with the section's own filter.
Cell = bytes | tuple[bytes, bytes]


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


def render(page: Page) -> tuple[Deflated, int, list[bytes]]:
    """The rows' text, their number, and their distinct cells, for the final scan."""
    rows = page.columns.open()
    cells = objects(rows.cells)
    decoded = objects([cell[0] if type(cell) is tuple else cell for cell in rows.cells])
    is_usual = rows.after != 0
    is_usual[list(page.extras)] = False
    lines = np.empty(len(rows.line), object)
    written: set[bytes] = set()
    for group, own in groups(2 * rows.form + is_usual):
        step, plan = page.forms[group // 2]
        slots = [
            _read(cells, decoded, rows.codes[rows.first_cell[own] + position], reading)
            for position, _, reading in plan
        ]
        written.update(*slots)
        head = b'{"at_us":%b,"session":%b,"step":' + _literal(step)
        inside = b",".join(_literal(name) + b":%b" for _, name, _ in plan)
        numbers = (
            _digits(c[own]) for c in (rows.at_us, rows.session, rows.status, rows.line, rows.after)
        )
        values = zip(*numbers, *slots, strict=True)
        if group % 2:
            row = b',"row":{%b}' % inside if plan else b""
            template = head + b',"status":%b,"line":%b,"after":%b' + row + b"}\n"
            lines[own] = objects(list(map(template.__mod__, values)))
        else:
            extras = (page.extras.get(row, Extras()) for row in own.tolist())
            lines[own] = objects(
                [_unusual(head, inside, *each) for each in zip(values, extras, strict=True)]
            )
    written.update(each[2] for each in page.extras.values())
    return deflate(b"".join(lines.tolist())), len(lines), list(written)


def _digits(numbers: Ints) -> list[bytes]:
    """orjson spells a whole column several times as fast as Python formats each number."""
    return orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")


def _literal(text: str) -> bytes:
    return encode_cell(text).replace(b"%", b"%%")


def _unusual(
    head: bytes, inside: bytes, values: tuple[Any, ...], extras: tuple[bytes, bytes, bytes]
) -> bytes:
    before_status, after_line, in_row = extras
    row = (inside % values[5:] + in_row).removeprefix(b",")
    after = b',"after":%b' % values[4] if values[4] != b"0" else b""
    middle = b',"status":%b,"line":%b' % (values[2], values[3])
    tail = b',"row":{%b}}\n' % row if row else b"}\n"
    return head % values[:2] + before_status + middle + after + after_line + tail


def _read(cells: Any, decoded: Any, codes: Ints, reading: Reading) -> list[bytes]:
    if reading is Reading.DECODED:
        return list(decoded[codes].tolist())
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
