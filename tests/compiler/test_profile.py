import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit import import_captures
from replaykit.compiler.emit.explain.profile import Tally, profile_text
from replaykit.errors import InputError
from replaykit.files import schema_path
from replaykit.results.capture import load_profile, profile_of
from replaykit.traffic.exchange import Exchange
from replaykit.traffic.profile import Skew, is_empty_result
from tests.support.captures import LOGS, combined, entry, har, read, read_files
from tests.support.importing import call, imported
from tests.support.programs import ROOT

EXAMPLE = ROOT / "fixtures/formats/capture-v1.json"


@pytest.mark.parametrize("name", sorted(path.name for path in LOGS.glob("*.log")))
def test_text_logs_give_the_size_of_each_reply(name):
    sizes = {exchange.reply_size for exchange in read_files(LOGS / name)[0]}
    assert sizes == {-1 if name == "iis.log" else 512}


@pytest.mark.parametrize(
    ("content", "options", "size"),
    [
        (combined().replace(" 5 ", " - "), {}, 0),
        (combined(agent="a\\x22b"), {}, 5),
        (combined().replace(" 5 ", f" {'9' * 5000} "), {}, -1),
        ("GET / 90 70\n", {"log_format": "%m %U %O %b"}, 70),
        ("GET / 70 90\n", {"log_format": "$request_method $uri $body_bytes_sent $bytes_sent"}, 70),
        ('{"method": "GET", "url": "/", "response_size": 70}\n', {}, 70),
        ('{"method": "GET", "url": "/", "out": 70}\n', {"field_map": {"reply_size": "out"}}, 70),
        ('{"ts": 1, "request": {"method": "GET", "uri": "/"}, "size": 70}\n', {}, 70),
        (har(entry(response={"content": {"size": 70}, "bodySize": 30})), {}, 70),
    ],
    ids=range(9),
)
def test_a_stated_size_is_read(content, options, size):
    assert [exchange.reply_size for exchange in read(content, **options)[0]] == [size]


@pytest.mark.parametrize(
    ("body", "is_empty"),
    [
        (b" []", True),
        (b'{"data": {"items": []}, "total": 0}', True),
        (b'{"items": [{"tags": []}]}', False),
        (b'{"items": [], "pages": [1]}', False),
        (b'{"id": 1}', False),
        (b'{"id": "a", "title": "b", "state": "c", "by": "d", "url": "e", "labels": []}', False),
        (b"<p>[]</p>", None),
        (b"[", None),
        (b"", None),
    ],
)
def test_what_an_empty_result_is(body, is_empty):
    assert is_empty_result(body) is is_empty


@given(st.sampled_from([b"", b"[", b'{"a":']), st.binary(max_size=40))
def test_any_reply_can_be_looked_at(start, rest):
    assert is_empty_result(start + rest) in (True, False, None)


@pytest.mark.parametrize("count", [20, 400])
def test_import_writes_the_figures_of_each_step(tmp_path, count):
    entries = [
        call("GET /search", at=n, ms=10 * (n % 10 + 1), answer={"items": ["lamp"] * (n % 4)})
        for n in range(count)
    ]
    workload = imported(tmp_path, [*entries, call("GET /help", at=count, status=404)]).workload
    text = (tmp_path / "w.capture.json").read_text()
    jsonschema.validate(json.loads(text), json.loads(schema_path("capture").read_text()))
    profile, total = profile_of(workload), profile_of(workload).total
    assert set(profile.steps) == {f"{chain.name}.{step.id}" for chain, step in workload.steps()}
    assert (total.statuses, total.empty_results) == ({"2xx": count, "4xx": 1}, count // 4)
    assert total.latency_ms == {"p50": 50, "p95": 100}
    assert total.reply_bytes["p95"] == len(json.dumps({"items": ["lamp"] * 3}))
    assert "lamp" not in text


def test_a_busy_step_is_sampled_from_end_to_end_and_weighted():
    busy, rare = Tally(), Tally()
    for n in range(40_000):
        body = b"[]" if n >= 30_000 else b"[1]"
        busy.add(Exchange(0, n, n * 1000, "", "", "GET", "/", (), 200, reply_body=body))
    for n in range(2000):
        rare.add(Exchange(0, n, 10**9, "", "", "GET", "/", (), 200))
    total = json.loads(profile_text({"c.busy": busy, "c.rare": rare}, {}))["total"]
    assert total["empty_results"] == pytest.approx(10_000, rel=0.15)
    assert total["latency_ms"]["p50"] == pytest.approx(21_000, rel=0.1)


def test_skew_counts_a_record_once_in_a_row_by_any_key(tmp_path):
    hot = ["/products/700000?product_id=700000"] * 30
    targets = [*(f"/products/{n}?product_id={n}" for n in range(700_000, 700_300)), *hot]
    lines = (
        combined(f"GET {t} HTTP/1.1", client=f"203.0.113.{n % 40}") for n, t in enumerate(targets)
    )
    (tmp_path / "a.log").write_text("".join(lines))
    import_captures([tmp_path / "a.log"], tmp_path / "w.yaml")
    assert load_profile(tmp_path / "w.capture.json").skew == {"product": Skew(330, 300, 40)}


def test_version_1_still_opens():
    schema = json.loads(schema_path("capture").read_text())
    jsonschema.validate(json.loads(EXAMPLE.read_text()), schema)
    assert load_profile(EXAMPLE).steps["traffic.get_products"].empty_results == 12


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('_capture": 1', '_capture": 2', "newer format"),
        ("replaykit_capture", "other", "not a capture's profile"),
        ('"count": 400', '"count": "many"', "damaged at"),
        ("{", "[", "not valid JSON"),
    ],
)
def test_a_newer_or_damaged_profile_is_refused(tmp_path, right, wrong, message):
    (tmp_path / "p.json").write_text(EXAMPLE.read_text().replace(right, wrong))
    with pytest.raises(InputError, match=message):
        load_profile(tmp_path / "p.json")
