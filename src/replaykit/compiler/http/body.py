"""A rewritten HTTP body as items: JSON members, form fields, parts, or else its exact text."""

from __future__ import annotations

import re
from typing import NamedTuple

from replaykit.compiler.draft import Item, slot_named
from replaykit.compiler.http.submitted import Changes
from replaykit.compiler.structured_body import Marked, encoded_item, json_style_of, lift_json
from replaykit.fields.formats.graphql_text import OPERATION
from replaykit.fields.formats.multipart import boundary_of, split_parts
from replaykit.fields.formats.urls import PAIR, decode_pair
from replaykit.fields.node import Placeholder, Value

_PART_HEAD = re.compile(
    r'Content-Disposition: form-data; name="([^"\\\r\n]*)"(?:; filename="([^"\r\n]*)")?'
    r"(?:\r\nContent-Type: ([^\r\n]+))?"
)
_MAX_MEMBERS = 100
_BOUNDARY = re.compile("[ -~]{1,200}")
# Replay sends no `raw` value that holds one of these.
_UNENCODED = re.compile(r"[\x00-\x20\x7f#]")


class BodyForm(NamedTuple):
    """How a body's items go together. It travels as the tree of the item in slot FORM_SLOT."""

    kind: str  # members, json, form, multipart or text
    style: tuple[str, ...] = ()
    operation: str = ""  # Of GraphQL.
    parts: tuple[tuple[str, str | None], ...] = ()  # Names and content types.
    without: tuple[str, ...] | None = None  # Set if the body holds changes to a form or an object.


FORM_SLOT = slot_named("body_form", "")


def body_items(media_type: str, original: str, value: Value, inline: bool) -> list[Item]:
    lower = media_type.lower()
    found = None
    try:
        if lower.startswith("multipart/form-data"):
            found = _multipart(boundary_of(media_type), original, value)
        elif original[:1] in ("{", "["):
            found = _json(original, value)
        elif "x-www-form-urlencoded" in lower:
            found = _form(original, value, inline)
    except ValueError:
        pass
    form, items = found or (BodyForm("text"), [Item(slot_named("text", ""), value)])
    return [Item(FORM_SLOT, form), *items]


def change_items(media_type: str, original: str, changes: Changes, value: Value) -> list[Item]:
    """`value` is the rewritten text of the changes."""
    if changes.text:
        first, *items = body_items(media_type, changes.text, value, inline=False)
        form = first.tree
    else:
        form, items = BodyForm("multipart" if boundary_of(media_type) else "form"), []
    if original[:1] == "{":
        form = form._replace(style=json_style_of(original))
    submit = Item(slot_named("submit", "submit"), (Placeholder(changes.submission.link),))
    return [Item(FORM_SLOT, form._replace(without=changes.submission.without)), submit, *items]


def _json(original: str, value: Value) -> tuple[BodyForm, list[Item]] | None:
    if not (lifted := lift_json(original, value)):
        return None
    tree, style = lifted
    if (
        not isinstance(tree, dict)
        or len(tree) > _MAX_MEMBERS
        or not all(isinstance(key, str) and f'"{key}"' in original for key in tree)
    ):
        return BodyForm("json", style), [Item(slot_named("json", ""), tree)]
    query = tree.get("query") or ""
    head = OPERATION.match(
        query[0] if isinstance(query, tuple) and isinstance(query[0], str) else str(query)
    )
    operation = (head[2] or head[1] or "query") if head else ""
    members = [Item(slot_named("member", key), member) for key, member in tree.items()]
    return BodyForm("members", style, operation), members


def pair_item(section: str, original: str, pair: Value) -> Item | None:
    """None unless it is name=value, with the name as it was captured and as replay encodes it."""
    raw_name, equals, _ = original.partition("=")
    first, *rest = (pair,) if isinstance(pair, str) else pair
    name = decode_pair(raw_name)
    if not (equals and name and isinstance(first, str) and first.startswith(f"{raw_name}=")):
        return None
    if PAIR.encode(name) != raw_name:
        return None
    raw = first[len(raw_name) + 1 :]
    return encoded_item(slot_named(section, name), (*filter(None, [raw]), *rest) if rest else raw)


def _form(original: str, value: Value, inline: bool) -> tuple[BodyForm, list[Item]] | None:
    marked = Marked(value)
    names = {pair.partition("=")[0] for pair in original.split("&")}
    items = []
    for pair in marked.text.split("&"):
        item = pair_item("form", pair, marked.restore(pair))
        if not item or pair.partition("=")[0] not in names or (inline and item.verbatim):
            return None
        if _UNENCODED.search(pair):
            return None
        items.append(item)
    return BodyForm("form"), items


def _multipart(boundary: str, original: str, value: Value) -> tuple[BodyForm, list[Item]] | None:
    marked = Marked(value)
    text, items = marked.text, []
    layout: list[tuple[str, str | None]] = []
    for part in split_parts(text, boundary) or ():
        head = _PART_HEAD.fullmatch(text, part.head, part.head_end)
        if not head or f'name="{head[1]}"' not in original:
            return None
        if not isinstance(marked.restore(head[3] or ""), str):
            return None
        if head[2] is not None:
            items.append(
                Item(slot_named("filename", f"{len(layout)}/filename"), marked.restore(head[2]))
            )
        content = marked.restore(text[part.content : part.end])
        items.append(Item(slot_named("part", f"{len(layout)}/{head[1]}"), content))
        layout.append((head[1], head[3]))
    if not (layout and text.startswith(f"--{boundary}\r\n") and _BOUNDARY.fullmatch(boundary)):
        return None
    return BodyForm("multipart", parts=tuple(layout)), items
