"""Whether the slow or failed requests of a run are clearly more than its gate allows."""

from __future__ import annotations

import math
from typing import Final

# In standard deviations.
CLEAR: Final = 2.0  # Enough to believe one trial without a repeat.
ROBUST: Final = 3.0  # Enough to expect the same of the next trial too.
# Two trials that each reach this are robust together, since deviations add in squares.
HALF_ROBUST: Final = ROBUST / math.sqrt(2)


def excess(bad: float, allowed: float) -> float:
    """How far `bad` is over `allowed`, in standard deviations of a Poisson count of that size."""
    if allowed >= 1:
        return (bad - allowed) / math.sqrt(allowed)
    # Where none is allowed, one bad request may be chance, and two hardly are.
    return bad * HALF_ROBUST + 1e-9 if bad else -math.inf
