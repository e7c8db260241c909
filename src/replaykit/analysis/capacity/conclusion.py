"""The verdict of a search, and its reasons in words."""

from __future__ import annotations

from collections.abc import Iterator

from replaykit.analysis.capacity.model import Capacity
from replaykit.analysis.capacity.rates import Bracket
from replaykit.analysis.figures import number, quantity
from replaykit.analysis.gates.policy import OVERALL
from replaykit.analysis.search.rules import scope_of


def verdict_of(found: Capacity, bracket: Bracket) -> str:
    if found.confirmed and 0 < found.required_rate <= found.sustainable_rate:
        return "passed"
    if found.breaks_at and bracket.is_confirmed(found.breaks_at):
        if found.breaks_at <= found.required_rate:
            return "failed"
    elif found.limited_by == "target":
        return "invalid"  # The failure was never confirmed, since its repeats were invalid.
    if found.limited_by == "invalid_trials":
        return "invalid"
    if not found.sustainable_rate or found.sustainable_rate < found.required_rate:
        return "failed"
    return "passed" if found.confirmed else "invalid"


def per_s(rate: float) -> str:
    return quantity(rate, "per_s")


def reasons_for(found: Capacity, unjudged: float) -> Iterator[str]:
    """`unjudged` is the end of the bracket at which no trial was valid, or 0."""
    held = per_s(found.sustainable_rate)
    if found.sustainable_rate:
        lead = f"the target sustains {'' if found.finding == 'capacity' else 'at least '}{held}"
        if found.captured_peak:
            peak = per_s(found.captured_peak)
            lead += f", {number(found.times_peak)} times the capture's peak of {peak}"
        yield lead + (
            ", and a repeat confirmed it" if found.confirmed else "; no repeat confirmed it"
        )
    elif found.trials:
        yield "the gate held at no rate that was tried"
    if found.breaks_at:
        check = found.first_broken
        is_named = not found.first_step or scope_of(check.rule) != OVERALL
        step = "" if is_named else f", worst in {found.first_step}"
        yield f"at {per_s(found.breaks_at)}, {check.rule} breaks{step}: {check.message}"
    if found.limited_by == "invalid_trials":
        tried = [each for each in found.trials if each.rate == unjudged and not each.rule]
        why = next(each.reason for each in reversed(tried) if each.reason)
        yield f"{per_s(unjudged)} could not be judged, so the limit is not known: {why}"
    elif found.limited_by in ("max_rate", "workload_bounds"):
        by = "--max-rate" if found.limited_by == "max_rate" else "the workload's bounds"
        yield f"no higher rate was tried, because of {by}"
    if found.required_rate and found.limited_by:
        is_met = found.sustainable_rate >= found.required_rate
        how = "met" if is_met else "not met" if found.verdict == "failed" else "not shown"
        yield f"the required {per_s(found.required_rate)} is {how}"
