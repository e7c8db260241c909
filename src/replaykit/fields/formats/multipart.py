"""Multipart bodies. They are split here because libraries do not report the spans of parts."""

from __future__ import annotations

import re
from typing import NamedTuple

from replaykit.fields.formats.base import Format
from replaykit.fields.formats.urls import pair_names
from replaykit.fields.node import Escape, Form, Node

_BOUNDARY = re.compile(r'boundary=(?:"([^"]+)"|([^;\s]+))', re.IGNORECASE)
_BLANK_LINE = re.compile(r"(?:\A|\r?\n)\r?\n")
_HEADER = re.compile(r"^([\w-]+):[ \t]*([^\r\n]*)", re.MULTILINE)
_LINE = re.compile(r"[^\r\n]+")
_PARAMETER = re.compile(r';\s*([\w*-]+)=(?:"((?:[^"\\]|\\.)*)"|([^;\r\n]*))')
_QUOTED = Escape(lambda text: re.sub(r'["\r\n]', lambda c: f"%{ord(c[0]):02X}", text))
# A line that only frames a part, and so holds no value.
_FRAMING = re.compile(
    r"content-type:\s*(?:application|audio|font|image|message|model|multipart|text|video)/[\w.+-]+"
    r'(?:; ?charset="?[\w-]+"?|; ?boundary=[^;]+)*'
    r"|content-transfer-encoding:\s*(?:[78]bit|binary|base64|quoted-printable)"
    r"|content-length:\s*\d+",
    re.IGNORECASE,
)


class MultipartPart(NamedTuple):
    """Offsets in the body: the start and end of a part's headers, and of its content."""

    head: int
    head_end: int
    content: int
    end: int


def boundary_of(media_type: str) -> str:
    found = _BOUNDARY.search(media_type)
    return found[1] or found[2] if found else ""


def split_parts(text: str, boundary: str) -> list[MultipartPart] | None:
    """None unless the text is parts from end to end, with no preamble or epilogue."""
    pattern = rf"(?:\A\s*|\r?\n)--{re.escape(boundary)}(?:(--\s*\Z)|[ \t]*\r?\n)"
    marks = list(re.finditer(pattern, text))
    if not boundary or not marks or marks[0].start() or not marks[-1][1]:
        return None
    parts = []
    for opening, closing in zip(marks, marks[1:], strict=False):  # noqa: RUF007
        blank = _BLANK_LINE.search(text[opening.end() : min(closing.start(), opening.end() + 8192)])
        if not blank:
            return None
        head = opening.end()
        if not all(map(_HEADER.fullmatch, _LINE.findall(text, head, head + blank.start()))):
            # A folded or stray line would get no node, and so would be written unsanitized.
            return None
        parts.append(MultipartPart(head, head + blank.start(), head + blank.end(), closing.start()))
    return parts


class Multipart(Format):
    reserved_type = "multipart/"

    def body_fields(self, node: Node) -> list[Node] | None:
        if (parts := split_parts(node.text, boundary_of(node.media_type))) is None:
            return None
        heads = (node.text[part.head : part.head_end] for part in parts)
        if not all(_HEADER.fullmatch(line) for head in heads for line in head.splitlines()):
            return None  # As in `split_parts`, for the other line ends that a server may accept.
        return [field for part in parts for field in _part_fields(node, part)]


def _parameter_value(node: Node, parameter: re.Match[str]) -> Node:
    group = parameter.lastindex or 0
    return node.inner(parameter[group], *parameter.span(group), _QUOTED)


def _part_fields(node: Node, part: MultipartPart) -> list[Node]:
    text, place = node.text, node.within("multipart")
    found: list[Node] = []
    address, name, parent, media_type, is_file = place + ".*", "", "", "", False
    for line in _HEADER.finditer(text, part.head, part.head_end):
        header = line[1].lower()
        if header == "content-type":
            media_type = line[2]
            for parameter in _PARAMETER.finditer(text, *line.span(2)):
                if parameter[1].lower() not in ("charset", "boundary"):
                    field = _parameter_value(node, parameter)
                    field.address, field.name = place + ".<filename>", "filename"
                    found.append(field)
        if header == "content-disposition":
            for parameter in _PARAMETER.finditer(text, *line.span(2)):
                field = _parameter_value(node, parameter)
                if parameter[1].lower() == "name":
                    key, name, parent = pair_names(field.text)
                    address = f"{place}.{key}"
                    field.address, field.form = place + ".<key>", Form.KEY
                else:
                    field.address, field.name, is_file = address + ".<filename>", "filename", True
                found.append(field)
        elif not _FRAMING.fullmatch(line[0].rstrip()):
            field = node.inner(line[2], *line.span(2))
            field.address, field.name = f"{place}.<{header}>", header
            found.append(field)
    content = node.inner(text[part.content : part.end], part.content, part.end)
    content.address, content.name, content.parent = address, name, parent
    if media_type or is_file:
        content.form, content.media_type = Form.BODY, media_type
    return [*found, content]
