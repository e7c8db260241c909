"""How often `experiment` and `diagnose` name a fault that is planted in a live demo shop.

The tests judge one stored measurement of each case. Here a round measures every case again, on a
fresh shop and with another seed. An answer is right, wrong or undecided: an inconclusive
experiment, or a run that blames the measuring machine. healthy_target.py counts the false alarms.
"""

import argparse
import os
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from replaykit import load_result
from replaykit.analysis.diagnosis import diagnose
from tests.support.stored_trials import (
    EXPERIMENTS,
    FAULTS,
    Planted,
    measure_experiment,
    measure_run,
)

ANSWERS = ("right", "undecided", "wrong")
OUR_OWN_FAULTS = ("machine_busy", "generator_saturated")


def experiment_answer(planted: Planted, seed: int) -> str:
    experiment = measure_experiment(planted, seed)
    if all(getattr(experiment, name) == value for name, value in planted.expected.items()):
        return "right"
    return "undecided" if experiment.finding == "inconclusive" else "wrong"


def diagnosis_answer(fault: str, seed: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        measure_run(fault, Path(folder), seed)
        causes = diagnose([load_result(Path(folder))]).causes
    first = causes[0].cause if causes else ""
    if first == fault:
        return "right"
    return "undecided" if first in OUR_OWN_FAULTS else "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10, help="each takes about two minutes")
    rounds = parser.parse_args().rounds
    answers: dict[str, Counter[str]] = defaultdict(Counter)
    for seed in range(2, 2 + rounds):  # The stored trials have seed 1.
        for planted in filter(lambda each: each.fault, EXPERIMENTS):
            answers[planted.name][experiment_answer(planted, seed)] += 1
        for fault in FAULTS:
            answers[f"diagnose {fault}"][diagnosis_answer(fault, seed)] += 1
    answers["all"] = sum(answers.values(), Counter())
    print(f"{'case':28}", *(f"{answer:>9}" for answer in ANSWERS))
    for case, counts in answers.items():
        print(f"{case:28}", *(f"{counts[answer]:9}" for answer in ANSWERS))
    print(f"load average {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
