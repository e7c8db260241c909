"""Compiled bytes: what is fixed is joined once, and only the rest is worked out for a session."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from replaykit.replay.session.state import Session

Render = Callable[[Session], bytes]
Piece = bytes | Render


class Member(NamedTuple):
    """A piece that is left out when the timeline row has no cell for `slot`."""

    piece: Piece
    slot: str | None = None


def has_cell(session: Session, slot: str | None) -> bool:
    if slot is None:
        return True
    if session.row is None or not (cells := session.row.get("row")) or slot not in cells:
        return False
    cell = cells[slot]
    while type(cell) is dict and "got" in cell and "or" in cell:
        if (cell["line"], cell["got"]) in session.values:
            break
        if (cell := cell["or"]) is None:
            return False
    return True


def as_render(piece: Piece) -> Render:
    return (lambda _: piece) if isinstance(piece, bytes) else piece


def concat(pieces: Iterable[Piece]) -> Piece:
    listed = [piece for piece in pieces if piece != b""]
    renders = [piece for piece in listed if not isinstance(piece, bytes)]
    layout = b"".join(p.replace(b"%", b"%%") if isinstance(p, bytes) else b"%b" for p in listed)
    match renders:
        case []:
            return layout % ()
        case [only] if len(listed) == 1:
            return only
        case [only]:
            at = listed.index(only)
            ends = [
                b"".join(p for p in part if isinstance(p, bytes))
                for part in (listed[:at], listed[at:])
            ]
            return lambda session: only(session).join(ends)
        case [first, second]:
            return lambda session: layout % (first(session), second(session))
    return lambda session: layout % tuple([render(session) for render in renders])


def transform(piece: Piece, change: Callable[[bytes], bytes]) -> Piece:
    return change(piece) if isinstance(piece, bytes) else lambda session: change(piece(session))


def join(members: Sequence[Member], separator: bytes) -> Piece:
    if all(member.slot is None for member in members):
        return concat([part for member in members for part in (separator, member.piece)][1:])
    renders = [(as_render(piece), slot) for piece, slot in members]
    return lambda session: separator.join(
        [render(session) for render, slot in renders if has_cell(session, slot)]
    )


def when_present(member: Member) -> Piece:
    return join([member], b"")
