"""What is legal in a workload but deserves a reviewer's attention."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """No part of it may hold a value from the workload."""

    level: Literal["error", "warning"]
    where: str  # `workload.where(line)`
    what: str
    fix: str
