"""Describes the problems and doubts that are left when a trial ends. No value is quoted."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Final

from replaykit.replay.debug.causes import likely_cause
from replaykit.replay.debug.suspects import Suspect, stored_evidence, suspect_lines, suspects
from replaykit.replay.session.probe import NOT_AS_MEANT
from replaykit.trial.attempt import Attempt
from replaykit.trial.iterations import Played
from replaykit.workload.model import Workload
from replaykit.workload.review.evidence import Evidence
from replaykit.workload.units import counted

# The share of requests that must be sent with all their values. It is a gate's default.
_AS_MEANT: Final = 0.95
_MOST_NOTES: Final = 5
_SEARCHED_CHARACTERS: Final = 20_000


@dataclass(frozen=True)
class Problem:
    step: str  # Or "set-up".
    what: str
    suspects: Sequence[Suspect] = ()
    cause: str = ""

    def lines(self) -> Iterator[str]:
        yield f"{self.step}: {self.what}"
        yield from (f"  {line}" for line in suspect_lines(list(self.suspects)))
        if self.cause:
            yield f"  {'otherwise' if self.suspects else 'likely cause'}: {self.cause}"


def problems_of(attempt: Attempt, workload: Workload, worked_once: Container[int]) -> list[Problem]:
    """One problem for each step that still fails.

    `worked_once` are the lines that succeeded in the first iteration only.
    """
    iterations, evidence = attempt.iterations, stored_evidence(workload)
    played = [each for own in iterations.played for each in own.values()]
    if not played:
        reasons = [reason.message for reason in iterations.result.invalid] or [
            "no request was sent"
        ]
        return [Problem("set-up", reason) for reason in reasons]
    unmeant = sum(bool(each.failure and each.failure.kind == NOT_AS_MEANT) for each in played)
    lacks_too_much = unmeant > (1 - _AS_MEANT) * len(played)
    problems: dict[str, Problem] = {}
    for number, difference in attempt.differences():
        each = iterations.played[number][difference.line]
        if each.step in problems or not (
            difference.is_certain or (each.failure and lacks_too_much)
        ):
            continue
        reply, failure = each.reply.text()[:_SEARCHED_CHARACTERS], each.failure
        cause = likely_cause(each.model, failure, each.reply.status, reply) if failure else ""
        found = _suspects(each, evidence, reply, difference.line in worked_once)
        when = "in the second iteration, " * number
        problems[each.step] = Problem(each.step, when + difference.what, found, cause)
    for failed in iterations.result.measured.failures:  # Of steps that have no recorded request.
        what = f"expected {failed.expected}, got {failed.got}"
        problems.setdefault(failed.step, Problem(failed.step, what))
    return list(problems.values())


def _suspects(played: Played, evidence: Evidence, reply: str, worked_once: bool) -> list[Suspect]:
    """The fields that may be to blame. There are none if the request got no reply."""
    step = evidence.steps.get(played.step)
    is_answered = not played.failure or played.failure.phase in ("expect", "capture", "until")
    return suspects(step, reply, worked_once) if step and is_answered else []


def notes_on(attempt: Attempt) -> list[str]:
    """Differences that may come from the target's own data, and steps that were never sent."""
    iterations = attempt.iterations
    doubts: dict[str, str] = {}
    for number, each in attempt.differences():
        if not each.is_certain:
            doubts.setdefault(iterations.played[number][each.line].step, each.what)
    notes = [f"{step}: {what}" for step, what in doubts.items()][:_MOST_NOTES]
    if len(doubts) > _MOST_NOTES:
        notes.append(f"and {counted(len(doubts) - _MOST_NOTES, 'more step')} with such differences")
    if not iterations.is_set_up:
        return notes
    if (sample := attempt.tried.timeline) and (whole := attempt.imported.workload.timeline):
        notes.append(f"it ran {sample.rows:,} of the timeline's {whole.rows:,} rows")
    sent = {each.step for own in iterations.played for each in own.values()}
    if unsent := sum(1 for _ in attempt.tried.steps()) - len(sent):
        notes.append(f"{counted(unsent, 'step')} could not be tried")
    return notes
