from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.detect.times import format_time, parse_time

MOMENT_US = int(datetime(2025, 3, 4, 10, 11, 12, tzinfo=UTC).timestamp()) * 1_000_000
SAME_MOMENT = [
    "2025-03-04T10:11:12Z",
    "2025-03-04T12:11:12.000+02:00",
    "2025-03-04 04:41:12.000000789-0530",
    "20250304T101112Z",
    "Tue, 04 Mar 2025 10:11:12 GMT",
    "04/Mar/2025:10:11:12 +0000",
    "Tue Mar 04 2025 11:11:12 GMT+0100 (Central European Standard Time)",
    "3/4/2025 10:11:12 AM",
    "04.03.2025 10:11:12",
    "1741083072",
    "1741083072000",
    "1741083072.000000",
]


@pytest.mark.parametrize("text", SAME_MOMENT)
def test_moment_and_layout(text):
    moment = parse_time(text)
    assert moment.epoch_us == MOMENT_US
    assert format_time(moment.epoch_us + moment.offset_us, moment.format) == text


@pytest.mark.parametrize("text", ["2025-02-30", "12345678", "4.12.0", "Mon, 04 Mar 2025", "99"])
def test_not_a_time(text):
    assert parse_time(text) is None


@given(
    st.datetimes(datetime(1900, 1, 1), datetime(2099, 1, 1)),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%fZ", "%d/%m/%Y", "%B %d, %Y %I:%M %p", "%Y%m%d"]),
)
def test_text_comes_back(when, layout):
    text = when.strftime(layout)
    moment = parse_time(text)
    assert format_time(moment.epoch_us, moment.format) == text
