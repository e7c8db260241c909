import json

import pytest

from replaykit.results.model import Result
from replaykit.results.store import save_result
from tests.support.programs import replaykit
from tests.support.runs import override, policy_file, run, trials
from tests.support.shop import PRODUCT, running_shop

TIGHT = "latency: {shop.pay: {p95: 120ms}}\n"


def stored(folder, name):
    return json.loads((folder / name).read_text())


@pytest.mark.parametrize(
    ("result", "rules", "code", "verdict", "said"),
    [
        (run(), "", 0, "passed", "0 of 400 requests failed"),
        (run(failed=2), "", 3, "failed", "expected: status 201\n  got:      status 500"),
        (run(), TIGHT + override("latency", "2020-01-31"), 3, "failed", "expired on 2020-01-31"),
        (Result(), "", 4, "invalid", "no request was measured"),
        (Result(stopped="interrupted"), "", 130, "interrupted", "results so far"),
    ],
)
def test_the_exit_code_and_both_files_agree(tmp_path, result, rules, code, verdict, said):
    save_result(result, tmp_path)
    done = replaykit("gate", tmp_path, "--policy", policy_file(tmp_path, rules))
    assert (done.returncode, done.stdout.split()[0]) == (code, verdict.upper())
    assert said in done.stdout
    assert stored(tmp_path, "result.json")["verdict"] == verdict
    assert stored(tmp_path, "decision.json")["verdict"] == verdict


def test_another_environment_is_invalid_and_one_baseline_run_is_inconclusive(tmp_path):
    save_result(run(environment="staging"), tmp_path / "new")
    save_result(run(environment="ci"), tmp_path / "old")
    command = ("gate", tmp_path / "new", "--baseline", tmp_path / "old")
    refused, insisted = replaykit(*command), replaykit(*command, "--allow-mismatch")
    assert (refused.returncode, insisted.returncode) == (4, 5)
    assert "environment differs (ci against staging)" in refused.stdout
    assert "unlike runs were compared on request" in insisted.stdout
    assert stored(tmp_path / "new", "result.json")["valid"]


def test_a_folder_of_runs_is_a_baseline_and_out_leaves_the_run_alone(tmp_path):
    for number, result in enumerate(trials(5)):
        save_result(result, tmp_path / "main" / str(number))
    save_result(run(1.6), tmp_path / "new")
    done = replaykit("gate", "new", "--baseline", "main", "--out", "judged", cwd=tmp_path)
    assert done.returncode == 3
    assert stored(tmp_path / "judged", "comparison.json")["baseline_runs"] == 5
    assert stored(tmp_path / "new", "result.json")["verdict"] == "unjudged"


def test_judging_again_keeps_the_history_and_never_drops_the_policy(tmp_path):
    save_result(run(), tmp_path)
    for rules in (TIGHT + override("latency", "2999-01-01"), TIGHT):
        replaykit("gate", tmp_path, "--policy", policy_file(tmp_path, rules))
    assert replaykit("gate", tmp_path).returncode == 2
    decision = stored(tmp_path, "decision.json")
    [earlier] = decision["history"]
    assert (earlier["verdict"], decision["verdict"]) == ("passed", "failed")
    assert earlier["overrides"][0]["approved_by"] == "platform"


@pytest.mark.parametrize("arguments", [["absent"], [".", "--policy", "result.json"]])
def test_bad_input_exits_2_and_writes_nothing(tmp_path, arguments):
    save_result(run(), tmp_path)
    done = replaykit("gate", *arguments, cwd=tmp_path)
    assert (done.returncode, "fix:" in done.stderr) == (2, True)
    assert not (tmp_path / "decision.json").exists()


def test_replay_applies_a_policy_and_refuses_a_wrong_one_before_any_traffic(tmp_path):
    with running_shop() as shop:

        def replay(rules):
            options = ("--policy", policy_file(tmp_path, rules), "--out", tmp_path / "out")
            return replaykit("replay", PRODUCT, "--target", shop.url, *options).returncode

        assert (replay(TIGHT), shop.state()["requests"]) == (2, 0)
        assert replay("latency: {overall: {max: 1ms}}") == 3
        assert replay("invalid_if: {requests_under: 2}") == 4
    assert stored(tmp_path / "out", "result.json")["verdict"] == "invalid"


def test_judging_again_rewrites_the_reports_that_are_there(tmp_path):
    save_result(run(), tmp_path)
    replaykit("report", tmp_path, "-o", tmp_path / "report.md")
    assert "passed" in (tmp_path / "report.md").read_text().splitlines()[0].lower()
    assert replaykit("gate", tmp_path, "--policy", policy_file(tmp_path, TIGHT)).returncode == 3
    assert "failed" in (tmp_path / "report.md").read_text().splitlines()[0].lower()
    assert not (tmp_path / "report.html").exists()
