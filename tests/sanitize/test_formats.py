"""The privacy policy and report. `python -m tests.sanitize.test_formats` rewrites their schemas."""

import json

import jsonschema
import pytest
import yaml

from replaykit.errors import InputError
from replaykit.files import schema_path
from replaykit.results.codec import schema_of
from replaykit.sanitize.policy import POLICY, load_privacy_policy
from replaykit.sanitize.review import Review, load_review, review_lines
from replaykit.workload.review.evidence import Evidence
from replaykit.workload.syntax.documents import schema_text
from tests.support.importing import call, imported
from tests.support.programs import ROOT, replaykit

EXAMPLES = ROOT / "fixtures/formats"


def review_schema():
    definitions = {}
    schema_of(Review, definitions)
    properties = definitions.pop("Review")["properties"]
    schema_of(Evidence, definitions)
    evidence = definitions.pop("Evidence")["properties"]
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "replaykit privacy report, version 1",
        "type": "object",
        "required": ["replaykit_review", *properties],
        "properties": {"replaykit_review": {"const": 1}, **properties, **evidence},
        "$defs": definitions,
    }
    return json.dumps(schema, indent=2) + "\n"


SCHEMAS = {"privacy": schema_text("privacy", POLICY), "review": review_schema()}


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_schema_is_current_and_accepts_its_example(name):
    assert schema_path(name).read_text() == SCHEMAS[name]
    (example,) = EXAMPLES.glob(f"{name}-v1.*")
    jsonschema.validate(yaml.safe_load(example.read_text()), json.loads(SCHEMAS[name]))


def test_the_stored_examples_open():
    actions = {rule.action for rule in load_privacy_policy(EXAMPLES / "privacy-v1.yaml").rules}
    assert actions == {"keep", "drop", "replace", "map", "input"}
    assert "query.email" in "\n".join(review_lines(load_review(EXAMPLES / "review-v1.json"), None))


def test_the_manual_shows_the_stored_policy():
    assert (EXAMPLES / "privacy-v1.yaml").read_text() in (ROOT / "docs/privacy.md").read_text()


def test_the_words_of_paths_take_one_line_of_the_short_review(tmp_path):
    words = ["basket", "timetable", "wishlists", "bookings"]
    imported(tmp_path, [call(f"GET /api/{word}?view=compact") for word in words])
    lines = review_lines(load_review(tmp_path / "w.review.json"), 2)
    (paths,) = (line for line in lines if "(paths)" in line)
    assert all(word in paths for word in words)
    assert any('"compact"' in line for line in lines)


def test_inspect_shows_a_new_report_with_the_weakest_evidence_first(tmp_path):
    result = imported(tmp_path, [call("GET /api/items?page=2&view=compact&email=qz@mailbox.co")])
    stored = json.loads((tmp_path / "w.review.json").read_text())
    jsonschema.validate(stored, json.loads(SCHEMAS["review"]))
    shown = replaykit("inspect", result.workload.path, "--fields").stdout.partition("\nPrivacy")[2]
    assert "1 -> 1  replaced (looks like: e-mail address)" in shown
    assert shown.index('"compact"') < shown.index('"2"') < shown.index('"items"')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"replaykit_review": 2}', "newer version"),
        ("[]", "not a privacy report"),
        (
            '{"replaykit_review": 1, "fields": [], "kept": '
            '[{"field": 1, "evidence": "", "values": 3, "more": false}]}',
            "not a privacy report",
        ),
    ],
)
def test_another_file_is_refused_as_a_report(tmp_path, text, message):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(InputError, match=message):
        load_review(tmp_path / "r.json")


if __name__ == "__main__":
    for schema_name, schema in SCHEMAS.items():
        schema_path(schema_name).write_text(schema)
