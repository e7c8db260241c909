"""The policy format: a file of its own, or the `gate` of a workload or an incident."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Final

from replaykit.analysis.gates.policy import (
    IGNORE_UNDER_MS,
    OVERALL,
    PERCENTILES,
    Limit,
    Override,
    Policy,
    Regression,
    covers,
    samples_needed,
)
from replaykit.errors import InputError
from replaykit.files import read_text
from replaykit.workload.load import looks_like_workload, parse_workload
from replaykit.workload.model import Workload
from replaykit.workload.syntax.documents import FILLED, VERSION, read_document
from replaykit.workload.syntax.mistakes import Mistake, quoted, suggest
from replaykit.workload.syntax.nodes import Node
from replaykit.workload.syntax.shapes import (
    POSITIVE_COUNT,
    About,
    Choice,
    ListOf,
    MapOf,
    Record,
    Text,
)
from replaykit.workload.syntax.values import DURATION, PERCENT, POSITIVE_DURATION
from replaykit.workload.units import PERCENT_PATTERN, parse_percent

_NUMBER: Final = r"[0-9]{1,12}(?:\.[0-9]+)?"


def _share_or_count(text: str) -> tuple[float, str]:
    if not text.endswith("%"):
        return float(text), "count"
    if (share := parse_percent(text)) > 1:
        raise ValueError("write 100% or less")
    return share, "fraction"


def _widened(line: int, earlier: str, cause: str, link: str = "") -> str:
    return f"widened from {earlier} to tolerate {cause}" + (f" ({link})" if link else "")


def _percentiles(line: int, min_samples: int | None = None, **keys: Any) -> list[Limit]:
    seconds = {metric: keys.pop(metric) for metric in PERCENTILES if metric in keys}
    if not seconds:
        raise Mistake("this latency rule has no limit", line, "add one, such as p95: 400ms")
    return [
        Limit(
            kind="latency",
            metric=metric,
            value=round(limit * 1000, 3),
            unit="ms",
            min_samples=min_samples or samples_needed(metric),
            line=line,
            **keys,
        )
        for metric, limit in seconds.items()
    ]


def _budget(budget: tuple[float, str], **keys: Any) -> list[Limit]:
    return [Limit(kind="errors", value=budget[0], unit=budget[1], **keys)]


def _throughput(**keys: Any) -> list[Limit]:
    return [Limit(kind="throughput", unit="per_s", **keys)]


def _regression(
    ignore_under: float = IGNORE_UNDER_MS / 1000, baseline: str = "required", **keys: Any
) -> Regression:
    needed = baseline == "required"
    return Regression(ignore_under_ms=ignore_under * 1000, needs_baseline=needed, **keys)


def _policy(
    line: int,
    replaykit_policy: None = None,
    failed_sessions: Sequence[Limit] = (),
    invalid_if: Mapping[str, Any] | None = None,
    **keys: Any,
) -> Policy:
    limits = [dataclasses.replace(limit, kind="failed_sessions") for limit in failed_sessions]
    for kind in ("errors", "latency", "throughput"):
        for scope, rules in keys.pop(kind, {}).items():
            limits += [dataclasses.replace(limit, scope=scope) for limit in rules]
    policy = Policy(limits=tuple(limits), **(invalid_if or {}), **keys)
    # Lines are left out of a repr, so comments and layout do not change the digest.
    text = repr(policy) + ("" if policy.min_as_meant is None else repr(policy.min_as_meant))
    return dataclasses.replace(policy, digest=hashlib.sha256(text.encode()).hexdigest())


_RULE: Final = {
    "level": About(Choice("hard", "warn"), "a warn rule is reported and never blocks a pass"),
    "widened": About(
        Record(
            _widened,
            {"from": FILLED, "cause": FILLED, "link": FILLED},
            ("from", "cause"),
            {"from": "earlier"},
        ),
        "the earlier threshold, and the cause of variance that this one tolerates",
    ),
}
_LATENCY: Final = Record(
    _percentiles,
    {**dict.fromkeys(PERCENTILES, POSITIVE_DURATION), "min_samples": POSITIVE_COUNT, **_RULE},
)
_ALLOWANCE: Final = Text(
    rf"{PERCENT_PATTERN}|[0-9]{{1,12}}", "a percentage such as 0.1%, or a count", _share_or_count
)
_BUDGET: Final = Record(_budget, {"max": _ALLOWANCE, **_RULE}, ("max",), {"max": "budget"})
_RATE: Final = Text(
    rf"{_NUMBER}(?: ?/s)?",
    "requests a second, such as 190/s",
    lambda text: float(text.rstrip("/s")),
)
_THROUGHPUT: Final = Record(_throughput, {"min": _RATE, **_RULE}, ("min",), {"min": "value"})
_NAMES: Final = ListOf(FILLED, or_one=True, filled=True)
_METRICS: Final = ListOf(Choice("p50", "p95", "p99", "throughput"), or_one=True, filled=True)
_REGRESSION: Final = Record(
    _regression,
    {
        "tolerance": About(PERCENT, "how much worse latency and throughput may get; 10%"),
        "error_tolerance": About(PERCENT, "the rise in the error rate allowed, in points; 0.1%"),
        "ignore_under": About(DURATION, "a rise in latency under this is always allowed"),
        "metrics": About(_METRICS, "what decides, beside errors; all that have the samples"),
        "steps": About(_NAMES, "whose latency decides: overall, steps or patterns; all"),
        "run_noise": About(PERCENT, "the known deviation between runs, used with under five"),
        "match_labels": About(_NAMES, "labels that must be equal for runs to be compared"),
        "baseline": About(Choice("required", "optional"), "whether a run with none may pass"),
        **_RULE,
    },
)
_LAG: Final = Record(lambda line, p99_over: p99_over * 1000, {"p99_over": DURATION}, ("p99_over",))
_SHARE: Final = Text(PERCENT_PATTERN, "a percentage such as 90%", lambda t: _share_or_count(t)[0])
_INVALID_IF: Final = Record(
    lambda line, **conditions: conditions,
    {
        "requests_under": POSITIVE_COUNT,
        "duration_under": DURATION,
        "generator_lag": _LAG,
        "as_meant_under": About(_SHARE, "the share of requests that must be as meant; 95%"),
    },
    renamed={
        "requests_under": "min_requests",
        "duration_under": "min_duration_s",
        "generator_lag": "max_lag_ms",
        "as_meant_under": "min_as_meant",
    },
)
_DAY: Final = Text(
    "[0-9]{4}-[0-9]{2}-[0-9]{2}",
    "a date with the year first, such as 2030-01-31",
    date.fromisoformat,
)
_OVERRIDE: Final = Record(
    lambda line, **keys: Override(**keys),
    {
        "rule": About(FILLED, "the rule's id as reports show it, or a pattern with *"),
        "owner": About(FILLED, "who will put it right"),
        "reason": About(FILLED, "why the rule may fail meanwhile"),
        "expires": About(_DAY, "the last day on which it applies, in UTC"),
        "link": About(FILLED, "the ticket or the review"),
        "approved_by": FILLED,
    },
    ("rule", "owner", "reason", "expires", "link"),
)
_SCOPED: Final = "; keyed by overall, chain.step, or a pattern of steps with *"
POLICY: Final = Record(
    _policy,
    {
        "replaykit_policy": VERSION,
        "name": FILLED,
        "version": About(FILLED, "your own revision of this policy; each decision records it"),
        "latency": About(MapOf(_LATENCY, FILLED), f"limits on latency from the due time{_SCOPED}"),
        "errors": About(MapOf(_BUDGET, FILLED), f"failed requests allowed{_SCOPED}"),
        "throughput": About(MapOf(_THROUGHPUT, FILLED), f"successes a second{_SCOPED}"),
        "failed_sessions": About(_BUDGET, "sessions with a failed step allowed"),
        "regression": About(_REGRESSION, "how much worse than a baseline a run may be"),
        "invalid_if": About(_INVALID_IF, "when a run is too poor to judge"),
        "overrides": About(ListOf(_OVERRIDE), "rules that may fail for a time"),
    },
)


def load_policy(path: Path) -> Policy:
    """A policy file, or the gate of a workload file."""
    if looks_like_workload(text := read_text(path, "policy")):
        if gate := policy_for(parse_workload(text, path)):
            return gate
        raise InputError("the workload has no gate", str(path), "add one, or name a policy file")
    policy: Policy = read_document(path, "policy", POLICY)
    return dataclasses.replace(policy, name=policy.name or path.stem, file=str(path))


def policy_for(workload: Workload, file: Path | None = None) -> Policy | None:
    """The policy in `file`, or else the workload's own gate; checked against its steps."""
    if file:
        policy = load_policy(file)
    elif workload.gate:
        try:
            policy = POLICY.read(_as_node(workload.gate, workload.gate_lines))
        except Mistake as mistake:
            raise InputError(mistake.what, workload.where(mistake.line), mistake.fix) from None
        policy = dataclasses.replace(
            policy, name=policy.name or workload.name, file=str(workload.path)
        )
    else:
        return None
    check_steps(policy, workload)
    return policy


def check_steps(policy: Policy, workload: Workload) -> None:
    """Refuse a rule for a step that the workload does not have, before any traffic is sent."""
    scopes = [OVERALL, *(f"{chain.name}.{step.id}" for chain, step in workload.steps())]
    for pattern, line in _named_scopes(policy):
        if not any(covers(pattern, scope) for scope in scopes):
            what = f"the rule {quoted(pattern)} matches no step of the workload"
            raise InputError(what, f"{policy.file}:{line}", suggest(pattern, scopes))


def _named_scopes(policy: Policy) -> Iterator[tuple[str, int]]:
    yield from ((limit.scope, limit.line) for limit in policy.limits)
    if rule := policy.regression:
        yield from ((step, rule.line) for step in rule.steps)


def _as_node(value: object, lines: Mapping[tuple[str | int, ...], int], *path: str | int) -> Node:
    """A workload's plain `gate` as the tree that it was read from."""
    line = lines.get(path, 0)
    if isinstance(value, Mapping):
        members = {key: _as_node(item, lines, *path, key) for key, item in value.items()}
        node = Node(members, line, 0)
    elif isinstance(value, list):
        node = Node([_as_node(item, lines, *path, n) for n, item in enumerate(value)], line, 0)
    else:
        is_text = isinstance(value, str)
        node = Node(value if is_text else json.dumps(value), line, 0, plain=not is_text)
    if path and isinstance(path[-1], str):
        node.key = Node(path[-1], line, 0)
    return node
