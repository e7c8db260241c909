"""A digest of what a workload sends and expects, whatever its layout, notes, load or gate."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import json
from collections.abc import Mapping
from typing import Any

from replaykit.fields.node import Number
from replaykit.workload.model import Workload
from replaykit.workload.tables import data_path
from replaykit.workload.template import Template
from replaykit.workload.walk import body_files


def digest_of(workload: Workload) -> str:
    """Body files count by their bytes. Seed rows do not: they differ between environments."""
    files = body_files(workload)
    bodies = [_file_digest(workload, name) for name in sorted(files)]
    return hashlib.sha256(json.dumps([meaning(workload), bodies]).encode()).hexdigest()


def _file_digest(workload: Workload, name: str) -> str | None:
    try:
        with data_path(workload, name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def meaning(value: Any) -> Any:
    """Plain data. Defaults are left out, so that a new optional key changes no digest."""
    if isinstance(value, Template):
        return str(value)
    if isinstance(value, Number):
        return {"": str(value)}
    if isinstance(value, tuple | list):
        return [meaning(item) for item in value]
    if dataclasses.is_dataclass(value):
        kind: Any = type(value)
        found = ((name, getattr(value, name), default) for name, default in _fields(kind))
        return {name: meaning(item) for name, item, default in found if item != default}
    if isinstance(value, Mapping):
        return {key: meaning(value[key]) for key in sorted(value)}
    return value


@functools.cache
def _fields(kind: Any) -> list[tuple[str, Any]]:
    return sorted(
        (field.name, field.default_factory() if callable(field.default_factory) else field.default)
        for field in dataclasses.fields(kind)
        if field.compare and field.metadata.get("digest", True)
    )
