"""What a shrink found, in a sentence or two. It claims only what a trial showed."""

from __future__ import annotations

from dataclasses import dataclass, field

from replaykit.analysis.figures import milliseconds, quantity
from replaykit.analysis.gates.decision import Check
from replaykit.analysis.gates.policy import OVERALL, PERCENTILES
from replaykit.analysis.search.rules import metric_of, scope_of
from replaykit.analysis.shrink.model import StepRole
from replaykit.results.model import Window


@dataclass
class Facts:
    """What the search has learnt. Figures are in the unit of the broken rule."""

    check: Check
    victim: str  # The step that is slow, or that fails.
    observed: float = 0.0  # With the steps that are left, before any of their requests were cut.
    # By endpoint. It is empty until all of them are known.
    roles: dict[str, StepRole] = field(default_factory=dict)
    without: float = 0.0  # The worst that was observed with any one cause left out.
    is_in_flight: bool = False  # The slow requests were those that overlapped a cause.
    shared_record: str = ""  # The kind of record that the victim must share with a cause.
    apart: float = 0.0  # What was observed when the victim had records of its own.
    # Each cause's own latency: without the victim, and with it.
    alone_ms: dict[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def causes(self) -> list[str]:
        return [name for name, role in self.roles.items() if role is StepRole.CAUSE]

    def note_alone(self, alone: Window, together: Window, metric: str) -> None:
        for name in self.causes:
            sides = [window.steps[name] for window in (alone, together) if name in window.steps]
            if len(sides) == 2 and all(side.sent for side in sides):
                first, second = (side.latency.percentile(PERCENTILES[metric]) for side in sides)
                self.alone_ms[name] = first, second


def explain(facts: Facts) -> str:
    if not facts.roles:
        return ""
    check, causes = facts.check, facts.causes
    metric = metric_of(check.rule)
    suffers = f"{facts.victim} {'is slow' if metric else 'fails'}"
    figure = f"{'overall ' if scope_of(check.rule) == OVERALL else ''}{metric or 'failures'}"
    observed = f"{figure} {quantity(facts.observed, check.unit)}"
    if not causes:
        is_alone = StepRole.UNTESTED not in facts.roles.values()
        others = "by itself, with none of the other steps" if is_alone else "with the steps left"
        return f"{suffers} {others} ({observed})."
    several = len(causes) > 1
    who = " and ".join([", ".join(causes[:-1]), causes[-1]] if several else causes)
    if facts.shared_record:
        who += f" for the same {facts.shared_record}"
    if facts.is_in_flight:
        condition = f"while {who} {'are' if several else 'is'} in flight"
    else:
        condition = f"when {who} {'run' if several else 'runs'} too"
    against = f"{quantity(facts.without, check.unit)} without {'any one' if several else 'it'}"
    if facts.shared_record:
        against += f", and {quantity(facts.apart, check.unit)} on another {facts.shared_record}"
    return f"{suffers} only {condition}: {observed}, against {against}.{_alone(facts, metric)}"


def _alone(facts: Facts, metric: str) -> str:
    if len(facts.alone_ms) < len(facts.causes):
        return ""
    if all(alone <= facts.check.limit for alone, _ in facts.alone_ms.values()):
        return f" {'None' if len(facts.causes) > 1 else 'Neither'} is slow alone."
    return "".join(
        f" {name} has a {metric} of {milliseconds(alone)} without {facts.victim}, and "
        f"{milliseconds(together)} with it."
        for name, (alone, together) in facts.alone_ms.items()
    )
