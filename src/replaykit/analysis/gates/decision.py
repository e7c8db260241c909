"""What a gate decided and on what evidence: decision.json, and comparison.json beside it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Final, TypeVar

import orjson

from replaykit.errors import ExitCode, InputError
from replaykit.files import read_text, write_file
from replaykit.results.codec import ShapeError, decode, encode
from replaykit.results.histogram import Histogram
from replaykit.results.lines import VERSION, check_version
from replaykit.results.model import Reason

T = TypeVar("T")

DECISION_FILE: Final = "decision.json"
COMPARISON_FILE: Final = "comparison.json"
# Worst first.
EXIT_CODES: Final = {
    "interrupted": ExitCode.INTERRUPTED,
    "failed": ExitCode.TARGET_FAILED,
    "invalid": ExitCode.INVALID_RUN,
    "inconclusive": ExitCode.INCONCLUSIVE,
    "passed": ExitCode.PASSED,
}


class Unfit(StrEnum):
    """Why a gate cannot judge a run. These are dropped when the run is judged again."""

    NO_DATA = "no_data"
    TOO_FEW_REQUESTS = "too_few_requests"
    TOO_SHORT = "too_short"
    LAG_OVER_LIMIT = "lag_over_limit"
    RULE_WITHOUT_DATA = "rule_without_data"
    FAILED_BY_LAG = "failed_by_lag"
    NOT_COMPARABLE = "not_comparable"
    UNUSABLE_BASELINE = "unusable_baseline"


@dataclass
class Check:
    """One rule, applied to one scope."""

    rule: str = ""  # such as latency.checkout.place_order.p95
    # passed; failed, inconclusive or no_data, which block a pass; warned, overridden or unjudged.
    outcome: str = "unjudged"
    level: str = "hard"
    observed: float = 0.0
    limit: float = 0.0
    unit: str = "count"  # or ms, per_s, fraction
    samples: int = 0
    message: str = ""
    widened: str = ""


@dataclass
class Change:
    """One metric of one scope. Changes are relative (0.25 is +25%); for errors, a difference."""

    scope: str = ""
    metric: str = ""
    unit: str = "ms"
    outcome: str = "unjudged"  # or passed, failed, inconclusive
    decides: bool = False  # Whether it counts towards the verdict.
    baseline: float = 0.0
    candidate: float = 0.0
    change: float = 0.0
    tolerance: float = 0.0  # Negative for throughput.
    # Confidence intervals of the change. Each is [low, high], or empty when the noise is unknown.
    interval: list[float] = field(default_factory=list)  # 98%, corrected; compared with zero.
    likely: list[float] = field(default_factory=list)  # 90%; compared with the tolerance.
    more_trials: int = 0  # What would decide it; 0 if decided, or if no practical number would.
    note: str = ""


@dataclass
class Trial:
    side: str = ""  # baseline or candidate
    number: int = 0  # Of the pair, or of the run on its side; from 1.
    run_id: str = ""
    started_at: str = ""
    requests: int = 0
    failed: int = 0
    rate: float = 0.0
    p50_ms: float = 0.0
    p95_ms: float = 0.0
    p99_ms: float = 0.0
    left_out: str = ""  # Why its timing was not used.


@dataclass
class Comparison:
    verdict: str = ""
    paired: bool = False
    baseline_runs: int = 0  # Those whose timing was used.
    candidate_runs: int = 0
    comparisons: int = 0  # The number of metrics that the intervals are corrected for.
    more_trials: int = 0
    ignore_under_ms: float = 0.0  # The rise that was allowed, if that widened any tolerance.
    mismatches: list[str] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    baseline_latency: Histogram = field(default_factory=Histogram)


@dataclass
class PolicyId:
    name: str = ""
    version: str = ""
    digest: str = ""  # "" when there was no gate.


@dataclass
class BaselineId:
    run_ids: list[str] = field(default_factory=list)
    commits: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)


@dataclass
class ErrorBudget:
    """In failed requests. Without an overall error rule, none is allowed."""

    allowed: int = 0
    used: int = 0
    remaining: int = 0


@dataclass
class OverrideRecord:
    rule: str = ""
    state: str = "unused"  # or applied, expired
    owner: str = ""
    approved_by: str = ""
    reason: str = ""
    expires: str = ""
    link: str = ""


@dataclass
class EarlierDecision:
    decided_at: str = ""
    verdict: str = ""
    policy: PolicyId = field(default_factory=PolicyId)
    overrides: list[OverrideRecord] = field(default_factory=list)


@dataclass
class Decision:
    """A gate's verdict on one run, with its reasons and each check behind it."""

    verdict: str = "invalid"  # A key of EXIT_CODES.
    reasons: list[str] = field(default_factory=list)
    decided_at: str = ""
    run_id: str = ""
    policy: PolicyId = field(default_factory=PolicyId)
    baseline: BaselineId = field(default_factory=BaselineId)
    valid: bool = False
    invalid: list[Reason] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    observed: dict[str, float] = field(default_factory=dict)
    error_budget: ErrorBudget = field(default_factory=ErrorBudget)
    checks: list[Check] = field(default_factory=list)
    overrides: list[OverrideRecord] = field(default_factory=list)
    history: list[EarlierDecision] = field(default_factory=list)  # Of this run, oldest first.
    comparison: Comparison | None = field(default=None, metadata={"stored": False})

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    @property
    def exit_code(self) -> ExitCode:
        return EXIT_CODES[self.verdict]


def worst_verdict(verdicts: Iterable[str]) -> str:
    return min(verdicts, key=list(EXIT_CODES).index)


def to_document(record: Decision | Comparison) -> dict[str, object]:
    return {f"replaykit_{type(record).__name__.lower()}": VERSION, **encode(record)}


def save_decision(decision: Decision, folder: Path) -> None:
    """Write the decision. One that it replaces for the same run moves into its history."""
    earlier = load_decision(folder) if (folder / DECISION_FILE).is_file() else None
    if earlier and earlier.run_id == decision.run_id:
        last = EarlierDecision(
            earlier.decided_at, earlier.verdict, earlier.policy, earlier.overrides
        )
        decision.history = [*earlier.history, last]
    if decision.comparison:
        _write(folder / COMPARISON_FILE, decision.comparison)
    else:
        (folder / COMPARISON_FILE).unlink(missing_ok=True)
    _write(folder / DECISION_FILE, decision)


def load_decision(folder: Path) -> Decision:
    decision = _read(folder / DECISION_FILE, Decision)
    if decision.verdict not in EXIT_CODES:
        raise _damaged(folder / DECISION_FILE, "is damaged at $.verdict")
    if (folder / COMPARISON_FILE).is_file():
        decision.comparison = _read(folder / COMPARISON_FILE, Comparison)
    return decision


def _write(path: Path, record: Decision | Comparison) -> None:
    write_file(path, orjson.dumps(to_document(record), option=orjson.OPT_INDENT_2) + b"\n")


def _read(path: Path, kind: type[T]) -> T:
    try:
        document = orjson.loads(read_text(path, path.stem))
        check_version(document, f"replaykit_{path.stem}", path.stem, path)
        return decode(kind, document)
    except orjson.JSONDecodeError:
        raise _damaged(path, "is not valid JSON") from None
    except ShapeError as error:
        raise _damaged(path, f"is damaged at {error}") from None


def _damaged(path: Path, how: str) -> InputError:
    return InputError(f"the {path.stem} {how}", str(path), "delete it, then run replaykit gate")
