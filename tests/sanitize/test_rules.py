"""What stays and what goes, seen on the wire."""

import json
import re
from collections import Counter
from urllib.parse import parse_qsl, quote, unquote

import pytest

from replaykit.sanitize.lint.audit import audit_workload
from tests.support.importing import call, imported
from tests.support.private import on_the_wire, post, visitor, written
from tests.support.programs import replaykit


def value_of(seen, name):
    return dict(parse_qsl(seen.target.partition("?")[2]))[name]


def crowd(*targets):
    """One request from each of as many people."""
    return [call(f"GET {target}", visitor(n), at=n) for n, target in enumerate(targets)]


def test_five_people_keep_a_value_and_four_do_not(tmp_path):
    seen = on_the_wire(tmp_path, crowd(*["/a?v=blorfin"] * 5, *["/a?v=grelvat"] * 4))
    values = Counter(value_of(request, "v") for request in seen)
    assert values.pop("blorfin") == 5
    assert list(values.values()) == [4]
    assert "grelvat" not in written(tmp_path)


def test_people_are_counted_and_not_requests(tmp_path):
    polls = [call("GET /a?v=grelvat", visitor(9), at=20 + n) for n in range(30)]
    imported(tmp_path, crowd(*["/a?v=all"] * 5) + polls)
    assert "grelvat" not in written(tmp_path)


@pytest.mark.parametrize(("length", "stays"), [(15, True), (5, False)])
def test_sessions_at_one_address_are_people_only_if_they_overlap(tmp_path, length, stays):
    capture = [
        call("GET /a?v=blorfin", ("Authorization", f"Bearer t{n}x7Kq9Zr2Vb8Lm"), at=10 * n + later)
        for n in range(8)
        for later in (0, length)
    ]
    imported(tmp_path, capture)
    assert ("blorfin" in written(tmp_path)) is stays


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("x", "kim@mailbox.co"), ("x", "1984-02-11"), ("x", "481516234277"), ("x", "52.52437"),
        ("x", "12 Mill Lane"), ("x", "00:1a:2b:3c:4d:5e"), ("nachname", "Schaal"),
        ("diagnóstico", "E11.9"), ("宗教", "shinto"), ("medication", "lithium"),
    ],
)  # fmt: skip
def test_a_veto_beats_a_crowd(tmp_path, name, value):
    imported(tmp_path, crowd(*[f"/a?{quote(name)}={quote(value)}"] * 8))
    assert value.lower() not in unquote(written(tmp_path).replace("+", " "))


def test_a_diagnosis_is_hidden_in_other_fields_too(tmp_path):
    imported(tmp_path, crowd(*["/a?diagnosis=backache&topic=backache"] * 6))
    assert "backache" not in written(tmp_path)


@pytest.mark.parametrize(
    "target",
    [
        "/api/v2/prescriptions/search?department=cardiology&documentType=invoice",
        "/shop.v1.CartService/Get?sort_by=price&limit=5000&region=eu-west-1",
        "/shoppingcart/plaetze?tuotekoodi=1&sort=-tuotekoodi",
        "/users/settings?user=me&mobile=1&condition=new&auth=basic",
        "/items?filter=status%20eq%20%27open%27&fields=id,name",
    ],
)
def test_one_persons_structure_stays(tmp_path, target):
    assert on_the_wire(tmp_path, [call(f"GET {target}")])[0].target == target


@pytest.mark.parametrize(
    ("target", "private"),
    [
        ("/users/king", "king"),
        ("/a?assignee=jdoe", "jdoe"),
        ("/search?q=diabetes", "diabetes"),
        ("/conditions/backache", "backache"),
        ("/a?x=Olga", "olga"),
        ("/a?x=kSrf7pid", "ksrf7pid"),
        ("/a?x=RixPY9Ce", "rixpy9ce"),
        ("/a?seen[cus_dHRK428v2BDtn]=1", "dhrk428v2bdtn"),
        ("/a?fullName=Hope+Baker&x=baker", "baker"),
        ("/a?filter=surname+eq+'Stone'", "stone"),
    ],
)
def test_one_persons_data_goes(tmp_path, target, private):
    imported(tmp_path, [call(f"GET {target}")])
    assert private not in written(tmp_path)


def test_the_members_of_a_sensitive_record_keep_their_names(tmp_path):
    body = {"diagnosis": {"onset": 3, "asthma": True}, "allergies": {"peanut": True}}
    arrived = json.loads(on_the_wire(tmp_path, [post("/chart", body)])[0].body)
    assert list(arrived) == ["diagnosis", "allergies"]
    assert "onset" in arrived["diagnosis"]
    assert not {"asthma", "peanut"} & {*arrived["diagnosis"], *arrived["allergies"]}


def test_a_document_that_is_a_map_of_people_loses_its_keys(tmp_path):
    imported(tmp_path, [post("/roster", {"zorvelunk": {"role": "tutor"}, "quandrikel": {}})])
    assert "zorvelunk" not in written(tmp_path)
    assert "role: tutor" in written(tmp_path)


def test_an_operation_keeps_its_name_and_enums(tmp_path):
    body = {"operationName": "Xyzzyfoo", "query": "query Xyzzyfoo { a(by: NWST_FRSTX) { id } }"}
    assert json.loads(on_the_wire(tmp_path, [post("/graphql", body)])[0].body) == body


def test_a_setting_that_a_page_offered_stays_and_a_person_does_not(tmp_path):
    page = "".join(
        f'<select name="{name}"><option value="{value}">x</option></select>'
        for name, value in (("sort", "prcasc"), ("to", "zorvelunk"))
    )
    capture = [call("GET /form", answer=page), call("GET /list?sort=prcasc&to=zorvelunk", at=1)]
    imported(tmp_path, capture)
    assert "sort: prcasc" in written(tmp_path)
    assert "zorvelunk" not in written(tmp_path)


def test_a_record_id_is_replaced_in_all_its_fields_or_in_none(tmp_path):
    capture = crowd(*["/products/77"] * 5, "/products/41", "/rare?product_id=77&item_id=41")
    *_, product, rare = on_the_wire(tmp_path, capture)
    assert value_of(rare, "product_id") == "77"
    assert value_of(rare, "item_id") == product.target.rpartition("/")[2] != "41"


def test_no_stand_in_equals_a_number_that_stays_in_its_field(tmp_path):
    numbers = [*[n for n in range(10, 50) for _ in range(5)], *range(50, 100)]
    seen = on_the_wire(tmp_path, crowd(*(f"/a?x={n}" for n in numbers)))
    assert len({value_of(request, "x") for request in seen}) == 90


def test_no_stand_in_equals_a_round_number_that_stays(tmp_path):
    numbers = range(1000, 10_000, 25)
    (seen,) = on_the_wire(tmp_path, [post("/search", {"x": list(numbers)})])
    assert len(set(json.loads(seen.body)["x"])) == len(numbers)


def test_what_a_reply_has_ids_of_is_a_route_word(tmp_path):
    capture = [call("GET /a", answer={"blorfin_id": 1}), call("GET /api/blorfinRuns", at=1)]
    imported(tmp_path, capture)
    assert "get /api/blorfinruns" in written(tmp_path)


def test_a_calendar_keeps_its_grammar(tmp_path):
    lines = [
        "BEGIN:VCALENDAR", "VERSION:2.0", "BEGIN:VEVENT",
        "DTSTART;TZID=Europe/Berlin:20240301T100000",
        "RRULE:FREQ=WEEKLY;BYDAY=MO", 'ATTENDEE;ROLE=CHAIR;CN="Olga Stone":mailto:olga@mailbox.co',
        "SUMMARY:Lunch with Zorve\r\n lunk", "END:VEVENT", "END:VCALENDAR", "",
    ]  # fmt: skip
    put = call("PUT /cal/a.ics", ("Content-Type", "text/calendar"), body="\r\n".join(lines))
    arrived = on_the_wire(tmp_path, [put])[0].body.decode()
    assert re.fullmatch(
        r"BEGIN:VCALENDAR\s+VERSION:2.0\s+BEGIN:VEVENT\s+"
        r"DTSTART;TZID=Europe/Berlin:202\d{5}T\d{6}\s+"
        r'RRULE:FREQ=WEEKLY;BYDAY=MO\s+ATTENDEE;ROLE=CHAIR;CN="\w+ \w+":mailto:\S+@\S+\s+'
        r"SUMMARY:[\w ]+\s+END:VEVENT\s+END:VCALENDAR\s+",
        arrived,
    )
    assert not re.search("olga|stone|zorve|20240301", written(tmp_path))


def test_a_hot_key_stays_hot(tmp_path):
    uses = {48_151_623: 40, 42_108_815: 12, 16_234_248: 3, 90_210_333: 1}
    capture = [call(f"GET /items/{id_}") for id_, count in uses.items() for _ in range(count)]
    counts = Counter(request.target for request in on_the_wire(tmp_path, capture))
    assert sorted(counts.values()) == sorted(uses.values())
    assert not any(str(id_) in written(tmp_path) for id_ in uses)


def test_no_stand_in_is_a_name_that_only_a_reply_held(tmp_path):
    capture = [call("GET /a?surname=Zorvelk")]
    first = value_of(on_the_wire(tmp_path, capture)[0], "surname")
    capture.append(call("GET /b", at=1, answer={"friend": first}))
    assert value_of(on_the_wire(tmp_path, capture)[0], "surname") != first


def test_lint_knows_a_secrets_stand_in_wherever_it_was_first_met(tmp_path):
    capture = [call("GET /a?x=zorvelunk"), call("GET /b?pwd=zorvelunk", at=1, status=401)]
    assert list(audit_workload(imported(tmp_path, capture).workload)) == []


@pytest.mark.parametrize("name", ["pw", "api_key", "session"])
@pytest.mark.parametrize("secret", ["Zorvelunk%41", "zorv:elunk|77", "a=zorvel&b=unk7", "4815"])
def test_lint_is_silent_on_any_secrets_stand_in(tmp_path, name, secret):
    capture = [call(f"GET /a?{name}={quote(secret)}", status=401)]
    assert list(audit_workload(imported(tmp_path, capture).workload)) == []


def test_lint_catches_an_edit_of_an_imported_workload(tmp_path):
    path = imported(tmp_path, [call("GET /a?size=large&email=kim@mailbox.co")]).workload.path
    assert replaykit("lint", path).stdout == "1 workload checked: 0 errors, 0 warnings\n"
    path.write_text(path.read_text().replace("=large", "=kim@mailbox.co"))
    done = replaykit("lint", path)
    assert done.returncode == 2
    assert "e-mail address" in done.stdout
    assert "mailbox" not in done.stdout
