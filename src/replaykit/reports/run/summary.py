"""What every report says, as plain text and tables. Each format escapes it in its own way."""

from __future__ import annotations

import math
from collections.abc import Iterator

from replaykit.analysis.figures import milliseconds, number, percent, quantity, signed
from replaykit.analysis.gates.decision import Change, Comparison, Decision
from replaykit.analysis.gates.fidelity import explain
from replaykit.analysis.gates.limits import scopes_of, throughput
from replaykit.analysis.gates.policy import OVERALL
from replaykit.reports.text import NOTHING, Fact, Table
from replaykit.results.fidelity import share_as_meant
from replaykit.results.model import Failure, Phase, Result, Stats
from replaykit.traffic.profile import StepProfile
from replaykit.workload.units import counted

_MOST_LACKS = 3  # Notes on what the workload lacked.


def title(result: Result) -> str:
    return result.context.workload or "run"


def facts(result: Result, decision: Decision) -> list[Fact]:
    """The headline figures, with which each report begins."""
    window, total = result.measured, result.measured.total
    p50, p95, p99 = latencies(total, 50, 95, 99)
    budget = decision.error_budget
    errors = f"{total.failed:,} of {total.sent:,} failed"
    if budget.allowed:
        errors += f", budget {budget.allowed:,}"
    if total.skipped:
        errors += f", {total.skipped:,} skipped"
    if total.resent:
        errors += f", {total.resent:,} sent again"
    requests = f"{counted(total.sent, 'request')} in {number(window.duration_s)} s"
    if window.not_sent:
        requests += f", {window.not_sent:,} not sent"
    why_invalid = ", ".join(dict.fromkeys(why.code.replace("_", " ") for why in decision.invalid))
    return [
        Fact("Validity", "valid" if decision.valid else "invalid", why_invalid),
        Fact("Tail latency", f"p99 {p99}", f"p95 {p95}, p50 {p50}"),
        Fact("Throughput", quantity(throughput(total, window), "per_s"), requests),
        Fact("Errors", percent(total.error_rate) if total.sent else NOTHING, errors),
        *_polling(total),
        *as_meant(result),
        _saturation(result),
        _baseline(decision),
    ]


def notes(result: Result, decision: Decision) -> list[str]:
    """What a reader must know beside the reasons: warnings, overrides and widened thresholds."""
    invalid = [f"the run is invalid: {why.message}" for why in decision.invalid]
    said = {why.code for why in decision.invalid}
    lacks = [why.message for why in explain(result.measured) if why.code not in said]
    return [
        *(invalid if decision.verdict != "invalid" else ()),
        *lacks[:_MOST_LACKS],
        *decision.warnings,
        *result.warnings,
    ]


def latencies(stats: Stats, *percents: float) -> list[str]:
    values = stats.latency.percentiles(*percents)
    return [milliseconds(value) if stats.latency.buckets else NOTHING for value in values]


def step_table(result: Result, with_captured: bool = True) -> Table:
    scopes = scopes_of(result.measured)
    scopes[OVERALL] = scopes.pop(OVERALL)
    rows = [
        [name, f"{s.sent:,}", f"{s.failed:,}", f"{s.skipped:,}", *latencies(s, 50, 95, 99, 100)]
        for name, s in scopes.items()
    ]
    header = ["step", "requests", "failed", "skipped", "p50", "p95", "p99", "max"]
    if result.measured.total.not_as_meant:
        header.insert(4, "not as meant")
        for row, stats in zip(rows, scopes.values(), strict=True):
            row.insert(4, f"{stats.not_as_meant:,}")
    if with_captured and result.capture.total.latency_ms:
        header.append("captured p95")
        captured = {**result.capture.steps, OVERALL: result.capture.total}
        for row in rows:
            p95 = captured.get(row[0], StepProfile()).latency_ms.get("p95")
            row.append(NOTHING if p95 is None else milliseconds(p95))
    return Table(header, rows, range(1, len(header)))


def worst_first(comparison: Comparison) -> list[Change]:
    order = {"failed": 0, "inconclusive": 1, "passed": 2}
    return sorted(comparison.changes, key=lambda c: order.get(c.outcome, 4) if c.decides else 3)


def change_table(changes: list[Change]) -> Table:
    header = [
        "step",
        "metric",
        "baseline",
        "candidate",
        "change",
        "98% interval",
        "at worst",
        "outcome",
    ]
    return Table(header, [_change_row(change) for change in changes], range(2, 7))


def evidence(comparison: Comparison) -> str:
    if comparison.paired:
        return counted(comparison.baseline_runs, "pair")
    return f"{counted(comparison.candidate_runs, 'run')} against {comparison.baseline_runs}"


def comparison_footnotes(comparison: Comparison) -> Iterator[str]:
    yield (
        f"From {evidence(comparison)}. Intervals are corrected for "
        f"{counted(comparison.comparisons, 'comparison')}; 'at worst' is a 95% bound."
    )
    if unjudged := sum(change.outcome == "unjudged" for change in comparison.changes):
        yield f"Unjudged: {counted(unjudged, 'percentile')} with too few samples in a trial."
    if comparison.verdict == "inconclusive" and comparison.more_trials:
        more, total = comparison.more_trials, comparison.more_trials + comparison.baseline_runs
        if comparison.paired:
            yield f"It needs about {counted(more, 'more pair')}: run again with --pairs {total}."
        else:
            yield f"It needs about {counted(more, 'more run')} on each side."
    if comparison.ignore_under_ms:
        rise = milliseconds(comparison.ignore_under_ms)
        yield f"A rise under {rise} is allowed in any step; a policy sets that with ignore_under."


def failure_heading(failure: Failure) -> str:
    status = f", status {failure.status}" if failure.status else ""
    return f"{failure.step}: {failure.count:,} failed ({failure.kind.replace('_', ' ')}{status})"


def with_changes(text: str, failure: Failure) -> str:
    return f"{text}; import changed {failure.changed}" if failure.changed else text


def context_facts(result: Result, decision: Decision) -> list[Fact]:
    context, policy = result.context, decision.policy
    pairs = {
        "Run": context.run_id,
        "Started": context.started_at,
        "Workload": f"{context.workload} {context.workload_digest[:12]}",
        "Policy": " ".join([policy.name, policy.version, policy.digest[:12]])
        if policy.digest
        else "none",
        "Targets": _listed(context.targets),
        "Profile": context.profile,
        "Load": _listed(context.load),
        "Connections": context.connections,
        "Dataset": context.dataset,
        "Commit": context.commit,
        "Branch": context.branch,
        "Environment": context.environment,
        "Region": context.region,
        "Deployment": context.deployment,
        "Runner": context.runner,
        "CI job": context.ci_url,
        "Labels": _listed(context.labels),
        "Versions": _listed(context.versions),
    }
    return [Fact(label, " ".join(value.split())) for label, value in pairs.items() if value.strip()]


def _listed(mapping: dict[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in mapping.items() if value is not None)


def _change_row(change: Change) -> list[str]:
    metric = change.metric
    row = [
        change.scope,
        metric,
        *(quantity(v, change.unit) for v in (change.baseline, change.candidate)),
    ]
    outcome = change.outcome if change.decides else "not gated"
    if not change.interval:
        return [*row, NOTHING, NOTHING, NOTHING, outcome]
    low, high = change.interval
    worst = change.likely[0 if metric == "throughput" else 1]
    is_noise = low <= 0 <= high and change.outcome != "failed"
    amount = "within noise" if is_noise else signed(change.change, metric)
    return [
        *row,
        amount,
        f"{signed(low, metric)} to {signed(high, metric)}",
        signed(worst, metric),
        outcome,
    ]


def as_meant(result: Result) -> Iterator[Fact]:
    """The share of requests that were sent with all their values, rounded down.

    There is none for a workload that came from no capture and lacked nothing.
    """
    total = result.measured.total
    meant = total.sent + total.not_as_meant
    if total.not_as_meant or (meant and result.capture.total.count):
        share = percent(math.floor(share_as_meant(result.measured) * 1000 + 1e-6) / 1000)
        yield Fact("As meant", share, f"{total.sent:,} of {counted(meant, 'request')}")


def _polling(total: Stats) -> Iterator[Fact]:
    waits, polls = total.phase(Phase.UNTIL_DONE), total.phase(Phase.POLL).count
    if waits.count or polls:
        p50, p95 = map(milliseconds, waits.percentiles(50, 95)) if waits.count else [NOTHING] * 2
        further = f"{counted(polls, 'further poll')} beside the requests"
        yield Fact("Until done", f"p95 {p95}", f"p50 {p50}, {waits.count:,} done, {further}")


def _saturation(result: Result) -> Fact:
    generator, lag = result.generator, result.measured.total.phase(Phase.LAG)
    if generator.samples:
        cpu = sum(sample.cpu for sample in generator.samples) / len(generator.samples)
    else:
        seconds = result.measured.duration_s + result.warmup.duration_s
        cpu = generator.cpu_s / max(generator.workers, 1) / (seconds or 1)
    details = [f"peak {generator.peak_in_flight:,} in flight"]
    if lag.buckets:
        details.insert(0, f"lag p99 {milliseconds(lag.percentile(99))}")
    return Fact("Saturation", f"{min(cpu, 1):.0%}", ", ".join(["generator CPU", *details]))


def _baseline(decision: Decision) -> Fact:
    baseline, comparison = decision.baseline, decision.comparison
    if not baseline.run_ids:
        return Fact("Baseline", "none")
    names = (
        [commit[:12] for commit in baseline.commits]
        if not (comparison and comparison.paired)
        else []
    )
    name = ", ".join(names or baseline.targets or baseline.run_ids[:1])
    compared = comparison and comparison.changes
    return Fact(
        "Baseline", evidence(comparison) if comparison and compared else "not compared", name
    )
