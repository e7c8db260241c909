from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


def pytest_make_parametrize_id(val, argname):
    """Bytes and long texts may be made at run time, and every process has to see the same ids."""
    return argname if isinstance(val, bytes) or (isinstance(val, str) and len(val) > 28) else None
