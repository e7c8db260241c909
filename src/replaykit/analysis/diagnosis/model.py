"""What a diagnosis says. Its JSON form is these fields, by name."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeAlias

Span: TypeAlias = tuple[float, float]  # Seconds from the start of a run.


@dataclass(frozen=True)
class Cause:
    cause: str
    summary: str
    evidence: tuple[str, ...]
    next_step: str
    figures: dict[str, Any] = field(default_factory=dict)  # Such as period_s, for scripts.
    runs: tuple[str, ...] = ()  # Where it shows; for a cause across runs, the slow ones.
    # About how many milliseconds it adds to a request, by which causes are ranked.
    weight: float = field(default=0.0, metadata={"stored": False})


@dataclass(frozen=True)
class Difference:
    name: str
    fast: float
    slow: float


@dataclass(frozen=True)
class Contrast:
    """The fastest run beside the slowest. Each list has its largest difference first."""

    fast_run: str
    slow_run: str
    steps_p95_ms: list[Difference]
    phases_p95_ms: list[Difference]
    telemetry: list[Difference]  # A gauge's mean, or a counter's growth in a second.


@dataclass(frozen=True)
class SlowTrace:
    run: str
    trace_id: str
    step: str
    at_s: float
    latency_ms: float


@dataclass(frozen=True)
class LogMessage:
    """Warnings that differ only in their values, which are masked."""

    message: str
    first_line: int
    count: int
    in_slow_moments: int


@dataclass(frozen=True)
class LogMatch:
    slow_share: float  # Of the runs' time; as many unrelated warnings would land there by chance.
    messages: list[LogMessage]
    notes: list[str]


@dataclass(frozen=True)
class Variance:
    """How far apart the runs' p95 lie when no cause was found."""

    spread: float
    bounded: bool
    summary: str
    proposed_gate: str = ""  # YAML


@dataclass(frozen=True)
class Diagnosis:
    runs: list[str]
    causes: list[Cause]  # Likeliest first.
    notes: list[str]  # What could not be looked at.
    variance: Variance | None = None
    contrast: Contrast | None = None
    traces: list[SlowTrace] = field(default_factory=list)
    target_log: LogMatch | None = None
