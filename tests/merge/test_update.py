"""import --update, from capture to file. No import is given a key."""

import base64
import difflib
import json
import re
from urllib.parse import quote

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from replaykit import ImportOptions, InputError, import_captures, load_workload, try_import
from replaykit.merge.base import load_base
from replaykit.merge.losses import edits_in
from replaykit.workload.review.lint import lint_workload
from tests.support.captures import combined, har
from tests.support.importing import call, sent
from tests.support.programs import ROOT, replaykit
from tests.support.raw_server import raw_server, reply

JSON = ("Content-Type", "application/json")
CART = "c4f1a9e27b3d4e58a6b0c9d2e7f81a35"
PEOPLE = ["Wilhelmina Okonkwo", "Bartholomew Nakagawa", "Zsófia Brzezinski"]


def post(path, body, answer=None):
    return f"POST {path}", json.dumps(body, separators=(",", ":")), answer or {"ok": True}


def get(path, answer=None):
    return f"GET {path}", None, answer or {"ok": True}


def journey(person=PEOPLE[0], **order):
    return [
        get("/api/home"),
        post("/api/carts", {"currency": "EUR"}, {"id": CART}),
        get(f"/api/carts/{CART}"),
        post("/api/orders", {"cart": CART, "recipient": person, "express": True, **order}),
        get("/api/news"),
    ]


def log(extra=(), names=("okonkwo", "nakagawa")):
    lines = [
        f"GET /api/items/{8000 + n % 7} HTTP/1.1" if n % 3 else "GET /api/news HTTP/1.1"
        for n in range(330)
    ]
    lines += [f"GET /api/search?surname={name} HTTP/1.1" for name in names] + list(extra)
    rows = (combined(line, client=f"10.0.0.{n % 30}", second=n) for n, line in enumerate(lines))
    return "".join(rows)


class Project:
    def __init__(self, folder):
        self.folder, self.path = folder, folder / "w" / "w.yaml"

    def capture(self, requests, pause=1.0):
        if not isinstance(requests, str):
            requests = har(
                *(
                    call(line, *[JSON] * bool(body), at=n * pause, body=body, answer=answer)
                    for n, (line, body, answer) in enumerate(requests)
                )
            )
        (path := self.folder / "capture").write_text(requests)
        return path

    def update(self, requests, pause=1.0, **options):
        options = ImportOptions(**{"update": True} | options)
        return import_captures([self.capture(requests, pause)], self.path, options)

    @property
    def text(self):
        return self.path.read_text()

    def edit(self, old, new):
        assert old in self.text
        self.path.write_text(self.text.replace(old, new))

    def files(self):
        return {path.name: path.read_bytes() for path in self.path.parent.iterdir()}

    def steps(self):
        return {step.action.summary(): step for _, step in load_workload(self.path).steps()}

    def name(self, request):
        return next(step.id for line, step in self.steps().items() if line.startswith(request))

    def rename(self, request, name):
        self.path.write_text(re.sub(rf"\b{self.name(request)}\b(?!/)", name, self.text))

    def remove(self, request):
        step = rf"(?m)^( *)- step: {self.name(request)}\n(?:\1 .*\n)*"
        self.path.write_text(re.sub(step, "", self.text))

    def routes(self):
        return [re.sub("<<.*>>", "*", line) for line in self.steps()]


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.update(journey())
    return project


def edit_by_hand(project):
    project.rename("POST /api/carts", "open_a_cart")
    project.edit(
        "- step: open_a_cart\n", "# Ask payments first.\n      - step: open_a_cart  # slow\n"
    )
    project.edit("currency: EUR", "currency: 'CHF'   # staging has no euros")
    project.edit("    protocol: http\n", "    protocol: http\n    allow: ['http://127.0.0.1:*']\n")
    with project.path.open("a") as file:
        file.write("\nprofiles:\n    smoke: { iterations: 2 }\ngate:\n  errors:\n")
        file.write("    session.open_a_cart: {max: 0}\n# The end.\n")


def changed_lines(before, after):
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0)
    return [line for line in lines if line[0] in "+-" and line[:3] not in ("+++", "---")]


def test_one_new_request_changes_few_lines_and_loses_nothing(project):
    edit_by_hand(project)
    before, requests = project.text, journey(PEOPLE[1])
    requests.insert(3, post(f"/api/carts/{CART}/coupons", {"stack": True}))
    merged = project.update(requests, pause=2.7).merged
    changes = changed_lines(before, project.text)
    assert len(changes) <= 12
    assert all(re.search("seen|kept", line) for line in changes if line[0] == "-")
    assert list(project.steps())[3] == "POST /api/carts/<<got.open_a_cart.id>>/coupons"
    assert (len(merged.added), merged.conflicts, merged.gone) == (1, [], [])
    answer = reply(200, ": ".join(JSON), body={"id": "fresh", "ok": True})
    seen, result = sent(project.update(requests), lambda _: answer)
    assert (len(seen), result.measured.total.failed) == (6, 0)
    assert "session.open_a_cart" in project.files()["w.review.json"].decode()


VALUES = st.one_of(
    st.sampled_from(PEOPLE),
    st.sampled_from(
        ["w.okonkwo@gmail.com", "+44 7700 912345", "1984-03-17", "Call me, Zsófia!\nBye"]
    ),
    st.integers(1, 10**9),
    st.uuids().map(str),
    st.booleans(),
    st.sampled_from(PEOPLE).map(lambda name: {name: {"score": 3}}),
    st.sampled_from(PEOPLE).map(
        lambda name: base64.b64encode(json.dumps({"surname": name}).encode()).decode()
    ),
)
FIELDS = st.dictionaries(st.sampled_from(["name", "note", "age", "user_id", "data"]), VALUES)
PATHS = st.sampled_from(["/api/items", "/api/items/48213", "/api/users/okonkwo", "/api/news"])
REQUESTS = st.one_of(
    st.builds(post, PATHS, FIELDS),
    st.builds(lambda path, value: get(f"{path}?name={quote(str(value))}"), PATHS, VALUES),
    st.sampled_from(journey()),
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(REQUESTS, min_size=1, max_size=8), st.sampled_from([0.001, 1.0]))
def test_the_same_capture_changes_no_byte(tmp_path_factory, requests, pause):
    project = Project(tmp_path_factory.mktemp("same"))
    project.update(requests, pause)
    before = project.files()
    project.update(requests, pause)
    assert project.files() == before
    project.path.write_text(re.sub(r"(- step: \w+)\n", r"\1  # mine\n", project.text))
    before = project.files()
    project.update(requests, pause)
    assert project.files() == before


def test_a_new_field_joins_an_edited_step_and_an_old_one_leaves(project):
    project.edit("recipient: ", "gift: true\n          # Keep this.\n          recipient: ")
    project.edit("express: true", "express: true  # costs more")
    requests = journey(insured=False)
    requests[3] = post("/api/orders", {"cart": CART, "recipient": PEOPLE[2], "insured": False})
    merged = project.update(requests).merged
    body = yaml.safe_load(project.text)["chains"][0]["steps"][3]["json"]
    assert list(body) == ["cart", "gift", "recipient", "insured"]
    assert "# Keep this." in project.text and "# costs more" in project.text
    assert [place.rpartition(".")[2] for place in merged.removed] == ["express"]


def test_a_conflict_keeps_the_edit_and_is_shown_until_it_is_settled(project):
    project.edit("express: true", "express: maybe")
    requests = journey(express=False)
    done = replaykit("import", project.capture(requests), "-o", project.path, "--update")
    assert done.returncode == 0 and "in conflict" in done.stdout
    comment, line = re.search(r"( *# CONFLICT.*\n)(.*)", project.text).groups()
    assert "express: false" in comment and line.strip() == "express: maybe"
    assert "conflict" in replaykit("lint", project.path).stdout
    before = project.files()
    assert len(project.update(requests).merged.open_conflicts) == 1
    assert project.files() == before
    project.edit(comment, "")
    assert project.update(requests).merged.open_conflicts == []


def test_what_has_gone_is_marked_once_and_keeps_what_it_needs(project):
    before = project.text
    fewer = [journey()[n] for n in (0, 1, 4)]
    assert len(project.update(fewer).merged.gone) == project.text.count("# GONE") == 2
    assert len(project.steps()) == 5
    files = project.files()
    project.update(fewer)
    assert project.files() == files
    project.update(journey())
    assert project.text == before


def test_a_step_that_a_new_request_changes_much_is_still_that_step(tmp_path):
    def job(number, *states):
        polls = (get(f"/api/tasks/{number}", {"id": number, "status": s}) for s in states)
        return [post(f"/api/{('imports', 'exports')[number % 2]}", {}, {"taskId": number}), *polls]

    project = Project(tmp_path)
    requests = [*job(40, "pending", "succeeded"), *job(41, "pending", "succeeded")]
    project.update(requests[2:], pause=0.2)
    project.rename("GET /api/tasks/40", "await_import")
    merged = project.update(requests, pause=0.2).merged
    assert (merged.gone, merged.conflicts, len(project.steps())) == ([], [], 4)
    assert project.name("GET /api/tasks/<<") == "await_import"


def test_another_operation_in_the_same_place_is_another_step(tmp_path):
    def calls(*actions):
        return [post("/api", {"action": action}) for action in actions]

    project = Project(tmp_path)
    project.update(calls("list", "delete", "search"))
    assert len(project.update(calls("list", "create", "search")).merged.gone) == 1


@pytest.mark.parametrize("edit", ["", "limit: 50", "gate"])
def test_a_chain_that_joins_another_leaves_unless_it_was_edited(tmp_path, edit):
    def request(at, line, token, **rest):
        return call(line, JSON, ("Authorization", f"Bearer {token}"), at=at, **rest)

    key = CART[::-1]
    entries = [
        request(0, "GET /api/home", CART, answer={}),
        request(1, "POST /api/keys", CART, body="{}", status=201, answer={"key": key}),
        request(2, "POST /api/search", key, body='{"limit":20}', answer={}),
    ]
    project = Project(tmp_path)
    project.update(har(*entries[::2]))
    if edit == "gate":
        name = f"session_2.{project.name('POST /api/search')}"
        project.path.write_text(f"{project.text}gate: {{errors: {{{name}: {{max: 0}}}}}}\n")
    elif edit:
        project.edit("limit: 20", edit)
    updated = project.update(har(*entries))
    assert len(updated.workload.chains) - 1 == len(updated.merged.gone) == bool(edit)


def test_a_text_that_gains_a_link_keeps_its_stand_ins(tmp_path):
    def requests(source):
        return [
            get("/api/home", {"folder": {"id": CART}}),
            *source,
            post("/api/files", {"path": f"{CART}/okonkwo-payslip.pdf"}),
        ]

    project = Project(tmp_path)
    project.update(requests([]))
    name = re.search(r">>/\S+\.pdf", project.text)[0]
    whole = [post("/api/folders", {}, {"id": CART}), *requests([])]
    project.update(whole)
    assert f"<<got.{project.name('POST /api/folders')}.id{name}" in project.text
    files = project.files()
    project.update(whole)
    assert project.files() == files


@pytest.mark.parametrize("is_tried", [False, True])
def test_one_more_request_moves_no_header_and_no_style(tmp_path, is_tried):
    def request(at, path, *headers, body=None):
        line = f"{'POST' if body else 'GET'} /api/{path}"
        return call(line, *headers, *[JSON] * bool(body), at=at, body=body, answer={"ok": True})

    shared, spaced = ("Accept", "application/json"), '{"express": true}'
    entries = [request(0, "home", shared), request(1, "orders", shared, body=spaced)]
    project = Project(tmp_path)
    project.update(har(*entries))
    before, more = project.text, har(*entries, request(2, "carts", body=spaced))
    if is_tried:
        with raw_server(lambda _: reply(200, ": ".join(JSON), body={"ok": True})) as server:
            try_import(
                [project.capture(more)], project.path, server.url, ImportOptions(update=True)
            )
    else:
        project.update(more)
    assert all("seen" in line for line in changed_lines(before, project.text) if line[0] == "-")


def test_a_button_stays_a_constant_when_another_tab_is_opened(tmp_path):
    form = (
        '<html><form method="post"><input type="hidden" name="step" value="one">'
        '<input name="username"><input type="submit" name="_save" value="Save"></form></html>'
    )
    sent_form = ("Content-Type", "application/x-www-form-urlencoded")
    entries = [
        call("GET /users/add/", answer=form),
        call("GET /news/", at=1, answer="<html>None</html>"),
        call(
            "POST /users/add/", sent_form, ("Referer", "https://shop.example/users/add/"), at=2,
            body="step=one&username=okonkwo&_save=Save", status=302, sets=[("Location", "/done/")],
        ),
        call("GET /done/", at=3, answer=form),
    ]  # fmt: skip
    project = Project(tmp_path)
    project.update(har(*entries))
    assert "_save: Save" in project.text


def test_a_removed_step_stays_removed_and_what_needs_it_is_a_conflict(project):
    for request in "POST /api/orders", "GET /api/carts", "POST /api/carts":
        project.remove(request)
    merged = project.update([*journey(), get(f"/api/carts/{CART}/total")]).merged
    assert project.routes() == ["GET /api/home", "GET /api/news"]
    assert len(merged.conflicts) == 1 and "/total" in project.text


def test_a_repeated_route_and_a_step_of_the_users_own_keep_their_places(project):
    own = "      - step: mine\n        http: GET /health\n        expect: {status: 200}\n"
    project.edit("    steps:\n", "    steps:\n" + own)
    project.rename("GET /api/news", "read_the_news")
    requests = journey()
    requests.insert(1, get("/api/news?page=2"))
    merged = project.update(requests).merged
    steps = [step.id for _, step in load_workload(project.path).steps()]
    assert (len(steps), steps[-1], merged.gone) == (7, "read_the_news", [])
    assert "mine" in steps


def test_steps_take_the_captures_new_order_with_their_comments(project):
    project.edit("http: GET /api/news", "http: GET /api/news  # cached")
    project.update([journey()[-1], *journey()[:-1]])
    assert project.routes()[:2] == ["GET /api/news", "GET /api/home"]
    assert "/api/news  # cached" in project.text


def test_a_new_step_uses_the_stand_in_that_the_file_has(project):
    stand_in = re.search("recipient: (.*)", project.text)[1]
    label = post("/api/labels", {"recipient": PEOPLE[0]})
    project.update([*journey(), label, get(f"/api/people/{quote(PEOPLE[0])}")])
    steps = yaml.safe_load(project.text)["chains"][0]["steps"]
    assert steps[5]["json"] == {"recipient": stand_in}
    assert steps[6]["http"] == f"GET /api/people/{quote(stand_in)}"


def test_a_generators_sample_stays(tmp_path):
    project = Project(tmp_path)
    requests = [post("/api/users", {"email": "w.okonkwo@gmail.com", "password": "Tr0ub4dor-horse"})]
    project.update(requests)
    before = project.files()
    assert "like: " in project.text
    project.update(requests)
    assert project.files() == before


def test_a_new_login_brings_its_inputs(project):
    login = post("/api/login", {"username": "wokonkwo", "password": "Tr0ub4dor-horse"})
    assert list(project.update([login, *journey()]).workload.inputs) == ["username", "password"]


def test_a_trial_merges_what_it_ran(project):
    project.rename("POST /api/carts", "open_a_cart")
    capture = project.capture([*journey(), get("/api/status")])
    with raw_server(lambda _: reply(200, ": ".join(JSON), body={"id": "a", "ok": True})) as server:
        tried = try_import([capture], project.path, server.url, ImportOptions(update=True))
    assert len(tried.imported.merged.added) == 1
    assert project.name("POST /api/carts") == "open_a_cart"


@pytest.mark.parametrize("has_base", [True, False])
def test_a_value_that_a_policy_now_hides_never_stays_in_silence(project, has_base):
    (policy := project.folder / "policy.yaml").write_text(
        "replaykit_privacy: 1\nrules:\n  - {field: currency, action: replace}\n"
    )
    if not has_base:
        project.path.with_suffix(".base.json").unlink()
    merged = project.update(journey(), policy=policy).merged
    assert ("EUR" in project.text, len(merged.conflicts)) == (not has_base, int(not has_base))


def test_the_base_holds_no_value(project):
    base = project.files()["w.base.json"].decode()
    stand_in = re.search("recipient: (.*)", project.text)[1]
    assert [text for text in ("EUR", "/api/", "shop.example", stand_in) if text in base] == []
    assert load_base(ROOT / "fixtures/formats/base-v1.json").steps


def test_a_version_1_file_is_upgraded(project):
    project.path.with_suffix(".base.json").unlink()
    project.edit("replaykit: 2", "replaykit: 1")
    edit_by_hand(project)
    before = project.text
    merged = project.update([*journey(), get(f"/api/carts/{CART}/total")]).merged
    assert load_workload(project.path).version == 2
    assert merged.conflicts == ["session.open_a_cart.json.currency"]
    lost = [line for line in changed_lines(before, project.text) if line[0] == "-"]
    assert all(re.search("replaykit|seen|kept", line) for line in lost)
    assert "GET /api/carts/<<got.open_a_cart.id>>/total" in project.steps()


def test_steps_under_the_names_of_version_1_are_not_doubled(project):
    project.path.with_suffix(".base.json").unlink()
    step = "{step: %s, http: GET /api/carts, headers: {A: %s}, expect: {status: 2xx}}"
    steps = ", ".join(step % (name, name) for name in ("get_carts", "get_carts_2"))
    project.path.write_text(
        "replaykit: 1\nname: w\nservices: {shop: {protocol: http}}\n"
        f"chains: [{{chain: session, steps: [{steps}]}}]\n"
    )
    assert project.update([get("/api/carts")] * 2).merged.gone == []


@pytest.mark.parametrize("has_base", [True, False])
def test_steps_stay_when_all_routes_get_another_prefix(project, has_base):
    if not has_base:
        project.path.with_suffix(".base.json").unlink()
    moved = [(line.replace("/api/", "/v2/"), *rest) for line, *rest in journey()]
    merged = project.update(moved).merged
    assert (merged.gone, len(project.steps())) == ([], 5)
    assert len(merged.changed if has_base else merged.conflicts) == 5


def test_without_a_base_the_order_counts_for_more_than_a_slight_likeness(tmp_path):
    def save(draft):
        return post(
            "/api/pages", {"action": "save", "format": "wiki", "minor": True, "draft": draft}
        )

    project = Project(tmp_path)
    project.update([get("/api/home"), save(True), get("/api/news"), save(False)])
    project.path.with_suffix(".base.json").unlink()
    names = re.findall(r"step: \w+", project.text)
    merged = project.update([get("/api/home"), save(False), get("/api/news"), save(True)]).merged
    assert re.findall(r"step: \w+", project.text) == names
    assert [place.rpartition(".")[2] for place in merged.conflicts] == ["draft", "draft"]


def test_another_order_of_headers_is_one_conflict(tmp_path):
    project, headers = Project(tmp_path), [("Accept", "*/*"), ("Pragma", "no-cache")]
    entries = [call("GET /a", *headers), call("GET /b", ("Range", "bytes=0-"), *headers, at=1)]
    project.update(har(*entries))
    project.path.with_suffix(".base.json").unlink()
    project.edit("Accept, Pragma]", "Pragma, Accept]")
    assert project.update(har(*entries)).merged.conflicts == ["services.shop.header_order"]


def test_a_timeline_keeps_its_rows_until_the_capture_changes(tmp_path):
    project = Project(tmp_path)
    project.update(log())
    before = project.files()
    project.update(log())
    assert project.files() == before
    project.rename("GET /api/news", "headlines")
    project.edit("http: GET /api/news", "http: GET /api/news?fresh=1  # no cache")
    text = project.text
    imported = project.update(log(["GET /api/status HTTP/1.1"]))
    assert [each for each in lint_workload(imported.workload) if each.level == "error"] == []
    assert not any("news" in line for line in changed_lines(text, project.text))
    assert imported.workload.timeline.rows == 333
    merged = project.update(log(names=())).merged
    assert len(merged.gone) == 2
    assert [e for e in lint_workload(load_workload(project.path)) if e.level == "error"] == []


@pytest.mark.parametrize(
    ("first", "second", "advice"),
    [(journey(), log(), "--sample"), (log(), journey(), "longer")],
    ids=["chains", "timeline"],
)
def test_a_capture_of_the_other_form_is_refused_with_advice(first, second, advice, tmp_path):
    project = Project(tmp_path)
    project.update(first)
    before = project.files()
    with pytest.raises(InputError, match=f"(?s)20 sessions and 300 requests.*{advice}.*another -o"):
        project.update(second)
    assert project.files() == before


def test_nothing_is_written_when_the_result_would_not_load(tmp_path):
    project = Project(tmp_path)
    project.update(log())
    project.remove("GET /api/news")
    before = project.files()
    for capture, what in (log(names=()), "do not fit"), (journey(), "makes chains"):
        with pytest.raises(InputError, match=what):
            project.update(capture)
        assert project.files() == before


@pytest.mark.parametrize("damage", ["{", "[]", '{"replaykit_base": 1}', '{"replaykit_base": 9}'])
def test_a_damaged_base_is_refused(project, damage):
    project.path.with_suffix(".base.json").write_text(damage)
    with pytest.raises(InputError, match="base"):
        project.update(journey())


def test_line_ends_and_a_byte_order_mark_stay(project):
    project.path.write_bytes(project.text.replace("\n", "\r\n").encode("utf-8-sig"))
    project.update([*journey(), get("/api/status")])
    saved = project.path.read_bytes()
    assert saved.startswith(b"\xef\xbb\xbf") and saved.count(b"\n") == saved.count(b"\r\n")
    assert len(project.steps()) == 6


def test_force_says_what_it_would_lose_and_what_it_lost(project):
    assert project.update(journey(), update=False, force=True).lost == ()
    edit_by_hand(project)
    project.update(journey())
    for flags, code in ((), 2), (("--force",), 0):
        done = replaykit("import", project.capture(journey()), "-o", project.path, *flags)
        said = done.stdout + done.stderr
        assert done.returncode == code and "CHF" not in said
        for edit in "4 comments", "gate", "profiles", "allow", "json.currency", "name open_a_cart":
            assert edit in said


@pytest.mark.parametrize("path", sorted(ROOT.glob("workloads/*.yaml")), ids=lambda path: path.stem)
def test_each_example_is_as_its_base_says(path):
    assert edits_in(path.read_text(), load_base(path.with_suffix(".base.json"))) == []
