"""Whatever a release offered is still there, and means the same."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import replaykit
from tests.compatibility.surface import surface
from tests.support.programs import ROOT

RELEASED = {
    f"{path.stem} {area}": facts
    for path in sorted(Path(__file__).parent.glob("release-*.json"))
    for area, facts in json.loads(path.read_text()).items()
}


@pytest.fixture(scope="module")
def today():
    return surface(ROOT)


def broken(released, today):
    def holds(name):
        if name.endswith(" requires"):
            return name in today and set(today[name]) <= set(released[name])
        return today.get(name) == released[name]

    return {
        name: f"was {fact!r}, is {today.get(name, 'gone')!r}"
        for name, fact in released.items()
        if not holds(name)
    }


@pytest.mark.parametrize("part", RELEASED)
def test_nothing_released_has_changed(today, part):
    assert broken(RELEASED[part], today[part.split()[1]]) == {}


def test_only_additions_are_compatible():
    released = {"run --rate": "int = 1", "run -o": "Path = None", "run requires": ["#0"]}
    assert not broken(released, released | {"run --new": "bool = False", "run requires": []})
    changed = {"run --rate": "int = 2", "run requires": ["#0", "--new"]}
    assert broken(released, changed).keys() == released.keys()


def test_the_types_that_the_api_takes_are_exported():
    stages, burst = (replaykit.Stage(duration=1, rate=5),), replaykit.Burst(size=2, every=1)
    assert replaykit.Load(stages=stages, burst=burst).stages[0].rate == 5
    policy = replaykit.load_policy(ROOT / "fixtures/formats/policy-v1.yaml")
    assert isinstance(policy, replaykit.Policy)


def test_the_documented_import_of_load_result_works():
    from replaykit.results.store import load_result

    assert load_result is replaykit.load_result


@pytest.mark.parametrize(
    ("words", "printed"),
    [
        ("replaykit --version", [f"replaykit {replaykit.__version__}"]),
        ("replaykit.demo.shop --help", ["--port", "--username", "--password", "--fault"]),
        ("replaykit.workload.grammar", ['"$schema"', '"chains"']),
    ],
)
def test_the_documented_modules_run(words, printed):
    output = subprocess.check_output([sys.executable, "-m", *words.split()], text=True)
    assert [text for text in printed if text not in output] == []
