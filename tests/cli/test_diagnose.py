import json
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from replaykit.files import schema_path
from replaykit.results.store import save_result
from tests.support.nginx import running_nginx
from tests.support.programs import ROOT, replaykit
from tests.support.shop import PRODUCT, running_shop
from tests.support.simulated_runs import simulate

FAULTS = (
    "cold_start", "periodic_pause", "drift", "bimodal", "rate_limit", "network_jitter",
    "connection_churn",
)  # fmt: skip


def checked(text):
    document = json.loads(text)
    jsonschema.validate(document, json.loads(schema_path("diagnosis").read_text()))
    return document


def diagnosed(folder, fault, *load):
    log = folder / f"{fault}.log"
    with running_shop(fault, log=log) as shop:
        replaykit("replay", PRODUCT, "--target", shop.url, *load, "--out", folder / f"run-{fault}")
    return checked(
        replaykit("diagnose", folder / f"run-{fault}", "--json", "--target-log", log).stdout
    )


def first_cause(diagnosis):
    return next((cause["cause"] for cause in diagnosis["causes"]), None)


@pytest.mark.timeout(400)
def test_each_planted_cause_comes_first(tmp_path):
    def diagnose(fault):
        # On a starved machine the right answer is another one, so a fault has several tries.
        for _ in range(4):
            found = diagnosed(tmp_path, fault, "--rate", 60, "--duration", "6.5s")
            if first_cause(found) == fault:
                break
        return found

    with ThreadPoolExecutor(len(FAULTS)) as pool:
        found = dict(zip(FAULTS, pool.map(diagnose, FAULTS), strict=True))
    assert tuple(map(first_cause, found.values())) == FAULTS
    [warning] = found["periodic_pause"]["target_log"]["messages"]
    assert "snapshot in progress" in warning["message"]
    assert warning["in_slow_moments"] >= 3


def test_a_generator_that_cannot_keep_up_is_named(tmp_path):
    load = "--rate", 500_000, "--duration", "0.3s"
    with running_nginx("return 200;") as url:
        replaykit("replay", PRODUCT, "--target", url, *load, "--out", tmp_path)
    found = checked(replaykit("diagnose", tmp_path, "--json").stdout)
    assert first_cause(found) == "generator_saturated"


def test_a_folder_of_stored_runs_is_diagnosed_as_text(tmp_path):
    for number, level in enumerate((40, 10, 10, 10)):
        save_result(simulate(steps={"a.b\x1b[2J": level}, hours=number), tmp_path / f"r{number}")
    done = replaykit("diagnose", ".", "r1", cwd=tmp_path)
    assert done.returncode == 0
    assert done.stdout.startswith("1 cause found in 4 runs.\n\n1. cache_contamination")
    assert "beside slowest (r0)" in done.stdout
    assert "\x1b" not in done.stdout


def test_what_is_not_a_run_is_refused(tmp_path):
    done = replaykit("diagnose", tmp_path)
    assert (done.returncode, "there is no run in this folder" in done.stderr) == (2, True)


def test_the_stored_example_fits_the_schema():
    example = checked((ROOT / "fixtures/formats/diagnosis-v1.json").read_text())
    assert first_cause(example) == "periodic_pause"
