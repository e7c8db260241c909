"""A workload as facts that survive a new import: by endpoint, not by line or step name."""

from __future__ import annotations

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from replaykit.workload import walk
from replaykit.workload.model import Chain, Step, Workload
from replaykit.workload.options import describe_load
from replaykit.workload.review import summary
from replaykit.workload.template import Ref
from replaykit.workload.units import format_duration

# A reference, or a path segment that is an id rather than a word: `v2` and `oauth2` stay.
_VARIABLE = re.compile(r"<<[^<>]+>>|(?<=/)(?![A-Za-z_-]+\d\d?(?:/|$))[^/<\s]*\d[^/<\s]*(?=/|$)")


@dataclass
class Endpoint:
    """All the steps that call one endpoint, taken together."""

    count: int = 0
    pauses: list[float] = field(default_factory=list)
    fields: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    options: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    checks: set[str] = field(default_factory=set)


def endpoint_name(workload: Workload, step: Step) -> str:
    name = _VARIABLE.sub("*", step.action.summary().partition("?")[0])
    return f"{step.service}: {name}" if len(workload.services) > 1 else name


def endpoints(workload: Workload) -> dict[str, Endpoint]:
    counts = summary.step_counts(workload)
    found: defaultdict[str, Endpoint] = defaultdict(Endpoint)
    for chain in workload.chains:
        names = {step.id: endpoint_name(workload, step) for step in chain.steps}
        for step, think, _ in summary.paced_steps(chain):
            endpoint = found[names[step.id]]
            endpoint.count += counts[chain.name, step.id]
            endpoint.pauses.append((think.low + think.high) / 2)
            for name, value in _step_values(workload, chain, step, names):
                endpoint.fields[name].add(value)
            for name, value in _settings(step.action):
                endpoint.options[name].add(value)
            for phrase in step.action.expectations():
                endpoint.checks.add(f"expects {phrase}")
            if step.until:
                endpoint.checks.add(f"polls until {step.until.describe()}")
            for name, capture in step.action.capture.items():
                endpoint.checks.add(f"captures {name} ({capture.describe()})")
    return dict(found)


def _step_values(
    workload: Workload, chain: Chain, step: Step, endpoint_of: dict[str, str]
) -> Iterator[tuple[str, str]]:
    def spelled(part: str | Ref) -> str:
        if isinstance(part, str):
            return part
        tail = "".join(f"|{name}" for name in part.filters)
        if part.source == "got":
            return f"<<{part.names[1]}{tail} from {endpoint_of[part.names[0]]}>>"
        if part.source == "row":
            slot = step.row[part.names[0]]
            origin = f" from {', '.join(sorted(slot.sources))}" if slot.sources else ""
            return f"<<row {slot.type}{'?' * slot.optional}{tail}{origin}>>"
        if part.source == "record":  # Ordinals differ between imports.
            return str(part._replace(names=part.names[:2]))
        return str(part)

    for item in walk.step_fields(workload, chain, step):
        if not item.is_name and item.place != "expect":
            yield f"{item.place} {item.name}".rstrip(), "".join(map(spelled, item.value.parts))


def _settings(entry: Any) -> Iterator[tuple[str, str]]:
    """The plain options of any protocol's service or step that are not at their default."""
    for attribute in dataclasses.fields(entry):
        value = getattr(entry, attribute.name)
        items = value if isinstance(value, tuple) else (value,)
        plain = all(isinstance(item, str | int | float) for item in items)
        if attribute.compare and plain and value != attribute.default:
            yield attribute.name, ", ".join(map(str, items)) or "none"


def orders(workload: Workload) -> dict[str, list[str]]:
    """The endpoints of each inline chain, in order; a parallel group is one entry."""
    found: dict[str, list[str]] = {}
    for chain in workload.chains if workload.timeline is None else ():
        groups: defaultdict[object, Counter[str]] = defaultdict(Counter)
        for step, _, group in summary.paced_steps(chain):
            groups[group or step.id][endpoint_name(workload, step)] += 1
        found[chain.name] = [" + ".join(sorted(group.elements())) for group in groups.values()]
    return found


def settings(workload: Workload) -> dict[str, dict[str, str]]:
    """Everything but the steps, as {section: {subject: value}}."""
    values = summary.declared_values(workload)
    return {
        "Services": {
            f"{name} {key}": value
            for name, service in workload.services.items()
            for key, value in _settings(service)
        },
        "Values": {address: value["about"] for address, value in values.items()}
        | dict(summary.flatten({k: dict(v) for k, v in workload.datasets.items()}, "dataset")),
        "Set-up": dict(_setup(workload)),
        "Uniqueness": {
            address: rule
            for address, value in values.items()
            if (rule := value.get("unique") or value.get("use"))
        },
        "Load": {"default": describe_load(workload.load) or "one iteration, as captured"}
        | {f"profile {name}": describe_load(load) for name, load in workload.profiles.items()},
        "Bounds": summary.overrides(workload),
        "Failure": dict(summary.flatten(summary.failure_rules(workload))),
        "Gate": dict(summary.flatten(dict(workload.gate or {}))),
        "Timeline": dict(_timeline(workload)),
    }


def _setup(workload: Workload) -> Iterator[tuple[str, str]]:
    """How many records the capture used is left out, since every capture differs in that."""
    sections = {"login": summary.logins(workload), "record": summary.records(workload)}
    for label, entries in sections.items():
        for name, facts in entries.items():
            shown = {key: value for key, value in facts.items() if value and key != "count"}
            yield from summary.flatten(shown, f"{label} {name}")
    for chain in workload.setup_chains():
        names = {step.id: step.id for step in chain.steps}
        for step in chain.steps:
            subject = f"{chain.name}.{step.id}"
            for name, value in _step_values(workload, chain, step, names):
                yield f"{subject} {name}", value
            for name, capture in step.action.capture.items():
                yield f"{subject} captures {name}", capture.describe()
            if step.pages:
                source = step.pages.source.describe() if step.pages.source else None
                yield f"{subject} pages", " from ".join(filter(None, (step.pages.param, source)))
    if not workload.bind:
        yield "bind", "false"


def _timeline(workload: Workload) -> Iterator[tuple[str, str]]:
    if timeline := workload.timeline:
        yield "sessions", f"{timeline.sessions:,}"
        yield "length", format_duration(timeline.length)
        yield "peak", timeline.peak or "unknown"
        yield "sha256", timeline.sha256[:12]
