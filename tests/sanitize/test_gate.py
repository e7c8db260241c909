"""Whatever place of a capture holds a word, no output has it unless the review lists it."""

import json
import re
import tempfile
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replaykit import ImportOptions, import_captures
from replaykit.bulk.spill import spilling
from replaykit.cli.import_summary import summary_lines
from replaykit.compiler.emit import inline
from replaykit.sanitize.gate import Gate
from replaykit.sanitize.review import review_lines
from replaykit.sanitize.scan import FinalScan
from tests.support.captures import combined, har
from tests.support.importing import KEY, call, imported
from tests.support.private import FORM, post, visitor, written

TOKEN = "".join(reversed("Qx7vLm2Zk9Tb4Wn8Rc5Hy3Jd"))
USE_TOKEN = call(f"GET /b?k={TOKEN}", at=1)
USE_ID = call("GET /folders/f55102", at=1)


def sent_as(media_type, body):
    return [call("POST /a", ("Content-Type", media_type), body=body)]


def part(disposition, text="ok"):
    body = f"--b\r\nContent-Disposition: form-data; {disposition}\r\n\r\n{text}\r\n--b--\r\n"
    return sent_as("multipart/form-data; boundary=b", body)


def page(html):
    return [call("GET /a", answer=html), USE_TOKEN]


def polled(last):
    states = [{"state": "running"}, {"state": "running"}, last]
    return [post("/jobs", {}, answer={"id": "j55102"}, status=202)] + [
        call("GET /jobs/j55102", at=1 + n, answer=state) for n, state in enumerate(states)
    ]


PLACES = {
    "first segment": lambda m: [call(f"GET /{m}/a")],
    "last segment": lambda m: [call(f"GET /api/things/{m}")],
    "a crowd's segment": lambda m: [call(f"GET /{m}", visitor(n), at=n) for n in range(6)],
    "a log's segment": lambda m: combined(f"GET /a/{m} HTTP/1.1"),
    "a log's user": lambda m: combined().replace(" - - ", f" - {m} "),
    "a log's agent": lambda m: combined(agent=f"App/1.0 ({m})"),
    "query name": lambda m: [call(f"GET /a?{m}=1")],
    "query value": lambda m: [call(f"GET /a?x={m}&sort={m}")],
    "expression": lambda m: [call("GET /a?q=" + quote(f"f({m}) and {m}.a = 'x'"))],
    "header name": lambda m: [call("GET /a", (f"X-{m}", "1"))],
    "header value": lambda m: [call("GET /a", ("X-A", m), ("Accept", f"text/{m}"))],
    "referer": lambda m: [call("GET /a", ("Referer", f"https://shop.example/{m}?{m}={m}"))],
    "cookie": lambda m: [call("GET /a", ("Cookie", f"{m}=1; a={m}"))],
    "JSON key": lambda m: [post("/a", {m: {m: 1}, "b": {m: "x@mailbox.co"}})],
    "JSON value": lambda m: [post("/a", {"a": [m], "name": m})],
    "form": lambda m: [call("POST /a", FORM, body=f"a[{m}]=1&b={m}")],
    "part name": lambda m: part(f'name="{m}"'),
    "uploaded file": lambda m: part(f'name="f"; filename="{m}.txt"', m),
    "XML": lambda m: sent_as("text/xml", f"<a><{m}>1</{m}><b>{m}</b></a>"),
    "XML attribute": lambda m: sent_as("text/xml", f'<a xmlns="urn:{m}" {m}="1"/>'),
    "GraphQL": lambda m: [post("/graphql", {"query": f"query {m} {{ {m}(a: 1) {{ id }} }}"})],
    "CSV": lambda m: sent_as("text/csv", f"a,{m}\n{m},1\n"),
    "reply's key": lambda m: [call("GET /a", answer={m: {"k": TOKEN}, "id": 1}), USE_TOKEN],
    "reply's label": lambda m: [
        call("GET /folders", answer=[{"id": "f81723", "name": "a"}, {"id": "f55102", "name": m}]),
        USE_ID,
    ],
    "reply's option": lambda m: [
        call("GET /folders", answer=[{"id": "f81723", "type": "a"}, {"id": "f55102", "type": m}]),
        USE_ID,
    ],
    "reply's status": lambda m: [post("/a", {}, answer={"status": m})],
    "reply's header": lambda m: [call("GET /a", sets=[(f"X-{m}", TOKEN)]), USE_TOKEN],
    "reply's cookie": lambda m: [call("GET /a", sets=[("Set-Cookie", f"{m}={TOKEN}")]), USE_TOKEN],
    "reply's type": lambda m: [call("GET /a", sets=[("Content-Type", f"text/{m.lower()}")])],
    "redirect": lambda m: [call("GET /a", status=302, sets=[("Location", f"/{m}/home")])],
    "prose": lambda m: page(f"<p>for {m} {TOKEN}</p>"),
    "script": lambda m: page(f'<script>{m} = "{TOKEN}"</script>'),
    "control": lambda m: page(f'<input name="{m}" value="{TOKEN}">'),
    "link": lambda m: page(f'<a id="{m}" href="/{m}/{TOKEN}">{m}</a><a href="/x/1">a</a>'),
    "end of polling": lambda m: polled({"state": m}),
    "member at the end of polling": lambda m: polled({"state": "running", m: 1}),
}
MARKERS = st.one_of(
    st.sampled_from(["eviction", "Kingfisher", "blue-harbor", "quiet_river", "LIGHTHOUSE"]),
    st.from_regex(r"[Zz]([bdgkv][aeiou]){4}", fullmatch=True),
)


def assert_gone_or_listed(marker, folder, result):
    printed = "\n".join([*summary_lines(result), *review_lines(result.review, None)])
    listed = json.loads((folder / "w.review.json").read_text())["kept"]
    values = " ".join(value for entry in listed for value in entry["values"]).lower()
    outputs = written(folder) + printed.lower()
    for word in re.findall("[a-z]+", marker.lower()):
        assert word in values or word not in outputs


@pytest.mark.parametrize("place", PLACES)
@settings(max_examples=4)
@given(MARKERS)
def test_a_marker_is_gone_or_listed(place, marker):
    with tempfile.TemporaryDirectory() as name:
        assert_gone_or_listed(marker, Path(name), imported(Path(name), PLACES[place](marker)))


@pytest.mark.parametrize("place", PLACES)
def test_a_handle_with_digits_is_gone_or_listed_in_a_timeline(tmp_path, monkeypatch, place):
    monkeypatch.setattr(inline, "MAX_STEPS", 0)
    assert_gone_or_listed("zorvik77", tmp_path, imported(tmp_path, PLACES[place]("zorvik77")))


def test_a_timeline_that_the_scan_did_not_read_is_not_cleared(tmp_path):
    with spilling() as spill, pytest.raises(AssertionError, match="without the final scan"):
        Gate(None, FinalScan(spill)).clear_rows(tmp_path / "rows")


# Protocols write these as they are, and only a reader of the review can tell them from a name.
GRAMMAR = ("XML attribute", "GraphQL", "reply's type")


@pytest.mark.parametrize("place", sorted(PLACES.keys() - GRAMMAR))
def test_a_user_name_that_any_reply_gives_is_gone_from_every_place(tmp_path, place):
    capture = PLACES[place]("kingfisher")
    if isinstance(capture, str):
        capture += combined(second=1).replace(" - - ", " - kingfisher ")
    else:
        capture.append(call("GET /me", at=9, answer={"username": "kingfisher"}))
    imported(tmp_path, capture)
    assert "kingfisher" not in written(tmp_path)


def test_the_captures_own_name_is_printed_and_not_written(tmp_path):
    path = tmp_path / "Ottilie Quandt.har"
    path.write_text(har(call("GET /a"), creator="WebInspector"))
    result = import_captures([path], tmp_path / "w.yaml", ImportOptions(key=KEY))
    assert path.name in result.account.warnings[0]
    assert "file 1 is a chrome export" in written(tmp_path)
    assert "quandt" not in written(tmp_path)


def test_the_review_puts_doubt_first_and_folds_what_is_certain(tmp_path):
    body = {"currency": "EUR", "limit": 20, "kind": "parcel", "hint": "blue_door", "op": "NO_SHOW"}
    lines = review_lines(imported(tmp_path, [post("/api/orders", body)]).review, 12)
    doubtful = lines[lines.index("Kept as captured, riskiest first") + 1 :]
    assert [line.split()[0] for line in doubtful[:4]] == [
        "json.hint", "json.kind", "json.limit", "Kept",
    ]  # fmt: skip
    assert not re.search("EUR|NO_SHOW|currency", "\n".join(doubtful))
