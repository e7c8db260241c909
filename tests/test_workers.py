import errno
import multiprocessing
import os
import pickle
import stat
import subprocess
import sys

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.bulk.packing import AsLines, dumps
from replaykit.bulk.spill import spilling
from replaykit.bulk.workers import working
from replaykit.errors import InputError


def fill_the_disk(_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_results_come_in_order_through_a_few_private_files(tmp_path):
    sizes = [300_000, 5, 0, 70_000] * 10
    with working(2, tmp_path) as workers:
        abandoned = workers.map(abs, enumerate(range(-9, 0)))
        assert next(abandoned) == (0, 9)
        assert list(workers.map(bytes, enumerate(sizes))) == list(enumerate(map(bytes, sizes)))
    assert {stat.S_IMODE(tray.stat().st_mode) for tray in tmp_path.iterdir()} == {0o600}
    assert len(list(tmp_path.iterdir())) <= 5
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    ("work", "message"),
    [(os._exit, "a worker process was killed"), (fill_the_disk, "temporary files: No space")],
)
def test_a_failure_in_a_worker_is_explained_and_leaves_nothing(work, message):
    with (
        pytest.raises(InputError, match=message),
        spilling() as spill,
        working(2, spill.folder) as workers,
    ):
        list(workers.map(work, enumerate([1] * 9)))
    assert not spill.folder.exists()
    assert not multiprocessing.active_children()


def test_workers_clear_up_after_a_parent_that_is_killed(tmp_path):
    script = (
        "import pathlib, sys; from replaykit.bulk.workers import working\n"
        "with working(3, pathlib.Path()) as workers:\n"
        "    print(*workers.map(abs, [(1, 1)]), flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as parent:
        parent.stdout.readline()
        assert len(psutil.Process(parent.pid).children()) >= 3
        assert list(tmp_path.iterdir())
        parent.kill()
        assert parent.stdout.read() == b""  # It ends when the last worker has let go of it.
    assert not list(tmp_path.iterdir())


@given(st.sampled_from(["int8", "int32", "int64"]), st.data())
def test_numbers_come_back_with_their_type(kind, data):
    limits = np.iinfo(kind)
    low = data.draw(st.integers(limits.min, limits.max))
    high = min(low + data.draw(st.sampled_from([0, 255, 256, 65_536, 2**32, 2**64])), limits.max)
    numbers = np.array([low, high] * 50, kind)
    back = pickle.loads(dumps(numbers))
    assert (back.tolist(), back.dtype, back.flags.writeable) == (numbers.tolist(), kind, True)


@pytest.mark.parametrize("last", ["", "two\nlines", "\udcff", b"bytes", None, ("a", "b")])
@pytest.mark.parametrize("usual", ["text", b"bytes"])
def test_values_come_back_whatever_they_hold(usual, last):
    values = [usual] * 99 + [last]
    assert pickle.loads(dumps(AsLines(values))) == values
