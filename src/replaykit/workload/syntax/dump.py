"""A plain document to workload YAML that reads well, diffs small, and loads back the same."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from replaykit.fields.node import Number
from replaykit.protocols.registry import keys_laid_out_as

SCHEMA_HINT = "# yaml-language-server: $schema=workload.schema.json"

_FLOW_WIDTH = 120
_EXPECT_WIDTH = 150  # A check on five lines would outweigh the request that it follows.
_TEXT_WIDTH = 100
_MAX_BRIEF_FORM = 3
_MAX_SIMPLE_KEY = 512  # bytes; well below the length at which YAML needs a `?` before a key
# Under these, each field has a line of its own, so that a change to one is a one-line diff.
_PAYLOAD_KEYS = frozenset({
    "json", "form", "query", "headers", "header_sets", "cookies",
    "headers_from_here", "browser", "multipart",
})  # fmt: skip
# These say little about what a step does, so they share one line while they fit on it.
_BRIEF_KEYS = frozenset({"query", "headers", "headers_from_here", "cookies", "capture", "gives"})
_BODY_KEYS = frozenset({"json", "form", "text", "multipart"})
# Sections with one line for each entry, however short the whole would be.
_LISTING_KEYS = frozenset({
    "source", "services", "profiles", "overridable", "seed", "datasets", "gen", "now",
    "derive", "gate", "timeline", "logins", "records", "stand_ins",
})  # fmt: skip
_COUNTS = ("formats", "seen", "kept", "left_out", "caveats")
_INNER_LISTINGS = ("stand_ins",)
_SPACED_LISTS = frozenset({"chains", "steps"})
_SECTIONS_WITH_STEPS = ("services", "chains", "logins", "records")

# What YAML 1.1 or 1.2 reads as other than text: keywords, numbers in any base, times and dates.
_TYPED = re.compile(
    r"(?i:~|null|true|false|yes|no|on|off|y|n|=|<<|[-+]?\.(?:inf|nan))"
    r"|[-+]?(?:0[xXoObB][0-9a-fA-F_]+|[0-9_]+(?::[0-9_]+)*(?:\.[0-9_]*)?|\.[0-9_.]*)"
    r"(?:[eE][-+]?[0-9]+)?"
    r"|[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}(?:[Tt ].*)?"
)
_NOT_PLAIN = re.compile(r"""\A(?:[\s,\[\]{}#&*!|>'"%@`?:]|-(?: |\Z)|---|\.\.\.)|: | #|[: ]\Z""")
_NOT_PLAIN_IN_FLOW = re.compile(r"[,\[\]{}?:]")
_LONE_SPACE = re.compile(r"(?<=\S) (?=\S)")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def dump_document(document: Mapping[str, Any]) -> str:
    lines = [SCHEMA_HINT]
    for key, value in document.items():
        if len(lines) > 1 and _is_collection(value):
            lines.append("")
        has_counts = key == "source" and isinstance(value, Mapping) and "kept" in value
        lines.extend(_source(value) if has_counts else _entry(key, value, 0, (key,)))
    return "\n".join(lines) + "\n"


def _source(section: Mapping[str, Any]) -> list[str]:
    """Each capture has other counts. In braces they can share a line, so an update changes one."""
    lines: list[str] = []
    for (previous, _), (key, value) in pairwise([("", None), *section.items()]):
        if previous in _COUNTS and key in _COUNTS:
            lines[-1] += f", {_flow({key: value})[1:-1]}"
        elif key == "warnings" and isinstance(value, list):
            lines.append("warnings: [" + ",".join(f"\n    {_flow(each)}" for each in value) + "]")
        else:
            lines.append(_flow({key: value})[1:-1])
    return ["source: {", "  " + ",\n  ".join(lines) + "}"]


def _is_collection(value: Any) -> bool:
    return isinstance(value, Mapping | list | tuple)


def _entry(key: Any, value: Any, indent: int, path: tuple[Any, ...]) -> Iterator[str]:
    name, margin = _scalar(key if isinstance(key, int) else _unnumbered(key)), " " * indent
    if len(name.encode()) > _MAX_SIMPLE_KEY:
        yield f"{margin}? {name}"
        name = ""
    head = f"{margin}{name}:"
    if (inline := _inline(value, len(head), path)) is not None:
        yield f"{head} {inline}"
    elif isinstance(value, str):
        yield from _long_text(head, value, indent + 2)
    else:
        yield head
        yield from _block(value, indent + 2, path)


def _block(value: Any, indent: int, path: tuple[Any, ...]) -> Iterator[str]:
    if isinstance(value, Mapping):
        for index, (key, item) in enumerate(value.items()):
            if index and path in (("logins",), ("records",)):
                yield ""
            yield from _entry(key, item, indent, (*path, key))
        return
    head = " " * indent + "-"
    spaced = path[0] == "chains" and path[-1] in _SPACED_LISTS and not _in_payload(path)
    for index, item in enumerate(value):
        if index and spaced:
            yield ""
        if (inline := _inline(item, len(head), (*path, None))) is not None:
            yield f"{head} {inline}"
        elif isinstance(item, str):
            yield from _long_text(head, item, indent + 2)
        else:
            lines = _block(item, indent + 2, (*path, None))
            yield head + next(lines)[indent + 1 :]
            yield from lines


def _in_payload(path: tuple[Any, ...]) -> bool:
    # The second key is a name of the user's choosing, or a place in the list of chains.
    for key in path[2:] if path[0] in _SECTIONS_WITH_STEPS else ():
        if key in ("wait_for", "expect", "capture", "row", "pages", "keys"):
            return False
        if key in _PAYLOAD_KEYS or key in keys_laid_out_as("fields"):
            return True
    return False


def _is_brief(value: Mapping[Any, Any], path: tuple[Any, ...]) -> bool:
    """People edit bodies, so each field has a line, except in a short form and in set-up."""
    if any(_is_collection(item) or _is_long(item, path) for item in value.values()):
        return False
    if path[0] == "services":
        return path[-1] not in ("browser", "header_sets")
    is_short_form = path[-1] in ("form", "multipart") and len(value) <= _MAX_BRIEF_FORM
    is_small = is_short_form or path[0] != "chains"
    return not _in_payload(path[:-1]) and (path[-1] in _BRIEF_KEYS or is_small)


def _inline(value: Any, used: int, path: tuple[Any, ...]) -> str | None:
    """The value as the rest of its line, or None if it takes lines of its own."""
    if not _is_collection(value):
        return None if isinstance(value, str) and _is_long(value, path) else _scalar(value)
    if not value:
        return _flow(value)
    if isinstance(value, Mapping):
        structural = path[0] in _SECTIONS_WITH_STEPS and (len(path) == 2 or "step" in value)
        listing = path[-1] in _LISTING_KEYS and (len(path) == 1 or path[-1] in _INNER_LISTINGS)
        if structural or listing or "parallel" in value:
            return None
        if _in_payload(path) and not _is_brief(value, path):
            return None
    elif any(map(_is_collection, value)) or path[-1] in ("notes", "warnings"):
        return None
    text = _flow(value)
    is_pair = len(value) == 2 and path[-1] is None and isinstance(value, list | tuple)
    owner = path[-2] if path[-1] is None and len(path) > 1 else path[-1]
    is_order = path[-1] == "header_order" or owner in keys_laid_out_as("one_line")
    width = _EXPECT_WIDTH if path[-1] == "expect" else _FLOW_WIDTH
    return text if used + len(text) < width or is_pair or is_order else None


def _flow(value: Any) -> str:
    if isinstance(value, Mapping):
        members = (f"{_flow(_unnumbered(key))}: {_flow(item)}" for key, item in value.items())
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_flow, value)) + "]"
    return _scalar(value, in_flow=True)


def _unnumbered(key: Any) -> Any:
    return str(key) if isinstance(key, Number) else key


def _scalar(value: Any, in_flow: bool = False) -> str:
    if isinstance(value, Number):
        return str(value)
    if not isinstance(value, str):
        return json.dumps(value, allow_nan=False)
    if not value.isprintable():
        return '"' + "".join(map(_escaped, value)) + '"'
    special = _TYPED.fullmatch(value) or _NOT_PLAIN.search(value)
    if value and not special and not (in_flow and _NOT_PLAIN_IN_FLOW.search(value)):
        return value
    if '"' in value or "\\" in value:
        return "'" + value.replace("'", "''") + "'"
    return f'"{value}"'


def _escaped(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isprintable():
        return character
    code = ord(character)
    if code < 0x100:
        return f"\\x{code:02x}"
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def _is_long(value: Any, path: tuple[Any, ...]) -> bool:
    """Whether it is a text that reads better on several lines."""
    if not isinstance(value, str):
        return False
    is_wide = (
        len(value) > _TEXT_WIDTH
        and path[0] != "source"
        and not (_BODY_KEYS | keys_laid_out_as("text")).isdisjoint(path[2:])
    )
    return _suits_literal(value) or (is_wide and ("\n" in value[:-1] or _suits_folding(value)))


def _suits_literal(text: str) -> bool:
    """Several lines that an editor's trimming of trailing blanks would leave as they are."""
    return (
        "\n" in text[:-1]
        and not text.endswith(("\n\n", " ", "\t"))
        and " \n" not in text
        and "\t\n" not in text
        and text.replace("\n", "").replace("\t", "").isprintable()
    )


def _suits_folding(text: str) -> bool:
    return text.isprintable() and text == text.strip() and bool(_LONE_SPACE.search(text))


def _long_text(head: str, text: str, indent: int) -> Iterator[str]:
    margin = " " * indent
    if _suits_literal(text):
        yield from _literal(head, text, indent)
    elif _suits_folding(text):
        yield f"{head} >-"
        line, *words = _LONE_SPACE.split(text)
        for word in words:
            if indent + len(line) + len(word) >= _TEXT_WIDTH:
                yield margin + line
                line = word
            else:
                line += f" {word}"
        yield margin + line
    else:
        # Only quotes keep carriage returns and trailing blanks. A backslash joins the lines.
        yield f'{head} "\\'
        lines = ["".join(map(_escaped, line)) for line in re.findall(r"[^\n]*\n|[^\n]+", text)]
        for number, line in enumerate(lines, 1):
            yield (
                margin
                + "\\" * line.startswith(" ")
                + line
                + ('"' if number == len(lines) else "\\")
            )


def _literal(head: str, text: str, indent: int) -> Iterator[str]:
    depth = "2" * text[0].isspace()  # Otherwise the first line's blanks would count as indentation.
    yield f"{head} |{depth}" if text.endswith("\n") else f"{head} |{depth}-"
    for line in text.removesuffix("\n").split("\n"):
        yield " " * indent + line if line else ""


def dump_inline(value: Any) -> str:
    """Any value on one line. Values that differ in type or in order differ in this text too."""
    return _flow(value)
