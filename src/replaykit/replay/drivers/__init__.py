"""The interface of a driver, HTTP's drivers, and what the other protocols' drivers share."""

from __future__ import annotations

from replaykit.protocols.registry import protocol_of_step
from replaykit.replay.drivers.base import Driver
from replaykit.workload.model import Step


def driver_class(step: Step, http_version: str) -> type[Driver]:
    module = protocol_of_step(step.key).load("driver")
    driver: type[Driver] = module.driver_for(step.action, http_version)
    return driver
