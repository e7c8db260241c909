"""Load options: how they are written, and how a profile and overrides combine within bounds."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from replaykit.errors import InputError
from replaykit.workload.model import Bound, Burst, Load, Stage, Workload
from replaykit.workload.syntax.mistakes import Mistake, suggest
from replaykit.workload.syntax.nodes import Node
from replaykit.workload.syntax.shapes import (
    FLAG,
    POSITIVE_COUNT,
    TEXT,
    Amount,
    Choice,
    Custom,
    ListOf,
    Record,
    Shape,
    wrong,
)
from replaykit.workload.syntax.values import DURATION, POSITIVE_DURATION
from replaykit.workload.units import format_duration

# These say how the generator is run, not how much it sends: free unless `overridable` bounds them.
RUNNER_OPTIONS = ("workers", "connections")
_TIMES = ("duration", "warmup")

_STAGE = Record(
    Stage,
    {
        "rate": Amount(),
        "concurrency": Amount(whole=True),
        "duration": POSITIVE_DURATION,
        "ramp": FLAG,
    },
    ("duration",),
    one_of=("rate", "concurrency"),
)
_SHAPES: dict[str, Shape] = {
    "iterations": POSITIVE_COUNT,
    "speed": Amount(),
    "rate": Amount(above=True),
    "concurrency": POSITIVE_COUNT,
    "duration": POSITIVE_DURATION,
    "warmup": DURATION,
    "workers": POSITIVE_COUNT,
    "arrivals": Choice("constant", "poisson"),
    "stages": ListOf(_STAGE, filled=True),
    "burst": Record(Burst, {"size": POSITIVE_COUNT, "every": POSITIVE_DURATION}, ("size", "every")),
    "connections": Choice("warm", "cold"),
    "region": TEXT,
    "dataset": TEXT,
}
OPTIONS = tuple(_SHAPES)


def _staged(load: Load) -> set[str]:
    """Which of rate and concurrency the stages set."""
    return {"concurrency" if stage.rate is None else "rate" for stage in load.stages or ()}


def _conflict(load: Load) -> tuple[str, str] | None:
    staged = _staged(load)
    if len(staged) > 1:
        return "stages mix rate and concurrency", "use one of them in every stage"
    for name in (*staged, "duration", "iterations") if staged else ():
        if getattr(load, name) is not None:
            return f"{name} cannot be used with stages", f"remove {name}, or change the stages"
    return None


def _load(**values: Any) -> Load:
    load = Load(**values)
    if conflict := _conflict(load):
        raise Mistake(conflict[0], load.line, conflict[1])
    return load


def _bound(**values: Any) -> Bound:
    bound = Bound(**values)
    if bound.min is not None and bound.max is not None and bound.min > bound.max:
        raise Mistake('"min" is above "max"', bound.line, "swap them")
    return bound


def _bound_shape(name: str) -> Shape:
    value = _SHAPES[name]
    forms: dict[str, tuple[str, Shape]] = {}
    if name not in ("stages", "burst"):
        forms["array"] = "a list of values", ListOf(value, filled=True)
    if isinstance(value, Amount) or name in _TIMES:
        forms["object"] = "{min: ..., max: ...}", Record(_bound, {"min": value, "max": value})

    def read(node: Node) -> Any:
        if node.value == "any":
            return Bound(line=node.line)
        if node.type not in forms:
            raise wrong(node, " or ".join(["any", *(wanted for wanted, _ in forms.values())]))
        found = forms[node.type][1].read(node)
        return Bound(line=node.line, choices=found) if node.type == "array" else found

    return Custom(read, {"anyOf": [{"const": "any"}, *(f.schema() for _, f in forms.values())]})


LOAD = Record(_load, _SHAPES)
OVERRIDABLE = Record(lambda line, **bounds: bounds, {name: _bound_shape(name) for name in OPTIONS})


def chosen(load: Load) -> dict[str, Any]:
    """The options that are set."""
    return {name: value for name in OPTIONS if (value := getattr(load, name)) is not None}


def format_option(name: str, value: Any) -> str:
    if name == "stages":
        return " then ".join(map(_format_stage, value))
    if name == "burst":
        return f"{value.size} every {format_duration(value.every)}"
    if name in _TIMES:
        return format_duration(value)
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _format_stage(stage: Stage) -> str:
    level = f"{stage.concurrency} sessions" if stage.rate is None else f"{stage.rate:g}/s"
    length = format_duration(stage.duration)
    return f"ramp to {level} over {length}" if stage.ramp else f"{level} for {length}"


def describe_load(load: Load) -> str:
    return ", ".join(f"{name} {format_option(name, v)}" for name, v in chosen(load).items())


def describe_bound(name: str, bound: Bound) -> str:
    if bound.choices is not None:
        return "one of " + ", ".join(format_option(name, choice) for choice in bound.choices)
    limits = (("at least", bound.min), ("at most", bound.max))
    parts = [f"{word} {format_option(name, limit)}" for word, limit in limits if limit is not None]
    return " and ".join(parts) or "any"


def bound_of(workload: Workload, name: str) -> Bound | None:
    """What an override of the option may be; None if it is locked."""
    if workload.overridable is None:
        return Bound()
    return workload.overridable.get(name, Bound() if name in RUNNER_OPTIONS else None)


def resolve_load(
    workload: Workload, profile: str | None = None, overrides: Load | None = None
) -> Load:
    """The workload's `load`, then the profile, then the overrides. Nothing is clamped."""
    load = workload.load
    if profile is not None:
        if profile not in workload.profiles:
            fix = suggest(profile, workload.profiles, "add it under profiles:")
            raise InputError(f'the workload has no profile "{profile}"', str(workload.path), fix)
        load = _layer(load, workload.profiles[profile])
    if overrides is not None:
        for name, value in chosen(overrides).items():
            _check_value(name, value)
            if value != getattr(load, name):
                _check_override(workload, name, value)
        load = _layer(load, overrides)
    if conflict := _conflict(load):
        raise InputError(conflict[0], str(workload.path), conflict[1])
    if load.dataset is not None and load.dataset not in workload.datasets:
        fix = suggest(load.dataset, workload.datasets, "add it under datasets:")
        raise InputError(f'the workload has no dataset "{load.dataset}"', str(workload.path), fix)
    return load


def _layer(under: Load, over: Load) -> Load:
    """A later way to set the run's length or level replaces an earlier one."""
    replaced: dict[str, Any] = {}
    if over.stages:
        replaced = dict.fromkeys(("iterations", "duration", "rate", *_staged(over)))
    elif under.stages and _staged(under) & chosen(over).keys():
        replaced = {"stages": None, "duration": sum(stage.duration for stage in under.stages)}
    if over.duration is not None:
        replaced["iterations"] = None
    if over.iterations is not None:
        replaced["duration"] = None
    return dataclasses.replace(under, **(replaced | chosen(over)))


def _check_value(name: str, value: Any) -> None:
    shape = _SHAPES[name]
    if name in _TIMES:
        shape = Amount(above=name == "duration")
    if isinstance(shape, Amount) and not shape.allows(value):
        wanted = shape.wanted.replace("a number", "a time") if name in _TIMES else shape.wanted
        raise InputError(f"--{name} must be {wanted}", fix="correct the option")
    if isinstance(shape, Choice) and value not in shape.words:
        raise InputError(f"--{name} has an unknown value", fix=suggest(value, shape.words))


def _check_override(workload: Workload, name: str, value: Any) -> None:
    if bound_of(workload, name) is None:
        fix = f"drop --{name}, choose a profile, or list {name} under overridable:"
        raise InputError(f"the workload does not let a run set {name}", str(workload.path), fix)
    for option, amount in _amounts(name, value):
        bound = bound_of(workload, option)
        if bound is None or not _within(bound, amount):
            allowed = describe_bound(option, bound) if bound else "locked"
            raise InputError(
                f"{option} {format_option(option, amount)} is outside the workload's bounds "
                f"({allowed})",
                workload.where(bound.line if bound else 0),
                "stay within them, or change overridable: and have that reviewed",
            )


def _amounts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The bounds on rate, concurrency and duration apply to stages too."""
    if name != "stages":
        yield name, value
        return
    yield "duration", sum(stage.duration for stage in value)
    for option in _staged(Load(stages=value)):
        yield option, max(getattr(stage, option) or 0 for stage in value)


def _within(bound: Bound, value: Any) -> bool:
    return (
        (bound.choices is None or value in bound.choices)
        and (bound.min is None or value >= bound.min)
        and (bound.max is None or value <= bound.max)
    )
