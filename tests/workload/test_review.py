"""inspect, lint and diff."""

import json
import secrets

import pytest

from replaykit.workload.load import load_workload
from replaykit.workload.review.diff import Change, diff_workloads
from replaykit.workload.review.diff_text import markdown_lines
from replaykit.workload.review.lint import lint_workload
from replaykit.workload.review.summary import summarize
from tests.support.programs import replaykit
from tests.support.workload_samples import INLINE, TIMELINE, edited, edited_copy


def test_inspect_json_has_the_contract():
    report = json.loads(replaykit("inspect", INLINE, "--json").stdout)
    assert (report["requests"], report["methods"]) == (11, {"GET": 7, "POST": 4})
    assert report["messages"].items() >= {"redis": 0, "postgres": 0, "tcp": 0, "udp": 0}.items()
    assert report["inputs"] == ["password", "username"]


def test_inspect_answers_the_reviewer(tmp_path):
    path = edited_copy(tmp_path, ("name: bookshop", 'name: "shop\\e[2J\\udcff"'))
    text = " ".join(replaykit("inspect", path).stdout.split())
    for answer in (
        "shop\\x1b[2J\\udcff: one iteration is 11 requests",
        "2 18.2% POST /api/orders",
        "seeded json lines[].isbn <- seed.book.isbn fixed json lines[].price, json country",
        "waits 2s..5s needs basket",
        "parallel with book",
        "gen.order_key never repeats, even in another run",
        "rate at most 300",
        "locked iterations, concurrency",
        "expects status 302; a redirect to /account",
        "latency buy.order p95: 400ms",
    ):
        assert answer in text


def test_a_timeline_is_counted_with_or_without_its_file(tmp_path):
    uncounted = edited(tmp_path, ("        count: 2\n", ""), sample=TIMELINE)
    assert summarize(uncounted)["methods"] == {"GET": 2, "POST": 1}
    counted = edited(tmp_path, sample=TIMELINE)
    (tmp_path / counted.timeline.file).unlink()
    assert summarize(counted)["methods"] == {"GET": 2, "POST": 1}


@pytest.mark.parametrize(
    ("sample", "old", "new", "level", "message"),
    [
        (INLINE, "<<got.basket.id>>", "7", "warning", "capture id of step basket is never used"),
        (INLINE, "<<gen.copies>>", "1", "warning", "gen.copies is never used"),
        (INLINE, "<<input.username>>", "a", "warning", "input.username is never used"),
        (INLINE, "int, min: 1, max: 3", "filler, size: 9", "warning", "filler"),
        (INLINE, "GET /\n", "PUT /\n        body_missing: true\n", "warning", "sent empty"),
        (INLINE, "GET /\n", "PUT /\n        body_file: a.bin\n", "error", "missing"),
        (INLINE, "seen: 9", "review: a.json", "warning", "privacy report is missing"),
        (INLINE, "book.shelf", "book.shelf.n2", "error", "needs 3 rows"),
        (INLINE, "books.csv", "gone.csv", "error", "cannot read the seed file"),
        (TIMELINE, "sha256: 8", "sha256: 9", "error", "stale"),
        (TIMELINE, "count: 2", "count: 1", "error", "sends it 2 times"),
    ],
)
def test_lint_finds(tmp_path, sample, old, new, level, message):
    (finding,) = lint_workload(edited(tmp_path, (old, new), sample=sample))
    assert finding.level == level
    assert message in finding.what


def test_lint_as_a_hook(tmp_path):
    (other := tmp_path / "compose.yaml").write_text("services: &a {web: !x 1}\n")
    warned = edited_copy(tmp_path, ("<<gen.copies>>", "1"))
    result = replaykit("lint", other, TIMELINE, warned)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.endswith("2 workloads checked: 0 errors, 1 warning\n")


def test_lint_reports_every_file_and_no_secret(tmp_path):
    token = secrets.token_hex(20)
    paths = [
        edited_copy(tmp_path / "a", ("think: 3s", "thnik: 3s")),
        edited_copy(tmp_path / "b", ("buy.order:", "buy.odrer:")),
        edited_copy(tmp_path / "c", ("Accept-Language: en-GB", f"Authorization: Bearer {token}")),
    ]
    result = replaykit("lint", *paths)
    assert result.returncode == 2
    assert all(f"{path}:" in result.stdout for path in paths)
    assert token not in result.stdout


def changes_after(folder, *edits):
    return [
        c[:4] for c in diff_workloads(load_workload(INLINE), edited(folder, *edits)) if not c.minor
    ]


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        (
            '"NO"',
            '"NO"\n          gift: true',
            ("Fields", "json gift in POST /api/orders", None, "true"),
        ),
        ("page: 1", "page: 9", ("Fields", "query page in GET /api/books/*", "1", "9")),
        ("en-GB", "de", ("Fields", "header Accept-Language in 6 endpoints", "en-GB", "de")),
        ("think: 3s", "think: 9s", ("Delays", "before POST /login", "3s", "9s")),
        ("max: 300", "max: 900", ("Bounds", "rate", "at most 300", "at most 900")),
        ("  speed: any\n", "", ("Bounds", "speed", "any", "locked")),
        ("400ms", "1s", ("Gate", "latency buy.order p95", "400ms", "1s")),
        ("use: shared", "use: exclusive", ("Uniqueness", "seed.book", "shared", "exclusive")),
        (
            "status: 2xx",
            "status: any",
            ("Expectations", "GET /", "expects status 2xx", "expects status any"),
        ),
        (
            "protocol: http",
            "protocol: http\n    cookies: none",
            ("Services", "shop cookies", None, "none"),
        ),
    ],
)
def test_one_edit_is_one_change(tmp_path, old, new, change):
    assert changes_after(tmp_path, (old, new)) == [change]


def test_diff_of_traffic(tmp_path):
    assert ("Mix", "GET /", "9.09%", "33.3%") in changes_after(
        tmp_path, ("start: 1.5s", "weight: 5")
    )
    assert changes_after(tmp_path, ("GET /\n", "GET /new\n")) == [
        ("Endpoints", "GET /", "9.09% of traffic", None),
        ("Endpoints", "GET /new", None, "9.09% of traffic"),
    ]
    swapped = changes_after(
        tmp_path,
        ("GET /login", "GET /x"),
        ("GET /api/basket", "GET /login"),
        ("GET /x", "GET /api/basket"),
    )
    assert "Order" in [change[0] for change in swapped]


def test_new_stand_ins_and_drift_are_counted_not_shown(tmp_path):
    old, new = (
        edited_copy(
            tmp_path / name,
            ('"NO"', f'"NO"\n          last_name: {name}\n          ref: {code}'),
            ("GET /\n", f"GET /orders/{code}\n"),
            ("think: 3s", f"think: {think}"),
        )
        for name, code, think in (("Berg", "x7k2-99qz", "3s"), ("Okoro", "p3m8-41tw", "3.2s"))
    )
    assert replaykit("diff", old, new).stdout.startswith("No change in meaning. Not shown: 4 minor")
    assert (
        "| `Berg` | `Okoro` |" in replaykit("diff", old, new, "--all", "--format=markdown").stdout
    )


def test_markdown_keeps_captured_text_as_text():
    lines = list(markdown_lines([Change("Fields", "q", None, "a|`<b>\n")], 0))
    assert "| added | `q` |  | `` a\\|`<b>\\n `` |" in lines
