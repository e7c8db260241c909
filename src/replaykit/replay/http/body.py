"""A step's body, compiled."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, NamedTuple

from replaykit.fields.formats.urls import decode_pair
from replaykit.replay.http.encoding import compile_pairs, form_pair, header_value
from replaykit.replay.http.submit import as_controls, as_members, with_changes
from replaykit.replay.session.json_writer import JsonWriter
from replaykit.replay.session.pieces import (
    Member,
    Piece,
    as_render,
    concat,
    has_cell,
    transform,
    when_present,
)
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Getter, Values, optional_slot, to_bytes
from replaykit.traffic.exchange import to_text
from replaykit.wire.compression import compress
from replaykit.workload.filters import as_text
from replaykit.workload.model import JsonObject, Step
from replaykit.workload.steps.http import HttpAction, HttpService, Part

DEFAULT_BOUNDARY: Final = "replaykit7c1f52e09b6d4a38"


class Body(NamedTuple):
    piece: Piece
    content_type: str = ""  # The usual one for its kind.
    slot: str | None = None  # The timeline cell without which there is no body.


def _quoted_name(value: object) -> bytes:
    """As browsers write a field's or a file's name."""
    return to_bytes(value).replace(b'"', b"%22").replace(b"\r", b"%0D").replace(b"\n", b"%0A")


def _part(values: Values, part: Part, boundary: bytes) -> Iterator[Piece]:
    yield b'--%b\r\nContent-Disposition: form-data; name="' % boundary
    yield from (values.piece(part.name, _quoted_name), b'"')
    if part.filename is not None:
        yield from (b'; filename="', values.piece(part.filename, _quoted_name), b'"')
    if part.content_type is not None:
        yield from (b"\r\nContent-Type: ", values.piece(part.content_type, header_value))
    yield from (b"\r\n\r\n", values.piece(part.text), b"\r\n")


def _json_writer(values: Values, step: Step, action: HttpAction) -> JsonWriter:
    service = values.workload.services[step.service]
    assert isinstance(service, HttpService)
    style = service.json_style if action.json_style is None else action.json_style
    return JsonWriter(values, step, style)


def _submitted_object(values: Values, step: Step, action: HttpAction, given: Getter) -> Body:
    assert action.json and isinstance(action.json.value, JsonObject)
    writer = _json_writer(values, step, action)
    members = [
        (values.value(key), values.tree(item), optional_slot(step, item))
        for key, item in action.json.value.members
    ]

    def render(session: Session) -> bytes:
        changes = [
            (name := as_text(key(session)), (name, item(session)))
            for key, item, slot in members
            if has_cell(session, slot)
        ]
        read = as_members(given(session))
        return writer.dump(dict(with_changes(read, changes, action.without, lambda *pair: pair)))

    return Body(render, "application/json")


def _submitted_pairs(values: Values, step: Step, action: HttpAction, given: Getter) -> Body:
    piece = values.piece(action.text) if action.text else None
    written = as_render(piece or compile_pairs(values, step, action.form or ()))

    def encode(name: str, value: str | None) -> bytes | None:
        return None if value is None else form_pair(name, value)

    def render(session: Session) -> bytes:
        pairs = filter(None, written(session).split(b"&"))
        changes = [(decode_pair(to_text(pair.partition(b"=")[0])), pair) for pair in pairs]
        return b"&".join(with_changes(as_controls(given(session)), changes, action.without, encode))

    return Body(render, "application/x-www-form-urlencoded")


def _submitted_parts(
    values: Values, step: Step, action: HttpAction, given: Getter, marker: bytes
) -> Body:
    parts = [
        (
            values.value(part.name),
            as_render(concat(_part(values, part, marker))),
            optional_slot(step, part.text),
        )
        for part in action.multipart or ()
    ]

    def encode(name: str, value: str | None) -> bytes | None:
        head = b'--%b\r\nContent-Disposition: form-data; name="%b"' % (marker, _quoted_name(name))
        return None if value is None else b"%b\r\n\r\n%b\r\n" % (head, to_bytes(value))

    def render(session: Session) -> bytes:
        changes = [
            (as_text(name(session)), part(session))
            for name, part, slot in parts
            if has_cell(session, slot)
        ]
        fields = with_changes(as_controls(given(session)), changes, action.without, encode)
        return b"%b--%b--\r\n" % (b"".join(fields), marker)

    return Body(render, "multipart/form-data")


def _plain_body(values: Values, step: Step, action: HttpAction, boundary: str) -> Body | None:
    if action.submit:
        given = values.value(action.submit)
        if action.multipart is not None:
            return _submitted_parts(values, step, action, given, boundary.encode())
        return (_submitted_object if action.json else _submitted_pairs)(values, step, action, given)
    if action.json is not None:
        piece = _json_writer(values, step, action).compile(action.json.value)
        return Body(piece, "application/json", optional_slot(step, action.json.value))
    if action.form is not None:
        return Body(compile_pairs(values, step, action.form), "application/x-www-form-urlencoded")
    if action.multipart is not None:
        marker = boundary.encode()
        parts = (
            when_present(
                Member(concat(_part(values, part, marker)), optional_slot(step, part.text))
            )
            for part in action.multipart
        )
        return Body(concat((*parts, b"--%b--\r\n" % marker)), "multipart/form-data")
    if action.text is not None:
        return Body(values.piece(action.text), slot=optional_slot(step, action.text))
    if action.body_file is not None:
        return Body(values.plan.files[action.body_file])
    return None


def compile_body(values: Values, step: Step, action: HttpAction, boundary: str) -> Body | None:
    body = _plain_body(values, step, action, boundary)
    if body is None:
        return None
    piece = body.piece
    if encoding := action.compress:
        piece = transform(piece, lambda data: compress(data, encoding))
    return body._replace(piece=when_present(Member(piece, body.slot)))
