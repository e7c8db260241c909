"""The interface of a driver, HTTP's drivers, and what the other protocols' drivers share.

A `Driver` (`base`) serves one service in one shard. It compiles each step to a function that sends
the step for a session, fills in a `Probe`, and raises `StepFailed`. `channel` and `replies` are for
protocols in which a session takes turns on one connection.

`http1` keeps a stack of idle connections, each of which carries one request at a time
(`http1_connection`). `http2` puts a session's requests on the streams of one connection
(`http2_pool`, `http2_connection`). Both leave the request's bytes and the reply's checks to
`replay.http`.

For example, an HTTP/1.1 step takes the connection that was used last, and its request is written
at the end of that turn of the event loop. If the server has closed the connection and sent no byte,
an idempotent request goes once more on a new one. Any other fails, since it may have had an effect.
"""

from __future__ import annotations

from replaykit.protocols.registry import protocol_of_step
from replaykit.replay.drivers.base import Driver
from replaykit.workload.model import Step


def driver_class(step: Step, http_version: str) -> type[Driver]:
    module = protocol_of_step(step.key).load("driver")
    driver: type[Driver] = module.driver_for(step.action, http_version)
    return driver
