"""The search for capacity, on simulated trials."""

import json
import math
import random

import jsonschema
import pytest

from replaykit.analysis.capacity import run as module
from replaykit.analysis.capacity.rates import Bracket, RateOutcome, Rates
from replaykit.analysis.search.bench import Bench
from replaykit.api import find_capacity
from replaykit.errors import InputError
from replaykit.files import schema_path
from replaykit.results.model import Tick
from replaykit.workload.load import parse_workload
from tests.support.runs import ODD_TEXT, PAY, run

WORKLOAD = """\
replaykit: 2
name: shop
services: {shop: {protocol: http}}
load: {concurrency: 2, iterations: 1}
gate:
  latency: {shop.pay: {p95: 400ms}}
  throughput: {overall: {min: 5000/s}}
chains:
  - chain: shop
    steps:
      - {step: browse, http: GET /, expect: {status: 200}}
      - {step: pay, http: GET /pay, expect: {status: 200}}
"""


def settle(bracket, outcome_at):
    tried = []
    while rate := bracket.next_rate():
        tried.append(rate)
        assert len(tried) < 100
        bracket.add(rate, outcome_at(rate))
    return tried


def limit_at(limit):
    return lambda rate: RateOutcome.PASSED if rate <= limit else RateOutcome.FAILED


@pytest.mark.parametrize("limit", [1.5, 9, 10, 77, 640, 12_345])
def test_the_bracket_is_narrow_and_both_ends_are_repeated(limit):
    bracket = Bracket(Rates(1), 10)
    tried = settle(bracket, limit_at(limit))
    low, high = bracket.ends()
    assert low <= limit < high <= 1.05 * low
    assert (tried.count(low), tried.count(high)) == (2, 2)


def test_flukes_and_invalid_trials_seldom_move_the_answer():
    chance, near = random.Random(1), 0
    for _ in range(300):
        limit = chance.uniform(30, 900)

        def noisy(rate, limit=limit):
            luck = chance.random()
            truth = limit_at(limit)(rate)
            return (
                RateOutcome.FAILED if luck < 0.05 else RateOutcome.INVALID if luck < 0.15 else truth
            )

        settle(bracket := Bracket(Rates(1), 10), noisy)
        assert bracket.highest(RateOutcome.PASSED) <= limit
        near += bracket.highest(RateOutcome.PASSED) > 0.85 * limit
    assert near >= 285


@pytest.fixture
def search(tmp_path, monkeypatch):
    """`target` maps a load to the options of a made-up run. Gives the answer, and every load."""

    def run_search(target, extra="", **options):
        loads = []

        def simulated(_, load):
            loads.append(load)
            made = target(load)
            samples = max(int(load.rate * load.duration / 2), 1)
            series = made.pop("series", [])
            result = run(samples=min(samples, 300), duration_s=load.duration, **made)
            result.series = series
            return result

        monkeypatch.setattr(Bench, "run", simulated)
        workload = parse_workload(WORKLOAD + extra, tmp_path / "shop.yaml")
        return find_capacity(workload, "http://127.0.0.1:1", out=tmp_path, **options), loads

    return run_search


def slow_over(limit):
    return lambda load: {"pay_scale": 9 if load.rate > limit else 1, "workload": ODD_TEXT}


def test_it_names_the_rate_the_rule_and_the_step(search, tmp_path):
    found, loads = search(slow_over(130))
    assert (found.verdict, found.finding, found.confirmed) == ("passed", "capacity", True)
    assert 123 < found.sustainable_rate <= 130 < found.breaks_at < 137
    assert (found.first_broken.rule, found.first_step) == (f"latency.{PAY}.p95", PAY)
    assert {load.concurrency for load in loads} == {None}
    assert "throughput" in found.warnings[0]
    schema = json.loads(schema_path("capacity").read_text())
    jsonschema.validate(json.loads((tmp_path / "capacity.json").read_text()), schema)
    page = (tmp_path / "capacity.html").read_text()
    assert "Latency against rate" in page
    assert "<script" not in page


@pytest.mark.parametrize(
    ("extra", "options", "most", "why"),
    [
        ("", {"max_rate": 95.55}, 95.55, "max_rate"),
        ("overridable: {rate: {max: 70}, duration: any}", {"max_rate": 95}, 70, "workload_bounds"),
        ("overridable: {rate: [25, 60], duration: any}", {}, 60, "workload_bounds"),
    ],
)
def test_no_ceiling_is_passed(search, extra, options, most, why):
    found, loads = search(slow_over(500), extra, **options)
    assert max(load.rate for load in loads) == found.sustainable_rate == most
    assert (found.verdict, found.finding, found.limited_by) == ("passed", "at_least", why)


@pytest.mark.parametrize(
    ("required", "verdict"), [(None, "invalid"), (50, "passed"), (150, "invalid")]
)
def test_a_saturated_generator_gives_a_floor(search, required, verdict):
    saturated = {"invalid": "generator_saturated", "pay_scale": 9}
    found, _ = search(lambda load: dict(saturated) if load.rate > 100 else {}, at_least=required)
    assert (found.verdict, found.finding, found.breaks_at) == (verdict, "at_least", 0)
    assert 80 <= found.sustainable_rate <= 100
    assert "at least" in found.reasons[0]


@pytest.mark.parametrize(("required", "verdict"), [(129.5, "passed"), (130.5, "failed")])
def test_a_required_rate_is_never_left_inside_the_bracket(search, required, verdict):
    assert search(slow_over(130), at_least=required)[0].verdict == verdict


def test_too_few_requests_make_a_longer_trial_and_never_a_pass(search):
    found, loads = search(slow_over(17), duration=2)
    assert (found.finding, found.confirmed) == ("capacity", True)
    assert 16 <= found.sustainable_rate <= 17
    assert all(trial.requests >= 200 for trial in found.trials if trial.outcome == "passed")
    assert max(load.duration for load in loads) <= 20


def test_a_growing_queue_is_not_sustainable_even_within_the_limit(search):
    def queue(load):
        slope = max(1 - 100 / load.rate, 0)
        return {"series": [Tick(n / 10, 1, mean_ms=20 + n * 100 * slope) for n in range(100)]}

    found, _ = search(queue)
    assert 100 <= found.sustainable_rate < 106
    assert found.first_broken.rule == "keeps_up"


def test_it_waits_for_the_target_to_recover(search):
    hangover = 0

    def target(load):
        nonlocal hangover
        hangover = 4 if load.rate > 130 else hangover - 1
        return {"scale": 30 if hangover > 0 else 1}

    assert 123 < search(target)[0].sustainable_rate <= 130


def test_a_target_that_stays_down_has_failed(search, monkeypatch):
    monkeypatch.setattr(module, "_PATIENCE_S", 0)
    found, _ = search(slow_over(130))
    assert (found.verdict, found.finding, found.confirmed) == ("failed", "at_least", False)
    assert "not recovered" in found.reasons[-1]


@pytest.mark.parametrize(
    ("made", "verdict"), [({"failed": 1}, "failed"), ({"invalid": "target_unreachable"}, "invalid")]
)
def test_no_rate_holds(search, made, verdict):
    found, _ = search(lambda _: dict(made))
    assert (found.verdict, found.finding, found.sustainable_rate) == (verdict, "none", 0)


def test_an_interrupt_keeps_what_was_found(search):
    def target(load):
        if load.rate > 100:
            raise KeyboardInterrupt
        return {}

    found, _ = search(target)
    assert (found.exit_code, found.finding, found.sustainable_rate) == (130, "at_least", 80)


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ("", {"max_rate": math.nan}, "above 0"),
        ("", {"max_rate": 5, "at_least": 6}, "--at-least is over"),
        ("", {"duration": 0}, "--duration must be"),
        ("overridable: {duration: any}", {}, "does not let a run set rate"),
        ("overridable: {rate: any, duration: {max: 5s}}", {"duration": 6}, "outside"),
    ],
)
def test_bad_options_are_refused_before_any_trial(search, extra, options, message):
    with pytest.raises(InputError, match=message):
        search(lambda _: pytest.fail("a trial ran"), extra, **options)
