"""A rewritten request with its place in the capture: what the apply stage hands to a builder."""

from __future__ import annotations

from dataclasses import dataclass

from replaykit.compiler.draft import Draft
from replaykit.compiler.index.polling.runs import PollWait
from replaykit.compiler.protocol import ProtocolCompiler
from replaykit.traffic.exchange import Exchange


@dataclass(slots=True)
class Request:
    line: int  # Its number among the kept exchanges, from 1.
    session: int
    person: int
    is_last: bool  # Of its session.
    exchange: Exchange
    compiler: ProtocolCompiler
    draft: Draft
    depends: set[int]  # The lines whose replies it needs.
    wait: PollWait | None = None  # If it stands for a run of polls.
