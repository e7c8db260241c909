"""Python's memory management, set for the many short-lived objects and arrays of an import."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

_LARGEST_REUSED = 16 << 20


@contextlib.contextmanager
def churning() -> Iterator[None]:
    """Collect garbage less often, as there are few cycles, and keep freed memory for reuse."""
    # glibc gives large blocks back to the system, and the next array then faults on every page. It
    # stops doing so up to the size of the largest block that was freed. This one is never touched.
    bytes(_LARGEST_REUSED)
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000, 20, 100)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
