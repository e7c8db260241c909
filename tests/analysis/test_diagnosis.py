import gzip
import random

import pytest
import yaml

from replaykit.analysis.diagnosis import diagnose
from replaykit.results.histogram import Histogram
from replaykit.results.model import GeneratorSample, Metric, Trace
from tests.support.simulated_runs import MONDAY, pause, simulate

MIXED = {"a.login": 120, "a.list": 3, "a.item": 10, "a.cart": 25}


def causes(*results):
    return [cause.cause for cause in diagnose(results).causes]


def random_stalls(seed):
    rng = random.Random(seed)
    stalls = [(rng.uniform(0, 10), rng.uniform(0.02, 0.15)) for _ in range(rng.randrange(8))]
    return lambda at, _: sum((end - at) * 1000 for end, long in stalls if 0 < end - at < long)


PLANTED = {
    "slow start": ("cold_start", lambda at, _: 60 * (at < 2)),
    "fading start": ("cold_start", lambda at, _: 200 * 0.3**at),
    "lazy start": ("cold_start", lambda at, _: max(0, 1000 - at * 1000)),
    "pause": ("periodic_pause", pause(2, 0.25)),
    "quick pause": ("periodic_pause", pause(1, 0.12)),
    "rare pause": ("periodic_pause", pause(3, 0.4)),
    "slow window": ("periodic_pause", lambda at, _: 200 * (at % 2 > 1.7)),
    "climb": ("drift", lambda at, _: 3 * at),
    "misses": ("bimodal", lambda at, rng: 60 * (rng.random() < 0.3)),
    "rare misses": ("bimodal", lambda at, rng: 100 * (rng.random() < 0.1)),
    "every fifth": ("bimodal", lambda at, _: 80 * (round(at * 50) % 5 == 0)),
}


@pytest.mark.parametrize("steps", [None, MIXED], ids=["one step", "mixed"])
@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_cause_comes_first(name, steps):
    cause, extra = PLANTED[name]
    found = causes(simulate(extra, steps))
    assert (found[:1] if steps else found) == [cause]


def test_figures_give_the_warmup_and_the_period():
    cold = diagnose([simulate(PLANTED["slow start"][1])]).causes[0]
    assert cold.figures["warmup_s"] == 3
    assert "--warmup 3s" in cold.next_step
    paused = diagnose([simulate(pause(2, 0.25))]).causes[0]
    assert paused.figures["period_s"] == pytest.approx(2, abs=0.05)
    assert paused.figures["length_ms"] == pytest.approx(250, abs=30)


def test_a_cold_start_within_the_warmup_is_no_cause():
    result = simulate(PLANTED["slow start"][1])
    result.warmup.duration_s, result.measured.duration_s = 3, 7
    assert "cold_start" not in causes(result)


def test_random_stalls_seldom_have_a_cause():
    alarms = [causes(simulate(random_stalls(seed), seed=seed)) for seed in range(60)]
    assert sum(map(bool, alarms)) <= 2, alarms


@pytest.mark.parametrize(
    "options",
    [
        {"steps": MIXED, "rate": 4, "seconds": 30},
        {"extra": lambda at, rng: rng.lognormvariate(2, 1)},
        {"extra": lambda at, rng: rng.expovariate(1 / 30)},
        {"extra": lambda at, _: 30 * (at > 5)},
    ],
    ids=["a slow step that keeps time", "a long tail", "a wide spread", "one step up"],
)
def test_look_alikes_have_no_cause(options):
    assert causes(simulate(**options)) == []


def test_pauses_of_the_generator_are_not_the_targets():
    result = simulate(pause(2, 0.25))
    for tick in result.series:
        tick.lag_max_ms = tick.max_ms - 10
    assert "periodic_pause" not in causes(result)


def test_a_saturated_generator_hides_patterns_in_time():
    result = simulate(PLANTED["climb"][1])
    result.generator.samples = [GeneratorSample(cpu=0.99)]
    assert causes(result) == ["generator_saturated"]


def test_slow_connects_are_jitter_only_when_the_generator_was_on_time():
    result = simulate()
    result.measured.total.connects = 500
    result.measured.total.phases["connect"] = Histogram.of([1] * 400 + [60] * 100)
    for tick in result.series:
        tick.connect_max_ms = 60
    assert causes(result) == ["network_jitter", "connection_churn"]
    for tick in result.series:
        tick.lag_max_ms = 50
    assert causes(result) == ["connection_churn"]


def runs_at(hours, slow, **per_run):
    """A run at each of `hours`; those for which `slow(index)` holds take twice as long."""
    return [
        simulate(
            steps={"shop.product": 20 if slow(index) else 10},
            seconds=4,
            seed=index,
            hours=hour,
            commit="abc",
            **{name: values[index % len(values)] for name, values in per_run.items()},
        )
        for index, hour in enumerate(hours)
    ]


UNEVEN = [0.1, 1.4, 2.9, 3.3, 4.7, 5.2, 6.6, 7.8, 9.0]
TWO_DAYS = [day * 24 + hour for day in (0, 1) for hour in (2.05, 6.4, 10.7, 13.2, 16.9, 21.5)]


def test_results_that_follow_the_runner():
    found = diagnose(runs_at(UNEVEN, lambda n: n % 3 == 1, runner=["a", "b", "c"])).causes
    assert [cause.cause for cause in found] == ["noisy_neighbour"]
    assert "3 of the 3 runs on b were slow" in found[0].evidence


def test_results_that_follow_the_time_of_day():
    assert causes(*runs_at(TWO_DAYS, lambda n: n % 6 in (2, 3, 4))) == ["noisy_neighbour"]


def test_a_nightly_job_and_an_hourly_one():
    assert causes(*runs_at(TWO_DAYS, lambda n: n % 6 == 0)) == ["scheduled_job"]
    hours = [hour + part for hour in range(3) for part in (0.02, 0.3, 0.7)]
    assert causes(*runs_at(hours, lambda n: n % 3 == 0)) == ["scheduled_job"]


def test_a_stall_at_the_top_of_each_minute():
    starts = (45, 111, 177)
    runs = [simulate(pause(60, 0.5, -s), seconds=20, hours=s / 3600) for s in starts]
    assert causes(*runs) == ["scheduled_job"]


def test_later_runs_that_are_faster_in_whatever_order_they_are_given():
    runs = runs_at([0, 0.01, 0.02, 0.03], lambda n: n == 0)
    assert causes(*reversed(runs)) == ["cache_contamination"]
    runs[0].context.commit = "before the fix"
    assert causes(*runs) == []


def test_results_that_follow_the_region():
    found = diagnose(runs_at(UNEVEN[:4], lambda n: n % 2, region=["eu", "us"])).causes
    assert [cause.cause for cause in found] == ["environment_mismatch"]
    assert "region differs (eu against us)" in found[0].evidence


def test_bounded_variance_gets_a_tagged_tolerance_and_wide_variance_none():
    def variance(levels):
        return diagnose(
            [simulate(steps={"a.b": ms}, seed=1, hours=n / 9) for n, ms in enumerate(levels)]
        ).variance

    proposed = yaml.safe_load(variance([10, 11.8, 10.5, 11]).proposed_gate)
    widened = {"from": "10%", "cause": "unexplained_variance"}
    assert proposed == {"regression": {"tolerance": "20%", "widened": widened}}
    assert not variance([10, 10.2, 10.1]).proposed_gate
    wide = variance([10, 30, 12, 11])
    assert (wide.bounded, wide.proposed_gate) == (False, "")


def test_a_fast_run_is_set_beside_a_slow_one():
    fast, slow = simulate(steps=MIXED), simulate(steps={**MIXED, "a.cart": 300})
    slow.measured.traces = [Trace("4bf92f35", "a.cart", 1, 400)]
    for result, waits in ((fast, 10), (slow, 900)):
        result.target_metrics = [Metric("pool_waits", "counter", [(0, 5), (10, 5 + waits)])]
    diagnosis = diagnose([slow, fast], names=["slow", "fast"])
    contrast = diagnosis.contrast
    assert (contrast.fast_run, contrast.steps_p95_ms[0].name) == ("fast", "a.cart")
    assert (contrast.telemetry[0].fast, contrast.telemetry[0].slow) == (1, 90)
    assert [trace.trace_id for trace in diagnosis.traces] == ["4bf92f35"]


@pytest.mark.parametrize(
    "layout",
    [
        "2026-03-02T00:00:0{s}.800Z WARN {text}",
        "2026-03-02 05:30:0{s},800 WARNING {text}",
        "2026-03-02 01:00:0{s}.800 +01:00 \x1b[33mwarn\x1b[0m {text}",
        "2026/03/02 00:00:0{s} [warn] 12#0: {text}",
        "Mar  2 00:00:0{s} host app[3]: warning: {text}",
        "7:M 02 Mar 2026 00:00:0{s}.800 # {text}",
        '{{"level":40,"time":{epoch}800,"msg":"{text}"}}',
    ],
)
def test_log_warnings_line_up_with_pauses_and_lose_their_values(layout, tmp_path):
    def line(s, text):
        return layout.format(s=s, epoch=int(MONDAY.timestamp()) + s, text=text)

    lines = [
        line(s, f"compacting for Ada Byrne ada{s}@mail.example took {s}0ms") for s in (2, 5, 8)
    ]
    lines += [line(4, "disk is filling"), "ERROR with no time", "2026-03-02T00:00:02Z INFO fine"]
    log = tmp_path / "app.log.gz"
    log.write_bytes(gzip.compress("\r\n".join(lines).encode("utf-8-sig")))
    match = diagnose([simulate(pause(3, 0.25))], log).target_log
    assert [(m.count, m.in_slow_moments) for m in match.messages] == [(3, 3), (1, 0)]
    assert match.messages[0].message.endswith("compacting for * took *")
    assert any("no date and time" in note for note in match.notes)


@pytest.mark.parametrize("name", ["slow start", "climb"])
def test_a_slowdown_that_the_generator_shared_is_the_machines(name):
    result = simulate(PLANTED[name][1])
    for tick in result.series:
        tick.lag_max_ms = max(0, tick.p50_ms - 10) / 2
    assert causes(result) == []
