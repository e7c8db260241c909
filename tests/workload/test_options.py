import pytest

from replaykit.errors import InputError
from replaykit.workload.load import load_workload
from replaykit.workload.model import Load, Stage
from replaykit.workload.options import resolve_load
from tests.support.workload_samples import INLINE, TIMELINE, edited


@pytest.mark.parametrize(
    ("profile", "overrides", "result"),
    [
        (None, Load(), Load(iterations=1, speed=1)),
        ("smoke", Load(rate=300), Load(speed=1, rate=300, duration=20)),
        (None, Load(duration=5, workers=4), Load(speed=1, duration=5, workers=4)),
        (None, Load(iterations=1, speed=0), Load(iterations=1, speed=0)),
        ("surge", Load(rate=7), Load(speed=1, rate=7, duration=360, arrivals="poisson")),
    ],
)
def test_layers(profile, overrides, result):
    assert resolve_load(load_workload(INLINE), profile, overrides) == result


@pytest.mark.parametrize(
    ("profile", "overrides", "message"),
    [
        ("smok", Load(), 'did you mean "smoke"'),
        (None, Load(rate=301), "at most 300"),
        (None, Load(rate=float("nan")), "above 0"),
        (None, Load(duration=1), "at least 5s"),
        (None, Load(region="mars"), "one of local, eu-west"),
        (None, Load(iterations=2), "does not let a run set iterations"),
        ("surge", Load(duration=10), "cannot be used with stages"),
    ],
)
def test_refusals(profile, overrides, message):
    with pytest.raises(InputError, match=message):
        resolve_load(load_workload(INLINE), profile, overrides)


def test_stages_obey_the_bound_on_rate(tmp_path):
    workload = edited(tmp_path, ("speed: any", "stages: any"))
    assert resolve_load(workload, None, Load(stages=(Stage(rate=300, duration=9),))).stages
    with pytest.raises(InputError, match="at most 300"):
        resolve_load(workload, None, Load(stages=(Stage(rate=301, duration=9),)))


def test_without_overridable_nothing_is_locked():
    workload = load_workload(TIMELINE)
    assert resolve_load(workload, None, Load(concurrency=9)) == Load(concurrency=9)
    with pytest.raises(InputError, match="no dataset"):
        resolve_load(workload, None, Load(dataset="big"))
