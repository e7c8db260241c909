"""Letting the arrivals of an open loop start: each when it is due, and only so many at once."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Final

from replaykit.replay.clock import now

if TYPE_CHECKING:
    from replaykit.replay.schedule.player import Player

# A backlog is let in a few at a time, with replies read in between. Their connections are then
# free for the next few, where a backlog let in at once would open a connection for each.
_MOST_IN_A_TURN: Final = 16


class Admission:
    """One task asks it for each arrival in turn. Whoever plays an arrival calls `release`."""

    def __init__(self, player: Player, cap: int) -> None:
        self._player, self._free = player, cap
        self._unblocked_at = 0.0  # Arrivals that were due before this moment waited for the cap.
        self._waiter: asyncio.Future[None] | None = None
        self._in_a_row = 0

    async def admit(self, due: float) -> bool:
        """Wait until an arrival is due and there is room for it. False if the run ends first."""
        player = self._player
        if due >= player.end:
            return False
        self._in_a_row += 1
        if due > now():
            self._in_a_row = 0
            await player.executor.clock.sleep_until(due)
        elif self._in_a_row >= _MOST_IN_A_TURN:
            self._in_a_row = 0
            await asyncio.sleep(0)
        if not self._free:
            self._waiter = asyncio.get_running_loop().create_future()
            await self._waiter
        if player.is_over():
            return False
        self._free -= 1
        return True

    def times(self, due: float) -> tuple[float, float]:
        """For the arrival just admitted: when it was due and when it was free to go.

        Both are 0 in a run that has no schedule to miss.
        """
        return (due, max(due, self._unblocked_at)) if self._player.executor.scheduled else (0, 0)

    def release(self) -> None:
        if not self._free:
            self._unblocked_at = now()
        self._free += 1
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)
