"""Values in a row: CSV, and short compounds such as `cart:17`, `a,b` or `report.pdf`."""

from __future__ import annotations

import re

from replaykit.fields.formats.base import Format
from replaykit.fields.formats.expressions import expression_fields
from replaykit.fields.node import Escape, Form, Node, is_binary, is_identifier

MAX_PIECES = 200  # A text with more is not opened, and is judged whole.

_PIECE = re.compile(r'[^/\\:,;|=&"\[\]()]+')
# A space beside a separator, a line break or five words show that a person wrote it.
_PROSE = re.compile(r"[/\\:,;|=&\])] | [/\\:,;|=&\[(]|\n|(?:\S+ ){4}")
_ASSIGNS = re.compile(r"=[^=]")
_DOCUMENTS = (
    r"txt|md|csv|tsv|pdf|docx?|xlsx?|pptx?|od[st]|rtf|epub|png|jpe?g|gif|webp|heic|tiff?|zip|tar|gz"
    r"|mp[34]|m4a|mov|wav|ipynb|ics|eml|log"
)
_EXTENSION = re.compile(
    rf"(.+?)(?:\.(?:json|xml|html?|php|aspx?|jsp|svg|ico|css|js|map|woff2?|ya?ml|toml|py|rss"
    rf"|{_DOCUMENTS}))+",
    re.IGNORECASE | re.DOTALL,
)
_DOCUMENT = re.compile(rf"(?<=.)\.(?:{_DOCUMENTS})\Z", re.IGNORECASE)
_CELL = re.compile(r'"((?:[^"]|"")*)"|([^,;\t\r\n"]+)|(\n)|[,;\t]')
_QUOTED_CELL = Escape(lambda text: text.replace('"', '""'))


def compound_fields(node: Node) -> list[Node] | None:
    """The pieces of a compound; None for a single piece, and for prose."""
    text = node.text
    in_header = node.address.startswith("header.") and ">" not in node.address
    if not in_header and (terms := expression_fields(node)):
        return terms
    if not _PIECE.fullmatch(text):
        if len(text) > 4096 or (_PROSE.search(text) and not in_header):
            return None
        return _pieces(node)
    if (stem := file_stem(text)) == text:
        return None
    inner = node.inner(stem, 0, len(stem))
    inner.form = node.form
    return [inner]


def file_stem(text: str) -> str:
    """The text without any well-known file extension."""
    file = _EXTENSION.fullmatch(text) if "." in text and len(text) < 300 else None
    return file[1] if file else text


def is_document(text: str) -> bool:
    """Whether it names a file of the kind that people make, as opposed to a page or a script."""
    return _DOCUMENT.search(text, max(0, len(text) - 8)) is not None


def _pieces(node: Node) -> list[Node] | None:
    found: list[Node] = []
    for piece in _PIECE.finditer(node.text):
        if not (text := piece[0].strip()):
            continue
        start = piece.start() + piece[0].index(text)
        inner = node.inner(text, start, start + len(text), suffix=">piece")
        if node.form is Form.KEY:
            inner.form = Form.KEY
        elif _ASSIGNS.match(node.text, inner.end) and is_identifier(text):
            inner.form, inner.address, inner.name = Form.KEY, inner.address + ".<key>", ""
        elif found and is_identifier(label := found[-1].text):
            # In `id=17` and `cart:17`, one piece names the next.
            if node.text[found[-1].end] == "=" or text.isdigit():
                inner.name, inner.parent = label, node.name
        found.append(inner)
    return found if 0 < len(found) <= MAX_PIECES else None


class Csv(Format):
    def body_fields(self, node: Node) -> list[Node] | None:
        is_declared = "csv" in node.media_type.lower()
        return _cells(node) if is_declared and not is_binary(node.text) else None


def _cells(node: Node) -> list[Node]:
    """Cells, named by the first row."""
    found: list[Node] = []
    titles: dict[int, str] = {}
    first_row, column, place = True, 0, node.within("csv")
    for cell in _CELL.finditer(node.text):
        if cell.lastindex is None:
            column += 1
        elif cell.lastindex == 3:
            first_row, column = False, 0
        else:
            inner = node.inner(cell[cell.lastindex], *cell.span(cell.lastindex))
            if cell.lastindex == 1:
                inner.text, inner.escape = inner.text.replace('""', '"'), _QUOTED_CELL
            inner.address = f"{place}.{'<title>' if first_row else column}"
            inner.name = titles.get(column, "")
            if first_row:
                titles[column] = inner.text
            found.append(inner)
    return found
