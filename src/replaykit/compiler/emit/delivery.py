"""Putting a finished import in its place: as new files, over old ones, or merged into them."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from replaykit.compiler.emit.inline import MAX_SESSIONS, MAX_STEPS
from replaykit.compiler.emit.output import Output
from replaykit.errors import InputError
from replaykit.files import read_text
from replaykit.merge.base import load_base
from replaykit.merge.losses import edits_in
from replaykit.merge.outcome import Merged
from replaykit.merge.rows import RowRenamer, differ_only_in_values
from replaykit.merge.update import Update, first_base
from replaykit.sanitize.outlet import Outlet, Released
from replaykit.sanitize.review import Review, load_review
from replaykit.workload.load import MAX_WORKLOAD_BYTES, parse_workload
from replaykit.workload.model import Workload
from replaykit.workload.syntax.editing import Document, read_document
from replaykit.workload.syntax.legend import with_legend
from replaykit.workload.timeline.file import TimelineWriter, read_rows, verify_timeline

_EDITS_NAMED = 12
_STEP_KEY = re.compile(r'"([a-z0-9_.]+)":')


@dataclass(frozen=True)
class Product:
    """What an import made, and the outlet for whatever is made from that."""

    files: Released
    stand_ins: Collection[str]
    outlet: Outlet


class Delivered(NamedTuple):
    workload: Workload
    merged: Merged | None = None
    lost: tuple[str, ...] = ()


def check_output(output: Output, force: bool, update: bool) -> None:
    """Refuse, before the capture is read, what `deliver` would have to."""
    path = output.workload
    if path.is_dir() or not path.name:
        raise InputError("the output is a folder", str(path), "name a .yaml file in it")
    if force and update:
        what = "--update keeps the workload's edits, and --force discards them"
        raise InputError(what, fix="give one of them")
    if path.exists() and update:
        parse_workload(_text_of(path), path)
        load_base(output.base)
    elif path.exists() and not force:
        lost = _edits(output)
        raise InputError(
            "the workload already exists, and may hold edits",
            str(path),
            "pass --update to merge into it, or --force to replace it",
            f"--force would lose {listed(lost)}" if lost else "It has no edits.",
        )


def listed(names: Collection[str]) -> str:
    more = len(names) - _EDITS_NAMED
    return "; ".join(list(names)[:_EDITS_NAMED]) + f"; and {more:,} more" * (more > 0)


def deliver(product: Product, output: Output, update: bool) -> Delivered:
    files, outlet = product.files, product.outlet
    text = files.workload.text
    if (exists := output.workload.exists()) and update:
        workload = parse_workload(text, output.workload)
        beside_rows = files.timeline.path.parent if files.timeline else None
        with tempfile.TemporaryDirectory(dir=beside_rows) as folder:
            return _merge(product, workload, output, Path(folder))
    lost = _edits(output) if exists else ()
    base = outlet.clear(first_base(text, product.stand_ins), "the base")
    explained = outlet.clear(with_legend(text, is_timeline=bool(files.timeline)), "the workload")
    workload = parse_workload(explained.text, output.workload)
    output.write(explained, files.report, files.profile, base, files.timeline)
    if not files.timeline:
        output.timeline.unlink(missing_ok=True)
    return Delivered(workload, lost=lost)


def _text_of(path: Path) -> str:
    return read_text(path, "workload", MAX_WORKLOAD_BYTES)


def _edits(output: Output) -> tuple[str, ...]:
    try:
        parse_workload(text := _text_of(output.workload), output.workload)
    except InputError:
        return ("all of the file, which is not a valid workload",)
    try:
        base = load_base(output.base)
    except InputError:
        base = None
    return tuple(edits_in(text, base))


def _merge(product: Product, new: Workload, output: Output, scratch: Path) -> Delivered:
    path, files, outlet = output.workload, product.files, product.outlet
    old = parse_workload(text := _text_of(path), path)
    if bool(old.timeline) != bool(new.timeline):
        raise _other_form(path, is_timeline=bool(old.timeline))
    review = _old_review(output)
    withdrawn = _kept(review) - _kept(files.review)
    update = Update(text, load_base(output.base), files.workload.text, product.stand_ins, withdrawn)
    rows, figures, keeps_old_rows = None, None, False
    if new.timeline and files.timeline:
        new = _with_rows(new, files.timeline.path)
        is_alike = review is not None and _policy_of(review) == _policy_of(files.review)
        if is_alike and _has_these_rows(old, new, RowRenamer(update.names, {})):
            figures = read_document(text)["timeline"]
        else:
            renamer = RowRenamer(update.names, update.stand_ins)
            renamed, figures = _renamed_rows(new, renamer, scratch / "rows")
            rows = files.timeline
            if renamed != rows.path:
                rows = outlet.clear_rows(renamed, rows, [text])
            keeps_old_rows = update.has_edited_rows and output.timeline.is_file()
    merged_text, base, merged = update.finish(figures, output.old_timeline.name * keeps_old_rows)
    users_own = (
        [text, output.base.read_text("utf-8", "replace")] if output.base.is_file() else [text]
    )
    cleared = outlet.clear(merged_text, "the workload", users_own)
    workload = _checked(cleared.text, path, rows.path if rows else None)
    names = _result_names(update.names)
    report, profile = (
        outlet.clear(_renamed_steps(each.text, names), "the reports", users_own)
        for each in (files.report, files.profile)
    )
    new_base = outlet.clear(base, "the base", users_own)
    output.write(cleared, report, profile, new_base, rows, keeps_old_rows, is_update=True)
    return Delivered(workload, merged)


def _other_form(path: Path, is_timeline: bool) -> InputError:
    limits = f"{MAX_SESSIONS} sessions and {MAX_STEPS} requests"
    if is_timeline:
        what = f"the workload is a timeline, but a capture within {limits} makes chains"
        fix = "give a longer capture, or the earlier one too"
    else:
        what = f"the workload has chains, but a capture beyond {limits} makes a timeline"
        fix = "select a smaller part of it with --sample, --since, --until or --include"
    return InputError(
        f"{what}; nothing was written",
        str(path),
        f"{fix}; or make a second workload with another -o",
    )


def _renamed_steps(report: str, names: Mapping[str, str]) -> str:
    return _STEP_KEY.sub(lambda key: json.dumps(names.get(key[1], key[1])) + ":", report)


def _old_review(output: Output) -> Review | None:
    try:
        return load_review(output.review)
    except InputError:
        return None


def _kept(review: Review | None) -> set[str]:
    return {value for entry in review.kept for value in entry.values} if review else set()


def _policy_of(review: Review) -> object:
    """What stays and what is replaced. Rows made under other rules are never the same rows."""
    return [(each.field, each.actions, each.distinct_before) for each in review.fields], review.kept


def _with_rows(workload: Workload, rows: Path) -> Workload:
    """The same workload, reading its timeline from a file that is not in its place yet."""
    assert workload.timeline
    timeline = replace(workload.timeline, file=rows.name)
    return replace(workload, path=rows.with_name(workload.path.name), timeline=timeline)


def _has_these_rows(old: Workload, new: Workload, renamer: RowRenamer) -> bool:
    try:
        verify_timeline(old)
        return differ_only_in_values(read_rows(old), renamer.rows(read_rows(new)))
    except InputError:  # The new rows take the place of missing or damaged ones.
        return False


def _renamed_rows(new: Workload, renamer: RowRenamer, path: Path) -> tuple[Path, Document]:
    assert new.timeline
    if renamer.is_idle:
        return new.path.with_name(new.timeline.file), {"sha256": new.timeline.sha256}
    with path.open("wb") as file, TimelineWriter(file) as writer:
        for row in renamer.rows(read_rows(new)):
            writer.write(row)
    return path, {"sha256": writer.sha256}


def _checked(text: str, path: Path, rows: Path | None) -> Workload:
    try:
        workload = parse_workload(text, path)
        for _ in read_rows(_with_rows(workload, rows)) if rows else ():
            pass
    except InputError as error:
        raise InputError(
            f"the edits and the capture do not fit together, so nothing was written: {error.what}",
            str(path),
            "undo that edit, or leave its requests out with --exclude; or import under another "
            "name, and compare with `replaykit diff`",
            error.excerpt,
        ) from None
    return workload


def _result_names(names: Mapping[str, str]) -> dict[str, str]:
    """The reports beside a workload call its steps what results do."""

    def dotted(symbol: str) -> str:
        return symbol.removeprefix("chains/").replace("/", ".")

    steps = (symbol for symbol in names if symbol.startswith(("chains/", "logins/")))
    return {dotted(step): dotted(names[step]) for step in steps if step.count("/") == 2}
