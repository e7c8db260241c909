"""A step with `until`: its request is sent again until the reply says that the work is done.

However often it asks, the step is one request of the workload. Otherwise a job that never ended
would raise the throughput and thin out the error rate with its polls. So the slowest poll stands
for the step, and the others are counted apart.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from replaykit.replay.clock import now
from replaykit.replay.drivers.base import Perform
from replaykit.replay.session.probe import NotYet, Polls, Probe, StepFailed
from replaykit.replay.session.state import Session
from replaykit.workload.model import Until
from replaykit.workload.units import format_duration

_FIELDS = [name for name in Probe.__struct_fields__ if name != "polls"]


def polling(perform: Perform, until: Until, pause: Callable[[float], Awaitable[bool]]) -> Perform:
    """`pause` waits for a moment, and gives False at once if the run ends before then."""
    expected = f"{until.describe()} within {format_duration(until.within)}"

    async def poll(session: Session, probe: Probe) -> None:
        probe.polls = polls = Polls()
        deadline, due = now() + until.within, 0.0
        attempts: list[tuple[float, float, Probe]] = []  # Each one's latency and due time.
        has_failed = True
        try:
            while True:
                attempt, began = Probe(stands_for=probe.stands_for), due or now()
                try:
                    await perform(session, attempt)
                    polls.done_at = attempt.done or now()
                except NotYet:
                    attempt.sampled = None  # The capture's profile has the final reply.
                finally:
                    attempts.append(((attempt.done or now()) - began, due, attempt))
                if polls.done_at:
                    break
                if now() >= deadline:
                    raise StepFailed("timeout", "until", expected, "work that was still not done")
                if not await pause(due := min(now() + until.every, deadline)):
                    polls.is_cut_short = True
                    break
            has_failed = False
        finally:
            _sum_up(attempts, has_failed, probe, polls)

    return poll


def _sum_up(
    attempts: list[tuple[float, float, Probe]], has_failed: bool, probe: Probe, polls: Polls
) -> None:
    last = attempts[-1][2]
    _, polls.due, shown = attempts[-1] if has_failed else max(attempts, key=lambda each: each[0])
    for name in _FIELDS:
        setattr(probe, name, getattr(shown, name))
    probe.status, probe.sampled, probe.dialogue = last.status, last.sampled, last.dialogue
    probe.resent = any(each.resent for _, _, each in attempts)
    probe.bytes_sent = sum(each.bytes_sent for _, _, each in attempts)
    probe.bytes_received = sum(each.bytes_received for _, _, each in attempts)
    polls.others = [seconds for seconds, _, each in attempts if each is not shown]
