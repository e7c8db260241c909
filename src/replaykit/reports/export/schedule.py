"""When each step of one iteration happens, if every reply takes the same nominal time."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from typing import Final, NamedTuple

from replaykit.replay.schedule.chain_player import one_iteration
from replaykit.replay.session.state import Session
from replaykit.workload.model import Chain, Parallel, Step, Think, Workload
from replaykit.workload.timeline.file import read_rows

REPLY_US: Final = 1000  # A workload does not record how long replies took.


class ScheduledStep(NamedTuple):
    at_us: int
    session: Session
    chain: Chain
    step: Step
    is_last: bool  # Of its session.


def turns(workload: Workload) -> Iterator[ScheduledStep]:
    """In order of time."""
    if workload.timeline:
        return _timeline_turns(workload)
    sessions = (_chain_turns(chain, index) for index, chain in enumerate(one_iteration(workload)))
    return heapq.merge(*sessions, key=lambda turn: turn.at_us)


def _middle_us(think: Think) -> int:
    return round((think.low + think.high) / 2 * 1e6)


def _chain_turns(chain: Chain, index: int) -> Iterator[ScheduledStep]:
    session, at_us = Session(index, user=chain.user), round(chain.start * 1e6)
    for item in chain.items:
        at_us += _middle_us(item.think)
        starts = [(at_us, item)] if isinstance(item, Step) else _members(item, at_us)
        for at_us, step in starts:
            is_last = item is chain.items[-1] and step is starts[-1][1]
            yield ScheduledStep(at_us, session, chain, step, is_last)
        at_us += REPLY_US


def _members(group: Parallel, at_us: int) -> list[tuple[int, Step]]:
    starts = ((at_us + _middle_us(step.think), step) for step in group.steps)
    return sorted(starts, key=lambda start: start[0])


def _timeline_turns(workload: Workload) -> Iterator[ScheduledStep]:
    steps = {step.id: (chain, step) for chain, step in workload.steps()}
    sessions: dict[int, Session] = {}
    for row in read_rows(workload):
        index, is_last = row["session"], bool(row.get("last"))
        session = sessions.pop(index, None) or Session(index, user=row.get("user"))
        if not is_last:
            sessions[index] = session
        yield ScheduledStep(row["at_us"], session.at_row(row), *steps[row["step"]], is_last)
