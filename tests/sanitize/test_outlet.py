"""Whatever place of a capture holds a word, no output has it unless the review lists it."""

import ast
import json
import re
import tempfile
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import replaykit
from replaykit import ImportOptions, InputError, import_captures
from replaykit.bulk.spill import spilling
from replaykit.cli.import_summary import summary
from replaykit.compiler import pipeline
from replaykit.compiler.emit import delivery, inline
from replaykit.sanitize.gate import Gate
from replaykit.sanitize.outlet import Cleared, ClearedRows, Outlet
from replaykit.sanitize.review import review_lines
from replaykit.sanitize.scan import FinalScan
from tests.support.captures import NOON_US, combined, har
from tests.support.conversations import grpc, postgres, redis, tcp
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


def socket(*messages, path="/live"):
    """The client and the server take turns."""
    opening = call(f"GET {path}", status=101)
    opening["request"]["url"] = f"wss://shop.example{path}"
    opening["_webSocketMessages"] = [
        {
            "type": "receive" if n % 2 else "send",
            "opcode": 1,
            "data": each if isinstance(each, str) else json.dumps(each),
            "time": NOON_US / 1e6 + (n + 1) / 100,
        }
        for n, each in enumerate(messages)
    ]
    return [opening]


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
OTHER_PLACES = {
    "log query": lambda m: combined(f"GET /a?{m}=1&b={m} HTTP/1.1"),
    "log method": lambda m: combined() + combined(f"{m.upper()} /a HTTP/1.1", second=1),
    "log junk": lambda m: combined() + f"{m} {m}\n" + combined(second=1),
    "websocket path": lambda m: socket("a", "b", path=f"/{m}?{m}=1"),
    "websocket message": lambda m: socket({"type": m, m: 1, "text": m}, "ok", f"say {m}"),
    "websocket reply": lambda m: socket({"type": "a"}, {"type": m, m: TOKEN}, {"k": TOKEN}, m),
    "websocket event": lambda m: socket(f'42["{m}",{{"a":"{m}"}}]', f'42["{m}",1]'),
    "redis key": lambda m: redis(f"GET {m}:1:{m}", "a", f"GET user:{m}", "a"),
    "redis value": lambda m: redis(f"HSET a:1 {m} {m}", "a", f"PUBLISH {m} {m}", "a"),
    "redis command": lambda m: redis("GET a", "a", f"{m} {m}", "a", f"CLIENT SETNAME {m}", "a"),
    "redis reply": lambda m: redis("HGETALL a:1", f"{m} {TOKEN}", f"GET b:{TOKEN}", m),
    "postgres login": lambda m: postgres("select 1", user=m),
    "postgres literal": lambda m: postgres(f"select a from b where c = '{m}' -- {m}"),
    "postgres name": lambda m: postgres(f'select "{m}" from "{m}"', f'set a.b = "{m}"'),
    "postgres reply": lambda m: postgres(
        "select * from a", f"select * from b where c = '{TOKEN}'", column=m, cell=TOKEN
    ),
    "grpc method": lambda m: grpc(f"/{m}.Carts/{m}"),
    "grpc message": lambda m: grpc(text=m, answer=m, metadata=[(f"x-{m.lower()}", m)]),
    "grpc status": lambda m: grpc(trailers=[("grpc-status", "5"), ("grpc-message", m)]),
    "tcp line": lambda m: tcp(f"{m} a\n", "ok\n", f"SET {m}\n", "ok\n"),
    "tcp reply": lambda m: tcp("GET a\n", f"{m} {TOKEN}\n", f"USE {TOKEN}\n", f"{m}\n"),
    "tcp bytes": lambda m: tcp(b"\x01\xff" + m.encode(), b"\x02\xff" + m.encode()),
}
ALL_PLACES = PLACES | OTHER_PLACES
MARKERS = st.one_of(
    st.sampled_from(["eviction", "Kingfisher", "blue-harbor", "quiet_river", "LIGHTHOUSE"]),
    st.from_regex(r"[Zz]([bdgkv][aeiou]){4}", fullmatch=True),
)


def import_of(folder, capture, **options):
    if not isinstance(capture, bytes):
        return imported(folder, capture, **options)
    (folder / "capture").write_bytes(capture)
    return import_captures([folder / "capture"], folder / "w.yaml", ImportOptions(key=KEY))


def assert_gone_or_listed(marker, folder, result):
    printed = [summary(result).text, *result.account.warnings, *review_lines(result.review, None)]
    listed = json.loads((folder / "w.review.json").read_text())["kept"]
    values = " ".join(value for entry in listed for value in entry["values"]).lower()
    outputs = written(folder) + "\n".join(printed).lower().replace(str(folder).lower(), "")
    for word in re.findall("[a-z]+", marker.lower()):
        assert word in values or word not in outputs


@pytest.mark.parametrize("place", ALL_PLACES)
@settings(max_examples=3, phases=[Phase.generate])
@given(MARKERS)
def test_a_marker_is_gone_or_listed(place, marker):
    with tempfile.TemporaryDirectory() as name:
        result = import_of(Path(name), ALL_PLACES[place](marker))
        assert_gone_or_listed(marker, Path(name), result)
    if (protocol := place.split()[0]) in ("websocket", "redis", "postgres", "grpc", "tcp"):
        kinds = " ".join(type(step.action).__module__ for _, step in result.workload.steps())
        assert protocol.replace("tcp", "raw") in kinds


@pytest.mark.parametrize("place", ALL_PLACES)
def test_a_handle_with_digits_is_gone_or_listed_in_a_timeline(tmp_path, monkeypatch, place):
    monkeypatch.setattr(inline, "MAX_STEPS", 0)
    assert_gone_or_listed("zorvik77", tmp_path, import_of(tmp_path, ALL_PLACES[place]("zorvik77")))


@pytest.mark.parametrize("place", [name for name in PLACES if "log" not in name])
def test_a_marker_in_an_example_is_gone_or_listed(tmp_path, place):
    example = PLACES[place]("zorvik")
    (tmp_path / "example.har").write_text(har(*example))
    requests = (each["request"] for each in example)
    lines = (f"{r['method']} {r['url'].partition('.example')[2]} HTTP/1.1" for r in requests)
    log = "".join(combined(line, second=n) for n, line in enumerate(lines))
    result = imported(tmp_path, log, examples=[tmp_path / "example.har"])
    assert_gone_or_listed("zorvik", tmp_path, result)


def updated(folder, capture):
    """Import the capture into a workload of one other request, which the user has renamed."""
    path = imported(folder, [call("GET /status")]).workload.path
    path.write_text(path.read_text().replace("get_status", "is_it_up"))
    (folder / "capture").write_text(har(call("GET /status"), *capture))
    return import_captures([folder / "capture"], path, ImportOptions(key=KEY, update=True))


@pytest.mark.parametrize("place", [name for name in PLACES if "log" not in name])
def test_a_marker_in_an_update_is_gone_or_listed(tmp_path, place):
    assert_gone_or_listed("zorvik", tmp_path, updated(tmp_path, PLACES[place]("zorvik")))


@pytest.mark.parametrize("kind", [Cleared, ClearedRows])
def test_only_the_outlet_makes_what_can_be_written(kind):
    with pytest.raises(TypeError, match="only an Outlet"):
        kind("text")


def test_a_timeline_that_the_scan_did_not_read_is_not_released(tmp_path):
    with spilling() as spill, pytest.raises(AssertionError, match="without the final scan"):
        Outlet(FinalScan(spill), None, ()).release("", "", None, {}, tmp_path / "rows")


def test_no_other_code_of_an_import_prints_or_writes_a_users_file():
    source = Path(replaykit.__file__).parent
    packages = "importers correlate sanitize compiler merge trial protocols".split()
    files = [path for package in packages for path in (source / package).rglob("*.py")]
    found = {
        (path.name, function.name)
        for path in (*files, *(source / "cli").rglob("import_*.py"))
        if re.search(r"\b(?:print|write_file|replacing)\(", text := path.read_text())
        for function in ast.walk(ast.parse(text))
        if isinstance(function, ast.FunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and node.id in ("print", "write_file", "replacing")
    }
    in_private_folder = ("loop.py", "_import")
    take_cleared = {
        ("output.py", "write"),
        ("output.py", "write_rules"),
        ("import_summary.py", "show"),
    }
    assert found == {*take_cleared, in_private_folder}


WHO = call("GET /me", at=9, answer={"username": "zorvik"})
SIGN_UP = post("/join", {"email": "ottilie.quandt@mailbox.co"}, at=10)


@pytest.mark.parametrize("place", ["control", "reply's header", "reply's type"])
def test_code_that_quotes_a_name_without_asking_writes_nothing(tmp_path, monkeypatch, place):
    monkeypatch.setattr(Gate, "hides", lambda self, text: False)
    monkeypatch.setattr(Gate, "is_data", lambda self, text: False)
    with pytest.raises(InputError, match="a reply would appear") as refused:
        imported(tmp_path, [*PLACES[place]("zorvik"), WHO])
    assert "zorvik" not in str(refused.value)
    assert not written(tmp_path)


@pytest.mark.parametrize(
    "private", ["zorvik", "ottilie.quandt@mailbox.co", "%6Fttilie.%71uandt@mailbox.co"]
)
def test_a_warning_loses_what_is_private(tmp_path, monkeypatch, private):
    monkeypatch.setattr(pipeline, "advise", lambda stats, *_: stats.warn(f"Mind {private} here."))
    result = imported(tmp_path, [WHO, SIGN_UP])
    (warning,) = result.account.warnings
    assert "*" in warning or "left out" in warning
    result.account.warn(f"And later {private}.")
    assert not re.search("zorvik|ttilie|uandt", written(tmp_path) + warning + summary(result).text)


def test_an_update_may_repeat_the_users_own_text_and_nothing_else(tmp_path, monkeypatch):
    path = updated(tmp_path, [SIGN_UP]).workload.path
    remark, again = "# Ask ottilie.quandt@mailbox.co\n", ImportOptions(key=KEY, update=True)
    finish = delivery.Update.finish

    def careless(*given):
        text, *rest = finish(*given)
        return text + remark, *rest

    before = written(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(delivery.Update, "finish", careless)
        with pytest.raises(InputError, match="would appear in the workload"):
            import_captures([tmp_path / "capture"], path, again)
    assert written(tmp_path) == before
    path.write_text(path.read_text() + remark)
    import_captures([tmp_path / "capture"], path, again)
    assert remark in path.read_text()


# Protocols write these as they are, and only a reader of the review can tell them from a name.
GRAMMAR = ("XML attribute", "GraphQL")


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
