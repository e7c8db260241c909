"""What passes between the coordinator and a shard, in one process or across machines."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, Protocol

from replaykit.replay.measure.step_series import StepSlices
from replaykit.replay.measure.tally import Floats
from replaykit.replay.plan import Plan, Shard
from replaykit.results.histogram import Histogram
from replaykit.results.lines import Sample
from replaykit.results.model import GeneratorSample, Window
from replaykit.workload.model import Workload


@dataclass(frozen=True)
class ShardJob:
    workload: Workload
    plan: Plan
    run_id: str
    shard: Shard


class Notice(Enum):
    READY = "ready"
    ALIVE = "alive"
    GONE = "gone"


class Start(NamedTuple):
    epoch_s: float
    lead_s: float  # How long before `epoch_s` the order was given.


class Stop(NamedTuple):
    reason: str


class Crash(NamedTuple):
    traceback: str


@dataclass
class TickPart:
    """One shard's share of a tick, still as histograms."""

    latency: Histogram = field(default_factory=Histogram)
    connect: Histogram = field(default_factory=Histogram)
    failed: int = 0
    timed_out: int = 0
    throttled: int = 0
    in_flight: int = 0
    sessions: int = 0
    lag_max_ms: float = 0.0
    bytes_received: int = 0

    def merge(self, other: TickPart) -> None:
        self.latency.merge(other.latency)
        self.connect.merge(other.connect)
        self.failed += other.failed
        self.timed_out += other.timed_out
        self.throttled += other.throttled
        self.in_flight += other.in_flight
        self.sessions += other.sessions
        self.lag_max_ms = max(self.lag_max_ms, other.lag_max_ms)
        self.bytes_received += other.bytes_received


@dataclass
class Report:
    """A shard's last word. Times are seconds from the start of the run."""

    measured: Window
    warmup: Window
    step_slices: StepSlices
    stopped: str
    scheduled: bool
    cpu_s: float
    busy_s: float  # How long its CPU was all but used up, warm-up aside.
    starved_s: float  # How long it could not run, warm-up aside; 0 if it has a schedule.
    crowded_out: bool  # When it was late, other processes had the cores.
    peak_memory_mb: float
    peak_in_flight: int
    peak_sessions: int
    behind_s: float  # How long after the end a request that was due before it got its turn.
    longest_held_s: float  # The longest wait of a scheduled request for the rate ceiling.
    flights: Floats  # See `beside.Flights`.
    tolerated: int
    failed_logins: int  # Renewals, and sessions' own logins.
    record_uses: dict[str, Counter[int]]  # By kind and ordinal, warm-up aside.


@dataclass
class ShardUpdate:
    shard: int
    ticks: dict[int, TickPart]
    complete_before: int  # This shard will add nothing to earlier ticks.
    samples: list[Sample]
    health: list[GeneratorSample]
    report: Report | None = None


class ShardChannel(Protocol):
    """A shard's line to the coordinator."""

    def await_start(self) -> float:
        """Say that the shard is ready, and block for the common start, in epoch seconds."""

    def send(self, update: ShardUpdate) -> None: ...

    def stop_reason(self) -> str:
        """Why the run must end early, or "". It must not block."""
