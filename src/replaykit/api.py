"""Replaying from Python. The rest of the API is gathered in the package's `__init__`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from replaykit.replay.network import Tls
from replaykit.replay.plan import Plan, make_plan
from replaykit.replay.run import run
from replaykit.replay.setup.bind import Coverage, bind
from replaykit.replay.targets import resolve_targets
from replaykit.results.model import Result
from replaykit.results.store import save_result
from replaykit.workload.model import Load, Workload
from replaykit.workload.options import resolve_load

if TYPE_CHECKING:
    from replaykit.analysis.capacity.model import Capacity
    from replaykit.analysis.gates.policy import Policy
    from replaykit.analysis.shrink.model import Shrink
    from replaykit.ci.initialize import Initialized
    from replaykit.compiler.pipeline import ImportOptions
    from replaykit.trial.loop import Tried


def replay_workload(
    workload: Workload,
    targets: str | Sequence[str],
    load: Load | None = None,
    *,
    profile: str | None = None,
    inputs: Mapping[str, str] | None = None,
    accounts: Path | None = None,
    tls: Tls | None = None,
    out: Path | None = None,
    setup: bool = True,
    bindings: Path | None = None,
) -> Result:
    """Run a workload and measure it; `gate` then judges the result.

    Each target is `URL` or `SERVICE=URL`, and `load` overrides the workload's own. Whatever the
    command line refuses with exit 2 raises InputError, before any connection opens. `setup=False`
    is --no-setup, and `bindings` is a file that `bind_workload` wrote.
    """
    found = resolve_targets(workload, [targets] if isinstance(targets, str) else targets)
    load = resolve_load(workload, profile, load)
    plan = make_plan(workload, load, found, inputs, accounts, setup=setup, bindings=bindings)
    result = run(workload, replace(plan, tls=tls or plan.tls, out=out))
    if out:
        save_result(result, out)
    return result


def bind_workload(
    workload: Workload,
    targets: str | Sequence[str],
    out: Path | None = None,
    *,
    inputs: Mapping[str, str] | None = None,
    accounts: Path | None = None,
    tls: Tls | None = None,
    create: bool = False,
) -> Coverage:
    """Run set-up alone, and write its bindings to `out` unless it failed."""
    found = resolve_targets(workload, [targets] if isinstance(targets, str) else targets)
    plan = make_plan(workload, resolve_load(workload), found, inputs, accounts)
    return bind(workload, replace(plan, tls=tls or plan.tls), out, create)


def try_import(
    captures: Sequence[Path],
    output: Path,
    targets: str | Sequence[str],
    options: ImportOptions | None = None,
    *,
    inputs: Mapping[str, str] | None = None,
    accounts: Path | None = None,
    tls: Tls | None = None,
) -> Tried:
    """Import, run the workload on the targets, and repair it. It is written in any case."""
    from replaykit.compiler.pipeline import ImportOptions
    from replaykit.trial.loop import import_with_trial

    def planner(workload: Workload) -> Plan:
        found = resolve_targets(workload, [targets] if isinstance(targets, str) else targets)
        plan = make_plan(workload, resolve_load(workload), found, inputs, accounts)
        return replace(plan, tls=tls or plan.tls)

    return import_with_trial(captures, output, options or ImportOptions(), planner)


def init_workload(
    workload: Workload,
    targets: str | Sequence[str],
    load: Load | None = None,
    *,
    ci: str | None = None,
    runs: int = 3,
    inputs: Mapping[str, str] | None = None,
    accounts: Path | None = None,
    tls: Tls | None = None,
) -> Initialized:
    """Measure a healthy target, add what the workload's file lacks for CI, and write the job.

    `load` may set the `rate`, `duration` and `speed` of the runs. The job gets `tls` too.
    """
    from replaykit.ci.initialize import initialize, job_options

    found = resolve_targets(workload, [targets] if isinstance(targets, str) else targets)
    plan = make_plan(workload, resolve_load(workload, None, load), found, inputs, accounts)
    plan = replace(plan, tls=tls or plan.tls)
    options = job_options(workload, vars(plan.tls))
    return initialize(workload, plan, load or Load(), ci, runs, options)


def find_capacity(
    workload: Workload,
    targets: str | Sequence[str],
    policy: Policy | None = None,
    *,
    max_rate: float | None = None,
    at_least: float | None = None,
    duration: float | None = None,
    load: Load | None = None,
    inputs: Mapping[str, str] | None = None,
    accounts: Path | None = None,
    tls: Tls | None = None,
    out: Path | None = None,
) -> Capacity:
    """The highest rate at which the policy holds; by default, the workload's own gate.

    `duration` is that of one trial, in seconds, and the rate of `load` is the first to be tried.
    """
    from replaykit.analysis.capacity.run import search_capacity
    from replaykit.analysis.gates.policy_file import policy_for
    from replaykit.reports.capacity import save

    load = load or Load()
    found = resolve_targets(workload, [targets] if isinstance(targets, str) else targets)
    plan = make_plan(workload, resolve_load(workload, None, load), found, inputs, accounts)
    capacity = search_capacity(
        workload,
        replace(plan, tls=tls or plan.tls),
        policy or policy_for(workload),
        max_rate=max_rate,
        at_least=at_least,
        duration=load.duration if duration is None else duration,
        concurrency=load.concurrency,
    )
    if out:
        save(capacity, out)
    return capacity


def shrink_workload(
    workload: Workload,
    targets: str | Sequence[str],
    output: Path,
    policy: Policy | None = None,
    *,
    baseline: str | Sequence[str] = (),
    rule: str | None = None,
    budget: float | None = None,
    load: Load | None = None,
    inputs: Mapping[str, str] | None = None,
    accounts: Path | None = None,
    tls: Tls | None = None,
    force: bool = False,
) -> Shrink:
    """Write the smallest part of the workload that breaks the same rule; `budget` is in seconds."""
    from replaykit.analysis.gates.policy_file import policy_for
    from replaykit.analysis.shrink.run import BUDGET_S, shrink

    def planned(urls: str | Sequence[str]) -> Plan:
        found = resolve_targets(workload, [urls] if isinstance(urls, str) else urls)
        plan = make_plan(workload, resolve_load(workload, None, load), found, inputs, accounts)
        return replace(plan, tls=tls or plan.tls)

    return shrink(
        workload,
        planned(targets),
        policy or policy_for(workload),
        output,
        baseline=planned(baseline) if baseline else None,
        rule=rule,
        budget_s=BUDGET_S if budget is None else budget,
        force=force,
    )
