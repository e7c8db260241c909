"""Shrinking, on simulated trials of the workloads that it really writes."""

import json
import random
from collections import Counter
from dataclasses import replace

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replaykit.analysis.documents import to_json
from replaykit.analysis.search.bench import Bench
from replaykit.analysis.search.reduce import reduce
from replaykit.analysis.shrink.model import CutOutcome
from replaykit.analysis.shrink.outline import Cut, Outline
from replaykit.analysis.shrink.votes import TrialReading, decide
from replaykit.analysis.shrink.writer import Writer
from replaykit.api import shrink_workload
from replaykit.errors import InputError
from replaykit.files import schema_path
from replaykit.replay.setup.state import Bindings
from replaykit.results.histogram import Histogram
from replaykit.results.merge import merge_stats
from replaykit.results.model import Failure, Reason, Result, Stats, Window
from replaykit.workload.load import load_workload
from replaykit.workload.model import Load
from replaykit.workload.timeline.file import TimelineWriter, read_rows
from tests.support.programs import ROOT

TARGET, BASELINE = "http://127.0.0.1:1", "http://127.0.0.1:2"
MARKET = """\
replaykit: 2
name: market
services: {{shop: {{protocol: http}}}}
records:
  product:
    keys: {{id: int}}
    lists: [{{step: all, http: GET /all, capture: {{id: {{json: "$[*]"}}}}}}]
gate: {{latency: {{{scope}: {{p95: 30ms}}}}}}
timeline: {{file: rows.gz, sha256: "{sha256}", rows: {rows}, sessions: 400, length: 41s}}
chains:
  - chain: t
    order: timeline
    steps:
      - {{step: search, http: GET /find, expect: {{status: 200}}, capture: {{id: {{json: $.id}}}}}}
      - step: view
        http: GET /products/<<row.id>>
        row: {{id: {{type: string, from: [got.search.id, record.product.id]}}}}
        expect: {{status: 200}}
      - {{step: like, http: POST /likes, expect: {{status: 200}}}}
      - {{step: add, http: POST /cart/<<row.id>>, row: {{id: string}}, expect: {{status: 200}}}}
      - {{step: pay, http: POST /orders, expect: {{status: 200}}, capture: {{id: {{json: $.id}}}}}}
      - {{step: order, http: GET /orders/<<row.id>>, row: {{id: string}}, expect: {{status: 200}}}}
"""


def market(folder, scope="t.view"):
    """Each session searches, views a product and likes it; every fourth buys it."""
    chance = random.Random(1)
    with (folder / "rows.gz").open("wb") as file, TimelineWriter(file) as writer:
        for session in range(400):
            n = 0 if chance.random() < 0.4 else chance.randint(1, 300)
            product, first = {"record": "product.id", "n": n, "or": 7}, writer.rows + 1
            steps = {
                "search": None,
                "view": {"got": "id", "line": first, "or": product},
                "like": None,
            }
            if not session % 4:
                steps |= {"add": product, "pay": None, "order": {"got": "id", "line": first + 4}}
            for place, (step, cell) in enumerate(steps.items()):
                row = {"at_us": session * 100_000 + place, "session": session, "step": step}
                row |= {"line": first + place} | ({"row": {"id": cell}} if cell else {})
                row |= {"after": first + place - 1} if place else {"user": session}
                writer.write(row | ({"keep": ["id"]} if step in ("search", "pay") else {}))
    text = MARKET.format(scope=scope, sha256=writer.sha256, rows=writer.rows)
    (folder / "market.yaml").write_text(text)
    return load_workload(folder / "market.yaml")


def play(workload, is_faulty):
    """Paying needs a cart and takes 20 ms. With the fault, it locks its product for a second."""
    times, refused, carts, locked_until = {}, Counter(), {}, {}
    for row in read_rows(workload):
        cell, step, ms = row.get("row", {}).get("id", {}), row["step"], 2
        product = cell.get("or", cell)["n"] if "got" in cell and step == "view" else cell.get("n")
        if step == "add":
            carts[row["session"]] = product
        elif step == "pay" and row["session"] in carts:
            locked_until[carts[row["session"]]], ms = row["at_us"] + 1e6, 20
        elif step == "pay":
            refused["t.pay"] += 1
        elif step == "view" and is_faulty and row["at_us"] < locked_until.get(product, 0):
            ms = 150
        times.setdefault(f"t.{step}", []).append(ms)
    steps = {n: Stats(len(ms), refused[n], latency=Histogram.of(ms)) for n, ms in times.items()}
    window = Window(workload.timeline.length, merge_stats(steps.values()), steps)
    window.failures = [
        Failure(step, kind="expect_mismatch", status=409, count=n) for step, n in refused.items()
    ]
    return Result(measured=window)


@pytest.fixture
def shrink(tmp_path, monkeypatch):
    def run(workload=None, *, is_faulty=True, disturb=lambda *_: None, **options):
        workload, played = workload or market(tmp_path), []

        def simulated(bench, load, variant=None, adapt=None):
            bound = Bindings({"product": {n: {"id": n} for n in range(301)}})
            bench.plan = replace(bench.plan, bindings=bound)
            is_target = bench.plan.targets["shop"].url.startswith(TARGET)
            played.append(play(variant or workload, is_faulty and is_target))
            disturb(len(played), played[-1])
            return played[-1]

        monkeypatch.setattr(Bench, "run", simulated)
        return shrink_workload(workload, TARGET, tmp_path / "out/small.yaml", **options)

    return run


def roles(found):
    return {kept.step: kept.role for kept in found.steps}


LOCK = {"t.view": "suffers", "t.pay": "cause", "t.add": "prerequisite"}


def test_it_finds_the_cause_its_prerequisite_and_the_shared_record(shrink, tmp_path):
    found = shrink(baseline=BASELINE)
    assert (found.exit_code, found.confirmed, found.complete) == (0, True, True)
    assert roles(found) == LOCK
    assert found.explanation.startswith("t.view is slow only when t.pay for the same product runs")
    assert found.explanation.endswith("Neither is slow alone.")
    assert found.after.records == 1
    small = load_workload(tmp_path / "out/small.yaml")
    views = play(small, True).measured.steps["t.view"]
    assert views.sent >= 100
    assert views.latency.percentile(95) > 30
    jsonschema.validate(json.loads(to_json(found)), json.loads(schema_path("shrink").read_text()))


def test_a_rule_about_all_requests_names_the_step_that_suffers(shrink, tmp_path):
    assert roles(shrink(market(tmp_path, "overall"))) == LOCK


def test_a_healthy_target_leaves_nothing_to_shrink(shrink, tmp_path):
    found = shrink(is_faulty=False)
    assert (found.exit_code, found.finding, len(found.trials)) == (5, "nothing_to_shrink", 1)
    assert not (tmp_path / "out").exists()


def test_a_narrow_pass_is_repeated_before_there_is_nothing_to_shrink(shrink):
    def nearly(_, result):
        result.measured.steps["t.view"].latency = Histogram.of([29] * 400)

    found = shrink(is_faulty=False, disturb=nearly)
    assert (found.finding, len(found.trials)) == ("nothing_to_shrink", 2)


def slow_everything(result):
    for stats in (result.measured.total, *result.measured.steps.values()):
        stats.latency = Histogram.of([500] * stats.sent)


@pytest.mark.parametrize("noisy", [2, 3, 4])
def test_a_trial_that_breaks_by_chance_does_not_choose_the_cause(shrink, noisy):
    assert roles(shrink(disturb=lambda n, result: n == noisy and slow_everything(result))) == LOCK


def test_invalid_trials_are_repeated_and_never_counted(shrink):
    def disturb(number, result):
        if number % 2:
            slow_everything(result)
            result.invalid = [Reason("generator_late", "late")]

    assert roles(shrink(disturb=disturb)) == LOCK
    found = shrink(disturb=lambda _, result: disturb(1, result))
    assert (found.exit_code, found.files) == (4, [])


def test_a_machine_that_holds_up_the_generator_as_much_proves_nothing(shrink):
    def starve(_, result):
        slow_everything(result)
        for stats in result.measured.steps.values():
            stats.phases = {"lag": Histogram.of([120]), "response": Histogram.of([380])}

    found = shrink(is_faulty=False, disturb=starve)
    assert (found.exit_code, found.files) == (4, [])


def test_a_spent_budget_writes_what_is_known_to_fail(shrink):
    found = shrink(budget=10)
    assert (found.exit_code, found.complete, len(found.trials)) == (0, False, 1)
    assert found.after == found.before
    assert "budget ran out" in found.warnings[0]


def test_an_interrupt_writes_the_smallest_so_far(shrink, tmp_path):
    def disturb(number, _):
        if number == 8:
            raise KeyboardInterrupt

    found = shrink(disturb=disturb)
    assert found.exit_code == 130
    assert load_workload(tmp_path / "out/small.yaml").timeline.rows < found.before.requests


def test_a_baseline_that_fails_too_is_no_baseline(shrink):
    found = shrink(baseline=TARGET)
    assert (found.exit_code, found.files) == (4, [])
    assert "baseline does not pass" in found.reasons[0]


def test_only_an_earlier_result_is_replaced_unasked(shrink, tmp_path):
    assert shrink(budget=1).files == shrink(budget=1).files
    (tmp_path / "out/small.yaml").write_text("mine")
    with pytest.raises(InputError, match="exists"):
        shrink()
    with pytest.raises(InputError, match="replace the workload"):
        shrink_workload(market(tmp_path), TARGET, tmp_path / "market.yaml", force=True)


def test_rows_keep_their_order_and_person_when_those_between_them_go(tmp_path):
    workload = market(tmp_path)
    outline = Outline(workload)
    wanted = (
        n for n, r in outline.requests.items() if r.session == 4 and r.step in ("t.view", "t.order")
    )
    cut = Cut(outline.with_needs(wanted))
    written = Writer(workload, outline).write(cut, Load(), {}, tmp_path / "cut.yaml")
    view, pay, order = read_rows(written.workload)
    assert (view["session"], view["user"], view["at_us"], "after" in view) == (0, 4, 0, False)
    assert "record" in view["row"]["id"]
    assert (pay["after"], order["after"], order["last"]) == (view["line"], pay["line"], True)


@pytest.mark.parametrize("name", ["v1", "v1-timeline", "v2", "v2-timeline"])
def test_any_request_with_its_needs_is_a_workload(name, tmp_path):
    workload = load_workload(ROOT / f"fixtures/formats/workload-{name}.yaml")
    outline = Outline(workload)
    writer = Writer(workload, outline)
    for number, request in outline.requests.items():
        cut = Cut(outline.with_needs([number]))
        small = writer.write(cut, workload.load, {}, tmp_path / "cut.yaml").workload
        assert request.step in [f"{chain.name}.{step.id}" for chain, step in small.steps()]
        assert Outline(small).size(Outline(small).whole).requests == outline.size(cut).requests


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sets(st.integers(0, 39), max_size=4))
def test_reduce_finds_exactly_the_units_that_matter(needed):
    assert reduce(range(40), lambda kept: needed <= set(kept)) == sorted(needed)


def test_a_coarse_search_finds_one_in_thousands_in_few_trials():
    tried = set()
    assert reduce(range(5000), lambda kept: tried.add((*kept,)) or 3210 in kept, coarse=True) == [
        3210
    ]
    assert len(tried) < 45


@pytest.mark.parametrize(
    ("bad", "robust", "outcome"),
    [
        ([80], False, CutOutcome.BREAKS),
        ([20], False, CutOutcome.HOLDS),
        ([53], False, None),
        ([47], False, None),
        ([53, 47], False, None),
        ([53, 47, 54], False, CutOutcome.BREAKS),
        ([53, 47, 46], False, CutOutcome.TOO_CLOSE),
        ([53], True, CutOutcome.TOO_CLOSE),
        ([68], True, None),
        ([68, 67], True, CutOutcome.BREAKS),
    ],
)
def test_a_close_call_is_repeated(bad, robust, outcome):
    readings = [
        TrialReading(CutOutcome.BREAKS if n > 50 else CutOutcome.HOLDS, 0, n, 50) for n in bad
    ]
    assert decide(readings, robust=robust) == outcome
