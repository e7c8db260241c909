"""The plan: all that import has inferred about a capture, before it rewrites any request."""

from __future__ import annotations

from dataclasses import dataclass, field

from replaykit.correlate.logins.model import Accounts
from replaykit.correlate.records.model import Records
from replaykit.correlate.rules import FieldId, FieldRule


@dataclass
class Plan:
    """An empty plan has each value judged by itself, which is how the votes are gathered."""

    rules: dict[FieldId, FieldRule] = field(default_factory=dict)
    records: Records = field(default_factory=Records)
    accounts: Accounts = field(default_factory=Accounts)
    # The lines that continue work which began before the capture, and so cannot succeed.
    half_finished: set[int] = field(default_factory=set)
    # Whether this is many people's traffic, cut out of a running system, and not a recorded
    # journey. If so, every key becomes a record.
    is_incident: bool = False
    # Whether set-up binds the records by itself, and requests that cannot work are left out.
    adapts: bool = False
