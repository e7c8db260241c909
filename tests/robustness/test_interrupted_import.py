"""A full disk or a kill leaves the earlier workload, or none; never half of one."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest

from replaykit.workload.load import load_workload
from replaykit.workload.timeline.file import verify_timeline
from tests.support.captures import combined
from tests.support.limited import limited
from tests.support.programs import REPLAYKIT, replaykit

# The import kills itself just before the Nth file is renamed into place.
KILLED_AT_RENAME = """
import itertools, os, sys
renames, fatal = itertools.count(1), int(sys.argv.pop(1))
def watch(event, _):
    if event == "os.rename" and next(renames) == fatal:
        os.kill(os.getpid(), 9)
sys.addaudithook(watch)
from replaykit.cli.main import main
main()
"""


def visits(count):
    return "".join(
        combined(f"GET /items/{n} HTTP/1.1", client=f"198.51.100.{n % 50}") for n in range(count)
    )


@pytest.fixture
def folders(tmp_path):
    (tmp_path / "log").write_text(visits(60))
    for name in ("out", "scratch"):
        (tmp_path / name).mkdir()
    return tmp_path / "log", tmp_path / "out", {"TMPDIR": str(tmp_path / "scratch")}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("lines", "cause"), [(60, "cannot write the file"), (5000, "cannot use temporary files")]
)
def test_a_full_disk_leaves_the_earlier_workload_as_it_was(folders, lines, cause):
    log, out, env = folders
    assert replaykit("import", log, "-o", out / "w.yaml", env=env).returncode == 0
    before = contents(out)
    log.write_text(visits(lines))
    done = limited("import", log, "-o", out / "w.yaml", "--force", file_bytes=50_000, env=env)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert contents(out) == before
    assert os.listdir(env["TMPDIR"]) == []


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_kill_while_reading_writes_nothing_and_its_spill_does_not_last(folders, how):
    log, out, env = folders
    command = [*REPLAYKIT, "import", "-", "-o", out / "w.yaml"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | env) as process:
        process.stdin.write(visits(5000).encode())  # More than a pipe holds, so it is being read.
        (spill,) = os.scandir(env["TMPDIR"])
        assert spill.stat().st_mode & 0o777 == 0o700
        while process.poll() is None:
            process.send_signal(how)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
    assert contents(out) == {}
    assert os.path.exists(spill) == (how == signal.SIGKILL)
    assert replaykit("import", log, "-o", out / "w.yaml", env=env).returncode == 0
    assert os.listdir(env["TMPDIR"]) == []


@pytest.mark.parametrize("rename", [1, 4])
def test_a_kill_while_writing_leaves_no_workload_and_the_next_import_tidies_up(folders, rename):
    log, out, env = folders
    arguments = ["import", log, "-o", out / "w.yaml"]
    command = [sys.executable, "-B", "-c", KILLED_AT_RENAME, str(rename), *arguments]
    assert subprocess.run(command, env=os.environ | env).returncode == -signal.SIGKILL
    assert any(name.endswith(".partial") for name in contents(out))
    assert not (out / "w.yaml").exists()
    assert replaykit(*arguments, env=env).returncode == 0
    verify_timeline(load_workload(out / "w.yaml"))
    assert [name for name in contents(out) if name.startswith(".")] == []
    assert os.listdir(env["TMPDIR"]) == []
