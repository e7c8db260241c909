"""The runner's configuration: everything that a caller may pick among, and the limits."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from replaykit.errors import InputError
from replaykit.files import read_text
from replaykit.workload.model import Located
from replaykit.workload.options import OPTIONS
from replaykit.workload.syntax.documents import VERSION, read_document, schema_text
from replaykit.workload.syntax.mistakes import Mistake, quoted, suggest
from replaykit.workload.syntax.shapes import (
    FLAG,
    POSITIVE_COUNT,
    About,
    Amount,
    Custom,
    ListOf,
    MapOf,
    Record,
    Text,
)
from replaykit.workload.syntax.values import POSITIVE_DURATION

_MAX_INPUT_BYTES = 1 << 20
# The runner sets these itself, within the ceilings and with no secret on a command line.
_RESERVED = {*OPTIONS, "target", "var", "out", "profile", "policy", "baseline", "cluster"}
_RESERVED |= {"rate-ceiling", "concurrency-ceiling"}
_RESERVED |= {"commit", "environment", "samples", "stage", "debug"}


@dataclass(frozen=True, kw_only=True)
class SettingSource(Located):
    """Where an input's value or a target's URL comes from."""

    env: str | None = None
    file: str | None = None
    value: str | None = field(default=None, repr=False)

    def read(self, folder: Path) -> str:
        """A file is read anew for each run, so its secret can be rotated."""
        if self.file:
            text = read_text(folder / self.file, "secret's file", _MAX_INPUT_BYTES).strip("\n")
        else:
            text = os.environ.get(self.env, "") if self.env else self.value or ""
        if not text or "\0" in text:
            origin = f"the variable {self.env}" if self.env else f"the file {self.file}"
            raise InputError(f"{origin} holds no value", fix="set it where the runner runs")
        return text


@dataclass(frozen=True, kw_only=True)
class Ceilings(Located):
    rate: float
    concurrency: int
    duration: float


@dataclass(frozen=True, kw_only=True)
class Environment(Located):
    ceilings: Ceilings
    target: SettingSource | None = None
    targets: Mapping[str, SettingSource] = field(default_factory=dict)
    inputs: Mapping[str, SettingSource] = field(default_factory=dict)
    regions: tuple[str, ...] = ()
    workers: int | None = None
    cluster: str | None = None
    options: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Scenario(Located):
    workload: str
    profile: str | None = None
    policy: str | None = None
    environments: tuple[str, ...] = ()
    samples: bool = True


@dataclass(frozen=True, kw_only=True)
class Limits(Located):
    queue: int = 20
    lease: float = 60
    overtime: float = 300
    kept_runs: int = 500
    storage_mb: int = 20480
    run_mb: int = 2048


@dataclass(frozen=True, kw_only=True)
class Config(Located):
    path: Path
    environments: Mapping[str, Environment]
    scenarios: Mapping[str, Scenario]
    limits: Limits = field(default_factory=Limits)

    def environments_of(self, scenario: str) -> tuple[str, ...]:
        return self.scenarios[scenario].environments or tuple(self.environments)


def _further_option(text: str) -> str:
    if (name := text.partition("=")[0].removeprefix("--")) in _RESERVED:
        raise ValueError(f"the runner decides --{name}; use its key here or in the workload")
    return text


def _text(about: str, wanted: str = "text", convert: Callable[[str], str] = str) -> About:
    return About(Text(r"[^\x00-\x1f]+", wanted, convert), about)


_NAME = Text(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}", "a name of letters, digits, _, . and -")
_URL = Text(
    r"[A-Za-z][A-Za-z0-9+]*://(?![^/]*:[^/]*@)[!-~]+",
    "a URL such as https://staging.example; one with a password comes from {env: NAME}",
)
_SOURCE = Record(
    SettingSource,
    {
        "env": About(Text(r"\w+", "a variable's name"), "a variable in the runner's environment"),
        "file": _text("a file that holds the value"),
        "value": _text("the value itself, if it is no secret"),
    },
    one_of=("env", "file", "value"),
)
_TARGET = Custom(
    lambda node: (
        _SOURCE.read(node) if node.type == "object" else SettingSource(value=_URL.read(node))
    ),
    {"anyOf": [_URL.schema(), _SOURCE.schema()]},
)
_CEILINGS = Record(
    Ceilings,
    {
        "rate": About(Amount(above=True), "requests a second"),
        "concurrency": About(POSITIVE_COUNT, "sessions in flight"),
        "duration": About(POSITIVE_DURATION, "the measured window"),
    },
    ("rate", "concurrency", "duration"),
)
_OPTION = Text(r"--[a-z][a-z-]*(?:=[^\x00]*)?", "written --name or --name=value", _further_option)
_ENVIRONMENT = Record(
    Environment,
    {
        "target": About(_TARGET, "the URL for every service of its protocol"),
        "targets": About(MapOf(_TARGET), "the URL for each service"),
        "inputs": About(MapOf(_SOURCE), "where the workloads' inputs come from"),
        "ceilings": About(_CEILINGS, "the most rate, concurrency and duration of any run"),
        "regions": About(ListOf(_NAME, or_one=True), "the regions that a caller may pick"),
        "workers": About(POSITIVE_COUNT, "processes that generate the load"),
        "cluster": _text("the address of a Dask scheduler"),
        "options": About(ListOf(_OPTION, or_one=True), "further options of replay"),
    },
    ("ceilings",),
    one_of=("target", "targets"),
)
_SCENARIO = Record(
    Scenario,
    {
        "workload": _text("the workload file, relative to this one"),
        "profile": _text("one of the workload's profiles"),
        "policy": _text("a policy file"),
        "environments": About(
            ListOf(_NAME, or_one=True, filled=True), "where it may run; by default, everywhere"
        ),
        "samples": About(FLAG, "whether to keep the sample log, which the JTL file needs"),
    },
    ("workload",),
)
_LIMITS = Record(
    Limits,
    {
        "queue": About(POSITIVE_COUNT, "runs that are queued or running"),
        "lease": About(POSITIVE_DURATION, "how long a run lasts with nobody following it"),
        "overtime": About(POSITIVE_DURATION, "how long a run may go past its planned length"),
        "kept_runs": About(POSITIVE_COUNT, "finished runs to keep"),
        "storage_mb": About(POSITIVE_COUNT, "MiB of artifacts to keep"),
        "run_mb": About(POSITIVE_COUNT, "MiB that one run may write"),
    },
)


def _sections(**sections: Any) -> dict[str, Any]:
    del sections["replaykit_runner"]
    environments = sections["environments"]
    if not (sections["scenarios"] and environments):
        raise Mistake("there is nothing to run", 0, "add a scenario and an environment")
    for scenario in sections["scenarios"].values():
        for name in scenario.environments:
            if name not in environments:
                fix = suggest(name, environments)
                raise Mistake(
                    f"unknown environment {quoted(name)}", scenario.line, fix, needle=name
                )
    return sections


_CONFIG = Record(
    _sections,
    {
        "replaykit_runner": VERSION,
        "environments": About(MapOf(_ENVIRONMENT, _NAME), "where load may go"),
        "scenarios": About(MapOf(_SCENARIO, _NAME), "what may be run"),
        "limits": _LIMITS,
    },
    ("environments", "scenarios"),
)


def json_schema() -> str:
    """The text of schemas/runner-config.schema.json."""
    return schema_text("runner", _CONFIG)


def load_config(path: Path) -> Config:
    return Config(path=path, **read_document(path, "runner", _CONFIG))
