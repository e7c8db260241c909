"""The registry of drivers. Each is imported only when a workload needs it."""

from __future__ import annotations

import importlib
from typing import Final

from replaykit.errors import InputError
from replaykit.replay.drivers.base import Driver
from replaykit.workload.model import Step

# The class of a step's action, then the module and class of its driver. A key with "/2" serves
# services that are sent HTTP/2. URL schemes are listed in `replay.targets.SCHEMES`.
_DRIVERS: Final = {
    "HttpAction": ("replaykit.replay.drivers.http1", "Http1Driver"),
    "HttpAction/2": ("replaykit.replay.drivers.http2", "Http2Driver"),
    "GrpcAction": ("replaykit.protocols.grpc.driver", "GrpcDriver"),
    "GrpcWebAction": ("replaykit.protocols.grpc.web_driver", "GrpcWebDriver"),
    "WebSocketOpen": ("replaykit.protocols.websocket.driver", "WebSocketDriver"),
    "WebSocketMessage": ("replaykit.protocols.websocket.driver", "WebSocketDriver"),
    "RedisAction": ("replaykit.protocols.redis.driver", "RedisDriver"),
    "PostgresAction": ("replaykit.protocols.postgres.driver", "PostgresDriver"),
    "RawAction": ("replaykit.protocols.raw.driver", "RawDriver"),
    "DnsAction": ("replaykit.protocols.raw.driver", "DnsDriver"),
}


def driver_class(step: Step, http_version: str) -> type[Driver]:
    kind = type(step.action).__name__
    entry = _DRIVERS.get(f"{kind}/{http_version}") or _DRIVERS.get(kind)
    if entry is None:
        raise InputError(f"step {step.id} is of a kind that this replaykit cannot replay")
    driver: type[Driver] = getattr(importlib.import_module(entry[0]), entry[1])
    return driver
