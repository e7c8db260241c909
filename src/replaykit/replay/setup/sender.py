"""Sending set-up's requests through the load's own drivers, marked and unmeasured."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import Final, NamedTuple, TypeVar

from replaykit.fields.reply import Reply
from replaykit.replay.clock import now
from replaykit.replay.drivers import driver_class
from replaykit.replay.drivers.base import Driver, Perform
from replaykit.replay.http.cookies import CookieJar
from replaykit.replay.http.head import all_headers, decoded_body
from replaykit.replay.http.headers import literal
from replaykit.replay.network import describe_error
from replaykit.replay.plan import Plan
from replaykit.replay.session.ceiling import RateCeiling
from replaykit.replay.session.probe import Probe, StepFailed, StepSkipped, bad_value
from replaykit.replay.session.state import Session
from replaykit.replay.session.values import Values
from replaykit.replay.setup.state import SetupFailed
from replaykit.results.model import Invalid
from replaykit.traffic.exchange import Headers, to_text
from replaykit.wire.errors import ProtocolError
from replaykit.workload.filters import FilterError
from replaykit.workload.model import Chain, Failure, Load, Step, Workload
from replaykit.workload.steps.http import HttpAction

T = TypeVar("T")
R = TypeVar("R")

AT_ONCE: Final = 16
_MARK: Final = (literal("X-Replaykit-Phase"), literal("setup"))
_NO_CHAIN: Final = Chain(name="setup", items=())
_NO_REPLY: Final = Reply(0, (), b"", {})
_LONGEST_PAUSE_S: Final = 10.0


class SetupAnswer(NamedTuple):
    reply: Reply  # Its status is 0 if none came.
    failure: StepFailed | None

    @property
    def is_transient(self) -> bool:
        """Whether the same request may well succeed a moment later."""
        status, failure = self.reply.status, self.failure
        dropped = failure is not None and failure.kind == "protocol_error"
        return failure is not None and (status == 429 or status >= 500 or dropped)

    def pause(self, attempt: int) -> float:
        """Seconds to wait before the next attempt, which the target may choose."""
        asked = (value for name, value in self.reply.headers if name.lower() == "retry-after")
        text = next(asked, "")[:9]
        usual = (1.0 if self.reply.status == 429 else 0.02) * 2**attempt
        return min(float(text) if text.isascii() and text.isdigit() else usual, _LONGEST_PAUSE_S)


async def map_concurrently(function: Callable[[T], Awaitable[R]], items: Iterable[T]) -> list[R]:
    """Await `function` for each item, AT_ONCE at a time. The first error cancels the rest."""
    results: dict[int, R] = {}
    waiting = list(items)
    numbered = enumerate(waiting)

    async def work() -> None:
        for index, item in numbered:
            results[index] = await function(item)

    if len(waiting) == 1:
        return [await function(waiting[0])]
    tasks = [asyncio.create_task(work()) for _ in waiting[:AT_ONCE]]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
    return [results[index] for index in range(len(waiting))]


def jars_of(session: Session) -> dict[str, CookieJar]:
    return {str(key): jar for key, jar in session.values.items() if isinstance(jar, CookieJar)}


class Sender:
    """Make it inside the running loop, and close it."""

    def __init__(self, workload: Workload, plan: Plan, at_once: int = AT_ONCE) -> None:
        # In set-up a session's `user` is its account, so no person is mapped to another. `debug`
        # makes the drivers keep the reply.
        bindings = plan.bindings and replace(plan.bindings, people={})
        plan = replace(plan, debug=True, traceparent=False, load=Load(), bindings=bindings)
        strict = replace(workload, failure=Failure(timeout=workload.failure.timeout))
        self.values = Values(strict, plan, secrets.token_hex(8))
        self.requests = 0
        self._slots = asyncio.Semaphore(at_once)
        self._ceiling = RateCeiling(plan.rate_ceiling) if plan.rate_ceiling else None
        self._indexes = itertools.count()
        self._drivers: dict[tuple[type[Driver], str], Driver] = {}
        self._compiled: dict[int, tuple[Step, Driver, Perform]] = {}

    def close(self) -> None:
        for driver in self._drivers.values():
            driver.close()

    def session(self, account: int) -> Session:
        index = next(self._indexes)
        return Session(index, index, time.time(), account)

    async def send(self, step: Step, session: Session, chain: Chain = _NO_CHAIN) -> SetupAnswer:
        """Raises SetupFailed if the step's service has never accepted a connection."""
        probe, failure = Probe(), None
        try:
            driver, perform = self._compile(step, chain)
            async with self._slots:
                if self._ceiling:
                    await asyncio.sleep(self._ceiling.turn(now(), False) - now())
                await perform(session, probe)
        except StepSkipped:
            return SetupAnswer(_NO_REPLY, bad_value("a value from an earlier step", "none"))
        except StepFailed as error:
            failure = error.with_traceback(None)
        except FilterError as error:
            failure = bad_value("a usable value", f"one that is not: {error}")
        except (ProtocolError, OSError) as error:
            kind = "timeout" if isinstance(error, TimeoutError) else "protocol_error"
            got = str(error) if isinstance(error, ProtocolError) else describe_error(error)
            failure = StepFailed(kind, "first_byte", "a valid reply", got)
        if failure and failure.phase in ("dns", "connect", "tls") and driver.dialer.unreachable:
            detail = f"expected {failure.expected}, got {failure.got}"
            message = f"service {step.service} could not be reached: {detail}"
            raise SetupFailed(Invalid.TARGET_UNREACHABLE, message)
        self.requests += probe.dialogue is not None
        return SetupAnswer(_reply(probe, session), failure)

    def _compile(self, step: Step, chain: Chain) -> tuple[Driver, Perform]:
        if id(step) not in self._compiled:
            kind = driver_class(step, self.values.plan.http_versions.get(step.service, ""))
            if (kind, step.service) not in self._drivers:
                self._drivers[kind, step.service] = kind(self.values, step.service)
            driver, action = self._drivers[kind, step.service], step.action
            if isinstance(action, HttpAction):
                action = replace(action, headers=(*action.headers, _MARK))
            perform = driver.prepare(chain, replace(step, action=action))
            self._compiled[id(step)] = step, driver, perform
        return self._compiled[id(step)][1:]


def split_reply(wire: bytes) -> tuple[Headers, bytes]:
    """The headers and the decoded body of a reply in a probe's dialogue. A damaged body is b""."""
    head, _, encoded = wire.partition(b"\n\r\n")
    body = b""
    with contextlib.suppress(ProtocolError):
        body = decoded_body(head + b"\n", encoded) if encoded else b""
    return tuple(all_headers(head + b"\n")), body


def _reply(probe: Probe, session: Session) -> Reply:
    if not probe.status or not probe.dialogue:
        return _NO_REPLY
    headers, body = split_reply(probe.dialogue[1])
    cookies = {
        to_text(name): to_text(value)
        for jar in jars_of(session).values()
        for name, value in jar.values().items()
    }
    return Reply(probe.status, headers, body, cookies)
