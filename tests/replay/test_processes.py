"""Signals, workers and a real Dask cluster, through the command line."""

import contextlib
import os
import resource
import signal
import subprocess
import sys
import time

import psutil
import pytest

from replaykit.analysis.gates.gate import gate
from replaykit.analysis.gates.runs import save_judged
from replaykit.reports.run import formats
from replaykit.results.store import load_result
from tests.replay.test_timeline import interleaved, write_timeline
from tests.support import record_workloads as records
from tests.support import runs
from tests.support.programs import REPLAYKIT, free_port, replaykit, serving
from tests.support.raw_server import raw_server, reply, write_workload
from tests.support.record_apps import Shop, served

STEP = "- {step: s, http: GET /<<gen.key>>, expect: {status: 200}}"
GEN = "gen: {key: {kind: uuid, unique: across_runs}}"


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@contextlib.contextmanager
def replaying(folder, *options, duration="120s"):
    """A run that has begun to send."""
    with raw_server() as server:
        command = [*REPLAYKIT, "replay", write_workload(folder, STEP, GEN), "--target", server.url]
        command += ["--out", folder / "out", "--rate", "100", "--duration", duration, *options]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                eventually(lambda: len(server.seen) >= 10)
                yield process, server
            finally:
                process.kill()


def codes(folder):
    return [reason.code for reason in load_result(folder / "out").invalid]


@pytest.fixture
def heeded_hangup():
    """Under nohup, a child would inherit the ignored signal and rightly go on."""
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)


@pytest.mark.usefixtures("heeded_hangup")
@pytest.mark.parametrize(
    ("number", "workers"), [(signal.SIGINT, "1"), (signal.SIGTERM, "2"), (signal.SIGHUP, "1")]
)
def test_a_signal_stops_the_load_and_keeps_the_results(tmp_path, number, workers):
    with replaying(tmp_path, "--workers", workers) as (process, server):
        process.send_signal(number)
        assert process.wait(60) == 130
    result = load_result(tmp_path / "out")
    assert result.interrupted and 10 <= result.measured.total.sent <= len(server.seen)


def test_a_run_that_dies_leaves_no_earlier_verdict(tmp_path):
    out = tmp_path / "out"
    passed = runs.run()
    save_judged(passed, gate(passed), out)
    formats.write_all(passed, gate(passed), out)
    with replaying(tmp_path) as (process, _):
        process.kill()
    left = {path.name for path in out.iterdir() if path.stat().st_size}
    assert left == {"series.jsonl", "unfinished.txt"}
    done = replaykit("gate", out)
    assert (done.returncode, "did not finish" in done.stderr) == (2, True)


def test_no_worker_outlives_its_parent(tmp_path):
    with replaying(tmp_path, "--workers", "2") as (process, _):
        workers = psutil.Process(process.pid).children()
        process.kill()
        eventually(lambda: all(map(has_ended, workers)))
    assert len(workers) == 2


def test_a_lost_worker_makes_the_run_invalid(tmp_path):
    with replaying(tmp_path, "--workers", "2") as (process, _):
        psutil.Process(process.pid).children()[0].kill()
        assert process.wait(60) == 4
    assert "worker_lost" in codes(tmp_path)


def test_a_generator_that_stalls_is_late(tmp_path):
    with replaying(tmp_path, duration="2s") as (process, _):
        process.send_signal(signal.SIGSTOP)
        time.sleep(1)
        process.send_signal(signal.SIGCONT)
        assert process.wait(60) == 4
    assert codes(tmp_path) == ["generator_late"]


def test_too_few_descriptors_are_the_generators_problem(tmp_path):
    with raw_server(lambda _: time.sleep(1) or reply()) as server:
        done = replaykit(
            *("replay", write_workload(tmp_path, STEP, GEN), "--target", server.url),
            *("--concurrency", 100, "--iterations", 100, "--out", tmp_path / "out"),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (50, 50)),
        )
    assert done.returncode == 4, done.stdout + done.stderr
    assert "ulimit -n" in done.stdout and codes(tmp_path) == ["generator_resources"]


DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def dask_scheduler(port):
    return serving([*DASK, "scheduler", *LOOPBACK, "--port", port], port, stderr=subprocess.DEVNULL)


@contextlib.contextmanager
def dask_worker(address, region):
    distributed, port = pytest.importorskip("distributed"), free_port()
    command = [*DASK, "worker", address, *LOOPBACK, "--no-nanny", "--nthreads", 1]
    env = {**os.environ, "REPLAYKIT_REGION": region}
    with serving(
        [*command, "--worker-port", port], port, env=env, stderr=subprocess.DEVNULL
    ) as own:
        with distributed.Client(address, set_as_default=False) as client:
            eventually(lambda: f"tcp://127.0.0.1:{port}" in client.nthreads())
        yield own


@pytest.fixture(scope="module")
def cluster():
    """A scheduler's address, and its workers by region."""
    pytest.importorskip("distributed")
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    with (
        dask_scheduler(port),
        dask_worker(address, "east") as east,
        dask_worker(address, "west") as west,
    ):
        yield address, {"east": east, "west": west}


def test_a_cluster_gets_the_timeline_and_adds_up(tmp_path, cluster):
    with raw_server() as server:
        command = ("replay", write_timeline(tmp_path, interleaved(6, 3)), "--target", server.url)
        command += ("--cluster", cluster[0], "--out", tmp_path / "out", "--speed", 0)
        done = replaykit(*command, "--workers", 3)
        elsewhere = replaykit(*command, "--region", "north")
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(server.seen) == len({seen.target for seen in server.seen}) == 18
    result = load_result(tmp_path / "out")
    assert (result.measured.total.latency.count, result.generator.workers) == (18, 3)
    assert elsewhere.returncode == 2 and "REPLAYKIT_REGION=north" in elsewhere.stderr


def test_a_cluster_gets_the_logins_and_the_bindings(tmp_path, cluster):
    steps = records.PRODUCT_STEPS | {"me": {"http": "GET /me", "headers": records.BEARER}}
    visits = [*records.product_visits(4), *[[{"step": "me", "user": n}] for n in range(2)]]
    sections = records.TOKEN_LOGIN | {"records": {"product": records.product_kind()}}
    workload = records.write_timeline(tmp_path, steps, visits, **sections)
    with served(shop := Shop()) as url:
        options = ("--accounts", shop.write_accounts(tmp_path), "--cluster", cluster[0])
        done = replaykit("replay", workload.path, "--target", url, *options, cwd=tmp_path)
    assert [hit.status for hit in shop.load()] == [200] * 18, done.stdout + done.stderr


def test_a_region_picks_its_workers_and_a_signal_stops_them(tmp_path, cluster):
    address, workers = cluster
    with replaying(tmp_path, "--cluster", address, "--region", "east") as (process, _):
        shards = {name: psutil.Process(worker.pid).children() for name, worker in workers.items()}
        process.terminate()
        assert process.wait(60) == 130
    assert (len(shards["east"]), len(shards["west"])) == (1, 0)
    eventually(lambda: has_ended(shards["east"][0]))
    assert load_result(tmp_path / "out").context.region == "east"


def test_a_lost_machine_is_invalid_and_its_shard_is_not_run_again(tmp_path, cluster):
    with (
        dask_worker(cluster[0], "doomed") as doomed,
        replaying(tmp_path, "--cluster", cluster[0]) as (process, server),
    ):
        doomed.kill()
        assert process.wait(60) == 4
    assert "worker_lost" in codes(tmp_path)
    assert len(server.seen) == len({seen.target for seen in server.seen})
