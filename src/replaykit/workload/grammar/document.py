"""The workload format, declared once: the loader reads by it and the schema is made from it."""

from __future__ import annotations

import dataclasses
import json
from functools import cache
from typing import Any

from replaykit.protocols.registry import (
    Protocol,
    protocol_named,
    protocol_of_step,
    protocols,
    service_protocols,
    step_keys,
)
from replaykit.workload import model
from replaykit.workload.filters import FILTERS
from replaykit.workload.grammar.setup import LOGIN, LOGIN_NAMES, RECORD_KIND, SETUP_STEP
from replaykit.workload.grammar.until import UNTIL
from replaykit.workload.options import LOAD, OVERRIDABLE
from replaykit.workload.steps.kind import StepKind
from replaykit.workload.syntax.mistakes import Mistake
from replaykit.workload.syntax.nodes import Node
from replaykit.workload.syntax.shapes import (
    COUNT,
    FLAG,
    IDENTIFIER,
    INTEGER,
    POSITIVE_COUNT,
    TEXT,
    About,
    Choice,
    Custom,
    ListOf,
    MapOf,
    Record,
    Schema,
    Shape,
    Tagged,
    Text,
    entries,
    reject_unknown,
)
from replaykit.workload.syntax.values import (
    COOKIES,
    DATA_FILE,
    DEFINITIONS,
    DURATION,
    HEADERS,
    OFFSET,
    PERCENT,
    POSITIVE_DURATION,
    TEMPLATE,
    THINK,
    read_plain,
)

MAX_FILLER_BYTES = 1 << 30
FILLER_FORMATS = ("text", "binary", "png", "jpeg", "gif", "pdf")
NOW_FORMAT = r"epoch_(?:s|ms|us|float)|.*%.*"

_LABEL = Text(r"[A-Za-z0-9_][A-Za-z0-9_.-]*", "a name of letters, digits, _, . and -")
_COLUMN_TYPES = ("string", "int", "number", "bool")
_SLOT_TYPE = Choice(*(name + mark for name in (*_COLUMN_TYPES, "json") for mark in ("", "?")))


def _read_mapping(node: Node) -> Any:
    entries(node)
    return read_plain(node)


def _gen(**values: Any) -> model.Gen:
    gen = model.Gen(**values)
    if gen.min is not None and gen.max is not None and gen.min > gen.max:
        raise Mistake('"min" is above "max"', gen.line, "swap them")
    if (gen.size or 0) > MAX_FILLER_BYTES:
        raise Mistake("filler is limited to 1 GiB", gen.line, "write a smaller size")
    return gen


def _gen_record(kind: str, *required: str, **keys: Shape) -> Record:
    common = {
        "kind": Choice(kind),
        "unique": Choice("across_runs", "in_run", "never"),
        "scope": Choice("session", "pass"),
    }
    return Record(_gen, common | keys, ("kind", "unique", *required))


_GEN = Tagged(
    "kind",
    {
        "uuid": _gen_record("uuid", like=TEXT),
        "email": _gen_record("email", like=TEXT, domain=TEXT),
        **{k: _gen_record(k, "like", like=TEXT) for k in ("text", "digits", "number", "phone")},
        "int": _gen_record("int", "min", "max", min=INTEGER, max=INTEGER),
        "counter": _gen_record("counter"),
        "filler": _gen_record("filler", "size", size=COUNT, format=Choice(*FILLER_FORMATS)),
    },
)


def _slot(line: int, type: str, sources: tuple[str, ...] | dict[str, float] = ()) -> model.Slot:
    return model.Slot(
        line=line,
        type=type.rstrip("?"),
        optional="?" in type,
        sources=tuple(sources),
        shares=sources if isinstance(sources, dict) else {},
    )


_SOURCE_LIST, _SOURCE_SHARES = ListOf(TEXT, or_one=True), MapOf(PERCENT, TEXT)
_SOURCES = Custom(
    lambda node: (_SOURCE_SHARES if node.type == "object" else _SOURCE_LIST).read(node),
    {"anyOf": [_SOURCE_LIST.schema(), _SOURCE_SHARES.schema()]},
)
_LONG_SLOT = Record(_slot, {"type": _SLOT_TYPE, "from": _SOURCES}, ("type",), {"from": "sources"})
_SLOT = Custom(
    lambda n: _LONG_SLOT.read(n) if n.type == "object" else _slot(n.line, _SLOT_TYPE.read(n)),
    {"anyOf": [_SLOT_TYPE.schema(), _LONG_SLOT.schema()]},
)
_STEP_KEYS: dict[str, Shape] = {
    "step": About(IDENTIFIER, "its id, unique within the chain"),
    "service": About(IDENTIFIER, "overrides the chain's service"),
    "notes": About(ListOf(TEXT, or_one=True), "guesses and caveats for the reviewer"),
    "share": About(PERCENT, "its share of the timeline's rows"),
    "count": About(COUNT, "its number of rows in the timeline"),
    "think": About(THINK, "the pause before it: 2s, or 2s..5s"),
    "row": About(MapOf(_SLOT), "the slots that the timeline's rows fill"),
}


def _step_record(kind: StepKind) -> Record:
    shared = dict(_STEP_KEYS)
    if kind.key == "http":
        shared["until"] = About(UNTIL, "send it again until the reply says that work is done")

    def build(line: int, step: str, service: str = "", **values: Any) -> model.Step:
        common = {key: values.pop(key) for key in shared if key in values}
        action = kind.action.build(line=line, **values)
        return model.Step(
            line=line,
            id=step,
            service=service,
            action=action,
            key=kind.key,
            protocols=kind.protocols,
            **common,
        )

    return dataclasses.replace(
        kind.action,
        build=build,
        keys={**shared, **kind.action.keys},
        required=("step", *kind.action.required),
    )


def _kinds_of(protocol: Protocol) -> tuple[StepKind, ...]:
    kinds: tuple[StepKind, ...] = protocol.load("step").STEP_KINDS
    return kinds


@cache
def _step_with(key: str) -> Record:
    return _step_record(next(kind for kind in _kinds_of(protocol_of_step(key)) if kind.key == key))


def _read_step(node: Node) -> Any:
    found = entries(node)
    for protocol in protocols():
        for key in protocol.step_keys:
            if key in found:
                return _step_with(key).read(node)
    if "parallel" in found:
        raise node.mistake("parallel groups cannot be nested", "move its steps to the outer group")
    reject_unknown(
        found, [*(key for kind in step_keys() for key in _step_with(kind).keys), "parallel"]
    )
    raise node.mistake("this step sends nothing", f"add one of: {', '.join(step_keys())}")


_STEP = Custom(_read_step, {"$ref": "#/$defs/step"})
_PARALLEL = Record(
    model.Parallel,
    {"think": THINK, "parallel": ListOf(_STEP, filled=True)},
    ("parallel",),
    {"parallel": "steps"},
)
_ITEM = Custom(
    lambda node: (_PARALLEL if "parallel" in entries(node) else _STEP).read(node),
    {"if": {"required": ["parallel"]}, "then": _PARALLEL.schema(), "else": _STEP.schema()},
)
_CHAIN = Record(
    model.Chain,
    {
        "chain": About(IDENTIFIER, "its name"),
        "service": About(IDENTIFIER, "where its steps are sent"),
        "weight": About(COUNT, "sessions of this chain in one iteration"),
        "start": About(DURATION, "its offset from the start of the iteration"),
        "user": About(COUNT, "which captured person it is; picks the row of --accounts"),
        "login": About(LOGIN_NAMES, "its sessions begin with the cookies of this login"),
        "own_login": About(FLAG, "each session spends its credential, and so logs in by itself"),
        "headers": HEADERS,
        "cookies": COOKIES,
        "row": About(MapOf(_SLOT), "the slots that its headers and cookies use"),
        "order": About(Choice("timeline"), "the timeline's rows give the order of the steps"),
        "steps": ListOf(_ITEM, filled=True),
    },
    ("chain", "steps"),
    {"chain": "name", "steps": "items"},
)


def _service_with(name: str) -> Record:
    kinds = _kinds_of(protocol_named(name))
    return next(kind.services[name] for kind in kinds if name in kind.services)


class _Service:
    """Only the protocol that a service names is loaded. A mistake and the schema need them all."""

    def read(self, node: Node) -> Any:
        named = entries(node).get("protocol")
        if named and named.value in service_protocols():
            return _service_with(named.value).read(node)
        return self._any().read(node)

    def schema(self) -> Schema:
        return self._any().schema()

    def _any(self) -> Tagged:
        return Tagged("protocol", {name: _service_with(name) for name in service_protocols()})


_SEED = Record(
    model.Seed,
    {
        "file": DATA_FILE,
        "columns": MapOf(Choice(*_COLUMN_TYPES)),
        "use": Choice("shared", "exclusive"),
    },
    ("file", "columns", "use"),
)
_NOW = Record(
    model.Now,
    {
        "format": Text(
            NOW_FORMAT, "epoch_s, epoch_ms, epoch_us, epoch_float or a strftime pattern"
        ),
        "offset": OFFSET,
        "anchor": Choice("use", "pass"),
    },
    ("format",),
)
_DERIVE = Record(
    model.Derive,
    {"from": TEMPLATE, "apply": ListOf(Choice(*FILTERS), or_one=True)},
    ("from",),
    {"from": "template"},
)
_FAILURE = Record(
    model.Failure,
    {
        "when": ListOf(Choice(*model.FAILURE_KINDS), or_one=True),
        "timeout": POSITIVE_DURATION,
        "then": Choice("stop_session", "continue"),
    },
)
_TIMELINE = Record(
    model.Timeline,
    {
        "file": DATA_FILE,
        "sha256": Text("[0-9a-f]{64}", "the SHA-256 of the uncompressed file, in hex"),
        "rows": POSITIVE_COUNT,
        "sessions": POSITIVE_COUNT,
        "length": DURATION,
        "peak": TEXT,
    },
    ("file", "sha256", "rows", "sessions", "length"),
)
_INPUT = Record(
    model.Input,
    {
        "secret": FLAG,
        "about": TEXT,
        "optional": FLAG,
        "also": About(IDENTIFIER, "a second name under which it may be given"),
    },
)
_MAPPING = Custom(_read_mapping, {"type": "object"})

WORKLOAD = Record(
    dict,
    {
        "replaykit": About(Choice("1", "2"), "the format's version"),
        "name": About(TEXT, "what reports call this workload"),
        "source": About(_MAPPING, "what the import saw, kept and left out"),
        "services": About(MapOf(_Service()), "the systems that traffic is sent to"),
        "load": About(LOAD, "the load when no option is given"),
        "profiles": About(MapOf(LOAD, _LABEL), "named sets of load options, for --profile"),
        "overridable": About(OVERRIDABLE, "the options that a runner may set; others are locked"),
        "input": About(MapOf(_INPUT), "supplied at run time, or by a login"),
        "logins": About(MapOf(LOGIN), "how accounts log in before the load"),
        "records": About(MapOf(RECORD_KIND), "kinds of record, and how to find the target's own"),
        "bind": About(FLAG, "false: a run binds records only from --bindings and files"),
        "seed": About(MapOf(_SEED), "data that must exist in the target before the run"),
        "datasets": About(MapOf(MapOf(DATA_FILE), _LABEL), "other seed files, for --dataset"),
        "gen": About(MapOf(_GEN), "values that are made fresh"),
        "now": About(MapOf(_NOW), "values read from the clock"),
        "derive": About(MapOf(_DERIVE), "values computed from other values"),
        "failure": About(_FAILURE, "what counts as a failed step, and what follows"),
        "gate": About(_MAPPING, "what the whole run must achieve"),
        "timeline": About(_TIMELINE, "the file that gives the order and times of requests"),
        "chains": About(ListOf(_CHAIN, filled=True), "the sessions and their steps"),
    },
    ("replaykit", "name", "services", "chains"),
    {"input": "inputs", "seed": "seeds", "gen": "gens", "now": "nows", "derive": "derives"},
)


def schema_text() -> str:
    """The content of schemas/workload.schema.json."""
    step = {"anyOf": [_step_with(key).schema() for key in step_keys()]}
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "replaykit workload",
        **WORKLOAD.schema(),
        "$defs": {**DEFINITIONS, "step": step, "setup_step": SETUP_STEP.schema()},
    }
    return json.dumps(schema, indent=2) + "\n"
