"""What import infers from a capture that begins in the middle of the traffic."""

import json
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from replaykit import InputError, Selection
from replaykit.workload.timeline.file import read_rows
from tests.support.captures import combined, har
from tests.support.importing import call, document, imported
from tests.support.theatre import Words, record

_PLAIN_IMPORTS = {}


def import_of(recording, source, folder, **options):
    """An import with no options is made once, and shared by the tests that only read it."""
    if options:
        return _import(recording, source, folder, **options)
    if (key := (recording.har, recording.log, recording.example, source)) not in _PLAIN_IMPORTS:
        _PLAIN_IMPORTS[key] = _import(recording, source, Path(tempfile.mkdtemp(dir=folder)))
    return _PLAIN_IMPORTS[key]


def _import(recording, source, folder, **options):
    if source == "log+example":
        (folder / "example.har").write_text(recording.example)
        options["examples"] = [folder / "example.har"]
    return imported(folder, recording.har if source == "har" else recording.log, **options)


def step(result, request_line):
    (found,) = (s for s in document(result)["chains"][0]["steps"] if s["http"] == request_line)
    return found


def structure(result):
    """The kinds of record, without any of their names."""
    return sorted(
        (len(kind.keys), kind.depth, kind.is_owned, kind.search, len(kind.parents), len(kind.made))
        for kind in result.plan.records.kinds
    )


@pytest.mark.parametrize("source", ["har", "log+example", "log"])
def test_a_slug_and_an_id_name_one_record(recording, source, tmp_path):
    result = import_of(recording, source, tmp_path)
    latest, pairs = {}, Counter()
    for row in read_rows(result.workload):
        cell = row.get("row", {}).get("show")
        if isinstance(cell, dict) and cell.get("record", "").startswith("show."):
            if row["step"] == "get_show":
                latest[row["session"]] = cell["n"]
            elif row["step"] == "list_show_reviews" and row["session"] in latest:
                pairs[latest.pop(row["session"]) == cell["n"]] += 1
    assert pairs[True] > 150 and not pairs[False]


@pytest.mark.parametrize("source", ["har", "log+example"])
def test_the_kinds_are_written_with_their_lists(recording, source, tmp_path):
    records = document(import_of(recording, source, tmp_path))["records"]
    assert records["show"]["keys"] == {"slug": "string", "id": "int"}
    assert records["show"]["lists"][0]["http"] == "GET /api/shows"
    assert records["show"]["lists"][0]["pages"] == {"param": "after", "from": {"json": "$.next"}}
    assert records["review"]["in"] == "show"
    assert records["ticket"]["lists"][0]["capture"] == {"id": {"json": "$.items[*].id"}}
    assert records["term"]["search"] == "words"


def test_a_list_that_differs_by_person_belongs_to_the_account(recording, tmp_path):
    records = document(import_of(recording, "har", tmp_path))["records"]
    assert [name for name, kind in records.items() if kind.get("of") == "account"] == ["ticket"]


def test_other_nouns_give_the_same_records(recording, tmp_path):
    words = Words("stuecke", "vorstellung", "kritiken", "vormerkungen", "karten", "suche")
    german = structure(import_of(record(words=words), "har", tmp_path))
    assert german == structure(import_of(recording, "har", tmp_path))


@pytest.mark.parametrize("source", ["har", "log+example"])
def test_the_login_is_written_once_and_serves_the_sessions_that_began_logged_in(
    recording, source, tmp_path
):
    result = import_of(recording, source, tmp_path)
    (login,) = document(result)["logins"].values()
    assert [each["http"] for each in login["steps"]] == ["POST /api/login"]
    assert login["gives"] == {"token": "<<got.log_in.access_token>>"}
    sessions = {}
    for row in read_rows(result.workload):
        sessions.setdefault(row["session"], []).append(row)
    for first, *rest in sessions.values():
        steps = {row["step"] for row in (first, *rest)}
        assert ("login" in first) == ("log_in" not in steps)
        assert ("own_login" in first) == ("log_out" in steps)


@pytest.mark.parametrize("source", ["har", "log+example"])
def test_what_one_session_made_is_linked_in_another(recording, source, tmp_path):
    rows = {row["line"]: row for row in read_rows(import_of(recording, source, tmp_path).workload)}
    cells = [cell for row in rows.values() for cell in row.get("row", {}).values()]
    across = [cell for cell in cells if isinstance(cell, dict) and "session" in cell]
    assert len(across) > 20
    for cell in across:
        maker = rows[cell["line"]]
        assert (maker["step"], maker["session"]) == ("create_show", cell["session"])
        assert maker["share"] and cell["got"] in maker["keep"]


@pytest.mark.parametrize("source", ["har", "log+example"])
def test_a_purchase_whose_hold_lies_before_the_capture_is_left_out(recording, source, tmp_path):
    result = import_of(recording, source, tmp_path)
    held = Counter()
    for row in read_rows(result.workload):
        held[row["session"]] += (row["step"] == "create_hold") - (row["step"] == "create_ticket")
        assert held[row["session"]] >= 0
    account = result.account
    assert 0 < account.left_out["began_before_the_capture"] < 0.02 * account.seen
    assert account.kept == result.workload.timeline.rows
    assert account.seen == len(recording.log.splitlines())


def test_all_leaves_nothing_out_and_binds_nothing_unasked(recording, tmp_path):
    result = import_of(recording, "har", tmp_path, selection=Selection(keep_all=True))
    assert not result.account.left_out
    assert document(result)["bind"] is False
    assert any("bind: false" in warning for warning in result.account.warnings)


def test_a_slot_shows_the_share_of_each_source(recording, tmp_path):
    shares = step(import_of(recording, "har", tmp_path), "GET /api/tickets/<<row.ticket>>")
    shares = shares["row"]["ticket"]["from"]
    assert shares.keys() == {"got.create_ticket.id", "record.ticket.id"}
    assert sum(float(share[:-1]) for share in shares.values()) == pytest.approx(100, abs=1)


def test_the_routes_that_the_example_did_not_visit_are_named(recording, tmp_path):
    entries = json.loads(recording.example)["log"]["entries"]
    short = har(*(each for each in entries if "/holds" not in each["request"]["url"]))
    result = import_of(recording._replace(example=short), "log+example", tmp_path)
    assert any("does not visit POST /api/holds." in each for each in result.account.warnings)
    assert step(result, "POST /api/holds")["body_missing"]


def test_a_log_is_refused_as_an_example(recording, tmp_path):
    with pytest.raises(InputError, match="an example needs headers and replies"):
        import_of(recording._replace(example=recording.log), "log+example", tmp_path)


def test_a_key_that_only_ever_got_404_stays_unknown(tmp_path):
    lines = [
        combined(f"GET /api/items/{7000 + n % 9} HTTP/1.1", client=f"203.0.113.{n % 40}", second=n)
        for n in range(400)
    ]
    log = "".join(line.replace(" 200 ", " 404 ") if "/7008 " in line else line for line in lines)
    for row in read_rows(imported(tmp_path, log).workload):
        assert isinstance(row["row"]["item"], dict) == (row["status"] == 200)


def person(number):
    return "X-Forwarded-For", f"198.51.100.{number}"


def test_a_popular_name_in_a_path_is_a_key_and_no_route_word(tmp_path):
    boards = ["gardening", "cooking", "travel"]
    listed = {"boards": [{"slug": board} for board in boards]}
    capture = [
        each
        for n in range(30)
        for each in (
            call("GET /api/board", person(n), at=n, answer=listed),
            call(f"GET /api/board/{boards[n % 3]}", person(n), at=n + 0.5, answer={"a": 1, "b": 2}),
            call("GET /api/board/settings", person(n), at=n + 0.7, answer={"theme": "dark"}),
        )
    ]
    result = imported(tmp_path, capture)
    assert {each["http"] for each in document(result)["chains"][0]["steps"]} == {
        "GET /api/board",
        "GET /api/board/<<row.board>>",
        "GET /api/board/settings",
    }
    assert document(result)["records"]["board"]["count"] == 3


def test_a_value_that_a_few_sessions_happen_to_have_seen_is_not_linked(tmp_path):
    def visit(n):
        note = f"velvet{'abcdefghij'[n % 10]} harbour{'klm'[n // 10]}"
        shown = note if n % 10 == 0 else "something else"
        yield call("GET /api/news", person(n), at=n, answer={"headline": shown})
        body, kind = json.dumps({"remark": note}), ("Content-Type", "application/json")
        yield call("PUT /api/me", person(n), kind, at=n + 0.5, body=body)

    result = imported(tmp_path, [each for n in range(30) for each in visit(n)])
    assert "capture" not in step(result, "GET /api/news")
    (rule,) = (rule for place, rule in result.plan.rules.items() if place.address == "json.remark")
    assert not rule.sources and len(rule.runners_up) == 1


@pytest.mark.parametrize("first", ["bearer", "cookie"])
def test_an_input_is_named_after_its_place(tmp_path, first):
    sent = {
        "bearer": ("Authorization", f"Bearer {'7c1f' * 8}"),
        "cookie": ("Cookie", f"sid={'92ab' * 8}"),
    }
    order = sorted(sent, key=lambda name: name != first)
    result = imported(tmp_path, [call("GET /a", sent[name], at=n) for n, name in enumerate(order)])
    inputs = result.workload.inputs
    assert inputs["token"].about == "sent in header.authorization"
    assert inputs["sid"].about == "sent in cookie.sid"
    assert inputs["sid"].also == ("token" if first == "cookie" else None)


def forge_visit(n):
    """Person n reads a popular issue, and then lists their own projects and opens one."""
    own, hot = f"{OWNERS[n]}/notes-{n}x", f"{OWNERS[n % 3]}/tool-{n % 3}x"
    listed = [{"url": f"/projects/{OWNERS[k]}/tool-{k}x"} for k in range(3)]
    yield "GET /projects/all", listed
    yield f"GET /projects/{hot}", {"stars": 1000}
    yield f"GET /projects/{hot}/issues", [{"number": 40 + k} for k in range(4)]
    yield f"GET /projects/{hot}/issues/{40 + n % 4}", {"number": 40 + n % 4}
    yield "GET /my/projects", [{"url": f"/projects/{own}"}, {"url": f"/projects/{own}-old"}]
    yield f"GET /projects/{own}/issues", [{"number": 40}, {"number": 41}]
    yield f"POST /members/{OWNERS[n]}/ping", {}


OWNERS = [f"zavok{100 + n}" for n in range(60)]


def test_a_log_shows_that_an_owner_and_a_name_are_one_record(tmp_path):
    log = "".join(
        combined(f"{line} HTTP/1.1", client=f"203.0.113.{n}", second=n)
        for n in range(60)
        for line, _ in forge_visit(n)
    )
    records = document(imported(tmp_path, log))["records"]
    assert len(records["project"]["keys"]) == 2
    assert records["issue"]["in"] == "project" and records["issue"]["keys"] == {"id": "int"}


def test_a_person_s_own_records_of_a_shared_kind_are_bound_in_the_account(tmp_path):
    capture = [
        call(line, person(n), at=n + turn / 10, answer=answer)
        for n in range(60)
        for turn, (line, answer) in enumerate(forge_visit(n))
    ]
    records = document(imported(tmp_path, capture))["records"]
    assert [each["http"] for each in records["own_project"]["lists"]] == ["GET /my/projects"]
    assert records["own_project"]["of"] == "account" and "of" not in records["project"]


def test_a_log_s_smallest_replies_are_its_empty_searches(tmp_path):
    def search(n):
        term, size = f"word{'abcdefghijklmnopqrst'[n % 20]}", 1470 + n % 3 + 800 * (n % 20 > 4)
        line = combined(f"GET /search?q={term} HTTP/1.1", client=f"203.0.113.{n % 50}", second=n)
        return line.replace(" 200 5 ", f" 200 {size} ")

    rows = read_rows(imported(tmp_path, "".join(map(search, range(400)))).workload)
    assert sum(not isinstance(row["row"]["q"], dict) for row in rows) == 100
