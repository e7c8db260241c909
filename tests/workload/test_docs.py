"""The manual names or the schema describes every key, and the reference's examples load."""

import json
import re
from pathlib import Path

import pytest
import yaml

from replaykit.workload.filters import FILTERS
from replaykit.workload.grammar.document import schema_text
from replaykit.workload.load import parse_workload
from replaykit.workload.syntax.dump import dump_document
from tests.support.programs import ROOT

REFERENCE = (ROOT / "docs/reference/workload.md").read_text()
EXAMPLES = re.findall(r"```yaml\n(.*?)```", REFERENCE, re.S)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_example_loads(example):
    document = yaml.safe_load(EXAMPLES[0]) | yaml.safe_load(example)
    document["input"]["username"] = {}
    assert parse_workload(dump_document(document), Path("w.yaml")).name == "orders"


def test_every_key_and_filter_is_documented():
    names, described = set(FILTERS), set()

    def collect(schema):
        for name, key in schema.get("properties", {}).items():
            (described if isinstance(key, dict) and "description" in key else names).add(name)
        return schema

    json.loads(schema_text(), object_hook=collect)
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.S))
    assert names - described - set(re.findall(r"\w+", code)) == set()
