"""The answers to a reviewer's questions, as plain data."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from replaykit.protocols.registry import service_protocols
from replaykit.workload import walk
from replaykit.workload.model import Chain, Parallel, Step, Think, Workload
from replaykit.workload.options import OPTIONS, bound_of, describe_bound, describe_load
from replaykit.workload.template import Ref, Template
from replaykit.workload.timeline.file import read_rows
from replaykit.workload.units import format_duration

SUMMARY_VERSION = 1
_ORIGINS = {
    "gen": "generated",
    "seed": "seeded",
    "got": "captured",
    "input": "input",
    "row": "timeline",
    "derive": "derived",
    "now": "clock",
    "target": "target",
    "record": "record",
    "fixed": "fixed",
}


def step_counts(workload: Workload) -> dict[tuple[str, str], int]:
    """How often each (chain, step) is sent in one iteration."""
    if workload.timeline is None:
        return {(chain.name, step.id): chain.weight for chain, step in workload.steps()}
    counts = {step.id: step.count for _, step in workload.steps() if step.count is not None}
    if any(step.count is None for _, step in workload.steps()):
        counts = Counter(row["step"] for row in read_rows(workload))
    return {(chain.name, step.id): counts[step.id] for chain, step in workload.steps()}


def paced_steps(chain: Chain) -> Iterator[tuple[Step, Think, int | None]]:
    """Each step, the whole pause before it, and the number of its parallel group."""
    groups = 0
    for item in chain.items:
        if isinstance(item, Parallel):
            groups += 1
            for step in item.steps:
                low, high = item.think.low + step.think.low, item.think.high + step.think.high
                yield step, Think(low, high), groups
        else:
            yield item, item.think, None


def format_think(think: Think) -> str:
    return "..".join(dict.fromkeys(map(format_duration, think)))


def flatten(value: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested plain data as (`latency buy.order p95`, `400ms`) pairs."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from flatten(item, f"{prefix} {key}".lstrip())
    else:
        yield prefix, ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def overrides(workload: Workload) -> dict[str, str]:
    """For every load option, what a run may set it to, or `locked`."""
    bounds = {name: bound_of(workload, name) for name in OPTIONS}
    return {name: describe_bound(name, b) if b else "locked" for name, b in bounds.items()}


def summarize(workload: Workload) -> dict[str, Any]:
    counts = step_counts(workload)
    messages = Counter({name: 0 for name in service_protocols() if name != "http"})
    totals = {"methods": Counter[str](), "messages": messages}
    endpoints: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for chain, step in workload.steps():
        group, name = step.action.counts_as()
        sent = step.action.message_count(counts[chain.name, step.id])
        totals[group][name or workload.services[step.service].protocol] += sent
        endpoints[step.service][step.action.summary()] += counts[chain.name, step.id]
    timeline = workload.timeline
    return {
        "replaykit_inspect": SUMMARY_VERSION,
        "name": workload.name,
        "digest": workload.digest,
        "requests": totals["methods"].total(),
        "methods": dict((+totals["methods"]).most_common()),
        "messages": dict(totals["messages"]),
        "inputs": list(workload.inputs),
        "sessions": timeline.sessions if timeline else sum(c.weight for c in workload.chains),
        "source": dict(workload.source),
        "services": {
            name: {
                "protocol": service.protocol,
                "captured_from": service.captured_from,
                "allow": None if service.allow is None else list(service.allow),
                "endpoints": dict(endpoints[name].most_common()),
            }
            for name, service in workload.services.items()
        },
        "values": declared_values(workload),
        "logins": logins(workload),
        "records": records(workload),
        "chains": [_chain(workload, chain, counts) for chain in workload.chains],
        "timeline": timeline
        and {
            "file": timeline.file,
            "rows": timeline.rows,
            "length": format_duration(timeline.length),
            "peak": timeline.peak,
        },
        "load": describe_load(workload.load),
        "profiles": {name: describe_load(load) for name, load in workload.profiles.items()},
        "overridable": overrides(workload),
        "datasets": {name: dict(files) for name, files in workload.datasets.items()},
        "failure": failure_rules(workload),
        "gate": workload.gate,
    }


def logins(workload: Workload) -> dict[str, dict[str, Any]]:
    return {
        name: {
            "sends": [step.action.summary() for step in login.steps],
            "gives": list(login.gives),
            "lasts": login.lasts and format_duration(login.lasts),
        }
        for name, login in workload.logins.items()
    }


def records(workload: Workload) -> dict[str, dict[str, Any]]:
    return {
        name: {
            "count": kind.count,
            "keys": dict(kind.keys),
            "of": kind.of,
            "in": kind.parent,
            "search": kind.search,
            "file": kind.file,
            "lists": [step.action.summary() for step in kind.lists],
            "reads": [step.action.summary() for step in kind.reads],
            "made_by": kind.made_by,
            "reuse": kind.reuse,
        }
        for name, kind in workload.records.items()
    }


def failure_rules(workload: Workload) -> dict[str, Any]:
    failure = workload.failure
    timeout = format_duration(failure.timeout)
    return {"when": list(failure.when), "timeout": timeout, "then": failure.then}


def declared_values(workload: Workload) -> dict[str, dict[str, str]]:
    """Each declared value by its address, with what it is and, for some, how unique it is."""
    values: dict[str, dict[str, str]] = {}
    for name, given in workload.inputs.items():
        about = "a secret, given at run time" if given.secret else "given at run time"
        if givers := [login for login, each in workload.logins.items() if name in each.gives]:
            about += f" or by login {givers[0]}"
        about += f", also as {given.also}" if given.also else ""
        values[f"input.{name}"] = {"about": f"{about}: {given.about}" if given.about else about}
    for name, seed in workload.seeds.items():
        columns = ", ".join(f"{column} ({kind})" for column, kind in seed.columns.items())
        values[f"seed.{name}"] = {"about": f"{columns} from {seed.file}", "use": seed.use}
    for name, gen in workload.gens.items():
        details = (
            gen.kind,
            f"of {gen.size:,} bytes ({gen.format})" if gen.size is not None else "",
            f"from {gen.min} to {gen.max}" if gen.min is not None else "",
            f"at {gen.domain}" if gen.domain else "",
            f"for each {gen.scope}",
        )
        values[f"gen.{name}"] = {"about": " ".join(filter(None, details)), "unique": gen.unique}
    for name, now in workload.nows.items():
        moment = "at first use" if now.anchor == "use" else "when the iteration began"
        shift = f", moved by {format_duration(now.offset)}" if now.offset else ""
        values[f"now.{name}"] = {"about": f"the clock {moment}{shift}, as {now.format}"}
    for name, derive in workload.derives.items():
        values[f"derive.{name}"] = {"about": " | ".join((str(derive.template), *derive.apply))}
    return values


def _chain(workload: Workload, chain: Chain, counts: dict[tuple[str, str], int]) -> dict[str, Any]:
    steps = [
        {
            "step": step.id,
            "service": step.service,
            "sends": step.action.summary(),
            "count": counts[chain.name, step.id],
            "think": format_think(think),
            "parallel": group,
            **_values_of(workload, chain, step),
            "captures": {name: c.describe() for name, c in step.action.capture.items()},
            "expect": [f"polls until {u.describe()}" for u in [step.until] if u]
            + step.action.expectations(),
            "notes": [*step.notes, *(f"it {what}" for what, _ in step.action.caveats())],
        }
        for step, think, group in paced_steps(chain)
    ]
    start = format_duration(chain.start)
    return {"chain": chain.name, "weight": chain.weight, "start": start, "steps": steps}


def _values_of(workload: Workload, chain: Chain, step: Step) -> dict[str, Any]:
    """Where each field comes from, and so which steps this one needs."""
    inherited = step.action.inherited(workload.services[step.service], chain)
    fields: dict[str, list[str]] = {}
    for field in (*step.action.sent(), *(field for field in inherited if field.value.refs)):
        if field.value.refs or not (field.is_name or field.place == "path"):
            known = fields.setdefault(f"{field.place} {field.name}".rstrip(), [])
            known += [a for a in _addresses(step, field.value) if a not in known]
    fields |= {f"file {name}": [] for name in step.action.files()}
    used = [
        address.split(".")
        for field in walk.step_fields(workload, chain, step)
        for address in _addresses(step, Template(tuple(walk.reached(workload, field.value))))
    ]
    return {
        "fields": [
            {"field": name, "origin": _origin(addresses), "from": addresses}
            for name, addresses in fields.items()
        ],
        "needs": list(dict.fromkeys(parts[1] for parts in used if parts[0] == "got")),
    }


def _addresses(step: Step, template: Template) -> Iterator[str]:
    def behind(ref: Ref) -> tuple[str, ...]:
        return (ref.source == "row" and step.row[ref.names[0]].sources) or (ref.address,)

    return (address for ref in template.refs for address in behind(ref))


def _origin(addresses: list[str]) -> str:
    sources = (address.partition(".")[0] for address in addresses)
    return " and ".join(dict.fromkeys(_ORIGINS.get(s, "generated") for s in sources)) or "fixed"
