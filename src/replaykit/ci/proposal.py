"""A gate, profiles and bounds from healthy runs. Each comes with its reason, as a comment."""

from __future__ import annotations

import ipaddress
import math
import statistics
from dataclasses import dataclass, field
from typing import Any, Final

from replaykit.analysis.figures import milliseconds, percent
from replaykit.analysis.gates.policy import OVERALL, PERCENTILES, samples_needed
from replaykit.ci.measure import SMOKE_S, Measured
from replaykit.fields.node import Number
from replaykit.replay.targets import Target
from replaykit.results.model import Stats
from replaykit.workload.syntax.editing import Place
from replaykit.workload.units import counted, format_duration

_HEADROOM: Final = 2
_EDGE_HEADROOM: Final = 1.25
_SPREADS: Final = 3
_LEAST_MARGIN_MS: Final = 25  # A shared CI machine adds this much by itself.
_SPARE_SAMPLES: Final = 1.5
_MAX_STEP_RULES: Final = 20
_LEAST_BUDGET: Final = 0.001
_LONGEST_SMOKE_S, _STEADY_S, _ENDURANCE_S = 120, 300, 3600
_ROUND: Final = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)


@dataclass
class Section:
    value: Any
    reasons: dict[Place, str] = field(default_factory=dict)  # By place inside it.


def _number(value: float) -> Number:
    return Number(f"{value:.10g}")


def _rounded_up(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in _ROUND if step * unit >= value * (1 - 1e-9))


def smoke_s(measured: Measured) -> float:
    """Long enough to judge the overall p95, and the median of each step if that is quick."""
    window = measured.runs[0].measured
    overall = 2 * samples_needed("p95") / measured.rate
    for_steps = min(2 * samples_needed("p50") * len(window.steps) / measured.rate, _LONGEST_SMOKE_S)
    return 10 * math.ceil(max(SMOKE_S, overall, for_steps, round(window.duration_s)) / 10)


def profiles(measured: Measured) -> dict[str, Section]:
    smoke = smoke_s(measured)
    lengths = {
        "smoke": (smoke, 5, "For each change: just long enough to judge the gate."),
        "steady": (max(_STEADY_S, smoke), 30, f"After each merge. {measured.why_this_rate}"),
        "endurance": (max(_ENDURANCE_S, smoke), 60, "Each night, for what builds up slowly."),
    }
    sections = {}
    for name, (duration, warmup, why) in lengths.items():
        load = {
            "rate": _number(measured.rate),
            "duration": format_duration(duration),
            "warmup": format_duration(warmup),
            "speed": _number(measured.speed),
        }
        sections[name] = Section(load, {(): why})
    return sections


def bounds(measured: Measured) -> Section:
    most = {
        "rate": _number(2 * measured.rate),
        "concurrency": _number(max(10, math.ceil(2 * measured.rate))),
        "iterations": _number(100),
        "duration": format_duration(2 * max(_ENDURANCE_S, smoke_s(measured))),
        "warmup": "10m",
    }
    free = dict.fromkeys(("speed", "arrivals", "stages", "region", "dataset"), "any")
    why = "A run may double the measured rate and the longest profile. More needs a review."
    return Section({name: {"max": limit} for name, limit in most.items()} | free, {(): why})


def is_local(target: Target) -> bool:
    try:
        return ipaddress.ip_address(target.host).is_loopback
    except ValueError:
        return target.host == "localhost"


def allowed(target: Target) -> Section:
    host = f"[{target.host}]" if ":" in target.host else target.host
    pattern = f"{target.scheme}://{host}:*" if is_local(target) else target.url
    return Section([pattern], {(): "Any other target is refused, so that no slip hits production."})


def gate(measured: Measured, is_timeline: bool) -> Section:
    windows = [run.measured for run in measured.runs]
    sent, failed = (sum(getattr(w.total, name) for w in windows) for name in ("sent", "failed"))
    budget = _rounded_up(max(_LEAST_BUDGET, 3 * max(w.total.error_rate for w in windows)))
    least = samples_needed("p95")
    section = Section(
        {
            "errors": {OVERALL: {"max": f"{100 * budget:.3g}%"}},
            "latency": {},
            "invalid_if": {"requests_under": _number(least)},
        },
        {
            (): f"From {counted(len(windows), 'run')} at {measured.rate:g}/s. A limit is twice the "
            "worst run, or more if runs varied or were very fast.",
            ("errors",): f"{failed:,} of {sent:,} requests failed"
            + (f" ({percent(failed / sent)})." if failed else "."),
            ("invalid_if",): "With fewer requests, a p95 says nothing.",
        },
    )
    # A timeline's mix changes as it goes, so a longer run is only sure of what a short one sent.
    growth = 1 if is_timeline else smoke_s(measured) / windows[0].duration_s
    steps = [[w.steps.get(name, Stats()) for w in windows] for name in windows[0].steps]
    rules = {
        name: rule
        for name, runs in zip(windows[0].steps, steps, strict=True)
        if (rule := _step_rule(runs, growth))
    }
    slowest = sorted(rules, key=lambda name: -max(rules[name][1]))[:_MAX_STEP_RULES]
    chosen = {OVERALL: ("p95", [w.total.latency.percentile(95) for w in windows])}
    chosen |= {name: rule for name, rule in rules.items() if name in slowest}
    for scope, (metric, seen) in chosen.items():
        low, high = min(seen), max(seen)
        limit = max(_HEADROOM * high, high + _SPREADS * (high - low), high + _LEAST_MARGIN_MS)
        reason = f"It was {milliseconds(low)} to {milliseconds(high)}."
        runs = [w.total if scope == OVERALL else w.steps.get(scope, Stats()) for w in windows]
        if (edge := _within_reach(runs, metric)) * _EDGE_HEADROOM > limit:
            limit = edge * _EDGE_HEADROOM
            reason += f" With a few more slow requests it would be {milliseconds(edge)}."
        section.value["latency"][scope] = {metric: format_duration(_rounded_up(limit) / 1000)}
        section.reasons["latency", scope] = reason
    if others := len(windows[0].steps) - len(slowest):
        why = f"No rule of their own, as too rare or among the fastest: {counted(others, 'step')}."
        section.reasons[("latency",)] = why
    return section


def _within_reach(runs: list[Stats], metric: str) -> float:
    """How high the percentile gets if its rank is two standard errors higher, in a typical run.

    Where about one request in twenty is of a slow kind, the p95 jumps between fast and slow.
    """
    share = PERCENTILES[metric] / 100
    ranks = [(r, share + 2 * math.sqrt(share * (1 - share) / r.sent)) for r in runs if r.sent]
    return statistics.median(run.latency.percentile(100 * min(rank, 1)) for run, rank in ranks)


def _step_rule(runs: list[Stats], growth: float) -> tuple[str, list[float]] | None:
    """The highest percentile that these runs measured, and that a smoke run can judge."""
    fewest, total = min(stats.sent for stats in runs), sum(stats.sent for stats in runs)
    for metric, measured in (("p95", fewest), ("p50", total)):
        needed = samples_needed(metric)
        if measured >= needed and fewest * growth >= _SPARE_SAMPLES * needed:
            return metric, [stats.latency.percentile(PERCENTILES[metric]) for stats in runs]
    return None
