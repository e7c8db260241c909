"""The exit codes of the command contract, and the error that bad input raises."""

from __future__ import annotations

from enum import IntEnum


class ExitCode(IntEnum):
    """How a command ends. A failed target, an invalid run and too little evidence all differ."""

    PASSED = 0
    BUG = 1
    BAD_INPUT = 2
    TARGET_FAILED = 3
    INVALID_RUN = 4
    INCONCLUSIVE = 5
    INTERRUPTED = 130


class InputError(Exception):
    """Bad usage or bad input. No part of it may hold a captured value or a secret."""

    def __init__(self, what: str, where: str = "", fix: str = "", excerpt: str = "") -> None:
        super().__init__(what, where, fix, excerpt)
        self.what, self.where, self.fix, self.excerpt = what, where, fix, excerpt

    def __str__(self) -> str:
        details = [self.where, *self.excerpt.splitlines(), self.fix and f"fix: {self.fix}"]
        return "\n".join([self.what, *(f"  {line}" for line in details if line)])


def missing_extra(extra: str, purpose: str) -> InputError:
    return InputError(
        f"{purpose} needs the optional '{extra}' extra",
        fix=f'in the replaykit checkout, run: pip install ".[{extra}]"',
    )
