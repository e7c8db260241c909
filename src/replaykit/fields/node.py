"""The field tree: each value knows its address, its span in its container, and how to go back."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

_IDENTIFIER = re.compile(r"[$@_.:-]{0,2}[^\W\d][\w.:-]{0,63}")
# A long number, or a word in which digits and letters keep alternating, as in a token.
_ID_INSIDE = re.compile(r"\d{4}|(?:\d+[a-zA-Z]+){3}\d")
UNREADABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\udc80-\udcff\ufffd]")


class Form(Enum):
    TEXT = auto()
    NUMBER = auto()  # Unquoted, so its replacement has to be a number too.
    KEY = auto()  # The name of a member or parameter.
    SEGMENT = auto()  # Of a URL's path.
    ORIGIN = auto()  # The scheme and host of a URL.
    BODY = auto()  # A document of the media type in `Node.media_type`.
    BINARY = auto()  # Could not be read.


class Escape(NamedTuple):
    """How a value is written into its container: now by `encode`, at replay by `filters`."""

    encode: Callable[[str], str]
    filters: tuple[str, ...] = ()
    whole: bool = False  # Cannot be applied piece by piece, as base64 cannot.


VERBATIM = Escape(str)  # No escaping.


_SECTIONS = {
    "query": "query parameter", "form": "form field", "multipart": "form field",
    "json": "JSON field", "header": "header", "cookie": "cookie",
}  # fmt: skip


def in_words(address: str) -> str:
    """An address for someone who has the step before them, such as "segment 3 of the path"."""
    outer, is_inside, _ = address.partition(">")
    section, _, name = outer.partition(".")
    if section == "path" and name.isdigit():
        place = f"segment {name} of the path"
    else:
        place = f"the {_SECTIONS[section]} {name}" if section in _SECTIONS and name else outer
    return f"a part of {place}" if is_inside else place


class Node:
    """A decoded value. `start` and `end` are its span in the text of the node that holds it."""

    __slots__ = (
        "address", "depth", "end", "escape", "form", "media_type", "member", "name", "parent",
        "start", "text",
    )  # fmt: skip

    def __init__(
        self,
        text: str,
        address: str,
        name: str = "",
        parent: str = "",
        form: Form = Form.TEXT,
        start: int = 0,
        end: int = 0,
        escape: Escape = VERBATIM,
        depth: int = 0,
    ) -> None:
        self.text = text
        self.address = address  # Such as json.items[].sku or query.next>path.2
        self.name = name  # Of the nearest field; for a segment, the segment before it.
        self.parent = parent  # Of the field that holds that one.
        self.form = form
        self.start, self.end, self.escape = start, end, escape
        self.depth = depth  # How many encodings lie above it.
        self.media_type = ""  # As it was sent: in any letter case, and with its parameters.
        self.member = -1  # Where its name starts, if the two can be removed together.

    def inner(
        self,
        text: str,
        start: int,
        end: int,
        escape: Escape = VERBATIM,
        suffix: str = "",
        name: str = "",
    ) -> Node:
        """A value inside this one. It goes by the same name, unless it is given its own."""
        address = self.address + suffix
        return Node(
            text,
            address,
            name or self.name,
            self.parent,
            Form.TEXT,
            start,
            end,
            escape,
            self.depth + 1,
        )

    def pair(
        self, codec: str, name: tuple[int, int], value: tuple[int, int], escape: Escape = VERBATIM
    ) -> list[Node]:
        """The nodes of a name and its value, from their spans. The value is at `CODEC.NAME`.

        The name is a node too, since it may be data, as in a map of people. If the format escapes
        its texts, give the `escape`, and decode the `text` of each node.
        """
        place, key, depth = self.within(codec), self.text[slice(*name)], self.depth + 1
        address = f"{place}.{key if is_identifier(key) else '*'}"
        return [
            Node(key, f"{place}.<key>", "", "", Form.KEY, *name, escape, depth),
            Node(self.text[slice(*value)], address, key, "", Form.TEXT, *value, escape, depth),
        ]

    def within(self, codec: str) -> str:
        """The address under which the values of an encoding of this one go."""
        return codec if self.address == "body" else f"{self.address}>{codec}"


class Placeholder(NamedTuple):
    """A place that is filled at replay. What fills it is no concern of this package."""

    source: object
    filters: tuple[str, ...] = ()


Pieces = tuple[str | Placeholder, ...]
Value = str | Pieces


class Number(str):
    """A JSON number that keeps its spelling: `19.90` stays so, and a long integer is exact."""

    __slots__ = ()


class Joined(NamedTuple):
    """The source of a placeholder whose filters, such as base64, need several pieces at once."""

    pieces: Pieces


@lru_cache(maxsize=4096)
def is_identifier(key: str) -> bool:
    """Whether a key could be a name in a program, and so may stand in an address."""
    return _IDENTIFIER.fullmatch(key) is not None and not _ID_INSIDE.search(key)


def is_binary(text: str) -> bool:
    """Whether more than one in twenty of the first characters cannot be text."""
    return len(UNREADABLE.findall(text, 0, 4096)) * 20 > min(len(text), 4096)


def join(values: Sequence[Value]) -> Value:
    """Concatenate values. Neighbouring texts are merged, and one with no placeholder is a `str`."""
    pieces: list[str | Placeholder] = []
    for value in values:
        for piece in (value,) if isinstance(value, str) else value:
            if isinstance(piece, str) and pieces and isinstance(last := pieces[-1], str):
                pieces[-1] = last + piece
            elif piece != "":
                pieces.append(piece)
    if len(pieces) == 1 and isinstance(pieces[0], str):
        return pieces[0]
    return tuple(pieces) or ""


def escaped(value: Value, escape: Escape) -> Value:
    """Encode a value for its container. A placeholder gets filters that do so at replay."""
    if isinstance(value, str):
        return escape.encode(value)
    if escape.whole and len(value) > 1:
        return (Placeholder(Joined(value), escape.filters),)
    return tuple(
        escape.encode(piece)
        if isinstance(piece, str)
        else Placeholder(piece.source, piece.filters + escape.filters)
        for piece in value
    )


def splice(text: str, changes: Sequence[tuple[Node, Value | None]]) -> Value:
    """`text` with new values in these spans, and every other byte as it was.

    None removes a member with its name and one separator.
    """
    if len(changes) == 1 and isinstance(new := changes[0][1], str):
        node = changes[0][0]
        encoded = new if new.isdigit() and not node.escape.whole else node.escape.encode(new)
        return text[: node.start] + encoded + text[node.end :]
    out: list[Value] = []
    at = 0
    for node, value in changes:
        if value is not None:
            if node.start >= at:
                out += text[at : node.start], escaped(value, node.escape)
                at = node.end
            continue
        end = node.end + text.startswith('"', node.end)
        before = text[at : max(at, node.member)]
        if after := _SEPARATOR.match(text, end):
            out.append(before)
            at = after.end()
        else:
            done = join([*out, before])
            *rest, last = (done,) if isinstance(done, str) else done
            out = [tuple(rest), _LAST_SEPARATOR.sub("", last) if isinstance(last, str) else (last,)]
            at = end
    return join([*out, text[at:]])


_SEPARATOR = re.compile(r"\s*[,&]\s*")
_LAST_SEPARATOR = re.compile(r"[,&]\s*\Z")
