"""Adding to a workload and to its project what a CI job needs and they lack."""

from __future__ import annotations

import contextlib
import os
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from replaykit.analysis.gates.decision import Decision
from replaykit.analysis.gates.policy_file import policy_for
from replaykit.ci import proposal
from replaykit.ci.measure import Measured, Unhealthy, measure
from replaykit.ci.workflow import project_root, workflow_for
from replaykit.errors import InputError
from replaykit.files import read_text, replacing, saved_like
from replaykit.merge.values import interleaved
from replaykit.replay.plan import Plan
from replaykit.results.model import Result
from replaykit.workload.load import MAX_WORKLOAD_BYTES, parse_workload
from replaykit.workload.model import Load, Workload
from replaykit.workload.options import OPTIONS, RUNNER_OPTIONS
from replaykit.workload.syntax.editing import Document, Place, edited, read_document

MAX_RUNS: Final = 20
_PROFILES: Final = ("smoke", "steady", "endurance")
_COMMENT_WIDTH: Final = 94
# Import used to write this. It locks nothing, and so is nobody's decision.
_NO_BOUNDS: Final = {name: "any" for name in OPTIONS if name not in RUNNER_OPTIONS}


@dataclass(frozen=True)
class Initialized:
    """With a `failure`, nothing was written."""

    added: Sequence[str] = ()  # Places in the workload, and the workflow's path.
    kept: Sequence[str] = ()  # The same, for what was there already.
    workflow: Path | None = None
    to_do: Sequence[str] = ()
    runs: Sequence[Result] = field(default=(), repr=False)
    failure: Decision | None = None  # On the last of `runs`, which was not healthy.


def initialize(
    workload: Workload,
    plan: Plan,
    asked: Load,
    system: str | None = None,
    runs: int = 3,
    options: Sequence[str] = (),
    say: Callable[[str], None] = lambda line: None,
) -> Initialized:
    """Bad input raises InputError before anything is sent. `options` go to the job's replay."""
    if not 2 <= runs <= MAX_RUNS:
        raise InputError(f"--runs must be from 2 to {MAX_RUNS}", fix="3 shows the spread well")
    path, workflow = workload.path, workflow_for(workload, plan, system, options)
    policy_for(workload)
    measured = None
    document = read_document(read_text(path, "workload", MAX_WORKLOAD_BYTES))
    if not all(_is_set(document, place) for place in _measured_places()):
        try:
            measured = measure(workload, plan, asked, runs, say)
        except Unhealthy as unhealthy:
            return Initialized(runs=[unhealthy.result], failure=unhealthy.decision)
    # It is read again, since the runs leave time for an edit.
    document = read_document(text := read_text(path, "workload", MAX_WORKLOAD_BYTES))
    sections = _sections(workload, plan, measured)
    new = {place: section for place, section in sections.items() if not _is_set(document, place)}
    places = [*_measured_places(), *(("services", name, "allow") for name in workload.services)]
    added, kept = (
        [".".join(map(str, p)) for p in places if (p in new) == b] for b in (True, False)
    )
    completed = _with_sections(text, document, new)
    policy_for(parse_workload(completed, path))
    is_new = not workflow.path.exists()
    with contextlib.ExitStack() as files:
        if new:
            files.enter_context(replacing(path)).write(saved_like(path, completed))
        if is_new:
            files.enter_context(replacing(workflow.path)).write(workflow.text.encode())
    (added if is_new else kept).append(str(workflow.path))
    to_do = [*workflow.to_do] if is_new else []
    if is_new and any(map(proposal.is_local, plan.targets.values())):
        to_do.append("start the target in the job; or name staging there, and under allow")
    if ("gate",) in new and any(("profiles", name) not in new for name in _PROFILES):
        to_do.append("check that your own profiles send enough requests for the gate to judge")
    if measured and ("gate",) in new and workload.timeline:
        if measured.runs[0].measured.duration_s + 1 < proposal.smoke_s(measured):
            to_do.append("replay with --profile smoke, which gets further into the timeline")
    return Initialized(added, kept, workflow.path, to_do, measured.runs if measured else ())


def job_options(workload: Workload, given: Mapping[str, object]) -> list[str]:
    """Options of `replay`, given by name, as a job that runs in the project's root passes them."""
    words, root = [], project_root(workload.path)
    for name, values in given.items():
        option = f"--{name.replace('_', '-')}"
        for value in filter(None, values if isinstance(values, list) else [values]):
            if isinstance(value, Path):
                value = Path(os.path.relpath(value, root)).as_posix()
            words.append(option if value is True else f"{option}={value}")
    return words


def advice_on_failure(workload: Workload) -> str:
    """What to try when the runs were not healthy."""
    if any(getattr(step.action, "body_missing", False) for _, step in workload.steps()):
        return (
            "Some writes have no body, as when a log is imported alone. Import it again with "
            "--example, or leave them out with --exclude."
        )
    return (
        "If a step fails every time, see why with `replaykit replay --debug`. Otherwise try a "
        "lower --rate, or --speed 1."
    )


def _measured_places() -> list[Place]:
    return [("gate",), *(("profiles", name) for name in _PROFILES), ("overridable",)]


def _is_set(document: Document, place: Place) -> bool:
    *above, key = map(str, place)
    for each in above:
        document = document.get(each, {})
    return key in document and document[key] != _NO_BOUNDS


def _sections(
    workload: Workload, plan: Plan, measured: Measured | None
) -> dict[Place, proposal.Section]:
    sections: dict[Place, proposal.Section] = {
        ("services", name, "allow"): proposal.allowed(target)
        for name, target in plan.targets.items()
    }
    if measured:
        for name, profile in proposal.profiles(measured).items():
            sections["profiles", name] = profile
        sections[("overridable",)] = proposal.bounds(measured)
        sections[("gate",)] = proposal.gate(measured, workload.timeline is not None)
    return sections


def _with_sections(text: str, document: Document, new: dict[Place, proposal.Section]) -> str:
    comments: dict[Place, list[str]] = {}
    for place, section in new.items():
        *above, key = map(str, place)
        parent = document
        for each in above:
            parent = parent.setdefault(each, {})
        parent[key] = section.value
        if key == "allow":
            entry = {
                name: parent[name] for name in interleaved(list(parent)[:-1], ["protocol", key])
            }
            document["services"][above[1]] = entry
        for inner, reason in section.reasons.items():
            lines = textwrap.wrap(reason, _COMMENT_WIDTH)
            comments[(*place, *inner)] = [f"# {line}" for line in lines]
    return edited(text, document, comments)
