"""Logins, records and the other syntax of version 2."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from replaykit.errors import InputError
from replaykit.workload.grammar.document import schema_text
from replaykit.workload.load import load_workload, parse_workload
from replaykit.workload.syntax.dump import dump_document
from replaykit.workload.timeline.file import read_rows
from tests.support.programs import ROOT
from tests.support.record_workloads import TOKEN_LOGIN, cell, product_kind, write_timeline

FORMATS = ROOT / "fixtures/formats"
TEXT = (FORMATS / "workload-v2.yaml").read_text()


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("v2", "bd62b7f3c4a478fd"),
        ("v2-browser", "475a1baa2e0a33e3"),
        ("v2-timeline", "9585327b07fc63bf"),
    ],
)
def test_the_examples_keep_their_digest_and_fit_the_schema(name, digest):
    path = FORMATS / f"workload-{name}.yaml"
    document = yaml.safe_load(path.read_text())
    assert load_workload(path).digest.startswith(digest)
    assert parse_workload(dump_document(document), path).digest.startswith(digest)
    jsonschema.validate(document, json.loads(schema_text()))


def test_the_examples_rows_fit_their_schema():
    rows = list(read_rows(load_workload(FORMATS / "workload-v2-timeline.yaml")))
    assert len(rows) == 4
    for row in rows:
        jsonschema.validate(row, json.loads((ROOT / "schemas/timeline.schema.json").read_text()))


def test_the_version_number_is_outside_the_digest():
    text = (FORMATS / "workload-v1.yaml").read_text()
    texts = (text, text.replace("replaykit: 1", "replaykit: 2"))
    old, new = (parse_workload(each, FORMATS / "w.yaml") for each in texts)
    assert (old.version, new.version, old.digest) == (1, 2, new.digest)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("replaykit: 2", "replaykit: 1", 'write "replaykit: 2"'),
        ("http: GET /shelves", "http: POST /shelves", "set-up only reads"),
        ("http: GET /shelves", "http: DELETE /shelves\n        read_only: true", "only reads"),
        ("in: book", "in: boook", 'no kind of record "boook"'),
        ("in: book", "in: chapter", "lie inside each other"),
        ("made_by: borrow", "made_by: lend", 'no step "lend"'),
        ("login: app", "login: web", 'no login "web"'),
        ("token: <<got.post_login.token>>", "token: <<got.post_login.tokn>>", "does not capture"),
        ("token: <<got.post_login.token>>", "tokn: <<got.post_login.token>>", 'no input "tokn"'),
        ("record.book.id.n1", "record.book.isbn.n1", 'no key "isbn"'),
        ("record.book.id.n1", "record.book.id.n1.n2", "too many ordinals"),
        ("record.book.id.n1", "record.book.id.first", "malformed"),
        ("<<input.username>>", "<<record.book.id>>", "cannot use a value of record"),
        ("slug.n1:", "isbn.n1:", 'no key "isbn"'),
        ("keys: {number: int}", "keys: {}", "has no keys"),
    ],
)
def test_mistakes_are_explained(old, new, message):
    assert old in TEXT
    with pytest.raises(InputError, match=message):
        parse_workload(TEXT.replace(old, new, 1), Path("w.yaml"))


@pytest.mark.parametrize(
    ("row", "version", "message"),
    [
        ({"login": "app"}, 1, "replaykit: 2"),
        ({"login": ["web"]}, 2, "must name logins"),
        ({"with": 0}, 2, "an earlier session"),
        ({"share": "yes"}, 2, "true or false"),
        ({"row": {"key": cell("product.isbn", 1)}}, 2, "not declared"),
        ({"row": {"key": cell("product.id", -1)}}, 2, "malformed"),
        ({"row": {"key": cell("product.id", 1, {"other": 1})}}, 2, "no known kind"),
    ],
)
def test_bad_rows_are_refused(tmp_path, row, version, message):
    sections = TOKEN_LOGIN | {"records": {"product": product_kind()}} if version == 2 else {}
    sessions = [[{"step": "get", "row": {"key": 1}} | row]]
    workload = write_timeline(
        tmp_path, {"get": "GET /<<row.key>>"}, sessions, replaykit=version, **sections
    )
    with pytest.raises(InputError, match=message):
        list(read_rows(workload))
