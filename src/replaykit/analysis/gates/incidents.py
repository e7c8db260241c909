"""Incident fixtures: a workload that once hurt, its owner, and the gate that keeps it fixed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Final, NamedTuple

from replaykit.analysis.gates.decision import Decision
from replaykit.analysis.gates.gate import gate
from replaykit.analysis.gates.policy import Policy
from replaykit.analysis.gates.policy_file import POLICY, check_steps, policy_for
from replaykit.analysis.gates.runs import save_judged
from replaykit.errors import InputError
from replaykit.files import read_text
from replaykit.replay.plan import Plan
from replaykit.replay.run import run
from replaykit.results.model import Result
from replaykit.results.store import forget_verdict
from replaykit.workload.load import load_workload
from replaykit.workload.model import Workload
from replaykit.workload.options import LOAD, resolve_load
from replaykit.workload.syntax.documents import FILLED, VERSION, declares, read_document
from replaykit.workload.syntax.shapes import About, Record

INCIDENT: Final = Record(
    dict,
    {
        "replaykit_incident": VERSION,
        "title": About(FILLED, "what went wrong, in a line"),
        "link": About(FILLED, "the incident's ticket or review"),
        "owner": About(FILLED, "who answers when this fails"),
        "workload": About(FILLED, "the workload file, from this file's folder"),
        "profile": About(FILLED, "one of the workload's profiles"),
        "load": About(LOAD, "load options, within the workload's bounds"),
        "gate": About(POLICY, "what a fixed build achieves; by default the workload's gate"),
    },
    ("link", "owner", "workload"),
)


@dataclass(frozen=True)
class Incident:
    name: str
    title: str
    link: str
    owner: str
    workload: Workload  # Its `load` is the incident's.
    policy: Policy


class IncidentOutcome(NamedTuple):
    incident: Incident
    result: Result
    decision: Decision


def load_incident(path: Path, name: str = "") -> Incident:
    keys: dict[str, Any] = read_document(path, "incident", INCIDENT)
    name = name or _stem(path)
    workload = load_workload(path.parent / keys["workload"])
    if policy := keys.get("gate"):
        policy = replace(policy, name=policy.name or name, file=str(path))
        check_steps(policy, workload)
    elif not (policy := policy_for(workload)):
        fix = "add gate: to it or to its workload, with a rule that the incident broke"
        raise InputError("the incident has no gate", str(path), fix)
    workload = replace(workload, load=resolve_load(workload, keys.get("profile"), keys.get("load")))
    return Incident(name, keys.get("title", name), keys["link"], keys["owner"], workload, policy)


def find_incidents(place: Path) -> list[Incident]:
    """One fixture, or all of those under a folder, each checked."""
    if not place.is_dir():
        return [load_incident(place)]
    incidents: dict[str, Incident] = {}
    for path in sorted(place.rglob("*")):
        if _is_fixture(path):
            name = path.relative_to(place).with_name(_stem(path)).as_posix()
            if name in incidents:
                raise InputError("two incidents have the same name", str(path), "rename one")
            incidents[name] = load_incident(path, name)
    if not incidents:
        fix = 'write NAME.incident.yaml, starting with "replaykit_incident: 1"'
        raise InputError("there is no incident fixture in this folder", str(place), fix)
    return list(incidents.values())


def targets_for(incident: Incident, suite: Sequence[Incident], targets: Sequence[str]) -> list[str]:
    """The targets, without those that name a service which only other incidents have."""
    services = {name for each in suite for name in each.workload.services}
    others = services - set(incident.workload.services)
    return [target for target in targets if target.partition("=")[0] not in others]


def run_incidents(
    incidents: Sequence[Incident], plans: Sequence[Plan], out: Path
) -> Iterator[IncidentOutcome]:
    """Run and judge each in turn, into `out/NAME`. After a signal, the rest are `interrupted`."""
    interrupted = False
    for folder in (out, *(out / incident.name for incident in incidents)):
        forget_verdict(folder)
    for incident, plan in zip(incidents, plans, strict=True):
        folder = out / incident.name
        result = Result(stopped="interrupted")
        if not interrupted:
            with contextlib.suppress(KeyboardInterrupt):
                result = run(incident.workload, replace(plan, out=folder))
        interrupted = result.interrupted
        decision = gate(result, incident.policy)
        save_judged(result, decision, folder)
        yield IncidentOutcome(incident, result, decision)


def _is_fixture(path: Path) -> bool:
    """By name or by content, so that neither a typo nor a rename drops a test in silence."""
    if path.suffix.lower() not in (".yaml", ".yml") or path.name.startswith(".") or path.is_dir():
        return False
    return _stem(path) != path.stem or declares(read_text(path, "YAML file"), "incident")


def _stem(path: Path) -> str:
    named = Path(path.stem)
    return named.stem if named.suffix.lower() == ".incident" else path.stem
