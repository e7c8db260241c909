"""A shrink, for the terminal."""

from __future__ import annotations

from dataclasses import asdict

from replaykit.analysis.figures import number, quantity
from replaykit.analysis.shrink.model import Shrink, ShrinkTrial
from replaykit.reports.terminal import verdict_label
from replaykit.reports.text import Table, aligned, paragraphs, printable, wrapped
from replaykit.workload.units import counted

FILE = "shrink.json"


def progress_line(position: int, trial: ShrinkTrial) -> str:
    size = f"{counted(trial.size.steps, 'step')}, {counted(trial.size.requests, 'request')}"
    phase = "baseline" if trial.on_baseline else trial.phase
    return printable(f"trial {position:<2} {phase:8} {size:25} {trial.outcome:7}  {trial.reason}")


def render(shrink: Shrink, colour: bool = False) -> str:
    is_answer = shrink.verdict == "passed" or shrink.finding == "nothing_to_shrink"
    label = shrink.finding.replace("_", " ").upper()
    head = f"{label if is_answer else verdict_label(shrink.verdict, colour)}  "
    lead = filter(None, [*shrink.reasons, shrink.explanation])
    blocks = [[head + printable(shrink.workload), *(wrapped(line, "  ") for line in lead)]]
    if shrink.files:
        effort = f"{counted(len(shrink.trials), 'trial')} in {number(round(shrink.seconds))} s"
        written = [*(f"wrote {printable(file)}" for file in shrink.files), effort]
        blocks += [[*aligned(_steps(shrink))], [*aligned(_sizes(shrink))], written]
    blocks.append([wrapped(warning, "note: ") for warning in shrink.warnings])
    return paragraphs(blocks)


def _steps(shrink: Shrink) -> Table:
    rows = [
        [
            each.step,
            each.role.replace("_", " "),
            *(quantity(rate, "per_s") for rate in (each.rate_before, each.rate)),
        ]
        for each in shrink.steps
    ]
    return Table(["step", "role", "before", "after"], rows, range(2, 4))


def _sizes(shrink: Shrink) -> Table:
    before, after, rule = asdict(shrink.before), asdict(shrink.after), shrink.rule
    rows = [[name, number(count), number(after[name])] for name, count in before.items() if count]
    observed = (quantity(value, rule.unit) for value in (rule.observed, shrink.observed))
    rows.append([f"{rule.rule} (limit {quantity(rule.limit, rule.unit)})", *observed])
    return Table(["", "before", "after"], rows, range(1, 3))
