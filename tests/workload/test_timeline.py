import dataclasses
import gzip
import hashlib
import io
import json

import jsonschema
import pytest

from replaykit.errors import InputError
from replaykit.fields.node import Number
from replaykit.files import schema_path
from replaykit.workload.load import load_workload
from replaykit.workload.review.lint import lint_workload
from replaykit.workload.timeline.file import TimelineWriter, read_rows, verify_timeline
from tests.support.workload_samples import TIMELINE, edited

VALIDATOR = jsonschema.Draft202012Validator(json.loads(schema_path("timeline").read_text()))
HEADER = b'{"replaykit_timeline":1}\n'


def with_last_row(folder, extras=None, **changes):
    workload = edited(folder, sample=TIMELINE)
    rows = list(read_rows(workload))
    rows[-1]["row"]["extras"] = extras
    rows[-1] |= changes
    with (folder / workload.timeline.file).open("wb") as file, TimelineWriter(file) as writer:
        for row in rows:
            writer.write(row)
    timeline = dataclasses.replace(workload.timeline, sha256=writer.sha256)
    return dataclasses.replace(workload, timeline=timeline), rows[-1]


def test_stored_timeline_opens():
    workload = load_workload(TIMELINE)
    verify_timeline(workload)
    assert [row["step"] for row in read_rows(workload)] == ["search", "search", "reserve"]
    assert [row["line"] for row in read_rows(workload, lambda session: session == 0)] == [1, 3]
    for line in gzip.decompress(
        TIMELINE.with_name(workload.timeline.file).read_bytes()
    ).splitlines():
        VALIDATOR.validate(json.loads(line))


def test_writer_output_is_plain_gzip_with_no_time():
    file = io.BytesIO()
    with TimelineWriter(file) as writer:
        writer.write({"a": Number("1.50"), "b": 10**30})
        for _ in range(1100):
            writer.write(b'"' + b"x" * 1000 + b'"')
    data = gzip.decompress(file.getvalue())
    assert file.getvalue()[4:8] == bytes(4)
    assert (writer.rows, writer.sha256) == (1101, hashlib.sha256(data).hexdigest())
    assert json.loads(data.splitlines()[1]) == {
        "a": {"number": "1.50"},
        "b": {"number": str(10**30)},
    }


@pytest.mark.parametrize(
    "cell",
    [
        "raw \udcff byte <<gen.key>>",
        [1, {"filler": 9, "format": "png"}],
        {"join": ["a", {"ref": "target.shop.host"}], "apply": ["hex"]},
        {"now": "epoch_ms", "offset_ms": -5, "anchor": "use", "n": 0},
    ],
)
def test_good_cells(tmp_path, cell):
    workload, row = with_last_row(tmp_path, cell)
    assert list(read_rows(workload))[-1] == row
    VALIDATOR.validate(row)


@pytest.mark.parametrize(
    ("changes", "message", "by_schema"),
    [
        ({"host": "x"}, "unknown key", True),
        ({"at_us": "1"}, "whole numbers", True),
        ({"extras": {"exec": "x"}}, "no known kind", True),
        ({"extras": [{"gen": "key"}]}, "needs: gen, n", True),
        ({"extras": {"number": "1,2"}}, "malformed", True),
        ({"extras": {"object": [["a", {"ref": "got.a.b"}]]}}, "not declared", True),
        ({"extras": {"ref": "input.password"}}, "not declared", False),
        ({"at_us": 5}, "sorted", False),
        ({"after": [1, 3]}, "earlier lines", False),
        ({"step": "delete_all"}, "does not list", False),
        ({"keep": ["id"]}, "captures of step reserve", False),
        ({"row": {"path": "x"}}, "does not have", False),
        ({"row": {"id": 1}}, "leaves slot", False),
        ({"row": {"id": "../x", "key": "", "extras": 1}}, "of type int", False),
    ],
)
def test_bad_rows(tmp_path, changes, message, by_schema):
    workload, row = with_last_row(tmp_path, **changes)
    with pytest.raises(InputError, match=message) as caught:
        list(read_rows(workload))
    assert caught.value.where.endswith(":4")
    assert VALIDATOR.is_valid(row) is not by_schema


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b'{"replaykit_timeline":3}\n'), "upgrade"),
        (gzip.compress(HEADER)[:-9], "cut short"),
        (gzip.compress(HEADER + b"\n" * 10**6), "more than the 3 rows"),
        (gzip.compress(HEADER + b" " * (34 << 20), 1), "over 32 MiB"),
        (HEADER + b"[" * 10**5, "not JSON"),
        (HEADER, "has 0 rows"),
        (b"", "not a replaykit timeline"),
        (b"version https://git-lfs.example/spec/v1\n", "git lfs pull"),
    ],
    ids=range(8),
)
def test_bad_files(tmp_path, content, message):
    workload = edited(tmp_path, sample=TIMELINE)
    (tmp_path / workload.timeline.file).write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(read_rows(workload))
    with pytest.raises(InputError):
        verify_timeline(workload)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"after": 2}, "outside its session"), ({"extras": {"got": "id", "line": 2}}, "never kept")],
)
def test_lint_follows_links_between_rows(tmp_path, changes, message):
    (finding,) = lint_workload(with_last_row(tmp_path, **changes)[0])
    assert finding.level == "error"
    assert message in finding.what
