"""The runner's configuration: everything that a caller may pick among, and the limits."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from replaykit.errors import InputError
from replaykit.files import read_text
from replaykit.workload.mistakes import Mistake, quoted, suggest
from replaykit.workload.model import Located
from replaykit.workload.nodes import parse_nodes
from replaykit.workload.options import OPTIONS
from replaykit.workload.shapes import (
    FLAG,
    POSITIVE_COUNT,
    About,
    Amount,
    Choice,
    ListOf,
    MapOf,
    Record,
    Schema,
    Text,
)
from replaykit.workload.values import POSITIVE_DURATION

CONFIG_VERSION = 1
_MARKER = "replaykit_runner"
_MAX_CONFIG_BYTES = 1 << 20
# The runner sets these itself, within the ceilings and with no secret on a command line.
_RESERVED = {*OPTIONS, "target", "var", "out", "profile", "policy", "baseline", "cluster"}
_RESERVED |= {"commit", "environment", "samples"}


@dataclass(frozen=True, kw_only=True)
class Source(Located):
    """Where an input's value comes from."""

    env: str | None = None
    file: str | None = None
    value: str | None = field(default=None, repr=False)

    def read(self, folder: Path) -> str:
        """A file is read anew for each run, so its secret can be rotated."""
        if self.file:
            text = read_text(folder / self.file, "input's file", _MAX_CONFIG_BYTES).strip("\n")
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
    target: str | None = None
    targets: Mapping[str, str] = field(default_factory=dict)
    inputs: Mapping[str, Source] = field(default_factory=dict)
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
    "a URL with no password, such as https://staging.example",
)
_SOURCE = Record(
    Source,
    {
        "env": About(Text(r"\w+", "a variable's name"), "a variable in the runner's environment"),
        "file": _text("a file that holds the value"),
        "value": _text("the value itself, if it is no secret"),
    },
    one_of=("env", "file", "value"),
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
        "target": About(_URL, "the URL for every service of its protocol"),
        "targets": About(MapOf(_URL), "the URL for each service"),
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
_CONFIG = Record(
    dict,
    {
        _MARKER: About(Choice(str(CONFIG_VERSION)), "the version of this format"),
        "environments": About(MapOf(_ENVIRONMENT, _NAME), "where load may go"),
        "scenarios": About(MapOf(_SCENARIO, _NAME), "what may be run"),
        "limits": _LIMITS,
    },
    (_MARKER, "environments", "scenarios"),
)


def json_schema() -> Schema:
    """What schemas/runner-config.schema.json holds."""
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "title": "replaykit runner configuration", **_CONFIG.schema()}


def load_config(path: Path) -> Config:
    text = read_text(path, "runner configuration", _MAX_CONFIG_BYTES)
    try:
        config = Config(path=path, **_sections(text))
        _check_names(config)
    except Mistake as mistake:
        raise mistake.explain(text, path) from None
    return config


def _sections(text: str) -> dict[str, Any]:
    root = parse_nodes(text)
    if root is None or root.type != "object" or _MARKER not in root.value:
        fix = f'it starts with "{_MARKER}: {CONFIG_VERSION}"; see docs/runner.md'
        raise Mistake("this is not a runner configuration", 0, fix)
    version = root.value[_MARKER]
    if version.type == "number" and float(version.value) > CONFIG_VERSION:
        what = f"the configuration is in a newer format; this replaykit reads {CONFIG_VERSION}"
        raise version.mistake(what, "upgrade replaykit")
    return {key: value for key, value in _CONFIG.read(root).items() if key != _MARKER}


def _check_names(config: Config) -> None:
    if not (config.scenarios and config.environments):
        raise Mistake("there is nothing to run", 0, "add a scenario and an environment")
    for scenario in config.scenarios.values():
        for name in scenario.environments:
            if name not in config.environments:
                what, fix = (
                    f"unknown environment {quoted(name)}",
                    suggest(name, config.environments),
                )
                raise Mistake(what, scenario.line, fix, needle=name)
