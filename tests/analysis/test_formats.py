"""The stored formats of gates. `python -m tests.analysis.test_formats` rewrites their schemas."""

import json
import shutil

import jsonschema
import pytest
import yaml

from replaykit.analysis.capacity.model import Capacity
from replaykit.analysis.gates.decision import Comparison, Decision, load_decision, save_decision
from replaykit.analysis.gates.gate import compare
from replaykit.analysis.gates.incidents import INCIDENT, load_incident
from replaykit.analysis.gates.policy_file import POLICY, load_policy
from replaykit.analysis.history.model import History
from replaykit.analysis.shrink.model import Shrink
from replaykit.errors import InputError
from replaykit.files import schema_path
from replaykit.results.codec import schema_of
from replaykit.workload.syntax.documents import schema_text
from tests.support.programs import ROOT
from tests.support.runs import trials

EXAMPLES = ROOT / "fixtures/formats"


def stored_schema(kind, required=("verdict",)):
    name, definitions = kind.__name__.lower(), {}
    schema_of(kind, definitions)
    marker, properties = f"replaykit_{name}", definitions.pop(kind.__name__)["properties"]
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"replaykit {name}, version 1",
        "type": "object",
        "required": [marker, *required],
        "properties": {marker: {"const": 1}, **properties},
        "$defs": definitions,
    }
    return json.dumps(schema, indent=2) + "\n"


SCHEMAS = {
    "policy": schema_text("policy", POLICY),
    "incident": schema_text("incident", INCIDENT),
    "decision": stored_schema(Decision),
    "comparison": stored_schema(Comparison),
    "capacity": stored_schema(Capacity, ("verdict", "finding", "sustainable_rate")),
    "shrink": stored_schema(Shrink, ("verdict", "finding")),
    "history": stored_schema(History, ("changes",)),
}


@pytest.fixture
def folder(tmp_path):
    for name in ("decision", "comparison"):
        shutil.copy(EXAMPLES / f"{name}-v1.json", tmp_path / f"{name}.json")
    return tmp_path


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_schema_is_current_and_accepts_its_example(name):
    assert schema_path(name).read_text() == SCHEMAS[name]
    [example] = EXAMPLES.glob(f"{name}-v1.*")
    # A JSON Schema knows dates only as text.
    document = json.loads(json.dumps(yaml.safe_load(example.read_text()), default=str))
    jsonschema.validate(document, json.loads(SCHEMAS[name]))


def test_version_1_still_opens(folder):
    decision = load_decision(folder)
    assert (decision.verdict, decision.overrides[0].state) == ("failed", "applied")
    assert decision.comparison.baseline_runs == 3
    assert load_policy(EXAMPLES / "policy-v1.yaml").regression.metrics == ("p50", "p95")
    assert load_incident(EXAMPLES / "incident-v1.yaml").owner == "payments"


@pytest.mark.parametrize("pairs", [1, 2, 6])
def test_a_new_decision_fits_its_schemas_and_reads_back(tmp_path, pairs):
    _, decision = compare(trials(pairs), trials(pairs, 3, seed=1), paired=True)
    save_decision(decision, tmp_path)
    for name in ("decision", "comparison"):
        document = json.loads((tmp_path / f"{name}.json").read_text())
        jsonschema.validate(document, json.loads(SCHEMAS[name]))
    assert load_decision(tmp_path).reasons == decision.reasons


@pytest.mark.parametrize(
    ("name", "right", "wrong", "message"),
    [
        ("decision", '_decision": 1', '_decision": 2', "version 2"),
        ("comparison", '_comparison": 1', '_comparison": 2', "version 2"),
        ("decision", '"verdict": "failed"', '"verdict": "fine"', "damaged"),
        ("decision", "{", "[", "not valid JSON"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(folder, name, right, wrong, message):
    path = folder / f"{name}.json"
    path.write_text(path.read_text().replace(right, wrong))
    with pytest.raises(InputError, match=message):
        load_decision(folder)


if __name__ == "__main__":
    for schema_name, text in SCHEMAS.items():
        schema_path(schema_name).write_text(text)
