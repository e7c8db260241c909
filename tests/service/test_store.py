import contextlib
import json
import sqlite3

import jsonschema
import pytest

from replaykit.errors import InputError
from replaykit.service.runner.openapi import description
from replaykit.service.runner.store import BASELINES_KEPT, Store
from replaykit.service.runs import Artifact, RunOutcome, State, Submission
from tests.support.programs import ROOT

FORMATS = ROOT / "fixtures" / "formats"


@pytest.fixture
def store(tmp_path):
    with contextlib.closing(Store(tmp_path / "runner.db")) as store:
        yield store


def database(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def add_passed(store, scenario="smoke", conditions="alike", size=10):
    run_id = store.add(Submission(scenario, "staging"), None)
    store.start(run_id, conditions, [])
    store.finish(run_id, RunOutcome(State.PASSED), [Artifact("result.json", size, "0" * 64)])
    return run_id


def test_a_version_1_database_opens(tmp_path):
    path = database(tmp_path / "old.db", (FORMATS / "runner-database-v1.sql").read_text())
    with contextlib.closing(Store(path)) as store:
        queued, running, passed = store.newest(10)
        assert (queued.state, running.state, passed.state) == ("queued", "running", "passed")
        assert store.baselines() == [passed] == [store.with_key("build-41")]
        assert running.compared_with == (passed.id,)
        assert passed.submission == Submission("steady", "staging", "9fceb02", rate=200)


def test_a_version_1_run_record_fits_the_description():
    run = json.loads((FORMATS / "runner-run-v1.json").read_text())
    jsonschema.validate(run, {**description(), "$ref": "#/components/schemas/Run"})


def test_a_newer_or_damaged_database_is_refused(tmp_path):
    with pytest.raises(InputError, match="upgrade replaykit"):
        Store(database(tmp_path / "new.db", "PRAGMA user_version = 2"))
    (tmp_path / "damaged.db").write_text("not a database, but long enough to be read as one")
    with pytest.raises(InputError, match="cannot open"):
        Store(tmp_path / "damaged.db")


def test_runs_are_paged_newest_first(store):
    first, second, third = (add_passed(store) for _ in range(3))
    assert [run.id for run in store.newest(2)] == [third, second]
    assert [run.id for run in store.newest(2, before=second)] == [first]


def test_only_the_last_baselines_of_a_scenario_stay_and_only_like_ones_are_used(store):
    other = add_passed(store, "steady", "unlike")
    marked = [add_passed(store) for _ in range(BASELINES_KEPT + 1)]
    for run_id in (other, *marked):
        store.mark_baseline(store.get(run_id))
    assert set(store.baselines_under("alike")) == set(marked[1:])
    assert store.baselines_under("unlike") == [other]


def test_the_oldest_runs_are_surplus_but_never_one_that_is_needed(store):
    baseline, in_use, old, newer, _last = (add_passed(store) for _ in range(5))
    store.mark_baseline(store.get(baseline))
    store.start(store.add(Submission("smoke", "staging"), None), "alike", [in_use])
    assert store.surplus(max_runs=5, max_bytes=50) == []
    assert store.surplus(max_runs=4, max_bytes=50) == [old]
    assert store.surplus(max_runs=5, max_bytes=1) == [old, newer]
