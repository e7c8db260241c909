"""The API's description, and the checks of a request that come from it."""

from __future__ import annotations

import functools
import re
from typing import Any

import jsonschema
import orjson
import yaml

from replaykit.files import schema_path
from replaykit.service.runs import Refusal, Submission


@functools.cache
def description() -> dict[str, Any]:
    path = schema_path("runner-config").with_name("runner.openapi.yaml")
    document: dict[str, Any] = yaml.safe_load(path.read_bytes())
    return document


def bad_request(message: str, fix: str = "see /openapi.json") -> Refusal:
    return Refusal(400, "bad_request", message, fix)


def read_submission(body: bytes) -> Submission:
    """No message quotes the body: a secret may have been put there by mistake."""
    schema = description()["components"]["schemas"]["Submission"]
    fields = schema["properties"]
    try:
        document = orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError:
        document = None
    if not isinstance(document, dict):
        raise bad_request("the body must be a JSON object, in UTF-8")
    if not document.keys() <= fields.keys():
        raise bad_request(
            f"the body may hold only {', '.join(fields)}",
            "remove the rest; targets and credentials come from the runner's configuration",
        )
    for name, field in fields.items():
        needed = name in document or name in schema["required"]
        if needed and not _fits(document.get(name), field):
            raise bad_request(f"{name} must be {field['description']}")
    if document.get("concurrency"):
        document["concurrency"] = int(document["concurrency"])  # JSON Schema counts 4.0 as whole.
    return Submission(**document)


def _fits(value: object, field: dict[str, Any]) -> bool:
    # Python's `$` allows a final line break, and JSON Schema's does not.
    if isinstance(value, str) and not re.fullmatch(field.get("pattern", "(?s).*"), value):
        return False
    nested = isinstance(value, list | dict)
    return not nested and jsonschema.Draft202012Validator(field).is_valid(value)
