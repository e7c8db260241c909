"""Changing a workload's text so that it holds another document, and keeps all else as it was.

The text is cut into pieces: one for each entry of a block mapping or list, with the comments above
it. A piece whose value stays keeps its lines. A new one is taken from `dump_document`.

A round-trip YAML library would not do: it lays the whole file out again, and types scalars by
YAML's rules and not by the workload's.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import yaml

from replaykit.fields.node import Number
from replaykit.workload.syntax.dump import dump_document, dump_inline
from replaykit.workload.syntax.nodes import Node, parse_nodes

Document = dict[str, Any]
# Keys and list positions. Chains and steps go by their names, and parallel groups add nothing.
Place = tuple[str | int, ...]

STEP_LISTS = {"chains": ("steps",), "logins": ("steps",), "records": ("lists", "reads")}
_LINE = re.compile(r"[^\n\x85\u2028\u2029]*[\n\x85\u2028\u2029]")  # As YAML counts them.
_COMMENT = re.compile(r"(?:^|[ \t])[ \t]*#.*")
_KEYWORDS = {"true": True, "false": False}


def read_document(text: str) -> Document:
    """A valid workload as plain data, in which numbers keep their spelling."""
    document: Document = _plain(parse_nodes(text) or Node({}, 0, 0))
    return document


def _plain(node: Node) -> Any:
    match node.type:
        case "object":
            return {key: _plain(item) for key, item in node.value.items()}
        case "array":
            return [_plain(item) for item in node.value]
        case "string":
            return node.value
        case "number":
            return Number(node.value)
    return _KEYWORDS.get(node.value)


def lists_steps(place: Place) -> bool:
    return len(place) == 3 and place[2] in STEP_LISTS.get(str(place[0]), ())


def comments_in(text: str) -> list[str]:
    source = _Source(text)
    return [comment.strip() for _, comment in source.comments(0, len(source.lines))]


def edited(
    text: str,
    document: Document,
    comments: Mapping[Place, Sequence[str]] | None = None,
    stale: Mapping[Place, str] | None = None,
) -> str:
    """`comments` are put above their places. Each of `stale` is taken from above its place."""
    old = read_document(text)
    if dump_inline(old) == dump_inline(document) and not comments and not stale:
        return text
    source, fresh = _Source(text), _Source(dump_document(document))
    editor = _Editor(source, fresh, comments or {}, stale or {})
    if source.root.children:
        lines = editor.entries(source.root, fresh.root, old, document, ())
        above = source.lines[: source.root.children[0].lead]
        result = "".join([*above, *lines, *source.lines[source.root.end :]])
    else:  # The whole file is in JSON's style, which has no entries to keep.
        kept = (f"{comment}\n" for comment in comments_in(text))
        lines = editor.entries(fresh.root, fresh.root, document, document, (), fresh)
        result = "".join([*kept, *lines])
    if dump_inline(read_document(result)) != dump_inline(document):
        raise RuntimeError("the edited text does not hold the document")
    return result


@dataclass
class _Piece:
    """An entry and its lines: comments from `lead`, and itself from `start` to before `end`."""

    lead: int
    start: int
    end: int
    column: int  # Of its key or its dash.
    children: list[_Piece] = field(default_factory=list)  # None in a scalar or a flow collection.


class _Source:
    def __init__(self, text: str) -> None:
        text += "" if text.endswith("\n") else "\n"
        self.lines: list[str] = _LINE.findall(text)
        # Only positions are needed, and libyaml refuses the escapes of raw bytes.
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        self._tree = yaml.compose(re.sub(r"\\u[dD]", r"\\u0", text), loader)
        self.root = self._piece(self._tree, 0, 0, 0)
        self._taken: dict[int, int] | None = None

    def _piece(self, node: Any, lead: int, start: int, column: int) -> _Piece:
        if isinstance(node, yaml.ScalarNode) or node.flow_style:
            return _Piece(lead, start, max(self._last_line(node), start) + 1, column)
        piece = _Piece(lead, start, start, column)
        for entry in node.value:
            if isinstance(node, yaml.MappingNode):
                line, entry = entry[0].start_mark.line, entry[1]
                indent = node.start_mark.column
            else:
                line, indent = self._dash_of(entry)
            # A comment below the parent's own line belongs to the first entry.
            after = piece.end if piece.children else line if node is self._tree else start + 1
            piece.children.append(self._piece(entry, min(after, line), line, indent))
            piece.end = piece.children[-1].end
        return piece

    def _dash_of(self, item: Any) -> tuple[int, int]:
        line = item.start_mark.line
        before = self.lines[line][: item.start_mark.column].rstrip()
        while not before.endswith("-"):
            line -= 1
            before = self.lines[line].partition("#")[0].rstrip()
        return line, len(before) - 1

    def _last_line(self, node: Any) -> int:
        line: int = node.end_mark.line
        if getattr(node, "style", None) in ("|", ">"):  # It ends where the next line's text begins.
            line -= 1
            while not (self.lines[line].strip() or node.value.endswith("\n\n")):
                line -= 1
        return line

    def comments(self, start: int, end: int) -> Iterator[tuple[int, str]]:
        """Each with its line, and with the blanks before it."""
        if self._taken is None:
            self._taken = {}
            self._note_scalars(self._tree, self._taken)
        for line in range(start, end):
            if found := _COMMENT.search(self.lines[line][self._taken.get(line, 0) :]):
                yield line, found[0]

    def _note_scalars(self, node: Any, taken: dict[int, int]) -> None:
        """For each line, the column before which a # is part of a value."""
        if not isinstance(node, yaml.ScalarNode):
            for entry in node.value:
                for child in entry if isinstance(entry, tuple) else (entry,):
                    self._note_scalars(child, taken)
            return
        first, last = node.start_mark.line, self._last_line(node)
        taken.update({line: len(self.lines[line]) for line in range(first, last + 1)})
        if node.style in ("|", ">"):
            taken[first] = node.start_mark.column
        else:
            taken[last] = node.end_mark.column

    def own_lines(self, piece: _Piece) -> list[str]:
        """Without the dash of a list item that begins on the same line."""
        first, *rest = self.lines[piece.start : piece.end]
        return [" " * piece.column + first[piece.column :], *rest]


class _Editor:
    def __init__(
        self,
        source: _Source,
        fresh: _Source,
        comments: Mapping[Place, Sequence[str]],
        stale: Mapping[Place, str],
    ) -> None:
        self._source, self._fresh = source, fresh
        self._comments, self._stale = dict(comments), stale
        places = [*comments, *stale]
        self._touched = {place[:length] for place in places for length in range(len(place))}

    def entries(
        self,
        piece: _Piece,
        fresh: _Piece | None,
        old: Any,
        new: Any,
        place: Place,
        source: _Source | None = None,
    ) -> list[str]:
        """The lines of a block collection. `piece` is of `source`, by default the user's text."""
        source = source or self._source
        column, lines = piece.children[0].column, list[str]()
        old_keys = list(old) if isinstance(old, dict) else list(range(len(old)))
        pieces = dict(zip(old_keys, piece.children, strict=True))
        origins = _origins(old, new, place)
        orphans = self._orphans(source, pieces, origins.values(), column)
        for index, (key, origin) in enumerate(origins.items()):
            made = fresh.children[index] if fresh and fresh.children else None
            inner = _inner_place(place, key, new[key])
            if origin is None:
                entry = self._new_entry(made, key, new[key], inner, column)
                is_spaced = made and index and not self._fresh.lines[made.lead].strip()
                lines += ["\n"] * bool(is_spaced and made and made.lead < made.start) + entry
            else:
                lines += orphans.pop(origin, ())
                kept = pieces[origin]
                if index and origins[next(iter(origins))] is None and kept is piece.children[0]:
                    lines += self._fresh.lines[made.lead : made.start] if made else ()
                lines += self._entry(source, kept, made, key, old[origin], new[key], inner)
        return [*lines, *orphans.pop(None, ())]

    def _orphans(
        self, source: _Source, pieces: dict[Any, _Piece], kept: Collection[Any], column: int
    ) -> dict[Any, list[str]]:
        """The comments of entries that go, under the next entry that stays."""
        orphans: dict[Any, list[str]] = {}
        waiting, staying = list[str](), set(kept)
        for key, piece in pieces.items():
            if key in staying:
                orphans[key], waiting = waiting, []
            else:
                found = source.comments(piece.lead, piece.end)
                waiting += (f"{' ' * column}{comment.strip()}\n" for _, comment in found)
        return orphans | {None: waiting}

    def _entry(
        self,
        source: _Source,
        piece: _Piece,
        made: _Piece | None,
        key: Any,
        old: Any,
        new: Any,
        place: Place,
    ) -> list[str]:
        margin = " " * piece.column
        lead = source.lines[piece.lead : piece.start]
        lead = [line for line in lead if line.strip() != self._stale.get(place)]
        own = source.own_lines(piece)
        is_same = dump_inline(old) == dump_inline(new)
        is_open = piece.children and type(old) is type(new) and new
        if is_open and (not is_same or place in self._touched or _is_group(place)):
            head = own[: piece.children[0].lead - piece.start]
            own = self.entries(piece, made, old, new, place, source)
            if head:
                own = [*head, *own]
            else:  # The first entry shares its line with this item's dash.
                at = next(n for n, line in enumerate(own) if line.strip()[:1] not in ("", "#"))
                lead += [margin + line.lstrip(" ") for line in own[:at]]
                own = [f"{margin}-{own[at][piece.column + 1 :]}", *own[at + 1 :]]
        elif not is_same:
            own = self._written(made, key, new, piece.column)
            for line, comment in source.comments(piece.start, piece.end):
                if line == piece.start and comment[0] != "#":
                    own[0] = f"{own[0][:-1]}{comment}\n"
                else:
                    lead.append(f"{margin}{comment.strip()}\n")
        # A group's list has the place of the chain's, whose comments are not its own.
        notes = [] if key == "parallel" and lists_steps(place) else self._notes(place, margin, lead)
        return [*lead, *notes, *own]

    def _new_entry(
        self, made: _Piece | None, key: Any, value: Any, place: Place, column: int
    ) -> list[str]:
        margin = " " * column
        if place in self._touched and isinstance(key, str) and isinstance(value, dict):
            # Each entry gets a line, for its comment to stand above.
            lines, pieces = [f"{margin}{dump_inline(key)}:\n"], made.children if made else []
            for name, piece in zip_longest(value, pieces):
                lines += self._new_entry(piece, name, value[name], (*place, name), column + 2)
        else:
            lines = self._written(made, key, value, column)
        return [*self._notes(place, margin, []), *lines]

    def _written(self, made: _Piece | None, key: Any, value: Any, column: int) -> list[str]:
        if made:
            return _shifted(self._fresh.own_lines(made), column - made.column)
        # The dump has this inside a flow collection, where the user's text has a block.
        text = (
            dump_inline({key: value})[1:-1] if isinstance(key, str) else f"- {dump_inline(value)}"
        )
        return [f"{' ' * column}{text}\n"]

    def _notes(self, place: Place, margin: str, lead: list[str]) -> list[str]:
        """Those of a place, and of places inside it that have no line of their own."""
        is_due = place in self._comments or place in self._touched
        if not is_due:
            return []
        due = [each for each in self._comments if each[: len(place)] == place]
        there = {line.strip() for line in lead}
        notes = (note for each in due for note in self._comments.pop(each))
        return [f"{margin}{note}".rstrip() + "\n" for note in notes if note not in there]


def _shifted(lines: list[str], by: int) -> list[str]:
    if by < 0:
        return [line[-by:] if line.strip() else line for line in lines]
    return [" " * by + line if line.strip() else line for line in lines]


def _is_group(place: Place) -> bool:
    return lists_steps(place[:3]) and place[3:] == ("",)


def _inner_place(place: Place, key: Any, value: Any) -> Place:
    if place == ("chains",):
        return (*place, value["chain"])
    if lists_steps(place):
        return (*place, value.get("step", ""))
    if _is_group(place) and key == "parallel":
        return place[:3]
    return (*place, key)


def _origins(old: Any, new: Any, place: Place) -> dict[Any, Any]:
    """For each key or position of the new collection, the old one that it continues, or None."""
    if isinstance(new, dict):
        return {key: key if key in old else None for key in new}

    def names(item: Any) -> list[str]:
        if place == ("chains",):
            return [item["chain"]]
        if lists_steps(place):
            steps = item.get("parallel", [item])
            return [f"{step['step']} {step is item}" for step in steps]
        return [dump_inline(item)]

    if len(old) == len(new) and not (place == ("chains",) or lists_steps(place)):
        return {position: position for position in range(len(new))}
    waiting: dict[str, list[int]] = {}
    for position, item in enumerate(old):
        for name in names(item):
            waiting.setdefault(name, []).append(position)
    origins: dict[Any, Any] = {}
    taken: set[int | None] = set()
    for position, item in enumerate(new):
        found = (each for name in names(item) for each in waiting.get(name, ()))
        origins[position] = next((each for each in found if each not in taken), None)
        taken.add(origins[position])
    return origins
