import gzip
import json

import jsonschema
import pytest

from replaykit.errors import InputError
from replaykit.files import schema_path
from replaykit.results.lines import read_samples
from replaykit.results.merge import merge_results
from replaykit.results.schema import schemas
from replaykit.results.store import load_result, save_result, to_document
from tests.support.programs import ROOT

STORED = ROOT / "fixtures/formats/result-v1"


def test_a_version_1_run_opens():
    result = load_result(STORED)
    assert (result.verdict, result.measured.total.sent) == ("passed", 9)
    assert result.measured.steps["checkout.order"].statuses == {"201": 3}
    assert sum(tick.requests for tick in result.series) == len([*read_samples(STORED)]) == 9


def test_saving_loses_nothing(tmp_path):
    result = load_result(STORED / "result.json")
    save_result(result, tmp_path)
    assert load_result(tmp_path) == result


def test_counts_may_be_written_as_floats_and_unknown_keys_are_ignored(tmp_path):
    document = json.loads((STORED / "result.json").read_text(), parse_int=float)
    (tmp_path / "result.json").write_text(json.dumps({**document, "series": 5, "later": []}))
    measured = load_result(tmp_path).measured
    assert repr(measured) == repr(load_result(STORED).measured)


def test_the_schemas_are_current_and_describe_the_files():
    stored = {name: json.loads(schema_path(name).read_text()) for name in schemas()}
    assert stored == schemas()
    jsonschema.validate(to_document(load_result(STORED)), stored["result"])
    for name in ("series", "samples"):
        for line in (STORED / f"{name}.jsonl").read_text().splitlines():
            jsonschema.validate(json.loads(line), stored[f"result-{name}"])


def test_runs_merge_by_histogram():
    one = load_result(STORED)
    pooled = merge_results([one, one])
    assert pooled.measured.total.latency.count == 18
    assert pooled.measured.rate == pytest.approx(one.measured.rate)
    assert pooled.series[len(one.series)].at_s == pytest.approx(len(one.series) / 10)
    assert one == load_result(STORED)


def test_a_file_as_people_save_it_reads_the_same(tmp_path):
    text = (STORED / "result.json").read_text().replace("\n", "\r\n")
    (tmp_path / "copy.json.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    assert load_result(tmp_path / "copy.json.gz").measured == load_result(STORED).measured


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"replaykit_result": 2}', "upgrade replaykit"),
        ("[]", "not a replaykit result"),
        ('{"replaykit_result": 1, "meas', "not valid JSON"),
        (
            '{"replaykit_result": 1, "measured": {"total": {"sent": "9"}}}',
            r"\$.measured.total.sent",
        ),
        ('{"replaykit_result": 1, "setup": {"people": -1}}', r"\$.setup.people: expected int >= 0"),
        ('{"replaykit_result": 1, "setup": {"people": 1.5}}', r"\$.setup.people: expected"),
        ('{"replaykit_result": 1, "setup": {"people": true}}', r"\$.setup.people: .* got bool"),
        ('{"replaykit_result": 1, "setup": {"seconds": "NaN"}}', r"\$.setup.seconds: .* got str"),
        (
            '{"replaykit_result": 1, "warmup": {"total": {"latency": {"buckets": {"-1": 1}}}}}',
            r"key in \$.warmup.total.latency.buckets",
        ),
        ("[" * 100_000, "not valid JSON"),
    ],
    ids=range(10),
)
def test_bad_files_are_refused(tmp_path, text, message):
    (tmp_path / "result.json").write_text(text)
    with pytest.raises(InputError, match=message):
        load_result(tmp_path)
