"""One import with some repairs, in a private folder, and how its workload did on the target."""

from __future__ import annotations

import shutil
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from replaykit.compiler.emit.delivery import deliver
from replaykit.compiler.emit.output import Output
from replaykit.compiler.pipeline import Imported, Workings
from replaykit.replay.plan import Plan
from replaykit.trial.differences import ReplyDifference, differences
from replaykit.trial.iterations import ITERATIONS, Iterations, impatient, run_iterations
from replaykit.trial.sample import sampled
from replaykit.workload.model import Workload
from replaykit.workload.tables import data_path
from replaykit.workload.walk import body_files

# Checks the targets and the inputs, and reads the data files.
Planner = Callable[[Workload], Plan]


@dataclass
class Attempt:
    imported: Imported
    tried: Workload  # The workload itself, or a sample of its timeline.
    plan: Plan
    iterations: Iterations = field(init=False)
    found: list[list[ReplyDifference]] = field(init=False)  # For each iteration.

    @property
    def workings(self) -> Workings:
        assert self.imported.workings
        return self.imported.workings

    def run(self, patience: Mapping[str, float]) -> None:
        """`patience` shortens the deadlines of some polling steps, by name."""
        self.iterations = run_iterations(impatient(self.tried, patience), self.plan, self.workings)
        explainer, is_crowd = self.workings.explainer, self.imported.plan.is_incident
        self.found = [differences(each, explainer, is_crowd) for each in self.iterations.played]

    def differences(self) -> list[tuple[int, ReplyDifference]]:
        """Each difference with its iteration: the certain ones first, and then the earliest."""
        found = [(number, each) for number, own in enumerate(self.found) for each in own]
        return sorted(found, key=lambda pair: (not pair[1].is_certain, pair[1].line, pair[0]))

    def successes(self, without: ReplyDifference | None = None) -> Counter[int]:
        """For each line, in how many iterations it succeeded without that difference."""
        counts: Counter[int] = Counter()
        for played, found in zip(self.iterations.played, self.found, strict=True):
            differing = {each.line for each in found if each.is_certain or each == without}
            counts.update(n for n, p in played.items() if not p.failure and n not in differing)
        return counts

    def improves_on(self, other: Attempt, difference: ReplyDifference) -> bool:
        """Whether the difference is gone, at no cost to any request that worked."""
        if self.iterations.is_set_up != other.iterations.is_set_up:
            return self.iterations.is_set_up
        mine, theirs, line = self.successes(difference), other.successes(), difference.line
        if any(mine[each] < ITERATIONS for each, count in theirs.items() if count == ITERATIONS):
            return False
        if difference.is_certain:
            return mine[line] > theirs[line]
        has_fewer = len(self.differences()) < len(other.differences())
        return mine[line] == ITERATIONS and (has_fewer or bool(difference.stale))

    def publish(self, output: Output, update: bool) -> Imported:
        """Write the files that were tried in the user's folder."""
        workload, merged, lost = deliver(self.workings.product, output, update)
        return replace(self.imported, workload=workload, workings=None, merged=merged, lost=lost)


def prepare(imported: Imported, lines: set[int] | None, home: Path, planner: Planner) -> Attempt:
    """Make an attempt ready to run, on the sampled `lines` if it is a timeline.

    `home` is the workload's final path. The user's data files are copied from beside it.
    """
    workload = imported.workload
    at_home = replace(workload, path=home)
    for name in {*body_files(workload), *(seed.file for seed in workload.seeds.values())}:
        if (source := data_path(at_home, name)).is_file():
            (copy := data_path(workload, name)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
    tried = workload if lines is None else sampled(workload, lines)
    return Attempt(imported, tried, planner(tried))
