"""The REST API of a real server process."""

import hashlib
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from replaykit.service.runner.openapi import description
from tests.support.programs import free_port
from tests.support.runner import API_KEY, TOKEN

REPORTS = {
    "result.json", "decision.json", "report.html", "report.md", "report.csv", "junit.xml",
    "samples.jtl",
}  # fmt: skip


@pytest.fixture(scope="module")
def passed(runner):
    return runner.finished(runner.start("once", commit="9fceb02", region="eu-west"))


def test_a_run_passes_and_its_artifacts_are_whole(runner, target, passed):
    assert (passed["state"], passed["exit_code"]) == ("passed", 0)
    assert set(target.keys) == {API_KEY}
    listed = runner.call("GET", f"/v1/runs/{passed['id']}/artifacts").json["artifacts"]
    assert {artifact["name"] for artifact in listed} >= REPORTS
    for artifact in listed:
        body = runner.fetch(passed["id"], artifact["name"]).body
        assert hashlib.sha256(body).hexdigest() == artifact["sha256"]
        assert API_KEY.encode() not in body
    result = runner.fetch(passed["id"], "result.json").json
    assert result["requests"]["sent"] == 1
    wanted = {"commit": "9fceb02", "environment": "staging", "region": "eu-west"}
    assert result["context"].items() >= wanted.items()


def test_the_stream_ends_with_the_verdict_and_fits_the_description(runner):
    run_id = runner.start("broken")
    reply = runner.call("GET", f"/v1/runs/{run_id}/events")
    assert reply.headers["Content-Type"] == "text/event-stream"
    events = [block.split("\ndata: ") for block in reply.body.decode().strip().split("\n\n")]
    assert [name for name, _ in events[-2:]] == ["event: progress", "event: finished"]
    runs = [json.loads(data) for _, data in events]
    for run in runs:
        jsonschema.validate(run, {**description(), "$ref": "#/components/schemas/Run"})
    assert (runs[-1]["state"], runs[-1]["exit_code"]) == ("failed", 3)
    assert runs[-1]["reasons"]
    assert runner.call("PUT", f"/v1/runs/{run_id}/baseline").json["error"] == "not_passed"


def test_a_passed_run_can_be_marked_as_a_baseline(runner, passed):
    path = f"/v1/runs/{passed['id']}/baseline"
    assert runner.call("PUT", path).json["is_baseline"]
    assert [run["id"] for run in runner.call("GET", "/v1/baselines").json["runs"]] == [passed["id"]]
    assert not runner.call("DELETE", path).json["is_baseline"]
    assert runner.call("GET", "/v1/baselines").json["runs"] == []


def test_cancelling_a_finished_run_keeps_its_verdict(runner, passed):
    assert runner.cancel(passed["id"])["state"] == "passed"


def test_runs_are_listed_by_filter(runner, passed):
    assert [run["id"] for run in runner.runs("commit=9fceb02&state=passed")] == [passed["id"]]
    assert runner.runs("commit=9fceb02&state=failed") == []
    assert runner.call("GET", "/v1/runs?limit=0").status == 400


@pytest.mark.parametrize(
    "token",
    [None, TOKEN[:-1], TOKEN + "0", TOKEN.upper(), "\xff" * 32],
    ids=["none", "shorter", "longer", "upper case", "not ASCII"],
)
def test_a_wrong_token_opens_nothing(runner, passed, token):
    before = runner.runs()
    for path, operations in description()["paths"].items():
        for method in operations.keys() - {"parameters"} if path != "/health" else ():
            filled = path.format(id=passed["id"], name="result.json")
            body = {"scenario": "once", "environment": "staging"}
            reply = runner.call(method.upper(), filled, body, token=token)
            assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer"), path
    assert runner.runs() == before


def test_a_token_in_a_malformed_request_is_not_logged(runner):
    with socket.create_connection(("127.0.0.1", runner.port)) as connection:
        connection.sendall(f"GET /v1/runs HTTP/1.1\r\nAuthorization : {TOKEN}\r\n\r\n".encode())
        assert b" 400 " in connection.recv(4096)
    assert TOKEN not in runner.log


@pytest.mark.parametrize(
    ("fields", "status", "code"),
    [
        ({"target": "OTHER"}, 400, "bad_request"),
        ({"environment": "OTHER"}, 422, "not_configured"),
        ({"environment": "production"}, 422, "not_configured"),
        ({"scenario": "ping.yaml"}, 422, "not_configured"),
        ({"region": "us-east"}, 422, "not_configured"),
        ({"rate": 501}, 422, "out_of_bounds"),
        ({"rate": 5, "concurrency": 51}, 422, "out_of_bounds"),
        ({"duration": "301s"}, 422, "out_of_bounds"),
        ({"dataset": "large"}, 422, "out_of_bounds"),
        ({"rate": 0}, 400, "bad_request"),
        ({"rate": "5"}, 400, "bad_request"),
        ({"concurrency": True}, 400, "bad_request"),
        ({"duration": "soon"}, 400, "bad_request"),
        ({"commit": "abc\n"}, 400, "bad_request"),
        ({"commit": "a" * 20_000}, 413, "too_large"),
    ],
)
def test_a_refused_submission_starts_nothing(runner, fields, status, code):
    other = f"http://127.0.0.1:{free_port()}"
    fields = {name: other if value == "OTHER" else value for name, value in fields.items()}
    before = len(runner.runs())
    reply = runner.submit(**{"scenario": "once", **fields})
    assert (reply.status, reply.json["error"]) == (status, code)
    assert len(runner.runs()) == before


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"\xff", b'{"scenario":' + b"[" * 1000 + b"]" * 1000 + b"}"], ids=len
)
def test_a_body_that_is_no_submission_is_a_bad_request(runner, body):
    assert runner.call("POST", "/v1/runs", body).status == 400


def test_a_repeated_submission_is_one_run(runner):
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: runner.submit("long", key="build-7"), range(4)))
    (run_id,) = {reply.json["id"] for reply in replies}
    runner.cancel(run_id)
    runner.finished(run_id)
    assert sorted(reply.status for reply in replies) == [200, 200, 200, 201]
    assert runner.submit("long", key="build-7").json["state"] == "cancelled"
    assert runner.submit("once", key="build-7").json["error"] == "key_reused"


@pytest.mark.parametrize("name", ["../../runner.db", "..%2F..%2Frunner.db", "%2e%2e", "%00"])
def test_artifact_names_stay_in_their_folder(runner, passed, name):
    assert runner.fetch(passed["id"], name).status == 404


def test_the_choices_are_listed_without_targets_or_credentials(runner, target):
    reply = runner.call("GET", "/v1/scenarios")
    assert [choice["scenario"] for choice in reply.json["scenarios"]] == ["once", "long", "broken"]
    assert target.url.encode() not in reply.body
    assert API_KEY.encode() not in reply.body
