"""The report as one self-contained page."""

from __future__ import annotations

from replaykit.analysis.diagnosis import diagnose
from replaykit.analysis.figures import milliseconds, number
from replaykit.analysis.gates.decision import Change, Comparison, Decision
from replaykit.reports.page import render_page
from replaykit.reports.run import charts, fidelity, strips, summary
from replaykit.reports.text import Table
from replaykit.results.model import Cause, Phase, Result, Window

_PHASES = {
    Phase.LAG: "generator lag",
    Phase.SLOT_WAIT: "waiting for a slot",
    Phase.ORDER_WAIT: "waiting for an earlier request",
    Phase.POLL: "further polls",
    Phase.UNTIL_DONE: "until the polled work was done",
    Phase.DNS: "DNS",
    Phase.CONNECT: "connect",
    Phase.TLS: "TLS",
    Phase.FIRST_BYTE: "first byte",
    Phase.DOWNLOAD: "download",
    Phase.RESPONSE: "from the send to the end",
}


def render(result: Result, decision: Decision) -> str:
    comparison = decision.comparison or Comparison()
    # Several trials are joined end to end. Their seams would look like pauses or cold starts, so
    # they are not diagnosed.
    pooled = sum(trial.side == "candidate" for trial in comparison.trials) > 1
    timeline = charts.TimeSlices(result, mark_warmup=not pooled)
    changes = summary.worst_first(comparison)
    target_charts = list(timeline.target())
    window, context = result.measured, result.context
    started = context.started_at[:16].replace("T", " ")
    place = [context.environment, context.commit[:12], started and f"{started} UTC"]
    return render_page(
        "report.html.j2",
        decision=decision,
        title=summary.title(result),
        subtitle=" · ".join(filter(None, [*dict.fromkeys(context.targets.values()), *place])),
        facts=summary.facts(result, decision),
        alarming=_alarming(decision),
        notes=summary.notes(result, decision),
        changes=_changes([change for change in changes if change.outcome != "unjudged"]),
        unjudged=_unjudged([change for change in changes if change.outcome == "unjudged"]),
        footnotes=list(summary.comparison_footnotes(comparison)),
        trial_charts=list(charts.trials(comparison)),
        pooled=pooled,
        time_charts=list(timeline.over_time(decision.checks)),
        causes=[] if pooled else diagnose([result]).causes,
        failures=_failures(window),
        steps=_steps(result),
        beside=fidelity.overview(result),
        beside_by_step=fidelity.step_table(result),
        shortfalls=fidelity.shortfall_table(result),
        setup=list(fidelity.setup_lines(result)),
        checks=_checks(decision),
        overrides=_overrides(decision),
        distribution_charts=list(
            charts.distribution(window.total.latency, comparison.baseline_latency)
        ),
        phases=_phases(window),
        generator_charts=list(timeline.generator()),
        target_charts=target_charts,
        metrics_left_out=len(result.target_metrics) - len(target_charts),
        traces=_traces(window),
        context=summary.context_facts(result, decision),
    )


def _alarming(decision: Decision) -> list[str]:
    """The labels of the leading facts that explain a bad verdict."""
    by_rule = {
        "latency": "Tail latency",
        "throughput": "Throughput",
        "errors": "Errors",
        "failed_sessions": "Errors",
    }
    failed = [
        check.rule.partition(".")[0] for check in decision.checks if check.outcome == "failed"
    ]
    labels = [by_rule[kind] for kind in failed if kind in by_rule]
    if any(reason.code.startswith("generator") for reason in decision.invalid):
        labels.append("Saturation")
    if any(reason.code in tuple(Cause) for reason in decision.invalid):
        labels.append("As meant")
    return labels if decision.valid else [*labels, "Validity"]


def _unjudged(changes: list[Change]) -> Table:
    table = summary.change_table(changes)
    rows = [[*row[:4], change.note] for row, change in zip(table.rows, changes, strict=True)]
    return Table([*table.header[:4], "why"], rows, range(2, 4))


def _changes(changes: list[Change]) -> Table:
    table = summary.change_table(changes)
    table.header.insert(-1, "worse →")
    for row, strip in zip(table.rows, strips.interval_strips(changes), strict=True):
        row.insert(-1, strip)
    return table


def _steps(result: Result) -> Table:
    table, window = summary.step_table(result, with_captured=False), result.measured
    table.header += ["p50 to p99"]
    spreads = strips.spread_strips(
        [stats.latency for stats in (*window.steps.values(), window.total)]
    )
    for row, spread in zip(table.rows, spreads, strict=False):
        row.append(spread)
    if slices := result.step_series.steps:
        table.header.append("p95 over time")
        for row in table.rows:
            row.append(strips.trend_strip(slices.get(row[0], [])))
    return table


def _failures(window: Window) -> Table:
    rows = [
        [
            f.step,
            f"{f.count:,}",
            f"{number(f.first_at_s)} s",
            summary.with_changes(f.kind.replace("_", " "), f),
            f.expected,
            f.got,
        ]
        for f in window.failures
    ]
    return Table(["step", "failed", "first at", "kind", "expected", "got"], rows, range(1, 3))


def _checks(decision: Decision) -> Table:
    """The gate's checks, less those that the comparison's table already shows."""
    plain = [
        "passed",
        "unjudged",
        *(["failed", "inconclusive"] if decision.verdict == "failed" else []),
    ]
    rows = [
        [
            check.outcome,
            check.rule,
            check.level,
            "; ".join(filter(None, [check.message, check.widened])),
        ]
        for check in decision.checks
        if not check.rule.startswith("regression.") or check.outcome not in plain
    ]
    return Table(["outcome", "rule", "level", "evidence"], rows)


def _overrides(decision: Decision) -> Table:
    rows = [
        [o.state, o.rule, o.owner, o.approved_by or "not recorded", o.expires, o.reason, o.link]
        for o in decision.overrides
    ]
    return Table(["state", "rule", "owner", "approved by", "expires", "reason", "link"], rows)


def _phases(window: Window) -> Table:
    named = {label: window.total.phase(phase) for phase, label in _PHASES.items()}
    named |= {f"Server-Timing: {name}": each for name, each in window.total.server_timing.items()}
    rows = [
        [name, f"{each.count:,}", *map(milliseconds, each.percentiles(50, 95, 99, 100))]
        for name, each in named.items()
        if each.buckets
    ]
    return Table(["phase", "samples", "p50", "p95", "p99", "max"], rows, range(1, 6))


def _traces(window: Window) -> Table:
    rows = [
        [
            t.trace_id,
            t.step,
            f"{number(t.at_s)} s",
            milliseconds(t.latency_ms),
            "failed" if t.failed else "slow",
        ]
        for t in window.traces
    ]
    return Table(["trace id", "step", "at", "latency", "state"], rows, range(2, 4))
