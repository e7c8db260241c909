import json
import signal
import subprocess

import jsonschema
import pytest

from replaykit.files import schema_path
from tests.support.programs import REPLAYKIT, ROOT, replaykit
from tests.support.shop import PRODUCT, running_shop


@pytest.fixture(scope="module")
def shop():
    with running_shop("retries") as running:
        yield running


def stored(path):
    document = json.loads(path.read_text())
    jsonschema.validate(document, json.loads(schema_path("experiment").read_text()))
    return document


def test_the_stored_example_fits_the_schema():
    assert stored(ROOT / "fixtures/formats/experiment-v1.json")["finding"] == "contention"


def test_a_finding_is_printed_stored_and_plotted(shop, tmp_path):
    load = ("--rate", 80, "--duration", "0.3s", "--repeats", 2, "--out", tmp_path)
    done = replaykit("experiment", "overlap", PRODUCT, "--target", shop.url, *load)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("CONTENTION  overlap experiment on browse.product")
    found = stored(tmp_path / "experiment.json")
    assert (found["finding"], found["next_experiment"]) == ("contention", "ladder")
    assert (tmp_path / "experiment.html").read_text().count("<svg") == 2


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_experiment_writes_what_it_has(shop, tmp_path, how):
    command = [*REPLAYKIT, "experiment", "ladder", PRODUCT, "--target", shop.url, "--out", tmp_path]
    command = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *command]  # As in a background job.
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        assert b"5 arms" in process.stderr.readline()
        process.send_signal(how)
        assert process.wait(60) == 130
    found = stored(tmp_path / "experiment.json")
    assert (found["interrupted"], found["finding"]) == (True, "inconclusive")


@pytest.mark.parametrize(
    ("bound", "options", "message"),
    [
        ("rate: {max: 20}", ["--rate", 50], "outside the workload's bounds"),
        ("concurrency: {max: 8}", [], "lower --overlap"),
        ("rate: any", ["--with", "product"], "--with is for the mix experiment"),
    ],
)
def test_bad_usage_sends_nothing(shop, tmp_path, bound, options, message):
    path = tmp_path / "bounded.yaml"
    path.write_text(PRODUCT.read_text().replace(f"{bound.split()[0]} any", bound))
    before = shop.state()["requests"]
    done = replaykit("experiment", "ladder", path, "--target", shop.url, *options, cwd=tmp_path)
    assert (done.returncode, shop.state()["requests"]) == (2, before)
    assert message in done.stderr
