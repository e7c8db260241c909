"""Keeping in a session the values that a step extracts from its reply, in any protocol."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeVar

from replaykit.fields.reply import NotFound
from replaykit.replay.session.probe import StepFailed
from replaykit.replay.session.state import NOTHING, Session, address_of
from replaykit.workload.model import Extraction

Answer = TypeVar("Answer")


def forgiving(
    extract: Callable[[Answer, Session], object], extraction: Extraction
) -> Callable[[Answer, Session], object]:
    """If the extraction is optional, finding nothing is no failure."""

    def extract_if_there(reply: Answer, session: Session) -> object:
        try:
            found = extract(reply, session)
        except NotFound:
            return NOTHING
        return NOTHING if found is None else found  # As the cursor of a last page is.

    return extract_if_there if extraction.optional else extract


def compile_keeping(
    step_id: str, extractors: Mapping[str, Callable[[Answer, Session], object]]
) -> Callable[[Answer, Session], None]:
    """A function that runs the extractors that a session wants, and keeps their values by name."""
    listed = [(name, address_of(step_id, name), each) for name, each in extractors.items()]

    def keep(answer: Answer, session: Session) -> None:
        for name, address, extract in listed:
            if session.row is not None and not session.wants(name):
                continue
            try:
                value = extract(answer, session)
            except NotFound as error:
                expected = f"a value to capture as {name}"
                raise StepFailed("capture_missing", "capture", expected, str(error)) from None
            if session.row is None and value is not NOTHING:
                session.values[address] = value
            else:
                session.keep(step_id, name, value)

    return keep
