"""What import infers from apps that are built in other ways than a plain JSON API."""

import json
from hashlib import sha256
from urllib.parse import urlencode

import pytest

from replaykit.workload.timeline.file import read_rows
from tests.support.captures import combined, har
from tests.support.importing import call, document, imported, sent
from tests.support.raw_server import reply

PEOPLE = range(18)
JSON = "Content-Type", "application/json"
FORM = "Content-Type", "application/x-www-form-urlencoded"


def crowd(visit):
    """`visit(n)` yields each request of a person as its line, its headers and the rest."""
    return [
        call(line, ("X-Forwarded-For", f"198.51.100.{n}"), *headers, at=n + turn / 10, **rest)
        for n in PEOPLE
        for turn, (line, headers, rest) in enumerate(visit(n))
    ]


def token(n):
    return sha256(bytes([n])).hexdigest()[:28]


def bearer(n):
    return "Authorization", f"Bearer {token(n)}"


def log_in(n, **answer):
    body = json.dumps({"username": f"zavok{n}", "password": f"Pw-{token(n + 50)}"})
    return "POST /login", [JSON], {"body": body, "answer": {"token": token(n), **answer}}


def posts(result):
    steps = (step for chain in document(result)["chains"] for step in chain["steps"])
    return [step for step in steps if step["http"].startswith("POST")]


@pytest.mark.parametrize("start", ["", "./", "../bb/"])
def test_relative_links_list_records(tmp_path, start):
    page = "".join(f'<a href="{start}view.php?t={700 + k}">Topic</a>' for k in range(9))

    def visit(n):
        yield "GET /bb/index.php", [], {"answer": f"<html>{page}</html>"}
        yield f"GET /bb/view.php?t={700 + n % 9}", [], {"answer": "<html>Text</html>"}

    other = page.replace("t=70", "t=31").encode()
    seen, _ = sent(imported(tmp_path, crowd(visit)), lambda seen: answer(seen, other))
    load = {each.target for each in seen if not each.header("X-Replaykit-Phase")}
    assert load == {"/bb/index.php", *(f"/bb/view.php?t={310 + k}" for k in range(9))}


def answer(seen, page):
    return reply(404 if "t=70" in seen.target else 200, "Content-Type: text/html", body=page)


def test_a_log_of_scripts_has_its_keys_in_the_query(tmp_path):
    lines = ["GET /bb/index.php", "GET /bb/forum.php?f={f}", "GET /bb/topic.php?f={f}&t={t}"]
    lines.append("POST /bb/posting.php?f={f}&t={t}")
    log = "".join(
        combined(line.format(f=3 + n % 5, t=700 + n % 30) + " HTTP/1.1", client=client, second=n)
        for n in range(90)
        for client in [f"203.0.113.{n}"]
        for line in lines
    )
    (outer, forum), (_, topic) = document(imported(tmp_path, log))["records"].items()
    assert (forum["count"], topic["count"], topic["in"]) == (5, 30, outer)
    assert topic["lists"][0]["http"] == "GET /bb/forum.php"


def test_the_only_tenant_comes_from_the_login(tmp_path):
    def visit(n):
        if n % 6 == 0:
            yield log_in(n, user={"school": "sch_2ba5ac06d8"})
        yield "GET /news", [bearer(n), ("X-School", "sch_2ba5ac06d8")], {"answer": {}}

    result = imported(tmp_path, crowd(visit))
    assert len(document(result)["logins"]["log_in"]["gives"]) == 2
    assert "sch_2ba5ac06d8" not in result.workload.path.read_text()


def test_a_tenant_is_the_account_s_on_a_route_that_nobody_visits_after_a_login(tmp_path):
    def visit(n):
        tenant = f"org_{n % 9}a5ac06d8"
        if n % 6 == 0:
            yield log_in(n, tenant=tenant)
        yield from [(f"GET /orgs/{tenant}/news", [bearer(n)], {"answer": {}})] * 2
        if n % 6:
            yield f"POST /orgs/{tenant}/ping", [bearer(n)], {}

    result = imported(tmp_path, crowd(visit))
    lines = {each["http"] for each in posts(result)}
    assert lines == {"POST /login", "POST /orgs/<<input.tenant>>/ping"}


def test_a_form_s_token_from_before_the_capture_is_never_made_up(tmp_path):
    def visit(n):
        page = f'<html><form><input type="hidden" name="_token" value="{token(n)}"></form></html>'
        post = "POST /like", [FORM], {"body": f"_token={token(n)}"}
        yield from [post] * (n < 3)
        yield "GET /page", [], {"answer": page}
        yield post

    result = imported(tmp_path, crowd(visit))
    assert result.account.left_out["began_before_the_capture"] == 3
    assert {each["form"]["_token"] for each in posts(result)} == {"<<got.get_page.token>>"}


def test_a_kind_lies_in_the_record_that_its_list_takes(tmp_path):
    def visit(n):
        course = 410 + n % 6
        lessons = [{"id": course * 10 + k} for k in range(3)]
        yield "GET /courses", [], {"answer": [{"id": 410 + k} for k in range(6)]}
        yield f"GET /lessons?course={course}", [], {"answer": lessons}
        yield f"GET /lessons/{lessons[n // 6]['id']}", [], {"answer": {}}

    records = document(imported(tmp_path, crowd(visit)))["records"]
    assert records["lesson"]["in"] == "course"


def test_a_kind_lies_in_the_innermost_parent_of_its_keys(tmp_path):
    def visit(n):
        org, project = f"/orgs/{310 + n % 2}", 520 + n % 6
        issues = [{"id": token(project % 6 * 3 + k), "number": 70 + k} for k in range(3)]
        yield "GET /orgs", [], {"answer": [{"id": 310}, {"id": 311}]}
        yield f"GET {org}/projects", [], {"answer": [{"id": 520 + n % 2 + k} for k in (0, 2, 4)]}
        yield f"GET {org}/projects/{project}/issues", [], {"answer": issues}
        for issue in issues:
            yield f"GET {org}/projects/{project}/issues/{issue['number']}", [], {"answer": issue}
            yield from [(f"GET {org}/comments/{issue['id']}", [], {"answer": {}})] * 2

    kinds = imported(tmp_path, crowd(visit)).plan.records.kinds
    assert [(len(kind.keys), kind.depth) for kind in kinds] == [(1, 0), (1, 1), (2, 2)]


EVENTS = [{"id": f"ev_{token(k)}", "name": f"{word} night"} for k, word in
          enumerate(["amber", "basalt", "cedar", "delta", "ember", "fjord"])]  # fmt: skip


def graphql(method, field, answer, **variables):
    name = field.title()
    if method == "GET":
        query = urlencode({"operationName": name, "variables": json.dumps(variables)})
        return f"GET /graphql?{query}", [], {"answer": {"data": {field: answer}}}
    text = f"query {name} {{ {field} {{ id }} }}"
    body = json.dumps({"operationName": name, "query": text, "variables": variables})
    return "POST /graphql", [JSON], {"body": body, "answer": {"data": {field: answer}}}


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_graphql_variables_page_and_search(tmp_path, method):
    def visit(n):
        event = EVENTS[n % 6]
        yield graphql(method, "events", {"nodes": EVENTS[:3], "end": token(90)}, after=None)
        yield graphql(method, "events", {"nodes": EVENTS[3:], "end": None}, after=token(90))
        yield graphql(method, "event", event, id=event["id"])
        yield graphql(method, "find", [event], term=event["name"].split()[0])

    records = document(imported(tmp_path, crowd(visit)))["records"]
    pages = {"param": "variables.after", "from": {"json": "$.data.events.end"}}
    assert records["event"]["lists"][0]["pages"] == pages
    assert records["term"]["reads"][0]["capture"] == {"found": {"json": "$.data.find[*].name"}}


def test_the_size_of_a_logged_reply_tells_which_operation_it_answered(tmp_path):
    operations = [graphql("POST", "viewer", {"a": 1}), graphql("POST", "events", EVENTS)]
    example = [call(line, *headers, **rest) for line, headers, rest in operations]
    (tmp_path / "example.har").write_text(har(*example))
    size = len(json.dumps(operations[1][2]["answer"]))
    log = "".join(
        combined("POST /graphql HTTP/1.1", client=f"203.0.113.{n}", second=n) for n in range(250)
    ).replace(" 200 5 ", f" 200 {size + 9} ")
    result = imported(tmp_path, log, examples=[tmp_path / "example.har"])
    assert {row["step"] for row in read_rows(result.workload)} == {"events"}


def test_a_target_with_one_page_has_it_read_again(tmp_path):
    def visit(n):
        for _ in range(n + 1):  # Varied enough for a timeline.
            yield "GET /events", [], {"answer": {"data": [], "next": token(n)}}
            yield f"GET /events?after={token(n)}", [], {"answer": {"data": [], "next": None}}

    last = reply(200, ": ".join(JSON), body={"data": [], "next": None})
    seen, _ = sent(imported(tmp_path, crowd(visit)), lambda seen: last)
    assert [each.target for each in seen] == ["/events"] * 2 * sum(n + 1 for n in PEOPLE)
