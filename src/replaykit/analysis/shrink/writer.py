"""A cut as an ordinary workload: the original's own text, without what was left out."""

from __future__ import annotations

import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

from replaykit.analysis.shrink.outline import Cut, Outline
from replaykit.analysis.shrink.rows import CutRows
from replaykit.errors import InputError
from replaykit.fields.node import Number
from replaykit.files import read_text, write_file
from replaykit.workload.load import MAX_WORKLOAD_BYTES, parse_workload
from replaykit.workload.model import Chain, Load, Parallel, Step, Think, Workload
from replaykit.workload.options import chosen
from replaykit.workload.syntax.dump import dump_document
from replaykit.workload.syntax.nodes import Node, parse_nodes
from replaykit.workload.tables import data_path
from replaykit.workload.timeline.file import TimelineWriter
from replaykit.workload.units import format_duration, format_percent
from replaykit.workload.walk import body_files

Document = dict[str, Any]

SOURCE_KEY: Final = "shrunk_from"
_LASTING_HEADERS: Final = "headers_from_here"
_SECTIONS: Final = {"gen": "gen", "now": "now", "derive": "derive", "record": "records"}
_REFERENCE: Final = re.compile(r"\b(gen|now|derive|record)\.([\w-]+)")


@dataclass
class Written:
    workload: Workload
    files: list[Path]
    old_sessions: list[int] = field(default_factory=list)  # Of a timeline, by their new number.


class Writer:
    def __init__(self, workload: Workload, outline: Outline) -> None:
        self._workload, self._outline = workload, outline
        root = parse_nodes(read_text(workload.path, "workload", MAX_WORKLOAD_BYTES))
        assert root
        self._original: Document = _plain(root)

    def write(self, cut: Cut, load: Load, gate: Document, path: Path) -> Written:
        """The workload and its timeline. Other data files are copied by `copy_data`."""
        workload, counts = self._workload, self._outline.counts(cut)
        document = {key: value for key, value in self._original.items() if key != "profiles"}
        chains, timeline = document["chains"], document.get("timeline")
        document["name"] = f"{workload.name.removesuffix('-shrunk')}-shrunk"
        document["source"] = {SOURCE_KEY: workload.path.name, "digest": workload.digest}
        document |= {"load": _load_document(load), "gate": gate}
        rows, packed = CutRows(workload, self._outline, cut), io.BytesIO()
        if timeline:
            is_once = not (
                load.duration or load.stages or load.warmup or (load.iterations or 1) > 1
            )
            with TimelineWriter(packed) as writer:
                for row in rows.read(is_once):
                    writer.write(row)
            document["timeline"] = {
                "file": timeline_beside(path).name,
                "sha256": writer.sha256,
                "rows": writer.rows,
                "sessions": len(rows.sessions),
                "length": format_duration(rows.length_s),
                "peak": f"{rows.peak}/s",
            }
        pairs = zip(workload.chains, chains, strict=True)
        cut_chains = (_cut_chain(chain, text, counts, cut) for chain, text in pairs)
        document["chains"] = [chain for chain in cut_chains if chain["steps"]]
        _drop_unused(document, workload, rows.references, counts)
        text = dump_document(document)
        written = Written(parse_workload(text, path), [path], [*rows.sessions])
        if timeline:
            written.files.append(timeline_beside(path))
            write_file(timeline_beside(path), packed.getvalue())
        write_file(path, text)
        return written


def timeline_beside(path: Path) -> Path:
    return path.with_name(f"{path.stem}.timeline.jsonl.gz")


def data_to_copy(workload: Workload, folder: Path) -> dict[Path, Path]:
    """The data files that `folder` lacks, each with its source. A file that differs is refused."""
    names = {
        *body_files(workload),
        *(seed.file for seed in workload.seeds.values()),
        *(name for files in workload.datasets.values() for name in files.values()),
        *(kind.file for kind in workload.records.values() if kind.file),
    }
    sources = {folder / name: data_path(workload, name) for name in sorted(names)}
    for copy, source in sources.items():
        if copy.is_file() and source.is_file() and copy.read_bytes() != source.read_bytes():
            what = "the workload needs a data file of this name, and this one differs from it"
            raise InputError(what, str(copy), "write to another folder")
    return {
        copy: source for copy, source in sources.items() if source.is_file() and not copy.exists()
    }


def copy_data(workload: Workload, folder: Path) -> list[Path]:
    copies = data_to_copy(workload, folder)
    for copy, source in copies.items():
        write_file(copy, source.read_bytes(), source.stat().st_mode & 0o666)
    return [*copies]


def _plain(node: Node) -> Any:
    match node.type:
        case "object":
            return {key: _plain(item) for key, item in node.value.items()}
        case "array":
            return [_plain(item) for item in node.value]
        case "number":
            return Number(node.value)
        case "string":
            return node.value
    return json.loads(node.value or "null")


def _load_document(load: Any) -> Any:
    """Load options, or one stage or burst of them."""
    options = chosen(load) if isinstance(load, Load) else vars(load)
    document: Document = {}
    for name, value in options.items():
        if name in ("duration", "warmup", "every"):
            document[name] = format_duration(value)
        elif name == "stages":
            document[name] = [*map(_load_document, value)]
        elif name == "burst":
            document[name] = _load_document(value)
        elif name != "line" and value is not None:
            document[name] = (
                Number(f"{value:f}".rstrip("0").rstrip(".")) if type(value) is float else value
            )
    return document


def _cut_chain(chain: Chain, text: Document, counts: Counter[str], cut: Cut) -> Document:
    """The steps that go leave their pauses and lasting headers to the next that stays."""
    lasting: dict[str, tuple[str, Any]] = {}

    def kept(step: Step, written: Document) -> Iterator[Document]:
        name = f"{chain.name}.{step.id}"
        headers = dict(written.get(_LASTING_HEADERS) or ())
        lasting.update((header.lower(), (header, value)) for header, value in headers.items())
        if not counts[name]:
            return
        if lasting:
            written = written | {_LASTING_HEADERS: dict(lasting.values())}
            lasting.clear()
        if name in cut.moved_steps:
            written = _moved(written, dict(cut.moves))
        yield _recounted(written, counts[name], counts) if chain.order else written

    items, carried = [], Think()
    for item, written in zip(chain.items, text["steps"], strict=True):
        if isinstance(item, Parallel):
            pairs = zip(item.steps, written["parallel"], strict=True)
            members = [member for pair in pairs for member in kept(*pair)]
            found = [written | {"parallel": members}] if members else []
        else:
            found = [*kept(item, written)]
        carried = Think(carried.low + item.think.low, carried.high + item.think.high)
        if found:
            pause = "..".join(dict.fromkeys(map(format_duration, carried)))
            paused = {"step": found[0]["step"]} if "step" in found[0] else {}
            paused |= {"think": pause} | found[0] | {"think": pause}
            items.append(found[0] if carried == item.think else paused)
            carried = Think()
    return _recounted(text, 0, counts) | {"steps": items}


def _moved(value: Any, moves: Mapping[tuple[str, int], int]) -> Any:
    def move(found: re.Match[str]) -> str:
        return f"{found[1]}{moves.get((found[2], int(found[3])), found[3])}"

    if isinstance(value, dict):
        return {key: _moved(item, moves) for key, item in value.items()}
    if isinstance(value, list):
        return [_moved(item, moves) for item in value]
    return (
        re.sub(r"(<<record\.([\w-]+)\.[\w-]+\.n)(\d+)", move, value)
        if type(value) is str
        else value
    )


def _recounted(step: Document, count: int, counts: Counter[str]) -> Document:
    """A timeline's step or chain, with what it says about its rows brought up to date."""
    left = {name.partition(".")[2] for name in counts}

    def slot(declared: Any) -> Any:
        if not isinstance(declared, dict) or "from" not in declared:
            return declared
        listed = [declared["from"]] if isinstance(declared["from"], str) else declared["from"]
        sources = [s for s in listed if not s.startswith("got.") or s.split(".")[1] in left]
        return {"type": declared["type"], "from": sources} if sources else declared["type"]

    fresh = {
        "count": count,
        "share": format_percent(count / max(counts.values())),
        "row": {name: slot(declared) for name, declared in step.get("row", {}).items()},
    }
    return {key: fresh.get(key, value) for key, value in step.items()}


def _drop_unused(
    document: Document, workload: Workload, in_rows: set[str], counts: Counter[str]
) -> None:
    """Services, inputs and logins all stay, so that the same command line still fits."""
    used: set[tuple[str, str]] = set()
    roots = [*in_rows, *(value for key, value in document.items() if key not in _SECTIONS.values())]
    pending = _REFERENCE.findall(json.dumps(roots))
    kinds = workload.records
    if any(kinds[name].search for source, name in pending if source == "record" and name in kinds):
        pending += (("record", name) for name in kinds)  # Terms are drawn from other kinds' lists.
    while pending:
        source, name = found = pending.pop()
        declared = (document.get(_SECTIONS[source]) or {}).get(name)
        if declared is not None and found not in used:
            used.add(found)
            pending += _REFERENCE.findall(json.dumps(declared))
            pending += [(source, declared["in"])] if source == "record" and "in" in declared else []
    for source, section in _SECTIONS.items():
        entries = (document.get(section) or {}).items()
        document[section] = {name: each for name, each in entries if (source, name) in used}
    steps = {*counts, *(name.partition(".")[2] for name in counts)}
    document["records"] = {
        name: {key: value for key, value in kind.items() if key != "made_by" or value in steps}
        for name, kind in document["records"].items()
    }
    for section in _SECTIONS.values():
        if not document[section]:
            del document[section]
