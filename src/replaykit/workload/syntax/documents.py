"""The other YAML files that people write, read with the workload's own reader."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Final

from replaykit.errors import InputError
from replaykit.files import read_text
from replaykit.workload.syntax.mistakes import Mistake
from replaykit.workload.syntax.nodes import Node, parse_nodes
from replaykit.workload.syntax.shapes import Custom, Record, Text

FORMAT_VERSION: Final = 1
MAX_DOCUMENT_BYTES: Final = 1 << 20
FILLED: Final = Text(r"[\s\S]*\S[\s\S]*", "text that is not empty", str.strip)


def _read_version(node: Node) -> None:
    if node.type == "number" and float(node.value) > FORMAT_VERSION:
        what = f"this is a newer format; this replaykit reads version {FORMAT_VERSION}"
        raise node.mistake(what, "upgrade replaykit")
    if node.value != str(FORMAT_VERSION):
        raise node.mistake(f"{node.label} must be {FORMAT_VERSION}", "correct the value")


VERSION: Final = Custom(_read_version, {"const": FORMAT_VERSION})


def declares(text: str, kind: str) -> bool:
    """Whether the text means to be a policy or an incident, valid or not."""
    return bool(
        re.search(rf"""(?:^|[{{,])[ \t]*["']?replaykit_{kind}["']?[ \t]*:""", text, re.M | re.I)
    )


def read_document(path: Path, kind: str, shape: Record) -> Any:
    text, marker = read_text(path, kind, MAX_DOCUMENT_BYTES), f"replaykit_{kind}"
    try:
        root = parse_nodes(text) if declares(text, kind) else None
        if root is None or root.type != "object":
            fix = f'start it with "{marker}: {FORMAT_VERSION}"'
            raise InputError(f"this is not a replaykit {kind} file", str(path), fix)
        # First, since a newer format would otherwise be refused for its unknown keys.
        if marker in root.value:
            VERSION.read(root.value[marker])
        return shape.read(root)
    except Mistake as mistake:
        raise mistake.explain(text, path) from None


def schema_text(kind: str, shape: Record) -> str:
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"replaykit {kind}, version {FORMAT_VERSION}",
        **shape.schema(),
        "required": [f"replaykit_{kind}", *shape.required],
    }
    return json.dumps(schema, indent=2) + "\n"
