import gc
import os

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

# numpy's idle threads spin, and nothing here does algebra that they would help with.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")
# Hypothesis also draws on the literals of whichever modules are loaded, so a seeded test would get
# other examples after other tests. It has no setting for that; constraints.txt pins its version.
assert providers._get_local_constants
providers._get_local_constants = providers.Constants


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collecting imports large libraries, which frequent garbage collections would walk."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """A third of the suite's time is waiting for servers and timers, so a core gets two workers."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(2 * cores, 8)


def pytest_make_parametrize_id(val, argname):
    """Bytes and long texts may be made at run time, and every process has to see the same ids."""
    return argname if isinstance(val, bytes) or (isinstance(val, str) and len(val) > 28) else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped_in_ci((yield))


def _failed_if_skipped_in_ci(report):
    """A laptop may lack a program or a permission. CI has them all, so there nothing may skip."""
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skips: {report.longrepr}"
        vars(report).pop("wasxfail", None)
    return report
