"""Measurements of the demo shop's planted faults, so that detectors are tested without a clock.

`python -m tests.support.stored_trials` measures them again, once each. Use a quiet machine.
"""

import functools
import gzip
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from replaykit.analysis.experiments.design import Question
from replaykit.analysis.experiments.model import Arm, Experiment, Kind, Trial
from replaykit.analysis.experiments.run import run_experiment
from replaykit.cli.load_options import RunOptions
from replaykit.results.codec import encode
from replaykit.workload.load import load_workload
from tests.support.programs import replaykit
from tests.support.shop import CHECKOUT, PRODUCT, running_shop

FILE = Path(__file__).with_name("stored_trials.json.gz")
SEED = 1
FAULTS = (
    "cold_start", "periodic_pause", "drift", "bimodal", "rate_limit", "network_jitter",
    "connection_churn",
)  # fmt: skip
_PAIR = {"step": "checkout.product", "other_step": "checkout.place_order", "overlap": 4}


class Planted(NamedTuple):
    """An experiment on a shop with one fault, or none, and what it has to conclude."""

    kind: str
    fault: str
    workload: Path
    asked: dict
    expected: dict

    @property
    def name(self):
        return f"{self.kind} {self.fault}"


_NONE, _CONTENTION = {"finding": "none"}, {"finding": "contention"}
_CONFIRMED, _UNCONFIRMED = (_CONTENTION | {"confirmed": each} for each in (True, False))
_TO_16, _PRODUCT_KEY = {"overlap": 16}, {"key": "gen.product", "step": "product"}
EXPERIMENTS = (
    Planted("ladder", "", PRODUCT, _TO_16, _NONE | {"shape": "flat"}),
    Planted("ladder", "one_lock", PRODUCT, _TO_16, _CONTENTION | {"shape": "queue"}),
    Planted("ladder", "pool", PRODUCT, _TO_16, _CONTENTION | {"shape": "cliff", "allowance": 4}),
    Planted("ladder", "retries", PRODUCT, _TO_16, _CONTENTION | {"shape": "superlinear"}),
    Planted("overlap", "one_lock", CHECKOUT, {"step": "product"}, _UNCONFIRMED),
    Planted("hot-key", "record_lock", CHECKOUT, _PRODUCT_KEY, _CONFIRMED),
    Planted("hot-key", "one_lock", PRODUCT, {}, _NONE | {"next_experiment": "mix"}),
    Planted("mix", "shared_lock", CHECKOUT, _PAIR, _CONFIRMED),
    Planted("mix", "", CHECKOUT, _PAIR, _NONE),
)


@functools.cache
def _stored():
    return json.loads(gzip.decompress(FILE.read_bytes()))


def stored_experiment(planted):
    """Its trials, with no conclusion."""
    arms = [
        Arm(**arm | {"trials": [Trial(**trial) for trial in arm["trials"]]})
        for arm in _stored()["experiments"][planted.name]
    ]
    return Experiment(Kind(planted.kind), arms=arms)


def write_stored_run(fault, folder):
    """The run's files, and the shop's log as shop.log."""
    for name, text in _stored()["runs"][fault].items():
        (folder / name).write_text(text)


def measure_experiment(planted, seed=SEED):
    kind, fault, path, asked, _ = planted
    workload = load_workload(path)
    with running_shop(*filter(None, [fault])) as shop:
        inputs = [f"{name}={value}" for name, value in shop.inputs.items() if path is CHECKOUT]
        plan = RunOptions(var=inputs, random_seed=seed).plan(workload, [shop.url])
        usual = {"rate": 100, "duration_s": 0.3, "repeats": 3, "overlap": 8}
        experiment, _ = run_experiment(workload, plan, Question(kind=Kind(kind), **usual | asked))
    return experiment


def measure_run(fault, folder, seed=SEED):
    load = ("--rate", 60, "--duration", "6.5s", "--random-seed", seed)
    with running_shop(fault, log=folder / "shop.log") as shop:
        command = ("replay", PRODUCT, "--target", shop.url, *load, "--out", folder)
        replaykit(*command, env={"REPLAYKIT_RUNNER": "stored"})


def _files_of_a_run(fault):
    with tempfile.TemporaryDirectory() as name:
        measure_run(fault, folder := Path(name))
        return {n: (folder / n).read_text() for n in ("result.json", "series.jsonl", "shop.log")}


if __name__ == "__main__":
    measured = {
        "experiments": {each.name: encode(measure_experiment(each).arms) for each in EXPERIMENTS},
        "runs": {fault: _files_of_a_run(fault) for fault in FAULTS},
    }
    FILE.write_bytes(gzip.compress(json.dumps(measured).encode(), mtime=0))
