"""A workload file to a checked `Workload`."""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import re
from collections.abc import Iterator
from pathlib import Path

from replaykit.errors import InputError
from replaykit.files import read_text
from replaykit.workload.checks.references import link
from replaykit.workload.digest import digest_of
from replaykit.workload.grammar.document import WORKLOAD
from replaykit.workload.model import FORMAT_VERSION, Workload
from replaykit.workload.syntax.mistakes import Mistake
from replaykit.workload.syntax.nodes import Node, parse_nodes

MAX_WORKLOAD_BYTES = 32 << 20
_VERSION_KEY = re.compile(
    r"""^(?:[ \t]*\{)?[ \t]*["']?replaykit["']?[ \t]*:[ \t]*["']?[0-9]""", re.M | re.I
)


def load_workload(path: Path) -> Workload:
    """Read and check a workload file. A mistake raises InputError, which names its line."""
    return parse_workload(read_text(path, "workload", MAX_WORKLOAD_BYTES), path)


def parse_workload(text: str, path: Path) -> Workload:
    """`path` names the file in messages, and its folder holds the data files."""
    try:
        with _collector_paused():
            root = _root(text, path)
            sections = WORKLOAD.read(root)
            sections["version"] = int(sections.pop("replaykit"))
            gate_lines = dict(_lines(root.value["gate"])) if "gate" in sections else {}
            workload = link(Workload(path=path, gate_lines=gate_lines, **sections))
            return dataclasses.replace(workload, digest=digest_of(workload))
    except Mistake as mistake:
        raise mistake.explain(text, path) from None


def looks_like_workload(text: str) -> bool:
    """Whether the text means to be a workload, valid or not."""
    hinted = "workload.schema.json" in text.partition("\n")[0]
    has_sections = all(f"\n{key}:" in f"\n{text}" for key in ("services", "chains"))
    return hinted or has_sections or bool(_VERSION_KEY.search(text))


def _root(text: str, path: Path) -> Node:
    # Another kind of file, such as a capture, is neither parsed nor quoted.
    root = parse_nodes(text) if looks_like_workload(text) else None
    if root is None or root.type != "object":
        raise InputError(
            "this is not a workload" if text.strip() else "the workload is empty",
            str(path),
            f'a workload starts with "replaykit: {FORMAT_VERSION}"; '
            "make one with: replaykit import CAPTURE -o workload.yaml",
        )
    version = root.value.get("replaykit")
    if version and version.type == "number" and float(version.value) > FORMAT_VERSION:
        raise version.mistake(
            f"the workload is in a newer format; this replaykit reads version {FORMAT_VERSION}",
            "upgrade replaykit",
        )
    return root


def _lines(node: Node, *path: str | int) -> Iterator[tuple[tuple[str | int, ...], int]]:
    yield path, node.line
    if not isinstance(node.value, str):
        for key, item in node.value.items() if node.type == "object" else enumerate(node.value):
            yield from _lines(item, *path, key)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Loading makes many objects and no cycles; collecting meanwhile only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
