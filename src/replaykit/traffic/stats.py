"""What an import saw, kept, left out and had to guess."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class ImportStats:
    """Every record seen is kept or left out for one reason. No entry holds a captured value."""

    kept: int = 0  # Counted by the last stage, so readers and filters only ever leave out.
    left_out: Counter[str] = field(default_factory=Counter)  # By snake_case reason.
    caveats: Counter[str] = field(default_factory=Counter)  # Kept, but cut or guessed.
    warnings: list[str] = field(default_factory=list)  # Sentences that say what to do.
    formats: list[str] = field(default_factory=list)
    # How far times can be trusted, such as {"resolution": "1s", "logged_at": "end"}.
    clock: dict[str, str] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)  # Their names, which warnings may hold.

    @property
    def seen(self) -> int:
        return self.kept + self.left_out.total()

    def warn(self, sentence: str) -> None:
        if sentence not in self.warnings:
            self.warnings.append(sentence)
