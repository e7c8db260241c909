"""Imports, runs, repairs and runs again, until the workload works or a bound is reached."""

from __future__ import annotations

import contextlib
import itertools
import os
import secrets
import shutil
import sys
import time
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from replaykit.bulk.spill import spilling
from replaykit.compiler.emit.delivery import check_output
from replaykit.compiler.emit.output import Output
from replaykit.compiler.pipeline import Imported, ImportOptions, Progress, import_captures
from replaykit.errors import InputError
from replaykit.files import write_file
from replaykit.replay.session.probe import NOT_AS_MEANT
from replaykit.sanitize.outlet import Cleared
from replaykit.trial.attempt import Attempt, Planner, prepare
from replaykit.trial.differences import ReplyDifference
from replaykit.trial.iterations import ITERATIONS
from replaykit.trial.outcome import Problem, notes_on, problems_of
from replaykit.trial.repairs import Proposer, Repair
from replaykit.trial.rules_file import RulesFile
from replaykit.trial.sample import MAX_ROWS, choose_lines
from replaykit.trial.vocabulary import Vocabulary

MAX_RUNS: Final = 30
MAX_SECONDS: Final = 180  # No further repair is tried this long after the first run.
_TRIES_IF_CERTAIN: Final = 8  # Proposals that are run for one difference.
_TRIES_IF_DOUBTFUL: Final = 2  # For one that may come from the target's own data.
_DOUBTFUL_TRIED: Final = 3  # After this many of those resist repair, no more are tried.
# A poll that once ran out its deadline gets only this share of it in later runs.
_SHARE_OF_A_DEADLINE: Final = 0.2
# Kinds of failure that a wrong value can cause.
_REPAIRABLE: Final = ("expect_mismatch", "capture_missing", "bad_value", NOT_AS_MEANT)
_STDIN: Final = Path("-")


@dataclass(frozen=True)
class Tried:
    """An import that was run on a target: the repairs that stayed, and the problems left."""

    imported: Imported
    runs: int  # Each has two iterations.
    repairs: Sequence[str]
    rules: Path | None  # Where they were written.
    problems: Sequence[Problem]  # What could not be repaired.
    notes: Sequence[str]

    @property
    def ran(self) -> bool:
        """Whether the workload, as it was written, ran on the target."""
        return not self.problems


def import_with_trial(
    captures: Sequence[Path],
    output: Path,
    options: ImportOptions,
    planner: Planner,
    progress: Progress | None = None,
) -> Tried:
    """Bad input raises InputError, and then nothing has been sent or written."""
    files = Output(output)
    update = options.update
    check_output(files, options.force, update)
    rules = RulesFile(files.rules)
    # With one key, a stand-in is the same in every attempt.
    options = replace(options, key=options.key or secrets.token_bytes(32))
    with spilling() as spill:
        captures = [_rereadable(path, spill.folder) for path in captures]
        examples = [_rereadable(path, spill.folder) for path in options.examples]
        options = replace(options, examples=examples)
        trial = _Trial(captures, output, options, rules, spill.folder, planner, progress)
        trial.repair()
        best, made = trial.best, trial.made
        imported = best.publish(files, update)
    if trial.cleared_rules:
        files.write_rules(trial.cleared_rules)
    notes = [*notes_on(best), *trial.notes]
    if imported.merged:
        notes.append("what ran is the new import, without the edits that it was then merged with")
    tried = best.imported.workload if imported.merged else imported.workload
    problems = problems_of(best, replace(tried, path=output), trial.worked_once)
    return Tried(
        imported, trial.runs, made.messages, files.rules if made.rules else None, problems, notes
    )


def _rereadable(path: Path, folder: Path) -> Path:
    """Copy a pipe to a file, since each attempt reads the capture again."""
    if path != _STDIN and not (os.access(path, os.R_OK) and path.is_fifo()):
        return path
    copy = folder / ("stdin" if path == _STDIN else f"pipe-{path.name}")
    with (
        contextlib.nullcontext(sys.stdin.buffer) if path == _STDIN else path.open("rb") as pipe,
        copy.open("ab") as file,
    ):
        shutil.copyfileobj(pipe, file)
    return copy


def _with_imports_options(text: str) -> str:
    """Reword an error of `replay` with the names that its options have in `import`."""
    return text.replace("--target", "--try").replace("--host", "--try-host")


class _Trial:
    def __init__(
        self,
        captures: Sequence[Path],
        output: Path,
        options: ImportOptions,
        rules: RulesFile,
        folder: Path,
        planner: Planner,
        progress: Progress | None,
    ) -> None:
        self._captures, self._output, self._options, self._rules = captures, output, options, rules
        self._folders = (folder / f"attempt-{number}" for number in itertools.count(1))
        self._planner, self._progress = planner, progress
        self._lines: set[int] | None = None  # The sample, if the workload is a timeline.
        self._patience: dict[str, float] = {}
        self.runs = 0
        self.made = Repair((), ())
        self.cleared_rules: Cleared | None = None  # The file of rules, with those repairs.
        self.notes: list[str] = []
        self.worked_once: set[int] = set()
        self.best = self._first_attempt()
        self._run(self.best)
        self._deadline = time.monotonic() + MAX_SECONDS
        self._vocabulary = Vocabulary(self.best.tried, self.best.plan)

    def _first_attempt(self) -> Attempt:
        imported = self._import(self.made, range(1, MAX_ROWS + 1))
        if imported.workload.timeline:
            self._lines = choose_lines(imported.workload)
            if max(self._lines) > MAX_ROWS:
                imported = self._import(self.made, self._lines)
        try:
            return prepare(imported, self._lines, self._output, self._planner)
        except InputError as error:  # The private folder means nothing to the user.
            where = error.where.replace(
                str(imported.workload.path.parent), str(self._output.parent)
            )
            is_unwritten = where.partition(":")[0].endswith(self._output.name)
            texts = error.what, "--try" if is_unwritten else where, error.fix
            raise InputError(*map(_with_imports_options, texts)) from None

    def _import(self, repair: Repair, watched: Container[int]) -> Imported:
        (folder := next(self._folders)).mkdir()
        private = Output(folder / self._output.name)
        if repair.rules or self._rules.exists:
            write_file(private.rules, self._rules.with_rules(repair.rules))
        options = replace(self._options, force=True, update=False)
        merges_into = self._output if self._options.update else None
        return import_captures(
            self._captures, private.workload, options, self._progress, watched, merges_into
        )

    def _clear_rules(self, imported: Imported, repair: Repair) -> Cleared:
        assert imported.outlet
        text, before = self._rules.with_rules(repair.rules), self._rules.with_rules(())
        return imported.outlet.clear(text, "the rules", [before])

    def _run(self, attempt: Attempt) -> None:
        self.runs += 1
        if self._progress:
            self._progress(f"trying, run {self.runs}", 0, 0)
        attempt.run(self._patience)

    def _has_room(self) -> bool:
        return self.runs < MAX_RUNS and time.monotonic() < self._deadline

    def repair(self) -> None:
        """Mend each difference in turn. One is given up when its proposals run out."""
        given_up: set[tuple[str, str]] = set()
        while found := next(self._open_differences(given_up), None):
            if not self._has_room():
                bound = f"{MAX_RUNS} runs or {MAX_SECONDS} s"
                self.notes.append(
                    f"the trial stopped at its bound of {bound}; another goes on from here"
                )
                return
            number, difference, key = found
            if not self._repair_one(number, difference):
                given_up.add(key)

    def _open_differences(
        self, given_up: set[tuple[str, str]]
    ) -> Iterator[tuple[int, ReplyDifference, tuple[str, str]]]:
        """Each difference that is still worth trying, with its iteration and a key.

        The key is equal for the same difference in other rows of the step.
        """
        has_doubted_enough = sum(kind == "doubtful" for _, kind in given_up) >= _DOUBTFUL_TRIED
        for number, difference in self.best.differences():
            played = self.best.iterations.played[number][difference.line]
            kind = difference.stale or ("certain" if difference.is_certain else "doubtful")
            if (played.step, kind) in given_up or (kind == "doubtful" and has_doubted_enough):
                continue
            if not played.failure or played.failure.kind in _REPAIRABLE or played.never_finished:
                yield number, difference, (played.step, kind)

    def _repair_one(self, number: int, difference: ReplyDifference) -> bool:
        """Try the proposals for one difference. False means that it should be given up."""
        best, line = self.best, difference.line
        played = best.iterations.played[number]
        if played[line].never_finished and (until := played[line].model.until):
            self._patience.setdefault(played[line].step, until.within * _SHARE_OF_A_DEADLINE)
        is_sometimes = best.successes(difference)[line] > 0
        if is_sometimes and number > 0:
            self.worked_once.add(line)
        proposer = Proposer(best.workings, played, difference, line in self.worked_once)
        tries = _TRIES_IF_CERTAIN if difference.is_certain else _TRIES_IF_DOUBTFUL
        proposals = list(itertools.islice(proposer.proposals(self._vocabulary), tries))
        if proposals and is_sometimes:
            # Any rule would seem to cure a difference that comes and goes by itself.
            self._run(again := replace(best))
            if again.successes(difference)[line] >= (ITERATIONS if difference.is_certain else 1):
                return False
        for repair in itertools.takewhile(lambda _: self._has_room(), proposals):
            # A rule that the final scan refuses is no repair.
            with contextlib.suppress(InputError):
                imported = self._import(self.made + repair, self._lines or range(1, MAX_ROWS + 1))
                rules = self._clear_rules(imported, self.made + repair)
                self._run(attempt := prepare(imported, self._lines, self._output, self._planner))
                if attempt.improves_on(best, difference):
                    self.best, self.made = attempt, self.made + repair
                    self.cleared_rules = rules
                    return True
        return not self._has_room()  # If the bound cut it short, the caller finds that and says so.
