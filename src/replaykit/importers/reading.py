"""What every reader knows about the file that it is reading."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import tzinfo

from replaykit.bulk.workers import ALONE, Workers
from replaykit.importers.options import ReadOptions
from replaykit.importers.times import SECOND_US
from replaykit.traffic.stats import ImportStats

_RESOLUTIONS = {1: "1us", 1000: "1ms", SECOND_US: "1s"}


@dataclass(frozen=True)
class Reading:
    name: str  # Without its folder, since warnings are written into the workload.
    options: ReadOptions
    stats: ImportStats
    zone: tzinfo | None
    workers: Workers = ALONE

    def note_format(self, name: str) -> None:
        if name not in self.stats.formats:
            self.stats.formats.append(name)

    def note_clock(self, resolution_us: int, logged_at: str) -> None:
        """Several files are only as good as the worst clock among them."""
        clock = self.stats.clock
        if clock.get("resolution") not in [
            name for size, name in _RESOLUTIONS.items() if size > resolution_us
        ]:
            clock["resolution"] = _RESOLUTIONS[resolution_us]
        clock["logged_at"] = logged_at if clock.get("logged_at") in (None, logged_at) else "mixed"

    def note_missing_time(self) -> None:
        self.stats.caveats["time_missing"] += 1
        self.stats.warn(
            "Some requests have no readable time; each was placed right after the one before it."
        )

    def note_guessed_zone(self) -> None:
        self.stats.clock["zone"] = "assumed UTC"
        self.stats.warn(
            "Some times have no zone and were read as UTC. If you use --since or --until, or "
            "merge them with other captures, give --timezone."
        )

    def note_damage(self, problem: str) -> None:
        self.stats.left_out["damaged_record"] += 1
        self.stats.warn(
            f"{self.name} {problem}; only what comes before that point was read. "
            "Export or copy it again to get the rest."
        )
