"""The interface between the executor and a protocol."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from replaykit.replay.network import Dialer
from replaykit.replay.session.probe import Probe
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values
from replaykit.workload.model import Chain, Step

Perform = Callable[[Session, Probe], Awaitable[None]]


class Driver(ABC):
    """One protocol's side of one service, for one shard.

    What a session holds, such as its connection, goes in `session.resources` under a key of the
    driver's choosing; its `close()` is called when the session ends.
    """

    def __init__(self, values: Values, service: str) -> None:
        self.values, self.plan = values, values.plan
        self.service = values.workload.services[service]
        self.target = self.plan.targets[service]
        self.timeout = values.workload.failure.timeout
        # Warm connections may serve one session after another; cold ones end with their session.
        self.warm = self.plan.load.connections != "cold"
        self.dialer = Dialer(
            self.target.host, self.target.port, self.target.server_name, self.timeout
        )

    @abstractmethod
    def prepare(self, chain: Chain, step: Step) -> Perform:
        """Compile a step, once. The function that it returns performs the step for one session.

        That function fills in the probe, gives up after `self.timeout`, keeps values with
        `session.keep`, and raises `StepFailed`. The executor also turns
        ProtocolError, FilterError, TimeoutError and OSError into failures. A request goes
        again only where its protocol says that this is safe.
        """

    @abstractmethod
    def close(self) -> None:
        """Drop every connection; the run is over."""
