"""Experiments. What they send is checked on real servers, and what they find on stored trials."""

import collections
import itertools

import pytest

from replaykit.analysis.experiments.conclusion import conclude
from replaykit.analysis.experiments.design import Question
from replaykit.analysis.experiments.keys import parse_records
from replaykit.analysis.experiments.model import Kind
from replaykit.analysis.experiments.run import run_experiment
from replaykit.cli.load_options import RunOptions
from replaykit.errors import InputError
from replaykit.workload.load import load_workload
from replaykit.workload.timeline.file import TimelineWriter
from tests.support.programs import free_port
from tests.support.raw_server import raw_server, reply
from tests.support.shop import CHECKOUT, PRODUCT, running_shop
from tests.support.stock_server import stock_server
from tests.support.stored_trials import EXPERIMENTS, stored_experiment

HEAD = "replaykit: 1\nname: stock\nservices: {api: {protocol: http}}\n"


@pytest.fixture(scope="module")
def shop():
    with running_shop() as running:
        yield running


@pytest.fixture
def server():
    with stock_server() as running:
        yield running


def run(kind, path, target, inputs=None, say=print, **asked):
    workload = load_workload(path)
    variables = [f"{name}={value}" for name, value in (inputs or {}).items()]
    plan = RunOptions(var=variables).plan(workload, [target])
    usual = {"rate": 100, "duration_s": 0.05, "repeats": 2, "overlap": 8}
    return run_experiment(workload, plan, Question(kind=Kind(kind), **usual | asked), say)


def chain_of(folder, *steps):
    lines = (
        f"  - {{step: s{n}, {step}, expect: {{status: 200}}}}\n" for n, step in enumerate(steps)
    )
    path = folder / "stock.yaml"
    path.write_text(f"{HEAD}chains:\n- chain: c\n  service: api\n  steps:\n{''.join(lines)}")
    return path


@pytest.mark.parametrize("planted", EXPERIMENTS, ids=lambda planted: planted.name)
def test_stored_trials_show_the_planted_fault(planted):
    conclude(experiment := stored_experiment(planted))
    assert {name: getattr(experiment, name) for name in planted.expected} == planted.expected
    if planted.kind == "overlap":
        assert "which is contention" in experiment.evidence[-1]


def test_the_arms_of_a_ladder_do_equal_work(shop):
    shop.switch_faults()
    ladder, _ = run("ladder", PRODUCT, shop.url, overlap=16)
    assert [arm.overlap for arm in ladder.arms] == [1, 2, 4, 8, 16]
    assert all(1 <= trial.overlap <= arm.overlap for arm in ladder.arms for trial in arm.trials)
    assert len({trial.requests for arm in ladder.arms for trial in arm.trials}) == 1


@pytest.mark.parametrize(("kind", "steps"), [("overlap", {"c.s1"}), ("mix", {"c.s1", "c.s2"})])
def test_the_survey_finds_the_locked_steps_in_the_middle_of_a_chain(tmp_path, kind, steps):
    locked = ["http: GET /items/7", "http: POST /items/7"][: len(steps)]
    path = chain_of(tmp_path, "http: GET /health", *locked, "http: GET /v2/health")

    def stop_before_the_trials(line):
        if " arms, each " in line:
            raise KeyboardInterrupt

    with stock_server(hold_s=0.1) as server:  # Far more than a busy machine adds.
        experiment, _ = run(kind, path, server.url, overlap=4, say=stop_before_the_trials)
    assert {experiment.step, experiment.other_step} - {""} == steps


def test_a_mix_counts_the_failures_of_its_second_operation(tmp_path):
    posts = itertools.count()
    path = chain_of(tmp_path, "http: GET /a", "http: POST /b")

    def answer(seen):
        return reply(409 if seen.target == "/b" and next(posts) >= 6 else 200)

    with raw_server(answer) as server:
        experiment, _ = run("mix", path, server.url, step="s0", other_step="s1", overlap=4)
    assert experiment.finding == "inconclusive"
    assert experiment.conclusion.startswith("c.s1 failed")


def test_each_write_has_its_own_prerequisites(shop):
    shop.switch_faults()
    before = shop.state()
    experiment, _ = run("overlap", CHECKOUT, shop.url, shop.inputs, step="place_order")
    after = shop.state()
    orders = after["orders"] - before["orders"]
    assert orders == after["carts"] - before["carts"] > sum(a.requests for a in experiment.arms)
    assert (after["refused"], experiment.failures) == ({}, {})


def test_hot_key_varies_a_generated_id(shop):
    shop.switch_faults()
    experiment, _ = run(
        "hot-key", CHECKOUT, shop.url, shop.inputs, key="gen.product", step="product"
    )
    assert (experiment.key, experiment.failures, shop.state()["refused"]) == ("gen.product", {}, {})


@pytest.mark.parametrize(
    ("steps", "asked"),
    [
        (["http: GET /items/7"], {}),
        (["http: 'GET /stock?item_id=7&n=7'"], {}),
        (["http: GET /stock, query: {item_id: sku-007}"], {}),
        (["http: GET /health", *(f"http: POST /items/{n}" for n in range(4))], {}),
        (["http: POST /reserve, json: {count: 7, item_id: 7}"], {"records": [5, 6, 7, 8]}),
        (["http: GET /items/lamp"], {"key": "lamp", "records": parse_records("a, b,c,d")}),
    ],
)
def test_hot_key_finds_an_id_that_the_workload_spells_out(server, tmp_path, steps, asked):
    path = chain_of(tmp_path, *steps)
    run("hot-key", path, server.url, overlap=4, **asked)
    assert len({item for _, item in server.seen} - {"health"}) == 4


def test_a_write_is_never_tried_on_records_that_nobody_named(server, tmp_path):
    with pytest.raises(InputError, match=r"--records 1\.\.50"):
        run("hot-key", chain_of(tmp_path, "http: POST /items/7"), server.url)
    assert set(server.seen) == {("POST", "7")}


def test_a_record_that_only_its_owner_may_read_is_shared_through_one_session(server, tmp_path):
    login = "http: POST /login, capture: {item: {json: $.item}}"
    path = chain_of(tmp_path, login, "http: GET /items/<<got.s0.item>>")
    experiment, _ = run("hot-key", path, server.url)
    assert experiment.failures == {}
    assert any("one session" in note for note in experiment.notes)


def test_a_timeline_gives_its_own_records(server, tmp_path):
    with (tmp_path / "rows.gz").open("wb") as file, TimelineWriter(file) as rows:
        for line, item in enumerate([*"aabcdefghh", "missing"], 1):
            row = {"step": "item", "row": {"id": item}, "status": 404 if item[1:] else 200}
            rows.write({"at_us": line, "session": line - 1, "line": line, "last": True, **row})
    path = tmp_path / "stock.yaml"
    path.write_text(
        f"{HEAD}timeline: {{file: rows.gz, sha256: '{rows.sha256}', rows: 11, sessions: 11, "
        "length: 1s}\nchains:\n- {chain: c, service: api, order: timeline, steps: [{step: item, "
        "count: 11, http: GET /items/<<row.id>>, row: {id: string}, expect: {status: recorded}}]}"
    )
    assert run("hot-key", path, server.url)[0].key == "row.id"
    asked_for = collections.Counter(item for _, item in server.seen)
    assert (set(asked_for), asked_for.most_common(1)[0][0]) == (set("abcdefgh"), "a")


def test_a_step_that_cannot_be_measured_has_no_finding(shop, server, tmp_path):
    wrong = {**shop.inputs, "password": "wrong"}
    outcomes = [
        run("ladder", PRODUCT, f"http://127.0.0.1:{free_port()}"),
        run("ladder", chain_of(tmp_path, "http: GET /items/missing"), server.url),
    ]
    with running_shop() as other:
        outcomes.append(run("ladder", CHECKOUT, other.url, wrong, step="receipt"))
        outcomes.append(run("ladder", CHECKOUT, other.url, wrong))
    assert [(e.finding, code) for e, code in outcomes] == [
        ("inconclusive", c) for c in (4, 3, 4, 4)
    ]
    assert "checkout.login expected" in outcomes[2][0].conclusion


@pytest.mark.parametrize(
    ("kind", "asked", "message"),
    [
        ("mix", {}, "needs two operations"),
        ("overlap", {"step": "s9"}, "no such step"),
        ("hot-key", {}, "no record id was found"),
        ("hot-key", {"key": "sku"}, "no step sends that key"),
    ],
)
def test_a_question_that_the_workload_cannot_answer_sends_nothing(
    server, tmp_path, kind, asked, message
):
    with pytest.raises(InputError, match=message):
        run(kind, chain_of(tmp_path, "http: GET /v2/health"), server.url, **asked)
    assert server.seen == []
