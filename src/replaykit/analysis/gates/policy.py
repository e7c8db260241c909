"""A gate policy: what a run must achieve, and who has excused what."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from datetime import date
from fnmatch import fnmatchcase
from typing import Final

from replaykit.workload.model import Located

OVERALL: Final = "overall"
PERCENTILES: Final = {"p50": 50, "p90": 90, "p95": 95, "p99": 99, "p99.9": 99.9, "max": 100}
SAMPLES_BEYOND: Final = 5  # A percentile is judged only with this many samples above it.
IGNORE_UNDER_MS: Final = 1.0  # A shared machine moves a fast step by this much on its own.


def samples_needed(metric: str) -> int:
    """The fewest samples that leave SAMPLES_BEYOND of them above this percentile."""
    beyond = 1 - PERCENTILES[metric] / 100
    return math.ceil(SAMPLES_BEYOND / beyond - 1e-6) if beyond else 1


def covers(pattern: str, scope: str) -> bool:
    """Whether a policy's key means this scope. A pattern matches steps, never `overall`."""
    return pattern == scope or (scope != OVERALL and fnmatchcase(scope, pattern))


@dataclass(frozen=True, kw_only=True)
class Limit(Located):
    """One absolute rule."""

    kind: str  # latency, errors, throughput or failed_sessions
    scope: str = OVERALL  # or a step, or a pattern of steps
    metric: str = ""  # for latency, a key of PERCENTILES
    value: float
    unit: str  # ms, per_s, fraction or count
    min_samples: int = 1
    level: str = "hard"  # or warn
    widened: str = ""  # the earlier threshold and the cause, in words


@dataclass(frozen=True, kw_only=True)
class Regression(Located):
    tolerance: float = 0.10
    error_tolerance: float = 0.001
    ignore_under_ms: float = IGNORE_UNDER_MS
    metrics: tuple[str, ...] = ()  # none named: all that have the samples
    steps: tuple[str, ...] = ()
    run_noise: float | None = None
    match_labels: tuple[str, ...] = ()
    needs_baseline: bool = True
    level: str = "hard"
    widened: str = ""


@dataclass(frozen=True, kw_only=True)
class Override:
    rule: str
    owner: str
    reason: str
    expires: date
    link: str
    approved_by: str = ""


@dataclass(frozen=True, kw_only=True)
class Policy:
    """A gate's rules. With none at all, any failed request fails the run.

    The API exports this name. The digest is a hash of the repr, so the names here must stay.
    """

    name: str = ""
    version: str = ""
    digest: str = ""
    file: str = field(default="", compare=False, repr=False)
    limits: tuple[Limit, ...] = ()
    regression: Regression | None = None
    min_requests: int = 0
    min_duration_s: float = 0.0
    max_lag_ms: float | None = None
    # None is the default limit. It stays out of the repr, and so of older policies' digests.
    min_as_meant: float | None = field(default=None, repr=False)
    overrides: tuple[Override, ...] = ()
