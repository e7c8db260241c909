"""Requests that were not as meant, and a replay beside its capture."""

import csv
import gzip
import io
import itertools
import json

import pytest

from replaykit.analysis.gates.gate import gate
from replaykit.replay.measure.replies import sample_weights
from replaykit.reports import terminal
from replaykit.reports.run import formats
from replaykit.results.model import KindCoverage, Setup
from replaykit.traffic.profile import Skew
from replaykit.workload.timeline.file import TimelineWriter
from tests.support.captures import combined
from tests.support.importing import call, imported, sent
from tests.support.nginx import running_nginx
from tests.support.programs import replaykit
from tests.support.raw_server import play, raw_server, reply, write_workload

FROM_A_LOG = "headers_missing: true"
ORDER = """
- step: make
  http: POST /make
  body_missing: true
  expect: {status: 200}
  capture: {id: {json: $.id}}
- {step: read, http: "GET /read/<<got.make.id>>", expect: {status: 200}}
- {step: pay, http: POST /pay, expect: {status: 200}}
- {step: home, http: GET /home, expect: {status: 200}}
"""


def version_2(folder, steps, **parts):
    path = write_workload(folder, steps, **parts)
    path.write_text(path.read_text().replace("replaykit: 1", "replaykit: 2"))
    return path


def answering(**statuses):
    return raw_server(lambda seen: reply(statuses.get(seen.target.split("/")[1], 200)))


def shortfalls(result):
    return {(s.step, s.cause, s.follows, s.status): s.count for s in result.measured.shortfalls}


@pytest.mark.parametrize(
    ("service", "status", "exit_code"),
    [
        *((FROM_A_LOG, status, 4) for status in (401, 403, 302)),
        *((FROM_A_LOG, status, 3) for status in (404, 429, 500)),
        ("", 401, 3),
    ],
)
def test_a_log_is_excused_only_for_being_a_stranger(tmp_path, service, status, exit_code):
    steps = "- {step: own, http: GET /own, expect: {status: 200}}"
    with answering(own=status) as server:
        result = play(version_2(tmp_path, steps, service=service), server.url)
    assert gate(result).exit_code == exit_code


@pytest.mark.parametrize("workers", [1, 2])
def test_what_depends_on_a_refused_write_shares_its_cause(tmp_path, workers):
    with answering(make=422, pay=409) as server:
        path = version_2(tmp_path, ORDER)
        result = play(path, server.url, iterations=4, concurrency=2, workers=workers)
    assert shortfalls(result) == {
        ("c.make", "no_body", False, 422): 4,
        ("c.read", "no_body", True, 0): 4,
        ("c.pay", "no_body", True, 409): 4,
    }
    total = result.measured.total
    assert (total.sent, total.failed, total.skipped, total.latency.count) == (4, 0, 0, 4)
    assert "4 of 16 requests were refused" in gate(result).reasons[0]
    assert "8 more depended on them" in gate(result).reasons[0]


def test_what_depends_on_a_failure_of_the_target_is_only_skipped(tmp_path):
    with answering(make=500) as server:
        result = play(version_2(tmp_path, ORDER, top="failure: {then: continue}"), server.url)
    assert (shortfalls(result), result.measured.total.skipped) == ({}, 1)
    assert gate(result).exit_code == 3


def test_a_server_error_after_a_refused_write_is_still_a_failure(tmp_path):
    with answering(make=422, pay=500) as server:
        decision = gate(play(version_2(tmp_path, ORDER), server.url))
    assert (decision.exit_code, decision.valid) == (3, False)


def test_version_1_excuses_nothing(tmp_path):
    with answering(make=422) as server:
        result = play(write_workload(tmp_path, ORDER), server.url)
    assert (shortfalls(result), gate(result).exit_code) == ({}, 3)


def test_an_experiment_on_a_step_that_is_not_as_meant_is_invalid(tmp_path):
    steps = "- {step: own, http: GET /own, expect: {status: 200}}"
    path = version_2(tmp_path, steps, service=FROM_A_LOG)
    with answering(own=302) as server:
        done = replaykit(
            "experiment", "ladder", path, "--target", server.url, "--out", tmp_path / "out"
        )
    assert done.returncode == 4
    assert "no credentials" in done.stdout + done.stderr


def test_the_sample_stays_small_and_stands_for_every_request():
    weights = list(itertools.islice(sample_weights("step"), 200_000))
    assert sum(map(bool, weights)) < 1600
    assert sum(weights) == pytest.approx(len(weights), rel=0.01)


@pytest.fixture
def searches(tmp_path):
    """400 searches, of which a tenth found nothing, and then 200 other reads."""
    entries = [
        call("GET /search", at=n / 100, ms=30, answer={"items": ["lamp"] * (n % 10)})
        for n in range(400)
    ]
    return imported(tmp_path, entries + [call("GET /help", at=4 + n / 100) for n in range(200)])


def finding_nothing(seen):
    headers = ("Content-Type: application/json", "Content-Encoding: gzip")
    return reply(200, *headers, body=gzip.compress(b'{"items": []}'))


def test_every_report_sets_the_replay_beside_the_capture(searches, tmp_path):
    _, result = sent(searches, finding_nothing)
    result.setup = Setup(5, 200, 31, 0.4, {"product": KindCoverage(712, 700, 3)})
    texts = {
        name: "".join(formats.render(name, result, gate(result), tmp_path))
        for name in ("terminal", "html", "markdown", "junit", "csv", "json")
    }
    for name in "terminal", "html", "markdown", "junit":
        for words in "600 of 600 requests", "empty results", "p50 13 B", "product 700 of 712":
            assert words in texts[name], name
        assert "Each account stands for about 40 people" in texts[name]
        assert "found nothing in 100% of its replies, against 10%" in texts[name]
    row = next(r for r in csv.DictReader(io.StringIO(texts["csv"])) if "search" in r["step"])
    assert (row["capture_empty"], row["replay_empty"], row["capture_p95_ms"]) == (
        "0.1", "1.0", "30.0",
    )  # fmt: skip
    figures = json.loads(texts["json"])["fidelity"]
    assert figures["steps"][row["step"]]["empty"] == {"capture": 0.1, "replay": 1}


def test_a_short_run_with_another_mix_gets_a_warning(searches):
    with raw_server(finding_nothing) as server:
        short = play(searches.workload.path, server.url, rate=400, duration=0.25)
        whole = play(searches.workload.path, server.url, speed=0)
    assert any("33% away from the whole" in each and "--sample" in each for each in short.warnings)
    assert not any("away from the whole" in each for each in whole.warnings)


def test_a_run_needs_no_profile_and_warns_of_a_damaged_one(searches, tmp_path):
    (tmp_path / "w.capture.json").write_text("{")
    assert "not compared with its capture" in sent(searches, finding_nothing)[1].warnings[-1]
    (tmp_path / "w.capture.json").unlink()
    _, result = sent(searches, finding_nothing)
    assert (gate(result).passed, result.warnings) == (True, [])
    assert "capture" not in terminal.render(result, gate(result))


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_replies_are_sampled_although_no_step_reads_them(tmp_path, version):
    log = combined("GET /search HTTP/1.1") * 3 + combined("GET /help HTTP/1.1")
    path = imported(tmp_path, log).workload.path
    with raw_server(lambda seen: reply(body=b"x" * 300_000)) as large:
        server = f"location /search {{ return 200 '[]'; }} location / {{ proxy_pass {large.url}; }}"
        with running_nginx(server, listen="http2" * (version == "2")) as url:
            plan = {"http_versions": {"app": version}}
            replies = play(path, url, plan=plan, speed=0).measured.total.replies
    assert (replies.json, replies.empty, replies.sizes.min) == (3, 3, 2)
    assert replies.sizes.max == pytest.approx(300_000, rel=0.001)


PRODUCTS = """
records:
  product:
    keys: {id: int}
    reuse: REUSE
    lists:
      - {step: list, http: GET /list, capture: {id: {json: "$[*].id"}}}
timeline: {file: t.jsonl.gz, sha256: "SHA", rows: 90, sessions: 30, length: 90ms}
failure: {then: continue}
gate: {errors: {overall: {max: 2%}}}
"""
PAGES = """
- step: product
  http: GET /product/<<row.id>>
  row: {id: json}
  expect: {status: 200}
  capture: {seller: {json: $.seller}}
- {step: seller, http: GET /seller/<<row.id>>, row: {id: json}, expect: {status: 200}}
- {step: home, http: GET /home, expect: {status: 200}}
"""


def shopping(folder, reuse=False):
    """Each of 30 people reads a product of their own, its seller and the home page."""
    with (folder / "t.jsonl.gz").open("wb") as file, TimelineWriter(file) as writer:
        for n in range(30):
            product = {"record": "product.id", "n": n, "or": 900 + n}
            seller = {"got": "seller", "line": 3 * n + 1}
            rows = (
                {"step": "product", "row": {"id": product}, "keep": ["seller"]},
                {"step": "seller", "row": {"id": seller}, "after": 3 * n + 1},
                {"step": "home", "last": True},
            )
            for line, row in enumerate(rows, 3 * n + 1):
                writer.write({"at_us": line * 1000, "session": n, "line": line, **row})
    top = PRODUCTS.replace("SHA", writer.sha256).replace("REUSE", str(reuse).lower())
    return version_2(folder, PAGES, top=top, chain="order: timeline")


def market(products, broken=""):
    turns = itertools.count()

    def answer(seen):
        _, route, *key = seen.target.split("/")
        if route == broken and next(turns) % 3 == 0:
            return reply(500)
        if route == "product" and int(key[0]) > products:
            return reply(404)
        body = [{"id": n + 1} for n in range(products)] if route == "list" else {"seller": 7}
        return reply(200, "Content-Type: application/json", body=body)

    return raw_server(answer)


@pytest.mark.parametrize(
    ("products", "broken", "exit_code", "words"),
    [
        (30, "", 0, "product 30 of 30"),
        (29, "", 0, "product 30 of 30 (1 reused)"),
        (0, "", 4, "30 of 30 product requests have no record on this target, and 30 more"),
        (30, "product", 3, "10 skipped"),
        (0, "home", 3, "note: the run is invalid"),
        (0, "product", 4, "20 of 30 product requests have no record"),
    ],
)
def test_missing_records_and_a_broken_target_are_told_apart(
    tmp_path, products, broken, exit_code, words
):
    with market(products, broken) as server:
        done = replaykit(
            "replay", shopping(tmp_path), "--target", server.url, "--speed", "0",
            "--out", tmp_path / "out",
        )  # fmt: skip
    assert (done.returncode, words in done.stdout) == (exit_code, True), done.stdout + done.stderr


def test_a_warning_is_said_once_and_a_set_up_without_requests_is_not(tmp_path):
    token = ("Authorization", "Bearer c4f1a9e27b3d4e58a6b0c9d2")
    login = call("GET /me", token, answer={})
    workload = imported(tmp_path, [login, call("GET /news", token, at=60, answer={})]).workload
    (accounts := tmp_path / "users.csv").write_text("token\nabc\n")
    with raw_server(lambda _: reply(200, "Content-Type: application/json", body={})) as server:
        done = replaykit(
            "replay", workload.path, "--target", server.url, "--accounts", accounts,
            "--rate", "10", "--duration", "300ms", "--out", tmp_path / "out",
        )  # fmt: skip
    assert (done.stdout + done.stderr).count("sessions pause for") == 1
    assert "sessions pause for" in (tmp_path / "out" / "result.json").read_text()
    assert "Set-up" not in done.stdout and "1 account for 1 person" in done.stdout


@pytest.mark.parametrize(("products", "skew"), [(30, Skew(30, 30, 10)), (5, Skew(30, 5, 30))])
def test_skew_is_that_of_the_targets_records_across_workers(tmp_path, products, skew):
    with market(products) as server:
        result = play(shopping(tmp_path, reuse=True), server.url, speed=0, workers=2)
    assert result.measured.skew == {"product": skew}
