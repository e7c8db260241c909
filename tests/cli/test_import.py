import gzip
import json
import secrets

import pytest

from tests.support.captures import combined
from tests.support.programs import replaykit

LOG = "".join(
    combined(
        f"GET /users/{70000 + n}?mail=u{n}@corp.example HTTP/1.1", client=f"10.1.0.{n}", second=n
    )
    for n in range(30)
)


@pytest.fixture
def log(tmp_path):
    (path := tmp_path / "access.log").write_text(LOG)
    return path


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_it_says_what_it_saw_and_writes_a_workload_that_inspect_and_lint_accept(log, tmp_path):
    done = replaykit("import", log, "-o", workload := tmp_path / "new" / "w.yaml")
    assert done.returncode == 0
    assert "Seen 30 (combined): kept 30, left out 0" in done.stdout
    assert "corp.example" not in done.stdout + done.stderr
    assert json.loads(replaykit("inspect", workload, "--json").stdout)["methods"] == {"GET": 30}
    assert replaykit("lint", workload).returncode == 0
    hint = workload.read_text().partition("\n")[0]
    assert (workload.parent / hint.partition("$schema=")[2]).is_file()


def test_one_key_gives_the_same_bytes_and_no_key_gives_other_stand_ins(log, tmp_path):
    (key_file := tmp_path / "key").write_text((key := secrets.token_hex(16)) + "\r\n")
    replaykit("import", log, "-o", tmp_path / "a" / "w.yaml", "--key-file", key_file)
    replaykit("import", log, "-o", tmp_path / "b" / "w.yaml", env={"REPLAYKIT_KEY": key})
    replaykit("import", log, "-o", tmp_path / "c" / "w.yaml")
    assert files(tmp_path / "a") == files(tmp_path / "b") != files(tmp_path / "c")


def test_it_never_overwrites_without_force(log, tmp_path):
    (workload := tmp_path / "w.yaml").write_text("edited")
    refused = replaykit("import", log, "-o", workload)
    assert (refused.returncode, workload.read_text()) == (2, "edited")
    assert "--force" in refused.stderr
    assert replaykit("import", log, "-o", workload, "--force").returncode == 0


def test_standard_input_and_files_merge_by_time(log, tmp_path):
    (tmp_path / "late.gz").write_bytes(gzip.compress(combined(second=90).encode()))
    options = "--since", "2025-03-01T12:00:20Z", "-o", tmp_path / "w.yaml"
    done = replaykit("import", tmp_path / "late.gz", "-", *options, input=LOG)
    assert "Seen 31 (combined): kept 11, left out 20" in done.stdout


@pytest.mark.parametrize(
    "options",
    [
        ("--since", "soon"),
        ("--sample", "0"),
        ("--sample", "half"),
        ("--body", "x"),
        ("--key-file", "absent"),
    ],
)
def test_a_bad_option_is_exit_2_with_a_fix(log, tmp_path, options):
    done = replaykit("import", log, "-o", tmp_path / "w.yaml", *options)
    assert done.returncode == 2
    assert "fix:" in done.stderr
    assert not (tmp_path / "w.yaml").exists()
