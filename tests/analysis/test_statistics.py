import random
import runpy

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from replaykit.analysis.statistics.estimates import Estimate, judge, paired, trials_needed, unpaired
from replaykit.analysis.statistics.student import critical_t
from tests.support.programs import ROOT

BEFORE, AFTER = [1.0, 1.3, 0.9, 1.1, 1.6], [1.2, 1.35, 1.3, 1.15, 2.4]


@pytest.mark.parametrize(
    ("estimate", "reference"),
    [
        (paired(BEFORE, AFTER), stats.ttest_rel(AFTER, BEFORE)),
        (unpaired(BEFORE, AFTER[:3]), stats.ttest_ind(AFTER[:3], BEFORE, equal_var=False)),
        (unpaired(BEFORE, AFTER[:1]), stats.ttest_ind(AFTER[:1], BEFORE)),
    ],
)
def test_intervals_agree_with_scipy(estimate, reference):
    margin = estimate.margin(0.025)
    ours = (estimate.change - margin, estimate.change + margin)
    assert ours == pytest.approx(tuple(reference.confidence_interval(0.95)))


@pytest.mark.parametrize(
    ("change", "error", "finding"),
    [
        (0.0, 0.01, "passed"),
        (0.05, 0.01, "passed"),
        (-0.5, 0.1, "passed"),
        (0.0, 0.1, "inconclusive"),
        (0.105, 0.01, "inconclusive"),
        (0.4, 0.2, "inconclusive"),
        (0.2, 0.01, "failed"),
    ],
)
def test_a_failure_is_clear_of_noise_and_over_the_tolerance(change, error, finding):
    assert judge(Estimate(change, error, 11, 12), 0.1, 10) == finding


def test_more_comparisons_need_stronger_evidence_to_fail():
    estimate = Estimate(0.35, 0.1, 11, 12)
    assert [judge(estimate, 0.1, count) for count in (1, 50)] == ["failed", "inconclusive"]


@given(st.floats(-10, 10), st.floats(-10, 10))
def test_one_trial_a_side_decides_nothing(before, after):
    for estimate in (paired([before], [after]), unpaired([before], [after])):
        assert judge(estimate, 0.1, 1) == "inconclusive"


def test_the_trials_needed_match_the_textbook_figure():
    spread = 0.4
    needed = trials_needed(Estimate(0.0, spread / 6**0.5, 5, 6), 0.1, 5)
    assert needed == pytest.approx((1.68 * spread / 0.1) ** 2, rel=0.1)
    assert trials_needed(Estimate(0.1, 0.05, 5, 6), 0.1, 5) < 50
    assert trials_needed(Estimate(0.1, 0.01, 5, 6), 0.1, 5) is None


def test_false_alarms_stay_near_one_percent_however_noisy_the_trials():
    rng = random.Random(1)

    def cries_wolf():
        metrics = (paired([0] * 6, [rng.gauss(0, 2) for _ in range(6)]) for _ in range(10))
        return any(judge(estimate, 0.1, 10) == "failed" for estimate in metrics)

    assert sum(cries_wolf() for _ in range(2000)) <= 30


def test_the_simulation_tells_a_slowdown_from_noise():
    shares = runpy.run_path(str(ROOT / "benchmarks/false_alarms.py"))["shares"]
    same = shares("identical builds", 20, seed=1)
    assert same["failed"] == 0
    assert same["passed"] >= 0.6
    assert shares("one step 25% slower", 20, seed=1)["failed"] >= 0.9


@pytest.mark.parametrize("freedom", [1, 1.3, 2, 2.7, 5, 30, 999.5, 1e5, 9e6, 1e7, float("inf")])
def test_critical_values_agree_with_scipy(freedom):
    for tail in (0.5, 0.49, 0.2, 0.15, 0.05, 0.01, 1e-4, 1e-7, 1e-12):
        expected = stats.t.isf(tail, freedom)
        assert critical_t(tail, freedom) == pytest.approx(expected, rel=2e-6, abs=1e-9)
