"""Turns a submission into the arguments of `replay`, within the configured ceilings."""

from __future__ import annotations

import functools
import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from replaykit.analysis.gates.policy import Regression
from replaykit.analysis.gates.policy_file import policy_for
from replaykit.errors import InputError
from replaykit.replay.inputs import INPUT_PREFIX, input_names, unmet_inputs
from replaykit.replay.targets import resolve_targets
from replaykit.service.runner.config import Ceilings, Config, Environment
from replaykit.service.runs import Refusal, Submission
from replaykit.workload.load import load_workload
from replaykit.workload.model import Load, Workload
from replaykit.workload.options import bound_of, chosen, format_option, resolve_load
from replaykit.workload.syntax.mistakes import suggest
from replaykit.workload.tables import read_seed
from replaykit.workload.units import parse_duration

_BASELINES_NEEDED = 3


@dataclass(frozen=True)
class JobPlan:
    folder: Path
    arguments: tuple[str, ...]
    # The job's environment. Secrets go here, since arguments are visible to all.
    variables: Mapping[str, str] = field(repr=False)
    time_limit_s: float
    conditions: str  # A digest of all that must be equal for two runs to be compared.
    regression: Regression | None

    def choose_baselines(self, alike: Sequence[str]) -> tuple[Sequence[str], list[str]]:
        """The baselines to compare with, and what to tell the caller if there are too few."""
        if self.regression is None:
            return (), []
        # With fewer baselines the noise between runs is unknown. Every comparison would be
        # inconclusive, so no run could ever pass and become a baseline.
        needed = _BASELINES_NEEDED if self.regression.run_noise is None else 1
        if len(alike) >= needed:
            return alike, []
        return (), [
            f"not compared: the regression rule needs {needed} marked with this workload and "
            f"load as baselines, and the runner has {len(alike)}"
        ]


def check_scenarios(config: Config) -> list[str]:
    """Raise for any scenario that could not run as configured. Returns a line for each choice."""
    choices = []
    for name, scenario in config.scenarios.items():
        for environment in config.environments_of(name):
            try:
                _plan(config, Submission(name, environment))
            except InputError as error:
                what = f"scenario {name} on {environment}: {error.what}"
                where = error.where or f"{config.path}:{scenario.line}"
                raise InputError(what, where, error.fix, error.excerpt) from None
            choices.append(f"{name} on {environment}")
    return choices


def plan_run(config: Config, submission: Submission) -> JobPlan:
    _check_choice("scenario", submission.scenario, tuple(config.scenarios))
    _check_choice(
        "environment", submission.environment, config.environments_of(submission.scenario)
    )
    if submission.region is not None:
        regions = config.environments[submission.environment].regions
        _check_choice("region", submission.region, regions)
    try:
        return _plan(config, submission)
    except _OutOfBounds as error:
        raise Refusal(422, "out_of_bounds", error.what, error.fix) from None
    except InputError as error:
        message = f"the runner cannot use the scenario: {error.what}"
        fix = "on the runner, see `replaykit serve --check`"
        raise Refusal(503, "scenario_broken", message, fix) from None


class _OutOfBounds(InputError):
    """The load that was asked for is not allowed."""


def _check_choice(what: str, name: str, known: Sequence[str]) -> None:
    if name not in known:
        fix = suggest(name, known) or f"leave the {what} out"
        raise Refusal(422, "not_configured", f"the runner offers no such {what} here", fix)


def _plan(config: Config, submission: Submission) -> JobPlan:
    folder = config.path.parent.absolute()
    scenario = config.scenarios[submission.scenario]
    environment = config.environments[submission.environment]
    workload = _workload(folder / scenario.workload)
    policy = policy_for(workload, folder / scenario.policy if scenario.policy else None)
    targets = list(_targets(workload, environment, folder))
    resolve_targets(
        workload, targets, allow_captured_host="--allow-captured-host" in environment.options
    )
    overrides, load = _choose_load(workload, scenario.profile, environment, submission)
    options = {
        "profile": scenario.profile,
        "policy": scenario.policy,
        "cluster": environment.cluster,
        "environment": submission.environment,
        "commit": submission.commit,
        # The rate of a closed loop or of a capture's pace is unknown until it runs, so `replay`
        # enforces the ceilings too.
        "rate-ceiling": environment.ceilings.rate,
        "concurrency-ceiling": environment.ceilings.concurrency,
        **{name: format_option(name, value) for name, value in chosen(overrides).items()},
    }
    arguments = (
        str(workload.path),
        *(f"--{name}={value}" for name, value in options.items() if value is not None),
        *(["--samples"] if scenario.samples else []),
        *environment.options,
    )
    variables = _inputs(workload, environment, folder) | {"REPLAYKIT_TARGET": " ".join(targets)}
    length_s = (load.warmup or 0) + (_length(load) or environment.ceilings.duration)
    settings = {name: format_option(name, value) for name, value in chosen(load).items()}
    labels = sorted(option for option in environment.options if option.startswith("--label="))
    conditions = (submission.scenario, submission.environment, workload.digest, settings, labels)
    return JobPlan(
        folder=folder,
        arguments=arguments,
        variables=variables,
        time_limit_s=length_s + config.limits.overtime,
        conditions=hashlib.sha256(repr(conditions).encode()).hexdigest(),
        regression=policy.regression if policy else None,
    )


def _workload(path: Path) -> Workload:
    """Parsed only when the file has changed, so a submission does not disturb a running test."""
    try:
        status = path.stat()
    except OSError:
        return load_workload(path)
    return _load_version(path, status.st_ctime_ns, status.st_size)


@functools.lru_cache(maxsize=64)
def _load_version(path: Path, *_version: int) -> Workload:
    return load_workload(path)


def _targets(workload: Workload, environment: Environment, folder: Path) -> Iterator[str]:
    if environment.target:
        yield environment.target.read(folder).strip()
        return
    for name in workload.services:
        if name not in environment.targets:
            raise InputError(f"the service {name} has no target", fix="add it under targets:")
        yield f"{name}={environment.targets[name].read(folder).strip()}"


def _inputs(workload: Workload, environment: Environment, folder: Path) -> dict[str, str]:
    missing = unmet_inputs(workload, environment.inputs, "--no-setup" not in environment.options)
    if missing and not any(option.startswith("--accounts=") for option in environment.options):
        raise InputError(f"the input {missing[0]} has no value", fix="add it under inputs:")
    return {
        INPUT_PREFIX + name.upper(): source.read(folder)
        for name, source in environment.inputs.items()
        if name in input_names(workload)
    }


def _choose_load(
    workload: Workload, profile: str | None, environment: Environment, submission: Submission
) -> tuple[Load, Load]:
    """The overrides to pass, and the load that they give."""
    usual = resolve_load(workload, profile, Load(workers=environment.workers))
    overrides = Load(
        rate=submission.rate,
        concurrency=submission.concurrency,
        duration=parse_duration(submission.duration) if submission.duration else None,
        workers=environment.workers,
        region=submission.region,
        dataset=submission.dataset,
    )
    try:
        load = resolve_load(workload, profile, overrides)
    except InputError as error:
        raise _OutOfBounds(error.what, fix=error.fix) from None
    _check_ceilings(load, environment.ceilings)
    grown = (load.concurrency, load.duration) != (usual.concurrency, usual.duration)
    if grown and not _peak(load, "rate") and not _peak(usual, "concurrency"):
        raise _OutOfBounds(
            "with no rate, this concurrency or duration could pass the rate ceiling",
            fix="give a rate too",
        )
    if _peak(load, "rate") and not load.concurrency:
        cap = _session_cap(workload, load, environment.ceilings)
        return replace(overrides, concurrency=cap), replace(load, concurrency=cap)
    return overrides, load


def _session_cap(workload: Workload, load: Load, ceilings: Ceilings) -> int:
    """The concurrency to cap an open loop at, since it piles up sessions if the target stalls."""
    bound = bound_of(workload, "concurrency")
    exclusive = [name for name, seed in workload.seeds.items() if seed.use == "exclusive"]
    rows = [len(read_seed(workload, name, load.dataset)) for name in exclusive]
    most = min([ceilings.concurrency, *rows])
    if bound:
        for cap in sorted(
            map(float, bound.choices or [min(most, bound.max or most)]), reverse=True
        ):
            if (bound.min or 1) <= cap <= most:
                return int(cap)
    raise _OutOfBounds(
        "the workload does not let the runner hold concurrency under its ceiling",
        fix="set concurrency in the profile, or allow it under overridable:",
    )


def _peak(load: Load, option: str) -> float:
    return max(getattr(part, option) or 0 for part in (load, *(load.stages or ())))


def _length(load: Load) -> float:
    return load.duration or sum(stage.duration for stage in load.stages or ())


def _check_ceilings(load: Load, ceilings: Ceilings) -> None:
    amounts = {name: _peak(load, name) for name in ("rate", "concurrency")}
    notes = {"duration": " with its warm-up" * bool(load.warmup)}
    if load.burst:  # The busiest second counts, not the average.
        amounts["rate"] += load.burst.size * math.ceil(1 / load.burst.every)
        notes["rate"] = " with its bursts"
    for name, amount in (amounts | {"duration": _length(load) + (load.warmup or 0)}).items():
        if amount > (ceiling := getattr(ceilings, name)):
            raise _OutOfBounds(
                f"{name} {format_option(name, amount)}{notes.get(name, '')} is over the "
                f"environment's ceiling of {format_option(name, ceiling)}",
                fix="ask for less, or raise the ceiling in the runner's configuration",
            )
