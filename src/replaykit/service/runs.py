"""What the runner and its client both know about a run."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from replaykit.errors import ExitCode

ARTIFACT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
IDEMPOTENCY_KEY = re.compile(r"[!-~]{1,200}")
KEY_RULE = "the idempotency key must be 1 to 200 ASCII characters, with no spaces"


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    INVALID = "invalid"
    INCONCLUSIVE = "inconclusive"
    CANCELLED = "cancelled"


EXIT_CODES = {
    State.PASSED: ExitCode.PASSED,
    State.FAILED: ExitCode.TARGET_FAILED,
    State.INVALID: ExitCode.INVALID_RUN,
    State.INCONCLUSIVE: ExitCode.INCONCLUSIVE,
    State.CANCELLED: ExitCode.INTERRUPTED,
}
"""The states in which a run has ended."""


@dataclass(frozen=True)
class Submission:
    scenario: str
    environment: str
    commit: str | None = None
    rate: float | None = None
    concurrency: int | None = None
    duration: str | None = None
    region: str | None = None
    dataset: str | None = None


@dataclass(frozen=True)
class Artifact:
    name: str
    size: int
    sha256: str


@dataclass(frozen=True)
class RunOutcome:
    state: State
    reasons: tuple[str, ...] = ()


@dataclass(frozen=True)
class Run:
    id: str
    submission: Submission
    state: State
    reasons: tuple[str, ...]
    submitted_at: str
    started_at: str | None
    finished_at: str | None
    compared_with: tuple[str, ...]
    is_baseline: bool
    artifacts: tuple[Artifact, ...]

    @property
    def finished(self) -> bool:
        return self.state in EXIT_CODES


class Refusal(Exception):
    """A request that the runner turns down, with its HTTP status and a code for scripts."""

    def __init__(self, status: int, code: str, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.status, self.code, self.message, self.fix = status, code, message, fix


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
