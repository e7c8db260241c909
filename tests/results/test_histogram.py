import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.replay.measure.tally import buckets_of
from replaykit.results.histogram import Histogram, bucket_of

LATENCIES = st.lists(st.floats(0.001, 1e7), min_size=1, max_size=200)


@given(LATENCIES, st.floats(1, 100))
def test_percentiles_are_within_half_a_percent(values, percent):
    exact = sorted(values)[max(math.ceil(len(values) * percent / 100 - 1e-9), 1) - 1]
    assert Histogram.of(values).percentile(percent) == pytest.approx(exact, rel=0.005)


@given(LATENCIES, LATENCIES)
def test_merging_equals_recording_together(first, second):
    merged, together = Histogram.of(first), Histogram.of(first + second)
    merged.merge(Histogram.of(second))
    merged.merge(Histogram())
    assert (merged.buckets, merged.min, merged.max) == (
        together.buckets,
        together.min,
        together.max,
    )
    assert merged.mean == pytest.approx(together.mean)


def test_bulk_bucketing_agrees():
    values = [0, 0.0009, 0.00101, 0.37, 12.5, 86_400_000]
    assert buckets_of(np.array(values)).tolist() == [bucket_of(value) for value in values]


def test_no_samples_give_no_figures():
    assert set(Histogram().summary().values()) == {None}
