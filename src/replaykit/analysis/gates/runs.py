"""Stored runs: finding them, and keeping a verdict with one."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from replaykit.analysis.gates.decision import (
    COMPARISON_FILE,
    DECISION_FILE,
    Decision,
    load_decision,
    save_decision,
)
from replaykit.analysis.gates.gate import COMPARISON_PREFIX, gate
from replaykit.errors import InputError
from replaykit.results.lines import SAMPLES_FILE, SERIES_FILE
from replaykit.results.model import Result
from replaykit.results.store import RESULT_FILE, load_result, refuse_unfinished, save_result


def load_runs(paths: Iterable[Path]) -> list[Result]:
    """Each path is a run, or a folder of runs. A run that is named twice counts once."""
    runs = {}
    for path in paths:
        for folder in runs_in(path):
            run = load_result(folder)
            require_run(run, folder)
            runs[run.context.run_id or str(folder.resolve())] = run
    return list(runs.values())


def load_judged(path: Path) -> tuple[Result, Decision]:
    """A run or a comparison with its decision. One that has none is judged with no gate."""
    result, folder = load_result(path), folder_of(path)
    if (folder / DECISION_FILE).is_file():
        decision = load_decision(folder)
        if decision.run_id == result.context.run_id:
            return result, decision
    return result, gate(result)


def save_judged(result: Result, decision: Decision, folder: Path) -> None:
    result.verdict, result.invalid = decision.verdict, decision.invalid
    save_result(result, folder)
    save_decision(decision, folder)


def folder_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def stored_files(folder: Path) -> list[Path]:
    names = (RESULT_FILE, SERIES_FILE, SAMPLES_FILE, DECISION_FILE, COMPARISON_FILE)
    return [(folder / name).resolve() for name in names]


def require_run(result: Result, path: Path) -> None:
    """Refuse a comparison's pooled result, which cannot be judged without its baseline."""
    if result.context.run_id.startswith(COMPARISON_PREFIX):
        fix = "use its trials: compare --paired --baseline DIR/baseline --candidate DIR/candidate"
        raise InputError("this is a comparison, and not a run", str(path), fix)


def runs_in(path: Path) -> list[Path]:
    if not path.is_dir() or (path / RESULT_FILE).is_file():
        return [path]
    refuse_unfinished(path)
    found = sorted((file.parent for file in path.glob(f"*/{RESULT_FILE}")), key=_in_number_order)
    if not found:
        fix = "name a folder that replay --out wrote, or a folder of them"
        raise InputError("there is no run in this folder", str(path), fix)
    return found


def _in_number_order(path: Path) -> str:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), path.name)
