import base64
import json
import random
import string
from urllib.parse import quote

import pytest

from replaykit.detect.names import field_role
from replaykit.sanitize.lint.audit import audit_workload
from replaykit.sanitize.standins.table import StandIns
from replaykit.workload.load import load_workload
from replaykit.workload.timeline.file import TimelineWriter

HEAD = """\
replaykit: 1
name: sample
services: {shop: {protocol: http}}
input: {password: {secret: true}}
"""
STEP = """\
chains:
  - chain: visit
    service: shop
    steps:
      - step: send
        expect: {status: 200}
"""


def random_text(size, seed=0):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=size))


def b64(text):
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


# Built here, so that no scanner takes this file for a leak.
REAL = {
    "email": "@".join(["quorvel.tandry", "mailbox.co"]),
    "card": "4556 7375 8689 9855",
    "iban": "DE89370400440532013000",
    "phone": "+1 (415) 234-5678",
    "ssn": "512-34-5678",
    "client": "8.8.4.4",
    "k": "ghp" + "_" + random_text(36),
    "t": ".".join([b64('{"alg":"HS256"}'), b64('{"sub":"quorvel"}'), random_text(43)]),
    "password": "Winter!2031",
    "api_key": random_text(32),
}


def audit(tmp_path, *lines, head="", http="POST /send"):
    path = tmp_path / "sample.yaml"
    step = "".join(f"        {line}\n" for line in (f"http: {http}", *lines))
    path.write_text(HEAD + head + STEP + step)
    return list(audit_workload(load_workload(path)))


@pytest.mark.parametrize("name", REAL)
@pytest.mark.parametrize(
    "line",
    [
        lambda pair: f"json: {json.dumps(pair)}",
        lambda pair: f"headers: {json.dumps(pair)}",
        lambda pair: f"query: {{state: {b64(json.dumps(pair))}}}",
        lambda pair: "query: {{next: '/back?{}={}'}}".format(*map(quote, *pair.items())),
    ],
    ids=["json", "header", "base64", "nested URL"],
)
def test_real_value_is_an_error_that_names_only_the_place(tmp_path, name, line):
    (finding,) = audit(tmp_path, line({name: REAL[name]}))
    assert finding.level == "error" and finding.where.endswith("sample.yaml:12")
    assert "step visit.send" in finding.what and REAL[name] not in str(finding)


@pytest.mark.parametrize("seed", range(10))
def test_stand_ins_are_not_reported(tmp_path, seed):
    table = StandIns(bytes([seed]), tmp_path)
    values = {**REAL, "note": "Send these on: " + ", and ".join(REAL.values())}
    for text in values.values():
        table.observe(text)
    body = {name: table.replace(text, role=field_role(name)) for name, text in values.items()}
    assert audit(tmp_path, f"json: {json.dumps(body)}") == []


def test_references_and_ordinary_values_are_not_reported(tmp_path):
    headers = "headers: {Authorization: Bearer <<input.password>>, User-Agent: Chrome/120.0.0.0}"
    body = "json: {password: <<input.password>>, auth: basic, token_type: bearer, n: 1700000000}"
    assert audit(tmp_path, headers, body) == []


def test_key_that_is_personal_is_not_repeated(tmp_path):
    findings = audit(tmp_path, f"json: {json.dumps({REAL['email']: {'card': REAL['card']}})}")
    assert len(findings) == 2 and "quorvel" not in str(findings)


def test_path_and_comment(tmp_path):
    http = f"GET /people/{quote(REAL['email'])}/<<input.password>>"
    findings = audit(tmp_path, f"# try {REAL['k']}", http=http)
    assert [finding.what.split(" holds ")[0] for finding in findings] == [
        "path of step visit.send",
        "a comment",
    ]


def test_a_password_a_few_words_after_its_name(tmp_path):
    (finding,) = audit(tmp_path, "# the password for staging is Winter" + "24")
    assert finding.what == "a comment holds a literal password"
    assert not audit(tmp_path, "# the password for staging is rotated")


def test_body_and_seed_files(tmp_path):
    (tmp_path / "body.json").write_text(
        json.dumps({"a": 1, "password": REAL["password"]}, indent=1)
    )
    (tmp_path / "people.csv").write_text(f"id,mail\n1,a@example.com\n2,{REAL['email']}\n")
    seed = "seed: {people: {file: people.csv, columns: {id: int}, use: shared}}\n"
    findings = audit(tmp_path, "body_file: body.json", head=seed)
    assert [f.where for f in findings] == [f"{tmp_path}/body.json:3", f"{tmp_path}/people.csv:3"]


def test_timeline_cells(tmp_path):
    cells = [
        {"a": {"ref": "input.password"}, "b": "plain"},
        {"a": REAL["password"], "b": {"object": [["to", [REAL["email"]]]]}},
        {"a": REAL["password"] + "x", "b": 1},
    ]
    with (tmp_path / "rows.jsonl.gz").open("wb") as file, TimelineWriter(file) as writer:
        for n, row in enumerate(cells):
            fields = {"at_us": n, "session": n, "status": 200, "line": n + 1, "last": True}
            writer.write({**fields, "step": "send", "row": row})
    timeline = f"file: rows.jsonl.gz, sha256: '{writer.sha256}', rows: 3, sessions: 3, length: 1s"
    path = tmp_path / "sample.yaml"
    path.write_text(
        f"{HEAD}timeline: {{{timeline}}}\n"
        + STEP.replace("    steps:", "    order: timeline\n    steps:")
        + "        http: POST /send\n"
        + "        json: {password: <<row.a>>, extra: <<row.b>>}\n"
        + "        row: {a: string, b: json}\n"
    )
    findings = list(audit_workload(load_workload(path)))
    assert [(f.where.rpartition("/")[2], f.what[:6]) for f in findings] == [
        ("rows.jsonl.gz:3", "slot a"),
        ("rows.jsonl.gz:3", "slot b"),
    ]


@pytest.mark.parametrize(
    "remark",
    [
        f"old password: {REAL['password']}",
        f"the password is {REAL['password']} on staging",
        "Passwort=lighthouse",
        f"Authorization: Bearer {random_text(14)}",
        f"curl -u quorvel:{REAL['password']} localhost",
    ],
)
@pytest.mark.parametrize("place", ["# {}", "notes: ['{}']"])
def test_a_secret_after_its_name_in_a_remark(tmp_path, remark, place):
    (finding,) = audit(tmp_path, place.format(remark))
    assert finding.level == "error"
    assert "holds a literal" in finding.what


@pytest.mark.parametrize(
    "remark",
    ["password: given at replay", "the token is refreshed", "password: <<input.password>>"],
)
def test_talk_about_a_secret_is_not_reported(tmp_path, remark):
    assert audit(tmp_path, f"# {remark}") == []
