"""The driver of each HTTP version. Only the one that a run uses is imported."""

from __future__ import annotations

from replaykit.replay.drivers.base import Driver
from replaykit.workload.model import Action


def driver_for(action: Action, http_version: str) -> type[Driver]:
    if http_version == "2":
        from replaykit.replay.drivers.http2 import Http2Driver

        return Http2Driver
    from replaykit.replay.drivers.http1 import Http1Driver

    return Http1Driver
