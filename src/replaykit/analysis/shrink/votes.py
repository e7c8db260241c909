"""When the trials of a cut are enough to say whether it breaks the rule. No I/O."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Final, NamedTuple

from replaykit.analysis.shrink.model import CutOutcome
from replaykit.analysis.statistics.counts import CLEAR, HALF_ROBUST, ROBUST, excess

_MOST_TRIALS: Final = 3  # After this many invalid trials, the cut is given up.


class TrialReading(NamedTuple):
    """What one trial says about the rule."""

    outcome: CutOutcome
    observed: float = 0.0
    bad: float = 0.0  # Requests that count against the rule.
    allowed: float = 0.0  # How many of those the rule allows.
    reason: str = ""
    is_final: bool = False  # A repeat would end the same way.


def decide(readings: Sequence[TrialReading], *, robust: bool = False) -> CutOutcome | None:
    """What the trials of one cut say, or None if it needs another.

    With `robust`, a cut must break the rule with room to spare, so that it will break it again.
    """
    if readings and readings[-1].is_final:
        return readings[-1].outcome
    valid = [each for each in readings if each.outcome is not CutOutcome.INVALID]
    votes = Counter(each.outcome for each in valid)
    broke, held = votes[CutOutcome.BREAKS], votes[CutOutcome.HOLDS]
    margin = excess(sum(each.bad for each in valid), sum(each.allowed for each in valid))
    if held and not broke and (margin <= -CLEAR or held > 1):
        return CutOutcome.HOLDS
    if robust and valid:
        if not held and margin >= ROBUST:
            return CutOutcome.BREAKS
        if held or broke > 1 or margin < HALF_ROBUST:
            return CutOutcome.TOO_CLOSE
    elif broke > 1 or (broke and not held and margin >= CLEAR):
        return CutOutcome.BREAKS
    elif held > 1:
        return CutOutcome.TOO_CLOSE  # It broke once, so the rule cannot be said to hold.
    return CutOutcome.INVALID if len(readings) - len(valid) >= _MOST_TRIALS else None
