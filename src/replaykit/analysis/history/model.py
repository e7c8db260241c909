"""What `history` found: history.json."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class RunId:
    run_id: str = ""
    commit: str = ""
    started_at: str = ""
    verdict: str = ""


@dataclass
class Trend:
    step: str = ""  # Or overall.
    metric: str = ""  # p50 or p95, in milliseconds; or errors, a fraction.
    runs: list[int] = field(default_factory=list)  # Places in the group's `runs`, from 0.
    values: list[float] = field(default_factory=list)


@dataclass
class Group:
    """Runs that did the same work in the same way, oldest first."""

    name: str = ""
    conditions: dict[str, str] = field(default_factory=dict)
    runs: list[RunId] = field(default_factory=list)
    trends: list[Trend] = field(default_factory=list)


@dataclass
class Moved:
    """One figure's part in a `LastingChange`."""

    step: str = ""
    metric: str = ""
    before: float = 0.0
    after: float = 0.0
    change: float = 0.0  # Relative (0.15 is +15%); for errors, a difference.


@dataclass
class LastingChange:
    """All the figures that changed in one direction at one run."""

    commit: str = ""  # Of the first changed run.
    previous_commit: str = ""  # Of the run before it.
    run_id: str = ""
    started_at: str = ""
    group: str = ""
    run: int = 0  # Its place in the group's `runs`.
    direction: str = "worse"  # Or better.
    kind: str = "shift"  # Or creep, whose start is only an estimate.
    moved: list[Moved] = field(default_factory=list)  # The clearest first.


@dataclass
class Entry:
    time: str = ""
    commit: str = ""
    link: str = ""
    detail: str = ""


@dataclass
class GateRecord:
    """Empty unless a table of deployments and incidents was given."""

    deployments: int = 0
    incidents: int = 0
    blocked: list[Entry] = field(default_factory=list)
    overrides: list[Entry] = field(default_factory=list)
    past_failed_gate: list[Entry] = field(default_factory=list)
    past_missing_gate: list[Entry] = field(default_factory=list)
    incidents_after_pass: list[Entry] = field(default_factory=list)
    retried_until_green: list[Entry] = field(default_factory=list)
    recoveries_s: list[float] = field(default_factory=list)  # Of the incidents that have ended.


@dataclass
class History:
    """The lasting changes in a series of stored runs, and the gate's record over them."""

    runs: int = 0
    changes: list[LastingChange] = field(default_factory=list)  # Oldest first.
    left_out: dict[str, int] = field(default_factory=dict)  # Runs in no trend, by reason.
    groups: list[Group] = field(default_factory=list)  # The most recently run first.
    gate: GateRecord = field(default_factory=GateRecord)
