"""Find the secrets and personal data that an edit put in a workload or in the files beside it."""

from __future__ import annotations

import mimetypes
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from replaykit.detect.values import holds_vetoed
from replaykit.errors import InputError
from replaykit.fields.node import Form, Node, is_identifier
from replaykit.fields.tree import MAX_BODY, children
from replaykit.files import read_text
from replaykit.sanitize.lint.suspects import HOLE, Suspect, remark_suspects, suspects, text_suspects
from replaykit.sanitize.review import load_review
from replaykit.workload import walk
from replaykit.workload.model import Field, Workload
from replaykit.workload.review.lint import Finding
from replaykit.workload.tables import data_path
from replaykit.workload.timeline.file import read_rows

_SECRET_FIX = "declare it under input: and pass it with --var; if it was ever committed, revoke it"
_PERSONAL_FIX = "use made-up data (example.com, a 555-01xx phone, a test card), or a gen: value"
_COMMENT = re.compile(r"(?:^|\s)#(.+)")
_NAME_PART = re.compile(r"[^.\[\]]+")
_UNNAMED_PLACES = ("path", "text", "like", "derive", "capture")


def audit_workload(workload: Workload) -> Iterator[Finding]:
    """Each finding names a place and never a value. `lint_workload` reports unreadable files."""
    seen: set[Finding] = set()
    for check in (_literals, _remarks, _timeline, _body_files, _seed_files, _review):
        with suppress(InputError):
            for finding in check(workload):
                if finding not in seen:
                    seen.add(finding)
                    yield finding


def _finding(where: str, place: str, suspect: Suspect) -> Finding:
    fix = _SECRET_FIX if suspect.is_secret else _PERSONAL_FIX
    what = f"{place} holds {suspect.what}"
    return Finding("error" if suspect.is_certain else "warning", where, what, fix)


def _literals(workload: Workload) -> Iterator[Finding]:
    for owner, field in walk.fields(workload):
        text = "".join(part if isinstance(part, str) else HOLE for part in field.value.parts)
        form = Form.KEY if field.is_name else Form.TEXT
        for suspect in _suspects(text, field.place, _path_of(field), form):
            yield _finding(workload.where(field.value.line), _describe(owner, field), suspect)


def _path_of(field: Field) -> str:
    return "" if field.place in _UNNAMED_PLACES else field.name


def _describe(owner: str, field: Field) -> str:
    """A key can be the very thing that was found, so only plain names are shown."""
    parts = _NAME_PART.findall(field.name)
    is_plain = all(is_identifier(part) and not holds_vetoed(part) for part in parts)
    name = f" {field.name}" if parts and is_plain and not field.is_name else ""
    return f"{field.place}{name} of {owner}"


@lru_cache(maxsize=20_000)
def _suspects(text: str, place: str, path: str, form: Form = Form.TEXT) -> tuple[Suspect, ...]:
    *_, parent, name = "", "", *_NAME_PART.findall(path)
    return tuple(suspects(Node(text, f"{place}.{name.lower()}", name, parent, form)))


def _remarks(workload: Workload) -> Iterator[Finding]:
    """Text that is never sent, but is committed all the same."""
    remarks = [(step.line, "a note", note) for _, step in workload.steps() for note in step.notes]
    remarks += [(entry.line, "an input's about", entry.about) for entry in workload.inputs.values()]
    for service in workload.services.values():
        remarks.append((service.line, "captured_from", service.captured_from or ""))
    with suppress(InputError):
        for number, line in enumerate(read_text(workload.path, "workload").split("\n"), 1):
            remarks += [(number, "a comment", comment) for comment in _COMMENT.findall(line)]
    for number, place, text in remarks:
        for suspect in remark_suspects(text):
            # The origin that was captured may well be a public address, or have a random name.
            if place != "captured_from" or (suspect.is_certain and suspect.is_secret):
                yield _finding(workload.where(number), place, suspect)


def _timeline(workload: Workload) -> Iterator[Finding]:
    """One finding for each slot and kind of value, at the first row that has it."""
    if workload.timeline is None:
        return
    file = data_path(workload, workload.timeline.file)
    slots = {
        (step.id, ref.names[0]): (field.place, _path_of(field))
        for chain, step in workload.steps()
        for field in walk.step_fields(workload, chain, step)
        for ref in field.value.refs
        if ref.source == "row" and not field.is_name
    }
    reported = set()
    for number, row in enumerate(read_rows(workload), 2):
        for slot, cell in row.get("row", {}).items():
            key = (row["step"], slot)
            for suspect in _cell_suspects(cell, *slots.get(key, ("row", ""))):
                if (key, suspect) not in reported:
                    reported.add((key, suspect))
                    yield _finding(f"{file}:{number}", f"slot {slot} of step {key[0]}", suspect)


def _cell_suspects(cell: Any, place: str, path: str) -> Iterable[Suspect]:
    match cell:
        case bool() | None:
            return ()
        case str() | int() | float():
            return _suspects(str(cell), place, path)
        case list():
            return [found for item in cell for found in _cell_suspects(item, place, path)]
        case {"number": text}:
            return _suspects(text, place, path)
        case {"like": text}:
            return _suspects(text, "like", "")
        case {"join": members}:
            joined = "".join(HOLE if isinstance(m, dict | list) else str(m) for m in members)
            inner = [member for member in members if isinstance(member, dict | list)]
            return [*_suspects(joined, place, path), *_cell_suspects(inner, place, "")]
        case {"object": members}:
            return [found for member in members for found in _member_suspects(place, path, *member)]
    return ()


def _member_suspects(place: str, path: str, key: Any, value: Any) -> Iterator[Suspect]:
    yield from _cell_suspects(key, place, "")
    yield from _cell_suspects(value, place, f"{path}.{key}" if isinstance(key, str) else "")


def _body_files(workload: Workload) -> Iterator[Finding]:
    for name in sorted({name for _, step in workload.steps() for name in step.action.files()}):
        with suppress(InputError, OSError), (path := data_path(workload, name)).open("rb") as file:
            text = file.read(MAX_BODY).decode(errors="surrogateescape")
            yield from _file_findings(
                path, text, mimetypes.guess_type(name)[0] or "", "a body file"
            )


def _seed_files(workload: Workload) -> Iterator[Finding]:
    names = {seed.file for seed in workload.seeds.values()}
    names.update(name for files in workload.datasets.values() for name in files.values())
    for name in sorted(names):
        with suppress(InputError):
            path = data_path(workload, name)
            yield from _file_findings(path, read_text(path, "seed file"), "text/csv", "a seed file")


def _review(workload: Workload) -> Iterator[Finding]:
    """The privacy report lists the values that were kept, those that a policy kept too."""
    if name := workload.source.get("review"):
        path = data_path(workload, str(name))
        for kept in load_review(path).kept:
            for suspect in (found for value in kept.values for found in text_suspects(value)):
                if suspect.is_certain:
                    yield _finding(str(path), "the privacy report", suspect)


def _file_findings(path: Path, text: str, media_type: str, place: str) -> Iterator[Finding]:
    """One finding for each kind of value, at the first line that has it."""
    body = Node(text, "body", form=Form.BODY)
    body.media_type = media_type
    reported = set()
    for node in children(body) or [body]:
        for suspect in suspects(node):
            if suspect not in reported:
                reported.add(suspect)
                line = text.count("\n", 0, node.start) + 1
                yield _finding(f"{path}:{line}", place, suspect)
