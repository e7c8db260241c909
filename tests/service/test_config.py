"""The configuration, and what it lets a submission do."""

import json

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from replaykit.errors import InputError
from replaykit.files import schema_path
from replaykit.service.runner.config import json_schema, load_config
from replaykit.service.runner.job import job_environment
from replaykit.service.runner.openapi import read_submission
from replaykit.service.runner.plan import check_scenarios, plan_run
from replaykit.service.runs import Refusal, Submission
from replaykit.workload.units import parse_duration
from tests.support.programs import ROOT
from tests.support.runner import API_KEY, write_config

EXAMPLE = ROOT / "fixtures" / "formats" / "runner-config-v1.yaml"
TARGET = "http://127.0.0.1:9"  # Nothing here sends a request.


@pytest.fixture(autouse=True)
def _secret(monkeypatch):
    monkeypatch.setenv("STAGING_KEY", API_KEY)


def plan(path, scenario="once", **fields):
    return plan_run(load_config(path), Submission(scenario, "staging", **fields))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_version_1_configuration_opens_and_fits_the_published_schema():
    config = load_config(EXAMPLE)
    assert config.environments["staging"].ceilings.duration == 7200
    assert (config.limits.lease, config.scenarios["endurance"].samples) == (90, False)
    published = json.loads(schema_path("runner-config").read_text())
    assert published == json.loads(json_schema())
    jsonschema.validate(yaml.safe_load(EXAMPLE.read_text()), published)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("replaykit_runner: 1", "replaykit_runner: 2\nnew: key", "upgrade replaykit"),
        ("replaykit_runner: 1", "replaykit: 1", "not a replaykit runner"),
        ("ceilings:", "ceiling:", 'did you mean "ceilings"'),
        ("environments: [staging]", "environments: [stagign]", 'did you mean "staging"'),
        ("shop: https://", "shop: https://ann:SECRET@", "one with a password"),
        ("{env: STAGING_PASSWORD}", "SECRET", "must be a mapping"),
        ("[--telemetry", "[--var=password=SECRET, --telemetry", "the runner decides --var"),
        ("[--telemetry", "[--rate=9999, --telemetry", "the runner decides --rate"),
    ],
)
def test_a_mistake_is_explained_without_its_secret(tmp_path, old, new, message):
    path = tmp_path / "runner.yaml"
    path.write_text(EXAMPLE.read_text())
    edit(path, old, new.replace("SECRET", API_KEY))
    with pytest.raises(InputError, match=message) as raised:
        load_config(path)
    assert API_KEY not in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"targets": {"other": TARGET}}, "the service app has no target"),
        ({"targets": {"app": "redis://127.0.0.1"}}, "needs a http:// target"),
        ({"inputs": {}}, "the input key has no value"),
        ({"inputs": {"key": {"env": "NOT_SET_ANYWHERE"}}}, "NOT_SET_ANYWHERE holds no value"),
        ({"ceilings": {"rate": 19, "concurrency": 1, "duration": "1h"}}, "long on staging: rate"),
        ({"scenarios": {"lost": {"workload": "lost.yaml"}}}, "cannot read the workload"),
    ],
)
def test_a_scenario_that_could_not_run_is_found_at_the_start(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        check_scenarios(load_config(write_config(tmp_path, TARGET, **settings)))


def test_a_job_gets_only_the_inputs_of_its_workload(tmp_path, monkeypatch):
    (tmp_path / "key.txt").write_text("from a file\r\n")
    inputs = {"key": {"file": "key.txt"}, "unused": {"value": "x"}}
    for name in ("REPLAYKIT_RUNNER_TOKEN", "REPLAYKIT_VAR_STRAY", "GITHUB_SHA"):
        monkeypatch.setenv(name, API_KEY)
    environment = job_environment(plan(write_config(tmp_path, TARGET, inputs=inputs)).variables)
    assert environment["REPLAYKIT_VAR_KEY"] == "from a file"
    assert "REPLAYKIT_VAR_UNUSED" not in environment
    assert API_KEY not in environment.values()


def test_a_target_may_come_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("APP_URL", TARGET)
    planned = plan(write_config(tmp_path, TARGET, targets={"app": {"env": "APP_URL"}}))
    assert planned.variables["REPLAYKIT_TARGET"] == f"app={TARGET}"
    assert TARGET not in " ".join(planned.arguments)


@pytest.mark.parametrize("fields", [{"concurrency": 5}, {"duration": "1m"}])
def test_leaving_out_the_rate_is_no_way_round_its_ceiling(tmp_path, fields):
    path = write_config(tmp_path, TARGET)
    with pytest.raises(Refusal, match="rate ceiling"):
        plan(path, **fields)
    assert "--rate=5" in plan(path, rate=5, **fields).arguments


@pytest.mark.parametrize(
    ("load", "message"),
    [
        ("rate: 10, duration: 2m, burst: {size: 991, every: 1m}", "rate 1001 with its bursts"),
        ("duration: 2m, burst: {size: 200, every: 100ms}", "rate 2000 with its bursts"),
        ("rate: 10, duration: 2m, warmup: 1h", "with its warm-up is over"),
    ],
)
def test_bursts_and_the_warm_up_count_against_the_ceilings(tmp_path, load, message):
    path = write_config(tmp_path, TARGET)
    edit(tmp_path / "ping.yaml", "rate: 20, duration: 2m", load)
    with pytest.raises(Refusal, match=message):
        plan(path, "long")


def test_an_open_loop_is_capped_at_the_concurrency_ceiling(tmp_path):
    path, workload = write_config(tmp_path, TARGET), tmp_path / "ping.yaml"
    assert "--concurrency=50" in plan(path, "long").arguments
    edit(workload, "concurrency: any", "concurrency: [8, 40, 80]")
    assert "--concurrency=40" in plan(path, "long").arguments
    edit(workload, "concurrency: [8, 40, 80]", "concurrency: {max: 7}")
    assert "--concurrency=7" in plan(path, "long").arguments
    (tmp_path / "users.csv").write_text("name\nann\nbo\n")
    seed = "seed:\n  user: {file: users.csv, columns: {name: string}, use: exclusive}\n"
    edit(workload, "input:\n", f"{seed}input:\n")
    assert "--concurrency=2" in plan(path, "long").arguments
    edit(workload, "  concurrency: {max: 7}\n", "")
    with pytest.raises(Refusal, match="hold concurrency"):
        plan(path, "long")


def test_a_workload_that_changes_on_disk_is_checked_again(tmp_path):
    path = write_config(tmp_path, TARGET)
    before = plan(path, "long", commit="a").conditions
    assert plan(path, "long", commit="b").conditions == before
    assert plan(path, "long", rate=21).conditions != before
    edit(tmp_path / "ping.yaml", "GET /ping", "GET /ping/again")
    assert plan(path, "long").conditions != before
    edit(tmp_path / "ping.yaml", "rate: 20, duration: 2m", "stages: [{rate: 1001, duration: 1s}]")
    with pytest.raises(Refusal, match="ceiling of 1000"):
        plan(path, "long")


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("config")
    return load_config(write_config(folder, TARGET, inputs={"key": {"value": "k"}}))


@given(
    st.fixed_dictionaries(
        {},
        optional={
            "rate": st.floats(0, 600) | st.floats() | st.integers(),
            "concurrency": st.integers(0, 60) | st.floats(),
            "duration": st.from_regex(r"[0-9]{1,3}(\.[0-9]{1,9})?(ms|s|m)", fullmatch=True),
            "commit": st.text(max_size=8) | st.just("--target=elsewhere"),
        },
    )
)
def test_any_submission_is_refused_or_stays_within_the_configuration(config, fields):
    body = json.dumps({"scenario": "long", "environment": "staging", **fields}).encode()
    submission = None
    try:
        planned = plan_run(config, submission := read_submission(body))
    except Refusal as refusal:
        assert refusal.status == (422 if submission else 400)
        return
    options = dict(word.partition("=")[::2] for word in planned.arguments)
    assert "--target" not in options
    assert planned.variables["REPLAYKIT_TARGET"] == f"app={TARGET}"
    assert 0 < float(options.get("--rate", 20)) <= 500
    assert 0 < int(options.get("--concurrency", 1)) <= 50
    assert 0 < parse_duration(options.get("--duration", "2m")) <= 300
