"""The JSON Schemas of a run's files. `python -m replaykit.results.schema` rewrites them."""

from __future__ import annotations

import json
from typing import Any, Final

from replaykit.files import schema_path, write_file
from replaykit.results.codec import schema_of
from replaykit.results.histogram import Histogram
from replaykit.results.lines import VERSION, Sample
from replaykit.results.model import Result, Tick
from replaykit.traffic.profile import PROFILE_MARKER, PROFILE_VERSION, CaptureProfile

Schema = dict[str, Any]

_DRAFT: Final = "https://json-schema.org/draft/2020-12/schema"
_ADDED_LATER: Final = ("setup", "capture", "beside")


def _map_of(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


def _record(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _result() -> Schema:
    definitions: dict[str, Schema] = {}
    schema_of(Result, definitions)
    figure, count = {"type": ["number", "null"]}, {"type": "integer"}
    definitions["Summary"] = _record(**dict.fromkeys(Histogram().summary(), figure))
    definitions["Requests"] = _record(sent=count, failed=count, skipped=count, rate=figure)
    definitions["Requests"]["properties"] |= dict.fromkeys(
        ("not_as_meant", "resent", "not_sent"), count
    )
    figures = {"requests": {"$ref": "#/$defs/Requests"}, "latency_ms": {"$ref": "#/$defs/Summary"}}
    document = _record(
        replaykit_result={"const": VERSION},
        valid={"type": "boolean"},
        **figures,
        phases_ms=_map_of(figures["latency_ms"]),
        errors=_map_of(_map_of(count)),
        steps=_map_of(_record(**figures)),
        **definitions.pop("Result")["properties"],
    )
    document["properties"]["as_meant"] = {"type": "number"}
    document["required"] = [name for name in document["required"] if name not in _ADDED_LATER]
    return {"$schema": _DRAFT, "title": "replaykit result.json", **document, "$defs": definitions}


def _capture() -> Schema:
    definitions: dict[str, Schema] = {}
    schema_of(CaptureProfile, definitions)
    members = definitions.pop("CaptureProfile")["properties"]
    document = _record(**{PROFILE_MARKER: {"const": PROFILE_VERSION}}, **members)
    title = "replaykit NAME.capture.json"
    return {"$schema": _DRAFT, "title": title, **document, "$defs": definitions}


def _line(name: str, kind: type) -> Schema:
    definitions: dict[str, Schema] = {}
    schema_of(kind, definitions)
    record = _record(**definitions[kind.__name__]["properties"])
    header = _record(**{f"replaykit_{name}": {"const": VERSION}})
    title = f"A line of replaykit's {name}.jsonl: the header first, then records"
    return {"$schema": _DRAFT, "title": title, "oneOf": [header, record]}


def schemas() -> dict[str, Schema]:
    return {
        "capture": _capture(),
        "result": _result(),
        "result-series": _line("series", Tick),
        "result-samples": _line("samples", Sample),
    }


if __name__ == "__main__":
    for schema_name, schema in schemas().items():
        write_file(schema_path(schema_name), json.dumps(schema, indent=2) + "\n")
