"""How much of a slowdown a busy machine could explain, judged by the generator's own lateness.

A request waits for a core several times: on its way out, in the target, and on its way back.
So it can lose a multiple of what the generator lost in waking up once.
"""

from __future__ import annotations

from typing import Final

_USUAL_LAG_MS: Final = 2.0  # An idle machine's timers are this late too.
_DELAYS_PER_LAG: Final = 5
_DELAYS_PER_WORST_LAG: Final = 3


def delay_from_lag_ms(lag_ms: float) -> float:
    """From the lateness of the requests in question."""
    return _DELAYS_PER_LAG * max(0.0, lag_ms - _USUAL_LAG_MS)


def delay_from_worst_lag_ms(worst_lag_ms: float) -> float:
    """From the worst lateness in a tick. Few requests meet that, so the multiple is smaller."""
    return _DELAYS_PER_WORST_LAG * worst_lag_ms
