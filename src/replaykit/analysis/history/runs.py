"""Stored runs, each reduced to the few figures that a history needs."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Final

from replaykit.analysis.compare.comparability import conditions_of
from replaykit.analysis.gates.decision import DECISION_FILE, OverrideRecord, load_decision
from replaykit.analysis.gates.limits import scopes_of
from replaykit.analysis.gates.policy import PERCENTILES, samples_needed
from replaykit.analysis.gates.validity import own_faults
from replaykit.analysis.history.model import RunId
from replaykit.errors import InputError
from replaykit.results.model import Result
from replaykit.results.store import RESULT_FILE, UNFINISHED_FILE, load_result

MAX_RUNS: Final = 10_000
_RUNNER_DATABASE: Final = "runner.db"


@dataclass(frozen=True)
class PastRun:
    id: RunId
    at: datetime
    workload: str
    conditions: dict[str, str]
    figures: dict[tuple[str, str], float]  # By step and metric; none if it is not evidence.
    overrides: list[OverrideRecord]  # Those that applied.


def read_runs(
    places: Sequence[Path],
    branch: str | None,
    labels: Sequence[str],
    on_run: Callable[[int, int], None] | None = None,
) -> tuple[list[PastRun], Counter[str]]:
    """Oldest first, and how many are no part of a trend, by reason."""
    left_out: Counter[str] = Counter()
    files = [*{file.resolve(): file for place in places for file in _files(place)}.values()]
    if len(files) > MAX_RUNS:
        raise InputError(f"history takes at most {MAX_RUNS:,} runs", fix="name fewer folders")
    runs: dict[tuple[str, ...], PastRun] = {}
    for done, file in enumerate(files, 1):
        if on_run:
            on_run(done, len(files))
        if file.name == UNFINISHED_FILE:
            left_out["unfinished"] += 1
            continue
        result = load_result(file)
        context = result.context
        key = context.run_id or str(file), context.started_at, context.commit
        if key in runs:
            left_out["a copy of another"] += 1
        elif branch is not None and context.branch != branch:
            left_out["on another branch"] += 1
        else:
            runs[key] = _reduced(result, file, labels)
            if not runs[key].figures:
                left_out["invalid or cut short"] += 1
    if not runs:
        what = "there is no finished run" + (" of that branch" if branch else "")
        raise InputError(what, str(places[0]), "check the folders, and any --branch")
    return sorted(runs.values(), key=lambda run: run.at), left_out


def _files(place: Path) -> list[Path]:
    if place.name == _RUNNER_DATABASE and place.is_file():
        place = place.with_name("runs")  # The database lists runs, and their figures lie here.
    if not place.is_dir():
        return [place]
    if not (found := [*_under(place)]):
        fix = "name a folder that replay --out wrote, a folder of them, or a runner's --data"
        raise InputError("there is no run in this folder", str(place), fix)
    return found


def _under(place: Path) -> Iterator[Path]:
    """A comparison counts as one run, its candidate's, so the search ends at the first result."""
    seen = set()
    for folder, inner, names in os.walk(place, onerror=_refuse, followlinks=True):
        inner.sort()
        name = next((name for name in (RESULT_FILE, UNFINISHED_FILE) if name in names), None)
        if name or os.path.realpath(folder) in seen:
            inner.clear()
        seen.add(os.path.realpath(folder))
        if name:
            yield Path(folder, name)


def _refuse(error: OSError) -> None:
    what = f"cannot read the folder: {error.strerror}"
    raise InputError(what, str(error.filename), "check its permissions")


def _reduced(result: Result, file: Path, labels: Sequence[str]) -> PastRun:
    context, overrides = result.context, []
    try:
        at = datetime.fromisoformat(context.started_at)
    except ValueError:
        if result.measured.total.sent:
            what = "the result does not say when its run began"
            raise InputError(what, str(file), "remove it, or replay again") from None
        at = datetime.fromtimestamp(file.stat().st_mtime, UTC)  # It was stopped before it began.
    if file.with_name(DECISION_FILE).is_file():
        decision = load_decision(file.parent)
        if decision.run_id == context.run_id:
            overrides = [each for each in decision.overrides if each.state == "applied"]
    is_evidence = not (result.stopped or own_faults(result))
    return PastRun(
        RunId(context.run_id, context.commit, context.started_at, result.verdict),
        at if at.tzinfo else at.replace(tzinfo=UTC),
        context.workload,
        {name: value for name, value in conditions_of(context, labels).items() if value},
        dict(_figures(result)) if is_evidence else {},
        overrides,
    )


def _figures(result: Result) -> Iterator[tuple[tuple[str, str], float]]:
    for step, stats in scopes_of(result.measured).items():
        # The median is shown however few the requests: its noise is measured between runs.
        if count := stats.latency.count:
            yield (step, "p50"), stats.latency.percentile(PERCENTILES["p50"])
            yield (step, "errors"), stats.error_rate
        if count >= samples_needed("p95"):
            yield (step, "p95"), stats.latency.percentile(PERCENTILES["p95"])
