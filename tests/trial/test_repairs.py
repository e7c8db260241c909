"""Each kind of repair: record on one instance of an app, try on a second, replay on a third."""

import io
import itertools
import json
import os
import re
import secrets
from collections import Counter
from pathlib import Path

import pytest

from replaykit import (
    ImportOptions,
    InputError,
    Load,
    gate,
    import_captures,
    replay_workload,
    try_import,
)
from replaykit.cli.import_summary import summary
from replaykit.reports.terminal import render
from replaykit.trial import loop
from tests.support.captures import combined, har
from tests.support.importing import KEY
from tests.support.programs import free_port, replaykit
from tests.support.redis_server import running_redis
from tests.support.small_apps import Visitor, serve
from tests.support.tcpdump import recording

WORD = "zvqorbex"  # The app's own name, which no dictionary has.
PRIVATE = {"nickname": "xq_tullivarn", "email": "orsolya.quennell@mailbox.co"}


def record(folder, app, journey, *headers):
    with serve(app) as server:
        journey(visitor := Visitor(server, *headers))
    (folder / "c.har").write_text(har(*visitor.entries))
    return [folder / "c.har"]


def trial(captures, app, inputs=None, **options):
    with serve(app) as server:
        output = captures[0].with_name("w.yaml")
        chosen = ImportOptions(key=KEY, force=True, **options)
        return try_import(captures, output, server.url, chosen, inputs=inputs), server.seen


def failures_in_three_passes(workload, app):
    with serve(app) as server:
        load = Load(iterations=3, concurrency=1, speed=0)
        return replay_workload(workload, server.url, load).measured.total.failed


def with_a_word(place):
    form = f"<form action='/jobs/{WORD}/runs'></form>"

    def app(method, path, fields, seen):
        if path == "/" and place in ("script", "page"):
            return 200, "<script src='/a.js'></script>" + form * (place == "page")
        if path == "/openapi.json" and place == "schema":
            return 200, {"info": {}, "paths": {f"/jobs/{WORD}/runs": {}}}
        if path == "/a.js":
            return 200, f"fetch('/jobs/{WORD}/runs')" * (place == "script")
        if path.startswith(f"/jobs/{WORD}/"):
            return 200, {"items": []}
        return 404, {"detail": f"try /jobs/{WORD}" if place == "error" else "not found"}

    return app


def use_the_word(visit):
    visit(f"GET /jobs/{WORD}/runs")
    visit(f"POST /jobs/{WORD}/runs", PRIVATE)


def shelves(names, refusal=409):
    def app(method, path, fields, seen):
        if method == "GET":
            return 200, {"open": True}
        if fields["mode"] != "shared" or fields["target"] in names:
            return refusal, {"error": "refused"}
        names.append(fields["target"])
        return 200, {"queued": 1}

    return app


def make_a_shelf(visit):
    visit("POST /shelves", {"mode": "shared", "target": "GARDEN"})
    visit("GET /shelves")  # Nothing in the capture shows that the target is a name.


@pytest.mark.parametrize("place", ["script", "page", "schema", "error"])
def test_a_word_that_the_target_serves_is_kept(tmp_path, place):
    tried, _ = trial(record(tmp_path, with_a_word(place), use_the_word), with_a_word(place))
    (repair,) = tried.repairs
    assert tried.ran
    assert "path.2 was replaced, and is now kept" in repair
    assert place in repair
    assert failures_in_three_passes(tried.imported.workload, with_a_word(place)) == 0


def test_a_hidden_value_is_never_sent_and_the_field_is_named(tmp_path):
    tried, seen = trial(record(tmp_path, with_a_word(""), use_the_word), with_a_word(""))
    wire = b"".join(each.head + each.body for each in seen).decode()
    written = "".join(path.read_text() for path in tmp_path.glob("w.*"))
    said = "\n".join(line for problem in tried.problems for line in problem.lines())
    assert wire
    assert not [text for text in (WORD, *PRIVATE.values()) if text in wire + written + said]
    assert not tried.ran
    assert not tried.rules
    assert "path.2 was replaced" in said
    assert '{field: "path.2", route: "GET /jobs/*/runs", action: keep}' in said


@pytest.mark.parametrize(
    ("value", "place", "is_public"),
    [
        (PRIVATE["email"], "/a.js", True),
        ("Margaret", "/a.js", True),
        ("xqtullivarn", "/a.js", False),
        ("xqtullivarn", "/", True),
        ("xqtullivarn", "/find", True),
    ],
)
def test_a_target_that_holds_a_persons_data_does_not_vouch_for_it(
    tmp_path, value, place, is_public
):
    shown = {
        "/": f"<a href='/find?tag={value}'>{value}</a><script>last = '{value}'</script>",
        "/a.js": f"last = '{value}'",
        "/find": {value: value},
    }

    def app(method, path, fields, seen):
        if path != "/" and not (is_public or seen.header("authorization")):
            return 401, {}
        if "tag" in fields:
            return (200 if fields["tag"] == value else 404), {}
        return 200, shown[path] if path == place else "<script src='/a.js'></script>"

    login = ("Authorization", "Bearer " + "k3Zq9" * 6)
    captures = record(tmp_path, app, lambda visit: visit(f"GET /find?tag={value}"), login)
    tried, seen = trial(captures, app, {"token": "another"})
    written = b"".join(path.read_bytes() for path in tmp_path.glob("w.*"))
    assert not tried.ran
    assert value.partition("@")[0].encode() not in b"".join(each.head for each in seen) + written


@pytest.mark.parametrize("refusal", [409, 200])
def test_a_name_that_collides_the_second_time_is_generated(tmp_path, refusal):
    captures = record(tmp_path, shelves([]), make_a_shelf)
    tried, _ = trial(captures, shelves([], refusal))
    (repair,) = tried.repairs
    assert tried.ran
    assert "json.target was kept, and is now generated" in repair
    assert failures_in_three_passes(tried.imported.workload, shelves(names := [])) == 0
    assert len(set(names)) == 3


def test_a_form_that_comes_back_with_its_errors_is_repaired(tmp_path):
    def pages(taken):
        def app(method, path, fields, seen):
            form = "<form method=post><input name=mode><input name=target></form>"
            if method == "GET":
                return 200, form
            if fields["target"] in taken:
                return 200, f"{form}<p class=field-error-text>Taken</p>"
            taken.append(fields["target"])
            return 200, f"{form}<p>Saved</p>"

        return app

    def journey(visit):
        visit("GET /shelves")
        visit("POST /shelves", form={"mode": "shared", "target": "GARDEN"})

    tried, _ = trial(record(tmp_path, pages([]), journey), pages([]))
    assert tried.ran
    failures_in_three_passes(tried.imported.workload, pages(taken := []))
    assert len(set(taken)) == 3


def tickets(first, stamped):
    """Any number gets a 200, since lower ones are other people's."""
    titles = {}

    def app(method, path, fields, seen):
        if path == "/tickets":
            titles[number := first + len(titles)] = fields["name"]
            return 201, {"position": number, "quantity": 1}
        stamped.append(fields["amount"])
        return 200, {
            "name": titles.get(fields["amount"], "Somebody else"),
            "count": fields["count"],
        }

    return app


@pytest.mark.parametrize("has_body", [True, False])
def test_a_stale_number_that_gets_a_200_is_linked(tmp_path, has_body):
    name = "position" if not has_body else "amount"

    def renamed(app):
        return lambda m, p, fields, seen: app(m, p, fields | {"amount": fields.get(name)}, seen)

    def journey(visit):
        made = visit("POST /tickets", {"name": "Spring concert"}, keeps_reply=has_body)
        visit("POST /stamps", {name: made["position"], "count": 1})

    captures = record(tmp_path, renamed(tickets(1, [])), journey)
    tried, _ = trial(captures, renamed(tickets(300, [])))
    (repair,) = tried.repairs
    assert tried.ran
    assert f"json.{name} was kept, and is now linked to session.create_ticket" in repair
    assert failures_in_three_passes(tried.imported.workload, renamed(tickets(700, got := []))) == 0
    assert got == [700, 701, 702]


def test_an_id_that_the_target_silently_ignores_is_linked_to_its_namesake(tmp_path):
    def basket(first, changed):
        rows = itertools.count(first)

        def app(method, path, fields, seen):
            if method == "POST":
                changed.append(fields["row"])
                return 200, {"done": True}
            return 200, {"size": 1, "row": next(rows)}

        return app

    def journey(visit):
        visit("POST /basket", {"row": visit("GET /basket")["row"]})

    captures = record(tmp_path, basket(1, []), journey)
    tried, _ = trial(captures, basket(40, []))
    failures_in_three_passes(tried.imported.workload, basket(70, changed := []))
    assert changed == [70, 71, 72]


def test_a_name_that_an_earlier_read_must_not_find_is_generated(tmp_path):
    def journey(visit):
        visit("GET /shelves?find=GARDEN")
        visit("POST /shelves", {"mode": "shared", "target": "GARDEN"})

    def upserting(names):
        def app(method, path, fields, seen):
            if method == "POST":
                names.append(fields["target"])
            return (404 if "find" in fields and fields["find"] not in names else 200), {}

        return app

    tried, _ = trial(record(tmp_path, upserting([]), journey), upserting([]))
    assert tried.ran
    assert failures_in_three_passes(tried.imported.workload, upserting(names := [])) == 0
    assert len(set(names)) == 3


def test_a_job_that_fails_the_second_time_is_repaired(tmp_path, monkeypatch):
    def queue(names):
        polls = Counter()

        def app(method, path, fields, seen):
            if method == "POST":
                names.append(fields["target"])
                return 202, {"job": 7000 + len(names), "status": "queued"}
            polls[path] += 1
            ending = "failed" if names.count(names[-1]) > 1 else "succeeded"
            return 200, {"status": ending if polls[path] > 2 else "running"}

        return app

    def journey(visit):
        job = visit("POST /shelves", {"mode": "shared", "target": "GARDEN"})["job"]
        while visit(f"GET /jobs/{job}")["status"] == "running":
            pass

    monkeypatch.setattr("replaykit.compiler.index.polling.runs._LEAST_DEADLINE_S", 1)
    monkeypatch.setattr(loop, "_SHARE_OF_A_DEADLINE", 1)
    tried, _ = trial(record(tmp_path, queue([]), journey), queue([]))
    assert tried.ran
    assert "json.target was kept, and is now generated" in tried.repairs[0]


def test_keeping_a_generated_name_does_not_hide_a_lost_write(tmp_path):
    def app(saves):
        return lambda m, p, fields, seen: (200, {"name": fields["name"] if saves else "Other"})

    captures = record(tmp_path, app(True), lambda visit: visit("POST /albums", {"name": "garden"}))
    tried, _ = trial(captures, app(False))
    assert (tried.ran, tried.repairs) == (False, ())


def test_the_next_import_applies_the_rules_and_says_so(tmp_path):
    captures = record(tmp_path, shelves([]), make_a_shelf)
    tried, _ = trial(captures, shelves([]))
    text = (tmp_path / "w.yaml").read_text()
    again = import_captures(captures, tmp_path / "w.yaml", ImportOptions(key=KEY, force=True))
    assert (tmp_path / "w.yaml").read_text() == text
    assert [each for each in again.account.warnings if tried.rules.name in each]


def test_a_later_trial_adds_to_the_rules_and_keeps_their_comments(tmp_path):
    rules = tmp_path / "w.rules.yaml"
    mine = "# Mine.\r\n- {field: x, action: drop}\r\n"
    rules.write_bytes(f"replaykit_privacy: 1\r\nrules:\r\n{mine}".encode())
    tried, _ = trial(record(tmp_path, shelves([]), make_a_shelf), shelves([]))
    assert tried.ran
    assert "action: generate" in rules.read_text()
    assert rules.read_text().endswith(mine.replace("\r", ""))


def test_the_users_policy_is_not_overruled(tmp_path):
    policy = tmp_path / "p.yaml"
    policy.write_text("replaykit_privacy: 1\nrules: [{field: path.2, action: replace}]\n")
    captures = record(tmp_path, with_a_word("page"), use_the_word)
    tried, seen = trial(captures, with_a_word("page"), policy=policy)
    assert not tried.ran
    assert not [each for each in seen if WORD in each.target]


def test_a_trial_that_repairs_nothing_writes_what_a_plain_import_does(tmp_path):
    captures = record(tmp_path, shelves([]), make_a_shelf)
    import_captures(captures, tmp_path / "w.yaml", ImportOptions(key=KEY))
    plain = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    tried, _ = trial(captures, lambda *_: (400, {"error": "no"}))
    assert not tried.ran
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == plain


def test_a_failure_that_does_not_recur_earns_no_rule(tmp_path):
    statuses = iter([200, 200, 409])
    captures = record(tmp_path, shelves([]), make_a_shelf)

    def app(method, *_):
        return next(statuses, 200), {"open": True} if method == "GET" else {"queued": 1}

    tried, _ = trial(captures, app)
    assert not tried.repairs


def test_the_bound_is_kept_and_said(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "MAX_RUNS", 2)
    tried, _ = trial(record(tmp_path, shelves([]), make_a_shelf), lambda *_: (400, {}))
    assert tried.runs == 2
    assert [note for note in tried.notes if "stopped at its bound" in note]


def test_a_timeline_is_tried_on_a_sample_that_has_every_step(tmp_path):
    entries = []
    with serve(with_a_word("page")) as server:
        for person in range(400):
            visit = Visitor(server, ("Cookie", f"sid={person:04x}a9Zk3Qw8Lm2Xv7"), at=person)
            for name in ("runs", "models", "runs"):
                visit(f"GET /jobs/{WORD}/{name}")
            if person == 399:
                visit(f"POST /jobs/{WORD}/shelves", {"mode": "shared", "target": "GARDEN"})
            entries += visit.entries
    (tmp_path / "c.har").write_text(har(*entries))
    making = shelves([])

    def app(method, *rest):
        return (
            (200, {"items": []})
            if method == "GET" or making(method, *rest)[0] == 200
            else (409, {})
        )

    tried, seen = trial([tmp_path / "c.har"], app, {"token": "t", "sid": "t"})
    assert tried.ran
    assert tried.imported.workload.timeline.rows == 1201
    assert "json.target" in tried.repairs[0]
    assert len(seen) < 200
    assert {each.target.rpartition("/")[2] for each in seen} >= {"runs", "models", "shelves"}


def test_a_capture_on_standard_input_serves_every_attempt(tmp_path, monkeypatch):
    (capture,) = record(tmp_path, shelves([]), make_a_shelf)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(capture.read_bytes())))
    with serve(shelves([])) as server:
        assert try_import([Path("-")], tmp_path / "w.yaml", server.url).repairs


def test_a_capture_from_a_pipe_serves_every_attempt(tmp_path):
    (capture,) = record(tmp_path, shelves([]), make_a_shelf)
    ours, theirs = os.pipe()
    with open(ours), serve(shelves([])) as server:
        with open(theirs, "wb") as pipe:
            pipe.write(capture.read_bytes())
        assert try_import([Path(f"/dev/fd/{ours}")], tmp_path / "w.yaml", server.url).repairs


@pytest.mark.parametrize(
    "text", ["rules: [", "replaykit_privacy: 1\nrules: [{field: a, action: drop}]"]
)
def test_rules_that_cannot_be_added_to_are_refused_before_anything_is_sent(tmp_path, text):
    (tmp_path / "w.rules.yaml").write_text(text)
    captures = record(tmp_path, shelves([]), make_a_shelf)
    with serve(shelves([])) as server, pytest.raises(InputError, match=r"w\.rules\.yaml"):
        try_import(captures, tmp_path / "w.yaml", server.url)
    assert (server.seen, (tmp_path / "w.rules.yaml").read_text()) == ([], text)


def test_another_protocol_is_judged_by_its_expectations(tmp_path):
    with (
        running_redis() as server,
        recording(tmp_path / "c.pcap", server.port),
        server.client() as client,
    ):
        client.rpush("queue", "first")
    with running_redis() as server, server.client() as client:
        assert try_import([tmp_path / "c.pcap"], tmp_path / "a.yaml", server.url).ran
        (key,) = client.keys()
        client.set(key, "no list")
        tried = try_import([tmp_path / "c.pcap"], tmp_path / "b.yaml", server.url)
    assert ["rpush" in each.step for each in tried.problems] == [True]


def test_a_missing_input_is_refused_before_anything_is_sent_or_written(tmp_path):
    login = ("Authorization", "Bearer " + "k3Zq9" * 6)
    with pytest.raises(InputError, match="--var token"):
        trial(record(tmp_path, shelves([]), make_a_shelf, login), shelves([]))
    assert [path.name for path in tmp_path.iterdir()] == ["c.har"]


def test_the_command_prints_repairs_and_exits_by_whether_it_ran(tmp_path):
    command = "import", *record(tmp_path, shelves([]), make_a_shelf), "-o", tmp_path / "w.yaml"
    assert replaykit(*command, "--var", "a=b").returncode == 2
    unreachable = replaykit(*command, "--try", f"http://127.0.0.1:{free_port()}")
    assert (unreachable.returncode, (tmp_path / "w.yaml").exists()) == (4, True)
    with serve(shelves([])) as server:
        done = replaykit(*command, "--force", "--try", server.url)
    assert done.returncode == 0
    assert "repaired session.create_shelf: json.target" in done.stdout
    why = replaykit("inspect", tmp_path / "w.yaml", "--why", "create_shelf", "--json").stdout
    fields = json.loads(why)["session.create_shelf"]["fields"]
    assert ("json.target", "generated", "the policy") in [tuple(f.values())[:3] for f in fields]


def test_debug_runs_a_second_pass_and_gives_the_rule(tmp_path):
    import_captures(record(tmp_path, shelves([]), make_a_shelf), tmp_path / "w.yaml")
    with serve(shelves([])) as server:
        shown = replaykit(
            "replay", "w.yaml", "--target", server.url, "--debug", cwd=tmp_path
        ).stdout
    assert "in the second iteration" in shown
    assert '{field: "json.target", route: "POST /shelves", action: generate}' in shown


def test_a_refused_step_of_an_ordinary_run_lists_what_import_changed(tmp_path):
    captures = record(tmp_path, with_a_word(""), use_the_word)
    workload = import_captures(captures, tmp_path / "w.yaml").workload
    with serve(with_a_word("")) as server:
        result = replay_workload(workload, server.url)
    assert "status 404)\n  import changed: path.2 (replaced)" in render(result, gate(result))
    assert "inspect --why" in result.warnings[0]


def with_a_login(password, word_is_served=True):
    """The login names its client, and so does every order."""
    token = secrets.token_urlsafe(24)

    def app(method, path, fields, seen):
        if method == "GET":
            return 200, f"<script src='/a.js'></script>{WORD * word_is_served * (path == '/a.js')}"
        if path == "/login":
            is_right = (fields["password"], fields["site"]) == (password, WORD)
            return (200, {"token": token}) if is_right else (401, {})
        if seen.header("authorization") != f"Bearer {token}":
            return 401, {}
        return (201, {"queued": 1}) if fields["outlet"] == WORD else (400, {})

    return app


def record_a_login(folder):
    with serve(with_a_login(password := secrets.token_urlsafe(9))) as server:
        login = {"username": "xq_tullivarn", "password": password, "site": WORD}
        token = (stranger := Visitor(server))("POST /login", login)["token"]
        member = Visitor(server, ("Authorization", f"Bearer {token}"), at=1)
        member("POST /orders", {"outlet": WORD})
    (folder / "c.har").write_text(har(*stranger.entries, *member.entries))
    lines = (combined("POST /orders HTTP/1.1", client=f"10.0.0.{n}", second=n) for n in range(30))
    (folder / "c.log").write_text("".join(lines).replace(" 200 ", " 201 "))
    return {
        "journey": ([folder / "c.har"], {}),
        "set-up": ([folder / "c.log"], {"examples": [folder / "c.har"]}),
    }


ACCOUNT = {"username": "tester", "password": "right"}


@pytest.mark.parametrize("where", ["journey", "set-up"])
def test_a_refused_login_names_what_import_changed_before_the_password(tmp_path, where):
    captures, options = record_a_login(tmp_path)[where]
    workload = import_captures(captures, tmp_path / "w.yaml", ImportOptions(**options)).workload
    with serve(with_a_login("right")) as server:
        (reason,) = replay_workload(workload, server.url, inputs=ACCOUNT).invalid
    found = re.search(r"json.site \(replaced\).*--why (\S+);.*credentials", reason.message)
    assert "json.site" in replaykit("inspect", workload.path, "--why", found[1]).stdout


@pytest.mark.parametrize("where", ["journey", "set-up"])
def test_a_login_and_an_examples_body_are_repaired(tmp_path, where):
    captures, options = record_a_login(tmp_path)[where]
    tried, _ = trial(captures, with_a_login("right"), ACCOUNT, **options)
    assert tried.ran
    assert "json.site was replaced, and is now kept" in tried.repairs[0]


@pytest.mark.parametrize("where", ["journey", "set-up"])
def test_a_wrong_password_is_not_tried_again_and_again(tmp_path, where):
    captures, options = record_a_login(tmp_path)[where]
    tried, seen = trial(captures, with_a_login("other", False), ACCOUNT, **options)
    assert not tried.ran
    assert 1 <= sum(each.head.startswith(b"POST /login") for each in seen) <= 2


def test_no_attempt_sends_or_writes_a_hidden_value_even_if_the_target_asks_for_it(tmp_path):
    hidden = PRIVATE | {
        "surname": "Quennell",
        "phone": "+44 7911 123456",
        "diagnosis": "sarcoidosis",
        "api_key": secrets.token_hex(16),
    }

    def journey(visit):
        visit("POST /people", hidden | {"mode": "shared", "site": WORD})

    def greedy(method, path, fields, seen):
        """It serves the values in every place that can vouch, and takes no others."""
        listed = " ".join([WORD, *hidden.values()])
        if method == "GET":
            return 200, f"<script src='/a.js'></script><button value='{listed}'></button>"
        return (201, {}) if hidden.items() <= fields.items() else (422, {"allowed": listed})

    tried, seen = trial(record(tmp_path, greedy, journey), greedy, {"api_key": "another"})
    wire = b"".join(each.head + each.body for each in seen).decode()
    written = "".join(path.read_text() for path in tmp_path.glob("w.*"))
    assert WORD in wire  # So repairs were tried.
    assert not tried.ran
    everything = "\n".join([wire, written, summary(tried.imported, tried).text]).lower()
    assert [name for name, text in hidden.items() if text.lower() in everything] == []


def test_a_number_that_the_target_quietly_drops_fails_the_trial(tmp_path):
    def notes(known):
        return lambda m, p, fields, seen: (200, {"under": known.get(fields["under"])})

    captures = record(tmp_path, notes({3: 3}), lambda visit: visit("POST /notes", {"under": 3}))
    assert trial(captures, notes({3: 3}))[0].ran
    assert not trial(captures, notes({}))[0].ran
