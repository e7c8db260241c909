"""What a search for capacity found: capacity.json."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Final

from replaykit.analysis.gates.decision import EXIT_CODES, Check, PolicyId
from replaykit.errors import ExitCode
from replaykit.results.model import Context

KEEPS_UP: Final = "keeps_up"  # The search's own rule: latency must not climb all through a trial.


@dataclass
class RateTrial:
    """One run at one rate."""

    rate: float = 0.0
    outcome: str = ""  # A `RateOutcome`.
    duration_s: float = 0.0
    requests: int = 0
    failed: int = 0
    throughput: float = 0.0
    p50_ms: float = 0.0
    p95_ms: float = 0.0
    p99_ms: float = 0.0
    rule: str = ""  # The rule that the trial broke by the widest margin, if it failed.
    step: str = ""  # The step that did most to break that rule.
    reason: str = ""  # How that rule broke, or why the trial is invalid.
    observed: dict[str, float] = field(default_factory=dict)  # By rule.


@dataclass
class Capacity:
    """The answer of a search, with every trial behind it. Rates are in requests a second."""

    verdict: str = "invalid"  # A key of EXIT_CODES.
    # "capacity": a rate held, and one just above it failed. "at_least": a rate held, and the
    # target's limit was not reached. "none": no rate held.
    finding: str = "none"
    sustainable_rate: float = 0.0  # The highest that held; 0 if none did.
    breaks_at: float = 0.0  # The lowest that failed; 0 if none did.
    confirmed: bool = False  # Whether the sustainable rate held in a repeat.
    # What ended the search: target, max_rate, workload_bounds or invalid_trials. Empty if the
    # search was cut short.
    limited_by: str = ""
    captured_peak: float = 0.0  # 0 if the workload does not say.
    times_peak: float = 0.0  # The sustainable rate over the captured peak.
    required_rate: float = 0.0  # From --at-least; 0 without it.
    first_broken: Check = field(default_factory=Check)  # The rule that broke at `breaks_at`.
    first_step: str = ""  # The step that did most to break it.
    reasons: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    policy: PolicyId = field(default_factory=PolicyId)
    context: Context = field(default_factory=Context)
    trials: list[RateTrial] = field(default_factory=list)

    @property
    def exit_code(self) -> ExitCode:
        return EXIT_CODES[self.verdict]
