"""A drafted request with its place in the capture, as the two kinds of workload receive it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from replaykit.compiler.draft import Document, Draft
from replaykit.compiler.emit.profile import Tally
from replaykit.compiler.index.polling import PollWait
from replaykit.compiler.protocol import ProtocolCompiler
from replaykit.traffic.exchange import Exchange
from replaykit.traffic.profile import Skew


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


@dataclass
class WorkloadBody:
    """The part of a workload that says what is sent."""

    chains: list[Document]
    timeline: Document | None = None
    # Every step, by its service and compiler, for what they share to be moved to the service.
    steps: dict[tuple[str, ProtocolCompiler], list[Document]] = field(default_factory=dict)
    is_timeline: bool = False
    tallies: dict[str, Tally] = field(default_factory=dict)  # By `chain.step`.
    skew: dict[str, Skew] = field(default_factory=dict)  # By kind of record.
    step_of_line: Callable[[int], str] = lambda line: ""  # As `chain.step`; "" if it has none.
