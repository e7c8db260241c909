import pytest

from tests.support.runner import running_runner, running_target, write_config


@pytest.fixture(scope="module")
def target():
    with running_target() as target:
        yield target


@pytest.fixture(scope="module")
def runner(target, tmp_path_factory):
    with running_runner(write_config(tmp_path_factory.mktemp("runner"), target.url)) as runner:
        yield runner
