"""What an experiment measured and concluded. experiment.json holds these fields, by name."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from statistics import median

from replaykit.analysis.statistics.repeats import usual_range


class Kind(StrEnum):
    OVERLAP = "overlap"
    HOT_KEY = "hot-key"
    MIX = "mix"
    LADDER = "ladder"


class Finding(StrEnum):
    CONTENTION = "contention"
    NONE = "none"
    INCONCLUSIVE = "inconclusive"


class Shape(StrEnum):
    FLAT = "flat"
    QUEUE = "queue"
    CLIFF = "cliff"
    SUPERLINEAR = "superlinear"


@dataclass(frozen=True)
class Trial:
    """One arm, run once. Each time is a mean over the faster half of the trial."""

    requests: int
    failed: int
    latency_ms: float | None  # None when no request succeeded.
    overlap: float  # The most requests of the subject that were in flight at once.
    rate: float
    lag_ms: float = 0.0  # How late the generator was in releasing a group, on average.
    acquire_ms: float | None = None
    hold_ms: float | None = None
    # The latency of a release's first request to end, then of its second, and so on.
    by_rank_ms: tuple[float, ...] = ()
    other_failed: int = 0  # Of the second operation of a mix, which has as many requests.


@dataclass
class Arm:
    name: str
    overlap: int
    shared: bool  # Whether it has the thing under suspicion: the one record, the other step.
    trials: list[Trial] = field(default_factory=list)

    @property
    def latencies(self) -> list[float]:
        return sorted(t.latency_ms for t in self.trials if t.latency_ms is not None)

    @property
    def latency_ms(self) -> float:
        return median(self.latencies or [0.0])

    @property
    def spread_ms(self) -> tuple[float, float]:
        """The range of the repeats. From four on, outliers at each end are left out."""
        return usual_range(self.latencies or [0.0])

    @property
    def failed(self) -> int:
        return sum(trial.failed for trial in self.trials)

    @property
    def requests(self) -> int:
        return sum(trial.requests for trial in self.trials)

    def typical(self, figure: str) -> float | None:
        """The median of one of `Trial`'s figures."""
        values = [value for t in self.trials if (value := getattr(t, figure)) is not None]
        return float(median(values)) if values else None


@dataclass
class Experiment:
    kind: Kind
    finding: Finding = Finding.INCONCLUSIVE
    shape: Shape | None = None
    allowance: int | None = None  # How many requests fit before a cliff.
    confirmed: bool = False
    next_experiment: Kind | None = None
    conclusion: str = ""
    evidence: list[str] = field(default_factory=list)
    next_step: str = ""
    workload: str = ""
    step: str = ""
    other_step: str = ""  # The second operation of a mix.
    key: str = ""  # Where the record id of a hot-key experiment is.
    rate: float = 0.0
    duration_s: float = 0.0
    arms: list[Arm] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # Choices that were made for the user.
    failures: dict[str, int] = field(default_factory=dict)
    invalid: str = ""  # Why nothing could be measured.
    interrupted: bool = False

    def arm(self, overlap: int, shared: bool) -> Arm | None:
        return next((a for a in self.arms if (a.overlap, a.shared) == (overlap, shared)), None)

    @property
    def compared(self) -> tuple[Arm, Arm]:
        """The arm with least sharing, and the one with most."""
        top = max(arm.overlap for arm in self.arms)
        if self.kind in (Kind.OVERLAP, Kind.LADDER):
            return self.arms[0], self.arms[-1]
        less, more = (arm for arm in self.arms if arm.overlap == top)
        return less, more
