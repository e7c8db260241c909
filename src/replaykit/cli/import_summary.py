"""What `import` shows while it works, and when it is done."""

from __future__ import annotations

import contextlib
import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from replaykit.compiler.emit.delivery import listed
from replaykit.compiler.pipeline import Imported, Progress
from replaykit.merge.outcome import Merged
from replaykit.protocols.registry import protocol_named
from replaykit.sanitize.outlet import Cleared
from replaykit.sanitize.review import review_lines
from replaykit.workload.model import Workload
from replaykit.workload.review.summary_text import printable
from replaykit.workload.units import counted

if TYPE_CHECKING:
    from replaykit.trial.loop import Tried

_PROBLEMS_SHOWN = 10
_FIELDS_SHOWN = 12


@contextlib.contextmanager
def import_progress() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("reading", total=None)

        def update(stage: str, done: int, total: int) -> None:
            bar.update(task, description=stage, completed=done if total else 0, total=total or None)

        yield update


def _reasons(counts: Counter[str]) -> list[str]:
    return [f"  {n:>9,}  {why.replace('_', ' ')}" for why, n in (+counts).most_common()]


def _update_lines(merged: Merged, workload: Workload) -> list[str]:
    done = {
        "added": merged.added,
        "changed": merged.changed,
        "removed": merged.removed,
        "marked as gone": merged.gone,
        "in conflict, and left as it was": merged.conflicts,
    }
    lines = [f"  {what}: {listed(places)}" for what, places in done.items() if places]
    lines.insert(0, "Update" if lines else "Update: nothing has changed")
    if not merged.had_base:
        lines.append("  There was no base to tell edits by, so each difference is a conflict.")
    marks = (workload.where(line) for line in merged.open_conflicts)
    return [*lines, *(f"conflict: {where}: settle it, and delete the comment" for where in marks)]


def show(message: Cleared) -> None:
    print(message.text)


def summary(imported: Imported, tried: Tried | None = None) -> Cleared:
    """It may repeat the names of files, which the user typed."""
    assert imported.outlet
    lines = [*_import_lines(imported), *(["", *_trial_lines(tried)] if tried else [])]
    typed = [*imported.account.files, str(imported.workload.path)]
    return imported.outlet.mask("\n".join(lines), typed)


def _import_lines(imported: Imported) -> list[str]:
    stats, workload = imported.account, imported.workload
    steps = sum(1 for _ in workload.steps())
    lines = [
        f"Seen {stats.seen:,} ({', '.join(stats.formats)}): kept {stats.kept:,}, "
        f"left out {stats.left_out.total():,}",
        *_reasons(stats.left_out),
    ]
    if +stats.caveats:
        lines += "Kept, but cut or guessed", *_reasons(stats.caveats)
    if stats.clock:
        clock = (f"{key} {value}".replace("_", " ") for key, value in stats.clock.items())
        lines.append(f"Clock: {', '.join(clock)}")
    if imported.sessions_by:
        lines.append(f"Sessions: inferred from {'; '.join(imported.sessions_by)}")
    lines += "", *review_lines(imported.review, _FIELDS_SHOWN), ""
    lines += (f"warning: {warning}" for warning in stats.warnings)
    if imported.lost:
        lines.append(printable(f"warning: --force discarded {listed(imported.lost)}"))
    if imported.merged:
        lines += map(printable, _update_lines(imported.merged, workload))
    given = {name for login in workload.logins.values() for name in login.gives}
    needed = [n for n, each in workload.inputs.items() if not each.optional and n not in given]
    inputs = "".join(f" --var {name}=..." for name in needed)
    if workload.logins and imported.people > 1:
        lines.append(f"Logins: {', '.join(workload.logins)}. users.csv needs: {', '.join(needed)}")
        inputs = " --accounts users.csv"
    if workload.records:
        kinds = (f"{name} ({kind.count or 0:,})" for name, kind in workload.records.items())
        lines.append(f"Records that the target will supply: {', '.join(kinds)}")
    protocols = dict.fromkeys(service.protocol for service in workload.services.values())
    urls = (protocol_named(name).target_example or f"{name}://HOST:PORT" for name in protocols)
    targets = " ".join(f"--target {url}" for url in urls)
    sessions = counted(imported.sessions, "session")
    people = counted(imported.people, "person", "people")
    return [
        *lines,
        f"Wrote {workload.path}: {counted(steps, 'step')}, {sessions}, {people}. To replay it:",
        f"  replaykit replay {shlex.quote(str(workload.path))} {targets}{inputs}",
    ]


def _trial_lines(tried: Tried) -> list[str]:
    lines = [f"Trial: {counted(tried.runs, 'run')} of two iterations"]
    lines += (f"  repaired {repair}" for repair in tried.repairs)
    lines += (f"  note: {note}" for note in tried.notes)
    for problem in tried.problems[:_PROBLEMS_SHOWN]:
        first, *rest = problem.lines()
        lines += f"  not repaired {first}", *(f"  {line}" for line in rest)
    if len(tried.problems) > _PROBLEMS_SHOWN:
        lines.append(f"  and {len(tried.problems) - _PROBLEMS_SHOWN} more")
    if tried.rules:
        lines.append(f"Wrote the repairs to {tried.rules}. The next import needs no trial.")
    if tried.ran:
        lines.append("The workload ran on the target.")
    else:
        lines.append("The workload was written, but did not run on the target.")
    return [printable(line) for line in lines]
