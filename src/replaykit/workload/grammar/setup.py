"""How `logins` and `records` are written. Their steps are ordinary HTTP steps."""

from __future__ import annotations

import dataclasses
from typing import Any

from replaykit.workload.model import Login, Pages, RecordKind, Step
from replaykit.workload.steps import http
from replaykit.workload.syntax.mistakes import Mistake
from replaykit.workload.syntax.shapes import (
    COUNT,
    FLAG,
    IDENTIFIER,
    TEXT,
    About,
    Choice,
    Custom,
    ListOf,
    MapOf,
    Record,
    Shape,
    Text,
)
from replaykit.workload.syntax.values import DATA_FILE, POSITIVE_DURATION, TEMPLATE
from replaykit.workload.template import NAME

LOGIN_NAMES = ListOf(IDENTIFIER, or_one=True)

_PAGES = Record(Pages, {"param": TEXT, "from": http.CAPTURE}, renamed={"from": "source"})
_STEP_KEYS: dict[str, Shape] = {
    "step": About(IDENTIFIER, "its id"),
    "service": IDENTIFIER,
    "notes": ListOf(TEXT, or_one=True),
    "read_only": About(FLAG, "this POST changes nothing, so set-up may send it"),
    "pages": About(_PAGES, "how a list goes on; set-up learns what is left out"),
}


def _step(line: int, step: str, service: str = "", **values: Any) -> Step:
    common = {key: values.pop(key) for key in _STEP_KEYS if key in values}
    values.setdefault("expect", http.HttpExpect(line=line, status=("2xx",)))
    action = http.KIND.action.build(line=line, **values)
    return Step(line=line, id=step, service=service, action=action, protocols=("http",), **common)


SETUP_STEP = dataclasses.replace(
    http.KIND.action,
    build=_step,
    keys={**_STEP_KEYS, **http.KIND.action.keys},
    required=("step", "http"),
)
_STEP = Custom(SETUP_STEP.read, {"$ref": "#/$defs/setup_step"})


def _record_kind(**values: Any) -> RecordKind:
    kind = RecordKind(**values)
    if not kind.keys:
        raise Mistake("this kind of record has no keys", kind.line, "write keys: {id: int}")
    for step in kind.lists + kind.reads:
        assert isinstance(step.action, http.HttpAction)
        method = step.action.method.upper()
        if method not in ("GET", "HEAD") and not (method == "POST" and step.read_only):
            fix = "use GET, or add read_only: true to a POST that changes nothing"
            raise Mistake(f"set-up only reads, and step {step.id} may write", step.line, fix)
    return kind


LOGIN = Record(
    Login,
    {
        "service": About(IDENTIFIER, "where its steps are sent"),
        "steps": ListOf(_STEP, filled=True),
        "gives": About(MapOf(TEMPLATE), "the inputs that it fills; the first is its credential"),
        "lasts": About(POSITIVE_DURATION, "the account logs in again before this runs out"),
    },
    ("steps",),
)
RECORD_KIND = Record(
    _record_kind,
    {
        "count": About(COUNT, "how many the capture used"),
        "keys": About(MapOf(Choice("string", "int", "number", "secret")), "views of one record"),
        "service": About(IDENTIFIER, "where its steps are sent"),
        "login": About(LOGIN_NAMES, "its steps start with the cookies of this login"),
        "of": About(Choice("account"), "each account has its own"),
        "in": About(IDENTIFIER, "it lies inside a record of this kind"),
        "search": About(Choice("whole", "words"), "values to filter or search by, not things"),
        "lists": About(ListOf(_STEP), "reads that show many; a capture named as a key takes all"),
        "reads": About(ListOf(_STEP), "reads of one record, which test a key and give others"),
        "made_by": About(TEXT, "the step that makes one, for bind --create"),
        "file": About(DATA_FILE, "a CSV file with a column for each key, in place of lists"),
        "reuse": About(FLAG, "when the target has too few, use its records more than once"),
        "stand_ins": About(
            MapOf(TEXT, Text(rf"{NAME}(?:\.n[0-9]{{1,9}})+", "a key and an ordinal, as in id.n3")),
            "what chains send for a record that is not bound",
        ),
    },
    ("keys",),
    {"in": "parent"},
)
