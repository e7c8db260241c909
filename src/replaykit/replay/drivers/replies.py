"""Checking and extracting from the replies of Redis, PostgreSQL, TCP and UDP."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

from replaykit.fields.extract import compile_extractor
from replaykit.fields.reply import NotFound, Reply
from replaykit.replay.session.extracting import compile_keeping, forgiving
from replaykit.replay.session.pieces import has_cell
from replaykit.replay.session.probe import mismatch
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values, optional_slot
from replaykit.traffic.exchange import to_text
from replaykit.workload.model import Step
from replaykit.workload.steps.messages import (
    ANY_ERROR,
    NO_ERROR,
    MessageExtraction,
    describe_errors,
)


def check_errors(accepted: tuple[str, ...], codes: Collection[str]) -> None:
    """Only the code is reported, since an error's text can quote data."""
    if not codes and NO_ERROR not in accepted:
        raise mismatch(describe_errors(accepted), "no error")
    for code in () if ANY_ERROR in accepted else codes:
        if code not in accepted:
            raise mismatch(describe_errors(accepted), f"error {code}")


class Extractions:
    def __init__(
        self, values: Values, step: Step, extractions: Mapping[str, MessageExtraction]
    ) -> None:
        self._names = list(extractions)
        extractors = {name: _compile(values, step, each) for name, each in extractions.items()}
        self._keep = compile_keeping(step.id, extractors)

    def take(self, session: Session, body: Callable[[], bytes]) -> None:
        """`body` is called only if this step, or this row of a timeline, keeps something."""
        if any(map(session.wants, self._names)):
            self._keep(Reply(200, (), body(), {}), session)


def _compile(
    values: Values, step: Step, rule: MessageExtraction
) -> Callable[[Reply, Session], object]:
    extract, span = compile_extractor(rule.extractor), rule.span
    where = [(key, values.value(t), optional_slot(step, t)) for key, t in rule.where.items()]

    def take(reply: Reply, session: Session) -> object:
        if span is None:
            return extract(reply, {k: get(session) for k, get, s in where if has_cell(session, s)})
        if len(reply.body) < span.at + span.length:
            raise NotFound(f"the reply has {len(reply.body)} bytes")
        return to_text(reply.body[span.at : span.at + span.length])

    return forgiving(take, rule)
