"""What a shrink found: shrink.json."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

from replaykit.analysis.gates.decision import EXIT_CODES, Check
from replaykit.errors import ExitCode


class CutOutcome(StrEnum):
    """Whether a part of the workload still breaks the rule."""

    BREAKS = "breaks"
    HOLDS = "holds"
    REFUSED = "refused"  # The target now refuses requests, so something that they need is gone.
    INVALID = "invalid"
    # These two come from several trials, so no single trial has them.
    TOO_CLOSE = "too_close"  # It breaks the rule by too little to do so reliably.
    BREAKS_BASELINE = "breaks_baseline"  # The good build breaks it too, so it shows no regression.


class StepRole(StrEnum):
    """Why a step is still in the shrunk workload."""

    SUFFERS = "suffers"  # The victim: the step that is slow, or that fails.
    CAUSE = "cause"  # Without it, the rule holds.
    PREREQUISITE = "prerequisite"  # Another step needs its reply or its effect.
    FOR_BASELINE = "for_baseline"  # Without it, the baseline breaks the rule too.
    UNTESTED = "untested"


@dataclass
class Size:
    steps: int = 0
    sessions: int = 0
    records: int = 0
    requests: int = 0  # In one iteration.


@dataclass
class KeptStep:
    step: str = ""
    role: str = StepRole.UNTESTED
    rate_before: float = 0.0  # Measured with the whole workload.
    rate: float = 0.0  # Measured with the shrunk one.


@dataclass
class ShrinkTrial:
    phase: str = ""  # whole, steps, explain, records, time, sessions or confirm
    on_baseline: bool = False
    size: Size = field(default_factory=Size)
    outcome: str = ""
    observed: float = 0.0
    seconds: float = 0.0
    reason: str = ""


@dataclass
class Shrink:
    """The smaller workload that a shrink found, the rule that it breaks, and the trials made."""

    verdict: str = "invalid"  # A key of EXIT_CODES; passed when a failing workload was written.
    finding: str = "none"  # shrunk, nothing_to_shrink, or none
    workload: str = ""
    workload_digest: str = ""
    files: list[str] = field(default_factory=list)  # The workload first.
    rule: Check = field(default_factory=Check)  # With the figures of the whole workload.
    observed: float = 0.0  # The rule's figure with the workload that was written.
    confirmed: bool = False  # Whether that broke the rule again in a last trial.
    complete: bool = False  # False if the search was cut short; a smaller one may exist.
    explanation: str = ""
    shared_record: str = ""  # The kind of record that the steps must share for the rule to break.
    before: Size = field(default_factory=Size)
    after: Size = field(default_factory=Size)
    steps: list[KeptStep] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0
    trials: list[ShrinkTrial] = field(default_factory=list)

    @property
    def exit_code(self) -> ExitCode:
        return EXIT_CODES[self.verdict]
