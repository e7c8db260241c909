"""What an import leaves out, and its account of that."""

from collections import Counter

import pytest

from replaykit import InputError, Selection
from replaykit.workload.timeline.file import read_rows
from tests.support.captures import NOON_US, combined
from tests.support.importing import call, document, imported

BROWSER = [
    call("GET /", answer="<p>home</p>"),
    call("GET /app.css", at=1),
    call("GET /logo", at=1, sets=[("Content-Type", "image/png")]),
    call("GET /api/files/logo.png", at=2, answer={"size": 1}),
    {**call("GET /api/cart", at=3), "_fromCache": "disk"},
    call("POST /collect", at=4, host="metrics.tracker.example"),
    call("GET /me", ("Authorization", "Bearer " + "k9" * 12), at=5, host="api.partner.example"),
]


def test_assets_cache_hits_and_third_parties_are_left_out_and_counted(tmp_path):
    source = document(imported(tmp_path, BROWSER))["source"]
    assert source["left_out"] == {"static_asset": 2, "cache_hit": 1, "third_party": 1}
    assert (source["seen"], source["kept"]) == (7, 3)


def test_all_keeps_them(tmp_path):
    assert imported(tmp_path, BROWSER, selection=Selection(keep_all=True)).account.kept == 7


@pytest.mark.parametrize(
    ("selection", "reason", "kept"),
    [
        (
            Selection(True, since_us=NOON_US + 2_000_000, until_us=NOON_US + 4_000_000),
            "outside_time_range",
            2,
        ),
        (Selection(True, hosts=("*.PARTNER.example",)), "other_host", 1),
        (Selection(True, include=("/api",)), "path_filter", 2),
        (Selection(True, exclude=("/api/*", "*.css")), "path_filter", 4),
    ],
)
def test_filters(tmp_path, selection, reason, kept):
    account = imported(tmp_path, BROWSER, selection=selection).account
    assert (account.kept, +account.left_out) == (kept, {reason: 7 - kept})


def test_leaving_out_everything_is_an_error_that_says_why(tmp_path):
    with pytest.raises(InputError, match=r"(?s)1 static asset.*--all"):
        imported(tmp_path, [call("GET /app.css")])
    assert not (tmp_path / "w.yaml").exists()


def test_a_sample_keeps_whole_sessions(tmp_path):
    log = "".join(
        combined(client=f"203.0.{n % 400 // 200}.{n % 200}", second=n // 9) for n in range(2000)
    )
    result = imported(tmp_path, log, sample=0.25)
    lengths = Counter(row["session"] for row in read_rows(result.workload))
    assert set(lengths.values()) == {5}
    assert 70 < len(lengths) < 130
    assert result.account.seen == 2000


def test_a_session_key_overrides_the_guess(tmp_path):
    calls = [call("GET /cart", ("X-Visit", str(n % 3)), at=n) for n in range(9)]
    assert imported(tmp_path, calls).sessions == 1
    assert imported(tmp_path, calls, session_key="x-visit").sessions == 3


@pytest.mark.parametrize(
    ("selection", "cause"),
    [
        (Selection(until_us=NOON_US), "runs from 2025-03-01T12:00:00Z to 2025-03-01T12:00:09Z"),
        (Selection(hosts=("shop.example",)), "log no host"),
    ],
)
def test_a_filter_that_keeps_nothing_names_the_cause(tmp_path, selection, cause):
    with pytest.raises(InputError) as error:
        imported(tmp_path, combined() + combined(second=9), selection=selection)
    assert cause in str(error.value)


@pytest.mark.parametrize(("key", "warned"), [("X-Visit", False), ("sid", True)])
def test_a_session_key_that_no_request_has_is_reported(tmp_path, key, warned):
    account = imported(tmp_path, [call("GET /cart", ("X-Visit", "1"))], session_key=key).account
    assert any("--session-key" in warning for warning in account.warnings) == warned
