"""Python's memory management, set for many short-lived objects and arrays."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

_LARGEST_REUSED = 16 << 20


def keep_freed_memory() -> None:
    """Stop glibc from giving large blocks back to the kernel, only to fault on their pages again.

    It keeps up to twice the size of the largest block that it has freed (see mallopt(3)).
    """
    bytes(_LARGEST_REUSED)


@contextlib.contextmanager
def churning() -> Iterator[None]:
    """Collect garbage less often, as there are few cycles, and keep freed memory for reuse."""
    keep_freed_memory()
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000, 20, 100)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
