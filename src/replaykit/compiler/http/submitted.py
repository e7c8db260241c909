"""A body that sends back a form or an object, cut down to what the client changed in it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

from replaykit.compiler.apply.rewriter import Rewriter
from replaykit.compiler.structured_body import json_writer_of
from replaykit.correlate.links.submissions import SentBack
from replaykit.fields.formats.multipart import boundary_of, split_parts
from replaykit.fields.formats.urls import decode_pair
from replaykit.fields.http import part_nodes
from replaykit.fields.node import Form, Node
from replaykit.fields.tree import children


class Changes(NamedTuple):
    submission: SentBack
    text: str  # The body with only the changed fields; "" if there are none.


class _Field(NamedTuple):
    name: str
    value: str | None  # None for a file.
    raw: str


def changes_in(media_type: str, raw: str, rewriter: Rewriter) -> Changes | None:
    """What the client changed in a body; None unless an earlier reply gave its form or object."""
    lower = media_type.lower()
    if raw[:1] == "{":
        return _of_object(media_type, raw, rewriter)
    if "x-www-form-urlencoded" in lower:
        pairs = [(pair, *pair.partition("=")[::2]) for pair in raw.split("&")]
        fields = [_Field(decode_pair(name), decode_pair(text), pair) for pair, name, text in pairs]
        return _of_form(media_type, fields, ("", "&", ""), rewriter)
    if lower.startswith("multipart/form-data"):
        mark = f"--{boundary_of(media_type)}"
        frame = f"{mark}\r\n", f"\r\n{mark}\r\n", f"\r\n{mark}--\r\n"
        return _of_form(media_type, _parts(media_type, raw), frame, rewriter)
    return None


def _parts(media_type: str, raw: str) -> list[_Field]:
    fields = []
    for part in split_parts(raw, boundary_of(media_type)) or ():
        name, _, rest = raw[part.head : part.head_end].partition('; name="')[2].partition('"')
        value = None if rest else raw[part.content : part.end]
        fields.append(_Field(name, value, raw[part.head : part.end]))
    return fields


def _nodes(media_type: str, text: str) -> list[Node]:
    (body,) = part_nodes(("body", media_type, text))
    return [node for node in children(body) or () if node.form is not Form.KEY]


def _of_form(
    media_type: str, fields: Sequence[_Field], frame: tuple[str, str, str], rewriter: Rewriter
) -> Changes | None:
    """`frame` is what stands before, between and after the fields."""

    def body(chosen: Sequence[_Field]) -> str:
        return frame[0] + frame[1].join(each.raw for each in chosen) + frame[2] if chosen else ""

    found = fields and rewriter.tracker.submitted_form([field[:2] for field in fields])
    if not found:
        return None
    unchanged: dict[str, list[_Field]] = {}
    for field in fields:
        if field.name in found.unchanged:
            unchanged.setdefault(field.name, []).append(field)
    left = {
        n
        for n, same in unchanged.items()
        if rewriter.leave_to_submission(_nodes(media_type, body(same)))
    }
    return Changes(found, body([field for field in fields if field.name not in left]))


def _of_object(media_type: str, raw: str, rewriter: Rewriter) -> Changes | None:
    try:
        sent = json.loads(raw)
    except (ValueError, RecursionError):
        return None
    found = rewriter.tracker.submitted_object(sent)
    if not found or not (write := json_writer_of(raw)):
        return None
    same = (key for key in sent if key in found.unchanged)
    left = {
        k for k in same if rewriter.leave_to_submission(_nodes(media_type, write({k: sent[k]})))
    }
    return Changes(found, write({key: value for key, value in sent.items() if key not in left}))
