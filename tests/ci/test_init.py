"""replaykit init, on the demo shop."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from replaykit import InputError, Load, Tls, gate, init_workload, load_workload, policy_for
from replaykit.analysis.gates.policy_file import POLICY
from replaykit.ci import measure, proposal
from replaykit.ci.initialize import advice_on_failure
from replaykit.results.histogram import Histogram
from replaykit.results.model import Result, Stats, Window
from replaykit.workload.syntax.dump import dump_document
from replaykit.workload.syntax.nodes import parse_nodes
from tests.support.captures import combined
from tests.support.importing import imported
from tests.support.programs import free_port, replaykit, require
from tests.support.shop import CHECKOUT, running_shop

BRIEF = Load(rate=40, duration=0.5)
SETTLED = """
gate: {errors: {overall: {max: 0}}}
overridable: {rate: {max: 5}}
profiles: {smoke: {iterations: 1, speed: 0}, steady: {iterations: 2}, endurance: {iterations: 3}}
"""


@pytest.fixture(scope="module")
def shop():
    with running_shop() as running:
        yield running


@pytest.fixture
def path(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "load tests").mkdir()
    document = yaml.safe_load(CHECKOUT.read_text())
    for section in "gate", "profiles", "overridable":
        document.pop(section, None)
    for service in document["services"].values():
        service.pop("allow", None)
    path = tmp_path / "load tests" / "checkout.yaml"
    path.write_text("# Mine.\n" + yaml.safe_dump(document, sort_keys=False))
    return path


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_init_adds_what_is_missing_and_then_nothing(shop, path, tmp_path, monkeypatch):
    # How punctual this machine is plays no part here.
    monkeypatch.setattr(measure, "gate", lambda result, policy: gate(_punctual(result), policy))
    before, digest = path.read_text().splitlines(), load_workload(path).digest
    done = init_workload(load_workload(path), shop.url, BRIEF, runs=2, inputs=shop.inputs)
    assert (done.failure, len(done.runs), done.kept) == (None, 2, [])
    after, workload = iter(path.read_text().splitlines()), load_workload(path)
    assert all(line in after for line in before) and workload.digest == digest
    assert list(workload.profiles) == ["smoke", "steady", "endurance"]
    assert workload.overridable["rate"].max == 80
    assert [service.allow for service in workload.services.values()] == [("http://127.0.0.1:*",)]
    assert len(policy_for(workload).limits) >= 2
    assert re.search(r"# It was .*\n +overall: \{p95", path.read_text())
    written = files(tmp_path)
    assert not any(shop.inputs["password"].encode() in content for content in written.values())
    again = init_workload(workload, shop.url, inputs=shop.inputs)
    assert (again.added, again.runs, files(tmp_path)) == ([], (), written)


def test_the_job_trusts_the_target_as_the_runs_did(path, tmp_path):
    path.write_text(path.read_text() + SETTLED)
    tls = Tls(ca=tmp_path / "keys" / "ca.pem", insecure=True)
    inputs = {"username": "a", "password": "b"}
    done = init_workload(load_workload(path), "https://127.0.0.1:1", inputs=inputs, tls=tls)
    assert "--ca=keys/ca.pem --insecure" in done.workflow.read_text()


def _punctual(result):
    result.invalid = []
    return result


def test_an_unhealthy_target_gives_no_gate(shop, path, tmp_path):
    nobody = f"http://127.0.0.1:{free_port()}"
    assert replaykit("init", path, "--target", nobody, *shop.options).returncode == 4
    path.write_text(path.read_text().replace("status: 200", "status: 418"))
    before = files(tmp_path)
    assert replaykit("init", path, "--target", shop.url, *shop.options).returncode == 3
    assert files(tmp_path) == before


def test_a_log_without_bodies_is_not_blamed_on_the_rate(path, tmp_path):
    logged = imported(tmp_path, combined("POST /api/orders HTTP/1.1")).workload
    assert "--example" in advice_on_failure(logged)
    assert "--rate" in advice_on_failure(load_workload(path))


def run_of(slow_ms, seconds=10):
    def stats(ms, count):
        return Stats(sent=count, latency=Histogram.of([ms] * count))

    steps = {"a.fast": stats(2, 20 * seconds), "a.slow": stats(slow_ms, 2 * seconds)}
    steps["a.rare"] = stats(900, seconds // 10)
    total = stats(2, 20 * seconds)
    for name in "a.slow", "a.rare":
        total.sent += steps[name].sent
        total.latency.merge(steps[name].latency)
    return Result(measured=Window(duration_s=seconds, total=total, steps=steps))


def test_the_gate_passes_a_smoke_run_like_its_own_and_fails_a_slower_one(tmp_path):

    measured = measure.Measured([run_of(95), run_of(100), run_of(110)], 22, 0, "")
    section = proposal.gate(measured, is_timeline=False)
    assert section.value["latency"] == {
        "overall": {"p95": "250ms"},
        "a.fast": {"p95": "30ms"},
        "a.slow": {"p50": "250ms"},
    }
    policy = POLICY.read(parse_nodes(dump_document(section.value)))
    assert [gate(run_of(ms, 30), policy).verdict for ms in (130, 300)] == ["passed", "failed"]


def replay_script(system, text):
    if system == "github":
        steps = yaml.safe_load(text)["jobs"]["load"]["steps"]
        return "".join(step["run"] for step in steps[3:5])
    if system == "gitlab":
        job = yaml.safe_load(text)["load-checkout"]
        return job["script"][1] + job["after_script"][0]
    return "".join(re.findall(r"(?s)'''(.*?)'''", text)[1:]).replace(".replaykit/bin/", "")


@pytest.mark.parametrize("system", ["github", "gitlab", "jenkins"])
def test_the_jobs_script_runs_the_workload(system, shop, path, tmp_path):
    path.write_text(path.read_text() + SETTLED)
    (users := tmp_path / "users.csv").write_text(f"username\n{shop.inputs['username']}\n")
    secret = {"REPLAYKIT_VAR_PASSWORD": shop.inputs["password"]}
    options = "--target", shop.url, "--ci", system, "--accounts", users, "--insecure"
    done = replaykit("init", path, *options, env=secret)
    assert done.returncode == 0, done.stderr
    text = Path(re.search(r"Added: .*, (.*)", done.stdout)[1]).read_text()
    assert shop.url in text and "REPLAYKIT_VAR_PASSWORD" in text and "--insecure" in text
    if system == "github":
        linted = subprocess.run([require("actionlint")], cwd=tmp_path, capture_output=True)
        assert linted.returncode == 0, linted.stdout
    environment = os.environ | secret
    environment |= {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PROFILE": "smoke",
        "REPLAYKIT_TARGET": shop.url,
        "REPLAYKIT_ACCOUNTS": users.read_text() if system == "github" else str(users),
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
    }
    script = replay_script(system, text).replace("exec ", "")
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "load-results/junit.xml").is_file()


def test_a_projects_own_pipeline_stays(shop, path, tmp_path):
    path.write_text(path.read_text() + SETTLED)
    (own := tmp_path / ".gitlab-ci.yml").write_text("build: {script: [make]}\n")
    done = init_workload(load_workload(path), shop.url, inputs=shop.inputs)
    assert done.workflow == tmp_path / ".gitlab/load-checkout.yml"
    assert own.read_text() == "build: {script: [make]}\n"
    assert any("include" in each for each in done.to_do)


@pytest.mark.parametrize(
    ("system", "file", "text", "expected"),
    [
        ("github", ".github/workflows/load-checkout.yml", "name: mine", "load-checkout-2.yml"),
        ("gitlab", ".gitlab-ci.yml", "load-checkout: {script: [make]}", "load-checkout-2.yml"),
        ("jenkins", "Jenkinsfile", "replaykit lint {}", "Jenkinsfile.load-checkout"),
        ("jenkins", "Jenkinsfile", "replaykit replay old/{}", "Jenkinsfile.load-checkout"),
    ],
)
def test_a_file_that_does_not_replay_the_workload_is_not_its_job(
    system, file, text, expected, shop, path, tmp_path
):
    path.write_text(path.read_text() + SETTLED)
    (own := tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    own.write_text(text := text.replace("{}", "load tests/checkout.yaml"))
    done = init_workload(load_workload(path), shop.url, ci=system, inputs=shop.inputs)
    assert (done.workflow.name, own.read_text()) == (expected, text)
    assert str(done.workflow) in done.added
    again = init_workload(load_workload(path), shop.url, ci=system, inputs=shop.inputs)
    assert (again.workflow, again.added) == (done.workflow, [])


@pytest.mark.parametrize("name, options", [("a.yaml", {"ci": "travis"}), ("$HOME.yaml", {})])
def test_bad_input_is_refused(name, options, shop, path):
    workload = load_workload(path.rename(path.with_name(name)))
    with pytest.raises(InputError):
        init_workload(workload, shop.url, inputs=shop.inputs, **options)


def test_a_limit_allows_for_a_slow_kind_of_request_just_past_the_percentile():
    total = Stats(sent=200, latency=Histogram.of([4] * 192 + [150] * 8))
    run = run_of(4)
    run.measured.total = total
    measured = measure.Measured([run, run], rate=20, speed=0, why_this_rate="")
    assert proposal.gate(measured, is_timeline=True).value["latency"]["overall"] == {"p95": "200ms"}
